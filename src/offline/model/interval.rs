//! What one capacity did with its demand between two steps of its model.

use super::demand::Demand;
use crate::metrics::Labels;
use crate::number;
use crate::time::{Duration, Time};

/// The demand that is read at a step stands for the time since the step before. Where units start in between, that
/// time is two intervals.
#[derive(Clone, Debug)]
pub struct ServedInterval {
    /// A position in [`PolicySet::targets`](crate::policy::PolicySet::targets).
    pub target: usize,
    pub labels: Labels,
    /// Its end.
    pub time: Time,
    /// Zero until the capacity has started.
    pub length: Duration,
    /// The units that cost, and those of them that have started.
    pub ordered: u32,
    pub serving: u32,
    /// None while the demand is unknown, or partial without showing a shortage.
    pub load: Option<Load>,
}

#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// Rates, in the unit of the demand.
    pub demand: f64,
    pub each: f64,
    /// Whether the demand may have been higher.
    pub is_partial: bool,
    /// How many units had work, and what part of the serving ones that is, if any serve.
    pub busy: f64,
    pub utilization: Option<f64>,
    /// Amounts of work.
    pub arrived: f64,
    pub served: f64,
    /// What waited before the interval, and what waits after it. None where unserved work is lost.
    pub backlog_before: Option<f64>,
    pub backlog: Option<f64>,
    pub is_short: bool,
}

impl ServedInterval {
    /// Whether two are of the same target and time, as those are that follow each other for its capacities.
    pub fn goes_with(&self, other: &ServedInterval) -> bool {
        (self.target, self.time) == (other.target, other.time)
    }
}

impl Load {
    /// `periods` is the length of the interval in the time that the rates are for, and `backlog` what waited before
    /// it. None if the demand is unknown.
    pub(super) fn new(demand: Demand, each: f64, serving: u32, periods: f64, backlog: Option<f64>) -> Option<Load> {
        let (is_partial, demand) = (!demand.is_whole(), demand.seen()?);
        let supply = f64::from(serving) * each;
        let catching_up = match backlog.filter(|&waiting| waiting > 0.0) {
            Some(waiting) if periods > 0.0 => waiting / periods,
            // No rate works off a backlog in no time, so the units are fully busy.
            Some(_) => f64::INFINITY,
            None => 0.0,
        };
        let wanted = demand + catching_up;
        let is_short = number::compare(wanted, supply).is_gt();
        let rate = wanted.min(supply);
        Some(Load {
            demand,
            each,
            is_partial,
            busy: rate / each,
            utilization: (serving > 0).then(|| rate / supply),
            arrived: demand * periods,
            served: rate * periods,
            backlog_before: backlog,
            backlog: backlog.map(|waiting| if is_short { waiting + (demand - supply) * periods } else { 0.0 }),
            is_short,
        })
    }
}
