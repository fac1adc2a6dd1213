//! The samples of one answer, by metric.

use std::sync::Arc;

use super::{Labels, Name, Point, Sample};

/// Answers mostly have the series of the one before, and then share its `labels`.
#[derive(Clone, Debug)]
pub struct Column {
    pub metric: Name,
    pub labels: Arc<[Labels]>,
    /// One for each of the labels.
    pub points: Vec<Point>,
}

#[derive(Clone, Debug, Default)]
pub struct Columns(pub Vec<Column>);

impl Column {
    pub fn iter(&self) -> impl Iterator<Item = (&Labels, Point)> {
        self.labels.iter().zip(self.points.iter().copied())
    }
}

impl Columns {
    /// The number of samples.
    pub fn len(&self) -> usize {
        self.0.iter().map(|column| column.points.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|column| column.points.is_empty())
    }

    pub fn to_samples(&self) -> Vec<Sample> {
        let mut samples = Vec::with_capacity(self.len());
        for column in &self.0 {
            samples.extend(column.iter().map(|(labels, point)| Sample::of(&column.metric, labels, point)));
        }
        samples
    }
}

impl From<Vec<Sample>> for Columns {
    fn from(samples: Vec<Sample>) -> Columns {
        let column = |run: &[Sample]| Column {
            metric: run[0].metric.clone(),
            labels: run.iter().map(|sample| sample.labels.clone()).collect(),
            points: run.iter().map(Sample::point).collect(),
        };
        Columns(Sample::runs(&samples).map(column).collect())
    }
}
