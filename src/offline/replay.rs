//! Runs the engine over a recording, with every tick in its place between the records.

use std::cell::OnceCell;
use std::io;
use std::sync::Arc;

use super::Recording;
use super::baseline::Baseline;
use super::feeder::Feeder;
use super::model::{DemandFeed, DemandReader, ModelSource, ServedInterval, Simulation};
use crate::decision::Effects;
use crate::engine::{Budgets, Setting, Snapshot};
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

/// Without a time, the range begins or ends with the data.
#[derive(Clone, Copy, Default)]
pub struct ReplayOptions {
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub budgets: Budgets,
}

pub struct Replay<'a> {
    pub(super) policies: Arc<PolicySet>,
    pub(super) recording: &'a Recording,
    /// The data of the set whose models it borrows.
    lender: Option<&'a Recording>,
    pub(super) baseline: Option<&'a Baseline<'a>>,
    /// By target.
    pub(super) models: Vec<ModelSource>,
    pub(super) budgets: Budgets,
    /// When the collection of samples begins.
    collects_from: Time,
    /// Of the ticks, with those that only fill the windows.
    pub(super) start: Time,
    pub range: Range,
    /// Whether it goes on past the end of the range until the pools are empty.
    drains: bool,
}

/// What happened at one moment of a replay: a tick, a step of a model, or a job.
pub struct Tick<'a> {
    pub now: Time,
    /// What the models did up to it.
    pub served: &'a [ServedInterval],
    pub effects: Effects,
    /// If one of its streams has ticked.
    ticked: Option<&'a Engine>,
    snapshot: OnceCell<Snapshot>,
}

impl Tick<'_> {
    /// The state of the streams, if one has ticked.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        let engine = self.ticked?;
        Some(self.snapshot.get_or_init(|| engine.snapshot()))
    }
}

impl<'a> Replay<'a> {
    /// Of the policies that have read the recording.
    pub fn new(recording: &'a Recording, options: ReplayOptions) -> Result<Self, String> {
        Replay::beside(recording, None, options)
    }

    /// For a comparison with the set that has read the `other` recording. A target without a model borrows that of
    /// its namesake there.
    pub fn beside(
        recording: &'a Recording,
        other: Option<&'a Recording>,
        options: ReplayOptions,
    ) -> Result<Self, String> {
        let models = ModelSource::of_all(recording, other);
        let lender = other.filter(|_| models.iter().any(|model| matches!(model, ModelSource::Borrowed(_))));
        Replay::with_models(recording.policies.clone(), models, recording, lender, options)
    }

    /// For a variant of the set that has read the recording, under the models of that set.
    pub(super) fn of_variant(policies: Arc<PolicySet>, baseline: &'a Baseline<'a>) -> Result<Self, String> {
        let &Baseline { recording, range, budgets, .. } = baseline;
        let mut models = vec![ModelSource::NoModel; policies.targets.len()];
        for &target in &baseline.modelled {
            models[target] = ModelSource::of_variant(&policies, target, recording);
        }
        let options = ReplayOptions { from: Some(range.from), to: Some(range.to), budgets };
        let replay = Replay::with_models(policies, models, recording, Some(recording), options)?;
        Ok(Replay { baseline: Some(baseline), ..replay })
    }

    fn with_models(
        policies: Arc<PolicySet>,
        models: Vec<ModelSource>,
        recording: &'a Recording,
        lender: Option<&'a Recording>,
        options: ReplayOptions,
    ) -> Result<Self, String> {
        let extents = recording.extent().into_iter().chain(lender.and_then(Recording::extent));
        let (first, last) = extents.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).ok_or("the data holds no records")?;
        let (from, to) = (options.from.unwrap_or(first), options.to.unwrap_or(last));
        if from > to || to < first {
            return Err(format!(
                "there is nothing to replay from {from} to {to}: the data runs from {first} to {last}"
            ));
        }
        let start_of = |set: &PolicySet| set.enough_warm_up().map_or(first, |warm_up| first.max(from - warm_up));
        let collects_from = lender.map_or(Time::MAX, |lender| start_of(&lender.policies)).min(start_of(&policies));
        let start = from.min(collects_from);
        let replay = Replay {
            policies,
            recording,
            lender,
            baseline: None,
            models,
            budgets: options.budgets,
            collects_from,
            start,
            range: Range { from, to },
            drains: options.to.is_none(),
        };
        if replay.ticks() > MOST_TICKS {
            return Err(format!(
                "from {start} to {to} is more than {MOST_TICKS} ticks; check those times, or give --from and --to"
            ));
        }
        Ok(replay)
    }

    /// About how many it takes, with the steps of its models.
    pub(super) fn ticks(&self) -> u64 {
        let of_models = self.models.iter().filter_map(ModelSource::binding).flat_map(|binding| &binding.intervals);
        let shortest = of_models.copied().chain(self.policies.shortest_interval()).min();
        (self.range.to - self.start).count(shortest.unwrap_or(Duration::minutes(1)))
    }

    /// Runs to the end, and gives the state then.
    pub fn run(&mut self, mut observe: impl FnMut(Tick) -> io::Result<()>) -> io::Result<Snapshot> {
        let (mut engine, Range { from, mut to }) = (self.engine(), self.range);
        let mut feeder = Feeder::new(self);
        let mut simulation = Simulation::new(&self.policies, &self.models, self.demand_feeds()?);
        loop {
            let next_step = simulation.next_step();
            // A model has work on every tick.
            if next_step.is_none() {
                engine.skip_idle_ticks(feeder.next_record().min(to));
            }
            let planned = engine.next_tick().min(feeder.next_job()).min(next_step.unwrap_or(Time::MAX));
            if self.drains && engine.has_tickets() {
                to = to.max(planned);
            }
            feeder.feed(&mut engine, planned.min(to))?;
            // Finished work starts a share's clock.
            let now = planned.min(engine.next_tick());
            if now > to || now == Time::MAX {
                break;
            }
            let ticks = engine.ticks();
            let (effects, served) = match feeder.take_job(now) {
                Some(job) => (engine.job(job), &[][..]),
                None => {
                    simulation.step(now, &mut engine)?;
                    let effects = engine.tick(now);
                    simulation.follow(now, &engine);
                    (effects, &simulation.served[..])
                }
            };
            if now >= from {
                let ticked = (engine.ticks() > ticks).then_some(&engine);
                observe(Tick { now, served, effects, ticked, snapshot: OnceCell::new() })?;
            }
        }
        drop((feeder, simulation));
        self.range.to = to;
        Ok(engine.full_snapshot(to))
    }

    fn engine(&self) -> Engine {
        let only_targets = self.baseline.map(|baseline| baseline.targets.clone());
        let setting =
            Setting::Replay { from: self.range.from, recorded: self.recording.metrics().into(), only_targets };
        Engine::new(self.collects_from, self.policies.clone(), setting, self.budgets)
    }

    /// One for its own models and one for those that it borrows, each from the data as the owner has read it.
    fn demand_feeds(&self) -> io::Result<Vec<DemandFeed<'_>>> {
        if let Some(steps) = self.baseline.and_then(|baseline| baseline.demand_from(self.start)) {
            return Ok(vec![DemandFeed::repeating(steps)?]);
        }
        let (mut own, mut borrowed) = (Vec::new(), Vec::new());
        for (target, model) in self.models.iter().enumerate() {
            match model {
                ModelSource::Own(binding) => own.push((target, binding)),
                ModelSource::Borrowed(binding) => borrowed.push((target, binding)),
                ModelSource::NoModel | ModelSource::Unusable(_) | ModelSource::Unfit(_) => {}
            }
        }
        let mut feeds = Vec::new();
        for (recording, bindings) in [(Some(self.recording), own), (self.lender, borrowed)] {
            if let Some(recording) = recording.filter(|_| !bindings.is_empty()) {
                let reader = DemandReader::new(recording, bindings.into_iter(), self.budgets, self.start);
                feeds.push(DemandFeed::reading(reader)?);
            }
        }
        Ok(feeds)
    }
}
