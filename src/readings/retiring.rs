//! Ends series on someone's word that they will not return.

use std::collections::BTreeMap;

use super::{SampleStore, Series};
use crate::control::Forgetting;
use crate::evidence::{Cadence, Unknown};
use crate::metrics::{Labels, Marker, Point, Selector};
use crate::policy::{MetricId, PolicySet};
use crate::time::{Duration, Time};

/// A sender of batches pauses for many of its intervals, so a shorter silence says nothing.
const SHORTEST_OVERDUE: Duration = Duration::minutes(1);
/// One sender with a wrong clock must not keep every series of its metric from being forgotten.
const LONGEST_DELAY: Duration = Duration::hours(1);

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
                let patience = Patience {
                    missed_after,
                    delay: slot.lateness.expected(now, missed_after.unwrap_or_default()).min(LONGEST_DELAY),
                    is_fetched: !slot.is_pushed && !slot.is_builtin,
                };
                for (labels, series) in slot.history.all_mut() {
                    let is_meant = order.covers(labels) && selectors.iter().any(|selector| selector.matches(labels));
                    if !is_meant || (series.has_ended(now) && !slot.is_builtin) {
                        continue;
                    }
                    if series.heard(Time::MAX) <= Some(order.time) && patience.misses(series, now) {
                        series.end(now);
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

/// How long the series of one metric may be silent and still be alive.
struct Patience {
    missed_after: Option<Duration>,
    /// How late their samples arrive.
    delay: Duration,
    /// A scrape or query says by itself when a series has left.
    is_fetched: bool,
}

impl Patience {
    /// One that reports must stay, or until its next sample an aggregate would pass for whole without it. So must one
    /// whose source is failing, since nobody can know how it stands.
    fn misses(&self, series: &Series, now: Time) -> bool {
        let Some(newest) = series.newest(now) else { return false };
        let silence = match newest.marker() {
            Some(Marker::Failed) => return matches!(series.fault(now), Some(Unknown::Unscraped(_))),
            Some(Marker::Ended | Marker::Idle) => return false,
            None if self.is_fetched => return false,
            None => now - (newest.time + self.delay),
            // Nothing could arrive while the host was down, so after a restart its silence counts from the marker.
            Some(Marker::Awaited) => now - newest.time,
        };
        let Some(age) = self.missed_after else { return newest.marker().is_some() };
        let samples = series.entries(newest.time, now, 3).filter(|entry: &Point| entry.marker().is_none());
        let is_overdue = series.heard(now).is_some_and(|heard| Cadence::is_overdue(samples, heard + silence));
        silence >= age || (is_overdue && silence >= SHORTEST_OVERDUE)
    }
}
