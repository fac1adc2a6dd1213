//! Carrying tickets over to a new policy set.

use std::sync::Arc;

use crate::admission::activity::Memory;
use crate::admission::{Event, JobState, Ticket, TicketState};
use crate::metrics::{Labels, Name};
use crate::policy::{EventKind, Kind, POOL_METRICS, PolicySet};
use crate::time::{Duration, Time};

use super::{Denied, Desk, EDIT_GRACE};

impl Desk {
    /// Takes up a new set. Waiting jobs keep their order and get their priority anew; running ones keep their slot.
    pub fn load(&mut self, now: Time, policies: Arc<PolicySet>) {
        let before = std::mem::replace(&mut self.policies, policies.clone());
        self.activity.remember(Memory::of(&policies));
        let inputs = policies.inputs(policies.needed_readings());
        self.is_heard = inputs.iter().any(|metric| !metric.is_recorded());
        let reading = |(which, name): (usize, &str)| {
            let every =
                inputs.iter().find(|metric| &*metric.name == name && !policies.pools.is_empty())?.polled_every?;
            Some((which, every, (now - Duration::MICROSECOND).next(every)))
        };
        self.readings = POOL_METRICS.into_iter().enumerate().filter_map(reading).collect();

        self.spare_shares(now, &before);
        for state in self.shares.values_mut() {
            state.tallies.clear();
        }
        policies.shares.iter().for_each(|share| self.slide(now, share));
        policies.pools.iter().for_each(|pool| _ = self.pools.entry(pool.common.name.clone()).or_default());
        let names: Vec<Name> = self.pools.keys().cloned().collect();
        let refused: Vec<_> = names.iter().map(|name| self.refile(now, name)).collect();
        for (name, refused) in names.iter().zip(refused) {
            for (ticket, reason) in refused {
                self.note(now, name, &ticket, Some(JobState::Done));
                self.decide(now, name, &ticket, EventKind::Reject, reason);
            }
        }
        self.dispatch_all(now);
        self.effects
            .events
            .extend(policies.pools.iter().filter(|_| self.is_heard).map(|pool| Event::of_pool(now, &pool.common.name)));
    }

    /// Holds on to the work of the shares that an edit has removed or given a shorter horizon.
    fn spare_shares(&mut self, now: Time, before: &PolicySet) {
        for old in &before.shares {
            let new = self.policies.find(Kind::Share, &old.common.name).map(|new| &self.policies.shares[new.index]);
            if new.is_none_or(|new| new.horizon < old.horizon)
                && let Some(state) = self.shares.get_mut(&old.common.name)
            {
                state.spared_until = Some(now + EDIT_GRACE);
            }
        }
    }

    /// Files a pool's tickets under the present policies, and returns the waiting ones that no longer fit.
    fn refile(&mut self, now: Time, name: &Name) -> Vec<(Ticket, String)> {
        let policies = self.policies.clone();
        let Some(mut open) = self.open(name) else { return Vec::new() };
        let old = std::mem::take(open.state);
        let tickets = old.in_order();
        open.state.sizes.clone_from(&old.sizes);
        if open.pool.is_none() {
            open.state.rejects_at = Some(old.rejects_at.unwrap_or(now + EDIT_GRACE));
        }
        let fits = |labels: &Labels| {
            open.pool.is_some_and(|pool| labels.has_all(&pool.per) && labels.keep(&pool.per) == *labels)
        };
        for labels in old.partitions.keys().chain([&Labels::default()]).filter(|labels| fits(labels)) {
            let partition = open.state.partitions.entry(labels.clone()).or_default();
            (partition.granted, partition.last_used) =
                old.partitions.get(labels).map_or((0, now), |partition| (partition.granted, partition.last_used));
        }
        let mut refused = Vec::new();
        for ticket in tickets {
            match (ticket.state, Denied::check(&policies, name, &ticket.labels)) {
                (TicketState::Running { .. }, _) | (_, Err(Denied::UnknownPool(_))) => open.insert(now, ticket.clone()),
                (_, Ok(pool)) => open.insert(
                    now,
                    Ticket {
                        standing: policies.pools[pool].standing(&policies, ticket.arrived, &ticket.labels),
                        ..ticket.clone()
                    },
                ),
                (_, Err(denied)) => refused.push((ticket.clone(), denied.to_string())),
            }
        }
        refused
    }
}
