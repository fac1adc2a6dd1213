//! A number with its provenance, or the reason why there is none.

use std::fmt;
use std::sync::Arc;

use super::Name;
use crate::time::Time;

/// A finite number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value {
    pub number: f64,
    pub from: Provenance,
}

impl Value {
    /// A complete value that is new at `now`.
    pub fn new_at(now: Time, number: f64) -> Value {
        Value { number, from: Provenance { newest: now, partial: None } }
    }

    pub fn and(self, also_from: Provenance) -> Value {
        Value { from: self.from.and(also_from), ..self }
    }
}

/// What a value inherits from all that went into it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Provenance {
    /// The time of the newest sample.
    pub newest: Time,
    pub partial: Option<Partial>,
}

impl Provenance {
    pub const NONE: Provenance = Provenance { newest: Time::MIN, partial: None };

    pub fn and(self, other: Provenance) -> Provenance {
        Provenance { newest: self.newest.max(other.newest), partial: self.partial.max(other.partial) }
    }
}

/// Why a value may be too low. It can meet `add`, never `reduce`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Partial {
    /// The window reaches back to before collection began.
    Warming,
    /// Something that belongs into it is unknown.
    Missing,
}

impl fmt::Display for Partial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Partial::Warming => "its window began before collection did",
            Partial::Missing => "some of its series are unknown",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
pub enum Unknown {
    #[error("no series of {0}")]
    NoSeries(Name),
    #[error("no sample of {0} since {1}")]
    Stale(Name, Time),
    #[error("no sample of {0} in the window")]
    EmptyWindow(Name),
    #[error("{0} has one sample in the window, and a rise takes two")]
    OneSample(Name),
    #[error("{0} is not a finite number")]
    NotFinite(Name),
    #[error("no series of {0} goes with these labels")]
    NoPartner(Name),
    #[error("several series of {0} go with these labels")]
    Ambiguous(Name),
    #[error("{0} has not been computed yet")]
    Pending(Name),
    #[error("{0}")]
    Source(Arc<str>),
    #[error("{0}")]
    Script(Arc<str>),
    #[error("the capacity of target {0} is not known")]
    NoCapacity(Name),
    #[error("no sample has come since the host restarted")]
    Restarted,
    #[error("a value is partial: {0}")]
    Partial(Partial),
    /// Any of the others, as a stored frame has it: in words.
    #[error("{0}")]
    Recalled(Arc<str>),
}

impl Unknown {
    /// Whether data is merely missing. An aggregate goes on without such a series; a bad number spoils it.
    pub fn is_silence(&self) -> bool {
        !matches!(self, Unknown::NotFinite(_) | Unknown::Ambiguous(_) | Unknown::Script(_))
    }
}
