//! Reads the demand of some models, step by step. It has a store of its own, so that no policy's readings depend on
//! whether there is a model.

use std::collections::{BTreeSet, VecDeque};
use std::io;

use super::ModelBinding;
use super::demand::{Demand, DemandStep, Inflow};
use crate::admission::Event;
use crate::engine::Budgets;
use crate::evidence::{Table, Whereabouts};
use crate::metrics::{Labels, Observation, OrderedMap};
use crate::offline::Recording;
use crate::offline::lapses::Lapse;
use crate::offline::playback::Playback;
use crate::policy::{Model, PolicySet};
use crate::readings::{Bindings, Copies, Memo, SampleStore, TickView};
use crate::time::{Duration, Time};

/// It gives the steps in order of time, and goes on past the end of the data.
pub struct DemandReader<'a> {
    owners: &'a PolicySet,
    targets: Vec<TargetDemand<'a>>,
    recording: &'a Recording,
    playback: Playback<'a>,
    /// Those that have not been taken yet.
    events: &'a [Event],
    lapses: &'a [Lapse],
    store: SampleStore,
    script_time: Duration,
    intervals: BTreeSet<Duration>,
    now: Time,
    ready: VecDeque<DemandStep>,
}

struct TargetDemand<'a> {
    target: usize,
    binding: &'a ModelBinding,
    model: &'a Model,
    /// By capacity, until its series have ended. None while it has no row.
    sums: OrderedMap<Labels, Option<Demand>>,
}

impl<'a> DemandReader<'a> {
    /// `recording` is that of the set which has the models. Each binding comes with the position of its target.
    pub fn new(
        recording: &'a Recording,
        bindings: impl Iterator<Item = (usize, &'a ModelBinding)>,
        budgets: Budgets,
        start: Time,
    ) -> DemandReader<'a> {
        let owners = &*recording.policies;
        let targets: Vec<_> = bindings.filter_map(|(target, binding)| TargetDemand::new(target, binding)).collect();
        let (mut needs, mut intervals) = (Vec::new(), BTreeSet::new());
        for TargetDemand { binding, model, .. } in &targets {
            let readings = model.inputs(owners).into_iter().chain(model.backlog);
            needs.extend(readings.map(|reading| (reading, (&binding.owner().common).into())));
            intervals.extend(&binding.intervals);
        }
        let mut playback = Playback::new(recording);
        playback.narrow_to(owners, needs.iter().map(|&(reading, _)| reading));
        let mut store = SampleStore::new(budgets.series, false);
        store.configure(start, owners, &owners.needs_of(needs), &Copies::new());
        intervals.extend(store.intervals());
        DemandReader {
            owners,
            targets,
            recording,
            playback,
            events: &recording.events,
            lapses: recording.lapses(),
            store,
            script_time: budgets.script_time,
            intervals,
            now: start - Duration::MICROSECOND,
            ready: VecDeque::new(),
        }
    }

    fn play(&mut self, until: Time) -> io::Result<()> {
        self.playback.play(until, |batch| self.store.push(batch.last().map_or(until, |sample| sample.time), batch))
    }

    fn read_at(&mut self, now: Time) -> io::Result<()> {
        self.now = now;
        // A NaN at the start of a gap keeps the sample before it from being read again.
        while let Some((&Lapse { time, track }, later)) = self.lapses.split_first().filter(|(own, _)| own.time <= now) {
            self.play(time)?;
            self.store.push(time, &[self.recording.sample((time, track, Observation::Number(f64::NAN)))]);
            self.lapses = later;
        }
        self.play(now)?;
        while let Some((event, later)) = self.events.split_first().filter(|(event, _)| event.time <= now) {
            self.store.report(event);
            self.events = later;
        }
        let memo = Memo::new(self.script_time);
        self.store.tick(now, self.owners, &memo);
        for own in &mut self.targets {
            if own.binding.intervals.iter().any(|&every| now.is_multiple_of(every)) {
                let reader = (&own.binding.owner().common).into();
                self.ready.push_back(own.read(&TickView::new(now, self.owners, &self.store, &memo, reader)));
            }
        }
        Ok(())
    }
}

impl Iterator for DemandReader<'_> {
    type Item = io::Result<DemandStep>;

    fn next(&mut self) -> Option<io::Result<DemandStep>> {
        while self.ready.is_empty() {
            let next =
                self.intervals.iter().map(|&every| self.now.next(every)).min().filter(|&next| next > self.now)?;
            if let Err(error) = self.read_at(next) {
                return Some(Err(error));
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

impl<'a> TargetDemand<'a> {
    fn new(target: usize, binding: &'a ModelBinding) -> Option<TargetDemand<'a>> {
        let (model, mut sums) = (binding.owner().model.as_ref()?, OrderedMap::default());
        if binding.owner().by.is_empty() {
            sums.insert(Labels::default(), None);
        }
        Some(TargetDemand { target, binding, model, sums })
    }

    fn read(&mut self, view: &TickView) -> DemandStep {
        let table = view.read_for_vote(self.model.demand, &self.binding.owner().by);
        self.add_up(&table);
        let inflow = |labels: &Labels, demand| Inflow { demand, each: self.each(view, labels), recorded_backlog: 0.0 };
        let mut capacities = Vec::with_capacity(self.sums.len());
        for (labels, sum) in &self.sums {
            let demand = sum.unwrap_or_else(|| Demand::of(table.default_for(labels).as_ref()));
            capacities.push((labels.clone(), inflow(labels, demand)));
        }
        self.add_recorded_backlogs(view, &mut capacities);
        let others = self.demand_of_others(&table).map(|demand| inflow(&Labels::default(), demand));
        DemandStep { target: self.target, time: view.now, capacities, others }
    }

    fn add_up(&mut self, table: &Table) {
        let by = &self.binding.owner().by;
        for sum in self.sums.values_mut() {
            *sum = None;
        }
        for (labels, value) in table.rows.iter().filter(|(labels, _)| labels.has_all(by)) {
            let (sum, part) = (self.sums.entry(labels.keep(by)).or_default(), Demand::of(value.as_ref().ok()));
            *sum = Some(sum.map_or(part, |sum| sum.plus(part)));
        }
        if !by.is_empty() {
            self.sums.retain(|labels, sum| sum.is_some() || table.whereabouts(labels) != Whereabouts::Ended);
        }
    }

    fn demand_of_others(&self, table: &Table) -> Option<Demand> {
        if table.unseen.iter().any(|unseen| !unseen.labels.has_all(&self.binding.owner().by)) {
            return Some(Demand::Unknown);
        }
        table.default().map(|default| Demand::of(Some(default)))
    }

    fn each(&self, view: &TickView, labels: &Labels) -> Option<f64> {
        let value = view.number(self.model.each(view.policies)?, Bindings::of(labels)).ok()?.whole().ok()?;
        Some(value.number).filter(|&each| each > 0.0)
    }

    /// `capacities` are in the order of the sums.
    fn add_recorded_backlogs(&self, view: &TickView, capacities: &mut [(Labels, Inflow)]) {
        let Some((reading, series)) = self.model.backlog.zip(self.binding.backlog.as_ref()) else { return };
        for (labels, value) in view.read(reading).rows {
            if let Some(position) = self.sums.get_index_of(&labels.keep(&self.binding.owner().by))
                && let Ok(value) = value
                && series.selector.matches(&labels)
            {
                capacities[position].1.recorded_backlog += value.number.max(0.0);
            }
        }
    }
}
