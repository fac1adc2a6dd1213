//! Joins the streams and the desk, for `run`, `replay` and `test` alike: it plans reloads, passes the desk's events on,
//! sizes pools, and keeps the state of removed targets.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::command::Intake;
use super::loaded::Loaded;
use super::reload::Reload;
use crate::admission::{Activity, Desk, DeskEffects, Event, PoolSize};
use crate::engine::{Carried, RemovedTargets};
use crate::metrics::Name;
use crate::policy::{Kind, Workload};
use crate::time::Time;

pub(super) struct Coordinator {
    pub loaded: Arc<Loaded>,
    pub desk: Desk,
    pub removed: RemovedTargets,
    /// By target.
    sizes: BTreeMap<Name, Vec<PoolSize>>,
    /// For the streams, each by its position.
    outgoing: Vec<(usize, Intake)>,
}

impl Coordinator {
    /// Also gives the load that starts the streams, from what is `carried` over a restart.
    pub fn start(now: Time, loaded: Arc<Loaded>, desk: Desk, carried: Carried) -> (Coordinator, Reload) {
        let (removed, sizes, outgoing) = Default::default();
        let mut coordinator = Coordinator { loaded: loaded.clone(), desk, removed, sizes, outgoing };
        coordinator.keep_removed(carried.removed.clone());
        coordinator.share_activity(now);
        (coordinator, Reload::first(now, loaded, carried))
    }

    /// Takes up a new set, and gives the streams' part of that.
    pub fn reload(&mut self, now: Time, next: Arc<Loaded>) -> Reload {
        let old = std::mem::replace(&mut self.loaded, next.clone());
        for (position, stream) in next.routes.streams.iter().enumerate() {
            if next.hears(stream) != old.hears(stream) {
                let activity = if next.hears(stream) { self.desk.all_activity(now) } else { Activity::default() };
                self.outgoing.push((position, Intake::Activity(activity.into())));
            }
        }
        self.desk.load(now, next.policies.clone());
        let removed = std::mem::take(&mut self.removed);
        self.keep_removed(removed.clone());
        Reload::between(now, &old, next, removed)
    }

    /// Keeps those that the set lacks, and gives their names.
    pub fn keep_removed(&mut self, RemovedTargets(mut targets): RemovedTargets) -> Vec<Name> {
        targets.retain(|name, _| self.loaded.policies.find(Kind::Target, name).is_none());
        let names = targets.keys().cloned().collect();
        self.removed.0.extend(targets);
        names
    }

    /// Once every stream has the new set. Until then a pool keeps its size, which a new target may be about to take
    /// over. Returns the removed targets whose state this changes.
    pub fn finish_reload(&mut self, now: Time) -> Vec<Name> {
        let policies = &self.loaded.policies;
        self.sizes.retain(|name, _| {
            let target = policies.find(Kind::Target, name).map(|target| &policies.targets[target.index]);
            target.is_some_and(|target| matches!(target.workload, Some(Workload::Pool(_))))
        });
        self.desk.set_sizes(now, self.sizes.values().flatten());

        let mut changed = Vec::new();
        for (name, state) in &mut self.removed.0 {
            if state.rules.iter().any(|rule| policies.has_voter(rule)) {
                Arc::make_mut(state).forget_rules_taken(policies);
                changed.push(name.clone());
            }
        }
        changed
    }

    /// Takes the sizes that the targets of a stream give to pools.
    pub fn size_pools(&mut self, now: Time, by_target: Vec<(Name, Vec<PoolSize>)>) {
        if by_target.iter().any(|(target, sizes)| self.sizes.get(target) != Some(sizes)) {
            self.sizes.extend(by_target);
            self.desk.set_sizes(now, self.sizes.values().flatten());
        }
    }

    fn hearing(&self) -> impl Iterator<Item = usize> {
        self.loaded.routes.hears_activity.iter().enumerate().filter(|(_, hears)| **hears).map(|(position, _)| position)
    }

    /// Replaces what the streams know of providers.
    pub fn share_activity(&mut self, now: Time) {
        let copies = self.hearing().map(|stream| (stream, Intake::Activity(self.desk.all_activity(now).into())));
        let copies: Vec<_> = copies.collect();
        self.outgoing.extend(copies);
    }

    /// What the streams are to be told, and the rest of what the desk has done.
    pub fn take_effects(&mut self) -> (Vec<(usize, Intake)>, DeskEffects) {
        let mut effects = self.desk.take_effects();
        let mut outgoing = std::mem::take(&mut self.outgoing);
        if !effects.events.is_empty() {
            let events: Arc<[Event]> = std::mem::take(&mut effects.events).into();
            outgoing.extend(self.hearing().map(|stream| (stream, Intake::Events(events.clone()))));
        }
        if !effects.samples.is_empty() {
            let shares = self.loaded.routes.split(std::mem::take(&mut effects.samples)).into_iter().enumerate();
            let shares = shares.filter(|(_, share)| !share.is_empty());
            outgoing.extend(shares.map(|(stream, share)| (stream, Intake::Samples(share))));
        }
        (outgoing, effects)
    }
}
