//! The values that a test can ask of a target with a model: its load at one tick, and its service so far.

use serde_json::{Value, json};

use crate::metrics::Labels;
use crate::offline::{Meter, Range, ServedInterval};
use crate::policy::PolicySet;
use crate::time::{Duration, Time};

pub const KEYS: &[&str] = &[
    "demand",
    "serving",
    "utilization",
    "backlog",
    "served",
    "time_short",
    "time_unknown",
    "idle_hours",
    "mean_wait",
    "longest_wait",
];

/// Follows one capacity through a replay.
pub struct ServiceWatch {
    target: usize,
    labels: Labels,
    meter: Meter,
    last: Option<ServedInterval>,
}

impl ServiceWatch {
    pub fn new(target: usize, labels: &Labels, from: Time) -> ServiceWatch {
        ServiceWatch { target, labels: labels.clone(), meter: Meter::new(Range { from, to: Time::MAX }), last: None }
    }

    pub fn note(&mut self, served: &[ServedInterval]) {
        for interval in served.iter().filter(|own| own.target == self.target && own.labels == self.labels) {
            self.meter.note(std::slice::from_ref(interval));
            self.last = Some(interval.clone());
        }
    }

    /// Why the modelled metrics have no value, if that is for lack of demand.
    pub fn lack(&self, policies: &PolicySet) -> Option<String> {
        let model = policies.targets[self.target].model.as_ref()?;
        self.last.as_ref()?.load.is_none().then(|| {
            format!(
                "The model lacks a whole value of its demand, {}, or of `each`, so it works out nothing. A sample \
                 stands for the usual interval of its series, and for no longer than its `max_age`.\n",
                policies[model.demand].selector
            )
        })
    }

    /// Under each of the [`KEYS`]. Times are in seconds.
    pub fn values(&self, policies: &PolicySet) -> Value {
        let (Some(last), Some(model)) = (&self.last, &policies.targets[self.target].model) else { return json!({}) };
        let service = self.meter.service();
        let (load, known) = (last.load, service.served.map(|_| service));
        let seconds = |time: Option<Duration>| time.map(Duration::as_seconds);
        json!({
            "demand": load.map(|load| load.demand),
            "serving": last.serving,
            "utilization": load.and_then(|load| load.utilization).map(|part| part * model.full),
            "backlog": load.and_then(|load| load.backlog),
            "served": service.served,
            "time_short": seconds(known.map(|service| service.time_short)),
            "time_unknown": service.time_unknown.as_seconds(),
            "idle_hours": known.map(|service| service.idle_hours),
            "mean_wait": seconds(service.queueing.map(|queueing| queueing.mean_wait)),
            "longest_wait": seconds(service.queueing.map(|queueing| queueing.longest_wait)),
        })
    }
}
