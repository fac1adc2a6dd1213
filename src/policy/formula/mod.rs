//! Expressions with their names resolved to metrics and parameters.

mod arithmetic;
mod compile;
mod place;
mod question;

use std::sync::Arc;

pub use arithmetic::{Arithmetic, Inputs};
pub use place::Place;
pub use question::{Operand, Question};

use super::{Builtin, MetricId};
use crate::expr::{Failure, Mention, Output, Scope, Script};
use crate::fingerprint::Fingerprint;
use crate::time::Time;

/// A number or an expression. One that needs no input is worked out at load, and never enters Rhai again.
#[derive(Clone, Debug)]
pub struct Formula {
    pub constant: Option<f64>,
    script: Option<Arc<Expression>>,
}

#[derive(Debug)]
struct Expression {
    script: Script,
    /// With those that its parameters read, and likewise below.
    metrics: Vec<(Mention, MetricId)>,
    /// Each after those that it uses.
    parameters: Vec<(Mention, Arc<Formula>)>,
    /// The variables that the place of use must supply.
    variables: Vec<&'static str>,
    reads_time: bool,
    has_or: bool,
    fingerprint: Fingerprint,
    /// Its result, if that is a map or an array and needs no input.
    table: Option<Output>,
    arithmetic: Option<Box<Arithmetic>>,
}

impl Expression {
    /// With none of its names resolved yet.
    fn new(script: Script) -> Expression {
        Expression {
            metrics: Vec::new(),
            parameters: Vec::new(),
            variables: Vec::new(),
            reads_time: script.reads_time,
            has_or: script.has_or,
            fingerprint: Fingerprint::default(),
            table: None,
            arithmetic: None,
            script,
        }
    }
}

impl Formula {
    pub fn number(number: f64) -> Formula {
        Formula { constant: Some(number), script: None }
    }

    /// The expression as written; none for a plain number.
    pub fn text(&self) -> Option<&str> {
        self.script.as_ref().map(|expression| expression.script.text())
    }

    /// The same without Rhai, if it is no more than that.
    #[inline]
    pub fn arithmetic(&self) -> Option<&Arithmetic> {
        self.script.as_ref()?.arithmetic.as_deref()
    }

    /// The metrics that must be set in the scope.
    pub fn metrics(&self) -> &[(Mention, MetricId)] {
        self.script.as_ref().map_or(&[], |expression| &expression.metrics)
    }

    fn parameters(&self) -> &[(Mention, Arc<Formula>)] {
        self.script.as_ref().map_or(&[], |expression| &expression.parameters)
    }

    /// The names that the expression itself holds.
    pub fn mentions(&self) -> &[Mention] {
        self.script.as_ref().map_or(&[], |expression| &expression.script.mentions)
    }

    /// The parameters that the expression itself names.
    pub fn named_parameters(&self) -> impl Iterator<Item = &Mention> {
        let is_defined = |name: &str| self.parameters().iter().any(|(parameter, _)| parameter.name == name);
        self.mentions()
            .iter()
            .filter(move |mention| is_defined(&mention.name) || Builtin::PARAMETERS.contains(&&*mention.name))
    }

    /// The metrics that the expression itself names, each with its position among the [mentions](Formula::mentions).
    pub fn named_metrics(&self) -> impl Iterator<Item = (usize, &Mention)> {
        let is_metric = |name: &str| self.metrics().iter().any(|(metric, _)| metric.name == name);
        self.mentions().iter().enumerate().filter(move |(_, mention)| is_metric(&mention.name))
    }

    /// The names that follow a variable and a dot in its text, and are not called.
    pub(super) fn properties_of<'a>(&'a self, variable: &'a str) -> impl Iterator<Item = &'a str> {
        let pieces = self.text().unwrap_or_default().split_inclusive(ends_a_word);
        let uncalled = pieces.map(|piece| piece.strip_suffix(|c| c != '(' && ends_a_word(c)).unwrap_or(piece));
        let properties =
            uncalled.filter_map(move |word| word.strip_prefix(variable)?.strip_prefix('.')?.split('.').next());
        properties.filter(|property| !property.is_empty() && !property.ends_with('('))
    }

    pub fn uses(&self, variable: &str) -> bool {
        self.script.as_ref().is_some_and(|expression| expression.variables.contains(&variable))
    }

    /// The labels that it or its parameters read as `labels.NAME`.
    pub(super) fn label_names(&self) -> impl Iterator<Item = &str> {
        let parts = self.parameters().iter().map(|(_, parameter)| &**parameter).chain([self]);
        parts.filter(|part| part.uses("labels")).flat_map(|part| part.properties_of("labels"))
    }

    pub fn reads_time(&self) -> bool {
        self.script.as_ref().is_some_and(|expression| expression.reads_time)
    }

    pub fn has_or(&self) -> bool {
        self.script.as_ref().is_some_and(|expression| expression.has_or)
    }

    /// The metrics that it adds up, each with its factor, if it does nothing else.
    pub(super) fn summands(&self) -> Option<Vec<(MetricId, f64)>> {
        let metric = |variable: &str| self.metrics().iter().find(|(mention, _)| mention.variable == variable);
        let summands = self.script.as_ref()?.script.summands()?;
        summands.into_iter().map(|(variable, factor)| Some((metric(&variable)?.1, factor))).collect()
    }

    pub(super) fn needs_input(&self) -> bool {
        self.script.as_ref().is_some_and(|e| e.reads_time || !e.metrics.is_empty() || !e.variables.is_empty())
    }

    /// Changes when what the formula computes does.
    pub fn meaning(&self) -> String {
        match (&self.script, self.constant) {
            (Some(expression), None) => expression.fingerprint.to_string(),
            (_, constant) => constant.unwrap_or_default().to_string(),
        }
    }

    /// The parameters that are constant maps or arrays.
    fn tables(&self) -> impl Iterator<Item = (&str, &Output)> {
        self.parameters().iter().filter_map(|(mention, parameter)| Some((&*mention.variable, parameter.table()?)))
    }

    fn table(&self) -> Option<&Output> {
        self.script.as_ref()?.table.as_ref()
    }

    /// The same for formulas that can use one [scope](Formula::scope). None if a new one costs nothing.
    pub fn scope_key(&self) -> Option<Fingerprint> {
        self.tables().next().and(self.script.as_ref()).map(|expression| expression.fingerprint)
    }

    /// A scope that holds its tables already, so that many runs can share one copy of them.
    pub fn scope(&self, now: Time) -> Scope {
        let mut scope = Scope::new(now);
        for (variable, table) in self.tables() {
            scope.set(variable, table.clone());
        }
        scope
    }

    /// Runs the parameters and then the expression, in a scope that holds the metrics and variables.
    pub fn run(&self, scope: &mut Scope) -> Result<Output, Failure> {
        for (Mention { name, variable, .. }, parameter) in self.parameters() {
            if parameter.table().is_some() && scope.has(variable) {
                continue;
            }
            let output = parameter.run_alone(scope).map_err(|failure| failure.within(name))?;
            scope.set(variable, output);
        }
        self.run_alone(scope)
    }

    /// Runs it, and takes a result of the wrong kind for a failure at its start.
    pub fn evaluate<T>(&self, scope: &mut Scope, convert: fn(&Output) -> Result<T, String>) -> Result<T, Failure> {
        let place = || self.script.as_ref().map(|expression| expression.script.place());
        convert(&self.run(scope)?).map_err(|reason| Failure { reason, place: place() })
    }

    fn run_alone(&self, scope: &mut Scope) -> Result<Output, Failure> {
        match (&self.script, self.constant) {
            (Some(expression), None) => expression.table.clone().map_or_else(|| scope.run(&expression.script), Ok),
            (_, constant) => Ok(constant.unwrap_or_default().into()),
        }
    }
}

impl std::fmt::Display for Formula {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.text() {
            Some(text) => f.write_str(&text.split_whitespace().collect::<Vec<_>>().join(" ")),
            None => crate::number::Short(self.constant.unwrap_or_default()).fmt(f),
        }
    }
}

/// All in a text that could be a name, with its dots.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(ends_a_word)
}

fn ends_a_word(c: char) -> bool {
    !c.is_alphanumeric() && !"_.".contains(c)
}
