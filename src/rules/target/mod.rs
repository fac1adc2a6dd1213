//! A target's state, and what it tells receivers, pools and other replicas.

mod controls;
mod poll;
mod tick;

use std::collections::BTreeSet;

use super::{Audience, ByPosition, Capacity, Former, Instance, Overrides, RuleState, Verdict};
use crate::admission::PoolSize;
use crate::decision::{Decision, Detail, Effects, Subject};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, Name, OrderedMap};
use crate::policy::{EventKind, Kind, Mode, PolicySet, Target};
use crate::time::{Jump, Time};

#[derive(Clone, Debug, Default)]
pub struct TargetState {
    pub capacities: OrderedMap<Labels, Capacity>,
    pub overrides: Overrides,
    pub ticked: Option<Time>,
    pub former: Former,
    /// None until it has had a definition. The receivers that it starts with are told only of changes.
    pub audience: Option<Audience>,
    /// The Kubernetes workloads that it last had, which the capacities are of. Zero if it never had any, and None if
    /// that is not known, as in state of format 1.
    pub workload: Option<Fingerprint>,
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
        newcomers
            .retain(|name| policies.receiver(name).is_some_and(|receiver| receiver.is_greeted_with(EventKind::Resend)));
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
        states: &mut ByPosition<RuleState>,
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

    /// Sets the streaks that vote on changed capacities to 0, after a last look at each instance. A receiver that is
    /// away has missed the change.
    fn note_changes(
        &mut self,
        target: &Target,
        states: &mut ByPosition<RuleState>,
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
        let changed: BTreeSet<usize> =
            changed.iter().filter_map(|labels| self.capacities.get_index_of(labels)).collect();
        for &index in &target.rules {
            for (labels, group, instance) in states.edit(index).instances.grouped_mut() {
                let agrees = |&position: &usize| {
                    self.capacities.get_index(position).is_some_and(|(own, _)| own.agrees_with(labels))
                };
                let position = match group {
                    Some(group) => self.capacities.get_index_of(group).filter(|position| changed.contains(position)),
                    None => changed.iter().copied().find(agrees),
                };
                if let Some(capacity) = position.map(|position| &self.capacities[position]) {
                    before(index, instance, capacity);
                    instance.restart(capacity.last_change());
                }
            }
        }
    }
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
