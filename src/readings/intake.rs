//! How samples and answers get into the store, and what is turned away.

use super::backfill::PastAnswers;
use super::{Past, SampleStore};
use crate::evidence::{Gap, GapCause, Unknown};
use crate::metrics::{Columns, Labels, Marker, Name, Point, Sample};
use crate::policy::Feed;
use crate::time::{Duration, Time};

/// How far ahead of the clock a sample may be dated.
pub const FUTURE_TOLERANCE: Duration = Duration::minutes(10);

#[derive(Clone, Debug)]
pub struct Fetched {
    pub feed: Feed,
    /// When it was asked.
    pub time: Time,
    /// If the result is not one answer, but all those of a query in a stretch of the past, with the ends of its series.
    pub past: Option<Past>,
    pub result: Result<Columns, String>,
}

/// Counts of what was let go, by reason.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Drops {
    pub unread: u64,
    pub future: u64,
    pub series_limit: u64,
    pub sample_limit: u64,
    pub ttl: u64,
    pub queue_full: u64,
    pub native_histogram: u64,
    pub replica: u64,
}

impl Drops {
    pub fn by_reason(&self) -> [(&'static str, u64); 8] {
        let Drops { unread, future, series_limit, sample_limit, ttl, queue_full, native_histogram, replica } = *self;
        [
            ("unread", unread),
            ("future", future),
            ("series_limit", series_limit),
            ("sample_limit", sample_limit),
            ("ttl", ttl),
            ("queue_full", queue_full),
            ("native_histogram", native_histogram),
            ("replica", replica),
        ]
    }
}

impl SampleStore {
    /// Notes that samples were dropped on their way here.
    pub fn lose(&mut self, now: Time, metrics: &[Name]) {
        for slot in self.slots.iter_mut().filter(|slot| metrics.contains(&slot.name)) {
            slot.lose(now);
        }
    }

    /// Notes that the host took in nothing for a time.
    pub fn stood_still(&mut self, from: Time, to: Time) {
        self.frozen.add(Gap { from, to, cause: GapCause::Frozen });
    }

    pub fn push(&mut self, now: Time, samples: &[Sample]) {
        for run in Sample::runs(samples) {
            let position = self.routes.get(&run[0].metric).copied();
            if let Some(slot) = position.map(|position| &mut self.slots[position]) {
                slot.is_pushed = true;
                self.has_reports = true;
                // In a replay, the answers to a query come this way.
                slot.end_empty_answers(run[0].time);
            }
            self.insert(now, position, run.iter().map(|sample| (&sample.labels, sample.point())));
        }
    }

    fn insert<'a>(&mut self, now: Time, position: Option<usize>, samples: impl Iterator<Item = (&'a Labels, Point)>) {
        let Some(slot) = position.map(|position| &mut self.slots[position]) else {
            self.drops.unread += samples.count() as u64;
            return;
        };
        let history = &mut slot.history;
        let others = self.series.saturating_sub(history.series_count());
        let mut oldest = now;
        let latest = now + FUTURE_TOLERANCE;
        for (labels, point @ Point { time, value }) in samples {
            if time > latest {
                self.drops.future += 1;
                continue;
            }
            match point.marker() {
                Some(Marker::Ended) => {
                    if let Some(series) = history.get_mut(labels) {
                        series.stop_awaiting(time);
                        series.mark(time, Marker::Ended, None);
                    }
                }
                Some(Marker::Failed | Marker::Idle | Marker::Awaited) => {
                    if let Some(series) = history.get_mut(labels) {
                        series.mark(time, Marker::Failed, Some(&Unknown::Unscraped(time)));
                    }
                }
                None if others + history.series_count() >= self.budget && history.get(labels).is_none() => {
                    self.drops.series_limit += 1;
                    slot.refused = Some(now);
                }
                None => {
                    // The 0 that a counter starts from is dated back, which says nothing of how late samples come.
                    if time < oldest && (value != 0.0 || history.get(labels).is_some()) {
                        oldest = time;
                    }
                    let has_room = history.insert(now, labels, point, &mut self.interner);
                    self.drops.sample_limit += u64::from(!has_room);
                }
            }
        }
        self.series = others + history.series_count();
        slot.arrived = Some(now);
        if self.is_live {
            slot.lateness.note(now, now - oldest);
        }
    }

    /// Takes the outcome of a scrape or query.
    pub fn fetched(&mut self, now: Time, Fetched { feed, time, past, result }: &Fetched) {
        if let Some(past) = past {
            // A past that cannot be had says nothing of the present.
            if let Ok(samples) = result {
                self.pasts.insert(feed.clone(), PastAnswers::new(now, *past, samples));
            }
            return;
        }
        let query = self.queries.get(feed).copied();
        match result {
            Ok(samples) => self.take_answer(now, feed, query, *time, samples),
            Err(reason) => {
                let Some((why, hidden)) = self.feeds.fail(feed, *time, reason) else { return };
                for (metric, labels) in hidden {
                    let position = query.or_else(|| self.routes.get(metric).copied());
                    if let Some(series) = position.and_then(|position| self.slots[position].history.get_mut(labels)) {
                        series.cut_off(now, *time, Marker::Failed, Some(&why));
                    }
                }
            }
        }
    }

    fn take_answer(&mut self, now: Time, feed: &Feed, query: Option<usize>, time: Time, samples: &Columns) {
        let Some(answer) = self.feeds.answer(feed, time, samples) else { return };
        if let Some(position) = query
            && !samples.is_empty()
            && !answer.is_first_of_all()
        {
            self.slots[position].end_empty_answers(now);
        }
        self.has_reports |= query.is_some() && !answer.is_as_before;
        self.end(now, query, &answer.ended);
        for column in &samples.0 {
            let position = query.or_else(|| self.routes.get(&column.metric).copied());
            // A page whose next fetch is some way off does not yet supply a metric that an edit has just begun to read.
            if let Some(slot) = position.map(|position| &mut self.slots[position])
                && answer.is_first_since(slot.wanted_since)
            {
                slot.history.begin(time);
            }
            self.insert(now, position, column.iter());
            let Some((position, since)) = position.zip(answer.failed_since) else { continue };
            for labels in column.labels.iter() {
                if let Some(series) = self.slots[position].history.get_mut(labels) {
                    series.recover(since);
                }
            }
        }
    }

    /// Ends series that a feed no longer has.
    pub(super) fn end(&mut self, now: Time, query: Option<usize>, ended: &[(Name, Labels)]) {
        for (metric, labels) in ended {
            let position = query.or_else(|| self.routes.get(metric).copied());
            if let Some(series) = position.and_then(|position| self.slots[position].history.get_mut(labels)) {
                series.end(now);
            }
        }
    }
}
