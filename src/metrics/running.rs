//! The built-in functions over a long window, kept up as it slides.

use std::collections::VecDeque;
use std::ops::Range;

use xsum::{Xsum, XsumSmall};

use super::synthesis::{between_ranks, rank_of};
use super::{Counter, Link, MANY_ENTRIES, Point, Ranked, Sieve, Slide, Synthesis, Tally};
use crate::time::Duration;

/// Which entries are the samples of a function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampling {
    pub reads_a_counter: bool,
    /// If there is one, only those that ticks of this interval would have seen last.
    pub every: Option<Duration>,
}

impl Sieve for Sampling {
    #[inline]
    fn keeps(self, points: &[Point], position: usize) -> bool {
        let point = points[position];
        let is_seen = |every| {
            let tick_of = |point: &Point| (point.time - Duration::MICROSECOND).next(every);
            let next = points[position + 1..].iter().find(|later| later.value.is_finite());
            next.is_none_or(|next| tick_of(next) != tick_of(&point))
        };
        point.value.is_finite()
            && (!self.reads_a_counter || Counter::takes(point.value))
            && self.every.is_none_or(is_seen)
    }
}

pub struct Running {
    function: Synthesis,
    count: usize,
    kept: Kept,
}

/// As much as the function needs.
enum Kept {
    Nothing,
    /// It is exact, so that taking a number out leaves no trace.
    Sum(Box<XsumSmall>),
    /// The samples that no later one is as extreme as, each after its position.
    Records(VecDeque<(usize, Point)>),
    Ranks(f64, Ranked),
    /// Between its falls, it is enough to know where a counter has got to.
    Falls(VecDeque<Link>),
}

impl Running {
    /// None for a function that has to see all samples.
    pub fn new(function: Synthesis) -> Option<Running> {
        Some(Running { function, count: 0, kept: Kept::new(function)? })
    }

    /// The function over its samples and the `edges`, of which one is before them.
    fn result(&mut self, edges: [Link; 3]) -> Option<f64> {
        let (count, [first, last @ ..]) = (self.count + edges.len(), edges);
        let apply = |middle: Vec<Point>| {
            let points = [first.from].into_iter().chain(first.to).chain(middle).chain(last.map(|link| link.from));
            self.function.apply(points, Duration::ZERO)
        };
        match &mut self.kept {
            Kept::Nothing => Some(count as f64),
            Kept::Sum(sum) => {
                sum.add_list(&edges.map(|link| link.from.value));
                let total = sum.sum() + 0.0; // Turns -0 into 0.
                sum.add_list(&edges.map(|link| -link.from.value));
                Some(if self.function == Synthesis::Average { total / count as f64 } else { total })
            }
            Kept::Records(records) => apply(records.front().map(|&(_, point)| point).into_iter().collect()),
            Kept::Ranks(percent, ranked) => {
                let rank = rank_of(*percent, count);
                for link in edges {
                    ranked.add(in_order(link.from.value));
                }
                let found = ranked.at(rank as usize);
                for link in edges {
                    ranked.remove(in_order(link.from.value));
                }
                found.map(|(below, above)| between_ranks(from_order(below), above.map(from_order), rank))
            }
            Kept::Falls(falls) => apply(falls.iter().flat_map(|fall| [fall.from].into_iter().chain(fall.to)).collect()),
        }
    }
}

impl Kept {
    fn new(function: Synthesis) -> Option<Kept> {
        Some(match function {
            Synthesis::Count => Kept::Nothing,
            Synthesis::Average | Synthesis::Sum => Kept::Sum(Box::default()),
            Synthesis::Min | Synthesis::Max => Kept::Records(VecDeque::new()),
            Synthesis::P50 | Synthesis::P90 | Synthesis::P95 | Synthesis::P99 => {
                Kept::Ranks(function.percent()?, Ranked::default())
            }
            Synthesis::Increase | Synthesis::Rate => Kept::Falls(VecDeque::new()),
            Synthesis::Last | Synthesis::Slope | Synthesis::Ewma => return None,
        })
    }
}

impl Tally for Running {
    fn clear(&mut self) {
        if self.count > 0
            && let Some(empty) = Running::new(self.function)
        {
            *self = empty;
        }
    }

    fn push(&mut self, link: Link) {
        let value = link.from.value;
        self.count += 1;
        match &mut self.kept {
            Kept::Nothing => {}
            Kept::Sum(sum) => sum.add(value),
            Kept::Records(records) => {
                let sign = if self.function == Synthesis::Max { 1.0 } else { -1.0 };
                while records.pop_back_if(|(_, earlier)| sign * earlier.value <= sign * value).is_some() {}
                records.push_back((link.position, link.from));
            }
            Kept::Ranks(_, ranked) => ranked.add(in_order(value)),
            Kept::Falls(falls) => falls.extend(link.to.filter(|next| next.value < value).map(|_| link)),
        }
    }

    fn pop_first(&mut self, link: Link) {
        self.count -= 1;
        match &mut self.kept {
            Kept::Nothing => {}
            Kept::Sum(sum) => sum.add(-link.from.value),
            Kept::Records(records) => drop(records.pop_front_if(|(position, _)| *position == link.position)),
            Kept::Ranks(_, ranked) => ranked.remove(in_order(link.from.value)),
            Kept::Falls(falls) => drop(falls.pop_front_if(|fall| fall.position == link.position)),
        }
    }

    fn pop_last(&mut self, link: Link) -> bool {
        match &mut self.kept {
            Kept::Records(_) => return false,
            Kept::Falls(falls) => drop(falls.pop_back_if(|fall| fall.position == link.position)),
            Kept::Nothing | Kept::Sum(_) | Kept::Ranks(..) => {
                self.pop_first(link);
                return true;
            }
        }
        self.count -= 1;
        true
    }
}

impl Slide<Sampling, Running> {
    /// The function over a range of a series. None if that has few samples, which are better looked at.
    pub fn result(&mut self, sampling: Sampling, points: &[Point], range: Range<usize>) -> Option<f64> {
        let first = sampling.links(&points[..range.end], range.clone()).next()?;
        let edges = self.move_to(points, first.position, range.end)?.all();
        if self.tally.count + edges.len() < MANY_ENTRIES { None } else { self.tally.result(edges) }
    }
}

/// An integer that sorts as the number does under [`f64::total_cmp`].
fn in_order(number: f64) -> i64 {
    flip_negative(number.to_bits().cast_signed())
}

fn from_order(order: i64) -> f64 {
    f64::from_bits(flip_negative(order).cast_unsigned())
}

fn flip_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}
