//! Values as text, which are the same in a record, a cell and a query parameter.

use std::str::FromStr;

use super::error::RecordError;
use crate::metrics::Observation;
use crate::time::{Duration, Time};

/// A number, or `stale` for the end of the series.
pub fn observation(text: &str) -> Result<Observation, RecordError> {
    match text.trim().parse() {
        Ok(number) => Ok(Observation::Number(number)),
        Err(_) if text.eq_ignore_ascii_case("stale") => Ok(Observation::Ended),
        Err(_) => Err(RecordError::NotANumber(text.into())),
    }
}

/// A duration, or a plain number of seconds.
pub fn seconds(text: &str) -> Result<Duration, <Duration as FromStr>::Err> {
    match text.trim().parse::<f64>() {
        Ok(seconds @ 0.0..=3e8) => Ok(Time::from_seconds(seconds) - Time::default()),
        Ok(_) | Err(_) => text.trim().parse(),
    }
}

pub fn work(text: &str) -> Result<f64, RecordError> {
    let work = text.parse().ok().filter(|work: &f64| work.is_finite() && *work >= 0.0);
    work.ok_or_else(|| RecordError::Work(text.into()))
}
