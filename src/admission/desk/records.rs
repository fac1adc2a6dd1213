//! What the desk has the store keep, and how it takes that up again.

use std::collections::BTreeMap;

use super::Desk;
use crate::admission::pool::find_pool;
use crate::admission::{Rank, Ticket, TicketState, activity};
use crate::metrics::Name;
use crate::time::{Duration, Time};

/// A stored wait that is overdue by more begins again. Either the clock is wrong, or its client is gone and the lease
/// will end it.
const LONG_OVERDUE: Duration = Duration::minutes(10);

#[derive(Clone, Debug)]
pub enum Key {
    Activity(activity::Key),
    /// A pool and a job.
    Ticket(Name, Name),
    /// A share, a bucket and a group.
    Work(Name, Time, Name),
    Ranks(Name),
}

#[derive(Clone, Debug)]
pub enum Record {
    Activity(activity::Record),
    Ticket(Ticket),
    Work(f64),
    Ranks(BTreeMap<Name, Rank>),
}

impl Desk {
    pub(super) fn store(&mut self, key: Key, record: Record) {
        if self.is_live {
            self.effects.records.push((key, Some(record)));
        }
    }

    pub(super) fn delete(&mut self, key: Key) {
        if self.is_live {
            self.effects.records.push((key, None));
        }
    }

    pub(super) fn store_ticket(&mut self, pool: &Name, ticket: &Ticket) {
        // A replay stores nothing, and should not pay for the copy.
        if self.is_live {
            self.store(Key::Ticket(pool.clone(), ticket.job.clone()), Record::Ticket(ticket.clone()));
        }
    }

    /// Takes up a stored record. Queues, deadlines and sums are left to the [`Desk::load`] that must follow.
    pub(super) fn restore(&mut self, now: Time, key: Key, record: Record) {
        match (key, record) {
            (Key::Activity(key), Record::Activity(record)) => self.activity.restore(key, record),
            (Key::Ticket(pool, _), Record::Ticket(ticket)) => self.restore_ticket(now, pool, ticket),
            (Key::Work(share, bucket, group), Record::Work(work)) => {
                self.shares.entry(share).or_default().buckets.insert((bucket, group), work);
            }
            (Key::Ranks(share), Record::Ranks(ranks)) => self.shares.entry(share).or_default().ranks = ranks,
            (Key::Activity(_) | Key::Ticket(..) | Key::Work(..) | Key::Ranks(_), _) => {}
        }
    }

    fn restore_ticket(&mut self, now: Time, pool: Name, mut ticket: Ticket) {
        let policy = find_pool(&self.policies, &pool);
        // Its client may still renew at the pace of the lease that it was told, even if an edit has shortened that.
        ticket.lease_ends = now + policy.map_or(ticket.lease, |policy| policy.lease.max(ticket.lease));
        let is_long_overdue = policy.is_some_and(|policy| now - ticket.arrived > policy.queue_timeout + LONG_OVERDUE);
        if ticket.state == TicketState::Waiting && is_long_overdue {
            ticket.arrived = now;
        }
        self.last_number = self.last_number.max(ticket.number);
        self.pools.entry(pool).or_default().tickets.insert(ticket.number, ticket);
    }

    /// The keys of all its records.
    pub(super) fn keys(&self) -> Vec<Key> {
        let mut keys: Vec<Key> = self.activity.keys().map(Key::Activity).collect();
        for (name, pool) in &self.pools {
            keys.extend(pool.in_order().into_iter().map(|ticket| Key::Ticket(name.clone(), ticket.job.clone())));
        }
        for (name, share) in &self.shares {
            keys.extend(share.buckets.keys().map(|(bucket, group)| Key::Work(name.clone(), *bucket, group.clone())));
            keys.push(Key::Ranks(name.clone()));
        }
        keys
    }
}
