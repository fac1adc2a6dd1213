//! One stream: its own samples, budgets, ticks and policies. It shares nothing with the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::failures::ToldFailures;
use super::schedule::Schedule;
use super::{Carried, Counters, Lead, Snapshot};
use crate::admission::{Activity, Event, PoolSize};
use crate::control::{Control, Forgetting};
use crate::decision::{Decision, Detail, Effects};
use crate::metrics::{Labels, Name, Sample};
use crate::policy::{Alert, EventKind, Kind, Policy, PolicySet, Reader, Target, Watchdog, Workload};
use crate::readings::{Fetched, Forecasts, Memo, Roster, SampleStore, TickView, WindowKey, WindowPiece};
use crate::rules::{Observe, ObservedSize, TargetState};
use crate::time::{Duration, Jump, Time};

pub enum Input<'a> {
    /// Time has passed: runs the ticks that are due.
    Tick,
    Samples(&'a [Sample]),
    /// Samples of these metrics were dropped on the way.
    Lost(&'a [Name]),
    /// The host took in nothing from one time to another.
    StoodStill(Time, Time),
    Events(&'a [Event]),
    Fetched(&'a Fetched),
    /// What a workload really has.
    Observed {
        target: &'a str,
        labels: &'a Labels,
        observed_size: &'a ObservedSize,
    },
    Control(&'a Control),
    Forget(&'a Forgetting),
    /// The targets, the silences and some forecasts as another replica has them.
    Follow(&'a Lead),
    /// The clock was set, by too little to [spoil the samples](Jump::is_large).
    Jump(Jump),
    /// A new set, with the state of the policies that come from elsewhere.
    Reload(Arc<PolicySet>, &'a Carried),
}

#[derive(Clone, Debug)]
pub enum Setting {
    Live,
    /// There are no sources, and capacities follow their own decisions.
    Replay {
        /// Before this, ticks only compute the defined metrics.
        from: Time,
        /// The metrics that the data holds.
        recorded: Arc<BTreeSet<Name>>,
        /// If nothing is of interest but the capacity of some targets: their positions. No other policy then runs, and
        /// their moves come without reasons.
        only_targets: Option<BTreeSet<usize>>,
    },
}

impl Setting {
    fn runs(&self, policies: &PolicySet, policy: Policy) -> bool {
        let Setting::Replay { only_targets: Some(targets), .. } = self else { return true };
        match policy.kind {
            Kind::Target => targets.contains(&policy.index),
            Kind::Rule => policies.rules[policy.index].target.is_some_and(|target| targets.contains(&target)),
            Kind::Watchdog | Kind::Alert | Kind::Pool | Kind::Share => false,
        }
    }
}

/// What each stream may use.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Budgets {
    /// The most series that a stream keeps
    #[arg(long = "stream-series", env = "TRIMTAB_STREAM_SERIES", value_name = "COUNT", default_value_t = Budgets::default().series)]
    pub series: usize,
    /// About how long a stream's scripts may run in one tick
    #[arg(long = "stream-script-time", env = "TRIMTAB_STREAM_SCRIPT_TIME", value_name = "DURATION", default_value_t = Budgets::default().script_time)]
    pub script_time: Duration,
}

impl Default for Budgets {
    fn default() -> Budgets {
        Budgets { series: 2_000_000, script_time: Duration::seconds(2) }
    }
}

pub struct Stream {
    pub name: Name,
    /// While another replica leads, targets change nothing.
    pub is_standby: bool,
    pub(super) state: Snapshot,
    /// The policies that tick here, each with its position.
    own: Vec<(Kind, usize)>,
    pub(super) store: SampleStore,
    schedule: Schedule,
    setting: Setting,
    budgets: Budgets,
    /// By the position of each of its targets.
    observe: BTreeMap<usize, Observe>,
    failures: ToldFailures,
}

impl Stream {
    /// Collection begins at `now`.
    pub fn new(
        now: Time,
        name: Name,
        policies: Arc<PolicySet>,
        setting: Setting,
        budgets: Budgets,
        carried: &Carried,
    ) -> Stream {
        let first = match setting {
            Setting::Live => carried.ticked.map_or(now, |ticked| now.max(ticked + Duration::MICROSECOND)),
            Setting::Replay { from, .. } => from.min(now),
        };
        let store = SampleStore::new(budgets.series, matches!(setting, Setting::Live));
        let (state, schedule) = (Snapshot::without_states(policies.clone()), Schedule::starting(first));
        let mut stream = Stream {
            name,
            is_standby: false,
            state,
            own: Vec::new(),
            store,
            schedule,
            setting,
            budgets,
            observe: BTreeMap::new(),
            failures: ToldFailures::default(),
        };
        stream.load(now, policies, carried, &mut Effects::default());
        stream.store.restore_windows(now, &stream.state.policies, &stream.name, &carried.windows, carried.ticked);
        stream
    }

    /// When [`Input::Tick`] next has something to do.
    pub fn next_tick(&self) -> Time {
        self.schedule.next()
    }

    /// Takes one input. A tick sees all that came at or before its time, and nothing that came later.
    pub fn handle(&mut self, now: Time, input: &Input) -> Effects {
        let omits_reasons = matches!(self.setting, Setting::Replay { only_targets: Some(_), .. });
        let mut effects = Effects { omits_reasons, ..Effects::default() };
        let until = if let Input::Tick = input { now } else { now - Duration::MICROSECOND };
        let (ticks, missed) = self.schedule.advance(until);
        self.state.counters.ticks_missed += missed;
        for tick in ticks {
            self.tick(tick, until - tick, &mut effects);
        }
        match *input {
            Input::Tick => {}
            Input::Samples(samples) => self.store.push(now, samples),
            Input::Lost(metrics) => self.store.lose(now, metrics),
            Input::StoodStill(from, to) => self.store.stood_still(from, to),
            Input::Events(events) => {
                for event in events {
                    self.store.report(event);
                }
            }
            Input::Fetched(fetched) => self.store.fetched(now, fetched),
            Input::Observed { target, labels, observed_size } => self.observe_size(target, labels, observed_size),
            Input::Control(control) => self.control(now, control, &mut effects),
            Input::Forget(order) => self.forget(now, order, &mut effects),
            Input::Follow(lead) => self.follow(now, lead, &mut effects),
            Input::Jump(jump) => self.jump(jump),
            Input::Reload(ref policies, carried) => {
                let before = self.state.policies.clone();
                self.load(now, policies.clone(), carried, &mut effects);
                self.greet(now, &before, &mut effects);
            }
        }
        self.state.counters.series = self.store.series_count();
        self.state.counters.drops = self.store.drops;
        effects
    }

    fn observe_size(&mut self, target: &str, labels: &Labels, size: &ObservedSize) {
        // A target without `by` has its one capacity before its first tick.
        let is_known = |target: &&mut TargetState| labels.is_empty() || target.capacities.contains_key(labels);
        if let Some(target) = self.target(target).filter(is_known)
            && target.workload == Some(size.workload)
        {
            target.capacities.entry(labels.clone()).or_default().observed_size = Some(size.clone());
        }
    }

    /// The positions of its targets.
    fn own_targets(&self) -> Vec<usize> {
        self.own.iter().filter(|(kind, _)| *kind == Kind::Target).map(|&(_, index)| index).collect()
    }

    fn follow(&mut self, now: Time, lead: &Lead, effects: &mut Effects) {
        let policies = self.state.policies.clone();
        for policy in policies.in_stream(&self.name) {
            self.state.follow_silences(now, policy, lead, effects);
        }
        self.store.take_forecasts(&policies, &lead.forecasts);
        for index in self.own_targets() {
            let Snapshot { policies, rules, targets, .. } = &mut self.state;
            let target = &policies.targets[index];
            if let Some(theirs) = lead.targets.get(&target.common.name) {
                Arc::make_mut(&mut targets[index]).follow(now, policies, target, TargetState::clone(theirs), rules);
            }
        }
    }

    fn jump(&mut self, jump: Jump) {
        for &(kind, index) in &self.own {
            match kind {
                Kind::Target => Arc::make_mut(&mut self.state.targets[index]).jump(jump),
                Kind::Watchdog => Arc::make_mut(&mut self.state.watchdogs[index]).jump(jump),
                Kind::Alert => Arc::make_mut(&mut self.state.alerts[index]).jump(jump),
                Kind::Rule | Kind::Pool | Kind::Share => {}
            }
        }
        if jump.from < jump.to {
            self.store.stood_still(jump.from, jump.to);
        }
    }

    /// A new receiver need not wait for its target's next tick, or for the next trouble. A former one is left with none.
    fn greet(&mut self, now: Time, before: &PolicySet, effects: &mut Effects) {
        self.take_leave(now, before, effects);
        self.greet_with_troubles(now, before, effects);
        if self.is_standby {
            return;
        }
        for index in self.own_targets() {
            let Snapshot { policies, targets, .. } = &mut self.state;
            Arc::make_mut(&mut targets[index]).greet(now, policies, &policies.targets[index], effects);
        }
    }

    /// Of the receivers that its policies have lost since an earlier set.
    pub fn take_leave(&self, now: Time, before: &PolicySet, effects: &mut Effects) {
        for policy in self.state.policies.in_stream(&self.name) {
            self.state.take_leave(now, policy, before, effects);
        }
    }

    /// The receivers that its policies have gained since an earlier set.
    pub fn greet_with_troubles(&self, now: Time, before: &PolicySet, effects: &mut Effects) {
        for policy in self.state.policies.in_stream(&self.name) {
            self.state.greet_with_troubles(now, policy, before, effects);
        }
    }

    /// The sizes that each of its targets gives to pools.
    pub fn pool_sizes(&self) -> Vec<(Name, Vec<PoolSize>)> {
        let Snapshot { policies, targets, .. } = &self.state;
        let own = self.observe.iter().filter(|(_, observe)| **observe == Observe::Pool);
        let own = own.map(|(&index, _)| (&policies.targets[index], &targets[index]));
        own.map(|(target, state)| (target.common.name.clone(), state.pool_sizes(policies, target))).collect()
    }

    /// The last tick of each interval before `until` still runs.
    pub fn skip_idle_ticks(&mut self, until: Time) {
        if self.store.is_empty()
            && self.state.counters.ticked.is_some_and(|now| until - now > Duration::hours(1) && self.is_idle(now))
        {
            self.state.counters.ticks += self.schedule.skip(until);
        }
    }

    /// Whether, with no series, the next ticks would all be like the last.
    fn is_idle(&self, now: Time) -> bool {
        let Snapshot { policies, rules, targets, watchdogs, alerts, .. } = &self.state;
        policies.in_stream(&self.name).all(|policy| {
            self.state.ticked(policy).is_some()
                && match (policy.kind, policy.index) {
                    (Kind::Rule, index) => rules[index].instances.is_empty(),
                    (Kind::Target, index) => targets[index].is_at_rest(now, &policies.targets[index]),
                    (Kind::Watchdog, index) => watchdogs[index].queues.values().all(|queue| queue.tripped.is_some()),
                    (Kind::Alert, index) => alerts[index].is_at_rest(),
                    (Kind::Pool | Kind::Share, _) => true,
                }
        })
    }

    fn target(&mut self, name: &str) -> Option<&mut TargetState> {
        let target = self.state.policies.find(Kind::Target, name).filter(|target| target.common.stream == self.name)?;
        Some(Arc::make_mut(&mut self.state.targets[target.index]))
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.state
    }

    pub fn roster(&self) -> &Arc<Roster> {
        self.store.roster()
    }

    pub fn renew_roster_if_due(&mut self, now: Time) {
        self.store.renew_roster_if_due(now, &self.state.policies);
    }

    /// The pieces of its windows that are due to be written, and without a piece the keys to delete. They must be stored
    /// together, and after those of earlier calls. A stop makes all of them due.
    pub fn save_windows(&mut self, now: Time, is_stopping: bool) -> Vec<(WindowKey, Option<WindowPiece>)> {
        self.store.save_windows(now, is_stopping)
    }

    pub fn forecasts(&self) -> &Forecasts {
        self.store.forecasts()
    }

    pub fn samples(&self) -> &SampleStore {
        &self.store
    }

    /// Replaces what it knows of providers. A stream hears of them only while it reads a built-in metric.
    pub fn learn(&mut self, activity: Activity) {
        self.store.learn(activity);
    }

    fn tick(&mut self, now: Time, lateness: Duration, effects: &mut Effects) {
        let policies = &self.state.policies.clone();
        let memo = Memo::new(self.budgets.script_time);
        self.store.tick(now, policies, &memo);
        if matches!(self.setting, Setting::Replay { from, .. } if now < from) {
            return;
        }
        let view = |reader: Reader| TickView::new(now, policies, &self.store, &memo, reader);
        // After a stall, a policy has only its own latest tick, and not also those of longer intervals just before it.
        let is_due = |every| now.is_multiple_of(every) && lateness < every;
        let (state, first) = (&mut self.state, effects.decisions.len());
        for &(kind, index) in &self.own {
            let own_first = effects.decisions.len();
            match kind {
                Kind::Rule => {
                    let rule = &policies.rules[index];
                    if rule.target.is_none() && is_due(rule.common.every) {
                        state.rules.edit(index).tick(&view((&rule.common).into()), rule, effects);
                    }
                }
                Kind::Target => {
                    let (target, observe) = (&policies.targets[index], self.observe[&index]);
                    if target.ticks.iter().copied().any(is_due) && lateness < target.common.every {
                        let (view, own) = (view((&target.common).into()), Arc::make_mut(&mut state.targets[index]));
                        own.tick(&view, target, observe, self.is_standby, &mut state.rules, effects);
                    }
                }
                Kind::Watchdog => {
                    let watchdog @ Watchdog { common, .. } = &policies.watchdogs[index];
                    if is_due(common.every) {
                        Arc::make_mut(&mut state.watchdogs[index]).tick(&view(common.into()), watchdog, effects);
                        state.mind_silences(now, Policy { kind, index, common }, own_first, effects);
                    }
                }
                Kind::Alert => {
                    let alert @ Alert { common, .. } = &policies.alerts[index];
                    if is_due(common.every) {
                        Arc::make_mut(&mut state.alerts[index]).tick(&view(alert.reader()), alert, effects);
                        state.mind_silences(now, Policy { kind, index, common }, own_first, effects);
                    }
                }
                Kind::Pool | Kind::Share => {}
            }
        }
        self.note_decisions(now, &effects.decisions[first..]);
        // The order in which series first appeared must not show.
        effects.decisions[first..].sort_by(|a, b| (a.kind, &a.name, &a.labels).cmp(&(b.kind, &b.name, &b.labels)));
        if memo.script_failures.get() > 0 {
            effects.script_failures.extend(self.failures.news(now, memo.first_failures.take()));
        }
        let counters = &mut self.state.counters;
        counters.ticks += 1;
        counters.script_failures += memo.script_failures.get();
        counters.over_script_budget += u64::from(memo.is_over_budget());
        counters.ticked = Some(now);
    }

    /// Tells the store of those that bear on how it reads its series.
    pub(super) fn note_decisions(&mut self, now: Time, decisions: &[Decision]) {
        let policies = &self.state.policies;
        for Decision { event, name, labels, detail, .. } in decisions {
            if let (EventKind::Reduce, &Detail::Change { from, to, shadow: false, .. }) = (event, detail)
                && let Some(target) = policies.find(Kind::Target, name)
            {
                self.store.note_reduce(now, policies, target.index, labels, from - to, to);
            }
            if *event == EventKind::Fire {
                self.store.note_fire(policies, name);
            }
        }
    }

    /// Stops the policies that [leave](PolicySet::leaving) under `next`, and hands over their state and samples.
    pub fn release(&mut self, now: Time, next: &PolicySet) -> Carried {
        let policies = self.state.policies.clone();
        let leaving: Vec<_> = policies.leaving(&self.name, next).collect();
        let positions: BTreeSet<_> = leaving.iter().map(|policy| (policy.kind, policy.index)).collect();
        self.own.retain(|position| !positions.contains(position));
        let (moved, removed): (Vec<_>, Vec<_>) =
            leaving.into_iter().partition(|policy| next.find(policy.kind, &policy.common.name).is_some());

        let readings = policies.closure(moved.iter().flat_map(|&policy| policies.read_by(policy)));
        let samples = self.store.copy(readings.into_iter().map(|reading| policies[reading].metric));
        let mut carried = Carried {
            states: self.state.states(moved),
            samples,
            forecasts: self.store.forecasts().clone(),
            ticked: self.state.counters.ticked,
            ..Carried::default()
        };
        for (name, state) in self.state.states(removed).targets {
            carried.removed.add(now, name, state);
        }
        let targets = policies.in_stream(&self.name).filter(|policy| policy.kind == Kind::Target);
        carried.removed.add_ruleless(now, next, &self.state.states(targets));
        carried
    }

    /// State follows kind and name. A new target may take the place of a removed one.
    fn load(&mut self, now: Time, new: Arc<PolicySet>, carried: &Carried, effects: &mut Effects) {
        let old = std::mem::replace(&mut self.state, Snapshot::without_states(new.clone()));
        let mut kept = old.states(old.policies.in_stream(&self.name).filter(|_| !self.own.is_empty()));
        self.state.counters = Counters { ticked: old.counters.ticked.max(carried.ticked), ..old.counters };
        drop(old);
        self.failures = ToldFailures::default();
        kept.end_deleted(now, &new, effects);
        let own: Vec<_> = new.in_stream(&self.name).filter(|&policy| self.setting.runs(&new, policy)).collect();
        kept.pass_on_silences(&new, &own, &carried.states);
        let successions = carried.removed.successions();
        for &policy in &own {
            let name = &policy.common.name;
            let present = kept.targets.get(name).or(carried.states.targets.get(name));
            if policy.kind == Kind::Target
                && let Some(state) = successions.succeed(&new, &new.targets[policy.index], present)
            {
                kept.targets.insert(name.clone(), state);
            }
            self.state.adopt(now, policy, &mut kept, &carried.states);
        }
        self.own = own.iter().map(|policy| (policy.kind, policy.index)).collect();

        self.store.configure(now, &new, &new.needs(own.iter().copied()), &carried.samples);
        let rules = own.iter().filter(|policy| policy.kind == Kind::Rule);
        self.store.forecast_for(&new, rules.map(|rule| rule.index), &carried.forecasts);
        self.store.recall(now, &new, &carried.rosters);
        let targets = new.in_stream(&self.name).filter(|policy| policy.kind == Kind::Target);
        self.observe = targets.map(|target| (target.index, self.observing(&new, &new.targets[target.index]))).collect();
        self.schedule
            .set_intervals(own.iter().map(|policy| policy.common.every).chain(self.store.intervals()).collect());
    }

    fn observing(&self, policies: &PolicySet, target: &Target) -> Observe {
        match &self.setting {
            _ if matches!(target.workload, Some(Workload::Pool(_))) => Observe::Pool,
            Setting::Live if target.workload.is_some() => Observe::Workload,
            Setting::Live => Observe::Always,
            Setting::Replay { recorded, .. } => {
                let is_recorded = policies
                    .inputs(target.current)
                    .iter()
                    .any(|metric| !metric.is_recorded() || recorded.contains(&metric.name));
                if is_recorded { Observe::AtStart } else { Observe::Never }
            }
        }
    }
}
