//! The work that comes to a target, whatever its capacity.

use crate::evidence::Value;
use crate::metrics::Labels;
use crate::time::Time;

/// Of one target at one step of its model.
#[derive(Clone)]
pub struct DemandStep {
    pub(super) target: usize,
    pub time: Time,
    /// The capacities that have a series which has not ended. A target without `by` always has its one.
    pub(super) capacities: Vec<(Labels, Inflow)>,
    /// For all other capacities, where the metric has a `default` or any series may be hidden.
    pub(super) others: Option<Inflow>,
}

/// What the data says of one capacity.
#[derive(Clone, Copy)]
pub struct Inflow {
    pub demand: Demand,
    pub each: Option<f64>,
    pub recorded_backlog: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Demand {
    Whole(f64),
    /// Some of its series are missing, so it can only be higher.
    AtLeast(f64),
    Unknown,
}

impl DemandStep {
    /// How many capacities it speaks of.
    pub fn size(&self) -> usize {
        self.capacities.len().max(1)
    }
}

impl Demand {
    /// Of one series.
    pub fn of(value: Option<&Value>) -> Demand {
        match value.filter(|value| value.number >= 0.0) {
            Some(value) if value.from.partial.is_some() => Demand::AtLeast(value.number),
            Some(value) => Demand::Whole(value.number),
            None => Demand::Unknown,
        }
    }

    pub fn seen(self) -> Option<f64> {
        match self {
            Demand::Whole(number) | Demand::AtLeast(number) => Some(number),
            Demand::Unknown => None,
        }
    }

    pub fn is_whole(self) -> bool {
        matches!(self, Demand::Whole(_))
    }

    pub fn plus(self, other: Demand) -> Demand {
        let sum = self.seen().into_iter().chain(other.seen()).reduce(|a, b| a + b);
        match sum.filter(|sum| sum.is_finite()) {
            Some(sum) if self.is_whole() && other.is_whole() => Demand::Whole(sum),
            Some(sum) => Demand::AtLeast(sum),
            None => Demand::Unknown,
        }
    }
}
