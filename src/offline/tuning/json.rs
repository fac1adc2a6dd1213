//! The outcome for programs.

use serde_json::{Map, Value, json};

use super::choice::Choice;
use super::trial::{Scores, Trial};
use crate::offline::Range;

impl Choice<'_> {
    pub fn json(&self, diff: Option<&str>) -> Value {
        let range = |Range { from, to }| json!({"from": from, "to": to});
        let goals = self.trials.goals.iter().map(|goal| match goal.wait {
            Some((wait, origin)) => {
                json!({"serve": goal.part, "from": goal.origin, "wait": wait.as_seconds(), "wait_from": origin})
            }
            None => json!({"serve": goal.part, "from": goal.origin}),
        });
        let edges: Vec<_> = self.edges().iter().map(|edge| &edge.variation.name).collect();
        json!({
            "verdict": self.verdict(),
            "earlier": range(self.trials.parts.earlier),
            "later": range(self.trials.parts.later),
            "goals": self.by_target(goals),
            "present": self.in_detail(self.present()),
            "best": self.in_detail(self.best),
            "at_edge": edges,
            "diff": diff,
            "frontier": Value::from_iter(self.frontier().into_iter().map(|trial| self.in_brief(trial))),
            "settings": Value::from_iter(self.trials.all[1..].iter().map(|trial| self.in_brief(trial))),
            "left_out": self.search.left_out,
        })
    }

    fn by_target(&self, values: impl Iterator<Item = Value>) -> Value {
        self.search.targets.iter().map(|&target| self.search.target_name(target)).zip(values).collect()
    }

    fn in_brief(&self, trial: &Trial) -> Value {
        let values: Value = self.search.grid.values(trial.setting).map(|(own, value)| (&*own.name, value)).collect();
        let part = |scores: &Scores| {
            json!({
                "capacity_hours": scores.cost(),
                "served": scores.served(),
                "changes": scores.changes(),
                "meets_goal": self.meets(scores),
            })
        };
        json!({"values": values, "earlier": part(&trial.earlier), "later": part(&trial.later)})
    }

    /// With each target's figures, under the names that a comparison gives them.
    fn in_detail(&self, trial: &Trial) -> Value {
        let mut all = self.in_brief(trial);
        for (part, scores) in [("earlier", &trial.earlier), ("later", &trial.later)] {
            let figures = scores.0.iter().zip(&self.trials.goals).map(|(score, &goal)| {
                Map::from_iter(score.figures(goal).into_iter().map(|(name, figure)| (name, json!(figure)))).into()
            });
            all[part]["targets"] = self.by_target(figures);
        }
        all
    }
}
