//! Numbers that come and go, of which those at one rank are asked for.

use std::collections::BTreeMap;

/// They are split at the rank that was last asked for, so a rank near that costs little.
#[derive(Default)]
pub struct Ranked {
    low: Bag,
    high: Bag,
}

/// Each number with how often it is there.
#[derive(Default)]
struct Bag {
    counts: BTreeMap<i64, u32>,
    len: usize,
}

impl Ranked {
    pub fn count(&self) -> usize {
        self.low.len + self.high.len
    }

    pub fn add(&mut self, number: i64) {
        if self.high.least().is_some_and(|least| number >= least) {
            self.high.add(number);
        } else {
            self.low.add(number);
        }
    }

    pub fn remove(&mut self, number: i64) {
        if !self.low.remove(number) {
            self.high.remove(number);
        }
    }

    /// The number at a rank, counted from 0, and the next if there is one.
    pub fn at(&mut self, rank: usize) -> Option<(i64, Option<i64>)> {
        while self.low.len > rank + 1 {
            let greatest = self.low.greatest()?;
            self.low.remove(greatest);
            self.high.add(greatest);
        }
        while self.low.len < rank + 1 {
            let least = self.high.least()?;
            self.high.remove(least);
            self.low.add(least);
        }
        Some((self.low.greatest()?, self.high.least()))
    }
}

impl Bag {
    fn add(&mut self, number: i64) {
        *self.counts.entry(number).or_default() += 1;
        self.len += 1;
    }

    /// Returns whether it was there.
    fn remove(&mut self, number: i64) -> bool {
        let Some(count) = self.counts.get_mut(&number) else { return false };
        *count -= 1;
        if *count == 0 {
            self.counts.remove(&number);
        }
        self.len -= 1;
        true
    }

    fn least(&self) -> Option<i64> {
        self.counts.keys().next().copied()
    }

    fn greatest(&self) -> Option<i64> {
        self.counts.keys().next_back().copied()
    }
}
