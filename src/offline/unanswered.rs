//! Finds the rules that expect their metric to answer to capacity, in a replay where it is only a recording.

use std::sync::Arc;

use super::Replay;
use crate::engine::Snapshot;
use crate::metrics::{Labels, OrderedMap};
use crate::number::Short;
use crate::policy::{Direction, Operator, PolicySet, Rule, Workload};
use crate::rules::{Capacity, Instance};
use crate::time::{Duration, Time};

/// A change is large if it is by this factor, and by this many units.
const LARGE_FACTOR: u32 = 2;
const LARGE_STEP: u32 = 3;
/// A value has answered once it has moved by this part, in the direction that the change should bring about.
const ANSWER: f64 = 0.2;

pub struct Unanswered {
    policies: Arc<PolicySet>,
    watches: Vec<Watch>,
}

struct Watch {
    rule: usize,
    target: usize,
    /// By instance.
    pushes: OrderedMap<Labels, Push>,
    warning: Option<String>,
}

/// A run of changes in one direction that a rule has asked for, and that its value has not answered so far.
#[derive(Clone, Copy)]
struct Push {
    direction: Direction,
    /// As they were when it began.
    capacity: u32,
    value: f64,
    large_since: Option<Time>,
}

impl Unanswered {
    pub fn new(replay: &Replay) -> Unanswered {
        let policies = &replay.policies;
        let mut watches = Vec::new();
        for (index, rule) in policies.rules.iter().enumerate() {
            let Some(target) = rule.target else { continue };
            // Under a model, the summary warns of every rule that the model does not feed.
            let is_modelled = replay.models[target].binding().is_some();
            // The metrics of a pool do answer to its slots.
            let is_of_pool = matches!(policies.targets[target].workload, Some(Workload::Pool(_)));
            let reads_data = !policies.inputs([rule.reading]).is_empty();
            if reads_data && !is_modelled && !is_of_pool && !rule.weighs_against_capacity() {
                watches.push(Watch { rule: index, target, pushes: OrderedMap::default(), warning: None });
            }
        }
        Unanswered { policies: policies.clone(), watches }
    }

    pub fn note(&mut self, now: Time, snapshot: &Snapshot) {
        for watch in &mut self.watches {
            if watch.warning.is_none() && snapshot.targets[watch.target].ticked == Some(now) {
                watch.note(now, &self.policies, snapshot);
            }
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.watches.iter().filter_map(|watch| watch.warning.clone())
    }
}

impl Watch {
    fn note(&mut self, now: Time, policies: &PolicySet, snapshot: &Snapshot) {
        let (rule, target) = (&policies.rules[self.rule], &policies.targets[self.target]);
        let (instances, capacities) = (&snapshot.rules[self.rule].instances, &snapshot.targets[self.target].capacities);
        self.pushes
            .retain(|labels, push| instances.get(labels).is_some_and(|instance| !push.is_answered(rule, instance)));
        for (labels, instance) in instances {
            let Some(capacity) = capacities.get(&labels.keep(&target.by)) else { continue };
            self.note_move(labels, instance, capacity);
            if let Some(push) = self.pushes.get_mut(labels)
                && let Some((value, present)) = instance.number().zip(capacity.acting())
                && push.is_overdue(now, present, target.startup)
            {
                let (metric, from) = (&policies[rule.reading].selector.metric, push.capacity);
                self.warning = Some(format!(
                    "rule {} reads {metric}, which did not answer when target {} went from {from} to {present}: it \
                     was {} before and {} at {now}. A replay keeps it as it was recorded, so this target's figures \
                     may mean little; add a `model` to the target, with this metric as its `utilization` or `backlog`",
                    rule.common.name,
                    target.common.name,
                    Short(push.value),
                    Short(value),
                ));
                return;
            }
        }
    }

    /// Begins a push with a move that the instance asked for, and ends one that a move goes against.
    fn note_move(&mut self, labels: &Labels, instance: &Instance, capacity: &Capacity) {
        let Some((_, from, to)) = capacity.verdict.event() else { return };
        let direction = if to > from { Direction::Add } else { Direction::Reduce };
        if self.pushes.get(labels).is_some_and(|push| push.direction == direction) {
            return;
        }
        self.pushes.swap_remove(labels);
        // No load is no load at any capacity.
        if let Some(value) = instance.number().filter(|&value| value != 0.0)
            && instance.side(direction).is_met()
        {
            let push = Push { direction, capacity: from, value, large_since: None };
            self.pushes.insert(labels.clone(), push);
        }
    }
}

impl Push {
    fn is_answered(&self, rule: &Rule, instance: &Instance) -> bool {
        let Some(value) = instance.number() else { return false };
        let (rise, enough) = (value - self.value, ANSWER * self.value.abs());
        match (rule.side(self.direction).map(|side| side.operator), self.direction) {
            (Some(Operator::Above | Operator::AtLeast), _) | (None, Direction::Add) => -rise >= enough,
            (Some(Operator::Below | Operator::AtMost), _) | (None, Direction::Reduce) => rise >= enough,
            (Some(Operator::Equals | Operator::NotEquals), _) => rise.abs() >= enough,
        }
    }

    /// Whether it has been large for long enough that the new units serve.
    fn is_overdue(&mut self, now: Time, present: u32, startup: Duration) -> bool {
        let (low, high) = (self.capacity.min(present), self.capacity.max(present));
        if high / LARGE_FACTOR >= low && high - low >= LARGE_STEP {
            self.large_since.get_or_insert(now);
        }
        self.large_since.is_some_and(|since| now > since + startup)
    }
}
