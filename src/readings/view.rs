//! The store as one reader sees it at one tick.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::feeds::PageOutage;
use super::health::Health;
use super::presence::Inspector;
use super::slot::{Computation, Resumption, Slot};
use super::{Bindings, SampleStore, Series};
use crate::evidence::{
    Absence, Cadence, Gap, Grouping, Lack, Member, Partial, Presence, RollCall, Row, Rows, Table, Unknown, Unseen,
    Value, Whereabouts, Window, join, quantiles,
};
use crate::expr::Scope;
use crate::fingerprint::Fingerprint;
use crate::metrics::{Interner, Labels, Marker, OrderedSet};
use crate::policy::{Formula, Metric, MetricId, MetricKind, PolicySet, Quantile, Reader, Reading, ReadingId, Rule};
use crate::time::{Duration, Time};

/// Script time is counted in operations, so that a replay runs out of it exactly where a live run does.
const OPERATIONS_PER_SECOND: f64 = 1e7;

/// What is worked out at most once in a tick.
#[derive(Default)]
pub struct Memo {
    operands: Cache<(MetricId, Reader), Table>,
    /// Defined metrics that are read between their own ticks.
    previews: Cache<(MetricId, Reader), Slot>,
    pub(super) healths: Cache<(MetricId, Reader, Duration), Health>,
    outages: Cache<MetricId, Vec<Unseen>>,
    /// By the time since which a metric is wanted.
    page_outages: Cache<Time, Vec<PageOutage>>,
    /// What forecasts have learnt from, until their rules take it for their vote.
    pub(super) demands: RefCell<BTreeMap<ReadingId, Table>>,
    pub(super) scopes: RefCell<BTreeMap<Fingerprint, Scope>>,
    pub script_failures: Cell<u64>,
    /// The first at each place.
    pub first_failures: RefCell<BTreeMap<String, Arc<str>>>,
    pub(super) operations_left: Cell<u64>,
}

impl Memo {
    pub fn new(script_time: Duration) -> Memo {
        Memo {
            operations_left: Cell::new((script_time.as_seconds() * OPERATIONS_PER_SECOND) as u64),
            ..Memo::default()
        }
    }

    /// For where several ticks share one budget.
    pub(super) fn for_next_tick(self) -> Memo {
        Memo { operations_left: self.operations_left, ..Memo::default() }
    }

    pub fn is_over_budget(&self) -> bool {
        self.operations_left.get() == 0
    }
}

/// Its keys come from the policies, so it needs no random seed, which would be drawn anew on each tick.
pub(super) struct Cache<K, V>(RefCell<HashMap<K, Rc<V>, FixedState>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Cache(RefCell::default())
    }
}

impl<K: Hash + Eq, V> Cache<K, V> {
    /// `make` may use the cache itself.
    #[inline]
    pub fn get(&self, key: K, make: impl FnOnce() -> V) -> Rc<V> {
        if let Some(known) = self.0.borrow().get(&key) {
            return known.clone();
        }
        let made = Rc::new(make());
        self.0.borrow_mut().insert(key, made.clone());
        made
    }
}

#[derive(Clone, Copy)]
pub struct TickView<'a> {
    pub now: Time,
    pub policies: &'a PolicySet,
    pub(super) store: &'a SampleStore,
    pub(super) memo: &'a Memo,
    pub(super) reader: Reader,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Values,
    /// For a watchdog, which waits for each single series, and so must know soon that one was replaced.
    Counters,
}

/// When a series last had a sample, or for a defined metric an input, without the time in which the host could not hear.
pub struct LastSample {
    pub labels: Labels,
    pub time: Time,
    /// Whether it is not back since a restart, so that its last sample may be older.
    pub is_awaited: bool,
    pub is_forgotten: bool,
}

impl<'a> TickView<'a> {
    pub fn new(now: Time, policies: &'a PolicySet, store: &'a SampleStore, memo: &'a Memo, reader: Reader) -> Self {
        TickView { now, policies, store, memo, reader }
    }

    pub fn for_reader(&self, reader: Reader) -> TickView<'a> {
        TickView { reader, ..*self }
    }

    pub fn read(&self, id: ReadingId) -> Table {
        self.read_for(id, None)
    }

    /// For instances that go into one decision for each value of the `by` labels, where a missing one matters.
    pub fn read_for_vote(&self, id: ReadingId, by: &[String]) -> Table {
        self.read_for(id, Some(by))
    }

    /// [`TickView::read_into`] for a rule's own reading, in the vote on a target with these `by` labels.
    pub fn read_for_rule(&self, rule: &Rule, by: &[String], rows: &mut impl Rows) -> Table {
        let learnt_from = self.memo.demands.borrow_mut().remove(&rule.reading);
        match learnt_from {
            Some(table) => table.pour_into(rows),
            None => self.for_reader((&rule.common).into()).read_into(rule.reading, Some(by), rows),
        }
    }

    pub(super) fn read_for(&self, id: ReadingId, vote: Option<&[String]>) -> Table {
        with_rows(|rows| self.read_into(id, vote, rows))
    }

    /// The table that it gives has no rows, since they go to `rows`.
    pub fn read_into(&self, id: ReadingId, vote: Option<&[String]>, rows: &mut impl Rows) -> Table {
        let reading = &self.policies[id];
        match (reading.offset, reading.quantile) {
            (Some(offset), _) => self.recall(reading, offset).pour_into(rows),
            (None, Some(Quantile { fraction, buckets })) => {
                quantiles(&self.read_for(buckets, vote), fraction, self.now - reading.window).pour_into(rows)
            }
            (None, None) => self.call_the_roll(id, Purpose::Values, vote, rows),
        }
    }

    pub(super) fn read_as(&self, id: ReadingId, purpose: Purpose, vote: Option<&[String]>) -> Table {
        with_rows(|rows| self.call_the_roll(id, purpose, vote, rows))
    }

    fn call_the_roll(&self, id: ReadingId, purpose: Purpose, vote: Option<&[String]>, rows: &mut impl Rows) -> Table {
        let reading = &self.policies[id];
        self.with_slot(reading.metric, |slot| {
            let inspector = Inspector::new(self, reading, slot, purpose == Purpose::Counters);
            let summed = self.sum_summands(reading, vote);
            let selection = self.store.selection(id);
            let aggregate = reading.aggregate.as_ref().filter(|_| purpose == Purpose::Values);
            let summed_groups: Option<OrderedSet<Labels>> = summed.as_ref().map(|summed| match aggregate {
                Some(aggregate) => summed.rows.iter().map(|(labels, _)| labels.keep(&aggregate.by)).collect(),
                None => OrderedSet::default(),
            });
            let groups = summed_groups.as_ref().unwrap_or_else(|| slot.history.groups(selection));
            let grouping = Grouping {
                aggregate: aggregate.map(|aggregate| (aggregate.aggregation, &aggregate.by[..], groups)),
                vote,
                max_age: reading.max_age.unwrap_or_default(),
                forget_after: reading.silence(self.reader),
                distrusts_ends: slot.history.retention().distrusts_ends,
            };
            let unseen = self.unseen(reading, slot, inspector.health());
            let mut roll = RollCall::new(&slot.name, grouping, slot.history.member_count(selection), unseen, rows);
            match &summed {
                Some(summed) => {
                    for (labels, result) in &summed.rows {
                        let group = aggregate.and_then(|aggregate| groups.get_index_of(&labels.keep(&aggregate.by)));
                        let presence = inspector.presence_of_sum(labels, result.clone());
                        roll.call(Member { labels, group: group.unwrap_or(0), joined: None, presence });
                    }
                }
                None => {
                    for (labels, series, group) in slot.history.members(selection) {
                        if let Some(value) = inspector.plain_value(series) {
                            debug_assert_eq!(
                                inspector.presence(labels, series),
                                Some(Presence::Heard(Ok(value.clone())))
                            );
                            roll.hear(labels, group, series.joined(), Ok(value));
                        } else if let Some(presence) = inspector.presence(labels, series) {
                            roll.call(Member { labels, group, joined: series.joined(), presence });
                        }
                    }
                }
            }
            let (mut table, has_rows) = roll.finish();
            for (labels, absence) in self.absent(id, slot) {
                table.absent.push((aggregate.map_or(labels.clone(), |aggregate| labels.keep(&aggregate.by)), absence));
            }
            if let Some(default) = inspector.default() {
                let labels = Labels::new(reading.selector.equalities()).unwrap_or_default();
                let labels = aggregate.map_or(labels.clone(), |aggregate| labels.keep(&aggregate.by));
                if let Some(default) = table.set_default(default, &labels).filter(|_| !has_rows) {
                    rows.add(&labels, Ok(default));
                }
            }
            table
        })
        .unwrap_or_else(|| Table::of(reading.selector.metric.clone(), Vec::new()))
    }

    /// A defined metric that is not due at this tick is computed for the occasion, without a trace in its history.
    pub(super) fn with_slot<T>(&self, id: MetricId, look: impl FnOnce(&Slot) -> T) -> Option<T> {
        let (metric, slot) = (&self.policies[id], self.slot(id)?);
        let Some(reader) = slot.reader.filter(|_| slot.computed != Some(self.now) && metric.every.is_none()) else {
            return Some(look(slot));
        };
        let preview = self.memo.previews.get((id, reader), || {
            let mut preview = slot.clone();
            preview.record(self.now, self.for_reader(reader).compute(id), &mut Interner::default());
            preview
        });
        Some(look(&preview))
    }

    pub(super) fn slot(&self, id: MetricId) -> Option<&'a Slot> {
        self.store.slot(id, self.reader.of(&self.policies[id]))
    }

    /// The series of a reading that may exist and cannot be seen.
    fn unseen(&self, reading: &Reading, slot: &Slot, health: Option<&Health>) -> Vec<Unseen> {
        let metric = &self.policies[reading.metric];
        let mut unseen = Vec::new();
        if self.store.is_live && metric.is_recorded() && !self.store.feeds.is_empty() {
            let (feeds, since) = (&self.store.feeds, slot.wanted_since);
            let of_pages = || self.memo.page_outages.get(since, || feeds.page_outages(since));
            let of_feeds = || feeds.unseen(metric, since, slot.is_pushed, of_pages);
            unseen.extend_from_slice(&self.memo.outages.get(reading.metric, of_feeds));
        }
        let has_rounds = slot.is_pushed && matches!(metric.kind, MetricKind::Samples);
        unseen.extend(slot.unseen(self.now, reading.max_age.filter(|_| has_rounds)));
        unseen.extend(health.into_iter().flat_map(Health::unseen));
        unseen.retain(|unseen| reading.selector.admits(&unseen.labels));
        unseen
    }

    /// A table without rows, of where a reading's source has failed or its metric is not healthy.
    pub fn outages(&self, id: ReadingId) -> Table {
        let reading = &self.policies[id];
        let health = self.health(reading);
        let unseen = self.with_slot(reading.metric, |slot| self.unseen(reading, slot, health.as_deref()));
        let outages = unseen.into_iter().flatten().filter(|unseen| !matches!(unseen.lack, Lack::FirstRound { .. }));
        Table::new(reading.selector.metric.clone(), Vec::new(), outages.collect(), Vec::new())
    }

    /// The series of a reading that are gone, though not for certain, as far as the roll call cannot tell.
    fn absent(&self, id: ReadingId, slot: &Slot) -> Vec<(Labels, Absence)> {
        let (reading, metric) = (&self.policies[id], &self.policies[slot.metric]);
        let mut absent: Vec<_> =
            slot.absent.iter().filter(|(labels, _)| reading.selector.admits(labels)).cloned().collect();
        if slot.history.retention().distrusts_ends {
            let ended = slot.history.members(self.store.selection(id)).filter_map(|(labels, series, _)| {
                let marker = series.newest(self.now).filter(|newest| newest.marker() == Some(Marker::Ended))?;
                Some((labels.clone(), marker.time)).filter(|_| !labels.is_empty())
            });
            for (labels, since) in ended.chain(slot.empty_since(self.now).map(|since| (Labels::default(), since))) {
                let lack = Lack::Unanswered { metric: metric.name.clone(), labels: labels.clone(), since };
                let is_of_all = labels.is_empty();
                absent.push((labels, Absence::Unanswered { lack, is_of_all, has_default: false }));
            }
        }
        absent
    }

    /// The present result of a defined metric.
    pub(super) fn compute(&self, id: MetricId) -> Computation {
        let Metric { name, kind, default, .. } = &self.policies[id];
        let (mut table, previous) = match kind {
            MetricKind::Reading(reading) => {
                let Table { rows, unseen, absent, .. } = self.read(*reading);
                (Table::new(name.clone(), rows, unseen, absent), None)
            }
            MetricKind::Expression(formula) => match self.slot(id).and_then(|slot| slot.previous.clone()) {
                Some(previous) => {
                    let (table, next) = self.advance(id, formula, previous);
                    (table, Some(next))
                }
                None => (self.tabulate(id, formula, |labels| self.result(formula, Bindings::of(labels))), None),
            },
            MetricKind::Health(formula) => (self.judge_health(id, formula), None),
            MetricKind::Archive(archive) => (Table::of(name.clone(), self.lanes(archive)), None),
            MetricKind::Samples | MetricKind::Events | MetricKind::Builtin(_) | MetricKind::Query { .. } => {
                (Table::of(name.clone(), Vec::new()), None)
            }
        };
        if let Some(default) = default.and_then(|own| table.set_default(Value::new_at(self.now, own), Labels::none()))
            && table.rows.is_empty()
        {
            table.set_rows(vec![(Labels::default(), Ok(default))]);
        }
        Computation { table, previous }
    }

    /// Of a metric's expression, for one instance. One that reads no metric is new on each tick.
    pub(super) fn result(&self, formula: &Formula, bindings: Bindings) -> Result<Value, Unknown> {
        let value = self.estimate(formula, bindings)?;
        Ok(if formula.metrics().is_empty() { Value::new_at(self.now, value.number) } else { value })
    }

    /// A row for each instance of an expression. What its operands may lack, it may lack too.
    pub(super) fn tabulate(
        &self,
        id: MetricId,
        formula: &Formula,
        mut row: impl FnMut(&Labels) -> Result<Value, Unknown>,
    ) -> Table {
        let rows = self.instances(formula).into_iter().map(|labels| {
            let result = row(&labels);
            (labels, result)
        });
        let mut table = Table::of(self.policies[id].name.clone(), rows.collect());
        for operand in self.operands(formula) {
            table.unseen.extend_from_slice(&operand.unseen);
            table.absent.extend_from_slice(&operand.absent);
        }
        table
    }

    /// The instances of the join of an expression's metrics.
    pub fn instances(&self, formula: &Formula) -> Vec<Labels> {
        let operands: Vec<Rc<Table>> = self.operands(formula).collect();
        join(&operands.iter().map(|table| &**table).collect::<Vec<_>>(), formula.has_or())
    }

    pub fn why_no_instance(&self, formula: &Formula) -> Option<Unknown> {
        self.operands(formula).next().map(|table| table.why_none(&Labels::default()))
    }

    /// What became of an instance that an expression no longer has.
    pub fn whereabouts(&self, formula: &Formula, labels: &Labels) -> Whereabouts {
        self.operands(formula).map(|table| table.whereabouts(labels)).fold(Whereabouts::Ended, Whereabouts::or)
    }

    /// Whether sources list all series behind these readings, so that one which never came has ended.
    pub fn is_listed(&self, readings: impl IntoIterator<Item = ReadingId>) -> bool {
        let lists = |metric: &Metric| !metric.is_recorded() || self.store.feeds.lists(metric);
        self.policies.inputs(readings).into_iter().all(lists)
    }

    /// The series of a reading that have neither ended nor been forgotten.
    pub fn series(&self, id: ReadingId) -> impl Iterator<Item = (&'a Labels, &'a Series)> {
        let (now, silence) = (self.now, self.policies[id].silence(self.reader));
        self.members(id).filter(move |(_, series)| {
            series.fault(now).is_some() || series.newest(now).is_some_and(|newest| now - newest.time < silence)
        })
    }

    /// Those that have ended, and may still have samples in the window.
    pub fn ended_series(&self, id: ReadingId) -> impl Iterator<Item = (&'a Labels, &'a Series)> {
        let now = self.now;
        self.all_members(id).filter(move |(_, series)| series.has_ended(now))
    }

    /// Of each series of a reading that has not ended.
    pub fn heard(&self, id: ReadingId) -> impl Iterator<Item = LastSample> {
        let (now, reading) = (self.now, &self.policies[id]);
        let silence = reading.silence(self.reader);
        let resumption = self.slot(reading.metric).and_then(|slot| slot.resumption);
        let heard = self.members(id).filter_map(move |(labels, series)| {
            let newest_input = series.computed().and_then(|computed| computed.newest_input).map(|(newest, _)| newest);
            let known = newest_input.or_else(|| series.heard(now));
            let marked = series.fault(now).and_then(Unknown::silent_since).unwrap_or(series.newest(now)?.time);
            let (time, is_awaited) = match (known, resumption) {
                // What it sent while the host was down is lost, so that time is no silence of its own.
                (Some(known), Some(Resumption { saved, resumed })) if known <= saved => {
                    let was_reporting = reading.max_age.is_none_or(|max_age| saved - known < max_age);
                    (self.without_standstills(if was_reporting { resumed } else { marked.min(resumed) }), true)
                }
                (Some(known), _) => (self.without_standstills(known), false),
                (None, _) => (marked, true),
            };
            let is_forgotten = series.fault(now).is_none() && now - time >= silence;
            Some(LastSample { labels: labels.clone(), time, is_awaited, is_forgotten })
        });
        let behind = self.slot(reading.metric).into_iter().flat_map(|slot| &slot.absent);
        let forgotten = behind.filter_map(|(labels, absence)| match absence {
            Absence::Silent(why) if reading.selector.matches(labels) => Some(LastSample {
                labels: labels.clone(),
                time: why.silent_since()?,
                is_awaited: true,
                is_forgotten: true,
            }),
            Absence::Silent(_) | Absence::Idle(_) | Absence::Unanswered { .. } => None,
        });
        heard.chain(forgotten)
    }

    /// A past time, moved up by as long as the host has stood still or its clock has skipped since.
    fn without_standstills(&self, time: Time) -> Time {
        let standstills = self.store.frozen.after(time).filter_map(|gap| gap.within(time, self.now));
        standstills.fold(time, |moved, gap| moved + (gap.to - gap.from))
    }

    fn members(&self, id: ReadingId) -> impl Iterator<Item = (&'a Labels, &'a Series)> + use<'a> {
        let now = self.now;
        self.all_members(id).filter(move |(_, series)| !series.has_ended(now))
    }

    fn all_members(&self, id: ReadingId) -> impl Iterator<Item = (&'a Labels, &'a Series)> + use<'a> {
        let (slot, selection) = (self.slot(self.policies[id].metric), self.store.selection(id));
        // The series of providers have no samples to look at.
        slot.filter(|slot| !slot.is_builtin)
            .into_iter()
            .flat_map(move |slot| slot.history.members(selection))
            .map(|(labels, series, _)| (labels, series))
    }

    /// What the series with these labels lack of the last `span`, because they were not collected or not healthy.
    pub fn lack_of_collection(&self, id: ReadingId, labels: &Labels, span: Duration) -> Option<Arc<Partial>> {
        let (slot, start) = (self.slot(self.policies[id].metric)?, self.now - span);
        let delay = slot.lateness.expected(self.now, span);
        let cadence = Cadence { max_age: None, are_events: true, delay, function: None };
        let gaps = self.gaps_of_collection(slot, start);
        let unhealthy = self.health(&self.policies[id]).map_or(Vec::new(), |health| health.gaps(labels));
        Window::new(&slot.name, (start, self.now), slot.history.kept_since(), cadence, gaps).judge_vacancy(unhealthy)
    }

    pub(super) fn gaps_of_collection(&self, slot: &Slot, start: Time) -> Vec<Gap> {
        self.store.frozen.after(start).chain(slot.gaps.after(start)).collect()
    }

    /// Since when this process has watched for the series of a reading.
    pub fn collected_since(&self, id: ReadingId) -> Time {
        self.slot(self.policies[id].metric).map_or(self.now, |slot| slot.history.kept_since().max(slot.wanted_since))
    }

    fn operands(&self, formula: &Formula) -> impl Iterator<Item = Rc<Table>> {
        formula.metrics().iter().map(|&(_, id)| self.operand(id))
    }

    #[inline]
    pub(super) fn operand(&self, id: MetricId) -> Rc<Table> {
        self.memo.operands.get((id, self.reader), || self.read(self.policies[id].bare))
    }
}

/// The table of a reading together with its rows.
fn with_rows(read: impl FnOnce(&mut Vec<Row>) -> Table) -> Table {
    let mut rows = Vec::new();
    let mut table = read(&mut rows);
    table.set_rows(rows);
    table
}
