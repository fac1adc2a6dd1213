//! Ends series on someone's word that they will not return.

use std::collections::BTreeMap;

use super::{SampleStore, Series};
use crate::control::Forgetting;
use crate::evidence::{Cadence, Unknown};
use crate::metrics::{Labels, Marker, Point, Selector};
use crate::policy::{MetricId, PolicySet};
use crate::time::{Duration, Time};

/// The series of one metric that an order may be about.
#[derive(Default)]
pub struct Candidates<'a> {
    pub selectors: Vec<&'a Selector>,
    /// An age at which a reader already misses a series, besides its `max_age`.
    pub missed_after: Option<Duration>,
}

/// What became of the series that an order covers.
#[derive(Default)]
pub struct Retirement {
    pub ended: BTreeMap<MetricId, Vec<Labels>>,
    /// Those that may well be alive.
    pub spared: Vec<Labels>,
}

impl SampleStore {
    pub fn retire(
        &mut self,
        now: Time,
        policies: &PolicySet,
        order: &Forgetting,
        candidates: &BTreeMap<MetricId, Candidates>,
    ) -> Retirement {
        let mut retirement = Retirement::default();
        for (&metric, Candidates { selectors, missed_after }) in candidates {
            for slot in self.slots_of_mut(metric).iter_mut().filter(|slot| slot.reader.is_none()) {
                let missed_after = slot.max_age.into_iter().chain(*missed_after).min();
                for (labels, series) in slot.history.all_mut() {
                    let is_meant = order.covers(labels) && selectors.iter().any(|selector| selector.matches(labels));
                    if !is_meant || (series.has_ended(now) && !slot.is_builtin) {
                        continue;
                    }
                    if series.heard(Time::MAX) <= Some(order.time) && is_missing(series, now, missed_after) {
                        series.cut_off(now, now, Marker::Ended, None);
                        retirement.ended.entry(metric).or_default().push(labels.clone());
                    } else {
                        retirement.spared.push(labels.clone());
                    }
                }
            }
        }
        if !retirement.ended.is_empty() {
            // The roster is stored at once, and the windows only in their own time.
            self.renew_roster(now, policies);
        }
        retirement
    }
}

/// One that reports must stay, or until its next sample an aggregate would pass for whole without it. So must one whose
/// source is failing, since nobody can know how it stands.
fn is_missing(series: &Series, now: Time, missed_after: Option<Duration>) -> bool {
    let Some(newest) = series.newest(now) else { return false };
    match (newest.marker(), missed_after) {
        (Some(Marker::Failed), _) => matches!(series.fault(now), Some(Unknown::Unscraped(_))),
        (Some(Marker::Ended | Marker::Idle), _) | (None, None) => false,
        (Some(Marker::Awaited), None) => true,
        (None | Some(Marker::Awaited), Some(age)) => {
            // Nothing could arrive while the host was down, so after a restart its silence counts from the marker.
            let silence = now - newest.time;
            let samples = series.entries(newest.time, now, 3).filter(|entry: &Point| entry.marker().is_none());
            silence >= age || series.heard(now).is_some_and(|heard| Cadence::is_overdue(samples, heard + silence))
        }
    }
}
