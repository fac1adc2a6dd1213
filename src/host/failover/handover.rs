//! What a leader leaves for the next. It travels in an annotation of the Lease, so that only the holder can write it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::host::delivery::Letter;
use crate::host::store::RawRecord;
use crate::time::{Duration, Time};

pub const ANNOTATION: &str = "trimtab/handover-1";
/// Kubernetes allows 256 KiB for all annotations.
const LARGEST: usize = 250_000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Handover {
    /// The replica whose tickets and activity are the valid ones.
    pub owner: String,
    /// When it took those over from another, and the longest lease that a ticket of the other could have.
    pub took_over: Option<(Time, Duration)>,
    pub longest_lease: Duration,
    /// The targets' records, as the store has them.
    pub targets: Vec<RawRecord>,
    /// The capacities that have yet to be delivered, as JSON.
    pub(super) letters: Vec<String>,
    /// Every other decision before this has been delivered.
    pub delivered: Time,
}

impl Handover {
    pub fn letters(&self) -> Result<Vec<Letter>, String> {
        self.letters.iter().map(|letter| serde_json::from_str(letter).map_err(|error| error.to_string())).collect()
    }

    pub fn set_letters<'a>(&mut self, letters: impl Iterator<Item = &'a Letter>) {
        self.letters = letters.filter_map(|letter| serde_json::to_string(letter).ok()).collect();
    }

    pub fn encode(&self) -> Result<String, String> {
        let text = BASE64_STANDARD.encode(crate::host::store::pack(self));
        let too_large = || {
            format!(
                "the targets' state takes {} bytes, and a Lease has room for {LARGEST}; use more shards",
                text.len()
            )
        };
        if text.len() > LARGEST { Err(too_large()) } else { Ok(text) }
    }

    pub fn decode(text: &str) -> Result<Handover, String> {
        let handover = BASE64_STANDARD.decode(text).ok().and_then(|bytes| crate::host::store::unpack(&bytes).ok());
        handover.ok_or_else(|| {
            format!("the annotation {ANNOTATION} of the Lease is damaged; remove it to go on without it")
        })
    }
}
