//! One replica, apart from who leads. Here the commits of the streams and the doings of the desk become records,
//! history and messages, all under the same stamps, so that none is stored without the others.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::addressing::Post;
use super::clock::{Clock, ClockReading};
use super::command::{Command, Order, OrderId};
use super::commit::{Change, Commit, Ticks, Troubles};
use super::coordinator::Coordinator;
use super::format::records::{self, Space, encode_name};
use super::journal::Journal;
use super::loaded::Loaded;
use super::logbook::Logbook;
use super::message::{Address, Content, Message};
use super::orders::Orders;
use super::outbox::Outbox;
use super::recovery::Recovered;
use super::reload::{Before, Reload};
use super::tickets::{TicketLog, TicketName};
use crate::admission::Desk;
use crate::decision::{Decision, Effects, Notice};
use crate::engine::Budgets;
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::policy::{EventKind, Kind, PolicySet, Section};
use crate::time::{Duration, Jump, Time};

/// How long the state of a removed target is kept.
const REMOVED_KEPT: Duration = Duration::hours(7 * 24);
/// The log has a line for so many decisions of a commit.
const MOST_LOGGED: usize = 20;

/// What a driver must do, in this order.
pub enum Action {
    /// To the stream at this position in the routes.
    Send(usize, Command),
    /// Later positions are those of the new routes.
    Load(Arc<Load>),
    /// Whoever waits for this ticket should look again.
    WakeClient(TicketName),
}

/// A reload, or the first load, as an order to every stream of the old set and the new.
#[derive(Debug)]
pub struct Load {
    pub reload: Reload,
    pub(super) order: OrderId,
    /// The node's time at an uptime of zero.
    pub(super) origin: Time,
    pub(super) budgets: Budgets,
}

pub(super) struct Site {
    pub clock: Clock,
    pub coordinator: Coordinator,
    pub journal: Journal,
    pub outbox: Outbox,
    pub tickets: TicketLog,
    pub actions: Vec<Action>,
    budgets: Budgets,
    pub orders: Orders,
    pub logbook: Logbook,
    /// The load that a stream has yet to take up.
    pub loading: Option<OrderId>,
    /// Whether the desk waits for the first load to tell the sizes of its pools.
    opens_after_load: bool,
    /// By stream, how far its decisions have become messages.
    posted: BTreeMap<Name, Ticks>,
    /// The stamp of the last commit that changed a target.
    pub last_change: u64,
}

impl Site {
    /// The desk grants nothing unless it `opens_after_load`.
    pub fn start(
        reading: ClockReading,
        loaded: Arc<Loaded>,
        recovered: Recovered,
        budgets: Budgets,
        opens_after_load: bool,
    ) -> Site {
        let Recovered { carried, desk, messages, clock, logbook, jump, endings, before, deletions, records: _ } =
            recovered;
        let mut clock = Clock::new(reading, clock);
        let (now, policies) = (clock.now(), loaded.policies.clone());
        let mut desk = Desk::new(jump.map_or(now, |jump| jump.from), policies.clone(), true, desk);
        if let Some(jump) = jump {
            clock.note_passed(jump);
            jump_desk(&mut desk, &mut clock, jump);
        }
        desk.activity.complete_from =
            Some(if opens_after_load { clock.record.activity_complete_from } else { Time::MAX });
        let (coordinator, mut reload) = Coordinator::start(now, loaded, desk, carried);
        reload.before.clone_from(&before);
        let outbox = Outbox::new(messages);
        let mut site = Site {
            clock,
            coordinator,
            journal: Journal::after(outbox.newest),
            outbox,
            tickets: TicketLog::default(),
            actions: Vec::new(),
            budgets,
            orders: Orders::default(),
            logbook,
            loading: None,
            opens_after_load,
            posted: BTreeMap::new(),
            last_change: 0,
        };
        for change in deletions {
            site.journal.stage(change);
        }
        site.store_removed(site.coordinator.removed.0.keys().cloned().collect());
        if let Some(Before::Whole(before)) = &before {
            site.post().follow_renamings(before, &policies);
        }
        site.decide(&policies, before.as_ref().map(|set| &**set.policies()), &Name::default(), endings.decisions);
        site.post().troubles(now, &policies, None, Troubles::new());
        site.load(&[], reload);
        site
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub fn policies(&self) -> &Arc<PolicySet> {
        &self.coordinator.loaded.policies
    }

    fn post(&mut self) -> Post<'_> {
        Post { outbox: &mut self.outbox, journal: &mut self.journal }
    }

    pub fn reload(&mut self, next: Arc<Loaded>) -> OrderId {
        let old = self.coordinator.loaded.clone();
        for receiver in &next.policies.receivers {
            let key = (Section::Receivers, receiver.name.clone());
            if old.policies.inventory.get(&key) != next.policies.inventory.get(&key) {
                for address in Address::of_receiver(receiver) {
                    self.outbox.start_afresh(&address);
                }
            }
        }
        self.post().follow_renamings(&old.policies, &next.policies);
        let reload = self.coordinator.reload(self.now(), next);
        self.load(&old.routes.streams, reload)
    }

    fn load(&mut self, old_streams: &[Name], reload: Reload) -> OrderId {
        let Loaded { policies, routes } = &*reload.next;
        self.outbox.set_addresses(self.clock.uptime(), Address::all(policies).collect());
        self.post().outdate_orphans(policies);
        self.journal.stage_last_good(policies.clone());
        let ending = old_streams.iter().filter(|stream| !reload.next.has_stream(stream));
        let order = self.orders.open(routes.streams.len() + ending.count());
        let load = Load { reload, order, origin: self.clock.origin(), budgets: self.budgets };
        self.actions.push(Action::Load(load.into()));
        self.loading = Some(order);
        self.finish_load();
        self.follow_desk();
        order
    }

    fn finish_load(&mut self) {
        if self.loading.is_none_or(|order| !self.orders.is_obeyed(order)) {
            return;
        }
        self.loading = None;
        let now = self.now();
        let changed = self.coordinator.finish_reload(now);
        self.store_removed(changed);
        self.drop_orphaned_resizes();
        self.posted.retain(|stream, _| self.coordinator.loaded.has_stream(stream));
        if std::mem::take(&mut self.opens_after_load) {
            self.coordinator.desk.grant_from(now, now);
        }
    }

    /// Drops those whose target is gone, is a shadow, or has another workload. The state of a removed target knows that
    /// its order is in doubt, and the message would be out of date at its return.
    pub fn drop_orphaned_resizes(&mut self) {
        let policies = &self.coordinator.loaded.policies;
        let is_orphaned = |message: &Message| {
            let Content::Resize(resize) = &message.content else { return false };
            let target = policies.find(Kind::Target, message.policy());
            target.is_none_or(|target| policies.targets[target.index].disowns_resize(resize.workload))
        };
        self.outbox.withdraw_all(&mut self.journal, is_orphaned);
    }

    pub fn order_one(&mut self, stream: usize, order: Order) -> OrderId {
        let id = self.orders.open(1);
        self.actions.push(Action::Send(stream, Command::Obey(id, order)));
        id
    }

    pub fn order_all(&mut self, order: &Order) -> OrderId {
        let count = self.coordinator.loaded.routes.streams.len();
        let id = self.orders.open(count);
        self.actions.extend((0..count).map(|stream| Action::Send(stream, Command::Obey(id, order.clone()))));
        id
    }

    /// Takes a stream's answer to an order.
    fn note_answer(&mut self, order: OrderId, decisions: &[Decision]) {
        let Some(outcome) = self.orders.outcome(order).filter(|_| !decisions.is_empty()) else { return };
        outcome.decisions.extend_from_slice(decisions);
        if let Some(forgetting) = outcome.forgetting.take() {
            self.logbook.add_forgetting(&mut self.journal, &forgetting);
        }
    }

    pub fn commit(&mut self, commit: Commit) {
        let Commit { time, stream, order, policies, before, ticks, effects, changes, frames, troubles, .. } = commit;
        let Effects { decisions, notices, script_failures, omits_reasons: _ } = effects;
        for failure in script_failures {
            tracing::warn!(%stream, "{failure}");
        }
        for Notice { kind, name, labels, text } in notices {
            tracing::warn!(%kind, %name, "{kind} {name}{labels}: {text}");
        }
        self.journal.stage_tick(changes, frames, commit.can_wait);
        let removed = self.coordinator.keep_removed(commit.removed);
        self.store_removed(removed);

        let changes_a_target = order.is_some() || decisions.iter().any(|decision| decision.kind == Kind::Target);
        if let Some(order) = order {
            self.note_answer(order, &decisions);
        }
        self.decide(&policies, before.as_deref(), &stream, decisions);
        if let Some(troubles) = troubles {
            // The stream may be a set behind, and must not end the troubles of a policy that it has not heard of.
            let current = self.policies().clone();
            self.post().troubles(time, &current, Some(&stream), troubles);
        }
        if changes_a_target {
            self.last_change = self.journal.stamp();
        }
        self.posted.insert(stream, ticks);
        self.coordinator.size_pools(self.now(), commit.pool_sizes);
        if order.is_some_and(|order| self.orders.count_answer(order)) {
            self.finish_load();
        }
        self.follow_desk();
    }

    /// The last tick of a target whose decisions have become messages.
    pub fn posted(&self, target: &str) -> Option<Time> {
        self.posted.get(&self.policies().find(Kind::Target, target)?.common.stream)?.last
    }

    /// The decisions of all ticks before this time have become messages.
    pub fn posted_until(&self) -> Time {
        self.posted.values().map(|ticks| ticks.next).fold(self.now(), Time::min)
    }

    /// Those that no stream has made are kept under an empty name.
    fn decide(
        &mut self,
        policies: &PolicySet,
        before: Option<&PolicySet>,
        stream: &Name,
        mut decisions: Vec<Decision>,
    ) {
        for decision in &mut decisions {
            // An id follows from the time, and a receiver would drop a new decision under one that it has seen.
            if self.clock.repeats(decision.time) {
                decision.id = Fingerprint::long([&decision.id, &self.clock.origin().timestamp().to_string()]);
            }
            self.post().decision(policies, before, decision);
        }
        log(&decisions);
        self.journal.stage_decisions(stream, decisions);
    }

    /// Sees to all that comes of what the desk has done.
    pub fn follow_desk(&mut self) {
        let (intakes, effects) = self.coordinator.take_effects();
        self.actions.extend(intakes.into_iter().map(|(stream, intake)| Action::Send(stream, Command::Take(intake))));
        for (key, record) in &effects.records {
            let (key, value) = (records::desk::encode_key(key), record.as_ref().map(records::desk::encode));
            self.journal.stage(Change { space: Space::Desk, key, value, is_new: false });
        }
        self.actions.extend(self.tickets.note(self.journal.stamp(), &effects).into_iter().map(Action::WakeClient));
        if !effects.decisions.is_empty() {
            self.decide(&self.policies().clone(), None, &Name::default(), effects.decisions);
        }
    }

    pub fn store_clock(&mut self) {
        self.journal.stage(Change::set(Space::Clock, Vec::new(), records::clock::encode(self.clock.next_record())));
    }

    pub fn store_removed(&mut self, names: Vec<Name>) {
        for name in names {
            let value = self.coordinator.removed.0.get(&name).map(|state| records::target::encode(state));
            self.journal.stage(Change { space: Space::Target, key: encode_name(&name), value, is_new: false });
        }
    }

    /// Ends leases, moves horizons, and lets go of what has been gone for long.
    pub fn tick(&mut self) {
        self.coordinator.desk.tick(self.now());
        self.follow_desk();
        self.outbox.tidy(&mut self.journal, self.clock.uptime());
        let horizon = Some(self.clock.horizon(REMOVED_KEPT));
        let expired = self.coordinator.removed.0.extract_if(.., |_, state| state.removed < horizon);
        let expired = expired.map(|(name, _)| name).collect();
        self.store_removed(expired);
    }

    /// Gives the order that sets the streams' clocks.
    pub fn jump(&mut self, jump: Jump) -> OrderId {
        for state in self.coordinator.removed.0.values_mut() {
            Arc::make_mut(state).jump(jump);
        }
        self.store_removed(self.coordinator.removed.0.keys().cloned().collect());
        let order = self.order_all(&Order::SetClock(self.clock.origin()));
        jump_desk(&mut self.coordinator.desk, &mut self.clock, jump);
        self.store_clock();
        self.coordinator.share_activity(jump.to);
        self.follow_desk();
        order
    }
}

/// The doubt that a jump casts on the activity has to outlast a restart, and a new term.
fn jump_desk(desk: &mut Desk, clock: &mut Clock, jump: Jump) {
    let complete_from = &mut clock.record.activity_complete_from;
    *complete_from = desk.jump(jump).max(jump.if_coming(*complete_from)).unwrap_or_default();
}

fn log(decisions: &[Decision]) {
    // Grants are the ordinary course of things, and may come by the thousand.
    let mut notable = decisions.iter().filter(|decision| decision.event != EventKind::Grant);
    for decision @ Decision { kind, name, event, id, reason, .. } in notable.by_ref().take(MOST_LOGGED) {
        tracing::info!(%kind, %name, %event, id, "{decision}, as {reason}");
    }
    if let more @ 1.. = notable.count() {
        tracing::info!("{more} more decisions are in the history");
    }
}
