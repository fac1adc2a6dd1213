//! The outcome in sentences, for the terminal and the report alike.

use super::choice::{Choice, Verdict};
use super::goal::{Goal, Origin};
use super::ranking::{Better, Edge};
use super::search::LeftOut;
use super::trial::{Parts, Score};
use crate::number::{Short, compare};
use crate::offline::Measure;
use crate::time::Duration;

/// What was tried, on what, and to which end.
pub fn preamble(choice: &Choice) -> Vec<String> {
    let (count, Parts { earlier, later }) = (choice.search.settings.len(), choice.trials.parts);
    let settings = if count == 1 { "setting" } else { "settings" };
    let mut lines = vec![
        format!("Tried {count} {settings} beside the present one."),
        format!("The choice is made from {} to {}, and checked from then to {}.", earlier.from, earlier.to, later.to),
    ];
    for (name, goal, _) in each_target(choice, &choice.trials.present().earlier.0) {
        let origin = match goal.origin {
            Origin::Flag => "",
            Origin::Rule => ", as its rule says",
            Origin::Present => ", as the present policy did",
        };
        let (part, when) = (Measure::Part(goal.part), timeliness(goal));
        lines.push(format!("Target {name} is to serve {part} of its demand{when}{origin}."));
        if let Some((_, Origin::Present)) = goal.wait {
            lines.push("That is as fast as under the present policy. A longer --wait may cost less.".into());
        }
    }
    lines
}

fn each_target<'s>(choice: &'s Choice, scores: &'s [Score]) -> impl Iterator<Item = (&'s str, Goal, &'s Score)> {
    let names = choice.search.targets.iter().map(|&target| choice.search.target_name(target));
    names.zip(&choice.trials.goals).zip(scores).map(|((name, &goal), score)| (name, goal, score))
}

pub fn conclusions(choice: &Choice) -> Vec<String> {
    let setting = choice.search.grid.describe(choice.best.setting);
    let mut lines = match choice.verdict {
        Verdict::Change => vec![format!("The cheapest setting that meets the goal is {setting}.")],
        Verdict::KeepPresent => vec!["The present policy is already the cheapest that meets the goal.".into()],
        Verdict::NoneMeetsGoal => vec![format!("No setting meets the goal. The nearest is {setting}.")],
    };
    // Without a demand, the costs only tell at which size each setting stood still.
    let is_later_known = [choice.trials.present(), choice.best].iter().all(|trial| trial.later.served().is_some());
    if choice.verdict == Verdict::Change && is_later_known {
        lines.push(saving(choice));
    }
    match choice.verdict {
        Verdict::Change | Verdict::KeepPresent => lines.extend(later_service(choice)),
        Verdict::NoneMeetsGoal => lines.extend(misses(choice, &choice.best.earlier.0, "On the earlier part")),
    }
    if choice.verdict == Verdict::NoneMeetsGoal && choice.trials.goals.iter().any(|goal| goal.wait.is_some()) {
        lines.push("If work may wait for longer, say so with --wait.".into());
    }
    for Edge { variation, value, better } in &choice.edges {
        let name = &variation.name;
        lines.push(match better {
            Better::Higher => format!("{name}={value} is the highest value tried. A higher one may do better."),
            Better::Lower => format!("{name}={value} is the lowest value tried. A lower one may do better."),
            Better::Towards(next) => {
                format!("{name}={next} misses the goal. A value between {value} and {next} may cost less.")
            }
        });
    }
    if choice.verdict == Verdict::Change {
        lines.extend(changed_models(choice));
    }
    lines
}

fn saving(choice: &Choice) -> String {
    let (old, new) = (choice.trials.present().later.cost(), choice.best.later.cost());
    let difference = match Short((1e3 * (new - old).abs() / old).round() / 10.0) {
        _ if compare(new, old).is_eq() => "the same as".into(),
        _ if old == 0.0 => "more than".into(),
        percent if new < old => format!("{percent}% less than"),
        percent => format!("{percent}% more than"),
    };
    let missed =
        if choice.trials.meets_goals(&choice.trials.present().later) { "" } else { ", which misses the goal there" };
    format!("On the later part it costs {difference} the present policy{missed}.")
}

fn later_service(choice: &Choice) -> Vec<String> {
    let later = &choice.best.later;
    if !choice.trials.meets_goals(later) {
        return misses(choice, &later.0, "On the later part");
    }
    let known = later.0.iter().map(|score| score.service.known).fold(1.0, f64::min);
    if known < 1.0 {
        let known = Measure::Part(known);
        return vec![format!("It meets the goal on the later part too, in the {known} of it whose demand is known.")];
    }
    vec!["It meets the goal on the later part too.".into()]
}

fn misses(choice: &Choice, scores: &[Score], when: &str) -> Vec<String> {
    let missed = each_target(choice, scores).filter(|(_, goal, score)| !goal.is_met_by(score.served));
    let sentence = |(name, goal, score): (&str, Goal, &Score)| match score.served.map(Measure::Part) {
        Some(served) => {
            let (part, timeliness) = (Measure::Part(goal.part), timeliness(goal));
            format!("{when} it misses the goal: target {name} serves {served}{timeliness}, not {part}.")
        }
        None => {
            let known = Measure::Part(score.service.known);
            format!("{when} it cannot be checked: the demand of target {name} is known for {known} of the time.")
        }
    };
    missed.map(sentence).collect()
}

fn changed_models(choice: &Choice) -> Vec<String> {
    let Ok(chosen) = choice.search.grid.compile(choice.best.setting) else { return Vec::new() };
    let sentence = |&target: &usize| {
        let what = choice.search.grid.present.model_difference(target, &chosen, target)?;
        Some(format!(
            "This also changes the {what} of the model of target {}. All settings were judged by the present \
             one, so a replay after the edit gives other figures.",
            choice.search.target_name(target)
        ))
    };
    choice.search.targets.iter().filter_map(sentence).collect()
}

pub fn warnings(choice: &Choice) -> Vec<String> {
    let (mut warnings, present) = (choice.trials.warnings.clone(), choice.trials.present());
    for ((name, _, earlier), later) in each_target(choice, &present.earlier.0).zip(&present.later.0) {
        let unknown = earlier.service.time_unknown + later.service.time_unknown;
        if unknown > Duration::ZERO {
            let waits = if earlier.service.queueing.is_some() { " and waits do not grow" } else { "" };
            warnings.push(format!(
                "the demand of target {name} is unknown for {unknown}, in which a shortage may be missed{waits}"
            ));
        }
    }
    let mut failures = choice.trials.all.iter().filter_map(|trial| Some((trial.setting, trial.failure.as_ref()?)));
    if let Some((first, why)) = failures.next() {
        let (count, first) = (1 + failures.count(), choice.search.grid.describe(first));
        warnings.push(format!("a script failed under {count} of the settings. The first is {first}: {why}"));
    }
    for &target in &choice.search.bystanders {
        warnings.push(format!("target {} changes too, and is not measured", choice.search.target_name(target)));
    }
    if let Some(LeftOut { count, first, reason }) = &choice.search.left_out {
        warnings.push(format!("left out {count} of the settings. The first is {first}: {reason}"));
    }
    warnings
}

fn timeliness(goal: Goal) -> String {
    match goal.wait {
        None => String::new(),
        Some((Duration::ZERO, _)) => " at once".into(),
        Some((wait, _)) => format!(" within {wait}"),
    }
}
