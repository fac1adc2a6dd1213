//! Resolves the names in an expression to variables, parameters and metrics.

use std::sync::Arc;

use super::place::YIELDING;
use super::{Arithmetic, Expression, Formula, Place, words};
use crate::diagnostic::{Diagnostic, Span};
use crate::expr::{Failure, Mention, Output, Scope};
use crate::fingerprint::Fingerprint;
use crate::metrics::Synthesis;
use crate::policy::compiler::Compiler;
use crate::policy::fields::Parsed;
use crate::policy::yaml::{Entry, Node};
use crate::policy::{Builtin, Section};
use crate::time::Time;

impl<'a> Compiler<'a> {
    pub fn numeric(&mut self, node: &Node, place: Place) -> Parsed<Formula> {
        self.formula(node, place, |output| output.number().map(drop))
    }

    pub fn condition(&mut self, node: &Node, place: Place) -> Parsed<Formula> {
        self.formula(node, place, |output| output.truth().map(drop))
    }

    /// For a place that is away from any stream. `help` says what it has instead.
    pub fn without_metrics(&mut self, node: &Node, place: Place, help: &str) -> Parsed<Formula> {
        let formula = self.formula(node, place, |_| Ok(()))?;
        match formula.metrics().first() {
            Some((metric, _)) => {
                Err(Diagnostic::error(&metric.span, format!("`{}` cannot be read here", metric.name)).help(help).into())
            }
            None => Ok(formula),
        }
    }

    /// Compiles a node. If it needs no input, it is run, and `accept` judges the result.
    fn formula(&mut self, node: &Node, place: Place, accept: fn(&Output) -> Result<(), String>) -> Parsed<Formula> {
        let text = node.text()?;
        let mut formula = if text.trim().parse::<f64>().is_ok() {
            Formula::number(node.number()?)
        } else {
            let expression = self.expression(text, &node.span, place).ok_or(None)?;
            Formula { constant: None, script: Some(expression.into()) }
        };
        // A check is run on each definition instead.
        if !formula.needs_input() && !matches!(place, Place::Check(_)) {
            let scope = &mut Scope::new(Time::default());
            match self.load_time.run(&formula, &node.span, scope, self.report).ok_or(None)? {
                Ok(output) => {
                    accept(&output).map_err(|reason| node.error(reason))?;
                    // A parameter may be text that only looks like a number.
                    formula.constant = output.number().ok().filter(|_| !output.is_text());
                    if let Some(expression) = formula.script.as_mut().and_then(Arc::get_mut) {
                        expression.table = Some(output).filter(Output::is_table);
                    }
                }
                Err(Failure { reason, .. }) => {
                    self.report.add(Diagnostic::warning(&node.span, format!("this will always be unknown: {reason}")));
                }
            }
        }
        if formula.script.is_some() {
            self.resolved.note(node, formula.meaning());
        }
        Ok(formula)
    }

    fn expression(&mut self, text: &str, span: &Span, place: Place) -> Option<Expression> {
        let variables = self.variables(text, span, place);
        // A number has no properties, so `window.size` is the name of a metric.
        let given: Vec<&str> =
            variables.iter().copied().filter(|name| !["window", "previous"].contains(name)).collect();
        let script = self.sandboxes.of(span.team()).compile(text, span, &given, self.report)?;
        let mentions = script.mentions.clone();
        let mut expression = Expression::new(script);
        // Every name is resolved before giving up, so that each fault is reported.
        let meanings: Vec<_> =
            mentions.iter().map(|mention| self.resolve(mention, place, &variables, &mut expression)).collect();
        let mut parts: Vec<String> = meanings.into_iter().collect::<Option<_>>()?;
        if place != Place::Job {
            self.report.parsed(expression.check_namesakes())?;
        }
        parts.push(expression.script.fingerprint.to_string());
        expression.fingerprint = Fingerprint::of(parts);
        expression.arithmetic = Arithmetic::of(&expression).map(Box::new);
        Some(expression)
    }

    /// Those of a place that no definition takes the name of, as a metric `labels` or `labels.count` does.
    fn variables(&self, text: &str, span: &Span, place: Place) -> Vec<&'static str> {
        let is_taken = |variable: &str| {
            let mut names = words(text).filter(|word| word.split('.').next() == Some(variable));
            names.any(|name| self.is_defined(name, span) || self.is_defined(variable, span))
        };
        let yields = |variable: &&str| place != Place::Job && YIELDING.contains(variable);
        place.variables().iter().copied().filter(|variable| !(yields(variable) && is_taken(variable))).collect()
    }

    pub(super) fn is_defined(&self, name: &str, at: &Span) -> bool {
        [Section::Parameters, Section::Metrics]
            .into_iter()
            .any(|section| self.sections.visible(section, name, at).is_some())
    }

    /// Adds what a name stands for to the expression, and gives its meaning.
    pub(super) fn resolve(
        &mut self,
        mention: &Mention,
        place: Place,
        variables: &[&'static str],
        expression: &mut Expression,
    ) -> Option<String> {
        let Mention { name, span, .. } = mention;
        if let Some(variable) = variables.iter().find(|variable| *variable == name) {
            expression.variables.push(variable);
            return Some(String::new());
        }
        if let Some(entry) = self.sections.visible(Section::Parameters, name, span) {
            let parameter = self.named_formula(Section::Parameters, entry, span)?;
            self.report.parsed(expression.add_parameter(mention, &parameter, place))?;
            return Some(parameter.meaning());
        }
        if let Some(why) = place.lacks(name) {
            let error = Diagnostic::error(span, format!("`{name}` is not known here"));
            if !place.leaves_to_metrics(name) {
                self.report.add(error.help(why));
                return None;
            }
            if !self.is_defined(name, span) {
                let how =
                    format!("to read a pushed metric of this name, put `{name}: {{kind: gauge}}` under `metrics`");
                self.report.forbid(error.help(format!("{why}; {how}")));
            }
        }
        let id = self.metric(name, span)?;
        include(&mut expression.metrics, &[(mention.clone(), id)]);
        Some(self.metrics[id.0].fingerprint.to_string())
    }

    /// A definition under `functions` or `parameters`.
    pub fn named_formula(&mut self, section: Section, entry: &'a Entry, mention: &Span) -> Option<Arc<Formula>> {
        let key = (section, entry.key.to_string());
        if let Some(known) = self.formulas.get(&key) {
            return known.clone();
        }
        let formula = self.descend(section, entry, mention, |compiler| {
            let formula = if section == Section::Functions {
                compiler.function_definition(entry)
            } else {
                compiler.parameter_definition(entry)
            };
            compiler.report.parsed(formula).map(Arc::new)
        });
        if let Some(formula) = &formula {
            self.meanings.insert((section, (*entry.key).into()), Fingerprint::of([formula.meaning()]));
        }
        self.formulas.insert(key, formula.clone());
        formula
    }

    fn function_definition(&mut self, entry: &Entry) -> Parsed<Formula> {
        let name = entry.local_name();
        if name.parse::<Synthesis>().is_ok() {
            let error = Diagnostic::error(&entry.key_span, format!("`{name}` is a built-in function"));
            self.report.forbid(error.help("give this one another name"));
        }
        if self.sections.function(entry.key_span.team(), name).is_some_and(|first| first.key != entry.key) {
            return refuse_name(entry, "differs from another function only in letter case");
        }
        self.numeric(&entry.value, Place::Function)
    }

    fn parameter_definition(&mut self, entry: &Entry) -> Parsed<Formula> {
        let name = entry.local_name();
        if name.parse::<Builtin>().is_ok() || ["value", "values", "capacity", "rule"].contains(&name) {
            return refuse_name(entry, "is built in");
        }
        if self.sections.owned(Section::Metrics, entry.key_span.team(), name).is_some() {
            return refuse_name(entry, "is both a parameter and a metric");
        }
        if name.starts_with(char::is_numeric) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c)) {
            return refuse_name(entry, "cannot stand in an expression: use letters, digits and `_`");
        }
        self.formula(&entry.value, Place::Parameter, |_| Ok(()))
    }
}

fn refuse_name(entry: &Entry, why: &str) -> Parsed<Formula> {
    Err(Diagnostic::error(&entry.key_span, format!("`{}` {why}", entry.local_name())).into())
}

impl Expression {
    /// It shares one scope with its parameters, so a name cannot be a variable in one and a definition in another.
    fn check_namesakes(&self) -> Parsed<()> {
        let mut defined = self.metrics.iter().map(|(name, _)| name).chain(self.parameters.iter().map(|(name, _)| name));
        match defined.find(|mention| YIELDING.contains(&&*mention.name) && self.variables.contains(&&*mention.name)) {
            Some(Mention { name, span, .. }) => {
                let message =
                    format!("`{name}` is a definition here, and a variable in a parameter that is used with it");
                Err(Diagnostic::error(span, message).help("rename the definition").into())
            }
            None => Ok(()),
        }
    }

    /// Takes on a parameter that it names, and with it all that the parameter needs.
    pub(super) fn add_parameter(&mut self, mention: &Mention, parameter: &Arc<Formula>, place: Place) -> Parsed<()> {
        if let Some(inner) = &parameter.script {
            for variable in &inner.variables {
                if let Some(why) = place.lacks(variable) {
                    let message = format!("`{}` uses `{variable}`, which is not known here", mention.name);
                    return Err(Diagnostic::error(&mention.span, message).help(why).into());
                }
            }
            self.variables.extend(&inner.variables);
            self.variables.sort_unstable();
            self.variables.dedup();
            self.reads_time |= inner.reads_time;
            self.has_or |= inner.has_or;
            let mut metrics = inner.metrics.clone();
            for (metric, _) in &mut metrics {
                metric.is_optional |= mention.is_optional;
            }
            include(&mut self.metrics, &metrics);
            include(&mut self.parameters, &inner.parameters);
        }
        include(&mut self.parameters, &[(mention.clone(), parameter.clone())]);
        Ok(())
    }
}

/// Adds the names that the list lacks. One that it has stays optional only if it is so in both.
fn include<T: Clone>(list: &mut Vec<(Mention, T)>, more: &[(Mention, T)]) {
    for item in more {
        match list.iter_mut().find(|(mention, _)| mention.name == item.0.name) {
            Some((known, _)) => known.is_optional &= item.0.is_optional,
            None => list.push(item.clone()),
        }
    }
}
