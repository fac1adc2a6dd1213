//! All series of one metric, and which of them each reading selects.

use std::sync::LazyLock;

use smallvec::SmallVec;

use super::Series;
use super::pieces::{SAVES_PER_WINDOW, SavedSeries};
use crate::evidence::{Rounds, Table, Unknown, Value, Whereabouts};
use crate::metrics::{Interner, Labels, Marker, OrderedMap, OrderedSet, Point, Selector, SelectorIndex};
use crate::time::{Duration, Time};

/// So many series that are over can be remembered in any case, and more where more have been there at once.
const FEWEST_REMEMBERED: usize = 10_000;

/// How much of a metric its readers need.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Retention {
    /// How far back samples are read. The newest is always kept.
    pub window: Duration,
    /// The shortest of the windows on it that take long to fill.
    pub shortest_long: Option<Duration>,
    /// How many entries are read from before that.
    pub before: usize,
    /// How long a silent series counts as missing.
    pub silence: Duration,
    /// Whether samples are occurrences, of which several may have one time.
    pub events: bool,
    /// Whether it is a query whose series also end when their exporter is broken. One that has ended then differs
    /// from one that never was.
    pub distrusts_ends: bool,
}

/// The series that one reading selects. A series is matched and grouped once, when it appears.
#[derive(Clone, Debug)]
pub struct Selection {
    selector: Selector,
    /// Positions in the history and among the groups. Many a reading selects only one series.
    members: SmallVec<[(u32, u32); 2]>,
    grouping: Option<Box<Grouping>>,
}

#[derive(Clone, Debug)]
struct Grouping {
    by: Vec<String>,
    groups: OrderedSet<Labels>,
}

impl Selection {
    pub fn new(selector: Selector, by: Option<Vec<String>>) -> Selection {
        let grouping = by.map(|by| Box::new(Grouping { by, groups: OrderedSet::default() }));
        Selection { selector, members: SmallVec::new(), grouping }
    }

    fn offer(&mut self, position: usize, labels: &Labels) {
        if self.selector.matches(labels) {
            let group = self.grouping.as_mut().map_or(0, |own| own.groups.insert_full(labels.keep(&own.by)).0);
            self.members.push((position as u32, group as u32));
        }
    }
}

/// A series that no reader needs any more. The least is the first to go, so no churn pushes out a silent one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Over {
    is_silent: bool,
    since: Time,
    position: usize,
}

#[derive(Clone, Debug)]
pub struct History {
    series: OrderedMap<Labels, Series>,
    /// Series mostly come in the order of the last time, so this one is tried before any is looked up.
    expected: usize,
    selections: Vec<Selection>,
    index: SelectorIndex,
    retention: Retention,
    /// No sample after this time has been let go too early.
    kept_since: Time,
    rounds: Rounds,
    /// At the last sweep: how many series were over and only remembered, and the most that have been there besides.
    remembered: usize,
    peak: usize,
}

impl History {
    pub fn new(now: Time, retention: Retention) -> History {
        History {
            series: OrderedMap::default(),
            expected: 0,
            selections: Vec::new(),
            index: SelectorIndex::default(),
            retention,
            kept_since: now,
            rounds: Rounds::default(),
            remembered: 0,
            peak: 0,
        }
    }

    /// Replaces the readers and keeps the samples.
    pub fn serve(&mut self, now: Time, retention: Retention, selections: Vec<Selection>) {
        self.set_retention(now, retention);
        self.selections = selections;
        self.index = SelectorIndex::of(self.selections.iter().map(|selection| &selection.selector));
        self.reselect();
    }

    pub fn set_retention(&mut self, now: Time, retention: Retention) {
        if retention.window > self.retention.window {
            self.kept_since = self.kept_since.max(now - self.retention.window);
        }
        self.retention = retention;
    }

    fn reselect(&mut self) {
        for selection in &mut self.selections {
            selection.members.clear();
            if let Some(grouping) = &mut selection.grouping {
                grouping.groups.clear();
            }
        }
        for position in 0..self.series.len() {
            self.select(position);
        }
    }

    fn select(&mut self, position: usize) {
        let Some((labels, _)) = self.series.get_index(position) else { return };
        for index in self.index.candidates(labels) {
            self.selections[index].offer(position, labels);
        }
    }

    /// The position of the series with these labels. If it is new, it is added as having `joined` then.
    #[inline]
    fn position(&mut self, labels: &Labels, joined: Option<Time>, interner: &mut Interner) -> usize {
        let position = match self.series.get_index(self.expected) {
            Some((known, _)) if known == labels => self.expected,
            _ => self.series.get_index_of(labels).unwrap_or_else(|| {
                let (position, _) = self.series.insert_full(interner.intern(labels), Series::new(joined));
                self.select(position);
                position
            }),
        };
        self.expected = if position + 1 < self.series.len() { position + 1 } else { 0 };
        position
    }

    #[inline]
    pub fn entry(&mut self, labels: &Labels, joined: Option<Time>, interner: &mut Interner) -> &mut Series {
        let position = self.position(labels, joined, interner);
        &mut self.series[position]
    }

    /// Adds a sample. Returns false if its series was full and lost its oldest one.
    #[inline]
    pub fn insert(&mut self, now: Time, labels: &Labels, point: Point, interner: &mut Interner) -> bool {
        let Retention { window, before, events, .. } = self.retention;
        let series = self.entry(labels, self.rounds.is_past_first.then_some(point.time), interner);
        let previous = series.heard(point.time);
        series.stop_awaiting(point.time);
        series.trim(now - window, before, now);
        let has_room = series.insert(point, events);
        if self.rounds.hear(point.time, previous) {
            self.end_first_round(point.time);
        }
        has_room
    }

    /// Of the samples of one time, it must not matter which came first.
    fn end_first_round(&mut self, time: Time) {
        for series in self.series.values_mut() {
            let first = series.entries(Time::MIN, Time::MAX, 0).next();
            if let Some(first) = first.filter(|first| first.time >= time && first.marker().is_none()) {
                series.set_joined(first.time);
            }
        }
    }

    /// Adds the results of a defined metric. The series that have none end.
    pub fn record(&mut self, now: Time, table: &Table, interner: &mut Interner) {
        let joined = (!table.is_first_round()).then_some(now);
        for (labels, result) in &table.rows {
            self.record_one(now, labels, result, joined, interner);
        }
        for (labels, series) in &mut self.series {
            if series.computed().is_none_or(|computed| computed.at >= now) || series.has_ended(now) {
                continue;
            }
            match table.whereabouts(labels) {
                Whereabouts::Hidden(why) => series.record(now, &Err(why)),
                Whereabouts::Forgotten(_) | Whereabouts::Unheard(_) | Whereabouts::Ended => {
                    series.mark(now, Marker::Ended, None)
                }
            }
        }
    }

    pub fn record_one(
        &mut self,
        now: Time,
        labels: &Labels,
        result: &Result<Value, Unknown>,
        joined: Option<Time>,
        interner: &mut Interner,
    ) {
        let Retention { window, before, .. } = self.retention;
        let series = self.entry(labels, joined, interner);
        series.trim(now - window, before, now);
        series.record(now, result);
    }

    /// Notes that collection really begins only at `time`.
    pub fn begin(&mut self, time: Time) {
        self.kept_since = self.kept_since.max(time);
    }

    /// Notes that it has been given the samples from `time` on.
    pub fn extend_back(&mut self, time: Time) {
        self.kept_since = self.kept_since.min(time);
    }

    /// Goes on from a history that was saved.
    pub fn resume(&mut self, kept_since: Time, rounds: Rounds) {
        self.kept_since = kept_since;
        self.rounds = rounds;
    }

    /// What a save has to write of the series. The first of a chain has them all, and deals out their turns.
    pub fn save(&mut self, now: Time, is_first: bool) -> Vec<SavedSeries> {
        let Retention { window, before, .. } = self.retention;
        let mut saved = Vec::new();
        for ((labels, series), turn) in self.series.iter_mut().zip((0..SAVES_PER_WINDOW).cycle()) {
            series.trim(now - window, before, now);
            if is_first {
                saved.push(series.save_whole(labels, turn));
            } else {
                saved.extend(series.save(labels));
            }
        }
        saved
    }

    /// What has changed since the last save. No series has its turn.
    pub fn save_changes(&mut self) -> Vec<SavedSeries> {
        self.series.iter_mut().filter_map(|(labels, series)| series.save_if_changed(labels)).collect()
    }

    /// Frees what no reader needs. A series that fell silent is remembered while there is room, at most `budget`, so
    /// that it is not taken for one that ended or never was. Returns whether any series went.
    pub fn sweep(&mut self, now: Time, budget: usize) -> bool {
        let (mut over, ended) = self.retire(now);
        self.peak = self.peak.max(self.series.len() - over.len());
        let excess = over.len().saturating_sub(self.peak.max(FEWEST_REMEMBERED).min(budget));
        // One that ended may have replaced a silent one, or shown that its group went on without that.
        let Retention { window, silence, distrusts_ends, .. } = self.retention;
        let keeps_ends = distrusts_ends || over.iter().any(|over| over.is_silent);
        let is_needless = |over: &&Over| !keeps_ends && now - over.since >= silence + window;

        over.sort_unstable();
        let (evicted, rest) = over.split_at(excess);
        let mut freed: Vec<usize> =
            evicted.iter().chain(rest.iter().filter(is_needless)).map(|over| over.position).collect();
        // Freeing means selecting anew, so it waits until there are enough.
        if freed.len() * 8 <= self.series.len() {
            freed.clear();
        }
        self.remembered = over.len() + ended - freed.len();
        if freed.is_empty() {
            return false;
        }
        self.free(freed);
        true
    }

    /// Lets old samples go. Gives the series that are over, and how many more have ended and still have samples.
    fn retire(&mut self, now: Time) -> (Vec<Over>, usize) {
        let Retention { window, silence, .. } = self.retention;
        let (mut over, mut ended) = (Vec::new(), 0);
        for (position, series) in self.series.values_mut().enumerate() {
            series.tidy(now - window);
            let Some(newest) = series.newest(Time::MAX) else { continue };
            let has_ended = newest.marker() == Some(Marker::Ended);
            let is_over = match newest.marker() {
                Some(Marker::Failed | Marker::Idle) => false,
                Some(Marker::Ended) => now - newest.time >= window,
                Some(Marker::Awaited) | None => now - newest.time >= silence + window,
            };
            if is_over {
                series.retire();
                over.push(Over { is_silent: !has_ended, since: newest.time, position });
            } else if has_ended {
                ended += 1;
            }
        }
        (over, ended)
    }

    fn free(&mut self, mut positions: Vec<usize>) {
        positions.sort_unstable();
        let mut is_kept = (0..).map(|position| positions.binary_search(&position).is_err());
        self.series.retain(|_, _| is_kept.next() == Some(true));
        self.series.shrink_to(self.series.len() * 2);
        self.reselect();
    }

    /// The series of a selection, each with the position of its group.
    pub fn members(&self, selection: usize) -> impl Iterator<Item = (&Labels, &Series, usize)> {
        self.selections[selection].members.iter().filter_map(|&(position, group)| {
            let (labels, series) = self.series.get_index(position as usize)?;
            Some((labels, series, group as usize))
        })
    }

    pub fn member_count(&self, selection: usize) -> usize {
        self.selections[selection].members.len()
    }

    pub fn groups(&self, selection: usize) -> &OrderedSet<Labels> {
        static NONE: LazyLock<OrderedSet<Labels>> = LazyLock::new(OrderedSet::default);
        self.selections[selection].grouping.as_ref().map_or(&NONE, |grouping| &grouping.groups)
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = (&Labels, &Series)> + Clone {
        self.series.iter()
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = (&Labels, &mut Series)> {
        self.series.iter_mut()
    }

    pub fn get_mut(&mut self, labels: &Labels) -> Option<&mut Series> {
        self.series.get_mut(labels)
    }

    pub fn get(&self, labels: &Labels) -> Option<&Series> {
        self.series.get(labels)
    }

    /// Without those that are over and only remembered.
    pub fn series_count(&self) -> usize {
        self.series.len() - self.remembered
    }

    pub fn retention(&self) -> Retention {
        self.retention
    }

    pub fn kept_since(&self) -> Time {
        self.kept_since
    }

    pub fn rounds(&self) -> &Rounds {
        &self.rounds
    }
}
