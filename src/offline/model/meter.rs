//! Adds up the steps of a replay, or of any stretch of it, to the service of each target.

use std::sync::Arc;

use super::queue::{Queue, WaitTimes};
use super::{Load, Queueing, Service, Step};
use crate::decision::{Decision, Detail};
use crate::metrics::{Labels, OrderedMap};
use crate::number;
use crate::offline::{Range, Replay};
use crate::policy::{Kind, PolicySet};
use crate::time::{Duration, Time};

const SECONDS_AN_HOUR: f64 = 3600.0;

/// For the targets of a replay that have a model. Several of them can measure different ranges of one run.
pub struct Meters {
    policies: Arc<PolicySet>,
    by_target: Vec<Option<Meter>>,
}

/// For one target. It counts the steps that end after the start of its range, and the changes within it.
pub struct Meter {
    range: Range,
    sums: Service,
    is_known: bool,
    /// Amounts of work.
    served: f64,
    lost: f64,
    queues: OrderedMap<Labels, Queue>,
    waits: WaitTimes,
}

impl Meters {
    pub fn new(replay: &Replay, range: Range) -> Meters {
        let by_target = replay.bases.iter().map(|basis| basis.plan().map(|_| Meter::new(range))).collect();
        Meters { policies: replay.policies.clone(), by_target }
    }

    /// For all of a replay, which may run on while pools drain.
    pub fn of_all(replay: &Replay) -> Meters {
        Meters::new(replay, Range { to: Time::MAX, ..replay.range })
    }

    /// Takes all that the replay gives, also from outside the range.
    pub fn note(&mut self, steps: &[Step], decisions: &[Decision]) {
        for own in steps.chunk_by(|a, b| a.target == b.target) {
            if let Some(meter) = &mut self.by_target[own[0].target] {
                meter.note(own);
            }
        }
        for decision in decisions.iter().filter(|decision| decision.kind == Kind::Target) {
            if let Some(target) = self.policies.find(Kind::Target, &decision.name)
                && let Some(meter) = &mut self.by_target[target.index]
            {
                meter.note_decision(decision);
            }
        }
    }

    /// By the target's position. None if it ran without a model.
    pub fn service(&self, target: usize) -> Option<Service> {
        self.by_target.get(target)?.as_ref().map(Meter::service)
    }

    pub fn served_within(&self, target: usize, wait: Duration) -> Option<f64> {
        self.by_target.get(target)?.as_ref()?.served_within(wait)
    }
}

impl Meter {
    pub fn new(range: Range) -> Meter {
        let (sums, queues, waits) = Default::default();
        Meter { range, sums, is_known: false, served: 0.0, lost: 0.0, queues, waits }
    }

    /// The steps of one tick.
    pub fn note(&mut self, steps: &[Step]) {
        let (mut short, mut unknown) = (Duration::ZERO, Duration::ZERO);
        for step in steps {
            if step.time > self.range.to {
                return;
            }
            let length = if step.time > self.range.from { step.length } else { Duration::ZERO };
            let hours = length.as_seconds() / SECONDS_AN_HOUR;
            self.sums.capacity_hours += f64::from(step.ordered) * hours;
            let Some(load) = &step.load else {
                unknown = unknown.max(length);
                continue;
            };
            self.note_work(step, load, length > Duration::ZERO);
            self.sums.idle_hours += (f64::from(step.ordered) - load.busy).max(0.0) * hours;
            if load.is_short {
                short = short.max(length);
            }
        }
        self.sums.time_short = self.sums.time_short + short;
        self.sums.time_unknown = self.sums.time_unknown + unknown;
    }

    /// A queue is followed from before the range, so that it knows how long its work has waited.
    fn note_work(&mut self, step: &Step, load: &Load, counts: bool) {
        if step.length == Duration::ZERO {
            self.queues.swap_remove(&step.labels);
        } else if let Some(backlog) = load.backlog_before {
            let queue = self.queues.entry(step.labels.clone()).or_insert_with(|| Queue::starting_with(backlog));
            queue.step(step.length, load, |wait, amount| {
                if counts {
                    self.waits.add(wait, amount);
                }
            });
        }
        if counts {
            self.is_known = true;
            self.served += load.served;
            if load.is_short && load.backlog.is_none() {
                self.lost += load.arrived - load.served;
            }
        }
    }

    fn note_decision(&mut self, decision: &Decision) {
        let is_change = matches!(decision.detail, Detail::Change { from, to, .. } if from != to);
        if is_change && (self.range.from..=self.range.to).contains(&decision.time) {
            self.sums.changes += 1;
        }
    }

    pub fn service(&self) -> Service {
        let queueing = (self.is_known && !self.queues.is_empty()).then(|| self.queueing());
        let unserved = self.lost + queueing.map_or(0.0, |queueing| queueing.left);
        Service { served: self.is_known.then(|| part(self.served, self.served + unserved)), queueing, ..self.sums }
    }

    /// The part of the work that was done with no longer a wait. What still waits counts once it is too late for it.
    fn served_within(&self, wait: Duration) -> Option<f64> {
        if self.queues.is_empty() {
            return self.service().served;
        }
        let overdue = self.queues.values().flat_map(Queue::waiting).filter(|&(so_far, _)| so_far >= wait);
        let all = self.waits.total() + overdue.map(|(_, amount)| amount).sum::<f64>();
        self.is_known.then(|| part(self.waits.within(wait), all))
    }

    fn queueing(&self) -> Queueing {
        let (mut waits, mut left) = (self.waits.clone(), 0.0);
        for (wait, amount) in self.queues.values().flat_map(Queue::waiting) {
            waits.add(wait, amount);
            left += amount;
        }
        Queueing {
            served_at_once: part(self.waits.within(Duration::ZERO), waits.total()),
            mean_wait: waits.mean(),
            p95_wait: waits.quantile(0.95),
            longest_wait: waits.longest(),
            left,
        }
    }
}

/// Where there was no work, all of it was done.
fn part(some: f64, all: f64) -> f64 {
    if number::compare(some, all).is_eq() { 1.0 } else { some / all }
}
