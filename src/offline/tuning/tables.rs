//! The outcome in tables, each with its heads as the first row.

use std::collections::BTreeSet;

use super::choice::{Choice, Verdict};
use super::goal::Goal;
use super::grid::Candidate;
use super::trial::{Score, Scores, Trial};
use crate::offline::Measure;
use crate::time::Duration;

/// Of the frontier, spread over its length. Those around the best come on top.
const SPREAD_ROWS: usize = 8;
const NEIGHBOURS: usize = 2;

pub type Rows = Vec<Vec<String>>;

/// What the best trial is called, if it is not the present one.
pub(super) fn title_of_best(choice: &Choice) -> &'static str {
    match choice.verdict {
        Verdict::Change | Verdict::KeepPresent => "chosen",
        Verdict::NoneMeetsGoal => "nearest",
    }
}

/// Some of the frontier, with the best and the present setting, from the cheapest.
pub fn trade_off(choice: &Choice) -> Rows {
    let frontier = &choice.frontier;
    let cheaper = frontier.iter().filter(|trial| trial.earlier.cost() < choice.best.earlier.cost()).count();
    let stride = frontier.len().div_ceil(SPREAD_ROWS);
    let is_shown =
        |row: usize| row.is_multiple_of(stride) || row + 1 == frontier.len() || row.abs_diff(cheaper) <= NEIGHBOURS;
    let mut shown: Vec<&Trial> = (0..frontier.len()).filter(|&row| is_shown(row)).map(|row| frontier[row]).collect();
    for trial in [choice.best, choice.trials.present()] {
        if shown.iter().all(|other| other.setting != trial.setting) {
            shown.push(trial);
        }
    }
    shown.sort_by(|a, b| a.earlier.cost().total_cmp(&b.earlier.cost()));
    let names = choice.search.grid.variations.iter().map(|variation| &*variation.name);
    let served = head_of_service(choice);
    let figures = ["CAPACITY-HOURS", &served, "CHANGES", "LATER HOURS", &format!("LATER {served}")];
    let heads = [""].into_iter().chain(names).chain(figures).map(String::from).collect();
    [heads].into_iter().chain(shown.into_iter().map(|trial| row(choice, trial))).collect()
}

fn row(choice: &Choice, Trial { setting, earlier, later, .. }: &Trial) -> Vec<String> {
    let mark = match setting {
        Candidate::Present => "present",
        Candidate::Varied(_) if *setting == choice.best.setting => title_of_best(choice),
        Candidate::Varied(_) => "",
    };
    let values = choice.search.grid.values(*setting).map(|(_, value)| value.unwrap_or("-"));
    let cost = |scores: &Scores| Measure::Amount(scores.cost()).to_string();
    let served = |scores: &Scores| Measure::cell(scores.served().map(Measure::Part));
    let figures = [cost(earlier), served(earlier), earlier.changes().to_string(), cost(later), served(later)];
    let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    [mark].into_iter().chain(values).map(one_line).chain(figures).collect()
}

/// Each target's figures on the later part, under the present setting and the best.
pub fn later_part(choice: &Choice) -> Rows {
    let mut trials = vec![("PRESENT".to_string(), choice.trials.present())];
    if choice.best.setting != Candidate::Present {
        trials.push((title_of_best(choice).to_uppercase(), choice.best));
    }
    let titles = trials.iter().map(|(title, _)| title.clone());
    let mut table = vec![["LATER PART".into(), String::new()].into_iter().chain(titles).collect()];
    for (position, &target) in choice.search.targets.iter().enumerate() {
        let goal = choice.trials.goals[position];
        let columns: Vec<_> = trials.iter().map(|(_, trial)| trial.later.0[position].figures(goal)).collect();
        for (row, (name, _)) in columns[0].iter().enumerate() {
            let first = if row == 0 { format!("target {}", choice.search.target_name(target)) } else { String::new() };
            let of = |column: &Vec<(String, Measure)>| {
                Measure::cell(column.iter().find(|own| own.0 == *name).map(|own| own.1))
            };
            table.push([first, name.clone()].into_iter().chain(columns.iter().map(of)).collect());
        }
    }
    table
}

/// The head of the column that is held against the goal, which with a backlog is not all that was served.
fn head_of_service(choice: &Choice) -> String {
    let waits: BTreeSet<_> = choice.trials.goals.iter().map(|goal| goal.wait.map(|(wait, _)| wait)).collect();
    match Vec::from_iter(waits)[..] {
        [None] => "SERVED".into(),
        [Some(Duration::ZERO)] => "AT ONCE".into(),
        [Some(wait)] => format!("WITHIN {wait}"),
        _ => "IN TIME".into(),
    }
}

impl Score {
    pub(super) fn figures(&self, goal: Goal) -> Vec<(String, Measure)> {
        let mut figures: Vec<_> =
            self.service.all_figures().into_iter().map(|(name, figure)| (name.into(), figure)).collect();
        if let Some(served) = self.served.filter(|_| goal.longest_wait() > Duration::ZERO) {
            figures.push((format!("served within {}", goal.longest_wait()), Measure::Part(served)));
        }
        figures
    }
}
