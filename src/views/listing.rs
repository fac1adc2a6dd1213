//! The instances of a policy and the jobs of a pool, a page at a time.

use std::collections::BTreeSet;

use super::catalog::{instance_text, job_state, job_text, with_job};
use super::kinds::{PolicyView, with_view};
use super::{Account, Health, MOST_SHOWN, Search};
use crate::admission::{Desk, ListedJob, Ticket, TicketState};
use crate::control::InForce;
use crate::engine::Snapshot;
use crate::metrics::{Labels, Name};
use crate::policy::Policy;
use crate::time::Time;

/// A part of a longer list.
pub struct Page<T> {
    pub rows: Vec<T>,
    /// Counted from 1.
    pub number: usize,
    pub pages: usize,
    /// How many rows come before it, and how many there are in all.
    pub skipped: usize,
    pub total: usize,
}

impl<T> Page<T> {
    /// The page that is nearest to the `wanted` one.
    pub fn of<'a, R>(all: &'a [R], size: usize, wanted: usize, show: impl FnMut(&'a R) -> T) -> Page<T> {
        let pages = all.len().div_ceil(size).max(1);
        let number = wanted.clamp(1, pages);
        let skipped = (number - 1) * size;
        Page { rows: all.iter().skip(skipped).take(size).map(show).collect(), number, pages, skipped, total: all.len() }
    }
}

/// Which instances or jobs are wanted.
#[derive(Clone, Copy)]
pub struct Pick<'a> {
    pub labels: &'a Labels,
    pub search: &'a Search,
}

pub struct Instances {
    /// Those that are worst off first.
    pub page: Page<Account>,
    /// The labels that all of them have, on every page.
    pub shared: Labels,
}

pub struct Jobs<T> {
    /// By their place in their queue.
    pub waiting: Page<T>,
    /// Those that hold up the longest queue first.
    pub running: Page<T>,
    /// Those that they are in.
    pub partitions: BTreeSet<Labels>,
}

/// How a policy stands as a whole, as in its row of `status`.
pub fn standing(snapshot: &Snapshot, policy: Policy) -> (Health, String) {
    with_view!(policy.kind, V => V::of(snapshot, policy).status())
}

/// What was ordered by hand and is in force.
pub fn controls<'a>(snapshot: &'a Snapshot, policy: Policy<'a>) -> Vec<InForce<'a>> {
    with_view!(policy.kind, V => V::of(snapshot, policy).controls())
}

/// The instances that are picked, and in any case those in `also`.
pub fn list_instances(
    snapshot: &Snapshot,
    policy: Policy,
    pick: Pick,
    also: &BTreeSet<Labels>,
    page: usize,
) -> Instances {
    with_view!(policy.kind, V => list(&V::of(snapshot, policy), pick, also, page))
}

pub(super) fn list<'a, V: PolicyView<'a>>(view: &V, pick: Pick, also: &BTreeSet<Labels>, page: usize) -> Instances {
    let controls = view.controls();
    let is_picked = |labels: &Labels, instance: &V::Instance| {
        pick.labels.is_subset_of(labels) && pick.search.finds(|| instance_text(view, &controls, labels, instance))
    };
    let mut chosen: Vec<_> =
        view.instances().filter(|(labels, instance)| also.contains(labels) || is_picked(labels, instance)).collect();
    chosen.sort_by_key(|(labels, instance)| view.rank(labels, instance));
    Instances {
        page: Page::of(&chosen, MOST_SHOWN, page, |(labels, instance)| Account::of(view, labels, instance)),
        shared: chosen.iter().map(|(labels, _)| (*labels).clone()).reduce(in_both).unwrap_or_default(),
    }
}

fn in_both(some: Labels, others: Labels) -> Labels {
    if some.is_subset_of(&others) {
        return some;
    }
    Labels::pack(some.iter().filter(|&(name, value)| others.get(name) == Some(value)))
}

/// Picks among the jobs of a pool, which keep their order. A job's name counts as its label `job`.
pub fn list_jobs(jobs: &[ListedJob], pick: Pick, [waiting_page, running_page]: [usize; 2]) -> Jobs<Name> {
    let is_picked = |job: &&ListedJob| {
        (pick.labels.is_empty() || pick.labels.is_subset_of(&with_job(&job.labels, &job.name)))
            && pick.search.finds(|| job_text(job))
    };
    let picked: Vec<&ListedJob> = jobs.iter().filter(is_picked).collect();
    let partitions = picked.iter().map(|job| job.partition.clone()).collect();
    let (waiting, running): (Vec<&ListedJob>, _) = picked.into_iter().partition(|job| job.is_waiting);
    let page = |jobs: &[&ListedJob], number| Page::of(jobs, MOST_SHOWN, number, |job| job.name.clone());
    Jobs { waiting: page(&waiting, waiting_page), running: page(&running, running_page), partitions }
}

impl Jobs<Name> {
    /// As they stand now, so without those that have ended since they were listed.
    pub fn explain(self, desk: &Desk, now: Time, pool: &str) -> Jobs<Account> {
        let explain = |Page { rows, number, pages, skipped, total }: Page<Name>| {
            let tickets = rows.iter().filter_map(|job| desk.ticket(pool, job));
            let rows = tickets.map(|ticket| explain_ticket(desk, now, pool, ticket)).collect();
            Page { rows, number, pages, skipped, total }
        };
        Jobs { waiting: explain(self.waiting), running: explain(self.running), partitions: self.partitions }
    }
}

fn explain_ticket(desk: &Desk, now: Time, pool: &str, ticket: &Ticket) -> Account {
    let (health, outcome) = job_state(ticket.state == TicketState::Waiting);
    let why = match ticket.state {
        TicketState::Waiting => {
            let why = desk.why_waiting(now, pool, ticket).unwrap_or_default();
            format!("It came at {}. {why}", ticket.arrived)
        }
        TicketState::Running { since, slot } => {
            format!("It has had a {slot} slot since {since}.")
        }
    };
    let details = vec![desk.why_priority(pool, ticket)];
    Account { labels: with_job(&ticket.labels, &ticket.job), health, outcome: outcome.into(), why, details }
}
