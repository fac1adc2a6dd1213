//! A message as a row of a grid. The fields that often change get a cell each, and the last cell numbers the rest.

use prost::Message;
use prost::bytes::Bytes;

use super::notes::{Notes, decode_rest};
use crate::node::format::{Error, cells};

/// The first columns are for times and streaks, and the next for numbers.
pub const MOVING: usize = 4;
const NUMBERS: usize = 4;
pub const COLUMNS: usize = MOVING + NUMBERS + 1;

pub trait Columnar: Message + Default {
    /// Offers its fields, in an order that is part of the format. Those for which no column is left stay in the rest.
    fn cells(&mut self, cells: &mut impl Cells);

    fn into_row(mut self, notes: &mut Notes) -> [u64; COLUMNS] {
        let mut row = [0; COLUMNS];
        let [cells @ .., rest] = &mut row;
        let (moving, numbers) = cells.split_at_mut(MOVING);
        self.cells(&mut Taking { moving: moving.iter_mut(), numbers: numbers.iter_mut() });
        *rest = notes.rest(&self).into();
        row
    }

    fn of_row([cells @ .., rest]: [u64; COLUMNS], rests: &[Bytes]) -> Result<Self, Error> {
        let (mut message, (moving, numbers)) = (decode_rest::<Self>(rests, rest)?, cells.split_at(MOVING));
        message.cells(&mut Restoring { moving: moving.iter(), numbers: numbers.iter() });
        Ok(message)
    }
}

pub trait Cells {
    fn time(&mut self, field: &mut i64);

    fn number(&mut self, field: &mut f64);

    fn optional_time(&mut self, field: &mut Option<i64>) {
        if let Some(time) = field {
            self.time(time);
        }
    }

    fn streak(&mut self, field: &mut u32) {
        let mut wide = i64::from(*field);
        self.time(&mut wide);
        *field = wide as u32;
    }
}

/// Leaves zeros in the fields.
struct Taking<'a> {
    moving: std::slice::IterMut<'a, u64>,
    numbers: std::slice::IterMut<'a, u64>,
}

impl Cells for Taking<'_> {
    fn time(&mut self, field: &mut i64) {
        if let Some(cell) = self.moving.next() {
            *cell = std::mem::take(field).cast_unsigned();
        }
    }

    fn number(&mut self, field: &mut f64) {
        if let Some(cell) = self.numbers.next() {
            *cell = cells::of_number(std::mem::take(field));
        }
    }
}

struct Restoring<'a> {
    moving: std::slice::Iter<'a, u64>,
    numbers: std::slice::Iter<'a, u64>,
}

impl Cells for Restoring<'_> {
    fn time(&mut self, field: &mut i64) {
        if let Some(cell) = self.moving.next() {
            *field = cell.cast_signed();
        }
    }

    fn number(&mut self, field: &mut f64) {
        if let Some(&cell) = self.numbers.next() {
            *field = cells::to_number(cell);
        }
    }
}
