//! What goes along with a policy that moves to another stream: the samples that it reads, and where they come from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::SampleStore;
use super::feeds::Feeds;
use super::slot::Slot;
use crate::metrics::Name;
use crate::policy::MetricId;
use crate::time::Time;

/// By the name of their metric.
pub type Copies = BTreeMap<Name, Copied>;

#[derive(Debug)]
pub struct Copied {
    pub(super) slots: Vec<Slot>,
    /// Of the stream that they come from.
    feeds: Arc<Feeds>,
}

impl Copied {
    /// Of two copies of one metric, the elder knows more of who is missing.
    pub fn is_elder_than(&self, other: &Copied) -> bool {
        let since = |copied: &Copied| copied.slots.iter().map(|slot| slot.wanted_since).min();
        since(self) < since(other)
    }
}

impl SampleStore {
    pub fn copy(&self, metrics: impl Iterator<Item = MetricId>) -> Copies {
        let (mut copies, feeds) = (Copies::new(), Arc::new(self.feeds.clone()));
        for slot in metrics.collect::<BTreeSet<_>>().into_iter().flat_map(|id| self.slots_of(id)) {
            let new = || Copied { slots: Vec::new(), feeds: feeds.clone() };
            copies.entry(slot.name.clone()).or_insert_with(new).slots.push(slot.copy());
        }
        copies
    }

    /// Lets its own feeds end the series of the copies that it has `taken`. Those of a feed that is gone end now.
    pub(super) fn adopt_series(&mut self, now: Time, taken: Vec<(&Name, &Copied)>) {
        let mut by_stream: Vec<(&Arc<Feeds>, BTreeSet<Name>)> = Vec::new();
        for (metric, Copied { feeds, .. }) in taken {
            let known = by_stream.iter().position(|(theirs, _)| Arc::ptr_eq(theirs, feeds));
            let (_, metrics) = match known {
                Some(position) => &mut by_stream[position],
                None => by_stream.push_mut((feeds, BTreeSet::new())),
            };
            metrics.insert(metric.clone());
        }
        for (theirs, metrics) in by_stream {
            let orphans = self.feeds.take_over(theirs, &metrics);
            self.end(now, None, &orphans);
        }
    }
}
