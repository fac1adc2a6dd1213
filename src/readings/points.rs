//! The entries of a series as one slice, which grows at its end and shrinks at its start.

use std::ops::{Deref, DerefMut};

use crate::metrics::Point;

#[derive(Clone, Debug, Default)]
pub(super) struct Points {
    buffer: Vec<Point>,
    /// So many at the start of the buffer are dropped.
    dropped: usize,
}

impl Points {
    #[inline]
    pub fn push(&mut self, point: Point) {
        self.make_room();
        self.buffer.push(point);
    }

    pub fn insert(&mut self, position: usize, point: Point) {
        self.make_room();
        self.buffer.insert(self.dropped + position, point);
    }

    pub fn truncate(&mut self, count: usize) {
        self.buffer.truncate(self.dropped + count);
    }

    #[inline]
    pub fn drop_oldest(&mut self, count: usize) {
        self.dropped = self.buffer.len().min(self.dropped + count);
    }

    pub fn shrink_to_fit(&mut self) {
        self.close_up();
        self.buffer.shrink_to_fit();
    }

    #[inline]
    fn make_room(&mut self) {
        if self.buffer.len() < self.buffer.capacity() {
            return;
        }
        // Closing up moves all points, so it has to make room for a fixed part of them.
        if self.dropped > self.len() / 8 {
            self.close_up();
        } else {
            // A window settles at one size, so doubling would waste up to half of it for good.
            self.buffer.reserve_exact(self.len() / 4 + 2);
        }
    }

    fn close_up(&mut self) {
        self.buffer.drain(..std::mem::take(&mut self.dropped));
    }
}

impl From<Vec<Point>> for Points {
    fn from(buffer: Vec<Point>) -> Points {
        Points { buffer, dropped: 0 }
    }
}

impl Deref for Points {
    type Target = [Point];

    #[inline]
    fn deref(&self) -> &[Point] {
        &self.buffer[self.dropped..]
    }
}

impl DerefMut for Points {
    fn deref_mut(&mut self) -> &mut [Point] {
        &mut self.buffer[self.dropped..]
    }
}
