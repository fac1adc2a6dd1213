//! The desk: the one owner of tickets, shares and providers' activity. Like a stream, it has no clock and no I/O.

mod jump;
mod reload;
mod shares;
mod takeover;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::takeover::Claim;
use super::pool::{Open, PoolSize, PoolState};
use super::share::ShareState;
use super::{Activity, Change, Event, JobState, Rank, Ticket, TicketState, activity};
use crate::decision::{Decision, Detail, Subject};
use crate::metrics::{Labels, Name, Observation, Sample};
use crate::policy::{EventKind, Kind, POOL_METRICS, PolicySet, Share};
use crate::time::{Duration, Time};

/// How long the desk waits for an edit to be undone before it rejects jobs or deletes work because of it. A file that
/// is being written, or a directory that is being copied, can look like a removal for a moment.
const EDIT_GRACE: Duration = Duration::minutes(1);
const MOST_TICKETS: usize = 1_000_000;
const MOST_PARTITIONS: usize = 100_000;
/// How long a partition without tickets keeps its gauges and its counter.
const IDLE_PARTITION: Duration = Duration::hours(1);

pub struct Desk {
    pub(super) policies: Arc<PolicySet>,
    pub(super) pools: BTreeMap<Name, PoolState>,
    pub(super) shares: BTreeMap<Name, ShareState>,
    pub activity: Activity,
    /// In a replay, jobs renew their own leases, and nothing is stored.
    is_live: bool,
    /// Whether anything reads a built-in metric.
    is_heard: bool,
    /// The [`POOL_METRICS`] that something reads, each with its interval and when it is next due.
    readings: Vec<(usize, Duration, Time)>,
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

#[derive(Clone, Debug)]
pub enum Key {
    Activity(activity::Key),
    /// A pool and a job.
    Ticket(Name, Name),
    /// A share, a bucket and a group.
    Work(Name, Time, Name),
    Ranks(Name),
}

#[derive(Clone, Debug)]
pub enum Record {
    Activity(activity::Record),
    Ticket(Ticket),
    Work(f64),
    Ranks(BTreeMap<Name, Rank>),
}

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
    /// Why a job can never enter a pool.
    pub fn check(policies: &PolicySet, pool: &str, labels: &Labels) -> Result<usize, Denied> {
        let index = policies.find(Kind::Pool, pool).ok_or_else(|| Denied::UnknownPool(pool.into()))?.index;
        policies.pools[index]
            .per
            .iter()
            .find(|label| labels.get(label).is_none())
            .map_or(Ok(index), |label| Err(Denied::MissingLabel(label.clone())))
    }
}

impl Desk {
    /// For so long after activity was lost, providers may have jobs and sessions that the desk has not heard of.
    pub const ACTIVITY_IN_DOUBT: Duration = Duration::hours(1);

    /// Every ticket among the `stored` records gets a fresh lease. Nothing is granted before [`Desk::grant_from`].
    pub fn new(now: Time, policies: Arc<PolicySet>, is_live: bool, stored: Vec<(Key, Record)>) -> Desk {
        let (pools, shares, activity, effects) = Default::default();
        let mut desk = Desk {
            policies: policies.clone(),
            pools,
            shares,
            activity,
            is_live,
            is_heard: false,
            readings: Vec::new(),
            last_number: 0,
            grants_from: Some(Time::MAX),
            script_failures: 0,
            effects,
        };
        for stored in stored {
            match stored {
                (Key::Activity(key), Record::Activity(record)) => desk.activity.restore(key, record),
                (Key::Ticket(pool, _), Record::Ticket(ticket)) => {
                    let lease = policies
                        .find(Kind::Pool, &pool)
                        .map_or(ticket.lease, |policy| policies.pools[policy.index].lease);
                    desk.last_number = desk.last_number.max(ticket.number);
                    desk.pools
                        .entry(pool)
                        .or_default()
                        .tickets
                        .insert(ticket.number, Ticket { lease_ends: now + lease.max(ticket.lease), ..ticket });
                }
                (Key::Work(share, bucket, group), Record::Work(work)) => {
                    desk.shares.entry(share).or_default().buckets.insert((bucket, group), work);
                }
                (Key::Ranks(share), Record::Ranks(ranks)) => desk.shares.entry(share).or_default().ranks = ranks,
                (Key::Activity(_) | Key::Ticket(..) | Key::Work(..) | Key::Ranks(_), _) => {}
            }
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

    fn open(&mut self, name: &str) -> Option<Open<'_>> {
        let pool = self.policies.find(Kind::Pool, name).map(|policy| &self.policies.pools[policy.index]);
        let share = pool.and_then(|pool| pool.share).map(|share| &self.policies.shares[share]);
        let share = share.and_then(|share| Some((share, self.shares.get_mut(&share.common.name)?)));
        Some(Open { state: self.pools.get_mut(name)?, pool, share })
    }

    fn keep(&mut self, key: Key, record: impl FnOnce() -> Option<Record>) {
        if self.is_live {
            self.effects.records.push((key, record()));
        }
    }

    /// Asks for a slot. The same job again is the same ticket, renewed.
    pub fn request(&mut self, now: Time, pool: &str, job: &Name, labels: &Labels) -> Result<(), Denied> {
        if self.renew(now, pool, job) {
            return Ok(());
        }
        let policies = self.policies.clone();
        let policy = &policies.pools[Denied::check(&policies, pool, labels)?];
        let (pool, partition) = (&policy.common.name, labels.keep(&policy.per));
        let is_crowded =
            |state: &PoolState| state.partitions.len() >= MOST_PARTITIONS && !state.partitions.contains_key(&partition);
        if self.ticket_count() >= MOST_TICKETS || self.pools.get(pool).is_some_and(is_crowded) {
            return Err(Denied::Full(format!(
                "the host holds at most {MOST_TICKETS} tickets, and a pool {MOST_PARTITIONS} values of `per`"
            )));
        }
        self.last_number += 1;
        let mut ticket = Ticket::new(now, &policies, policy, self.last_number, job.clone(), labels.clone());
        if !self.is_live {
            ticket.lease_ends = Time::MAX;
        }
        self.script_failures += u64::from(ticket.standing.has_failed_script());
        if let Some(mut open) = self.open(pool) {
            open.insert(now, ticket.clone());
        }
        self.note(now, pool, &ticket, Some(JobState::Waiting));
        self.dispatch(now, pool, &partition);

        let place = self.ticket(pool, job).and_then(|ticket| self.place(pool, ticket));
        if place.is_some_and(|(_, depth)| depth > policy.queue_limit) {
            let reason = format!("the queue is full, with {} jobs", policy.queue_limit);
            self.end(now, pool, ticket.number, None, Some((EventKind::Reject, reason.clone())));
            return Err(Denied::Full(reason));
        }
        Ok(())
    }

    /// False if there is no such ticket.
    pub fn renew(&mut self, now: Time, pool: &str, job: &str) -> bool {
        self.expire(now);
        if self.is_live {
            self.open(pool).into_iter().for_each(|mut open| open.renew(job, |ticket| now + ticket.lease));
        }
        self.ticket(pool, job).is_some()
    }

    /// Gives up a slot or a place. False if there is no such ticket.
    pub fn release(&mut self, now: Time, pool: &str, job: &str, work: Option<f64>) -> bool {
        self.expire(now - Duration::MICROSECOND);
        let found =
            self.pools.get_key_value(pool).and_then(|(name, state)| Some((name.clone(), state.ticket(job)?.number)));
        found.map(|(pool, number)| self.end(now, &pool, number, work, None)).is_some()
    }

    /// Ends a ticket, with a decision if that is the desk's doing, and hands its slot on.
    fn end(&mut self, now: Time, pool: &Name, number: u64, work: Option<f64>, verdict: Option<(EventKind, String)>) {
        let Some(mut open) = self.open(pool) else { return };
        let Some(ticket) = open.remove(now, number) else { return };
        if let (Some((share, _)), TicketState::Running { since, .. }) = (open.share, ticket.state) {
            let name = share.common.name.clone();
            self.credit(now, &name, now, ticket.labels.get(Share::LABEL), work.unwrap_or((now - since).as_seconds()));
        }
        self.note(now, pool, &ticket, Some(JobState::Done));
        verdict.into_iter().for_each(|(event, reason)| self.decide(now, pool, &ticket, event, reason));
        if ticket.partition.is_empty() {
            self.dispatch_pool(now, pool);
        } else {
            self.dispatch(now, pool, &ticket.partition);
        }
    }

    fn dispatch(&mut self, now: Time, pool: &Name, partition: &Labels) {
        while self.grants_from.is_none()
            && let Some(ticket) = self.open(pool).and_then(|mut open| open.grant_next(now, partition))
        {
            self.note(now, pool, &ticket, Some(JobState::Running));
            self.decide(now, pool, &ticket, EventKind::Grant, self.why_granted(now, pool, &ticket));
        }
    }

    /// Stores a ticket that has changed, and tells the streams if it has come to a new state.
    fn note(&mut self, now: Time, pool: &Name, ticket: &Ticket, state: Option<JobState>) {
        self.keep(Key::Ticket(pool.clone(), ticket.job.clone()), || {
            (state != Some(JobState::Done)).then(|| Record::Ticket(ticket.clone()))
        });
        self.effects
            .events
            .extend(state.filter(|_| self.is_heard).map(|state| Event::of_ticket(now, pool, ticket.number, state)));
    }

    fn decide(&mut self, now: Time, pool: &Name, ticket: &Ticket, event: EventKind, reason: String) {
        let (slot, until) =
            if let TicketState::Running { since, slot } = ticket.state { (Some(slot), since) } else { (None, now) };
        let detail = Detail::Ticket {
            job: ticket.job.clone(),
            priority: ticket.standing.priority,
            slot,
            waited: (until - ticket.arrived).as_seconds(),
        };
        self.effects.decisions.push(
            Subject { time: now, kind: Kind::Pool, name: pool, labels: &ticket.partition }
                .decides(event, detail, reason),
        );
    }

    /// Takes a provider's event.
    pub fn report(&mut self, now: Time, event: &Event) {
        let credits = self.activity.apply(event);
        if self.is_live {
            let records = self.activity.records_of(event).into_iter();
            self.effects
                .records
                .extend(records.map(|(key, record)| (Key::Activity(key), Some(Record::Activity(record)))));
        }
        self.effects.events.extend(self.is_heard.then(|| event.clone()));
        let policies = self.policies.clone();
        for share in policies.shares.iter().filter(|share| share.provider.as_ref() == Some(&event.provider)) {
            for activity::Credit { finished, group, work } in &credits {
                self.credit(now, &share.common.name, *finished, group.as_deref(), *work);
            }
        }
    }

    /// Replaces all that targets have set. Of two sizes for one partition, the later holds.
    pub fn set_sizes<'a>(&mut self, now: Time, sizes: impl Iterator<Item = &'a PoolSize>) {
        // A removed pool keeps its sizes. If it comes back, it grants slots before its target has spoken again.
        for pool in self.pools.values_mut().filter(|pool| pool.rejects_at.is_none()) {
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
        self.grants_from = Some(from).filter(|&from| from > now);
        if self.grants_from.is_none() {
            self.dispatch_all(now);
        }
    }

    /// When [`Desk::tick`] next has something to do.
    pub fn next_tick(&self) -> Time {
        let deadlines = self.pools.values().filter_map(|pool| pool.deadlines.first()).map(|&(deadline, _)| deadline);
        let moves = self.policies.shares.iter().filter_map(|share| {
            Some(self.shares.get(&share.common.name).filter(|state| !state.is_blank())?.moved? + share.common.every)
        });
        deadlines
            .chain(self.grants_from)
            .chain(moves)
            .chain(self.readings.iter().map(|&(.., due)| due))
            .min()
            .unwrap_or(Time::MAX)
    }

    /// Ends the tickets whose lease or wait is over.
    pub fn expire(&mut self, now: Time) {
        let overdue = |(name, pool): (&Name, &PoolState)| {
            let ticket = pool.tickets.get(&pool.deadlines.first().filter(|(deadline, _)| *deadline <= now)?.1)?;
            let verdict = if ticket.lease_ends <= ticket.deadline {
                (EventKind::Expire, format!("its lease of {} was not renewed", ticket.lease))
            } else if pool.rejects_at.is_some() {
                (EventKind::Reject, "the pool was removed".into())
            } else {
                (EventKind::Timeout, format!("it found no slot within {}", ticket.deadline - ticket.arrived))
            };
            Some((name.clone(), ticket.number, ticket.state == TicketState::Waiting, verdict))
        };
        // A slot that one of them frees must not go to the next of them.
        let mut running = Vec::new();
        while let Some((pool, number, is_waiting, verdict)) = self.pools.iter().find_map(overdue) {
            if is_waiting {
                self.end(now, &pool, number, None, Some(verdict));
            } else {
                self.pools.get_mut(&pool).and_then(|state| state.deadlines.pop_first());
                running.push((pool, number, verdict));
            }
        }
        running.into_iter().for_each(|(pool, number, verdict)| self.end(now, &pool, number, None, Some(verdict)));
    }

    fn dispatch_pool(&mut self, now: Time, pool: &Name) {
        let partitions: Vec<Labels> =
            self.pools.get(pool).iter().flat_map(|pool| pool.partitions.keys()).cloned().collect();
        for partition in &partitions {
            self.dispatch(now, pool, partition);
        }
    }

    fn dispatch_all(&mut self, now: Time) {
        for pool in self.pools.keys().cloned().collect::<Vec<_>>() {
            self.dispatch_pool(now, &pool);
        }
    }

    pub fn tick(&mut self, now: Time) {
        self.expire(now);
        if let Some(from) = self.grants_from {
            self.grant_from(now, from);
        }
        let policies = self.policies.clone();
        for share in &policies.shares {
            if self
                .shares
                .get(&share.common.name)
                .is_some_and(|state| !state.is_blank() && state.moved < Some(now.floor(share.common.every)))
            {
                self.slide(now, share);
                self.announce(now.floor(share.common.every), share);
            }
        }
        self.sample(now);
        if let Some(changes) = self.activity.sweep(now) {
            for (key, record) in changes {
                self.keep(Key::Activity(key), || record.map(Record::Activity));
            }
            for pool in self.pools.values_mut() {
                pool.partitions.retain(|labels, partition| {
                    labels.is_empty() || !partition.is_idle() || now - partition.last_used < IDLE_PARTITION
                });
            }
            self.pools.retain(|name, pool| !pool.tickets.is_empty() || policies.find(Kind::Pool, name).is_some());
            self.forget_removed_shares(now);
        }
    }

    fn sample(&mut self, now: Time) {
        for (which, every, due) in self.readings.iter_mut().filter(|(.., due)| *due <= now) {
            let (metric, time) = (Name::from(POOL_METRICS[*which]), now.floor(*every));
            for (name, pool) in &self.pools {
                let own = Labels::new([("pool", &**name)]).unwrap_or_default();
                self.effects.samples.extend(pool.partitions.iter().map(|(labels, partition)| {
                    let value = Observation::Number([partition.depth() as f64, partition.granted as f64][*which]);
                    Sample { metric: metric.clone(), labels: labels.union(&own), time, value }
                }));
            }
            *due = time + *every;
        }
    }

    /// All activity, with the tickets as jobs, for a stream that begins to read built-in metrics.
    pub fn all_activity(&self, now: Time) -> Activity {
        let mut activity = self.activity.clone();
        for (name, pool) in &self.pools {
            activity.apply(&Event::of_pool(now, name));
            for ticket in pool.in_order() {
                activity.apply(&Event::of_ticket(ticket.arrived, name, ticket.number, JobState::Waiting));
                if let TicketState::Running { since, .. } = ticket.state {
                    activity.apply(&Event::of_ticket(since, name, ticket.number, JobState::Running));
                }
            }
        }
        activity
    }
}

impl Event {
    fn of_pool(time: Time, pool: &str) -> Event {
        let provider = Labels::new([("provider", pool)]).unwrap_or_default();
        Event { provider, id: Name::default(), time, change: Change::Present, ttl: None }
    }

    /// By its number, since a job's name may be used again at once.
    fn of_ticket(time: Time, pool: &str, number: u64, state: JobState) -> Event {
        Event {
            id: format!("\0{number}").into(),
            change: Change::Ticket(state),
            ttl: Some(Time::MAX - Time::MIN),
            ..Event::of_pool(time, pool)
        }
    }
}
