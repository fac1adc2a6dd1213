//! Moving averages of demand, and what they tell of its noise and of a surge.

use super::history::Change;
use super::numbers::{MINUTE, minutes, smooth};
use super::regression::INPUTS;
use super::{Forecaster, Goal};
use crate::time::Duration;

/// The time constants of the averages of these names.
const LEVEL: Duration = Duration::minutes(3);
pub(super) const SLOW: Duration = Duration::minutes(25);
const MEAN: Duration = Duration::hours(48);
const NOISE: Duration = Duration::hours(3);
/// A rise of more than this many times the noise is a surge.
const SURGE: f64 = 3.5;
/// One short tick is believed if it is this many usual errors above the last minute, which noise hardly ever is.
const LEAP: f64 = 6.0;
/// The level strays by up to this many times the noise without any lasting change.
const STRAY: f64 = 5.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Averages {
    /// The last tick, or about the last minute if ticks are shorter.
    pub(crate) latest: f64,
    pub(crate) level: f64,
    pub(crate) slow: f64,
    pub(crate) mean: f64,
    /// The mean distance of `latest` from `level`.
    pub(crate) noise: f64,
    /// How much further `latest` rose than the noise explains.
    pub(crate) surge: f64,
}

impl Averages {
    /// As if demand had been like this for the last hours.
    pub(super) fn restarted(self, demand: f64) -> Averages {
        Averages { latest: demand, level: demand, slow: demand, surge: 0.0, ..self }
    }

    /// Whether demand has risen by more than its noise explains, at once or bit by bit.
    pub(super) fn has_risen(&self) -> bool {
        self.surge > 0.0 || self.latest - self.slow > STRAY * self.noise
    }

    /// What the regression explains the change from the level by.
    pub(super) fn inputs(&self, change: Change) -> [f64; INPUTS] {
        let Averages { latest, level, slow, noise, surge, .. } = *self;
        // Demand that strays within its noise tends to come back. What it moves beyond that is taken for a new level.
        let stray = (level - slow).min(STRAY * noise).max(-STRAY * noise);
        [latest - level, surge, stray, change.daily, change.weekly]
    }
}

impl Forecaster {
    /// The averages after one more tick, `elapsed` since the last.
    pub(super) fn averages_with(&self, demand: f64, elapsed: Duration, goal: &Goal) -> Averages {
        let mut next = self.averages;
        let is_first = next.mean == 0.0 && self.learnt <= goal.every;
        if is_first {
            return Averages { mean: demand, ..next.restarted(demand) };
        }
        // Short ticks are averaged over a minute, unless demand leaps.
        let leaps = demand - next.latest > LEAP * self.usual_error;
        smooth(&mut next.latest, demand, elapsed, if leaps { Duration::ZERO } else { MINUTE - goal.every });
        // After lost ticks, only this tick's share of the rise counts.
        let tick = elapsed.min(goal.every);
        let rise = (next.latest - next.level) * minutes(tick) / minutes(elapsed);
        next.surge = (rise - SURGE * next.noise).max(0.0);

        // A surge must not pass for noise, or it would hide its own later rise.
        let limit = (SURGE + 1.0) * next.noise + goal.least_spread(next.level);
        let distance = (next.latest - next.level).abs().min(limit);
        smooth(&mut next.noise, distance, tick, NOISE.min(self.learnt));
        smooth(&mut next.mean, demand, tick, MEAN.min(self.learnt));
        smooth(&mut next.level, demand, elapsed, LEVEL);
        smooth(&mut next.slow, demand, elapsed, SLOW);
        next
    }
}
