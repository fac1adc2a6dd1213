//! What a leader leaves for the next. It travels in an annotation of the Lease, so that only the holder can write it.

use crate::host::delivery::Letter;
use crate::host::store::RawRecord;
use crate::node::format;
use crate::time::{Duration, Time};

/// Every format has this name, so that a replica which is too old finds a handover that it cannot read. Under another
/// name it would find a stale one or none, and take over.
pub const ANNOTATION: &str = "trimtab/handover-1";
/// Kubernetes allows 256 KiB for all annotations.
const LARGEST: usize = 250_000;

#[derive(Clone, Debug, Default)]
pub struct Handover {
    /// The replica whose tickets and activity are the valid ones.
    pub owner: String,
    /// When it took those over from another, and the longest lease that a ticket of the other could have.
    pub took_over: Option<(Time, Duration)>,
    pub longest_lease: Duration,
    /// The targets' records, as the store has them.
    pub targets: Vec<RawRecord>,
    /// The capacities that have yet to be delivered.
    pub letters: Vec<Letter>,
    /// Every other decision before this has been delivered.
    pub delivered: Time,
}

#[derive(Debug, thiserror::Error)]
pub enum HandoverError {
    #[error("the targets' state takes {0} bytes, and a Lease has room for {LARGEST}; use more shards")]
    TooLarge(usize),
    #[error(
        "its handover has format {0}, from a newer Trimtab; this one reads format {current}, and will not lead until it is upgraded",
        current = format::FORMAT
    )]
    Newer(u32),
    #[error("the annotation {ANNOTATION} of the Lease is damaged: {0}; remove it to go on without it")]
    Damaged(format::Error),
}

impl From<HandoverError> for String {
    fn from(error: HandoverError) -> String {
        error.to_string()
    }
}

impl Handover {
    pub fn encode(&self) -> Result<String, HandoverError> {
        let text = format::handover::encode(self);
        if text.len() > LARGEST {
            return Err(HandoverError::TooLarge(text.len()));
        }
        Ok(text)
    }

    pub fn decode(text: &str) -> Result<Handover, HandoverError> {
        match format::handover::decode(text) {
            Ok(handover) => Ok(handover),
            Err(format::Error::Newer(format)) => Err(HandoverError::Newer(format)),
            Err(error) => Err(HandoverError::Damaged(error)),
        }
    }
}
