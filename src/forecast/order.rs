//! Turns the capacity that is wanted into whole units, without following its noise.

use super::numbers::{minutes, smooth};
use crate::time::Duration;

/// The order rises only for more than this part of the spread.
const DEADBAND: f64 = 0.8;
/// A change is of at least this part of the order, so that a large fleet does not move unit by unit.
const LEAST_STEP: f64 = 0.04;
/// It falls after this long at the soonest, since a unit that is given up takes `startup` to get back.
const SHORTEST_WAIT: Duration = Duration::minutes(2);
/// And only once the surplus has cost as much as this many minutes of a step and of the usual headroom. So a large
/// surplus goes soon, and a small one only if it lasts.
const MINUTES_OF_A_STEP: f64 = 2.0;
const MINUTES_OF_HEADROOM: f64 = 10.0;
/// A step that is only just spare counts as this much surplus, so that it does go in the end.
const LEAST_SURPLUS: f64 = 0.05;
/// The order falls to the highest want of about this long, rather than into a dip.
const PEAK_MEMORY: Duration = Duration::minutes(4);
/// The part of a unit that is put down to rounding errors, or to an average that never quite reaches 0.
const NEGLIGIBLE: f64 = 0.001;

/// All in the metric's units.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Order {
    pub(crate) capacity: f64,
    /// For how long a step has been spare, the surplus summed over those minutes, and the want's fading peak.
    pub(crate) spare_for: Duration,
    pub(crate) surplus: f64,
    pub(crate) peak: f64,
}

/// All in the metric's units.
pub(super) struct Want {
    pub(super) capacity: f64,
    /// The least rise that is worth a change.
    pub(super) deadband: f64,
}

impl Want {
    pub(super) fn strict(capacity: f64) -> Want {
        Want { capacity, deadband: 0.0 }
    }

    /// Gives the headroom on average, but may fall short of it for as long as demand stays just under the order.
    pub(super) fn lenient(forecast: f64, headroom: f64, spread: f64, step: f64) -> Want {
        // Rounding up adds half a step on average, which would otherwise come on top of the headroom.
        let capacity = forecast + (headroom - step / 2.0).max(0.0);
        Want { capacity, deadband: DEADBAND * spread }
    }

    /// Lets neither rounding nor the deadband leave the order below `least`.
    pub(super) fn at_least(self, least: f64) -> Want {
        let capacity = self.capacity.max(least);
        Want { capacity, deadband: self.deadband.min(capacity - least) }
    }
}

impl Order {
    pub(super) fn units(&self, each: f64) -> f64 {
        whole_units(self.capacity, each)
    }

    /// The least change, in units.
    pub(super) fn step(&self, each: f64) -> f64 {
        (LEAST_STEP * self.units(each)).floor().max(1.0)
    }

    /// The units on order once they are raised to what is wanted.
    pub(super) fn raised(&self, want: &Want, each: f64) -> f64 {
        let units = self.units(each);
        let is_short = whole_units(want.capacity - want.deadband, each) > units;
        if is_short { whole_units(want.capacity, each).max(units + self.step(each)) } else { units }
    }

    pub(super) fn follow(&mut self, want: &Want, usual_headroom: f64, tick: Duration, each: f64) {
        self.capacity = self.raised(want, each) * each;
        let step = self.step(each);
        if whole_units(want.capacity, each) + step > self.units(each) {
            return self.set(self.capacity);
        }
        self.spare_for = self.spare_for + tick;
        self.surplus += (self.capacity - step * each - want.capacity).max(LEAST_SURPLUS * step * each) * minutes(tick);
        smooth(&mut self.peak, want.capacity, tick, PEAK_MEMORY);
        self.peak = self.peak.max(want.capacity);

        let patience = MINUTES_OF_A_STEP * step * each + MINUTES_OF_HEADROOM * usual_headroom;
        if self.spare_for > SHORTEST_WAIT && self.surplus > patience {
            self.set(whole_units(self.peak, each) * each);
        }
    }

    pub(super) fn set(&mut self, capacity: f64) {
        *self = Order { capacity, ..Order::default() };
    }
}

fn whole_units(capacity: f64, each: f64) -> f64 {
    (capacity / each - NEGLIGIBLE).ceil().max(0.0).min(u32::MAX.into())
}
