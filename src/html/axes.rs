//! The axes of a plot: which values and times get a line and a label.

use super::plot::{Column, Extent, span};
use crate::number::Short;
use crate::time::{Duration, Time};

/// Of a plot, in the units of its paths.
pub const HEIGHT: f64 = 400.0;

/// The upright axis.
pub struct Scale {
    range: Extent,
    pub ticks: Vec<(f64, String)>,
}

impl Scale {
    pub fn of(columns: &[Column], levels: &[&str]) -> Scale {
        if !levels.is_empty() {
            let ticks = levels.iter().enumerate().map(|(level, name)| (level as f64, name.to_string()));
            return Scale { range: (-0.3, levels.len() as f64 - 0.7), ticks: ticks.collect() };
        }
        let extents = || columns.iter().flat_map(|column| column.lines).flatten();
        // Bounded, so that no difference overflows.
        let (low, high) = extents().reduce(span).unwrap_or((0.0, 1.0));
        let (low, high) = (low.clamp(-1e300, 1e300), high.clamp(-1e300, 1e300));
        let is_whole = extents().all(|(low, high)| low.fract() == 0.0 && high.fract() == 0.0);
        // From zero, unless that would flatten the lines.
        let low = if low > 0.0 && (low < high / 2.0 || low == high) { 0.0 } else { low };
        // Never zero, and for whole numbers so large that no line falls between two of them.
        let size = (high - low).max(high.abs() * 1e-3).max(if is_whole { 3.0 } else { 1e-300 });
        // The smallest round step that gives at most five intervals.
        let power = 10_f64.powf((size / 5.0).log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|factor| factor * power);
        let step = steps.into_iter().find(|step| size / step <= 5.0).unwrap_or(power * 10.0);
        let range = (low - size * 0.06, low + size * 1.08);
        let ticks = (0..7).map(|count| ((range.0 / step).ceil() + f64::from(count)) * step);
        Scale { range, ticks: ticks.filter(|&tick| tick <= range.1).map(|tick| (tick, compact(tick))).collect() }
    }

    /// From the top.
    pub fn y(&self, value: f64) -> f64 {
        let (low, high) = self.range;
        (HEIGHT * (high - value.clamp(low, high)) / (high - low)).round()
    }

    pub fn extent(&self, (low, high): Extent) -> Extent {
        (self.y(low), self.y(high))
    }
}

/// A number as a short label, such as `1.5k`.
fn compact(number: f64) -> String {
    if number != 0.0 && !(1e-4..1e15).contains(&number.abs()) {
        return format!("{number:.1e}");
    }
    for (unit, suffix) in [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")] {
        if number.abs() >= unit {
            return format!("{}{suffix}", Short(number / unit));
        }
    }
    Short(number).to_string()
}

/// A few round times, in UTC.
pub fn times(from: Time, to: Time) -> impl Iterator<Item = (Time, String)> {
    const DAY: i64 = 86_400;
    let length = (to - from).as_seconds();
    let round = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 10_800, 21_600, 43_200, DAY];
    let step = round.into_iter().find(|&step| length / step as f64 <= 5.0);
    let step = Duration::seconds(step.unwrap_or((length / 5.0 / DAY as f64).ceil() as i64 * DAY));
    let ticks = std::iter::successors(Some((from - Duration::MICROSECOND).next(step)), move |&time| Some(time + step));
    ticks.take(6).take_while(move |&time| time <= to).map(move |time| {
        let format = if step > Duration::seconds(70 * DAY) {
            "%b %Y"
        } else if time.is_multiple_of(Duration::seconds(DAY)) {
            "%b %-d"
        } else if step < Duration::minutes(1) {
            "%T"
        } else {
            "%R"
        };
        (time, time.timestamp().strftime(format).to_string())
    })
}

#[cfg(test)]
mod tests {
    use proptest::array::uniform2;
    use proptest::num::f64::{NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};

    use super::*;

    proptest::proptest! {
        #[test]
        fn any_numbers_stay_on_the_plot(values in uniform2(POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO)) {
            for [a, b] in [values, [values[0]; 2]] {
                let scale = Scale::of(&[Column::of([Some(a), Some(b), None, None])], &[]);
                assert!([a, b].iter().all(|&value| (0.0..=HEIGHT).contains(&scale.y(value))));
                assert!(!scale.ticks.is_empty());
            }
        }
    }
}
