//! What a desk does when it takes the place of another host's.

use super::{Desk, Key, Record};
use crate::admission::{JobState, Ticket, TicketState};
use crate::metrics::{Labels, Name};
use crate::policy::{Kind, Priority};
use crate::time::Time;

/// What a renewal says of a slot that another host may have granted.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    pub labels: Labels,
    /// The slot that it was told it has. A renewal that does not say is believed only while one is free.
    pub slot: Option<Priority>,
}

impl Desk {
    /// Replaces all tickets, work and activity by these records, and grants nothing until told to.
    pub fn replace(&mut self, now: Time, records: Vec<(Key, Record)>) {
        let forgotten = self.keys();
        let sizes: Vec<_> = self.pools.values().flat_map(|pool| pool.sizes.values().cloned()).collect();
        let mut effects = self.take_effects();
        effects.records.extend(forgotten.into_iter().map(|key| (key, None)));
        effects.records.extend(records.iter().map(|(key, record)| (key.clone(), Some(record.clone()))));

        let mut new = Desk::new(now, self.policies.clone(), self.is_live, records);
        new.last_number = new.last_number.max(self.last_number);
        new.activity.complete_from = Some(Time::MAX);
        new.set_sizes(now, sizes.iter());
        effects.append(new.take_effects());
        *self = Desk { effects, ..new };
    }

    /// The keys of all its records.
    fn keys(&self) -> Vec<Key> {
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

    /// While grants are held back, lets a job go on in a slot that this desk does not know it to have.
    pub fn reclaim(&mut self, now: Time, pool: &str, job: &Name, claim: &Claim) {
        let policies = self.policies.clone();
        let Some(policy) = policies.find(Kind::Pool, pool).map(|policy| &policies.pools[policy.index]) else { return };
        if self.grants_from.is_none_or(|from| from <= now) {
            return;
        }
        let (number, labels) = match self.ticket(pool, job) {
            None => (self.last_number + 1, claim.labels.clone()),
            // It was granted after the last handover.
            Some(ticket) if ticket.state == TicketState::Waiting && claim.slot.is_some() => {
                (ticket.number, ticket.labels.clone())
            }
            Some(_) => return,
        };
        let labels = if labels.has_all(&policy.per) { labels } else { Labels::default() };
        let partition = labels.keep(&policy.per);
        let is_unplaced = partition.is_empty() && !policy.per.is_empty();
        let Some(mut open) = self.open(pool) else { return };
        let slots = open.state.usable_slots(policy, &partition);
        let is_free = |slot: &Priority| {
            is_unplaced || open.state.partitions.get(&partition).is_none_or(|partition| partition.is_free(slots, *slot))
        };
        let Some(slot) = claim.slot.or_else(|| Priority::HIGHEST_FIRST.into_iter().rev().find(is_free)) else { return };
        let ticket = Ticket {
            state: TicketState::Running { since: now, slot },
            ..Ticket::new(now, &policies, policy, number, job.clone(), labels)
        };
        open.remove(now, number);
        open.insert(now, ticket.clone());
        self.last_number = self.last_number.max(number);
        self.note(now, &policy.common.name, &ticket, Some(JobState::Running));
    }
}
