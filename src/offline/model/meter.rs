//! Adds up the intervals of a replay, or of any stretch of it, to the service of each target.

use std::sync::Arc;

use super::queue::{Queue, WaitTimes};
use super::{Load, Queueing, ServedInterval, Service};
use crate::decision::{Decision, Detail};
use crate::metrics::{Labels, OrderedMap};
use crate::number;
use crate::offline::{Range, Replay, Tick};
use crate::policy::{Kind, PolicySet};
use crate::time::{Duration, Time};

const SECONDS_AN_HOUR: f64 = 3600.0;

/// For the targets of a replay that have a model. Several of them can measure different ranges of one run.
pub struct Meters {
    policies: Arc<PolicySet>,
    by_target: Vec<Option<Meter>>,
}

/// For one target. It counts the intervals that end after the start of its range, and the changes within it.
pub struct Meter {
    range: Range,
    sums: Service,
    /// Summed over the capacities: all their time, and that in which their demand was whole.
    time: Duration,
    whole_time: Duration,
    is_known: bool,
    /// Amounts of work.
    served: f64,
    lost: f64,
    queues: OrderedMap<Labels, Queue>,
    waits: WaitTimes,
}

impl Meters {
    pub fn new(replay: &Replay, range: Range) -> Meters {
        let by_target = replay.models.iter().map(|model| model.binding().map(|_| Meter::new(range))).collect();
        Meters { policies: replay.policies.clone(), by_target }
    }

    /// For all of a replay, which may run on while pools drain.
    pub fn of_all(replay: &Replay) -> Meters {
        Meters::new(replay, Range { to: Time::MAX, ..replay.range })
    }

    /// Takes every tick of the replay, also from outside the range.
    pub fn note(&mut self, tick: &Tick) {
        for own in tick.served.chunk_by(ServedInterval::goes_with) {
            if let Some(meter) = &mut self.by_target[own[0].target] {
                meter.note(own);
            }
        }
        for change in tick.effects.decisions.iter().filter(|decision| is_change(decision)) {
            if let Some(target) = self.policies.find(Kind::Target, &change.name)
                && let Some(meter) = &mut self.by_target[target.index]
                && (meter.range.from..=meter.range.to).contains(&change.time)
            {
                meter.sums.changes += 1;
            }
        }
    }

    /// By the target's position. None if it ran without a model.
    pub fn of(&self, target: usize) -> Option<&Meter> {
        self.by_target.get(target)?.as_ref()
    }

    pub fn service(&self, target: usize) -> Option<Service> {
        self.of(target).map(Meter::service)
    }
}

/// Whether it moves a capacity.
pub fn is_change(decision: &Decision) -> bool {
    decision.kind == Kind::Target && matches!(decision.detail, Detail::Change { from, to, .. } if from != to)
}

impl Meter {
    pub fn new(range: Range) -> Meter {
        let (sums, time, whole_time, queues, waits) = Default::default();
        Meter { range, sums, time, whole_time, is_known: false, served: 0.0, lost: 0.0, queues, waits }
    }

    /// Intervals that end at the same time.
    pub fn note(&mut self, intervals: &[ServedInterval]) {
        let (mut short, mut unknown) = (Duration::ZERO, Duration::ZERO);
        for interval in intervals {
            if interval.time > self.range.to {
                return;
            }
            let is_in_range = interval.time > self.range.from;
            self.follow_queue(interval, is_in_range);
            if !is_in_range || interval.length == Duration::ZERO {
                continue;
            }
            self.add_up(interval);
            if interval.load.is_some_and(|load| load.is_short) {
                short = short.max(interval.length);
            }
            if interval.load.is_none_or(|load| load.is_partial) {
                unknown = unknown.max(interval.length);
            }
        }
        self.sums.time_short = self.sums.time_short + short;
        self.sums.time_unknown = self.sums.time_unknown + unknown;
    }

    fn add_up(&mut self, interval: &ServedInterval) {
        let (hours, ordered) = (interval.length.as_seconds() / SECONDS_AN_HOUR, f64::from(interval.ordered));
        self.sums.capacity_hours += ordered * hours;
        self.time = self.time + interval.length;
        let Some(load) = &interval.load else { return };
        self.is_known = true;
        self.served += load.served;
        if load.is_short && load.backlog.is_none() {
            self.lost += load.arrived - load.served;
        }
        if !load.is_partial {
            self.whole_time = self.whole_time + interval.length;
            self.sums.idle_hours += (ordered - load.busy).max(0.0) * hours;
        }
    }

    /// A queue is followed from before the range, so that it knows how long its work has waited.
    fn follow_queue(&mut self, interval: &ServedInterval, is_in_range: bool) {
        if interval.length == Duration::ZERO {
            // The target has dropped this capacity, and with it the work that waited.
            if let Some(queue) = self.queues.swap_remove(&interval.labels).filter(|_| is_in_range) {
                self.lost += queue.waiting().map(|(_, amount)| amount).sum::<f64>();
            }
            return;
        }
        let Some(load @ Load { backlog_before: Some(backlog), .. }) = &interval.load else { return };
        let position = self.queues.get_index_of(&interval.labels);
        let position = position
            .unwrap_or_else(|| self.queues.insert_full(interval.labels.clone(), Queue::starting_with(*backlog)).0);
        self.queues[position].step(interval.length, load, |wait, amount| {
            if is_in_range {
                self.waits.add(wait, amount);
            }
        });
    }

    pub fn service(&self) -> Service {
        let queueing = (self.is_known && !self.queues.is_empty()).then(|| self.queueing());
        let unserved = self.lost + queueing.map_or(0.0, |queueing| queueing.left);
        Service {
            served: self.is_known.then(|| part(self.served, self.served + unserved)),
            known: if self.is_known { part(self.whole_time.as_seconds(), self.time.as_seconds()) } else { 0.0 },
            queueing,
            ..self.sums
        }
    }

    /// The part of the work that was done with no longer a wait. What still waits counts once it is too late for it.
    /// None if the demand was never known, or if it is too early to say for all of the work.
    pub fn served_within(&self, wait: Duration) -> Option<f64> {
        if self.queues.is_empty() {
            return self.service().served;
        }
        let (mut judged, mut pending) = (self.waits.total() + self.lost, 0.0);
        for (so_far, amount) in self.queues.values().flat_map(Queue::waiting) {
            if so_far >= wait {
                judged += amount;
            } else {
                pending += amount;
            }
        }
        let is_too_early = judged == 0.0 && pending > 0.0;
        (self.is_known && !is_too_early).then(|| part(self.waits.within(wait), judged))
    }

    /// The shortest wait within which this part of the work was [served](Meter::served_within).
    pub fn wait_of(&self, part: f64) -> Option<Duration> {
        let of_waiting = self.queues.values().flat_map(Queue::waiting).map(|(so_far, _)| so_far + Duration::seconds(1));
        let mut waits: Vec<Duration> = self.waits.lengths().chain(of_waiting).chain([Duration::ZERO]).collect();
        waits.sort();
        let is_too_short =
            |&wait: &Duration| self.served_within(wait).is_some_and(|served| number::compare(served, part).is_lt());
        waits.get(waits.partition_point(is_too_short)).copied()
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
