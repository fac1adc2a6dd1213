//! How a target takes `pause`, `set`, `resume` and `forget`. They act at once, between ticks.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Capacity, Pin, RuleState, TargetState};
use crate::control::{Forgetting, Terms, Verb};
use crate::decision::Effects;
use crate::metrics::Labels;
use crate::policy::{PolicySet, Target};
use crate::time::Time;

impl TargetState {
    pub fn control(
        &mut self,
        now: Time,
        policies: &PolicySet,
        target: &Target,
        (verb, terms): (Verb, &Terms),
        states: &mut [Arc<RuleState>],
        effects: &mut Effects,
    ) {
        let name = &target.common.name;
        self.is_superseded = false;
        match verb {
            Verb::Pause => effects.decisions.push(self.overrides.pause(now, name, terms)),
            Verb::Resume => effects.decisions.extend(self.overrides.resume(now, name, terms)),
            Verb::Set(size) => {
                effects.decisions.push(self.overrides.pin(now, name, Pin { size, terms: terms.clone() }));
                let moved = self.pin_capacities(now, target, size, terms);
                self.announce_moves(now, policies, target, &moved, states, effects);
            }
            Verb::Silence | Verb::Unsilence => {}
        }
    }

    /// Gives those that have moved.
    fn pin_capacities(&mut self, now: Time, target: &Target, size: u32, terms: &Terms) -> Vec<Labels> {
        // A group may have no data at all, which is when someone needs to set it.
        if terms.labels.has_all(&target.by) {
            let new = || Capacity { heard: now, ..Capacity::default() };
            self.capacities.entry(terms.labels.keep(&target.by)).or_insert_with(new);
        }
        let mut moved = Vec::new();
        for (labels, capacity) in self.capacities.iter_mut().filter(|(labels, _)| terms.covers(labels)) {
            capacity.switched_off &= size == 0;
            if let Some(verdict) = capacity.move_to_pin(size) {
                capacity.verdict = verdict;
                capacity.take_move(now, target);
                moved.push(labels.clone());
            }
        }
        moved
    }

    /// Drops the capacities that have nothing left to go by, and gives their labels. Their workloads stay as they are.
    pub fn forget(
        &mut self,
        target: &Target,
        order: &Forgetting,
        has_lost_series: bool,
        states: &mut [Arc<RuleState>],
    ) -> Vec<Labels> {
        let is_over = |labels: &Labels, capacity: &mut Capacity| {
            let is_blind = capacity.blind_since.is_some() && (capacity.is_abandoned || has_lost_series);
            is_blind && !labels.is_empty() && order.covers(labels) && self.overrides.pin_of(labels).is_none()
        };
        let dropped: BTreeSet<Labels> = self.capacities.extract_if(.., is_over).map(|(labels, _)| labels).collect();
        // A rule that ticks less often would bring them back.
        for &index in target.rules.iter().filter(|_| !dropped.is_empty()) {
            let instances = &mut Arc::make_mut(&mut states[index]).instances;
            instances.retain(|_, instance| instance.group.as_ref().is_none_or(|group| !dropped.contains(group)));
        }
        dropped.into_iter().collect()
    }
}
