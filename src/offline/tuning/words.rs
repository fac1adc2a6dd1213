//! The outcome in sentences, for the terminal and the report alike.

use super::choice::{Choice, Edge, Verdict};
use super::goal::{Goal, Origin};
use super::search::LeftOut;
use super::trial::{Parts, Score};
use crate::number::{Short, compare};
use crate::offline::Measure;
use crate::time::Duration;

impl Choice<'_> {
    /// What was tried, on what, and to which end.
    pub fn preamble(&self) -> Vec<String> {
        let (count, Parts { earlier, later }) = (self.search.settings.len(), self.trials.parts);
        let settings = if count == 1 { "setting" } else { "settings" };
        let mut lines = vec![
            format!("Tried {count} {settings} beside the present one."),
            format!(
                "The choice is made from {} to {}, and checked from then to {}.",
                earlier.from, earlier.to, later.to
            ),
        ];
        for (name, goal, _) in self.each_target(&self.present().earlier.0) {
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

    fn each_target<'s>(&'s self, scores: &'s [Score]) -> impl Iterator<Item = (&'s str, Goal, &'s Score)> {
        let names = self.search.targets.iter().map(|&target| self.search.target_name(target));
        names.zip(&self.trials.goals).zip(scores).map(|((name, &goal), score)| (name, goal, score))
    }

    pub fn conclusions(&self) -> Vec<String> {
        let setting = self.search.grid.describe(self.best.setting);
        let mut lines = match self.verdict() {
            Verdict::Change => vec![format!("The cheapest setting that meets the goal is {setting}."), self.saving()],
            Verdict::KeepPresent => vec!["The present policy is already the cheapest that meets the goal.".into()],
            Verdict::NoneMeetsGoal => vec![format!("No setting meets the goal. The nearest is {setting}.")],
        };
        match self.verdict() {
            Verdict::Change | Verdict::KeepPresent => lines.extend(self.later_service()),
            Verdict::NoneMeetsGoal => lines.extend(self.misses(&self.best.earlier.0, "On the earlier part")),
        }
        if self.verdict() == Verdict::NoneMeetsGoal && self.trials.goals.iter().any(|goal| goal.wait.is_some()) {
            lines.push("If work may wait for longer, say so with --wait.".into());
        }
        for Edge { variation, value, is_highest } in self.edges() {
            let (end, beyond) = if is_highest { ("highest", "higher") } else { ("lowest", "lower") };
            lines.push(format!("{}={value} is the {end} value tried. A {beyond} one may do better.", variation.name));
        }
        if self.verdict() == Verdict::Change {
            lines.extend(self.changed_models());
        }
        lines
    }

    fn saving(&self) -> String {
        let (old, new) = (self.present().later.cost(), self.best.later.cost());
        let difference = match Short((1e3 * (new - old).abs() / old).round() / 10.0) {
            _ if compare(new, old).is_eq() => "the same as".into(),
            _ if old == 0.0 => "more than".into(),
            percent if new < old => format!("{percent}% less than"),
            percent => format!("{percent}% more than"),
        };
        let missed = if self.meets(&self.present().later) { "" } else { ", which misses the goal there" };
        format!("On the later part it costs {difference} the present policy{missed}.")
    }

    fn later_service(&self) -> Vec<String> {
        let later = &self.best.later;
        if !self.meets(later) {
            return self.misses(&later.0, "On the later part");
        }
        let known = later.0.iter().map(|score| score.service.known).fold(1.0, f64::min);
        if known < 1.0 {
            let known = Measure::Part(known);
            return vec![format!(
                "It meets the goal on the later part too, in the {known} of it whose demand is known."
            )];
        }
        vec!["It meets the goal on the later part too.".into()]
    }

    fn misses(&self, scores: &[Score], when: &str) -> Vec<String> {
        let missed = self.each_target(scores).filter(|(_, goal, score)| !goal.is_met_by(score.served));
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

    fn changed_models(&self) -> Vec<String> {
        let Ok(chosen) = self.search.grid.compile(self.best.setting) else { return Vec::new() };
        let sentence = |&target: &usize| {
            let what = self.search.grid.present.model_difference(target, &chosen, target)?;
            Some(format!(
                "This also changes the {what} of the model of target {}. All settings were judged by the present \
                 one, so a replay after the edit gives other figures.",
                self.search.target_name(target)
            ))
        };
        self.search.targets.iter().filter_map(sentence).collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        let (mut warnings, present) = (self.trials.warnings.clone(), self.present());
        for ((name, _, earlier), later) in self.each_target(&present.earlier.0).zip(&present.later.0) {
            let unknown = earlier.service.time_unknown + later.service.time_unknown;
            if unknown > Duration::ZERO {
                warnings.push(format!(
                    "the demand of target {name} is unknown for {unknown}, in which a shortage may be missed"
                ));
            }
        }
        let mut failures = self.trials.all.iter().filter_map(|trial| Some((trial.setting, trial.failure.as_ref()?)));
        if let Some((first, why)) = failures.next() {
            let (count, first) = (1 + failures.count(), self.search.grid.describe(first));
            warnings.push(format!("a script failed under {count} of the settings. The first is {first}: {why}"));
        }
        for &target in &self.search.bystanders {
            warnings.push(format!("target {} changes too, and is not measured", self.search.target_name(target)));
        }
        if let Some(LeftOut { count, first, reason }) = &self.search.left_out {
            warnings.push(format!("left out {count} of the settings. The first is {first}: {reason}"));
        }
        warnings
    }
}

fn timeliness(goal: Goal) -> String {
    match goal.wait {
        None => String::new(),
        Some((Duration::ZERO, _)) => " at once".into(),
        Some((wait, _)) => format!(" within {wait}"),
    }
}
