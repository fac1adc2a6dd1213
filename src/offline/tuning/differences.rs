//! How a setting's policies differ from the present ones: in what they do, and in what they would be measured by.

use std::collections::BTreeSet;

use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::policy::{MetricKind, PolicySet, Section};

/// Why a setting cannot be measured as the present one is.
#[derive(Debug, thiserror::Error)]
pub enum Incomparable {
    #[error("it reads other data for {0} than the present policies; compare the two with `replay --against`")]
    Data(String),
    #[error(
        "it changes the `every` of target {0}, and all settings step alike; compare the two with `replay --against`"
    )]
    Ticks(Name),
    #[error("it changes the `by` of target {0}, whose demand would then be divided in another way")]
    Capacities(Name),
}

/// The data is read once, and one model judges all. No variation adds or removes a target.
pub fn check_comparable(present: &PolicySet, varied: &PolicySet) -> Result<(), Incomparable> {
    for (old, new) in present.targets.iter().zip(&varied.targets) {
        if old.model.is_some() && old.ticks != new.ticks {
            return Err(Incomparable::Ticks(old.common.name.clone()));
        }
        if old.by != new.by {
            return Err(Incomparable::Capacities(old.common.name.clone()));
        }
    }
    match data_of(varied).difference(&data_of(present)).next() {
        Some((selector, _)) => Err(Incomparable::Data(selector.clone())),
        None => Ok(()),
    }
}

/// Each selector of what is not computed, with how its metric is asked for.
fn data_of(policies: &PolicySet) -> BTreeSet<(String, String)> {
    let mut data = BTreeSet::new();
    for reading in policies.replayed_readings().into_iter().map(|id| &policies[id]) {
        let metric = &policies[reading.metric];
        if !metric.is_computed() {
            let asked = if let MetricKind::Query { source, query } = &metric.kind {
                format!("{source} {} {}", query.meaning(), metric.polled_every.unwrap_or_default())
            } else {
                String::new()
            };
            data.insert((reading.selector.to_string(), asked));
        }
    }
    data
}

/// The positions of the targets that may decide differently.
pub fn affected_targets(present: &PolicySet, varied: &PolicySet) -> Vec<usize> {
    (0..present.targets.len()).filter(|&target| fingerprint(present, target) != fingerprint(varied, target)).collect()
}

/// Of all that a target's decisions depend on.
fn fingerprint(policies: &PolicySet, index: usize) -> Fingerprint {
    let target = &policies.targets[index];
    let written = |section, name: &Name| policies.inventory.get(&(section, name.clone())).copied().unwrap_or_default();
    let mut parts = vec![written(Section::Targets, &target.common.name)];
    for rule in target.rules.iter().map(|&rule| &policies.rules[rule]) {
        parts.extend([written(Section::Rules, &rule.common.name), rule.fingerprint]);
    }
    for reading in policies.closure(policies.read_for_target(index)) {
        parts.push(written(Section::Metrics, &policies[policies[reading].metric].name));
    }
    Fingerprint::of(parts.iter().map(ToString::to_string).chain([target.min.meaning(), target.max.meaning()]))
}
