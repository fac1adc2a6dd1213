//! A whole frame, as a chain is read back and as format 1 is converted.
//!
//! Instances stand in flat lists, and each policy says how many are its own.

use std::sync::Arc;

use prost::Message;

use super::alert::{Alert, Signal};
use super::reasons::{Reason, Reasons};
use super::rule::{Instance, Rule};
use super::target::{Capacity, Target};
use super::watchdog::{Queue, Watchdog};
use crate::engine::States;
use crate::metrics::{Labels, OrderedMap};
use crate::node::format::{Error, labels};

#[derive(Message)]
pub struct Frame {
    /// One for each instance: first those of the rules, and then of the targets, the watchdogs and the alerts.
    #[prost(bytes, repeated, tag = 1)]
    pub labels: Vec<Vec<u8>>,
    /// Why values are not whole. Each is here once, and is referred to by its position.
    #[prost(message, repeated, tag = 2)]
    pub reasons: Vec<Reason>,
    #[prost(message, repeated, tag = 3)]
    pub rules: Vec<Rule>,
    #[prost(message, repeated, tag = 4)]
    pub instances: Vec<Instance>,
    #[prost(message, repeated, tag = 5)]
    pub targets: Vec<Target>,
    #[prost(message, repeated, tag = 6)]
    pub capacities: Vec<Capacity>,
    #[prost(message, repeated, tag = 7)]
    pub watchdogs: Vec<Watchdog>,
    #[prost(message, repeated, tag = 8)]
    pub queues: Vec<Queue>,
    #[prost(message, repeated, tag = 9)]
    pub alerts: Vec<Alert>,
    #[prost(message, repeated, tag = 10)]
    pub signals: Vec<Signal>,
}

impl Frame {
    pub fn into_live(self) -> Result<States, Error> {
        let reasons = Reasons::new(self.reasons)?;
        let mut labels = self.labels.into_iter();
        let mut states = States::default();

        let mut instances = self.instances.into_iter().map(|instance| instance.into_live(&reasons));
        for rule in self.rules {
            let own = take(rule.instances, &mut labels, &mut instances)?;
            states.rules.insert(rule.name.as_str().into(), Arc::new(rule.into_live(own, &reasons)?));
        }
        let mut capacities = self.capacities.into_iter().map(|capacity| capacity.into_live(&reasons));
        for target in self.targets {
            let own = take(target.capacities, &mut labels, &mut capacities)?;
            states.targets.insert(target.name.as_str().into(), Arc::new(target.into_live(own)?));
        }
        let mut queues = self.queues.into_iter().map(|queue| queue.into_live(&reasons));
        for watchdog in self.watchdogs {
            let own = take(watchdog.queues, &mut labels, &mut queues)?;
            states.watchdogs.insert(watchdog.name.as_str().into(), Arc::new(watchdog.into_live(own, &reasons)?));
        }
        let mut signals = self.signals.into_iter().map(|signal| signal.into_live(&reasons));
        for alert in self.alerts {
            let own = take(alert.signals, &mut labels, &mut signals)?;
            states.alerts.insert(alert.name.as_str().into(), Arc::new(alert.into_live(own, &reasons)?));
        }
        Ok(states)
    }
}

/// The next `count` instances, by their labels.
fn take<T>(
    count: u64,
    label_sets: &mut impl Iterator<Item = Vec<u8>>,
    instances: &mut impl Iterator<Item = Result<T, Error>>,
) -> Result<OrderedMap<Labels, T>, Error> {
    let mut taken = OrderedMap::default();
    for _ in 0..count {
        let (labels, instance) = label_sets.next().zip(instances.next()).ok_or(Error::Missing("an instance"))?;
        taken.insert(labels::decode(&labels)?, instance?);
    }
    Ok(taken)
}
