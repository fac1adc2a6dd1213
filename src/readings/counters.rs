//! Reading through a metric that sums counters, to the counters underneath.

use super::TickView;
use super::view::Purpose;
use crate::evidence::{Provenance, Row, Table, Unknown, Value, join};
use crate::metrics::{Labels, Name, Synthesis};
use crate::policy::{Reading, ReadingId};

/// The single counters behind a reading.
pub struct Counters {
    /// A row for each, under the labels that it has in the reading, which several may share.
    pub table: Table,
    /// In the order of the rows: the series that each is, and its factor.
    pub origins: Vec<((Name, Labels), f64)>,
}

impl TickView<'_> {
    /// The increase or rate of a sum, as the sum of those of its summands. None for any other reading.
    pub(super) fn sum_summands(&self, reading: &Reading, vote: Option<&[String]>) -> Option<Table> {
        if reading.summands.is_empty() || !reading.function.builtin().is_some_and(Synthesis::reads_a_counter) {
            return None;
        }
        let view = self.for_reader(self.reader.of(&self.policies[reading.metric]));
        let siblings = reading.aggregate.as_ref().map(|aggregate| &aggregate.by[..]).or(vote);
        let tables: Vec<Table> =
            reading.summands.iter().map(|&(id, _)| view.read_as(id, Purpose::Values, siblings)).collect();
        let sum = |labels: &Labels| -> Result<Value, Unknown> {
            let mut sum = Value { number: 0.0, from: Provenance::NONE };
            for (table, (_, factor)) in tables.iter().zip(&reading.summands) {
                let summand = table.lookup(labels)?;
                sum.number += summand.number * factor;
                sum.from.add(&summand.from);
            }
            Ok(sum)
        };
        let instances = join(&tables.iter().collect::<Vec<_>>(), false).into_iter();
        let selected = instances.filter(|labels| reading.selector.matches(labels));
        let rows: Vec<Row> = selected.map(|labels| (labels.clone(), sum(&labels))).collect();
        Some(Table::of(reading.selector.metric.clone(), rows))
    }

    /// The newest sample of each counter. Those that agree in the `by` labels can take each other's place.
    pub fn counters(&self, id: ReadingId, by: &[String]) -> Counters {
        let reading = &self.policies[id];
        let mut counters = match &reading.summands[..] {
            [] => {
                let mut table = self.read_as(id, Purpose::Counters, Some(by));
                // A computed count that is too low would look like a restart.
                if self.policies[reading.metric].is_computed() {
                    for (_, result) in &mut table.rows {
                        *result = result.clone().and_then(Value::whole);
                    }
                }
                let origins = table.rows.iter().map(|(labels, _)| ((table.metric.clone(), labels.clone()), 1.0));
                Counters { origins: origins.collect(), table }
            }
            summands => self.counters_of_sum(reading, summands, by),
        };
        if let Some(aggregate) = &reading.aggregate {
            for (labels, _) in &mut counters.table.rows {
                *labels = labels.keep(&aggregate.by);
            }
        }
        let Counters { table: Table { metric, rows, unseen, absent, .. }, origins } = counters;
        Counters { table: Table::new(metric, rows, unseen, absent), origins }
    }

    fn counters_of_sum(&self, reading: &Reading, summands: &[(ReadingId, f64)], by: &[String]) -> Counters {
        let (view, health) = (self.for_reader(self.reader.of(&self.policies[reading.metric])), self.health(reading));
        let mut all = Counters { table: Table::of(reading.selector.metric.clone(), Vec::new()), origins: Vec::new() };
        all.table.unseen.extend(health.iter().flat_map(|health| health.unseen()));
        for &(summand, factor) in summands {
            let Counters { table, origins } = view.counters(summand, by);
            for (row, (series, own_factor)) in table.rows.into_iter().zip(origins) {
                if reading.selector.admits(&row.0) {
                    all.table.rows.push(row);
                    all.origins.push((series, own_factor * factor));
                }
            }
            all.table.unseen.extend(table.unseen);
            all.table.absent.extend(table.absent);
        }
        all
    }
}
