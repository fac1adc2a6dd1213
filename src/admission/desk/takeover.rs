//! What a desk does when it follows another host's.

use crate::time::Time;

use super::{Desk, Key};

impl Desk {
    /// For a desk that takes over from another: until when it grants nothing, and until when its activity is partial.
    pub fn doubt(&mut self, grants_from: Time, complete_from: Time) {
        (self.grants_from, self.activity.complete_from) = (Some(grants_from), Some(complete_from));
    }

    /// Drops all tickets, work and activity.
    pub fn forget(&mut self, now: Time) {
        let tickets = self.pools.iter().flat_map(|(name, pool)| {
            pool.in_order().into_iter().map(|ticket| Key::Ticket(name.clone(), ticket.job.clone()))
        });
        let work = self.shares.iter().flat_map(|(name, share)| {
            share.buckets.keys().map(|(bucket, group)| Key::Work(name.clone(), *bucket, group.clone()))
        });
        let whole = self.pools.keys().cloned().map(Key::Sizes).chain(self.shares.keys().cloned().map(Key::Ranks));
        let keys: Vec<Key> = tickets.chain(work).chain(whole).chain(self.activity.keys().map(Key::Activity)).collect();
        *self = Desk {
            effects: self.take_effects(),
            last_number: self.last_number,
            ..Desk::new(now, self.policies.clone(), self.is_live, Vec::new())
        };
        keys.into_iter().for_each(|key| self.keep(key, || None));
    }
}
