//! The outcome in sentences, for the terminal and the report alike.

use super::bearing::moved_measure;
use super::choice::{Choice, Edge, Goal, Origin, Verdict};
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
        for (name, goal, score) in self.each_target(&self.present().earlier.0) {
            let origin = match goal.origin {
                Origin::Flag => "",
                Origin::Rule => ", as its rule says",
                Origin::Present => ", as the present policy did",
            };
            let (part, when) = (Measure::Part(goal.part), self.timeliness(score));
            lines.push(format!("Target {name} is to serve {part} of its demand{when}{origin}."));
        }
        lines
    }

    fn each_target<'s>(&'s self, scores: &'s [Score]) -> impl Iterator<Item = (&'s str, Goal, &'s Score)> {
        let names = self.search.targets.iter().map(|&target| self.search.target_name(target));
        names.zip(&self.goals).zip(scores).map(|((name, &goal), score)| (name, goal, score))
    }

    fn timeliness(&self, score: &Score) -> String {
        match (score.service.queueing, self.trials.wait) {
            (None, _) => String::new(),
            (Some(_), Duration::ZERO) => " at once".into(),
            (Some(_), wait) => format!(" within {wait}"),
        }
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
        for Edge { variation, value, is_highest } in self.edges() {
            let (end, beyond) = if is_highest { ("highest", "higher") } else { ("lowest", "lower") };
            lines.push(format!("{}={value} is the {end} value tried. A {beyond} one may do better.", variation.name));
        }
        if self.verdict() == Verdict::Change {
            lines.extend(self.moved_measures());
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
        if self.meets(&self.best.later) {
            return vec!["It meets the goal on the later part too.".into()];
        }
        self.misses(&self.best.later.0, "On the later part")
    }

    fn misses(&self, scores: &[Score], when: &str) -> Vec<String> {
        let missed = self.each_target(scores).filter(|(_, goal, score)| !goal.is_met_by(score.served));
        let sentence = |(name, goal, score): (&str, Goal, &Score)| match score.served.map(Measure::Part) {
            Some(served) => {
                let (goal, timeliness) = (Measure::Part(goal.part), self.timeliness(score));
                format!("{when} it misses the goal: target {name} serves {served}{timeliness}, not {goal}.")
            }
            None => format!("{when} it cannot be checked: the demand of target {name} is unknown throughout."),
        };
        missed.map(sentence).collect()
    }

    fn moved_measures(&self) -> Vec<String> {
        let Ok(chosen) = self.search.grid.compile(self.best.setting) else { return Vec::new() };
        let sentence = |&target: &usize| {
            let what = moved_measure(&self.search.grid.present, &chosen, target)?;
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
                warnings
                    .push(format!("the demand of target {name} is unknown for {unknown}, which counts only as cost"));
            }
        }
        if self.trials.wait > Duration::ZERO && present.earlier.0.iter().all(|own| own.service.queueing.is_none()) {
            warnings.push("--wait has no effect, since no model has a `backlog`".into());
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
