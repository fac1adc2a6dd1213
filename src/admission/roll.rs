//! A copy of what a pool's jobs are picked and ordered by, so that a search need not hold up the desk.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::partition::Turn;
use super::{Desk, TicketState};
use crate::metrics::{Labels, Name};
use crate::policy::{Priority, QueueOrder};

/// Taking it copies no text and sorts nothing. All else is left to [`Roll::into_jobs`].
pub struct Roll {
    order: QueueOrder,
    jobs: Vec<ListedJob>,
}

pub struct ListedJob {
    pub name: Name,
    pub labels: Labels,
    pub partition: Labels,
    pub priority: Priority,
    pub is_waiting: bool,
    number: u64,
}

impl Desk {
    pub fn roll(&self, pool: &str) -> Roll {
        let tickets = self.pools.get(pool).map(|pool| pool.tickets.values()).unwrap_or_default();
        let jobs = tickets.map(|ticket| ListedJob {
            name: ticket.job.clone(),
            labels: ticket.labels.clone(),
            partition: ticket.partition.clone(),
            priority: ticket.standing.priority,
            is_waiting: ticket.state == TicketState::Waiting,
            number: ticket.number,
        });
        Roll { order: self.order(pool), jobs: jobs.collect() }
    }
}

impl Roll {
    /// Whether a test holds of any job.
    pub fn has(&self, test: impl FnMut(&ListedJob) -> bool) -> bool {
        self.jobs.iter().any(test)
    }

    /// The running ones, those that hold up the longest queue first, and then the waiting ones by their place in their
    /// queue. Otherwise in order of arrival.
    pub fn into_jobs(self) -> Vec<ListedJob> {
        let Roll { order, mut jobs } = self;
        jobs.sort_unstable_by_key(|job| Turn::new(order, job.priority, job.number));
        let mut depths: BTreeMap<Labels, usize> = BTreeMap::new();
        let mut placed = Vec::with_capacity(jobs.len());
        for job in jobs {
            let depth = depths.entry(job.partition.clone()).or_default();
            if job.is_waiting {
                *depth += 1;
            }
            placed.push((job.is_waiting.then_some(*depth), job));
        }
        let held_up = |job: &ListedJob| if job.is_waiting { 0 } else { depths[&job.partition] };
        placed.sort_by_cached_key(|(place, job)| (*place, Reverse(held_up(job)), job.number));
        placed.into_iter().map(|(_, job)| job).collect()
    }
}
