//! How an instance of a tracking rule came to its need.

use super::{lacking, with_terms};
use crate::forecast::{Plan, Stage};
use crate::number::Short;
use crate::policy::{Direction, Method, Track};
use crate::rules::{Basis, HeldNeed, HoldCause, Instance, Need, Outcome};
use crate::time::Duration;

const WEEK: Duration = Duration::hours(7 * 24);

/// Such as `260 / 25 = 10.4, so it needs 11`.
fn arithmetic(track: &Track, need: &Need, value: f64) -> String {
    let Need { units, capacity, .. } = *need;
    let mut amount = Short(need.amount).to_string();
    if track.amount.text().is_some() {
        amount += &format!(" {}", with_terms(&track.amount, &need.terms));
    }
    let load = need.load(value);
    let sum = match need.basis {
        Basis::Outdated => {
            return format!("{} is from before the last change, so it waits for a new sample", Short(value));
        }
        Basis::Each => format!("{} / {amount} = {}", Short(value), Short(load)),
        Basis::Average { serving: 0 } => format!("with none serving, {} / {amount} = {}", Short(value), Short(load)),
        Basis::Average { serving } => format!("{serving} serving × {} / {amount} = {}", Short(value), Short(load)),
        Basis::Forecast { plan: Plan { forecast, headroom, .. }, .. } => {
            let [forecast, headroom, load] = [forecast, headroom, load].map(rough);
            format!("at a demand of {}, (forecast {forecast} + headroom {headroom}) / {amount} ≈ {load}", Short(value))
        }
    };
    let beyond = f64::from(units) - load;
    let conclusion = match (need.basis, track.damping()) {
        _ if (0.0..1.0).contains(&beyond) || units == u32::MAX => format!("so it needs {units}"),
        (Basis::Average { serving }, _) if units == capacity && serving < capacity => {
            format!("and {} of its {capacity} have yet to serve", capacity - serving)
        }
        (_, Some(damping)) if units == capacity => {
            format!("which is within {}% of {capacity}", Short(damping.tolerance * 100.0))
        }
        (_, Some(_)) => format!("so it needs {units}"),
        (_, None) if beyond < 0.0 => {
            format!("so it needs {units}, since the little that is over is not worth a change")
        }
        (_, None) => format!("but it keeps {units} until the demand has stayed this low for a while"),
    };
    format!("{sum}, {conclusion}")
}

/// A forecast is not good to more digits than these.
fn rough(number: f64) -> Short {
    Short(format!("{number:.3e}").parse().unwrap_or(number))
}

/// Its arithmetic, and what holds it.
fn working(track: &Track, instance: &Instance) -> Option<String> {
    let (need, value) = (instance.need()?, instance.number()?);
    let arithmetic = arithmetic(track, need, value);
    let Some(HeldNeed { units, until, cause }) = need.held else { return Some(arithmetic) };
    let (hold, units) = (track.hold(), units.min(need.capacity));
    let cause = match cause {
        HoldCause::NoNewSample => return Some(format!("{arithmetic}; it keeps {units} until a new sample comes")),
        HoldCause::Needed => String::new(),
        HoldCause::Unknown => format!(", since the need was not known up to {}", until - hold),
        HoldCause::Added => format!(", since the capacity was raised at {}", until - hold),
    };
    Some(format!("{arithmetic}; its hold of {hold} keeps {units} until {until}{cause}"))
}

/// To follow the rule's name: "is due (260 / 25 = 10.4, so it needs 11)".
pub(super) fn standing(track: &Track, instance: &Instance, direction: Direction) -> String {
    let Some(working) = working(track, instance) else {
        return instance.why_unjudged().map_or("has not been evaluated since it was edited".into(), lacking);
    };
    match instance.side(direction).outcome {
        Outcome::Met => format!("is due ({working})"),
        Outcome::Partial => format!("does not count ({working}) on partial data"),
        Outcome::Absent
        | Outcome::Pending
        | Outcome::Blind
        | Outcome::Unknown
        | Outcome::Missed
        | Outcome::Gated
        | Outcome::Conflict => format!("does not ask to {direction} ({working})"),
    }
}

/// What follows the sentence on an instance's value.
pub(super) fn sentences(track: &Track, instance: &Instance) -> Vec<String> {
    let Some((need, working)) = instance.need().zip(working(track, instance)) else {
        return vec![format!("Its need {}.", standing(track, instance, Direction::Add))];
    };
    let mut sentences = vec![format!("The capacity is {}; {working}.", need.capacity)];
    if let (Basis::Forecast { plan, learnt_for }, Method::Serve(goal)) = (need.basis, track.method) {
        sentences.extend(of_plan(plan, learnt_for.roughly(), goal));
    }
    sentences
}

fn of_plan(plan: Plan, learnt_for: Duration, goal: f64) -> Vec<String> {
    let goal = Short(goal * 100.0);
    let stage = match plan.stage {
        Stage::Cautious => format!("It has learnt for only {learnt_for}, so its headroom is still cautious."),
        Stage::Steady => {
            format!("The headroom is what its errors call for to serve {goal}%, after {learnt_for} of learning.")
        }
        Stage::Dormant => "There has been no demand for unusually long, so it keeps no headroom.".into(),
        Stage::Surge => "Demand is above what it foresaw, so it follows the surge.".into(),
    };
    // Rounded down, so that a miss never reads as 100%.
    let served = plan.served.map(|served| Short((served * 1e5).floor() / 1e3));
    let demand = if learnt_for < WEEK { "the demand so far" } else { "the last week's demand" };
    let service =
        served.map(|served| format!("What it asked for has served {served}% of {demand}, for a goal of {goal}%."));
    [stage].into_iter().chain(service).collect()
}
