//! How much of its time a window lacks, and whether that makes its function partial.

use std::sync::Arc;

use super::pace::usual_interval;
use super::{Gap, GapCause, Lack, Leeway, Partial, Spacing};
use crate::metrics::{Counter, Labels, Link, MANY_ENTRIES, Marker, Name, Point, Synthesis};
use crate::time::{Duration, Time};

/// The part of a window that may be missing.
pub const TOLERATED: f64 = 0.1;
/// A series has skipped samples after so many of its usual intervals.
pub(super) const SKIPPED_AFTER: f64 = 3.0;
/// So many entries are enough to tell the usual interval.
const ENTRIES_FOR_A_PACE: usize = 8;

/// The window of one reading at one tick.
pub struct Window {
    metric: Name,
    start: Time,
    end: Time,
    /// How much of it may be missing.
    tolerated: Duration,
    leeway: Leeway,
    cadence: Cadence,
    /// The gaps that all series have, and what comes of those alone.
    shared: Vec<Gap>,
    verdict: Option<Arc<Partial>>,
}

/// How the samples of a reading are meant to come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cadence {
    pub max_age: Option<Duration>,
    /// Between events there is nothing to miss.
    pub are_events: bool,
    /// How late samples arrive.
    pub delay: Duration,
    pub function: Option<Synthesis>,
}

impl Cadence {
    /// How many entries from before the window a function needs in order to see its gaps.
    #[inline]
    pub fn entries_before(function: Option<Synthesis>) -> usize {
        match function {
            Some(Synthesis::Last) => 0,
            // Even a window that is all gap must be able to tell the usual interval.
            Some(function) if function.accumulates() => ENTRIES_FOR_A_PACE,
            Some(_) | None => 1,
        }
    }

    /// Whether each sample that is skipped lowers the result.
    #[inline]
    pub(super) fn minds_skips(&self) -> bool {
        !self.are_events && self.function.is_some_and(Synthesis::accumulates)
    }

    /// Whether a series with these entries should have sent more by `now`, at the pace of its last few.
    pub fn is_overdue(entries: impl DoubleEndedIterator<Item = Point>, now: Time) -> bool {
        let newest_first: Vec<Point> = entries.rev().take(ENTRIES_FOR_A_PACE).collect();
        let silence = newest_first.first().map(|newest| now - newest.time);
        let links = newest_first.windows(2).map(|pair| Link { position: 0, from: pair[1], to: Some(pair[0]) });
        usual_interval(links).is_some_and(|usual| silence > Some(usual.times(SKIPPED_AFTER)))
    }
}

impl Window {
    pub fn new(
        metric: &Name,
        (start, end): (Time, Time),
        collected_since: Time,
        cadence: Cadence,
        shared: Vec<Gap>,
    ) -> Window {
        let leeway = Leeway::of_function(cadence.function);
        let tolerated = (end - start).times(TOLERATED);
        let mut window =
            Window { metric: metric.clone(), start, end, tolerated, leeway, cadence, shared, verdict: None };
        window.verdict = if start < collected_since {
            let lack = Lack::Uncollected { metric: metric.clone(), window: end - start, since: collected_since };
            Some(Partial::new(lack, leeway))
        } else if window.shared.is_empty() {
            None
        } else {
            window.weigh(Labels::none(), window.shared.clone())
        };
        window
    }

    /// For a value that stands in where there is no series.
    pub fn judge_vacancy(&self, mut gaps: Vec<Gap>) -> Option<Arc<Partial>> {
        gaps.extend(self.on_its_way(Time::MIN));
        self.judge_gaps(&Labels::default(), gaps)
    }

    /// What one series lacks until `end`, besides the `gaps` that are known of it. Its entries begin with those
    /// [before the window](Cadence::entries_before). If they are many, `slide` may know their spacing.
    #[inline]
    pub fn judge(
        &self,
        labels: &Labels,
        entries: &[Point],
        end: Time,
        mut gaps: Vec<Gap>,
        slide: impl FnOnce(Cadence) -> Option<Spacing>,
    ) -> Option<Arc<Partial>> {
        let are_many = entries.len() >= MANY_ENTRIES;
        if self.verdict.is_none() && (are_many || !self.is_plainly_whole(entries, end, Duration::ZERO)) {
            let known = if are_many { slide(self.cadence) } else { None };
            self.find_gaps(known.unwrap_or_else(|| Spacing::of(entries, self.cadence)), end, &mut gaps);
        }
        self.judge_gaps(labels, gaps)
    }

    /// Whether a quick look shows that a series lacks nothing, has only numbers, and has them `least_apart` or more.
    #[inline]
    pub fn is_whole(&self, entries: &[Point], least_apart: Option<Duration>) -> bool {
        self.verdict.is_none()
            && entries.len() < MANY_ENTRIES
            && self.is_plainly_whole(entries, self.end, least_apart.unwrap_or_default())
    }

    #[inline]
    fn judge_gaps(&self, labels: &Labels, mut gaps: Vec<Gap>) -> Option<Arc<Partial>> {
        if self.verdict.is_some() || gaps.is_empty() {
            return self.verdict.clone();
        }
        gaps.extend(&self.shared);
        self.weigh(labels, gaps)
    }

    /// One quick pass clears the usual series: even samples that are on time.
    #[inline]
    fn is_plainly_whole(&self, entries: &[Point], end: Time, least_apart: Duration) -> bool {
        let Some((first, later)) = entries.split_first() else { return true };
        let reads_a_counter = self.cadence.function.is_some_and(Synthesis::reads_a_counter);
        let is_sample = |value: f64| value.is_finite() & (Counter::takes(value) | !reads_a_counter);
        let (mut last, mut all_are_samples) = (first.time.micros(), is_sample(first.value));
        let (mut shortest, mut longest) = (i64::MAX, 0);
        for Point { time, value } in later {
            let interval = time.micros() - last;
            shortest = shortest.min(interval);
            longest = longest.max(interval);
            last = time.micros();
            all_are_samples &= is_sample(*value);
        }
        let silence = end - Time::from_micros(last);
        let [shortest, longest] = [shortest, longest].map(Duration::from_micros);
        let longest = longest.max(silence);
        all_are_samples
            && shortest >= least_apart
            && self.cadence.max_age.is_none_or(|max_age| longest <= max_age)
            && (!self.cadence.minds_skips() || longest <= shortest.times(SKIPPED_AFTER))
            && self.cadence.delay.min(silence) <= self.tolerated
    }

    fn find_gaps(&self, Spacing { usual, suspects }: Spacing, end: Time, gaps: &mut Vec<Gap>) {
        for Link { from, to, .. } in &suspects {
            gaps.extend(self.gap_after(*from, to.map_or(end, |next| next.time), usual));
        }
        if let Some(Link { from: newest, .. }) = suspects.last()
            && newest.marker() != Some(Marker::Ended)
        {
            gaps.extend(self.on_its_way(newest.time + usual.unwrap_or_default()));
        }
    }

    fn gap_after(&self, entry: Point, next: Time, usual: Option<Duration>) -> Option<Gap> {
        let gap = |from, cause| Some(Gap { from, to: next, cause }).filter(|gap| gap.from < gap.to);
        let has_skipped = usual.is_some_and(|usual| next - entry.time > usual.times(SKIPPED_AFTER));
        match entry.marker() {
            Some(Marker::Ended | Marker::Idle) => None,
            Some(Marker::Awaited) if self.cadence.are_events => None,
            Some(Marker::Awaited) => gap(entry.time, GapCause::Skipped),
            Some(Marker::Failed) => gap(entry.time, GapCause::Failed),
            None if has_skipped && self.cadence.minds_skips() => gap(entry.time, GapCause::Skipped),
            None => gap(entry.time + self.cadence.max_age?, GapCause::Stale),
        }
    }

    /// The end of the window, whose samples have yet to arrive. The next was `due` at this time.
    fn on_its_way(&self, due: Time) -> Option<Gap> {
        let delay = self.cadence.delay;
        Some(Gap { from: due.max(self.end - delay), to: self.end, cause: GapCause::Late(delay) })
            .filter(|gap| gap.from < gap.to)
    }

    fn weigh(&self, labels: &Labels, mut gaps: Vec<Gap>) -> Option<Arc<Partial>> {
        gaps.retain(|gap| gap.to > self.start);
        gaps.sort_by_key(|gap| gap.from);
        let (mut total, mut counted_until) = (Duration::ZERO, self.start);
        for gap in &gaps {
            let to = gap.to.min(self.end);
            total = total + (to - gap.from.max(counted_until));
            counted_until = counted_until.max(to);
        }
        let window = self.end - self.start;
        if total <= self.tolerated {
            return None;
        }
        // Of those that end last, the longest. A slight delay always ends last, and is not what has to pass.
        let matters = |gap: &Gap| !matches!(gap.cause, GapCause::Late(delay) if delay <= self.tolerated);
        let last = *gaps.iter().rev().max_by_key(|gap| (matters(gap), gap.to))?;
        let lack = Lack::Gaps { metric: self.metric.clone(), labels: labels.clone(), window, total, last };
        Some(Partial::new(lack, self.leeway))
    }
}
