//! The outcome of a search.

use std::sync::Arc;

use super::Search;
use super::grid::Candidate;
use super::ranking::{Edge, Ranking};
use super::trial::{Trial, Trials};
use crate::diagnostic::SourceFile;

pub struct Choice<'a> {
    pub search: &'a Search,
    pub trials: &'a Trials,
    pub verdict: Verdict,
    /// The cheapest that meets the goals, or else the one that comes nearest.
    pub best: &'a Trial,
    /// The trials that serve more than all cheaper ones, from the cheapest.
    pub frontier: Vec<&'a Trial>,
    pub edges: Vec<Edge<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Change,
    KeepPresent,
    NoneMeetsGoal,
}

impl<'a> Choice<'a> {
    pub fn new(search: &'a Search, trials: &'a Trials) -> Choice<'a> {
        let ranking = Ranking { grid: &search.grid, trials };
        let best = ranking.best();
        let verdict = match best.setting {
            _ if !trials.meets_goals(&best.earlier) => Verdict::NoneMeetsGoal,
            Candidate::Present => Verdict::KeepPresent,
            Candidate::Varied(_) => Verdict::Change,
        };
        Choice { search, trials, verdict, best, frontier: ranking.frontier(), edges: ranking.edges() }
    }

    /// Each file that the chosen setting changes, as it is and as it would be.
    pub fn edits(&self) -> Vec<(Arc<SourceFile>, Arc<SourceFile>)> {
        let grid = &self.search.grid;
        let edited = grid.files(self.best.setting).ok().filter(|_| self.verdict == Verdict::Change);
        let pairs = grid.present.files[0].iter().cloned().zip(edited.unwrap_or_default());
        pairs.filter(|(old, new)| old != new).collect()
    }
}
