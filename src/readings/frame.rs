//! The store as one tick sees it: readings and expressions.

use std::cell::{Cell, OnceCell};

use super::Store;
use super::feeds::Supply;
use super::store::Slot;
use crate::expr::{Output, Scope};
use crate::metrics::{Accumulator, Labels, Partial, Point, Provenance, Series, Synthesis, Table, Unknown, Value, join};
use crate::policy::{Builtin, Formula, Function, Metric, MetricId, MetricKind, PolicySet, Reading, ReadingId};
use crate::time::{Duration, Time};

/// Script time is counted in operations, so that a replay runs out of it exactly where a live run does.
const OPERATIONS_PER_SECOND: f64 = 1e7;
/// What an evaluation may use without drawing on the budget, so that no runaway script starves a plain one.
const FREE_OPERATIONS: u64 = 200;

/// The numbers behind the names in an expression, in the order of its [mentions](Formula::mentions).
pub type Terms = Box<[Option<f64>]>;

/// What is worked out at most once in a tick.
pub struct Memo {
    /// By [`MetricId`].
    metrics: Vec<(OnceCell<Box<Table>>, OnceCell<Supply>)>,
    pub script_failures: Cell<u64>,
    operations_left: Cell<u64>,
}

impl Memo {
    pub fn new(policies: &PolicySet, script_time: Duration) -> Memo {
        Memo {
            metrics: policies.metrics.iter().map(|_| Default::default()).collect(),
            script_failures: Cell::new(0),
            operations_left: Cell::new((script_time.as_seconds() * OPERATIONS_PER_SECOND) as u64),
        }
    }

    pub fn is_over_budget(&self) -> bool {
        self.operations_left.get() == 0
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
    raises_partials: bool,
}

impl<'a> Scene<'a> {
    pub fn of(labels: &'a Labels) -> Scene<'a> {
        Scene { labels, value: None, capacity: None, values: None, raises_partials: false }
    }

    /// The same, but with each partial operand far higher.
    pub fn with_partials_raised(self) -> Self {
        Scene { raises_partials: true, ..self }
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
        let shortfall = slot.shortfall(self.now);
        let selection = self.store.selection(id);
        let results = slot.history.members(selection).filter_map(|(labels, series, group)| {
            let result = match metric.kind {
                MetricKind::Builtin(builtin) => self.read_activity(reading, builtin, labels)?,
                _ => self.read_series(reading, slot, labels, series)?,
            };
            Some((labels, group, result))
        });
        let rows = match &reading.aggregate {
            None => results.map(|(labels, _, result)| (labels.clone(), result)).collect(),
            Some(aggregate) => {
                let groups = slot.history.groups(selection);
                let mut totals = vec![Accumulator::new(aggregate.aggregation); groups.len()];
                results.for_each(|(_, group, result)| match result {
                    Err(idle @ Unknown::EmptyWindow(_)) if reading.max_age.is_none() => totals[group].add_idle(idle),
                    result => totals[group].add(result),
                });
                let unheard = supply.unheard_since.is_some_and(|since| self.now - since < reading.silence());
                let lacking = shortfall.is_some() || (unheard && !aggregate.by.iter().any(|label| label == "instance"));
                let lacking = Provenance { partial: lacking.then_some(Partial::Missing), ..Provenance::NONE };
                let finish = |total: Accumulator| Some(total.finish(&metric.name)?.map(|value| value.and(lacking)));
                groups.iter().zip(totals).filter_map(|(labels, total)| Some((labels.clone(), finish(total)?))).collect()
            }
        };
        let default = metric.default.and_then(|default| self.apply_to_default(reading, default));
        let mut table = Table::new(metric.name.clone(), rows, default, supply.outage.clone().or(shortfall));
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
            // A defined metric is kept for its most patient reader, which may be another.
            Some(&Unknown::Stale(_, since)) if reading.forget_after.is_some() => since,
            Some(&Unknown::Stale(_, since)) => since.max(series.renewed().unwrap_or(since)),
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
            // A defined metric repeats its value between inputs, which is no sign that a counter stands still.
            let is_rise = matches!(reading.function, Function::Builtin(Synthesis::Increase | Synthesis::Rate));
            let end = series.renewed().filter(|_| is_rise).unwrap_or(self.now);
            let value = match (self.synthesize(reading, labels, series.window(start, end)), &reading.function) {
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

    /// None for a provider that is forgotten. One that reads 0 is forgotten only where a policy says so.
    fn read_activity(&self, reading: &Reading, builtin: Builtin, provider: &Labels) -> Option<Result<Value, Unknown>> {
        let points = self.store.activity.points(provider, builtin, self.now, reading.window);
        let (reads_zero, silent_for) =
            (builtin != Builtin::ExecutionTime, self.now - self.store.activity.heard(provider));
        if points.is_empty() && silent_for >= reading.silence() && (reading.forget_after.is_some() || !reads_zero) {
            return None;
        }
        let partial = (self.store.activity.complete_from > Some(self.now)).then_some(Partial::Missing);
        let zero = Value { number: 0.0, from: Provenance { newest: self.now, partial } };
        Some(match points.is_empty() && reads_zero {
            true => Ok(zero),
            false => self.synthesize(reading, provider, points.iter().copied()).map(|value| value.and(zero.from)),
        })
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
            MetricKind::Expression(formula) => {
                let row = |labels: Labels| {
                    let from_the_clock = |value: Value| {
                        if formula.metrics().is_empty() { Value::new_at(self.now, value.number) } else { value }
                    };
                    let result = self.number(formula, Scene::of(&labels)).map(from_the_clock);
                    (labels, result)
                };
                (
                    self.instances(formula).into_iter().map(row).collect(),
                    self.operands(formula).find_map(|operand| operand.outage.clone()),
                )
            }
            _ => Default::default(),
        };
        let mut table = Table::new(name.clone(), rows, default.map(|default| Value::new_at(self.now, default)), outage);
        if table.rows.is_empty() {
            table.rows.extend(table.default.map(|default| (Labels::default(), Ok(default))));
        }
        table
    }

    /// The instances of the join of an expression's metrics.
    pub fn instances(&self, formula: &Formula) -> Vec<Labels> {
        join(&self.operands(formula).collect::<Vec<_>>())
    }

    pub fn why_no_instance(&self, formula: &Formula) -> Option<Unknown> {
        self.operands(formula).next().map(Table::why_empty)
    }

    /// The series of a reading that are not forgotten.
    pub fn series(&self, id: ReadingId) -> impl Iterator<Item = (&'a Labels, &'a Series)> {
        let (now, reading, selection) = (self.now, &self.policies[id], self.store.selection(id));
        let members = self.store.slot(reading.metric).into_iter().flat_map(move |slot| slot.history.members(selection));
        let is_remembered =
            move |series: &Series| series.newest(now).is_some_and(|newest| now - newest.time < reading.silence());
        members.filter(move |(_, series, _)| is_remembered(series)).map(|(labels, series, _)| (labels, series))
    }

    /// When each series of a reading last had a sample, or for a defined metric an input.
    pub fn heard(&self, id: ReadingId) -> impl Iterator<Item = (Labels, Time)> {
        self.series(id).filter_map(|(labels, series)| {
            Some((labels.clone(), series.newest_input().or(series.newest(self.now).map(|newest| newest.time))?))
        })
    }

    pub fn collected_since(&self, id: ReadingId) -> Time {
        self.store.slot(self.policies[id].metric).map_or(self.now, |slot| slot.history.complete_since())
    }

    fn operands(&self, formula: &Formula) -> impl Iterator<Item = &'a Table> {
        formula.metrics().iter().map(|&(_, id)| self.operand(id))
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
        Ok((Value { number, from }, if wanted { terms(formula, &scope) } else { Terms::default() }))
    }

    pub fn truth(&self, formula: &Formula, scene: Scene) -> Result<(bool, Provenance), Unknown> {
        self.run(formula, scene, Output::truth).map(|(truth, from, _)| (truth, from))
    }

    pub fn truth_and_terms(&self, formula: &Formula, scene: Scene) -> Result<(bool, Provenance, Terms), Unknown> {
        self.run(formula, scene, Output::truth).map(|(truth, from, scope)| (truth, from, terms(formula, &scope)))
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
            let is_raised = scene.raises_partials && operand.from.partial.is_some();
            scope.set(variable, if is_raised { operand.number.abs().mul_add(1e6, 1e12) } else { operand.number });
        }
        if let Some(capacity) = scene.capacity.filter(|_| formula.uses("capacity")) {
            scope.set("capacity", capacity.clone()?);
        }
        if let Some(values) = scene.values {
            scope.set_array("values", values);
        }
        scope.allowance = self.memo.operations_left.get() + FREE_OPERATIONS;
        let result = formula.run(&mut scope).and_then(|output| convert(&output));
        self.memo.operations_left.update(|left| left.saturating_sub(scope.used.saturating_sub(FREE_OPERATIONS)));
        match result {
            Ok(result) => Ok((result, from, scope)),
            Err(reason) => {
                self.memo.script_failures.update(|count| count + 1);
                let text: String = formula.to_string().chars().take(60).collect();
                Err(Unknown::Script(format!("`{text}` failed: {reason}").into()))
            }
        }
    }
}

fn terms(formula: &Formula, scope: &Scope) -> Terms {
    formula.mentions().iter().map(|mention| scope.number(&mention.variable)).collect()
}
