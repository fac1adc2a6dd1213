//! A number with its provenance.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Lack, Leeway, News, Unknown};
use crate::number::Bounds;
use crate::time::Time;

/// How much a value can be relied on, the least last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Grade {
    #[default]
    Whole,
    /// There was nothing to measure.
    Idle,
    /// It was made from less than it should have seen.
    Partial,
    Unknown,
}

impl Grade {
    pub fn of(result: &Result<Value, Unknown>) -> Grade {
        match result {
            Ok(value) if value.from.partial.is_some() => Grade::Partial,
            Ok(_) => Grade::Whole,
            Err(unknown) => unknown.grade(),
        }
    }
}

/// A finite number.
#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub number: f64,
    pub from: Provenance,
}

/// What a value inherits from all that went into it.
#[derive(Clone, Debug, PartialEq)]
pub struct Provenance {
    /// The time of the newest sample.
    pub newest: Time,
    pub partial: Option<Arc<Partial>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Partial {
    pub lack: Lack,
    pub leeway: Leeway,
}

/// A leeway is never NaN.
impl Eq for Partial {}

impl Hash for Partial {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.lack.hash(hasher);
    }
}

impl Value {
    /// A whole value that is new at `now`.
    #[inline]
    pub fn new_at(now: Time, number: f64) -> Value {
        Value { number, from: Provenance { newest: now, partial: None } }
    }

    pub fn lacking(mut self, partial: Option<&Arc<Partial>>) -> Value {
        self.from.lack(partial);
        self
    }

    /// For where a value that may be off is no better than none.
    pub fn whole(self) -> Result<Value, Unknown> {
        match self.from.partial {
            Some(partial) => Err(Unknown::Partial(partial)),
            None => Ok(self),
        }
    }

    /// The numbers for which a conclusion must hold before it is drawn.
    pub fn bounds(&self, news: News) -> Bounds {
        match &self.from.partial {
            Some(partial) => partial.leeway.around(self.number, news),
            None => Bounds::exactly(self.number),
        }
    }
}

impl Provenance {
    pub const NONE: Provenance = Provenance { newest: Time::MIN, partial: None };

    #[inline]
    pub fn add(&mut self, other: &Provenance) {
        self.newest = self.newest.max(other.newest);
        self.lack(other.partial.as_ref());
    }

    /// The first reason stays, and the leeway grows to cover both.
    #[inline]
    pub fn lack(&mut self, partial: Option<&Arc<Partial>>) {
        if let Some(other) = partial {
            self.also_lack(other);
        }
    }

    fn also_lack(&mut self, other: &Arc<Partial>) {
        self.partial = Some(match self.partial.take() {
            Some(own) => own.with_leeway(own.leeway.and(other.leeway)),
            None => other.clone(),
        });
    }
}

impl Partial {
    pub fn new(lack: Lack, leeway: Leeway) -> Arc<Partial> {
        Arc::new(Partial { lack, leeway })
    }

    pub fn with_leeway(self: &Arc<Partial>, leeway: Leeway) -> Arc<Partial> {
        if self.leeway == leeway { self.clone() } else { Partial::new(self.lack.clone(), leeway) }
    }
}
