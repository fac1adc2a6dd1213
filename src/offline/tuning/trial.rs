//! Replays each setting once, under the present models, and measures both parts of the history.

use std::sync::Arc;

use super::grid::Setting;
use super::{Search, TuningError, parallel};
use crate::engine::Budgets;
use crate::offline::{Meters, Range, Recording, Replay, Service, Summary};
use crate::time::{Duration, Time};

/// What all settings are run on, and how they are measured.
pub struct Course<'a> {
    /// As the present policies have read it.
    pub recording: &'a Recording,
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub budgets: Budgets,
    /// The part of the time that the choice is made on.
    pub earlier: f64,
    /// How long the work of a backlog may wait, and still count as served.
    pub wait: Duration,
}

#[derive(Clone, Copy)]
pub struct Parts {
    pub earlier: Range,
    pub later: Range,
}

pub struct Trial {
    pub setting: Setting,
    pub earlier: Scores,
    pub later: Scores,
}

/// Of the tuned targets in one part.
pub struct Scores(pub Vec<Score>);

pub struct Score {
    pub service: Service,
    /// What is held against the goal. None if the demand was never known.
    pub served: Option<f64>,
}

pub struct Trials {
    pub parts: Parts,
    pub wait: Duration,
    /// In the order of their settings, and so the present first.
    pub all: Vec<Trial>,
    /// Those that a replay of the present policies would give.
    pub warnings: Vec<String>,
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

    fn meters(self, replay: &Replay) -> [Meters; 2] {
        // A change at the split belongs to the earlier part alone.
        let later = Range { from: self.later.from + Duration::MICROSECOND, ..self.later };
        [self.earlier, later].map(|range| Meters::new(replay, range))
    }
}

impl Search {
    /// `advance` is called after each run, from any thread.
    pub fn run(&self, course: &Course, advance: impl Fn() + Sync) -> Result<Trials, TuningError> {
        let mut trials = self.run_present(course)?;
        advance();
        let varied = parallel::map(&self.settings, self.threads, |&setting| {
            self.run_varied(course, trials.parts, setting).inspect(|_| advance())
        })?;
        trials.all.extend(varied.into_iter().collect::<Result<Vec<_>, _>>()?);
        Ok(trials)
    }

    /// It comes first and with a summary, to find out early whether policies and data fit each other.
    fn run_present(&self, course: &Course) -> Result<Trials, TuningError> {
        let present = &self.grid.present;
        let replay = Replay::new(present.clone(), course.budgets, course.recording, course.from, course.to);
        let mut replay = replay.map_err(TuningError::Replay)?;
        let ticks = self.targets.iter().filter_map(|&target| present.targets[target].ticks.first().copied());
        let parts = Parts::of(replay.range, course.earlier, ticks.min().unwrap_or(Duration::minutes(1)))?;
        let (mut meters, mut summary) = (parts.meters(&replay), Summary::new(&replay));
        let end = replay.run(|now, snapshot, steps, effects| {
            for meters in &mut meters {
                meters.note(steps, &effects.decisions);
            }
            summary.note(now, snapshot, steps, effects.decisions);
            summary.note_failures(now, effects.script_failures);
            Ok(())
        })?;
        summary.finish(replay.range, &end);
        let warnings = [course.recording.warnings(), summary.warnings()].concat();
        let trial = self.trial(Setting::Present, &meters, course.wait);
        for (&target, score) in self.targets.iter().zip(&trial.earlier.0) {
            if score.served.is_none() {
                let (name, Range { from, to }) = (self.target_name(target).into(), parts.earlier);
                return Err(TuningError::NoDemand { name, from, to, warnings });
            }
        }
        Ok(Trials { parts, wait: course.wait, all: vec![trial], warnings })
    }

    fn run_varied(&self, course: &Course, parts: Parts, setting: Setting) -> Result<Trial, TuningError> {
        let policies = Arc::new(self.grid.compile(setting)?);
        let range = Range { from: parts.earlier.from, to: parts.later.to };
        let replay = Replay::of_variant(policies, course.budgets, course.recording, range);
        let mut replay = replay.map_err(TuningError::Replay)?;
        let mut meters = parts.meters(&replay);
        replay.run(|_, _, steps, effects| {
            for meters in &mut meters {
                meters.note(steps, &effects.decisions);
            }
            Ok(())
        })?;
        Ok(self.trial(setting, &meters, course.wait))
    }

    fn trial(&self, setting: Setting, meters: &[Meters; 2], wait: Duration) -> Trial {
        let [earlier, later] = meters.each_ref().map(|meters| {
            let score = |&target: &usize| Score {
                service: meters.service(target).unwrap_or_default(),
                served: meters.served_within(target, wait),
            };
            Scores(self.targets.iter().map(score).collect())
        });
        Trial { setting, earlier, later }
    }
}
