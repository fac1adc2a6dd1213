//! The store as one tick sees it: readings and expressions.

use std::cell::{Cell, OnceCell};

use super::Store;
use super::feeds::Supply;
use super::store::Slot;
use crate::expr::{Output, Scope};
use crate::metrics::{
    Accumulator, Labels, Partial, Point, Provenance, Row, Series, Synthesis, Table, Unknown, Value, join,
};
use crate::policy::{Builtin, Formula, Function, Metric, MetricId, MetricKind, PolicySet, Reading, ReadingId};
use crate::time::{Duration, Time};

/// How long after a series was turned away the others are known not to be all.
const REFUSAL_LASTS: Duration = Duration::minutes(5);

/// The numbers behind the names in an expression, in the order of its [mentions](Formula::mentions).
pub type Terms = Box<[Option<f64>]>;

/// What is worked out at most once in a tick.
pub struct Memo {
    /// By [`MetricId`].
    metrics: Vec<(OnceCell<Box<Table>>, OnceCell<Supply>)>,
    pub script_failures: Cell<u64>,
}

impl Memo {
    pub fn new(policies: &PolicySet) -> Memo {
        Memo { metrics: policies.metrics.iter().map(|_| Default::default()).collect(), script_failures: Cell::new(0) }
    }
}

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub now: Time,
    pub policies: &'a PolicySet,
    store: &'a Store,
    memo: &'a Memo,
}

/// The instance that an expression is evaluated for, and the variables that it has there.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub labels: &'a Labels,
    pub value: Option<&'a Result<Value, Unknown>>,
    pub capacity: Option<&'a Result<u32, Unknown>>,
    values: Option<&'a [f64]>,
}

impl<'a> Scene<'a> {
    pub fn of(labels: &'a Labels) -> Scene<'a> {
        Scene { labels, value: None, capacity: None, values: None }
    }

    pub fn in_rule(
        labels: &'a Labels,
        value: &'a Result<Value, Unknown>,
        capacity: Option<&'a Result<u32, Unknown>>,
    ) -> Self {
        Scene { value: Some(value), capacity, ..Scene::of(labels) }
    }
}

impl<'a> Frame<'a> {
    pub fn new(now: Time, policies: &'a PolicySet, store: &'a Store, memo: &'a Memo) -> Frame<'a> {
        Frame { now, policies, store, memo }
    }

    pub fn read(&self, id: ReadingId) -> Table {
        let reading = &self.policies[id];
        let metric = &self.policies[reading.metric];
        let supply =
            self.memo.metrics[reading.metric.0].1.get_or_init(|| self.store.supply(self.policies, reading.metric));
        let Some(slot) = self.store.slot(reading.metric) else {
            return Table::new(metric.name.clone(), Vec::new(), None, None);
        };
        let overflowing = slot.refused.is_some_and(|refused| self.now - refused < REFUSAL_LASTS);
        let selection = self.store.selection(id);
        let results = slot.history.members(selection).filter_map(|(labels, series, group)| {
            let result = match metric.kind {
                MetricKind::Builtin(builtin) => self.read_activity(reading, builtin, labels),
                _ => self.read_series(reading, slot, labels, series)?,
            };
            Some((labels, group, result))
        });
        let rows = match &reading.aggregate {
            None => results.map(|(labels, _, result)| (labels.clone(), result)).collect(),
            Some(aggregate) => {
                let groups = slot.history.groups(selection);
                let mut totals = vec![Accumulator::new(aggregate.aggregation); groups.len()];
                results.for_each(|(_, group, result)| totals[group].add(result));
                let unheard = supply.unheard_since.is_some_and(|since| self.now - since < reading.silence());
                let lacking = overflowing || (unheard && !aggregate.by.iter().any(|label| label == "instance"));
                let lacking = Provenance { partial: lacking.then_some(Partial::Missing), ..Provenance::NONE };
                let finish = |total: Accumulator| Some(total.finish(&metric.name)?.map(|value| value.and(lacking)));
                groups.iter().zip(totals).filter_map(|(labels, total)| Some((labels.clone(), finish(total)?))).collect()
            }
        };
        let overflow =
            || overflowing.then(|| Unknown::Source(format!("new series of {} are over the limit", metric.name).into()));
        let default = metric.default.and_then(|default| self.apply_to_default(reading, default));
        let mut table = Table::new(metric.name.clone(), rows, default, supply.outage.clone().or_else(overflow));
        if let Some(default) = table.default.filter(|_| table.rows.is_empty()) {
            let labels = Labels::new(reading.selector.equalities()).unwrap_or_default();
            table.rows.push((
                reading.aggregate.as_ref().map_or(labels.clone(), |aggregate| labels.keep(&aggregate.by)),
                Ok(default),
            ));
        }
        table
    }

    /// A default reads like a series with one sample, which does not rise.
    fn apply_to_default(&self, reading: &Reading, default: f64) -> Option<Value> {
        let point = Point { time: self.now, value: default };
        let value = match reading.function {
            Function::Builtin(Synthesis::Increase | Synthesis::Rate | Synthesis::Count) => Value::new_at(self.now, 0.0),
            _ => self.synthesize(reading, &Labels::default(), std::iter::once(point)).ok()?,
        };
        Some(Value::new_at(self.now, value.number))
    }

    /// None for a series that has ended or is forgotten.
    fn read_series(
        &self,
        reading: &Reading,
        slot: &Slot,
        labels: &Labels,
        series: &Series,
    ) -> Option<Result<Value, Unknown>> {
        let metric = &self.policies[reading.metric];
        let newest = series.newest(self.now)?;
        let heard = match series.fault() {
            Some(&Unknown::Stale(_, since)) if reading.forget_after.is_some() => since,
            _ => newest.time,
        };
        (self.now - heard < reading.silence()).then(|| {
            if let Some(fault) = series.fault() {
                return Err(fault.clone());
            } else if reading.max_age.is_some_and(|max_age| self.now - newest.time >= max_age) {
                return Err(Unknown::Stale(metric.name.clone(), newest.time));
            }
            let start = self.now - reading.window;
            if !newest.value.is_finite() && (newest.time > start || !metric.is_events()) {
                return Err(Unknown::NotFinite(metric.name.clone()));
            }
            let value = match (self.synthesize(reading, labels, series.window(start, self.now)), &reading.function) {
                (Err(Unknown::EmptyWindow(_)), Function::Builtin(Synthesis::Count | Synthesis::Sum))
                    if metric.is_events() =>
                {
                    Value::new_at(self.now, 0.0)
                }
                (value, _) => value?,
            };
            let accumulates = matches!(reading.function, Function::Builtin(synthesis) if synthesis.accumulates());
            let warming = (accumulates && start < slot.history.complete_since()).then_some(Partial::Warming);
            let used_after = if reading.function.is_last() { newest.time - Duration::MICROSECOND } else { start };
            let newest = match metric.kind {
                MetricKind::Events | MetricKind::Query { .. } => self.now,
                _ => series.newest_input().unwrap_or(newest.time),
            };
            let partial = value.from.partial.max(warming).max(series.partial_after(used_after));
            Ok(Value { number: value.number, from: Provenance { newest, partial } })
        })
    }

    fn read_activity(&self, reading: &Reading, builtin: Builtin, provider: &Labels) -> Result<Value, Unknown> {
        let points = self.store.activity.points(provider, builtin, self.now, reading.window);
        if points.is_empty() && builtin != Builtin::ExecutionTime {
            return Ok(Value::new_at(self.now, 0.0));
        }
        Ok(self.synthesize(reading, provider, points.iter().copied())?.and(Value::new_at(self.now, 0.0).from))
    }

    fn synthesize(
        &self,
        reading: &Reading,
        labels: &Labels,
        points: impl DoubleEndedIterator<Item = Point> + Clone,
    ) -> Result<Value, Unknown> {
        let name = || reading.selector.metric.clone();
        match &reading.function {
            Function::Builtin(synthesis) => match synthesis.apply(points.clone()) {
                Some(number) if number.is_finite() => Ok(Value { number, from: Provenance::NONE }),
                Some(_) => Err(Unknown::NotFinite(name())),
                None if points.count() == 0 => Err(Unknown::EmptyWindow(name())),
                None => Err(Unknown::OneSample(name())),
            },
            Function::Custom(_, formula) => match &points.map(|point| point.value).collect::<Vec<_>>()[..] {
                [] => Err(Unknown::EmptyWindow(name())),
                values => self.number(formula, Scene { values: Some(values), ..Scene::of(labels) }),
            },
        }
    }

    /// The present result of a computed metric.
    pub(super) fn compute(&self, id: MetricId) -> Table {
        let Metric { name, kind, default, .. } = &self.policies[id];
        let (rows, outage) = match kind {
            MetricKind::Reading(reading) => {
                let Table { rows, outage, .. } = self.read(*reading);
                (rows, outage)
            }
            MetricKind::Expression(formula) => self.tabulate(formula, |scene| self.number(formula, scene)),
            _ => Default::default(),
        };
        let mut table = Table::new(name.clone(), rows, default.map(|default| Value::new_at(self.now, default)), outage);
        if table.rows.is_empty() {
            table.rows.extend(table.default.map(|default| (Labels::default(), Ok(default))));
        }
        table
    }

    /// Evaluates an expression for each instance of the join of its metrics, and says why there may be more.
    pub fn tabulate(
        &self,
        formula: &Formula,
        evaluate: impl Fn(Scene) -> Result<Value, Unknown>,
    ) -> (Vec<Row>, Option<Unknown>) {
        let operands: Vec<&Table> = formula.metrics().iter().map(|&(_, id)| self.operand(id)).collect();
        let row = |labels: Labels| {
            let result = evaluate(Scene::of(&labels));
            let from_the_clock =
                |value: Value| if operands.is_empty() { Value::new_at(self.now, value.number) } else { value };
            (labels, result.map(from_the_clock))
        };
        (join(&operands).into_iter().map(row).collect(), operands.iter().find_map(|operand| operand.outage.clone()))
    }

    fn operand(&self, id: MetricId) -> &'a Table {
        self.memo.metrics[id.0].0.get_or_init(|| self.read(self.policies[id].bare).into())
    }

    pub fn number(&self, formula: &Formula, scene: Scene) -> Result<Value, Unknown> {
        self.number_and_terms(formula, scene, false).map(|(value, _)| value)
    }

    /// The terms are empty unless they are `wanted`.
    pub fn number_and_terms(&self, formula: &Formula, scene: Scene, wanted: bool) -> Result<(Value, Terms), Unknown> {
        if let Some(number) = formula.constant {
            return Ok((Value { number, from: Provenance::NONE }, Box::default()));
        }
        let (number, from, scope) = self.run(formula, scene, Output::number)?;
        let terms = formula.mentions().iter().filter(|_| wanted).map(|mention| scope.number(&mention.variable));
        Ok((Value { number, from }, terms.collect()))
    }

    pub fn truth(&self, formula: &Formula, scene: Scene) -> Result<(bool, Provenance), Unknown> {
        self.run(formula, scene, Output::truth).map(|(truth, from, _)| (truth, from))
    }

    fn run<T>(
        &self,
        formula: &Formula,
        scene: Scene,
        convert: fn(&Output) -> Result<T, String>,
    ) -> Result<(T, Provenance, Scope<'a>), Unknown> {
        let mut scope = Scope::new(&self.policies.sandbox, self.now);
        let mut from = Provenance::NONE;
        let value = scene.value.filter(|_| formula.uses("value")).map(|value| ("value", value.clone()));
        let operands =
            formula.metrics().iter().map(|(mention, id)| (&*mention.variable, self.operand(*id).lookup(scene.labels)));
        for (variable, operand) in value.into_iter().chain(operands) {
            let operand = operand?;
            from = from.and(operand.from);
            scope.set(variable, operand.number);
        }
        if let Some(capacity) = scene.capacity.filter(|_| formula.uses("capacity")) {
            scope.set("capacity", capacity.clone()?);
        }
        if let Some(values) = scene.values {
            scope.set_array("values", values);
        }
        match formula.run(&mut scope).and_then(|output| convert(&output)) {
            Ok(result) => Ok((result, from, scope)),
            Err(reason) => {
                self.memo.script_failures.update(|count| count + 1);
                let text: String = formula.to_string().chars().take(60).collect();
                Err(Unknown::Script(format!("`{text}` failed: {reason}").into()))
            }
        }
    }
}
