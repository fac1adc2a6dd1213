//! A stream's part in `pause`, `set` and `silence`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Snapshot, Stream};
use crate::control::{Control, Terms, Verb};
use crate::decision::{Decision, Departure, Detail, Effects, Subject};
use crate::metrics::{Labels, Name};
use crate::policy::{EventKind, Kind, Policy, PolicySet, Receiver};
use crate::readings::Forecasts;
use crate::rules::{PolicyAt, Silences, SilencesOfLeader, TargetState, Trouble};
use crate::time::Time;

/// How the leader has what a standby must keep in step.
#[derive(Default)]
pub struct Lead {
    pub targets: BTreeMap<Name, Arc<TargetState>>,
    pub silences: BTreeMap<(Kind, Name), SilencesOfLeader>,
    pub forecasts: Forecasts,
}

impl Snapshot {
    /// Only alerts and watchdogs have any.
    pub fn silences(&self, Policy { kind, index, .. }: Policy) -> Option<&Silences> {
        match kind {
            Kind::Watchdog => Some(&self.watchdogs[index].silences),
            Kind::Alert => Some(&self.alerts[index].silences),
            Kind::Rule | Kind::Target | Kind::Pool | Kind::Share => None,
        }
    }

    pub(super) fn silences_mut(&mut self, Policy { kind, index, .. }: Policy) -> Option<&mut Silences> {
        match kind {
            Kind::Watchdog => Some(&mut Arc::make_mut(&mut self.watchdogs[index]).silences),
            Kind::Alert => Some(&mut Arc::make_mut(&mut self.alerts[index]).silences),
            Kind::Rule | Kind::Target | Kind::Pool | Kind::Share => None,
        }
    }

    /// The instances of a policy that are tripped or firing.
    pub fn troubles(&self, Policy { kind, index, .. }: Policy) -> Vec<Trouble> {
        match kind {
            Kind::Watchdog => self.watchdogs[index].troubles(&self.policies.watchdogs[index]),
            Kind::Alert => self.alerts[index].troubles(&self.policies, &self.policies.alerts[index]),
            Kind::Rule | Kind::Target | Kind::Pool | Kind::Share => Vec::new(),
        }
    }

    /// After a policy's tick, whose decisions are those from `first` on.
    pub(super) fn mind_silences(&mut self, now: Time, policy: Policy, first: usize, effects: &mut Effects) {
        if self.silences(policy).is_none_or(Silences::is_empty) {
            return;
        }
        let Some(silences) = self.silences_mut(policy) else { return };
        silences.hold_back(&mut effects.decisions[first..]);
        let ended = silences.take(|terms| terms.is_over(now));
        self.announce_end(now, policy, &ended, None, first, effects);
    }

    /// A trouble that a decision from `first` on has told of is not told twice.
    fn announce_end(
        &mut self,
        now: Time,
        policy: Policy,
        ended: &[Terms],
        by_hand: Option<&Terms>,
        first: usize,
        effects: &mut Effects,
    ) {
        if ended.is_empty() {
            return;
        }
        let beginnings = effects.decisions[first..].iter().filter(|decision| decision.event.begins_trouble());
        let told: BTreeSet<&Labels> = beginnings.map(|decision| &decision.labels).collect();
        let mut troubles = self.troubles(policy);
        troubles.retain(|trouble| !told.contains(&trouble.labels));
        let Some(silences) = self.silences_mut(policy) else { return };
        let decisions = silences.announce_end(at(now, policy), ended, by_hand, troubles);
        if policy.kind == Kind::Watchdog {
            Arc::make_mut(&mut self.watchdogs[policy.index]).note_told(&decisions);
        }
        effects.decisions.extend(decisions);
    }

    /// Takes the silences that the leader has. One that has run out is over here too, whatever the leader last wrote.
    pub(super) fn follow_silences(&mut self, now: Time, policy: Policy, lead: &Lead, effects: &mut Effects) {
        let theirs = lead.silences.get(&(policy.kind, policy.common.name.clone()));
        if theirs.is_none() && self.silences(policy).is_none_or(Silences::is_empty) {
            return;
        }
        let SilencesOfLeader { mut list, untold } = theirs.cloned().unwrap_or_default();
        let Some(own) = self.silences_mut(policy) else { return };
        list.retain(|terms| !terms.is_over(now));
        let ended = own.take(|terms| list.iter().all(|other| other.labels != terms.labels));
        own.list = list;
        if let Some(mut untold) = untold {
            untold.retain(|labels| own.of(labels).is_some());
            own.untold = untold;
        }
        self.announce_end(now, policy, &ended, None, effects.decisions.len(), effects);
    }

    /// The receivers that want to hear of a policy's troubles, and did not as it was `before`.
    fn newcomers(&self, policy: Policy, old: Policy, before: &PolicySet) -> Vec<Name> {
        let event = EventKind::of_trouble(policy.kind);
        let is_new = |name: &&Name| {
            !old.common.notify.contains(name) || before.receiver(name).is_none_or(|receiver| !receiver.takes(event))
        };
        let wants_it =
            |name: &&Name| self.policies.receiver(name).is_some_and(|receiver| receiver.is_greeted_with(event));
        policy.common.notify.iter().filter(is_new).filter(wants_it).cloned().collect()
    }

    /// Tells the receivers that an edit has given a policy of the troubles that it has.
    pub(super) fn greet_with_troubles(&self, now: Time, policy: Policy, before: &PolicySet, effects: &mut Effects) {
        let Some((silences, old)) = self.silences(policy).zip(before.find(policy.kind, &policy.common.name)) else {
            return;
        };
        let only_to = self.newcomers(policy, old, before);
        if only_to.is_empty() {
            return;
        }
        let occasion = format!("{} had not been told", only_to.join(", "));
        for trouble in self.troubles(policy).into_iter().filter(|trouble| silences.of(&trouble.labels).is_none()) {
            effects
                .decisions
                .push(Decision { only_to: only_to.clone(), ..trouble.tell_again(at(now, policy), &occasion) });
        }
    }

    /// Ends a policy's troubles for the receivers that an edit has taken from it, which would never hear of their end.
    pub(super) fn take_leave(&self, now: Time, policy: Policy, before: &PolicySet, effects: &mut Effects) {
        let Some((silences, old)) = self.silences(policy).zip(before.find(policy.kind, &policy.common.name)) else {
            return;
        };
        let event = EventKind::of_trouble_ending(policy.kind);
        // Under a new name, a receiver still has the same incidents, and they must stay open. So must those that a
        // newcomer is told of at the same place, since their end could arrive after that.
        let newcomers = self.newcomers(policy, old, before);
        let takes_over = |new: &Receiver| new.takes(event) || newcomers.contains(&new.name);
        let stays = |old: &Receiver| {
            let mut present = policy.common.notify.iter().filter_map(|name| self.policies.receiver(name));
            present.any(|new| new.name == old.name || (new.has_same_destination(old) && takes_over(new)))
        };
        let receivers = old.common.notify.iter().filter_map(|name| before.receiver(name));
        let leaving = receivers.filter(|receiver| receiver.is_greeted_with(event) && !stays(receiver));
        let only_to: Vec<Name> = leaving.map(|receiver| receiver.name.clone()).collect();
        if only_to.is_empty() {
            return;
        }
        let reason = format!("the {} no longer notifies {}; its trouble is not over", policy.kind, only_to.join(", "));
        for Trouble { labels, .. } in self.troubles(policy).iter().filter(|own| !silences.untold.contains(&own.labels))
        {
            let subject = Subject { time: now, kind: policy.kind, name: &policy.common.name, labels };
            let decision = subject.decides(event, Detail::Gone { cause: Departure::Edited }, reason.clone());
            effects.decisions.push(Decision { only_to: only_to.clone(), ..decision });
        }
    }
}

fn at<'a>(now: Time, policy: Policy<'a>) -> PolicyAt<'a> {
    PolicyAt { now, kind: policy.kind, name: &policy.common.name }
}

impl Stream {
    pub(super) fn control(&mut self, now: Time, Control { kind, name, verb, terms }: &Control, effects: &mut Effects) {
        let policies = self.state.policies.clone();
        let Some(policy) = policies.find(*kind, name).filter(|policy| policy.common.stream == self.name) else {
            return;
        };
        let first = effects.decisions.len();
        match (kind, *verb) {
            (Kind::Target, Verb::Pause | Verb::Set(_) | Verb::Resume(_)) => {
                let (Snapshot { rules, targets, .. }, target) = (&mut self.state, &policies.targets[policy.index]);
                let state = Arc::make_mut(&mut targets[policy.index]);
                state.control(now, &policies, target, (*verb, terms), rules, effects);
                self.note_decisions(now, &effects.decisions[first..]);
            }
            (_, Verb::Silence) => {
                let silences = self.state.silences_mut(policy);
                effects.decisions.extend(silences.map(|silences| silences.begin(at(now, policy), terms)));
            }
            (_, Verb::Unsilence) => {
                let Some(silences) = self.state.silences_mut(policy) else { return };
                let ended = silences.take(|own| terms.covers(&own.labels));
                self.state.announce_end(now, policy, &ended, Some(terms), first, effects);
            }
            (_, Verb::Pause | Verb::Set(_) | Verb::Resume(_)) => {}
        }
    }
}
