//! The numbers in a frame.

use prost::Message;

use super::reasons::{ReasonNumbers, Reasons};
use crate::evidence::{self, Provenance};
use crate::node::format::Error;
use crate::readings::Terms;
use crate::time::Time;

#[derive(Message)]
pub struct Value {
    #[prost(double, tag = 1)]
    pub number: f64,
    #[prost(sfixed64, tag = 2)]
    pub newest: i64,
    /// A reason.
    #[prost(uint32, optional, tag = 3)]
    pub partial: Option<u32>,
}

impl Value {
    pub fn new(live: &evidence::Value, reasons: &mut ReasonNumbers) -> Value {
        Value {
            number: live.number,
            newest: live.from.newest.micros(),
            partial: live.from.partial.as_ref().map(|partial| reasons.partial(partial)),
        }
    }

    pub fn into_live(self, reasons: &Reasons) -> Result<evidence::Value, Error> {
        let partial = reasons.optional_partial(self.partial)?;
        Ok(evidence::Value {
            number: self.number,
            from: Provenance { newest: Time::from_micros(self.newest), partial },
        })
    }
}

/// The numbers behind the names in an expression. A packed list has no gaps, so NaN stands for a name without one.
pub fn stored_terms(terms: &[Option<f64>]) -> impl Iterator<Item = f64> {
    terms.iter().map(|term| term.unwrap_or(f64::NAN))
}

pub fn live_terms(stored: &[f64]) -> Terms {
    stored.iter().map(|&term| if term.is_nan() { None } else { Some(term) }).collect()
}
