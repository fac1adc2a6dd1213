//! State that reaches a stream from elsewhere: from another stream, from a target that was removed, or from before a
//! restart.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::States;
use crate::metrics::Name;
use crate::policy::{Kind, Policy, PolicySet, Target};
use crate::readings::{Copies, ForecastKey, Forecasts, Rosters, StoredWindows};
use crate::rules::{Audience, TargetState};
use crate::time::Time;

#[derive(Debug, Default)]
pub struct Carried {
    pub states: States,
    pub removed: RemovedTargets,
    pub samples: Copies,
    pub forecasts: Forecasts,
    /// After a restart: by stream, those of which it has a record.
    pub stored_forecasts: BTreeMap<Name, Vec<ForecastKey>>,
    /// Who reported to each stream before a restart.
    pub rosters: Rosters,
    /// The windows of before a restart.
    pub windows: StoredWindows,
    /// The latest tick that has run.
    pub ticked: Option<Time>,
}

impl Carried {
    pub fn add(&mut self, other: Carried) {
        self.states.add(other.states);
        self.removed.0.extend(other.removed.0);
        for (metric, copied) in other.samples {
            if self.samples.get(&metric).is_none_or(|known| !known.is_elder_than(&copied)) {
                self.samples.insert(metric, copied);
            }
        }
        for (key, forecast) in other.forecasts.0 {
            self.forecasts.offer(key, &forecast);
        }
        self.ticked = self.ticked.max(other.ticked);
    }
}

impl PolicySet {
    /// The policies of a stream whose state another may need under `next`: those that move, and removed targets.
    pub fn leaving<'a>(&'a self, stream: &'a str, next: &PolicySet) -> impl Iterator<Item = Policy<'a>> {
        self.in_stream(stream).filter(move |policy| match next.find(policy.kind, &policy.common.name) {
            Some(new) => *new.common.stream != *stream,
            None => policy.kind == Kind::Target,
        })
    }

    /// Whether a stream has state that another may need under `next`.
    pub fn has_departures(&self, stream: &str, next: &PolicySet) -> bool {
        let is_left_without_rules =
            |policy: Policy| policy.kind == Kind::Target && next.has_ruleless(&policy.common.name);
        self.leaving(stream, next).next().is_some() || self.in_stream(stream).any(is_left_without_rules)
    }

    fn has_ruleless(&self, target: &str) -> bool {
        self.find(Kind::Target, target).is_some_and(|target| self.targets[target.index].rules.is_empty())
    }

    /// Whether a stream gets a policy under `next` that may have state elsewhere.
    pub fn has_arrivals(&self, stream: &str, next: &PolicySet) -> bool {
        let gets_first_rules = |old: Policy, new: Policy| {
            old.kind == Kind::Target
                && self.targets[old.index].rules.is_empty()
                && !next.targets[new.index].rules.is_empty()
        };
        next.in_stream(stream).any(|policy| match self.find(policy.kind, &policy.common.name) {
            Some(old) => *old.common.stream != *stream || gets_first_rules(old, policy),
            None => policy.kind == Kind::Target,
        })
    }
}

/// The last states of targets that are not in the set any more, or are there without their rules.
#[derive(Clone, Debug, Default)]
pub struct RemovedTargets(pub BTreeMap<Name, Arc<TargetState>>);

impl RemovedTargets {
    pub fn add(&mut self, now: Time, name: Name, mut state: Arc<TargetState>) {
        Arc::make_mut(&mut state).remove(now);
        self.0.insert(name, state);
    }

    /// Adds copies of the targets that have lost all their rules in a set. A renaming may come in steps, so that the
    /// old name is still there when the new one gets the rules.
    pub fn add_ruleless(&mut self, now: Time, policies: &PolicySet, states: &States) {
        for (name, state) in &states.targets {
            if !state.rules.is_empty() && policies.has_ruleless(name) {
                self.add(now, name.clone(), state.clone());
            }
        }
    }

    /// Finds out quickly what each of many new targets starts from.
    pub fn successions(&self) -> Successions<'_> {
        let mut by_rule = BTreeMap::<_, Vec<_>>::new();
        for (name, state) in &self.0 {
            for rule in &state.rules {
                by_rule.entry(rule).or_default().push(name);
            }
        }
        Successions { removed: self, by_rule }
    }
}

pub struct Successions<'a> {
    removed: &'a RemovedTargets,
    by_rule: BTreeMap<&'a Name, Vec<&'a Name>>,
}

impl Successions<'_> {
    /// What a new target starts from: the state that it had itself, or that of the targets that had its rules,
    /// whichever was removed last.
    fn state_for(&self, policies: &PolicySet, target: &Target) -> Option<Arc<TargetState>> {
        let own_name = &target.common.name;
        let rules = target.rules.iter().map(|&index| &policies.rules[index].common.name);
        let names = rules.filter_map(|rule| self.by_rule.get(rule)).flatten();
        let mut candidates: BTreeMap<&Name, &Arc<TargetState>> =
            names.filter_map(|&name| Some((name, self.removed.0.get(name)?))).collect();
        // Once others have taken its rules over, their state is the later one, whatever the clock said.
        if let Some(own) = self.removed.0.get(own_name).filter(|own| candidates.is_empty() || !own.rules.is_empty()) {
            candidates.insert(own_name, own);
        }
        let last = candidates.values().map(|state| state.removed).max()?;
        candidates.retain(|_, state| state.removed == last);
        if let Some(&own) = candidates.get(own_name) {
            return Some(own.clone());
        }
        // Each may have had another workload.
        let mut predecessors = candidates.into_values().map(|state| {
            let mut state = TargetState::clone(state);
            state.take_workload(target);
            state
        });
        let mut state = predecessors.next()?;
        for other in predecessors {
            state.absorb(&other);
        }
        // No receiver has heard of it under its new name.
        state.audience = Some(Audience::default());
        Some(Arc::new(state))
    }

    /// The same for a target that may be `present` already. One that has had no rules of its own still counts as new,
    /// since its rules may be in a file that arrives later.
    pub fn succeed(
        &self,
        policies: &PolicySet,
        target: &Target,
        present: Option<&Arc<TargetState>>,
    ) -> Option<Arc<TargetState>> {
        if present.is_some_and(|present| !present.rules.is_empty() || target.rules.is_empty()) {
            return None;
        }
        let mut state = self.state_for(policies, target)?;
        if let Some(present) = present.filter(|present| !present.is_superseded) {
            Arc::make_mut(&mut state).overrides.absorb(&present.overrides);
        }
        Some(state)
    }
}
