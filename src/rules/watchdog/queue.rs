//! One queue of a watchdog: its checks, and how they arm it, trip it and let it recover.

use super::pace::Pace;
use super::progress::{Baseline, Progress};
use crate::decision::{Detail, Effects, Subject};
use crate::evidence::{Grade, News, Unknown, Value};
use crate::number;
use crate::policy::{EventKind, Watchdog};
use crate::rules::Awaited;
use crate::time::Time;

#[derive(Clone, Debug, Default)]
pub struct Queue {
    pub armed: bool,
    pub tripped: Option<Time>,
    /// While it is tripped: when it last said so, and the depth then.
    pub told: Option<(Time, f64)>,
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

/// Whether a queue is full enough to arm. None if missing data leaves that open.
fn is_deep(watchdog: &Watchdog, depth: &Value, capacity: &Value) -> Option<bool> {
    if exceeds(depth, watchdog.arm_above, capacity, News::Bad) == Some(true) {
        return Some(true);
    }
    exceeds(depth, watchdog.arm_above, capacity, News::Good)
}

/// Whether `number` is above `part` of `whole`. A partial value is known only within bounds, which depend on the
/// `news`; none if the answer differs within them.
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
    pub(super) fn observe(
        &mut self,
        subject: Subject,
        watchdog: &Watchdog,
        [depth, capacity]: [Value; 2],
        progress: Progress,
        effects: &mut Effects,
    ) -> Result<(), Unknown> {
        let partial = depth.from.partial.as_ref().or(capacity.from.partial.as_ref());
        let lack = progress.missing.clone().map(Unknown::partly).or(partial.cloned().map(Unknown::Partial));
        let has_new_samples =
            self.last.as_ref().is_none_or(|last| depth.from.newest > last.depth.from.newest && progress.any_newer);
        if has_new_samples {
            self.check(subject, watchdog, [depth, capacity], progress, effects);
        }
        lack.map_or(Ok(()), Err)
    }

    fn check(
        &mut self,
        subject: Subject,
        watchdog: &Watchdog,
        [depth, capacity]: [Value; 2],
        progress: Progress,
        effects: &mut Effects,
    ) {
        let is_complete = progress.all_newer && progress.missing.is_none();
        let is_deep = is_deep(watchdog, &depth, &capacity);
        let mut finding = self.find(subject.time, watchdog, &progress);
        if !is_complete && matches!(finding, Finding::Failed(..) | Finding::Excused(..)) {
            // The counters that have yet to report may make up for the others.
            self.baselines.extend(progress.newcomers);
            return;
        }
        let is_inconclusive = match finding {
            Finding::Failed(..) => progress.has_changed,
            Finding::Passed(_, of) => is_deep != Some(false) && self.may_be_a_trickle(watchdog, &progress, of),
            Finding::First | Finding::Unarmed | Finding::CounterRestarted | Finding::Excused(..) => false,
        };
        if is_inconclusive {
            finding = Finding::First;
        }
        let is_sure = self.is_sure_of(finding, watchdog);
        // While a counter is missing, checks come only as the work of the others adds up, which is no pace.
        if is_complete && let Some(span) = progress.longest_span {
            self.pace.record(span);
        }
        self.last = Some(Check { depth, sampled: progress.sampled, capacity: capacity.number, finding });
        self.baselines = progress.baselines;
        if is_sure {
            self.conclude(subject, watchdog, finding, effects);
        } else {
            self.failures = 0;
        }
        if let Some(is_deep) = is_deep
            && is_deep != self.armed
        {
            self.armed = is_deep;
            let event = if is_deep { EventKind::Arm } else { EventKind::Disarm };
            effects.decisions.push(subject.decides(
                event,
                Detail::of_value(self.depth()),
                self.depth_in_words(watchdog),
            ));
        }
    }

    /// Judges the work since the last check against the depth that the queue had then.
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

    /// Counts a finding, and trips or recovers if that is due.
    fn conclude(&mut self, subject: Subject, watchdog: &Watchdog, finding: Finding, effects: &mut Effects) {
        let now = subject.time;
        let passes = match finding {
            Finding::First => return,
            Finding::Failed(..) => false,
            Finding::Passed(..) | Finding::Unarmed => {
                self.has_excused_a_restart = false;
                true
            }
            Finding::CounterRestarted => {
                self.has_excused_a_restart = true;
                self.grace_until = Some(now + watchdog.grace);
                true
            }
            Finding::Excused(..) => true,
        };
        self.failures = if passes { 0 } else { self.failures.saturating_add(1) };
        let value = self.depth();
        let (event, detail) = match self.tripped {
            Some(_) if passes => {
                self.tripped = None;
                self.grace_until = Some(now + watchdog.grace);
                (EventKind::Recover, Detail::of_value(value))
            }
            Some(since) if self.is_repeat_due(now, since, watchdog) => {
                (EventKind::Trip, Detail::Lasting { since, value })
            }
            None if self.failures >= watchdog.frequency => {
                self.tripped = Some(now);
                (EventKind::Trip, Detail::of_value(value))
            }
            Some(_) | None => return,
        };
        self.told = value.filter(|_| event == EventKind::Trip).map(|depth| (now, depth));
        effects.decisions.push(subject.decides(event, detail, self.finding_in_words(watchdog)));
    }

    fn is_repeat_due(&self, now: Time, tripped: Time, watchdog: &Watchdog) -> bool {
        let told = self.told.map_or(tripped, |(time, _)| time);
        watchdog.repeat.is_some_and(|repeat| now - told >= repeat)
    }

    fn depth(&self) -> Option<f64> {
        self.fill().map(|(depth, _)| depth)
    }
}
