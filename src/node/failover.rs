//! A replica's attempts at the Lease. Each reads it, and then either follows the leader, or makes sure of its own state
//! and writes that into it.

use std::collections::BTreeSet;

use super::command::{Order, OrderId};
use super::election::{Candidacy, Election, Lease, LeaseCall};
use super::following::Followed;
use super::format::handover::{self, Handover, Takeover};
use super::format::records::Record;
use super::format::{self, FORMAT};
use super::journal::Unstored;
use super::message::Message;
use super::mirror::{LARGEST, Mirror};
use super::site::Site;
use crate::admission::Desk;
use crate::time::{Duration, Jump, Time};

/// The least time between two writes when a capacity waits for the next, and when tickets have changed.
const FOR_CAPACITIES: Duration = Duration::millis(10);
const FOR_TICKETS: Duration = Duration::millis(500);

#[derive(Debug, thiserror::Error)]
enum LeaseFault {
    #[error("{0}")]
    Api(String),
    #[error(
        "its handover has format {0}, from a newer Trimtab; this one reads format {FORMAT}, and will not lead until it is upgraded"
    )]
    Newer(u32),
    #[error("its handover annotation is damaged: {0}; remove it to go on without it")]
    Damaged(format::Error),
    #[error(transparent)]
    Unstored(#[from] Unstored),
    #[error("the leader's state was not taken up and stored in time")]
    Slow,
}

impl From<format::Error> for LeaseFault {
    fn from(error: format::Error) -> LeaseFault {
        if let format::Error::Newer(format) = error { LeaseFault::Newer(format) } else { LeaseFault::Damaged(error) }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Resting,
    Reading,
    /// The Lease is free. Until the deadline, the streams may still obey, and after them the disk may store.
    Awaiting {
        order: OrderId,
        deadline: Duration,
    },
    Storing {
        stamp: u64,
        deadline: Duration,
    },
    Writing(Published),
    Releasing,
    /// It has let the Lease go, or found that it does not have it.
    Retired,
}

/// The stamps up to which the next leader would know.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Published {
    /// Of controls and tickets.
    pub state: u64,
    pub capacities: u64,
}

pub(super) struct Failover {
    pub election: Election,
    pub mirror: Mirror,
    pub published: Published,
    phase: Phase,
    /// While another replica's state is the valid one.
    followed: Option<Followed>,
    /// Whether the targets have that state, under the present policies and clock.
    is_in_step: bool,
    /// After a jump, no handover is written before the targets have their times by the new clock.
    setting_clock: Option<OrderId>,
    took_over: Option<Takeover>,
    /// The uptime by which every lease that has been given so far is over.
    leases_end: Option<Duration>,
    /// The revision of its disk at the start.
    started_from: u64,
    is_resigning: bool,
    /// As they were last logged.
    was_leading: bool,
    was_whole: bool,
    trouble: Option<String>,
}

impl Failover {
    pub fn new(candidacy: Candidacy, stored: &[Record]) -> Failover {
        let mut mirror = Mirror::default();
        for Record { space, key, value } in stored {
            mirror.note(*space, key, Some(value));
        }
        Failover {
            election: Election::new(candidacy),
            started_from: mirror.revision,
            mirror,
            published: Published::default(),
            phase: Phase::Resting,
            followed: None,
            is_in_step: false,
            setting_clock: None,
            took_over: None,
            leases_end: None,
            is_resigning: false,
            was_leading: false,
            was_whole: true,
            trouble: None,
        }
    }

    pub fn note_reload(&mut self) {
        self.is_in_step = false;
    }

    pub fn jump(&mut self, jump: Jump, order: OrderId) {
        self.is_in_step = false;
        self.setting_clock = Some(order);
        if let Some(takeover) = &mut self.took_over {
            takeover.time = jump.past(takeover.time);
        }
        self.start_over();
    }

    pub fn resign(&mut self) {
        self.is_resigning = true;
        self.election.withdraw();
        self.start_over();
    }

    /// Gives up an attempt that is between its read and its write.
    fn start_over(&mut self) {
        if let Phase::Awaiting { .. } | Phase::Storing { .. } = self.phase {
            self.phase = Phase::Resting;
        }
    }

    pub fn has_retired(&self) -> bool {
        self.phase == Phase::Retired
    }

    /// How long until the next attempt, or until the one under way has to be looked at again.
    fn rest(&self, site: &Site) -> Duration {
        let (uptime, stored) = (site.clock.uptime(), site.journal.stored());
        let pause = self.election.candidacy.pause();
        // Before the first term, the streams have to tell the sizes of the pools.
        if self.phase != Phase::Resting || (site.loading.is_some() && self.leases_end.is_none()) {
            return pause;
        }
        let interval = if !self.election.leads(uptime) || self.trouble.is_some() {
            pause
        } else if site.last_change.min(stored) > self.published.capacities {
            FOR_CAPACITIES
        } else if site.tickets.last_change.min(stored) > self.published.state {
            FOR_TICKETS.min(pause)
        } else {
            pause
        };
        self.election.wait(uptime, interval)
    }

    pub fn next_call(&mut self, site: &mut Site) -> LeaseCall {
        self.log_term(site);
        let call = self.step(site).unwrap_or_else(|trouble| {
            self.end_attempt(Err(trouble));
            None
        });
        call.unwrap_or_else(|| LeaseCall::Wait(self.rest(site)))
    }

    fn step(&mut self, site: &mut Site) -> Result<Option<LeaseCall>, LeaseFault> {
        let uptime = site.clock.uptime();
        if self.phase == Phase::Resting && self.rest(site) == Duration::ZERO {
            self.election.begin(uptime);
            self.phase = Phase::Reading;
            return Ok(Some(LeaseCall::Read));
        }
        if let Phase::Awaiting { order, deadline } = self.phase
            && site.orders.is_obeyed(order)
        {
            self.take_over(site)?;
            self.phase = Phase::Storing { stamp: site.journal.stamp(), deadline };
        }
        match self.phase {
            Phase::Storing { stamp, .. } if site.journal.stored() >= stamp => self.write(site).map(Some),
            Phase::Storing { deadline, .. } | Phase::Awaiting { deadline, .. } if uptime >= deadline => {
                site.journal.health()?;
                Err(LeaseFault::Slow)
            }
            Phase::Storing { .. } | Phase::Awaiting { .. } => Ok(None),
            Phase::Resting | Phase::Reading | Phase::Writing(_) | Phase::Releasing | Phase::Retired => Ok(None),
        }
    }

    pub fn read(&mut self, site: &mut Site, outcome: Result<Lease, String>) {
        match outcome.map_err(LeaseFault::Api).and_then(|lease| self.consider(site, &lease)) {
            Ok(Some(phase)) => self.phase = phase,
            Ok(None) => self.end_attempt(Ok(())),
            Err(trouble) => self.end_attempt(Err(trouble)),
        }
    }

    /// The way to a write, if there is to be one.
    fn consider(&mut self, site: &mut Site, lease: &Lease) -> Result<Option<Phase>, LeaseFault> {
        let (uptime, is_following) = (site.clock.uptime(), self.followed.is_some());
        let deadline = uptime + self.election.candidacy.patience();
        let is_free = self.election.is_free(uptime, lease, is_following);
        if !is_free {
            self.election.end_term();
        }
        let handover = lease.handover.as_deref().map(handover::decode).transpose()?;
        let is_anothers = handover.as_ref().is_some_and(|handover| !self.is_own(handover));
        if is_free && !is_anothers && !is_following {
            self.recall(site, handover);
            if self.is_resigning {
                let order = site.order_all(&Order::Report);
                return Ok(self.election.is_held(lease).then_some(Phase::Awaiting { order, deadline }));
            }
            return Ok(Some(match self.setting_clock {
                Some(order) => Phase::Awaiting { order, deadline },
                None => Phase::Storing { stamp: 0, deadline },
            }));
        }
        // A takeover goes by the last word of the leader, even if the targets seem to have it.
        self.is_in_step &= !is_free;
        let order = self.follow(site, handover)?;
        Ok(order.filter(|_| is_free && !self.is_resigning).map(|order| Phase::Awaiting { order, deadline }))
    }

    /// Whether this replica's state is at least as new. One that was restored from a backup has to follow its own
    /// last handover, until it has taken over from that.
    fn is_own(&self, handover: &Handover) -> bool {
        let has_claimed = self.leases_end.is_some();
        handover.owner == self.election.candidacy.identity && (has_claimed || handover.revision <= self.started_from)
    }

    /// Takes up what this replica wrote before it restarted. The time in between does not count.
    fn recall(&mut self, site: &Site, handover: Option<Handover>) {
        let Some(handover) = handover.filter(|_| self.leases_end.is_none()) else { return };
        let jump = Jump { from: handover.written.unwrap_or(site.now()), to: site.now() };
        self.took_over = handover.took_over.map(|takeover| Takeover { time: jump.past(takeover.time), ..takeover });
        self.leases_end = Some(site.clock.uptime() + handover.longest_lease);
    }

    /// Keeps in step with another replica. Gives the order to the streams, if they need one.
    fn follow(&mut self, site: &mut Site, handover: Option<Handover>) -> Result<Option<OrderId>, LeaseFault> {
        self.election.end_term();
        if self.followed.is_none() {
            // All that the desk holds has gone to the leader.
            site.coordinator.desk.replace(site.clock.now(), Vec::new());
            site.coordinator.share_activity(site.clock.now());
            site.follow_desk();
            self.is_in_step = false;
        }
        let followed = self.followed.get_or_insert_default();
        if let Some(handover) = handover {
            let before = &followed.handover;
            self.is_in_step &= (&handover.targets, &handover.silences, &handover.forecasts)
                == (&before.targets, &before.silences, &before.forecasts);
            let first_seen = site.now() - self.election.unchanged_for(site.clock.uptime());
            let lag = handover.written.map_or(Duration::ZERO, |written| first_seen - written);
            // A handover is read a little after it is written, which says nothing about the clocks.
            let is_of_clocks = lag > self.election.candidacy.pause().times(2.0);
            *followed = Followed { handover, lag: if is_of_clocks { lag } else { Duration::ZERO } };
            followed.follow_logbook(site);
        }
        followed.defer_messages(site);
        if self.is_in_step {
            return Ok(None);
        }
        let order = followed.follow_policies(site)?;
        self.is_in_step = true;
        Ok(Some(order))
    }

    /// Another's state is made ours before the write. If that loses the race, we only follow again.
    fn take_over(&mut self, site: &mut Site) -> Result<(), LeaseFault> {
        let Some(followed) = &self.followed else { return Ok(()) };
        followed.succeed(site)?;
        // After a restore, the revision goes on from the handover's, so that any other backup is known to be older too.
        let revision = &mut site.clock.record.revision;
        *revision = followed.handover.revision.max(*revision);
        site.store_clock();
        let longest_lease = followed.handover.longest_lease.max(site.policies().longest_lease());
        let margin = self.election.candidacy.duration.times(0.5);
        self.took_over = Some(Takeover { time: site.now(), longest_lease: longest_lease + margin });
        self.leases_end = Some(site.clock.uptime() + longest_lease);
        self.followed = None;
        Ok(())
    }

    fn write(&mut self, site: &Site) -> Result<LeaseCall, LeaseFault> {
        // A leader that cannot store lets its term run out, so that another takes over.
        site.journal.health()?;
        self.setting_clock = None;
        let (now, uptime, candidacy) = (site.now(), site.clock.uptime(), &self.election.candidacy);
        // Tickets from before an edit keep their longer lease until they are renewed.
        let leases_end = self.leases_end.unwrap_or_default().max(uptime + site.policies().longest_lease());
        self.leases_end = Some(leases_end);
        if let Some(takeover) = self.took_over.as_mut().filter(|takeover| takeover.time + takeover.longest_lease <= now)
        {
            takeover.longest_lease = Duration::ZERO;
        }
        let head = Handover {
            owner: candidacy.identity.clone(),
            took_over: self.took_over,
            longest_lease: leases_end - uptime,
            written: Some(now),
            revision: self.mirror.revision,
            silences: self.mirror.silences(),
            forgettings: site.logbook.forgettings.clone(),
            rollbacks: site.logbook.undo.rollbacks.clone(),
            ..Handover::default()
        };
        // The margin is for a standby whose clock is a little behind.
        let latest = site.posted_until().min(now - candidacy.duration.times(0.2));
        let delivered = |carried: &[Message]| {
            let carried: BTreeSet<u64> = carried.iter().map(|message| message.number).collect();
            let others = site.outbox.messages().filter(|message| !carried.contains(&message.number));
            others.filter_map(|message| message.event_time()).fold(latest, Time::min)
        };
        let packed = self.mirror.pack(&head, self.published.capacities, delivered);
        if self.was_whole && !packed.is_whole {
            tracing::warn!(
                "the capacities take more than the {LARGEST} bytes that a Lease has, so they travel in turns; use more shards"
            );
        }
        self.was_whole = packed.is_whole;
        if self.is_resigning {
            self.phase = Phase::Releasing;
            return Ok(LeaseCall::Write { holder: None, handover: packed.text });
        }
        let state = site.journal.stored();
        let capacities = packed.first_unpublished.map_or(state, |first| first - 1);
        self.phase = Phase::Writing(Published { state, capacities });
        Ok(LeaseCall::Write { holder: Some(candidacy.identity.clone()), handover: packed.text })
    }

    pub fn written(&mut self, site: &mut Site, outcome: Result<(), String>) {
        let Phase::Writing(published) = self.phase else { return self.end_attempt(outcome.map_err(LeaseFault::Api)) };
        if self.is_resigning {
            // This was a renewal from before, and the Lease has yet to be let go.
            self.phase = Phase::Resting;
            return;
        }
        if outcome.is_ok() {
            let uptime = site.clock.uptime();
            let was_leading = self.election.leads(uptime);
            self.election.win();
            self.published = published;
            if !was_leading && self.election.leads(uptime) {
                self.open_desk(site);
            }
        }
        self.end_attempt(outcome.map_err(LeaseFault::Api));
        self.log_term(site);
    }

    /// As far as what the last leader may have granted allows.
    fn open_desk(&self, site: &mut Site) {
        let now = site.now();
        let desk = &mut site.coordinator.desk;
        desk.grant_from(now, self.took_over.map_or(now, |takeover| takeover.time + takeover.longest_lease));
        let after_takeover = self.took_over.map(|takeover| takeover.time + Desk::ACTIVITY_IN_DOUBT);
        desk.activity.complete_from = after_takeover.max(Some(site.clock.record.activity_complete_from));
        site.coordinator.share_activity(now);
        site.follow_desk();
    }

    fn end_attempt(&mut self, outcome: Result<(), LeaseFault>) {
        self.phase = if self.is_resigning { Phase::Retired } else { Phase::Resting };
        let trouble = outcome.err().map(|trouble| trouble.to_string());
        if let Some(reason) = trouble.as_ref().filter(|_| trouble != self.trouble) {
            tracing::warn!("cannot use the Lease: {reason}");
        }
        self.trouble = trouble;
    }

    fn log_term(&mut self, site: &Site) {
        let leads = self.election.leads(site.clock.uptime());
        if leads && !self.was_leading {
            tracing::info!(identity = self.election.candidacy.identity, "leading");
        } else if self.was_leading && !leads {
            tracing::warn!("no longer leading");
        }
        self.was_leading = leads;
    }
}
