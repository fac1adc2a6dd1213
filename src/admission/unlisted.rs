//! The values of `group` that jobs have come with, and that their share does not list. Most are typing mistakes.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::metrics::Name;
use crate::policy::Share;
use crate::time::Time;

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
    /// Takes the `group` of any job.
    pub fn note(&mut self, share: &Share, now: Time, group: Option<&str>) {
        let Some(name) = group.filter(|name| !share.has_group(name)) else { return };
        self.0.insert(name[..name.floor_char_boundary(LONGEST_NAME)].into(), now);
        if self.0.len() > MOST_NAMES
            && let Some((oldest, _)) = self.0.iter().min_by_key(|(_, seen)| **seen)
        {
            self.0.remove(&oldest.clone());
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
