//! A stream's part in `forget`. A series that will not return has ended for every policy that reads it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Snapshot, Stream};
use crate::control::{Because, Forgetting};
use crate::decision::{Detail, Effects, Subject};
use crate::diagnostic::listed;
use crate::policy::{Condition, EventKind, Kind, MetricId, Policy, PolicySet, ReadingId};
use crate::readings::{Candidates, Retirement};
use crate::rules::Farewell;
use crate::time::{Duration, Time};

/// So many series are named in a decision.
const MOST_NAMED: usize = 3;

impl Stream {
    pub(super) fn forget(&mut self, now: Time, order: &Forgetting, effects: &mut Effects) {
        let policies = self.state.policies.clone();
        let named = named_policies(&policies, order);
        let retirement = self.store.retire(now, &policies, order, &candidates(&policies, &named, order));
        let farewell = Farewell::new(now, order, &retirement);
        let named: BTreeSet<_> = named.iter().map(|policy| (policy.kind, policy.index)).collect();
        for policy in policies.in_stream(&self.name) {
            let first = effects.decisions.len();
            // The others find at their next tick that these series have ended.
            if named.contains(&(policy.kind, policy.index)) {
                self.state.forget_instances(policy, &farewell, effects);
            }
            let series = listed(ended_series(&policies, policy, &retirement), MOST_NAMED);
            if !series.is_empty() || effects.decisions.len() > first {
                let subject =
                    Subject { time: now, kind: policy.kind, name: &policy.common.name, labels: &order.labels };
                let what = if series.is_empty() { "its series" } else { &series };
                let reason = format!("{what} will not return{}", Because(&order.reason));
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
    /// Drops the instances that wait for such series. After a restart there may be no series left whose end could tell
    /// them.
    fn forget_instances(&mut self, policy: Policy, farewell: &Farewell, effects: &mut Effects) {
        let (index, name, first) = (policy.index, &policy.common.name, effects.decisions.len());
        match policy.kind {
            Kind::Alert => Arc::make_mut(&mut self.alerts[index]).forget(name, farewell, effects),
            Kind::Watchdog => Arc::make_mut(&mut self.watchdogs[index]).forget(name, farewell, effects),
            Kind::Target => {
                let target = &self.policies.targets[index];
                Arc::make_mut(&mut self.targets[index]).forget(target, farewell, &mut self.rules, effects);
            }
            Kind::Rule | Kind::Pool | Kind::Share => {}
        }
        if let Some(silences) = self.silences_mut(policy) {
            silences.hold_back(&mut effects.decisions[first..]);
        }
    }
}

/// The policy that the order names, or all that read its metric. They may be in other streams.
fn named_policies<'a>(policies: &'a PolicySet, order: &Forgetting) -> Vec<Policy<'a>> {
    match order.kind {
        Some(kind) => policies.find(kind, &order.name).into_iter().collect(),
        None => policies.ticking().filter(|&policy| order.bears_on(policies, policy)).collect(),
    }
}

/// All that a policy depends on, and a target also through its rules.
fn readings(policies: &PolicySet, policy: Policy) -> BTreeSet<ReadingId> {
    let is_target = policy.kind == Kind::Target;
    policies.closure(if is_target { policies.read_for_target(policy.index) } else { policies.read_by(policy) })
}

fn candidates<'a>(policies: &'a PolicySet, named: &[Policy], order: &Forgetting) -> BTreeMap<MetricId, Candidates<'a>> {
    let mut all = BTreeMap::<MetricId, Candidates>::new();
    for &policy in named {
        let is_meant = |&id: &ReadingId| order.kind.is_some() || policies[policies[id].metric].name == order.name;
        for id in policies.closure(readings(policies, policy).into_iter().filter(is_meant)) {
            let own = all.entry(policies[id].metric).or_default();
            own.selectors.push(&policies[id].selector);
            own.missed_after = own.missed_after.into_iter().chain(longest_absence(policies, policy)).min();
        }
    }
    all
}

fn longest_absence(policies: &PolicySet, policy: Policy) -> Option<Duration> {
    let alert = policies.alerts.get(policy.index).filter(|_| policy.kind == Kind::Alert)?;
    if let Condition::Absent { within, .. } = alert.condition { Some(within) } else { None }
}

/// The names of those that a policy reads.
fn ended_series(policies: &PolicySet, policy: Policy, retirement: &Retirement) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for reading in readings(policies, policy).into_iter().map(|id| &policies[id]) {
        let series = retirement.ended.get(&reading.metric).into_iter().flatten();
        let read = series.filter(|labels| reading.selector.matches(labels));
        names.extend(read.map(|labels| format!("{}{labels}", policies[reading.metric].name)));
    }
    names
}
