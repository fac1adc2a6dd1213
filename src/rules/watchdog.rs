//! A watchdog: is a queue full, and no longer draining?

use crate::decision::{Detail, Effects, Subject};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, OrderedMap, OrderedSet, Unknown, Value, join};
use crate::number::{self, Short};
use crate::policy::{EventKind, Kind, Watchdog};
use crate::readings::{Frame, Scene};
use crate::time::Time;

#[derive(Clone, Debug, Default)]
pub struct WatchdogState {
    pub queues: OrderedMap<Labels, Queue>,
    /// Why there is no instance.
    pub vacancy: Option<Unknown>,
    pub ticked: Option<Time>,
    pub fingerprint: Fingerprint,
}

#[derive(Clone, Debug, Default)]
pub struct Queue {
    pub armed: bool,
    pub tripped: Option<Time>,
    pub grace_until: Option<Time>,
    pub unknown: Option<Unknown>,
    pub failures: u32,
    pub last: Option<Check>,
    /// After a restart: until when it is kept without a series.
    pub held_until: Option<Time>,
}

#[derive(Clone, Copy, Debug)]
pub struct Check {
    pub depth: Value,
    pub processed: Value,
    pub capacity: f64,
    pub finding: Finding,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    First,
    Unarmed,
    CounterRestarted,
    /// How many were processed, and of what depth.
    Passed(f64, f64),
    Excused(f64, f64),
    Failed(f64, f64),
}

impl Queue {
    pub fn resumed(armed: bool, tripped: Option<Time>, grace_until: Option<Time>, until: Time) -> Queue {
        Queue {
            armed,
            tripped,
            grace_until,
            unknown: Some(Unknown::Restarted),
            held_until: Some(until),
            ..Queue::default()
        }
    }

    /// Whether its health URL answers 503.
    pub fn is_failing(&self) -> bool {
        self.tripped.is_some() && self.unknown.is_none()
    }

    /// The depth and the capacity at the last check.
    pub fn fill(&self) -> Option<(f64, f64)> {
        self.last.map(|last| (last.depth.number, last.capacity))
    }

    fn observe(
        &mut self,
        subject: Subject,
        watchdog: &Watchdog,
        [depth, processed, capacity]: [Value; 3],
        effects: &mut Effects,
    ) {
        let is_newer = |last: &Check| {
            depth.from.newest > last.depth.from.newest && processed.from.newest > last.processed.from.newest
        };
        if self.last.as_ref().is_some_and(|last| !is_newer(last)) {
            return;
        }
        let (now, finding) = (subject.time, self.find(subject.time, watchdog, processed.number));
        self.last = Some(Check { depth, processed, capacity: capacity.number, finding });
        self.failures = if matches!(finding, Finding::Failed(..)) { self.failures.saturating_add(1) } else { 0 };
        let mut decide = |event, reason| effects.decisions.push(subject.decides(event, Detail::Plain {}, reason));
        // With nothing to compare to, a first check is no sign of recovery.
        let recovers = self.failures == 0 && finding != Finding::First && self.tripped.take().is_some();
        if recovers || finding == Finding::CounterRestarted {
            self.grace_until = Some(now + watchdog.grace);
        }
        if recovers {
            decide(EventKind::Recover, self.finding_in_words(watchdog));
        } else if self.failures >= watchdog.frequency && self.tripped.is_none() {
            self.tripped = Some(now);
            decide(EventKind::Trip, self.finding_in_words(watchdog));
        }
        let is_deep = number::compare(depth.number, watchdog.arm_above * capacity.number).is_gt();
        if std::mem::replace(&mut self.armed, is_deep) != is_deep {
            decide(if is_deep { EventKind::Arm } else { EventKind::Disarm }, self.depth_in_words(watchdog));
        }
    }

    fn find(&self, now: Time, watchdog: &Watchdog, processed: f64) -> Finding {
        let Some(last) = self.last else { return Finding::First };
        let (done, depth) = (processed - last.processed.number, last.depth.number);
        match number::compare(done, watchdog.trip_below * depth).is_lt() {
            _ if done < 0.0 => Finding::CounterRestarted,
            _ if !self.armed => Finding::Unarmed,
            false => Finding::Passed(done, depth),
            true if self.grace_until > Some(now) => Finding::Excused(done, depth),
            true => Finding::Failed(done, depth),
        }
    }

    fn depth_in_words(&self, watchdog: &Watchdog) -> String {
        let Some(Check { depth, capacity, .. }) = self.last else { return "there has been no check yet".into() };
        let is = if self.armed { "is" } else { "is not" };
        format!(
            "the depth of {} {is} above {}% of {}",
            Short(depth.number),
            Short(watchdog.arm_above * 100.0),
            Short(capacity)
        )
    }

    fn finding_in_words(&self, watchdog: &Watchdog) -> String {
        let drained = |done: f64, depth: f64, is: &str| {
            let (share, needed) = (Short((done / depth * 1e3).round() / 10.0), Short(watchdog.trip_below * 100.0));
            format!("{} of {} were processed, and {share}% {is} below {needed}%", Short(done), Short(depth))
        };
        match self.last.map_or(Finding::First, |last| last.finding) {
            Finding::First => "there was no earlier check to compare with".into(),
            Finding::Unarmed => "it was not armed".into(),
            Finding::CounterRestarted => "the counter restarted".into(),
            Finding::Passed(done, depth) => drained(done, depth, "is not"),
            Finding::Excused(done, depth) => format!(
                "{}, but the grace lasts until {}",
                drained(done, depth, "is"),
                self.grace_until.unwrap_or_default()
            ),
            Finding::Failed(done, depth) => format!(
                "{}, {} of {}",
                drained(done, depth, "is"),
                self.failures.min(watchdog.frequency),
                watchdog.frequency
            ),
        }
    }

    pub fn explain(&self, watchdog: &Watchdog) -> Vec<String> {
        let unknown = self.unknown.iter().map(|unknown| format!("It is unknown, and stays as it was: {unknown}."));
        let checked = self.last.iter().flat_map(|last| {
            let outcome = if self.failures > 0 { "failed" } else { "did not fail" };
            let armed = if self.armed { "armed" } else { "not armed" };
            [
                format!(
                    "The last check, on the sample of {}, {outcome}: {}.",
                    last.processed.from.newest,
                    self.finding_in_words(watchdog)
                ),
                format!("It is {armed}: {}.", self.depth_in_words(watchdog)),
            ]
        });
        unknown.chain(checked).collect()
    }
}

impl WatchdogState {
    pub fn tick(&mut self, frame: &Frame, watchdog: &Watchdog, effects: &mut Effects) {
        let tables = [frame.read(watchdog.depth), frame.read(watchdog.processed)];
        let instances: OrderedSet<Labels> = join(&[&tables[0], &tables[1]]).into_iter().collect();
        let subject = |labels| Subject { time: frame.now, kind: Kind::Watchdog, name: &watchdog.common.name, labels };
        for labels in &instances {
            let queue = self.queues.entry(labels.clone()).or_default();
            // Too low a count would look like a stall, or like a restart.
            let read = || {
                Ok([
                    tables[0].lookup_whole(labels)?,
                    tables[1].lookup_whole(labels)?,
                    frame.number(&watchdog.capacity, Scene::of(labels))?,
                ])
            };
            (queue.held_until, queue.unknown) =
                (None, read().map(|values| queue.observe(subject(labels), watchdog, values, effects)).err());
        }
        self.drop_where(frame.now, &watchdog.common.name, "its series are gone", effects, |labels, queue| {
            !instances.contains(labels) && queue.held_until <= Some(frame.now)
        });
        self.vacancy = self.queues.is_empty().then(|| tables[0].why_empty());
        self.ticked = Some(frame.now);
    }

    /// Whoever heard of a trip hears of its end too.
    pub fn drop_where(
        &mut self,
        now: Time,
        name: &crate::metrics::Name,
        why: &str,
        effects: &mut Effects,
        is_gone: impl Fn(&Labels, &Queue) -> bool,
    ) {
        self.queues.retain(|labels, queue| {
            let (subject, gone) = (Subject { time: now, kind: Kind::Watchdog, name, labels }, is_gone(labels, queue));
            effects.decisions.extend(
                (gone && queue.tripped.is_some())
                    .then(|| subject.decides(EventKind::Recover, Detail::Plain {}, why.into())),
            );
            !gone
        });
    }

    /// Carries the state over to a definition. If that computes something else, counting starts again.
    pub fn adapt(&mut self, watchdog: &Watchdog) {
        if std::mem::replace(&mut self.fingerprint, watchdog.fingerprint) != watchdog.fingerprint {
            self.queues.values_mut().for_each(|queue| (queue.failures, queue.last) = (0, None));
        }
    }
}
