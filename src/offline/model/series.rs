//! The samples of one modelled metric for one capacity.

use crate::metrics::{Labels, Name, Observation, Sample};
use crate::policy::ModelledSeries;
use crate::time::Time;

/// Tells the series of single units apart. It is lengthened where a real label has that name.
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

    /// The value as so many reporters give it, which is not at all if there are none. An unknown value goes out as NaN,
    /// so that no earlier one is taken for the present.
    pub fn send(&mut self, time: Time, value: Option<f64>, reporters: u32, samples: &mut Vec<Sample>) {
        let wanted = if self.is_per_unit { reporters } else { reporters.min(1) };
        let value = Observation::Number(value.filter(|_| wanted <= MOST_UNITS).unwrap_or(f64::NAN));
        let count = wanted.min(MOST_UNITS) as usize;
        while self.sent.len() < count {
            self.sent.push(self.labels_of(self.sent.len()));
        }
        for labels in self.sent.drain(count..) {
            samples.push(Sample { metric: self.metric.clone(), labels, time, value: Observation::Ended });
        }
        for labels in &self.sent {
            samples.push(Sample { metric: self.metric.clone(), labels: labels.clone(), time, value });
        }
    }

    fn labels_of(&self, unit: usize) -> Labels {
        if !self.is_per_unit {
            return self.labels.clone();
        }
        let mut name = UNIT_LABEL.to_string();
        while self.labels.get(&name).is_some() {
            name.push('_');
        }
        self.labels.union(&Labels::pack([(&*name, &*(unit + 1).to_string())]))
    }
}
