//! The one engine behind `run`, `replay` and `test`. Time is an argument and effects are returned, so the same input
//! gives the same decisions.
//!
//! The host runs each [`Stream`] on a thread of its own. [`Engine`] runs the same streams one after another.

mod routes;
mod schedule;
mod snapshot;
mod stream;

use std::sync::Arc;

pub use routes::{Route, Routes};
pub use snapshot::{Carried, Counters, Snapshot, States};
pub use stream::{Budgets, Input, Setting, Stream};

use crate::admission::{Activity, Event};
use crate::metrics::Sample;
use crate::policy::PolicySet;
use crate::readings::Fetched;
use crate::rules::Effects;
use crate::time::Time;

pub struct Engine {
    policies: Arc<PolicySet>,
    routes: Routes,
    /// In the order of the routes.
    streams: Vec<Stream>,
    activity: Activity,
    setting: Setting,
    budgets: Budgets,
    unread: u64,
}

impl Engine {
    /// Collection begins at `now`.
    pub fn new(now: Time, policies: Arc<PolicySet>, setting: Setting, budgets: Budgets) -> Engine {
        let routes = Routes::new(&policies);
        let start = |name| Stream::new(now, name, policies.clone(), setting.clone(), budgets, &Carried::default());
        let streams = routes.streams.iter().cloned().map(start).collect();
        let mut activity = Activity::default();
        activity.keep_for(policies.activity_window());
        Engine { policies, routes, streams, activity, setting, budgets, unread: 0 }
    }

    pub fn next_tick(&self) -> Time {
        self.streams.iter().map(Stream::next_tick).min().unwrap_or(Time::MAX)
    }

    /// Hands an input to every stream.
    pub fn broadcast(&mut self, now: Time, input: &Input) -> Effects {
        let mut effects = Effects::default();
        self.streams.iter_mut().for_each(|stream| effects.append(stream.handle(now, input)));
        effects.decisions.sort_by_key(|decision| decision.time);
        effects
    }

    /// Runs the ticks up to `now`. Call it before each input with a later time.
    pub fn tick(&mut self, now: Time) -> Effects {
        self.activity.sweep(now);
        self.broadcast(now, &Input::Tick)
    }

    pub fn sample(&mut self, now: Time, sample: &Sample) {
        let readers = self.routes.readers(&sample.metric);
        self.unread += u64::from(readers.is_empty());
        readers
            .iter()
            .for_each(|&stream| drop(self.streams[stream].handle(now, &Input::Samples(std::slice::from_ref(sample)))));
    }

    pub fn fetched(&mut self, now: Time, fetched: Fetched) {
        for (stream, share) in self.routes.split_fetched(fetched) {
            self.streams[stream].handle(now, &Input::Fetched(&share));
        }
    }

    pub fn event(&mut self, now: Time, event: &Event) {
        self.activity.apply(event);
        for (stream, _) in self.streams.iter_mut().zip(&self.routes.hears_activity).filter(|(_, hears)| **hears) {
            stream.handle(now, &Input::Events(std::slice::from_ref(event)));
        }
    }

    pub fn reload(&mut self, now: Time, policies: Arc<PolicySet>) -> Effects {
        let mut carried = Carried::default();
        self.streams.iter_mut().for_each(|stream| carried.add(stream.release(&policies)));
        let effects = self.broadcast(now, &Input::Reload(policies.clone(), &carried));
        self.routes = Routes::new(&policies);
        self.activity.keep_for(policies.activity_window());
        let mut old = std::mem::take(&mut self.streams);
        for name in &self.routes.streams {
            let mut stream = match old.iter().position(|stream| stream.name == *name) {
                Some(position) => old.swap_remove(position),
                None => Stream::new(now, name.clone(), policies.clone(), self.setting.clone(), self.budgets, &carried),
            };
            stream.learn(self.activity.clone());
            self.streams.push(stream);
        }
        self.policies = policies;
        effects
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot =
            Snapshot::merge(&self.policies, self.streams.iter().map(|stream| (&stream.name, stream.snapshot())));
        (snapshot.counters.drops.unread, snapshot.counters.drops.ttl) = (self.unread, self.activity.expired);
        snapshot
    }
}
