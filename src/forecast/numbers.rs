//! Arithmetic that the parts of the forecaster share.

use crate::time::Duration;

pub(super) const MINUTE: Duration = Duration::minutes(1);
pub(super) const DAY: Duration = Duration::hours(24);

/// Demand and `each` are kept within these, so that no sum overflows an `f32`.
pub(super) const SMALLEST: f64 = 1e-18;
pub(super) const LARGEST: f64 = 1e18;

/// Moves an exponential moving average with this time constant.
pub(super) fn smooth(average: &mut f64, value: f64, elapsed: Duration, memory: Duration) {
    let next = value + (*average - value) * kept(elapsed, memory);
    // Arithmetic on subnormal numbers is slow.
    *average = if next.abs() < SMALLEST * SMALLEST { 0.0 } else { next };
}

/// The part of a fading sum that is left after `elapsed`.
pub(super) fn kept(elapsed: Duration, memory: Duration) -> f64 {
    memory.micros() as f64 / (memory + elapsed).micros().max(1) as f64
}

pub(super) fn minutes(duration: Duration) -> f64 {
    duration.as_seconds() / 60.0
}

/// What is negative or not a number counts as 0.
pub(super) fn bounded(number: f64) -> f64 {
    if number > 0.0 { number.min(LARGEST) } else { 0.0 }
}
