//! What it takes to roll a reload back: each owner's files from before their last change, and the rollbacks in force.

use std::collections::{BTreeMap, BTreeSet};

use super::revision::Revision;
use crate::fingerprint::Fingerprint;
use crate::loader::{Files, Owner};
use crate::metrics::Name;
use crate::policy::Texts;
use crate::time::Time;

const MOST_CANCELLED: usize = 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Undo {
    /// With their secrets. A team that was new has no file here.
    pub earlier: BTreeMap<Owner, Texts>,
    /// The owners of the last change.
    pub last: Vec<Owner>,
    pub rollbacks: Rollbacks,
}

/// What a leader hands over of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rollbacks {
    pub active: Vec<Rollback>,
    /// The `since` of the last that were undone by hand. One that an edit has overtaken is not here: on each replica
    /// it lasts until that edit arrives.
    pub cancelled: Vec<Time>,
}

impl Rollbacks {
    pub fn has(&self, owner: &Owner) -> bool {
        self.active.iter().any(|rollback| rollback.owner == *owner)
    }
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
    /// Whether this replica has had the refused files. Until then, the restored ones are no edit: they are late.
    pub has_met_refused: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum UndoError {
    #[error("there is nothing to roll back: no set that differs from {} is kept", whose(.0, "policies"))]
    Unchanged(Owner),
    #[error("{} rolled back already, and only one earlier set is kept", whose(.0, "policies are"))]
    Already(Owner),
    #[error("no rollback is in force")]
    NotRolledBack,
    #[error("the policies have changed since you looked; look again")]
    Outdated,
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
        self.earlier.retain(|owner, _| present.contains(owner) || self.rollbacks.has(owner));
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
            if self.rollbacks.has(&owner) {
                return Err(UndoError::Already(owner));
            }
            let refused = running.digest(&owner);
            let restored = self.earlier.get(&owner).map(|texts| running.like(texts).digest(&owner));
            let Some(restored) = restored.filter(|&restored| restored != refused) else {
                return Err(UndoError::Unchanged(owner));
            };
            self.rollbacks.active.push(Rollback {
                owner,
                refused,
                restored,
                since: now,
                reason: reason.clone(),
                has_met_refused: true,
            });
        }
        Ok(())
    }

    /// Takes back the rollback of one owner, or all.
    pub fn cancel(&mut self, only: Option<&Owner>) -> Result<(), UndoError> {
        let Rollbacks { active, cancelled } = &mut self.rollbacks;
        let before = active.len();
        let ended = active.extract_if(.., |rollback| only.is_none_or(|owner| *owner == rollback.owner));
        cancelled.extend(ended.map(|rollback| rollback.since));
        cancelled.dedup();
        cancelled.drain(..cancelled.len().saturating_sub(MOST_CANCELLED));
        if active.len() == before { Err(UndoError::NotRolledBack) } else { Ok(()) }
    }

    /// Takes up the leader's. One that it no longer has stays for as long as the refused files are still on disk here.
    pub fn follow(&mut self, theirs: Rollbacks, on_disk: &Files) {
        let own = std::mem::replace(&mut self.rollbacks, theirs).active;
        let Rollbacks { active, cancelled } = &mut self.rollbacks;
        for new in active.iter_mut() {
            new.has_met_refused = own.iter().any(|own| own.is_same_as(new) && own.has_met_refused);
        }
        for own in own {
            let is_replaced = active.iter().any(|new| new.owner == own.owner);
            if !is_replaced && !cancelled.contains(&own.since) && on_disk.digest(&own.owner) == own.refused {
                active.push(own);
            }
        }
    }

    /// The files to run in place of the `running` ones, now that the rollbacks are no longer those of `before`.
    pub fn files_after(&self, before: &Undo, running: &Files, on_disk: &Files) -> Files {
        let is_lifted = |old: &&Rollback| !self.rollbacks.has(&old.owner);
        let lifted = before.rollbacks.active.iter().filter(is_lifted).map(|old| &old.owner);
        self.restore(&running.with(lifted, on_disk))
    }

    /// The owners whose files are the ones that a rollback keeps out.
    pub fn refusing(&self, files: &Files) -> BTreeSet<Owner> {
        let refusing =
            self.rollbacks.active.iter().filter(|rollback| files.digest(&rollback.owner) == rollback.refused);
        refusing.map(|rollback| rollback.owner.clone()).collect()
    }

    /// These files with each rollback carried out, as far as the earlier files are at hand.
    pub fn restore(&self, running: &Files) -> Files {
        let mut files = running.clone();
        for Rollback { owner, refused, restored, .. } in &self.rollbacks.active {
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
        self.rollbacks.active.retain_mut(|rollback| {
            let digest = on_disk.digest(&rollback.owner);
            rollback.has_met_refused |= digest == rollback.refused;
            let is_late = digest == rollback.restored && !rollback.has_met_refused;
            digest == rollback.refused || is_late || digest != running.digest(&rollback.owner)
        });
    }
}

impl Rollback {
    fn is_same_as(&self, other: &Rollback) -> bool {
        (&self.owner, self.since) == (&other.owner, other.since)
    }
}
