//! The copy of some histories that a stream hands out. Making it is all that a trace costs the stream.

use std::collections::BTreeSet;

use crate::evidence::Gaps;
use crate::metrics::Name;
use crate::policy::PolicySet;
use crate::readings::SampleStore;
use crate::readings::slot::Slot;
use crate::time::Time;

/// Copying more would hold up the stream.
const MOST_SERIES: usize = 250_000;
const MOST_SAMPLES: usize = 10_000_000;

pub struct Loan {
    pub(super) slots: Vec<Slot>,
    pub(super) frozen: Gaps,
    /// The last tick of the stream.
    pub(super) ticked: Option<Time>,
}

#[derive(Debug, thiserror::Error)]
#[error("it rests on more than {MOST_SERIES} series or {MOST_SAMPLES} samples, which are too many to copy")]
pub struct TooLarge;

impl SampleStore {
    /// A store that has yet to be configured. It has stood still whenever the first lender has.
    pub fn of_loans(loans: Vec<Loan>) -> SampleStore {
        let mut store = SampleStore::new(usize::MAX, false);
        store.frozen = loans.first().map(|loan| loan.frozen.clone()).unwrap_or_default();
        store.slots = loans.into_iter().flat_map(|loan| loan.slots).collect();
        store
    }

    /// How many series a loan of these metrics would have.
    pub fn series_of(&self, metrics: &BTreeSet<Name>) -> usize {
        self.slots.iter().filter(|slot| metrics.contains(&slot.name)).map(|slot| slot.history.series_count()).sum()
    }

    pub fn loan(&self, policies: &PolicySet, metrics: &BTreeSet<Name>, ticked: Option<Time>) -> Result<Loan, TooLarge> {
        let slots = || self.slots.iter().filter(|slot| metrics.contains(&slot.name));
        let series = || slots().flat_map(|slot| slot.history.all());
        let samples = || series().map(|(_, series)| series.entries(Time::MIN, Time::MAX, 0).size_hint().0);
        if series().nth(MOST_SERIES).is_some() || samples().sum::<usize>() > MOST_SAMPLES {
            return Err(TooLarge);
        }
        let copy = |slot: &Slot| {
            let (mut copy, metric) = (slot.copy(), &policies[slot.metric]);
            // The feeds stay here, so the copy takes along what they hide.
            if metric.is_recorded() && !self.feeds.is_empty() {
                let of_pages = || self.feeds.page_outages(slot.wanted_since).into();
                copy.unseen.extend(self.feeds.unseen(metric, slot.wanted_since, slot.is_pushed, of_pages));
            }
            copy
        };
        Ok(Loan { slots: slots().map(copy).collect(), frozen: self.frozen.clone(), ticked })
    }
}
