//! What a stream knows of who reports. Samples do not survive a restart, but this does, so that a sender which is not
//! back is missed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, Name};
use crate::time::Time;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Roster {
    /// Of each pushed metric, and of each query for which a series that has left matters.
    pub series: BTreeMap<Name, Vec<Listed>>,
    /// Pushed metrics that had series, which are not known one by one.
    pub unlisted: BTreeSet<Name>,
    /// By a hash of its URL, which of the `searched` metrics each page has supplied.
    pub pages: BTreeMap<Fingerprint, BTreeSet<Name>>,
    pub searched: Arc<BTreeSet<Name>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub labels: Labels,
    /// When it first reported, if that was after the first round.
    pub joined: Option<Time>,
    pub attendance: Attendance,
    /// The targets whose reduces account for its silence.
    pub removed_by: Box<[Name]>,
}

/// A series that reports has no time here, so that a roster seldom changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Attendance {
    Reports,
    SilentSince(Time),
    EndedAt(Time),
}

impl Roster {
    pub fn size(&self) -> usize {
        self.series.values().map(Vec::len).sum::<usize>() + self.pages.len()
    }
}
