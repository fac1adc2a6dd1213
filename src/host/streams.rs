//! Runs each stream on a thread of its own against the clock, and routes input to them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use tokio::sync::{RwLock, oneshot, watch};

use super::failover::Leadership;
use super::pulse::Pulse;
use super::store::{Ack, Commit, Store};
use super::telemetry::Telemetry;
use super::{Loaded, now};
use crate::admission::{Activity, Event};
use crate::decision::{Effects, Notice};
use crate::engine::{Budgets, Carried, Input, Setting, Snapshot, States, Stream};
use crate::formats::exposition::Batch;
use crate::metrics::{Labels, Name, OrderedSet, Sample};
use crate::policy::{Kind, PolicySet};
use crate::readings::{Copies, Fetched};
use crate::rules::ObservedSize;
use crate::time::{Duration, Time};

/// Samples that may wait for a stream. More are dropped, so that no sender waits for the slowest stream.
const QUEUE: usize = Batch::MOST;
/// What a batch counts as besides its samples.
const BATCH_WEIGHT: usize = 10;
/// The clock may jump, so no sleep is trusted for longer.
const LONGEST_SLEEP: Duration = Duration::seconds(1);

enum Command {
    Samples(Vec<Sample>),
    Fetched(Fetched),
    Lost(Vec<Name>),
    Events(Arc<[Event]>),
    Learn(Activity),
    Follow(Arc<States>, Ack),
    Observed(Name, Labels, ObservedSize),
    Pause(Name, bool, Ack),
    Release(Arc<PolicySet>, oneshot::Sender<Carried>),
    Reload(Arc<PolicySet>, Arc<Carried>),
    Snapshot(oneshot::Sender<Snapshot>),
    Lend(Vec<Name>, usize, oneshot::Sender<Option<Copies>>),
}

impl Command {
    fn samples(&self) -> Option<&[Sample]> {
        match self {
            Command::Samples(samples) | Command::Fetched(Fetched { result: Ok(samples), .. }) => Some(samples),
            _ => None,
        }
    }

    fn weight(&self) -> usize {
        self.samples().map_or(0, |samples| samples.len() + BATCH_WEIGHT)
    }
}

/// The sending end of a stream. Its thread ends when this is dropped.
struct Executor {
    commands: mpsc::Sender<(Instant, Command)>,
    queued: Arc<AtomicUsize>,
    thread: std::thread::JoinHandle<()>,
}

struct Wiring {
    loaded: Arc<Loaded>,
    /// In the order of the routes.
    executors: Vec<Executor>,
}

pub struct Streams {
    wiring: RwLock<Wiring>,
    pub loaded: watch::Sender<Arc<Loaded>>,
    budgets: Budgets,
    store: Store,
    leadership: Arc<Leadership>,
    telemetry: Arc<Telemetry>,
    pulse: Arc<Pulse>,
}

/// A stream's thread has ended.
#[derive(Debug)]
pub struct Stopped;

impl Executor {
    fn send(&self, command: Command) {
        self.queued.fetch_add(command.weight(), Ordering::Relaxed);
        let _ = self.commands.send((Instant::now(), command));
    }

    fn ask<T>(&self, command: impl FnOnce(oneshot::Sender<T>) -> Command) -> oneshot::Receiver<T> {
        let (reply, answer) = oneshot::channel();
        self.send(command(reply));
        answer
    }
}

impl Streams {
    pub fn start(
        loaded: Arc<Loaded>,
        carried: &Carried,
        activity: impl Fn() -> Activity,
        budgets: Budgets,
        store: Store,
        leadership: Arc<Leadership>,
        telemetry: Arc<Telemetry>,
    ) -> std::io::Result<Streams> {
        let wiring = RwLock::new(Wiring { loaded: loaded.clone(), executors: Vec::new() });
        let (loads, pulse) = (watch::Sender::new(loaded.clone()), Pulse::start()?);
        let mut streams = Streams { wiring, loaded: loads, budgets, store, leadership, telemetry, pulse };
        for (name, &hears) in loaded.routes.streams.iter().zip(&loaded.routes.hears_activity) {
            let executor = streams.spawn(name, &loaded.policies, carried)?;
            hears.then(|| executor.send(Command::Learn(activity())));
            streams.wiring.get_mut().executors.push(executor);
        }
        Ok(streams)
    }

    fn spawn(&self, name: &Name, policies: &Arc<PolicySet>, carried: &Carried) -> std::io::Result<Executor> {
        let ((commands, inbox), queued) = (mpsc::channel(), Arc::<AtomicUsize>::default());
        let stream = Stream::new(now(), name.clone(), policies.clone(), Setting::Live, self.budgets, carried);
        let worker = Worker {
            stream,
            queued: queued.clone(),
            store: self.store.clone(),
            leadership: self.leadership.clone(),
            telemetry: self.telemetry.clone(),
            pulse: self.pulse.clone(),
        };
        let thread = std::thread::Builder::new()
            .name("stream".into())
            .stack_size(crate::expr::STACK_SIZE)
            .spawn(move || worker.run(&inbox))?;
        Ok(Executor { commands, queued, thread })
    }

    pub async fn push(&self, Batch { samples, unread }: Batch) {
        self.telemetry.unread.fetch_add(unread, Ordering::Relaxed);
        let wiring = self.wiring.read().await;
        for (stream, share) in
            wiring.loaded.routes.split(samples).into_iter().enumerate().filter(|(_, share)| !share.is_empty())
        {
            self.offer(&wiring, stream, Command::Samples(share));
        }
    }

    pub async fn fetched(&self, fetched: Fetched) {
        let wiring = self.wiring.read().await;
        wiring
            .loaded
            .routes
            .split_fetched(fetched)
            .for_each(|(stream, share)| self.offer(&wiring, stream, Command::Fetched(share)));
    }

    /// Queues samples, or tells a stream that has too many waiting what it has lost.
    fn offer(&self, wiring: &Wiring, stream: usize, command: Command) {
        let executor = &wiring.executors[stream];
        let Some(samples) = command.samples().filter(|_| executor.queued.load(Ordering::Relaxed) >= QUEUE) else {
            return executor.send(command);
        };
        self.telemetry
            .queue_dropped
            .with_label_values(&[&*wiring.loaded.routes.streams[stream]])
            .inc_by(samples.len() as u64);
        self.telemetry.queue_full.fetch_add(samples.len() as u64, Ordering::Relaxed);
        let metrics: OrderedSet<Name> =
            samples.chunk_by(|a, b| a.metric == b.metric).map(|run| run[0].metric.clone()).collect();
        executor.send(Command::Lost(metrics.into_iter().collect()));
    }

    pub async fn events(&self, events: Arc<[Event]>) {
        let wiring = self.wiring.read().await;
        let hearing = wiring.executors.iter().zip(&wiring.loaded.routes.hears_activity).filter(|(_, hears)| **hears);
        hearing.for_each(|(executor, _)| executor.send(Command::Events(events.clone())));
    }

    /// Replaces what the streams know of providers.
    pub async fn learn(&self, activity: impl Fn() -> Activity) {
        let wiring = self.wiring.read().await;
        let hearing = wiring.executors.iter().zip(&wiring.loaded.routes.hears_activity).filter(|(_, hears)| **hears);
        hearing.for_each(|(executor, _)| executor.send(Command::Learn(activity())));
    }

    /// Gives the targets a leader's capacities. Resolves once those are stored.
    pub async fn follow(&self, states: States) -> Result<(), String> {
        let states = Arc::new(states);
        let asked: Vec<_> = self
            .wiring
            .read()
            .await
            .executors
            .iter()
            .map(|executor| executor.ask(|ack| Command::Follow(states.clone(), ack)))
            .collect();
        for stored in asked {
            stored.await.map_err(|_| "the host is stopping")??;
        }
        Ok(())
    }

    /// Runs `act` on the stream of a policy, if there is such a policy.
    async fn with_owner<T>(&self, kind: Kind, name: &str, act: impl FnOnce(&Executor) -> T) -> Option<T> {
        let Wiring { loaded, executors } = &*self.wiring.read().await;
        let stream = loaded.routes.streams.binary_search(&loaded.policies.find(kind, name)?.common.stream).ok()?;
        Some(act(&executors[stream]))
    }

    pub async fn observed(&self, target: &Name, labels: Labels, observed_size: ObservedSize) {
        self.with_owner(Kind::Target, target, |executor| {
            executor.send(Command::Observed(target.clone(), labels, observed_size))
        })
        .await;
    }

    /// Resolves once it is stored. None if there is no such target.
    pub async fn pause(&self, target: &str, paused: bool) -> Option<Result<(), String>> {
        self.with_owner(Kind::Target, target, |executor| executor.ask(|ack| Command::Pause(target.into(), paused, ack)))
            .await?
            .await
            .ok()
    }

    /// The state of one policy's stream, without waiting for any other.
    pub async fn snapshot_of(&self, kind: Kind, name: &str) -> Option<Snapshot> {
        self.with_owner(kind, name, |executor| executor.ask(Command::Snapshot)).await?.await.ok()
    }

    pub async fn snapshot(&self) -> Result<Snapshot, Stopped> {
        let (loaded, answers) = {
            let Wiring { loaded, executors } = &*self.wiring.read().await;
            for (name, executor) in loaded.routes.streams.iter().zip(executors) {
                self.telemetry.queued.with_label_values(&[&**name]).set(executor.queued.load(Ordering::Relaxed) as i64);
            }
            (loaded.clone(), executors.iter().map(|executor| executor.ask(Command::Snapshot)).collect::<Vec<_>>())
        };
        let mut snapshots = Vec::new();
        for answer in answers {
            snapshots.push(answer.await.map_err(|_| Stopped)?);
        }
        Ok(Snapshot::merge(&loaded.policies, loaded.routes.streams.iter().zip(&snapshots)))
    }

    /// Copies of the samples of these metrics, unless a stream has more than `most` series of them.
    pub async fn borrow(&self, metrics: &[Name], most: usize) -> Option<Copies> {
        let ask = |executor: &Executor| executor.ask(|reply| Command::Lend(metrics.into(), most, reply));
        let answers: Vec<_> = self.wiring.read().await.executors.iter().map(ask).collect();
        let mut copies = Copies::new();
        for answer in answers {
            copies.extend(answer.await.ok()??);
        }
        Some(copies)
    }

    /// Swaps policies and routes in one step, as far as any sample can tell.
    pub async fn reload(&self, new: Arc<Loaded>, activity: impl Fn() -> Activity) -> std::io::Result<()> {
        let mut wiring = self.wiring.write().await;
        let old = wiring.loaded.clone();
        let mut carried = Carried::default();
        for (name, executor) in old.routes.streams.iter().zip(&wiring.executors) {
            let moves = |policy: crate::policy::Policy| {
                new.policies.find(policy.kind, &policy.common.name).is_some_and(|next| next.common.stream != *name)
            };
            if old.policies.in_stream(name).any(moves) {
                carried
                    .add(executor.ask(|reply| Command::Release(new.policies.clone(), reply)).await.unwrap_or_default());
            }
        }
        let added = new.routes.streams.iter().filter(|name| !old.routes.streams.contains(name));
        let mut executors = added
            .map(|name| Ok((name, (self.spawn(name, &new.policies, &carried)?, false))))
            .collect::<std::io::Result<BTreeMap<_, _>>>()?;
        let carried = Arc::new(carried);
        for ((name, executor), &heard) in
            old.routes.streams.iter().zip(wiring.executors.drain(..)).zip(&old.routes.hears_activity)
        {
            executor.send(Command::Reload(new.policies.clone(), carried.clone()));
            executors.insert(name, (executor, heard));
        }
        for (name, &hears) in new.routes.streams.iter().zip(&new.routes.hears_activity) {
            let Some((executor, heard)) = executors.remove(name) else { continue };
            (hears != heard)
                .then(|| executor.send(Command::Learn(if hears { activity() } else { Activity::default() })));
            wiring.executors.push(executor);
        }
        executors.into_keys().for_each(|name| self.telemetry.forget_stream(name));
        wiring.loaded = new.clone();
        self.loaded.send_replace(new);
        Ok(())
    }

    pub async fn has_failed(&self) -> bool {
        self.wiring.read().await.executors.iter().any(|executor| executor.thread.is_finished())
    }
}

struct Worker {
    stream: Stream,
    queued: Arc<AtomicUsize>,
    store: Store,
    leadership: Arc<Leadership>,
    telemetry: Arc<Telemetry>,
    pulse: Arc<Pulse>,
}

impl Worker {
    fn run(mut self, inbox: &mpsc::Receiver<(Instant, Command)>) {
        if self.stream.next_tick() - now() > self.stream.snapshot().policies.longest_interval() {
            tracing::warn!(stream = %self.stream.name, "the clock is behind the last stored tick; ticks resume at {}", self.stream.next_tick());
        }
        self.commit(Effects::default(), Some(self.stream.snapshot().policies.clone()), None);
        let mut awake_since = now();
        loop {
            let first = match inbox.recv_timeout((self.stream.next_tick() - now()).min(LONGEST_SLEEP).into()) {
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
                first => first.ok(),
            };
            // All that waited goes in before the next tick, so that slow ticks starve no input, nor a flood any tick.
            let woken = Instant::now();
            for (sent, command) in first.into_iter().chain(inbox.try_iter()) {
                self.queued.fetch_sub(command.weight(), Ordering::Relaxed);
                // A tick from before a fetch would see which series the answer ended, and not which it brought.
                if matches!(&command, Command::Fetched(fetched) if fetched.time > self.stream.next_tick()) {
                    self.tick(&mut awake_since);
                }
                self.obey(now().min(self.stream.next_tick()), command);
                if sent > woken {
                    break;
                }
            }
            self.tick(&mut awake_since);
        }
    }

    /// Runs the tick that is due, if any, after telling of the times since `awake_since` in which the host stood still.
    fn tick(&mut self, awake_since: &mut Time) {
        let (now, due, started) = (now(), self.stream.next_tick(), Instant::now());
        for (from, to) in self.pulse.standstills_after(*awake_since) {
            self.stream.handle(now.min(due), &Input::StoodStill(from, to));
            *awake_since = to;
        }
        if due <= now {
            self.stream.is_standby = !self.leadership.may_act();
            let effects = self.stream.handle(now, &Input::Tick);
            self.telemetry.ticked(&self.stream.name, now - due, started.elapsed());
            self.commit(effects, None, None);
        }
    }

    fn obey(&mut self, now: Time, command: Command) {
        let policies = |worker: &Worker| Some(worker.stream.snapshot().policies.clone());
        match command {
            Command::Samples(samples) => drop(self.stream.handle(now, &Input::Samples(&samples))),
            Command::Fetched(fetched) => drop(self.stream.handle(now, &Input::Fetched(&fetched))),
            Command::Lost(metrics) => drop(self.stream.handle(now, &Input::Lost(&metrics))),
            Command::Events(events) => drop(self.stream.handle(now, &Input::Events(&events))),
            Command::Observed(target, labels, observed_size) => drop(
                self.stream
                    .handle(now, &Input::Observed { target: &target, labels: &labels, observed_size: &observed_size }),
            ),
            Command::Learn(activity) => self.stream.learn(activity),
            Command::Pause(target, paused, ack) => {
                let effects = self.stream.handle(now, &Input::Pause { target: &target, paused });
                self.commit(effects, policies(self), Some(ack));
            }
            Command::Follow(states, ack) => {
                let effects = self.stream.handle(now, &Input::Follow(&states));
                self.commit(effects, policies(self), Some(ack));
            }
            Command::Release(next, reply) => drop(reply.send(self.stream.release(&next))),
            Command::Reload(next, carried) => {
                let before = policies(self);
                let effects = self.stream.handle(now, &Input::Reload(next, &carried));
                self.commit(effects, before, None);
            }
            Command::Lend(metrics, most, reply) => drop(reply.send(self.stream.samples().lend(&metrics, most))),
            Command::Snapshot(reply) => drop(reply.send(self.stream.snapshot().clone())),
        }
    }

    fn commit(&self, Effects { decisions, notices }: Effects, before: Option<Arc<PolicySet>>, ack: Option<Ack>) {
        for Notice { kind, name, labels, text } in notices {
            tracing::warn!(%kind, %name, "{kind} {name}{labels}: {text}");
        }
        let (stream, snapshot, roster) =
            (self.stream.name.clone(), self.stream.snapshot().clone(), self.stream.roster().clone());
        self.store.commit(Commit { time: now(), stream, snapshot, before, decisions, roster }, ack);
    }
}
