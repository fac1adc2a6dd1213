//! A capacity rule: its instances from tick to tick.

use super::instance::{Occasion, no_capacity};
use super::{Capacity, Instance, Outcome, SideState, explain};
use crate::decision::{Detail, Effects, Subject};
use crate::evidence::{Row, Table, Unknown};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, OrderedMap};
use crate::policy::{Direction, Kind, Rule};
use crate::readings::TickView;
use crate::time::{Duration, Time};

#[derive(Clone, Debug, Default)]
pub struct RuleState {
    pub instances: OrderedMap<Labels, Instance>,
    /// Why there is no instance.
    pub vacancy: Option<Unknown>,
    pub ticked: Option<Time>,
    pub fingerprint: Fingerprint,
    /// The labels that the instances are grouped by.
    by: Option<Vec<String>>,
    /// After a restart: until when an instance keeps its streaks without data.
    held_until: Option<Time>,
    /// As of the last tick, so that each is told of once.
    was_unknown: bool,
    was_in_conflict: bool,
}

impl RuleState {
    /// Takes a reading, with any rows that stand in. `by` are the labels of the rule's target, and `last_change` tells
    /// when each of its capacities last changed.
    pub(super) fn read(
        &mut self,
        now: Time,
        occasion: Occasion,
        table: Table,
        stand_ins: Vec<Row>,
        by: &[String],
        last_change: impl Fn(&Labels) -> Option<Time>,
    ) {
        let real = table.rows.len();
        let total = real + stand_ins.len();
        let why_empty = (total == 0).then(|| table.why_none(&Labels::default()));
        let is_holding = self.held_until > Some(now);
        if self.instances.is_empty() {
            self.instances.reserve_exact(total);
        }
        // Instances come in the order of the last tick, so the next one is tried before any is looked up.
        let mut expected = 0;
        for (count, (labels, value)) in table.rows.into_iter().chain(stand_ins).enumerate() {
            let position = match self.instances.get_index(expected) {
                Some((known, _)) if *known == labels => expected,
                Some(_) | None => self.instances.get_index_of(&labels).unwrap_or_else(|| {
                    let mut instance = Instance { group: group_of(&labels, by), ..Instance::new(value.clone()) };
                    instance.restart(instance.group.as_ref().and_then(&last_change));
                    self.instances.insert_full(labels, instance).0
                }),
            };
            expected = position + 1;
            let instance = &mut self.instances[position];
            if occasion == Occasion::Tick {
                let newest = value.as_ref().map_or(Time::MIN, |value| value.from.newest);
                instance.fresh = newest > instance.newest;
                instance.newest = instance.newest.max(newest);
                if !is_holding || value.is_ok() {
                    instance.held = false;
                }
            }
            instance.value = value;
            instance.stand_in = count >= real;
            instance.present = true;
        }
        if self.instances.len() > total {
            self.instances.retain(|_, instance| instance.present || (is_holding && instance.held));
            self.instances.shrink_to(total * 2);
        }
        self.vacancy = why_empty.filter(|_| self.instances.is_empty());
        if occasion == Occasion::Tick {
            self.ticked = Some(now);
        }
    }

    /// Compares each instance with the thresholds or the goal, and on a tick counts.
    pub(super) fn judge<'a>(
        &mut self,
        view: &TickView,
        rule: &Rule,
        occasion: Occasion,
        capacity_of: impl Fn(&Labels) -> Option<&'a Capacity>,
        effects: &mut Effects,
    ) {
        let needs_capacity = rule.formulas().any(|formula| formula.uses("capacity"));
        let mut unknown = None;
        let mut conflict = None;
        for (position, (labels, instance)) in self.instances.iter_mut().enumerate() {
            let capacity = || instance.group.as_ref().and_then(&capacity_of);
            if let Some(track) = &rule.track {
                instance.track(view, (rule, track), labels, capacity(), occasion);
            } else {
                let size = needs_capacity
                    .then(|| capacity().and_then(Capacity::acting).ok_or_else(|| no_capacity(view, rule)));
                instance.judge(view, rule, labels, size.as_ref());
            }
            if occasion == Occasion::Tick {
                instance.count();
            }
            instance.present = false;
            if unknown.is_none() && instance.is_unknown() {
                unknown = Some(position);
            }
            if conflict.is_none() && instance.is_in_conflict() {
                conflict = Some(position);
            }
        }
        self.tell_of_troubles(view.now, rule, unknown, conflict, effects);
    }

    /// Gives a notice when the rule becomes unknown or comes into conflict, with the positions of such instances.
    fn tell_of_troubles(
        &mut self,
        time: Time,
        rule: &Rule,
        unknown: Option<usize>,
        conflict: Option<usize>,
        effects: &mut Effects,
    ) {
        let mut notify = |labels: &Labels, text| {
            effects.notices.push(Subject { time, kind: Kind::Rule, name: &rule.common.name, labels }.notes(text));
        };
        for (position, was_told) in [(unknown, self.was_unknown), (conflict, self.was_in_conflict)] {
            if !was_told
                && let Some((labels, instance)) = position.and_then(|position| self.instances.get_index(position))
            {
                notify(labels, explain::explain_instance(rule, instance).join(" "));
            }
        }
        let vacancy = self.vacancy.as_ref().filter(|why| !why.is_idle());
        if !self.was_unknown
            && let Some(vacancy) = vacancy
        {
            notify(&Labels::default(), format!("The value is unknown: {vacancy}."));
        }
        self.was_unknown = unknown.is_some() || vacancy.is_some();
        self.was_in_conflict = conflict.is_some();
    }

    /// A tick of a rule without a target: each due side makes its request and starts again.
    pub fn tick(&mut self, view: &TickView, rule: &Rule, effects: &mut Effects) {
        self.read(view.now, Occasion::Tick, view.read(rule.reading), Vec::new(), &[], |_| None);
        self.judge(view, rule, Occasion::Tick, |_| None, effects);
        for (labels, instance) in &mut self.instances {
            for (direction, side) in rule.sides() {
                let (Some(step @ 1..), Ok(value)) = (instance.side(direction).due(rule, direction), &instance.value)
                else {
                    continue;
                };
                let subject = Subject { time: view.now, kind: Kind::Rule, name: &rule.common.name, labels };
                let detail = Detail::Request { value: value.number, step };
                effects.decisions.push(subject.decides(
                    direction.into(),
                    detail,
                    explain::request(side, instance, direction),
                ));
                let state = &mut instance.sides[direction as usize];
                state.streak = 0;
                state.requests = state.requests.saturating_add(1);
            }
        }
    }

    /// Whether it comes from a definition that computes the same.
    pub fn is_of(&self, rule: &Rule) -> bool {
        self.fingerprint == rule.fingerprint
    }

    /// Carries the state over to a definition. If that computes something else, the streaks start again.
    pub fn adapt(&mut self, rule: &Rule, by: &[String]) {
        if !self.is_of(rule) {
            self.fingerprint = rule.fingerprint;
            for instance in self.instances.values_mut() {
                instance.tracking = None;
                for (direction, state) in Direction::BOTH.into_iter().zip(&mut instance.sides) {
                    let outcome = rule.frequency(direction).map_or(Outcome::Absent, |_| Outcome::Pending);
                    *state = SideState { outcome, requests: state.requests, ..SideState::default() };
                }
            }
        }
        if self.by.as_deref() != Some(by) {
            self.by = Some(by.into());
            for (labels, instance) in &mut self.instances {
                instance.group = group_of(labels, by);
            }
        }
    }

    /// Takes up a state from before a restart. Its values are unknown, and its streaks wait a few ticks for new ones.
    pub fn resume(&mut self, now: Time, every: Duration) {
        let was_brief = is_brief_outage(self.ticked, now, every);
        self.held_until = Some(now + every.times(BRIEF_TICKS + 1.0));
        for instance in self.instances.values_mut() {
            instance.value = Err(Unknown::Restarted);
            instance.partial = None;
            instance.tracking = None;
            instance.held = true;
            for side in instance.sides.iter_mut().filter(|side| side.outcome != Outcome::Absent) {
                side.outcome = Outcome::Blind;
                side.threshold = None;
                if !was_brief {
                    side.streak = 0;
                }
            }
        }
    }
}

/// How many missed ticks a streak survives.
const BRIEF_TICKS: f64 = 5.0;

pub fn is_brief_outage(ticked: Option<Time>, now: Time, every: Duration) -> bool {
    ticked.is_some_and(|ticked| now - ticked < every.times(BRIEF_TICKS + 1.0))
}

fn group_of(labels: &Labels, by: &[String]) -> Option<Labels> {
    labels.has_all(by).then(|| labels.keep(by))
}
