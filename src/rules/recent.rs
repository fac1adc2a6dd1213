//! The latest changes of a capacity, which tell what it was a while ago and how much of it has had time to start.

use crate::time::{Duration, Jump, Time};

/// More would take a `startup` or a `per` of hours at a tick of seconds. Beyond it, the oldest two become one.
const MOST_CHANGES: usize = 256;

/// In order of time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RecentChanges(pub Vec<RecentChange>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RecentChange {
    pub time: Time,
    /// The capacity until then.
    pub from: u32,
    /// Whether a shadow made it, and so nothing really changed.
    pub is_proposal: bool,
}

impl RecentChanges {
    /// Keeps only the changes of the last `span`.
    pub fn note(&mut self, change: RecentChange, span: Duration) {
        self.0.retain(|earlier| change.time - earlier.time <= span);
        if self.0.len() >= MOST_CHANGES {
            let oldest = self.0.remove(0);
            self.0[0].from = self.0[0].from.min(oldest.from);
        }
        if span > Duration::ZERO {
            self.0.push(change);
        }
    }

    /// The sizes that the capacity has left after this time.
    pub fn sizes_after(&self, time: Time) -> impl Iterator<Item = u32> {
        self.0.iter().filter(move |change| change.time > time).map(|change| change.from)
    }

    /// The units that have served up to `time`, which is not before the last change. One that is added at `t` serves
    /// after `t + startup`, and one that is taken away stops at once.
    pub fn serving(&self, time: Time, startup: Duration, present: u32) -> u32 {
        self.starting(time, startup).map(|change| change.from).fold(present, u32::min)
    }

    /// The same of the real units beside a shadow.
    pub fn really_serving(&self, time: Time, startup: Duration, real: u32) -> u32 {
        self.starting(time, startup).filter(|change| !change.is_proposal).map(|change| change.from).fold(real, u32::min)
    }

    fn starting(&self, time: Time, startup: Duration) -> impl Iterator<Item = &RecentChange> {
        self.0.iter().filter(move |change| change.time + startup >= time)
    }

    pub(super) fn forget_proposals(&mut self) {
        self.0.retain(|change| !change.is_proposal);
    }

    pub(super) fn jump(&mut self, jump: Jump) {
        for change in &mut self.0 {
            change.time = jump.past(change.time);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(minute: i64) -> Time {
        Time::default() + Duration::minutes(minute)
    }

    #[test]
    fn a_unit_serves_only_after_its_startup_and_stops_at_once() {
        let (mut recent, startup) = (RecentChanges::default(), Duration::minutes(5));
        // From 4 to 10, then to 6, then to 8.
        for (time, from) in [(0, 4), (2, 10), (3, 6)] {
            recent.note(RecentChange { time: minute(time), from, is_proposal: false }, startup);
        }
        let serving = [4, 5, 6, 8, 9].map(|time| recent.serving(minute(time), startup, 8));
        assert_eq!(serving, [4, 4, 6, 6, 8]);
        assert_eq!(recent.sizes_after(minute(0)).collect::<Vec<_>>(), [10, 6]);
    }

    #[test]
    fn it_stays_bounded_without_counting_more_as_serving() {
        let (mut recent, startup) = (RecentChanges::default(), Duration::hours(24));
        for time in 0..1000 {
            recent.note(RecentChange { time: minute(time), from: time as u32 + 1, is_proposal: false }, startup);
        }
        assert_eq!((recent.0.len(), recent.serving(minute(1000), startup, 1001)), (MOST_CHANGES, 1));
    }
}
