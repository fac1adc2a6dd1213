//! What depends on what: which readings a policy needs, and how often and how long each metric is needed.

use std::collections::BTreeSet;

use super::reading::DEFAULT_FORGET_AFTER;
use super::{Condition, Formula, Metric, MetricId, MetricKind, PolicySet, ReadingId};
use crate::metrics::Wanted;
use crate::time::Duration;

impl PolicySet {
    pub(super) fn bare_readings<'a>(
        &self,
        formulas: impl IntoIterator<Item = &'a Formula>,
    ) -> impl Iterator<Item = ReadingId> {
        formulas.into_iter().flat_map(Formula::metrics).map(|&(_, id)| self[id].bare)
    }

    fn read_by_metric(&self, metric: &Metric) -> Vec<ReadingId> {
        match &metric.kind {
            MetricKind::Reading(reading) => vec![*reading],
            MetricKind::Expression(formula) => self.bare_readings([formula]).collect(),
            _ => Vec::new(),
        }
    }

    /// These readings and all that they depend on.
    pub fn closure(&self, readings: impl IntoIterator<Item = ReadingId>) -> BTreeSet<ReadingId> {
        let mut pending: Vec<ReadingId> = readings.into_iter().collect();
        let mut found = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if found.insert(id) {
                pending.extend(self[id].operands().map(|operand| self[operand].bare));
                pending.extend(self.read_by_metric(&self[self[id].metric]));
            }
        }
        found
    }

    /// Every reading that some policy depends on.
    pub fn needed_readings(&self) -> BTreeSet<ReadingId> {
        self.closure(self.direct_needs().into_iter().map(|(reading, _)| reading))
    }

    /// The metrics that these readings come down to: all but the computed ones.
    pub fn inputs(&self, readings: impl IntoIterator<Item = ReadingId>) -> Vec<&Metric> {
        let ids: BTreeSet<MetricId> = self.closure(readings).into_iter().map(|reading| self[reading].metric).collect();
        ids.into_iter().map(|id| &self[id]).filter(|metric| !metric.is_computed()).collect()
    }

    /// The names under which samples are taken.
    pub fn wanted(&self) -> Wanted {
        let recorded = self.inputs(self.needed_readings()).into_iter().filter(|metric| metric.is_recorded());
        recorded.map(|metric| metric.name.clone()).collect()
    }

    /// The labels that policies select or group by.
    pub fn label_names(&self) -> BTreeSet<String> {
        let matched =
            self.readings.iter().flat_map(|reading| &reading.selector.matchers).map(|matcher| matcher.label());
        let aggregates = self.readings.iter().filter_map(|reading| reading.aggregate.as_ref());
        let grouped =
            aggregates.flat_map(|aggregate| &aggregate.by).chain(self.targets.iter().flat_map(|target| &target.by));
        let patterns = self
            .alerts
            .iter()
            .flat_map(|alert| if let Condition::Sequence { by, .. } = &alert.condition { &by[..] } else { &[] });
        matched
            .chain(grouped.chain(patterns).map(String::as_str))
            .chain(self.pools.iter().flat_map(super::Pool::label_names))
            .map(String::from)
            .collect()
    }

    /// The longest window over a built-in metric.
    pub fn activity_window(&self) -> Duration {
        let on_activity =
            self.readings.iter().filter(|reading| matches!(self[reading.metric].kind, MetricKind::Builtin(_)));
        on_activity.map(|reading| reading.window).max().unwrap_or_default()
    }

    /// How long before its first tick a replay begins. Windows may read metrics that have windows of their own.
    pub fn warm_up(&self) -> Duration {
        self.readings.iter().map(|reading| reading.window).max().unwrap_or_default().times(4.0)
    }

    /// How long a sample can bear on decisions, if only by keeping its series from being forgotten.
    pub fn memory(&self) -> Duration {
        self.needed_readings().into_iter().map(|reading| self[reading].silence()).fold(self.warm_up(), Duration::max)
    }

    fn direct_needs(&self) -> Vec<(ReadingId, Need)> {
        let needs = self.all().flat_map(|policy| {
            let need = Need { every: policy.common.every, forget_after: policy.common.forget_after };
            self.read_by(policy).into_iter().map(move |reading| (reading, need))
        });
        needs.collect()
    }
}

/// The most that any reader asks.
#[derive(Clone, Copy)]
struct Need {
    every: Duration,
    forget_after: Option<Duration>,
}

impl Need {
    fn add_to(self, slot: &mut Option<Need>) {
        let other = slot.unwrap_or(self);
        let forget_after = match (self.forget_after, other.forget_after) {
            (Some(stated), None) | (None, Some(stated)) if stated <= DEFAULT_FORGET_AFTER => None,
            (a, b) => a.max(b),
        };
        *slot = Some(Need { every: self.every.min(other.every), forget_after });
    }
}

/// Hands `every` and `forget_after` down from the policies to the metrics and readings that they depend on.
pub fn propagate(set: &mut PolicySet) {
    let mut of_readings = vec![None; set.readings.len()];
    let mut of_metrics = vec![None; set.metrics.len()];
    set.direct_needs().into_iter().for_each(|(reading, need)| need.add_to(&mut of_readings[reading.0]));
    // A reading comes after those that it depends on, and a metric's bare reading before its other readings.
    for index in (0..set.readings.len()).rev() {
        let id = set.readings[index].metric;
        if let Some(need) = of_readings[index] {
            let reading = &mut set.readings[index];
            // A reader's short memory must not cut off a slow metric that is still fresh.
            reading.forget_after = reading
                .forget_after
                .or(need.forget_after.map(|stated| stated.max(reading.max_age.unwrap_or_default())));
            set.readings[index].operands().for_each(|operand| need.add_to(&mut of_readings[set[operand].bare.0]));
            need.add_to(&mut of_metrics[id.0]);
        }
        if let Some(need) = of_metrics[id.0].filter(|_| set[id].bare.0 == index) {
            let every = *set.metrics[id.0].every.get_or_insert(need.every);
            set.read_by_metric(&set[id])
                .into_iter()
                .for_each(|input| Need { every, ..need }.add_to(&mut of_readings[input.0]));
        }
    }
}
