//! Feeds a recording to the engine, with every tick in its place between the records.

use std::io;
use std::sync::Arc;

use super::Recording;
use super::model::{Basis, Plan, Simulation, Step};
use super::playback::Playback;
use crate::decision::Effects;
use crate::engine::{Budgets, Setting, Snapshot};
use crate::metrics::{Name, OrderedMap, Sample, Selector};
use crate::node::Engine;
use crate::policy::PolicySet;
use crate::time::{Duration, Time};

/// More would take hours, and is nearly always a time that was mistyped.
const MOST_TICKS: u64 = 100_000_000;

/// The stretch in which ticks fall. Earlier records still fill the windows.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    pub from: Time,
    pub to: Time,
}

pub struct Replay<'a> {
    engine: Engine,
    pub(super) policies: Arc<PolicySet>,
    pub(super) recording: &'a Recording,
    /// The data of the set whose models it may borrow.
    other: Option<&'a Recording>,
    /// By target.
    pub bases: Vec<Basis>,
    budgets: Budgets,
    /// Of the ticks, with those that only fill the windows.
    start: Time,
    pub range: Range,
    /// Whether it goes on past the end of the range until the pools are empty.
    drains: bool,
}

impl<'a> Replay<'a> {
    pub fn new(
        policies: Arc<PolicySet>,
        budgets: Budgets,
        recording: &'a Recording,
        from: Option<Time>,
        to: Option<Time>,
    ) -> Result<Self, String> {
        Replay::beside(None, policies, budgets, recording, from, to)
    }

    /// For a comparison with the set that has read the `other` recording. A target without a model borrows that of
    /// its namesake there.
    pub fn beside(
        other: Option<&'a Recording>,
        policies: Arc<PolicySet>,
        budgets: Budgets,
        recording: &'a Recording,
        from: Option<Time>,
        to: Option<Time>,
    ) -> Result<Self, String> {
        Replay::on(Basis::of_all(&policies, recording, other), other, policies, budgets, recording, from, to)
    }

    fn on(
        bases: Vec<Basis>,
        other: Option<&'a Recording>,
        policies: Arc<PolicySet>,
        budgets: Budgets,
        recording: &'a Recording,
        from: Option<Time>,
        to: Option<Time>,
    ) -> Result<Self, String> {
        let other = other.filter(|_| bases.iter().any(|basis| matches!(basis, Basis::Borrowed(_))));
        let extents = recording.extent().into_iter().chain(other.and_then(Recording::extent));
        let (first, last) = extents.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).ok_or("the data holds no records")?;
        let (drains, from, to) = (to.is_none(), from.unwrap_or(first), to.unwrap_or(last));
        if from > to || to < first {
            return Err(format!(
                "there is nothing to replay from {from} to {to}: the data runs from {first} to {last}"
            ));
        }
        let shortest = policies.shortest_interval().unwrap_or(Duration::minutes(1));
        let start_of = |set: &PolicySet| if set.uses_previous() { first } else { first.max(from - set.warm_up()) };
        let start = other.map_or(Time::MAX, |other| start_of(&other.policies)).min(start_of(&policies));
        let ticks_from = from.min(start);
        if (to - ticks_from).count(shortest) > MOST_TICKS {
            return Err(format!(
                "from {ticks_from} to {to} is more than {MOST_TICKS} ticks; check those times, or give --from and --to"
            ));
        }
        let setting = Setting::Replay { from, recorded: recording.metrics() };
        let engine = Engine::new(start, policies.clone(), setting, budgets);
        Ok(Replay {
            engine,
            policies,
            recording,
            other,
            bases,
            budgets,
            start: ticks_from,
            range: Range { from, to },
            drains,
        })
    }

    /// For a variant of the set that has read the recording, under the models of that set.
    pub fn of_variant(
        policies: Arc<PolicySet>,
        budgets: Budgets,
        recording: &'a Recording,
        Range { from, to }: Range,
    ) -> Result<Self, String> {
        let bases = Basis::of_variant(&policies, recording);
        Replay::on(bases, Some(recording), policies, budgets, recording, Some(from), Some(to))
    }

    /// Runs to the end. `observe` gets all effects, with the state of the streams whenever one has ticked, and the
    /// steps that the models took up to that tick.
    pub fn run(
        &mut self,
        mut observe: impl FnMut(Time, Option<&Snapshot>, &[Step], Effects) -> io::Result<()>,
    ) -> io::Result<Snapshot> {
        let Replay { engine, policies, recording, other, bases, budgets, start, range, drains } = self;
        let mut simulations = simulations(policies, bases, recording, *other, *budgets, *start);
        let replaced = Replaced::by(bases);
        let mut playback = Playback::new(recording, policies);
        let (mut events, mut jobs) = (recording.events.iter().peekable(), recording.jobs.iter().peekable());
        let (mut modelled, mut steps) = (Vec::new(), Vec::new());
        loop {
            let records =
                [playback.next_time(), events.peek().map(|event| event.time), jobs.peek().map(|job| job.time)];
            // A model has work on every tick.
            if simulations.is_empty() {
                engine.skip_idle_ticks(records.into_iter().flatten().fold(range.to, Time::min));
            }
            let next_tick = simulations.iter().map(Simulation::next_tick).fold(engine.next_tick(), Time::min);
            let mut next = jobs.peek().map_or(Time::MAX, |job| job.time).min(next_tick);
            if *drains && engine.has_tickets() {
                range.to = range.to.max(next);
            }
            // Samples and events do not affect each other before a tick.
            playback.play(next.min(range.to), |batch| {
                replaced.remove_from(batch);
                engine.samples(batch);
            })?;
            while let Some(event) = events.next_if(|event| event.time <= next.min(range.to)) {
                engine.event(event.time, event);
                // Finished work starts a share's clock.
                next = next.min(engine.next_tick());
            }
            if next > range.to || next == Time::MAX {
                return Ok(engine.full_snapshot(range.to));
            }
            let ticks = engine.ticks();
            steps.clear();
            let effects = match jobs.next_if(|job| job.time <= next) {
                Some(job) => engine.job(job),
                None => {
                    for simulation in &mut simulations {
                        simulation.tick(next, &mut modelled, &mut steps)?;
                    }
                    engine.samples(&modelled);
                    modelled.clear();
                    engine.tick(next)
                }
            };
            if next < range.from {
                continue;
            }
            let snapshot = (engine.ticks() > ticks).then(|| engine.snapshot());
            if let Some(snapshot) = &snapshot {
                for simulation in &mut simulations {
                    simulation.follow(next, snapshot);
                }
            }
            observe(next, snapshot.as_ref(), &steps, effects)?;
        }
    }
}

/// One for its own models and one for those that it borrows, as far as it has any.
fn simulations<'a>(
    policies: &'a PolicySet,
    bases: &'a [Basis],
    recording: &'a Recording,
    other: Option<&'a Recording>,
    budgets: Budgets,
    start: Time,
) -> Vec<Simulation<'a>> {
    let plans = |are_own: bool| {
        let chosen = bases.iter().enumerate().filter(move |(_, basis)| matches!(basis, Basis::Own(_)) == are_own);
        chosen.filter_map(|(target, basis)| Some((target, basis.plan()?)))
    };
    let own = Simulation::new(policies, plans(true), (policies, recording), budgets, start);
    let borrowed =
        other.and_then(|other| Simulation::new(policies, plans(false), (&other.policies, other), budgets, start));
    own.into_iter().chain(borrowed).collect()
}

/// The recorded series that models stand in for, by metric.
struct Replaced<'a>(OrderedMap<&'a Name, Vec<&'a Selector>>);

impl<'a> Replaced<'a> {
    fn by(bases: &'a [Basis]) -> Replaced<'a> {
        let mut selectors = OrderedMap::<_, Vec<_>>::default();
        for series in bases.iter().filter_map(Basis::plan).flat_map(Plan::series) {
            selectors.entry(&series.selector.metric).or_default().push(&series.selector);
        }
        Replaced(selectors)
    }

    fn remove_from(&self, samples: &mut Vec<Sample>) {
        let selectors = |sample: &Sample| self.0.get(&sample.metric).into_iter().flatten();
        samples.retain(|sample| !selectors(sample).any(|selector| selector.matches(&sample.labels)));
    }
}
