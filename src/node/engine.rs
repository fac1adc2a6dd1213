//! The streams and the desk in one thread and in simulated time, for `replay` and `test`. Nothing is stored or sent,
//! and the jobs of a log stand in for the clients of pools.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::coordinator::Coordinator;
use super::loaded::Loaded;
use super::reload::Reload;
use crate::admission::{Desk, Event, LoggedJob};
use crate::decision::{Decision, Detail, Effects};
use crate::engine::{Budgets, Carried, Input, LastFetch, Setting, Snapshot, Stream};
use crate::metrics::{Name, Sample};
use crate::policy::{EventKind, PolicySet};
use crate::readings::Fetched;
use crate::rules::TargetState;
use crate::time::Time;

pub struct Engine {
    coordinator: Coordinator,
    /// In the order of the routes.
    streams: Vec<Stream>,
    /// The jobs that wait, by pool and name, and those that run, by when they finish.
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
        let desk = Desk::new(now, policies.clone(), false, Vec::new());
        let (coordinator, load) = Coordinator::start(now, Loaded::new(policies), desk, Carried::default());
        let (streams, waiting, running) = Default::default();
        let mut engine = Engine { coordinator, streams, waiting, running, started: 0, setting, budgets, unread: 0 };
        engine.coordinator.desk.grant_from(now, now);
        engine.load(now, &load);
        engine
    }

    pub fn reload(&mut self, now: Time, policies: Arc<PolicySet>) -> Effects {
        let reload = self.coordinator.reload(now, Loaded::new(policies));
        self.load(now, &reload)
    }

    fn load(&mut self, now: Time, reload: &Reload) -> Effects {
        let policies = &reload.next.policies;
        for stream in &mut self.streams {
            self.coordinator.keep_removed(reload.release(stream));
        }
        let mut effects = self.with_each_stream(|stream| {
            stream.handle(now, &Input::Reload(policies.clone(), reload.carried_to(&stream.name)))
        });
        let mut old: BTreeMap<Name, Stream> =
            self.streams.drain(..).map(|stream| (stream.name.clone(), stream)).collect();
        for name in &reload.next.routes.streams {
            let (setting, carried) = (self.setting.clone(), reload.carried_to(name));
            let start = || {
                let stream = Stream::new(now, name.clone(), policies.clone(), setting, self.budgets, carried);
                effects.append(reload.introduce(now, &stream));
                stream
            };
            self.streams.push(old.remove(name).unwrap_or_else(start));
        }
        self.size_pools(now);
        self.coordinator.finish_reload(now);
        effects.append(self.follow_desk(now));
        effects
    }

    /// When [`Engine::tick`] next has something to do.
    pub fn next_tick(&self) -> Time {
        let finishes = self.running.keys().next().map(|&(time, _)| time);
        self.streams.iter().map(Stream::next_tick).chain(finishes).fold(self.coordinator.desk.next_tick(), Time::min)
    }

    pub fn ticks(&self) -> u64 {
        self.streams.iter().map(|stream| stream.snapshot().counters.ticks).sum()
    }

    pub fn has_tickets(&self) -> bool {
        self.coordinator.desk.ticket_count() > 0
    }

    fn with_each_stream(&mut self, act: impl Fn(&mut Stream) -> Effects) -> Effects {
        let mut effects = Effects::default();
        for stream in &mut self.streams {
            effects.append(act(stream));
        }
        effects.decisions.sort_by_key(|decision| decision.time);
        effects
    }

    fn size_pools(&mut self, now: Time) {
        for stream in &self.streams {
            self.coordinator.size_pools(now, stream.pool_sizes());
        }
    }

    /// Runs all that is due. Call it at each [`Engine::next_tick`], after the input of that time and before any later.
    pub fn tick(&mut self, now: Time) -> Effects {
        if self.coordinator.desk.is_unused() {
            return self.with_each_stream(|stream| stream.handle(now, &Input::Tick));
        }
        let mut effects = self.finish_jobs(now);
        self.coordinator.desk.tick(now);
        effects.append(self.follow_desk(now));
        let has_tick = self.streams.iter().any(|stream| stream.next_tick() <= now);
        effects.append(self.with_each_stream(|stream| stream.handle(now, &Input::Tick)));
        if has_tick {
            self.size_pools(now);
            effects.append(self.follow_desk(now));
        }
        effects
    }

    pub fn sample(&mut self, now: Time, sample: &Sample) {
        self.take(now, std::slice::from_ref(sample));
    }

    /// Samples in order of time, each arriving at its own time, with no tick between them.
    pub fn samples(&mut self, samples: &[Sample]) {
        if let Some(last) = samples.last() {
            self.take(last.time, samples);
        }
    }

    fn take(&mut self, now: Time, samples: &[Sample]) {
        if let [only] = &mut self.streams[..] {
            only.handle(now, &Input::Samples(samples));
            return;
        }
        for run in samples.chunk_by(|a, b| a.metric == b.metric) {
            let readers = self.coordinator.loaded.routes.readers(&run[0].metric);
            if readers.is_empty() {
                self.unread += run.len() as u64;
            }
            for &stream in readers {
                self.streams[stream].handle(now, &Input::Samples(run));
            }
        }
    }

    /// Passes over ticks that could change nothing, given that no input comes before `until`.
    pub fn skip_idle_ticks(&mut self, until: Time) {
        let until = until.min(self.coordinator.desk.next_tick());
        for stream in &mut self.streams {
            stream.skip_idle_ticks(until);
        }
    }

    pub fn fetched(&mut self, now: Time, fetched: Fetched, last: &LastFetch) {
        let awaits_pages = |stream: usize| self.streams[stream].samples().awaits_pages();
        for (stream, share) in self.coordinator.loaded.routes.split_fetched(fetched, last, awaits_pages) {
            self.streams[stream].handle(now, &Input::Fetched(&share));
        }
    }

    pub fn event(&mut self, now: Time, event: &Event) {
        self.coordinator.desk.report(now, event);
        self.follow_desk(now);
    }

    /// A job asks for a slot, after those that finish at the same time have left theirs.
    pub fn job(&mut self, job: &LoggedJob) -> Effects {
        let mut effects = self.finish_jobs(job.time);
        self.coordinator.desk.expire(job.time);
        effects.append(self.follow_desk(job.time));
        if self.coordinator.desk.ticket(&job.pool, &job.name).is_none() {
            self.waiting.insert((job.pool.clone(), job.name.clone()), job.clone());
            // A refusal shows as a decision.
            let _ = self.coordinator.desk.request(job.time, &job.pool, &job.name, &job.labels);
        }
        effects.append(self.follow_desk(job.time));
        effects
    }

    fn finish_jobs(&mut self, now: Time) -> Effects {
        let mut effects = Effects::default();
        while let Some(first) = self.running.first_entry().filter(|first| first.key().0 <= now) {
            let job = first.remove();
            self.coordinator.desk.release(now, &job.pool, &job.name, job.work);
            effects.append(self.follow_desk(now));
        }
        effects
    }

    /// Passes on what the desk has done: to the streams, and to the jobs.
    fn follow_desk(&mut self, now: Time) -> Effects {
        let (intakes, effects) = self.coordinator.take_effects();
        for (stream, intake) in intakes {
            intake.feed(now, &mut self.streams[stream]);
        }
        for decision in &effects.decisions {
            self.tell_job(now, decision);
        }
        Effects { decisions: effects.decisions, ..Effects::default() }
    }

    fn tell_job(&mut self, now: Time, decision: &Decision) {
        let Detail::Ticket { job, .. } = &decision.detail else { return };
        let Some(job) = self.waiting.remove(&(decision.name.clone(), job.clone())) else { return };
        if decision.event == EventKind::Grant {
            self.started += 1;
            self.running.insert((now + job.duration, self.started), job);
        }
    }

    /// The state of the target at this position.
    pub fn target(&self, index: usize) -> Option<&TargetState> {
        let name = &self.coordinator.loaded.policies.targets.get(index)?.common.stream;
        let stream = self.streams.binary_search_by(|stream| stream.name.cmp(name)).ok()?;
        Some(&self.streams[stream].snapshot().targets[index])
    }

    /// Of the streams alone.
    pub fn snapshot(&self) -> Snapshot {
        let streams = self.streams.iter().map(|stream| (&stream.name, stream.snapshot()));
        let mut snapshot = Snapshot::merge(&self.coordinator.loaded.policies, streams);
        snapshot.counters.drops.unread = self.unread;
        snapshot
    }

    pub fn full_snapshot(&self, now: Time) -> Snapshot {
        self.snapshot().with_desk(&self.coordinator.desk, now)
    }
}
