//! Instants and durations as whole microseconds. Arithmetic saturates, so no input can overflow it.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Microseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    /// Before everything: the start of year 1.
    pub const MIN: Time = Time(-62_135_596_800_000_000);
    /// After everything: the start of year 9999.
    pub const MAX: Time = Time(253_370_764_800_000_000);

    pub fn from_micros(micros: i64) -> Time {
        Time(micros.clamp(Time::MIN.0, Time::MAX.0))
    }

    pub fn from_seconds(seconds: f64) -> Time {
        Time::from_micros((seconds * 1e6).round() as i64)
    }

    pub fn micros(self) -> i64 {
        self.0
    }

    pub fn seconds(self) -> f64 {
        self.0 as f64 / 1e6
    }

    /// The latest multiple of `every` that is not after this time.
    pub fn floor(self, every: Duration) -> Time {
        Time(self.0 - self.0.rem_euclid(every.0.max(1)))
    }

    /// The first multiple of `every` after this time.
    pub fn next(self, every: Duration) -> Time {
        self.floor(every) + every
    }

    pub fn is_multiple_of(self, every: Duration) -> bool {
        self.floor(every) == self
    }

    /// It prints every digit.
    pub fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_microsecond(self.0).unwrap_or(jiff::Timestamp::MAX)
    }
}

impl From<jiff::Timestamp> for Time {
    fn from(timestamp: jiff::Timestamp) -> Time {
        Time::from_micros(timestamp.as_microsecond())
    }
}

impl Add<Duration> for Time {
    type Output = Time;
    fn add(self, duration: Duration) -> Time {
        Time::from_micros(self.0.saturating_add(duration.0))
    }
}

impl Sub<Duration> for Time {
    type Output = Time;
    fn sub(self, duration: Duration) -> Time {
        Time::from_micros(self.0.saturating_sub(duration.0))
    }
}

/// The time from `earlier` to `self`, or zero if `earlier` is later.
impl Sub for Time {
    type Output = Duration;
    fn sub(self, earlier: Time) -> Duration {
        Duration(self.0.saturating_sub(earlier.0).max(0))
    }
}

/// For people, so to the second. A program gets the [timestamp](Time::timestamp).
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.floor(Duration::seconds(1)).timestamp().fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.timestamp())
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse::<jiff::Timestamp>().map(Time::from).map_err(serde::de::Error::custom)
    }
}

/// A step of the clock: the moment that was called `from` is now called `to`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Jump {
    pub from: Time,
    pub to: Time,
}

impl Jump {
    /// The furthest back that ticks wait for the clock to catch up, so that none is repeated.
    pub const LONGEST_WAIT: Duration = Duration::minutes(1);

    /// A past time by the new clock. It seems no longer ago than it did, so no wait that runs from it is cut short.
    pub fn past(self, time: Time) -> Time {
        (time + (self.to - self.from)).min(self.to)
    }

    /// A coming time by the new clock, as far ahead as it was.
    pub fn deadline(self, time: Time) -> Time {
        if time == Time::MAX { time } else { self.to + (time - self.from) }
    }

    /// Its [deadline](Jump::deadline), unless the time had already come.
    pub fn if_coming(self, time: Time) -> Option<Time> {
        (time > self.from).then(|| self.deadline(time))
    }

    /// Whether samples from before it are of no use after it.
    pub fn is_large(self) -> bool {
        self.from - self.to > Jump::LONGEST_WAIT || self.to - self.from > Duration::minutes(10)
    }
}

impl fmt::Display for Jump {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the wall clock has jumped from {} to {}", self.from, self.to)
    }
}

/// A length of time that is never negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(i64);

impl Duration {
    pub const ZERO: Duration = Duration(0);
    pub const MICROSECOND: Duration = Duration(1);
    const LONGEST: Duration = Duration::hours(24 * 3660);

    pub fn from_micros(micros: i64) -> Duration {
        Duration(micros.max(0))
    }

    pub fn micros(self) -> i64 {
        self.0
    }

    pub const fn millis(count: i64) -> Duration {
        Duration(count * 1_000)
    }

    pub const fn seconds(count: i64) -> Duration {
        Duration::millis(count * 1_000)
    }

    pub const fn minutes(count: i64) -> Duration {
        Duration::seconds(count * 60)
    }

    pub const fn hours(count: i64) -> Duration {
        Duration::minutes(count * 60)
    }

    pub fn as_seconds(self) -> f64 {
        self.0 as f64 / 1e6
    }

    pub fn as_millis(self) -> f64 {
        self.0 as f64 / 1e3
    }

    /// For people: in whole seconds, or below one in milliseconds.
    pub fn roughly(self) -> Duration {
        let unit = if self < Duration::seconds(1) { Duration::millis(1) } else { Duration::seconds(1) };
        unit.times((self.as_seconds() / unit.as_seconds()).round())
    }

    pub fn times(self, factor: f64) -> Duration {
        Duration(((self.0 as f64 * factor) as i64).max(0))
    }

    /// How many whole `parts` fit into this duration.
    pub fn count(self, part: Duration) -> u64 {
        (self.0 / part.0.max(1)).unsigned_abs()
    }
}

impl Add for Duration {
    type Output = Duration;
    fn add(self, other: Duration) -> Duration {
        Duration(self.0.saturating_add(other.0))
    }
}

/// The difference, or zero if `other` is longer.
impl Sub for Duration {
    type Output = Duration;
    fn sub(self, other: Duration) -> Duration {
        Duration::from_micros(self.0 - other.0)
    }
}

impl From<Duration> for std::time::Duration {
    fn from(duration: Duration) -> Self {
        Self::from_micros(duration.0.unsigned_abs())
    }
}

impl FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Duration, String> {
        match text.parse::<f64>() {
            Ok(0.0) => return Ok(Duration::ZERO),
            Ok(number) if number.is_finite() => return Err(format!("`{text}` has no unit: write {text}s or {text}m")),
            _ => {}
        }
        let micros = text
            .parse::<jiff::Span>()
            .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()))
            .map_err(|_| format!("`{text}` is not a duration such as 90s, 5m, 1h30m or 7d"))?
            .as_micros();
        match i64::try_from(micros) {
            Ok(..0) => Err(format!("`{text}` is negative")),
            Ok(micros) if micros <= Duration::LONGEST.0 => Ok(Duration(micros)),
            _ => Err(format!("`{text}` is longer than ten years")),
        }
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0 == 0 {
            return f.write_str("0s");
        }
        let mut rest = self.0;
        let day = Duration::hours(24).0;
        for (unit, size) in [("d", day), ("h", day / 24), ("m", 60_000_000), ("s", 1_000_000), ("ms", 1_000), ("us", 1)]
        {
            if rest >= size {
                write!(f, "{}{unit}", rest / size)?;
                rest %= size;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_and_print() {
        for (written, printed) in
            [("90s", "1m30s"), ("1h30m", "1h30m"), ("1.5h", "1h30m"), ("2w", "14d"), ("250ms", "250ms"), ("0", "0s")]
        {
            assert_eq!(written.parse::<Duration>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn a_bad_duration_names_its_fault() {
        for (written, fault) in
            [("5", "no unit"), ("-5m", "negative"), ("soon", "not a duration"), ("9999d", "ten years")]
        {
            assert!(written.parse::<Duration>().unwrap_err().contains(fault), "{written}");
        }
    }

    #[test]
    fn people_read_seconds_and_programs_every_digit() {
        let time = Time::from_micros(61_999_999);
        assert_eq!(time.to_string(), "1970-01-01T00:01:01Z");
        assert_eq!(serde_json::to_value(time).unwrap(), "1970-01-01T00:01:01.999999Z");
    }

    #[test]
    fn ticks_fall_on_multiples_also_before_the_epoch() {
        let minute = Duration::minutes(1);
        assert_eq!(Time::from_seconds(61.0).floor(minute), Time::from_seconds(60.0));
        assert_eq!(Time::from_seconds(60.0).next(minute), Time::from_seconds(120.0));
        assert_eq!(Time::from_seconds(-1.0).floor(minute), Time::from_seconds(-60.0));
    }
}
