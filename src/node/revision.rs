//! A load that changed the files in force, as `changes` lists it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use similar::TextDiff;

use crate::control::Because;
use crate::diagnostic::SourceFile;
use crate::loader::Owner;
use crate::metrics::Name;
use crate::policy::{Changes, PolicySet};
use crate::time::Time;

const LONGEST_DIFF: usize = 64 << 10;
/// Of the definitions that were added, and likewise of those changed and removed.
const MOST_NAMED: usize = 100;
/// With more changed lines, the shortest diff would take too long to find, and nobody would read it.
const MOST_CHANGED_LINES: usize = 5_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub time: Time,
    pub cause: RevisionCause,
    /// Whose files changed. The administrator is `null`.
    pub owners: Vec<Owner>,
    /// Of the policies from then on.
    pub hash: String,
    #[serde(flatten)]
    pub changes: Changes,
    /// Unified, of the files without their secrets and comments.
    pub diff: String,
    pub reason: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RevisionCause {
    /// The first, or one after an edit while the host was down.
    Start,
    Reload,
    Rollback,
}

impl Revision {
    /// None if the files are the same.
    pub fn between(time: Time, cause: RevisionCause, old: &PolicySet, new: &PolicySet) -> Option<Revision> {
        let (before, after) = (by_name(old), by_name(new));
        let (mut owners, mut diff) = (BTreeSet::new(), String::new());
        for key @ &(owner, name) in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let files = [before.get(key).copied(), after.get(key).copied()];
            if files[0] != files[1] {
                owners.insert(owner.clone());
                if diff.len() <= LONGEST_DIFF {
                    diff += &unified(name, files);
                }
            }
        }
        let mut changes = new.changes_since(old);
        for names in [&mut changes.added, &mut changes.changed, &mut changes.removed] {
            shorten(names);
        }
        let revision = Revision { cause, changes, diff: cut(diff), ..Revision::first(time, new) };
        (!owners.is_empty()).then(|| Revision { owners: owners.into_iter().collect(), ..revision })
    }

    /// With nothing to compare the set with.
    pub fn first(time: Time, policies: &PolicySet) -> Revision {
        let (owners, changes, diff, reason) = Default::default();
        let hash = policies.fingerprint().to_string();
        Revision { time, cause: RevisionCause::Start, owners, hash, changes, diff, reason }
    }

    /// Whether it changed more than comments, layout and the names of files.
    pub fn changes_a_definition(&self) -> bool {
        self.changes != Changes::default()
    }

    /// What it was and what it changed, in a line.
    pub fn summary(&self) -> String {
        if self.owners.is_empty() {
            return format!("{}: the first set that this state knows of", self.cause);
        }
        format!("{}: {}{}", self.cause, self.changes, Because(&self.reason))
    }
}

fn by_name(policies: &PolicySet) -> BTreeMap<(&Owner, &str), &SourceFile> {
    let files = policies.files.iter().flatten().map(|file| &**file);
    files.map(|file| ((&file.team, &*file.name), file)).collect()
}

/// Of a file before and after, where there was one.
fn unified(name: &str, files: [Option<&SourceFile>; 2]) -> String {
    let [old_name, new_name] = files.map(|file| file.map_or("/dev/null", |_| name));
    // What is left of a comment is blank.
    let [old, new] = files.map(|file| file.map_or("", SourceFile::redacted_text).lines().map(str::trim_end));
    let [old, new] = [old, new].map(|lines| lines.flat_map(|line| [line, "\n"]).collect::<String>());
    let [old_lines, new_lines] = [&old, &new].map(|text| text.lines().collect::<foldhash::HashSet<_>>());
    let changed = old_lines.symmetric_difference(&new_lines).count();
    if changed > MOST_CHANGED_LINES {
        return format!("--- {old_name}\n+++ {new_name}\n… {changed} lines differ\n");
    }
    TextDiff::from_lines(&old, &new).unified_diff().header(old_name, new_name).to_string()
}

fn cut(mut diff: String) -> String {
    if diff.len() > LONGEST_DIFF {
        diff.truncate(diff.floor_char_boundary(LONGEST_DIFF));
        diff += "\n… the rest is left out\n";
    }
    diff
}

fn shorten(names: &mut Vec<String>) {
    if let more @ 1.. = names.len().saturating_sub(MOST_NAMED) {
        names.truncate(MOST_NAMED);
        names.push(format!("and {more} more"));
    }
}
