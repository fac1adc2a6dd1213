//! A frame: how a tick left some policies, as far as explanations, plots and streaks need it.
//!
//! One is written on every tick, and may hold 100,000 instances. So instances are not nested in their policies: they
//! stand in flat lists, and each policy says how many are its own. Protocol Buffers let the elements of lists come one
//! at a time and interleaved, so [`encode`] streams them into the compressor and never builds a whole [`Frame`].

pub(super) mod alert;
pub(super) mod need;
pub(super) mod reasons;
pub(super) mod rule;
pub(super) mod stored;
pub(super) mod target;
pub(super) mod value;
pub(super) mod watchdog;

use std::sync::Arc;

use prost::{Message, encoding};

use self::alert::{Alert, Signal};
use self::reasons::{Reason, ReasonNumbers, Reasons};
use self::rule::{Instance, Rule};
use self::stored::{Frame, tag};
use self::target::{Capacity, Target};
use self::watchdog::{Queue, Watchdog};
use super::compression::{Compressor, decompress};
use super::{Error, labels, ladder};
use crate::engine::States;
use crate::metrics::{Labels, OrderedMap};

pub fn encode(states: &States) -> Vec<u8> {
    let mut writer = FrameWriter { compressor: Compressor::new(), plain: Vec::new(), labels: Vec::new() };
    let mut reasons = ReasonNumbers::default();
    let mut reused = Instance::default();
    for (name, state) in &states.rules {
        writer.put(tag::RULES, &Rule::new(name, state, &mut reasons));
        for (labels, instance) in &state.instances {
            reused = Instance::new(instance, &mut reasons, reused);
            writer.put_instance(tag::INSTANCES, labels, &reused);
        }
    }
    for (name, state) in &states.targets {
        writer.put(tag::TARGETS, &Target::new(name, state));
        for (labels, capacity) in &state.capacities {
            writer.put_instance(tag::CAPACITIES, labels, &Capacity::new(capacity, &mut reasons));
        }
    }
    for (name, state) in &states.watchdogs {
        writer.put(tag::WATCHDOGS, &Watchdog::new(name, state, &mut reasons));
        for (labels, queue) in &state.queues {
            writer.put_instance(tag::QUEUES, labels, &Queue::new(queue, &mut reasons));
        }
    }
    for (name, state) in &states.alerts {
        writer.put(tag::ALERTS, &Alert::new(name, state, &mut reasons));
        for (labels, signal) in &state.signals {
            writer.put_instance(tag::SIGNALS, labels, &Signal::new(signal, &mut reasons));
        }
    }
    writer.finish(&reasons.into_reasons())
}

pub fn decode(format: u32, compressed: &[u8]) -> Result<States, Error> {
    let frame = Frame::decode(&*ladder::frame(format, decompress(compressed)?)?)?;
    let reasons = Reasons::new(frame.reasons)?;
    let mut labels = frame.labels.into_iter();
    let mut states = States::default();

    let mut instances = frame.instances.into_iter().map(|instance| instance.into_live(&reasons));
    for rule in frame.rules {
        let own = take(rule.instances, &mut labels, &mut instances)?;
        states.rules.insert(rule.name.as_str().into(), Arc::new(rule.into_live(own, &reasons)?));
    }
    let mut capacities = frame.capacities.into_iter().map(|capacity| capacity.into_live(&reasons));
    for target in frame.targets {
        let own = take(target.capacities, &mut labels, &mut capacities)?;
        states.targets.insert(target.name.as_str().into(), Arc::new(target.into_live(own)?));
    }
    let mut queues = frame.queues.into_iter().map(|queue| queue.into_live(&reasons));
    for watchdog in frame.watchdogs {
        let own = take(watchdog.queues, &mut labels, &mut queues)?;
        states.watchdogs.insert(watchdog.name.as_str().into(), Arc::new(watchdog.into_live(own, &reasons)?));
    }
    let mut signals = frame.signals.into_iter().map(|signal| signal.into_live(&reasons));
    for alert in frame.alerts {
        let own = take(alert.signals, &mut labels, &mut signals)?;
        states.alerts.insert(alert.name.as_str().into(), Arc::new(alert.into_live(own, &reasons)?));
    }
    Ok(states)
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

/// Adds elements to the lists of a [`Frame`].
struct FrameWriter {
    compressor: Compressor,
    /// What has yet to be compressed.
    plain: Vec<u8>,
    /// Reused for each label set.
    labels: Vec<u8>,
}

impl FrameWriter {
    /// The size of Snappy's blocks.
    const BATCH: usize = 1 << 16;

    fn put(&mut self, tag: u32, message: &impl Message) {
        encoding::message::encode(tag, message, &mut self.plain);
        if self.plain.len() >= FrameWriter::BATCH {
            self.compressor.write(&self.plain);
            self.plain.clear();
        }
    }

    fn put_instance(&mut self, tag: u32, labels: &Labels, instance: &impl Message) {
        self.labels.clear();
        labels::append(labels.iter(), &mut self.labels);
        encoding::bytes::encode(tag::LABELS, &self.labels, &mut self.plain);
        self.put(tag, instance);
    }

    fn finish(mut self, reasons: &[Reason]) -> Vec<u8> {
        encoding::message::encode_repeated(tag::REASONS, reasons, &mut self.plain);
        self.compressor.write(&self.plain);
        self.compressor.finish()
    }
}
