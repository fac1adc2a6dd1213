//! Follows a long window along a series, so that a tick costs the entries that came and went, and not all.
//!
//! A slide is only a shortcut. It gives to the last bit what a look at all entries gives, so that no result depends on
//! when the host started, or on which ticks there were.

use std::ops::Range;

use super::Point;

/// From so many entries on, a window is followed by a slide.
pub const MANY_ENTRIES: usize = 512;

/// Says which entries of a series count. That may depend on the entry before, and on the next finite one.
pub trait Sieve: Copy {
    fn keeps(self, points: &[Point], position: usize) -> bool;

    /// Of the entries that count in a range, with the next in `points` that does.
    fn links(self, points: &[Point], range: Range<usize>) -> impl DoubleEndedIterator<Item = Link> + Clone {
        let kept = range.filter(move |&position| self.keeps(points, position));
        kept.map(move |position| self.link(points, position))
    }

    fn link(self, points: &[Point], position: usize) -> Link {
        let next = (position + 1..points.len()).find(|&later| self.keeps(points, later));
        Link { position, from: points[position], to: next.map(|next| points[next]) }
    }
}

/// An entry that counts, and the next one.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub position: usize,
    pub from: Point,
    pub to: Option<Point>,
}

/// What is kept of a run of links. Their positions count from when the slide began.
pub trait Tally {
    fn clear(&mut self);

    fn push(&mut self, link: Link);

    fn pop_first(&mut self, link: Link);

    /// Returns false if it cannot, and so has to begin again.
    fn pop_last(&mut self, link: Link) -> bool;
}

pub struct Slide<S, T> {
    sieve: S,
    pub tally: T,
    /// The positions whose links are in the tally. Those at the edges of a window may still change, and are left out.
    settled: Range<usize>,
    /// How many entries the series has dropped since the slide began.
    dropped: usize,
}

/// The links of a window that are not in the tally. It is known which entry each of the others leads to.
pub struct Edges {
    pub first: Link,
    pub last: [Link; 2],
}

impl Edges {
    pub fn all(&self) -> [Link; 3] {
        [self.first, self.last[0], self.last[1]]
    }
}

impl<S: Sieve, T: Tally> Slide<S, T> {
    pub fn new(sieve: S, tally: T) -> Slide<S, T> {
        Slide { sieve, tally, settled: 0..0, dropped: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.settled.is_empty()
    }

    /// Moves to a window whose `first` entry counts in any case, and that ends before `end`. None if it has too few.
    pub fn move_to(&mut self, points: &[Point], first: usize, end: usize) -> Option<Edges> {
        let seen = &points[..end];
        let mut newest = self.sieve.links(seen, first + 1..end).rev();
        let (last, second_last) = (newest.next()?, newest.next()?);
        let wanted = first + 1..second_last.position;
        if wanted.start < self.settled.start {
            self.clear();
        }
        self.let_go_before(points, wanted.start);
        self.let_go_from(points, wanted.end);
        if self.is_empty() {
            self.settled = wanted.start..wanted.start;
        }
        for link in self.links(points, self.settled.end..wanted.end) {
            self.tally.push(link);
        }
        self.settled.end = wanted.end;
        Some(Edges { first: self.sieve.link(seen, first), last: [second_last, last] })
    }

    /// Call it before the series drops its oldest `count` entries.
    pub fn before_dropping(&mut self, points: &[Point], count: usize) {
        // Whether an entry counts may depend on the one before it.
        self.let_go_before(points, count + 1);
        self.settled = self.settled.start.saturating_sub(count)..self.settled.end.saturating_sub(count);
        self.dropped += count;
    }

    /// Call it before the entries change from this position on, other than by a new one at the end.
    pub fn before_changing(&mut self, points: &[Point], position: usize) {
        let second_last = self.sieve.links(&points[..position], self.settled.start..position).nth_back(1);
        self.let_go_from(points, second_last.map_or(0, |link| link.position));
    }

    pub fn clear(&mut self) {
        self.tally.clear();
        self.settled = 0..0;
    }

    fn let_go_before(&mut self, points: &[Point], position: usize) {
        if position >= self.settled.end {
            return self.clear();
        }
        for link in self.links(points, self.settled.start..position) {
            self.tally.pop_first(link);
        }
        self.settled.start = self.settled.start.max(position);
    }

    fn let_go_from(&mut self, points: &[Point], position: usize) {
        let mut links = self.links(points, position..self.settled.end).rev();
        if position <= self.settled.start || !links.all(|link| self.tally.pop_last(link)) {
            return self.clear();
        }
        self.settled.end = self.settled.end.min(position);
    }

    /// With positions as the tally has them.
    fn links<'a>(
        &self,
        points: &'a [Point],
        range: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = Link> + use<'a, S, T> {
        let dropped = self.dropped;
        self.sieve.links(points, range).map(move |link| Link { position: link.position + dropped, ..link })
    }
}
