//! What clients are told of their tickets, and what the node remembers for that.

use crate::admission::{self, Claim, Desk, DeskEffects, TicketState};
use crate::decision::Detail;
use crate::metrics::{Labels, Name, OrderedMap};
use crate::policy::{EventKind, Priority};
use crate::time::Duration;

/// Of so many tickets that the desk ended, a client that comes back is told why.
const MOST_REMEMBERED: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TicketName {
    pub pool: Name,
    pub job: Name,
}

#[derive(Clone, Debug)]
pub enum TicketCall {
    /// Asks for a slot, with the job's labels. The same job again is the same ticket.
    Request(Labels),
    /// With a claim, unless the client is known to be waiting.
    Renew(Option<Claim>),
}

#[derive(Clone, Copy, Debug)]
pub struct TicketView {
    pub priority: Priority,
    pub lease: Duration,
    /// None while it waits.
    pub slot: Option<Priority>,
    /// While it waits: its place by arrival, and the length of the queue.
    pub place: Option<(usize, usize)>,
}

impl TicketView {
    pub(super) fn of(desk: &Desk, name: &TicketName) -> Option<TicketView> {
        let ticket = desk.ticket(&name.pool, &name.job)?;
        let slot = match ticket.state {
            TicketState::Running { slot, .. } => Some(slot),
            TicketState::Waiting => None,
        };
        Some(TicketView {
            priority: ticket.standing.priority,
            lease: ticket.lease,
            slot,
            place: desk.place(&name.pool, ticket),
        })
    }
}

#[derive(Default)]
pub(super) struct TicketLog {
    /// What must be on disk before a ticket is shown as it is now.
    stamps: foldhash::HashMap<TicketName, u64>,
    /// Why tickets ended: the newer and the older half.
    ended: [OrderedMap<TicketName, String>; 2],
    /// The stamp of the last change to any ticket.
    pub last_change: u64,
}

impl TicketLog {
    pub fn stamp_of(&self, name: &TicketName) -> u64 {
        self.stamps.get(name).copied().unwrap_or(0)
    }

    pub fn why_gone(&self, name: &TicketName) -> Option<String> {
        self.ended.iter().find_map(|ended| ended.get(name)).cloned()
    }

    /// Takes what the desk has done, all of which is staged by `stamp`. Returns the tickets that have changed.
    pub fn note(&mut self, stamp: u64, effects: &DeskEffects) -> Vec<TicketName> {
        let mut changed = Vec::new();
        for (key, record) in &effects.records {
            let admission::Key::Ticket(pool, job) = key else { continue };
            let name = TicketName { pool: pool.clone(), job: job.clone() };
            for ended in &mut self.ended {
                ended.swap_remove(&name);
            }
            if record.is_some() {
                self.stamps.insert(name.clone(), stamp);
            } else {
                self.stamps.remove(&name);
            }
            self.last_change = stamp;
            changed.push(name);
        }
        for decision in effects.decisions.iter().filter(|decision| decision.event != EventKind::Grant) {
            if let Detail::Ticket { job, .. } = &decision.detail {
                self.ended[0]
                    .insert(TicketName { pool: decision.name.clone(), job: job.clone() }, decision.reason.clone());
            }
        }
        if self.ended[0].len() > MOST_REMEMBERED {
            self.ended = [OrderedMap::default(), std::mem::take(&mut self.ended[0])];
        }
        changed
    }
}
