//! A replica and the drivers of its node. A driver does one thing in a step, and sometimes nothing, so that a fault can
//! fall between any two: between a write and its answer, for example. One that is told to wait sleeps until then, or
//! until its signal changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use trimtab::engine::Budgets;
use trimtab::metrics::{Labels, Name};
use trimtab::node::{
    Action, Address, Candidacy, ClockReading, Command, Content, DeliveryError, Intake, Lease, LeaseCall, Loaded,
    Message, NextDelivery, Node, Receipt, Recovered, Resize, Settings, Signals, Transaction,
};
use trimtab::policy::Kind;
use trimtab::rules::ObservedSize;
use trimtab::time::{Duration, Time};

use crate::checks::Checks;
use crate::disk::Disk;
use crate::outside::{LEASE_DURATION, Outside};
use crate::policies::File;
use crate::streams::Streams;

/// Where real time starts.
pub const EPOCH: i64 = 1_800_000_000_000_000;

/// What a step has at hand. Times of the world are durations since its start.
pub struct Step<'a> {
    pub now: Duration,
    pub random: &'a mut Rng,
    pub outside: &'a mut Outside,
    pub checks: &'a mut Checks,
    pub drops_messages: bool,
}

impl Step<'_> {
    /// Whether a driver gets to run.
    fn gets_turn(&mut self) -> bool {
        self.random.u8(..8) != 0
    }
}

#[derive(Default)]
pub struct Replica {
    pub id: usize,
    pub disk: Disk,
    pub process: Option<Process>,
    pub down_until: Duration,
    pub frozen_until: Duration,
    pub asleep_until: Duration,
    /// Since its process last looked at the clocks.
    pub has_slept: bool,
    /// From everything: the cluster, receivers, samples and clients.
    pub cut_off_until: Duration,
    /// In microseconds, by how much its wall clock is wrong.
    pub clock_error: i64,
    /// The file as it sees it, and from when it will see the latest.
    pub file: File,
    pub sees_edit_at: Duration,
}

pub struct Process {
    pub node: Node,
    pub streams: Streams,
    pub uptime: Duration,
    /// The file that it last tried to load.
    attempted: File,
    writing: Option<(Transaction, bool)>,
    lease_call: Option<PendingCall>,
    lease_version: Option<String>,
    /// Each with what the other end made of it.
    attempts: BTreeMap<Address, (Arc<Message>, Result<(), DeliveryError>)>,
    /// From the end of its first load.
    is_listening: bool,
    stopping: Option<Receipt>,
    /// The uptime until which each driver sleeps.
    lease_sleeps: Duration,
    couriers_sleep: BTreeMap<Address, Duration>,
    signals: Signals,
    /// The uptime of its last step.
    awake_at: Duration,
}

enum PendingCall {
    Read,
    /// With how many of its decisions the handover covers.
    Write(Option<String>, String, usize),
    ReadAnswer(Result<Lease, String>),
    WriteAnswer(Result<(), String>),
}

impl Replica {
    pub fn wall(&self, now: Duration) -> Time {
        Time::from_micros(EPOCH + now.micros() + self.clock_error)
    }

    pub fn start(&mut self, now: Duration, has_peers: bool) {
        let Some(loaded) = self.file.load().or_else(|| self.disk.last_good.clone().map(Loaded::new)) else { return };
        let reading = ClockReading { wall: self.wall(now), uptime: Duration::seconds(1) };
        let recovered = Recovered::new(self.disk.read(&loaded.policies), reading.wall, &loaded.policies).unwrap();
        let candidacy = has_peers.then(|| Candidacy { identity: self.id.to_string(), duration: LEASE_DURATION });
        let settings = Settings { budgets: Budgets::default(), history_age: Duration::hours(24), candidacy };
        let mut process = Process {
            node: Node::start(reading, settings, loaded.clone(), recovered),
            streams: Streams { loaded, threads: BTreeMap::new() },
            uptime: reading.uptime,
            attempted: self.file,
            writing: None,
            lease_call: None,
            lease_version: None,
            attempts: BTreeMap::new(),
            is_listening: false,
            stopping: None,
            lease_sleeps: Duration::ZERO,
            couriers_sleep: BTreeMap::new(),
            signals: Signals::default(),
            awake_at: reading.uptime,
        };
        process.with_node(|_| ());
        self.process = Some(process);
    }

    /// None if a request would get no answer.
    pub fn reach(&mut self, now: Duration) -> Option<&mut Process> {
        let is_there = now >= self.frozen_until && now >= self.cut_off_until;
        self.process.as_mut().filter(|process| is_there && process.is_listening && process.stopping.is_none())
    }

    pub fn step(&mut self, step: &mut Step) {
        let (id, wall, is_connected) = (self.id, self.wall(step.now), step.now >= self.cut_off_until);
        let Some(process) = self.process.as_mut().filter(|_| step.now >= self.frozen_until) else { return };
        self.has_slept = false;
        let reading = ClockReading { wall, uptime: process.uptime };
        process.with_node(|node| {
            node.advance(reading);
            node.tick();
        });
        process.notice_standstill();
        process.is_listening |= !process.node.is_loading();
        process.reload(self.file);
        process.run_streams(id, step);
        process.write(id, &mut self.disk, step);
        let reaches_cluster = is_connected && step.now >= step.outside.cluster_down_until;
        process.call_lease(id, reaches_cluster, step);
        for address in Address::all(&process.streams.loaded.policies.clone()) {
            let is_up = match address {
                Address::Workload(_) => reaches_cluster,
                Address::Receiver(_) | Address::Alertmanager(..) => {
                    is_connected && step.now >= step.outside.receivers_down_until
                }
            };
            process.deliver(address, is_up, step);
        }
        if reaches_cluster && step.random.u8(..8) == 0 {
            process.look_at_workload(step.outside.workload);
        }
        if process.has_stopped() {
            self.process = None;
        }
    }
}

impl Process {
    pub fn with_node<T>(&mut self, act: impl FnOnce(&mut Node) -> T) -> T {
        let result = act(&mut self.node);
        for action in self.node.take_actions() {
            match action {
                Action::Send(stream, command) => self.streams.send(stream, command),
                Action::Load(load) => {
                    self.streams.load(&load);
                    self.couriers_sleep.clear();
                }
                // Clients here ask again at every step.
                Action::WakeClient(_) => {}
            }
        }
        let before = std::mem::replace(&mut self.signals, self.node.signals());
        if self.signals.progress != before.progress {
            self.lease_sleeps = Duration::ZERO;
        }
        if self.signals.deliveries != before.deliveries {
            for address in self.node.take_addresses_with_news() {
                self.couriers_sleep.remove(&address);
            }
        }
        result
    }

    fn notice_standstill(&mut self) {
        let from = std::mem::replace(&mut self.awake_at, self.uptime);
        if self.uptime - from > Duration::seconds(2) {
            for worker in self.streams.threads.values_mut().filter_map(|thread| thread.worker.as_mut()) {
                worker.stood_still(from, self.uptime);
            }
        }
    }

    /// By the set that it runs.
    pub fn workload_target(&self) -> &'static str {
        let is_renamed = self.streams.loaded.policies.find(Kind::Target, "service").is_some();
        File { is_workload_renamed: is_renamed, ..File::default() }.workload_target()
    }

    pub fn stop(&mut self) {
        let receipt = self.with_node(|node| {
            node.resign();
            node.stop()
        });
        self.stopping = Some(receipt);
        self.lease_sleeps = Duration::ZERO;
    }

    fn has_stopped(&mut self) -> bool {
        self.stopping.as_mut().is_some_and(|receipt| self.node.redeem(receipt).is_ready()) && self.node.has_resigned()
    }

    pub fn push(&mut self, outside: &Outside) {
        let shares = self.streams.loaded.routes.split(outside.samples(self.node.now()));
        for (stream, share) in shares.into_iter().enumerate() {
            self.streams.send(stream, Command::Take(Intake::Samples(share)));
        }
    }

    fn reload(&mut self, file: File) {
        if file == self.attempted || self.node.is_loading() || self.stopping.is_some() {
            return;
        }
        self.attempted = file;
        if let Some(loaded) = file.load() {
            self.with_node(|node| node.reload(loaded));
        }
    }

    fn run_streams(&mut self, id: usize, step: &mut Step) {
        let (now, uptime, may_act) = (step.now, self.uptime, self.node.may_act());
        let mut commits = Vec::new();
        for (name, thread) in self.streams.threads.iter_mut().filter(|(_, thread)| now >= thread.stalled_until) {
            if step.gets_turn() {
                commits.extend(thread.commit.take());
            }
            if !thread.serve(name, uptime, may_act) {
                continue;
            }
            let worker = thread.worker.as_mut().unwrap();
            worker.set_standby(!may_act);
            let (due, lateness) = (worker.stream().next_tick(), worker.lateness(uptime));
            thread.commit = worker.tick(uptime).or_else(|| worker.save(uptime));
            if let Some(lateness) = lateness {
                step.checks.note_tick(id, due..=due + lateness);
            }
        }
        for commit in commits {
            self.with_node(|node| node.commit(commit));
        }
    }

    fn write(&mut self, id: usize, disk: &mut Disk, step: &mut Step) {
        if !step.gets_turn() {
            return;
        }
        self.writing = match self.writing.take() {
            None => self.with_node(Node::next_transaction).map(|transaction| {
                step.checks.note_write(id, self.node.now());
                (transaction, false)
            }),
            Some((transaction, true)) => {
                self.with_node(|node| node.written(transaction, Ok(())));
                None
            }
            hanging if step.now < disk.hung_until => hanging,
            Some((transaction, false)) if step.now < disk.full_until => {
                self.with_node(|node| node.written(transaction, Err("the disk is full".into())));
                None
            }
            Some((transaction, false)) => {
                disk.write(&transaction);
                step.checks.note_stored(id, &transaction, disk);
                Some((transaction, true))
            }
        };
    }

    fn call_lease(&mut self, id: usize, reaches_cluster: bool, step: &mut Step) {
        if !step.gets_turn() {
            return;
        }
        let silence = || "no answer".to_string();
        self.lease_call = match self.lease_call.take() {
            None => None,
            Some(PendingCall::Read) => {
                Some(PendingCall::ReadAnswer(reaches_cluster.then(|| step.outside.lease.clone()).ok_or_else(silence)))
            }
            Some(PendingCall::Write(holder, handover, covered)) => {
                let is_written =
                    reaches_cluster && step.outside.write_lease(&self.lease_version, holder, handover.clone());
                if is_written {
                    step.checks.note_handover(id, &handover, covered);
                }
                Some(PendingCall::WriteAnswer(is_written.then_some(()).ok_or_else(silence)))
            }
            Some(PendingCall::ReadAnswer(answer)) => {
                self.lease_version = answer.as_ref().ok().and_then(|lease| lease.version.clone());
                self.with_node(|node| node.lease_read(answer));
                None
            }
            Some(PendingCall::WriteAnswer(answer)) => {
                self.with_node(|node| node.lease_written(if reaches_cluster { answer } else { Err(silence()) }));
                None
            }
        };
        if self.lease_call.is_none() && self.uptime >= self.lease_sleeps {
            // What the disk has and the node has not heard of is in no handover.
            let unheard = self
                .writing
                .iter()
                .filter(|(_, is_written)| *is_written)
                .map(|(transaction, _)| transaction.decisions.len());
            let covered = step.checks.stored_count(id) - unheard.sum::<usize>();
            self.lease_call = match self.with_node(Node::next_lease_call) {
                LeaseCall::Read => Some(PendingCall::Read),
                LeaseCall::Write { holder, handover } => Some(PendingCall::Write(holder, handover, covered)),
                LeaseCall::Wait(rest) => {
                    self.lease_sleeps = self.uptime + rest;
                    None
                }
            };
        }
    }

    fn deliver(&mut self, address: Address, is_up: bool, step: &mut Step) {
        if !step.gets_turn() {
            return;
        }
        let silence = || Err(DeliveryError::passing("no answer"));
        if let Some((message, outcome)) = self.attempts.remove(&address) {
            return self.with_node(|node| node.attempted(&message, if is_up { outcome } else { silence() }));
        }
        if self.couriers_sleep.get(&address).is_some_and(|&until| self.uptime < until) {
            return;
        }
        let message = match self.node.next_delivery(&address) {
            NextDelivery::Send(message) => message,
            NextDelivery::Wait(rest) => {
                self.couriers_sleep.insert(address, self.uptime + rest);
                return;
            }
            NextDelivery::Closed => return,
        };
        match &message.content {
            _ if !is_up || (step.drops_messages && step.random.bool()) => {}
            Content::Decision(decision) => step.checks.note_received(&address.label(), decision),
            &Content::Resize(Resize { to, expected, .. }) if expected.includes(step.outside.workload) => {
                step.checks.note_resized(step.outside.workload, to);
                step.outside.workload = to;
            }
            Content::Resize(_) => {}
            Content::Notification(notification) => step.checks.note_paged(notification),
        }
        self.attempts.insert(address, (message, if is_up { Ok(()) } else { silence() }));
    }

    fn look_at_workload(&mut self, size: u32) {
        let (target, labels) = (Name::from(self.workload_target()), Labels::default());
        if let Some((stream, settled)) =
            self.streams.loaded.stream_of(Kind::Target, &target).zip(self.node.settled(&target, &labels))
            && let Some(policy) = self.streams.loaded.policies.find(Kind::Target, &target)
            && let Some(workload) = self.streams.loaded.policies.targets[policy.index].kubernetes()
        {
            let observed = Intake::Observed(
                target,
                labels,
                ObservedSize { workload: workload.fingerprint(), size: Ok(size), ready: None, settled },
            );
            self.streams.send(stream, Command::Take(observed));
        }
    }
}
