//! A stream's part in `pause`, `set` and `silence`.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Snapshot, States, Stream};
use crate::control::{Control, Terms, Verb};
use crate::decision::Effects;
use crate::metrics::{Labels, Name};
use crate::policy::{Kind, Policy};
use crate::rules::{Silenced, Silences, Trouble};
use crate::time::Time;

impl States {
    pub(super) fn silences(&self, Policy { kind, common, .. }: Policy) -> &[Terms] {
        let silences = match kind {
            Kind::Watchdog => self.watchdogs.get(&common.name).map(|state| &state.silences),
            Kind::Alert => self.alerts.get(&common.name).map(|state| &state.silences),
            Kind::Rule | Kind::Target | Kind::Pool | Kind::Share => None,
        };
        silences.map_or(&[], |silences| &silences.list)
    }

    pub fn set_silences(&mut self, kind: Kind, name: Name, list: Vec<Terms>) {
        match kind {
            Kind::Watchdog => Arc::make_mut(self.watchdogs.entry(name).or_default()).silences.list = list,
            Kind::Alert => Arc::make_mut(self.alerts.entry(name).or_default()).silences.list = list,
            Kind::Rule | Kind::Target | Kind::Pool | Kind::Share => {}
        }
    }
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
        if let Some(silences) = self.silences_mut(policy) {
            effects.decisions.extend(silences.announce_end(silenced(now, policy), ended, by_hand, troubles));
        }
    }

    /// Takes the silences that the leader has. One that has run out is over here too, whatever the leader last wrote.
    pub(super) fn follow_silences(&mut self, now: Time, policy: Policy, theirs: &[Terms], effects: &mut Effects) {
        if self.silences(policy).is_none_or(|own| own.list == theirs) {
            return;
        }
        let Some(own) = self.silences_mut(policy) else { return };
        let lasting: Vec<Terms> = theirs.iter().filter(|terms| !terms.is_over(now)).cloned().collect();
        let ended = own.take(|terms| lasting.iter().all(|other| other.labels != terms.labels));
        own.list = lasting;
        self.announce_end(now, policy, &ended, None, effects.decisions.len(), effects);
    }
}

fn silenced<'a>(now: Time, policy: Policy<'a>) -> Silenced<'a> {
    Silenced { now, kind: policy.kind, name: &policy.common.name }
}

impl Stream {
    pub(super) fn control(&mut self, now: Time, Control { kind, name, verb, terms }: &Control, effects: &mut Effects) {
        let policies = self.state.policies.clone();
        let Some(policy) = policies.find(*kind, name).filter(|policy| policy.common.stream == self.name) else {
            return;
        };
        let first = effects.decisions.len();
        match (kind, *verb) {
            (Kind::Target, Verb::Pause | Verb::Set(_) | Verb::Resume) => {
                let (Snapshot { rules, targets, .. }, target) = (&mut self.state, &policies.targets[policy.index]);
                let state = Arc::make_mut(&mut targets[policy.index]);
                state.control(now, &policies, target, (*verb, terms), rules, effects);
                self.note_decisions(now, &effects.decisions[first..]);
            }
            (_, Verb::Silence) => {
                let silences = self.state.silences_mut(policy);
                effects.decisions.extend(silences.map(|silences| silences.begin(silenced(now, policy), terms)));
            }
            (_, Verb::Unsilence) => {
                let Some(silences) = self.state.silences_mut(policy) else { return };
                let ended = silences.take(|own| terms.covers(&own.labels));
                self.state.announce_end(now, policy, &ended, Some(terms), first, effects);
            }
            (_, Verb::Pause | Verb::Set(_) | Verb::Resume) => {}
        }
    }
}
