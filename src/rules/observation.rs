//! What is seen of the real thing behind a capacity. A workload's size is an order, and is adopted at once. A metric
//! of what runs is only an observation.

use std::cmp::Ordering;

use super::{Capacity, Course};
use crate::evidence::{News, Unknown, Value};
use crate::fingerprint::Fingerprint;
use crate::policy::Mode;
use crate::time::{Duration, Time};

/// A look at a workload.
#[derive(Clone, Debug, PartialEq)]
pub struct ObservedSize {
    /// Which was looked at. An edit may have given the target another since.
    pub workload: Fingerprint,
    pub size: Result<u32, Unknown>,
    /// How many of those can serve, if that was seen.
    pub ready: Option<u32>,
    /// Every change decided up to this time has been applied or given up.
    pub settled: Time,
}

/// How `current` differs from the capacity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Drift {
    /// It has been below `wanted` since then. After `settle`, that is overdue.
    Shortfall { since: Time, wanted: u32, is_overdue: bool },
    /// It has been above the capacity since then, and no change of ours explains that.
    Surplus { since: Time },
}

/// The capacity was set to what is really there.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Adoption {
    pub from: u32,
    pub to: u32,
}

impl Capacity {
    /// Takes what `current` says. A lower number is never adopted, and a higher one only once it has lasted.
    pub(super) fn observe(&mut self, now: Time, current: Result<Value, Unknown>, settle: Duration) -> Option<Adoption> {
        self.switched_off = false;
        self.partly_observed = current.as_ref().map_or(0, |value| value.bounds(News::Bad).low.round() as u32);
        let running = current.and_then(Value::whole).map(|value| value.number.round() as u32);
        let (seen, before) = self.record_observed(now, running)?;
        let desired = self.desired()?;
        self.drift = match seen.cmp(&desired) {
            Ordering::Less => Some(self.shortfall(now, seen, desired, settle)),
            Ordering::Equal => None,
            Ordering::Greater => self.surplus(now, seen, before),
        };
        let Some(Drift::Surplus { since }) = self.drift else { return None };
        match before {
            None => self.adopt(now, seen),
            Some(_) if now - since < settle => None,
            // A spike at this very tick has not lasted.
            Some(before) => self.adopt(now, if before > desired { seen.min(before) } else { seen }),
        }
    }

    fn shortfall(&self, now: Time, seen: u32, desired: u32, settle: Duration) -> Drift {
        match self.drift {
            Some(Drift::Shortfall { since, wanted, .. }) if seen < wanted => {
                Drift::Shortfall { since, wanted, is_overdue: now - since >= settle }
            }
            Some(Drift::Shortfall { .. } | Drift::Surplus { .. }) | None => {
                Drift::Shortfall { since: now, wanted: desired, is_overdue: false }
            }
        }
    }

    /// None while it only has yet to follow a reduce.
    fn surplus(&self, now: Time, seen: u32, before: Option<u32>) -> Option<Drift> {
        if let Some(surplus @ Drift::Surplus { .. }) = self.drift {
            return Some(surplus);
        }
        (before < Some(seen)).then_some(Drift::Surplus { since: now })
    }

    pub(super) fn doubt_order(&mut self) {
        self.is_order_in_doubt = self.ordered.is_some() && self.observed.is_some() && self.observed != self.desired();
    }

    /// If an order was in doubt, and the latest look shows that it never arrived, gives the size that the workload
    /// is stuck at. The order then counts as sent again, so that size is not adopted.
    pub(super) fn take_lost_order(&mut self, now: Time) -> Option<u32> {
        let ObservedSize { size: Ok(seen), settled, .. } = *self.observed_size.as_ref()? else { return None };
        if self.ordered > Some(settled) || !std::mem::take(&mut self.is_order_in_doubt) {
            return None;
        }
        let (before, desired) = self.observed.zip(self.desired())?;
        if seen == desired || !(before.min(desired)..=before.max(desired)).contains(&seen) {
            return None;
        }
        self.ordered = Some(now);
        Some(seen)
    }

    /// Takes the latest look at its workload, which differs from the capacity only while a change is on its way.
    pub(super) fn follow_workload(&mut self, now: Time, mode: Mode) -> Option<Adoption> {
        let ObservedSize { size, ready, settled, .. } = self.observed_size.take()?;
        let is_first = self.desired().is_none();
        let (seen, _) = self.record_observed(now, size)?;
        self.ready = ready;
        // Beside a shadow, it is another autoscaler that goes to 0, and it may do so a moment before `min` does.
        if seen > 0 || (mode == Mode::Shadow && self.min.value == Some(0)) {
            self.switched_off = false;
        }
        self.drift = None;
        let is_change_on_its_way = self.ordered > Some(settled);
        if !is_first && (is_change_on_its_way || self.desired() == Some(seen)) {
            return None;
        }
        self.is_order_in_doubt = false;
        self.switched_off = seen == 0 && self.min.value > Some(0);
        self.adopt(now, seen)
    }

    /// Sizes a pool that states so many `low` slots. The pool has whatever the capacity is, so nothing is on its way.
    pub(super) fn follow_pool(&mut self, now: Time, stated: u32, initial: Option<u32>) -> Option<Adoption> {
        let was_edited = self.stated_slots.is_some_and(|before| before != stated);
        self.stop_observing();
        self.stated_slots = Some(stated);
        let start = initial.map_or(Course { first_seen: Some(now), ..Course::at(stated) }, Course::at);
        self.real.get_or_insert(start);
        let adoption = if was_edited { self.adopt(now, stated) } else { None };
        self.observed = self.desired();
        adoption
    }

    /// Gives what is seen, if it is known, and what was seen before. The first sight gives the start.
    fn record_observed(&mut self, now: Time, seen: Result<u32, Unknown>) -> Option<(u32, Option<u32>)> {
        self.unobserved = seen.as_ref().err().cloned();
        let seen = seen.ok()?;
        let before = self.observed.replace(seen);
        if before.is_none() {
            self.real.get_or_insert(Course::at(seen)).first_seen = Some(now);
        }
        Some((seen, before))
    }

    pub(super) fn adopt(&mut self, now: Time, seen: u32) -> Option<Adoption> {
        let course = self.real.as_mut().filter(|course| course.capacity != seen)?;
        let adoption = Adoption { from: course.capacity, to: seen };
        course.move_to(now, seen);
        self.shadow = None;
        self.drift = None;
        self.follows_min = false;
        Some(adoption)
    }

    /// Stops comparing with the real thing.
    pub(super) fn stop_observing(&mut self) {
        self.observed = None;
        self.ready = None;
        self.unobserved = None;
        self.is_order_in_doubt = false;
        self.drift = None;
        self.switched_off = false;
        self.stated_slots = None;
    }

    /// Whether less than the capacity has been running for longer than `settle`.
    pub fn falls_short(&self) -> bool {
        matches!(self.drift, Some(Drift::Shortfall { is_overdue: true, .. }))
    }
}
