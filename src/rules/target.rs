//! A target's tick: its rules are evaluated against its capacities, and then vote on them.

use std::sync::Arc;

use super::ballot::Ballot;
use super::capacity::{self, Cause};
use super::{Capacity, Hold, Instance, RuleState, Verdict, explain};
use crate::decision::{Detail, Effects, Subject};
use crate::metrics::{Labels, OrderedMap, Row, Table, Unknown};
use crate::policy::{Kind, Mode, Rule, Target};
use crate::readings::{Frame, Scene};
use crate::time::Time;

#[derive(Clone, Debug, Default)]
pub struct TargetState {
    pub capacities: OrderedMap<Labels, Capacity>,
    pub paused: bool,
    pub ticked: Option<Time>,
}

/// How a target's `current` is used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Observe {
    Never,
    /// Only to learn where the capacity starts, as in a replay.
    AtStart,
    Always,
    /// The host looks at the workload instead.
    Workload,
}

impl TargetState {
    pub fn awake(&self) -> impl Iterator<Item = (&Labels, &Capacity)> {
        self.capacities.iter().filter(|(_, capacity)| !capacity.dormant)
    }

    /// Carries the state over to a new definition.
    pub fn adapt(&mut self, target: &Target) {
        self.capacities.retain(|labels, _| labels.has_all(&target.by) && labels.keep(&target.by) == *labels);
        if target.mode == Mode::Active {
            self.capacities.values_mut().for_each(Capacity::leave_shadow);
        }
    }

    /// Whether, with no data, it will never change again.
    pub fn is_at_rest(&self, now: Time, target: &Target) -> bool {
        let is_scheduled = [&target.min, &target.max].iter().any(|limit| limit.reads_time());
        let has_fallen_back = |capacity: &Capacity| {
            target
                .fallback
                .is_none_or(|fallback| capacity.blind_since.is_some_and(|since| now - since >= fallback.after))
        };
        self.awake().all(|(labels, capacity)| {
            labels.is_empty() && !is_scheduled && capacity.verdict == Verdict::Steady && has_fallen_back(capacity)
        })
    }

    /// Takes over another replica's capacities. Its changes end the streaks here as they did there.
    pub fn follow(&mut self, target: &Target, theirs: &TargetState, states: &mut [Arc<RuleState>]) {
        let mut changed = Vec::new();
        for (labels, their) in &theirs.capacities {
            let own = self.capacities.entry(labels.clone()).or_insert_with(|| their.clone());
            changed.extend(((own.real, own.shadow) != (their.real, their.shadow)).then(|| labels.clone()));
            let Capacity { real, shadow, observed, ordered, switched_off, .. } = *their;
            *own = Capacity { real, shadow, observed, ordered, switched_off, sighting: None, ..std::mem::take(own) };
        }
        self.paused = theirs.paused;
        self.adapt(target);
        self.restart_streaks(target, states, &changed, |_, _, _| {});
    }

    /// `states` are those of all rules, of which the target's own are used.
    pub fn tick(
        &mut self,
        frame: &Frame,
        target: &Target,
        observe: Observe,
        is_standby: bool,
        states: &mut [Arc<RuleState>],
        effects: &mut Effects,
    ) {
        let rules = || target.rules.iter().map(|&index| (index, &frame.policies.rules[index]));
        let due_rules = || rules().filter(|(_, rule)| frame.now.is_multiple_of(rule.common.every));
        self.ticked = Some(frame.now);
        for (index, rule) in due_rules() {
            let table = frame.read(rule.reading);
            let (stand_ins, why_empty) = (self.stand_ins(frame, rule, &table), table.why_empty());
            Arc::make_mut(&mut states[index]).read(frame.now, table.rows, stand_ins, why_empty, &target.by);
        }
        self.muster(frame.now, target, states);
        let adopted = self.look(frame, target, observe, effects);
        self.restart_streaks(target, states, &adopted, |_, _, _| {});

        let capacity_of = |group: Option<&Labels>| {
            group
                .and_then(|group| self.capacities.get(group)?.acting())
                .ok_or_else(|| Unknown::NoCapacity(target.common.name.clone()))
        };
        due_rules()
            .for_each(|(index, rule)| Arc::make_mut(&mut states[index]).judge(frame, rule, capacity_of, effects));

        let mut ballots = vec![Ballot::default(); self.capacities.len()];
        rules().for_each(|(index, rule)| self.poll(frame, rule, &states[index], &mut ballots));
        let mut moved = Vec::new();
        for ((labels, capacity), ballot) in
            self.capacities.iter_mut().zip(ballots).filter(|((_, capacity), _)| !capacity.dormant)
        {
            capacity.decide(
                frame.now,
                target,
                ballot,
                self.paused.then_some(Hold::Paused).or(is_standby.then_some(Hold::Standby)),
            );
            if let Some((event, from, to)) = capacity.verdict.event() {
                let reason = explain::why(frame.policies, states, target, capacity);
                let detail = Detail::Change { from, to, shadow: target.mode == Mode::Shadow };
                effects.decisions.push(
                    Subject { time: frame.now, kind: Kind::Target, name: &target.common.name, labels }
                        .decides(event, detail, reason),
                );
                moved.push(labels.clone());
            }
        }
        self.restart_streaks(target, states, &moved, |index, instance, capacity| {
            if let Verdict::Moved { from, to, cause: Cause::Votes } = capacity.verdict {
                let direction = capacity::direction(from, to);
                let side = &mut instance.sides[direction as usize];
                let asked = frame.policies.rules[index].side(direction).and_then(|policy| side.due(policy)) > Some(0);
                side.requests = side.requests.saturating_add(asked.into());
            }
        });
    }

    /// A metric's default votes on the capacities for which the rule has no series.
    fn stand_ins(&self, frame: &Frame, rule: &Rule, table: &Table) -> Vec<Row> {
        let Some(default) = table.default else { return Vec::new() };
        let lacking =
            |labels: &&Labels| frame.policies[rule.reading].selector.admits(labels) && !table.has_partner(labels);
        self.awake().map(|(labels, _)| labels).filter(lacking).map(|labels| (labels.clone(), Ok(default))).collect()
    }

    /// Adds a capacity for each group that the rules have, and forgets those that have been silent for too long.
    fn muster(&mut self, now: Time, target: &Target, states: &[Arc<RuleState>]) {
        if target.by.is_empty() {
            self.capacities.entry(Labels::default()).or_default();
            return;
        }
        let mut present = vec![false; self.capacities.len()];
        for instance in target.rules.iter().flat_map(|&index| states[index].instances.values()) {
            let known = |group: &&Labels| !instance.stand_in || self.capacities.contains_key(*group);
            let Some(group) = instance.group.as_ref().filter(known) else { continue };
            let entry = self.capacities.entry(group.clone());
            let position = entry.index();
            let capacity = entry.or_insert_with(|| Capacity { heard: now, ..Capacity::default() });
            // A default keeps a capacity only until it has brought it down.
            if !instance.stand_in || capacity.acting() > capacity.min.value {
                capacity.heard = capacity.heard.max(instance.newest);
                capacity.dormant = false;
                present.get_mut(position).into_iter().for_each(|present| *present = true);
            }
        }
        let mut present = present.into_iter();
        self.capacities.retain(|_, capacity| {
            if present.next() == Some(false) && now - capacity.heard >= target.forget_after {
                (capacity.dormant, capacity.blind_since) = (true, None);
            }
            // Starting afresh from a lower number would turn the next `add` into a cut.
            !capacity.dormant
                || (target.current.is_none()
                    && target.workload.is_none()
                    && capacity.desired() > target.initial.or(capacity.min.value))
        });
    }

    /// Updates the limits and what is seen of the real thing. Returns the capacities that someone else changed.
    fn look(&mut self, frame: &Frame, target: &Target, observe: Observe, effects: &mut Effects) -> Vec<Labels> {
        let current = target.current.filter(|_| observe != Observe::Never).map(|reading| frame.read(reading));
        let mut adopted = Vec::new();
        for (labels, capacity) in self.capacities.iter_mut().filter(|(_, capacity)| !capacity.dormant) {
            let [min, max] = [&target.min, &target.max].map(|limit| frame.number(limit, Scene::of(labels)));
            capacity.set_limits(min, max);
            let was_off = capacity.switched_off;
            let before = if observe == Observe::Workload {
                capacity.sight(frame.now)
            } else {
                capacity.start(
                    target
                        .initial
                        .or_else(|| target.pool(frame.policies, labels).map(|pool| pool.slots[0]))
                        .or(capacity.min.value.filter(|_| current.is_none())),
                );
                let watching = observe == Observe::Always || capacity.desired().is_none() || was_off;
                let Some(current) = current.as_ref().filter(|_| watching) else {
                    capacity.stop_observing();
                    continue;
                };
                capacity.observe(
                    frame.now,
                    current.lookup_whole(labels).and_then(|value| match value.number {
                        ..0.0 => Err(Unknown::Source(format!("{} is negative", current.metric).into())),
                        number => Ok(number.round() as u32),
                    }),
                )
            };
            let text = match before.zip(capacity.desired()) {
                _ if capacity.switched_off && !was_off => {
                    Some("Someone set it to 0, so it is left switched off.".into())
                }
                change => change.map(|(from, to)| format!("Someone else changed it from {from} to {to}.")),
            };
            let subject = Subject { time: frame.now, kind: Kind::Target, name: &target.common.name, labels };
            effects.notices.extend(text.map(|text| subject.notes(text)));
            adopted.extend(before.map(|_| labels.clone()));
        }
        adopted
    }

    fn poll(&self, frame: &Frame, rule: &Rule, state: &RuleState, ballots: &mut [Ballot]) {
        let mut voted = vec![false; ballots.len()];
        for (labels, instance) in &state.instances {
            for position in self.concerning(labels, instance.group.as_ref()) {
                ballots[position].cast(rule, labels, instance);
                voted[position] = true;
            }
        }
        // A rule has no say on a capacity that its selector rules out.
        let selector = &frame.policies[rule.reading].selector;
        let unvoted = self
            .capacities
            .keys()
            .zip(ballots)
            .zip(voted)
            .filter(|((labels, _), voted)| !voted && selector.admits(labels));
        unvoted.for_each(|((_, ballot), _)| ballot.abstain(rule));
    }

    /// The positions of the capacities that an instance votes on.
    fn concerning(&self, labels: &Labels, group: Option<&Labels>) -> impl Iterator<Item = usize> {
        let all = if group.is_none() { 0..self.capacities.len() } else { 0..0 };
        let agreeing =
            all.filter(|&position| self.capacities.get_index(position).is_some_and(|(own, _)| own.agrees_with(labels)));
        group.and_then(|group| self.capacities.get_index_of(group)).into_iter().chain(agreeing)
    }

    /// Sets the streaks that vote on changed capacities to 0, after a last look at each instance.
    fn restart_streaks(
        &self,
        target: &Target,
        states: &mut [Arc<RuleState>],
        changed: &[Labels],
        mut before: impl FnMut(usize, &mut Instance, &Capacity),
    ) {
        if changed.is_empty() {
            return;
        }
        let changed: foldhash::HashSet<usize> =
            changed.iter().filter_map(|labels| self.capacities.get_index_of(labels)).collect();
        for &index in &target.rules {
            for (labels, instance) in &mut Arc::make_mut(&mut states[index]).instances {
                let position =
                    self.concerning(labels, instance.group.as_ref()).find(|position| changed.contains(position));
                if let Some(position) = position {
                    before(index, instance, &self.capacities[position]);
                    instance.reset();
                }
            }
        }
    }
}
