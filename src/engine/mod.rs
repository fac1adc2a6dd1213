//! The one engine behind `run`, `replay` and `test`. Time is an argument and effects are returned, so the same input
//! gives the same decisions.
//!
//! The host runs each [`Stream`] on a thread of its own. [`Engine`] runs the same streams one after another.

mod routes;
mod schedule;
mod snapshot;
mod stream;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use routes::{Route, Routes};
pub use snapshot::{Carried, Counters, Snapshot, States};
pub use stream::{Budgets, Input, Setting, Stream};

use crate::admission::{Denied, Desk, DeskEffects, Event, LoggedJob};
use crate::decision::{Detail, Effects};
use crate::metrics::{Labels, Name, Sample};
use crate::policy::{EventKind, Kind, PolicySet};
use crate::readings::Fetched;
use crate::time::Time;

pub struct Engine {
    policies: Arc<PolicySet>,
    routes: Routes,
    /// In the order of the routes.
    streams: Vec<Stream>,
    desk: Desk,
    /// The clients of the pools: the jobs that wait, by pool and name, and those that run, by when they finish.
    waiting: BTreeMap<(Name, Name), LoggedJob>,
    running: BTreeMap<(Time, u64), LoggedJob>,
    started: u64,
    setting: Setting,
    budgets: Budgets,
    unread: u64,
}

impl Engine {
    /// Collection begins at `now`.
    pub fn new(now: Time, policies: Arc<PolicySet>, setting: Setting, budgets: Budgets) -> Engine {
        let routes = Routes::new(&policies);
        let start = |name| Stream::new(now, name, policies.clone(), setting.clone(), budgets, &Carried::default());
        let streams = routes.streams.iter().cloned().map(start).collect();
        let mut desk = Desk::new(now, policies.clone(), false, Vec::new());
        for target in policies.targets.iter().filter(|target| target.mode == crate::policy::Mode::Active) {
            if let Some((pool, initial)) = target.pool(&policies, &Labels::default()).zip(target.initial) {
                desk.resize(now, &pool.common.name, &Labels::default(), initial);
            }
        }
        let (waiting, running) = Default::default();
        let mut engine =
            Engine { policies, routes, streams, desk, waiting, running, started: 0, setting, budgets, unread: 0 };
        engine.follow_desk(now);
        engine
    }

    /// When [`Engine::tick`] next has something to do.
    pub fn next_tick(&self) -> Time {
        let finishes = self.running.keys().next().map(|&(time, _)| time);
        self.streams.iter().map(Stream::next_tick).chain(finishes).fold(self.desk.next_tick(), Time::min)
    }

    pub fn ticks(&self) -> u64 {
        self.streams.iter().map(|stream| stream.snapshot().counters.ticks).sum()
    }

    pub fn has_tickets(&self) -> bool {
        self.desk.ticket_count() > 0
    }

    fn broadcast(&mut self, now: Time, input: &Input) -> Effects {
        let mut effects = Effects::default();
        self.streams.iter_mut().for_each(|stream| effects.append(stream.handle(now, input)));
        effects.decisions.sort_by_key(|decision| decision.time);
        effects
    }

    /// Runs all that is due. Call it at each [`Engine::next_tick`], after the input of that time and before any later.
    pub fn tick(&mut self, now: Time) -> Effects {
        let mut effects = self.finish_jobs(now);
        self.desk.tick(now);
        effects.append(self.follow_desk(now));
        let of_streams = self.broadcast(now, &Input::Tick);
        for decision in &of_streams.decisions {
            if let (Detail::Change { to, shadow: false, .. }, Some(target)) =
                (&decision.detail, self.policies.find(Kind::Target, &decision.name))
                && let Some(pool) = self.policies.targets[target.index].pool(&self.policies, &decision.labels)
            {
                self.desk.resize(now, &pool.common.name, &decision.labels, *to);
            }
        }
        effects.append(of_streams);
        effects.append(self.follow_desk(now));
        effects
    }

    pub fn sample(&mut self, now: Time, sample: &Sample) {
        self.take(now, std::slice::from_ref(sample));
    }

    /// Samples in order of time, each arriving at its own time, with no tick between them.
    pub fn samples(&mut self, samples: &[Sample]) {
        samples.last().into_iter().for_each(|last| self.take(last.time, samples));
    }

    fn take(&mut self, now: Time, samples: &[Sample]) {
        if let [only] = &mut self.streams[..] {
            return drop(only.handle(now, &Input::Samples(samples)));
        }
        for run in samples.chunk_by(|a, b| a.metric == b.metric) {
            let readers = self.routes.readers(&run[0].metric);
            self.unread += if readers.is_empty() { run.len() as u64 } else { 0 };
            readers.iter().for_each(|&stream| drop(self.streams[stream].handle(now, &Input::Samples(run))));
        }
    }

    /// Passes over ticks that could change nothing, given that no input comes before `until`.
    pub fn skip_idle_ticks(&mut self, until: Time) {
        let until = until.min(self.desk.next_tick());
        self.streams.iter_mut().for_each(|stream| stream.skip_idle_ticks(until));
    }

    pub fn fetched(&mut self, now: Time, fetched: Fetched) {
        for (stream, share) in self.routes.split_fetched(fetched) {
            self.streams[stream].handle(now, &Input::Fetched(&share));
        }
    }

    pub fn event(&mut self, now: Time, event: &Event) {
        self.desk.report(now, event);
        self.follow_desk(now);
    }

    /// A job asks for a slot, after those that finish at the same time have left theirs.
    pub fn job(&mut self, job: &LoggedJob) -> Effects {
        let mut effects = self.finish_jobs(job.time);
        self.desk.expire(job.time);
        effects.append(self.follow_desk(job.time));
        if self.desk.ticket(&job.pool, &job.name).is_none() {
            self.waiting.insert((job.pool.clone(), job.name.clone()), job.clone());
            let _: Result<(), Denied> = self.desk.request(job.time, &job.pool, &job.name, &job.labels);
        }
        effects.append(self.follow_desk(job.time));
        effects
    }

    fn finish_jobs(&mut self, now: Time) -> Effects {
        let mut effects = Effects::default();
        while let Some(job) =
            self.running.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
        {
            self.desk.release(now, &job.pool, &job.name, job.work);
            effects.append(self.follow_desk(now));
        }
        effects
    }

    /// Passes on what the desk has done: to the streams, and to the jobs.
    fn follow_desk(&mut self, now: Time) -> Effects {
        let DeskEffects { decisions, events, samples, .. } = self.desk.take_effects();
        for (stream, _) in
            self.streams.iter_mut().zip(&self.routes.hears_activity).filter(|(_, hears)| **hears && !events.is_empty())
        {
            // A stream's tick of this time comes later.
            stream.handle(now.min(stream.next_tick()), &Input::Events(&events));
        }
        samples.iter().for_each(|sample| self.sample(now, sample));
        for decision in &decisions {
            if let Detail::Ticket { job, .. } = &decision.detail
                && let Some(job) = self
                    .waiting
                    .remove(&(decision.name.clone(), job.clone()))
                    .filter(|_| decision.event == EventKind::Grant)
            {
                self.started += 1;
                self.running.insert((now + job.duration, self.started), job);
            }
        }
        Effects { decisions, notices: Vec::new() }
    }

    pub fn reload(&mut self, now: Time, policies: Arc<PolicySet>) -> Effects {
        let mut carried = Carried::default();
        self.streams.iter_mut().for_each(|stream| carried.add(stream.release(&policies)));
        let mut effects = self.broadcast(now, &Input::Reload(policies.clone(), &carried));
        let before = std::mem::replace(&mut self.routes, Routes::new(&policies));
        let mut old: BTreeMap<Name, _> =
            before.streams.into_iter().zip(self.streams.drain(..).zip(before.hears_activity)).collect();
        for (name, &hears) in self.routes.streams.iter().zip(&self.routes.hears_activity) {
            let new = || {
                (Stream::new(now, name.clone(), policies.clone(), self.setting.clone(), self.budgets, &carried), false)
            };
            let (mut stream, heard) = old.remove(name).unwrap_or_else(new);
            (hears && !heard).then(|| stream.learn(self.desk.all_activity(now)));
            self.streams.push(stream);
        }
        self.desk.load(now, policies.clone());
        self.policies = policies;
        effects.append(self.follow_desk(now));
        effects
    }

    /// Of the streams alone.
    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot =
            Snapshot::merge(&self.policies, self.streams.iter().map(|stream| (&stream.name, stream.snapshot())));
        snapshot.counters.drops.unread = self.unread;
        snapshot
    }

    pub fn full_snapshot(&self, now: Time) -> Snapshot {
        self.snapshot().with_desk(&self.desk, now)
    }
}
