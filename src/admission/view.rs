//! How the desk stands, and why a job waits.

use std::collections::BTreeMap;

use super::fairness::group_limit;
use super::partition::Turn;
use super::pool::{PoolState, find_pool};
use super::{Desk, GroupView, Ticket, TicketState, UnlistedGroup};
use crate::metrics::{Labels, Name};
use crate::policy::{Pool, QueueOrder, Share};
use crate::time::Time;

#[derive(Clone, Debug, Default)]
pub struct DeskView {
    /// With the pools that were removed and still have jobs.
    pub pools: BTreeMap<Name, Vec<PartitionView>>,
    pub shares: BTreeMap<Name, Vec<GroupView>>,
    /// By share.
    pub unlisted: BTreeMap<Name, Vec<UnlistedGroup>>,
}

/// Arrays are by [`Priority`](crate::policy::Priority).
#[derive(Clone, Debug)]
pub struct PartitionView {
    pub labels: Labels,
    pub slots: [u32; 3],
    pub taken: [u32; 3],
    pub running: [u32; 3],
    pub waiting: [u32; 3],
    pub granted: u64,
}

impl Desk {
    fn policy(&self, pool: &str) -> Option<&Pool> {
        find_pool(&self.policies, pool)
    }

    pub(super) fn order(&self, pool: &str) -> QueueOrder {
        self.policy(pool).map(|policy| policy.queue_order).unwrap_or_default()
    }

    pub fn view(&self, now: Time) -> DeskView {
        let shown = self.pools.iter().filter(|(_, pool)| !pool.is_removed() || !pool.tickets.is_empty());
        let pools = shown.map(|(name, pool)| (name.clone(), self.partition_views(name, pool)));
        let shares = self.policies.shares.iter().map(|share| (share.common.name.clone(), self.ranking(now, share)));
        let unlisted = self.policies.shares.iter().map(|share| (share.common.name.clone(), self.unlisted(now, share)));
        DeskView { pools: pools.collect(), shares: shares.collect(), unlisted: unlisted.collect() }
    }

    fn partition_views(&self, name: &str, pool: &PoolState) -> Vec<PartitionView> {
        let policy = self.policy(name);
        let views = pool.partitions.iter().map(|(labels, partition)| PartitionView {
            labels: labels.clone(),
            slots: policy.map_or([0; 3], |policy| pool.slots(policy, labels)),
            taken: partition.taken,
            running: partition.running,
            waiting: partition.waiting(),
            granted: partition.granted,
        });
        views.collect()
    }

    /// The groups, most underserved first.
    pub fn ranking(&self, now: Time, share: &Share) -> Vec<GroupView> {
        let Some(state) = self.shares.get(&share.common.name) else { return Vec::new() };
        let mut jobs: Vec<(u32, u32)> = state.tallies.iter().map(|tally| (tally.waiting, tally.running)).collect();
        for (group, is_running) in share.provider.iter().flat_map(|provider| self.activity.open_jobs(provider, now)) {
            let (waiting, running) = &mut jobs[share.group(group)];
            if is_running {
                *running += 1;
            } else {
                *waiting += 1;
            }
        }
        state.ranking(share, &jobs)
    }

    /// The tickets of a pool, in order of arrival.
    pub fn tickets(&self, pool: &str) -> Vec<&Ticket> {
        self.pools.get(pool).map(|pool| pool.in_order()).unwrap_or_default()
    }

    /// A waiting ticket's place in the order of its queue, from 1, and the length of that.
    pub fn place(&self, pool: &str, ticket: &Ticket) -> Option<(usize, usize)> {
        if ticket.state != TicketState::Waiting {
            return None;
        }
        let partition = self.pools.get(pool)?.partitions.get(&ticket.partition)?;
        let order = self.order(pool);
        let turn = Turn::new(order, ticket.standing.priority, ticket.number);
        Some((partition.position(order, turn), partition.depth()))
    }

    pub fn why_priority(&self, pool: &str, ticket: &Ticket) -> String {
        let explain = |policy: &Pool| policy.explain(ticket.arrived, &ticket.labels, ticket.standing);
        self.policy(pool).map_or("the pool was removed".into(), explain)
    }

    pub(super) fn why_granted(&self, now: Time, pool: &str, ticket: &Ticket) -> String {
        let has_waited = ticket.arrived < now;
        let among = match self.order(pool) {
            QueueOrder::Arrival => "",
            QueueOrder::Priority => "at the highest priority that could have the slot, ",
        };
        let turn = if !has_waited {
            "the slot was free".into()
        } else if let Some(share) = self.policy(pool).and_then(|policy| policy.share) {
            let group = &self.policies.shares[share].groups[ticket.group].name;
            // Not "the most underserved": the share's ranking counts only finished work.
            format!(
                "{among}{group} had the least work for its share, counting running jobs, of the groups that could take the slot"
            )
        } else {
            format!("{among}it was the earliest job that may use the slot")
        };
        format!("{turn}; {}", self.why_priority(pool, ticket))
    }

    pub fn why_waiting(&self, now: Time, pool: &str, ticket: &Ticket) -> Option<String> {
        let policy = self.policy(pool)?;
        let state = self.pools.get(pool)?;
        let partition = state.partitions.get(&ticket.partition)?;
        let slots = state.slots(policy, &ticket.partition);
        let (position, depth) = self.place(pool, ticket)?;
        let usable = ticket
            .standing
            .slots()
            .map(|slot| format!("{slot} {} of {}", partition.taken[slot as usize], slots[slot as usize]));
        let mut why =
            format!("Of the slots that it may use, these are taken: {}.", usable.collect::<Vec<_>>().join(", "));
        if policy.queue_order == QueueOrder::Priority {
            why.push_str(" Higher priorities go before it.");
        }
        if let Some(share) = policy.share.map(|share| &self.policies.shares[share]) {
            let group = &share.groups[ticket.group];
            let limit = group_limit(share, ticket.group, slots);
            if partition.running_in(ticket.group) >= limit && group.max < 100.0 {
                why.push_str(&format!(" Its group holds the {limit} that its max of {}% allows.", group.max));
            }
            let view = self.ranking(now, share).into_iter().find(|view| view.group == group.name)?;
            why.push_str(&format!(
                " The group with the least work for its share goes first, counting running jobs. \
                 By finished work alone, {} is {}: {view}.",
                group.name, view.rank
            ));
        }
        if let Some(from) = self.grants_from {
            why.push_str(&format!(" After a failover, no slot is granted before {from}."));
        }
        let order = match policy.queue_order {
            QueueOrder::Arrival => "arrival",
            QueueOrder::Priority => "priority and arrival",
        };
        Some(format!("{why} By {order} it is number {position} of {depth}."))
    }
}
