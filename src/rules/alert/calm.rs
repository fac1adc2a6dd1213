//! What a firing alert waits for before it resolves: `resolve_when` and `resolve_after`.

use super::Evidence;
use crate::evidence::Unknown;
use crate::policy::Alert;
use crate::time::{Duration, Time};

/// Of an instance that fires, and whose condition no longer holds.
#[derive(Clone, Debug, Default)]
pub struct Calm {
    /// What the last tick found of `resolve_when`.
    pub all_clear: Option<Result<Evidence, Unknown>>,
    /// Since when nothing but `resolve_after` has kept it from resolving.
    pub since: Option<Time>,
}

impl Calm {
    /// Takes a tick, and says whether the alert resolves. A wait never ends on a sample that it has seen before, since
    /// that would count silence as calm.
    pub(super) fn observe(&mut self, now: Time, resolve_after: Duration, has_new_sample: bool) -> bool {
        let is_clear = self.all_clear.as_ref().is_none_or(|found| found.as_ref().is_ok_and(Evidence::holds));
        self.since = is_clear.then(|| self.since.unwrap_or(now));
        let has_lasted = |since| now - since >= resolve_after && (has_new_sample || resolve_after == Duration::ZERO);
        self.since.is_some_and(has_lasted)
    }

    pub(super) fn lack(&self) -> Option<&Unknown> {
        self.all_clear.as_ref()?.as_ref().err()
    }

    /// To follow the words on its condition.
    pub(super) fn in_words(&self, alert: &Alert, is_firing: bool) -> String {
        let mut words = String::new();
        if let Some((found, formula)) = self.all_clear.as_ref().zip(alert.resolve_when.as_ref()) {
            words += &match found {
                Ok(evidence) if evidence.holds() => format!(", and {}", evidence.of_formula(formula)),
                Ok(evidence) => format!(", but its `resolve_when` {}", evidence.of_formula(formula)),
                Err(why) => format!(", but its `resolve_when` `{formula}` is {}: {why}", why.grade()),
            };
        }
        let Some(since) = self.since.filter(|_| alert.resolve_after > Duration::ZERO) else { return words };
        if is_firing {
            let end = since + alert.resolve_after;
            format!("{words}; if that lasts, it resolves with the first new sample from {end} on")
        } else {
            format!("{words}; that has lasted since {since}")
        }
    }
}
