//! All series of one metric, and which of them each reading selects.

use super::{Interner, Labels, OrderedMap, OrderedSet, Point, Selector, Series, Unknown, Value};
use crate::time::{Duration, Time};

/// How much of a metric its readers need.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Retention {
    /// How far back samples are read. The newest is always kept.
    pub window: Duration,
    /// How long a silent series is of interest.
    pub silence: Duration,
    /// Whether samples are occurrences, of which several may have one time.
    pub events: bool,
}

/// The series that one reading selects. A series is matched and grouped once, when it appears.
#[derive(Clone, Debug)]
pub struct Selection {
    selector: Selector,
    by: Option<Vec<String>>,
    /// Positions in the history and in `groups`.
    members: Vec<(u32, u32)>,
    groups: OrderedSet<Labels>,
}

impl Selection {
    pub fn new(selector: Selector, by: Option<Vec<String>>) -> Selection {
        Selection { selector, by, members: Vec::new(), groups: OrderedSet::default() }
    }

    fn offer(&mut self, position: usize, labels: &Labels) {
        if self.selector.matches(labels) {
            let group = self.by.as_ref().map_or(0, |by| self.groups.insert_full(labels.keep(by)).0);
            self.members.push((position as u32, group as u32));
        }
    }
}

#[derive(Clone, Debug)]
pub struct History {
    series: OrderedMap<Labels, Series>,
    /// Series mostly come in the order of the last time, so this one is tried before any is looked up.
    expected: usize,
    selections: Vec<Selection>,
    /// Selections by a label and the value that they demand of it, so that a new series meets only likely ones.
    demanding: OrderedMap<String, OrderedMap<String, Vec<usize>>>,
    undemanding: Vec<usize>,
    retention: Retention,
    /// No sample after this time has been missed or let go too early.
    complete_since: Time,
}

impl History {
    pub fn new(now: Time, retention: Retention) -> History {
        History {
            series: OrderedMap::default(),
            expected: 0,
            selections: Vec::new(),
            demanding: OrderedMap::default(),
            undemanding: Vec::new(),
            retention,
            complete_since: now,
        }
    }

    /// Replaces the readers and keeps the samples.
    pub fn serve(&mut self, now: Time, retention: Retention, selections: Vec<Selection>) {
        if retention.window > self.retention.window {
            self.complete_since = self.complete_since.max(now - self.retention.window);
        }
        self.retention = retention;
        self.selections = selections;
        self.demanding.clear();
        self.undemanding.clear();
        for (index, selection) in self.selections.iter().enumerate() {
            match selection.selector.equalities().last() {
                Some((name, value)) => self.demanding.entry(name.into()).or_default().entry(value.into()).or_default(),
                None => &mut self.undemanding,
            }
            .push(index);
        }
        self.reselect();
    }

    fn reselect(&mut self) {
        for selection in &mut self.selections {
            selection.members.clear();
            selection.groups.clear();
        }
        (0..self.series.len()).for_each(|position| self.select(position));
    }

    fn select(&mut self, position: usize) {
        let Some((labels, _)) = self.series.get_index(position) else { return };
        let likely = self.demanding.iter().filter_map(|(name, by_value)| by_value.get(labels.get(name)?)).flatten();
        for &index in likely.chain(&self.undemanding) {
            self.selections[index].offer(position, labels);
        }
    }

    /// The series with these labels, which is added if it is new.
    pub fn entry(&mut self, labels: &Labels, interner: &mut Interner) -> &mut Series {
        let position = match self.series.get_index(self.expected) {
            Some((known, _)) if known == labels => self.expected,
            _ => self.series.get_index_of(labels).unwrap_or_else(|| {
                let (position, _) = self.series.insert_full(interner.intern(labels), Series::default());
                self.select(position);
                position
            }),
        };
        self.expected = if position + 1 < self.series.len() { position + 1 } else { 0 };
        &mut self.series[position]
    }

    /// Adds a sample. Returns false if its series was full and lost its oldest one.
    pub fn insert(&mut self, now: Time, labels: &Labels, point: Point, interner: &mut Interner) -> bool {
        let Retention { window, events, .. } = self.retention;
        let series = self.entry(labels, interner);
        series.trim(now - window, now);
        series.insert(point, events)
    }

    /// Adds the results of a defined metric. The series that have none end.
    pub fn record(&mut self, now: Time, rows: &[(Labels, Result<Value, Unknown>)], interner: &mut Interner) {
        let horizon = now - self.retention.window;
        for (labels, result) in rows {
            let series = self.entry(labels, interner);
            series.record(now, result);
            series.trim(horizon, now);
        }
        for series in self.series.values_mut() {
            if series.newest(now).is_some_and(|newest| newest.time < now) {
                series.end(now);
            }
        }
    }

    /// Notes that samples up to `now` were lost.
    pub fn lose(&mut self, now: Time) {
        self.complete_since = now;
    }

    pub fn end(&mut self, labels: &Labels, time: Time) {
        if let Some(series) = self.series.get_mut(labels) {
            series.end(time);
        }
    }

    pub fn fail(&mut self, labels: &Labels, reason: &Unknown) {
        if let Some(series) = self.series.get_mut(labels) {
            series.fail(reason.clone());
        }
    }

    /// Frees the series that have ended or that no reader remembers, once they are enough to pay for selecting anew.
    pub fn sweep(&mut self, now: Time) {
        let horizon = now - self.retention.silence.max(self.retention.window);
        let alive = |series: &Series| series.newest(Time::MAX).is_some_and(|newest| newest.time > horizon);
        let dead = self.series.values().filter(|series| !alive(series)).count();
        if dead * 8 > self.series.len() {
            self.series.retain(|_, series| alive(series));
            self.series.shrink_to(self.series.len() * 2);
            self.reselect();
        }
    }

    /// The series of a selection, each with the position of its group.
    pub fn members(&self, selection: usize) -> impl Iterator<Item = (&Labels, &Series, usize)> {
        self.selections[selection].members.iter().filter_map(|&(position, group)| {
            let (labels, series) = self.series.get_index(position as usize)?;
            Some((labels, series, group as usize))
        })
    }

    pub fn groups(&self, selection: usize) -> &OrderedSet<Labels> {
        &self.selections[selection].groups
    }

    pub fn contains(&self, labels: &Labels) -> bool {
        self.series.contains_key(labels)
    }

    pub fn series_count(&self) -> usize {
        self.series.len()
    }

    pub fn complete_since(&self) -> Time {
        self.complete_since
    }
}
