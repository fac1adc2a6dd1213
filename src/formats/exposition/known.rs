//! The series that an exporter has had, by the text that names them, and the columns that a page fills with them.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashTable;

use crate::metrics::{Column, Columns, Labels, Name, OrderedMap, Point, Wanted};

#[derive(Default)]
pub struct Known {
    /// The texts of all series, one after another.
    texts: String,
    series: Vec<Series>,
    /// Positions in `series`, by their text.
    positions: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
    metrics: OrderedMap<Name, Metric>,
}

struct Series {
    /// Where its text ends. The texts are at most a few pages long, and a page is far below 4 GB.
    end: u32,
    metric: u32,
    labels: Labels,
}

#[derive(Default)]
struct Metric {
    /// One that is known may no longer be.
    is_wanted: bool,
    /// Its series on the last page.
    last: Arc<[Labels]>,
    /// Those on this page, once they differ.
    changed: Option<Vec<Labels>>,
    points: Vec<Point>,
}

impl Known {
    pub fn begin_page(&mut self, wanted: &Wanted) {
        for (name, metric) in &mut self.metrics {
            metric.is_wanted = wanted.contains(name);
            metric.changed = None;
            metric.points = Vec::with_capacity(if metric.is_wanted { metric.last.len() } else { 0 });
        }
    }

    /// That of the series at a position, if its metric is wanted.
    #[inline]
    pub fn wanted_text(&self, position: usize) -> Option<&[u8]> {
        let metric = &self.metrics[self.series.get(position)?.metric as usize];
        metric.is_wanted.then(|| text_at(&self.texts, &self.series, position))
    }

    pub fn position(&self, text: &str) -> Option<usize> {
        let is_it = |&position: &u32| text_at(&self.texts, &self.series, position as usize) == text.as_bytes();
        self.positions.find(self.hasher.hash_one(text.as_bytes()), is_it).map(|&position| position as usize)
    }

    /// For a series of a wanted metric. Gives its position.
    pub fn learn(&mut self, text: &str, name: &Name, labels: Labels) -> usize {
        let entry = self.metrics.entry(name.clone());
        let (position, metric) = (self.series.len(), entry.index() as u32);
        entry.or_default().is_wanted = true;
        self.texts.push_str(text);
        self.series.push(Series { end: self.texts.len() as u32, metric, labels });
        let hash = |&position: &u32| self.hasher.hash_one(text_at(&self.texts, &self.series, position as usize));
        self.positions.insert_unique(hash(&(position as u32)), position as u32, hash);
        position
    }

    /// A sample of the series at a position.
    #[inline]
    pub fn add(&mut self, position: usize, point: Point) {
        let Series { metric, labels, .. } = &self.series[position];
        let Metric { last, changed, points, .. } = &mut self.metrics[*metric as usize];
        if changed.is_some() || last.get(points.len()) != Some(labels) {
            changed.get_or_insert_with(|| last[..points.len()].to_vec()).push(labels.clone());
        }
        points.push(point);
    }

    /// `length` is that of the page's text.
    pub fn finish_page(&mut self, length: usize) -> Columns {
        let mut columns = Columns::default();
        for (name, Metric { last, changed, points, .. }) in &mut self.metrics {
            if let Some(changed) = changed.take() {
                *last = changed.into();
            } else if points.len() < last.len() {
                *last = last[..points.len()].into();
            }
            if !points.is_empty() {
                columns.0.push(Column { metric: name.clone(), labels: last.clone(), points: std::mem::take(points) });
            }
        }
        // Series that left the page would otherwise be remembered for ever.
        if self.series.len() > columns.len() * 2 || self.texts.len() > length * 2 {
            *self = Known::default();
        }
        columns
    }
}

#[inline]
fn text_at<'a>(texts: &'a str, series: &[Series], position: usize) -> &'a [u8] {
    let start = position.checked_sub(1).map_or(0, |before| series[before].end);
    texts.as_bytes().get(start as usize..series[position].end as usize).unwrap_or_default()
}
