//! The rosters of all streams from before a restart. A metric may have moved, so any of them can concern a stream. They
//! are merged once, so that each stream looks up only its own metrics.

use std::collections::{BTreeMap, BTreeSet};

use super::{Listed, Roster};
use crate::fingerprint::Fingerprint;
use crate::metrics::{Labels, Name, OrderedMap};

/// Each by a hash of its URL.
type Pages = BTreeSet<Fingerprint>;

#[derive(Debug, Default)]
pub struct Rosters {
    all: Vec<Roster>,
    /// Each series as the first roster lists it.
    pub(super) series: BTreeMap<Name, OrderedMap<Labels, Listed>>,
    /// The most that any roster counts.
    pub(super) unlisted: BTreeMap<Name, u64>,
    /// The pages that have supplied each metric.
    pub(super) suppliers: BTreeMap<Name, Pages>,
    /// The metrics that some pages were searched for. Most streams have searched the same pages.
    pub(super) searches: BTreeMap<Pages, BTreeSet<Name>>,
}

impl Rosters {
    pub fn add(&mut self, roster: Roster) {
        for (metric, series) in &roster.series {
            let merged = self.series.entry(metric.clone()).or_default();
            for listed in series {
                merged.entry(listed.labels.clone()).or_insert_with(|| listed.clone());
            }
        }
        for (metric, &count) in &roster.unlisted {
            let most = self.unlisted.entry(metric.clone()).or_default();
            *most = count.max(*most);
        }
        for (&page, supplied) in roster.pages.iter() {
            for metric in supplied.iter() {
                self.suppliers.entry(metric.clone()).or_default().insert(page);
            }
        }
        let pages = roster.pages.keys().filter(|page| !roster.unsearched.contains(page)).copied().collect();
        self.searches.entry(pages).or_default().extend(roster.searched.iter().cloned());
        self.all.push(roster);
    }

    pub fn all(&self) -> &[Roster] {
        &self.all
    }
}

impl From<Roster> for Rosters {
    fn from(roster: Roster) -> Rosters {
        let mut rosters = Rosters::default();
        rosters.add(roster);
        rosters
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::readings::Attendance;

    /// Of a stream that has looked for a metric on some pages, and found it on the first.
    fn roster(metric: &str, pages: &[u64], senders: &[&str]) -> Roster {
        let metric = Name::from(metric);
        let listed = |sender: &&str| Listed {
            labels: Labels::new([("sender", *sender)]).unwrap(),
            joined: None,
            attendance: Attendance::Reports,
            removed_by: [].into(),
        };
        let supplied = |page| BTreeSet::from_iter((page == pages[0]).then(|| metric.clone()));
        Roster {
            series: [(metric.clone(), senders.iter().map(listed).collect())].into(),
            unlisted: [(metric.clone(), senders.len() as u64)].into(),
            pages: Arc::new(pages.iter().map(|&page| (Fingerprint(page), supplied(page).into())).collect()),
            searched: BTreeSet::from([metric.clone()]).into(),
            unsearched: BTreeSet::new(),
        }
    }

    #[test]
    fn what_any_stream_knew_is_known_once() {
        let mut rosters = Rosters::from(roster("m", &[1, 2], &["a", "b"]));
        rosters.add(roster("m", &[2, 1], &["c"]));
        rosters.add(roster("n", &[3], &["a"]));
        rosters.add(roster("m", &[1, 2], &["b"]));
        let senders = Vec::from_iter(rosters.series["m"].keys().filter_map(|labels| labels.get("sender")));
        assert_eq!((senders, rosters.unlisted["m"]), (vec!["a", "b", "c"], 2));
        let (both, third) = (Pages::from([1, 2].map(Fingerprint)), Pages::from([Fingerprint(3)]));
        assert_eq!(rosters.suppliers, [("m".into(), both.clone()), ("n".into(), third.clone())].into());
        assert_eq!(rosters.searches, [(both, ["m".into()].into()), (third, ["n".into()].into())].into());
    }
}
