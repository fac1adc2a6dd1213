//! What people have done to the host as a whole: its reloads, its rollbacks, and the series that it was told to forget.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::commit::Change;
use super::format::records::{Space, control, revision};
use super::journal::Journal;
use super::revision::Revision;
use super::undo::{Rollbacks, Undo};
use crate::control::Forgetting;

const MOST_REVISIONS: usize = 200;
/// They are kept so that another replica can catch up.
const MOST_FORGETTINGS: usize = 30;

#[derive(Default)]
pub struct Logbook {
    /// By rising numbers.
    pub(super) revisions: BTreeMap<u64, Arc<Revision>>,
    /// Oldest first.
    pub forgettings: Vec<Forgetting>,
    /// As the driver that loads the files last gave it.
    pub undo: Arc<Undo>,
    /// The leader's, and the same until that driver has taken them.
    heard: Option<Rollbacks>,
    pub(super) unread: Option<Rollbacks>,
}

impl Logbook {
    /// Newest first.
    pub fn revisions(&self) -> Vec<Arc<Revision>> {
        self.revisions.values().rev().cloned().collect()
    }

    pub(super) fn add_revision(&mut self, journal: &mut Journal, new: Revision) {
        let number = self.revisions.last_key_value().map_or(1, |(last, _)| last + 1);
        journal.stage(Change::create(Space::Revision, revision::encode_key(number), revision::encode(&new)));
        self.revisions.insert(number, new.into());
        if self.revisions.len() > MOST_REVISIONS
            && let Some((oldest, _)) = self.revisions.pop_first()
        {
            journal.stage(Change::delete(Space::Revision, revision::encode_key(oldest)));
        }
    }

    /// False if it is known already.
    pub(super) fn add_forgetting(&mut self, journal: &mut Journal, new: &Forgetting) -> bool {
        if self.forgettings.contains(new) {
            return false;
        }
        self.forgettings.push(new.clone());
        self.forgettings.drain(..self.forgettings.len().saturating_sub(MOST_FORGETTINGS));
        journal.stage(Change::set(Space::Forgettings, Vec::new(), control::encode_forgettings(&self.forgettings)));
        true
    }

    pub(super) fn set_undo(&mut self, journal: &mut Journal, undo: Undo) {
        if *self.undo != undo {
            self.undo = undo.into();
            journal.stage_undo(self.undo.clone());
        }
    }

    /// Takes the rollbacks of a handover. Whoever loads the files knows what to make of them.
    pub(super) fn hear(&mut self, rollbacks: &Rollbacks) {
        if self.heard.as_ref() != Some(rollbacks) {
            self.heard = Some(rollbacks.clone());
            self.unread = self.heard.clone();
        }
    }

    pub fn has_unread_rollbacks(&self) -> bool {
        self.unread.is_some()
    }
}
