//! Tries rules on a made-up value and capacity.
//!
//! A side compares with [`Side::meets`], and the votes go into a [`Ballot`], as on a real tick. Only the formulas are
//! run here and not through a tick's view, since there are no samples, and a search needs their results remembered.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use crate::evidence::Value;
use crate::expr::{Output, Scope};
use crate::metrics::{Aggregation, Labels, Synthesis};
use crate::number;
use crate::policy::{Direction, Formula, Function, MetricKind, PolicySet, Rule, SYSTEM_RATIOS, Side, Target};
use crate::rules::{Ballot, Instance, Outcome};
use crate::time::Time;

/// Above `min`, every capacity is tried up to this many, and then ever fewer.
const DENSE: u32 = 32;
/// A formula that takes more is not worth the wait.
const OPERATIONS: u64 = 2_000;

/// Rules that see the same value and the same capacity.
pub struct Trial<'a> {
    pub set: &'a PolicySet,
    pub rules: Vec<&'a Rule>,
    pub domain: Domain,
    /// The target's, with a guess for one that is an expression.
    pub limits: RangeInclusive<u32>,
    /// Those that are tried.
    pub capacities: Vec<u32>,
    pub target: Option<&'a Target>,
    /// The results of formulas that do not use `value`, by their address and the capacity.
    known: RefCell<foldhash::HashMap<(*const Formula, u32), Option<f64>>>,
}

/// One point of the search.
#[derive(Clone, Copy)]
pub struct Situation {
    pub value: f64,
    pub capacity: u32,
}

/// The values that a reading can have.
#[derive(Clone, Copy, Debug)]
pub enum Domain {
    Any,
    NotNegative,
    Ratio,
}

impl Domain {
    fn of(set: &PolicySet, rule: &Rule) -> Domain {
        let reading = &set[rule.reading];
        let metric = &set[reading.metric];
        if reading.quantile.is_some() {
            return Domain::Any;
        }
        let aggregation = reading.aggregate.as_ref().map(|aggregate| aggregate.aggregation);
        if aggregation == Some(Aggregation::Count) {
            return Domain::NotNegative;
        }
        let Function::Builtin(synthesis) = reading.function else { return Domain::Any };
        if matches!(synthesis, Synthesis::Count | Synthesis::Increase | Synthesis::Rate) {
            return Domain::NotNegative;
        }
        let is_summed = synthesis == Synthesis::Sum || aggregation == Some(Aggregation::Sum);
        if SYSTEM_RATIOS.contains(&&*metric.name) && !metric.is_defined && !is_summed {
            return Domain::Ratio;
        }
        if matches!(metric.kind, MetricKind::Builtin(_)) { Domain::NotNegative } else { Domain::Any }
    }

    fn nearest(self, value: f64) -> f64 {
        match self {
            Domain::Any => value.clamp(f64::MIN, f64::MAX),
            Domain::NotNegative => value.clamp(0.0, f64::MAX),
            Domain::Ratio => value.clamp(0.0, 1.0),
        }
    }
}

impl<'a> Trial<'a> {
    pub fn new(set: &'a PolicySet, target: Option<&'a Target>, rules: Vec<&'a Rule>) -> Trial<'a> {
        let min = target.and_then(|target| target.min.constant).map_or(1, |min| number::round_up(min) as u32);
        let max =
            target.and_then(|target| target.max.constant).map_or(min.saturating_add(DENSE), |max| max as u32).max(min);
        let varies = rules.iter().flat_map(|rule| rule.formulas()).any(|formula| formula.uses("capacity"));
        let capacities = if varies { spread(min, max) } else { vec![min] };
        let domain = rules.first().map_or(Domain::Any, |rule| Domain::of(set, rule));
        Trial { set, rules, domain, limits: min..=max, capacities, target, known: RefCell::default() }
    }

    /// The same for trials that must come out the same.
    pub fn likeness(&self) -> String {
        let sides = |rule: &&Rule| Direction::BOTH.map(|direction| rule.side(direction).map(Side::meaning));
        let limits = self.target.map(|target| (target.min.constant, target.max.constant));
        format!("{:?}", (self.rules.iter().map(sides).collect::<Vec<_>>(), limits, self.domain))
    }

    /// None for a formula that needs data, labels or the time, or that fails.
    fn run(&self, formula: &Formula, at: Situation, read: fn(Output) -> Option<f64>) -> Option<f64> {
        if formula.constant.is_some() {
            return formula.constant;
        }
        if !formula.metrics().is_empty() || formula.reads_time() || formula.uses("labels") {
            return None;
        }
        let run = || {
            let mut scope = Scope::new(Time::default());
            scope.allowance = OPERATIONS;
            scope.set("value", at.value);
            scope.set("capacity", at.capacity);
            formula.run(&mut scope).ok().and_then(read)
        };
        if formula.uses("value") {
            run()
        } else {
            *self.known.borrow_mut().entry((formula, at.capacity)).or_insert_with(run)
        }
    }

    pub fn number(&self, formula: &Formula, at: Situation) -> Option<f64> {
        self.run(formula, at, |output| output.number().ok())
    }

    fn truth(&self, formula: &Formula, at: Situation) -> Option<bool> {
        self.run(formula, at, |output| output.truth().ok().map(f64::from)).map(|truth| truth > 0.0)
    }

    /// None if that cannot be told. Either of the threshold and `when` is enough to tell a miss.
    pub fn meets(&self, side: &Side, at: Situation) -> Option<bool> {
        let meets_threshold = self.number(&side.threshold, at).map(|threshold| side.meets(at.value, threshold));
        if meets_threshold == Some(false) {
            return Some(false);
        }
        let is_allowed = match &side.when {
            Some(when) => self.truth(when, at)?,
            None => true,
        };
        if is_allowed { meets_threshold } else { Some(false) }
    }

    /// The votes of all its rules, once the situation has lasted. None if one of them cannot be told.
    pub fn ballot(&self, at: Situation) -> Option<Ballot> {
        let mut ballot = Ballot::default();
        for rule in &self.rules {
            let mut instance = Instance::new(Ok(Value::new_at(Time::default(), at.value)));
            for (direction, side) in rule.sides() {
                let step = if self.meets(side, at)? { Some(self.number(&side.step, at)?) } else { None };
                settle(&mut instance, direction, side, step);
            }
            ballot.cast(rule, &Labels::default(), &instance);
        }
        Some(ballot)
    }

    /// Whether none of these rules objects to a reduce, if all that cannot be told turns out in its favour.
    pub fn may_agree_to_reduce(&self, rules: &[&Rule], at: Situation) -> bool {
        let mut ballot = Ballot::default();
        for rule in rules {
            let mut instance = Instance::new(Ok(Value::new_at(Time::default(), at.value)));
            for (direction, side) in rule.sides() {
                let is_met = self.meets(side, at).unwrap_or(direction == Direction::Reduce);
                settle(&mut instance, direction, side, is_met.then_some(1.0));
            }
            ballot.cast(rule, &Labels::default(), &instance);
        }
        ballot.gravest().is_none()
    }

    /// At each capacity, values on and around the thresholds of these rules.
    pub fn situations(&self, rules: &[&Rule]) -> impl Iterator<Item = Situation> {
        self.capacities.iter().flat_map(move |&capacity| {
            self.values(rules, capacity).into_iter().map(move |value| Situation { value, capacity })
        })
    }

    /// The round ones come first, as they make the better examples.
    fn values(&self, rules: &[&Rule], capacity: u32) -> Vec<f64> {
        let edge = |(_, side): (_, &Side)| side.edge(self.number(&side.threshold, Situation { value: 0.0, capacity })?);
        let edges: Vec<f64> = rules.iter().flat_map(|rule| rule.sides()).filter_map(edge).collect();
        let mut values = Vec::new();
        for &edge in &edges {
            values.extend([edge.floor() + 1.0, edge.ceil() - 1.0, edge]);
        }
        for part in [1e-2, 1e-9] {
            for &edge in &edges {
                let distance = part * edge.abs().max(part);
                values.extend([edge + distance, edge - distance]);
            }
        }
        values.push(0.0);
        values.into_iter().map(|value| self.domain.nearest(value)).collect()
    }

    /// Whether what is true in none of the [situations](Trial::situations) of these rules is never true.
    pub fn is_exhaustive(&self, rules: &[&Rule]) -> bool {
        let sides = || rules.iter().flat_map(|rule| rule.sides()).map(|(_, side)| side);
        let when_uses = |name| sides().any(|side| side.when.as_ref().is_some_and(|when| when.uses(name)));
        let uses = |name| when_uses(name) || sides().any(|side| side.threshold.uses(name));
        // A formula over `value` can change anywhere, and not only at the edges that are tried.
        if uses("value") {
            return false;
        }
        let knows_limits = self.target.is_some_and(|target| target.min.constant.and(target.max.constant).is_some());
        if uses("capacity") && !knows_limits {
            return false;
        }
        // A condition can single out a capacity among those that are skipped.
        let skips_capacities = self.limits.end() - self.limits.start() > DENSE;
        !(skips_capacities && when_uses("capacity"))
    }
}

/// Puts a side into the state that it reaches under a steady value: due with this step, or else missed.
fn settle(instance: &mut Instance, direction: Direction, side: &Side, step: Option<f64>) {
    let state = &mut instance.sides[direction as usize];
    match step {
        Some(step) => {
            state.outcome = Outcome::Met;
            state.streak = side.frequency;
            // Where both sides are met, only `add` has a say.
            if direction == Direction::Add || !instance.side(Direction::Add).is_met() {
                instance.step = number::round_up(step) as u32;
            }
        }
        None => state.outcome = Outcome::Missed,
    }
}

/// From `min` to `max`: one by one at first, and then in growing strides.
fn spread(min: u32, max: u32) -> Vec<u32> {
    let mut capacities = vec![min];
    let mut capacity = min;
    while capacity < max {
        let stride = (capacity - min).saturating_sub(DENSE) / 2 + 1;
        capacity = capacity.saturating_add(stride).min(max);
        capacities.push(capacity);
    }
    capacities
}
