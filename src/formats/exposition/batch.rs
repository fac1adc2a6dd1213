//! The samples of one page or request.

use crate::metrics::Sample;

#[derive(Debug, Default)]
pub struct Batch {
    pub samples: Vec<Sample>,
    /// How many were left out because no policy reads their metric.
    pub unread: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("a batch holds at most {} samples", Batch::MOST)]
pub struct Overfull;

impl Batch {
    pub const MOST: usize = 2_000_000;

    pub fn check_size(&self) -> Result<(), Overfull> {
        if self.samples.len() > Batch::MOST { Err(Overfull) } else { Ok(()) }
    }
}
