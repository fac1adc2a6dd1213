//! Why, and why not, in plain words with the numbers.

use std::sync::Arc;

use super::ballot::{Objection, Voter};
use super::capacity::{self, Cause, Limit};
use super::{Capacity, Hold, Instance, Outcome, RuleState, Verdict};
use crate::number::Short;
use crate::policy::{Direction, Formula, PolicySet, Rule, Side, Target};

/// The names in an expression with their numbers: `cpu = 95`.
pub(super) fn terms(formula: &Formula, terms: &[Option<f64>]) -> Vec<String> {
    formula
        .mentions()
        .iter()
        .zip(terms)
        .filter_map(|(mention, term)| Some(format!("{} = {}", mention.name, Short((*term)?))))
        .collect()
}

/// A side's arithmetic, such as `19 +2 = 21 > 20, 4 of 4`.
pub(super) fn comparison(side: &Side, instance: &Instance, direction: Direction) -> String {
    let state = instance.side(direction);
    let (Ok(value), Some(threshold)) = (&instance.value, state.threshold) else { return "unknown".into() };
    let compared = side.with_margin(value.number);
    let mut text = Short(value.number).to_string();
    if let Some(margin) = side.margin {
        text += format!(" {margin} = {}", Short(compared)).as_str();
    }
    text +=
        format!(" {} {}", side.operator.symbol(side.operator.holds(compared, threshold)), Short(threshold)).as_str();
    if side.threshold.text().is_some() {
        let source = side.threshold.to_string();
        let terms = if side.threshold.mentions().iter().any(|mention| mention.name == source) {
            Vec::new()
        } else {
            terms(&side.threshold, &state.terms)
        };
        text += format!(" [{}]", [vec![source], terms].concat().join(", ")).as_str();
    }
    if state.is_met() {
        text += format!(", {} of {}", state.counted.min(side.frequency), side.frequency).as_str();
    }
    text
}

/// How a side stands, to follow its name or its rule's: "is due (9.5 < 10, 5 of 5)".
fn standing(side: &Side, instance: &Instance, direction: Direction) -> String {
    let (state, numbers) = (instance.side(direction), comparison(side, instance, direction));
    match &state.outcome {
        Outcome::Absent | Outcome::Pending => "has not been evaluated since it was edited".into(),
        Outcome::Blind => match &instance.value {
            Err(unknown) => format!("is unknown: {unknown}"),
            Ok(_) => format!("does not count ({numbers}) while add is unknown"),
        },
        Outcome::Unknown(unknown) => format!("is unknown: {unknown}"),
        Outcome::Missed => format!("is not met ({numbers})"),
        Outcome::Gated => format!(
            "is not met ({numbers}, but `{}` is false)",
            side.when.iter().map(ToString::to_string).collect::<String>()
        ),
        Outcome::Partial(partial) => format!("does not count ({numbers}) on a partial value: {partial}"),
        Outcome::Conflict => format!("does not count ({numbers}): it conflicts with add, which is met too"),
        Outcome::Met { .. } if state.counted < side.frequency && !instance.fresh => {
            format!("is met ({numbers}) and waits for a new sample")
        }
        Outcome::Met { .. } if state.counted < side.frequency => format!("is met ({numbers}) and not yet due"),
        Outcome::Met { step: 0 } => format!("is due ({numbers}) with a step of 0"),
        Outcome::Met { .. } => format!("is due ({numbers})"),
    }
}

/// A sentence on an instance's value, and one on each side.
pub fn explain_instance(rule: &Rule, instance: &Instance) -> Vec<String> {
    let value = match &instance.value {
        Ok(value) => value,
        Err(unknown) => return vec![format!("The value is unknown: {unknown}.")],
    };
    let partial = value.from.partial.map(|partial| format!(", and partial: {partial}")).unwrap_or_default();
    let sides = rule.sides().map(|(direction, side)| format!("{direction} {}.", standing(side, instance, direction)));
    std::iter::once(format!("The value is {}{partial}.", Short(value.number))).chain(sides).collect()
}

/// What a target did with a capacity on its last tick, and why: "no reduce. cpu is unknown: …".
pub fn explain_capacity(
    policies: &PolicySet,
    rules: &[Arc<RuleState>],
    target: &Target,
    capacity: &Capacity,
) -> (String, String) {
    let outcome = match (&capacity.verdict, capacity.verdict.event()) {
        (_, Some((event, from, to))) => format!("{event} from {from} to {to}"),
        (Verdict::Held(direction, _), _) => format!("no {direction}"),
        (Verdict::Steady, _) if capacity.ballot.reduce.is_some() => "no reduce".into(),
        _ => "no change".into(),
    };
    (outcome, why(policies, rules, target, capacity))
}

pub(super) fn why(policies: &PolicySet, rules: &[Arc<RuleState>], target: &Target, capacity: &Capacity) -> String {
    let ballot = &capacity.ballot;
    let says = |voter: &Voter, direction| testimony(policies, rules, voter, direction);
    let objection = ballot.objection.as_ref().map(|(objection, voter)| {
        says(voter, if *objection == Objection::NotDue { Direction::Reduce } else { Direction::Add })
    });
    let request = |direction| {
        let winner = if direction == Direction::Add { &ballot.add } else { &ballot.reduce };
        winner.as_ref().map(|(_, voter)| says(voter, direction))
    };
    let outside = |direction, from: u32| match direction {
        Direction::Add => {
            capacity.min.value.filter(|&min| from < min).map(|min| format!("{from} is below the min of {min}"))
        }
        Direction::Reduce => {
            capacity.ceiling().filter(|&max| from > max).map(|max| format!("{from} is above the max of {max}"))
        }
    };
    let blind = || {
        let since = capacity.blind_since.map(|since| format!(" since {since}")).unwrap_or_default();
        format!("all its rules have been unknown{since} ({})", objection.clone().unwrap_or_default())
    };
    match capacity.verdict {
        Verdict::Unstarted => {
            let reason = capacity.unobserved.as_ref().or(capacity.min.unknown.as_ref());
            reason
                .map_or("its capacity is not known yet".into(), |reason| format!("its capacity is not known: {reason}"))
        }
        Verdict::Moved { cause: Cause::Fallback, .. } => blind(),
        Verdict::Moved { from, to, cause } => {
            let direction = capacity::direction(from, to);
            if cause == Cause::Limit { outside(direction, from) } else { request(direction) }.unwrap_or_default()
        }
        Verdict::Held(direction, hold) => {
            let wish = capacity
                .acting()
                .and_then(|from| outside(direction, from))
                .or_else(|| request(direction))
                .unwrap_or_else(blind);
            format!("{wish}, but {}", held_by(hold, direction, target, capacity))
        }
        Verdict::Steady => match (request(Direction::Reduce), objection.clone()) {
            (Some(request), Some(objection)) => format!("{request}, but {objection}"),
            (request, objection) => request.or(objection).unwrap_or_else(|| "no rule asks for one".into()),
        },
    }
}

/// What a voter has to say about one direction.
fn testimony(policies: &PolicySet, rules: &[Arc<RuleState>], voter: &Voter, direction: Direction) -> String {
    let name = format!("{}{}", voter.rule, voter.labels.clone().unwrap_or_default());
    let Ok(index) = policies.rules.binary_search_by(|rule| rule.common.name.cmp(&voter.rule)) else {
        return format!("{name} is gone");
    };
    let (rule, state) = (&policies.rules[index], &rules[index]);
    let Some(instance) = voter.labels.as_ref().and_then(|labels| state.instances.get(labels)) else {
        return match (&state.vacancy, state.ticked) {
            (Some(vacancy), _) => format!("{name} is unknown: {vacancy}"),
            (None, Some(_)) => format!("{name} is unknown: it has no series with these labels"),
            (None, None) => format!("{name} has not had its first tick"),
        };
    };
    let meets = instance.side(direction).is_met();
    match (
        instance.why_unknown(),
        instance.partial(),
        rule.side(direction).filter(|_| meets || direction == Direction::Reduce),
    ) {
        (_, _, Some(side)) if instance.side(direction).counted >= side.frequency => {
            format!("{name} {}", standing(side, instance, direction))
        }
        (Some(unknown), ..) if !meets => format!("{name} is unknown: {unknown}"),
        (.., Some(side)) => format!("{direction} of {name} {}", standing(side, instance, direction)),
        (_, Some(partial), None) => format!("{name} is partial: {partial}"),
        (_, None, None) => format!("{name} has not been evaluated since it was edited"),
    }
}

fn held_by(hold: Hold, direction: Direction, target: &Target, capacity: &Capacity) -> String {
    let (name, Limit { value, unknown, .. }) =
        if direction == Direction::Add { ("max", &capacity.max) } else { ("min", &capacity.min) };
    let reason = |unknown: &Option<_>| unknown.iter().map(|unknown| format!(": {unknown}")).collect::<String>();
    match hold {
        Hold::Standby => "this replica is a standby".into(),
        Hold::Paused => "the target is paused".into(),
        Hold::SwitchedOff => "someone switched it off by setting it to 0".into(),
        Hold::AtLimit => format!("it is at its {name} of {}", value.unwrap_or_default()),
        Hold::UnknownLimit => format!("its {name} is unknown{}", reason(unknown)),
        Hold::PartialLimit => "its limits rest on a partial value".into(),
        Hold::Unobserved => format!("its real capacity is unknown{}", reason(&capacity.unobserved)),
        Hold::Cooldown { until } => {
            format!("the {direction} cooldown of {} lasts until {until}", target.cooldown(direction))
        }
        Hold::Settling { until } => {
            format!(
                "the last change has not arrived ({} seen); it waits until {until} at most",
                capacity.observed.unwrap_or_default()
            )
        }
    }
}
