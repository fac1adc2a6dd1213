//! What a standby does with a leader's handover: it keeps its targets and controls in step, and at a takeover makes the rest its own.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::command::{Order, OrderId};
use super::format;
use super::format::handover::Handover;
use super::format::records::{self, decode_name};
use super::message::{Content, Message};
use super::site::Site;
use crate::engine::{Lead, RemovedTargets, States};
use crate::policy::Kind;
use crate::readings::Forecasts;
use crate::time::{Duration, Jump, Time};

/// A handover, and by how much the clock that wrote it is behind this one.
#[derive(Default)]
pub(super) struct Followed {
    pub handover: Handover,
    pub lag: Duration,
}

impl Followed {
    /// From its times to ours. Where its clock is ahead, they become the present at the latest.
    fn jump(&self, now: Time) -> Jump {
        Jump { from: now - self.lag, to: now }
    }

    /// Takes up the leader's rollbacks, and forgets the series that it has.
    pub fn follow_logbook(&self, site: &mut Site) {
        site.logbook.hear(&self.handover.rollbacks);
        for forgetting in &self.handover.forgettings {
            if site.logbook.add_forgetting(&mut site.journal, forgetting) {
                site.order_all(&Order::Forget(forgetting.clone()));
            }
        }
    }

    /// Gives the targets the leader's state, the alerts and watchdogs its silences, and the rules its forecasts.
    pub fn follow_policies(&self, site: &mut Site) -> Result<OrderId, format::Error> {
        let (now, policies) = (site.now(), site.policies().clone());
        let (mut states, mut others) = (States::default(), RemovedTargets::default());
        for (key, value) in &self.handover.targets {
            let (name, mut state) = (decode_name(key)?, records::target::decode(value, now)?);
            // An old handover looks like a slow clock, and must not make a control last beyond the time that was named.
            let overrides = state.overrides.clone();
            state.jump(self.jump(now));
            state.overrides = overrides;
            if let Some(earlier) = site.coordinator.removed.0.get(&name) {
                state.complete_excerpt(earlier);
            }
            if state.removed.is_none() && policies.find(Kind::Target, &name).is_some() {
                states.targets.insert(name, state.into());
            } else {
                others.add(now, name, state.into());
            }
        }
        // One of the replicas may not have loaded an edit yet.
        others.add_ruleless(now, &policies, &states);
        let successions = others.successions();
        for target in &policies.targets {
            let name = &target.common.name;
            if let Some(state) = successions.succeed(&policies, target, states.targets.get(name)) {
                states.targets.insert(name.clone(), state);
            }
        }
        for state in others.0.values_mut() {
            Arc::make_mut(state).forget_rules_taken(&policies);
        }
        let names = site.coordinator.keep_removed(others);
        site.store_removed(names);
        Ok(site.order_all(&Order::Follow(Arc::new(Lead {
            targets: states.targets,
            silences: self.handover.silences.clone(),
            forecasts: self.forecasts(),
        }))))
    }

    /// One that is damaged is learnt again, and is no reason not to follow.
    fn forecasts(&self) -> Forecasts {
        let mut forecasts = Forecasts::default();
        for (key, value) in &self.handover.forecasts {
            if let (Ok((_, key)), Ok(forecast)) = (records::forecast::decode_key(key), records::forecast::decode(value))
            {
                forecasts.offer(key, &forecast);
            }
        }
        forecasts
    }

    /// Drops the messages that the leader answers for.
    pub fn defer_messages(&self, site: &mut Site) {
        let delivered = self.handover.delivered + self.lag;
        // What seems to be from the future is from before this clock was set back.
        let recent = delivered..site.now() + Jump::LONGEST_WAIT;
        let is_theirs = |message: &Message| {
            message.capacity().is_some() || message.event_time().is_some_and(|time| !recent.contains(&time))
        };
        site.outbox.withdraw_all(&mut site.journal, is_theirs);
    }

    /// Takes over the leader's tickets and shares, and what it had yet to deliver.
    pub fn succeed(&self, site: &mut Site) -> Result<(), format::Error> {
        let decode =
            |(key, value): &(Vec<u8>, Vec<u8>)| Ok((records::desk::decode_key(key)?, records::desk::decode(value)?));
        let records = self.handover.desk.iter().map(decode).collect::<Result<_, format::Error>>()?;
        let jump = self.jump(site.now());
        site.coordinator.desk.replace(jump.from, records);
        site.coordinator.desk.jump(jump);
        site.follow_desk();

        // Its messages are older than ours, so they go first. Replicas that decide alike give the same id.
        self.defer_messages(site);
        let mut own = site.outbox.withdraw_all(&mut site.journal, |message| id_of(message).is_some());
        own.sort_by_key(|message| message.number);
        let theirs: BTreeSet<_> =
            self.handover.messages.iter().map(|message| (&message.address, id_of(message))).collect();
        let own = own
            .iter()
            .map(|message| &**message)
            .filter(|message| !theirs.contains(&(&message.address, id_of(message))));
        for Message { address, subject, content, .. } in self.handover.messages.iter().chain(own) {
            site.outbox.add(&mut site.journal, address, subject, content.clone());
        }
        site.drop_orphaned_resizes();
        Ok(())
    }
}

fn id_of(message: &Message) -> Option<&str> {
    match &message.content {
        Content::Decision(decision) => Some(&decision.id),
        Content::Notification(_) | Content::Resize(_) => None,
    }
}
