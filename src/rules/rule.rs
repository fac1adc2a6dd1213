//! A capacity rule: its instances from tick to tick.

use super::instance::Occasion;
use super::thresholds::no_capacity;
use super::update::Update;
use super::{Capacity, Instance, Instances, Outcome, SideState, TargetState, explain};
use crate::decision::{Decision, Detail, Effects, Subject};
use crate::evidence::Unknown;
use crate::fingerprint::Fingerprint;
use crate::metrics::Labels;
use crate::policy::{Direction, Kind, Rule};
use crate::readings::TickView;
use crate::time::{Duration, Time};

#[derive(Debug, Default)]
pub struct RuleState {
    pub instances: Instances,
    /// Why there is no instance.
    pub vacancy: Option<Unknown>,
    pub ticked: Option<Time>,
    pub fingerprint: Fingerprint,
    /// After a restart: until when an instance keeps its streaks without data.
    held_until: Option<Time>,
    /// As of the last tick, so that each is told of once.
    was_unknown: bool,
    was_in_conflict: bool,
}

impl Clone for RuleState {
    fn clone(&self) -> RuleState {
        RuleState { instances: self.instances.clone(), vacancy: self.vacancy.clone(), ..*self }
    }

    /// Unlike the derived one, it keeps the memory of the instances.
    fn clone_from(&mut self, source: &RuleState) {
        let RuleState { instances, vacancy, ticked, fingerprint, held_until, was_unknown, was_in_conflict } = source;
        self.instances.clone_from(instances);
        self.vacancy.clone_from(vacancy);
        (self.ticked, self.fingerprint, self.held_until) = (*ticked, *fingerprint, *held_until);
        (self.was_unknown, self.was_in_conflict) = (*was_unknown, *was_in_conflict);
    }
}

impl RuleState {
    pub(super) fn is_holding(&self, now: Time) -> bool {
        self.held_until > Some(now)
    }

    /// Compares each instance with the thresholds or the goal. On a tick it counts, and without a target it asks.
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
        for (position, (labels, group, instance)) in self.instances.grouped_mut().enumerate() {
            let capacity = || group.and_then(&capacity_of);
            if let Some(track) = &rule.track {
                instance.track(view, (rule, track), labels, capacity(), occasion);
            } else if needs_capacity {
                let size = capacity().and_then(Capacity::acting).ok_or_else(|| no_capacity(view, rule));
                instance.judge(view, rule, labels, Some(&size));
            } else {
                instance.judge(view, rule, labels, None);
            }
            if occasion == Occasion::Tick {
                instance.count();
            }
            if rule.target.is_none() && instance.sides.iter().any(SideState::is_met) {
                make_requests(view.now, rule, labels, instance, &mut effects.decisions);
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

    /// Of a rule without a target.
    pub fn tick(&mut self, view: &TickView, rule: &Rule, effects: &mut Effects) {
        let mut update = Update::begin(self, view.now, Occasion::Tick);
        let table = view.read_into(rule.reading, None, &mut update);
        update.finish(&table, |_| None);
        self.judge(view, rule, Occasion::Tick, |_| None, effects);
    }

    /// Whether a streak is under way that may come to something. None can reduce a capacity that is at its `min`.
    pub fn has_streak(&self, target: Option<&TargetState>) -> bool {
        let is_at_min = |group: Option<&Labels>| {
            let capacity = target.zip(group).and_then(|(target, group)| target.capacities.get(group));
            capacity.is_some_and(|capacity| capacity.acting().is_some_and(|size| Some(size) == capacity.min.value))
        };
        self.instances.grouped().any(|(_, group, instance)| {
            instance.side(Direction::Add).streak > 0
                || (instance.side(Direction::Reduce).streak > 0 && !is_at_min(group))
        })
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
                instance.clear_judgement();
                for (direction, state) in Direction::BOTH.into_iter().zip(&mut instance.sides) {
                    state.outcome = rule.frequency(direction).map_or(Outcome::Absent, |_| Outcome::Pending);
                    (state.streak, state.counted) = (0, 0);
                }
            }
        }
        self.instances.group_by(by);
    }

    /// Takes up a state from before a restart. Its values are unknown, and its streaks wait a few ticks for new ones.
    pub fn resume(&mut self, now: Time, every: Duration) {
        let was_brief = is_brief_outage(self.ticked, now, every);
        self.held_until = Some(now + every.times(BRIEF_TICKS + 1.0));
        for instance in self.instances.values_mut() {
            instance.set_value(Err(Unknown::Restarted));
            instance.clear_judgement();
            instance.held = true;
            for side in instance.sides.iter_mut().filter(|side| side.outcome != Outcome::Absent) {
                side.outcome = Outcome::Blind;
                if !was_brief {
                    side.streak = 0;
                }
            }
        }
    }
}

/// For a rule without a target: each due side makes its request, and starts again.
fn make_requests(time: Time, rule: &Rule, labels: &Labels, instance: &mut Instance, decisions: &mut Vec<Decision>) {
    for direction in Direction::BOTH {
        if let Some(step @ 1..) = instance.due(rule, direction)
            && let Some((side, value)) = rule.side(direction).zip(instance.number())
        {
            let subject = Subject { time, kind: Kind::Rule, name: &rule.common.name, labels };
            let reason = explain::request(side, instance, direction);
            decisions.push(subject.decides(direction.into(), Detail::Request { value, step }, reason));
            let state = &mut instance.sides[direction as usize];
            state.streak = 0;
            state.requests = state.requests.saturating_add(1);
        }
    }
}

/// How many missed ticks a streak survives.
const BRIEF_TICKS: f64 = 5.0;

pub fn is_brief_outage(ticked: Option<Time>, now: Time, every: Duration) -> bool {
    ticked.is_some_and(|ticked| now - ticked < every.times(BRIEF_TICKS + 1.0))
}
