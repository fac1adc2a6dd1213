//! Comparing, rounding and printing numbers so that floating-point noise neither decides nor shows.

use std::cmp::Ordering;
use std::fmt;

const TOLERANCE: f64 = 1e-12;

/// Orders two numbers, taking those that differ only by noise as equal.
#[inline]
pub fn compare(a: f64, b: f64) -> Ordering {
    if a == b || (a - b).abs() < TOLERANCE * a.abs().max(b.abs()) { Ordering::Equal } else { a.total_cmp(&b) }
}

/// The whole number that `x` stands for, if it is one but for noise.
pub fn whole(x: f64) -> Option<f64> {
    compare(x, x.round()).is_eq().then(|| x.round())
}

pub fn round_up(x: f64) -> f64 {
    whole(x).unwrap_or(x.ceil())
}

pub fn round_down(x: f64) -> f64 {
    whole(x).unwrap_or(x.floor())
}

/// A whole number has no fraction in JSON either.
pub fn json(x: f64) -> serde_json::Value {
    if x.fract() == 0.0 && x.abs() < 1e15 { (x as i64).into() } else { x.into() }
}

/// The least and the most that a number may be. Either may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    pub const ANY: Bounds = Bounds { low: f64::NEG_INFINITY, high: f64::INFINITY };

    pub fn exactly(number: f64) -> Bounds {
        Bounds { low: number, high: number }
    }

    /// The one number within them, if they hold no other.
    pub fn exact(self) -> Option<f64> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn union(self, other: Bounds) -> Bounds {
        Bounds { low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}

/// Prints a number for people: all of its whole part, and at least six significant digits.
pub struct Short(pub f64);

impl fmt::Display for Short {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let x = self.0 + 0.0; // Turns -0 into 0.
        if x != 0.0 && !(1e-6..1e15).contains(&x.abs()) {
            return write!(f, "{x:e}");
        }
        if x.fract() == 0.0 {
            return f.write_str(itoa::Buffer::new().format(x as i64));
        }
        let decimals = (5.0 - x.abs().log10().floor()).clamp(1.0, 12.0) as usize;
        f.write_str(format!("{x:.decimals$}").trim_end_matches('0').trim_end_matches('.'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_is_ignored_but_small_numbers_are_not() {
        assert!(compare(0.1 + 0.2, 0.3).is_eq());
        assert!(compare(1e-20, 0.0).is_gt());
        assert!(compare(-0.0, 0.0).is_eq());
        assert_eq!(round_up((0.1 + 0.2) * 10.0), 3.0);
        assert_eq!(round_up(3.000_001), 4.0);
        assert_eq!(round_down(0.7 / 0.1), 7.0);
    }

    #[test]
    fn numbers_print_short() {
        for (x, text) in [(19.0, "19"), (10.0 / 0.95, "10.5263"), (7.2e6, "7200000"), (-0.0, "0"), (1e-9, "1e-9")] {
            assert_eq!(Short(x).to_string(), text);
        }
    }
}
