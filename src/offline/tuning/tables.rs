//! The outcome in tables, each with its heads as the first row.

use super::choice::{Choice, Verdict};
use super::grid::Setting;
use super::trial::{Score, Scores, Trial};
use crate::offline::Measure;
use crate::time::Duration;

/// Of the frontier, spread over its length. Those around the best come on top.
const SPREAD_ROWS: usize = 8;
const NEIGHBOURS: usize = 2;

pub type Table = Vec<Vec<String>>;

impl Choice<'_> {
    /// What the best trial is called, if it is not the present one.
    pub(super) fn title_of_best(&self) -> &'static str {
        match self.verdict() {
            Verdict::Change | Verdict::KeepPresent => "chosen",
            Verdict::NoneMeetsGoal => "nearest",
        }
    }

    /// Some of the frontier, with the best and the present setting, from the cheapest.
    pub fn trade_off(&self) -> Table {
        let frontier = self.frontier();
        let cheaper = frontier.iter().filter(|trial| trial.earlier.cost() < self.best.earlier.cost()).count();
        let stride = frontier.len().div_ceil(SPREAD_ROWS);
        let is_shown =
            |row: usize| row.is_multiple_of(stride) || row + 1 == frontier.len() || row.abs_diff(cheaper) <= NEIGHBOURS;
        let mut shown: Vec<&Trial> =
            (0..frontier.len()).filter(|&row| is_shown(row)).map(|row| frontier[row]).collect();
        for trial in [self.best, self.present()] {
            if shown.iter().all(|other| other.setting != trial.setting) {
                shown.push(trial);
            }
        }
        shown.sort_by(|a, b| a.earlier.cost().total_cmp(&b.earlier.cost()));
        let names = self.search.grid.variations.iter().map(|variation| &*variation.name);
        let figures = ["CAPACITY-HOURS", "SERVED", "CHANGES", "LATER HOURS", "LATER SERVED"];
        let heads = [""].into_iter().chain(names).chain(figures).map(String::from).collect();
        [heads].into_iter().chain(shown.into_iter().map(|trial| self.row(trial))).collect()
    }

    fn row(&self, Trial { setting, earlier, later }: &Trial) -> Vec<String> {
        let mark = match setting {
            Setting::Present => "present",
            Setting::Varied(_) if *setting == self.best.setting => self.title_of_best(),
            Setting::Varied(_) => "",
        };
        let values = self.search.grid.values(*setting).map(|(_, value)| value.unwrap_or("-"));
        let cost = |scores: &Scores| Measure::Amount(scores.cost()).to_string();
        let served = |scores: &Scores| cell(scores.served().map(Measure::Part));
        let figures = [cost(earlier), served(earlier), earlier.changes().to_string(), cost(later), served(later)];
        let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
        [mark].into_iter().chain(values).map(one_line).chain(figures).collect()
    }

    /// Each target's figures on the later part, under the present setting and the best.
    pub fn later_part(&self) -> Table {
        let mut trials = vec![("PRESENT".to_string(), self.present())];
        if self.best.setting != Setting::Present {
            trials.push((self.title_of_best().to_uppercase(), self.best));
        }
        let titles = trials.iter().map(|(title, _)| title.clone());
        let mut table = vec![["LATER PART".into(), String::new()].into_iter().chain(titles).collect()];
        for (position, &target) in self.search.targets.iter().enumerate() {
            let columns: Vec<_> = trials.iter().map(|(_, trial)| self.figures(&trial.later.0[position])).collect();
            for (row, (name, _)) in columns[0].iter().enumerate() {
                let first =
                    if row == 0 { format!("target {}", self.search.target_name(target)) } else { String::new() };
                let of =
                    |column: &Vec<(String, Measure)>| cell(column.iter().find(|own| own.0 == *name).map(|own| own.1));
                table.push([first, name.clone()].into_iter().chain(columns.iter().map(of)).collect());
            }
        }
        table
    }

    pub(super) fn figures(&self, Score { service, served }: &Score) -> Vec<(String, Measure)> {
        let mut figures = vec![("capacity-hours".into(), Measure::Amount(service.capacity_hours))];
        figures.extend(service.figures().into_iter().map(|(name, figure)| (name.into(), figure)));
        if let Some(served) = served.filter(|_| service.queueing.is_some() && self.trials.wait > Duration::ZERO) {
            figures.push((format!("served within {}", self.trials.wait), Measure::Part(served)));
        }
        figures.push(("changes".into(), Measure::Amount(service.changes as f64)));
        figures
    }
}

fn cell(figure: Option<Measure>) -> String {
    figure.map_or("-".into(), |figure| figure.to_string())
}
