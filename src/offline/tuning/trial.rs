//! Replays each setting once, under the present models, and measures both parts of the history.

use std::sync::Arc;

use super::goal::Goal;
use super::grid::Candidate;
use super::{Search, TuningError, parallel};
use crate::offline::baseline::Baseline;
use crate::offline::{Meter, Meters, Range, Recording, Replay, ReplayOptions, Service, Summary};
use crate::time::Duration;

/// Of all runs together. More would take hours, and is nearly always a stray time in the data.
const MOST_TICKS: u64 = 2_000_000_000;
/// Where the demand is whole for less of the time, the service says too little to go by.
const LEAST_KNOWN: f64 = 0.5;

/// What all settings are run on, and how they are measured.
pub struct TrialInput<'a> {
    /// As the present policies have read it.
    pub recording: &'a Recording,
    pub options: ReplayOptions,
    /// The part of the time that the choice is made on.
    pub earlier: f64,
    /// The part of the demand to serve, and how long the work of a backlog may wait, as far as they are asked for.
    pub serve: Option<f64>,
    pub wait: Option<Duration>,
}

#[derive(Clone, Copy)]
pub struct Parts {
    pub earlier: Range,
    pub later: Range,
}

pub struct Trial {
    pub setting: Candidate,
    pub earlier: Scores,
    pub later: Scores,
    /// Why a script first failed.
    pub failure: Option<Arc<str>>,
}

/// Of the tuned targets in one part.
pub struct Scores(pub Vec<Score>);

pub struct Score {
    pub service: Service,
    /// What is held against the goal. None if too little is known to say.
    pub served: Option<f64>,
}

pub struct Trials {
    pub parts: Parts,
    /// For each tuned target.
    pub goals: Vec<Goal>,
    /// In the order of their settings, and so the present first.
    pub all: Vec<Trial>,
    /// Those that a replay of the present policies would give.
    pub warnings: Vec<String>,
}

impl Trials {
    pub fn present(&self) -> &Trial {
        &self.all[0]
    }

    pub fn meets_goals(&self, scores: &Scores) -> bool {
        scores.0.iter().zip(&self.goals).all(|(score, goal)| goal.is_met_by(score.served))
    }
}

impl Scores {
    pub fn cost(&self) -> f64 {
        self.0.iter().map(|score| score.service.capacity_hours).sum()
    }

    pub fn changes(&self) -> u64 {
        self.0.iter().map(|score| score.service.changes).sum()
    }

    /// That of the target that is served worst.
    pub fn served(&self) -> Option<f64> {
        self.0.iter().try_fold(1.0, |least: f64, score| Some(least.min(score.served?)))
    }
}

impl Parts {
    fn of(Range { from, to }: Range, earlier: f64, tick: Duration) -> Result<Parts, TuningError> {
        // Two thirds of an hour must not round down to 39 minutes.
        let split = (from + (to - from).times(earlier) + Duration::millis(1)).floor(tick);
        if split <= from || split + tick > to {
            return Err(TuningError::TooShort { from, to });
        }
        Ok(Parts { earlier: Range { from, to: split }, later: Range { from: split, to } })
    }

    /// Work that may wait for most of a part is never overdue in it, however little is served.
    pub fn longest_wait(self) -> Duration {
        (self.earlier.to - self.earlier.from).min(self.later.to - self.later.from).times(0.5)
    }

    fn meters(self, replay: &Replay) -> [Meters; 2] {
        // A change at the split belongs to the earlier part alone.
        let later = Range { from: self.later.from + Duration::MICROSECOND, ..self.later };
        [self.earlier, later].map(|range| Meters::new(replay, range))
    }
}

impl Search {
    /// `advance` is called after each run, from any thread.
    pub fn run(&self, input: &TrialInput, advance: impl Fn() + Sync) -> Result<Trials, TuningError> {
        let mut present = Replay::new(input.recording, input.options).map_err(TuningError::Replay)?;
        if present.ticks().saturating_mul(self.runs() as u64) > MOST_TICKS {
            let Range { from, to } = present.range;
            return Err(TuningError::TooLong { from, to, runs: self.runs() });
        }
        let baseline = Baseline::new(&present, self.needed_targets.clone(), self.warm_up)?;
        let mut trials = self.run_present(input, &mut present)?;
        advance();
        let varied = parallel::map(&self.settings, self.threads, |&setting| {
            self.run_varied(&baseline, &trials, setting).inspect(|_| advance())
        })?;
        trials.all.extend(varied.into_iter().collect::<Result<Vec<_>, _>>()?);
        Ok(trials)
    }

    /// It comes first and with a summary, to find out early whether policies and data fit each other.
    fn run_present(&self, input: &TrialInput, replay: &mut Replay) -> Result<Trials, TuningError> {
        let ticks = self.targets.iter().filter_map(|&target| self.grid.present.targets[target].ticks.first().copied());
        let parts = Parts::of(replay.range, input.earlier, ticks.min().unwrap_or(Duration::minutes(1)))?;
        let (mut meters, mut summary) = (parts.meters(replay), Summary::new(replay));
        let end = replay.run(|tick| {
            for meters in &mut meters {
                meters.note(&tick);
            }
            summary.note(tick);
            Ok(())
        })?;
        summary.finish(replay.range, &end);

        let (mut goals, mut warnings) = (Vec::new(), [input.recording.warnings(), summary.warnings()].concat());
        for &target in &self.targets {
            let Some(meter) = meters[0].of(target).filter(|meter| meter.service().known >= LEAST_KNOWN) else {
                let (name, Range { from, to }) = (self.target_name(target).into(), parts.earlier);
                return Err(TuningError::NoDemand { name, from, to, warnings });
            };
            goals.push(Goal::new(input, target, meter, parts)?);
        }
        if input.wait.is_some() && goals.iter().all(|goal| goal.wait.is_none()) {
            warnings.push("--wait has no effect, since no model has a `backlog`".into());
        }
        let [earlier, later] = meters.map(|meters| self.scores(&meters, &goals));
        // The summary has told of its failures.
        let all = vec![Trial { setting: Candidate::Present, earlier, later, failure: None }];
        Ok(Trials { parts, goals, all, warnings })
    }

    fn run_varied(&self, baseline: &Baseline, trials: &Trials, setting: Candidate) -> Result<Trial, TuningError> {
        let policies = Arc::new(self.grid.compile(setting)?);
        let mut replay = Replay::of_variant(policies, baseline).map_err(TuningError::Replay)?;
        let (mut meters, mut failure) = (trials.parts.meters(&replay), None);
        replay.run(|tick| {
            for meters in &mut meters {
                meters.note(&tick);
            }
            if failure.is_none() {
                failure = tick.effects.script_failures.first().cloned();
            }
            Ok(())
        })?;
        let [earlier, later] = meters.map(|meters| self.scores(&meters, &trials.goals));
        Ok(Trial { setting, earlier, later, failure })
    }

    fn scores(&self, meters: &Meters, goals: &[Goal]) -> Scores {
        Scores(self.targets.iter().zip(goals).map(|(&target, &goal)| Score::new(meters.of(target), goal)).collect())
    }
}

impl Score {
    fn new(meter: Option<&Meter>, goal: Goal) -> Score {
        let service = meter.map(Meter::service).unwrap_or_default();
        let served = meter.and_then(|meter| meter.served_within(goal.longest_wait()));
        Score { service, served: served.filter(|_| service.known >= LEAST_KNOWN) }
    }
}
