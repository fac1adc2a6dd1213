//! How a target takes `pause`, `set`, `resume` and `forget`. They act at once, between ticks.

use std::collections::BTreeMap;

use super::{TargetState, subject};
use crate::control::{Terms, Verb};
use crate::decision::{Detail, Effects};
use crate::metrics::Labels;
use crate::policy::{EventKind, PolicySet, Target};
use crate::rules::{ByPosition, Capacity, Farewell, Pin, RuleState};
use crate::time::Time;

impl TargetState {
    pub fn control(
        &mut self,
        now: Time,
        policies: &PolicySet,
        target: &Target,
        (verb, terms): (Verb, &Terms),
        states: &mut ByPosition<RuleState>,
        effects: &mut Effects,
    ) {
        let name = &target.common.name;
        self.is_superseded = false;
        match verb {
            Verb::Pause => effects.decisions.push(self.overrides.pause(now, name, terms)),
            Verb::Resume(only) => effects.decisions.extend(self.overrides.resume(now, name, terms, only)),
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
            // Also if it has that size: whoever sets it again may know that the first message was lost.
            if !capacity.switched_off {
                capacity.verdict = capacity.move_to_pin(size);
                capacity.take_move(now, target);
                moved.push(labels.clone());
            }
        }
        moved
    }

    /// Drops the capacities that have nothing left to go by. Their workloads stay as they are.
    pub fn forget(
        &mut self,
        target: &Target,
        farewell: &Farewell,
        states: &mut ByPosition<RuleState>,
        effects: &mut Effects,
    ) {
        let is_over = |labels: &Labels, capacity: &mut Capacity| {
            let is_blind = capacity.blind_since.is_some();
            !labels.is_empty() && (farewell.takes_all(labels) || (is_blind && farewell.ends(labels, None)))
        };
        let dropped: BTreeMap<Labels, Capacity> = self.capacities.extract_if(.., is_over).collect();
        if dropped.is_empty() {
            return;
        }
        self.overrides.pins.retain(|pin| !dropped.contains_key(&pin.terms.labels));
        // A rule that ticks less often would bring them back.
        for &index in &target.rules {
            let instances = &mut states.edit(index).instances;
            instances.retain(|group, _| group.is_none_or(|group| !dropped.contains_key(group)));
        }
        for (labels, capacity) in &dropped {
            let size = capacity.acting().unwrap_or_default();
            let reason = format!("its capacity {labels} is dropped, and was last {size}");
            let detail = Detail::Control { manual: true, until: None, size: Some(size) };
            effects.decisions.push(subject(farewell.now, target, labels).decides(EventKind::Forget, detail, reason));
        }
    }
}
