//! A queue's last check in words, for decisions and for `explain`.

use super::{Check, Finding, Queue};
use crate::number::Short;
use crate::policy::Watchdog;
use crate::rules::explain;

impl Queue {
    pub fn depth_in_words(&self, watchdog: &Watchdog) -> String {
        let Some(Check { depth, capacity, .. }) = &self.last else { return "there has been no check yet".into() };
        let is = if self.armed { "is" } else { "is not" };
        format!(
            "the depth of {} {is} above {}% of {}",
            Short(depth.number),
            Short(watchdog.arm_above * 100.0),
            Short(*capacity)
        )
    }

    pub fn finding_in_words(&self, watchdog: &Watchdog) -> String {
        let drained = |done: f64, depth: f64, is: &str| {
            let share = Short((done / depth * 1e3).round() / 10.0);
            let needed = Short(watchdog.trip_below * 100.0);
            format!("{} of {} were processed, and {share}% {is} below {needed}%", Short(done), Short(depth))
        };
        match self.last.as_ref().map_or(Finding::First, |last| last.finding) {
            Finding::First => "there was nothing to compare with, after a start, a gap or a change of counters".into(),
            Finding::Unarmed => "it was not armed".into(),
            Finding::CounterRestarted => "the counter restarted".into(),
            Finding::Passed(done, depth) => drained(done, depth, "is not"),
            Finding::Excused(done, depth) => format!(
                "{}, but the grace lasts until {}",
                drained(done, depth, "is"),
                self.grace_until.unwrap_or_default()
            ),
            Finding::Failed(done, depth) => format!(
                "{}, {} of {}",
                drained(done, depth, "is"),
                self.failures.min(watchdog.frequency),
                watchdog.frequency
            ),
        }
    }

    pub fn explain(&self, watchdog: &Watchdog) -> Vec<String> {
        let mut sentences = Vec::new();
        if let Some(why) = &self.unknown {
            sentences.push(format!("{}.", explain::undecided(why, "It")));
        }
        let Some(Check { sampled, finding, .. }) = &self.last else { return sentences };
        let outcome = if *finding == Finding::First {
            "decided nothing"
        } else if self.failures > 0 {
            "failed"
        } else {
            "did not fail"
        };
        let why = self.finding_in_words(watchdog);
        sentences.push(format!("The last check, on the sample of {sampled}, {outcome}: {why}."));
        let armed = if self.armed { "armed" } else { "not armed" };
        sentences.push(format!("It is {armed}: {}.", self.depth_in_words(watchdog)));
        sentences
    }
}
