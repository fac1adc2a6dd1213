//! What a target's capacity cost over a stretch of a replay, and how well it served.

use std::fmt;

use crate::number::Short;
use crate::offline::Measure;
use crate::time::Duration;

/// Over all the capacities of a target. The time in which one's demand is not whole counts only for its cost, and
/// for a shortage that was seen.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Service {
    /// The part of the work that was done, from 0 to 1. None if the demand was never known.
    pub served: Option<f64>,
    /// For how long some capacity lost work, or left work waiting.
    pub time_short: Duration,
    /// For how long the demand of some capacity was unknown or partial.
    pub time_unknown: Duration,
    /// The part of the time in which the demand was whole, as a mean over the capacities.
    pub known: f64,
    /// None where unserved work is lost.
    pub queueing: Option<Queueing>,
    /// Capacity-hours without work, with those of units that were starting.
    pub idle_hours: f64,
    pub capacity_hours: f64,
    pub changes: u64,
}

/// Work that still waits at the end counts with its wait so far.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Queueing {
    /// The part of the work that did not wait.
    pub served_at_once: f64,
    pub mean_wait: Duration,
    pub p95_wait: Duration,
    pub longest_wait: Duration,
    /// The backlog at the end.
    pub left: f64,
}

impl Service {
    /// All of them, by name.
    pub fn all_figures(&self) -> Vec<(&'static str, Measure)> {
        let mut figures = vec![("capacity-hours", Measure::Amount(self.capacity_hours))];
        figures.extend(self.figures());
        figures.push(("changes", Measure::Amount(self.changes as f64)));
        figures
    }

    /// Those that only a model can give, by name.
    pub fn figures(&self) -> Vec<(&'static str, Measure)> {
        let mut figures = Vec::new();
        if let Some(served) = self.served {
            figures.push(("idle capacity-hours", Measure::Amount(self.idle_hours)));
            figures.push(("demand served", Measure::Part(served)));
            figures.push(("time short", Measure::Time(self.time_short)));
        }
        if let Some(queueing) = self.queueing {
            figures.push(("served at once", Measure::Part(queueing.served_at_once)));
            figures.push(("mean wait", Measure::Time(queueing.mean_wait.roughly())));
            figures.push(("p95 wait", Measure::Time(queueing.p95_wait)));
            figures.push(("longest wait", Measure::Time(queueing.longest_wait)));
        }
        if self.time_unknown > Duration::ZERO {
            figures.push(("demand unknown", Measure::Time(self.time_unknown)));
        }
        figures
    }
}

/// The lines that it adds to a target's summary.
impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(served) = self.served {
            writeln!(f, "  idle            {} capacity-hours", Short(self.idle_hours))?;
            writeln!(f, "  demand served   {}", Measure::Part(served))?;
            writeln!(f, "  time short      {}", self.time_short)?;
        }
        if let Some(Queueing { served_at_once, mean_wait, p95_wait, longest_wait, left }) = self.queueing {
            let (at_once, mean_wait) = (Measure::Part(served_at_once), mean_wait.roughly());
            writeln!(
                f,
                "  waits           mean {mean_wait}, p95 {p95_wait}, longest {longest_wait}; none for {at_once}"
            )?;
            writeln!(f, "  backlog         {} at the end", Short(left))?;
        }
        if self.time_unknown > Duration::ZERO {
            let waits = if self.queueing.is_some() { "; waits leave out the time without a value" } else { "" };
            writeln!(
                f,
                "  demand unknown  {}: it counts as cost, and as short where that was seen{waits}",
                self.time_unknown
            )?;
        }
        writeln!(f, "  changes         {}", self.changes)
    }
}
