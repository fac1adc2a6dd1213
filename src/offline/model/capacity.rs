//! One capacity as its model sees it: which units serve, what waits, and what its metrics therefore say.

use super::series::Sender;
use super::{Load, Plan};
use crate::evidence::{Unknown, Value};
use crate::metrics::{Labels, Sample};
use crate::rules::{Capacity, RecentChange, RecentChanges};
use crate::time::{Duration, Time};

/// The sum of the series that a capacity has at one tick.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Demand {
    NoSeries,
    Known(f64),
    Unknown,
}

impl Demand {
    pub fn add(&mut self, series: &Result<Value, Unknown>) {
        let whole = series.as_ref().ok().filter(|value| value.from.partial.is_none() && value.number >= 0.0);
        *self = match (*self, whole) {
            (Demand::NoSeries, Some(value)) => Demand::Known(value.number),
            (Demand::Known(sum), Some(value)) if (sum + value.number).is_finite() => Demand::Known(sum + value.number),
            (Demand::NoSeries | Demand::Known(_) | Demand::Unknown, _) => Demand::Unknown,
        };
    }
}

pub struct ModelledCapacity {
    pub demand: Demand,
    /// Whether the target has this capacity. Until then, it stands where it will start, if that is known.
    pub has_started: bool,
    pub ordered: Option<u32>,
    recent: RecentChanges,
    pub waiting: f64,
    utilization: Option<Sender>,
    backlog: Option<Sender>,
}

impl ModelledCapacity {
    pub fn new(plan: &Plan, labels: &Labels, start: Option<u32>) -> ModelledCapacity {
        ModelledCapacity {
            demand: Demand::NoSeries,
            has_started: false,
            ordered: start,
            recent: RecentChanges::default(),
            waiting: 0.0,
            utilization: plan.utilization.as_ref().and_then(|series| Sender::new(series, labels, series.is_added_up)),
            backlog: plan.backlog.as_ref().and_then(|series| Sender::new(series, labels, false)),
        }
    }

    pub fn serving(&self, now: Time, startup: Duration) -> Option<u32> {
        Some(self.recent.serving(now, startup, self.ordered?))
    }

    /// Takes what the target's tick has made of it.
    pub fn follow(&mut self, now: Time, startup: Duration, capacity: &Capacity) {
        let Some(present) = capacity.acting() else { return };
        let before = if self.has_started { self.ordered } else { capacity.verdict.event().map(|(_, from, _)| from) };
        if let Some(from) = before.filter(|&from| from != present) {
            self.recent.note(RecentChange { time: now, from, is_proposal: false }, startup);
        }
        self.has_started = true;
        self.ordered = Some(present);
    }

    /// `full` is the scale of its utilization.
    pub fn send(&mut self, now: Time, load: Option<&Load>, serving: u32, full: f64, samples: &mut Vec<Sample>) {
        if let Some(sender) = &mut self.utilization {
            sender.send(now, load.map(|load| load.utilization * full), serving, samples);
        }
        if let Some(sender) = &mut self.backlog {
            sender.send(now, load.and_then(|load| load.backlog), serving, samples);
        }
    }

    pub fn end_series(&mut self, now: Time, samples: &mut Vec<Sample>) {
        for sender in self.utilization.iter_mut().chain(&mut self.backlog) {
            sender.end_all_but(0, now, samples);
        }
    }
}
