//! What follows for a capacity from its limits and the votes of its rules: a move, or what holds it back.

use super::capacity::direction;
use super::{Ballot, Capacity, Course, Drift};
use crate::policy::{Direction, EventKind, Mode, Target};
use crate::time::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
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
    /// Its `min` has fallen, and it has no rules.
    Schedule,
    /// It was set by hand.
    Pin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hold {
    Paused,
    Pinned,
    SwitchedOff,
    AtLimit,
    UnknownLimit,
    PartialLimit,
    Unobserved,
    Cooldown {
        until: Time,
    },
    Settling {
        until: Time,
    },
    Standby,
    /// More is running than was asked for.
    Surplus {
        until: Time,
    },
    /// More than `max` is running, so that an add would cut it.
    BeyondMax,
    MaxStep,
}

/// A change that is called for.
struct Wish {
    direction: Direction,
    to: u32,
    cause: Cause,
}

impl Verdict {
    pub fn event(&self) -> Option<(EventKind, u32, u32)> {
        match *self {
            Verdict::Moved { from, to, cause: Cause::Fallback } => Some((EventKind::Fallback, from, to)),
            Verdict::Moved { from, to, .. } if from == to => Some((EventKind::Resend, from, to)),
            Verdict::Moved { from, to, .. } => Some((direction(from, to).into(), from, to)),
            Verdict::Unstarted | Verdict::Steady | Verdict::Held(..) => None,
        }
    }
}

impl Capacity {
    /// Takes the votes, and works out what follows from them. Nothing changes before [`Capacity::act`].
    pub(super) fn weigh(&mut self, now: Time, target: &Target, mut ballot: Ballot, stopped: Option<Hold>) {
        let Some(course) = self.course() else {
            self.ballot = ballot;
            self.verdict = Verdict::Unstarted;
            return;
        };
        // While the last add is on its way, only the rules that count it in may add again.
        if ballot.add_at_once.is_some() && self.settling(now, target, &course, Direction::Add).is_some() {
            ballot.add.clone_from(&ballot.add_at_once);
        }
        self.ballot = ballot;
        self.verdict = match self.wish(now, target, course.capacity) {
            None => Verdict::Steady,
            Some(wish) => match stopped.or_else(|| self.hold(now, target, &course, &wish)) {
                Some(hold) => Verdict::Held(wish.direction, hold),
                None => Verdict::Moved { from: course.capacity, to: wish.to, cause: wish.cause },
            },
        };
    }

    /// The change that is called for. Limits come first, then the fallback, then the votes.
    fn wish(&self, now: Time, target: &Target, from: u32) -> Option<Wish> {
        let min = self.min.value;
        let ceiling = self.ceiling();
        let add = |to: u32, cause| Some(Wish { direction: Direction::Add, to: to.max(self.running(target)), cause });
        let reduce = |to, cause| Some(Wish { direction: Direction::Reduce, to, cause });
        if let Some(min) = min
            && from < min
        {
            return add(min, Cause::Limit);
        }
        if let Some(max) = ceiling
            && from > max
        {
            return reduce(max, Cause::Limit);
        }
        if let Some(min) = min
            && from > min
            && self.follows_min
            && target.rules.is_empty()
        {
            return reduce(min, Cause::Schedule);
        }
        if let Some(fallback) = target.fallback
            && self.ballot.is_blind()
            && now - self.blind_since.unwrap_or(now) >= fallback.after
        {
            let to = fallback.capacity.min(ceiling.unwrap_or(u32::MAX));
            return if to > from { add(to, Cause::Fallback) } else { None };
        }
        let (direction, step) = self.ballot.wish()?;
        let step = step.min(self.step_left(now, target, direction, from).unwrap_or(step));
        match direction {
            Direction::Add => add(from.saturating_add(step).min(ceiling.unwrap_or(from)), Cause::Votes),
            Direction::Reduce => reduce(from.saturating_sub(step).max(min.unwrap_or(from)), Cause::Votes),
        }
    }

    /// What `max_step` still allows, counted from the farthest that the capacity has been within its `per`.
    fn step_left(&self, now: Time, target: &Target, direction: Direction, from: u32) -> Option<u32> {
        let max_step = target.max_step.as_ref()?;
        let sizes = self.recent.sizes_after(now - max_step.per);
        Some(match direction {
            Direction::Add => max_step.reach(direction, sizes.fold(from, u32::min))?.saturating_sub(from),
            Direction::Reduce => from.saturating_sub(max_step.reach(direction, sizes.fold(from, u32::max))?),
        })
    }

    /// What `current` says is running. An add to less than that would be a cut.
    pub(super) fn running(&self, target: &Target) -> u32 {
        let is_watched = target.current.is_some() && target.mode == Mode::Active;
        if is_watched { self.observed.unwrap_or(0).max(self.partly_observed) } else { 0 }
    }

    fn hold(&self, now: Time, target: &Target, course: &Course, wish: &Wish) -> Option<Hold> {
        if self.switched_off {
            return Some(Hold::SwitchedOff);
        }
        if let Some(hold) = self.held_by_limits(wish) {
            return Some(hold);
        }
        if wish.to == course.capacity {
            let limit = if wish.direction == Direction::Add { self.ceiling() } else { self.min.value };
            return Some(if limit == Some(wish.to) { Hold::AtLimit } else { Hold::MaxStep });
        }
        // Only votes wait. A limit or a fallback applies at once.
        if wish.cause != Cause::Votes {
            return None;
        }
        match wish.direction {
            Direction::Add => self.add_waits(now, target, course),
            Direction::Reduce => self.reduce_waits(now, target, course),
        }
    }

    /// Whether a change would pass a limit, or rests on one that is not known well enough.
    fn held_by_limits(&self, wish: &Wish) -> Option<Hold> {
        match wish.direction {
            Direction::Add => match self.ceiling() {
                None => (wish.cause == Cause::Votes).then_some(Hold::UnknownLimit),
                Some(max) => (wish.to > max).then_some(Hold::BeyondMax),
            },
            Direction::Reduce => {
                if self.min.value.is_none() {
                    return Some(Hold::UnknownLimit);
                }
                let is_cut_to_partial_max = wish.cause == Cause::Limit && self.max.partial;
                (self.min.partial || is_cut_to_partial_max).then_some(Hold::PartialLimit)
            }
        }
    }

    fn add_waits(&self, now: Time, target: &Target, course: &Course) -> Option<Hold> {
        if let Some(cooldown) = cooldown(now, target, Direction::Add, course.last_increase) {
            return Some(cooldown);
        }
        if self.ballot.add_at_once.is_some() {
            return None;
        }
        self.settling(now, target, course, Direction::Add)
    }

    fn reduce_waits(&self, now: Time, target: &Target, course: &Course) -> Option<Hold> {
        if let Some(cooldown) = cooldown(now, target, Direction::Reduce, course.changed().max(course.first_seen)) {
            return Some(cooldown);
        }
        if self.unobserved.is_some() {
            return Some(Hold::Unobserved);
        }
        if let Some(Drift::Surplus { since }) = self.drift {
            return Some(Hold::Surplus { until: since + target.settle });
        }
        self.settling(now, target, course, Direction::Reduce)
    }

    /// The wait for the last change, if it went in this direction and has not arrived.
    fn settling(&self, now: Time, target: &Target, course: &Course, wanted: Direction) -> Option<Hold> {
        let (changed, last_direction) = course.last_change?;
        let seen = self.observed?;
        if last_direction != wanted || target.mode != Mode::Active {
            return None;
        }
        let lags = seen != course.capacity && direction(seen, course.capacity) == wanted;
        let until = changed + target.settle;
        (lags && now < until).then_some(Hold::Settling { until })
    }
}

fn cooldown(now: Time, target: &Target, direction: Direction, since: Option<Time>) -> Option<Hold> {
    let until = since? + target.cooldown(direction);
    (now < until).then_some(Hold::Cooldown { until })
}
