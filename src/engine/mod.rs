//! The one engine behind `run` and `replay`. Time is an argument and effects are returned, so the same input gives the
//! same decisions.

mod reload;
mod schedule;

use std::collections::BTreeSet;
use std::sync::Arc;

use self::schedule::Schedule;
use crate::admission::Event;
use crate::metrics::{Name, Sample};
use crate::policy::PolicySet;
use crate::readings::{Drops, Fetched, Frame, Memo, Store};
use crate::rules::{Effects, Observe, RuleState, TargetState};
use crate::time::{Duration, Time};

pub enum Input<'a> {
    /// Time has passed: runs the ticks that are due.
    Tick,
    Samples(&'a [Sample]),
    Events(&'a [Event]),
    Fetched(&'a Fetched),
    Reload(Arc<PolicySet>),
}

pub enum Setting {
    Live,
    /// There are no sources, and capacities follow their own decisions.
    Replay {
        /// No tick comes before this.
        from: Time,
        /// The metrics that the data holds.
        recorded: BTreeSet<Name>,
    },
}

pub struct Engine {
    state: Snapshot,
    store: Store,
    schedule: Schedule,
    setting: Setting,
    /// By target.
    observe: Vec<Observe>,
}

/// How all policies stand. A copy is cheap, and shares each policy's state until the engine next changes it.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub policies: Arc<PolicySet>,
    /// In the order of the policies.
    pub rules: Vec<Arc<RuleState>>,
    pub targets: Vec<Arc<TargetState>>,
    pub counters: Counters,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counters {
    pub ticks: u64,
    pub ticks_missed: u64,
    pub script_failures: u64,
    pub series: usize,
    pub drops: Drops,
}

impl Engine {
    /// Collection begins at `now`.
    pub fn new(now: Time, policies: Arc<PolicySet>, setting: Setting) -> Engine {
        let first = match setting {
            Setting::Live => now,
            Setting::Replay { from, .. } => from,
        };
        let state = Snapshot {
            policies: policies.clone(),
            rules: Vec::new(),
            targets: Vec::new(),
            counters: Counters::default(),
        };
        let mut engine = Engine {
            state,
            store: Store::default(),
            schedule: Schedule::starting(first),
            setting,
            observe: Vec::new(),
        };
        engine.load(now, policies);
        engine
    }

    /// When [`Input::Tick`] next has something to do.
    pub fn next_tick(&self) -> Time {
        self.schedule.next()
    }

    /// Takes one input. A tick sees all that came at or before its time, and nothing that came later.
    pub fn handle(&mut self, now: Time, input: Input) -> Effects {
        let mut effects = Effects::default();
        let until = if matches!(input, Input::Tick) { now } else { now - Duration::MICROSECOND };
        let (ticks, missed) = self.schedule.advance(until);
        self.state.counters.ticks_missed += missed;
        ticks.into_iter().for_each(|tick| self.tick(tick, &mut effects));
        match input {
            Input::Tick => {}
            Input::Samples(samples) => self.store.push(now, samples),
            Input::Events(events) => events.iter().for_each(|event| self.store.report(event)),
            Input::Fetched(fetched) => self.store.fetched(now, &self.state.policies, fetched),
            Input::Reload(policies) => self.load(now, policies),
        }
        (self.state.counters.series, self.state.counters.drops) = (self.store.series_count(), self.store.drops);
        effects
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.state
    }

    fn tick(&mut self, now: Time, effects: &mut Effects) {
        let Snapshot { policies, rules, targets, counters } = &mut self.state;
        let memo = Memo::new(policies);
        self.store.tick(now, policies, &memo);
        let frame = Frame::new(now, policies, &self.store, &memo);
        let first = effects.decisions.len();
        for (rule, state) in policies.rules.iter().zip(rules.iter_mut()) {
            if rule.target.is_none() && now.is_multiple_of(rule.common.every) {
                Arc::make_mut(state).tick(&frame, rule, effects);
            }
        }
        for ((target, state), &observe) in policies.targets.iter().zip(targets).zip(&self.observe) {
            if target.ticks.iter().any(|&every| now.is_multiple_of(every)) {
                Arc::make_mut(state).tick(&frame, target, observe, rules, effects);
            }
        }
        // The order in which series first appeared must not show.
        effects.decisions[first..].sort_by(|a, b| (a.kind, &a.name, &a.labels).cmp(&(b.kind, &b.name, &b.labels)));
        counters.ticks += 1;
        counters.script_failures += memo.script_failures.get();
    }
}
