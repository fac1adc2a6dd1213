//! Handing free slots to waiting jobs.

use super::Desk;
use crate::admission::{JobState, PoolSize};
use crate::metrics::{Labels, Name};
use crate::policy::EventKind;
use crate::time::Time;

impl Desk {
    /// Replaces all that targets have set. Of two sizes for one partition, the later holds.
    pub fn set_sizes<'a>(&mut self, now: Time, sizes: impl Iterator<Item = &'a PoolSize>) {
        // A removed pool keeps its sizes. If it comes back, it grants slots before its target has spoken again.
        for pool in self.pools.values_mut().filter(|pool| !pool.is_removed()) {
            pool.sizes.clear();
        }
        for size in sizes {
            if let Some(pool) = self.pools.get_mut(&size.pool) {
                pool.sizes.insert(size.partition.clone(), size.clone());
            }
        }
        self.dispatch_all(now);
    }

    /// Grants no slot before a time.
    pub fn grant_from(&mut self, now: Time, from: Time) {
        if now < from {
            self.grants_from = Some(from);
        } else {
            self.grants_from = None;
            self.dispatch_all(now);
        }
    }

    /// Grants as many slots of a partition as its waiting jobs may take.
    pub(super) fn dispatch(&mut self, now: Time, name: &Name, partition: &Labels) {
        if self.grants_from.is_some() {
            return;
        }
        while let Some(ticket) = self.pool_mut(name).and_then(|mut pool| pool.grant_next(now, partition)) {
            self.publish(now, name, &ticket, JobState::Running);
            self.decide(now, name, &ticket, EventKind::Grant, self.why_granted(now, name, &ticket));
        }
    }

    pub(super) fn dispatch_pool(&mut self, now: Time, name: &Name) {
        let Some(pool) = self.pools.get(name) else { return };
        let partitions: Vec<Labels> = pool.partitions.keys().cloned().collect();
        for partition in &partitions {
            self.dispatch(now, name, partition);
        }
    }

    pub(super) fn dispatch_all(&mut self, now: Time) {
        for pool in self.pools.keys().cloned().collect::<Vec<_>>() {
            self.dispatch_pool(now, &pool);
        }
    }
}
