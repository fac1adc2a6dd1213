//! What a stream knows of who reports. It survives a crash even where the samples do not, so that a sender which is not
//! back is missed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Series;
use super::slot::Slot;
use crate::evidence::Unknown;
use crate::fingerprint::Fingerprint;
use crate::metrics::{Interner, Labels, Marker, Name, Point};
use crate::time::{Duration, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Roster {
    /// Of each pushed or built-in metric, and of each query for which a series that has left matters.
    pub series: BTreeMap<Name, Vec<Listed>>,
    /// How many series a pushed metric had, where they are not known one by one.
    pub unlisted: BTreeMap<Name, u64>,
    pub pages: Arc<Suppliers>,
    /// The metrics that those pages were searched for, but for the `unsearched` pages, which may have further ones.
    pub searched: Arc<BTreeSet<Name>>,
    pub unsearched: BTreeSet<Fingerprint>,
}

/// By a hash of its URL, which metrics each page has supplied.
pub type Suppliers = BTreeMap<Fingerprint, Arc<BTreeSet<Name>>>;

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
    /// Prometheus could not scrape it.
    UnscrapedSince(Time),
    EndedAt(Time),
}

impl Attendance {
    /// A series whose `newest` sample is not after `silent_until` has fallen silent.
    fn of(series: &Series, newest: Point, silent_until: Time) -> Attendance {
        let is_unscraped = matches!(series.fault(Time::MAX), Some(Unknown::Unscraped(_)));
        match newest.marker() {
            Some(Marker::Ended) => Attendance::EndedAt(newest.time),
            Some(Marker::Awaited) => Attendance::SilentSince(newest.time),
            None if newest.time <= silent_until => Attendance::SilentSince(newest.time),
            Some(Marker::Failed) if is_unscraped => Attendance::UnscrapedSince(newest.time),
            Some(Marker::Failed | Marker::Idle) | None => Attendance::Reports,
        }
    }
}

impl Roster {
    fn all(&self) -> impl Iterator<Item = (&Name, &Listed)> {
        self.series.iter().flat_map(|(metric, series)| series.iter().map(move |listed| (metric, listed)))
    }

    pub fn unended(&self) -> impl Iterator<Item = (&Name, &Labels)> {
        let unended = self.all().filter(|(_, listed)| !matches!(listed.attendance, Attendance::EndedAt(_)));
        unended.map(|(metric, listed)| (metric, &listed.labels))
    }

    /// The series that Prometheus could not scrape, and since when.
    pub fn unscraped(&self) -> impl Iterator<Item = (&Name, &Labels, Time)> {
        self.all().filter_map(|(metric, listed)| match listed.attendance {
            Attendance::UnscrapedSince(since) => Some((metric, &listed.labels, since)),
            Attendance::Reports | Attendance::SilentSince(_) | Attendance::EndedAt(_) => None,
        })
    }

    pub fn size(&self) -> usize {
        self.series.values().map(Vec::len).sum::<usize>() + self.pages.len()
    }
}

impl Slot {
    /// Its series, as they should be known after a restart.
    pub(super) fn list(&self, now: Time) -> Vec<Listed> {
        let silent_after = self.max_age.unwrap_or(Duration::hours(1));
        let listed = self.history.all().filter_map(|(labels, series)| {
            let attendance = match series.newest(Time::MAX) {
                Some(newest) => Attendance::of(series, newest, now - silent_after),
                // A provider has no entry until it is forgotten.
                None if self.is_builtin => Attendance::Reports,
                None => return None,
            };
            let (labels, removed_by) = (labels.clone(), series.removed_by().into());
            Some(Listed { labels, joined: series.joined(), attendance, removed_by })
        });
        listed.collect()
    }

    /// Expects the series of before a restart. Those of a query have ended unless its next answer has them.
    pub(super) fn recall<'a>(
        &mut self,
        now: Time,
        listed: impl Iterator<Item = &'a Listed>,
        is_query: bool,
        interner: &mut Interner,
    ) {
        self.is_pushed |= !is_query && !self.is_builtin;
        for Listed { labels, joined, attendance, removed_by } in listed {
            let series = self.history.entry(labels, *joined, interner);
            if series.newest(Time::MAX).is_some() {
                continue;
            }
            // A first sample or answer can be stamped a moment before the stream began.
            let before = now - Duration::seconds(1);
            match *attendance {
                Attendance::EndedAt(time) => series.mark(time.min(before), Marker::Ended, None),
                Attendance::Reports | Attendance::SilentSince(_) | Attendance::UnscrapedSince(_) if is_query => {
                    series.mark(before, Marker::Ended, None)
                }
                Attendance::SilentSince(time) => series.mark(time.min(before), Marker::Awaited, None),
                Attendance::UnscrapedSince(time) => {
                    series.mark(time.min(before), Marker::Failed, Some(&Unknown::Unscraped(time)))
                }
                Attendance::Reports => series.mark(before, Marker::Awaited, None),
            }
            for target in removed_by {
                series.note_removal(target.clone());
            }
        }
    }
}
