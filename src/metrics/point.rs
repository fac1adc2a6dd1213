//! One entry of a series: a sample, or a marker that says why none follows.

use strum::VariantArray;

use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub time: Time,
    pub value: f64,
}

/// What holds for a series until its next entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum Marker {
    Ended,
    /// It could not be fetched or computed.
    Failed,
    /// It was computed, and there was nothing to measure.
    Idle,
    /// It was known before a restart.
    Awaited,
}

impl Marker {
    /// As in Prometheus, a marker is a NaN with bits of its own, so that it takes no more room than a sample.
    fn bits(self) -> u64 {
        f64::NAN.to_bits() + 1 + self as u64
    }
}

impl Point {
    /// No NaN from outside passes for a marker.
    #[inline]
    pub fn sample(time: Time, value: f64) -> Point {
        Point { time, value: if value.is_nan() { f64::NAN } else { value } }
    }

    pub fn marking(time: Time, marker: Marker) -> Point {
        Point { time, value: f64::from_bits(marker.bits()) }
    }

    #[inline]
    pub fn marker(self) -> Option<Marker> {
        if !self.value.is_nan() {
            return None;
        }
        Marker::VARIANTS.iter().copied().find(|marker| marker.bits() == self.value.to_bits())
    }
}
