//! The recent entries of one label set.

use std::collections::VecDeque;
use std::sync::Arc;

use super::pieces::{SAVES_PER_WINDOW, SavedSeries};
use crate::evidence::{Partial, Unknown, Value};
use crate::metrics::{Labels, Marker, Name, Point};
use crate::time::{Duration, Time};

#[derive(Clone, Debug)]
pub struct Series {
    /// In order of time.
    points: VecDeque<Point>,
    /// When it first reported, or [`Time::MIN`] if that was in the first round.
    joined: Time,
    /// Most series are plain samples from a healthy source, and need none.
    notes: Option<Box<Notes>>,
    stored: Stored,
}

/// How a series stands to what has been saved of it.
#[derive(Clone, Copy, Debug, Default)]
struct Stored {
    /// So many of its first points are as they were saved. They never end amid the points of one time.
    unchanged: u32,
    has_changed: bool,
    /// After so many more saves, it is written whole again.
    saves_left: u8,
}

#[derive(Clone, Debug, Default)]
struct Notes {
    /// The reason for its latest marker.
    fault: Option<Unknown>,
    /// For each kind of leeway, the latest sample that had it.
    partials: Vec<(Time, Arc<Partial>)>,
    /// The time of the newest sample that there was no room for.
    overflowed: Option<Time>,
    /// The targets whose reduces account for its silence.
    removed_by: Vec<Name>,
    computed: Option<Computed>,
}

/// What a series of a defined metric has besides its samples.
#[derive(Clone, Copy, Debug)]
pub struct Computed {
    /// The last tick that gave it a result.
    pub at: Time,
    /// The time of the newest sample that went into it, and the first tick that had that.
    pub newest_input: Option<(Time, Time)>,
}

impl Series {
    pub const MOST_POINTS: usize = 1_000_000;

    pub(super) fn new(joined: Option<Time>) -> Series {
        Series { points: VecDeque::new(), joined: joined.unwrap_or(Time::MIN), notes: None, stored: Stored::default() }
    }

    /// Files a point by its time. Returns false if the oldest had to go to make room.
    pub(super) fn insert(&mut self, point: Point, keep_equal_times: bool) -> bool {
        if self.points.len() == self.points.capacity() {
            // A window settles at one size, so doubling would waste up to half of it for good.
            self.points.reserve_exact(self.points.len() / 4 + 2);
        }
        if self.points.back().is_none_or(|newest| newest.time < point.time) {
            self.points.push_back(point);
            self.stored.has_changed = true;
            if let Some(notes) = &mut self.notes {
                notes.removed_by.clear();
            }
        } else {
            self.note_change(point.time);
            let after = self.count_until(point.time);
            match after.checked_sub(1).and_then(|index| self.points.get_mut(index)) {
                Some(twin) if twin.time == point.time && (!keep_equal_times || twin.marker().is_some()) => {
                    *twin = point;
                }
                Some(_) | None => self.points.insert(after, point),
            }
        }
        if self.points.len() > Series::MOST_POINTS {
            self.notes().overflowed = self.points.front().map(|lost| lost.time);
            self.drop_oldest(1);
            return false;
        }
        true
    }

    /// Notes that its entries from `time` on differ from those that were saved.
    fn note_change(&mut self, time: Time) {
        let earlier = self.points.partition_point(|point| point.time < time);
        self.stored.unchanged = self.stored.unchanged.min(earlier as u32);
        self.stored.has_changed = true;
    }

    fn drop_oldest(&mut self, count: usize) {
        self.points.drain(..count);
        self.stored.unchanged = self.stored.unchanged.saturating_sub(count as u32);
    }

    pub(super) fn clear(&mut self) {
        self.truncate(0);
    }

    /// Keeps the first `count` entries.
    fn truncate(&mut self, count: usize) {
        if let Some(first_dropped) = self.points.get(count) {
            self.note_change(first_dropped.time);
            self.points.truncate(count);
        }
    }

    /// Puts a marker at `time`, or after the sample of that time. Where it already holds, nothing changes.
    pub(super) fn mark(&mut self, time: Time, marker: Marker, fault: Option<&Unknown>) {
        if self.newest(time).and_then(Point::marker) != Some(marker) {
            self.insert(Point::marking(time, marker), true);
        }
        if let Some(fault) = fault {
            self.notes().fault = Some(fault.clone());
        }
    }

    /// Any sample shows that a series is back after a restart, even one that is stamped before it. A later one leaves
    /// the marker as the start of its gap, unless a sample from before the restart shows where that begins.
    pub(super) fn stop_awaiting(&mut self, sampled: Time) {
        let Some(newest) = self.points.back().filter(|newest| newest.marker() == Some(Marker::Awaited)) else { return };
        let follows_a_sample = self.points.iter().nth_back(1).is_some_and(|before| before.marker().is_none());
        if newest.time >= sampled || follows_a_sample {
            self.truncate(self.points.len() - 1);
        }
    }

    /// Makes a marker hold from `now` at the latest, whatever times its page gave the samples.
    pub(super) fn cut_off(&mut self, now: Time, from: Time, marker: Marker, fault: Option<&Unknown>) {
        self.truncate(self.count_until(now));
        let after_newest = self.points.back().map_or(Time::MIN, |newest| newest.time + Duration::MICROSECOND);
        self.mark(from.max(after_newest).min(now), marker, fault);
    }

    /// Ends it with its last sample. If it could not be read after that, it may have gone on until now.
    pub(super) fn end(&mut self, now: Time) {
        let has_failed = self.newest(now).is_some_and(|newest| newest.marker() == Some(Marker::Failed));
        self.cut_off(now, if has_failed { now } else { Time::MIN }, Marker::Ended, None);
    }

    /// Notes that it was not fetched from `since` until the sample that it has just been given.
    pub(super) fn recover(&mut self, since: Time) {
        if self.points.back().is_some_and(|newest| newest.marker() == Some(Marker::Failed)) {
            self.truncate(self.points.len() - 1);
        }
        if self.points.back().is_some_and(|newest| newest.time > since) {
            self.mark(since, Marker::Failed, None);
        }
    }

    /// Records the result of a defined metric.
    pub(super) fn record(&mut self, now: Time, result: &Result<Value, Unknown>) {
        let mut newest_input = self.computed().and_then(|computed| computed.newest_input);
        match result {
            Ok(Value { number, from }) => {
                self.insert(Point::sample(now, *number), false);
                if newest_input.is_none_or(|(newest, _)| newest != from.newest) {
                    newest_input = Some((from.newest, now));
                }
                if let Some(partial) = &from.partial {
                    self.note_partial(now, partial);
                }
            }
            Err(why) => self.mark(now, if why.is_idle() { Marker::Idle } else { Marker::Failed }, Some(why)),
        }
        self.notes().computed = Some(Computed { at: now, newest_input });
    }

    fn note_partial(&mut self, time: Time, partial: &Arc<Partial>) {
        let partials = &mut self.notes().partials;
        let is_alike = |other: &Partial| other.leeway.unbounded() == partial.leeway.unbounded();
        partials.retain(|(noted, other)| *noted > time || !is_alike(other));
        if !partials.iter().any(|(_, other)| is_alike(other)) {
            partials.insert(partials.partition_point(|(noted, _)| *noted <= time), (time, partial.clone()));
        }
    }

    /// Takes the entries in (`from`, `to`] of its `past`, but for those that repeat one of its own samples, which come
    /// `every` so often. Returns whether its own entries say how it stood at `to`; that stays as it was.
    pub(super) fn fill(&mut self, past: &Series, (from, to): (Time, Time), every: Duration) -> bool {
        let at_end = self.newest(to);
        let newest_sample = self.points.back().filter(|newest| newest.marker().is_none());
        let last = newest_sample.map_or(to, |newest| to.min(newest.time - Duration::MICROSECOND));
        let near = every.times(0.5);
        let is_repeat = |entry: &Point| self.window(entry.time - near, entry.time + near).next().is_some();
        let mut points: Vec<Point> = past.entries(from, last, 0).filter(|entry| !is_repeat(entry)).collect();

        // One merge, since inserting each would move all later entries.
        self.note_change(from);
        points.extend(self.points.drain(..));
        points.sort_by_key(|point| point.time);
        self.points = points.into();
        for (time, partial) in past.notes.iter().flat_map(|notes| &notes.partials).filter(|(time, _)| *time > from) {
            self.note_partial(to.min(*time), partial);
        }
        if let Some(marker) = at_end.and_then(Point::marker) {
            self.mark(to, marker, None);
        }
        at_end.is_some()
    }

    /// Drops the points up to `horizon`, but for the `spared` newest of them. What a tick at `now` sees last stays.
    pub(super) fn trim(&mut self, horizon: Time, spared: usize, now: Time) {
        while self.points.get(spared).is_some_and(|point| point.time <= horizon)
            && self.points.get(1).is_some_and(|second| second.time <= now)
        {
            self.points.pop_front();
            self.stored.unchanged = self.stored.unchanged.saturating_sub(1);
        }
    }

    /// Keeps only how it left, for a series that no window reaches any more.
    pub(super) fn retire(&mut self) {
        self.drop_oldest(self.points.len().saturating_sub(1));
        self.points.shrink_to_fit();
    }

    /// Frees the notes of a fault that is over.
    pub(super) fn tidy(&mut self, horizon: Time) {
        let has_value = self.points.back().is_some_and(|newest| newest.marker().is_none());
        self.notes.take_if(|notes| {
            has_value && notes.computed.is_none() && notes.removed_by.is_empty() && notes.overflowed <= Some(horizon)
        });
    }

    pub(super) fn set_joined(&mut self, time: Time) {
        self.joined = time;
        self.stored.has_changed = true;
    }

    pub(super) fn set_removed_by(&mut self, targets: Vec<Name>) {
        if !targets.is_empty() {
            self.notes().removed_by = targets;
        }
    }

    /// What the next save has to write of it: all if it is its turn, or else what has changed.
    pub(super) fn save(&mut self, labels: &Labels) -> Option<SavedSeries> {
        let Some(saves_left) = self.stored.saves_left.checked_sub(1) else {
            return Some(self.save_whole(labels, SAVES_PER_WINDOW - 1));
        };
        self.stored.saves_left = saves_left;
        self.save_if_changed(labels)
    }

    pub(super) fn save_if_changed(&mut self, labels: &Labels) -> Option<SavedSeries> {
        if !self.stored.has_changed {
            return None;
        }
        Some(self.save_changes(labels))
    }

    pub(super) fn save_whole(&mut self, labels: &Labels, saves_left: u8) -> SavedSeries {
        self.stored = Stored { unchanged: 0, has_changed: true, saves_left };
        self.save_changes(labels)
    }

    fn save_changes(&mut self, labels: &Labels) -> SavedSeries {
        let unchanged = self.points.len().min(self.stored.unchanged as usize);
        self.stored.unchanged = self.points.len() as u32;
        self.stored.has_changed = false;
        SavedSeries {
            labels: labels.clone(),
            unchanged_until: self.points.range(..unchanged).next_back().map(|point| point.time),
            points: self.points.range(unchanged..).copied().collect(),
            joined: self.joined(),
            overflowed: self.overflowed(),
            partials: self.notes.as_ref().map_or(Vec::new(), |notes| notes.partials.clone()),
            newest_input: self.computed().and_then(|computed| computed.newest_input),
        }
    }

    /// Replaces its entries with those that were saved, in the order of the saves, up to the time `latest`.
    pub(super) fn restore(&mut self, parts: &[&SavedSeries], latest: Time) {
        self.clear();
        for part in parts {
            if let Some(until) = part.unchanged_until {
                self.truncate(self.count_until(until));
            }
            for &point in part.points.iter().filter(|point| point.time <= latest) {
                self.insert(point, true);
            }
        }
        if let Some(last) = parts.last().filter(|last| last.overflowed.is_some() || !last.partials.is_empty()) {
            let notes = self.notes();
            notes.overflowed = notes.overflowed.max(last.overflowed.map(|time| time.min(latest)));
            notes.partials = last.partials.iter().map(|(time, partial)| (latest.min(*time), partial.clone())).collect();
        }
    }

    /// Makes it a series of a defined metric again, which was last computed `at` that time.
    pub(super) fn resume_computing(&mut self, at: Time, newest_input: Option<(Time, Time)>) {
        self.notes().computed = Some(Computed { at, newest_input });
    }

    pub(super) fn note_removal(&mut self, target: Name) {
        self.notes().removed_by.push(target);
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

    /// The newest entry that a tick at `now` sees.
    pub fn newest(&self, now: Time) -> Option<Point> {
        self.points.get(self.count_until(now).checked_sub(1)?).copied()
    }

    /// The entries in (`start`, `end`], and so many from `before`.
    pub fn entries(&self, start: Time, end: Time, before: usize) -> impl DoubleEndedIterator<Item = Point> + Clone {
        let end = self.count_until(end);
        // Trimming leaves few points before the window, unless another reader has a longer one.
        let first = self.points.iter().take(before + 3).position(|point| point.time > start);
        let first = first.unwrap_or_else(|| self.count_until(start));
        self.points.range(first.min(end).saturating_sub(before)..end).copied()
    }

    /// The finite samples in (`start`, `end`].
    pub fn window(&self, start: Time, end: Time) -> impl DoubleEndedIterator<Item = Point> + Clone {
        self.entries(start, end, 0).filter(|point| point.value.is_finite())
    }

    /// The time of the newest sample that a tick at `now` sees.
    pub fn heard(&self, now: Time) -> Option<Time> {
        let mut entries = self.points.range(..self.count_until(now));
        entries.rfind(|point| point.marker().is_none()).map(|point| point.time)
    }

    pub fn has_ended(&self, now: Time) -> bool {
        self.newest(now).is_none_or(|newest| newest.marker() == Some(Marker::Ended))
    }

    pub fn joined(&self) -> Option<Time> {
        Some(self.joined).filter(|&joined| joined > Time::MIN)
    }

    /// Why it has no value at `now`, if its source or its computation has said so.
    pub fn fault(&self, now: Time) -> Option<&Unknown> {
        let is_marked = matches!(self.newest(now)?.marker()?, Marker::Failed | Marker::Idle);
        self.notes.as_ref().filter(|_| is_marked)?.fault.as_ref()
    }

    pub fn computed(&self) -> Option<Computed> {
        self.notes.as_ref()?.computed
    }

    /// What its samples after `start` lack.
    pub fn partials_after(&self, start: Time) -> impl Iterator<Item = &Arc<Partial>> {
        let partials = self.notes.iter().flat_map(|notes| notes.partials.iter().rev());
        partials.filter(move |(time, _)| *time > start).map(|(_, partial)| partial)
    }

    pub fn overflowed(&self) -> Option<Time> {
        self.notes.as_ref()?.overflowed
    }

    pub fn removed_by(&self) -> &[Name] {
        self.notes.as_ref().map_or(&[], |notes| &notes.removed_by)
    }
}
