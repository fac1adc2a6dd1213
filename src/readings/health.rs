//! A metric's `healthy`: where it holds now, and when in a window it did not.

use std::rc::Rc;

use super::{Bindings, TickView};
use crate::evidence::{Gap, GapCause, Lack, Table, Unknown, Unseen, Value};
use crate::metrics::{Labels, Marker, Name};
use crate::policy::{Formula, MetricId, MetricKind, Reading};
use crate::time::{Duration, Time};

pub(super) struct Health {
    metric: Name,
    condition: Name,
    /// A row for each instance of the condition, only to find those that go with a series.
    instances: Table,
    /// In the order of the rows.
    records: Vec<Record>,
    pub kept_since: Time,
}

struct Record {
    is_current: bool,
    /// Since when the condition has not been true.
    failing_since: Option<Time>,
    gaps: Vec<Gap>,
}

impl Health {
    /// What a series lacks now. Each instance of the condition that goes with it must be true, and there must be one.
    pub fn lack(&self, labels: &Labels) -> Option<Lack> {
        let mut current = self.partners(labels).filter(|record| record.is_current).peekable();
        let since = match current.peek() {
            None => self.kept_since,
            Some(_) => current.filter_map(|record| record.failing_since).min()?,
        };
        Some(self.unhealthy(labels, since))
    }

    pub fn gaps(&self, labels: &Labels) -> Vec<Gap> {
        self.partners(labels).flat_map(|record| record.gaps.iter().copied()).collect()
    }

    /// Where the condition is not true, there may be series that nothing is known of.
    pub fn unseen(&self) -> impl Iterator<Item = Unseen> {
        self.instances.rows.iter().zip(&self.records).filter_map(|((labels, _), record)| {
            Some(Unseen { labels: labels.clone(), lack: self.unhealthy(labels, record.failing_since?) })
        })
    }

    fn unhealthy(&self, labels: &Labels, since: Time) -> Lack {
        Lack::Unhealthy {
            metric: self.metric.clone(),
            labels: labels.clone(),
            condition: self.condition.clone(),
            since,
        }
    }

    fn partners(&self, labels: &Labels) -> impl Iterator<Item = &Record> {
        self.instances.partners(labels, usize::MAX).into_iter().map(|row| &self.records[row])
    }
}

impl TickView<'_> {
    /// A value for each instance of the condition that is true beyond doubt.
    pub(super) fn judge_health(&self, id: MetricId, condition: &Formula) -> Table {
        let not_true = || Err(Unknown::Source(format!("`{condition}` is not true").into()));
        let mut table = self.tabulate(id, condition, |labels| {
            if self.is_certain(condition, Bindings::of(labels)) { Ok(Value::new_at(self.now, 1.0)) } else { not_true() }
        });
        if table.rows.is_empty() {
            table.rows.push((Labels::default(), not_true()));
        }
        table
    }

    /// None if the reading's metric states no `healthy`.
    pub(super) fn health(&self, reading: &Reading) -> Option<Rc<Health>> {
        let (metric, id) = (&self.policies[reading.metric], self.policies[reading.metric].healthy?);
        let MetricKind::Health(condition) = &self.policies[id].kind else { return None };
        let window = if reading.function.is_last() { Duration::ZERO } else { reading.window };
        Some(self.memo.healths.get((id, self.reader, window), || {
            let (mut rows, mut records, mut kept_since) = (Vec::new(), Vec::new(), self.now);
            self.with_slot(id, |slot| {
                kept_since = slot.history.kept_since();
                for (labels, series) in slot.history.all() {
                    let entries = series.entries(self.now - window, self.now, 1);
                    let ends = entries.clone().skip(1).map(|next| next.time).chain([self.now]);
                    let failures = entries.zip(ends).filter(|(entry, _)| entry.marker() == Some(Marker::Failed));
                    let gaps = failures.map(|(entry, to)| Gap { from: entry.time, to, cause: GapCause::Unhealthy });
                    let failing = series.newest(self.now).filter(|newest| newest.marker() == Some(Marker::Failed));
                    rows.push((labels.clone(), Ok(Value::new_at(self.now, 1.0))));
                    records.push(Record {
                        is_current: !series.has_ended(self.now),
                        failing_since: failing.map(|marker| marker.time),
                        gaps: gaps.collect(),
                    });
                }
            });
            let (metric, condition) = (metric.name.clone(), condition.to_string().into());
            Health { instances: Table::of(metric.clone(), rows), metric, condition, records, kept_since }
        }))
    }
}
