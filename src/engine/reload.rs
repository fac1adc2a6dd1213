//! Swapping in a new policy set. State follows section and name.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Engine, Setting, Snapshot};
use crate::policy::{PolicySet, Rule, Target};
use crate::rules::Observe;
use crate::time::Time;

impl Engine {
    pub(super) fn load(&mut self, now: Time, new: Arc<PolicySet>) {
        let Snapshot { policies, rules, targets, .. } = &mut self.state;
        let old = std::mem::replace(policies, new.clone());
        let by =
            |set: &PolicySet, rule: &Rule| rule.target.map(|target| set.targets[target].by.clone()).unwrap_or_default();

        let mut kept: BTreeMap<_, _> =
            old.rules.iter().zip(rules.drain(..)).map(|(rule, state)| (&rule.common.name, (rule, state))).collect();
        rules.extend(new.rules.iter().map(|rule| {
            let Some((before, mut state)) = kept.remove(&rule.common.name) else { return Arc::default() };
            if before.fingerprint != rule.fingerprint {
                Arc::make_mut(&mut state).edited(rule);
            }
            if by(&old, before) != by(&new, rule) {
                Arc::make_mut(&mut state).regroup(&by(&new, rule));
            }
            state
        }));

        let mut kept: BTreeMap<_, _> = old.targets.iter().map(|target| &target.name).zip(targets.drain(..)).collect();
        targets.extend(new.targets.iter().map(|target| {
            let mut state = kept.remove(&target.name).unwrap_or_default();
            Arc::make_mut(&mut state).edited(target);
            state
        }));

        self.store.configure(now, &new, &new.needed_readings(), matches!(self.setting, Setting::Live));
        self.observe = new.targets.iter().map(|target| self.observing(&new, target)).collect();
        let of_policies = new
            .rules
            .iter()
            .map(|rule| rule.common.every)
            .chain(new.targets.iter().flat_map(|target| target.ticks.clone()));
        self.schedule.set_intervals(of_policies.chain(self.store.intervals(&new)).collect());
    }

    fn observing(&self, policies: &PolicySet, target: &Target) -> Observe {
        match &self.setting {
            Setting::Live => Observe::Always,
            Setting::Replay { recorded, .. } => {
                let is_recorded = policies
                    .inputs(target.current)
                    .iter()
                    .any(|metric| !metric.is_recorded() || recorded.contains(&metric.name));
                if is_recorded { Observe::AtStart } else { Observe::Never }
            }
        }
    }
}
