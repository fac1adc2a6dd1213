//! The life of a ticket: it is asked for and renewed, and ends when it is released or its time is up.

use super::{Desk, Key};
use crate::admission::pool::PoolState;
use crate::admission::{Event, JobState, Ticket, TicketState};
use crate::decision::{Detail, Subject};
use crate::metrics::{Labels, Name};
use crate::policy::{EventKind, Kind, PolicySet, Pool, Share};
use crate::time::{Duration, Time};

const MOST_TICKETS: usize = 1_000_000;
const MOST_PARTITIONS: usize = 100_000;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Denied {
    #[error("there is no pool `{0}`")]
    UnknownPool(String),
    #[error("the pool has slots for each `{0}`, so the job needs that label")]
    MissingLabel(String),
    #[error("{0}")]
    Full(String),
}

impl Denied {
    /// Gives the position of the pool among the policies, or why a job with these labels can never enter it.
    pub fn check(policies: &PolicySet, pool: &str, labels: &Labels) -> Result<usize, Denied> {
        let index = policies.find(Kind::Pool, pool).ok_or_else(|| Denied::UnknownPool(pool.into()))?.index;
        match policies.pools[index].per.iter().find(|label| labels.get(label).is_none()) {
            Some(missing) => Err(Denied::MissingLabel(missing.clone())),
            None => Ok(index),
        }
    }
}

/// Why a ticket ends.
enum Ending {
    /// Its client gave it up, and may have said how much work the job did.
    Released { work: Option<f64> },
    /// The desk took it away, which is a decision with this event and reason.
    Revoked(EventKind, String),
}

impl Ending {
    /// Of a ticket whose deadline has come.
    fn at_deadline(pool: &PoolState, ticket: &Ticket) -> Ending {
        if ticket.lease_ends <= ticket.deadline {
            return Ending::Revoked(EventKind::Expire, format!("its lease of {} was not renewed", ticket.lease));
        }
        if pool.is_removed() {
            return Ending::Revoked(EventKind::Reject, "the pool was removed".into());
        }
        Ending::Revoked(EventKind::Timeout, format!("it found no slot within {}", ticket.deadline - ticket.arrived))
    }
}

impl Desk {
    /// Asks for a slot. The same job again is the same ticket, renewed.
    pub fn request(&mut self, now: Time, pool: &str, job: &Name, labels: &Labels) -> Result<(), Denied> {
        if self.renew(now, pool, job) {
            return Ok(());
        }
        let policies = self.policies.clone();
        let policy = &policies.pools[Denied::check(&policies, pool, labels)?];
        let name = &policy.common.name;
        let partition = labels.keep(&policy.per);
        self.check_room(name, &partition)?;

        self.last_number += 1;
        let mut ticket = Ticket::new(now, policy, self.last_number, job.clone(), labels.clone());
        if !self.is_live {
            ticket.lease_ends = Time::MAX;
        }
        if ticket.standing.has_failed_script() {
            self.script_failures += 1;
        }
        if let Some(mut pool) = self.pool_mut(name) {
            pool.insert(now, ticket.clone());
        }
        self.publish(now, name, &ticket, JobState::Waiting);
        self.dispatch(now, name, &partition);
        self.limit_queue(now, policy, ticket.number)
    }

    /// Rejects a job if the newcomer has made its queue too long. Fails if that is the newcomer itself.
    fn limit_queue(&mut self, now: Time, policy: &Pool, newcomer: u64) -> Result<(), Denied> {
        let name = &policy.common.name;
        let Some(pool) = self.pool_mut(name) else { return Ok(()) };
        let Some(&Ticket { number, group, .. }) = pool.overflow(now, newcomer) else { return Ok(()) };
        let is_of_its_group = pool.state.tickets.get(&newcomer).is_some_and(|ticket| ticket.group == group);
        let full = format!("the queue is full, with {} jobs", policy.queue_limit);
        if number == newcomer {
            self.end(now, name, number, Ending::Revoked(EventKind::Reject, full.clone()));
            return Err(Denied::Full(full));
        }
        let heir =
            if is_of_its_group { "a job of a higher priority" } else { "a group that had less than its part of them" };
        let reason = format!("{full}, and its place went to {heir}");
        self.end(now, name, number, Ending::Revoked(EventKind::Reject, reason));
        Ok(())
    }

    /// Keeps clients from using up the host's memory.
    fn check_room(&self, pool: &str, partition: &Labels) -> Result<(), Denied> {
        let is_crowded =
            |state: &PoolState| state.partitions.len() >= MOST_PARTITIONS && !state.partitions.contains_key(partition);
        if self.ticket_count() >= MOST_TICKETS || self.pools.get(pool).is_some_and(is_crowded) {
            return Err(Denied::Full(format!(
                "the host holds at most {MOST_TICKETS} tickets, and a pool {MOST_PARTITIONS} values of `per`"
            )));
        }
        Ok(())
    }

    /// False if there is no such ticket.
    pub fn renew(&mut self, now: Time, pool: &str, job: &str) -> bool {
        self.expire(now);
        if self.is_live
            && let Some(mut pool) = self.pool_mut(pool)
        {
            pool.renew(now, job);
        }
        self.ticket(pool, job).is_some()
    }

    /// Makes a ticket that has no holder yet this one's.
    pub fn bind(&mut self, pool: &Name, job: &str, holder: &Name) {
        let Some(number) = self.ticket(pool, job).map(|ticket| ticket.number) else { return };
        let ticket = self.pools.get_mut(pool).and_then(|pool| pool.tickets.get_mut(&number));
        let Some(ticket) = ticket.filter(|ticket| ticket.holder.is_none()) else { return };
        ticket.holder = Some(holder.clone());
        let ticket = ticket.clone();
        self.store_ticket(pool, &ticket);
    }

    /// Gives up a slot or a place. False if there is no such ticket.
    pub fn release(&mut self, now: Time, pool: &str, job: &str, work: Option<f64>) -> bool {
        // A release at the very moment of a deadline is still in time.
        self.expire(now - Duration::MICROSECOND);
        let Some((name, state)) = self.pools.get_key_value(pool) else { return false };
        let Some(ticket) = state.ticket(job) else { return false };
        self.end(now, &name.clone(), ticket.number, Ending::Released { work });
        true
    }

    /// Ends the tickets whose lease or wait is over.
    pub fn expire(&mut self, now: Time) {
        // Running jobs end last, or a slot that one frees could go to a waiting job whose time is up too.
        let mut running = Vec::new();
        while let Some((name, pool)) = self.pools.iter_mut().find(|(_, pool)| pool.first_overdue(now).is_some())
            && let Some(ticket) = pool.first_overdue(now)
        {
            let name = name.clone();
            let number = ticket.number;
            let ending = Ending::at_deadline(pool, ticket);
            match ticket.state {
                TicketState::Waiting => self.end(now, &name, number, ending),
                TicketState::Running { .. } => {
                    pool.deadlines.pop_first();
                    running.push((name, number, ending));
                }
            }
        }
        for (name, number, ending) in running {
            self.end(now, &name, number, ending);
        }
    }

    /// Removes a ticket, books its work to the pool's share, and hands its slot on.
    fn end(&mut self, now: Time, name: &Name, number: u64, ending: Ending) {
        let Some(mut pool) = self.pool_mut(name) else { return };
        let Some(ticket) = pool.remove(now, number) else { return };
        if let Some((share, _)) = pool.share
            && let TicketState::Running { since, .. } = ticket.state
        {
            let work = match ending {
                Ending::Released { work: Some(work) } => work,
                Ending::Released { work: None } | Ending::Revoked(..) => (now - since).as_seconds(),
            };
            let share = share.common.name.clone();
            self.credit(now, &share, now, ticket.labels.get(Share::LABEL), work);
        }
        self.publish(now, name, &ticket, JobState::Done);
        if let Ending::Revoked(event, reason) = ending {
            self.decide(now, name, &ticket, event, reason);
        }
        // A job without `per` labels counts against every partition, so each may have a free slot now.
        if ticket.partition.is_empty() {
            self.dispatch_pool(now, name);
        } else {
            self.dispatch(now, name, &ticket.partition);
        }
    }

    /// Tells the store and the streams that a ticket has come to a new state.
    pub(super) fn publish(&mut self, now: Time, pool: &Name, ticket: &Ticket, state: JobState) {
        match state {
            JobState::Waiting | JobState::Running => self.store_ticket(pool, ticket),
            JobState::Done => self.delete(Key::Ticket(pool.clone(), ticket.job.clone())),
        }
        if self.has_listeners {
            self.effects.events.push(Event::of_ticket(now, pool, ticket.number, state));
        }
    }

    pub(super) fn decide(&mut self, now: Time, pool: &Name, ticket: &Ticket, event: EventKind, reason: String) {
        let (slot, waited) = match ticket.state {
            TicketState::Running { since, slot } => (Some(slot), since - ticket.arrived),
            TicketState::Waiting => (None, now - ticket.arrived),
        };
        let detail = Detail::Ticket {
            job: ticket.job.clone(),
            group: ticket.labels.get(Share::LABEL).map(Name::from),
            priority: ticket.standing.priority,
            slot,
            waited: waited.as_seconds(),
        };
        let subject = Subject { time: now, kind: Kind::Pool, name: pool, labels: &ticket.partition };
        self.effects.decisions.push(subject.decides(event, detail, reason));
    }
}
