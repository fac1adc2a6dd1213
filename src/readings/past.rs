//! The past answers of queries: which are wanted after a start or an edit, and how they come.

use std::collections::BTreeMap;

use super::demand::demands;
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::policy::{Feed, Kind, LEARNING_TIME, Metric, MetricId, PolicySet, Query, Reader, ReadingId, Rule};
use crate::time::{Duration, Time};

/// A stream takes up an edit a little after its past is asked for, and lets go of old samples meanwhile.
const OVERLAP: Duration = Duration::minutes(1);

/// The time (`after`, `until`], in which a query was answered at each multiple of `step`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Past {
    pub after: Time,
    pub until: Time,
    pub step: Duration,
}

/// A stretch of the past, by the ages of its ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ages {
    pub oldest: Duration,
    pub newest: Duration,
}

impl Ages {
    pub fn and(self, other: Ages) -> Ages {
        Ages { oldest: self.oldest.max(other.oldest), newest: self.newest.min(other.newest) }
    }
}

/// What the values of a metric can be worked out from.
pub(super) struct Lineage<'a> {
    pub queries: Vec<&'a Metric>,
    /// For how long before a time the answers bear on its value at that time.
    pub depth: Duration,
}

impl Lineage<'_> {
    /// None if anything but PromQL goes into it or into its `healthy`, since nothing else has a past to ask for.
    pub fn of(policies: &PolicySet, id: MetricId, reader: Option<Reader>) -> Option<Lineage<'_>> {
        Lineage::of_readings(policies, vec![policies[id].bare], reader)
    }

    /// Of all that a rule reads, by its position.
    pub fn of_rule(policies: &PolicySet, index: usize) -> Option<Lineage<'_>> {
        Lineage::of_readings(policies, policies.read_by_rule(index), Some((&policies.rules[index].common).into()))
    }

    fn of_readings(policies: &PolicySet, readings: Vec<ReadingId>, reader: Option<Reader>) -> Option<Lineage<'_>> {
        let queries = policies.inputs(readings.clone());
        if queries.is_empty() || !queries.iter().all(|metric| has_past(metric)) {
            return None;
        }
        let mut depth = policies.look_back(readings.clone());
        let mut longest_interval = reader.map_or(Duration::ZERO, |reader| reader.every);
        for reading in policies.closure(readings).into_iter().map(|reading| &policies[reading]) {
            if !reading.function.is_last() {
                depth = depth + reading.window;
            }
            let metric = &policies[reading.metric];
            // Its past would start from nothing, and so not lead up to its present.
            if metric.uses_previous() {
                return None;
            }
            longest_interval = longest_interval.max(metric.polled_every.or(metric.every).unwrap_or_default());
        }
        // The first answer may come an interval late, and the first computation an interval after that.
        Some(Lineage { queries, depth: depth + longest_interval.times(2.0) })
    }
}

fn has_past(metric: &Metric) -> bool {
    metric.query().is_some_and(Query::has_past)
}

/// A history, as it is known across sets: by its stream, its definition, and its reader if it is computed.
type HistoryKey = (Name, Fingerprint, Option<Reader>);

/// The metric and the window of each history that the streams keep.
fn windows(policies: &PolicySet) -> BTreeMap<HistoryKey, (MetricId, Duration)> {
    let mut windows = BTreeMap::new();
    for stream in policies.streams() {
        for (id, demand) in demands(policies, &policies.needs(policies.in_stream(&stream))) {
            for reader in demand.slot_readers(&policies[id]) {
                // Archives for different offsets have one fingerprint.
                let own = (id, demand.retention.window);
                let known = windows.entry((stream.clone(), policies[id].fingerprint, reader)).or_insert(own);
                *known = std::cmp::max_by_key(*known, own, |&(_, window)| window);
            }
        }
    }
    windows
}

/// The past of each query that the windows and forecasts of a `new` set need, and that the `old` one did not keep.
pub fn wanted_past(old: Option<&PolicySet>, new: &PolicySet) -> BTreeMap<Feed, Ages> {
    let mut wanted = BTreeMap::<Feed, Ages>::new();
    if !new.metrics.iter().any(has_past) {
        return wanted;
    }
    let mut want = |lineage: Option<Lineage>, oldest: Duration, newest: Duration| {
        let Some(Lineage { queries, depth }) = lineage else { return };
        let ages = Ages { oldest: oldest + depth, newest };
        for query in queries {
            wanted.entry(Feed::of_query(query)).and_modify(|known| *known = known.and(ages)).or_insert(ages);
        }
    };
    let before = old.map(windows).unwrap_or_default();
    for (key, (id, window)) in windows(new) {
        let kept = before.get(&key).map_or(Duration::ZERO, |&(_, window)| window);
        if window > kept {
            want(Lineage::of(new, id, key.2), window, (kept - OVERLAP).max(Duration::ZERO));
        }
    }
    for (index, rule) in new.rules.iter().enumerate() {
        if rule.serve().is_some() && !old.is_some_and(|old| has_learnt(old, rule)) {
            want(Lineage::of_rule(new, index), LEARNING_TIME, Duration::ZERO);
        }
    }
    wanted
}

fn has_learnt(old: &PolicySet, rule: &Rule) -> bool {
    old.find(Kind::Rule, &rule.common.name).is_some_and(|before| old.rules[before.index].demand == rule.demand)
}
