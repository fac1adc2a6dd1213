//! The recent samples of one label set.

use std::collections::VecDeque;

use super::{Partial, Unknown, Value};
use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub time: Time,
    pub value: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Series {
    /// In order of time. Empty once the series has ended.
    points: VecDeque<Point>,
    /// Most series are plain samples from a healthy source, and need none.
    notes: Option<Box<Notes>>,
}

#[derive(Clone, Debug, Default)]
struct Notes {
    fault: Option<Unknown>,
    newest_input: Option<Time>,
    renewed: Option<Time>,
    last_partial: Option<(Time, Partial)>,
    ended: Option<Time>,
}

impl Series {
    pub const MOST_POINTS: usize = 1_000_000;

    /// Files a point by its time. Returns false if the oldest had to go to make room.
    pub(super) fn insert(&mut self, point: Point, keep_equal_times: bool) -> bool {
        let newest = self.points.back().map(|newest| newest.time);
        if let Some(notes) = &mut self.notes {
            if notes.ended.is_some_and(|ended| point.time < ended) {
                return true;
            }
            if newest <= Some(point.time) {
                notes.fault = None;
            }
        }
        if self.points.len() == self.points.capacity() {
            // A window settles at one size, so doubling would waste up to half of it for good.
            self.points.reserve_exact(self.points.len() / 4 + 2);
        }
        if newest < Some(point.time) {
            self.points.push_back(point);
        } else {
            let after = self.count_until(point.time);
            match after.checked_sub(1).and_then(|index| self.points.get_mut(index)) {
                Some(twin) if twin.time == point.time && !keep_equal_times => *twin = point,
                _ => self.points.insert(after, point),
            }
        }
        if self.points.len() > Series::MOST_POINTS
            && let Some(lost) = self.points.pop_front()
        {
            self.notes().last_partial = Some((lost.time, Partial::Missing));
            return false;
        }
        true
    }

    /// Records the result of a defined metric.
    pub(super) fn record(&mut self, time: Time, result: &Result<Value, Unknown>) {
        let was_known = self.fault().is_none();
        self.insert(Point { time, value: result.as_ref().map_or(f64::NAN, |value| value.number) }, false);
        let notes = self.notes();
        match result {
            Ok(value) => {
                if notes.newest_input.replace(value.from.newest) != Some(value.from.newest) {
                    notes.renewed = Some(time);
                }
                notes.last_partial = value.from.partial.map(|partial| (time, partial)).or(notes.last_partial);
            }
            Err(unknown) => {
                notes.renewed = if was_known { Some(time) } else { notes.renewed };
                notes.fault = Some(unknown.clone());
            }
        }
    }

    /// Drops the points up to `horizon`, but for the newest that is not after `now`.
    pub(super) fn trim(&mut self, horizon: Time, now: Time) {
        while self.points.get(1).is_some_and(|second| second.time <= now) && self.points[0].time <= horizon {
            self.points.pop_front();
        }
    }

    /// Drops all points up to `time`, and refuses such points if they come late.
    pub(super) fn end(&mut self, time: Time) {
        self.points.drain(..self.count_until(time));
        self.points.shrink_to_fit();
        self.notes = Some(Box::new(Notes { ended: Some(time), ..Notes::default() }));
    }

    /// Makes the series unknown until its next sample.
    pub(super) fn fail(&mut self, reason: Unknown) {
        self.notes().fault = Some(reason);
    }

    fn notes(&mut self) -> &mut Notes {
        self.notes.get_or_insert_default()
    }

    fn count_until(&self, time: Time) -> usize {
        match self.points.back() {
            Some(newest) if newest.time > time => self.points.partition_point(|point| point.time <= time),
            _ => self.points.len(),
        }
    }

    /// The newest point that a tick at `now` sees.
    pub fn newest(&self, now: Time) -> Option<Point> {
        self.points.get(self.count_until(now).checked_sub(1)?).copied()
    }

    /// The finite points in (`start`, `end`].
    pub fn window(&self, start: Time, end: Time) -> impl DoubleEndedIterator<Item = Point> + Clone {
        let end = self.count_until(end);
        // Trimming leaves few points before the window, unless another reader has a longer one.
        let before =
            self.points.iter().take(3).position(|point| point.time > start).unwrap_or_else(|| self.count_until(start));
        self.points.range(before.min(end)..end).copied().filter(|point| point.value.is_finite())
    }

    pub fn fault(&self) -> Option<&Unknown> {
        self.notes.as_ref()?.fault.as_ref()
    }

    /// For a defined metric, the time of the newest sample that went into it.
    pub fn newest_input(&self) -> Option<Time> {
        self.notes.as_ref()?.newest_input
    }

    /// For a defined metric, the last tick at which it had a new input, or became unknown.
    pub fn renewed(&self) -> Option<Time> {
        self.notes.as_ref()?.renewed
    }

    pub fn partial_after(&self, start: Time) -> Option<Partial> {
        self.notes.as_ref()?.last_partial.filter(|&(time, _)| time > start).map(|(_, partial)| partial)
    }
}
