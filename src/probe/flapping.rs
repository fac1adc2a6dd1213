//! Finds a steady value at which rules add and reduce for ever.

use super::MOST_PAIRED;
use super::trial::{Situation, Trial};
use crate::diagnostic::Diagnostic;
use crate::number::Short;
use crate::policy::{Direction, Rule};

const LONGEST_CYCLE: usize = 32;

/// A change of capacity, and the rule that had the say.
struct Move<'a> {
    from: Situation,
    to: u32,
    direction: Direction,
    rule: &'a Rule,
}

pub fn find(trial: &Trial) -> Option<Diagnostic> {
    let has_side = |direction| trial.rules.iter().any(|rule| rule.side(direction).is_some());
    if !Direction::BOTH.into_iter().all(has_side) || trial.capacities.len() < 2 || trial.rules.len() > MOST_PAIRED {
        return None;
    }
    // A load is not negative, whatever the metric could be.
    let moves = trial.situations(&trial.rules).filter(|at| at.value >= 0.0).find_map(|start| cycle(trial, start))?;
    let Move { from, rule, .. } = moves.first()?;
    let message = format!(
        "rule `{}` flaps: at a steady value of {} it adds and reduces for ever",
        rule.common.name,
        Short(from.value)
    );
    let mut help: String = moves.iter().filter_map(|step| describe(trial, step)).collect();
    help += "let `reduce` ask whether the smaller capacity would do, as in `(capacity - 1) * …`, or take smaller steps";
    Some(Diagnostic::warning(&rule.common.span, message).help(help))
}

/// The moves that repeat for ever, if the capacity does not come to rest.
fn cycle<'a>(trial: &Trial<'a>, mut at: Situation) -> Option<Vec<Move<'a>>> {
    let mut moves = Vec::new();
    while moves.len() < LONGEST_CYCLE {
        let next = next_move(trial, at)?;
        at.capacity = next.to;
        moves.push(next);
        if let Some(start) = moves.iter().position(|earlier| earlier.from.capacity == at.capacity) {
            return Some(moves.split_off(start));
        }
    }
    None
}

/// None if the capacity stays, or if that cannot be told.
fn next_move<'a>(trial: &Trial<'a>, from: Situation) -> Option<Move<'a>> {
    let ballot = trial.ballot(from)?;
    let (direction, step) = ballot.wish()?;
    let (wanted, (_, voter)) = match direction {
        Direction::Add => (from.capacity.saturating_add(step), ballot.add?),
        Direction::Reduce => (from.capacity.saturating_sub(step), ballot.reduce?),
    };
    let to = wanted.clamp(*trial.limits.start(), *trial.limits.end());
    if to == from.capacity {
        return None;
    }
    let rule = trial.rules.iter().find(|rule| rule.common.name == voter.rule)?;
    Some(Move { from, to, direction, rule })
}

fn describe(trial: &Trial, &Move { from, to, direction, rule }: &Move) -> Option<String> {
    let side = rule.side(direction)?;
    let value = Short(side.with_margin(from.value));
    let threshold = Short(trial.number(&side.threshold, from)?);
    let comparison = format!("{value} {} {threshold}", side.operator.symbol(true));
    Some(format!(
        "at capacity {}, `{}` meets `{direction}` ({comparison}) and goes to {to}\n",
        from.capacity, rule.common.name
    ))
}
