//! What one capacity did with its demand between two ticks.

use crate::metrics::Labels;
use crate::number;
use crate::time::{Duration, Time};

/// The demand that is read at a tick stands for the time since the tick before.
#[derive(Clone, Debug)]
pub struct Step {
    /// A position in [`PolicySet::targets`](crate::policy::PolicySet::targets).
    pub target: usize,
    pub labels: Labels,
    /// The tick at its end.
    pub time: Time,
    /// Zero at the first tick of a capacity.
    pub length: Duration,
    /// The units that cost, and those of them that have started.
    pub ordered: u32,
    pub serving: u32,
    /// None while the demand is unknown or partial.
    pub load: Option<Load>,
}

#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// Rates, in the unit of the demand.
    pub demand: f64,
    pub each: f64,
    /// How many units had work, and what part of the serving ones that is.
    pub busy: f64,
    pub utilization: f64,
    /// Amounts of work.
    pub arrived: f64,
    pub served: f64,
    /// What waited before the step, and what waits after it. None where unserved work is lost.
    pub backlog_before: Option<f64>,
    pub backlog: Option<f64>,
    pub is_short: bool,
}

impl Load {
    /// `periods` is the length of the step in the time that the rates are for, and `backlog` what waited before it.
    pub(super) fn new(demand: f64, each: f64, serving: u32, periods: f64, backlog: Option<f64>) -> Load {
        let supply = f64::from(serving) * each;
        let catching_up = backlog.filter(|&waiting| waiting > 0.0).map_or(0.0, |waiting| waiting / periods);
        let wanted = demand + catching_up;
        let is_short = number::compare(wanted, supply).is_gt();
        let rate = wanted.min(supply);
        let without_units = if is_short { 1.0 } else { 0.0 };
        Load {
            demand,
            each,
            busy: rate / each,
            utilization: if serving == 0 { without_units } else { rate / supply },
            arrived: demand * periods,
            served: rate * periods,
            backlog_before: backlog,
            backlog: backlog.map(|waiting| if is_short { waiting + (demand - supply) * periods } else { 0.0 }),
            is_short,
        }
    }
}
