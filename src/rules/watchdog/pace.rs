//! How much time a check of a watchdog usually covers.
//!
//! A check asks how much was processed since the last one. When samples are lost or late it covers more time, and
//! even a stuck queue may have processed enough. The usual pace tells such a check from a real recovery.

use crate::time::Duration;

const REMEMBERED: usize = 9;
/// A span of more than so many usual ones has a gap in it. This leaves room for jitter, but not for a lost sample.
const LONGEST_SPAN: f64 = 1.5;

/// The spans of the latest checks, newest first.
#[derive(Clone, Debug, Default)]
pub struct Pace {
    spans: [Duration; REMEMBERED],
    count: usize,
}

impl Pace {
    pub(super) fn record(&mut self, span: Duration) {
        self.spans.rotate_right(1);
        self.spans[0] = span;
        self.count = REMEMBERED.min(self.count + 1);
    }

    /// The span that the shortest third keep to. Gaps only make spans longer, so several in a row leave this as it is,
    /// while a sender that has slowed down for good moves it in the end.
    pub(super) fn usual(&self) -> Option<Duration> {
        let rank = self.count.checked_sub(1)? / 3;
        let mut spans = self.spans;
        spans[..self.count].sort_unstable();
        Some(spans[rank])
    }
}

/// The part of the work over `span` that a check of the `usual` length would have seen.
pub(super) fn usual_part(span: Duration, usual: Duration) -> f64 {
    if span > usual.times(LONGEST_SPAN) { usual.as_seconds() / span.as_seconds() } else { 1.0 }
}
