//! The desk: the one owner of tickets, shares and providers' activity. Like a stream, it has no clock and no I/O.

mod dispatch;
mod jump;
mod records;
mod reload;
mod shares;
mod streams;
mod takeover;
mod tickets;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::records::{Key, Record};
use self::streams::PoolMetric;
pub use self::takeover::Claim;
pub use self::tickets::Denied;
use super::pool::{PoolMut, PoolState, find_pool};
use super::share::ShareState;
use super::{Activity, Change, Event, Ticket};
use crate::decision::Decision;
use crate::metrics::{Name, Sample};
use crate::policy::{PolicySet, Share};
use crate::time::{Duration, Time};

/// How long the desk waits for an edit to be undone before it rejects jobs or deletes work because of it. A file that
/// is being written, or a directory that is being copied, can look like a removal for a moment.
const EDIT_GRACE: Duration = Duration::minutes(1);
/// How long a partition without tickets keeps its gauges and its counter.
const IDLE_PARTITION: Duration = Duration::hours(1);

pub struct Desk {
    pub(super) policies: Arc<PolicySet>,
    pub(super) pools: BTreeMap<Name, PoolState>,
    pub(super) shares: BTreeMap<Name, ShareState>,
    pub activity: Activity,
    /// In a replay, jobs renew their own leases, and nothing is stored.
    is_live: bool,
    /// Whether any policy reads a built-in metric. Otherwise the streams need no events.
    has_listeners: bool,
    /// Only those that some policy reads.
    pool_metrics: Vec<PoolMetric>,
    /// Of the newest ticket.
    last_number: u64,
    /// While set, no slot is granted, since tickets that another host gave out may still be held.
    pub(super) grants_from: Option<Time>,
    pub script_failures: u64,
    effects: DeskEffects,
}

/// What the desk has done since this was last taken.
#[derive(Debug, Default)]
pub struct DeskEffects {
    pub decisions: Vec<Decision>,
    /// For the streams.
    pub events: Vec<Event>,
    pub samples: Vec<Sample>,
    /// For the store; none to delete.
    pub records: Vec<(Key, Option<Record>)>,
}

impl DeskEffects {
    fn append(&mut self, other: DeskEffects) {
        self.decisions.extend(other.decisions);
        self.events.extend(other.events);
        self.samples.extend(other.samples);
        self.records.extend(other.records);
    }
}

impl Desk {
    /// For so long after activity was lost, providers may have jobs and sessions that the desk has not heard of.
    pub const ACTIVITY_IN_DOUBT: Duration = Duration::hours(1);

    /// Every ticket among the `stored` records gets a fresh lease. Nothing is granted before [`Desk::grant_from`].
    pub fn new(now: Time, policies: Arc<PolicySet>, is_live: bool, stored: Vec<(Key, Record)>) -> Desk {
        let mut desk = Desk {
            policies: policies.clone(),
            pools: BTreeMap::new(),
            shares: BTreeMap::new(),
            activity: Activity::default(),
            is_live,
            has_listeners: false,
            pool_metrics: Vec::new(),
            last_number: 0,
            grants_from: Some(Time::MAX),
            script_failures: 0,
            effects: DeskEffects::default(),
        };
        for (key, record) in stored {
            desk.restore(now, key, record);
        }
        // The policies may have been edited while the host was down.
        for share in desk.shares.values_mut() {
            share.spared_until = Some(now + EDIT_GRACE);
        }
        desk.load(now, policies);
        desk
    }

    pub fn take_effects(&mut self) -> DeskEffects {
        std::mem::take(&mut self.effects)
    }

    pub fn policies(&self) -> &Arc<PolicySet> {
        &self.policies
    }

    pub fn ticket(&self, pool: &str, job: &str) -> Option<&Ticket> {
        self.pools.get(pool)?.ticket(job)
    }

    pub fn ticket_count(&self) -> usize {
        self.pools.values().map(|pool| pool.tickets.len()).sum()
    }

    fn pool_mut(&mut self, name: &str) -> Option<PoolMut<'_>> {
        let state = self.pools.get_mut(name)?;
        let policy = find_pool(&self.policies, name);
        let share = policy.and_then(|policy| {
            let share = &self.policies.shares[policy.share?];
            Some((share, self.shares.get_mut(&share.common.name)?))
        });
        Some(PoolMut { state, policy, share })
    }

    /// Takes a provider's event.
    pub fn report(&mut self, now: Time, event: &Event) {
        let credits = self.activity.apply(event);
        if self.is_live {
            for (key, record) in self.activity.records_of(event) {
                self.store(Key::Activity(key), Record::Activity(record));
            }
        }
        if self.has_listeners {
            self.effects.events.push(event.clone());
        }
        let policies = self.policies.clone();
        for share in policies.shares.iter().filter(|share| share.provider.as_ref() == Some(&event.provider)) {
            if let Change::Job { labels, .. } = &event.change
                && let Some(state) = self.shares.get_mut(&share.common.name)
            {
                state.unlisted.note(share, now, labels.get(Share::LABEL));
            }
            for credit in &credits {
                self.credit(now, &share.common.name, credit.finished, credit.group.as_deref(), credit.work);
            }
        }
    }

    /// When [`Desk::tick`] next has something to do.
    pub fn next_tick(&self) -> Time {
        let deadlines = self.pools.values().filter_map(|pool| pool.deadlines.first()).map(|&(deadline, _)| deadline);
        let slides = self.shares.iter().filter_map(|(name, state)| self.next_slide(name, state));
        let samples = self.pool_metrics.iter().map(|metric| metric.due);
        deadlines.chain(self.grants_from).chain(slides).chain(samples).min().unwrap_or(Time::MAX)
    }

    /// Whether it has no pool, share or provider, so that time changes nothing for it.
    pub fn is_unused(&self) -> bool {
        self.pools.is_empty()
            && self.shares.is_empty()
            && self.activity.providers().next().is_none()
            && self.next_tick() == Time::MAX
    }

    pub fn tick(&mut self, now: Time) {
        self.expire(now);
        if let Some(from) = self.grants_from {
            self.grant_from(now, from);
        }
        self.tick_shares(now);
        self.sample_pools(now);
        self.sweep(now);
    }

    /// Frees what is of no more use. That walks over everything, so it is done only as often as activity is swept.
    fn sweep(&mut self, now: Time) {
        let Some(changes) = self.activity.sweep(now) else { return };
        for (key, record) in changes {
            match record {
                Some(record) => self.store(Key::Activity(key), Record::Activity(record)),
                None => self.delete(Key::Activity(key)),
            }
        }
        for pool in self.pools.values_mut() {
            pool.partitions.retain(|labels, partition| {
                labels.is_empty() || !partition.is_idle() || now - partition.last_used < IDLE_PARTITION
            });
        }
        self.pools.retain(|_, pool| !pool.is_removed() || !pool.tickets.is_empty());
        self.forget_removed_shares(now);
    }
}
