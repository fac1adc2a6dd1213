//! What it takes to roll a reload back: each owner's files from before their last change, and the rollbacks in force.

use std::collections::{BTreeMap, BTreeSet};

use super::revision::Revision;
use crate::fingerprint::Fingerprint;
use crate::loader::{Files, Owner};
use crate::metrics::Name;
use crate::policy::Texts;
use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Undo {
    /// With their secrets. A team that was new has no file here.
    pub earlier: BTreeMap<Owner, Texts>,
    /// The owners of the last change.
    pub last: Vec<Owner>,
    pub rollbacks: Vec<Rollback>,
}

/// It goes by digests of the files, so it holds on every replica that has seen them, and no secret has to travel.
#[derive(Clone, Debug, PartialEq)]
pub struct Rollback {
    pub owner: Owner,
    /// The files that are not to run.
    pub refused: Fingerprint,
    pub restored: Fingerprint,
    pub since: Time,
    pub reason: Option<Name>,
}

#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("there is nothing to roll back: {} not changed on this state", whose(.0, "policies have"))]
    Unchanged(Owner),
    #[error("{} rolled back already, and only one earlier set is kept", whose(.0, "policies are"))]
    Already(Owner),
    #[error("no rollback is in force")]
    NotRolledBack,
}

fn whose(owner: &Owner, what: &str) -> String {
    owner.as_ref().map_or(format!("the {what}"), |team| format!("team {team}'s {what}"))
}

impl Undo {
    /// After a load that was no rollback. One that changed only comments leaves the way back as it was.
    pub fn note(&mut self, revision: &Revision, before: &Files, after: &Files) {
        if !revision.changes_a_definition() {
            return;
        }
        // The secrets of a team that has left are not kept beyond the next change.
        let present: BTreeSet<&Owner> = after.owners().collect();
        let is_rolled_back = |owner: &Owner| self.rollbacks.iter().any(|rollback| rollback.owner == *owner);
        self.earlier.retain(|owner, _| present.contains(owner) || is_rolled_back(owner));
        self.earlier.extend(revision.owners.iter().map(|owner| (owner.clone(), before.texts_of(owner))));
        self.last.clone_from(&revision.owners);
    }

    /// Adds a rollback for one owner, or with none named for those of the last change.
    pub fn begin(
        &mut self,
        now: Time,
        only: Option<Owner>,
        running: &Files,
        reason: Option<Name>,
    ) -> Result<(), UndoError> {
        let owners = only.map_or(self.last.clone(), |owner| vec![owner]);
        if owners.is_empty() {
            return Err(UndoError::Unchanged(None));
        }
        for owner in owners {
            if self.rollbacks.iter().any(|rollback| rollback.owner == owner) {
                return Err(UndoError::Already(owner));
            }
            let refused = running.digest(&owner);
            let restored = self.earlier.get(&owner).map(|texts| running.like(texts).digest(&owner));
            let Some(restored) = restored.filter(|&restored| restored != refused) else {
                return Err(UndoError::Unchanged(owner));
            };
            self.rollbacks.push(Rollback { owner, refused, restored, since: now, reason: reason.clone() });
        }
        Ok(())
    }

    /// Takes back the rollback of one owner, or all.
    pub fn cancel(&mut self, only: Option<&Owner>) -> Result<(), UndoError> {
        let cancelled = self.rollbacks.extract_if(.., |rollback| only.is_none_or(|owner| *owner == rollback.owner));
        if cancelled.count() == 0 { Err(UndoError::NotRolledBack) } else { Ok(()) }
    }

    /// The owners whose files are the ones that a rollback keeps out.
    pub fn refusing(&self, files: &Files) -> BTreeSet<Owner> {
        let refusing = self.rollbacks.iter().filter(|rollback| files.digest(&rollback.owner) == rollback.refused);
        refusing.map(|rollback| rollback.owner.clone()).collect()
    }

    /// These files with each rollback carried out, as far as the earlier files are at hand.
    pub fn restore(&self, running: &Files) -> Files {
        let mut files = running.clone();
        for Rollback { owner, refused, restored, .. } in &self.rollbacks {
            if let Some(earlier) = self.earlier.get(owner).map(|texts| running.like(texts))
                && (running.digest(owner), earlier.digest(owner)) == (*refused, *restored)
            {
                files = files.with([owner], &earlier);
            }
        }
        files
    }

    /// Ends the rollbacks of the owners whose files have changed, and run.
    pub fn end_overtaken(&mut self, on_disk: &Files, running: &Files) {
        self.rollbacks.retain(|Rollback { owner, refused, .. }| {
            let digest = on_disk.digest(owner);
            digest == *refused || digest != running.digest(owner)
        });
    }
}
