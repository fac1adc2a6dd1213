//! A node with its streams, a disk and receivers, all in memory. Time passes only when a test says so.

use std::collections::BTreeMap;
use std::sync::Arc;

use trimtab::control::{Control, Forgetting, Terms, Verb};
use trimtab::decision::Decision;
use trimtab::engine::{Budgets, Snapshot};
use trimtab::fingerprint::Fingerprint;
use trimtab::formats::exposition::{Page, Parser};
use trimtab::formats::gauges;
use trimtab::metrics::{Labels, Name};
use trimtab::node::format::records::{Record, Space};
use trimtab::node::{
    Action, Address, Candidacy, ClockReading, Command, Content, Intake, Lease, LeaseCall, Load, Loaded, NextDelivery,
    Node, Recovered, Settings, Stored, Transaction, Worker,
};
use trimtab::policy::{Kind, PolicySet};
use trimtab::rules::ObservedSize;
use trimtab::time::{Duration, Time};

use crate::engine::compile;
use crate::support::gauge;

pub const START: f64 = 1_800_000_000.5;

pub type Records = BTreeMap<(Space, Vec<u8>), Vec<u8>>;

pub struct MemoryHost {
    pub node: Node,
    pub records: Records,
    /// While it is, the disk takes a transaction and does not answer.
    pub is_hung: bool,
    /// While they are, messages stay in the outbox.
    pub are_receivers_away: bool,
    /// While they are, they do not tick.
    pub are_streams_stalled: bool,
    writing: Option<Transaction>,
    loaded: Arc<Loaded>,
    workers: BTreeMap<Name, Worker>,
    uptime: Duration,
    /// What each receiver was sent since a test last looked.
    sent: Vec<(String, Decision)>,
}

fn labels_of(text: &str) -> Labels {
    Labels::new(text.split(',').filter_map(|pair| pair.split_once('='))).unwrap()
}

impl MemoryHost {
    pub fn start(policies: &str) -> MemoryHost {
        MemoryHost::start_as(None, policies)
    }

    pub fn start_as(candidacy: Option<Candidacy>, policies: &str) -> MemoryHost {
        MemoryHost::resume(Time::from_seconds(START), Records::new(), candidacy, policies)
    }

    pub fn start_with(policies: Arc<PolicySet>) -> MemoryHost {
        MemoryHost::launch(Time::from_seconds(START), Records::new(), None, policies)
    }

    pub fn resume(now: Time, records: Records, candidacy: Option<Candidacy>, policies: &str) -> MemoryHost {
        MemoryHost::launch(now, records, candidacy, compile(policies))
    }

    fn launch(now: Time, records: Records, candidacy: Option<Candidacy>, policies: Arc<PolicySet>) -> MemoryHost {
        let (loaded, uptime) = (Loaded::new(policies), Duration::ZERO);
        let stored = records.clone().into_iter().map(|((space, key), value)| Record { space, key, value }).collect();
        let recovered = Recovered::new(Stored { records: stored, ..Stored::default() }, now, &loaded.policies).unwrap();
        let settings = Settings { budgets: Budgets::default(), history_age: Duration::hours(24), candidacy };
        let mut host = MemoryHost {
            node: Node::start(ClockReading { wall: now, uptime }, settings, loaded.clone(), recovered),
            records,
            is_hung: false,
            are_receivers_away: false,
            are_streams_stalled: false,
            writing: None,
            loaded,
            workers: BTreeMap::new(),
            uptime,
            sent: Vec::new(),
        };
        host.settle();
        host
    }

    /// Crashes, and starts again a second later.
    pub fn restart(&mut self, policies: &str) {
        let (now, earlier) = (self.node.now() + Duration::seconds(1), std::mem::take(&mut self.sent));
        *self = MemoryHost::resume(now, std::mem::take(&mut self.records), None, policies);
        self.sent.splice(..0, earlier);
    }

    pub fn reload(&mut self, policies: &str) {
        let _ = self.node.reload(Loaded::new(compile(policies)));
        self.settle();
    }

    pub fn pause(&mut self, target: &str, paused: bool) {
        self.control(Kind::Target, target, if paused { Verb::Pause } else { Verb::Resume(None) }, "", None);
    }

    /// `labels` are as in `queue=email,pod=a`.
    pub fn control(&mut self, kind: Kind, name: &str, verb: Verb, labels: &str, seconds: Option<i64>) {
        let (now, labels) = (self.node.now(), labels_of(labels));
        let until = seconds.map(|seconds| now + Duration::seconds(seconds));
        let terms = Terms { labels, since: Some(now), until, reason: None };
        let _ = self.node.control(Control { kind, name: name.into(), verb, terms }).unwrap();
        self.settle();
    }

    /// Gives the decisions that come of it.
    pub fn forget(&mut self, kind: Option<Kind>, name: &str, labels: &str) -> Vec<Decision> {
        let order =
            Forgetting { time: self.node.now(), kind, name: name.into(), labels: labels_of(labels), reason: None };
        let receipt = self.node.forget(order).unwrap();
        self.settle();
        self.node.take_decisions(receipt)
    }

    /// Pushes samples, and lets a second pass.
    pub fn tick(&mut self, text: &str) {
        let page = Page { text, content_type: "", time: self.node.now(), latest: Time::MAX, strict: true };
        let samples = Parser::default().parse(&page, &self.loaded.policies.wanted()).unwrap().samples;
        for (stream, share) in self.loaded.routes.split(samples).into_iter().enumerate() {
            self.send(stream, Command::Take(Intake::Samples(share)));
        }
        self.pass(Duration::seconds(1));
    }

    pub fn workload_of(&self, target: &str) -> Fingerprint {
        let policies = &self.loaded.policies;
        policies.targets[policies.find(Kind::Target, target).unwrap().index].kubernetes().unwrap().fingerprint()
    }

    /// Reports a read of a workload.
    pub fn observe(&mut self, target: &str, labels: &str, workload: Fingerprint, size: u32) {
        let (target, labels) = (Name::from(target), labels_of(labels));
        let observed = ObservedSize {
            workload,
            size: Ok(size),
            ready: None,
            settled: self.node.settled(&target, &labels).unwrap(),
        };
        let stream = self.loaded.stream_of(Kind::Target, &target).unwrap();
        self.send(stream, Command::Take(Intake::Observed(target, labels, observed)));
    }

    /// Only the last tick of that time runs.
    pub fn pass(&mut self, time: Duration) {
        self.uptime = self.uptime + time;
        self.node.advance(ClockReading { wall: self.node.origin() + self.uptime, uptime: self.uptime });
        self.node.tick();
        for worker in self.workers.values_mut().filter(|_| !self.are_streams_stalled) {
            worker.set_standby(!self.node.may_act());
            for commit in [worker.tick(self.uptime), worker.save(self.uptime)].into_iter().flatten() {
                self.node.commit(commit);
            }
        }
        self.settle();
    }

    /// Sets the wall clock, and waits until the node has followed it. No tick runs meanwhile.
    pub fn set_clock(&mut self, wall: Time) {
        for wait in [Duration::ZERO, Duration::seconds(30)] {
            self.uptime = self.uptime + wait;
            self.node.advance(ClockReading { wall: wall + wait, uptime: self.uptime });
        }
        self.settle();
    }

    /// Plays the API server for as long as the node has calls to make.
    pub fn use_lease(&mut self, lease: &mut Lease) {
        loop {
            self.settle();
            match self.node.next_lease_call() {
                LeaseCall::Read => self.node.lease_read(Ok(lease.clone())),
                LeaseCall::Write { holder, handover } => {
                    let version = Some(lease.version.take().unwrap_or_default() + "+");
                    *lease = Lease { version, holder, duration: None, handover: Some(handover) };
                    self.node.lease_written(Ok(()));
                }
                LeaseCall::Wait(_) if self.act() || self.store() => {}
                LeaseCall::Wait(_) => return,
            }
        }
    }

    pub fn take_sent(&mut self) -> Vec<(String, Decision)> {
        std::mem::take(&mut self.sent)
    }

    /// What was sent since the last look, as `RECEIVER < DECISION`.
    pub fn sent(&mut self) -> String {
        let lines = self.take_sent().into_iter().map(|(receiver, decision)| format!("{receiver} < {decision}"));
        lines.collect::<Vec<_>>().join("; ")
    }

    pub fn gauge(&self, series: &str) -> Option<f64> {
        gauge(&self.gauges(), series)
    }

    pub fn gauges(&self) -> String {
        let streams = self.workers.iter().map(|(name, worker)| (name, worker.stream().snapshot()));
        let snapshot = Snapshot::merge(&self.loaded.policies, streams).with_desk(self.node.desk(), self.node.now());
        gauges::render(&snapshot)
    }

    /// Lets the disk answer the transaction that it hangs on, and gives all that has piled up behind that.
    pub fn take_backlog(&mut self) -> Transaction {
        let hung = self.writing.take().unwrap();
        self.write(hung);
        self.node.next_transaction().unwrap()
    }

    pub fn write(&mut self, transaction: Transaction) {
        for (space, key, value) in transaction.records() {
            match value {
                Some(value) => self.records.insert((space, key.into()), value.into()),
                None => self.records.remove(&(space, key.into())),
            };
        }
        self.node.written(transaction, Ok(()));
    }

    /// Does all that can be done without time passing.
    pub fn settle(&mut self) {
        while self.act() || self.store() || self.deliver() {}
    }

    fn act(&mut self) -> bool {
        let actions = self.node.take_actions();
        let has_acted = !actions.is_empty();
        for action in actions {
            match action {
                Action::Send(stream, command) => self.send(stream, command),
                Action::Load(load) => self.load(&load),
                Action::WakeClient(_) => {}
            }
        }
        has_acted
    }

    fn send(&mut self, stream: usize, command: Command) {
        let worker = self.workers.get_mut(&self.loaded.routes.streams[stream]).unwrap();
        if let Some(commit) = worker.handle(self.uptime, command) {
            self.node.commit(commit);
        }
    }

    fn load(&mut self, load: &Load) {
        for worker in self.workers.values_mut() {
            worker.release(load);
        }
        for worker in self.workers.values_mut() {
            self.node.commit(worker.reload(self.uptime, load));
        }
        self.loaded = load.reload.next.clone();
        let mut old = std::mem::take(&mut self.workers);
        for name in &self.loaded.routes.streams {
            let worker = old.remove(name).unwrap_or_else(|| {
                let (worker, commit) = Worker::start(self.uptime, name.clone(), load);
                self.node.commit(commit);
                worker
            });
            self.workers.insert(name.clone(), worker);
        }
    }

    fn store(&mut self) -> bool {
        let Some(transaction) = self.writing.take().or_else(|| self.node.next_transaction()) else { return false };
        if self.is_hung {
            self.writing = Some(transaction);
            return false;
        }
        self.write(transaction);
        true
    }

    fn deliver(&mut self) -> bool {
        let before = self.sent.len();
        let receivers = Address::all(&self.loaded.policies).filter(|address| !matches!(address, Address::Workload(_)));
        for address in receivers.filter(|_| !self.are_receivers_away) {
            while let NextDelivery::Send(message) = self.node.next_delivery(&address) {
                let Content::Decision(decision) = &message.content else { panic!("{message:?} is no decision") };
                self.sent.push((address.label(), decision.clone()));
                self.node.attempted(&message, Ok(()));
            }
        }
        self.sent.len() > before
    }
}
