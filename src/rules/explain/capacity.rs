//! Why a capacity moved, or what holds it.

use super::instance::standing;
use super::{lacking, need};
use crate::evidence::Unknown;
use crate::policy::{Direction, PolicySet, Rule, Target, Workload};
use crate::rules::capacity;
use crate::rules::{ByPosition, Capacity, Cause, Drift, Hold, Instance, Limit, Objection, RuleState, Verdict, Voter};

/// Where the votes on a capacity can be looked up.
struct Votes<'a> {
    policies: &'a PolicySet,
    states: &'a ByPosition<RuleState>,
}

impl Votes<'_> {
    fn find(&self, voter: &Voter) -> Option<(&Rule, &RuleState, Option<&Instance>)> {
        let index = self.policies.rules.binary_search_by(|rule| rule.common.name.cmp(&voter.rule)).ok()?;
        let state = &*self.states[index];
        let instance = voter.labels.as_ref().and_then(|labels| state.instances.get(labels));
        Some((&self.policies.rules[index], state, instance))
    }

    /// What a voter has to say about one direction.
    fn describe_vote(&self, voter: &Voter, direction: Direction) -> String {
        let name = format!("{}{}", voter.rule, voter.labels.clone().unwrap_or_default());
        let Some((rule, state, instance)) = self.find(voter) else { return format!("{name} is gone") };
        let Some(instance) = instance else {
            return match (&state.vacancy, state.ticked) {
                (Some(vacancy), _) => format!("{name} {}", lacking(vacancy)),
                (None, Some(_)) => format!("{name} is unknown: it has no series with these labels"),
                (None, None) => format!("{name} has not had its first tick"),
            };
        };
        let frequency = rule.frequency(direction);
        let state = instance.side(direction);
        // A side that is met says more than whatever data the instance lacks.
        let is_met = frequency.is_some() && state.is_met();
        if !is_met {
            if let Some(partial) = instance.lack() {
                return format!("{name} is partial: {}", partial.lack);
            }
            if let Some(why) = instance.why_unjudged() {
                return format!("{name} {}", lacking(why));
            }
        }
        let standing = match (rule.side(direction), &rule.track) {
            (Some(side), _) => standing(side, instance, direction),
            (None, Some(track)) => need::standing(track, instance, direction),
            (None, None) => return format!("{name} has not been evaluated since it was edited"),
        };
        let is_due = is_met && Some(state.counted) >= frequency;
        if is_due || rule.track.is_some() {
            format!("{name} {standing}")
        } else {
            format!("{direction} of {name} {standing}")
        }
    }

    fn objection(&self, capacity: &Capacity) -> Option<String> {
        let (objection, voter) = capacity.ballot.objection.as_ref()?;
        let direction = if *objection == Objection::NotDue { Direction::Reduce } else { Direction::Add };
        Some(self.describe_vote(voter, direction))
    }

    fn request(&self, capacity: &Capacity, direction: Direction) -> Option<String> {
        winner(capacity, direction).map(|(_, voter)| self.describe_vote(voter, direction))
    }

    /// What has to happen before the rules can bring a capacity down, if data is missing.
    fn end_of_objection(&self, target: &Target, capacity: &Capacity) -> Option<String> {
        let can_reduce = target.rules.iter().any(|&rule| self.policies.rules[rule].can_reduce());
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
    states: &ByPosition<RuleState>,
    target: &Target,
    capacity: &Capacity,
) -> (String, String) {
    let end = match capacity.verdict {
        Verdict::Steady => Votes { policies, states }.end_of_objection(target, capacity),
        Verdict::Held(direction, hold) => end_of_hold(hold, direction, target, capacity),
        Verdict::Unstarted | Verdict::Moved { .. } => None,
    };
    let why = why(policies, states, target, capacity);
    let sentences = match end {
        Some(end) => format!("{why}. {end}"),
        None => format!("{why}."),
    };
    (outcome(capacity), sentences)
}

fn outcome(capacity: &Capacity) -> String {
    if let Some((event, from, to)) = capacity.verdict.event() {
        return format!("{event} from {from} to {to}");
    }
    match capacity.verdict {
        Verdict::Held(direction, _) => format!("no {direction}"),
        Verdict::Steady if capacity.ballot.reduce.is_some() => "no reduce".into(),
        Verdict::Steady | Verdict::Unstarted | Verdict::Moved { .. } => "no change".into(),
    }
}

/// The rule that lacks data, and so keeps a capacity from coming down.
pub fn what_holds_it(policies: &PolicySet, states: &ByPosition<RuleState>, capacity: &Capacity) -> Option<String> {
    let lacks_data = matches!(capacity.ballot.gravest(), Some(Objection::Partial | Objection::Unknown));
    Votes { policies, states }.objection(capacity).filter(|_| lacks_data)
}

/// None if nothing is asked of it, or if it goes by a pause or a size that was set.
pub fn why_it_moves_or_waits(
    policies: &PolicySet,
    states: &ByPosition<RuleState>,
    target: &Target,
    capacity: &Capacity,
) -> Option<String> {
    let is_asked = match capacity.verdict {
        Verdict::Unstarted => false,
        Verdict::Held(_, Hold::Paused | Hold::Pinned) | Verdict::Moved { cause: Cause::Pin, .. } => false,
        Verdict::Steady => capacity.ballot.reduce.is_some(),
        Verdict::Held(..) | Verdict::Moved { .. } => true,
    };
    is_asked.then(|| why(policies, states, target, capacity))
}

/// What is wrong with a capacity itself, whatever its rules say.
pub fn what_is_amiss(capacity: &Capacity) -> Option<String> {
    if capacity.is_abandoned && capacity.blind_since.is_some() {
        return Some("its series are gone, and it is above its min".into());
    }
    drift(capacity)
}

pub fn drift(capacity: &Capacity) -> Option<String> {
    let (seen, desired) = (capacity.observed?, capacity.desired()?);
    Some(match capacity.drift? {
        Drift::Shortfall { since, .. } => format!("only {seen} of {desired} are running, and too few since {since}"),
        Drift::Surplus { since } => format!("{seen} are running, and more than it asked for since {since}"),
    })
}

pub fn adoption(policies: &PolicySet, target: &Target, to: u32) -> String {
    match target.current {
        Some(current) => format!("{} says {to}, which is more than it asked for", policies[current].selector),
        None if matches!(target.workload, Some(Workload::Pool(_))) => format!("an edit gave its pool {to} slots"),
        None => format!("someone else set it to {to}"),
    }
}

pub fn why(policies: &PolicySet, states: &ByPosition<RuleState>, target: &Target, capacity: &Capacity) -> String {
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
                Cause::Pin => Some(format!("it was set to {to} by hand")),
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
    match direction {
        Direction::Add => {
            let min = capacity.min.value?;
            (from < min).then(|| format!("{from} is below the min of {min}"))
        }
        Direction::Reduce => {
            if let Some(max) = capacity.ceiling()
                && from > max
            {
                return Some(format!("{from} is above the max of {max}"));
            }
            let min = capacity.min.value?;
            target.rules.is_empty().then(|| format!("it has no rules and follows its min, which is {min} now"))
        }
    }
}

/// Why a change is not the one that was asked for, if it is not.
fn adjustment(target: &Target, capacity: &Capacity, (from, to): (u32, u32), cause: Cause) -> String {
    let direction = capacity::direction(from, to);
    let asked = match cause {
        Cause::Votes => winner(capacity, direction).map(|(step, _)| *step),
        Cause::Pin => None,
        Cause::Fallback => target.fallback.map(|fallback| fallback.capacity.saturating_sub(from)),
        Cause::Limit | Cause::Schedule => capacity.min.value.filter(|&min| min > from).map(|min| min - from),
    };
    let Some(step) = asked else { return String::new() };
    let moved = from.abs_diff(to);
    let (_, limit) = limit_behind(Hold::AtLimit, direction, capacity);
    if let Some(max_step) =
        target.max_step.as_ref().filter(|_| cause == Cause::Votes && step > moved && limit.value != Some(to))
    {
        return format!("; a step of {step} would pass its max_step of {}", max_step.in_words(direction));
    }
    match direction {
        Direction::Add if step < moved => format!("; {to} are running already"),
        Direction::Add if step > moved => format!("; a step of {step} would pass the max of {to}"),
        Direction::Reduce if step > moved => format!("; a step of {step} would pass the min of {to}"),
        Direction::Add | Direction::Reduce => String::new(),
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
        Hold::Pinned => "it is held at a size that was set by hand".into(),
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
        Hold::MaxStep => {
            let max_step = target.max_step.as_ref().map(|max_step| max_step.in_words(direction)).unwrap_or_default();
            format!("its max_step of {max_step} allows no more")
        }
        Hold::BeyondMax => format!("{seen} are running, which is more than its max"),
    }
}

/// None where the reason for the hold says so already.
fn end_of_hold(hold: Hold, direction: Direction, target: &Target, capacity: &Capacity) -> Option<String> {
    let (name, limit) = limit_behind(hold, direction, capacity);
    let until = |why: &Option<Unknown>, what: &str| {
        if let Some(Unknown::Partial(partial)) = why {
            return format!("It waits until {}.", partial.lack.remedy());
        }
        format!("It waits until {what} is known.")
    };
    match hold {
        Hold::Paused | Hold::Pinned => Some(format!("`trimtab resume {}` lets it go on.", target.common.name)),
        Hold::SwitchedOff => Some("It goes on once someone sets it above 0.".into()),
        Hold::UnknownLimit | Hold::PartialLimit => Some(until(&limit.unknown, &format!("its {name}"))),
        Hold::Unobserved => Some(until(&capacity.unobserved, "its real capacity")),
        Hold::Standby
        | Hold::AtLimit
        | Hold::BeyondMax
        | Hold::MaxStep
        | Hold::Cooldown { .. }
        | Hold::Settling { .. }
        | Hold::Surplus { .. } => None,
    }
}
