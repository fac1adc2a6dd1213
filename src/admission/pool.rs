//! A pool's tickets, and which of them gets the next slot.

use std::collections::{BTreeMap, BTreeSet};

use super::partition::Partition;
use super::share::ShareState;
use crate::metrics::{Labels, Name};
use crate::number;
use crate::policy::{PolicySet, Pool, Priority, Share, Standing};
use crate::time::{Duration, Time};

#[derive(Clone, Debug)]
pub struct Ticket {
    pub job: Name,
    /// Rises with arrival.
    pub number: u64,
    pub labels: Labels,
    pub arrived: Time,
    pub standing: Standing,
    pub state: TicketState,
    pub lease: Duration,
    /// The rest follows from the policies and the time.
    pub partition: Labels,
    pub group: usize,
    pub lease_ends: Time,
    /// When its lease or its wait ends, whichever comes first.
    pub deadline: Time,
}

impl Ticket {
    /// Of a job that arrives now, and waits.
    pub(super) fn new(now: Time, policies: &PolicySet, pool: &Pool, number: u64, job: Name, labels: Labels) -> Ticket {
        Ticket {
            job,
            number,
            arrived: now,
            standing: pool.standing(policies, now, &labels),
            state: TicketState::Waiting,
            lease: pool.lease,
            partition: labels.keep(&pool.per),
            labels,
            group: 0,
            lease_ends: now + pool.lease,
            deadline: Time::MAX,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TicketState {
    Waiting,
    Running { since: Time, slot: Priority },
}

/// The number of `low` slots that a target gives to one partition of a pool, or without labels to all.
#[derive(Clone, Debug, PartialEq)]
pub struct PoolSize {
    pub pool: Name,
    pub partition: Labels,
    /// What the target knows the pool to state. An edit to that overrules it.
    pub stated: u32,
    pub low: u32,
}

#[derive(Debug, Default)]
pub struct PoolState {
    pub(super) tickets: foldhash::HashMap<u64, Ticket>,
    numbers: foldhash::HashMap<Name, u64>,
    pub(super) partitions: BTreeMap<Labels, Partition>,
    pub(super) deadlines: BTreeSet<(Time, u64)>,
    pub(super) sizes: BTreeMap<Labels, PoolSize>,
    /// Set while the policies lack the pool: when its waiting jobs are rejected, unless it is back by then.
    pub(super) rejects_at: Option<Time>,
}

/// A pool's state with its policy and its share. A pool that was removed has neither.
pub struct Open<'a> {
    pub state: &'a mut PoolState,
    pub pool: Option<&'a Pool>,
    pub share: Option<(&'a Share, &'a mut ShareState)>,
}

impl PoolState {
    pub fn ticket(&self, job: &str) -> Option<&Ticket> {
        self.tickets.get(self.numbers.get(job)?)
    }

    /// In order of arrival.
    pub fn in_order(&self) -> Vec<&Ticket> {
        let mut tickets: Vec<&Ticket> = self.tickets.values().collect();
        tickets.sort_by_key(|ticket| ticket.number);
        tickets
    }

    pub fn slots(&self, pool: &Pool, partition: &Labels) -> [u32; 3] {
        let size = self.sizes.get(partition).or_else(|| self.sizes.get(&Labels::default()));
        let low = size.filter(|size| size.stated == pool.slots[0]).map_or(pool.slots[0], |size| size.low);
        [low, pool.slots[1], pool.slots[2]]
    }

    /// The slots that a partition may give out. A running job without labels may be in any, so it counts in all.
    pub fn usable_slots(&self, pool: &Pool, partition: &Labels) -> [u32; 3] {
        let slots = self.slots(pool, partition);
        match self.partitions.get(&Labels::default()).filter(|_| !partition.is_empty()) {
            Some(unplaced) => std::array::from_fn(|slot| slots[slot].saturating_sub(unplaced.taken[slot])),
            None => slots,
        }
    }
}

/// The most slots that a group may hold.
pub fn group_limit(share: &Share, group: usize, slots: [u32; 3]) -> u32 {
    (number::round_down(share.groups[group].max / 100.0 * slots.into_iter().map(f64::from).sum::<f64>()) as u32).max(1)
}

impl Open<'_> {
    /// Counts a ticket in with a `change` of 1, and out with -1.
    fn count(&mut self, now: Time, ticket: &Ticket, change: i32) {
        let partition = self.state.partitions.entry(ticket.partition.clone()).or_default();
        partition.last_used = now;
        match ticket.state {
            TicketState::Waiting if change > 0 => partition.enqueue(ticket.number, ticket.group, ticket.standing),
            TicketState::Waiting => partition.dequeue(ticket.number, ticket.group, ticket.standing),
            TicketState::Running { slot, .. } => partition.occupy(ticket.group, ticket.standing.priority, slot, change),
        }
        match (self.share.as_mut().map(|(_, state)| &mut state.tallies[ticket.group]), ticket.state) {
            (Some(tally), TicketState::Waiting) => tally.waiting = tally.waiting.saturating_add_signed(change),
            (Some(tally), TicketState::Running { since, .. }) => tally.run(since, change),
            (None, _) => {}
        }
    }

    /// Files a ticket. A waiting one must be newer than all that wait.
    pub fn insert(&mut self, now: Time, mut ticket: Ticket) {
        if let Some(pool) = self.pool {
            (ticket.partition, ticket.lease) = (ticket.labels.keep(&pool.per), pool.lease);
        }
        ticket.group = self.share.as_ref().map_or(0, |(share, _)| share.group(ticket.labels.get(Share::LABEL)));
        self.count(now, &ticket, 1);
        self.state.numbers.insert(ticket.job.clone(), ticket.number);
        self.schedule(&mut ticket);
        self.state.tickets.insert(ticket.number, ticket);
    }

    pub fn remove(&mut self, now: Time, number: u64) -> Option<Ticket> {
        let ticket = self.state.tickets.remove(&number)?;
        self.count(now, &ticket, -1);
        self.state.numbers.remove(&ticket.job);
        self.state.deadlines.remove(&(ticket.deadline, number));
        Some(ticket)
    }

    pub fn renew(&mut self, job: &str, lease_ends: impl FnOnce(&Ticket) -> Time) {
        if let Some(mut ticket) = self.state.numbers.get(job).and_then(|number| self.state.tickets.remove(number)) {
            ticket.lease_ends = lease_ends(&ticket);
            self.schedule(&mut ticket);
            self.state.tickets.insert(ticket.number, ticket);
        }
    }

    fn schedule(&mut self, ticket: &mut Ticket) {
        self.state.deadlines.remove(&(ticket.deadline, ticket.number));
        let wait_ends = match (ticket.state, self.pool) {
            (TicketState::Waiting, Some(pool)) => Some(ticket.arrived + pool.queue_timeout),
            (TicketState::Waiting, None) => self.state.rejects_at,
            (TicketState::Running { .. }, _) => None,
        };
        ticket.deadline = ticket.lease_ends.min(wait_ends.unwrap_or(Time::MAX));
        self.state.deadlines.insert((ticket.deadline, ticket.number));
    }

    /// The job whose turn it is, and the best free slot that it may use.
    fn choose(&self, now: Time, labels: &Labels) -> Option<(u64, Priority)> {
        let (partition, slots) = (self.state.partitions.get(labels)?, self.state.usable_slots(self.pool?, labels));
        let mut candidates = partition.candidates(slots).peekable();
        candidates.peek()?;
        let (_, number) = match &self.share {
            None => candidates.next()?,
            Some((share, state)) => {
                let allowed = state.allowed(share);
                let served = |group: usize| state.tallies[group].charged(now) / allowed[group];
                let within_limit =
                    candidates.filter(|&(group, _)| partition.running_in(group) < group_limit(share, group, slots));
                within_limit.min_by(|a, b| number::compare(served(a.0), served(b.0)).then(a.1.cmp(&b.1)))?
            }
        };
        Some((number, self.state.tickets.get(&number)?.standing.slots().find(|&slot| partition.is_free(slots, slot))?))
    }

    /// Gives a free slot of a partition away, if any job may have it.
    pub fn grant_next(&mut self, now: Time, labels: &Labels) -> Option<Ticket> {
        let (number, slot) = self.choose(now, labels)?;
        let ticket = Ticket { state: TicketState::Running { since: now, slot }, ..self.remove(now, number)? };
        self.insert(now, ticket.clone());
        self.state.partitions.get_mut(labels)?.granted += 1;
        Some(ticket)
    }
}
