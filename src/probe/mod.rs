//! Warnings that take a search: rules are tried on values and capacities, without any data. No load pays for it.
//!
//! Whatever depends on a metric or on the time could be anything, so no warning rests on it.

mod flapping;
mod resolving;
mod rivals;
mod stuck;
mod trial;

use std::collections::{BTreeMap, BTreeSet};

use self::trial::Trial;
use crate::diagnostic::{Diagnostics, Report};
use crate::policy::{PolicySet, Rule, Target};

/// The most rules that are tried against each other.
const MOST_PAIRED: usize = 16;

pub fn probe(set: &PolicySet) -> Diagnostics {
    let alone = set.rules.iter().filter(|rule| rule.target.is_none()).map(|rule| Trial::new(set, None, vec![rule]));
    let mut warnings = search(alone.chain(set.targets.iter().flat_map(|target| trials(set, target))));
    warnings.0.extend(set.alerts.iter().filter_map(resolving::never_resolves));
    warnings.0.extend(rivals::find(set));
    warnings
}

/// The part of [`probe`] that a rule takes part in.
pub fn probe_rule(set: &PolicySet, rule: &Rule) -> Diagnostics {
    let has_it = |trial: &Trial| trial.rules.iter().any(|tried| tried.common.name == rule.common.name);
    match rule.target {
        Some(target) => search(trials(set, &set.targets[target]).filter(has_it)),
        None => search([Trial::new(set, None, vec![rule])]),
    }
}

fn search<'a>(trials: impl IntoIterator<Item = Trial<'a>>) -> Diagnostics {
    let report = Report::default();
    // A large set is mostly copies of a few rules, which need one search between them.
    let mut sound = BTreeSet::new();
    for trial in trials {
        let likeness = trial.likeness();
        if sound.contains(&likeness) {
            continue;
        }
        let mut warnings = stuck::never_met(&trial);
        if trial.target.is_some() {
            warnings.extend(stuck::blocking(&trial));
            warnings.extend(flapping::find(&trial));
        }
        if warnings.is_empty() {
            sound.insert(likeness);
        }
        for warning in warnings {
            report.add(warning);
        }
    }
    report.finish()
}

/// A target's rules, grouped by what they read. Nothing is known of how two readings relate. One that tracks has
/// no thresholds to try.
fn trials<'a>(set: &'a PolicySet, target: &'a Target) -> impl Iterator<Item = Trial<'a>> {
    let mut by_reading = BTreeMap::<String, Vec<&Rule>>::new();
    for rule in target.rules.iter().map(|&index| &set.rules[index]).filter(|rule| rule.track.is_none()) {
        by_reading.entry(set[rule.reading].to_string()).or_default().push(rule);
    }
    by_reading.into_values().map(move |rules| Trial::new(set, Some(target), rules))
}
