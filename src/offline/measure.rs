//! One figure of a replay, as a table or JSON gives it.

use std::fmt;

use serde::Serialize;

use crate::number::Short;
use crate::time::Duration;

#[derive(Clone, Copy)]
pub enum Measure {
    Amount(f64),
    /// Of a whole, from 0 to 1.
    Part(f64),
    Time(Duration),
}

impl Measure {
    /// As a table shows one that may be missing.
    pub fn cell(figure: Option<Measure>) -> String {
        figure.map_or("-".into(), |figure| figure.to_string())
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Measure::Amount(amount) => Short(*amount).fmt(f),
            Measure::Part(part) => {
                // Only the whole is 100%.
                let thousandths = (part * 1e5).round().min(if *part < 1.0 { 99_999.0 } else { 1e5 });
                write!(f, "{}%", Short(thousandths / 1e3))
            }
            Measure::Time(time) => time.fmt(f),
        }
    }
}

/// Times are seconds.
impl Serialize for Measure {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(match self {
            Measure::Amount(number) | Measure::Part(number) => *number + 0.0,
            Measure::Time(time) => time.as_seconds(),
        })
    }
}
