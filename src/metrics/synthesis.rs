//! The built-in ways to make one number of many: over a window, and across series.

use super::{Name, Partial, Point, Provenance, Unknown, Value};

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
}

impl Synthesis {
    /// The result for points in order of time, if they are enough.
    pub fn apply(self, mut points: impl DoubleEndedIterator<Item = Point> + Clone) -> Option<f64> {
        let values = points.clone().map(|point| point.value);
        let first = points.next()?;
        let quantile = |p| percentile(&mut values.clone().collect::<Vec<_>>(), p);
        match self {
            Synthesis::Last => Some(points.next_back().unwrap_or(first).value),
            Synthesis::Average => mean(values),
            Synthesis::Sum => Some(values.sum()),
            Synthesis::Count => Some(values.count() as f64),
            Synthesis::Min => values.reduce(f64::min),
            Synthesis::Max => values.reduce(f64::max),
            Synthesis::P50 => quantile(50.0),
            Synthesis::P90 => quantile(90.0),
            Synthesis::P95 => quantile(95.0),
            Synthesis::P99 => quantile(99.0),
            Synthesis::Increase => increase(values),
            Synthesis::Rate => {
                let elapsed = (points.next_back()?.time - first.time).as_seconds();
                increase(values).filter(|_| elapsed > 0.0).map(|rise| rise / elapsed)
            }
        }
    }

    /// Whether the result grows with the window, so that a window only partly collected gives too little.
    pub fn accumulates(self) -> bool {
        matches!(self, Synthesis::Sum | Synthesis::Count | Synthesis::Increase)
    }
}

/// A fall is a counter that restarted from zero.
fn increase(values: impl Iterator<Item = f64> + Clone) -> Option<f64> {
    let rises = values.clone().zip(values.skip(1)).map(|(from, to)| if to >= from { to - from } else { to });
    rises.reduce(|total, rise| total + rise)
}

pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// Interpolates linearly between the two nearest ranks. `p` is from 0 to 100.
pub fn percentile(values: &mut [f64], p: f64) -> Option<f64> {
    let last = values.len().checked_sub(1)?;
    let rank = p / 100.0 * last as f64;
    let (_, &mut below, above) = values.select_nth_unstable_by((rank as usize).min(last), f64::total_cmp);
    let above = above.iter().copied().reduce(f64::min).unwrap_or(below);
    Some(below + (above - below) * rank.fract())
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

/// Combines the series of one group.
#[derive(Clone, Debug)]
pub struct Accumulator {
    aggregation: Aggregation,
    total: f64,
    count: f64,
    from: Provenance,
    /// The gravest reason among the unknown series.
    unknown: Option<Unknown>,
    idle: Option<Unknown>,
}

impl Accumulator {
    pub fn new(aggregation: Aggregation) -> Accumulator {
        Accumulator { aggregation, total: 0.0, count: 0.0, from: Provenance::NONE, unknown: None, idle: None }
    }

    pub fn add(&mut self, result: Result<Value, Unknown>) {
        match result {
            Ok(Value { number, from }) => {
                self.total = match self.aggregation {
                    Aggregation::Min if self.count > 0.0 => self.total.min(number),
                    Aggregation::Max if self.count > 0.0 => self.total.max(number),
                    _ => self.total + number,
                };
                self.count += 1.0;
                self.from = self.from.and(from);
            }
            Err(unknown) if self.unknown.is_none() || !unknown.is_silence() => self.unknown = Some(unknown),
            Err(_) => {}
        }
    }

    /// Adds a series that has no value and lacks nothing, as when no event happened.
    pub fn add_idle(&mut self, reason: Unknown) {
        self.idle = Some(reason);
    }

    /// The group's value; none if it has no series.
    pub fn finish(self, metric: &Name) -> Option<Result<Value, Unknown>> {
        let missing = self.unknown.is_some().then_some(Partial::Missing);
        let number = match self.aggregation {
            Aggregation::Average => self.total / self.count,
            Aggregation::Count => self.count,
            _ => self.total,
        };
        Some(match self.unknown {
            Some(unknown) if self.count == 0.0 || !unknown.is_silence() => Err(unknown),
            None if self.count == 0.0 => Err(self.idle?),
            _ if !number.is_finite() => Err(Unknown::NotFinite(metric.clone())),
            _ => Ok(Value { number, from: self.from.and(Provenance { partial: missing, ..Provenance::NONE }) }),
        })
    }
}
