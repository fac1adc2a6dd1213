//! What rules with `serve` have learnt of their demand.
//!
//! Like a window, it follows from the data alone. So it lives in the store, where it also grows on a standby, before a
//! replay's first tick, and from the past answers of queries.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Bindings, Memo, SampleStore, TickView};
use crate::evidence::{Table, Value};
use crate::fingerprint::Fingerprint;
use crate::forecast::{Forecaster, Goal, Plan};
use crate::metrics::{Labels, Name};
use crate::policy::{LEARNING_TIME, PolicySet, Rule};
use crate::time::{Duration, Jump, Time};

/// In one stream. An instance beyond that learns nothing, and so stays cautious.
const MOST_FORECASTS: usize = 10_000;
/// A forecast outlasts its series or its rule by as long as it has learnt, within these bounds. So that of a queue
/// survives a holiday, while those of pods that come and go do not pile up.
const KEPT: (Duration, Duration) = (Duration::hours(1), Duration::hours(8 * 24));
/// A copy from elsewhere must be ahead by this much, or two replicas would keep replacing what they have learnt alike.
const HEAD_START: Duration = Duration::minutes(15);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ForecastKey {
    /// Of what the rule reads. An edit to its goal leaves that as it is.
    pub demand: Fingerprint,
    pub rule: Name,
    pub labels: Labels,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Forecast {
    pub forecaster: Arc<Forecaster>,
    /// When its instance last had a series.
    pub seen: Time,
}

#[derive(Clone, Debug, Default)]
pub struct Forecasts(pub BTreeMap<ForecastKey, Forecast>);

impl ForecastKey {
    fn new(rule: &Rule, labels: &Labels) -> ForecastKey {
        ForecastKey { demand: rule.demand, rule: rule.common.name.clone(), labels: labels.clone() }
    }
}

impl Forecast {
    /// A day of learning is worth as much as being a day more recent.
    fn worth(&self) -> Option<Time> {
        Some(self.forecaster.learnt_until()? + self.forecaster.learnt_for().min(LEARNING_TIME))
    }

    fn can_match(&self, worth: Time) -> bool {
        self.worth().is_some_and(|own| own + HEAD_START >= worth)
    }

    fn is_kept(&self, now: Time) -> bool {
        now - self.seen <= self.forecaster.learnt_for().clamp(KEPT.0, KEPT.1)
    }
}

impl Forecasts {
    /// Takes it, unless the one that is there knows as much.
    pub fn offer(&mut self, key: ForecastKey, offered: &Forecast) {
        if self.0.get(&key).is_none_or(|own| offered.worth().is_some_and(|worth| !own.can_match(worth))) {
            self.0.insert(key, offered.clone());
        }
    }

    /// Those of all rules that read the same.
    fn of_demand(&self, demand: Fingerprint) -> impl Iterator<Item = (&ForecastKey, &Forecast)> {
        let first = ForecastKey { demand, rule: Name::default(), labels: Labels::default() };
        self.0.range(first..).take_while(move |(key, _)| key.demand == demand)
    }

    fn of_rule(&self, rule: &Rule) -> impl Iterator<Item = (&ForecastKey, &Forecast)> {
        let own = self.0.range(ForecastKey::new(rule, &Labels::default())..);
        own.take_while(|(key, _)| key.demand == rule.demand && key.rule == rule.common.name)
    }

    fn is_full_for(&self, key: &ForecastKey) -> bool {
        self.0.len() >= MOST_FORECASTS && !self.0.contains_key(key)
    }

    /// Like [`offer`](Forecasts::offer), within the room of one stream.
    fn take(&mut self, key: ForecastKey, offered: &Forecast) {
        if !self.is_full_for(&key) {
            self.offer(key, offered);
        }
    }

    /// A step of the clock is no silence of a series.
    pub fn jump(&mut self, jump: Jump) {
        for forecast in self.0.values_mut() {
            forecast.seen = jump.past(forecast.seen);
        }
    }

    fn sweep(&mut self, now: Time) {
        self.0.retain(|_, forecast| forecast.is_kept(now));
        // Or else it would learn nothing until a clock that was set back had caught up.
        for forecast in self.0.values_mut().filter(|own| own.forecaster.learnt_until() > Some(now + Jump::LONGEST_WAIT))
        {
            forecast.seen = now;
            Arc::make_mut(&mut forecast.forecaster).rewind(now);
        }
    }

    fn learn(&mut self, now: Time, Lesson { key, demand, goal, has_series }: Lesson) {
        if self.is_full_for(&key) {
            return;
        }
        let forecast = self.0.entry(key).or_default();
        if has_series {
            forecast.seen = now;
        }
        Arc::make_mut(&mut forecast.forecaster).learn(now, demand, &goal);
    }
}

/// The whole demand of one instance at one tick.
struct Lesson {
    key: ForecastKey,
    demand: f64,
    goal: Goal,
    /// Or else the metric's default stands in.
    has_series: bool,
}

impl SampleStore {
    /// Has those of these rules learn that state `serve`. One that has no forecast starts from those of a rule that
    /// reads the same, since it may be a copy or a renaming of that.
    pub fn forecast_for(&mut self, policies: &PolicySet, rules: impl Iterator<Item = usize>, carried: &Forecasts) {
        self.forecasting = rules.filter(|&index| policies.rules[index].serve().is_some()).collect();
        let earlier = self.forecasts.clone();
        self.make_room(policies);
        self.take_forecasts(policies, carried);
        for rule in self.forecasting.iter().map(|&index| &policies.rules[index]) {
            if self.forecasts.of_rule(rule).next().is_none() {
                for (key, forecast) in earlier.of_demand(rule.demand).chain(carried.of_demand(rule.demand)) {
                    self.forecasts.take(ForecastKey::new(rule, &key.labels), forecast);
                }
            }
        }
    }

    /// Takes those of its own rules from forecasts that were learnt elsewhere.
    pub fn take_forecasts(&mut self, policies: &PolicySet, offered: &Forecasts) {
        for (key, forecast) in self.forecasting.iter().flat_map(|&index| offered.of_rule(&policies.rules[index])) {
            self.forecasts.take(key.clone(), forecast);
        }
    }

    pub(super) fn sweep_forecasts(&mut self, now: Time, policies: &PolicySet) {
        self.forecasts.sweep(now);
        self.make_room(policies);
    }

    /// The forecasts of rules that are gone wait for their return only while there is room to spare.
    fn make_room(&mut self, policies: &PolicySet) {
        if self.forecasts.0.len() > MOST_FORECASTS / 2 {
            let rules = self.forecasting.iter().map(|&index| &policies.rules[index]);
            let present: BTreeSet<_> = rules.map(|rule| (rule.demand, &rule.common.name)).collect();
            self.forecasts.0.retain(|key, _| present.contains(&(key.demand, &key.rule)));
        }
    }

    /// Whether a rule has forecasts, and none of them could gain from learning (`after`, `until`] again.
    pub(super) fn has_learnt(&self, rule: &Rule, (after, until): (Time, Time)) -> bool {
        let mut own = self.forecasts.of_rule(rule).peekable();
        let of_the_past = until + (until - after).min(LEARNING_TIME);
        own.peek().is_some() && own.all(|(_, forecast)| forecast.can_match(of_the_past))
    }

    pub fn forecasts(&self) -> &Forecasts {
        &self.forecasts
    }

    pub(super) fn learn_demand(&mut self, now: Time, policies: &PolicySet, memo: &Memo) {
        for position in 0..self.forecasting.len() {
            let rule = &policies.rules[self.forecasting[position]];
            if now.is_multiple_of(rule.common.every) {
                for lesson in TickView::new(now, policies, self, memo, (&rule.common).into()).lessons(rule) {
                    self.forecasts.learn(now, lesson);
                }
            }
        }
    }
}

impl TickView<'_> {
    fn lessons(&self, rule: &Rule) -> Vec<Lesson> {
        let Some((track, target)) = rule.track.as_ref().zip(rule.target) else { return Vec::new() };
        let table = self.read_for_vote(rule.reading, &self.policies.targets[target].by);
        let lesson = |labels: &Labels, demand: Option<Value>, has_series| {
            let demand = demand?.whole().ok().filter(|demand| demand.number >= 0.0)?;
            let each = self.number(&track.amount, Bindings::of(labels)).and_then(Value::whole).ok()?;
            let goal = self.goal(rule, each.number)?;
            Some(Lesson { key: ForecastKey::new(rule, labels), demand: demand.number, goal, has_series })
        };
        let of_series = table.rows.iter().filter_map(|(labels, value)| lesson(labels, value.clone().ok(), true));
        let mut lessons: Vec<Lesson> = of_series.collect();
        if table.default().is_some() {
            lessons
                .extend(self.ended(rule, &table).filter_map(|labels| lesson(labels, table.lookup(labels).ok(), false)));
        }
        self.memo.demands.borrow_mut().insert(rule.reading, table);
        lessons
    }

    /// The instances for which a default may stand in, as for a queue that has no series at night.
    fn ended(&self, rule: &Rule, table: &Table) -> impl Iterator<Item = &Labels> {
        let known = self.store.forecasts.of_rule(rule).map(|(key, _)| &key.labels);
        known.filter(|labels| !table.has_partner(labels))
    }

    /// None for a rule without `serve`, or if a unit serves nothing.
    fn goal(&self, rule: &Rule, each: f64) -> Option<Goal> {
        let (serve, startup) = (rule.serve()?, self.policies.targets[rule.target?].startup);
        (each > 0.0).then_some(Goal { each, serve, startup, every: rule.common.every })
    }

    /// What an instance should order now, and for how long it has learnt.
    pub fn plan(&self, rule: &Rule, labels: &Labels, demand: f64, each: f64) -> Option<(Plan, Duration)> {
        let goal = self.goal(rule, each)?;
        let plan = |forecaster: &Forecaster| (forecaster.plan(self.now, demand, &goal), forecaster.learnt_for());
        Some(match self.store.forecasts.0.get(&ForecastKey::new(rule, labels)) {
            Some(forecast) => plan(&forecast.forecaster),
            None => plan(&Forecaster::default()),
        })
    }
}
