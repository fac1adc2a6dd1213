//! The node as its drivers see it. A driver first tells it the time with [`Node::advance`], then calls what it came
//! for, and then carries out [`Node::take_actions`].

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::task::Poll;

use super::clock::{ClockChange, ClockReading};
use super::command::Order;
use super::commit::Commit;
use super::election::{Candidacy, Lease, LeaseCall};
use super::failover::{Failover, Published};
use super::journal::{Transaction, Unstored};
use super::loaded::Loaded;
use super::logbook::Logbook;
use super::message::{Address, Message, Resize};
use super::outbox::{DeliveryCounts, Gates, NextDelivery};
use super::receipt::{Assurance, Receipt, Rejection};
use super::recovery::Recovered;
use super::retry::DeliveryError;
use super::revision::Revision;
use super::site::{Action, Site};
use super::tickets::{TicketCall, TicketName, TicketView};
use super::undo::{Rollbacks, Undo};
use crate::admission::{Denied, Desk, Event};
use crate::control::{Control, Forgetting, Verb};
use crate::decision::Decision;
use crate::engine::Budgets;
use crate::metrics::{Labels, Name};
use crate::policy::Kind;
use crate::time::{Duration, Jump, Time};

/// Jobs, sessions and instances together, with those that are over and still remembered.
const MOST_TRACKED: usize = 2_000_000;

pub struct Settings {
    pub budgets: Budgets,
    pub history_age: Duration,
    /// None without failover.
    pub candidacy: Option<Candidacy>,
}

/// A driver that waits has reason to look again when its part of this changes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Signals {
    pub has_transaction: bool,
    /// For receipts and the Lease.
    pub progress: [u64; 5],
    pub deliveries: [u64; 3],
    /// When [`Node::tick`] next has something urgent to do. It should also run about once a second.
    pub next_tick: Time,
}

pub struct Node {
    site: Site,
    failover: Option<Failover>,
    history_age: Duration,
}

/// Starting, time and the streams.
impl Node {
    pub fn start(reading: ClockReading, settings: Settings, loaded: Arc<Loaded>, recovered: Recovered) -> Node {
        let failover = settings.candidacy.map(|candidacy| Failover::new(candidacy, &recovered.records));
        let site = Site::start(reading, loaded, recovered, settings.budgets, failover.is_none());
        Node { site, failover, history_age: settings.history_age }
    }

    pub fn advance(&mut self, reading: ClockReading) {
        let site = &mut self.site;
        match (site.clock.advance(reading), &mut self.failover) {
            // The monotonic clock stands still while a machine sleeps, so it can no longer vouch for the term.
            (Some(ClockChange::Doubted), Some(failover)) => failover.election.withdraw(),
            (Some(ClockChange::Followed(jump)), failover) => {
                let order = site.jump(jump);
                if let Some(failover) = failover {
                    failover.jump(jump, order);
                }
            }
            (Some(ClockChange::Doubted), None) | (None, _) => {}
        }
        site.journal.advance(site.clock.uptime());
    }

    pub fn now(&self) -> Time {
        self.site.now()
    }

    /// Its time at an uptime of zero.
    pub fn origin(&self) -> Time {
        self.site.clock.origin()
    }

    /// How often the wall clock has jumped, and by how many seconds it is ahead while that is not followed.
    pub fn clock_jumps(&self) -> (u64, f64) {
        (self.site.clock.jumps, self.site.clock.offset())
    }

    /// Within the last hour.
    pub fn last_clock_jump(&self) -> Option<Jump> {
        self.site.clock.recent_jump()
    }

    pub fn tick(&mut self) {
        self.site.tick();
    }

    pub fn take_actions(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.site.actions)
    }

    pub fn signals(&self) -> Signals {
        let Site { journal, outbox, orders, clock, coordinator, .. } = &self.site;
        let (gates, is_healthy) = (self.gates(), journal.health().is_ok());
        Signals {
            has_transaction: journal.is_due(clock.uptime()),
            progress: [
                orders.obeyed,
                journal.stored(),
                self.published().state,
                self.may_act().into(),
                is_healthy.into(),
            ],
            deliveries: [gates.stored.min(outbox.newest), gates.published.min(outbox.newest), outbox.clearings],
            next_tick: coordinator.desk.next_tick(),
        }
    }

    /// Whether a stream has yet to take up the latest set.
    pub fn is_loading(&self) -> bool {
        self.site.loading.is_some()
    }

    /// For the latest load, which may still be under way or on its way to the disk.
    pub fn last_load(&self) -> Receipt {
        match self.site.loading {
            Some(order) => Receipt::for_order(order, Assurance::Disk),
            None => Receipt::for_stamp(self.site.journal.stamp(), Assurance::Disk),
        }
    }

    pub fn commit(&mut self, commit: Commit) {
        self.site.commit(commit);
    }

    /// It cannot fail, so the driver makes room for new streams first. It also waits for the load before.
    pub fn reload(&mut self, next: Arc<Loaded>) -> Receipt {
        if let Some(failover) = &mut self.failover {
            failover.note_reload();
        }
        Receipt::for_order(self.site.reload(next), Assurance::Disk)
    }

    /// Keeps what a load has changed in the files, and the way back from it.
    pub fn note_load(&mut self, revision: Option<Revision>, undo: Undo) {
        let Site { logbook, journal, .. } = &mut self.site;
        if let Some(revision) = revision {
            logbook.add_revision(journal, revision);
        }
        logbook.set_undo(journal, undo);
    }

    /// The leader's, if they have changed since the last call.
    pub fn take_leaders_rollbacks(&mut self) -> Option<Rollbacks> {
        self.site.logbook.unread.take()
    }

    pub fn logbook(&self) -> &Logbook {
        &self.site.logbook
    }

    /// Ends all ticks, and saves every sample.
    pub fn stop(&mut self) -> Receipt {
        Receipt::for_order(self.site.order_all(&Order::Stop), Assurance::Disk)
    }
}

/// Requests.
impl Node {
    pub fn has_peers(&self) -> bool {
        self.failover.is_some()
    }

    pub fn may_act(&self) -> bool {
        self.failover.as_ref().is_none_or(|failover| failover.election.leads(self.site.clock.uptime()))
    }

    /// For all that needs one owner.
    pub fn leads(&self) -> Result<(), Rejection> {
        if self.may_act() { Ok(()) } else { Err(Rejection::Standby) }
    }

    pub fn redeem(&self, receipt: &mut Receipt) -> Poll<Result<(), Rejection>> {
        let journal = &self.site.journal;
        if receipt.assurance != Assurance::Disk {
            self.leads()?;
        }
        if let Some(order) = receipt.order {
            if !self.site.orders.is_obeyed(order) {
                return Poll::Pending;
            }
            *receipt = Receipt::for_stamp(journal.stamp(), receipt.assurance);
        }
        if journal.stored() < receipt.stamp {
            journal.health()?;
            return Poll::Pending;
        }
        if receipt.assurance == Assurance::Lease && self.published().state < receipt.stamp {
            Poll::Pending
        } else {
            Poll::Ready(Ok(()))
        }
    }

    pub fn control(&mut self, control: Control) -> Result<Receipt, Rejection> {
        self.leads()?;
        let lacks_room = self.failover.as_ref().is_some_and(|failover| !failover.mirror.has_room_for(&control.terms));
        if control.verb == Verb::Silence && lacks_room {
            return Err(Rejection::TooManySilences);
        }
        let stream = self.site.coordinator.loaded.stream_of(control.kind, &control.name);
        let stream = stream.ok_or_else(|| Rejection::UnknownPolicy(control.kind, control.name.clone()))?;
        let order = self.site.order_one(stream, Order::Control(control));
        self.site.orders.await_outcome(order, None);
        Ok(Receipt::for_order(order, Assurance::Lease))
    }

    pub fn forget(&mut self, forgetting: Forgetting) -> Result<Receipt, Rejection> {
        self.leads()?;
        let order = self.site.order_all(&Order::Forget(forgetting.clone()));
        self.site.orders.await_outcome(order, Some(forgetting));
        Ok(Receipt::for_order(order, Assurance::Lease))
    }

    /// Those that came of one of the two calls above, once its receipt is redeemed.
    pub fn take_decisions(&mut self, receipt: Receipt) -> Vec<Decision> {
        receipt.order.map(|order| self.site.orders.take_decisions(order)).unwrap_or_default()
    }

    /// For all that has happened, to be known to the next leader.
    pub fn all_so_far(&mut self) -> Receipt {
        self.site.last_change = self.site.journal.stamp();
        Receipt::for_stamp(self.site.last_change, Assurance::Lease)
    }

    pub fn desk(&self) -> &Desk {
        &self.site.coordinator.desk
    }

    fn at_desk<T>(&mut self, act: impl FnOnce(Time, &mut Desk) -> T) -> T {
        let result = act(self.site.now(), &mut self.site.coordinator.desk);
        self.site.follow_desk();
        result
    }

    pub fn report(&mut self, events: &[Event]) -> Result<Receipt, Rejection> {
        self.leads()?;
        self.health()?;
        // What is tracked already can always be ended.
        let activity = &self.desk().activity;
        let new = events.iter().filter(|event| !activity.knows(event)).count();
        if new > 0 && activity.tracked() + new > MOST_TRACKED {
            return Err(Rejection::TooMuchActivity(MOST_TRACKED));
        }
        self.at_desk(|now, desk| {
            for event in events {
                desk.report(now, event);
            }
        });
        Ok(Receipt::for_stamp(self.site.journal.stamp(), Assurance::Disk))
    }

    /// Gives how a ticket stands, which the client may be told once the receipt is redeemed. A job that was told to
    /// wait is known to the next leader, so that it is not taken for a holder there.
    pub fn attend(&mut self, name: &TicketName, call: &TicketCall) -> Result<(TicketView, Receipt), Rejection> {
        self.leads()?;
        let TicketName { pool, job } = name;
        match call {
            TicketCall::Request(labels) => {
                self.health()?;
                self.at_desk(|now, desk| desk.request(now, pool, job, labels))?;
            }
            TicketCall::Renew(claim) => {
                self.at_desk(|now, desk| desk.renew(now, pool, job));
                // A job whose ticket was ended here may have been waiting, unless it says otherwise.
                let was_ended = self.site.tickets.why_gone(name).is_some();
                if let Some(claim) = claim.as_ref().filter(|claim| claim.slot.is_some() || !was_ended) {
                    self.at_desk(|now, desk| desk.reclaim(now, pool, job, claim));
                }
            }
        }
        let tickets = &self.site.tickets;
        let view =
            TicketView::of(self.desk(), name).ok_or_else(|| Rejection::TicketGone { why: tickets.why_gone(name) })?;
        let assurance = if view.slot.is_some() { Assurance::LeadersDisk } else { Assurance::Lease };
        Ok((view, Receipt::for_stamp(tickets.stamp_of(name), assurance)))
    }

    /// Makes a ticket that has no holder yet this one's.
    pub fn bind(&mut self, TicketName { pool, job }: &TicketName, holder: &crate::metrics::Name) {
        self.at_desk(|_, desk| desk.bind(pool, job, holder));
    }

    /// Gives up a slot or a place. False if there is no such ticket.
    pub fn release(
        &mut self,
        TicketName { pool, job }: &TicketName,
        work: Option<f64>,
    ) -> Result<(bool, Receipt), Rejection> {
        self.leads()?;
        let was_there = self.at_desk(|now, desk| desk.release(now, pool, job, work));
        if !was_there && self.site.policies().find(Kind::Pool, pool).is_none() {
            return Err(Denied::UnknownPool(pool.to_string()).into());
        }
        Ok((was_there, Receipt::for_stamp(self.site.journal.stamp(), Assurance::Disk)))
    }
}

/// The disk.
impl Node {
    pub fn health(&self) -> Result<(), Unstored> {
        self.site.journal.health()
    }

    /// How many decisions never reached the history, because too many were waiting for the disk.
    pub fn lost_decisions(&self) -> u64 {
        self.site.journal.lost_decisions
    }

    /// Has the idle ticks stored that would otherwise wait, for someone who is about to read the history.
    pub fn store_all_ticks(&mut self) -> Receipt {
        self.site.journal.hurry();
        Receipt::for_stamp(self.site.journal.stamp(), Assurance::Disk)
    }

    /// All that waits to be written. The driver gives it back with [`Node::written`].
    pub fn next_transaction(&mut self) -> Option<Transaction> {
        let site = &mut self.site;
        if !site.journal.is_due(site.clock.uptime()) {
            return None;
        }
        if site.clock.is_record_due() {
            site.store_clock();
        }
        Some(site.journal.take(site.clock.uptime(), site.clock.now(), site.clock.horizon(self.history_age)))
    }

    pub fn written(&mut self, transaction: Transaction, outcome: Result<(), String>) {
        if let Some(failover) = self.failover.as_mut().filter(|_| outcome.is_ok()) {
            for (space, key, value) in transaction.records() {
                failover.mirror.note(space, key, value);
            }
        }
        self.site.journal.finish(self.site.clock.uptime(), transaction, outcome);
    }
}

/// Receivers and workloads.
impl Node {
    fn published(&self) -> Published {
        let stored = self.site.journal.stored();
        self.failover.as_ref().map_or(Published { state: stored, capacities: stored }, |failover| failover.published)
    }

    fn gates(&self) -> Gates {
        if !self.may_act() {
            return Gates::default();
        }
        Gates { stored: self.site.journal.stored(), published: self.published().capacities }
    }

    /// Whose drivers have reason to look again, once the [`Signals`] for deliveries have changed.
    pub fn take_addresses_with_news(&mut self) -> Vec<Address> {
        self.site.outbox.take_news(self.gates())
    }

    /// The driver reports on each with [`Node::attempted`], before it asks for the next.
    pub fn next_delivery(&self, address: &Address) -> NextDelivery {
        self.next_delivery_besides(address, &BTreeSet::new())
    }

    /// For a driver that has messages on these subjects under way.
    pub fn next_delivery_besides(&self, address: &Address, under_way: &BTreeSet<Name>) -> NextDelivery {
        self.site.outbox.next(self.site.clock.uptime(), address, self.gates(), under_way)
    }

    /// What a driver that has held a message back sends and reports on instead: the same, its replacement, or nothing.
    pub fn up_to_date(&self, message: &Message) -> Option<Arc<Message>> {
        self.site.outbox.successor(message, self.gates())
    }

    pub fn attempted(&mut self, message: &Message, outcome: Result<(), DeliveryError>) {
        self.site.outbox.settle(&mut self.site.journal, self.site.clock.uptime(), message, outcome);
    }

    /// The time up to which every change to a workload has been applied or given up. None on a standby, which must not
    /// look at workloads: it would take the leader's changes for somebody else's.
    pub fn settled(&self, target: &Name, labels: &Labels) -> Option<Time> {
        let (address, subject) = (Address::Workload(target.clone()), Message::subject_of(Kind::Target, target, labels));
        let posted = self.site.posted(target).filter(|_| !self.site.outbox.has(&address, &subject));
        self.may_act().then(|| posted.unwrap_or(Time::MIN))
    }

    /// Each with why its last attempt failed.
    pub fn failing_resizes(&self, target: &Name) -> impl Iterator<Item = (&Resize, &str)> {
        self.site.outbox.failing_resizes(target)
    }

    /// By the label of each address.
    pub fn delivery_counts(&self) -> BTreeMap<String, DeliveryCounts> {
        self.site.outbox.counts()
    }
}

/// The Lease. Without failover, nothing is ever asked of it.
impl Node {
    /// The driver answers with [`Node::lease_read`] or [`Node::lease_written`], also if it gives up.
    pub fn next_lease_call(&mut self) -> LeaseCall {
        match &mut self.failover {
            Some(failover) => failover.next_call(&mut self.site),
            None => LeaseCall::Wait(Duration::hours(1)),
        }
    }

    pub fn lease_read(&mut self, outcome: Result<Lease, String>) {
        if let Some(failover) = &mut self.failover {
            failover.read(&mut self.site, outcome);
        }
    }

    pub fn lease_written(&mut self, outcome: Result<(), String>) {
        if let Some(failover) = &mut self.failover {
            failover.written(&mut self.site, outcome);
        }
    }

    /// Stops leading at once. The calls that follow let the Lease go.
    pub fn resign(&mut self) {
        if let Some(failover) = &mut self.failover {
            failover.resign();
        }
    }

    pub fn has_resigned(&self) -> bool {
        self.failover.as_ref().is_none_or(Failover::has_retired)
    }
}
