//! Gathers the votes of a target's rules into a ballot for each capacity.

use std::cell::OnceCell;

use super::TargetState;
use crate::evidence::Unknown;
use crate::metrics::{Labels, OrderedMap};
use crate::policy::{PolicySet, Rule, Target};
use crate::rules::{Ballot, ByPosition, RuleState};

/// The ballot of one capacity, and the position of the last rule that voted on it.
#[derive(Clone, Default)]
pub(super) struct Tally {
    pub ballot: Ballot,
    last_rule: Option<usize>,
}

/// Pairs of a rule, by its place among the target's, and a capacity that its selector may be about. They are found
/// when first needed, and hold while the capacities stay the same.
#[derive(Default)]
pub(super) struct Candidates(OnceCell<Vec<(usize, usize)>>);

impl TargetState {
    /// In the order of the capacities.
    pub(super) fn poll(&self, policies: &PolicySet, target: &Target, states: &ByPosition<RuleState>) -> Vec<Tally> {
        let mut tallies = vec![Tally::default(); self.capacities.len()];
        let candidates = Candidates::default();
        for &index in &target.rules {
            let (rule, state) = (&policies.rules[index], &states[index]);
            self.cast_votes((index, rule), state, &target.by, &mut tallies);
            if state.vacancy.as_ref().is_some_and(Unknown::is_idle) {
                continue;
            }
            for (position, _) in self.admitted(policies, target, index, &candidates) {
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
    pub(super) fn admitted<'a>(
        &'a self,
        policies: &'a PolicySet,
        target: &Target,
        rule: usize,
        candidates: &'a Candidates,
    ) -> impl Iterator<Item = (usize, &'a Labels)> + use<'a> {
        let place = target.rules.partition_point(|&other| other < rule);
        let (all, pairs) = if target.selectors.is_candidate_for_all(place) {
            (0..self.capacities.len(), &[][..])
        } else {
            let pairs = candidates.0.get_or_init(|| self.find_candidates(target));
            (0..0, &pairs[pairs.partition_point(|&(other, _)| other < place)..])
        };
        let own = pairs.iter().map_while(move |&(other, position)| (other == place).then_some(position));
        let capacities = all.chain(own).filter_map(|position| Some((position, self.capacities.get_index(position)?.0)));
        let selector = &policies[policies.rules[rule].reading].selector;
        capacities.filter(|(_, labels)| selector.admits(labels))
    }

    fn find_candidates(&self, target: &Target) -> Vec<(usize, usize)> {
        let mut pairs = Vec::new();
        for (position, labels) in self.capacities.keys().enumerate() {
            pairs.extend(target.selectors.filed_candidates(labels).into_iter().map(|place| (place, position)));
        }
        pairs.sort_unstable();
        pairs
    }
}
