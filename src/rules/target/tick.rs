//! A target's tick: its rules are evaluated against its capacities, and then vote on them.

use super::poll::{Candidates, Tally};
use super::{Observe, TargetState, change, initial_of_pool, subject};
use crate::decision::{Detail, Effects};
use crate::evidence::{Row, Table, Unknown, Value};
use crate::metrics::Labels;
use crate::policy::{EventKind, Mode, PolicySet, Target};
use crate::readings::{Bindings, TickView};
use crate::rules::instance::Occasion;
use crate::rules::observation::Adoption;
use crate::rules::update::Update;
use crate::rules::{ByPosition, Capacity, Cause, Course, Hold, RecentChange, RuleState, Verdict, capacity, explain};
use crate::time::Time;

impl TargetState {
    /// `states` are those of all rules, of which the target's own are used.
    pub fn tick(
        &mut self,
        view: &TickView,
        target: &Target,
        observe: Observe,
        is_standby: bool,
        states: &mut ByPosition<RuleState>,
        effects: &mut Effects,
    ) {
        let is_due = |index: &usize| view.now.is_multiple_of(view.policies.rules[*index].common.every);
        let (due, slower) =
            (target.rules.iter().copied().filter(is_due), target.rules.iter().copied().filter(|i| !is_due(i)));
        self.ticked = Some(view.now);
        // A standby is told by the leader what has ended.
        if !is_standby {
            effects.decisions.extend(self.overrides.expire(view.now, &target.common.name));
        }
        let candidates = Candidates::default();
        for index in due.clone() {
            self.read(view, target, index, Occasion::Tick, &candidates, states);
        }
        self.update_capacities(view.now, target, states);
        self.former.bequeath(view.now, &target.by, target.forget_after, &mut self.capacities);
        self.look(view, target, observe, is_standby, states, effects);
        for index in due {
            self.judge(view, index, Occasion::Tick, states, effects);
        }
        self.weigh(view, target, is_standby, states);

        // The vote of a rule that ticks less often may be out of date.
        let by_votes = |capacity: &Capacity| matches!(capacity.verdict, Verdict::Moved { cause: Cause::Votes, .. });
        if slower.clone().next().is_some() && self.capacities.values().any(by_votes) {
            let candidates = Candidates::default();
            for index in slower {
                if states[index].ticked.is_some() {
                    self.read(view, target, index, Occasion::SecondLook, &candidates, states);
                    self.judge(view, index, Occasion::SecondLook, states, effects);
                }
            }
            self.weigh(view, target, is_standby, states);
        }
        self.act(view, target, is_standby, states, effects);
        if !is_standby {
            self.greet(view.now, view.policies, target, effects);
        }
    }

    fn read(
        &self,
        view: &TickView,
        target: &Target,
        index: usize,
        occasion: Occasion,
        candidates: &Candidates,
        states: &mut ByPosition<RuleState>,
    ) {
        let rule = &view.policies.rules[index];
        let mut update = Update::begin(states.edit(index), view.now, occasion);
        let mut table = view.read_for_rule(rule, &target.by, &mut update);
        if table.default().is_some() || !table.absent.is_empty() {
            table.set_rows(update.rows());
            update.add_stand_ins(self.stand_ins(view, target, index, candidates, &table));
        }
        update.finish(&table, |group| self.capacities.get(group)?.last_change());
    }

    fn judge(
        &self,
        view: &TickView,
        index: usize,
        occasion: Occasion,
        states: &mut ByPosition<RuleState>,
        effects: &mut Effects,
    ) {
        let capacity_of = |group: &Labels| self.capacities.get(group);
        let rule = &view.policies.rules[index];
        let view = view.for_reader((&rule.common).into());
        states.edit(index).judge(&view, rule, occasion, capacity_of, effects);
    }

    /// Rows for the capacities for which a rule has no series, and yet knows enough: its default, or that it is idle.
    fn stand_ins(
        &self,
        view: &TickView,
        target: &Target,
        rule: usize,
        candidates: &Candidates,
        table: &Table,
    ) -> Vec<Row> {
        let admitted = self.admitted(view.policies, target, rule, candidates);
        let lacking = admitted.map(|(_, labels)| labels).filter(|labels| !table.has_partner(labels));
        let rows = lacking.map(|labels| (labels.clone(), table.lookup(labels)));
        rows.filter(|(_, result)| result.as_ref().err().is_none_or(Unknown::is_idle)).collect()
    }

    /// Adds a capacity for each group that the rules have, and drops those that are silent and at `min`.
    fn update_capacities(&mut self, now: Time, target: &Target, states: &ByPosition<RuleState>) {
        if target.by.is_empty() {
            self.capacities.entry(Labels::default()).or_default();
            return;
        }
        let mut present = vec![false; self.capacities.len()];
        for (_, group, instance) in target.rules.iter().flat_map(|&index| states[index].instances.grouped()) {
            let known = |group: &&Labels| !instance.stand_in || self.capacities.contains_key(*group);
            let Some(group) = group.filter(known) else { continue };
            let entry = self.capacities.entry(group.clone());
            let position = entry.index();
            let capacity = entry.or_insert_with(|| Capacity { heard: now, ..Capacity::default() });
            // A stand-in keeps a capacity only until it has brought it down.
            if !instance.stand_in || capacity.acting() > capacity.min.value {
                capacity.heard = capacity.heard.max(instance.newest);
                if let Some(is_present) = present.get_mut(position) {
                    *is_present = true;
                }
            }
        }
        let mut present = present.into_iter();
        self.capacities.retain(|labels, capacity| {
            let is_long_gone = capacity.is_abandoned || now - capacity.heard >= target.forget_after;
            capacity.is_abandoned = present.next() == Some(false) && is_long_gone;
            let is_above_min = capacity.acting().max(capacity.desired()) > capacity.min.value;
            !capacity.is_abandoned || is_above_min || self.overrides.pin_of(labels).is_some()
        });
    }

    /// Updates the limits and what is seen of the real thing.
    fn look(
        &mut self,
        view: &TickView,
        target: &Target,
        observe: Observe,
        is_standby: bool,
        states: &mut ByPosition<RuleState>,
        effects: &mut Effects,
    ) {
        let current = target.current.filter(|_| observe != Observe::Never).map(|reading| view.read(reading));
        let mut adopted = Vec::new();
        for (labels, capacity) in &mut self.capacities {
            let [min, max] = [&target.min, &target.max].map(|limit| view.number(limit, Bindings::of(labels)));
            capacity.set_limits(min, max);
            let was_off = capacity.switched_off;
            // A look from before the term ended is not for a standby to act on.
            if is_standby {
                capacity.observed_size = None;
            }
            // Also while paused, since the order was given before, and would have arrived but for an edit.
            if let Some((stuck_at, desired)) = capacity.take_lost_order(view.now).zip(capacity.desired()) {
                let reason = format!("the workload is still at {stuck_at}, since an edit came before the change did");
                let event = match target.mode {
                    Mode::Active => (EventKind::Resend, stuck_at, desired),
                    Mode::Shadow => {
                        capacity.adopt(view.now, stuck_at);
                        adopted.push(labels.clone());
                        (EventKind::Adopt, desired, stuck_at)
                    }
                };
                effects.decisions.push(change(view.now, target, labels, event, reason));
            }
            let adoption = match (observe, &current) {
                (Observe::Workload, _) => capacity.follow_workload(view.now, target.mode),
                // A standby is told by the leader what is adopted.
                (Observe::Pool, _) if is_standby && capacity.real.is_some() => None,
                (Observe::Pool, _) => follow_pool(view, target, labels, capacity),
                (Observe::Always, Some(_)) if is_standby => None,
                (Observe::Always, Some(current)) => capacity.observe(view.now, running(current, labels), target.settle),
                (Observe::AtStart, Some(current)) if target.initial.is_none() && capacity.real.is_none() => {
                    capacity.observe(view.now, running(current, labels), target.settle)
                }
                (Observe::Always | Observe::AtStart | Observe::Never, _) => {
                    start_unobserved(target, capacity);
                    None
                }
            };
            if capacity.switched_off && !was_off {
                let text = "Someone set it to 0, so it is left switched off.".into();
                effects.notices.push(subject(view.now, target, labels).notes(text));
            }
            if let Some(Adoption { from, to }) = adoption {
                // What is seen to run has started already.
                if target.current.is_none() {
                    let change = RecentChange { time: view.now, from, is_proposal: false };
                    capacity.recent.note(change, target.memory_of_changes());
                }
                let reason = explain::adoption(view.policies, target, to);
                effects.decisions.push(change(view.now, target, labels, (EventKind::Adopt, from, to), reason));
                adopted.push(labels.clone());
            }
        }
        self.note_changes(target, states, &adopted, |_, _, _| {});
    }

    fn weigh(&mut self, view: &TickView, target: &Target, is_standby: bool, states: &ByPosition<RuleState>) {
        let tallies = self.poll(view.policies, target, states);
        let stopped =
            if self.overrides.pause.is_some() { Some(Hold::Paused) } else { is_standby.then_some(Hold::Standby) };
        for ((labels, capacity), Tally { ballot, .. }) in self.capacities.iter_mut().zip(tallies) {
            let pin = self.overrides.pin_of(labels);
            capacity.weigh(view.now, target, ballot, pin.map(|_| Hold::Pinned).or(stopped));
            if let Some(pin) = pin.filter(|pin| !is_standby && capacity.has_left_pin(pin.size)) {
                capacity.verdict = capacity.move_to_pin(pin.size);
            }
        }
    }

    fn act(
        &mut self,
        view: &TickView,
        target: &Target,
        is_standby: bool,
        states: &mut ByPosition<RuleState>,
        effects: &mut Effects,
    ) {
        let mut moved = Vec::new();
        for (labels, capacity) in &mut self.capacities {
            capacity.act(view.now, target);
            let may_send = !is_standby && (self.overrides.pause.is_none() || self.overrides.pin_of(labels).is_some());
            if capacity.verdict.event().is_some() {
                moved.push(labels.clone());
            } else if may_send
                && target.mode == Mode::Active
                && let Some((running, desired)) = capacity.observed.zip(capacity.desired())
                && capacity.resend(view.now, target)
            {
                let reason = explain::drift(capacity).unwrap_or_default();
                effects.decisions.push(change(view.now, target, labels, (EventKind::Resend, running, desired), reason));
            }
        }
        self.announce_moves(view.now, view.policies, target, &moved, states, effects);
    }

    /// Gives the decisions of the capacities that have taken the move of their verdict.
    pub(super) fn announce_moves(
        &mut self,
        now: Time,
        policies: &PolicySet,
        target: &Target,
        moved: &[Labels],
        states: &mut ByPosition<RuleState>,
        effects: &mut Effects,
    ) {
        for (labels, capacity) in moved.iter().filter_map(|labels| self.capacities.get_key_value(labels)) {
            let Some((event, from, to)) = capacity.verdict.event() else { continue };
            let pin = self.overrides.pin_of(labels);
            let detail = Detail::Change { from, to, shadow: target.mode == Mode::Shadow, manual: pin.is_some() };
            if effects.omits_reasons {
                effects.decisions.push(subject(now, target, labels).decides_without_reason(event, detail));
                continue;
            }
            let reason = match pin {
                Some(pin) => format!("it was {}", pin.in_words()),
                None => explain::why(policies, states, target, capacity),
            };
            effects.decisions.push(subject(now, target, labels).decides(event, detail, reason));
        }
        self.note_changes(target, states, moved, |index, instance, capacity| {
            if let Verdict::Moved { from, to, cause: Cause::Votes } = capacity.verdict {
                let direction = capacity::direction(from, to);
                let asked = instance.due(&policies.rules[index], direction) > Some(0);
                let side = &mut instance.sides[direction as usize];
                side.requests = side.requests.saturating_add(asked.into());
            }
        });
    }
}

/// What `current` says of one capacity.
fn running(current: &Table, labels: &Labels) -> Result<Value, Unknown> {
    let value = current.lookup(labels)?;
    if value.number < 0.0 { Err(Unknown::Negative(current.metric.clone(), value.from.newest)) } else { Ok(value) }
}

/// Starts a capacity whose real size is not watched, unless it has started.
fn start_unobserved(target: &Target, capacity: &mut Capacity) {
    capacity.stop_observing();
    if capacity.real.is_some() {
        return;
    }
    match target.initial {
        Some(initial) => capacity.real = Some(Course::at(initial)),
        None => capacity.start_at_min(target),
    }
}

fn follow_pool(view: &TickView, target: &Target, labels: &Labels, capacity: &mut Capacity) -> Option<Adoption> {
    let Some(pool) = target.pool(view.policies, labels) else {
        capacity.unobserved = Some(Unknown::Source(format!("there is no pool for {labels}").into()));
        return None;
    };
    capacity.follow_pool(view.now, pool.slots[0], initial_of_pool(target))
}
