//! One capacity of a target: where it stands, its limits, and how it takes a move.

use super::verdict::Cause;
use super::{Ballot, Drift, Objection, ObservedSize, RecentChange, RecentChanges, Verdict};
use crate::evidence::{Grade, Unknown, Value};
use crate::number;
use crate::policy::{Direction, Mode, Target};
use crate::time::{Jump, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Capacity {
    /// None until it is known where it starts.
    pub real: Option<Course>,
    /// Where the decisions of shadow mode have led.
    pub shadow: Option<Course>,
    pub recent: RecentChanges,
    /// Whether it stands at `min` only because nothing says better. Nobody is told such a number.
    pub is_guess: bool,
    /// Whether it has no rules and is where its `min` put it, so that it comes down with that.
    pub follows_min: bool,
    pub min: Limit,
    pub max: Limit,
    /// What was last seen of the real thing.
    pub observed: Option<u32>,
    pub unobserved: Option<Unknown>,
    /// The units of its workload that could serve when it was last seen, if it told.
    pub ready: Option<u32>,
    /// What a partial `current` shows to be running at least.
    pub partly_observed: u32,
    pub drift: Option<Drift>,
    /// The latest look at its workload, until a tick takes it.
    pub observed_size: Option<ObservedSize>,
    /// The `low` slots that its pool was last seen to state. An edit to those overrules it.
    pub stated_slots: Option<u32>,
    /// When it was last sent.
    pub ordered: Option<Time>,
    /// Whether its target was removed, renamed or made a shadow before the workload was seen to follow, so that the
    /// order may have been dropped on the way.
    pub is_order_in_doubt: bool,
    pub switched_off: bool,
    /// Since when all its rules have been unknown.
    pub blind_since: Option<Time>,
    /// The newest sample that a rule has had for it.
    pub heard: Time,
    /// Whether its series are gone, and it stays only because it is above `min`.
    pub is_abandoned: bool,
    pub ballot: Ballot,
    pub verdict: Verdict,
}

/// A number of instances, with the times from which its cooldowns run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Course {
    pub capacity: u32,
    pub last_increase: Option<Time>,
    pub last_change: Option<(Time, Direction)>,
    /// When the real thing was first seen. It may have just been scaled, so the reduce cooldown starts then.
    pub first_seen: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limit {
    /// The last that was known.
    pub value: Option<u32>,
    pub unknown: Option<Unknown>,
    pub partial: bool,
}

impl Course {
    pub(super) fn at(capacity: u32) -> Course {
        Course { capacity, last_increase: None, last_change: None, first_seen: None }
    }

    pub(super) fn move_to(&mut self, now: Time, capacity: u32) {
        let direction = direction(self.capacity, capacity);
        if direction == Direction::Add {
            self.last_increase = Some(now);
        }
        self.capacity = capacity;
        self.last_change = Some((now, direction));
    }

    pub(super) fn changed(&self) -> Option<Time> {
        self.last_change.map(|(time, _)| time)
    }

    /// The higher capacity of the two, with the later of each cooldown.
    pub(super) fn joined(self, other: Course) -> Course {
        Course {
            capacity: self.capacity.max(other.capacity),
            last_increase: self.last_increase.max(other.last_increase),
            last_change: if self.changed() >= other.changed() { self.last_change } else { other.last_change },
            first_seen: self.first_seen.max(other.first_seen),
        }
    }

    fn jump(&mut self, jump: Jump) {
        self.last_increase = self.last_increase.map(|time| jump.past(time));
        self.last_change = self.last_change.map(|(time, direction)| (jump.past(time), direction));
        self.first_seen = self.first_seen.map(|time| jump.past(time));
    }
}

pub fn direction(from: u32, to: u32) -> Direction {
    if to > from { Direction::Add } else { Direction::Reduce }
}

impl Limit {
    /// An unknown limit keeps its last value, and a partial one does not fall below it.
    fn update(&mut self, result: Result<Value, Unknown>, round: fn(f64) -> f64) {
        match result {
            Ok(Value { number, from }) => {
                let value = Some(round(number) as u32);
                self.partial = from.partial.is_some();
                self.value = if self.partial { value.max(self.value) } else { value };
                self.unknown = from.partial.map(Unknown::Partial);
            }
            Err(unknown) => self.unknown = Some(unknown),
        }
    }
}

impl Capacity {
    /// The capacity as others are told it.
    pub fn desired(&self) -> Option<u32> {
        self.real.filter(|_| !self.is_guess).map(|course| course.capacity)
    }

    /// The capacity that decisions start from: in shadow mode, the proposed one.
    pub fn acting(&self) -> Option<u32> {
        self.course().map(|course| course.capacity)
    }

    pub(super) fn course(&self) -> Option<Course> {
        self.shadow.or(self.real)
    }

    pub(super) fn last_change(&self) -> Option<Time> {
        self.course()?.changed()
    }

    /// `min` wins over `max`.
    pub fn ceiling(&self) -> Option<u32> {
        self.max.value.map(|max| max.max(self.min.value.unwrap_or(0)))
    }

    /// How much is known of it. It is partial while some rule lacks data, and unknown once all do.
    pub fn grade(&self) -> Grade {
        if self.real.is_none() || self.blind_since.is_some() {
            return Grade::Unknown;
        }
        let unobserved = self.unobserved.as_ref().map_or(Grade::Whole, Unknown::grade);
        match self.ballot.gravest() {
            Some(Objection::Partial | Objection::Unknown) => unobserved.max(Grade::Partial),
            Some(Objection::NotDue | Objection::MeetsAdd) | None => unobserved,
        }
    }

    pub fn is_in_trouble(&self) -> bool {
        self.switched_off || self.falls_short() || (self.is_abandoned && self.blind_since.is_some())
    }

    pub(super) fn jump(&mut self, jump: Jump) {
        for course in self.real.iter_mut().chain(&mut self.shadow) {
            course.jump(jump);
        }
        if let Some(Drift::Shortfall { since, .. } | Drift::Surplus { since }) = &mut self.drift {
            *since = jump.past(*since);
        }
        self.recent.jump(jump);
        self.ordered = self.ordered.map(|time| jump.past(time));
        self.blind_since = self.blind_since.map(|time| jump.past(time));
        self.heard = jump.past(self.heard);
        self.observed_size = None;
    }

    /// Takes what another replica has decided and seen. What the rules make of it stays this replica's own.
    pub(super) fn follow(&mut self, theirs: &Capacity) {
        self.real = theirs.real;
        self.shadow = theirs.shadow;
        self.recent.clone_from(&theirs.recent);
        self.ordered = theirs.ordered;
        self.is_order_in_doubt = theirs.is_order_in_doubt;
        self.is_guess = theirs.is_guess;
        self.follows_min = theirs.follows_min;
        self.observed = theirs.observed;
        self.drift = theirs.drift;
        self.switched_off = theirs.switched_off;
        self.stated_slots = theirs.stated_slots;
        self.ready = None;
        self.observed_size = None;
    }

    pub(super) fn set_limits(&mut self, min: Result<Value, Unknown>, max: Result<Value, Unknown>) {
        self.min.update(min, number::round_up);
        self.max.update(max, number::round_down);
    }

    /// Starts at `min`, for want of anything better.
    pub(super) fn start_at_min(&mut self, target: &Target) {
        if self.real.is_none()
            && let Some(min) = self.min.value
        {
            self.real = Some(Course::at(min));
            self.is_guess = target.starts_on_a_guess();
            self.follows_min = target.rules.is_empty();
        }
    }

    /// Carries out the verdict of [`Capacity::weigh`].
    pub(super) fn act(&mut self, now: Time, target: &Target) {
        self.blind_since = self.ballot.is_blind().then(|| self.blind_since.unwrap_or(now));
        // With `min` and `max` alike, there is nothing to guess.
        if self.ballot.is_content() || self.min.value == self.ceiling() {
            self.is_guess = false;
        }
        self.take_move(now, target);
    }

    /// If the verdict is one.
    pub(super) fn take_move(&mut self, now: Time, target: &Target) {
        let Verdict::Moved { to, cause, .. } = self.verdict else { return };
        // Only a size that is set by hand moves a capacity that has not started.
        let mut course = self.course().unwrap_or(Course::at(to));
        let change = RecentChange { time: now, from: course.capacity, is_proposal: target.mode == Mode::Shadow };
        self.recent.note(change, target.memory_of_changes());
        course.move_to(now, to);
        self.is_guess = false;
        self.follows_min = match cause {
            // It goes back to its schedule once the hold is over.
            Cause::Pin => self.follows_min,
            Cause::Fallback => false,
            Cause::Votes | Cause::Limit | Cause::Schedule => target.rules.is_empty() && self.min.value == Some(to),
        };
        match target.mode {
            Mode::Shadow => self.shadow = Some(course),
            Mode::Active => {
                self.real = Some(course);
                self.ordered = Some(now);
            }
        }
    }

    /// Whether the capacity is to be sent again, since `current` has not followed it. If so, it counts as sent.
    pub(super) fn resend(&mut self, now: Time, target: &Target) -> bool {
        let is_due = self.falls_short()
            && self.unobserved.is_none()
            && self.ordered.is_none_or(|ordered| ordered < now && now - ordered >= target.settle);
        if is_due {
            self.ordered = Some(now);
        }
        is_due
    }
}
