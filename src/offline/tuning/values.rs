//! The values of one `--vary`: lists, and ranges of numbers, percentages and durations.

use std::str::FromStr;

use super::MOST_SETTINGS;
use crate::metrics::OrderedSet;
use crate::time::Duration;

const MILLION: i128 = 1_000_000;
/// Of a range that states no step, and is not of whole numbers.
const MOST_STEPS: i128 = 20;
const ROUND_SECONDS: [i128; 17] =
    [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1_800, 3_600, 7_200, 10_800, 21_600, 43_200];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadValues {
    #[error("write NAME=VALUES, such as JobsPerWorker=5..50 or targets.api.cooldown.reduce=1m,5m,15m")]
    NoName,
    #[error("a value is empty")]
    Empty,
    #[error("`{0}` is no number, percentage or duration that a range can take; write a range as 5..50 or 1m..1h:5m")]
    NoQuantity(String),
    #[error("the ends and the step of `{0}` must be all numbers, all percentages or all durations")]
    MixedUnits(String),
    #[error("the range runs backwards; write {to}..{from}")]
    Reversed { from: String, to: String },
    #[error("write the range as {from}..{to}")]
    Dash { from: String, to: String },
    #[error("the step of `{0}` must be above 0")]
    NoStep(String),
    #[error("that is more than {MOST_SETTINGS} values; narrow the range, or give it a step as in 100..50000:100")]
    TooMany,
}

/// `NAME=VALUES`, with each value as it would be written in a file.
#[derive(Clone, Debug)]
pub struct Vary {
    pub name: String,
    pub values: Vec<String>,
}

impl FromStr for Vary {
    type Err = BadValues;

    fn from_str(text: &str) -> Result<Vary, BadValues> {
        let (name, items) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or(BadValues::NoName)?;
        let mut values = OrderedSet::default();
        for item in items.split(',').map(str::trim) {
            match item.split_once("..") {
                _ if item.is_empty() => return Err(BadValues::Empty),
                Some((from, rest)) => values.extend(range(item, from, rest)?),
                None => values.extend([single(item)?]),
            }
            if values.len() > MOST_SETTINGS {
                return Err(BadValues::TooMany);
            }
        }
        Ok(Vary { name: name.trim().into(), values: values.into_iter().collect() })
    }
}

/// `5-50` would pass for a subtraction.
fn single(item: &str) -> Result<String, BadValues> {
    match item.split_once('-') {
        Some((from, to)) if magnitude(from).zip(magnitude(to)).is_some_and(|(from, to)| from < to) => {
            Err(BadValues::Dash { from: from.into(), to: to.into() })
        }
        Some(_) | None => Ok(item.into()),
    }
}

/// Whether two values are spellings of one, as `1m` and `60s` are, or `10%` and `0.1`. But `1` may be a count of units.
pub fn is_same(a: &str, b: &str) -> bool {
    let Some((first, second)) = Quantity::parse(a).zip(Quantity::parse(b)) else { return a == b };
    match (first.unit, second.unit) {
        (Unit::Percent, Unit::Plain) => first.millionths == 100 * second.millionths && second.millionths < MILLION,
        (Unit::Plain, Unit::Percent) => is_same(b, a),
        (one, other) => first.millionths == second.millionths && (one == other || first.millionths == 0),
    }
}

/// Whether their sizes can be compared. Zero goes with every unit.
pub fn have_one_unit(values: &[String]) -> bool {
    let mut quantities = values.iter().filter_map(|value| Quantity::parse(value)).filter(|own| own.millionths != 0);
    quantities.next().is_none_or(|first| quantities.all(|other| other.unit == first.unit))
}

/// The size of a value that has one, by which values are near or far. Durations are seconds.
pub fn magnitude(text: &str) -> Option<f64> {
    let Quantity { unit, millionths } = Quantity::parse(text)?;
    let number = millionths as f64 / MILLION as f64;
    Some(if unit == Unit::Percent { number / 100.0 } else { number })
}

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Plain,
    Percent,
    Seconds,
}

/// Counted in millionths, so that steps add up without noise.
#[derive(Clone, Copy)]
struct Quantity {
    unit: Unit,
    millionths: i128,
}

impl Quantity {
    fn parse(text: &str) -> Option<Quantity> {
        let (digits, unit) = text.strip_suffix('%').map_or((text, Unit::Plain), |digits| (digits, Unit::Percent));
        let Ok(number) = digits.parse::<f64>() else {
            return Some(Quantity { unit: Unit::Seconds, millionths: text.parse::<Duration>().ok()?.micros().into() });
        };
        let millionths = (number * MILLION as f64).round();
        let fits = number.abs() < 1e15 && (millionths != 0.0 || number == 0.0);
        fits.then_some(Quantity { unit, millionths: millionths as i128 })
    }
}

impl Unit {
    fn write(self, millionths: i128) -> String {
        let number = millionths as f64 / MILLION as f64;
        match self {
            Unit::Plain => number.to_string(),
            Unit::Percent => format!("{number}%"),
            Unit::Seconds => Duration::from_micros(millionths as i64).to_string(),
        }
    }

    /// The smallest round step that crosses a span in few enough.
    fn round_step(self, span: i128) -> i128 {
        let decimal = |first: i128| (0..24).flat_map(move |power| [1, 2, 5].map(|n| first * n * 10_i128.pow(power)));
        let steps: Vec<i128> = match self {
            Unit::Plain | Unit::Percent => decimal(1).collect(),
            Unit::Seconds => {
                let within_a_day = ROUND_SECONDS.map(|seconds| seconds * MILLION);
                decimal(1_000).take(9).chain(within_a_day).chain(decimal(86_400 * MILLION)).collect()
            }
        };
        steps.into_iter().find(|step| step * MOST_STEPS >= span).unwrap_or(span)
    }
}

/// `FROM..TO` or `FROM..TO:STEP`, with both ends.
fn range(whole: &str, from: &str, rest: &str) -> Result<Vec<String>, BadValues> {
    let (to, step) = rest.split_once(':').map_or((rest, None), |(to, step)| (to, Some(step)));
    let parse = |text: &str| Quantity::parse(text.trim()).ok_or_else(|| BadValues::NoQuantity(text.into()));
    let (low, high, step) = (parse(from)?, parse(to)?, step.map(parse).transpose()?);
    // A plain 0 goes with every unit.
    let stated = [low, high].into_iter().chain(step).filter(|own| own.millionths != 0 || own.unit != Unit::Plain);
    let units: Vec<Unit> = stated.map(|own| own.unit).collect();
    let unit = units.first().copied().unwrap_or(Unit::Plain);
    if units.iter().any(|&other| other != unit) {
        return Err(BadValues::MixedUnits(whole.into()));
    }
    let (low, high) = (low.millionths, high.millionths);
    if low > high {
        return Err(BadValues::Reversed { from: from.into(), to: to.into() });
    }
    let is_whole = [from, to].iter().all(|end| end.trim().parse::<i64>().is_ok());
    let (origin, step) = match step {
        Some(Quantity { millionths: ..=0, .. }) => return Err(BadValues::NoStep(whole.into())),
        Some(step) => (low, step.millionths),
        None if is_whole => (low, MILLION),
        None => {
            let step = unit.round_step(high - low);
            (low.div_euclid(step) * step, step)
        }
    };
    let steps = (high - origin) / step;
    if steps > MOST_SETTINGS as i128 {
        return Err(BadValues::TooMany);
    }
    let between = (1..=steps).map(|count| origin + count * step);
    Ok([low].into_iter().chain(between).chain([high]).map(|millionths| unit.write(millionths)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> Result<String, BadValues> {
        Ok(format!("x={text}").parse::<Vary>()?.values.join(" "))
    }

    #[test]
    fn ranges_have_both_ends_and_round_steps() {
        for (text, expected) in [
            ("-1..3", "-1 0 1 2 3"),
            ("5..30:10, 15,max", "5 15 25 30 max"),
            ("0.1..0.3:0.1", "0.1 0.2 0.3"),
            ("0.33..0.9", "0.33 0.35 0.4 0.45 0.5 0.55 0.6 0.65 0.7 0.75 0.8 0.85 0.9"),
            ("0..50%", "0% 5% 10% 15% 20% 25% 30% 35% 40% 45% 50%"),
            ("0..1h", "0s 5m 10m 15m 20m 25m 30m 35m 40m 45m 50m 55m 1h"),
            ("1m..4m:90s", "1m 2m30s 4m"),
            ("2.5..2.5", "2.5"),
        ] {
            assert_eq!(values(text).unwrap(), expected);
        }
    }

    #[test]
    fn a_bad_range_names_its_fault() {
        assert_eq!(values("9..5"), Err(BadValues::Reversed { from: "9".into(), to: "5".into() }));
        assert_eq!(values("1..5m"), Err(BadValues::MixedUnits("1..5m".into())));
        assert_eq!(values("1..5:0"), Err(BadValues::NoStep("1..5:0".into())));
        assert_eq!(values("1..inf"), Err(BadValues::NoQuantity("inf".into())));
        assert_eq!(values("0..99999999999999"), Err(BadValues::TooMany));
        assert_eq!(values("5-50"), Err(BadValues::Dash { from: "5".into(), to: "50".into() }));
        assert_eq!(values("1,,2"), Err(BadValues::Empty));
    }
}
