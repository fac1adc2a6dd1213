//! Walks from a reading down to its samples. Every number comes from a [`TickView`], as it does in a tick.

use std::cell::Cell;
use std::cmp::Reverse;
use std::rc::Rc;

use serde_json::Value as Json;

use super::past::keeps_own_time;
use super::{Excerpt, Finding, Gone, Step, StepKind};
use crate::evidence::{Grade, Presence, Provenance, Row, Table, Unknown, Value};
use crate::expr::Scope;
use crate::metrics::{Labels, Point};
use crate::number::{self, Short};
use crate::policy::{Formula, MetricId, MetricKind, Operand, Question, Reader, Reading, ReadingId};
use crate::readings::presence::Inspector;
use crate::readings::view::Cache;
use crate::readings::{Bindings, Memo, Series, TickView};
use crate::time::{Duration, Time};

/// Under one step.
const MOST_SERIES: usize = 20;
const MOST_SAMPLES: usize = 20;
/// Under one instance.
const MOST_STEPS: usize = 200;
const DEEPEST: usize = 30;

pub struct Tracer<'a> {
    excerpt: Excerpt<'a>,
    time: Time,
    /// Only the series that do not contradict it are shown.
    filter: &'a Labels,
    memos: Cache<Time, Memo>,
    tables: Cache<(ReadingId, Reader, Time), Table>,
    steps_left: Cell<usize>,
}

/// Who reads, when, and how far down the trace.
#[derive(Clone, Copy)]
struct At {
    time: Time,
    reader: Reader,
    depth: usize,
}

impl<'a> Excerpt<'a> {
    /// Whether its readings can be traced at a time.
    pub fn has(&self, time: Time) -> Result<(), Gone> {
        self.reaches(time, &self.plan.readings, self.plan.reader)
    }

    pub fn trace(mut self, time: Time, filter: &'a Labels) -> Tracer<'a> {
        self.wind_to(time);
        self.fill_in(time);
        let (memos, tables, steps_left) = Default::default();
        Tracer { excerpt: self, time, filter, memos, tables, steps_left }
    }

    /// What the engine has as the result of a defined metric at a tick.
    pub fn recorded(&self, metric: MetricId, tick: Time) -> impl Iterator<Item = (&Labels, Point)> {
        let slot = self.store.slot(metric, self.plan.reader.of(&self.policies[metric]));
        let series = slot.into_iter().flat_map(|slot| slot.history.all());
        series.filter_map(move |(labels, series)| Some((labels, series.newest(tick)?)))
    }
}

impl Tracer<'_> {
    /// The instances of a reading that are worst off, and how many more there are. Without any, one step says why.
    pub fn instances(&self, id: ReadingId, most: usize) -> (Vec<Step>, usize) {
        let (at, table) = (self.top(), self.table(self.top(), id));
        let mut rows: Vec<&Row> = table.rows.iter().filter(|(labels, _)| self.is_picked(labels)).collect();
        if rows.is_empty() || !self.knows_the_filter() {
            let why = if table.rows.is_empty() { table.why_none(self.filter) } else { no_such_instance() };
            self.steps_left.set(MOST_STEPS);
            return (vec![self.reading(at, id, self.filter, Err(why))], 0);
        }
        rows.sort_by_key(|(labels, result)| (Reverse(Grade::of(result)), labels));
        let steps = rows.iter().take(most).map(|(labels, result)| {
            self.steps_left.set(MOST_STEPS);
            self.reading(at, id, labels, result.clone())
        });
        (steps.collect(), rows.len().saturating_sub(most))
    }

    /// The instances of an expression's join that have the labels of the filter, in order, or why there is none.
    pub fn instances_of(&self, formula: &Formula) -> Result<Vec<Labels>, Unknown> {
        self.view(self.top(), |view| {
            let mut instances = view.instances(formula);
            if instances.is_empty() {
                return Err(view.why_no_instance(formula).unwrap_or_else(no_such_instance));
            }
            instances.retain(|labels| self.filter.is_subset_of(labels));
            instances.sort();
            if instances.is_empty() { Err(no_such_instance()) } else { Ok(instances) }
        })
    }

    /// The result for one instance of the formula that a question was compiled to.
    pub fn answer(
        &self,
        question: &Question,
        formula: &Formula,
        labels: &Labels,
    ) -> Result<(Json, Provenance), Unknown> {
        let mut scope = Scope::new(self.time);
        for mention in formula.all_mentions() {
            question.give(mention, &mut scope);
        }
        self.view(self.top(), |view| output(view, formula, labels, scope))
    }

    fn top(&self) -> At {
        At { time: self.time, reader: self.excerpt.plan.reader, depth: 0 }
    }

    fn view<T>(&self, at: At, look: impl FnOnce(&TickView) -> T) -> T {
        let Excerpt { policies, store, script_time, .. } = &self.excerpt;
        let memo = self.memos.get(at.time, || Memo::new(*script_time));
        look(&TickView::new(at.time, policies, store, &memo, at.reader))
    }

    fn table(&self, at: At, id: ReadingId) -> Rc<Table> {
        self.tables.get((id, at.reader, at.time), || self.view(at, |view| view.read(id)))
    }

    fn is_picked(&self, labels: &Labels) -> bool {
        labels.agrees_with(self.filter)
    }

    /// A misspelt label would otherwise pick everything.
    fn knows_the_filter(&self) -> bool {
        let series = || self.excerpt.store.slots.iter().flat_map(|slot| slot.history.all());
        self.filter.iter().all(|(name, value)| series().any(|(labels, _)| labels.get(name) == Some(value)))
    }

    /// Adds an input to a step if there is room, and counts it if not.
    fn add(&self, step: &mut Step, at: At, input: impl FnOnce(At) -> Step) {
        match self.steps_left.get().checked_sub(1).filter(|_| at.depth < DEEPEST) {
            Some(left) => {
                self.steps_left.set(left);
                step.inputs.push(input(At { depth: at.depth + 1, ..at }));
            }
            None => step.more_inputs += 1,
        }
    }

    /// The one instance of a reading that goes with these labels, as a join finds it.
    fn partner(&self, at: At, id: ReadingId, labels: &Labels) -> Step {
        let table = self.table(at, id);
        let partners = table.partners(labels, usize::MAX);
        let exact = partners.iter().find(|&&row| table.rows[row].0 == *labels);
        let result = table.lookup(labels);
        match (exact, &partners[..]) {
            (Some(&row), _) | (None, &[row]) => self.reading(at, id, &table.rows[row].0, result),
            (None, []) => self.reading(at, id, labels, result),
            (None, several) => {
                let mut step = self.head(id, labels, result);
                self.add_rows(&mut step, at, id, several.iter().map(|&row| &table.rows[row]).collect());
                step
            }
        }
    }

    fn add_rows(&self, step: &mut Step, at: At, id: ReadingId, rows: Vec<&Row>) {
        step.more_inputs += rows.len().saturating_sub(MOST_SERIES);
        for (labels, result) in rows.into_iter().take(MOST_SERIES) {
            self.add(step, at, |at| self.reading(at, id, labels, result.clone()));
        }
    }

    /// A reading that only picks the newest sample goes by the name of its metric.
    fn head(&self, id: ReadingId, labels: &Labels, result: Result<Value, Unknown>) -> Step {
        let (policies, finding) = (self.excerpt.policies, Finding::of_number(labels, result));
        let (reading, metric) = (&policies[id], &policies[policies[id].metric]);
        if is_of_one_series(reading) && reading.function.is_last() {
            return Step::new(StepKind::Metric, &metric.name, finding);
        }
        if id == metric.bare {
            return Step {
                definition: Some(reading.to_string()),
                ..Step::new(StepKind::Metric, &metric.name, finding)
            };
        }
        Step::new(StepKind::Reading, reading, finding)
    }

    fn reading(&self, at: At, id: ReadingId, labels: &Labels, result: Result<Value, Unknown>) -> Step {
        let mut step = self.head(id, labels, result);
        self.explain_reading(&mut step, at, id, labels);
        step
    }

    fn explain_reading(&self, step: &mut Step, at: At, id: ReadingId, labels: &Labels) {
        let reading = &self.excerpt.policies[id];
        if let Some(offset) = reading.offset {
            step.notes.push(format!("This is what it was at {}. Only that result is kept.", at.time - offset.length));
        } else if let Some(quantile) = reading.quantile {
            let buckets = self.table(at, quantile.buckets);
            let mut own: Vec<&Row> = buckets.rows.iter().filter(|(bucket, _)| labels.is_subset_of(bucket)).collect();
            let bound = |(bucket, _): &Row| bucket.get("le").and_then(|le| le.parse().ok()).unwrap_or(f64::NAN);
            own.sort_by(|a, b| f64::total_cmp(&bound(a), &bound(b)));
            self.add_rows(step, at, quantile.buckets, own);
        } else if !reading.summands.is_empty() {
            step.notes.push("Each counter in the sum is followed by itself.".into());
            let at = At { reader: at.reader.of(&self.excerpt.policies[reading.metric]), ..at };
            for &(summand, _) in &reading.summands {
                let table = self.table(at, summand);
                let is_own = |(own, _): &&Row| own.agrees_with(labels) && reading.selector.admits(own);
                self.add_rows(step, at, summand, table.rows.iter().filter(is_own).collect());
            }
        } else if let Some(aggregate) = &reading.aggregate {
            let is_own = |own: &Labels| self.is_picked(own) && own.agrees_with(labels);
            let in_group = |own: &Labels| is_own(own) && own.keep(&aggregate.by) == labels.keep(&aggregate.by);
            self.add_members(step, at, id, &in_group);
        } else {
            self.explain_series(step, at, id, labels);
        }
    }

    /// The series under an aggregate, those that are worst off first.
    fn add_members(&self, step: &mut Step, at: At, id: ReadingId, is_own: &dyn Fn(&Labels) -> bool) {
        let reading = &self.excerpt.policies[id];
        let mut members = self.view(at, |view| {
            let of_slot = view.with_slot(reading.metric, |slot| {
                let inspector = Inspector::new(view, reading, slot, false);
                let own = slot.history.members(view.store.selection(id)).filter(|(labels, ..)| is_own(labels));
                let member =
                    |labels: &Labels, series| Some((labels.clone(), share(inspector.presence(labels, series)?)?));
                own.filter_map(|(labels, series, _)| member(labels, series)).collect::<Vec<Row>>()
            });
            of_slot.unwrap_or_default()
        });
        members.sort_by(|a, b| (Grade::of(&b.1), &a.0).cmp(&(Grade::of(&a.1), &b.0)));
        step.more_inputs += members.len().saturating_sub(MOST_SERIES);
        for (labels, result) in members.into_iter().take(MOST_SERIES) {
            self.add(step, at, |at| {
                let finding = Finding::of_number(&labels, result);
                let mut member = if reading.function.is_last() {
                    Step::new(StepKind::Metric, &reading.selector.metric, finding)
                } else {
                    Step::new(StepKind::Reading, Reading { aggregate: None, ..reading.clone() }, finding)
                };
                self.explain_series(&mut member, at, id, &labels);
                member
            });
        }
    }

    /// What one series gave to a reading: its samples, or for the last of a defined metric, what that was made from.
    fn explain_series(&self, step: &mut Step, at: At, id: ReadingId, labels: &Labels) {
        let policies = self.excerpt.policies;
        let (reading, metric) = (&policies[id], &policies[policies[id].metric]);
        let has_series = self.with_series(at, reading.metric, labels, |_| ()).is_some();
        if metric.is_computed() && reading.function.is_last() {
            self.explain_metric(step, at, reading.metric, labels);
        } else {
            self.add_samples(step, at, id, labels);
            if metric.is_computed() {
                self.add(step, at, |at| self.partner(at, metric.bare, labels));
            }
        }
        if let MetricKind::Query { source, query } = &metric.kind {
            step.notes.push(format!("Source {source} {query}"));
        }
        if let Some(formula) = reading.function.formula() {
            step.definition = Some(formula.to_string());
            self.add_operands(step, at, formula, labels);
        }
        if metric.default.is_some() && !has_series && !step.finding.value.is_null() {
            step.notes.push("There is no such series, so its default stands in.".into());
        }
        if let Some(healthy) = metric.healthy {
            self.add(step, at, |at| self.partner(at, policies[healthy].bare, labels));
        }
    }

    fn with_series<T>(&self, at: At, metric: MetricId, labels: &Labels, look: impl FnOnce(&Series) -> T) -> Option<T> {
        self.view(at, |view| view.with_slot(metric, |slot| slot.history.get(labels).map(look)))?
    }

    fn add_samples(&self, step: &mut Step, at: At, id: ReadingId, labels: &Labels) {
        let policies = self.excerpt.policies;
        let (reading, metric) = (&policies[id], &policies[policies[id].metric]);
        let points = if let MetricKind::Builtin(builtin) = metric.kind {
            self.excerpt.store.activity.points(labels, builtin, at.time, reading.window).unwrap_or_default()
        } else {
            // Whoever asks for the metric itself is shown all that is kept of it.
            let start = match (at.depth == 0 && id == metric.bare, reading.function.is_last()) {
                (true, _) => Time::MIN,
                (false, true) => at.time,
                (false, false) => at.time - reading.window,
            };
            let look = |series: &Series| {
                let later = series.entries(at.time, Time::MAX, 0).filter(|point| point.marker().is_none()).count();
                if later > 0 {
                    step.notes.push(format!("Samples with a later time, and so not read yet: {later}."));
                }
                // With none in the window, the last one before it tells the most.
                let before = usize::from(series.window(start, at.time).next().is_none());
                series.entries(start, at.time, before).collect()
            };
            self.with_series(at, reading.metric, labels, look).unwrap_or_default()
        };
        step.more_samples = points.len().saturating_sub(MOST_SAMPLES);
        step.samples = points.into_iter().skip(step.more_samples).map(Into::into).collect();
    }

    fn explain_metric(&self, step: &mut Step, at: At, id: MetricId, labels: &Labels) {
        let policies = self.excerpt.policies;
        let metric = &policies[id];
        let mut at = At { reader: at.reader.of(metric), ..at };
        let mut is_comparable = true;
        if keeps_own_time(metric) {
            let computed = self.with_series(at, id, labels, |series| series.computed()).flatten();
            let time = computed.map_or(at.time, |computed| computed.at.min(at.time));
            match self.excerpt.reaches(time, &policies.read_by_metric(metric), at.reader) {
                Ok(()) if time == at.time => {}
                Ok(()) => {
                    step.notes.push(format!("It was computed at {time}."));
                    at.time = time;
                }
                Err(gone) => {
                    step.notes
                        .push(format!("It was computed at {time}, but {gone}. Its inputs are shown as they are now."));
                    (at.time, is_comparable) = (self.excerpt.now, false);
                }
            }
        }
        let again = match &metric.kind {
            &MetricKind::Reading(reading) => {
                step.definition = Some(policies[reading].to_string());
                if is_of_one_series(&policies[reading]) {
                    self.add(step, at, |at| self.partner(at, reading, labels));
                } else {
                    self.explain_reading(step, at, reading, labels);
                }
                Some(self.table(at, reading).lookup(labels))
            }
            MetricKind::Expression(formula) | MetricKind::Health(formula) => {
                step.definition = Some(formula.to_string());
                self.add_operands(step, at, formula, labels);
                if metric.uses_previous() {
                    self.add(step, at, |at| self.previous(at, id, labels));
                }
                let is_repeatable = matches!(metric.kind, MetricKind::Expression(_)) && !metric.uses_previous();
                is_repeatable.then(|| self.view(at, |view| view.number(formula, Bindings::of(labels))))
            }
            MetricKind::Samples
            | MetricKind::Events
            | MetricKind::Builtin(_)
            | MetricKind::Query { .. }
            | MetricKind::Archive(_) => None,
        };
        if let Some(Ok(again)) = again.filter(|_| is_comparable)
            && self.with_series(at, id, labels, |_| ()).is_some()
            && step.finding.value.as_f64().is_none_or(|shown| number::compare(shown, again.number).is_ne())
        {
            step.notes.push(format!("Samples have come late. With them, it would have been {}.", Short(again.number)));
        }
    }

    /// The result before the newest one.
    fn previous(&self, at: At, id: MetricId, labels: &Labels) -> Step {
        let before_newest =
            |series: &Series| series.window(Time::MIN, series.heard(at.time)? - Duration::MICROSECOND).next_back();
        let point = self.with_series(at, id, labels, before_newest).flatten();
        let value = point.map_or(Json::Null, |point| number::json(point.value));
        Step::new(StepKind::Variable, "previous", Finding::new(&Labels::default(), Ok((value, Provenance::NONE))))
    }

    fn add_operands(&self, step: &mut Step, at: At, formula: &Formula, labels: &Labels) {
        for (mention, operand) in formula.operands() {
            match operand {
                Operand::Metric(id) => {
                    self.add(step, at, |at| self.partner(at, self.excerpt.policies[id].bare, labels));
                }
                Operand::Parameter(parameter) => self.add(step, at, |at| {
                    let result = self.view(at, |view| output(view, parameter, labels, Scope::new(at.time)));
                    let mut step =
                        Step::new(StepKind::Parameter, &mention.name, Finding::new(&Labels::default(), result));
                    step.definition = parameter.text().map(|_| parameter.to_string());
                    self.add_operands(&mut step, at, parameter, labels);
                    step
                }),
                Operand::Variable => {}
            }
        }
    }
}

fn output(
    view: &TickView,
    formula: &Formula,
    labels: &Labels,
    mut scope: Scope,
) -> Result<(Json, Provenance), Unknown> {
    view.evaluate(formula, Bindings::of(labels), &mut scope, |output| Ok(output.json()))
}

fn is_of_one_series(reading: &Reading) -> bool {
    reading.aggregate.is_none() && reading.quantile.is_none() && reading.offset.is_none()
}

fn no_such_instance() -> Unknown {
    Unknown::Source("it has no instance with these labels".into())
}

/// What a series gives to an aggregate, or why nothing. None for one that has ended and left nothing.
fn share(presence: Presence) -> Option<Result<Value, Unknown>> {
    match presence {
        Presence::Heard(result) | Presence::Silent { result, .. } => Some(result),
        Presence::New(why) | Presence::Unmeasured(why) => Some(Err(why)),
        Presence::Ended { remains, .. } => remains.map(Ok),
        Presence::Forgotten { .. } => None,
    }
}
