//! What a tuned target is to serve: as the flags say, or else as its rule says or the present policy did.

use super::trial::Parts;
use super::{TrialInput, TuningError};
use crate::number::compare;
use crate::offline::{Measure, Meter};
use crate::policy::{Model, PolicySet};
use crate::time::Duration;

/// With a backlog and no goal at all, the wait is that of this part of the work.
const USUAL_PART: f64 = 0.95;
/// A goal that is taken from the present policy says too little below this: at 0, any setting meets it.
const LOWEST_DERIVED: f64 = 0.5;

#[derive(Clone, Copy)]
pub struct Goal {
    pub part: f64,
    pub origin: Origin,
    /// How long work may wait and still count as served, and where that comes from. None without a backlog.
    pub wait: Option<(Duration, Origin)>,
}

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Flag,
    Rule,
    Present,
}

impl Goal {
    /// `present` has measured the present policy on the earlier part.
    pub fn new(input: &TrialInput, target: usize, present: &Meter, parts: Parts) -> Result<Goal, TuningError> {
        let policies = &input.recording.policies;
        let name = || policies.targets[target].common.name.clone();
        let of_flag = input.serve.map(|part| (part, Origin::Flag));
        let stated = of_flag.or(goal_of_rules(policies, target).map(|part| (part, Origin::Rule)));

        let longest = parts.longest_wait();
        let wait = match input.wait {
            _ if present.service().queueing.is_none() => None,
            Some(wait) if wait > longest => return Err(TuningError::LongWait { wait, longest }),
            Some(wait) => Some((wait, Origin::Flag)),
            None => {
                let wait = present.wait_of(stated.map_or(USUAL_PART, |(part, _)| part)).filter(|&wait| wait <= longest);
                Some((wait.ok_or_else(|| TuningError::NoWait { name: name(), longest })?, Origin::Present))
            }
        };
        if let Some((part, origin)) = stated {
            return Ok(Goal { part, origin, wait });
        }
        let part = present.served_within(wait.map_or(Duration::ZERO, |(wait, _)| wait)).unwrap_or(0.0);
        if part < LOWEST_DERIVED {
            return Err(TuningError::LowGoal { name: name(), served: Measure::Part(part).to_string() });
        }
        Ok(Goal { part, origin: Origin::Present, wait })
    }

    pub fn longest_wait(self) -> Duration {
        self.wait.map_or(Duration::ZERO, |(wait, _)| wait)
    }

    pub fn is_met_by(self, served: Option<f64>) -> bool {
        served.is_some_and(|served| compare(served, self.part).is_ge())
    }
}

/// That of the rule which implies the model, since the others may be about another demand. Or else the highest.
fn goal_of_rules(policies: &PolicySet, target: usize) -> Option<f64> {
    let target = &policies.targets[target];
    match target.model.as_ref().and_then(Model::rule) {
        Some(rule) => policies.rules[rule].serve(),
        None => target.rules.iter().filter_map(|&rule| policies.rules[rule].serve()).reduce(f64::max),
    }
}
