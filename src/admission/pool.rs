//! A pool's tickets and slots.

use std::collections::{BTreeMap, BTreeSet};

use super::fairness::Fairness;
use super::partition::{Partition, Turn};
use super::share::ShareState;
use crate::metrics::{Labels, Name};
use crate::policy::{Kind, PolicySet, Pool, Priority, Share, Standing};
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
    /// Tells the client that asked for it from others that use the same name, if it has said who it is.
    pub holder: Option<Name>,
    /// The rest follows from the policies and the time.
    pub partition: Labels,
    pub group: usize,
    pub lease_ends: Time,
    /// When its lease or its wait ends, whichever comes first.
    pub deadline: Time,
}

impl Ticket {
    /// Of a job that arrives now, and waits.
    pub(super) fn new(now: Time, pool: &Pool, number: u64, job: Name, labels: Labels) -> Ticket {
        Ticket {
            job,
            number,
            arrived: now,
            standing: pool.standing(now, &labels),
            state: TicketState::Waiting,
            lease: pool.lease,
            holder: None,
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
    /// The number of each job's ticket.
    numbers: foldhash::HashMap<Name, u64>,
    pub(super) partitions: BTreeMap<Labels, Partition>,
    /// With the number of the ticket, earliest first.
    pub(super) deadlines: BTreeSet<(Time, u64)>,
    pub(super) sizes: BTreeMap<Labels, PoolSize>,
    /// Set while the policies lack the pool: when its waiting jobs are rejected, unless it is back by then.
    pub(super) rejects_at: Option<Time>,
}

/// All that a change to a pool's tickets touches. A pool that was removed has neither a policy nor a share.
pub struct PoolMut<'a> {
    pub state: &'a mut PoolState,
    pub policy: Option<&'a Pool>,
    pub share: Option<(&'a Share, &'a mut ShareState)>,
}

pub fn find_pool<'a>(policies: &'a PolicySet, name: &str) -> Option<&'a Pool> {
    policies.find(Kind::Pool, name).map(|policy| &policies.pools[policy.index])
}

impl PoolState {
    pub fn is_removed(&self) -> bool {
        self.rejects_at.is_some()
    }

    /// The ticket with the earliest deadline, if that has come.
    pub fn first_overdue(&self, now: Time) -> Option<&Ticket> {
        let (_, number) = self.deadlines.first().filter(|(deadline, _)| *deadline <= now)?;
        self.tickets.get(number)
    }

    /// Starts with the partitions of before a reload that still match `per`, so that their counters go on.
    pub fn inherit_partitions(&mut self, now: Time, policy: &Pool, old: &PoolState) {
        if policy.per.is_empty() {
            // Its only partition has gauges even before the first job.
            self.partitions.entry(Labels::default()).or_default().last_used = now;
        }
        for (labels, before) in &old.partitions {
            if labels.has_all(&policy.per) && labels.keep(&policy.per) == *labels {
                let partition = self.partitions.entry(labels.clone()).or_default();
                partition.granted = before.granted;
                partition.last_used = before.last_used;
            }
        }
    }

    pub fn ticket(&self, job: &str) -> Option<&Ticket> {
        self.tickets.get(self.numbers.get(job)?)
    }

    /// In order of arrival.
    pub fn in_order(&self) -> Vec<&Ticket> {
        let mut tickets: Vec<&Ticket> = self.tickets.values().collect();
        tickets.sort_by_key(|ticket| ticket.number);
        tickets
    }

    /// By priority. A target's size replaces the `low` slots, unless an edit has changed those since.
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

impl PoolMut<'_> {
    /// Counts a ticket in with a `change` of 1, and out with -1.
    fn count(&mut self, now: Time, ticket: &Ticket, change: i32) {
        let partition = self.state.partitions.entry(ticket.partition.clone()).or_default();
        partition.last_used = now;
        match ticket.state {
            TicketState::Waiting if change > 0 => partition.enqueue(ticket.number, ticket.group, ticket.standing),
            TicketState::Waiting => partition.dequeue(ticket.number, ticket.group, ticket.standing),
            TicketState::Running { slot, .. } => partition.occupy(ticket.group, ticket.standing.priority, slot, change),
        }
        let Some((_, share)) = &mut self.share else { return };
        let tally = &mut share.tallies[ticket.group];
        match ticket.state {
            TicketState::Waiting => tally.waiting = tally.waiting.saturating_add_signed(change),
            TicketState::Running { since, .. } => tally.run(since, change),
        }
    }

    /// Files a ticket. A waiting one must be newer than all that wait.
    pub fn insert(&mut self, now: Time, mut ticket: Ticket) {
        if let Some(pool) = self.policy {
            ticket.partition = ticket.labels.keep(&pool.per);
            ticket.lease = pool.lease;
        }
        ticket.group = self.share.as_ref().map_or(0, |(share, _)| share.group(ticket.labels.get(Share::LABEL)));
        self.count(now, &ticket, 1);
        if let Some((share, state)) = &mut self.share {
            // A ticket is filed anew at its grant and at each reload, but its job came only once.
            state.unlisted.note(share, ticket.arrived, ticket.labels.get(Share::LABEL));
        }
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

    pub fn renew(&mut self, now: Time, job: &str) {
        let Some(number) = self.state.numbers.get(job) else { return };
        let Some(mut ticket) = self.state.tickets.remove(number) else { return };
        ticket.lease_ends = now + ticket.lease;
        self.schedule(&mut ticket);
        self.state.tickets.insert(ticket.number, ticket);
    }

    /// Gives a ticket its deadline.
    fn schedule(&mut self, ticket: &mut Ticket) {
        self.state.deadlines.remove(&(ticket.deadline, ticket.number));
        let wait_ends = match (ticket.state, self.policy) {
            (TicketState::Waiting, Some(pool)) => Some(ticket.arrived + pool.queue_timeout),
            (TicketState::Waiting, None) => self.state.rejects_at,
            (TicketState::Running { .. }, _) => None,
        };
        ticket.deadline = ticket.lease_ends.min(wait_ends.unwrap_or(Time::MAX));
        self.state.deadlines.insert((ticket.deadline, ticket.number));
    }

    /// The job whose turn it is, and the best free slot that it may use.
    fn choose(&self, now: Time, labels: &Labels) -> Option<(u64, Priority)> {
        let partition = self.state.partitions.get(labels)?;
        let policy = self.policy?;
        let slots = self.state.usable_slots(policy, labels);
        let mut candidates = partition.candidates(policy.queue_order, slots).peekable();
        // Without any, the share need not be worked out.
        let first = *candidates.peek()?;
        let next = match &self.share {
            None => first,
            Some((share, state)) => Fairness::new(now, share, state, partition).next(slots, candidates)?,
        };
        let Turn { number, .. } = next.turn;
        let standing = self.state.tickets.get(&number)?.standing;
        let slot = standing.slots().find(|&slot| partition.is_free(slots, slot))?;
        Some((number, slot))
    }

    /// The ticket that must go, if a newcomer has made its queue longer than the limit.
    pub fn overflow(&self, now: Time, newcomer: u64) -> Option<&Ticket> {
        let policy = self.policy?;
        // A job that gets a slot at once needs no room in the queue.
        let ticket = self.state.tickets.get(&newcomer).filter(|ticket| ticket.state == TicketState::Waiting)?;
        let partition = self.state.partitions.get(&ticket.partition)?;
        if partition.depth() <= policy.queue_limit {
            return None;
        }
        let order = policy.queue_order;
        let of_another_group = self
            .share
            .as_ref()
            .and_then(|(share, state)| Fairness::new(now, share, state, partition).displaced_by(ticket.group, order));
        // The last of its own group is the newcomer itself, unless that goes before others by its priority.
        let last = of_another_group.or_else(|| partition.last_jobs(order).find(|job| job.group == ticket.group))?;
        self.state.tickets.get(&last.turn.number)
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
