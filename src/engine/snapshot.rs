//! How the policies stand: by position for use, and by name for carrying over.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::admission::{Desk, DeskView};
use crate::decision::Effects;
use crate::metrics::Name;
use crate::policy::{Kind, Policy, PolicySet};
use crate::readings::Drops;
use crate::rules::{AlertState, ByPosition, RuleState, TargetState, WatchdogState};
use crate::time::{Jump, Time};

/// A copy is cheap, and shares each policy's state until the engine next changes it.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub policies: Arc<PolicySet>,
    /// By the positions of the policies. That of a stream has only its own.
    pub rules: ByPosition<RuleState>,
    pub targets: ByPosition<TargetState>,
    pub watchdogs: ByPosition<WatchdogState>,
    pub alerts: ByPosition<AlertState>,
    /// Of one stream; see `streams` for several.
    pub counters: Counters,
    pub streams: BTreeMap<Name, Counters>,
    pub desk: DeskView,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counters {
    pub ticked: Option<Time>,
    pub ticks: u64,
    pub ticks_missed: u64,
    pub script_failures: u64,
    pub over_script_budget: u64,
    pub series: usize,
    pub drops: Drops,
}

#[derive(Clone, Debug, Default)]
pub struct States {
    pub rules: BTreeMap<Name, Arc<RuleState>>,
    pub targets: BTreeMap<Name, Arc<TargetState>>,
    pub watchdogs: BTreeMap<Name, Arc<WatchdogState>>,
    pub alerts: BTreeMap<Name, Arc<AlertState>>,
}

impl States {
    pub fn add(&mut self, other: States) {
        self.rules.extend(other.rules);
        self.targets.extend(other.targets);
        self.watchdogs.extend(other.watchdogs);
        self.alerts.extend(other.alerts);
    }

    /// Drops the rules, whose streaks stand on samples from before the jump.
    pub fn jump(&mut self, jump: Jump) {
        self.rules.clear();
        for state in self.targets.values_mut() {
            Arc::make_mut(state).jump(jump);
        }
        for state in self.watchdogs.values_mut() {
            Arc::make_mut(state).jump(jump);
        }
        for state in self.alerts.values_mut() {
            Arc::make_mut(state).jump(jump);
        }
    }

    /// Ends the troubles of the policies that a new set lacks.
    pub fn end_deleted(&self, now: Time, new: &PolicySet, effects: &mut Effects) {
        for (name, state) in self.watchdogs.iter().filter(|(name, _)| new.find(Kind::Watchdog, name).is_none()) {
            state.end_deleted(now, name, effects);
        }
        for (name, state) in self.alerts.iter().filter(|(name, _)| new.find(Kind::Alert, name).is_none()) {
            state.end_deleted(now, name, effects);
        }
    }
}

impl Snapshot {
    /// With room for all policies.
    pub fn empty(policies: Arc<PolicySet>) -> Snapshot {
        Snapshot {
            rules: ByPosition::blanks(policies.rules.len()),
            targets: ByPosition::blanks(policies.targets.len()),
            watchdogs: ByPosition::blanks(policies.watchdogs.len()),
            alerts: ByPosition::blanks(policies.alerts.len()),
            ..Snapshot::without_states(policies)
        }
    }

    /// For a few policies, which are given their states in order.
    pub(super) fn without_states(policies: Arc<PolicySet>) -> Snapshot {
        let (rules, targets, watchdogs, alerts, counters, streams, desk) = Default::default();
        Snapshot { policies, rules, targets, watchdogs, alerts, counters, streams, desk }
    }

    pub fn with_desk(mut self, desk: &Desk, now: Time) -> Snapshot {
        self.counters.drops.ttl = desk.activity.expired;
        self.counters.script_failures = desk.script_failures;
        self.desk = desk.view(now);
        self
    }

    /// The states as they were under these policies.
    pub fn of(policies: Arc<PolicySet>, states: &States) -> Snapshot {
        fn fill<T>(slots: &mut ByPosition<T>, policies: &PolicySet, kind: Kind, named: &BTreeMap<Name, Arc<T>>) {
            for policy in policies.of_kind(kind) {
                if let Some(state) = named.get(&policy.common.name) {
                    slots[policy.index] = state.clone();
                }
            }
        }
        let mut snapshot = Snapshot::empty(policies.clone());
        fill(&mut snapshot.rules, &policies, Kind::Rule, &states.rules);
        fill(&mut snapshot.targets, &policies, Kind::Target, &states.targets);
        fill(&mut snapshot.watchdogs, &policies, Kind::Watchdog, &states.watchdogs);
        fill(&mut snapshot.alerts, &policies, Kind::Alert, &states.alerts);
        snapshot
    }

    /// One picture from those of streams that run the same policies.
    pub fn merge<'a>(
        policies: &Arc<PolicySet>,
        streams: impl IntoIterator<Item = (&'a Name, &'a Snapshot)>,
    ) -> Snapshot {
        let mut all = Snapshot::empty(policies.clone());
        for (name, stream) in streams.into_iter().filter(|(_, stream)| Arc::ptr_eq(&stream.policies, policies)) {
            all.streams.insert(name.clone(), stream.counters);
            for policy in policies.in_stream(name) {
                all.share(policy, stream, policy.index);
            }
        }
        all
    }

    /// Gives a policy the state that is at a position of another snapshot, as it is.
    pub fn share(&mut self, Policy { kind, index, .. }: Policy, other: &Snapshot, position: usize) {
        match kind {
            Kind::Rule => self.rules[index] = other.rules[position].clone(),
            Kind::Target => self.targets[index] = other.targets[position].clone(),
            Kind::Watchdog => self.watchdogs[index] = other.watchdogs[position].clone(),
            Kind::Alert => self.alerts[index] = other.alerts[position].clone(),
            Kind::Pool | Kind::Share => {}
        }
    }

    pub fn states<'a>(&self, policies: impl IntoIterator<Item = Policy<'a>>) -> States {
        let mut states = States::default();
        for Policy { kind, index, common } in policies {
            let name = common.name.clone();
            match kind {
                Kind::Rule => {
                    states.rules.insert(name, self.rules[index].clone());
                }
                Kind::Target => {
                    states.targets.insert(name, self.targets[index].clone());
                }
                Kind::Watchdog => {
                    states.watchdogs.insert(name, self.watchdogs[index].clone());
                }
                Kind::Alert => {
                    states.alerts.insert(name, self.alerts[index].clone());
                }
                Kind::Pool | Kind::Share => {}
            }
        }
        states
    }

    /// When a policy last ticked.
    pub fn ticked(&self, Policy { kind, index, .. }: Policy) -> Option<Time> {
        match kind {
            Kind::Rule => self.rules[index].ticked,
            Kind::Target => self.targets[index].ticked,
            Kind::Watchdog => self.watchdogs[index].ticked,
            Kind::Alert => self.alerts[index].ticked,
            Kind::Pool | Kind::Share => None,
        }
    }

    /// Gives a policy the state that it had here or elsewhere, fitted to its definition.
    pub(super) fn adopt(
        &mut self,
        now: Time,
        Policy { kind, index, common }: Policy,
        kept: &mut States,
        carried: &States,
    ) {
        fn take<'a, T: Clone + Default>(
            slot: &'a mut Arc<T>,
            name: &Name,
            kept: &mut BTreeMap<Name, Arc<T>>,
            carried: &BTreeMap<Name, Arc<T>>,
        ) -> &'a mut T {
            *slot = kept.remove(name).or_else(|| carried.get(name).cloned()).unwrap_or_default();
            Arc::make_mut(slot)
        }
        let (name, policies) = (&common.name, &self.policies);
        match kind {
            Kind::Rule => {
                let rule = &policies.rules[index];
                let by = rule.target.map_or(&[][..], |target| &policies.targets[target].by);
                take(&mut self.rules[index], name, &mut kept.rules, &carried.rules).adapt(rule, by);
            }
            Kind::Target => take(&mut self.targets[index], name, &mut kept.targets, &carried.targets).adapt(
                now,
                policies,
                &policies.targets[index],
            ),
            Kind::Watchdog => take(&mut self.watchdogs[index], name, &mut kept.watchdogs, &carried.watchdogs)
                .adapt(now, &policies.watchdogs[index]),
            Kind::Alert => take(&mut self.alerts[index], name, &mut kept.alerts, &carried.alerts)
                .adapt(now, &policies.alerts[index]),
            Kind::Pool | Kind::Share => {}
        }
    }
}
