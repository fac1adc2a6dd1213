//! Samples, the series that hold them, and the numbers that are read from those.

mod history;
mod labels;
mod selector;
mod series;
mod synthesis;
mod table;
mod value;

pub use history::{History, Retention, Selection};
pub use labels::{Interner, LabelError, Labels};
pub use selector::{Matcher, Selector, SelectorError, unquote};
pub use series::{Point, Series};
pub use synthesis::{Accumulator, Aggregation, Synthesis, mean, percentile};
pub use table::{Row, Table, join};
pub use value::{Partial, Provenance, Unknown, Value};

use crate::time::Time;

/// The name of a metric or of a policy.
pub type Name = std::sync::Arc<str>;

/// The names of the metrics that something reads.
pub type Wanted = OrderedSet<Name>;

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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Observation {
    Number(f64),
    /// A stale marker: the series is over.
    Ended,
    /// Whoever scrapes it for us could not.
    Failed,
}
