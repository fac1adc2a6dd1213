//! The columns of many instances. Their first lines differ, but neighbours mostly share all else.

use crate::views::{Column, Extent};

/// Any number widens it to just that number.
const NO_EXTENT: Extent = (f64::INFINITY, f64::NEG_INFINITY);

#[derive(Debug, Default)]
pub struct Columns {
    first_lines: Vec<Extent>,
    /// For each, the position of its rest.
    rest_of: Vec<u32>,
    rests: Vec<Rest>,
}

#[derive(Debug)]
struct Rest {
    /// Without a first line.
    column: Column,
    users: usize,
}

impl Columns {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Column> {
        self.first_lines.iter().zip(&self.rest_of).map(|(&(low, high), &rest)| {
            let mut column = self.rests[rest as usize].column;
            column.lines[0] = (low <= high).then_some((low, high));
            column
        })
    }

    pub fn reserve(&mut self, more: usize) {
        self.first_lines.reserve(more);
        self.rest_of.reserve(more);
    }

    pub fn clear(&mut self) {
        self.first_lines.clear();
        self.rest_of.clear();
        self.rests.clear();
    }

    pub fn push(&mut self, mut column: Column) {
        self.first_lines.push(column.lines[0].take().unwrap_or(NO_EXTENT));
        let rest = self.share(column);
        self.rest_of.push(rest);
    }

    #[inline]
    pub fn add(&mut self, place: usize, mut later: Column) {
        if let Some((low, high)) = later.lines[0].take() {
            let own = &mut self.first_lines[place];
            *own = (if low < own.0 { low } else { own.0 }, if high > own.1 { high } else { own.1 });
        }
        if !self.rests[self.rest_of[place] as usize].column.covers(&later) {
            self.widen_rest(place, &later);
        }
    }

    fn widen_rest(&mut self, place: usize, later: &Column) {
        let rest = &mut self.rests[self.rest_of[place] as usize];
        if rest.users == 1 {
            return rest.column.add(later);
        }
        rest.users -= 1;
        let mut column = rest.column;
        column.add(later);
        self.rest_of[place] = self.share(column);
    }

    fn share(&mut self, column: Column) -> u32 {
        match self.rests.last_mut() {
            Some(last) if last.column == column => last.users += 1,
            _ => self.rests.push(Rest { column, users: 1 }),
        }
        (self.rests.len() - 1) as u32
    }
}
