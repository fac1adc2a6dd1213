//! Which policies can change what another decides in a replay.

use std::collections::{BTreeMap, BTreeSet};

use super::{Kind, MetricKind, Policy, PolicySet, ReadingId, Workload};
use crate::metrics::Name;

type Position = (Kind, usize);

pub struct Influences<'a> {
    set: &'a PolicySet,
    /// By metric, the targets whose models stand in for some of it.
    modellers: BTreeMap<&'a Name, Vec<usize>>,
    /// Pools, shares, the targets that size pools, and whatever reads jobs or sessions. They all go together.
    at_the_desk: BTreeSet<Position>,
}

impl<'a> Influences<'a> {
    pub fn of(set: &'a PolicySet) -> Influences<'a> {
        let mut modellers = BTreeMap::<_, Vec<_>>::new();
        for (target, model) in set.models() {
            for output in model.outputs() {
                modellers.entry(&set[output].selector.metric).or_default().push(target);
            }
        }
        let at_the_desk = set.all().filter(|&policy| is_at_the_desk(set, policy));
        Influences { set, modellers, at_the_desk: at_the_desk.map(|policy| (policy.kind, policy.index)).collect() }
    }

    /// A set in which these policies decide as they do in the whole one. Jobs bring in the pools, since a replay goes
    /// on until those are empty.
    pub fn excerpt_for(&self, policies: impl IntoIterator<Item = Position>, has_jobs: bool) -> PolicySet {
        let (mut pending, mut found) = (Vec::from_iter(policies), BTreeSet::new());
        let (mut desk, mut metrics) = (Some(&self.at_the_desk), BTreeSet::new());
        pending.extend(desk.take_if(|_| has_jobs).into_iter().flatten());
        while let Some(position) = pending.pop() {
            let Some(policy) = self.set.policy(position).filter(|_| found.insert(position)) else { continue };
            pending.extend(desk.take_if(|desk| desk.contains(&position)).into_iter().flatten());
            pending.extend(self.partners(policy));
            for reading in readings(self.set, policy).into_iter().map(|id| &self.set[id]) {
                // Their reduces account for its series that fall silent.
                let reducers = reading.targets.iter().filter_map(|name| self.set.find(Kind::Target, name));
                pending.extend(reducers.map(|target| (Kind::Target, target.index)).filter(|new| !found.contains(new)));
                let modellers = self.modellers.get(&reading.selector.metric);
                let modellers = modellers.filter(|_| metrics.insert(&reading.selector.metric));
                pending.extend(modellers.into_iter().flatten().map(|&target| (Kind::Target, target)));
            }
        }
        self.set.excerpt(&found)
    }

    /// A rule's target, or a target's rules.
    fn partners(&self, Policy { kind, index, .. }: Policy) -> Vec<Position> {
        match kind {
            Kind::Rule => self.set.rules[index].target.map(|target| (Kind::Target, target)).into_iter().collect(),
            Kind::Target => self.set.targets[index].rules.iter().map(|&rule| (Kind::Rule, rule)).collect(),
            Kind::Watchdog | Kind::Alert | Kind::Pool | Kind::Share => Vec::new(),
        }
    }
}

fn is_at_the_desk(set: &PolicySet, policy: Policy) -> bool {
    let sizes_a_pool =
        policy.kind == Kind::Target && matches!(set.targets[policy.index].workload, Some(Workload::Pool(_)));
    let mut metrics = readings(set, policy).into_iter().map(|id| &set[set[id].metric]);
    !policy.kind.ticks()
        || sizes_a_pool
        || metrics.any(|metric| matches!(metric.kind, MetricKind::Builtin(_)) || set.is_of_pools(metric))
}

/// All that a policy depends on, and a target also through its model.
fn readings(set: &PolicySet, policy: Policy) -> BTreeSet<ReadingId> {
    let mut own = set.read_by(policy);
    if policy.kind == Kind::Target
        && let Some(model) = &set.targets[policy.index].model
    {
        own.extend(model.inputs(set).into_iter().chain(model.outputs()));
    }
    set.closure(own)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostic::{Report, SourceFile};

    const POLICIES: &str = "
metrics:
  total: {metric: pod_load, aggregate: sum}
rules:
  alone: {metric: other, add: {above: 1}}
  by-busy: {metric: busy, add: {above: 0.8}, target: modelled}
  by-total: {metric: total, reduce: {below: 1}, target: reducing}
  by-wait: {metric: wait, add: {above: 1}, target: sizing}
targets:
  modelled: {min: 1, max: 9, model: {demand: arrivals, each: 10, utilization: busy}}
  reducing: {min: 1, max: 9}
  sizing: {min: 1, max: 9, pool: db}
alerts:
  hot: {when: busy > 0.9}
  loaded: {when: total > 5}
  queueing: {when: WaitingJobs > 5}
pools:
  db: {slots: {low: 1}, share: tenants}
shares:
  tenants: {groups: {a: {min: 50}}}";

    #[test]
    fn an_excerpt_has_all_that_bears_on_a_policy_and_no_more() {
        let set = PolicySet::compile(&[SourceFile::new("p.yaml", POLICIES)], &[], Report::default()).unwrap();
        for (name, has_jobs, expected) in [
            ("alone", false, "alone"),
            ("alone", true, "alone by-wait sizing queueing db tenants"),
            ("modelled", false, "by-busy modelled"),
            ("hot", false, "by-busy modelled hot"),
            ("loaded", false, "by-total reducing loaded"),
            ("queueing", false, "by-wait sizing queueing db tenants"),
        ] {
            let named = set.all().filter(|policy| &*policy.common.name == name);
            let excerpt = Influences::of(&set).excerpt_for(named.map(|policy| (policy.kind, policy.index)), has_jobs);
            assert_eq!(excerpt.all().map(|policy| &*policy.common.name).collect::<Vec<_>>().join(" "), expected);
            for (index, target) in excerpt.targets.iter().enumerate() {
                assert!(target.rules.iter().all(|&rule| excerpt.rules[rule].target == Some(index)), "{name}");
            }
        }
    }
}
