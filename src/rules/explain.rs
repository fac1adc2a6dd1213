//! Why, and why not, in plain words with the numbers.

use std::sync::Arc;

use super::capacity::{self, Cause, Limit};
use super::{Capacity, Drift, Hold, Instance, Objection, Outcome, RuleState, Verdict, Voter, Working};
use crate::evidence::Unknown;
use crate::number::Short;
use crate::policy::{Direction, Formula, PolicySet, Rule, Side, Target, Workload};

/// The names in an expression with their numbers: `cpu = 95`.
pub(super) fn terms(formula: &Formula, terms: &[Option<f64>]) -> Vec<String> {
    formula
        .mentions()
        .iter()
        .zip(terms)
        .filter_map(|(mention, term)| Some(format!("{} = {}", mention.name, Short((*term)?))))
        .collect()
}

/// An expression with the numbers behind its names: `[capacity * 10, capacity = 2]`.
fn with_terms(formula: &Formula, numbers: &[Option<f64>]) -> String {
    let source = formula.to_string();
    let is_one_name = formula.mentions().iter().any(|mention| mention.name == source);
    let terms = if is_one_name { Vec::new() } else { terms(formula, numbers) };
    format!("[{}]", [vec![source], terms].concat().join(", "))
}

/// "is unknown: no series of cpu", or the same for what is idle or partial.
fn lacking(why: &Unknown) -> String {
    format!("is {}: {why}", why.grade())
}

/// For an alert or a watchdog, which `it` names.
pub(super) fn undecided(why: &Unknown, it: &str) -> String {
    match why {
        Unknown::Partial(partial) => {
            format!(
                "{it} is partial, and what is missing could change it: {why}. That lasts until {}",
                partial.lack.remedy()
            )
        }
        why if why.is_idle() => format!("{it} is idle, and stays as it was: {why}"),
        why => format!("{it} is unknown, and stays as it was: {why}"),
    }
}

/// A side's arithmetic, such as `19 +2 = 21 > 20, 4 of 4`.
fn comparison(side: &Side, instance: &Instance, direction: Direction) -> String {
    let state = instance.side(direction);
    let (Ok(value), Some(threshold)) = (&instance.value, state.threshold) else { return "unknown".into() };
    let compared = side.with_margin(value.number);
    let mut text = Short(value.number).to_string();
    if let Some(margin) = side.margin {
        text += &*format!(" {margin} = {}", Short(compared));
    }
    text += &*format!(" {} {}", side.operator.symbol(side.operator.holds(compared, threshold)), Short(threshold));
    if side.threshold.text().is_some() {
        text += &*format!(" {}", with_terms(&side.threshold, &state.terms));
    }
    if state.is_met() {
        text += &*format!(", {} of {}", state.counted.min(side.frequency), side.frequency);
    }
    text
}

/// How a step that is an expression was worked out, to follow the comparison.
fn step_working(side: &Side, outcome: &Outcome) -> String {
    let Outcome::Met { step, working: Some(working) } = outcome else { return String::new() };
    let Working { unrounded, terms } = &**working;
    let exact = Short(*unrounded).to_string();
    let from = if exact == step.to_string() { String::new() } else { format!(", from {exact}") };
    format!(" with a step of {step}{from} {}", with_terms(&side.step, terms))
}

/// Why a rule without a target makes a request.
pub(super) fn request(side: &Side, instance: &Instance, direction: Direction) -> String {
    let working = step_working(side, &instance.side(direction).outcome);
    comparison(side, instance, direction) + if working.is_empty() { "" } else { "," } + &*working
}

/// How a side stands, to follow its name or its rule's: "is due (9.5 < 10, 5 of 5)".
fn standing(side: &Side, instance: &Instance, direction: Direction) -> String {
    let (state, numbers) = (instance.side(direction), comparison(side, instance, direction));
    match &state.outcome {
        Outcome::Absent | Outcome::Pending => "has not been evaluated since it was edited".into(),
        Outcome::Blind => match &instance.value {
            Err(why) => lacking(why),
            Ok(_) => format!("does not count ({numbers}) while add is unknown"),
        },
        Outcome::Unknown(why) => lacking(why),
        Outcome::Missed => format!("is not met ({numbers})"),
        Outcome::Gated => format!(
            "is not met ({numbers}, but `{}` is false)",
            side.when.iter().map(ToString::to_string).collect::<String>()
        ),
        Outcome::Partial => format!("does not count ({numbers}) on partial data"),
        Outcome::Conflict => format!("does not count ({numbers}): it conflicts with add, which is met too"),
        Outcome::Met { .. } if state.counted < side.frequency && !instance.fresh => {
            format!("is met ({numbers}) and waits for a new sample")
        }
        Outcome::Met { .. } if state.counted < side.frequency => format!("is met ({numbers}) and not yet due"),
        Outcome::Met { step: 0, working: None } => format!("is due ({numbers}) with a step of 0"),
        met @ Outcome::Met { .. } => format!("is due ({numbers}){}", step_working(side, met)),
    }
}

/// A sentence on an instance's value, one on each side, and one on when it will be whole.
pub fn explain_instance(rule: &Rule, instance: &Instance) -> Vec<String> {
    let mut sentences = match (&instance.value, &instance.partial) {
        (Err(why), _) if why.is_idle() => vec![format!("It is idle: {why}.")],
        (Err(why), _) => vec![format!("The value {}.", lacking(why))],
        (Ok(value), None) => vec![format!("The value is {}.", Short(value.number))],
        (Ok(value), Some(partial)) => {
            let what = if value.from.partial.is_some() { "and partial" } else { "and a side reads a partial value" };
            vec![format!("The value is {}, {what}: {}.", Short(value.number), partial.lack)]
        }
    };
    if instance.value.is_ok() {
        let sides = rule.sides();
        sentences
            .extend(sides.map(|(direction, side)| format!("{direction} {}.", standing(side, instance, direction))));
    }
    sentences.extend(instance.lack().map(|partial| format!("It is partial until {}.", partial.lack.remedy())));
    sentences
}

/// Where the votes on a capacity can be looked up.
struct Votes<'a> {
    policies: &'a PolicySet,
    states: &'a [Arc<RuleState>],
}

impl Votes<'_> {
    fn find(&self, voter: &Voter) -> Option<(&Rule, &RuleState, Option<&Instance>)> {
        let index = self.policies.rules.binary_search_by(|rule| rule.common.name.cmp(&voter.rule)).ok()?;
        let state = &*self.states[index];
        Some((&self.policies.rules[index], state, voter.labels.as_ref().and_then(|labels| state.instances.get(labels))))
    }

    /// What a voter has to say about one direction.
    fn testimony(&self, voter: &Voter, direction: Direction) -> String {
        let name = format!("{}{}", voter.rule, voter.labels.clone().unwrap_or_default());
        let Some((rule, state, instance)) = self.find(voter) else { return format!("{name} is gone") };
        let Some(instance) = instance else {
            return match (&state.vacancy, state.ticked) {
                (Some(vacancy), _) => format!("{name} {}", lacking(vacancy)),
                (None, Some(_)) => format!("{name} is unknown: it has no series with these labels"),
                (None, None) => format!("{name} has not had its first tick"),
            };
        };
        let (side, own) = (rule.side(direction), instance.side(direction));
        match (side, instance.why_unjudged(), instance.lack()) {
            (Some(side), ..) if own.is_met() && own.counted >= side.frequency => {
                format!("{name} {}", standing(side, instance, direction))
            }
            (Some(side), ..) if own.is_met() => {
                format!("{direction} of {name} {}", standing(side, instance, direction))
            }
            (_, _, Some(partial)) => format!("{name} is partial: {}", partial.lack),
            (_, Some(why), _) => format!("{name} {}", lacking(why)),
            (Some(side), ..) => format!("{direction} of {name} {}", standing(side, instance, direction)),
            (None, ..) => format!("{name} has not been evaluated since it was edited"),
        }
    }

    fn objection(&self, capacity: &Capacity) -> Option<String> {
        let (objection, voter) = capacity.ballot.objection.as_ref()?;
        Some(self.testimony(voter, if *objection == Objection::NotDue { Direction::Reduce } else { Direction::Add }))
    }

    fn request(&self, capacity: &Capacity, direction: Direction) -> Option<String> {
        winner(capacity, direction).map(|(_, voter)| self.testimony(voter, direction))
    }

    /// What has to happen before the rules can bring a capacity down, if data is missing.
    fn end_of_objection(&self, target: &Target, capacity: &Capacity) -> Option<String> {
        let can_reduce = target.rules.iter().any(|&rule| self.policies.rules[rule].reduce.is_some());
        let (objection, voter) = capacity.ballot.objection.as_ref().filter(|_| can_reduce)?;
        let until = match (objection, self.find(voter).and_then(|(.., instance)| instance?.lack())) {
            (Objection::Partial, Some(partial)) => partial.lack.remedy(),
            (Objection::Partial | Objection::Unknown, _) => format!("{} has a value", voter.rule),
            (Objection::NotDue | Objection::MeetsAdd, _) => return None,
        };
        Some(format!("It cannot reduce until {until}."))
    }
}

fn winner(capacity: &Capacity, direction: Direction) -> Option<&(u32, Voter)> {
    match direction {
        Direction::Add => capacity.ballot.add.as_ref(),
        Direction::Reduce => capacity.ballot.reduce.as_ref(),
    }
}

/// What a target did with a capacity on its last tick, and in sentences why, and what would end a hold.
pub fn explain_capacity(
    policies: &PolicySet,
    states: &[Arc<RuleState>],
    target: &Target,
    capacity: &Capacity,
) -> (String, String) {
    let outcome = match (&capacity.verdict, capacity.verdict.event()) {
        (_, Some((event, from, to))) => format!("{event} from {from} to {to}"),
        (Verdict::Held(direction, _), _) => format!("no {direction}"),
        (Verdict::Steady, _) if capacity.ballot.reduce.is_some() => "no reduce".into(),
        _ => "no change".into(),
    };
    let end = match capacity.verdict {
        Verdict::Steady => Votes { policies, states }.end_of_objection(target, capacity),
        Verdict::Held(direction, hold) => end_of_hold(hold, direction, target, capacity),
        Verdict::Unstarted | Verdict::Moved { .. } => None,
    };
    let why = std::iter::once(why(policies, states, target, capacity) + ".").chain(end);
    (outcome, why.collect::<Vec<_>>().join(" "))
}

/// The rule that lacks data, and so keeps a capacity from coming down.
pub fn what_holds_it(policies: &PolicySet, states: &[Arc<RuleState>], capacity: &Capacity) -> Option<String> {
    let lacks_data = matches!(capacity.ballot.gravest(), Some(Objection::Partial | Objection::Unknown));
    Votes { policies, states }.objection(capacity).filter(|_| lacks_data)
}

/// What is wrong with a capacity itself, whatever its rules say.
pub fn what_is_amiss(capacity: &Capacity) -> Option<String> {
    if capacity.is_abandoned && capacity.blind_since.is_some() {
        return Some("its series are gone, and it is above its min".into());
    }
    drift(capacity)
}

pub(super) fn drift(capacity: &Capacity) -> Option<String> {
    let (seen, desired) = (capacity.observed?, capacity.desired()?);
    Some(match capacity.drift? {
        Drift::Shortfall { since, .. } => format!("only {seen} of {desired} are running, and too few since {since}"),
        Drift::Surplus { since } => format!("{seen} are running, and more than it asked for since {since}"),
    })
}

pub(super) fn adoption(policies: &PolicySet, target: &Target, to: u32) -> String {
    match target.current {
        Some(current) => format!("{} says {to}, which is more than it asked for", policies[current].selector),
        None if matches!(target.workload, Some(Workload::Pool(_))) => format!("an edit gave its pool {to} slots"),
        None => format!("someone else set it to {to}"),
    }
}

pub(super) fn why(policies: &PolicySet, states: &[Arc<RuleState>], target: &Target, capacity: &Capacity) -> String {
    let votes = Votes { policies, states };
    let blind = || {
        let since = capacity.blind_since.map(|since| format!(" since {since}")).unwrap_or_default();
        format!("all its rules have been unknown{since} ({})", votes.objection(capacity).unwrap_or_default())
    };
    match capacity.verdict {
        Verdict::Unstarted => match capacity.unobserved.as_ref().or(capacity.min.unknown.as_ref()) {
            Some(reason) => format!("its capacity is not known: {reason}"),
            None => "its capacity is not known yet".into(),
        },
        Verdict::Moved { from, to, cause } => {
            let direction = capacity::direction(from, to);
            let wish = match cause {
                Cause::Fallback => Some(blind()),
                Cause::Limit | Cause::Schedule => by_limits(target, capacity, direction, from),
                Cause::Votes => votes.request(capacity, direction),
            };
            wish.unwrap_or_default() + &*adjustment(target, capacity, (from, to), cause)
        }
        Verdict::Held(direction, hold) => {
            let by_limits = capacity.acting().and_then(|from| by_limits(target, capacity, direction, from));
            let wish = by_limits.or_else(|| votes.request(capacity, direction)).unwrap_or_else(blind);
            format!("{wish}, but {}", held_by(hold, direction, target, capacity))
        }
        Verdict::Steady => match (votes.request(capacity, Direction::Reduce), votes.objection(capacity)) {
            (Some(request), Some(objection)) => format!("{request}, but {objection}"),
            (request, objection) => request.or(objection).unwrap_or_else(|| "no rule asks for one".into()),
        },
    }
}

/// Why its limits move a capacity, if they do.
fn by_limits(target: &Target, capacity: &Capacity, direction: Direction, from: u32) -> Option<String> {
    match (direction, capacity.min.value, capacity.ceiling()) {
        (Direction::Add, Some(min), _) if from < min => Some(format!("{from} is below the min of {min}")),
        (Direction::Reduce, _, Some(max)) if from > max => Some(format!("{from} is above the max of {max}")),
        (Direction::Reduce, Some(min), _) if target.rules.is_empty() => {
            Some(format!("the min that held it at {from} has fallen to {min}"))
        }
        _ => None,
    }
}

/// Why a change is not the one that was asked for, if it is not.
fn adjustment(target: &Target, capacity: &Capacity, (from, to): (u32, u32), cause: Cause) -> String {
    let direction = capacity::direction(from, to);
    let asked = match cause {
        Cause::Votes => winner(capacity, direction).map(|(step, _)| *step),
        Cause::Fallback => target.fallback.map(|fallback| fallback.capacity.saturating_sub(from)),
        Cause::Limit | Cause::Schedule => capacity.min.value.filter(|&min| min > from).map(|min| min - from),
    };
    match (asked, direction) {
        (Some(step), Direction::Add) if step < to - from => format!("; {to} are running already"),
        (Some(step), Direction::Add) if step > to - from => format!("; a step of {step} would pass the max of {to}"),
        (Some(step), Direction::Reduce) if step > from - to => format!("; a step of {step} would pass the min of {to}"),
        _ => String::new(),
    }
}

/// The limit that holds a capacity, with its name.
fn limit_behind(hold: Hold, direction: Direction, capacity: &Capacity) -> (&'static str, &Limit) {
    let is_max = direction == Direction::Add || (hold == Hold::PartialLimit && !capacity.min.partial);
    if is_max { ("max", &capacity.max) } else { ("min", &capacity.min) }
}

fn held_by(hold: Hold, direction: Direction, target: &Target, capacity: &Capacity) -> String {
    let (name, Limit { value, unknown, .. }) = limit_behind(hold, direction, capacity);
    let reason = |unknown: &Option<_>| unknown.iter().map(|unknown| format!(": {unknown}")).collect::<String>();
    let seen = capacity.observed.unwrap_or_default();
    match hold {
        Hold::Standby => "this replica is a standby".into(),
        Hold::Paused => "the target is paused".into(),
        Hold::SwitchedOff => "someone switched it off by setting it to 0".into(),
        Hold::AtLimit => format!("it is at its {name} of {}", value.unwrap_or_default()),
        Hold::UnknownLimit => format!("its {name} is unknown{}", reason(unknown)),
        Hold::PartialLimit => format!("its {name} is partial{}", reason(unknown)),
        Hold::Unobserved => format!("its real capacity is unknown{}", reason(&capacity.unobserved)),
        Hold::Cooldown { until } => {
            format!("the {direction} cooldown of {} lasts until {until}", target.cooldown(direction))
        }
        Hold::Settling { until } => {
            format!("the last change has not arrived ({seen} seen); it waits until {until} at most")
        }
        Hold::Surplus { until } => {
            format!("{seen} are running, more than it asked for; it waits until they go, or adopts them at {until}")
        }
        Hold::BeyondMax => format!("{seen} are running, which is more than its max"),
    }
}

/// None where the reason for the hold says so already.
fn end_of_hold(hold: Hold, direction: Direction, target: &Target, capacity: &Capacity) -> Option<String> {
    let (name, limit) = limit_behind(hold, direction, capacity);
    let until = |why: &Option<Unknown>, what: &str| match why {
        Some(Unknown::Partial(partial)) => format!("It waits until {}.", partial.lack.remedy()),
        _ => format!("It waits until {what} is known."),
    };
    match hold {
        Hold::Paused => Some(format!("`trimtab resume {}` lets it go on.", target.common.name)),
        Hold::SwitchedOff => Some("It goes on once someone sets it above 0.".into()),
        Hold::UnknownLimit | Hold::PartialLimit => Some(until(&limit.unknown, &format!("its {name}"))),
        Hold::Unobserved => Some(until(&capacity.unobserved, "its real capacity")),
        Hold::Standby
        | Hold::AtLimit
        | Hold::BeyondMax
        | Hold::Cooldown { .. }
        | Hold::Settling { .. }
        | Hold::Surplus { .. } => None,
    }
}
