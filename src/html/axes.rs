//! The axes of a plot: which values and times get a line and a label.

use crate::number::Short;
use crate::time::{Duration, Time};
use crate::views::kinds::Legend;
use crate::views::{Column, Extent, span};

/// Of a plot, in the units of its paths.
pub const HEIGHT: f64 = 400.0;

/// The part of the height that spikes get, on each side that has any.
const SPIKES: f64 = 0.25;
/// A value is a spike if it lies further from the thresholds than so many times their spread.
const REACH: f64 = 3.0;

/// The upright axis. It is even around the thresholds, and squeezed where spikes would flatten them.
pub struct Scale {
    /// The even part.
    range: Extent,
    /// With the spikes.
    whole: Extent,
    pub ticks: Vec<(f64, String)>,
    /// Where the even part ends and a squeezed one begins.
    pub breaks: Vec<f64>,
}

/// Whether the classes of a line are those of a threshold.
pub fn is_limit(classes: &str) -> bool {
    classes.ends_with("limit")
}

impl Scale {
    pub fn of(columns: &[Column], legend: &Legend) -> Scale {
        if !legend.levels.is_empty() {
            let ticks = legend.levels.iter().enumerate().map(|(level, name)| (level as f64, name.to_string()));
            let range = (-0.3, legend.levels.len() as f64 - 0.7);
            return Scale { range, whole: range, ticks: ticks.collect(), breaks: Vec::new() };
        }
        let values =
            || columns.iter().flat_map(|column| column.lines).flatten().flat_map(<[f64; 2]>::from).map(bounded);
        let (floor, ceiling) = usual_values(columns, legend).unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
        let mut scale = Scale::even(values().filter(|value| (floor..=ceiling).contains(value)));
        let (lowest, highest) = values().map(|value| (value, value)).fold(scale.range, span);
        scale.whole = (lowest, highest);
        for (spike, edge) in [(lowest, scale.range.0), (highest, scale.range.1)] {
            if spike != edge {
                scale.breaks.push(edge);
                scale.ticks.push((spike, compact(spike)));
            }
        }
        scale
    }

    fn even(values: impl Iterator<Item = f64> + Clone) -> Scale {
        let (low, high) = values.clone().map(|value| (value, value)).reduce(span).unwrap_or((0.0, 1.0));
        let is_whole = values.into_iter().all(|value| value.fract() == 0.0);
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
        let ticks = ticks.filter(|&tick| tick <= range.1).map(|tick| (tick, compact(tick))).collect();
        Scale { range, whole: range, ticks, breaks: Vec::new() }
    }

    /// From the top.
    pub fn y(&self, value: f64) -> f64 {
        let ((low, high), (lowest, highest)) = (self.range, self.whole);
        let value = value.clamp(lowest, highest);
        let [below, above] = [lowest < low, highest > high].map(|has_spike| if has_spike { SPIKES } else { 0.0 });
        // By the logarithm, so that a small spike still shows beside a huge one.
        let squeezed = |beyond: f64, furthest: f64| {
            let [beyond, furthest] = [beyond, furthest].map(|distance| bounded(distance / (high - low)).ln_1p());
            SPIKES * beyond / furthest
        };
        let height = if value > high {
            1.0 - above + squeezed(value - high, highest - high)
        } else if value < low {
            below - squeezed(low - value, low - lowest)
        } else {
            below + (1.0 - below - above) * (value - low) / (high - low)
        };
        (HEIGHT * (1.0 - height)).round()
    }

    pub fn extent(&self, (low, high): Extent) -> Extent {
        (self.y(low), self.y(high))
    }
}

/// So that no difference overflows.
fn bounded(value: f64) -> f64 {
    value.clamp(-1e300, 1e300)
}

/// The values that are no spikes, in a plot with thresholds: those within reach of them and of the usual value.
fn usual_values(columns: &[Column], legend: &Legend) -> Option<Extent> {
    let limits = legend.lines.iter().enumerate().filter(|(_, (_, classes))| is_limit(classes));
    let limits = limits.filter_map(|(line, _)| median(columns, line)).reduce(span)?;
    // Where every column has a spike, its other end is the usual one.
    let value = median(columns, 0).map_or(limits.0, |(low, high)| limits.0.min(high).max(low));
    let (low, high) = span(limits, (value, value));
    let spread = (high - low).max(low.abs() / 2.0).max(high.abs() / 2.0);
    (spread > 0.0).then_some((low - REACH * spread, high + REACH * spread))
}

/// Of the low and of the high ends of a line.
fn median(columns: &[Column], line: usize) -> Option<Extent> {
    let (lows, highs) = columns.iter().filter_map(|column| column.lines[line]).unzip();
    let middle = |mut ends: Vec<f64>| {
        ends.sort_by(f64::total_cmp);
        ends.get(ends.len() / 2).copied().map(bounded)
    };
    middle(lows).zip(middle(highs))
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
    use crate::views::kinds::{PolicyView, RuleView};

    /// A value of 10 between thresholds of 20 and 5, and then these values.
    fn with_thresholds(values: &[f64]) -> Scale {
        let column = |&value| Column::of([Some(value), Some(20.0), Some(5.0), None]);
        Scale::of(&[10.0; 20].iter().chain(values).map(column).collect::<Vec<_>>(), &RuleView::LEGEND)
    }

    #[test]
    fn spikes_keep_their_height_and_leave_the_thresholds_apart() {
        let scale = with_thresholds(&[5e6, 900.0, -7e3]);
        assert!(scale.y(5.0) - scale.y(20.0) > HEIGHT / 4.0);
        assert_eq!([scale.y(5e6), scale.y(-7e3)], [0.0, HEIGHT]);
        assert!(scale.y(5e6) < scale.y(900.0) && scale.y(900.0) < scale.y(scale.breaks[1]));
        let labels: Vec<&str> = scale.ticks.iter().map(|(_, label)| &**label).collect();
        assert!(labels.ends_with(&["-7k", "5M"]), "{labels:?}");
        assert!(with_thresholds(&[50.0, 0.0]).breaks.is_empty());
    }

    proptest::proptest! {
        #[test]
        fn any_numbers_stay_on_the_plot(values in uniform2(POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO)) {
            for [a, b] in [values, [values[0]; 2]] {
                let alone = Scale::of(&[Column::of([Some(a), Some(b), None, None])], &RuleView::LEGEND);
                for scale in [alone, with_thresholds(&[a, b])] {
                    assert!([a, b].iter().all(|&value| (0.0..=HEIGHT).contains(&scale.y(value))));
                    assert!(!scale.ticks.is_empty());
                }
            }
        }
    }
}
