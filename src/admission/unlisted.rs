//! The values of `group` that jobs have come with, and that their share does not list. Most are typing mistakes.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::metrics::Name;
use crate::policy::Share;
use crate::time::{Jump, Time};

/// Clients choose the names, so their number and their length in bytes are bounded.
const MOST_NAMES: usize = 10;
const LONGEST_NAME: usize = 80;

/// The names that were seen last, each with when that was.
#[derive(Debug, Default)]
pub struct Unlisted(BTreeMap<Name, Time>);

#[derive(Clone, Debug, Serialize)]
pub struct UnlistedGroup {
    pub group: Name,
    pub last_seen: Time,
    /// Whether that was within the horizon.
    #[serde(skip)]
    pub is_recent: bool,
}

impl Unlisted {
    /// Takes the `group` of any job, and when the job came. To note a job again changes nothing.
    pub fn note(&mut self, share: &Share, came: Time, group: Option<&str>) {
        let Some(name) = group.filter(|name| !share.has_group(name)) else { return };
        let last_seen = self.0.entry(name[..name.floor_char_boundary(LONGEST_NAME)].into()).or_insert(came);
        *last_seen = came.max(*last_seen);
        if self.0.len() > MOST_NAMES
            && let Some((oldest, _)) = self.0.iter().min_by_key(|(_, seen)| **seen)
        {
            self.0.remove(&oldest.clone());
        }
    }

    pub fn jump(&mut self, jump: Jump) {
        for last_seen in self.0.values_mut() {
            *last_seen = jump.past(*last_seen);
        }
    }

    /// In order of name, without those that an edit has listed since.
    pub fn view(&self, share: &Share, now: Time) -> Vec<UnlistedGroup> {
        let unlisted = self.0.iter().filter(|(name, _)| !share.has_group(name));
        let views = unlisted.map(|(name, &last_seen)| UnlistedGroup {
            group: name.clone(),
            last_seen,
            is_recent: now - last_seen <= share.horizon,
        });
        views.collect()
    }
}
