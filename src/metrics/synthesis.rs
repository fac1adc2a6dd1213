//! The built-in ways to make one number of many: over a window, and across series.

use xsum::{Xsum, XsumSmall};

use super::{Counter, MANY_ENTRIES, Point, ewma, slope};
use crate::time::Duration;

/// What lies before a window would then have weighed only a sixteenth.
const HALF_LIVES_IN_A_WINDOW: f64 = 4.0;

/// A built-in synthesizing function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Synthesis {
    Last,
    Average,
    Sum,
    Count,
    Min,
    Max,
    P50,
    P90,
    P95,
    P99,
    Increase,
    Rate,
    Slope,
    Ewma,
}

impl Synthesis {
    /// The result for points in order of time, if they are enough.
    #[inline]
    pub fn apply(self, mut points: impl DoubleEndedIterator<Item = Point> + Clone, window: Duration) -> Option<f64> {
        let counted = points.clone().filter(|point| Counter::takes(point.value));
        let values = points.clone().map(|point| point.value);
        let all = points.clone();
        let first = points.next()?;
        let timed = all.map(|point| ((point.time - first.time).as_seconds(), point.value));
        match self {
            Synthesis::Last => Some(points.next_back().unwrap_or(first).value),
            Synthesis::Average => Some(sum_and_count(values)).map(|(sum, count)| sum / count as f64),
            Synthesis::Sum => Some(sum_and_count(values).0),
            Synthesis::Count => Some(values.count() as f64),
            Synthesis::Min => values.reduce(f64::min),
            Synthesis::Max => values.reduce(f64::max),
            Synthesis::P50 | Synthesis::P90 | Synthesis::P95 | Synthesis::P99 => {
                percentile(&mut values.collect::<Vec<_>>(), self.percent()?)
            }
            Synthesis::Increase => increase(counted),
            Synthesis::Rate => {
                let elapsed = (counted.clone().next_back()?.time - counted.clone().next()?.time).as_seconds();
                increase(counted).filter(|_| elapsed > 0.0).map(|rise| rise / elapsed)
            }
            Synthesis::Slope => slope(timed),
            Synthesis::Ewma => ewma(timed, window.as_seconds() / HALF_LIVES_IN_A_WINDOW),
        }
    }

    /// For a percentile.
    pub(super) fn percent(self) -> Option<f64> {
        let all = [(Synthesis::P50, 50.0), (Synthesis::P90, 90.0), (Synthesis::P95, 95.0), (Synthesis::P99, 99.0)];
        all.into_iter().find(|&(own, _)| own == self).map(|(_, percent)| percent)
    }

    /// Whether the result grows with the window, so that a window only partly collected gives too little.
    pub fn accumulates(self) -> bool {
        matches!(self, Synthesis::Sum | Synthesis::Count | Synthesis::Increase)
    }

    pub fn reads_a_counter(self) -> bool {
        matches!(self, Synthesis::Increase | Synthesis::Rate)
    }
}

/// It rests only on the counter's peaks, so it is the same for any of the samples that include both sides of each fall.
fn increase(mut points: impl Iterator<Item = Point>) -> Option<f64> {
    let mut from = points.next()?.value;
    let (mut counter, mut total) = (Counter::at(from), None);
    for point in points {
        let (peak, total) = (counter.peak(), total.get_or_insert(0.0));
        if counter.advance(point.value).restarted {
            *total += peak - from;
            from = 0.0;
        }
    }
    Some(total? + (counter.peak() - from))
}

/// The sum of many is exact, as that of a [slide](super::Slide) is.
#[inline]
fn sum_and_count(values: impl Iterator<Item = f64> + Clone) -> (f64, usize) {
    let (sum, count) = values.clone().fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    (if count < MANY_ENTRIES { sum } else { exact_sum(values) }, count)
}

fn exact_sum(values: impl Iterator<Item = f64>) -> f64 {
    let mut sum = XsumSmall::new();
    for value in values {
        sum.add(value);
    }
    sum.sum() + 0.0 // Turns -0 into 0.
}

pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// Interpolates linearly between the two nearest ranks. `p` is from 0 to 100.
pub fn percentile(values: &mut [f64], p: f64) -> Option<f64> {
    let last = values.len().checked_sub(1)?;
    let rank = rank_of(p, values.len());
    let (_, &mut below, above) = values.select_nth_unstable_by((rank as usize).min(last), f64::total_cmp);
    Some(between_ranks(below, above.iter().copied().reduce(f64::min), rank))
}

/// Counted from 0, among one or more numbers.
pub(super) fn rank_of(percent: f64, count: usize) -> f64 {
    percent / 100.0 * (count - 1) as f64
}

pub(super) fn between_ranks(below: f64, above: Option<f64>, rank: f64) -> f64 {
    below + (above.unwrap_or(below) - below) * rank.fract()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Aggregation {
    Sum,
    Average,
    Min,
    Max,
    Count,
}
