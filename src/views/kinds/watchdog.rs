//! What there is to show of a watchdog. Its instances are the queues that it watches.

use serde_json::json;

use super::{Fact, Gauge, Legend, Point, PolicyView, Reasoning, State, with_reason};
use crate::engine::Snapshot;
use crate::evidence::{Grade, Unknown};
use crate::metrics::Labels;
use crate::policy::{Kind, Policy, Watchdog};
use crate::rules::{Queue, WatchdogState};
use crate::views::Health;

pub struct WatchdogView<'a> {
    watchdog: &'a Watchdog,
    state: &'a WatchdogState,
}

impl<'a> PolicyView<'a> for WatchdogView<'a> {
    type Instance = Queue;

    const KIND: Kind = Kind::Watchdog;

    const STATES: &'static [State<Queue>] =
        &[("tripped", is_tripped), ("unknown", is_unknown), ("armed", is_armed), ("unarmed", |_| true)];

    const FACTS: &'static [Fact<Queue>] =
        &[("armed", |queue| json!(is_armed(queue))), ("tripped", |queue| json!(is_tripped(queue)))];

    const LEGEND: Legend =
        Legend { lines: &[("depth", "main"), ("arms above", "up limit")], trouble: "tripped", levels: &[] };

    fn gauges() -> Vec<Gauge<Self, Queue>> {
        vec![
            Gauge::flag("watchdog_armed", "1 while the queue is deep enough to be judged.", is_armed),
            Gauge::flag("watchdog_tripped", "1 while the queue is not draining.", is_tripped),
            Gauge::flag("watchdog_unknown", "1 if a metric of the watchdog is unknown or partial.", is_unknown)
                .also_when_vacant(|_| true),
        ]
    }

    fn of(snapshot: &'a Snapshot, Policy { index, .. }: Policy<'a>) -> Self {
        WatchdogView { watchdog: &snapshot.policies.watchdogs[index], state: &snapshot.watchdogs[index] }
    }

    fn instances(&self) -> impl Iterator<Item = (&Labels, &Queue)> {
        self.state.queues.iter()
    }

    fn vacancy(&self) -> Option<&Unknown> {
        self.state.vacancy.as_ref()
    }

    fn health(queue: &Queue) -> Health {
        Health::of(queue.grade()).busy_if(is_armed(queue)).trouble_if(is_tripped(queue))
    }

    fn point(&self, queue: &Queue) -> Point {
        let mut point = Point { grade: queue.grade(), is_in_trouble: is_tripped(queue), ..Point::default() };
        if let Some((depth, capacity)) = queue.fill()
            && point.grade != Grade::Unknown
        {
            point.lines[0] = Some(depth);
            // A stored state may come from an earlier definition, which armed elsewhere.
            if self.state.fingerprint == self.watchdog.fingerprint {
                point.lines[1] = Some(capacity * self.watchdog.arm_above);
            }
        }
        point
    }

    fn describe(&self, queue: &Queue) -> String {
        if let Some(since) = queue.tripped {
            return with_reason(format!("tripped since {since}"), queue.unknown.as_ref());
        }
        if let Some(why) = &queue.unknown {
            return why.to_string();
        }
        if queue.armed { "armed".into() } else { "not armed".into() }
    }

    fn explain(&self, _: &Labels, queue: &Queue) -> Reasoning {
        let (outcome, details) = match queue.tripped {
            Some(since) => ("tripped", vec![format!("It tripped at {since}.")]),
            None => ("not tripped", Vec::new()),
        };
        Reasoning { outcome: outcome.into(), why: queue.explain(self.watchdog).join(" "), details }
    }
}

fn is_armed(queue: &Queue) -> bool {
    queue.armed
}

fn is_tripped(queue: &Queue) -> bool {
    queue.tripped.is_some()
}

fn is_unknown(queue: &Queue) -> bool {
    queue.unknown.is_some()
}
