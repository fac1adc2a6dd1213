//! The samples of one modelled metric for one capacity.

use crate::metrics::{Labels, Name, Observation, Sample};
use crate::policy::ModelledSeries;
use crate::time::Time;

/// Tells the series of single units apart.
const UNIT_LABEL: &str = "unit";
/// Beyond this, a metric that needs a series for each unit is unknown.
const MOST_UNITS: u32 = 10_000;

pub struct Sender {
    metric: Name,
    labels: Labels,
    is_per_unit: bool,
    /// The series that have not ended.
    sent: Vec<Labels>,
}

impl Sender {
    /// None if the model's selector rules the capacity out.
    pub fn new(series: &ModelledSeries, capacity: &Labels, is_per_unit: bool) -> Option<Sender> {
        let labels = Some(series.labels.union(capacity)).filter(|labels| series.selector.matches(labels))?;
        Some(Sender { metric: series.selector.metric.clone(), labels, is_per_unit, sent: Vec::new() })
    }

    /// An unknown value goes out as NaN, so that no earlier one is taken for the present.
    pub fn send(&mut self, time: Time, value: Option<f64>, serving: u32, samples: &mut Vec<Sample>) {
        let units = if self.is_per_unit { serving.max(1) } else { 1 };
        let value = Observation::Number(value.filter(|_| units <= MOST_UNITS).unwrap_or(f64::NAN));
        let count = units.min(MOST_UNITS) as usize;
        self.end_all_but(count, time, samples);
        while self.sent.len() < count {
            self.sent.push(self.labels_of(self.sent.len()));
        }
        let sample = |labels: &Labels| Sample { metric: self.metric.clone(), labels: labels.clone(), time, value };
        samples.extend(self.sent.iter().map(sample));
    }

    pub fn end_all_but(&mut self, count: usize, time: Time, samples: &mut Vec<Sample>) {
        let ended = self.sent.drain(count.min(self.sent.len())..);
        samples.extend(ended.map(|labels| Sample {
            metric: self.metric.clone(),
            labels,
            time,
            value: Observation::Ended,
        }));
    }

    fn labels_of(&self, unit: usize) -> Labels {
        if !self.is_per_unit {
            return self.labels.clone();
        }
        self.labels.union(&Labels::pack([(UNIT_LABEL, &*(unit + 1).to_string())]))
    }
}
