//! Counts the samples that reach no stream, and tells of those that were probably meant to.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use crate::formats::exposition::Batch;
use crate::metrics::Wanted;
use crate::readings::Drops;

/// Senders choose some of their words.
const MOST_WARNINGS: usize = 1_000;

#[derive(Default)]
pub struct LeftOut {
    drops: Mutex<Drops>,
    /// What the log has had.
    warnings: Mutex<BTreeSet<String>>,
}

impl LeftOut {
    /// Takes what a batch says besides its samples.
    pub fn note<S>(&self, batch: Batch<S>) -> S {
        for name in &batch.parameters {
            self.warn(Wanted::warning_of_parameter(name));
        }
        for name in &batch.needed_histograms {
            self.warn(format!(
                "`{name}` comes as a native or exponential histogram, and is dropped; send fixed buckets"
            ));
        }
        let drops = &mut *self.drops.lock().unwrap_or_else(PoisonError::into_inner);
        drops.unread += batch.unread;
        drops.native_histogram += batch.histograms;
        drops.replica += batch.copies;
        batch.samples
    }

    /// Logs it, unless it has been logged.
    pub fn warn(&self, warning: String) {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if warnings.len() < MOST_WARNINGS && warnings.insert(warning.clone()) {
            tracing::warn!("{warning}");
        }
    }

    pub fn count_into(&self, counts: &mut Drops) {
        let Drops { unread, native_histogram, replica, .. } =
            *self.drops.lock().unwrap_or_else(PoisonError::into_inner);
        *counts = Drops { unread, native_histogram, replica, ..*counts };
    }
}
