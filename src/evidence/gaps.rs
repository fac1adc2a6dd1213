//! Stretches of time in which samples were not collected.

use std::collections::VecDeque;
use std::fmt;

use super::window::TOLERATED;
use crate::time::{Duration, Time};

/// Beyond so many entries, a log merges its oldest two.
const MOST_LOGGED: usize = 256;
/// For how long at most a late sample is a sign that more are on their way.
const LONGEST_DELAY_EXPECTED: Duration = Duration::hours(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Gap {
    pub from: Time,
    pub to: Time,
    pub cause: GapCause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GapCause {
    /// From the last save of the window to the restart.
    Down,
    Frozen,
    Dropped,
    Failed,
    Unhealthy,
    /// A query that does not state `healthy` gave no series at all.
    Unanswered,
    Stale,
    /// Far longer than the series' usual interval.
    Skipped,
    /// Samples arrive this much after their time.
    Late(Duration),
}

impl Gap {
    /// The part of it between two times.
    pub fn within(self, from: Time, to: Time) -> Option<Gap> {
        Some(Gap { from: self.from.max(from), to: self.to.min(to), ..self }).filter(|part| part.from < part.to)
    }

    /// When a window that this gap spoils will be whole, to follow "until".
    pub(super) fn remedy(&self, window: Duration) -> String {
        if let GapCause::Late(delay) = self.cause {
            return format!(
                "samples arrive sooner, or the window is {} or more",
                delay.times(1.0 / TOLERATED).roughly()
            );
        }
        format!("the window has moved past the gap, by {} if that has ended", self.to + window.times(1.0 - TOLERATED))
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let what = match self.cause {
            GapCause::Down => "the host was down",
            GapCause::Frozen => "the host stood still",
            GapCause::Dropped => "samples were dropped",
            GapCause::Failed => "it could not be read",
            GapCause::Unhealthy => "it was not healthy",
            GapCause::Unanswered => "its answer was empty",
            GapCause::Stale => "it was stale",
            GapCause::Skipped => "no sample came",
            GapCause::Late(delay) => return write!(f, "samples arrive up to {} late", delay.roughly()),
        };
        write!(f, "{what} from {} to {}", self.from, self.to)
    }
}

/// A bounded log of gaps, oldest first.
#[derive(Clone, Debug, Default)]
pub struct Gaps(VecDeque<Gap>);

impl FromIterator<Gap> for Gaps {
    fn from_iter<I: IntoIterator<Item = Gap>>(gaps: I) -> Gaps {
        let mut sorted: Vec<Gap> = gaps.into_iter().collect();
        sorted.sort_by_key(|gap| gap.from);
        let mut log = Gaps::default();
        for gap in sorted {
            log.add(gap);
        }
        log
    }
}

impl Gaps {
    pub fn add(&mut self, gap: Gap) {
        match self.0.back_mut() {
            Some(last) if last.to >= gap.from => last.to = last.to.max(gap.to),
            _ => self.0.push_back(gap),
        }
        if self.0.len() > MOST_LOGGED
            && let Some(oldest) = self.0.pop_front()
        {
            self.0[0].from = oldest.from;
        }
    }

    pub fn after(&self, start: Time) -> impl Iterator<Item = Gap> {
        self.0.iter().rev().take_while(move |gap| gap.to > start).copied()
    }
}

/// How late the samples of a metric have arrived: each delay with when it was seen, the longest and oldest first.
#[derive(Clone, Debug, Default)]
pub struct Lateness(VecDeque<(Duration, Time)>);

impl Lateness {
    pub fn note(&mut self, now: Time, delay: Duration) {
        while self.0.back().is_some_and(|&(earlier, _)| earlier <= delay) {
            self.0.pop_back();
        }
        if self.0.len() < MOST_LOGGED {
            self.0.push_back((delay, now));
        } else if let Some((_, seen)) = self.0.back_mut() {
            *seen = now;
        }
    }

    /// Noting these in their order gives it again.
    pub fn delays(&self) -> impl Iterator<Item = (Duration, Time)> {
        self.0.iter().copied()
    }

    /// The delay that samples may still have. One that was seen counts until another as late could have come, and
    /// for a window after that.
    pub fn expected(&self, now: Time, window: Duration) -> Duration {
        let counts = |&&(delay, seen): &&(Duration, Time)| now < seen + delay.min(LONGEST_DELAY_EXPECTED) + window;
        self.0.iter().find(counts).map_or(Duration::ZERO, |&(delay, _)| delay)
    }
}
