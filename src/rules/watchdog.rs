//! A watchdog: is a queue full, and no longer draining?

use super::explain;
use super::pace::Pace;
use super::progress::{Baseline, Progress};
use super::trouble::{Awaited, Situation, farewell};
use crate::decision::{Departure, Detail, Effects, Subject};
use crate::evidence::{Grade, News, Table, Unknown, Value};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, Name, OrderedMap};
use crate::number::{self, Short};
use crate::policy::{EventKind, Kind, Watchdog};
use crate::readings::{Bindings, TickView};
use crate::time::{Jump, Time};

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
    /// Whether a restart of its counters has passed, and no check has passed on its merits since.
    pub has_excused_a_restart: bool,
    /// What the last tick lacked.
    pub unknown: Option<Unknown>,
    pub failures: u32,
    pub last: Option<Check>,
    pub baselines: Vec<Baseline>,
    pub pace: Pace,
    pub awaited: Option<Awaited>,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub depth: Value,
    /// The time of the counters' newest sample.
    pub sampled: Time,
    pub capacity: f64,
    pub finding: Finding,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    /// There is nothing to compare with, for all counters or for some.
    First,
    Unarmed,
    CounterRestarted,
    /// How many were processed, and of what depth.
    Passed(f64, f64),
    Excused(f64, f64),
    Failed(f64, f64),
}

/// Whether `number` is above `part` of `whole`, if all that they may be for this news agrees.
fn exceeds(number: &Value, part: f64, whole: &Value, news: News) -> Option<bool> {
    let (number, whole) = (number.bounds(news), whole.bounds(news));
    let is_above = |number, whole: f64| number::compare(number, if part == 0.0 { 0.0 } else { part * whole }).is_gt();
    let at_least = is_above(number.low, whole.high);
    (at_least == is_above(number.high, whole.low)).then_some(at_least)
}

impl Queue {
    /// Whether its health URL answers 503.
    pub fn is_failing(&self) -> bool {
        self.tripped.is_some() && self.unknown.is_none()
    }

    pub fn grade(&self) -> Grade {
        self.unknown.as_ref().map_or(Grade::Whole, Unknown::grade)
    }

    /// The depth and the capacity at the last check.
    pub fn fill(&self) -> Option<(f64, f64)> {
        self.last.as_ref().map(|last| (last.depth.number, last.capacity))
    }

    /// Makes a check, if there are new samples for one. The error is what it lacked, with a check or without.
    fn observe(
        &mut self,
        subject: Subject,
        watchdog: &Watchdog,
        [depth, capacity]: [Value; 2],
        mut progress: Progress,
        effects: &mut Effects,
    ) -> Result<(), Unknown> {
        let partial = depth.from.partial.as_ref().or(capacity.from.partial.as_ref());
        let lack = progress.missing.take().map(Unknown::partly);
        let is_complete = progress.all_newer && lack.is_none();
        let lack = lack.or(partial.cloned().map(Unknown::Partial)).map_or(Ok(()), Err);
        if self.last.as_ref().is_some_and(|last| depth.from.newest <= last.depth.from.newest || !progress.any_newer) {
            return lack;
        }
        let is_deep = match exceeds(&depth, watchdog.arm_above, &capacity, News::Bad) {
            Some(true) => Some(true),
            _ => exceeds(&depth, watchdog.arm_above, &capacity, News::Good),
        };
        let finding = match self.find(subject.time, watchdog, &progress) {
            // The counters that have yet to report may make up for the others.
            Finding::Failed(..) | Finding::Excused(..) if !is_complete => {
                self.baselines.extend(progress.newcomers);
                return lack;
            }
            Finding::Failed(..) if progress.has_changed => Finding::First,
            Finding::Passed(_, of) if is_deep != Some(false) && self.may_be_a_trickle(watchdog, &progress, of) => {
                Finding::First
            }
            finding => finding,
        };
        let is_sure = self.is_sure_of(finding, watchdog);
        // While a counter is missing, checks come only as the work of the others adds up, which is no pace.
        if is_complete && let Some(span) = progress.longest_span {
            self.pace.note(span);
        }
        self.last = Some(Check { depth, sampled: progress.sampled, capacity: capacity.number, finding });
        self.baselines = progress.baselines;
        self.conclude(subject, watchdog, finding, is_sure, effects);
        if let Some(is_deep) = is_deep.filter(|&is_deep| is_deep != self.armed) {
            self.armed = is_deep;
            let event = if is_deep { EventKind::Arm } else { EventKind::Disarm };
            effects.decisions.push(subject.decides(event, Detail::Plain {}, self.depth_in_words(watchdog)));
        }
        lack
    }

    fn find(&self, now: Time, watchdog: &Watchdog, progress: &Progress) -> Finding {
        let Some(last) = &self.last else { return Finding::First };
        let (done, depth) = (progress.done, last.depth.number);
        if progress.restarted && !self.has_excused_a_restart {
            Finding::CounterRestarted
        } else if !self.armed {
            Finding::Unarmed
        } else if number::compare(done, watchdog.trip_below * depth).is_ge() {
            Finding::Passed(done, depth)
        } else if self.grace_until > Some(now) {
            Finding::Excused(done, depth)
        } else {
            Finding::Failed(done, depth)
        }
    }

    /// Whether a stuck queue may have passed only because a gap in its samples gave it longer than usual.
    fn may_be_a_trickle(&self, watchdog: &Watchdog, progress: &Progress, depth: f64) -> bool {
        self.tripped.is_some() && number::compare(progress.done_at_usual_pace, watchdog.trip_below * depth).is_lt()
    }

    /// Whether a finding stands, whatever the last depth lacked.
    fn is_sure_of(&self, finding: Finding, watchdog: &Watchdog) -> bool {
        let Some(Check { depth, .. }) = &self.last else { return true };
        let suffices = |done, depth: f64| number::compare(done, watchdog.trip_below * depth).is_ge();
        match finding {
            Finding::Failed(done, _) => !suffices(done, depth.bounds(News::Bad).low),
            Finding::Passed(done, _) => suffices(done, depth.bounds(News::Good).high),
            Finding::Unarmed => depth.from.partial.is_none(),
            Finding::First | Finding::CounterRestarted | Finding::Excused(..) => true,
        }
    }

    fn conclude(
        &mut self,
        subject: Subject,
        watchdog: &Watchdog,
        finding: Finding,
        is_sure: bool,
        effects: &mut Effects,
    ) {
        let now = subject.time;
        let passes = match finding {
            Finding::First => return,
            Finding::Failed(..) | Finding::Passed(..) | Finding::Unarmed if !is_sure => {
                self.failures = 0;
                return;
            }
            Finding::Failed(..) => false,
            Finding::Passed(..) | Finding::Unarmed => {
                self.has_excused_a_restart = false;
                true
            }
            Finding::CounterRestarted => {
                (self.has_excused_a_restart, self.grace_until) = (true, Some(now + watchdog.grace));
                true
            }
            Finding::Excused(..) => true,
        };
        self.failures = if passes { 0 } else { self.failures.saturating_add(1) };
        let event = match self.tripped {
            Some(_) if passes => {
                (self.tripped, self.grace_until) = (None, Some(now + watchdog.grace));
                EventKind::Recover
            }
            None if self.failures >= watchdog.frequency => {
                self.tripped = Some(now);
                EventKind::Trip
            }
            Some(_) | None => return,
        };
        effects.decisions.push(subject.decides(event, Detail::Plain {}, self.finding_in_words(watchdog)));
    }

    fn depth_in_words(&self, watchdog: &Watchdog) -> String {
        let Some(Check { depth, capacity, .. }) = &self.last else { return "there has been no check yet".into() };
        let is = if self.armed { "is" } else { "is not" };
        format!(
            "the depth of {} {is} above {}% of {}",
            Short(depth.number),
            Short(watchdog.arm_above * 100.0),
            Short(*capacity)
        )
    }

    fn finding_in_words(&self, watchdog: &Watchdog) -> String {
        let drained = |done: f64, depth: f64, is: &str| {
            let (share, needed) = (Short((done / depth * 1e3).round() / 10.0), Short(watchdog.trip_below * 100.0));
            format!("{} of {} were processed, and {share}% {is} below {needed}%", Short(done), Short(depth))
        };
        match self.last.as_ref().map_or(Finding::First, |last| last.finding) {
            Finding::First => "there was nothing to compare with, after a start, a gap or a change of counters".into(),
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
        let unknown = self.unknown.iter().map(|why| format!("{}.", explain::undecided(why, "It")));
        let checked = self.last.iter().flat_map(|last| {
            let outcome = match last.finding {
                Finding::First => "decided nothing",
                _ if self.failures > 0 => "failed",
                _ => "did not fail",
            };
            let armed = if self.armed { "armed" } else { "not armed" };
            [
                format!(
                    "The last check, on the sample of {}, {outcome}: {}.",
                    last.sampled,
                    self.finding_in_words(watchdog)
                ),
                format!("It is {armed}: {}.", self.depth_in_words(watchdog)),
            ]
        });
        unknown.chain(checked).collect()
    }
}

impl WatchdogState {
    /// An instance is a series of `depth`.
    pub fn tick(&mut self, view: &TickView, watchdog: &Watchdog, effects: &mut Effects) {
        let depths = view.read(watchdog.depth);
        let names = depths.rows.iter().take(1).flat_map(|(labels, _)| labels.iter().map(|(name, _)| name.into()));
        let counters = view.counters(watchdog.processed, &names.collect::<Vec<String>>());
        for (labels, depth) in &depths.rows {
            let subject = Subject { time: view.now, kind: Kind::Watchdog, name: &watchdog.common.name, labels };
            let queue = self.queues.entry(labels.clone()).or_default();
            let mut check = || {
                let depth = depth.clone()?;
                // Only a recovery depends on the pace.
                let usual_span = if queue.tripped.is_some() { queue.pace.usual() } else { None };
                let progress = Progress::since(&queue.baselines, &counters, labels, usual_span)?;
                let capacity = view.estimate(&watchdog.capacity, Bindings::of(labels))?;
                queue.observe(subject, watchdog, [depth, capacity], progress, effects)
            };
            (queue.unknown, queue.awaited) = (check().err(), None);
        }
        if self.queues.len() > depths.rows.len() {
            self.see_off(view, watchdog, &depths, effects);
        }
        self.vacancy = self.queues.is_empty().then(|| depths.why_none(&Labels::default()));
        self.ticked = Some(view.now);
    }

    /// Drops the queues that have no series and are over.
    fn see_off(&mut self, view: &TickView, watchdog: &Watchdog, depths: &Table, effects: &mut Effects) {
        let situation = Situation {
            now: view.now,
            forget_after: watchdog.common.forget_after,
            is_listed: &|| view.is_listed([watchdog.depth]),
            has_result: &|labels| depths.partners(labels, usize::MAX).into_iter().any(|row| depths.rows[row].1.is_ok()),
        };
        let present: foldhash::HashSet<&Labels> = depths.rows.iter().map(|(labels, _)| labels).collect();
        self.queues.retain(|labels, queue| {
            if present.contains(labels) {
                return true;
            }
            let subject = Subject { time: view.now, kind: Kind::Watchdog, name: &watchdog.common.name, labels };
            let departure = situation.departure(labels, depths.fate(labels), queue.awaited, queue.tripped.is_some());
            if let (Ok(cause), Some(_)) = (&departure, queue.tripped) {
                effects.decisions.push(farewell(subject, EventKind::Recover, *cause));
            }
            queue.unknown = departure.err();
            queue.unknown.is_some()
        });
    }

    pub fn end_deleted(&self, time: Time, name: &Name, effects: &mut Effects) {
        for (labels, _) in self.queues.iter().filter(|(_, queue)| queue.tripped.is_some()) {
            let subject = Subject { time, kind: Kind::Watchdog, name, labels };
            effects.decisions.push(farewell(subject, EventKind::Recover, Departure::Deleted));
        }
    }

    /// A trip keeps its time unless that is now in the future, since Alertmanager knows it by that.
    pub fn jump(&mut self, jump: Jump) {
        for queue in self.queues.values_mut() {
            queue.tripped = queue.tripped.map(|time| time.min(jump.to));
            queue.grace_until = queue.grace_until.map(|time| jump.deadline(time));
        }
    }

    /// Carries the state over to a definition. If that computes something else, counting starts again.
    pub fn adapt(&mut self, now: Time, watchdog: &Watchdog) {
        let before = std::mem::replace(&mut self.fingerprint, watchdog.fingerprint);
        if before != watchdog.fingerprint && before != Fingerprint::default() {
            for queue in self.queues.values_mut() {
                (queue.failures, queue.last, queue.awaited) = (0, None, Some(Awaited::Edit(now)));
                queue.baselines.clear();
                queue.pace = Pace::default();
            }
        }
    }
}
