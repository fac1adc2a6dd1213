//! Warnings that take a search: rules are tried on values and capacities, without any data. Only `check` runs it.
//!
//! Whatever depends on a metric or on the time could be anything, so no warning rests on it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::{Direction, Formula, Function, MetricKind, PolicySet, Rule, SYSTEM_METRICS, Side, Target};
use crate::diagnostic::{Diagnostic, Diagnostics, Report};
use crate::expr::{Output, Scope};
use crate::metrics::{Aggregation, Synthesis};
use crate::number::{self, Short};
use crate::time::Time;

/// Above `min`, every capacity is tried up to this many, and then ever fewer.
const DENSE: u32 = 32;
const LONGEST_CYCLE: usize = 32;
/// Of the rules of one target that share a reading.
const MOST_PAIRED: usize = 16;
/// A threshold that takes more is not worth the wait.
const OPERATIONS: u64 = 2_000;

pub fn probe(set: &PolicySet) -> Diagnostics {
    let report = Report::default();
    for rule in set.rules.iter().filter(|rule| rule.target.is_none()) {
        Trial::new(set, None, vec![rule]).never_met(&report);
    }
    // A large set is mostly copies of a few rules, which need one search between them.
    let mut sound = BTreeSet::new();
    for target in &set.targets {
        let mut by_reading = BTreeMap::<String, Vec<&Rule>>::new();
        for rule in target.rules.iter().map(|&index| &set.rules[index]) {
            by_reading.entry(set[rule.reading].to_string()).or_default().push(rule);
        }
        for trial in by_reading.into_values().map(|rules| Trial::new(set, Some(target), rules)) {
            let (likeness, found) = (trial.likeness(), Report::default());
            if sound.contains(&likeness) {
                continue;
            }
            trial.never_met(&found);
            trial.blocking(&found);
            trial.flapping(&found);
            let Diagnostics(warnings) = found.finish();
            sound.extend(warnings.is_empty().then_some(likeness));
            warnings.into_iter().for_each(|warning| report.add(warning));
        }
    }
    report.finish()
}

/// Rules that see the same value and the same capacity.
struct Trial<'a> {
    set: &'a PolicySet,
    target: Option<&'a Target>,
    rules: Vec<&'a Rule>,
    /// The least and the most that the reading can be.
    domain: (f64, f64),
    limits: (u32, u32),
    capacities: Vec<u32>,
    /// The results of formulas that do not use `value`, by their address and the capacity.
    known: RefCell<foldhash::HashMap<(*const Formula, u32), Option<f64>>>,
}

impl<'a> Trial<'a> {
    fn new(set: &'a PolicySet, target: Option<&'a Target>, rules: Vec<&'a Rule>) -> Trial<'a> {
        let min = target.and_then(|target| target.min.constant).map_or(1, |min| number::round_up(min) as u32);
        let max =
            target.and_then(|target| target.max.constant).map_or(min.saturating_add(DENSE), |max| max as u32).max(min);
        let next = |&capacity: &u32| {
            (capacity < max).then(|| capacity.saturating_add((capacity - min).saturating_sub(DENSE) / 2 + 1).min(max))
        };
        let varies = rules.iter().flat_map(|rule| rule.formulas()).any(|formula| formula.uses("capacity"));
        let capacities = if varies { std::iter::successors(Some(min), next).collect() } else { vec![min] };
        let domain = rules.first().map_or((f64::MIN, f64::MAX), |rule| domain(set, rule));
        Trial { set, target, rules, domain, limits: (min, max), capacities, known: RefCell::default() }
    }

    /// The same for trials that must come out the same.
    fn likeness(&self) -> String {
        let sides = |rule: &&Rule| Direction::BOTH.map(|direction| rule.side(direction).map(Side::meaning));
        let limits = self.target.map(|target| (target.min.constant, target.max.constant));
        format!("{:?}", (self.rules.iter().map(sides).collect::<Vec<_>>(), limits, self.domain))
    }

    fn run(&self, formula: &Formula, value: f64, capacity: u32, read: fn(Output) -> Option<f64>) -> Option<f64> {
        if formula.constant.is_some() || !formula.metrics().is_empty() || formula.reads_time() {
            return formula.constant;
        }
        let run = || {
            let mut scope = Scope::new(&self.set.sandbox, Time::default());
            scope.allowance = OPERATIONS;
            scope.set("value", value);
            scope.set("capacity", capacity);
            formula.run(&mut scope).ok().and_then(read)
        };
        if formula.uses("value") {
            run()
        } else {
            *self.known.borrow_mut().entry((formula, capacity)).or_insert_with(run)
        }
    }

    fn number(&self, formula: &Formula, value: f64, capacity: u32) -> Option<f64> {
        self.run(formula, value, capacity, |output| output.number().ok())
    }

    /// None if that cannot be told.
    fn meets(&self, side: &Side, value: f64, capacity: u32) -> Option<bool> {
        let threshold = self.number(&side.threshold, value, capacity);
        let holds = threshold.map(|threshold| side.operator.holds(side.with_margin(value), threshold));
        let allowed = || {
            let truth = |when| self.run(when, value, capacity, |output| output.truth().ok().map(f64::from));
            side.when.as_ref().map_or(Some(true), |when| truth(when).map(|truth| truth > 0.0))
        };
        match holds {
            Some(false) => holds,
            Some(true) => allowed(),
            None => allowed().filter(|allowed| !allowed),
        }
    }

    /// Values on and around the thresholds of these rules, the round ones first.
    fn values(&self, rules: &[&Rule], capacity: u32) -> Vec<f64> {
        let edge = |(_, side): (_, &Side)| {
            let threshold = self.number(&side.threshold, 0.0, capacity)?;
            side.margin.map_or(Some(threshold), |margin| margin.undo(threshold))
        };
        let edges: Vec<f64> = rules.iter().flat_map(|rule| rule.sides()).filter_map(edge).collect();
        let round = edges.iter().flat_map(|edge| [edge.floor() + 1.0, edge.ceil() - 1.0, *edge]);
        let near = [1e-2, 1e-9].into_iter().flat_map(|part| {
            edges.iter().flat_map(move |edge| [1.0, -1.0].map(|sign| edge + sign * part * edge.abs().max(part)))
        });
        round.chain(near).chain([0.0]).map(|value| value.clamp(self.domain.0, self.domain.1)).collect()
    }

    /// Whether `holds` may be true of some value and capacity. It may, unless the search covers them all.
    fn is_possible(&self, rules: &[&Rule], holds: impl Fn(f64, u32) -> bool) -> bool {
        let sides = || rules.iter().flat_map(|rule| rule.sides()).map(|(_, side)| side);
        let uses =
            |name| sides().any(|side| side.when.iter().chain([&side.threshold]).any(|formula| formula.uses(name)));
        let has_limits = self.target.is_some_and(|target| target.min.constant.and(target.max.constant).is_some());
        let has_gaps = self.limits.1 - self.limits.0 > DENSE;
        let picks_capacities = sides().any(|side| side.when.as_ref().is_some_and(|when| when.uses("capacity")));
        uses("value")
            || (uses("capacity") && !has_limits)
            || (has_gaps && picks_capacities)
            || self.capacities.iter().any(|&at| self.values(rules, at).into_iter().any(|value| holds(value, at)))
    }

    fn can_meet(&self, rule: &Rule, side: &Side) -> bool {
        self.is_possible(&[rule], |value, capacity| self.meets(side, value, capacity) != Some(false))
    }

    /// Whether some value meets every `reduce` of these rules, and no `add`.
    fn can_reduce(&self, rules: &[&Rule]) -> bool {
        self.is_possible(rules, |value, capacity| {
            let mut sides = rules.iter().flat_map(|rule| rule.sides());
            sides.all(|(direction, side)| self.meets(side, value, capacity) != Some(direction == Direction::Add))
        })
    }

    fn never_met(&self, report: &Report) {
        for &rule in &self.rules {
            for (direction, side) in rule.sides() {
                let help = if !self.can_meet(rule, side) {
                    self.why_never(rule, side)
                } else if direction == Direction::Reduce && !self.can_reduce(&[rule]) {
                    "every value that meets it also meets `add`, which wins".into()
                } else {
                    continue;
                };
                let message = format!("the `{direction}` of rule `{}` can never be met", rule.common.name);
                report.add(Diagnostic::warning(&rule.common.span, message).help(help));
            }
        }
    }

    fn why_never(&self, rule: &Rule, side: &Side) -> String {
        let margin = side.margin.map(|margin| format!(" {margin}")).unwrap_or_default();
        let mut parts = vec![format!("it needs value{margin} {} {}", side.operator.symbol(true), side.threshold)];
        parts.extend(side.when.as_ref().map(|when| format!("and `{when}`")));
        parts.extend(match self.domain {
            (0.0, 1.0) => Some(format!("while {} is from 0 to 1", self.set[rule.reading])),
            (0.0, _) => Some(format!("while {} is never negative", self.set[rule.reading])),
            _ => None,
        });
        let (min, max) = self.limits;
        parts.extend(
            side.formulas().any(|f| f.uses("capacity")).then(|| format!("with a capacity from {min} to {max}")),
        );
        parts.join(", ")
    }

    fn blocking(&self, report: &Report) {
        let sound: Vec<&Rule> =
            self.rules.iter().copied().take(MOST_PAIRED).filter(|rule| self.can_reduce(&[rule])).collect();
        let pairs = sound.iter().enumerate().flat_map(|(index, &a)| sound[index + 1..].iter().map(move |&b| [a, b]));
        for [a, b] in pairs.filter(|pair| pair.iter().any(|rule| rule.reduce.is_some()) && !self.can_reduce(pair)) {
            let (first, second, reading) = (&a.common.name, &b.common.name, &self.set[a.reading]);
            let message = format!("rules `{first}` and `{second}` block each other, so their target never reduces");
            let help =
                format!("that takes a value of {reading} that meets every `reduce` and no `add`, and there is none");
            report.add(Diagnostic::warning(&a.common.span, message).related(&b.common.span, "the other").help(help));
        }
    }

    /// Where the votes take a capacity, and the rule that has the say. None if it stays, or that cannot be told.
    fn step(&self, value: f64, capacity: u32) -> Option<(u32, &'a Rule)> {
        let (mut adds, mut reduces, mut agreed) = (Vec::new(), Vec::new(), true);
        for &rule in &self.rules {
            for (direction, side) in rule.sides() {
                let is_met = self.meets(side, value, capacity)?;
                agreed &= is_met == (direction == Direction::Reduce);
                if is_met {
                    let step = number::round_up(self.number(&side.step, value, capacity)?) as u32;
                    (if direction == Direction::Add { &mut adds } else { &mut reduces }).push((step, rule));
                }
            }
        }
        let (to, rule) = match adds.into_iter().max_by_key(|&(step, _)| step) {
            Some((step, rule)) => (capacity.saturating_add(step), rule),
            None => {
                let (step, rule) = reduces.into_iter().min_by_key(|&(step, _)| step).filter(|_| agreed)?;
                (capacity.saturating_sub(step), rule)
            }
        };
        Some((to.clamp(self.limits.0, self.limits.1), rule)).filter(|&(to, _)| to != capacity)
    }

    /// The moves, from and to, that a steady value repeats for ever.
    fn cycle(&self, value: f64, mut capacity: u32) -> Option<Vec<(u32, u32, &'a Rule)>> {
        let mut moves = Vec::new();
        while moves.len() < LONGEST_CYCLE {
            let (to, rule) = self.step(value, capacity)?;
            moves.push((capacity, to, rule));
            if let Some(start) = moves.iter().position(|&(from, ..)| from == to) {
                return Some(moves.split_off(start));
            }
            capacity = to;
        }
        None
    }

    fn flapping(&self, report: &Report) {
        let is_two_sided = Direction::BOTH.iter().all(|&side| self.rules.iter().any(|rule| rule.side(side).is_some()));
        if !is_two_sided || self.capacities.len() < 2 || self.rules.len() > MOST_PAIRED {
            return;
        }
        // A load is not negative, whatever the metric could be.
        let loads = |capacity| self.values(&self.rules, capacity).into_iter().filter(|&value| value >= 0.0);
        let mut starts =
            self.capacities.iter().flat_map(|&capacity| loads(capacity).map(move |value| (value, capacity)));
        let Some((value, moves)) = starts.find_map(|(value, capacity)| Some((value, self.cycle(value, capacity)?)))
        else {
            return;
        };
        let describe = |&(from, to, rule): &(u32, u32, &Rule)| {
            let direction = if to > from { Direction::Add } else { Direction::Reduce };
            let side = rule.side(direction)?;
            let (value, threshold) =
                (Short(side.with_margin(value)), Short(self.number(&side.threshold, value, from)?));
            let (name, symbol) = (&rule.common.name, side.operator.symbol(true));
            Some(format!(
                "at capacity {from}, `{name}` meets `{direction}` ({value} {symbol} {threshold}) and goes to {to}\n"
            ))
        };
        let rule = &moves[0].2.common;
        let message =
            format!("rule `{}` flaps: at a steady value of {} it adds and reduces for ever", rule.name, Short(value));
        let help = moves.iter().filter_map(describe).collect::<String>()
            + "let `reduce` ask whether the smaller capacity would do, as in `(capacity - 1) * …`, or take smaller steps";
        report.add(Diagnostic::warning(&rule.span, message).help(help));
    }
}

/// The least and the most that a rule's reading can be.
fn domain(set: &PolicySet, rule: &Rule) -> (f64, f64) {
    let (reading, any) = (&set[rule.reading], (f64::MIN, f64::MAX));
    let (metric, aggregation) =
        (&set[reading.metric], reading.aggregate.as_ref().map(|aggregate| aggregate.aggregation));
    let is_ratio =
        SYSTEM_METRICS[..2].contains(&&*metric.name) && !metric.is_defined && aggregation != Some(Aggregation::Sum);
    match &reading.function {
        _ if aggregation == Some(Aggregation::Count) => (0.0, f64::MAX),
        Function::Custom(..) => any,
        Function::Builtin(Synthesis::Count | Synthesis::Increase | Synthesis::Rate) => (0.0, f64::MAX),
        Function::Builtin(synthesis) if is_ratio && *synthesis != Synthesis::Sum => (0.0, 1.0),
        Function::Builtin(_) if matches!(metric.kind, MetricKind::Builtin(_)) => (0.0, f64::MAX),
        Function::Builtin(_) => any,
    }
}
