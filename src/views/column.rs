//! What a plot shows of an instance at one place on its time axis.

use super::kinds::{LINES, Point};
use crate::evidence::Grade;

/// From low to high.
pub type Extent = (f64, f64);

/// What held at one moment, or over several.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Column {
    pub lines: [Option<Extent>; LINES],
    /// The equilibrium zone of the latest moment. Its ends may be infinite.
    pub zone: Option<Extent>,
    pub grade: Grade,
    pub trouble: bool,
}

pub fn span(a: Extent, b: Extent) -> Extent {
    (a.0.min(b.0), a.1.max(b.1))
}

impl From<Point> for Column {
    fn from(Point { lines, zone, grade, is_in_trouble }: Point) -> Column {
        Column { zone, grade, trouble: is_in_trouble, ..Column::of(lines) }
    }
}

impl Column {
    pub fn of(values: [Option<f64>; LINES]) -> Column {
        Column { lines: values.map(|value| value.map(|value| (value, value))), ..Column::default() }
    }

    /// Whether adding the other would change nothing.
    #[inline]
    pub fn covers(&self, later: &Column) -> bool {
        let is_within = |(own, other): (&Option<Extent>, &Option<Extent>)| {
            other.is_none_or(|(low, high)| own.is_some_and(|own| own.0 <= low && high <= own.1))
        };
        self.lines.iter().zip(&later.lines).all(is_within)
            && (later.zone.is_none() || later.zone == self.zone)
            && self.grade >= later.grade
            && self.trouble >= later.trouble
    }

    pub fn add(&mut self, later: &Column) {
        for (own, other) in self.lines.iter_mut().zip(later.lines) {
            *own = own.iter().copied().chain(other).reduce(span);
        }
        self.zone = later.zone.or(self.zone);
        self.grade = self.grade.max(later.grade);
        self.trouble |= later.trouble;
    }
}
