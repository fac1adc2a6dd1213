//! What is expected at one tick: the forecast, how far it may be off, and the capacity that this calls for.

use super::belief::Sample;
use super::history::SLOT;
use super::numbers::{DAY, MINUTE, SMALLEST, bounded, minutes};
use super::order::Want;
use super::regression::INPUTS;
use super::{Averages, Forecaster, Goal};
use crate::time::{Duration, Time};

/// The weights of the usual and the recent error in the spread.
const USUAL_PART: f64 = 0.5;
const RECENT_PART: f64 = 0.25;
/// Any rise above the level widens it, since a surge often begins within the noise. One beyond the noise adds more.
const RISE_PART: f64 = 0.3;
const SURGE_PART: f64 = 0.4;

/// The least headroom at the first tick, as a part of the forecast. It falls to nothing over `CAUTIOUS_FOR`.
const CAUTION: f64 = 0.2;
const CAUTIOUS_FOR: Duration = Duration::hours(3);

/// Whatever has been learnt, this part of a demand that has lasted is ordered for. A sound forecast is seldom lower.
const BACKSTOP: f64 = 0.9;

pub(super) struct Outlook {
    pub(super) inputs: [f64; INPUTS],
    pub(super) forecast: f64,
    /// The size of error to expect.
    pub(super) spread: f64,
    pub(super) headroom: f64,
    pub(super) want: Want,
}

impl Forecaster {
    pub(super) fn outlook(&self, now: Time, averages: &Averages, sample: Sample, goal: &Goal) -> Outlook {
        let (inputs, forecast) = self.forecast(now, averages, goal);
        let spread = self.spread(forecast, averages, goal);

        let mut headroom = self.headroom.at(spread).max(self.caution() * forecast);
        if averages.has_risen() {
            // Whatever past surges have taught, this one may last, so demand that is already here is covered.
            headroom = headroom.max(averages.latest - forecast);
        }
        // The forecast knows nothing of demand that is doubted, though it may be real.
        let least = if sample.is_doubted() { sample.demand } else { BACKSTOP * sample.demand.min(averages.level) };
        let headroom = bounded(headroom.max(least - forecast));
        let want = if self.budget.is_nearly_spent(goal.allowed()) {
            Want::strict(forecast + headroom)
        } else {
            // A surge widens the spread, but must not widen the deadband.
            let calm_spread = spread.min(2.0 * self.usual_error);
            Want::lenient(forecast, headroom, calm_spread, self.order.step(goal.each) * goal.each)
        };
        Outlook { inputs, forecast, spread, headroom, want: want.at_least(least) }
    }

    /// The least headroom, as a part of the forecast, for having learnt little.
    pub(super) fn caution(&self) -> f64 {
        CAUTION * minutes(CAUTIOUS_FOR - self.learnt) / minutes(CAUTIOUS_FOR)
    }

    /// The regression's inputs for one lead ahead, and the highest demand that it expects until then.
    fn forecast(&self, now: Time, averages: &Averages, goal: &Goal) -> ([f64; INPUTS], f64) {
        let inputs_at = |later| averages.inputs(self.history.change(now, later, averages.noise));
        let due = now + goal.lead();
        let inputs = inputs_at(due);

        // What is ordered now must also last until then, so a peak of the pattern on the way counts too.
        let (first, last) = ((now + goal.every.min(MINUTE)).floor(SLOT), now + (goal.startup + goal.every).min(DAY));
        let rise = (0..=(last - first).count(SLOT))
            .map(|slots| first + SLOT.times(slots as f64))
            .filter(|&later| later != due.floor(SLOT))
            .map(|later| self.regression.predict(&inputs_at(later)))
            .fold(self.regression.predict(&inputs), f64::max);
        (inputs, bounded(averages.level + rise))
    }

    /// Noise grows with the root of demand, as counts do. Rough hours and rises widen the spread further.
    fn spread(&self, forecast: f64, averages: &Averages, goal: &Goal) -> f64 {
        let busyness = (forecast / averages.mean.max(SMALLEST)).sqrt();
        let of_errors = USUAL_PART * self.usual_error * busyness + RECENT_PART * self.recent_error;
        let of_rise = RISE_PART * (averages.latest - averages.level).max(0.0) + SURGE_PART * averages.surge;
        bounded(of_errors + of_rise) + goal.least_spread(forecast)
    }
}
