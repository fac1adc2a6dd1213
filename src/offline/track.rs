//! The samples of one series that come from one file in one unit.

use std::path::Path;
use std::sync::Arc;

use crate::metrics::{Labels, Name, Observation};
use crate::time::Time;

/// Samples are spooled under the number of their track, so its name and scale can be settled once all are read.
#[derive(Default)]
pub struct Track {
    pub metric: Name,
    pub labels: Labels,
    /// The file, unless it is one of Trimtab's own records.
    pub export: Option<Arc<Path>>,
    /// Empty for plain numbers.
    pub unit: String,
    /// What turns its unit into that of its metric, if they differ.
    pub scale: Option<f64>,
    /// A cell that was more than a number, and what it was read as.
    pub example: Option<(String, f64)>,
    /// Whether it has a value for which the unit matters.
    pub has_magnitude: bool,
    pub count: usize,
    /// The first and the last time.
    pub extent: Option<(Time, Time)>,
    /// Whether a sample came whose time was within the extent so far.
    pub may_repeat: bool,
}

/// Zero, NaN and the infinities are the same in every unit.
pub fn has_magnitude(value: Observation) -> bool {
    matches!(value, Observation::Number(number) if number.is_normal())
}

impl Track {
    #[inline]
    pub fn note(&mut self, time: Time, value: Observation) {
        self.count += 1;
        self.has_magnitude |= has_magnitude(value);
        self.may_repeat |= self.extent.is_some_and(|(first, last)| (first..=last).contains(&time));
        let (first, last) = self.extent.unwrap_or((time, time));
        self.extent = Some((first.min(time), last.max(time)));
    }

    #[inline]
    pub fn scaled(&self, value: Observation) -> Observation {
        match value {
            Observation::Number(number) => Observation::Number(self.scaled_number(number)),
            Observation::Ended | Observation::Failed => value,
        }
    }

    pub fn scaled_number(&self, number: f64) -> f64 {
        let Some(scale) = self.scale else { return number };
        // Rounded, or 1.1 s would be 1100.0000000000002 ms.
        format!("{:.14e}", number * scale).parse().unwrap_or(number * scale)
    }
}
