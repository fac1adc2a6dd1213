//! A capacity rule: for each instance, a streak on each side.

use super::explain;
use crate::decision::{Detail, Effects, Subject};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, OrderedMap, Partial, Row, Unknown, Value};
use crate::number;
use crate::policy::{Direction, Kind, Rule, Side};
use crate::readings::{Frame, Scene, Terms};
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
    /// Whether the last tick had an unknown instance, and one in conflict.
    troubles: [bool; 2],
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub value: Result<Value, Unknown>,
    /// By [`Direction`].
    pub sides: [SideState; 2],
    /// The newest sample that any tick has had.
    pub newest: Time,
    /// Whether this tick was the first to have it.
    pub fresh: bool,
    /// The labels of its target's capacity; none if it lacks some, and so votes on several.
    pub(super) group: Option<Labels>,
    /// Whether it has no series and is a metric's default, there to vote on a capacity.
    pub(super) stand_in: bool,
    present: bool,
    /// Whether it has had no value since a restart.
    held: bool,
}

#[derive(Clone, Debug, Default)]
pub struct SideState {
    pub outcome: Outcome,
    pub threshold: Option<f64>,
    /// Of the threshold.
    pub terms: Terms,
    pub streak: u32,
    /// The streak as the last tick left it, before any request took it.
    pub counted: u32,
    pub requests: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Outcome {
    /// The rule has no such side.
    #[default]
    Absent,
    /// The rule was edited, and has not been evaluated since.
    Pending,
    /// The value is unknown, or for `reduce` whether `add` is met.
    Blind,
    Unknown(Box<Unknown>),
    Missed,
    /// The threshold is met, but not `when`.
    Gated,
    /// `reduce` is met by a partial value.
    Partial(Partial),
    /// `reduce` is met, but so is `add`.
    Conflict,
    Met {
        step: u32,
    },
}

impl Outcome {
    fn is_unknown(&self) -> bool {
        matches!(self, Outcome::Pending | Outcome::Blind | Outcome::Unknown(_))
    }
}

impl SideState {
    /// One sample never counts twice: a hit on old data holds the count.
    fn count(&mut self, fresh: bool) {
        self.streak = if self.is_met() { self.streak.saturating_add(fresh.into()) } else { 0 };
        self.counted = self.streak;
    }

    pub fn is_met(&self) -> bool {
        matches!(self.outcome, Outcome::Met { .. })
    }

    /// The step that the side asks for, if it is due.
    pub fn due(&self, side: &Side) -> Option<u32> {
        match self.outcome {
            Outcome::Met { step } if self.streak >= side.frequency => Some(step),
            _ => None,
        }
    }

    fn judge(&mut self, frame: &Frame, side: &Side, direction: Direction, scene: Scene, value: Option<Value>) {
        // Most sides are a constant that most values miss.
        if let (Some(threshold), None, Some(value)) = (side.threshold.constant, &side.when, value)
            && !side.operator.holds(side.with_margin(value.number), threshold)
        {
            return (self.threshold, self.outcome) = (Some(threshold), Outcome::Missed);
        }
        let threshold = frame.number_and_terms(&side.threshold, scene, true).map(|(threshold, terms)| {
            self.terms = terms;
            threshold
        });
        self.threshold = threshold.as_ref().ok().map(|threshold| threshold.number);
        let Some(value) = value else { return self.outcome = Outcome::Blind };
        let outcome = || -> Result<Outcome, Unknown> {
            let threshold = threshold?;
            let (allowed, when_from) =
                side.when.as_ref().map_or(Ok((true, value.from)), |when| frame.truth(when, scene))?;
            if !side.operator.holds(side.with_margin(value.number), threshold.number) {
                return Ok(Outcome::Missed);
            } else if !allowed {
                return Ok(Outcome::Gated);
            }
            let step = frame.number(&side.step, scene)?;
            Ok(match value.from.and(threshold.from).and(when_from).and(step.from).partial {
                Some(partial) if direction == Direction::Reduce => Outcome::Partial(partial),
                _ => Outcome::Met { step: number::round_up(step.number) as u32 },
            })
        };
        self.outcome = outcome().unwrap_or_else(|unknown| Outcome::Unknown(unknown.into()));
    }
}

impl Instance {
    pub fn new(value: Result<Value, Unknown>) -> Instance {
        Instance {
            value,
            sides: Default::default(),
            newest: Time::MIN,
            fresh: false,
            group: None,
            stand_in: false,
            present: true,
            held: false,
        }
    }

    pub fn side(&self, direction: Direction) -> &SideState {
        &self.sides[direction as usize]
    }

    pub fn is_unknown(&self) -> bool {
        self.value.is_err() || self.sides.iter().any(|side| side.outcome.is_unknown())
    }

    pub fn why_unknown(&self) -> Option<&Unknown> {
        self.value.as_ref().err().or_else(|| {
            self.sides.iter().find_map(|side| match &side.outcome {
                Outcome::Unknown(unknown) => Some(&**unknown),
                _ => None,
            })
        })
    }

    pub fn is_in_conflict(&self) -> bool {
        self.side(Direction::Reduce).outcome == Outcome::Conflict
    }

    pub fn partial(&self) -> Option<Partial> {
        self.value.as_ref().ok()?.from.partial
    }

    pub(super) fn reset(&mut self) {
        self.sides.iter_mut().for_each(|side| side.streak = 0);
    }

    fn judge(&mut self, frame: &Frame, rule: &Rule, labels: &Labels, capacity: Option<&Result<u32, Unknown>>) {
        let (scene, value) = (Scene::in_rule(labels, &self.value, capacity), self.value.as_ref().ok().copied());
        for (direction, side) in rule.sides() {
            self.sides[direction as usize].judge(frame, side, direction, scene, value);
        }
        let [add, reduce] = &mut self.sides;
        if reduce.is_met() && add.is_met() {
            reduce.outcome = Outcome::Conflict;
        } else if reduce.is_met() && add.outcome.is_unknown() {
            reduce.outcome = Outcome::Blind;
        }
        if !self.held {
            self.sides.iter_mut().for_each(|side| side.count(self.fresh));
        }
    }
}

impl RuleState {
    /// Takes a tick's reading, with any defaults that stand in. `by` are the labels of the rule's target.
    pub(super) fn read(&mut self, now: Time, rows: Vec<Row>, stand_ins: Vec<Row>, why_empty: Unknown, by: &[String]) {
        let (real, total) = (rows.len(), rows.len() + stand_ins.len());
        let is_holding = self.held_until > Some(now);
        self.instances.reserve_exact(if self.instances.is_empty() { total } else { 0 });
        // Instances come in the order of the last tick, so the next one is tried before any is looked up.
        let mut expected = 0;
        for (count, (labels, value)) in rows.into_iter().chain(stand_ins).enumerate() {
            let position = match self.instances.get_index(expected) {
                Some((known, _)) if *known == labels => expected,
                _ => self.instances.get_index_of(&labels).unwrap_or_else(|| {
                    let instance = Instance { group: group_of(&labels, by), ..Instance::new(value.clone()) };
                    self.instances.insert_full(labels, instance).0
                }),
            };
            expected = position + 1;
            let instance = &mut self.instances[position];
            let newest = value.as_ref().map_or(Time::MIN, |value| value.from.newest);
            instance.fresh = newest > instance.newest;
            instance.newest = instance.newest.max(newest);
            instance.held &= is_holding && value.is_err();
            (instance.value, instance.stand_in, instance.present) = (value, count >= real, true);
        }
        if self.instances.len() > total {
            self.instances.retain(|_, instance| instance.present || (is_holding && instance.held));
            self.instances.shrink_to(total * 2);
        }
        self.vacancy = self.instances.is_empty().then_some(why_empty);
        self.ticked = Some(now);
    }

    /// Compares each instance with the thresholds, and counts.
    pub(super) fn judge(
        &mut self,
        frame: &Frame,
        rule: &Rule,
        capacity_of: impl Fn(Option<&Labels>) -> Result<u32, Unknown>,
        effects: &mut Effects,
    ) {
        let needs_capacity = rule.formulas().any(|formula| formula.uses("capacity"));
        let mut troubled = [None, None];
        for (position, (labels, instance)) in self.instances.iter_mut().enumerate() {
            let capacity = needs_capacity.then(|| capacity_of(instance.group.as_ref()));
            instance.judge(frame, rule, labels, capacity.as_ref());
            instance.present = false;
            for (first, is) in troubled.iter_mut().zip([instance.is_unknown(), instance.is_in_conflict()]) {
                *first = first.or(is.then_some(position));
            }
        }
        let mut notify = |labels: &Labels, text| {
            effects
                .notices
                .push(Subject { time: frame.now, kind: Kind::Rule, name: &rule.common.name, labels }.notes(text));
        };
        let had = std::mem::replace(
            &mut self.troubles,
            [troubled[0].is_some() || self.vacancy.is_some(), troubled[1].is_some()],
        );
        for (labels, instance) in
            troubled.into_iter().zip(had).filter_map(|(first, had)| self.instances.get_index(first.filter(|_| !had)?))
        {
            notify(labels, explain::explain_instance(rule, instance).join(" "));
        }
        if let Some(vacancy) = self.vacancy.as_ref().filter(|_| !had[0]) {
            notify(&Labels::default(), format!("The value is unknown: {vacancy}."));
        }
    }

    /// A tick of a rule without a target: each due side makes its request and starts again.
    pub fn tick(&mut self, frame: &Frame, rule: &Rule, effects: &mut Effects) {
        let table = frame.read(rule.reading);
        let why_empty = table.why_empty();
        self.read(frame.now, table.rows, Vec::new(), why_empty, &[]);
        self.judge(frame, rule, |_| Err(Unknown::NoCapacity(rule.common.name.clone())), effects);
        for (labels, instance) in &mut self.instances {
            for (direction, side) in rule.sides() {
                let (Some(step @ 1..), Ok(value)) = (instance.side(direction).due(side), &instance.value) else {
                    continue;
                };
                let subject = Subject { time: frame.now, kind: Kind::Rule, name: &rule.common.name, labels };
                let (detail, reason) =
                    (Detail::Request { value: value.number, step }, explain::comparison(side, instance, direction));
                effects.decisions.push(subject.decides(direction.into(), detail, reason));
                let state = &mut instance.sides[direction as usize];
                (state.streak, state.requests) = (0, state.requests.saturating_add(1));
            }
        }
    }

    /// Whether it comes from a definition that computes the same.
    pub fn is_of(&self, rule: &Rule) -> bool {
        self.fingerprint == rule.fingerprint
    }

    /// Carries the state over to a definition. If that computes something else, the streaks start again.
    pub fn adapt(&mut self, rule: &Rule, by: &[String]) {
        if std::mem::replace(&mut self.fingerprint, rule.fingerprint) != rule.fingerprint {
            for instance in self.instances.values_mut() {
                for (direction, state) in Direction::BOTH.into_iter().zip(&mut instance.sides) {
                    let outcome = rule.side(direction).map_or(Outcome::Absent, |_| Outcome::Pending);
                    *state = SideState { outcome, requests: state.requests, ..SideState::default() };
                }
            }
        }
        if self.by.as_deref() != Some(by) {
            self.by = Some(by.into());
            self.instances.iter_mut().for_each(|(labels, instance)| instance.group = group_of(labels, by));
        }
    }

    /// Takes up a state from before a restart. Its values are unknown, and its streaks wait a few ticks for new ones.
    pub fn resume(&mut self, now: Time, every: Duration) {
        let was_brief = is_brief_outage(self.ticked, now, every);
        self.held_until = Some(now + every.times(BRIEF_TICKS + 1.0));
        for instance in self.instances.values_mut() {
            (instance.value, instance.held) = (Err(Unknown::Restarted), true);
            for side in instance.sides.iter_mut().filter(|side| side.outcome != Outcome::Absent) {
                (side.outcome, side.threshold, side.streak) =
                    (Outcome::Blind, None, side.streak * u32::from(was_brief));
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
