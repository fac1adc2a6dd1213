//! Finds sides that can never be met, and rules that keep each other from ever reducing.

use super::MOST_PAIRED;
use super::trial::{Domain, Trial};
use crate::diagnostic::Diagnostic;
use crate::policy::{Direction, Rule, Side};

pub fn never_met(trial: &Trial) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for &rule in &trial.rules {
        for (direction, side) in rule.sides() {
            let help = if !may_be_met(trial, rule, side) {
                what_it_needs(trial, rule, side)
            } else if direction == Direction::Reduce && !may_reduce(trial, &[rule]) {
                "every value that meets it also meets `add`, which wins".into()
            } else {
                continue;
            };
            let message = format!("the `{direction}` of rule `{}` can never be met", rule.common.name);
            warnings.push(Diagnostic::warning(&rule.common.span, message).help(help));
        }
    }
    warnings
}

pub fn blocking(trial: &Trial) -> Vec<Diagnostic> {
    // A rule that blocks a reduce all by itself is not the fault of a pair.
    let sound: Vec<&Rule> =
        trial.rules.iter().copied().take(MOST_PAIRED).filter(|rule| may_reduce(trial, &[rule])).collect();
    let mut warnings = Vec::new();
    for (position, &first) in sound.iter().enumerate() {
        for &second in &sound[position + 1..] {
            let one_reduces = first.reduce.is_some() || second.reduce.is_some();
            if one_reduces && !may_reduce(trial, &[first, second]) {
                warnings.push(blocked_pair(trial, first, second));
            }
        }
    }
    warnings
}

fn may_be_met(trial: &Trial, rule: &Rule, side: &Side) -> bool {
    let rules = &[rule];
    !trial.is_exhaustive(rules) || trial.situations(rules).any(|at| trial.meets(side, at) != Some(false))
}

fn may_reduce(trial: &Trial, rules: &[&Rule]) -> bool {
    !trial.is_exhaustive(rules) || trial.situations(rules).any(|at| trial.may_agree_to_reduce(rules, at))
}

fn what_it_needs(trial: &Trial, rule: &Rule, side: &Side) -> String {
    let mut words = format!("it needs {}", side.comparison(true));
    if let Some(when) = &side.when {
        words += &format!(", and `{when}`");
    }
    let reading = &trial.set[rule.reading];
    match trial.domain {
        Domain::Ratio => words += &format!(", while {reading} is from 0 to 1"),
        Domain::NotNegative => words += &format!(", while {reading} is never negative"),
        Domain::Any => {}
    }
    if side.formulas().any(|formula| formula.uses("capacity")) {
        words += &format!(", with a capacity from {} to {}", trial.limits.start(), trial.limits.end());
    }
    words
}

fn blocked_pair(trial: &Trial, first: &Rule, second: &Rule) -> Diagnostic {
    let reading = &trial.set[first.reading];
    let (first, second) = (&first.common, &second.common);
    let message =
        format!("rules `{}` and `{}` block each other, so their target never reduces", first.name, second.name);
    let help = format!("that takes a value of {reading} that meets every `reduce` and no `add`, and there is none");
    Diagnostic::warning(&first.span, message).related(&second.span, "the other").help(help)
}
