//! The first and the last few of any number of decisions.

use std::collections::VecDeque;

use crate::decision::Decision;

pub struct Excerpt {
    /// How many are kept from each end.
    most: usize,
    pub first: Vec<Decision>,
    pub last: VecDeque<Decision>,
    /// How many there were in all.
    pub count: usize,
}

impl Excerpt {
    pub fn new(most: usize) -> Excerpt {
        Excerpt { most, first: Vec::new(), last: VecDeque::new(), count: 0 }
    }

    pub fn push(&mut self, decision: Decision) {
        self.count += 1;
        if self.first.len() < self.most {
            self.first.push(decision);
            return;
        }
        if self.last.len() == self.most {
            self.last.pop_front();
        }
        self.last.push_back(decision);
    }

    /// How many came between the first and the last.
    pub fn left_out(&self) -> usize {
        self.count - self.first.len() - self.last.len()
    }
}
