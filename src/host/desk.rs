//! Runs the desk against the clock. Each change is stored before it is acknowledged, in the store's group commits.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::{Mutex, Notify, oneshot};

use super::{Host, Loaded, now};
use crate::admission::{self, DeskEffects, Event};
use crate::decision::Detail;
use crate::formats::exposition::Batch;
use crate::metrics::{Name, OrderedMap};
use crate::policy::EventKind;
use crate::time::{Duration, Time};

/// Jobs, sessions and instances together, with those that are over and still remembered.
const MOST_TRACKED: usize = 2_000_000;
/// Of so many tickets that the desk ended, a client that comes back is told why.
const MOST_REMEMBERED: usize = 10_000;

pub struct Desk {
    state: Mutex<State>,
    /// The latest [`State::stamp`] whose changes are known to be on disk.
    stored: AtomicU64,
    sooner: Notify,
}

/// A pool and a job.
type TicketName = (Name, Name);

pub struct State {
    pub desk: admission::Desk,
    /// Counts the batches of changes.
    stamp: u64,
    /// The stamp of each ticket's last change since the start.
    stamps: foldhash::HashMap<TicketName, u64>,
    watchers: foldhash::HashMap<TicketName, Vec<oneshot::Sender<()>>>,
    /// The newer and the older half.
    ended: [OrderedMap<TicketName, String>; 2],
    next_tick: Time,
}

pub enum Refused {
    Full(String),
    Unstored(String),
}

impl State {
    /// Resolves when the ticket is granted or gone.
    pub fn watch(&mut self, pool: &str, job: &Name) -> oneshot::Receiver<()> {
        let (watchers, (sender, receiver)) =
            (self.watchers.entry((pool.into(), job.clone())).or_default(), oneshot::channel());
        watchers.retain(|watcher| !watcher.is_closed());
        watchers.push(sender);
        receiver
    }

    /// What must be on disk before a ticket is shown as it is now.
    pub fn stamp_of(&self, pool: &str, job: &Name) -> u64 {
        self.stamps.get(&(pool.into(), job.clone())).copied().unwrap_or(0)
    }

    pub fn why_gone(&self, pool: &str, job: &Name) -> Option<&String> {
        self.ended.iter().find_map(|ended| ended.get(&(pool.into(), job.clone())))
    }

    /// Wakes whoever watches a ticket that has changed.
    fn announce(&mut self, outcome: &DeskEffects) {
        for (key, record) in &outcome.records {
            if let admission::Key::Ticket(pool, job) = key {
                let name = (pool.clone(), job.clone());
                self.watchers.remove(&name);
                self.ended.iter_mut().for_each(|ended| drop(ended.swap_remove(&name)));
                if record.is_some() {
                    self.stamps.insert(name, self.stamp)
                } else {
                    self.stamps.remove(&name)
                };
            }
        }
        for decision in outcome.decisions.iter().filter(|decision| decision.event != EventKind::Grant) {
            if let Detail::Ticket { job, .. } = &decision.detail {
                self.ended[0].insert((decision.name.clone(), job.clone()), decision.reason.clone());
            }
        }
        if self.ended[0].len() > MOST_REMEMBERED {
            self.ended = [OrderedMap::default(), std::mem::take(&mut self.ended[0])];
        }
    }
}

impl Desk {
    pub fn new(desk: admission::Desk) -> Desk {
        let (stamps, watchers, ended) = Default::default();
        Desk {
            state: Mutex::new(State { desk, stamp: 0, stamps, watchers, ended, next_tick: Time::MAX }),
            stored: AtomicU64::new(0),
            sooner: Notify::new(),
        }
    }

    /// Acts on the desk, and sees to all that comes of it. Also returns the stamp of those changes.
    pub async fn act<T>(&self, host: &Host, action: impl FnOnce(&mut admission::Desk) -> T) -> (T, u64) {
        self.act_and_look(host, action, |result, state| (result, state.stamp)).await
    }

    pub async fn act_and_look<T, U>(
        &self,
        host: &Host,
        action: impl FnOnce(&mut admission::Desk) -> T,
        look: impl FnOnce(T, &mut State) -> U,
    ) -> U {
        let mut state = self.state.lock().await;
        let result = action(&mut state.desk);
        self.follow_up(host, &mut state).await;
        look(result, &mut state)
    }

    /// With the lock held, so that the store and the streams get everything in the order in which it happened.
    async fn follow_up(&self, host: &Host, state: &mut State) {
        let outcome = state.desk.take_effects();
        state.stamp += u64::from(!outcome.records.is_empty());
        state.announce(&outcome);
        let DeskEffects { decisions, events, samples, records } = outcome;
        if !records.is_empty() || !decisions.is_empty() {
            host.store.file(state.desk.policies().clone(), records, decisions);
        }
        if !events.is_empty() {
            host.streams.events(events.into()).await;
        }
        if !samples.is_empty() {
            host.streams.push(Batch { samples, unread: 0 }).await;
        }
        if state.desk.next_tick() < state.next_tick {
            state.next_tick = Time::MIN;
            self.sooner.notify_one();
        }
    }

    /// Resolves once the changes up to a stamp are on disk.
    pub async fn durable(&self, host: &Host, stamp: u64) -> Result<(), Refused> {
        if self.stored.load(Ordering::Acquire) < stamp {
            host.store.put(Vec::new()).await.map_err(Refused::Unstored)?;
            self.stored.fetch_max(stamp, Ordering::Release);
        }
        Ok(())
    }

    pub async fn look<T>(&self, look: impl FnOnce(&admission::Desk) -> T) -> T {
        look(&self.state.lock().await.desk)
    }

    pub async fn report(&self, host: &Host, events: &[Event]) -> Result<(), Refused> {
        host.store.health().map_err(Refused::Unstored)?;
        let report = |desk: &mut admission::Desk| {
            // What is tracked already can always be ended.
            let new = events.iter().filter(|event| !desk.activity.knows(event)).count();
            (new == 0 || desk.activity.tracked() + new <= MOST_TRACKED)
                .then(|| events.iter().for_each(|event| desk.report(now(), event)))
        };
        let (taken, stamp) = self.act(host, report).await;
        taken.ok_or_else(|| {
            Refused::Full(format!("more than {MOST_TRACKED} jobs, sessions and instances would be tracked"))
        })?;
        self.durable(host, stamp).await
    }

    /// See [`admission::Desk::doubt`]. With `forget`, all that it holds has gone to another replica.
    pub async fn doubt(&self, host: &Host, forget: bool, grants_from: Time, complete_from: Time) {
        let mut state = self.state.lock().await;
        forget.then(|| state.desk.forget(now()));
        state.desk.doubt(grants_from, complete_from);
        host.streams.learn(|| state.desk.all_activity(now())).await;
        self.follow_up(host, &mut state).await;
    }

    /// Ends leases and moves horizons when their time comes.
    pub async fn keep_time(host: Host) {
        loop {
            let plan = |(), state: &mut State| {
                host.telemetry.tracked.set(state.desk.activity.tracked() as i64);
                state.next_tick = state.desk.next_tick().min(now() + Duration::seconds(1));
                state.next_tick
            };
            let next = host.desk.act_and_look(&host, |desk| desk.tick(now()), plan).await;
            let _ = tokio::time::timeout((next - now()).into(), host.desk.sooner.notified()).await;
        }
    }

    /// Holds events back meanwhile, so that a stream that starts to hear them misses none.
    pub async fn reload(&self, host: &Host, loaded: Arc<Loaded>) -> std::io::Result<()> {
        let mut state = self.state.lock().await;
        host.streams.reload(loaded.clone(), || state.desk.all_activity(now())).await?;
        state.desk.load(now(), loaded.policies.clone());
        self.follow_up(host, &mut state).await;
        Ok(())
    }
}
