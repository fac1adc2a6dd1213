//! An instance of a rule that tracks: from its need and its holds to its vote.

use super::holds::Holds;
use super::instance::Occasion;
use super::{Basis, Capacity, HeldNeed, HoldCause, Instance, Need, Outcome, Remarks};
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
        self.tracking()?.need.as_ref()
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
        let value = self.value().ok();
        let mut from = value.as_ref().map_or(Provenance::NONE, |value| value.from.clone());
        let result = value.as_ref().map(|value| Need::new(view, (rule, track), labels, value, capacity, &mut from));
        let (need, why) = match result.transpose() {
            Ok(need) => (need, None),
            Err(why) => (None, Some(Box::new(why))),
        };
        let no_outcome = if why.is_some() { Outcome::Unknown } else { Outcome::Blind };
        let partial = from.partial.filter(|_| value.is_some());
        self.tracking_mut().need = need;
        self.set_remarks(Remarks { partial, whys: [why.clone(), why], ..Remarks::default() });
        if let Some(capacity) = capacity.filter(|_| occasion == Occasion::Tick) {
            self.update_holds(view.now, rule.common.every, track.hold(), capacity);
        }
        let has_new_sample = self.fresh && occasion == Occasion::Tick;
        if let Tracking { need: Some(need), holds } = self.tracking_mut() {
            need.held = holds.above(view.now, need.units, need.capacity);
            if has_new_sample {
                holds.confirm(need.wish());
            } else {
                need.held = holds.until_new_sample(view.now, need.wish(), need.capacity).or(need.held);
            }
        }

        let outcomes = self.need().map_or([no_outcome; 2], |need| need.outcomes(self.partial().is_some()));
        let thresholds = self.need().and_then(|need| need.thresholds(track.damping()?.tolerance));
        self.step = self.need().map_or(0, Need::step);
        for (position, (side, outcome)) in self.sides.iter_mut().zip(outcomes).enumerate() {
            side.outcome = outcome;
            side.set_threshold(thresholds.map(|thresholds| thresholds[position]));
        }
    }

    fn update_holds(&mut self, now: Time, every: Duration, hold: Duration, capacity: &Capacity) {
        let Some(course) = capacity.course() else { return };
        let is_whole = self.need().is_some() && self.partial().is_none();
        let is_idle = self.why_no_value().is_some_and(Unknown::is_idle);
        let Tracking { need, holds } = self.tracking_mut();
        let (size, units) = (course.capacity, need.as_ref().map_or(0, |need| need.units));
        // What `min` has added may go when that falls.
        let is_above_min = Some(size) > capacity.min.value;
        if let Some(added) = course.last_increase.filter(|_| is_above_min && holds.is_added_to(size)) {
            holds.hold(now, HeldNeed { units: size, until: added + hold, cause: HoldCause::Added });
            holds.confirm(size);
        }
        let is_known = (is_whole || is_idle) && holds.is_unbroken(now, every);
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
