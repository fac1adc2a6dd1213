//! Samples, their labels, and the built-in ways to make one number of many.

mod column;
mod counter;
mod example;
mod histogram;
mod labels;
mod pattern;
mod point;
mod ranked;
mod running;
mod selector;
mod selector_index;
mod slide;
mod synthesis;
mod trend;
mod wanted;

pub use column::{Column, Columns};
pub use counter::{Counter, Rise};
pub use histogram::{BUCKET_LABEL, Bucket, NoQuantile, bucket_quantile};
pub use labels::{Interner, LabelError, Labels};
pub use point::{Marker, Point};
pub use ranked::Ranked;
pub use running::{Running, Sampling};
pub use selector::{Matcher, Selector, SelectorError, unquote};
pub use selector_index::SelectorIndex;
pub use slide::{Link, MANY_ENTRIES, Sieve, Slide, Tally};
pub use synthesis::{Aggregation, Synthesis, mean, percentile};
pub use trend::{ewma, slope};
pub use wanted::Wanted;

use crate::time::Time;

/// The labels that tell the servers of a pair apart: those of the Prometheus Operator, and of Mimir and Cortex.
pub const REPLICA_LABELS: [&str; 2] = ["prometheus_replica", "__replica__"];

/// The name of a metric or of a policy. Two copies of one are found equal without a look at their text.
pub type Name = arcstr::ArcStr;

/// A map that iterates in the order of insertion, so that no result depends on a hash.
pub type OrderedMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
pub type OrderedSet<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub metric: Name,
    pub labels: Labels,
    pub time: Time,
    pub value: Observation,
}

impl Sample {
    pub fn of(metric: &Name, labels: &Labels, point: Point) -> Sample {
        let value = match point.marker() {
            None => Observation::Number(point.value),
            Some(Marker::Ended) => Observation::Ended,
            Some(Marker::Failed | Marker::Idle | Marker::Awaited) => Observation::Failed,
        };
        Sample { metric: metric.clone(), labels: labels.clone(), time: point.time, value }
    }

    #[inline]
    pub fn point(&self) -> Point {
        match self.value {
            Observation::Number(number) => Point::sample(self.time, number),
            Observation::Ended => Point::marking(self.time, Marker::Ended),
            Observation::Failed => Point::marking(self.time, Marker::Failed),
        }
    }

    /// The stretches of a list that are each of one metric.
    pub fn runs(samples: &[Sample]) -> impl Iterator<Item = &[Sample]> {
        samples.chunk_by(|a, b| Name::ptr_eq(&a.metric, &b.metric) || a.metric == b.metric)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Observation {
    Number(f64),
    /// A stale marker: the series is over.
    Ended,
    /// Whoever scrapes it for us could not.
    Failed,
}

impl Observation {
    pub fn is_nan(self) -> bool {
        matches!(self, Observation::Number(number) if number.is_nan())
    }
}
