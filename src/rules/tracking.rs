//! An instance of a rule that tracks: from its need and its holds to its vote.

use super::holds::Holds;
use super::instance::Occasion;
use super::{Basis, Capacity, HeldNeed, HoldCause, Instance, Need, Outcome};
use crate::evidence::{Provenance, Unknown};
use crate::metrics::Labels;
use crate::policy::{Rule, Track};
use crate::readings::TickView;
use crate::time::{Duration, Time};

/// A forecast that has learnt for this long is steady by itself, so its own needs are not held.
const STEADY_AFTER: Duration = Duration::hours(1);

#[derive(Clone, Debug, Default)]
pub struct Tracking {
    /// None while it cannot be worked out.
    pub need: Option<Need>,
    holds: Holds,
}

impl Tracking {
    /// As the history has it.
    pub fn of(need: Need) -> Tracking {
        Tracking { need: Some(need), holds: Holds::default() }
    }
}

impl Instance {
    pub fn need(&self) -> Option<&Need> {
        self.tracking.as_ref()?.need.as_ref()
    }

    /// Works out the need, and from that the outcome of both sides.
    pub(super) fn track(
        &mut self,
        view: &TickView,
        (rule, track): (&Rule, &Track),
        labels: &Labels,
        capacity: Option<&Capacity>,
        occasion: Occasion,
    ) {
        let value = self.value.as_ref().ok();
        let mut from = value.map_or(Provenance::NONE, |value| value.from.clone());
        let result = value.map(|value| Need::new(view, (rule, track), labels, value, capacity, &mut from));
        self.partial = from.partial.filter(|_| value.is_some());
        let (need, no_outcome) = match result.transpose() {
            Ok(need) => (need, Outcome::Blind),
            Err(why) => (None, Outcome::Unknown(why.into())),
        };
        self.tracking.get_or_insert_default().need = need;
        if let Some(capacity) = capacity.filter(|_| occasion == Occasion::Tick) {
            self.update_holds(view.now, rule.common.every, track.hold(), capacity);
        }
        if let Some(Tracking { need: Some(need), holds }) = self.tracking.as_deref_mut() {
            need.held = holds.above(view.now, need.units, need.capacity);
        }

        let outcomes = match self.need() {
            Some(need) => need.outcomes(self.partial.is_some()),
            None => [no_outcome.clone(), no_outcome],
        };
        let thresholds = self.need().and_then(|need| need.thresholds(track.damping()?.tolerance));
        for (position, (side, outcome)) in self.sides.iter_mut().zip(outcomes).enumerate() {
            side.outcome = outcome;
            side.threshold = thresholds.map(|thresholds| thresholds[position]);
        }
    }

    fn update_holds(&mut self, now: Time, every: Duration, hold: Duration, capacity: &Capacity) {
        let (Some(Tracking { need, holds }), Some(course)) = (self.tracking.as_deref_mut(), capacity.course()) else {
            return;
        };
        let (size, units) = (course.capacity, need.as_ref().map_or(0, |need| need.units));
        // What `min` has added may go when that falls.
        let is_above_min = Some(size) > capacity.min.value;
        if let Some(added) = course.last_increase.filter(|_| is_above_min && holds.is_added_to(size)) {
            holds.hold(now, HeldNeed { units: size, until: added + hold, cause: HoldCause::Added });
        }
        let is_whole = need.is_some() && self.partial.is_none();
        let is_known = (is_whole || self.value.as_ref().is_err_and(Unknown::is_idle)) && holds.is_unbroken(now, every);
        if !is_known && units < size {
            holds.hold(now, HeldNeed { units: size, until: now + hold, cause: HoldCause::Unknown });
        } else if !need.as_ref().is_some_and(is_steady) {
            holds.hold(now, HeldNeed { units, until: now + hold, cause: HoldCause::Needed });
        }
        holds.end_tick(now, size.max(units));
    }
}

fn is_steady(need: &Need) -> bool {
    matches!(need.basis, Basis::Forecast { learnt_for, .. } if learnt_for >= STEADY_AFTER)
}
