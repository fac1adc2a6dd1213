//! Times with next to no demand.
//!
//! A lull that comes all at once, at a time that is usually busy, is taken for an outage. That ends with the whole
//! demand at once, so the capacity waits for it for a while. After a lull that is unusually long, nothing is ordered.

use super::numbers::{DAY, kept};
use super::{Forecaster, Goal};
use crate::time::{Duration, Time};

/// Demand has collapsed below this part of both the recent and the usual demand, which noise seldom takes it to.
const COLLAPSED: f64 = 0.25;
/// Not to wait leaves one lead of demand unserved. Where 1% may be, that is worth this many leads of idle capacity,
/// and more in proportion where less may be.
const WAITED_LEADS: f64 = 6.0;
const WAITED_AT: f64 = 0.01;
/// An outage that has lasted this long is not about to end.
const LONGEST_WAIT: Duration = Duration::hours(2);
/// No more than this many times the usual demand is waited for, so that a surge just before is not.
const MOST_AWAITED: f64 = 1.5;

/// With no demand for this long, plus twice the longest recent lull (of a day at most), nothing is kept in reserve.
const DORMANT_AFTER: Duration = Duration::hours(1);
const LULL_MEMORY: Duration = Duration::hours(30 * 24);

impl Forecaster {
    /// Counts a tick. While it waits for the end of an outage, it returns the demand that is to come back.
    pub(super) fn note_lull(&mut self, now: Time, demand: f64, tick: Duration, goal: &Goal) -> Option<f64> {
        let missing = self.missing_demand(now, demand);
        if demand == 0.0 || missing.is_some() {
            self.lull = self.lull + tick;
        } else {
            let faded = self.longest_lull.times(kept(tick, LULL_MEMORY));
            self.longest_lull = faded.max(std::mem::take(&mut self.lull)).min(DAY);
        }
        missing.filter(|_| self.lull <= outage_wait(goal))
    }

    pub(super) fn is_dormant(&self, goal: &Goal) -> bool {
        self.lull > DORMANT_AFTER + self.longest_lull.times(2.0) && self.lull > outage_wait(goal)
    }

    /// The demand that there should be, if it has collapsed.
    fn missing_demand(&self, now: Time, demand: f64) -> Option<f64> {
        if demand >= COLLAPSED * self.averages.level {
            return None;
        }
        let usual = self.history.usual(now).unwrap_or(self.averages.mean);
        (demand < COLLAPSED * usual).then(|| self.averages.slow.min(MOST_AWAITED * usual))
    }
}

fn outage_wait(goal: &Goal) -> Duration {
    goal.lead().times(WAITED_LEADS * WAITED_AT / goal.allowed()).min(LONGEST_WAIT)
}
