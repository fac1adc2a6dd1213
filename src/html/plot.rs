//! A stretch of time as a bounded number of columns. Each keeps the lowest and highest of what fell into it, so a month
//! takes no more room than an hour, and no spike is lost.

use std::collections::BTreeMap;

use crate::policy::EventKind;
use crate::time::{Duration, Time};
use crate::views::Column;

const COLUMNS: usize = 600;

#[derive(Clone)]
pub struct Plot {
    pub from: Time,
    /// The time that a column covers.
    pub step: Duration,
    pub columns: Vec<Column>,
    /// How many decisions fell into a column.
    pub marks: BTreeMap<(usize, EventKind), u64>,
    /// The latest moment, with its time and the longest that it may last.
    open: Option<(Column, Time, Duration)>,
}

impl Plot {
    pub fn new(from: Time, to: Time) -> Plot {
        let step = (to - from).times(1.0 / COLUMNS as f64) + Duration::MICROSECOND;
        Plot { from, step, columns: vec![Column::default(); COLUMNS], marks: BTreeMap::new(), open: None }
    }

    /// Takes moments in order of time. Each holds until the next, but no longer than it `lasts`.
    pub fn note(&mut self, time: Time, lasts: Duration, moment: Column) {
        // The last moment gives up the column that this one begins in, or every step would be drawn as a range.
        self.close(self.from + self.step.times((time - self.from).count(self.step) as f64));
        self.open = Some((moment, time, lasts));
    }

    pub fn mark(&mut self, time: Time, event: EventKind) {
        let column = self.reach(time);
        *self.marks.entry((column, event)).or_default() += 1;
    }

    /// Draws the latest moment up to `now`.
    pub fn close(&mut self, now: Time) {
        let Some((moment, time, lasts)) = self.open.take() else { return };
        let end = (now.min(time + lasts) - Duration::MICROSECOND).max(time);
        if end >= self.from {
            let last = self.reach(end);
            let first = self.reach(time);
            for column in &mut self.columns[first..=last] {
                column.add(&moment);
            }
        }
    }

    /// The column of a time. A replay may run past its end while pools drain, and then the columns grow wider.
    fn reach(&mut self, time: Time) -> usize {
        while (time - self.from).count(self.step) >= COLUMNS as u64 {
            self.step = self.step + self.step;
            let narrow = std::mem::replace(&mut self.columns, vec![Column::default(); COLUMNS]);
            for (index, column) in narrow.iter().enumerate() {
                self.columns[index / 2].add(column);
            }
            for ((index, event), count) in std::mem::take(&mut self.marks) {
                *self.marks.entry((index / 2, event)).or_default() += count;
            }
        }
        (time - self.from).count(self.step) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::Grade;
    use crate::views::kinds::LINES;

    fn at(seconds: u32) -> Time {
        Time::from_seconds(seconds.into())
    }

    #[test]
    fn a_spike_and_a_gap_survive_bucketing_and_running_past_the_end() {
        let mut plot = Plot::new(at(0), at(10_000));
        plot.mark(at(5_000), EventKind::Add);
        for second in 0..50_000 {
            let value = Column::of([Some(if second == 5_000 { 99.0 } else { 1.0 }), None, None, None]);
            plot.note(
                at(second),
                Duration::seconds(1),
                Column { grade: if second == 30_000 { Grade::Unknown } else { Grade::Whole }, ..value },
            );
        }
        let spike = plot.columns.iter().position(|column| column.lines[0] == Some((1.0, 99.0))).unwrap();
        assert_eq!(plot.marks, BTreeMap::from([((spike, EventKind::Add), 1)]));
        assert_eq!(
            (plot.columns.len(), plot.columns.iter().filter(|column| column.grade == Grade::Unknown).count()),
            (COLUMNS, 1)
        );
    }

    #[test]
    fn a_moment_is_not_drawn_over_downtime() {
        let mut plot = Plot::new(at(0), at(600));
        plot.note(at(0), Duration::seconds(60), Column::of([Some(1.0); LINES]));
        plot.close(at(600));
        assert_eq!(plot.columns.iter().filter(|column| column.lines[0].is_some()).count(), 60);
    }
}
