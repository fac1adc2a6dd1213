//! When ticks fall: on multiples of each interval since the Unix epoch, each at most once.

use std::collections::BTreeSet;

use crate::time::{Duration, Time};

/// A tick that cannot run within this time is missed, however long its interval.
const LATEST: Duration = Duration::minutes(1);

pub struct Schedule {
    /// From the shortest.
    intervals: Vec<Duration>,
    /// All ticks up to here have run or were missed. It never goes back, whatever the clock does.
    done: Time,
    next: Time,
}

impl Schedule {
    pub fn starting(first: Time) -> Schedule {
        Schedule { intervals: Vec::new(), done: first - Duration::MICROSECOND, next: Time::MAX }
    }

    pub fn set_intervals(&mut self, intervals: BTreeSet<Duration>) {
        self.intervals = Vec::from_iter(intervals);
        self.plan();
    }

    fn plan(&mut self) {
        self.next = self.intervals.iter().map(|&every| self.done.next(every)).min().unwrap_or(Time::MAX);
    }

    pub fn next(&self) -> Time {
        self.next
    }

    /// Counts the ticks as run, but for the last of each interval before `until`. Returns how many those are.
    pub fn skip(&mut self, until: Time) -> u64 {
        let (Some(&shortest), Some(&longest), done) = (self.intervals.first(), self.intervals.last(), self.done) else {
            return 0;
        };
        self.done = done.max(until - longest - longest);
        self.plan();
        (self.done.floor(shortest) - done.floor(shortest)).count(shortest)
    }

    /// The ticks to run now, in order, and how many were missed. Only the latest of each interval runs.
    pub fn advance(&mut self, now: Time) -> (Vec<Time>, u64) {
        let done = self.done;
        self.done = done.max(now);
        if now < self.next {
            return Default::default();
        }
        self.plan();
        let (mut ticks, mut missed) = (Vec::new(), 0);
        for &every in &self.intervals {
            let latest = now.floor(every);
            let runs = latest > done && now - latest < LATEST;
            if runs {
                ticks.push(latest);
            }
            missed += (latest - done.floor(every)).count(every).saturating_sub(runs.into());
        }
        ticks.sort();
        ticks.dedup();
        (ticks, missed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advance(schedule: &mut Schedule, seconds: f64) -> (Vec<f64>, u64) {
        let (ticks, missed) = schedule.advance(Time::from_seconds(seconds));
        (ticks.into_iter().map(Time::seconds).collect(), missed)
    }

    #[test]
    fn missed_ticks_are_skipped_and_none_repeats() {
        let mut schedule = Schedule::starting(Time::from_seconds(0.0));
        schedule.set_intervals([Duration::seconds(10), Duration::minutes(1)].into());
        assert_eq!(advance(&mut schedule, 0.0), (vec![0.0], 0));
        assert_eq!(advance(&mut schedule, 9.0), (vec![], 0));
        assert_eq!(advance(&mut schedule, 75.0), (vec![60.0, 70.0], 6));
        assert_eq!(advance(&mut schedule, 20.0), (vec![], 0));
        assert_eq!(advance(&mut schedule, 70.0), (vec![], 0));
        assert_eq!(schedule.next(), Time::from_seconds(80.0));
    }

    #[test]
    fn a_long_interval_is_not_made_up_either() {
        let mut schedule = Schedule::starting(Time::from_seconds(1.0));
        schedule.set_intervals([Duration::hours(1)].into());
        assert_eq!(advance(&mut schedule, 5400.0), (vec![], 1));
    }
}
