//! Whose numbers a roll-up has, and in which places.

use foldhash::HashMap;

use crate::metrics::{Labels, Name, OrderedSet};
use crate::policy::Kind;

/// Policies and instances mostly come in the same order on each tick, so the next is tried before any is looked up.
#[derive(Debug, Default)]
pub struct Layout {
    pub policies: OrderedSet<(Kind, Name)>,
    /// For each place, the position of its policy and the labels of its instance.
    owners: Vec<u32>,
    labels: Vec<Labels>,
    /// It is made when an instance is first not where it was expected.
    index: Option<HashMap<(u32, Labels), usize>>,
}

impl Layout {
    pub fn places(&self) -> impl ExactSizeIterator<Item = (usize, &Labels)> {
        self.owners.iter().map(|&owner| owner as usize).zip(&self.labels)
    }

    pub fn push(&mut self, owner: usize, labels: Labels) {
        if let Some(index) = &mut self.index {
            index.insert((owner as u32, labels.clone()), self.labels.len());
        }
        self.owners.push(owner as u32);
        self.labels.push(labels);
    }

    pub(super) fn reserve(&mut self, more: usize) {
        self.owners.reserve(more);
        self.labels.reserve(more);
    }

    pub(super) fn clear(&mut self) {
        self.policies.clear();
        self.owners.clear();
        self.labels.clear();
        self.index = None;
    }

    /// It is added if it is new.
    pub(super) fn policy(&mut self, expected: usize, kind: Kind, name: &Name) -> usize {
        match self.policies.get_index(expected) {
            Some(there) if there.0 == kind && there.1 == *name => expected,
            _ => self.policies.insert_full((kind, name.clone())).0,
        }
    }

    #[inline]
    pub(super) fn place(&mut self, expected: usize, owner: usize, labels: &Labels) -> Option<usize> {
        if self.labels.get(expected) == Some(labels) && self.owners[expected] == owner as u32 {
            return Some(expected);
        }
        self.look_up(owner, labels)
    }

    #[cold]
    fn look_up(&mut self, owner: usize, labels: &Labels) -> Option<usize> {
        let keys = self.owners.iter().copied().zip(self.labels.iter().cloned());
        self.index.get_or_insert_with(|| keys.zip(0..).collect()).get(&(owner as u32, labels.clone())).copied()
    }
}
