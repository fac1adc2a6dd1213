//! The outcome for programs.

use serde_json::{Map, Value, json};

use super::choice::Choice;
use super::ranking::Better;
use super::trial::{Scores, Trial};
use crate::offline::Range;

pub fn json(choice: &Choice, diff: Option<&str>) -> Value {
    let range = |Range { from, to }| json!({"from": from, "to": to});
    let goals = choice.trials.goals.iter().map(|goal| match goal.wait {
        Some((wait, origin)) => {
            json!({"serve": goal.part, "from": goal.origin, "wait": wait.as_seconds(), "wait_from": origin})
        }
        None => json!({"serve": goal.part, "from": goal.origin}),
    });
    let too_narrow = choice.edges.iter().filter(|edge| matches!(edge.better, Better::Higher | Better::Lower));
    let edges: Vec<_> = too_narrow.map(|edge| &edge.variation.name).collect();
    json!({
        "verdict": choice.verdict,
        "earlier": range(choice.trials.parts.earlier),
        "later": range(choice.trials.parts.later),
        "goals": by_target(choice, goals),
        "present": in_detail(choice, choice.trials.present()),
        "best": in_detail(choice, choice.best),
        "at_edge": edges,
        "diff": diff,
        "frontier": Value::from_iter(choice.frontier.iter().copied().map(|trial| in_brief(choice, trial))),
        "settings": Value::from_iter(choice.trials.all[1..].iter().map(|trial| in_brief(choice, trial))),
        "left_out": choice.search.left_out,
    })
}

fn by_target(choice: &Choice, values: impl Iterator<Item = Value>) -> Value {
    choice.search.targets.iter().map(|&target| choice.search.target_name(target)).zip(values).collect()
}

fn in_brief(choice: &Choice, trial: &Trial) -> Value {
    let values: Value = choice.search.grid.values(trial.setting).map(|(own, value)| (&*own.name, value)).collect();
    let part = |scores: &Scores| {
        json!({
            "capacity_hours": scores.cost(),
            "served": scores.served(),
            "changes": scores.changes(),
            "meets_goal": choice.trials.meets_goals(scores),
        })
    };
    json!({"values": values, "earlier": part(&trial.earlier), "later": part(&trial.later)})
}

/// With each target's figures, under the names that a comparison gives them.
fn in_detail(choice: &Choice, trial: &Trial) -> Value {
    let mut all = in_brief(choice, trial);
    for (part, scores) in [("earlier", &trial.earlier), ("later", &trial.later)] {
        let figures = scores.0.iter().zip(&choice.trials.goals).map(|(score, &goal)| {
            Map::from_iter(score.figures(goal).into_iter().map(|(name, figure)| (name, json!(figure)))).into()
        });
        all[part]["targets"] = by_target(choice, figures);
    }
    all
}
