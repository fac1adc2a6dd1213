//! The recent entries of one label set.

use std::ops::Range;
use std::sync::Arc;

use super::pieces::{SAVES_PER_WINDOW, SavedSeries};
use super::points::Points;
use super::slides::{Slides, WindowFunction};
use crate::evidence::{Cadence, Partial, Spacing, Unknown, Value};
use crate::metrics::{Labels, MANY_ENTRIES, Marker, Name, Point, Sampling, Sieve};
use crate::time::{Duration, Time};

#[derive(Clone, Debug)]
pub struct Series {
    /// In order of time.
    points: Points,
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
    /// Once it has had many entries.
    slides: Option<Box<Slides>>,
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
        Series {
            points: Points::default(),
            joined: joined.unwrap_or(Time::MIN),
            notes: None,
            stored: Stored::default(),
        }
    }

    /// Files a point by its time. Returns false if the oldest had to go to make room.
    #[inline]
    pub(super) fn insert(&mut self, point: Point, keep_equal_times: bool) -> bool {
        if self.points.last().is_none_or(|newest| newest.time < point.time) {
            self.points.push(point);
            self.stored.has_changed = true;
            if let Some(notes) = &mut self.notes {
                notes.removed_by.clear();
            }
        } else {
            self.insert_earlier(point, keep_equal_times);
        }
        self.points.len() < MANY_ENTRIES || self.mind_its_length()
    }

    fn insert_earlier(&mut self, point: Point, keep_equal_times: bool) {
        self.note_change(point.time);
        let after = self.count_until(point.time);
        let is_replaced = |twin: &Point| twin.time == point.time && (!keep_equal_times || twin.marker().is_some());
        if self.points[..after].last().is_some_and(is_replaced) {
            self.before_changing(after - 1);
            self.points[after - 1] = point;
        } else {
            self.before_changing(after);
            self.points.insert(after, point);
        }
    }

    /// Returns false if it is too long, and has lost its oldest entry.
    fn mind_its_length(&mut self) -> bool {
        self.notes().slides.get_or_insert_default();
        if self.points.len() <= Series::MOST_POINTS {
            return true;
        }
        self.notes().overflowed = self.points.first().map(|lost| lost.time);
        self.drop_oldest(1);
        false
    }

    /// Notes that its entries from `time` on differ from those that were saved.
    fn note_change(&mut self, time: Time) {
        let earlier = self.points.partition_point(|point| point.time < time);
        self.stored.unchanged = self.stored.unchanged.min(earlier as u32);
        self.stored.has_changed = true;
    }

    #[inline]
    fn slides(&self) -> Option<&Slides> {
        self.notes.as_ref()?.slides.as_deref()
    }

    fn before_changing(&self, position: usize) {
        if let Some(slides) = self.slides() {
            slides.before_changing(&self.points, position);
        }
    }

    #[inline]
    fn drop_oldest(&mut self, count: usize) {
        if let Some(slides) = self.slides().filter(|_| count > 0) {
            slides.before_dropping(&self.points, count);
        }
        self.points.drop_oldest(count);
        self.stored.unchanged = self.stored.unchanged.saturating_sub(count as u32);
    }

    pub(super) fn clear(&mut self) {
        self.truncate(0);
    }

    /// Keeps the first `count` entries.
    fn truncate(&mut self, count: usize) {
        if let Some(first_dropped) = self.points.get(count) {
            self.note_change(first_dropped.time);
            self.before_changing(count);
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
    #[inline]
    pub(super) fn stop_awaiting(&mut self, sampled: Time) {
        let Some(newest) = self.points.last().filter(|newest| newest.marker() == Some(Marker::Awaited)) else { return };
        let follows_a_sample = self.points.iter().nth_back(1).is_some_and(|before| before.marker().is_none());
        if newest.time >= sampled || follows_a_sample {
            self.truncate(self.points.len() - 1);
        }
    }

    /// Makes a marker hold from `now` at the latest, whatever times its page gave the samples.
    pub(super) fn cut_off(&mut self, now: Time, from: Time, marker: Marker, fault: Option<&Unknown>) {
        self.truncate(self.count_until(now));
        let after_newest = self.points.last().map_or(Time::MIN, |newest| newest.time + Duration::MICROSECOND);
        self.mark(from.max(after_newest).min(now), marker, fault);
    }

    /// Ends it with its last sample. If it could not be read after that, it may have gone on until now.
    pub(super) fn end(&mut self, now: Time) {
        let has_failed = self.newest(now).is_some_and(|newest| newest.marker() == Some(Marker::Failed));
        self.cut_off(now, if has_failed { now } else { Time::MIN }, Marker::Ended, None);
    }

    /// Notes that it was not fetched from `since` until the sample that it has just been given.
    pub(super) fn recover(&mut self, since: Time) {
        if self.points.last().is_some_and(|newest| newest.marker() == Some(Marker::Failed)) {
            self.truncate(self.points.len() - 1);
        }
        if self.points.last().is_some_and(|newest| newest.time > since) {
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
        let newest_sample = self.points.last().filter(|newest| newest.marker().is_none());
        let last = newest_sample.map_or(to, |newest| to.min(newest.time - Duration::MICROSECOND));
        let near = every.times(0.5);
        let is_repeat = |entry: &Point| self.window(entry.time - near, entry.time + near).next().is_some();
        let mut points: Vec<Point> = past.entries(from, last, 0).filter(|entry| !is_repeat(entry)).collect();

        // One merge, since inserting each would move all later entries.
        self.note_change(from);
        self.before_changing(0);
        points.extend_from_slice(&self.points);
        points.sort_by_key(|point| point.time);
        self.points = points.into();
        if self.points.len() >= MANY_ENTRIES {
            self.notes().slides.get_or_insert_default();
        }
        for (time, partial) in past.notes.iter().flat_map(|notes| &notes.partials).filter(|(time, _)| *time > from) {
            self.note_partial(to.min(*time), partial);
        }
        if let Some(marker) = at_end.and_then(Point::marker) {
            self.mark(to, marker, None);
        }
        at_end.is_some()
    }

    /// Drops the points up to `horizon`, but for the `spared` newest of them. What a tick at `now` sees last stays.
    #[inline]
    pub(super) fn trim(&mut self, horizon: Time, spared: usize, now: Time) {
        let (points, mut count) = (&*self.points, 0);
        while points.get(count + spared).is_some_and(|point| point.time <= horizon)
            && points.get(count + 1).is_some_and(|next| next.time <= now)
        {
            count += 1;
        }
        self.drop_oldest(count);
    }

    /// Keeps only how it left, for a series that no window reaches any more.
    pub(super) fn retire(&mut self) {
        self.drop_oldest(self.points.len().saturating_sub(1));
        self.points.shrink_to_fit();
    }

    /// Frees the notes of a fault that is over.
    pub(super) fn tidy(&mut self, horizon: Time) {
        let has_value = self.points.last().is_some_and(|newest| newest.marker().is_none());
        let is_plain = has_value && self.points.len() < MANY_ENTRIES;
        self.notes.take_if(|notes| {
            is_plain && notes.computed.is_none() && notes.removed_by.is_empty() && notes.overflowed <= Some(horizon)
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

    pub(super) fn is_saved(&self) -> bool {
        !self.stored.has_changed
    }

    /// Whether all that is not saved repeats the entry before it.
    pub(super) fn only_repeats(&self) -> bool {
        let first = self.points.len().min(self.stored.unchanged as usize).saturating_sub(1);
        let mut values = self.points[first..].iter().map(|point| point.value.to_bits());
        values.next().is_some_and(|first| values.len() > 0 && values.all(|value| value == first))
    }

    fn save_changes(&mut self, labels: &Labels) -> SavedSeries {
        let unchanged = self.points.len().min(self.stored.unchanged as usize);
        self.stored.unchanged = self.points.len() as u32;
        self.stored.has_changed = false;
        SavedSeries {
            labels: labels.clone(),
            unchanged_until: self.points[..unchanged].last().map(|point| point.time),
            points: self.points[unchanged..].to_vec(),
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

    #[inline]
    fn count_until(&self, time: Time) -> usize {
        match self.points.last() {
            Some(newest) if newest.time > time => self.points.partition_point(|point| point.time <= time),
            _ => self.points.len(),
        }
    }

    /// The newest entry that a tick at `now` sees.
    #[inline]
    pub fn newest(&self, now: Time) -> Option<Point> {
        self.points.get(self.count_until(now).checked_sub(1)?).copied()
    }

    #[inline]
    pub(super) fn points(&self) -> &[Point] {
        &self.points
    }

    /// The positions of the entries in (`start`, `end`], and of so many from `before`.
    #[inline]
    pub(super) fn range(&self, start: Time, end: Time, before: usize) -> Range<usize> {
        let end = self.count_until(end);
        // Trimming leaves few points before the window, unless another reader has a longer one.
        let first = self.points.iter().take(before + 4).position(|point| point.time > start);
        let first = first.unwrap_or_else(|| self.count_until(start));
        first.min(end).saturating_sub(before)..end
    }

    /// The entries in (`start`, `end`], and so many from `before`.
    pub fn entries(&self, start: Time, end: Time, before: usize) -> impl DoubleEndedIterator<Item = Point> + Clone {
        self.points[self.range(start, end, before)].iter().copied()
    }

    /// Those among a range of its entries that a function is given.
    pub(super) fn samples(
        &self,
        range: Range<usize>,
        sampling: Sampling,
    ) -> impl DoubleEndedIterator<Item = Point> + Clone {
        let points = &self.points[range];
        (0..points.len()).filter(move |&position| sampling.keeps(points, position)).map(|position| points[position])
    }

    /// A function over a window of some length, if a slide can tell it.
    #[inline]
    pub(super) fn slid_result(&self, of: WindowFunction, range: Range<usize>) -> Option<f64> {
        self.slides().filter(|_| range.len() >= MANY_ENTRIES)?.result(of, &self.points, range)
    }

    pub(super) fn slid_spacing(&self, window: Duration, cadence: Cadence, range: Range<usize>) -> Option<Spacing> {
        self.slides()?.spacing(window, cadence, &self.points, range)
    }

    /// The finite samples in (`start`, `end`].
    pub fn window(&self, start: Time, end: Time) -> impl DoubleEndedIterator<Item = Point> + Clone {
        self.entries(start, end, 0).filter(|point| point.value.is_finite())
    }

    /// The time of the newest sample that a tick at `now` sees.
    #[inline]
    pub fn heard(&self, now: Time) -> Option<Time> {
        let mut entries = self.points[..self.count_until(now)].iter();
        entries.rfind(|point| point.marker().is_none()).map(|point| point.time)
    }

    pub fn has_ended(&self, now: Time) -> bool {
        self.newest(now).is_none_or(|newest| newest.marker() == Some(Marker::Ended))
    }

    #[inline]
    pub fn joined(&self) -> Option<Time> {
        Some(self.joined).filter(|&joined| joined > Time::MIN)
    }

    /// Why it has no value at `now`, if its source or its computation has said so.
    #[inline]
    pub fn fault(&self, now: Time) -> Option<&Unknown> {
        let is_marked = matches!(self.newest(now)?.marker()?, Marker::Failed | Marker::Idle);
        self.notes.as_ref().filter(|_| is_marked)?.fault.as_ref()
    }

    #[inline]
    pub fn computed(&self) -> Option<Computed> {
        self.notes.as_ref()?.computed
    }

    /// What its samples after `start` lack.
    pub fn partials_after(&self, start: Time) -> impl Iterator<Item = &Arc<Partial>> {
        let partials = self.notes.iter().flat_map(|notes| notes.partials.iter().rev());
        partials.filter(move |(time, _)| *time > start).map(|(_, partial)| partial)
    }

    #[inline]
    pub fn overflowed(&self) -> Option<Time> {
        self.notes.as_ref()?.overflowed
    }

    /// Whether its samples after `start` are all that there is to know of it.
    #[inline]
    pub(super) fn is_plain(&self, start: Time) -> bool {
        self.notes.as_ref().is_none_or(|notes| {
            notes.overflowed <= Some(start) && notes.partials.last().is_none_or(|(time, _)| *time <= start)
        })
    }

    pub fn removed_by(&self) -> &[Name] {
        self.notes.as_ref().map_or(&[], |notes| &notes.removed_by)
    }
}
