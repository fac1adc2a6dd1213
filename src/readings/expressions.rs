//! Evaluates expressions over a tick's values, of which some may be partial or unknown.

use std::sync::Arc;

use super::TickView;
use crate::evidence::{Leeway, News, Provenance, Unknown, Value};
use crate::expr::{Output, Scalar, Scope};
use crate::metrics::{Labels, Point};
use crate::number::Bounds;
use crate::policy::{Arithmetic, Formula, Inputs};
use crate::time::Duration;

/// What an evaluation may use without drawing on the budget, so that no runaway script starves a plain one.
const FREE_OPERATIONS: u64 = 200;

/// The numbers behind the names in an expression, in the order of its [mentions](Formula::mentions).
pub type Terms = smallvec::SmallVec<[Option<f64>; 1]>;

/// The instance that an expression is evaluated for, and the variables that it has there.
#[derive(Clone, Copy)]
pub struct Bindings<'a> {
    labels: &'a Labels,
    value: Option<&'a Result<Value, Unknown>>,
    capacity: Option<&'a Result<u32, Unknown>>,
    /// The samples that a function is given, and the length of their window.
    window: Option<(&'a [Point], Duration)>,
    previous: Option<f64>,
}

impl<'a> Bindings<'a> {
    pub fn of(labels: &'a Labels) -> Bindings<'a> {
        Bindings { labels, value: None, capacity: None, window: None, previous: None }
    }

    pub fn in_rule(
        labels: &'a Labels,
        value: &'a Result<Value, Unknown>,
        capacity: Option<&'a Result<u32, Unknown>>,
    ) -> Bindings<'a> {
        Bindings { value: Some(value), capacity, ..Bindings::of(labels) }
    }

    pub(super) fn of_window(labels: &'a Labels, points: &'a [Point], window: Duration) -> Bindings<'a> {
        Bindings { window: Some((points, window)), ..Bindings::of(labels) }
    }

    pub(super) fn in_metric(labels: &'a Labels, previous: Option<f64>) -> Bindings<'a> {
        Bindings { previous, ..Bindings::of(labels) }
    }

    /// Sets the variables that a formula uses, but for `value`, which may be partial.
    fn set_variables(&self, formula: &Formula, scope: &mut Scope) -> Result<(), Unknown> {
        if let Some(capacity) = self.capacity.filter(|_| formula.uses("capacity")) {
            scope.set("capacity", capacity.clone()?);
        }
        if formula.uses("labels") {
            scope.set("labels", self.labels);
        }
        if formula.uses("previous") {
            scope.set("previous", &serde_json::Value::from(self.previous));
        }
        let Some((points, window)) = self.window else { return Ok(()) };
        if formula.uses("values") {
            scope.set_array("values", &points.iter().map(|point| point.value).collect::<Vec<_>>());
        }
        if formula.uses("times") {
            scope.set_array("times", &points.iter().map(|point| point.time.seconds()).collect::<Vec<_>>());
        }
        if formula.uses("window") {
            scope.set("window", window.as_seconds());
        }
        Ok(())
    }
}

pub struct Truth {
    pub holds: bool,
    pub from: Provenance,
    pub terms: Terms,
}

/// What is known of the operands that were set in a scope.
struct Operands {
    from: Provenance,
    /// Why an operand is missing that `||` or `&&` may do without.
    missing: Option<Unknown>,
}

impl TickView<'_> {
    /// The result on the values as they are. If one of them is partial, it could be anything.
    pub fn number(&self, formula: &Formula, bindings: Bindings) -> Result<Value, Unknown> {
        if let Some(number) = formula.constant {
            return Ok(Value { number, from: Provenance::NONE });
        }
        let (number, from, ()) = match self.plainly(formula, bindings, Scalar::number, |_, _| ()) {
            Some(found) => found,
            None => self.in_scope(formula, |scope| {
                self.evaluate(formula, bindings, scope, Output::number).map(|(number, from)| (number, from, ()))
            })?,
        };
        Ok(as_seen(number, from))
    }

    #[inline]
    pub fn number_and_terms(&self, formula: &Formula, bindings: Bindings) -> Result<(Value, Terms), Unknown> {
        if let Some(number) = formula.constant {
            return Ok((Value { number, from: Provenance::NONE }, Terms::default()));
        }
        let (number, from, terms) = self.with_terms(formula, bindings, Scalar::number, Output::number)?;
        Ok((as_seen(number, from), terms))
    }

    /// As [`TickView::number`], and works out how far off a partial result may be.
    pub fn estimate(&self, formula: &Formula, bindings: Bindings) -> Result<Value, Unknown> {
        let mut value = self.number(formula, bindings)?;
        if let Some(partial) = &mut value.from.partial {
            let bounds =
                |news| self.outcomes(formula, bindings, news, Output::bounds)?.into_iter().reduce(Bounds::union);
            *partial = partial.with_leeway(Leeway::within(value.number, bounds));
        }
        Ok(value)
    }

    /// The truth of a condition on the values as they are.
    pub fn truth(&self, formula: &Formula, bindings: Bindings) -> Result<Truth, Unknown> {
        let (holds, from, terms) = self.with_terms(formula, bindings, Scalar::truth, Output::truth)?;
        Ok(Truth { holds, from, terms })
    }

    fn with_terms<T: PartialEq>(
        &self,
        formula: &Formula,
        bindings: Bindings,
        of_scalar: impl Fn(Scalar) -> Option<T>,
        of_output: Conversion<T>,
    ) -> Result<(T, Provenance, Terms), Unknown> {
        if let Some(found) = self.plainly(formula, bindings, of_scalar, Arithmetic::terms) {
            return Ok(found);
        }
        self.in_scope(formula, |scope| {
            let (result, from) = self.evaluate(formula, bindings, scope, of_output)?;
            Ok((result, from, terms(formula, scope)))
        })
    }

    /// The result of a formula that is plain arithmetic, if it has all its operands and does not fail. `note` is shown
    /// the numbers behind its names.
    #[inline]
    fn plainly<T, N>(
        &self,
        formula: &Formula,
        bindings: Bindings,
        convert: impl Fn(Scalar) -> Option<T>,
        note: impl Fn(&Arithmetic, &Inputs) -> N,
    ) -> Option<(T, Provenance, N)> {
        let arithmetic = formula.arithmetic()?;
        let (mut inputs, mut from): (Inputs, _) = ([Scalar::Bool(false); _], Provenance::NONE);
        if arithmetic.uses_value {
            let value = bindings.value?.as_ref().ok()?;
            from.add(&value.from);
            inputs[Arithmetic::VALUE] = Scalar::Float(value.number);
        }
        if arithmetic.uses_capacity {
            inputs[Arithmetic::CAPACITY] = Scalar::Int((*bindings.capacity?.as_ref().ok()?).into());
        }
        for (input, &(_, metric)) in inputs[Arithmetic::FIRST_METRIC..].iter_mut().zip(formula.metrics()) {
            let operand = self.operand(metric).lookup(bindings.labels).ok()?;
            from.add(&operand.from);
            *input = Scalar::Float(operand.number);
        }
        let result = convert(arithmetic.run(&mut inputs)?)?;
        Some((result, from, note(arithmetic, &inputs)))
    }

    /// The truth of a condition that is bad news when it holds, unless what is missing could undo it.
    pub fn verdict(&self, formula: &Formula, bindings: Bindings) -> Result<Truth, Unknown> {
        self.sure_truth(formula, bindings, true)
    }

    /// The same for a condition that is good news when it holds.
    pub fn all_clear(&self, formula: &Formula, bindings: Bindings) -> Result<Truth, Unknown> {
        self.sure_truth(formula, bindings, false)
    }

    fn sure_truth(&self, formula: &Formula, bindings: Bindings, bad_news: bool) -> Result<Truth, Unknown> {
        let truth = self.truth(formula, bindings)?;
        let news = if truth.holds == bad_news { News::Bad } else { News::Good };
        if let Some(partial) = &truth.from.partial
            && !self.stands(formula, bindings, truth.holds, news)
        {
            return Err(Unknown::Partial(partial.clone()));
        }
        Ok(truth)
    }

    /// Whether a condition holds, whatever is missing.
    pub(super) fn is_certain(&self, formula: &Formula, bindings: Bindings) -> bool {
        self.all_clear(formula, bindings).is_ok_and(|truth| truth.holds)
    }

    fn stands(&self, formula: &Formula, bindings: Bindings, holds: bool, news: News) -> bool {
        let outcomes = self.outcomes(formula, bindings, news, Output::truth);
        outcomes.is_some_and(|outcomes| outcomes.iter().all(|&outcome| outcome == holds))
    }

    /// All that an expression may give over the leeway of its operands. None if that cannot be worked out.
    fn outcomes<T>(&self, formula: &Formula, bindings: Bindings, news: News, convert: Conversion<T>) -> Option<Vec<T>> {
        self.in_scope(formula, |scope| {
            self.bind(formula, bindings, scope, Some(news)).ok()?;
            let outputs = self.metered(scope, |scope| scope.explore(|scope| formula.run(scope))).ok()?;
            outputs.iter().map(|output| convert(output).ok()).collect()
        })
    }

    /// The scope of a formula with tables is kept for the tick, so that they are not copied for each instance.
    fn in_scope<T>(&self, formula: &Formula, run: impl FnOnce(&mut Scope) -> T) -> T {
        let Some(key) = formula.scope_key() else { return run(&mut Scope::new(self.now)) };
        let kept = self.memo.scopes.borrow_mut().remove(&key);
        let mut scope = kept.unwrap_or_else(|| formula.scope(self.now));
        let result = scope.nested(run);
        self.memo.scopes.borrow_mut().insert(key, scope);
        result
    }

    pub(super) fn evaluate<T: PartialEq>(
        &self,
        formula: &Formula,
        bindings: Bindings,
        scope: &mut Scope,
        convert: Conversion<T>,
    ) -> Result<(T, Provenance), Unknown> {
        let Operands { from, missing } = self.bind(formula, bindings, scope, None)?;
        if let Some(missing) = missing {
            let outputs = self.metered(scope, |scope| scope.explore(|scope| formula.run(scope)));
            let results: Result<Vec<T>, _> = outputs.unwrap_or_default().iter().map(convert).collect();
            let mut results = results.unwrap_or_default();
            results.dedup();
            return results.pop().filter(|_| results.is_empty()).map(|result| (result, from)).ok_or(missing);
        }
        match self.metered(scope, |scope| formula.evaluate(scope, convert)) {
            Ok(result) => Ok((result, from)),
            Err(failure) => {
                self.memo.script_failures.update(|count| count + 1);
                let text: String = formula.to_string().chars().take(60).collect();
                let why: Arc<str> = format!("`{text}` failed: {failure}").into();
                self.memo.first_failures.borrow_mut().entry(failure.place.unwrap_or(text)).or_insert(why.clone());
                Err(Unknown::Script(why))
            }
        }
    }

    /// Sets each operand: as it is, or with the leeway that it has for this kind of news.
    fn bind(
        &self,
        formula: &Formula,
        bindings: Bindings,
        scope: &mut Scope,
        news: Option<News>,
    ) -> Result<Operands, Unknown> {
        let (mut from, mut missing, mut is_needed) = (Provenance::NONE, None::<Unknown>, false);
        let value = bindings.value.filter(|_| formula.uses("value")).map(|value| ("value", false, value.clone()));
        let metrics = formula
            .metrics()
            .iter()
            .map(|(mention, id)| (&*mention.variable, mention.is_optional, self.operand(*id).lookup(bindings.labels)));
        for (variable, is_optional, operand) in value.into_iter().chain(metrics) {
            match operand {
                Ok(operand) => {
                    from.add(&operand.from);
                    scope.set_within(
                        variable,
                        news.map_or(Bounds::exactly(operand.number), |news| operand.bounds(news)),
                    );
                }
                Err(why) => {
                    scope.set_within(variable, Bounds::ANY);
                    is_needed |= !is_optional;
                    // With one operand idle and another unknown, the result is unknown.
                    missing = missing.filter(|first| first.grade() >= why.grade()).or(Some(why));
                }
            }
        }
        if let Some(why) = missing.take_if(|_| is_needed) {
            return Err(why);
        }
        bindings.set_variables(formula, scope)?;
        Ok(Operands { from, missing })
    }

    /// Runs a script on the stream's budget.
    fn metered<T>(&self, scope: &mut Scope, run: impl FnOnce(&mut Scope) -> T) -> T {
        scope.allowance = self.memo.operations_left.get() + FREE_OPERATIONS;
        let result = run(scope);
        self.memo.operations_left.update(|left| left.saturating_sub(scope.used.saturating_sub(FREE_OPERATIONS)));
        result
    }
}

type Conversion<T> = fn(&Output) -> Result<T, String>;

fn as_seen(number: f64, Provenance { newest, partial }: Provenance) -> Value {
    let partial = partial.map(|partial| partial.with_leeway(Leeway::AS_SEEN));
    Value { number, from: Provenance { newest, partial } }
}

fn terms(formula: &Formula, scope: &Scope) -> Terms {
    formula.mentions().iter().map(|mention| scope.number(&mention.variable)).collect()
}
