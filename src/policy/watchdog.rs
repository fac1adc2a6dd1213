//! The `watchdogs` section.

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::formula::Place;
use super::yaml::{Entry, Node};
use super::{Common, Formula, MetricKind, PolicySet, Reading, ReadingId, Section, common};
use crate::diagnostic::{Diagnostic, Report};
use crate::fingerprint::Fingerprint;
use crate::time::Duration;

pub const KEYS: &[&str] = &["depth", "processed", "capacity", "arm_above", "trip_below", "frequency", "grace"];

#[derive(Debug)]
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
    pub fingerprint: Fingerprint,
    states_every: bool,
}

impl Compiler<'_> {
    pub fn watchdog(&mut self, entry: &Entry) -> Option<Watchdog> {
        let fields = Fields::of(entry, "a watchdog", &[KEYS, common::KEYS], self.report)?;
        let common = self.common(entry, &fields, Duration::seconds(1));
        let [depth, processed] = ["depth", "processed"].map(|key| {
            let reading = fields.required(key, |node| self.selected(node))?;
            Some(Reading { forget_after: common.forget_after, ..reading })
        });
        let depth = depth.map(|reading| self.add_reading(reading));
        let processed = processed.map(|reading| self.add_counter_reading(reading));
        let capacity = fields.required("capacity", |node| match self.numeric(node, Place::Limit)? {
            Formula { constant: Some(..=0.0), .. } => Err(node.error("a capacity must be above 0").into()),
            capacity => Ok(capacity),
        });
        let arm_above = fields.optional("arm_above", fraction).unwrap_or(0.6);
        let trip_below = fields.optional("trip_below", fraction).unwrap_or(0.7);
        let frequency = fields.optional("frequency", Node::positive_count).unwrap_or(1);
        let grace = fields.optional("grace", Node::duration).unwrap_or(Duration::minutes(2));
        let (depth, processed, capacity) = (depth?, processed?, capacity?);
        let readings = [depth, processed].map(|reading| self.readings[reading.0].meaning(&self.metrics));
        let rest = format!("{} {arm_above} {trip_below} {frequency} {}", capacity.meaning(), common.every);
        let fingerprint = Fingerprint::of(readings.into_iter().chain([rest]));
        self.meanings.insert((Section::Watchdogs, common.name.clone()), fingerprint);
        let states_every = fields.node("every").is_some();
        Some(Watchdog {
            common,
            depth,
            processed,
            capacity,
            arm_above,
            trip_below,
            frequency,
            grace,
            fingerprint,
            states_every,
        })
    }
}

/// `60%`, or `0.6`.
fn fraction(node: &Node) -> Parsed<f64> {
    let text = node.text()?.trim();
    match text.strip_suffix('%').map_or_else(|| (text.parse(), 1.0), |percent| (percent.trim().parse(), 100.0)) {
        (Ok(number @ 0.0..=1e6), 100.0) => Ok(number / 100.0),
        (Ok(number @ 0.0..=1.0), _) => Ok(number),
        _ => Err(node.error(format!("expected a percentage such as 60%, found `{text}`")).into()),
    }
}

/// Every answer to a query looks new, so only `every` can say how far apart the samples behind it are.
pub fn check_queries(set: &PolicySet, report: &Report) {
    for watchdog in set.watchdogs.iter().filter(|watchdog| !watchdog.states_every) {
        let inputs = set.inputs([watchdog.depth, watchdog.processed]);
        if let Some(metric) = inputs.iter().find(|metric| {
            matches!(metric.kind, MetricKind::Query { .. })
                || (!set.pools.is_empty() && super::POOL_METRICS.contains(&&*metric.name))
        }) {
            let message = format!(
                "watchdog `{}` must state `every`, since `{}` is new on every tick",
                watchdog.common.name, metric.name
            );
            report.add(
                Diagnostic::error(&watchdog.common.span, message).help(
                    "make it no shorter than the time between the real samples, or in which the queue should drain",
                ),
            );
        }
    }
}
