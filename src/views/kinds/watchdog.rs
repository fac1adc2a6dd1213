//! What there is to show of a watchdog. Its instances are the queues that it watches.

use serde_json::json;

use super::{Fact, Gauge, Legend, Point, PolicyView, Reasoning, State, silence_of, silences_in_words};
use crate::control::InForce;
use crate::engine::Snapshot;
use crate::evidence::{Grade, Unknown};
use crate::metrics::Labels;
use crate::policy::{Kind, Policy, Watchdog};
use crate::rules::{Queue, WatchdogState};
use crate::time::Time;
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
            Gauge::of_policy(
                "watchdog_silenced",
                "1, and present only, while the watchdog has a silence.",
                |view: &Self| (!view.state.silences.list.is_empty()).then_some(1.0),
            ),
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

    fn health(&self, _: &Labels, queue: &Queue) -> Health {
        Health::of(queue.grade()).busy_if(is_armed(queue)).trouble_if(is_tripped(queue))
    }

    fn since(&self, _: &Labels, queue: &Queue) -> Option<Time> {
        queue.tripped
    }

    fn controls(&self) -> Vec<InForce<'a>> {
        silences_in_words(&self.state.silences)
    }

    fn point(&self, _: &Labels, queue: &Queue) -> Point {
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
            let why = queue.unknown.as_ref().map_or_else(|| queue.finding_in_words(self.watchdog), Unknown::to_string);
            return format!("tripped since {since}; {why}");
        }
        if let Some(why) = &queue.unknown {
            return why.to_string();
        }
        if queue.armed { format!("armed; {}", queue.depth_in_words(self.watchdog)) } else { "not armed".into() }
    }

    fn explain(&self, labels: &Labels, queue: &Queue) -> Reasoning {
        let (outcome, mut details) = match queue.tripped {
            Some(since) => ("tripped", vec![format!("It tripped at {since}.")]),
            None => ("not tripped", Vec::new()),
        };
        details.extend(silence_of(&self.state.silences, labels));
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
