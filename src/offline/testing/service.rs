//! The values that a test can ask of a target with a model: its load at one tick, and its service so far.

use serde_json::{Value, json};

use crate::metrics::Labels;
use crate::offline::{Meter, Range, Step};
use crate::policy::PolicySet;
use crate::time::{Duration, Time};

pub const KEYS: &[&str] =
    &["demand", "serving", "utilization", "backlog", "served", "time_short", "idle_hours", "mean_wait", "longest_wait"];

/// Follows one capacity through a replay.
pub struct Probe {
    target: usize,
    labels: Labels,
    meter: Meter,
    last: Option<Step>,
}

impl Probe {
    pub fn new(target: usize, labels: &Labels, from: Time) -> Probe {
        Probe { target, labels: labels.clone(), meter: Meter::new(Range { from, to: Time::MAX }), last: None }
    }

    pub fn note(&mut self, steps: &[Step]) {
        if let Some(step) = steps.iter().find(|step| step.target == self.target && step.labels == self.labels) {
            self.meter.note(std::slice::from_ref(step));
            self.last = Some(step.clone());
        }
    }

    /// Under each of the [`KEYS`]. Times are in seconds.
    pub fn values(&self, policies: &PolicySet) -> Value {
        let (Some(step), Some(model)) = (&self.last, &policies.targets[self.target].model) else { return json!({}) };
        let service = self.meter.service();
        let seconds = |time: Option<Duration>| time.map(Duration::as_seconds);
        json!({
            "demand": step.load.map(|load| load.demand),
            "serving": step.serving,
            "utilization": step.load.map(|load| load.utilization * model.full),
            "backlog": step.load.and_then(|load| load.backlog),
            "served": service.served,
            "time_short": service.time_short.as_seconds(),
            "idle_hours": service.idle_hours,
            "mean_wait": seconds(service.queueing.map(|queueing| queueing.mean_wait)),
            "longest_wait": seconds(service.queueing.map(|queueing| queueing.longest_wait)),
        })
    }
}
