//! What edits do to a target's state.

use super::target::TargetState;
use super::{Audience, Course, Former};
use crate::policy::{Kind, Mode, PolicySet, Target};
use crate::time::Time;

impl PolicySet {
    /// Whether there is such a rule, and it has a target.
    pub fn has_voter(&self, rule: &str) -> bool {
        self.find(Kind::Rule, rule).is_some_and(|rule| self.rules[rule.index].target.is_some())
    }
}

impl TargetState {
    /// Carries the state over to a new definition.
    pub fn adapt(&mut self, now: Time, policies: &PolicySet, target: &Target) {
        // A name that returns before its rules do must not tell its receivers a capacity that is out of date.
        if self.removed.take().is_some() && self.is_superseded && target.rules.is_empty() {
            self.audience = None;
        }
        self.is_excerpt = false;
        if target.rules.is_empty() {
            self.forget_rules_taken(policies);
        } else {
            self.rules = target.rules.iter().map(|&index| policies.rules[index].common.name.clone()).collect();
            self.is_superseded = false;
        }
        let receivers = &target.common.notify;
        self.audience.get_or_insert_with(|| Audience::of(receivers)).update(now, receivers);
        self.take_workload(target);
        self.former.regroup(now, &target.by, &mut self.capacities);
        for capacity in self.capacities.values_mut() {
            if target.mode == Mode::Active {
                capacity.shadow = None;
                capacity.recent.forget_proposals();
            } else {
                // A resize that still waits is withdrawn.
                capacity.doubt_order();
            }
            if capacity.is_guess && !target.starts_on_a_guess() {
                capacity.real = None;
                capacity.is_guess = false;
            }
        }
    }

    /// What was seen of one workload, or decided for it, says nothing of another.
    pub fn take_workload(&mut self, target: &Target) {
        let Some(workload) = target.kubernetes().map(|workload| workload.fingerprint()) else {
            self.workload.get_or_insert_default();
            return;
        };
        if self.workload.replace(workload).is_some_and(|before| before != workload) {
            self.capacities.clear();
            self.former = Former::default();
            // The next tick ends them before it does anything else, and says so.
            for pin in &mut self.overrides.pins {
                pin.terms.until = Some(pin.terms.since.unwrap_or_default());
            }
        }
    }

    /// A rule that votes elsewhere now must not lead a later target to this state, which is out of date by then.
    pub fn forget_rules_taken(&mut self, policies: &PolicySet) {
        let had_rules = !self.rules.is_empty();
        self.rules.retain(|rule| !policies.has_voter(rule));
        self.is_superseded |= had_rules && self.rules.is_empty();
    }

    /// Puts the state aside, for the target's return or for another that takes its place.
    pub fn remove(&mut self, now: Time) {
        self.removed.get_or_insert(now);
        if let Some(audience) = &mut self.audience {
            audience.update(now, &[]);
        }
        for capacity in self.capacities.values_mut() {
            capacity.doubt_order();
        }
    }

    /// Takes the place of another target too, with the higher of each capacity.
    pub fn absorb(&mut self, other: &TargetState) {
        self.overrides.absorb(&other.overrides);
        for (labels, theirs) in other.capacities.iter().filter(|(_, capacity)| capacity.desired().is_some()) {
            let own = self.capacities.entry(labels.clone()).or_insert_with(|| theirs.clone());
            own.real = own.real.into_iter().chain(theirs.real).reduce(Course::joined);
            own.is_guess = false;
        }
    }

    /// If this is an excerpt, adds what was left out, as far as it is known from earlier.
    pub fn complete_excerpt(&mut self, earlier: &TargetState) {
        if std::mem::take(&mut self.is_excerpt) && self.workload.is_none_or(|own| earlier.workload == Some(own)) {
            for (labels, capacity) in &earlier.capacities {
                self.capacities.entry(labels.clone()).or_insert_with(|| capacity.clone());
            }
            self.former = earlier.former.clone();
        }
    }
}
