//! Holds the samples and activity that the policies read, and drops the rest.

use std::collections::{BTreeMap, BTreeSet};

use super::feeds::{Feeds, Supply};
use super::{Feed, Fetched, Frame, Memo};
use crate::admission::{Activity, Event};
use crate::fingerprint::Fingerprint;
use crate::metrics::{History, Interner, Labels, Name, Observation, Point, Retention, Sample, Selection, Unknown};
use crate::policy::{MetricId, MetricKind, PolicySet, ReadingId};
use crate::time::{Duration, Time};

/// How far ahead of the clock a sample may be dated.
pub const FUTURE_TOLERANCE: Duration = Duration::minutes(10);
/// How long after a loss or a restart the series at hand may not be all.
const DOUBT_LASTS: Duration = Duration::minutes(5);
const SWEEP_EVERY: Duration = Duration::minutes(1);

#[derive(Default)]
pub struct Store {
    /// By [`MetricId`]; none for a metric that nothing here reads.
    slots: Vec<Option<Slot>>,
    /// The metrics that take samples.
    routes: foldhash::HashMap<Name, MetricId>,
    /// By [`ReadingId`]: its position among the selections of its metric.
    selections: Vec<usize>,
    computed: Vec<MetricId>,
    builtins: Vec<MetricId>,
    interner: Interner,
    feeds: Feeds,
    /// How many series take samples, and how many may.
    series: usize,
    budget: usize,
    activity_window: Duration,
    swept: Option<Time>,
    pub(super) activity: Activity,
    pub drops: Drops,
}

/// Histories for another stream, by the name of their metric.
pub type Copies = BTreeMap<Name, Slot>;

#[derive(Clone, Debug)]
pub struct Slot {
    pub(super) history: History,
    name: Name,
    /// A history is kept over a reload while this stays the same.
    identity: Fingerprint,
    since: Time,
    pushed: bool,
    /// When a sample was last turned away.
    refused: Option<Time>,
    /// After a restart: how many series it had, and until when they are waited for.
    expected: Option<(usize, Time)>,
    /// For a computed metric, why series may be missing from its last result.
    outage: Option<Unknown>,
}

impl Slot {
    /// Why the series that it has may not be all.
    pub(super) fn shortfall(&self, now: Time) -> Option<Unknown> {
        if self.refused.is_some_and(|refused| now - refused < DOUBT_LASTS) {
            return Some(Unknown::Source(
                format!("samples of {} were dropped: its stream is over budget", self.name).into(),
            ));
        }
        self.expected
            .filter(|&(count, until)| self.history.series_count() < count && now < until)
            .map(|_| Unknown::Restarted)
    }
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
}

impl Drops {
    pub fn by_reason(&self) -> [(&'static str, u64); 6] {
        let Drops { unread, future, series_limit, sample_limit, ttl, queue_full } = *self;
        [
            ("unread", unread),
            ("future", future),
            ("series_limit", series_limit),
            ("sample_limit", sample_limit),
            ("ttl", ttl),
            ("queue_full", queue_full),
        ]
    }
}

impl Store {
    pub fn new(budget: usize) -> Store {
        Store { budget, ..Store::default() }
    }

    /// Serves these readings of a new set, and keeps what still fits. Sources count only when `live`.
    pub fn configure(
        &mut self,
        now: Time,
        policies: &PolicySet,
        readings: &BTreeSet<ReadingId>,
        live: bool,
        copies: &Copies,
    ) {
        let mut readers = BTreeMap::<MetricId, Vec<ReadingId>>::new();
        readings.iter().for_each(|&reading| readers.entry(policies[reading].metric).or_default().push(reading));
        let wanted = Feed::all(policies, readers.keys().map(|&id| &policies[id]));
        let orphans = self.feeds.replace(now, if live { wanted } else { BTreeMap::new() });
        self.end(now, &orphans);

        let mut old: BTreeMap<Name, Slot> =
            self.slots.drain(..).flatten().map(|slot| (slot.name.clone(), slot)).collect();
        self.slots.resize_with(policies.metrics.len(), || None);
        self.selections = vec![0; policies.readings.len()];
        (self.routes, self.computed, self.builtins) = Default::default();

        for (id, readings) in readers {
            let metric = &policies[id];
            let mut retention = Retention { events: metric.is_events(), ..Retention::default() };
            let mut selections = Vec::new();
            for reading_id in readings {
                let reading = &policies[reading_id];
                retention.window =
                    retention.window.max(if reading.function.is_last() { Duration::ZERO } else { reading.window });
                retention.silence = retention.silence.max(reading.silence());

                self.selections[reading_id.0] = selections.len();
                selections.push(Selection::new(
                    reading.selector.clone(),
                    reading.aggregate.as_ref().map(|aggregate| aggregate.by.clone()),
                ));
            }
            let identity =
                if matches!(metric.kind, MetricKind::Samples) { Fingerprint::default() } else { metric.fingerprint };
            let mut slot = old
                .remove(&metric.name)
                .or_else(|| copies.get(&metric.name).cloned())
                .filter(|slot| slot.identity == identity)
                .unwrap_or_else(|| Slot {
                    history: History::new(now, retention),
                    name: metric.name.clone(),
                    identity,
                    since: now,
                    pushed: false,
                    refused: None,
                    expected: None,
                    outage: metric.is_computed().then(|| Unknown::Pending(metric.name.clone())),
                });
            slot.history.serve(now, retention, selections);
            match metric.kind {
                MetricKind::Builtin(_) => self.builtins.push(id),
                _ if metric.is_computed() => self.computed.push(id),
                // A live query has only one origin.
                MetricKind::Query { .. } if live => {}
                _ => drop(self.routes.insert(metric.name.clone(), id)),
            }
            self.slots[id.0] = Some(slot);
        }
        self.activity_window = policies.activity_window();
        self.activity.keep_for(self.activity_window);
        self.enrol_providers();
        self.count_series();
    }

    /// Copies of the histories of these metrics, unless they have more than `most` series.
    pub fn lend(&self, metrics: &[Name], most: usize) -> Option<Copies> {
        let slots = || self.slots.iter().flatten().filter(|slot| metrics.contains(&slot.name));
        let series: usize = slots().map(|slot| slot.history.series_count()).sum();
        (series <= most).then(|| slots().map(|slot| (slot.name.clone(), slot.clone())).collect())
    }

    pub fn learn(&mut self, activity: Activity) {
        self.activity = activity;
        self.activity.keep_for(self.activity_window);
        self.enrol_providers();
    }

    fn enrol_providers(&mut self) {
        for id in &self.builtins {
            if let Some(slot) = &mut self.slots[id.0] {
                self.activity.providers().for_each(|provider| _ = slot.history.entry(provider, &mut self.interner));
            }
        }
    }

    pub fn copy(&self, metrics: impl Iterator<Item = MetricId>) -> Copies {
        let metrics: BTreeSet<MetricId> = metrics.collect();
        metrics.into_iter().filter_map(|id| self.slot(id)).map(|slot| (slot.name.clone(), slot.clone())).collect()
    }

    /// Samples do not survive a restart. Until the series that were pushed before it are back, their absence is no news.
    pub fn expect(&mut self, now: Time, census: &[(Name, usize)]) {
        for (metric, count) in census {
            self.routed(metric).into_iter().for_each(|slot| slot.expected = Some((*count, now + DOUBT_LASTS)));
        }
    }

    pub fn census(&self) -> Vec<(Name, usize)> {
        let pushed = self.slots.iter().flatten().filter(|slot| slot.pushed || slot.expected.is_some());
        pushed
            .map(|slot| {
                (slot.name.clone(), slot.history.series_count().max(slot.expected.map_or(0, |(count, _)| count)))
            })
            .collect()
    }

    /// Notes that samples were dropped on their way here.
    pub fn lose(&mut self, now: Time, metrics: &[Name]) {
        for metric in metrics {
            if let Some(slot) = self.routed(metric) {
                slot.refused = Some(now);
                slot.history.lose(now);
            }
        }
    }

    fn routed(&mut self, metric: &str) -> Option<&mut Slot> {
        self.slots[self.routes.get(metric)?.0].as_mut()
    }

    pub fn push(&mut self, now: Time, samples: &[Sample]) {
        for run in samples.chunk_by(|a, b| a.metric == b.metric) {
            let id = self.routes.get(&run[0].metric).copied();
            if let Some(slot) = id.and_then(|id| self.slots[id.0].as_mut()) {
                slot.pushed = true;
            }
            self.insert(now, id, run);
        }
    }

    fn insert(&mut self, now: Time, metric: Option<MetricId>, samples: &[Sample]) {
        let Some(Slot { history, refused, .. }) = metric.and_then(|id| self.slots[id.0].as_mut()) else {
            self.drops.unread += samples.len() as u64;
            return;
        };
        let others = self.series.saturating_sub(history.series_count());
        for &Sample { ref labels, time, value, .. } in samples {
            match value {
                _ if time > now + FUTURE_TOLERANCE => self.drops.future += 1,
                Observation::Ended => history.end(labels, time),
                Observation::Failed => history.fail(labels, &Unknown::Source("Prometheus could not scrape it".into())),
                _ if others + history.series_count() >= self.budget && !history.contains(labels) => {
                    self.drops.series_limit += 1;
                    *refused = Some(now);
                }
                Observation::Number(value) => {
                    self.drops.sample_limit +=
                        u64::from(!history.insert(now, labels, Point { time, value }, &mut self.interner));
                }
            }
        }
        self.series = others + history.series_count();
    }

    /// Takes the outcome of a scrape or query.
    pub fn fetched(&mut self, now: Time, policies: &PolicySet, Fetched { feed, time, result }: &Fetched) {
        let Some(state) = self.feeds.get_mut(feed) else { return };
        let query = match feed {
            Feed::Query(name, _) => {
                self.slots.iter().position(|slot| slot.as_ref().is_some_and(|slot| slot.name == *name)).map(MetricId)
            }
            _ => None,
        };
        let id_of =
            |routes: &foldhash::HashMap<Name, MetricId>, metric: &Name| query.or_else(|| routes.get(metric).copied());
        match result {
            Ok(samples) => {
                // The default goes into the history like any other answer.
                let default = query.filter(|_| samples.is_empty()).and_then(|id| {
                    let value = Observation::Number(policies[id].default?);
                    Some([Sample { metric: policies[id].name.clone(), labels: Labels::default(), time: *time, value }])
                });
                let samples = default.as_ref().map_or(&samples[..], |default| default);
                for (metric, labels) in state.answer(*time, samples) {
                    let ended = Sample { labels, time: now, value: Observation::Ended, metric };
                    self.insert(now, id_of(&self.routes, &ended.metric), &[ended]);
                }
                for run in samples.chunk_by(|a, b| a.metric == b.metric) {
                    self.insert(now, id_of(&self.routes, &run[0].metric), run);
                }
            }
            Err(reason) => {
                let reason = state.fail(reason);
                for (metric, labels) in &state.series {
                    if let Some(slot) = id_of(&self.routes, metric).and_then(|id| self.slots[id.0].as_mut()) {
                        slot.history.fail(labels, &reason);
                    }
                }
            }
        }
    }

    fn end(&mut self, now: Time, series: &[(Name, Labels)]) {
        for (metric, labels) in series {
            if let Some(slot) = self.routed(metric) {
                slot.history.end(labels, now);
            }
        }
    }

    pub fn report(&mut self, event: &Event) {
        self.activity.apply(event);
        for id in &self.builtins {
            if let Some(slot) = &mut self.slots[id.0] {
                slot.history.entry(&event.provider, &mut self.interner);
            }
        }
    }

    /// Starts a tick: frees what is over, and computes the defined metrics that are due, inputs first.
    pub fn tick(&mut self, now: Time, policies: &PolicySet, memo: &Memo) {
        if self.swept.is_none_or(|swept| now - swept >= SWEEP_EVERY) {
            self.sweep(now);
        }
        for index in 0..self.computed.len() {
            let id = self.computed[index];
            if policies[id].every.is_some_and(|every| now.is_multiple_of(every)) {
                let table = Frame::new(now, policies, self, memo).compute(id);
                if let Some(slot) = &mut self.slots[id.0] {
                    slot.history.record(now, &table.rows, &mut self.interner);
                    slot.outage = table.outage;
                }
            }
        }
    }

    fn sweep(&mut self, now: Time) {
        self.swept = Some(now);
        for (index, slot) in self.slots.iter_mut().enumerate() {
            // A provider has no samples, and stays.
            if let Some(slot) = slot.as_mut().filter(|_| !self.builtins.contains(&MetricId(index))) {
                slot.history.sweep(now);
                slot.expected =
                    slot.expected.filter(|&(count, until)| slot.history.series_count() < count && now < until);
            }
        }
        self.interner.sweep();
        self.activity.sweep(now);

        self.count_series();
    }

    fn count_series(&mut self) {
        let count = |ids: &[MetricId]| {
            ids.iter().filter_map(|&id| self.slot(id)).map(|slot| slot.history.series_count()).sum::<usize>()
        };
        let all: usize = self.slots.iter().flatten().map(|slot| slot.history.series_count()).sum();
        self.series = all - count(&self.computed) - count(&self.builtins);
    }

    pub fn is_empty(&self) -> bool {
        self.series == 0 && self.slots.iter().flatten().all(|slot| slot.history.series_count() == 0)
    }

    pub fn series_count(&self) -> usize {
        self.series
    }

    /// How often the computed metrics are due.
    pub fn intervals(&self, policies: &PolicySet) -> impl Iterator<Item = Duration> {
        self.computed.iter().filter_map(|&id| policies[id].every)
    }

    pub(super) fn slot(&self, metric: MetricId) -> Option<&Slot> {
        self.slots.get(metric.0)?.as_ref()
    }

    pub(super) fn selection(&self, reading: ReadingId) -> usize {
        self.selections[reading.0]
    }

    pub(super) fn supply(&self, policies: &PolicySet, metric: MetricId) -> Supply {
        match self.slot(metric) {
            Some(slot) if policies[metric].is_recorded() => {
                self.feeds.supply(&policies[metric], slot.since, slot.pushed)
            }
            slot => Supply { outage: slot.and_then(|slot| slot.outage.clone()), unheard_since: None },
        }
    }
}
