//! A store of its own for some readings, put together from the loans of the streams that collect their metrics.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::Loan;
use crate::admission::Activity;
use crate::evidence::{Lack, Unknown, Unseen};
use crate::metrics::{Labels, Name};
use crate::policy::{Metric, MetricId, MetricKind, PolicySet, Reader, ReadingId};
use crate::readings::demand::Needs;
use crate::readings::slot::Slot;
use crate::readings::{Copies, Memo, SampleStore, TickView};
use crate::time::{Duration, Time};

/// For what no policy reads.
const ANY_READER: Reader = Reader { every: Duration::minutes(1), forget_after: None };

/// Where the samples behind some readings are, and as whom they are read.
pub struct Plan {
    pub readings: Vec<ReadingId>,
    pub reader: Reader,
    /// The metrics to borrow from each stream. The first stream has the most of them.
    pub loans: Vec<(Name, BTreeSet<Name>)>,
    /// The metrics that would have to come as samples, and that no policy reads.
    pub uncollected: BTreeSet<MetricId>,
    pub needs_activity: bool,
    /// How the lenders read those metrics, which says how much of them is kept.
    kept_for: Needs,
}

impl Plan {
    /// `policies` is the `running` set, or that with more readings after its own. Without a stream and a reader of its
    /// own, it takes those that have the most of what it needs, and of these the quickest.
    pub fn new(
        running: &PolicySet,
        policies: &PolicySet,
        readings: Vec<ReadingId>,
        own: Option<(&Name, Reader)>,
    ) -> Plan {
        let closure = policies.closure(readings.iter().copied());
        let mut wanted: BTreeSet<MetricId> = closure.into_iter().map(|reading| policies[reading].metric).collect();
        let needs_activity = wanted.iter().any(|&id| matches!(policies[id].kind, MetricKind::Builtin(_)));
        let mut lenders = BTreeMap::<Name, Needs>::new();
        let mut coverage = BTreeMap::<(Name, Reader), BTreeSet<MetricId>>::new();
        for policy in running.ticking() {
            let stream = &policy.common.stream;
            for need in running.needs([policy]).into_iter().filter(|need| wanted.contains(&running[need.0].metric)) {
                lenders.entry(stream.clone()).or_default().insert(need);
                coverage.entry((stream.clone(), running.reader(policy))).or_default().insert(running[need.0].metric);
            }
        }
        let mut ranking: Vec<_> = coverage.iter().collect();
        ranking.sort_by_key(|((_, reader), metrics)| (Reverse(metrics.len()), *reader));
        let choices = own.into_iter().chain(ranking.into_iter().map(|((stream, reader), _)| (stream, *reader)));

        let reader = choices.clone().next().map_or(ANY_READER, |(_, reader)| reader);
        let (mut loans, mut kept_for) = (Vec::new(), Needs::new());
        for (stream, _) in choices {
            let mut needs = lenders.remove(stream).unwrap_or_default();
            needs.retain(|&(reading, _)| wanted.contains(&running[reading].metric));
            let metrics: BTreeSet<MetricId> = needs.iter().map(|&(reading, _)| running[reading].metric).collect();
            if !metrics.is_empty() {
                loans.push((stream.clone(), metrics.iter().map(|&id| running[id].name.clone()).collect()));
                wanted.retain(|id| !metrics.contains(id));
                kept_for.append(&mut needs);
            }
        }
        let mut plan = Plan { readings, reader, loans, uncollected: BTreeSet::new(), needs_activity, kept_for };
        for id in wanted.into_iter().filter(|&id| policies[id].is_recorded()) {
            plan.borrow_namesake(running, id, &policies[id].name);
        }
        plan
    }

    /// Samples arrive under one name for all teams, though each may have a definition of its own for them.
    fn borrow_namesake(&mut self, running: &PolicySet, id: MetricId, name: &Name) {
        let reads_it = |policy: &_| running.inputs(running.read_by(*policy)).iter().any(|input| input.name == *name);
        match running.ticking().find(reads_it) {
            Some(policy) => self.loans.push((policy.common.stream.clone(), [name.clone()].into())),
            None => _ = self.uncollected.insert(id),
        }
    }

    /// Whether a running policy depends on a metric.
    pub fn is_read(&self, policies: &PolicySet, metric: MetricId) -> bool {
        self.kept_for.iter().any(|&(reading, _)| policies[reading].metric == metric)
    }
}

pub struct Excerpt<'a> {
    pub policies: &'a PolicySet,
    pub plan: &'a Plan,
    pub(super) store: SampleStore,
    /// When it was taken.
    pub now: Time,
    /// The last tick of the first stream in the plan.
    pub(super) ticked: Option<Time>,
    pub(super) script_time: Duration,
}

impl<'a> Excerpt<'a> {
    /// The loans are in the order of the plan.
    pub fn new(
        now: Time,
        policies: &'a PolicySet,
        plan: &'a Plan,
        loans: Vec<Loan>,
        activity: Activity,
        script_time: Duration,
    ) -> Excerpt<'a> {
        let ticked = loans.first().and_then(|loan| loan.ticked);
        let mut store = SampleStore::of_loans(loans);
        let own = policies.needs_of(plan.readings.iter().map(|&reading| (reading, plan.reader)).collect());
        for &(reading, reader) in &own {
            let metric = &policies[policies[reading].metric];
            store.slots.extend(stand_in(&store.slots, metric, reader.of(metric)));
        }
        store.configure(now, policies, &own.union(&plan.kept_for).copied().collect(), &Copies::new());
        store.learn(activity);
        Excerpt { policies, plan, store, now, ticked, script_time }
    }

    /// Sees to the metrics that no stream had.
    pub(super) fn fill_in(&mut self, time: Time) {
        let (policies, memo) = (self.policies, Memo::new(self.script_time));
        for position in 0..self.store.slots.len() {
            let Slot { metric, reader, computed, ref name, .. } = self.store.slots[position];
            if self.plan.uncollected.contains(&metric) {
                let why = Unknown::Source(format!("{name} is not collected, since no policy reads it").into());
                self.store.slots[position].unseen.push(Unseen { labels: Labels::default(), lack: Lack::Outage(why) });
            } else if let Some(reader) = reader.filter(|_| computed.is_none()) {
                let computation = TickView::new(time, policies, &self.store, &memo, reader).compute(metric);
                self.store.slots[position].record(time, computation, &mut self.store.interner);
            }
        }
    }

    /// The last tick of its reader, if there was one since all that it reads is computed and collected.
    pub fn last_tick(&self) -> Option<Time> {
        let tick = self.ticked?.floor(self.plan.reader.every);
        self.store.slots.iter().all(|slot| slot.wanted_since <= tick).then_some(tick)
    }
}

/// For a defined metric that is computed only for other readers: the history of the quickest of those.
fn stand_in(slots: &[Slot], metric: &Metric, reader: Reader) -> Option<Slot> {
    let kin = || slots.iter().filter(|slot| slot.name == metric.name && slot.reader.is_some());
    if kin().any(|slot| slot.reader == Some(reader)) {
        return None;
    }
    let mut slot = kin().min_by_key(|slot| slot.reader)?.clone();
    slot.reader = Some(reader);
    Some(slot)
}
