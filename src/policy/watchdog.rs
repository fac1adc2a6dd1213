//! The `watchdogs` section.

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::formula::Place;
use super::keys::{Key, Shape, Table};
use super::yaml::{Entry, Node};
use super::{Common, Formula, PolicySet, Reading, ReadingId, Section, common};
use crate::diagnostic::{Diagnostic, Report};
use crate::fingerprint::Fingerprint;
use crate::time::Duration;

pub const KEYS: Table = Table {
    what: "a watchdog",
    keys: &[
        Key::new(
            "depth",
            Shape::Text,
            "The metric or selector of how much is in the queue. Each of its series is an instance.",
        )
        .required()
        .resets_state(),
        Key::new(
            "processed",
            Shape::Text,
            "The [counter](policies.md#counters) of what has left the queue. The rises of all its series that \
             share the instance's labels are added up, so several consumers can drain one queue.",
        )
        .required()
        .resets_state(),
        Key::new(
            "capacity",
            Shape::Expression,
            "The depth at which the queue counts as full: a number or an expression.",
        )
        .required()
        .resets_state(),
        Key::new(
            "arm_above",
            Shape::Number,
            "The watchdog is *armed*, and checks progress, while the depth is above this part of `capacity`.",
        )
        .default("60%")
        .resets_state(),
        Key::new(
            "trip_below",
            Shape::Number,
            "How much of the queue must be processed from one check to the next while it is armed. With 40 waiting \
             and 70%, the next check fails if fewer than 28 were processed.",
        )
        .default("70%")
        .resets_state(),
        Key::new(
            "frequency",
            Shape::Number,
            "How many checks in a row must fail before it trips. It recovers at the next one that does not fail.",
        )
        .default("1")
        .resets_state(),
        Key::new(
            "grace",
            Shape::Duration,
            "For this long after a recovery, or after a counter restart that was excused, no check fails.",
        )
        .default("2m"),
        Key::new("repeat", Shape::Duration, "How often to send `trip` again while its checks keep failing.")
            .derived_default("never"),
        Key::new(
            "every",
            Shape::Duration,
            "The time between ticks. You must state it if the watchdog reads a `query` or a pool's metrics, since \
             those give a new sample on every tick.",
        )
        .default("1s")
        .resets_state(),
    ],
    includes: &[&common::TICKING],
};

#[derive(Clone, Debug)]
pub struct Watchdog {
    pub common: Common,
    pub depth: ReadingId,
    pub processed: ReadingId,
    pub capacity: Formula,
    /// Fractions, of the capacity and of the last depth.
    pub arm_above: f64,
    pub trip_below: f64,
    pub frequency: u32,
    pub grace: Duration,
    pub repeat: Option<Duration>,
    pub fingerprint: Fingerprint,
    states_every: bool,
}

impl Compiler<'_> {
    pub fn watchdog(&mut self, entry: &Entry) -> Option<Watchdog> {
        let fields = Fields::of_entry(entry, &KEYS, self.report)?;
        let common = self.ticking(entry, &fields);
        let [depth, processed] = ["depth", "processed"].map(|key| {
            let reading = fields.optional(key, |node| self.selected(node))?;
            Some(Reading { forget_after: common.forget_after, ..reading })
        });
        let depth = depth.map(|reading| self.add_reading(reading));
        let processed = processed.map(|reading| self.add_counter_reading(reading));
        let capacity = fields.optional("capacity", |node| self.queue_capacity(node));
        let mut watchdog = Watchdog {
            common,
            arm_above: fields.value("arm_above", fraction),
            trip_below: fields.value("trip_below", fraction),
            frequency: fields.value("frequency", Node::positive_count),
            grace: fields.value("grace", Node::duration),
            repeat: fields.optional("repeat", Node::period),
            states_every: fields.has("every"),
            fingerprint: Fingerprint::default(),
            // These come last, so that a fault in one of them hides none in the keys above.
            depth: depth?,
            processed: processed?,
            capacity: capacity?,
        };
        watchdog.fingerprint = self.watchdog_fingerprint(&watchdog, &fields);
        self.meanings.insert((Section::Watchdogs, watchdog.common.name.clone()), watchdog.fingerprint);
        Some(watchdog)
    }

    fn queue_capacity(&mut self, node: &Node) -> Parsed<Formula> {
        match self.numeric(node, Place::Limit)? {
            Formula { constant: Some(..=0.0), .. } => Err(node.error("a capacity must be above 0").into()),
            capacity => Ok(capacity),
        }
    }
}

/// `60%`, or `0.6`.
fn fraction(node: &Node) -> Parsed<f64> {
    let text = node.text()?.trim();
    if let Some(percent) = text.strip_suffix('%')
        && let Ok(percent @ 0.0..=1e6) = percent.trim().parse::<f64>()
    {
        return Ok(percent / 100.0);
    }
    match text.parse() {
        Ok(fraction @ 0.0..=1.0) => Ok(fraction),
        _ => Err(node.error(format!("expected a percentage such as 60%, found `{text}`")).into()),
    }
}

/// Every answer to a query looks new, so only `every` can say how far apart the samples behind it are.
pub fn check_queries(set: &PolicySet, report: &Report) {
    for watchdog in set.watchdogs.iter().filter(|watchdog| !watchdog.states_every) {
        let inputs = set.inputs([watchdog.depth, watchdog.processed]);
        let Some(metric) = inputs.iter().find(|metric| set.is_polled(metric)) else { continue };
        let Common { name, span, .. } = &watchdog.common;
        let message = format!("watchdog `{name}` must state `every`, since `{}` is new on every tick", metric.name);
        let help = "make it no shorter than the time between the real samples, or in which the queue should drain";
        report.add(Diagnostic::error(span, message).help(help));
    }
}
