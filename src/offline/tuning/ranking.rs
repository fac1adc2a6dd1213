//! Orders the trials, by the earlier part alone.

use std::cmp::Ordering;

use super::grid::{Candidate, Grid, Variation};
use super::trial::{Scores, Trial, Trials};
use crate::number::compare;

/// A service that is unknown ranks behind any that is known.
const UNKNOWN_SHORTFALL: f64 = 2.0;

pub struct Ranking<'a> {
    pub grid: &'a Grid,
    pub trials: &'a Trials,
}

/// A variation of which the best setting has the lowest or the highest value.
pub struct Edge<'a> {
    pub variation: &'a Variation,
    pub value: &'a str,
    pub better: Better<'a>,
}

/// Where a better value may lie.
#[derive(PartialEq)]
pub enum Better<'a> {
    Higher,
    Lower,
    /// Short of the next value, which costs less and misses the goal.
    Towards(&'a str),
}

impl<'a> Ranking<'a> {
    /// The cheapest that meets the goals, or else the one that comes nearest.
    pub fn best(&self) -> &'a Trial {
        self.trials.all.iter().min_by(|a, b| self.rank(a, b)).unwrap_or(self.trials.present())
    }

    fn rank(&self, a: &Trial, b: &Trial) -> Ordering {
        compare(self.shortfall(&a.earlier), self.shortfall(&b.earlier))
            .then_with(|| compare(a.earlier.cost(), b.earlier.cost()))
            .then_with(|| self.break_tie(a, b))
    }

    fn break_tie(&self, a: &Trial, b: &Trial) -> Ordering {
        let distance = |trial: &Trial| self.grid.distance(trial.setting);
        a.earlier.changes().cmp(&b.earlier.changes()).then_with(|| compare(distance(a), distance(b)))
    }

    /// By how much the worst target misses its goal.
    fn shortfall(&self, scores: &Scores) -> f64 {
        let missed = scores.0.iter().zip(&self.trials.goals).filter(|(score, goal)| !goal.is_met_by(score.served));
        missed
            .map(|(score, goal)| score.served.map_or(UNKNOWN_SHORTFALL, |served| goal.part - served))
            .fold(0.0, f64::max)
    }

    /// The trials that serve more than all cheaper ones, from the cheapest.
    pub fn frontier(&self) -> Vec<&'a Trial> {
        let mut known: Vec<_> = self.trials.all.iter().filter_map(|own| Some((own, own.earlier.served()?))).collect();
        known.sort_by(|(a, by_a), (b, by_b)| {
            let [a_cost, b_cost] = [a, b].map(|trial| without_noise(trial.earlier.cost()));
            a_cost.total_cmp(&b_cost).then(by_b.total_cmp(by_a))
        });
        let mut frontier = Vec::<(&Trial, f64)>::new();
        for (trial, served) in known {
            match frontier.last_mut() {
                Some((_, most)) if compare(served, *most).is_lt() => {}
                Some((last, most)) if compare(served, *most).is_eq() => {
                    if self.rank(trial, last).is_lt() {
                        *last = trial;
                    }
                }
                Some(_) | None => frontier.push((trial, served)),
            }
        }
        frontier.into_iter().map(|(trial, _)| trial).collect()
    }

    /// Where other values might do better: the last step towards the end of a range still brought something.
    pub fn edges(&self) -> Vec<Edge<'a>> {
        let grid = self.grid;
        // The present setting may be in the grid too.
        let varied = self.trials.all[1..].iter().min_by(|a, b| self.rank(a, b));
        let Some(best @ &Trial { setting: Candidate::Varied(number), .. }) = varied else { return Vec::new() };
        if self.rank(best, self.best()).is_gt() {
            return Vec::new();
        }
        let mut edges = Vec::new();
        for (position, variation) in grid.variations.iter().enumerate() {
            let pick = grid.pick(number, position);
            let (inner, beyond) = match variation.by_size()[..] {
                [.., (inner, _), (highest, _)] if highest == pick => (inner, Better::Higher),
                [(lowest, size), (inner, _), ..] if lowest == pick && size != 0.0 => (inner, Better::Lower),
                _ => continue,
            };
            let neighbour = grid.with_pick(number, position, inner);
            let (value, next) = (&*variation.values[pick], &*variation.values[inner]);
            let better = match self.trials.all.iter().find(|other| other.setting == neighbour) {
                Some(other) if compare(other.earlier.cost(), best.earlier.cost()).is_le() => {
                    if compare(self.shortfall(&other.earlier), self.shortfall(&best.earlier)).is_le() {
                        continue;
                    }
                    // The step bought service, and once the goal is met, more of that only costs.
                    if self.trials.meets_goals(&best.earlier) { Better::Towards(next) } else { beyond }
                }
                Some(_) | None => beyond,
            };
            if better != Better::Towards(next) || !are_consecutive(value, next) {
                edges.push(Edge { variation, value, better });
            }
        }
        edges
    }
}

fn are_consecutive(a: &str, b: &str) -> bool {
    a.parse::<i64>().ok().zip(b.parse().ok()).is_some_and(|(a, b)| a.abs_diff(b) == 1)
}

/// A sort needs an exact order, so sums that differ only in their last digits are made equal.
fn without_noise(number: f64) -> f32 {
    number as f32
}
