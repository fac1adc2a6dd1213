//! How an instance of a rule stands to its thresholds.

use std::fmt;

use super::{lacking, need, with_terms};
use crate::number::Short;
use crate::policy::{Direction, Rule, Side};
use crate::rules::{Instance, Outcome, Working};

/// A side's arithmetic, such as `19 +2 = 21 > 20, 4 of 4`.
fn comparison(side: &Side, instance: &Instance, direction: Direction) -> String {
    let state = instance.side(direction);
    let Some((value, threshold)) = instance.number().zip(state.threshold()) else { return "unknown".into() };
    let compared = side.with_margin(value);
    let symbol = side.operator.symbol(side.operator.holds(compared, threshold));
    let arithmetic = fmt::from_fn(|f| {
        write!(f, "{}", Short(value))?;
        if let Some(margin) = side.margin {
            write!(f, " {margin} = {}", Short(compared))?;
        }
        write!(f, " {symbol} {}", Short(threshold))?;
        if side.threshold.text().is_some() {
            write!(f, " {}", with_terms(&side.threshold, instance.terms(direction)))?;
        }
        if state.is_met() {
            write!(f, ", {} of {}", state.counted.min(side.frequency), side.frequency)?;
        }
        Ok(())
    });
    arithmetic.to_string()
}

/// How a step that is an expression was worked out, to follow the comparison.
fn step_working(side: &Side, instance: &Instance, direction: Direction) -> String {
    let Some(Working { unrounded, terms }) = instance.working(direction) else { return String::new() };
    let (step, exact) = (instance.step, Short(*unrounded).to_string());
    let from = if exact == step.to_string() { String::new() } else { format!(", from {exact}") };
    format!(" with a step of {step}{from} {}", with_terms(&side.step, terms))
}

/// Why a rule without a target makes a request.
pub fn request(side: &Side, instance: &Instance, direction: Direction) -> String {
    let working = step_working(side, instance, direction);
    let comparison = comparison(side, instance, direction);
    if working.is_empty() { comparison } else { format!("{comparison},{working}") }
}

/// How a side stands, to follow its name or its rule's: "is due (9.5 < 10, 5 of 5)".
pub(super) fn standing(side: &Side, instance: &Instance, direction: Direction) -> String {
    let state = instance.side(direction);
    let numbers = comparison(side, instance, direction);
    match state.outcome {
        Outcome::Absent | Outcome::Pending => "has not been evaluated since it was edited".into(),
        Outcome::Blind => match instance.why_no_value() {
            Some(why) => lacking(why),
            None => format!("does not count ({numbers}) while add is unknown"),
        },
        Outcome::Unknown => instance.why_unknown(direction).map_or("is unknown".into(), lacking),
        Outcome::Missed => format!("is not met ({numbers})"),
        Outcome::Gated => format!(
            "is not met ({numbers}, but `{}` is false)",
            side.when.iter().map(ToString::to_string).collect::<String>()
        ),
        Outcome::Partial => format!("does not count ({numbers}) on partial data"),
        Outcome::Conflict => format!("does not count ({numbers}): it conflicts with add, which is met too"),
        Outcome::Met if state.counted < side.frequency && !instance.fresh => {
            format!("is met ({numbers}) and waits for a new sample")
        }
        Outcome::Met if state.counted < side.frequency => format!("is met ({numbers}) and not yet due"),
        Outcome::Met if instance.step == 0 && instance.working(direction).is_none() => {
            format!("is due ({numbers}) with a step of 0")
        }
        Outcome::Met => format!("is due ({numbers}){}", step_working(side, instance, direction)),
    }
}

/// A sentence on an instance's value, one on each side or some on its need, and one on when it will be whole.
pub fn explain_instance(rule: &Rule, instance: &Instance) -> Vec<String> {
    let mut sentences = match (&instance.value(), instance.partial()) {
        (Err(why), _) if why.is_idle() => vec![format!("It is idle: {why}.")],
        (Err(why), _) => vec![format!("The value {}.", lacking(why))],
        (Ok(value), None) => vec![format!("The value is {}.", Short(value.number))],
        (Ok(value), Some(partial)) => {
            let what = if value.from.partial.is_some() { "and partial" } else { "and a side reads a partial value" };
            vec![format!("The value is {}, {what}: {}.", Short(value.number), partial.lack)]
        }
    };
    if instance.number().is_some() {
        sentences.extend(rule.track.iter().flat_map(|track| need::sentences(track, instance)));
        for (direction, side) in rule.sides() {
            sentences.push(format!("{direction} {}.", standing(side, instance, direction)));
        }
    }
    if let Some(partial) = instance.lack() {
        sentences.push(format!("It is partial until {}.", partial.lack.remedy()));
    }
    sentences
}
