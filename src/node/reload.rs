//! How the streams get from one set of policies to the next, which cannot fail. First every stream of the old set
//! releases the state that another may need. Then every stream of either set loads the next.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::loaded::Loaded;
use crate::decision::Effects;
use crate::engine::{Carried, RemovedTargets, Stream};
use crate::metrics::Name;
use crate::policy::PolicySet;
use crate::time::Time;

/// The streams share it, and leave state for each other in it. Each gives before it takes, so none waits for ever.
#[derive(Debug)]
pub struct Reload {
    pub next: Arc<Loaded>,
    /// None for a first load that follows no other set.
    pub(super) before: Option<Before>,
    time: Time,
    /// The streams that may get state from elsewhere. The others wait for nobody.
    receiving: BTreeSet<Name>,
    gathering: Mutex<Gathering>,
    gathered: OnceLock<Carried>,
    nothing: Carried,
}

/// The set that another takes the place of.
#[derive(Clone, Debug)]
pub(super) enum Before {
    Whole(Arc<PolicySet>),
    /// From the history, as after a crash in the middle of a reload. It lacks the URLs that a farewell would need.
    Redacted(Arc<PolicySet>),
}

impl Before {
    pub fn policies(&self) -> &Arc<PolicySet> {
        let (Before::Whole(policies) | Before::Redacted(policies)) = self;
        policies
    }
}

#[derive(Debug)]
struct Gathering {
    carried: Carried,
    /// The streams that have yet to release their part.
    awaited: BTreeSet<Name>,
}

impl Reload {
    /// Starts the streams from what is `carried` over a restart.
    pub(super) fn first(now: Time, next: Arc<Loaded>, carried: Carried) -> Reload {
        let receiving = next.routes.streams.iter().cloned().collect();
        Reload::new(now, next, receiving, Gathering { carried, awaited: BTreeSet::new() })
    }

    /// A target of the next set may take the place of one that was `removed` earlier.
    pub(super) fn between(now: Time, old: &Loaded, next: Arc<Loaded>, removed: RemovedTargets) -> Reload {
        let releases = |stream: &&Name| old.policies.has_departures(stream, &next.policies);
        let receives = |stream: &&Name| !old.has_stream(stream) || old.policies.has_arrivals(stream, &next.policies);
        let awaited = old.routes.streams.iter().filter(releases).cloned().collect();
        let receiving = next.routes.streams.iter().filter(receives).cloned().collect();
        let carried = Carried { removed, ..Carried::default() };
        let reload = Reload::new(now, next, receiving, Gathering { carried, awaited });
        Reload { before: Some(Before::Whole(old.policies.clone())), ..reload }
    }

    fn new(time: Time, next: Arc<Loaded>, receiving: BTreeSet<Name>, mut gathering: Gathering) -> Reload {
        let gathered = OnceLock::new();
        gathering.finish_into(&gathered);
        let gathering = Mutex::new(gathering);
        Reload { next, before: None, time, receiving, gathering, gathered, nothing: Carried::default() }
    }

    /// The first step. Gives the targets that the stream has put aside.
    pub(super) fn release(&self, stream: &mut Stream) -> RemovedTargets {
        let gathering = || self.gathering.lock().unwrap_or_else(PoisonError::into_inner);
        if !gathering().awaited.contains(&stream.name) {
            return RemovedTargets::default();
        }
        let released = stream.release(self.time, &self.next.policies);
        let removed = released.removed.clone();
        let mut gathering = gathering();
        gathering.carried.add(released);
        gathering.awaited.remove(&stream.name);
        gathering.finish_into(&self.gathered);
        removed
    }

    /// Whether a stream can take the second step without waiting for another.
    pub fn is_ready_for(&self, stream: &str) -> bool {
        !self.receiving.contains(stream) || self.gathered.get().is_some()
    }

    /// What a stream that has just started has to tell, as its policies may bring troubles with them.
    pub(super) fn introduce(&self, now: Time, stream: &Stream) -> Effects {
        let mut effects = Effects::default();
        if let Some(Before::Whole(before)) = &self.before {
            stream.take_leave(now, before, &mut effects);
        }
        if let Some(before) = &self.before {
            stream.greet_with_troubles(now, before.policies(), &mut effects);
        }
        effects
    }

    /// What a stream loads the next set with. This blocks until it [is ready](Reload::is_ready_for).
    pub(super) fn carried_to(&self, stream: &str) -> &Carried {
        if self.receiving.contains(stream) { self.gathered.wait() } else { &self.nothing }
    }
}

impl Gathering {
    fn finish_into(&mut self, gathered: &OnceLock<Carried>) {
        if self.awaited.is_empty() {
            gathered.get_or_init(|| std::mem::take(&mut self.carried));
        }
    }
}
