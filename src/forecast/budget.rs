//! Accounts for the demand that the forecaster's own orders left unserved, and says how much more it may risk.

use super::{DAY, minutes};
use crate::time::{Duration, Time};

pub(crate) const DAYS: usize = 7;
pub(crate) const PERIODS: usize = 14;

/// The part of the allowance to aim at when demand is predictable, since next week will not be quite like the last.
const BOLDEST: f64 = 0.85;
/// The part to aim at when one surge could use up the week's allowance. Less would buy little safety with much idling.
const MOST_CAREFUL: f64 = 0.55;
/// Room is left for this many bursts like the worst of late.
const BURSTS: f64 = 4.0;
/// The aim falls by this much for each allowance that the last week has spent, from `AIM_IF_UNSPENT`.
const FEEDBACK: f64 = 0.7;
const AIM_IF_UNSPENT: f64 = 1.4;
const BURST_MEMORY: Duration = Duration::hours(14 * 24);

/// An error counts up to this many times the second largest of earlier days. So a surge far beyond all others is taken
/// for a one-off, and is not paid for in the following weeks, unless it keeps coming.
const BEYOND_PRECEDENT: f64 = 1.5;
/// An error up to this many times the mean demand needs no precedent, once there are a few days to spread it over.
const NO_ONE_OFF: f64 = 4.0;
const FEW_DAYS: Duration = Duration::hours(3 * 24);

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Budget {
    /// Today (in UTC) and the six days before it.
    pub(crate) days: [Day; DAYS],
    /// The largest error of each period, the present one first. A period is a day, or less while there is little history.
    pub(crate) peaks: [f64; PERIODS],
    pub(crate) period_ends: Time,
    /// The second largest of the peaks of past periods.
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
            self.precedent = sorted[1];
            self.peaks.rotate_right(1);
            self.peaks[0] = 0.0;
            self.period_ends = now + learnt.times(0.25).clamp(Duration::minutes(20), DAY);
        }
    }

    /// Notes an error, and returns the part of it that is taken for a one-off.
    pub(super) fn one_off(&mut self, error: f64, mean_demand: f64, learnt: Duration) -> f64 {
        self.peaks[0] = self.peaks[0].max(error);
        let maturity = (minutes(learnt) / minutes(FEW_DAYS)).clamp(0.1, 1.0);
        let limit = (BEYOND_PRECEDENT * self.precedent).max(NO_ONE_OFF * maturity * mean_demand);
        (error - limit).max(0.0)
    }

    pub(super) fn spend(&mut self, demand: f64, unserved: f64, one_off: f64, tick: Duration) {
        let today = &mut self.days[0];
        today.demand += demand * minutes(tick);
        today.unserved += unserved * minutes(tick);
        today.spent += (unserved - one_off).max(0.0) * minutes(tick);
    }

    pub(super) fn note_error(&mut self, error: f64, tick: Duration, lead: Duration) {
        super::smooth(&mut self.burst, error, tick, lead.times(0.5));
        super::smooth(&mut self.worst_burst, 0.0, tick, BURST_MEMORY);
        self.worst_burst = self.worst_burst.max(self.burst);
    }

    /// The part of demand that may go unserved, as a function of the mean headroom.
    pub(super) fn aim(&self, allowed: f64, mean_demand: f64, lead: Duration) -> impl Fn(f64) -> f64 + use<> {
        let unspent = AIM_IF_UNSPENT * allowed - FEEDBACK * self.part(|day| day.spent).unwrap_or(0.0);
        let weekly_demand = mean_demand * minutes(DAY) * DAYS as f64 + f64::MIN_POSITIVE;
        let worst = BURSTS * self.worst_burst;
        move |headroom| {
            let at_risk = (worst - headroom).max(0.0) * minutes(lead) / weekly_demand;
            (unspent - at_risk).max(MOST_CAREFUL * allowed).min(BOLDEST * allowed)
        }
    }

    pub(super) fn served(&self) -> Option<f64> {
        self.part(|day| day.unserved).map(|unserved| 1.0 - unserved)
    }

    fn part(&self, of: impl Fn(&Day) -> f64) -> Option<f64> {
        let part = self.days.iter().map(of).sum::<f64>() / self.days.iter().map(|day| day.demand).sum::<f64>();
        part.is_finite().then(|| part.clamp(0.0, 1.0))
    }
}
