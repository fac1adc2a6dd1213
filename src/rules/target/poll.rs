//! Gathers the votes of a target's rules into a ballot for each capacity.

use std::sync::Arc;

use super::TargetState;
use crate::evidence::Unknown;
use crate::metrics::{Labels, OrderedMap, Selector};
use crate::policy::{PolicySet, Rule, Target};
use crate::rules::{Ballot, RuleState};

/// The ballot of one capacity, and the position of the last rule that voted on it.
#[derive(Clone, Default)]
pub(super) struct Tally {
    pub ballot: Ballot,
    last_rule: Option<usize>,
}

impl TargetState {
    /// In the order of the capacities.
    pub(super) fn poll(&self, policies: &PolicySet, target: &Target, states: &[Arc<RuleState>]) -> Vec<Tally> {
        let mut tallies = vec![Tally::default(); self.capacities.len()];
        for &index in &target.rules {
            let (rule, state) = (&policies.rules[index], &states[index]);
            self.cast_votes((index, rule), state, &target.by, &mut tallies);
            if state.vacancy.as_ref().is_some_and(Unknown::is_idle) {
                continue;
            }
            for (position, _) in self.admitted(&policies[rule.reading].selector, &target.by) {
                if tallies[position].last_rule != Some(index) {
                    tallies[position].ballot.miss(rule);
                }
            }
        }
        tallies
    }

    fn cast_votes(&self, (index, rule): (usize, &Rule), state: &RuleState, by: &[String], tallies: &mut [Tally]) {
        // Instances that lack some of the labels vote on many capacities, so those with the same vote together.
        let mut blocs: Option<OrderedMap<Labels, Ballot>> = None;
        for (labels, group, instance) in state.instances.grouped() {
            let Some(group) = group else {
                blocs.get_or_insert_default().entry(labels.keep(by)).or_default().cast(rule, labels, instance);
                continue;
            };
            if let Some(position) = self.capacities.get_index_of(group) {
                tallies[position].ballot.cast(rule, labels, instance);
                tallies[position].last_rule = Some(index);
            }
        }
        for (shared, votes) in blocs.iter().flatten() {
            for (_, tally) in self.capacities.keys().zip(&mut *tallies).filter(|(own, _)| own.agrees_with(shared)) {
                tally.ballot.include(votes);
                tally.last_rule = Some(index);
            }
        }
    }

    /// The capacities, with their positions, that a rule has a say on: those that its selector does not rule out.
    pub(super) fn admitted(&self, selector: &Selector, by: &[String]) -> impl Iterator<Item = (usize, &Labels)> {
        let positions = match named_capacity(selector, by) {
            Some(labels) => self.capacities.get_index_of(&labels).map_or(0..0, |position| position..position + 1),
            None => 0..self.capacities.len(),
        };
        let capacities = positions.filter_map(|position| Some((position, self.capacities.get_index(position)?.0)));
        capacities.filter(|(_, labels)| selector.admits(labels))
    }
}

/// The labels of the only capacity that a selector can be about, if it states them all.
fn named_capacity(selector: &Selector, by: &[String]) -> Option<Labels> {
    if by.is_empty() {
        return None;
    }
    let stated = selector.equalities().filter(|(label, _)| by.iter().any(|own| own == label));
    Labels::new(stated).ok().filter(|labels| labels.has_all(by))
}
