//! Runs the models of one set beside the engine. It reads the demand from a store of its own, so that no policy's
//! readings depend on whether there is a model.

use std::collections::BTreeSet;
use std::io;

use super::closed_loop::ClosedLoop;
use super::{Plan, Step};
use crate::admission::Event;
use crate::engine::{Budgets, Snapshot};
use crate::metrics::Sample;
use crate::offline::Recording;
use crate::offline::playback::Playback;
use crate::policy::PolicySet;
use crate::readings::{Copies, Memo, SampleStore, TickView};
use crate::time::{Duration, Time};

pub struct Simulation<'a> {
    /// The set that has the models.
    owners: &'a PolicySet,
    loops: Vec<ClosedLoop<'a>>,
    playback: Playback<'a>,
    /// Those that have not been taken yet.
    events: &'a [Event],
    store: SampleStore,
    script_time: Duration,
    intervals: BTreeSet<Duration>,
    next: Time,
}

impl<'a> Simulation<'a> {
    /// For these targets of `policies`, on the data of the models' `owners`. None if there are no such targets.
    pub fn new(
        policies: &'a PolicySet,
        plans: impl Iterator<Item = (usize, &'a Plan)>,
        (owners, recording): (&'a PolicySet, &'a Recording),
        budgets: Budgets,
        start: Time,
    ) -> Option<Simulation<'a>> {
        let loops: Vec<_> =
            plans.filter_map(|(target, plan)| ClosedLoop::new(policies, target, owners, plan)).collect();
        if loops.is_empty() {
            return None;
        }
        let mut needs = Vec::new();
        for ClosedLoop { owner, model, .. } in &loops {
            let readings = model.inputs(owners).into_iter().chain(model.backlog);
            needs.extend(readings.map(|reading| (reading, (&owner.common).into())));
        }
        let mut store = SampleStore::new(budgets.series, false);
        store.configure(start, owners, &owners.needs_of(needs), &Copies::new());
        let intervals =
            loops.iter().flat_map(|own| own.target.ticks.iter().copied()).chain(store.intervals()).collect();
        let (playback, events) = (Playback::new(recording, owners), &recording.events[..]);
        let script_time = budgets.script_time;
        let mut simulation = Simulation { owners, loops, playback, events, store, script_time, intervals, next: start };
        simulation.plan_after(start - Duration::MICROSECOND);
        Some(simulation)
    }

    fn plan_after(&mut self, time: Time) {
        self.next = self.intervals.iter().map(|&every| time.next(every)).min().unwrap_or(Time::MAX);
    }

    pub fn next_tick(&self) -> Time {
        self.next
    }

    /// Call it at each [`Simulation::next_tick`], and give the engine the samples before its own tick of that time.
    pub fn tick(&mut self, now: Time, samples: &mut Vec<Sample>, steps: &mut Vec<Step>) -> io::Result<()> {
        if now < self.next {
            return Ok(());
        }
        self.plan_after(now);
        self.playback.play(now, |batch| self.store.push(batch.last().map_or(now, |sample| sample.time), batch))?;
        while let Some((event, later)) = self.events.split_first().filter(|(event, _)| event.time <= now) {
            self.store.report(event);
            self.events = later;
        }
        let memo = Memo::new(self.script_time);
        self.store.tick(now, self.owners, &memo);
        for own in &mut self.loops {
            if own.target.ticks.iter().any(|&every| now.is_multiple_of(every)) {
                let view = TickView::new(now, self.owners, &self.store, &memo, (&own.owner.common).into());
                own.step(&view, samples, steps);
            }
        }
        Ok(())
    }

    /// Call it after each tick of the engine.
    pub fn follow(&mut self, now: Time, snapshot: &Snapshot) {
        for own in &mut self.loops {
            own.follow(now, snapshot);
        }
    }
}
