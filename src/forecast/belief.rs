//! How much of one tick's demand is believed, so that a broken sample cannot poison what has been learnt.
//!
//! Demand is always ordered for in full, but it teaches only up to a multiple of what has been seen. While it stays
//! beyond that, the slow average rises by a third each minute, and the limit with it. So a real rise is soon believed.

use super::averages::SLOW;
use super::numbers::smooth;
use super::{Averages, Forecaster, Goal};
use crate::time::{Duration, Time};

/// A tick teaches at most this many times what has been seen. Real surges seldom begin with more.
const BELIEVED: f64 = 10.0;
/// From this many times on, it is more likely a broken sample than a surge, and does not even count as a smaller one.
const ABSURD: f64 = 300.0;
/// The first ticks had nothing to be compared with, so for this long, or this many ticks, later ones can refute them.
const TRIAL: Duration = Duration::minutes(15);
const TRIAL_TICKS: f64 = 5.0;

/// One tick's demand, and what is made of it.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub(super) demand: f64,
    /// What is learnt in its place.
    pub(super) believed: f64,
    pub(super) is_absurd: bool,
}

impl Sample {
    pub(super) fn is_doubted(&self) -> bool {
        self.believed < self.demand
    }
}

impl Forecaster {
    pub(super) fn weigh(&self, now: Time, demand: f64, goal: &Goal) -> Sample {
        let whole = Sample { demand, believed: demand, is_absurd: false };
        // Nearly every tick ends here, which saves reading the pattern.
        if self.learnt_until().is_none() || demand <= BELIEVED * self.averages.slow {
            return whole;
        }
        let seen = self.seen(now, goal);
        let is_absurd = demand > ABSURD * seen;
        let believed = if is_absurd { self.averages.level.min(seen) } else { demand.min(BELIEVED * seen) };
        Sample { believed, is_absurd, ..whole }
    }

    /// All that an absurd tick teaches: to believe a little more of the next.
    pub(super) fn widen_belief(&mut self, now: Time, tick: Duration, goal: &Goal) {
        let most = BELIEVED * self.seen(now, goal);
        smooth(&mut self.averages.slow, most, tick, SLOW);
    }

    /// Takes that back once demand has returned. The order still shows that it was absurd a moment ago.
    pub(super) fn narrow_belief(&mut self, sample: Sample, goal: &Goal) {
        let Averages { level, slow, .. } = self.averages;
        if !sample.is_doubted() && self.order.capacity > ABSURD * level.max(sample.demand).max(goal.each) {
            self.averages.slow = slow.min(level);
        }
    }

    /// Starts again from this demand if the first ticks would not have been believed after it.
    pub(super) fn refute_start(&mut self, demand: f64, goal: &Goal) {
        let is_on_trial = self.learnt <= TRIAL.max(goal.every.times(TRIAL_TICKS));
        if is_on_trial && self.averages.mean > BELIEVED * demand.max(goal.each) {
            let averages = Averages { mean: demand, ..Averages::default().restarted(demand) };
            *self = Forecaster { until: self.until, learnt: self.learnt, averages, ..Forecaster::default() };
        }
    }

    /// The scale of demand: of late, on average, at this time of day or in routine surges, and one unit at least.
    fn seen(&self, now: Time, goal: &Goal) -> f64 {
        let usual = self.history.usual(now).unwrap_or(0.0);
        [self.averages.slow, self.averages.mean, usual, self.budget.precedent].into_iter().fold(goal.each, f64::max)
    }
}
