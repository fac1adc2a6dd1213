//! Joins the streams and the desk, for `run`, `replay` and `test` alike: it plans reloads, passes the desk's events on,
//! sizes pools, and keeps the state of removed targets.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::command::Intake;
use crate::admission::{Activity, Desk, DeskEffects, Event, PoolSize};
use crate::engine::{Carried, RemovedTargets, Routes};
use crate::metrics::Name;
use crate::policy::{Kind, PolicySet, Workload};
use crate::time::Time;

/// A set of policies, with the routes into its streams.
#[derive(Debug)]
pub struct Loaded {
    pub policies: Arc<PolicySet>,
    pub routes: Routes,
}

impl Loaded {
    pub fn new(policies: Arc<PolicySet>) -> Arc<Loaded> {
        Arc::new(Loaded { routes: Routes::new(&policies), policies })
    }

    /// The position of a policy's stream.
    pub fn stream_of(&self, kind: Kind, name: &str) -> Option<usize> {
        self.routes.streams.binary_search(&self.policies.find(kind, name)?.common.stream).ok()
    }

    /// Whether a stream reads built-in metrics.
    fn hears(&self, stream: &Name) -> bool {
        self.routes.streams.binary_search(stream).is_ok_and(|position| self.routes.hears_activity[position])
    }
}

/// How the streams get from one set to the next, which cannot fail. First those that are `releasing` give up state.
/// Then every stream of either set loads the next, those that are `receiving` with all that was given up.
#[derive(Debug)]
pub struct Reload {
    pub next: Arc<Loaded>,
    pub releasing: BTreeSet<Name>,
    pub receiving: BTreeSet<Name>,
}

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
    pub fn start(now: Time, loaded: Arc<Loaded>, desk: Desk, carried: &Carried) -> (Coordinator, Reload) {
        let (sizes, outgoing) = Default::default();
        let mut coordinator =
            Coordinator { loaded: loaded.clone(), desk, removed: carried.removed.clone(), sizes, outgoing };
        coordinator.forget_returned();
        coordinator.share_activity(now);
        let receiving = loaded.routes.streams.iter().cloned().collect();
        (coordinator, Reload { next: loaded, releasing: BTreeSet::new(), receiving })
    }

    /// Takes up a new set. Gives the streams' part of that, and what those that are receiving get besides.
    pub fn reload(&mut self, now: Time, next: Arc<Loaded>) -> (Reload, Carried) {
        let old = std::mem::replace(&mut self.loaded, next.clone());
        let releases = |stream: &&Name| old.policies.leaving(stream, &next.policies).next().is_some();
        let is_new = |stream: &Name| old.routes.streams.binary_search(stream).is_err();
        let receives = |stream: &&Name| is_new(stream) || old.policies.has_arrivals(stream, &next.policies);
        let releasing = old.routes.streams.iter().filter(releases).cloned().collect();
        let receiving = next.routes.streams.iter().filter(receives).cloned().collect();

        for (position, stream) in next.routes.streams.iter().enumerate() {
            if next.hears(stream) != old.hears(stream) {
                let activity = if next.hears(stream) { self.desk.all_activity(now) } else { Activity::default() };
                self.outgoing.push((position, Intake::Activity(activity.into())));
            }
        }
        self.desk.load(now, next.policies.clone());
        let carried = Carried { removed: self.removed.clone(), ..Carried::default() };
        self.forget_returned();
        (Reload { next, releasing, receiving }, carried)
    }

    fn forget_returned(&mut self) {
        self.removed.0.retain(|name, _| self.loaded.policies.find(Kind::Target, name).is_none());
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

        // A rule that votes elsewhere now must not lead a later target to a state that is out of date.
        let votes = |name: &Name| {
            policies.find(Kind::Rule, name).is_some_and(|rule| policies.rules[rule.index].target.is_some())
        };
        let mut changed = Vec::new();
        for (name, state) in self.removed.0.iter_mut().filter(|(_, state)| state.rules.iter().any(votes)) {
            Arc::make_mut(state).rules.retain(|rule| !votes(rule));
            changed.push(name.clone());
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
