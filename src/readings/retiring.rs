//! Ends series on someone's word that they will not return.

use std::collections::BTreeMap;

use super::{SampleStore, Series};
use crate::control::Forgetting;
use crate::evidence::{Cadence, Unknown};
use crate::metrics::{Labels, Marker, Selector};
use crate::policy::{MetricId, PolicySet};
use crate::time::{Duration, Time};

/// Some series of a metric that takes samples.
pub struct Candidates<'a> {
    pub metric: MetricId,
    pub selector: &'a Selector,
    /// An age at which a reader already misses a series, besides its `max_age`.
    pub missed_after: Option<Duration>,
}

/// The series that were ended, by metric.
pub type Retired = BTreeMap<MetricId, Vec<Labels>>;

impl SampleStore {
    pub fn retire(&mut self, now: Time, policies: &PolicySet, order: &Forgetting, all: &[Candidates]) -> Retired {
        let mut retired = Retired::new();
        for &Candidates { metric, selector, missed_after } in all {
            for slot in self.slots_of_mut(metric).iter_mut().filter(|slot| slot.reader.is_none()) {
                let missed_after = slot.max_age.into_iter().chain(missed_after).min();
                for (labels, series) in slot.history.all_mut() {
                    let is_meant = order.covers(labels) && selector.matches(labels);
                    if is_meant && series.heard(Time::MAX) <= Some(order.time) && is_missing(series, now, missed_after)
                    {
                        series.cut_off(now, now, Marker::Ended, None);
                        retired.entry(metric).or_default().push(labels.clone());
                    }
                }
            }
        }
        if !retired.is_empty() {
            // The roster is stored at once, and the windows only in their own time.
            self.renew_roster(now, policies);
        }
        retired
    }
}

/// One that reports must stay, or until its next sample an aggregate would pass for whole without it. So must one whose
/// source is failing, since nobody can know how it stands.
fn is_missing(series: &Series, now: Time, missed_after: Option<Duration>) -> bool {
    let Some(newest) = series.newest(now) else { return false };
    match newest.marker() {
        Some(Marker::Awaited) => true,
        Some(Marker::Failed) => matches!(series.fault(now), Some(Unknown::Unscraped(_))),
        Some(Marker::Ended | Marker::Idle) => false,
        None => missed_after.is_some_and(|age| {
            now - newest.time >= age || Cadence::is_overdue(series.entries(newest.time, now, 2), now)
        }),
    }
}
