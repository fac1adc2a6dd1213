//! A target's tick: its rules are evaluated against its capacities, and then vote on them.

use std::sync::Arc;

use super::capacity;
use super::observation::Adoption;
use super::rule::Occasion;
use super::verdict::Cause;
use super::{Audience, Ballot, Capacity, Course, Former, Hold, Instance, Overrides, RuleState, Verdict, explain};
use crate::admission::PoolSize;
use crate::decision::{Decision, Detail, Effects, Subject};
use crate::evidence::{Row, Table, Unknown, Value};
use crate::metrics::{Labels, Name, OrderedMap};
use crate::policy::{EventKind, Kind, Mode, PolicySet, ReceiverKind, Rule, Target};
use crate::readings::{Bindings, TickView};
use crate::time::{Jump, Time};

#[derive(Clone, Debug, Default)]
pub struct TargetState {
    pub capacities: OrderedMap<Labels, Capacity>,
    pub overrides: Overrides,
    pub ticked: Option<Time>,
    pub former: Former,
    /// None until it has had a definition. The receivers that it starts with are told only of changes.
    pub audience: Option<Audience>,
    /// The rules that it last had. A new target that has one of them takes its place once it is removed.
    pub rules: Vec<Name>,
    /// Whether all its rules have since gone to other targets, and its pause with them.
    pub is_superseded: bool,
    /// When an edit removed it.
    pub removed: Option<Time>,
    /// Whether it came in a handover that had room for only some of its capacities.
    pub is_excerpt: bool,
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
    /// It sets the size of a pool, which nothing else can change.
    Pool,
}

impl TargetState {
    pub fn jump(&mut self, jump: Jump) {
        for capacity in self.capacities.values_mut().chain(self.former.capacities.values_mut()) {
            capacity.jump(jump);
        }
        if !self.former.capacities.is_empty() {
            self.former.since = jump.past(self.former.since);
        }
        if let Some(audience) = &mut self.audience {
            audience.jump(jump);
        }
        self.removed = self.removed.map(|time| jump.past(time));
        self.overrides.jump(jump);
    }

    /// Sends the present capacities to the receivers that are new to the target.
    pub fn greet(&mut self, now: Time, policies: &PolicySet, target: &Target, effects: &mut Effects) {
        let Some(audience) = self.audience.as_mut().filter(|_| target.mode == Mode::Active) else { return };
        let mut newcomers = audience.admit(&target.common.notify);
        // To Alertmanager, a capacity would be an alert.
        newcomers.retain(|name| {
            policies.receiver(name).is_some_and(|receiver| {
                receiver.takes(EventKind::Resend) && !matches!(receiver.kind, ReceiverKind::Alertmanager(_))
            })
        });
        if newcomers.is_empty() {
            return;
        }
        let reason = format!("{} had not been told its capacity", newcomers.join(", "));
        for (labels, capacity) in self.capacities.iter().filter(|(_, capacity)| capacity.ordered != Some(now)) {
            if let Some(size) = capacity.desired() {
                let decision = change(now, target, labels, (EventKind::Resend, size, size), reason.clone());
                effects.decisions.push(Decision { only_to: newcomers.clone(), ..decision });
            }
        }
    }

    /// The sizes that it gives to pools. `initial` holds from the start, and for every partition without a capacity.
    pub fn pool_sizes(&self, policies: &PolicySet, target: &Target) -> Vec<PoolSize> {
        let size = |labels: &Labels, low: Option<u32>, stated: Option<u32>| {
            let pool = target.pool(policies, labels)?;
            let (name, partition) = (pool.common.name.clone(), labels.keep(&pool.per));
            Some(PoolSize { pool: name, partition, stated: stated.unwrap_or(pool.slots[0]), low: low? })
        };
        let initial = size(&Labels::default(), initial_of_pool(target), None);
        let sizes = |capacities: &OrderedMap<Labels, Capacity>| -> Vec<PoolSize> {
            let of_each = capacities.iter();
            of_each.filter_map(|(labels, capacity)| size(labels, capacity.desired(), capacity.stated_slots)).collect()
        };
        let mut own = sizes(&self.capacities);
        // From an edit of `by` until the next tick. Of several for one partition, the last holds.
        if own.is_empty() {
            own = sizes(&self.former.capacities);
            own.sort_by_key(|size| size.low);
        }
        initial.into_iter().chain(own).collect()
    }

    /// Whether, with no data, it will never change again.
    pub fn is_at_rest(&self, now: Time, target: &Target) -> bool {
        let is_scheduled = [&target.min, &target.max].iter().any(|limit| limit.reads_time());
        let has_fallen_back = |capacity: &Capacity| {
            target
                .fallback
                .is_none_or(|fallback| capacity.blind_since.is_some_and(|since| now - since >= fallback.after))
        };
        self.capacities.iter().all(|(labels, capacity)| {
            let stays = labels.is_empty() || capacity.is_abandoned;
            stays && !is_scheduled && capacity.verdict == Verdict::Steady && has_fallen_back(capacity)
        })
    }

    /// Takes over another replica's capacities. Its changes end the streaks here as they did there.
    pub fn follow(
        &mut self,
        now: Time,
        policies: &PolicySet,
        target: &Target,
        mut theirs: TargetState,
        states: &mut [Arc<RuleState>],
    ) {
        theirs.complete_excerpt(self);
        // Their files may be older or newer than ours.
        theirs.adapt(now, policies, target);
        if !theirs.former.capacities.is_empty() {
            self.capacities.retain(|labels, _| theirs.capacities.contains_key(labels));
        }
        let mut changed = Vec::new();
        for (labels, their) in &theirs.capacities {
            let own = self.capacities.entry(labels.clone()).or_insert_with(|| their.clone());
            if (own.acting(), own.last_change()) != (their.acting(), their.last_change()) {
                changed.push(labels.clone());
            }
            own.follow(their);
        }
        self.overrides = theirs.overrides;
        self.rules = theirs.rules;
        self.is_superseded = theirs.is_superseded;
        self.audience = theirs.audience;
        self.note_changes(target, states, &changed, |_, _, _| {});
        self.former = theirs.former;
    }

    /// `states` are those of all rules, of which the target's own are used.
    pub fn tick(
        &mut self,
        view: &TickView,
        target: &Target,
        observe: Observe,
        is_standby: bool,
        states: &mut [Arc<RuleState>],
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
        for index in due.clone() {
            self.read(view, target, index, Occasion::Tick, states);
        }
        self.update_capacities(view.now, target, states);
        self.former.bequeath(view.now, &target.by, target.forget_after, &mut self.capacities);
        self.look(view, target, observe, is_standby, states, effects);
        for index in due {
            self.judge(view, target, index, Occasion::Tick, states, effects);
        }
        self.weigh(view, target, is_standby, states);

        // The vote of a rule that ticks less often may be out of date.
        let by_votes = |capacity: &Capacity| matches!(capacity.verdict, Verdict::Moved { cause: Cause::Votes, .. });
        if slower.clone().next().is_some() && self.capacities.values().any(by_votes) {
            for index in slower {
                if states[index].ticked.is_some() {
                    self.read(view, target, index, Occasion::SecondLook, states);
                    self.judge(view, target, index, Occasion::SecondLook, states, effects);
                }
            }
            self.weigh(view, target, is_standby, states);
        }
        self.act(view, target, is_standby, states, effects);
        if !is_standby {
            self.greet(view.now, view.policies, target, effects);
        }
    }

    fn read(&self, view: &TickView, target: &Target, index: usize, occasion: Occasion, states: &mut [Arc<RuleState>]) {
        let rule = &view.policies.rules[index];
        let table = view.for_reader((&rule.common).into()).read_for_vote(rule.reading, &target.by);
        let stand_ins = self.stand_ins(view, rule, &table);
        let last_change = |group: &Labels| self.capacities.get(group)?.last_change();
        Arc::make_mut(&mut states[index]).read(view.now, occasion, table, stand_ins, &target.by, last_change);
    }

    fn judge(
        &self,
        view: &TickView,
        target: &Target,
        index: usize,
        occasion: Occasion,
        states: &mut [Arc<RuleState>],
        effects: &mut Effects,
    ) {
        let capacity_of = |group: Option<&Labels>| {
            let capacity = group.and_then(|group| self.capacities.get(group)?.acting());
            capacity.ok_or_else(|| Unknown::NoCapacity(target.common.name.clone()))
        };
        let rule = &view.policies.rules[index];
        let view = view.for_reader((&rule.common).into());
        Arc::make_mut(&mut states[index]).judge(&view, rule, occasion, capacity_of, effects);
    }

    /// Rows for the capacities for which a rule has no series, and yet knows enough: its default, or that it is idle.
    fn stand_ins(&self, view: &TickView, rule: &Rule, table: &Table) -> Vec<Row> {
        if table.default().is_none() && table.absent.is_empty() {
            return Vec::new();
        }
        let selector = &view.policies[rule.reading].selector;
        let lacking = self.capacities.keys().filter(|labels| selector.admits(labels) && !table.has_partner(labels));
        let rows = lacking.map(|labels| (labels.clone(), table.lookup(labels)));
        rows.filter(|(_, result)| result.as_ref().err().is_none_or(Unknown::is_idle)).collect()
    }

    /// Adds a capacity for each group that the rules have, and drops those that are silent and at `min`.
    fn update_capacities(&mut self, now: Time, target: &Target, states: &[Arc<RuleState>]) {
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
        states: &mut [Arc<RuleState>],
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
                effects.decisions.push(change(
                    view.now,
                    target,
                    labels,
                    (EventKind::Resend, stuck_at, desired),
                    reason,
                ));
            }
            let adoption = match (observe, &current) {
                (Observe::Workload, _) => capacity.follow_workload(view.now),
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
                let reason = explain::adoption(view.policies, target, to);
                effects.decisions.push(change(view.now, target, labels, (EventKind::Adopt, from, to), reason));
                adopted.push(labels.clone());
            }
        }
        self.note_changes(target, states, &adopted, |_, _, _| {});
    }

    fn weigh(&mut self, view: &TickView, target: &Target, is_standby: bool, states: &[Arc<RuleState>]) {
        let mut ballots = vec![Ballot::default(); self.capacities.len()];
        for &index in &target.rules {
            self.poll(view, &view.policies.rules[index], &states[index], &mut ballots);
        }
        let stopped =
            if self.overrides.pause.is_some() { Some(Hold::Paused) } else { is_standby.then_some(Hold::Standby) };
        for ((labels, capacity), ballot) in self.capacities.iter_mut().zip(ballots) {
            let pin = self.overrides.pin_of(labels);
            capacity.weigh(view.now, target, ballot, pin.map(|_| Hold::Pinned).or(stopped));
            if let Some(pin) = pin.filter(|pin| !is_standby && capacity.has_left_pin(pin.size)) {
                capacity.verdict = capacity.move_to_pin(pin.size);
            }
        }
    }

    fn poll(&self, view: &TickView, rule: &Rule, state: &RuleState, ballots: &mut [Ballot]) {
        let mut voted = vec![false; ballots.len()];
        for (labels, instance) in &state.instances {
            for position in self.concerning(labels, instance.group.as_ref()) {
                ballots[position].cast(rule, labels, instance);
                voted[position] = true;
            }
        }
        if state.vacancy.as_ref().is_some_and(Unknown::is_idle) {
            return;
        }
        // A rule has no say on a capacity that its selector rules out.
        let selector = &view.policies[rule.reading].selector;
        for ((labels, ballot), voted) in self.capacities.keys().zip(ballots).zip(voted) {
            if !voted && selector.admits(labels) {
                ballot.miss(rule);
            }
        }
    }

    fn act(
        &mut self,
        view: &TickView,
        target: &Target,
        is_standby: bool,
        states: &mut [Arc<RuleState>],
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
        states: &mut [Arc<RuleState>],
        effects: &mut Effects,
    ) {
        for (labels, capacity) in moved.iter().filter_map(|labels| self.capacities.get_key_value(labels)) {
            let Some((event, from, to)) = capacity.verdict.event() else { continue };
            let pin = self.overrides.pin_of(labels);
            let reason = match pin {
                Some(pin) => format!("it was {}", pin.in_words()),
                None => explain::why(policies, states, target, capacity),
            };
            let detail = Detail::Change { from, to, shadow: target.mode == Mode::Shadow, manual: pin.is_some() };
            effects.decisions.push(subject(now, target, labels).decides(event, detail, reason));
        }
        self.note_changes(target, states, moved, |index, instance, capacity| {
            if let Verdict::Moved { from, to, cause: Cause::Votes } = capacity.verdict {
                let direction = capacity::direction(from, to);
                let side = &mut instance.sides[direction as usize];
                let asked = policies.rules[index].side(direction).and_then(|policy| side.due(policy)) > Some(0);
                side.requests = side.requests.saturating_add(asked.into());
            }
        });
    }

    /// The positions of the capacities that an instance votes on.
    fn concerning(&self, labels: &Labels, group: Option<&Labels>) -> impl Iterator<Item = usize> {
        let all = if group.is_none() { 0..self.capacities.len() } else { 0..0 };
        let agreeing =
            all.filter(|&position| self.capacities.get_index(position).is_some_and(|(own, _)| own.agrees_with(labels)));
        group.and_then(|group| self.capacities.get_index_of(group)).into_iter().chain(agreeing)
    }

    /// Sets the streaks that vote on changed capacities to 0, after a last look at each instance. A receiver that is
    /// away has missed the change.
    fn note_changes(
        &mut self,
        target: &Target,
        states: &mut [Arc<RuleState>],
        changed: &[Labels],
        mut before: impl FnMut(usize, &mut Instance, &Capacity),
    ) {
        if changed.is_empty() {
            return;
        }
        if let Some(audience) = &mut self.audience {
            audience.note_change();
        }
        self.former.note_change();
        let changed: foldhash::HashSet<usize> =
            changed.iter().filter_map(|labels| self.capacities.get_index_of(labels)).collect();
        for &index in &target.rules {
            for (labels, instance) in &mut Arc::make_mut(&mut states[index]).instances {
                let position =
                    self.concerning(labels, instance.group.as_ref()).find(|position| changed.contains(position));
                if let Some(capacity) = position.map(|position| &self.capacities[position]) {
                    before(index, instance, capacity);
                    instance.restart(capacity.last_change());
                }
            }
        }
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

/// A shadow leaves its pool alone.
fn initial_of_pool(target: &Target) -> Option<u32> {
    target.initial.filter(|_| target.mode == Mode::Active)
}

fn subject<'a>(time: Time, target: &'a Target, labels: &'a Labels) -> Subject<'a> {
    Subject { time, kind: Kind::Target, name: &target.common.name, labels }
}

fn change(
    now: Time,
    target: &Target,
    labels: &Labels,
    (event, from, to): (EventKind, u32, u32),
    why: String,
) -> Decision {
    let detail = Detail::Change { from, to, shadow: target.mode == Mode::Shadow, manual: false };
    subject(now, target, labels).decides(event, detail, why)
}
