//! What a target keeps over edits: its capacities when `by` changes or another target takes its place, and which
//! receivers know them.

use std::collections::BTreeMap;

use super::{Capacity, Course};
use crate::metrics::{Labels, Name, OrderedMap};
use crate::time::{Duration, Jump, Time};

/// A receiver that is back within this time has missed nothing. Its messages are kept for longer than that.
const BRIEF_ABSENCE: Duration = Duration::seconds(30);

type Capacities = OrderedMap<Labels, Capacity>;

/// The capacities from before `by` changed. New ones start from them.
#[derive(Clone, Debug, Default)]
pub struct Former {
    pub capacities: Capacities,
    /// When `by` changed, or the last tick since then that found no capacity.
    pub since: Time,
    /// Whether a capacity has changed since, so that these must not return if the edit is undone.
    pub is_outdated: bool,
}

impl Former {
    /// Takes the capacities that do not fit `by` out of `present`, and puts back those of an edit that is undone.
    pub(super) fn regroup(&mut self, now: Time, by: &[String], present: &mut Capacities) {
        let fits = |labels: &Labels| labels.has_all(by) && labels.keep(by) == *labels;
        let mut misfits: Capacities = present.extract_if(.., |labels, _| !fits(labels)).collect();
        misfits.retain(|_, capacity| capacity.desired().is_some());
        if self.is_outdated && !misfits.is_empty() {
            self.capacities.clear();
        }
        let restored: Capacities = self.capacities.extract_if(.., |labels, _| fits(labels)).collect();
        if !restored.is_empty() {
            present.extend(restored);
        } else if !misfits.is_empty() {
            self.capacities.extend(misfits);
            self.since = now;
            self.is_outdated = false;
        }
    }

    pub(super) fn note_change(&mut self) {
        self.is_outdated = !self.capacities.is_empty();
    }

    /// Starts each new capacity at the highest of the former ones that it overlaps. The groups that exist all show
    /// within `forget_after`, so any that comes later is really new.
    pub(super) fn bequeath(&mut self, now: Time, by: &[String], forget_after: Duration, present: &mut Capacities) {
        if self.capacities.is_empty() {
            return;
        }
        if present.is_empty() {
            self.since = now;
        }
        if present.values().any(|capacity| capacity.real.is_none()) {
            let overlaps = Overlaps::new(&self.capacities, by);
            for (labels, capacity) in present.iter_mut().filter(|(_, capacity)| capacity.real.is_none()) {
                capacity.real = overlaps.highest(labels);
            }
        }
        if now - self.since >= forget_after {
            *self = Former::default();
        }
    }
}

/// Former courses by the names and values of the labels that they share with the new capacities.
struct Overlaps(BTreeMap<Vec<String>, OrderedMap<Labels, Course>>);

impl Overlaps {
    fn new(former: &Capacities, by: &[String]) -> Overlaps {
        let mut by_names = BTreeMap::<_, OrderedMap<Labels, Course>>::new();
        for (labels, capacity) in former {
            let Some(course) = capacity.real else { continue };
            let shared = labels.keep(by);
            let names = shared.iter().map(|(name, _)| name.to_string()).collect();
            let known = by_names.entry(names).or_default().entry(shared).or_insert(course);
            *known = known.joined(course);
        }
        Overlaps(by_names)
    }

    fn highest(&self, labels: &Labels) -> Option<Course> {
        let overlapping = self.0.iter().filter_map(|(names, courses)| courses.get(&labels.keep(names)));
        overlapping.copied().reduce(Course::joined)
    }
}

/// The receivers that know a target's capacities. One that an edit took away is here with the time of that.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Audience(pub BTreeMap<Name, Option<Time>>);

impl Audience {
    pub(super) fn of(receivers: &[Name]) -> Audience {
        Audience(receivers.iter().map(|name| (name.clone(), None)).collect())
    }

    /// Notes who has left and who is back.
    pub(super) fn update(&mut self, now: Time, receivers: &[Name]) {
        self.0.retain(|_, left| left.is_none_or(|left| now - left < BRIEF_ABSENCE));
        for (name, left) in &mut self.0 {
            *left = if receivers.contains(name) { None } else { left.or(Some(now)) };
        }
    }

    /// A change goes only to the present receivers.
    pub(super) fn note_change(&mut self) {
        self.0.retain(|_, left| left.is_none());
    }

    /// Adds the receivers that are new, and returns them.
    pub(super) fn admit(&mut self, receivers: &[Name]) -> Vec<Name> {
        let new: Vec<Name> = receivers.iter().filter(|name| !self.0.contains_key(*name)).cloned().collect();
        self.0.extend(new.iter().map(|name| (name.clone(), None)));
        new
    }

    pub(super) fn jump(&mut self, jump: Jump) {
        for left in self.0.values_mut() {
            *left = left.map(|time| jump.past(time));
        }
    }
}
