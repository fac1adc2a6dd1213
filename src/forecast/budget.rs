//! Accounts for the demand that the forecaster's own orders left unserved, and says how much more it may risk.

use super::numbers::{DAY, minutes, smooth};
use crate::time::{Duration, Time};

pub(crate) const DAYS: usize = 7;
pub(crate) const PERIODS: usize = 14;

/// The aim, in allowances, is this less what the last week has spent and less the risk from surges. So it settles at
/// 0.9 where demand is predictable, and the orders do just what the headroom was chosen for.
const AIM_IF_UNSPENT: f64 = 1.8;
/// The highest aim is above the allowance, because patience in reducing serves more than the headroom alone would.
const BOLDEST: f64 = 1.2;
/// The lowest aim, for when one surge could use up the week. Less would buy little safety with much idle capacity.
const MOST_CAREFUL: f64 = 0.5;
/// The risk is what a burst this many times the worst of late would leave unserved. Surges have heavy tails, and come
/// in clusters.
const RISKED_BURST: f64 = 15.0;
const BURST_MEMORY: Duration = Duration::hours(14 * 24);
/// From this part of the allowance on, no demand is risked just to save a change or a unit.
const NEARLY_SPENT: f64 = 0.95;

/// An error counts up to this many times the precedent from the last two weeks. So a surge far beyond all others
/// is taken for a one-off, and is not paid for in the following weeks unless it keeps coming.
const BEYOND_PRECEDENT: f64 = 1.5;
/// So many periods can have such a surge before it is routine, since one piece of news often brings several.
const PEAKS_WITHOUT_PRECEDENT: usize = 4;
/// An error up to this many times the mean demand needs no precedent, once there are a few days to spread it over.
const NO_ONE_OFF: f64 = 4.5;
const FEW_DAYS: Duration = Duration::hours(3 * 24);
/// Periods are short at first, so that errors which are routine soon have their precedents.
const SHORTEST_PERIOD: Duration = Duration::minutes(20);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Budget {
    /// Today (in UTC) and the six days before it.
    pub(crate) days: [Day; DAYS],
    /// The largest error of each period, the present one first. A period grows to a day.
    pub(crate) peaks: [f64; PERIODS],
    pub(crate) period_ends: Time,
    /// The fifth largest of the peaks of past periods.
    pub(crate) precedent: f64,
    /// The error averaged over about the time that it takes to answer it, and the fading maximum of that.
    pub(crate) burst: f64,
    pub(crate) worst_burst: f64,
}

/// Sums over minutes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Day {
    pub(crate) demand: f64,
    pub(crate) unserved: f64,
    /// The unserved demand without the part that was taken for a one-off.
    pub(crate) spent: f64,
}

impl Budget {
    /// Starts the days and the period that are due.
    pub(super) fn advance(&mut self, previous: Time, now: Time, learnt: Duration) {
        for _ in 0..(now.floor(DAY) - previous.floor(DAY)).count(DAY).min(DAYS as u64) {
            self.days.rotate_right(1);
            self.days[0] = Day::default();
        }
        if now >= self.period_ends {
            let mut sorted = self.peaks;
            sorted.sort_by(|a, b| b.total_cmp(a));
            self.precedent = sorted[PEAKS_WITHOUT_PRECEDENT];
            self.peaks.rotate_right(1);
            self.peaks[0] = 0.0;
            self.period_ends = now + learnt.times(0.25).clamp(SHORTEST_PERIOD, DAY);
        }
    }

    /// Notes an error, and returns the part of it that is taken for a one-off. That is negative for a forecast far
    /// too high, as in the wake of a one-off.
    pub(super) fn one_off(&mut self, error: f64, mean_demand: f64, learnt: Duration) -> f64 {
        self.peaks[0] = self.peaks[0].max(error);
        let maturity = (minutes(learnt) / minutes(FEW_DAYS)).clamp(0.1, 1.0);
        let limit = (BEYOND_PRECEDENT * self.precedent).max(NO_ONE_OFF * maturity * mean_demand);
        error - error.min(limit).max(-limit)
    }

    pub(super) fn spend(&mut self, demand: f64, unserved: f64, one_off: f64, tick: Duration) {
        let today = &mut self.days[0];
        today.demand += demand * minutes(tick);
        today.unserved += unserved * minutes(tick);
        today.spent += (unserved - one_off).max(0.0) * minutes(tick);
    }

    pub(super) fn note_error(&mut self, error: f64, tick: Duration, lead: Duration) {
        smooth(&mut self.burst, error, tick, lead.times(0.5));
        smooth(&mut self.worst_burst, 0.0, tick, BURST_MEMORY);
        self.worst_burst = self.worst_burst.max(self.burst);
    }

    /// The part of demand that may go unserved, as a function of the mean headroom.
    pub(super) fn aim(&self, allowed: f64, mean_demand: f64, lead: Duration) -> impl Fn(f64) -> f64 + use<> {
        let unspent = AIM_IF_UNSPENT * allowed - self.part(|day| day.spent).unwrap_or(0.0);
        let weekly_demand = mean_demand * minutes(DAY) * DAYS as f64 + f64::MIN_POSITIVE;
        let worst = RISKED_BURST * self.worst_burst;
        move |headroom| {
            let at_risk = (worst - headroom).max(0.0) * minutes(lead) / weekly_demand;
            (unspent - at_risk).max(MOST_CAREFUL * allowed).min(BOLDEST * allowed)
        }
    }

    pub(super) fn is_nearly_spent(&self, allowed: f64) -> bool {
        self.part(|day| day.spent).is_some_and(|spent| spent > NEARLY_SPENT * allowed)
    }

    pub(super) fn served(&self) -> Option<f64> {
        self.part(|day| day.unserved).map(|unserved| 1.0 - unserved)
    }

    fn part(&self, of: impl Fn(&Day) -> f64) -> Option<f64> {
        let part = self.days.iter().map(of).sum::<f64>() / self.days.iter().map(|day| day.demand).sum::<f64>();
        part.is_finite().then(|| part.clamp(0.0, 1.0))
    }
}
