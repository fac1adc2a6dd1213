//! A stream's part in `forget`. A series that will not return has ended for every policy that reads it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Snapshot, Stream};
use crate::control::{Because, Forgetting};
use crate::decision::{Detail, Effects, Subject};
use crate::metrics::Labels;
use crate::policy::{Condition, EventKind, Kind, Policy, PolicySet, ReadingId};
use crate::readings::{Candidates, Retired};
use crate::time::Time;

/// So many series are named in a decision.
const MOST_NAMED: usize = 3;

impl Stream {
    pub(super) fn forget(&mut self, now: Time, order: &Forgetting, effects: &mut Effects) {
        let policies = self.state.policies.clone();
        let named = named_policies(&policies, order);
        let candidates: Vec<_> = named.iter().flat_map(|&policy| candidates(&policies, policy, order)).collect();
        let retired = self.store.retire(now, &policies, order, &candidates);
        let named: BTreeSet<_> = named.iter().map(|policy| (policy.kind, policy.index)).collect();
        for policy in policies.in_stream(&self.name) {
            let (series, first) = (read_among(&policies, policy, &retired), effects.decisions.len());
            // The others find at their next tick that these series have ended.
            let instances = if named.contains(&(policy.kind, policy.index)) {
                self.state.forget_instances(now, policy, order, !series.is_empty(), effects)
            } else {
                Vec::new()
            };
            let forgotten = if series.is_empty() { instances } else { series };
            if !forgotten.is_empty() {
                let subject =
                    Subject { time: now, kind: policy.kind, name: &policy.common.name, labels: &order.labels };
                let reason = format!("{} will not return{}", listed(&forgotten), Because(&order.reason));
                let detail = Detail::Control { manual: true, until: None, size: None };
                effects.decisions.insert(first, subject.decides(EventKind::Forget, detail, reason));
            }
        }
    }
}

impl Forgetting {
    /// Whether a policy reads a metric that this was about.
    pub fn bears_on(&self, policies: &PolicySet, policy: Policy) -> bool {
        let own: BTreeSet<_> = readings(policies, policy).into_iter().map(|id| policies[id].metric).collect();
        match self.kind {
            None => own.iter().any(|&metric| policies[metric].name == self.name),
            Some(kind) => policies.find(kind, &self.name).is_some_and(|named| {
                readings(policies, named).into_iter().any(|id| own.contains(&policies[id].metric))
            }),
        }
    }
}

impl Snapshot {
    /// Drops the instances that wait for such series, and gives their names. After a restart there may be no series left
    /// whose end could tell them.
    fn forget_instances(
        &mut self,
        now: Time,
        policy: Policy,
        order: &Forgetting,
        has_lost_series: bool,
        effects: &mut Effects,
    ) -> Vec<String> {
        let (index, name, first) = (policy.index, &policy.common.name, effects.decisions.len());
        let dropped: Vec<Labels> = match policy.kind {
            Kind::Alert => Arc::make_mut(&mut self.alerts[index]).forget(now, name, order, has_lost_series, effects),
            Kind::Watchdog => Arc::make_mut(&mut self.watchdogs[index]).forget(now, name, order, effects),
            Kind::Target => {
                let target = &self.policies.targets[index];
                Arc::make_mut(&mut self.targets[index]).forget(target, order, has_lost_series, &mut self.rules)
            }
            Kind::Rule | Kind::Pool | Kind::Share => Vec::new(),
        };
        if let Some(silences) = self.silences_mut(policy) {
            silences.hold_back(&mut effects.decisions[first..]);
        }
        dropped.iter().map(|labels| format!("its instance {labels}")).collect()
    }
}

/// The policy that the order names, or all that read its metric. They may be in other streams.
fn named_policies<'a>(policies: &'a PolicySet, order: &Forgetting) -> Vec<Policy<'a>> {
    if let Some(kind) = order.kind {
        return policies.find(kind, &order.name).into_iter().collect();
    }
    let is_of_metric = |id: ReadingId| policies[policies[id].metric].name == order.name;
    policies.ticking().filter(|&policy| readings(policies, policy).into_iter().any(is_of_metric)).collect()
}

/// All that a policy depends on, and a target also through its rules.
fn readings(policies: &PolicySet, policy: Policy) -> BTreeSet<ReadingId> {
    let is_target = policy.kind == Kind::Target;
    policies.closure(if is_target { policies.read_for_target(policy.index) } else { policies.read_by(policy) })
}

fn candidates<'a>(policies: &'a PolicySet, policy: Policy, order: &Forgetting) -> Vec<Candidates<'a>> {
    let mut readings = readings(policies, policy);
    if order.kind.is_none() {
        readings =
            policies.closure(readings.into_iter().filter(|&id| policies[policies[id].metric].name == order.name));
    }
    let missed_after = match (policy.kind, policies.alerts.get(policy.index).map(|alert| &alert.condition)) {
        (Kind::Alert, Some(&Condition::Absent { within, .. })) => Some(within),
        _ => None,
    };
    let of_reading =
        |id: ReadingId| Candidates { metric: policies[id].metric, selector: &policies[id].selector, missed_after };
    readings.into_iter().map(of_reading).collect()
}

/// The names of the retired series that a policy reads.
fn read_among(policies: &PolicySet, policy: Policy, retired: &Retired) -> Vec<String> {
    let mut names = BTreeSet::new();
    for reading in readings(policies, policy).into_iter().map(|id| &policies[id]) {
        let series = retired.get(&reading.metric).into_iter().flatten();
        let read = series.filter(|labels| reading.selector.matches(labels));
        names.extend(read.map(|labels| format!("{}{labels}", policies[reading.metric].name)));
    }
    names.into_iter().collect()
}

fn listed(names: &[String]) -> String {
    match names.split_at_checked(MOST_NAMED) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        Some(_) | None => names.join(", "),
    }
}
