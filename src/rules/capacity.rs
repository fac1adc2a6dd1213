//! One capacity of a target, and what moves it or holds it back.

use super::ballot::Ballot;
use crate::metrics::{Unknown, Value};
use crate::number;
use crate::policy::{Direction, EventKind, Mode, Target};
use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Capacity {
    /// None until it is known where it starts.
    pub real: Option<Course>,
    /// Where the decisions of shadow mode have led.
    pub shadow: Option<Course>,
    pub min: Limit,
    pub max: Limit,
    /// What was last seen of the real thing.
    pub observed: Option<u32>,
    pub unobserved: Option<Unknown>,
    /// The latest look at its workload, until a tick takes it.
    pub sighting: Option<Sighting>,
    /// When it last decided on a change.
    pub ordered: Option<Time>,
    pub switched_off: bool,
    /// Since when all its rules have been unknown.
    pub blind_since: Option<Time>,
    /// The newest sample that a rule has had for it.
    pub heard: Time,
    /// Forgotten, but for the number that it resumes from.
    pub dormant: bool,
    pub ballot: Ballot,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Course {
    pub capacity: u32,
    pub last_increase: Option<Time>,
    pub last_change: Option<(Time, Direction)>,
}

/// A look at a workload.
#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub size: Result<u32, Unknown>,
    /// Every change decided up to this time has been applied or given up.
    pub settled: Time,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limit {
    /// The last that was known.
    pub value: Option<u32>,
    pub unknown: Option<Unknown>,
    pub partial: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Verdict {
    /// The capacity is not known.
    #[default]
    Unstarted,
    /// The rules ask for nothing.
    Steady,
    Held(Direction, Hold),
    Moved {
        from: u32,
        to: u32,
        cause: Cause,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Votes,
    Limit,
    Fallback,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hold {
    Paused,
    SwitchedOff,
    AtLimit,
    UnknownLimit,
    PartialLimit,
    Unobserved,
    Cooldown { until: Time },
    Settling { until: Time },
    Standby,
}

impl Course {
    fn at(capacity: u32) -> Course {
        Course { capacity, last_increase: None, last_change: None }
    }

    fn move_to(&mut self, now: Time, capacity: u32) {
        let direction = direction(self.capacity, capacity);
        let last_increase = if direction == Direction::Add { Some(now) } else { self.last_increase };
        *self = Course { capacity, last_increase, last_change: Some((now, direction)) };
    }
}

pub fn direction(from: u32, to: u32) -> Direction {
    if to > from { Direction::Add } else { Direction::Reduce }
}

impl Verdict {
    pub fn event(&self) -> Option<(EventKind, u32, u32)> {
        match *self {
            Verdict::Moved { from, to, cause: Cause::Fallback } => Some((EventKind::Fallback, from, to)),
            Verdict::Moved { from, to, .. } => Some((direction(from, to).into(), from, to)),
            _ => None,
        }
    }
}

impl Limit {
    /// An unknown limit keeps its last value, and a partial one does not fall below it.
    fn update(&mut self, result: Result<Value, Unknown>, round: fn(f64) -> f64) {
        match result {
            Ok(Value { number, from }) => {
                let (value, partial) = (Some(round(number) as u32), from.partial.is_some());
                *self = Limit { value: if partial { value.max(self.value) } else { value }, unknown: None, partial };
            }
            Err(unknown) => self.unknown = Some(unknown),
        }
    }
}

impl Capacity {
    pub fn desired(&self) -> Option<u32> {
        self.real.map(|course| course.capacity)
    }

    /// The capacity that decisions start from: in shadow mode, the proposed one.
    pub fn acting(&self) -> Option<u32> {
        self.shadow.or(self.real).map(|course| course.capacity)
    }

    /// `min` wins over `max`.
    pub fn ceiling(&self) -> Option<u32> {
        self.max.value.map(|max| max.max(self.min.value.unwrap_or(0)))
    }

    pub(super) fn set_limits(&mut self, min: Result<Value, Unknown>, max: Result<Value, Unknown>) {
        self.min.update(min, number::round_up);
        self.max.update(max, number::round_down);
    }

    pub(super) fn start(&mut self, capacity: Option<u32>) {
        self.real = self.real.or(capacity.map(Course::at));
    }

    pub fn leave_shadow(&mut self) {
        self.shadow = None;
    }

    /// Takes what a metric says of the real thing, which may lag. Returns the capacity before a change by someone else.
    pub(super) fn observe(&mut self, now: Time, seen: Result<u32, Unknown>) -> Option<u32> {
        let span = self.observed.zip(self.desired()).map(|(before, desired)| before.min(desired)..=before.max(desired));
        self.compare(now, seen, |seen| span.is_some_and(|span| span.contains(&seen)))
    }

    /// The same for a workload, which differs from the capacity only while a change is on its way.
    pub(super) fn sight(&mut self, now: Time) -> Option<u32> {
        let Sighting { size, settled } = self.sighting.take()?;
        let (on_its_way, desired) = (self.ordered > Some(settled), self.desired());
        self.compare(now, size, |seen| desired.is_some_and(|desired| on_its_way || seen == desired))
    }

    /// Adopts what is seen, unless our own decisions account for it.
    fn compare(&mut self, now: Time, seen: Result<u32, Unknown>, is_ours: impl FnOnce(u32) -> bool) -> Option<u32> {
        self.unobserved = seen.as_ref().err().cloned();
        let seen = seen.ok()?;
        let (before, desired) = (self.observed.replace(seen), self.desired());
        self.switched_off &= seen == 0;
        if is_ours(seen) {
            return None;
        }
        self.switched_off = seen == 0 && self.min.value > Some(0);
        self.shadow = None;
        match &mut self.real {
            Some(course) if before.is_some() => course.move_to(now, seen),
            // The first sight of it is no change.
            _ => self.real = Some(Course { capacity: seen, ..self.real.unwrap_or(Course::at(seen)) }),
        }
        desired.filter(|_| before.is_some())
    }

    /// Stops comparing with the real thing.
    pub(super) fn stop_observing(&mut self) {
        (self.observed, self.unobserved, self.switched_off) = (None, None, false);
    }

    pub(super) fn decide(&mut self, now: Time, target: &Target, ballot: Ballot, stopped: Option<Hold>) {
        self.blind_since = (!ballot.any_known && !target.rules.is_empty()).then(|| self.blind_since.unwrap_or(now));
        self.ballot = ballot;
        let Some(mut course) = self.shadow.or(self.real) else { return self.verdict = Verdict::Unstarted };
        self.verdict = self.verdict_on(now, target, &course, stopped);
        if let Verdict::Moved { to, .. } = self.verdict {
            course.move_to(now, to);
            self.ordered = if target.mode == Mode::Shadow { self.ordered } else { Some(now) };
            *(if target.mode == Mode::Shadow { &mut self.shadow } else { &mut self.real }) = Some(course);
        }
    }

    fn verdict_on(&self, now: Time, target: &Target, course: &Course, stopped: Option<Hold>) -> Verdict {
        let from = course.capacity;
        let blind_for = self.blind_since.map(|since| now - since);
        let fallback = target.fallback.filter(|fallback| blind_for >= Some(fallback.after));
        let fallback =
            fallback.map(|fallback| fallback.capacity.min(self.ceiling().unwrap_or(u32::MAX))).filter(|&to| to > from);
        let (direction, to, cause) = if let Some(min) = self.min.value.filter(|&min| from < min) {
            (Direction::Add, min, Cause::Limit)
        } else if let Some(max) = self.ceiling().filter(|&max| from > max) {
            (Direction::Reduce, max, Cause::Limit)
        } else if let Some(to) = fallback {
            (Direction::Add, to, Cause::Fallback)
        } else {
            match self.ballot.wish() {
                Some((Direction::Add, step)) => {
                    (Direction::Add, from.saturating_add(step).min(self.ceiling().unwrap_or(from)), Cause::Votes)
                }
                Some((Direction::Reduce, step)) => {
                    (Direction::Reduce, from.saturating_sub(step).max(self.min.value.unwrap_or(from)), Cause::Votes)
                }
                None => return Verdict::Steady,
            }
        };
        let hold = match direction {
            _ if stopped.is_some() => stopped,
            _ if self.switched_off => Some(Hold::SwitchedOff),
            Direction::Add if cause == Cause::Votes && self.max.value.is_none() => Some(Hold::UnknownLimit),
            Direction::Reduce if self.min.value.is_none() => Some(Hold::UnknownLimit),
            Direction::Reduce if self.min.partial || (self.max.partial && cause == Cause::Limit) => {
                Some(Hold::PartialLimit)
            }
            _ if to == from => Some(Hold::AtLimit),
            _ if cause == Cause::Votes => self.wait(now, target, course, direction),
            _ => None,
        };
        hold.map_or(Verdict::Moved { from, to, cause }, |hold| Verdict::Held(direction, hold))
    }

    /// What a request of the rules has to wait for.
    fn wait(&self, now: Time, target: &Target, course: &Course, wanted: Direction) -> Option<Hold> {
        let cooling_since = match wanted {
            Direction::Add => course.last_increase,
            Direction::Reduce => course.last_change.map(|(time, _)| time),
        };
        let cooldown = cooling_since.map(|since| since + target.cooldown(wanted)).filter(|&until| now < until);
        let lags =
            self.observed.is_some_and(|seen| seen != course.capacity && direction(seen, course.capacity) == wanted);
        let last_change = course.last_change.filter(|&(_, last)| last == wanted && lags && target.mode == Mode::Active);
        let settling = last_change.map(|(time, _)| time + target.settle).filter(|&until| now < until);
        let unobserved = (wanted == Direction::Reduce && self.unobserved.is_some()).then_some(Hold::Unobserved);
        cooldown.map(|until| Hold::Cooldown { until }).or(unobserved).or(settling.map(|until| Hold::Settling { until }))
    }
}
