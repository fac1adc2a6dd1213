//! Holds the samples and activity that the policies read, and drops the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use super::backfill::PastAnswers;
use super::demand::{Demand, Needs, demands};
use super::feeds::Feeds;
use super::saving::StoredPieces;
use super::slot::Slot;
use super::{Copies, Drops, Forecasts, Memo, Roster, Rosters, Selection, TickView};
use crate::admission::activity::Memory;
use crate::admission::{Activity, Event};
use crate::evidence::{Gaps, Readership, Removal};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Interner, Labels, Marker, Name};
use crate::policy::{Feed, MetricId, MetricKind, POOL_METRICS, PolicySet, Reader, ReadingId};
use crate::time::{Duration, Time};

const SWEEP_EVERY: Duration = Duration::minutes(1);
/// A roster is stored whole, so a large one is renewed less often: after this time for each entry.
const ROSTER_REST: Duration = Duration::millis(1);

#[derive(Default)]
pub struct SampleStore {
    /// In the order of the metrics. A defined metric has one for each reader, and any other metric one for all.
    pub(super) slots: Vec<Slot>,
    /// The positions of the slots of each metric.
    positions: foldhash::HashMap<MetricId, Range<usize>>,
    /// The slots that take pushed and scraped samples.
    pub(super) routes: foldhash::HashMap<Name, usize>,
    /// The slots that take the answers to queries.
    pub(super) queries: BTreeMap<Feed, usize>,
    /// The position of each reading among the selections of its metric. A tick asks in order, and so would miss the
    /// processor's cache with each hash.
    selections: BTreeMap<ReadingId, usize>,
    /// The slots that have work on ticks, each with its interval: defined metrics, and queries with a default.
    scheduled: Vec<(usize, Duration)>,
    builtins: Vec<usize>,
    /// By the position of each target that has reduced.
    readerships: BTreeMap<usize, Vec<(MetricId, Arc<Readership>)>>,
    pub(super) interner: Interner,
    pub(super) feeds: Feeds,
    pub(super) pasts: BTreeMap<Feed, PastAnswers>,
    pub(super) needs: Needs,
    pub(super) forecasts: Forecasts,
    /// The positions of the rules that learn from it.
    pub(super) forecasting: Vec<usize>,
    /// In a replay there are no sources, and no sample is late.
    pub(super) is_live: bool,
    /// When the host stood still.
    pub(super) frozen: Gaps,
    /// How many series take samples, and how many may.
    pub(super) series: usize,
    pub(super) budget: usize,
    activity_memory: Memory,
    swept: Option<Time>,
    roster: Arc<Roster>,
    roster_renewed: Option<Time>,
    /// Whether anyone has reported since then.
    pub(super) has_reports: bool,
    pub(super) stored: StoredPieces,
    pub(super) activity: Activity,
    pub drops: Drops,
}

/// By the name of their metric.
type Slots = BTreeMap<Name, Vec<Slot>>;

impl SampleStore {
    pub fn new(budget: usize, is_live: bool) -> SampleStore {
        SampleStore { budget, is_live, ..SampleStore::default() }
    }

    /// Serves these needs of a new set, and keeps what still fits.
    pub fn configure(
        &mut self,
        now: Time,
        policies: &PolicySet,
        needs: &BTreeSet<(ReadingId, Reader)>,
        copies: &Copies,
    ) {
        let demands = demands(policies, needs);
        self.needs = needs.clone();
        if self.is_live {
            let others = policies.feeds_besides_pages(demands.keys().map(|&id| &policies[id]));
            let orphans = self.feeds.replace(now, policies.pages().clone(), others);
            self.end(now, None, &orphans);
        }
        let (mut old, mut taken) = (Slots::new(), Vec::new());
        for slot in self.slots.drain(..) {
            old.entry(slot.name.clone()).or_default().push(slot);
        }
        self.positions.clear();
        self.selections.clear();
        self.routes.clear();
        self.queries.clear();
        self.scheduled.clear();
        self.builtins.clear();
        self.readerships.clear();
        for (id, demand) in demands {
            let name = &policies[id].name;
            if let Some(copied) = copies.get(name).filter(|_| !old.contains_key(name)) {
                old.insert(name.clone(), copied.slots.clone());
                taken.push((name, copied));
            }
            self.add_slots(now, policies, id, demand, &mut old);
        }
        for slot in old.values_mut().flatten() {
            self.stored.discard(slot);
        }
        if self.is_live {
            self.adopt_series(now, taken);
            let recorded = self.slots.iter().filter(|slot| policies[slot.metric].is_recorded());
            self.feeds.look_for(now, recorded.map(|slot| (slot.name.clone(), slot.wanted_since)));
            self.roster_renewed = None;
        }
        // This looks at all policies, and only a stream that reads a built-in metric hears of providers.
        if !self.builtins.is_empty() {
            self.activity_memory = Memory::of(policies);
            self.activity.remember(self.activity_memory.clone());
        }
        self.enrol_providers();
        self.free_labels();
        self.count_series();
    }

    fn add_slots(&mut self, now: Time, policies: &PolicySet, id: MetricId, demand: Demand, old: &mut Slots) {
        let (metric, first) = (&policies[id], self.slots.len());
        let mut selections = Vec::new();
        for &reading_id in &demand.readings {
            let reading = &policies[reading_id];
            let by = reading.aggregate.as_ref().map(|aggregate| aggregate.by.clone());
            self.selections.insert(reading_id, selections.len());
            selections.push(Selection::new(reading.selector.clone(), by));
        }
        let identity =
            if matches!(metric.kind, MetricKind::Samples) { Fingerprint::default() } else { metric.fingerprint };
        for reader in demand.slot_readers(metric) {
            let fits = |slot: &Slot| slot.identity == identity && slot.reader == reader;
            let kept = old.get_mut(&metric.name).and_then(|all| Some(all.swap_remove(all.iter().position(fits)?)));
            let mut slot = kept.unwrap_or_else(|| {
                let mut slot = Slot::new(now, id, metric, identity, demand.retention);
                slot.inherit(metric, self.slots.iter().chain(old.values().flatten()));
                slot
            });
            slot.metric = id;
            slot.reader = reader;
            slot.max_age = demand.max_age;
            slot.history.serve(now, demand.retention, selections.clone());
            let step = |reader: Reader| metric.archive().map_or(reader.every, |archive| archive.step(reader.every));
            self.scheduled.extend(reader.map(|reader| (self.slots.len(), step(reader))));
            self.slots.push(slot);
        }
        self.positions.insert(id, first..self.slots.len());
        let is_query = matches!(metric.kind, MetricKind::Query { .. });
        if is_query {
            self.queries.insert(Feed::of_query(metric), first);
        }
        if is_query && metric.default.is_some() {
            let intervals: BTreeSet<Duration> = demand.readers.iter().map(|reader| reader.every).collect();
            self.scheduled.extend(intervals.into_iter().map(|every| (first, every)));
        }
        if matches!(metric.kind, MetricKind::Builtin(_)) {
            self.builtins.push(first);
        }
        // A live query has only one origin.
        if metric.is_recorded() && !(is_query && self.is_live) {
            self.routes.insert(metric.name.clone(), first);
        }
    }

    pub fn learn(&mut self, activity: Activity) {
        self.activity = activity;
        self.activity.remember(self.activity_memory.clone());
        self.enrol_providers();
    }

    pub fn report(&mut self, event: &Event) {
        self.activity.apply(event);
        self.has_reports = true;
        for &position in &self.builtins {
            self.slots[position].history.entry(&event.provider, None, &mut self.interner).clear();
        }
    }

    /// A built-in metric has a series without samples for each provider, so that selectors can pick among them.
    fn enrol_providers(&mut self) {
        for &position in &self.builtins {
            for provider in self.activity.providers() {
                self.slots[position].history.entry(provider, None, &mut self.interner).clear();
            }
        }
    }

    /// A provider that the activity has let go gets a marker. Like a silent series it is then remembered while there is
    /// room, so that its alerts do not take it for one that ended.
    fn mark_forgotten_providers(&mut self, now: Time) {
        // After a takeover, the providers have yet to report to this replica.
        if self.activity.complete_from > Some(now) {
            return;
        }
        for &position in &self.builtins {
            for (provider, series) in self.slots[position].history.all_mut() {
                if !self.activity.has(provider) {
                    series.mark(now, Marker::Awaited, None);
                }
            }
        }
    }

    /// Takes up who reported before a restart.
    pub fn recall(&mut self, now: Time, policies: &PolicySet, rosters: &Rosters) {
        if rosters.all().is_empty() {
            return;
        }
        self.feeds.recall_pages(rosters);
        for slot in self.slots.iter_mut().filter(|slot| !policies[slot.metric].is_computed()) {
            slot.unlisted = slot.unlisted.max(rosters.unlisted.get(&slot.name).copied().unwrap_or(0));
            if let Some(listed) = rosters.series.get(&slot.name) {
                let is_query = matches!(policies[slot.metric].kind, MetricKind::Query { .. });
                slot.recall(now, listed.values(), is_query, &mut self.interner);
            }
        }
        self.enrol_providers();
        self.count_series();
        self.renew_roster(now, policies);
    }

    /// It stays the same allocation for as long as it says the same.
    pub fn roster(&self) -> &Arc<Roster> {
        &self.roster
    }

    pub(super) fn renew_roster(&mut self, now: Time, policies: &PolicySet) {
        let mut roster = Roster::default();
        self.feeds.list_pages(&mut roster);
        for slot in &self.slots {
            let metric = &policies[slot.metric];
            // A pool says anew which partitions it has.
            let has_senders = slot.is_pushed && !POOL_METRICS.contains(&&*slot.name);
            if has_senders || slot.is_builtin || metric.is_unguarded_query() {
                roster.series.insert(slot.name.clone(), slot.list(now));
            }
            if slot.awaits_the_unlisted(now) {
                roster.unlisted.insert(slot.name.clone(), slot.unlisted);
            }
        }
        if *self.roster != roster {
            self.roster = Arc::new(roster);
        }
        self.roster_renewed = Some(now);
        self.has_reports = false;
    }

    fn roster_rests_until(&self) -> Time {
        self.roster_renewed.map_or(Time::MIN, |renewed| renewed + ROSTER_REST.times(self.roster.size() as f64))
    }

    /// When the roster should be renewed without waiting for a tick, if it may lack someone. After a crash, nobody
    /// would miss them.
    pub fn roster_due(&self) -> Option<Time> {
        (self.has_reports || self.feeds.has_news_for_roster()).then(|| self.roster_rests_until())
    }

    pub fn renew_roster_if_due(&mut self, now: Time, policies: &PolicySet) {
        if self.roster_due().is_some_and(|due| due <= now) {
            self.renew_roster(now, policies);
        }
    }

    /// Notes that a target has gone down by `step`, so that as many of its series may fall silent.
    pub fn note_reduce(&mut self, now: Time, policies: &PolicySet, target: usize, labels: &Labels, step: u32, to: u32) {
        let readerships = self.readerships.entry(target).or_insert_with(|| readerships(policies, target)).clone();
        let target = &policies.targets[target];
        let removal =
            Removal { from: now - target.common.every, until: now + target.settle, left: step, leaves_none: to == 0 };
        for (metric, readership) in readerships {
            for slot in self.slots_of_mut(metric).iter_mut().filter(|slot| slot.is_pushed) {
                slot.removals.add(&target.common.name, readership.clone(), labels, removal.clone());
            }
        }
    }

    /// Starts a tick: frees what is over, and computes what is due.
    pub fn tick(&mut self, now: Time, policies: &PolicySet, memo: &Memo) {
        if self.swept.is_none_or(|swept| now - swept >= SWEEP_EVERY || now < swept) {
            self.sweep(now);
            self.sweep_forecasts(now, policies);
        }
        for slot in &mut self.slots {
            slot.claim_removed(now);
        }
        self.backfill(now, policies);
        self.compute(now, policies, memo);
        if self.is_live && (now >= self.roster_rests_until() || self.roster_renewed > Some(now)) {
            self.renew_roster(now, policies);
        }
    }

    /// The defined metrics, inputs first, and then the forecasts.
    pub(super) fn compute(&mut self, now: Time, policies: &PolicySet, memo: &Memo) {
        for index in 0..self.scheduled.len() {
            let (position, every) = self.scheduled[index];
            if now.is_multiple_of(every) {
                self.advance(now, policies, memo, position);
            }
        }
        self.learn_demand(now, policies, memo);
    }

    fn advance(&mut self, now: Time, policies: &PolicySet, memo: &Memo, position: usize) {
        let Slot { metric, reader, wanted_since, .. } = self.slots[position];
        if let Some(reader) = reader {
            let computation = TickView::new(now, policies, self, memo, reader).compute(metric);
            self.slots[position].record(now, computation, &mut self.interner);
            return;
        }
        let outage = self.feeds.outage(&policies[metric], wanted_since);
        self.slots[position].stand_in(now, &policies[metric], outage, &mut self.interner);
    }

    fn sweep(&mut self, now: Time) {
        self.swept = Some(now);
        self.activity.sweep(now);
        self.mark_forgotten_providers(now);
        let mut has_freed = false;
        for slot in &mut self.slots {
            has_freed |= slot.history.sweep(now, self.budget);
        }
        if has_freed {
            self.free_labels();
        }
        self.count_series();
    }

    fn free_labels(&mut self) {
        self.interner.keep_only(self.slots.iter().flat_map(|slot| slot.history.all()).map(|(labels, _)| labels));
    }

    pub(super) fn count_series(&mut self) {
        let recorded = self.slots.iter().filter(|slot| slot.reader.is_none() && !slot.is_builtin);
        self.series = recorded.map(|slot| slot.history.series_count()).sum();
    }

    /// Whether no series could still bear on a tick.
    pub fn is_empty(&self) -> bool {
        self.slots.iter().all(|slot| slot.history.series_count() == 0)
    }

    /// Whether it has to hear of every page, and not only of those that fail or have its metrics.
    pub fn awaits_pages(&self) -> bool {
        self.feeds.awaits_pages()
    }

    pub fn series_count(&self) -> usize {
        self.series
    }

    /// The intervals on which it has work.
    pub fn intervals(&self) -> impl Iterator<Item = Duration> {
        self.scheduled.iter().map(|&(_, every)| every)
    }

    pub(super) fn slots_of(&self, metric: MetricId) -> &[Slot] {
        self.positions.get(&metric).map_or(&[], |positions| &self.slots[positions.clone()])
    }

    pub(super) fn slots_of_mut(&mut self, metric: MetricId) -> &mut [Slot] {
        let positions = self.positions.get(&metric).cloned().unwrap_or_default();
        &mut self.slots[positions]
    }

    /// The slot that serves a reader, which is given [as the metric has it](Reader::of).
    pub(super) fn slot(&self, metric: MetricId, reader: Reader) -> Option<&Slot> {
        self.slots_of(metric).iter().find(|slot| slot.reader.is_none_or(|own| own == reader))
    }

    pub(super) fn selection(&self, reading: ReadingId) -> usize {
        self.selections.get(&reading).copied().unwrap_or_default()
    }
}

/// How a target reads each metric whose series a reduce may end.
fn readerships(policies: &PolicySet, target: usize) -> Vec<(MetricId, Arc<Readership>)> {
    let mut readerships = BTreeMap::<MetricId, Readership>::new();
    for direct in policies.read_for_target(target) {
        for reading in policies.closure([direct]).into_iter().map(|id| &policies[id]) {
            let path = vec![policies[direct].selector.clone(), reading.selector.clone()];
            let new = || Readership { by: policies.targets[target].by.clone(), ..Readership::default() };
            let readership = readerships.entry(reading.metric).or_insert_with(new);
            readership.paths.push(path);
            readership.max_age = readership.max_age.into_iter().chain(reading.max_age).min();
        }
    }
    // Events may pause, so nothing of theirs needs accounting for.
    readerships.retain(|_, readership| readership.max_age.is_some());
    readerships.into_iter().map(|(metric, readership)| (metric, Arc::new(readership))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::admission::Change;
    use crate::diagnostic::{Report, SourceFile};
    use crate::metrics::{Observation, Sample};

    fn store_for(metric: &str) -> (SampleStore, PolicySet) {
        let text = format!("rules: {{r: {{metric: {metric}, add: {{above: 1}}}}}}");
        let files = [SourceFile::new("p.yaml", text)];
        let policies = PolicySet::compile(&files, &[], Report::default()).unwrap();
        let mut store = SampleStore::new(100_000, true);
        store.configure(Time::default(), &policies, &policies.needs(policies.all()), &Copies::new());
        (store, policies)
    }

    fn day(number: i64) -> Time {
        Time::default() + Duration::hours(24 * number)
    }

    #[test]
    fn a_label_set_that_two_streams_have_read_is_freed() {
        let labels = Labels::new([("pod", "gone")]).unwrap();
        let mut stores = [store_for("m"), store_for("m")];
        for (store, _) in &mut stores {
            let sample = |value| Sample { metric: "m".into(), labels: labels.clone(), time: day(0), value };
            store.push(day(0), &[sample(Observation::Number(1.0)), sample(Observation::Ended)]);
        }
        assert!(labels.is_shared());
        for (store, policies) in &mut stores {
            store.tick(day(1), policies, &Memo::default());
            store.tick(day(2), policies, &Memo::default());
        }
        assert!(!labels.is_shared());
    }

    #[test]
    fn providers_that_come_and_go_take_bounded_room() {
        let (mut store, policies) = store_for("ActiveInstances");
        for week in 0..16 {
            for number in 0..2_000 {
                let provider = Labels::new([("provider", &*format!("{week}-{number}"))]).unwrap();
                let change = Change::Instance { up: false };
                store.report(&Event { provider, id: "i".into(), time: day(week * 7), change, ttl: None });
            }
            store.tick(day(week * 7 + 1), &policies, &Memo::default());
        }
        assert_eq!(store.activity.providers().count(), 2_000);
        let series = store.slots[0].history.all().len();
        assert!(series <= 16_000, "{series} of 32,000 are left");
    }
}
