//! Tells the log what history a full disk has cost.

use std::fmt;
use std::ops::AddAssign;
use std::time::{Duration, Instant};

/// A disk that is too small costs something on every tick, for as long as the host runs.
pub const WARN_EVERY: Duration = Duration::from_secs(10 * 60);

/// An amount of history.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Count {
    pub decisions: usize,
    pub ticks: usize,
}

impl AddAssign for Count {
    fn add_assign(&mut self, more: Count) {
        self.decisions += more.decisions;
        self.ticks += more.ticks;
    }
}

impl fmt::Display for Count {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Count { decisions, ticks } = *self;
        let ending = |count| if count == 1 { "" } else { "s" };
        write!(formatter, "{decisions} decision{} and {ticks} tick{}", ending(decisions), ending(ticks))
    }
}

/// What has been lost since the last warning.
#[derive(Default)]
pub struct Losses {
    /// Old history that made way.
    pub deleted: Count,
    /// New history that was too much even so.
    pub unstored: Count,
    warned: Option<Instant>,
    has_warned_of_decisions: bool,
}

impl Losses {
    /// The warning that is due, if any. What it tells of is not counted again.
    pub fn take_warning(&mut self, now: Instant) -> Option<String> {
        if !self.is_due(now) {
            return None;
        }
        self.warned = Some(now);
        self.has_warned_of_decisions |= self.has_decisions();
        let deleted = std::mem::take(&mut self.deleted);
        let unstored = std::mem::take(&mut self.unstored);
        let mut parts = Vec::new();
        if deleted != Count::default() {
            parts.push(format!("the oldest history is dropped sooner: {deleted} were deleted"));
        }
        if unstored != Count::default() {
            parts.push(format!("new history is left out: {unstored} were not stored"));
        }
        Some(format!("the disk has no room for --history-size, so {}", parts.join(", and ")))
    }

    fn is_due(&self, now: Instant) -> bool {
        if self.deleted == Count::default() && self.unstored == Count::default() {
            return false;
        }
        // Ticks mostly go first. That decisions go too is worse news, and does not wait.
        if self.has_decisions() && !self.has_warned_of_decisions {
            return true;
        }
        self.warned.is_none_or(|warned| now - warned >= WARN_EVERY)
    }

    fn has_decisions(&self) -> bool {
        self.deleted.decisions > 0 || self.unstored.decisions > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn losses_are_told_at_once_and_then_summed_up() {
        let start = Instant::now();
        let mut losses = Losses::default();
        assert_eq!(losses.take_warning(start), None);
        losses.deleted += Count { decisions: 0, ticks: 1 };
        assert!(losses.take_warning(start).unwrap().ends_with("sooner: 0 decisions and 1 tick were deleted"));
        losses.deleted += Count { decisions: 0, ticks: 2 };
        assert_eq!(losses.take_warning(start), None);

        losses.unstored += Count { decisions: 1, ticks: 4 };
        assert_eq!(
            losses.take_warning(start).unwrap(),
            "the disk has no room for --history-size, so the oldest history is dropped sooner: 0 decisions and 2 ticks \
             were deleted, and new history is left out: 1 decision and 4 ticks were not stored"
        );

        for _ in 0..3 {
            losses.deleted += Count { decisions: 5, ticks: 1 };
            assert_eq!(losses.take_warning(start + WARN_EVERY / 2), None);
        }
        assert!(losses.take_warning(start + WARN_EVERY).unwrap().ends_with("15 decisions and 3 ticks were deleted"));
        assert_eq!(losses.take_warning(start + WARN_EVERY * 2), None);
    }
}
