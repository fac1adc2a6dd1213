//! Jobs, sessions or instances by their id, and what happens to those that are not heard of.

use crate::admission::{DEFAULT_TTL, Event};
use crate::metrics::{Name, OrderedMap};
use crate::time::{Duration, Time};

/// Beyond so many events, those that only repeat their neighbours are dropped.
const MOST_REPEATS: usize = 16;

pub trait Subject: Default {
    /// When the job finished, the session closed or the instance went down, if it has.
    fn ended_at(&self) -> Option<Time>;
}

/// The events of one subject, in order of time.
#[derive(Clone, Debug, PartialEq)]
pub struct Timeline<T>(Vec<(Time, T)>);

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Timeline(Vec::new())
    }
}

impl<T: Ord> FromIterator<(Time, T)> for Timeline<T> {
    fn from_iter<I: IntoIterator<Item = (Time, T)>>(events: I) -> Self {
        let mut events: Vec<_> = events.into_iter().collect();
        events.sort();
        Timeline(events)
    }
}

impl<T: Ord> Timeline<T> {
    pub(super) fn insert(&mut self, time: Time, state: T) {
        let event = (time, state);
        if let Err(position) = self.0.binary_search(&event) {
            self.0.insert(position, event);
        }
        if self.0.len() > MOST_REPEATS
            && let Some(before) =
                self.0.windows(3).position(|three| three[0].1 == three[1].1 && three[1].1 == three[2].1)
        {
            self.0.remove(before + 1);
        }
    }

    pub(super) fn keep_last(&mut self, count: usize) {
        self.0.drain(..self.0.len().saturating_sub(count));
    }

    pub(super) fn retain(&mut self, is_kept: impl FnMut(&(Time, T)) -> bool) {
        self.0.retain(is_kept);
    }

    pub fn as_slice(&self) -> &[(Time, T)] {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Time, T)> {
        self.0.iter()
    }
}

/// One that is over stays a while, so that a repeated event does not bring it back.
#[derive(Clone, Debug, Default)]
pub(super) struct Ledger<T> {
    pub entries: OrderedMap<Name, Entry<T>>,
    /// The latest expiry among those that have been dropped.
    pub dropped: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct Entry<T> {
    pub subject: T,
    pub heard: Time,
    pub ttl: Duration,
}

impl<T: Subject> Entry<T> {
    /// When it expired, if it has.
    fn expiry(&self, now: Time) -> Option<Time> {
        let has_expired = now - self.heard >= self.ttl && self.subject.ended_at().is_none();
        has_expired.then(|| self.heard + self.ttl)
    }

    fn is_gone(&self, now: Time, memory: Duration) -> bool {
        self.expiry(now).is_some() || self.subject.ended_at().is_some_and(|ended| now - ended >= memory)
    }
}

impl<T: Subject> Ledger<T> {
    /// Gives the subject of an event, and renews its time to live. One that is gone but not yet swept starts afresh, so
    /// that nothing depends on when sweeps happen. `expired` counts those that timed out.
    pub fn touch(&mut self, event: &Event, memory: Duration, expired: &mut u64) -> &mut T {
        let new = || Entry { subject: T::default(), heard: event.time, ttl: DEFAULT_TTL };
        let entry = self.entries.entry(event.id.clone()).or_insert_with(new);
        if entry.is_gone(event.time, memory) {
            let expiry = entry.expiry(event.time);
            *expired += u64::from(expiry.is_some());
            self.dropped = self.dropped.max(expiry);
            *entry = new();
        }
        // An event that comes late does not overrule what a newer one stated.
        if let Some(ttl) = event.ttl
            && (event.time >= entry.heard || entry.ttl == DEFAULT_TTL)
        {
            entry.ttl = ttl;
        }
        entry.heard = entry.heard.max(event.time);
        &mut entry.subject
    }

    pub fn live(&self, now: Time) -> impl Iterator<Item = &T> {
        self.entries.values().filter(move |entry| entry.expiry(now).is_none()).map(|entry| &entry.subject)
    }

    pub fn last_expiry(&self, now: Time) -> Option<Time> {
        self.entries.values().filter_map(|entry| entry.expiry(now)).max().max(self.dropped)
    }

    /// Returns the ids that went.
    pub fn sweep(&mut self, now: Time, memory: Duration, expired: &mut u64) -> Vec<Name> {
        let mut gone = Vec::new();
        for (id, entry) in self.entries.extract_if(.., |_, entry| entry.is_gone(now, memory)) {
            *expired += u64::from(entry.expiry(now).is_some());
            self.dropped = self.dropped.max(entry.expiry(now));
            gone.push(id);
        }
        self.entries.shrink_to(self.entries.len() * 2);
        gone
    }
}
