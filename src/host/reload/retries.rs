//! A refused edit may fit after another's, so it is tried again. That is done a few at a time, since each try may take a
//! compilation, which the next edit has to wait for.

use std::collections::BTreeSet;

use crate::loader::Owner;

const AT_A_TIME: usize = 4;

#[derive(Default)]
pub struct Retries {
    refused: BTreeSet<Owner>,
    /// Those of them that have not been tried since the last edit.
    due: BTreeSet<Owner>,
}

impl Retries {
    pub fn are_due(&self) -> bool {
        !self.due.is_empty()
    }

    /// Begins an attempt for the owners who have `edited`, if any. Gives the refused ones that it leaves out.
    pub fn put_off(&mut self, edited: &BTreeSet<Owner>) -> BTreeSet<Owner> {
        let mut put_off = &self.refused - edited;
        if !edited.is_empty() {
            self.due.clone_from(&put_off);
        }
        // The administrator's edit may need that of any team.
        let count = if edited.contains(&None) || self.refused.contains(&None) { usize::MAX } else { AT_A_TIME };
        for owner in std::iter::from_fn(|| self.due.pop_first()).take(count) {
            put_off.remove(&owner);
        }
        put_off
    }

    /// After an attempt: all who are refused, with those that it left out.
    pub fn note<'a>(&mut self, refused: impl Iterator<Item = &'a Owner>) {
        self.refused = refused.cloned().collect();
    }
}
