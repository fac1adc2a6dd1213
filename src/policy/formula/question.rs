//! An expression that somebody asks for the value of, with the definitions of a set at hand.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Expression, Formula, Place};
use crate::diagnostic::{Diagnostic, Diagnostics, Report, Severity, SourceFile, Span};
use crate::expr::{Failure, Mention, Output, Scope};
use crate::metrics::Name;
use crate::policy::compiler::{self, Compiler};
use crate::policy::{MetricId, PolicySet, Section};

/// Those of every place.
const VARIABLES: [&str; 7] = ["labels", "value", "capacity", "values", "times", "window", "previous"];

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub expression: String,
    /// Whose names it uses.
    #[serde(default)]
    pub team: Option<Name>,
    /// These come before any definition of the same name.
    #[serde(default)]
    pub with: BTreeMap<String, serde_json::Value>,
}

/// What a name in an expression stands for.
#[derive(Clone, Copy)]
pub enum Operand<'a> {
    Metric(MetricId),
    Parameter(&'a Formula),
    Variable,
}

impl Question {
    /// Compiles it after all that is in the files, so that their metrics and readings keep their positions. Of the
    /// set's warnings, only those about the expression are kept.
    pub fn compile(
        &self,
        [policies, scripts]: &[Vec<Arc<SourceFile>>; 2],
        report: Report,
    ) -> Result<(PolicySet, Formula), Diagnostics> {
        let file = SourceFile::of_team(self.team.clone(), SourceFile::EXPRESSION, &*self.expression);
        let span = Span::new(&file, 0..file.text.len());
        let (mut set, formula) =
            compiler::compile_and(policies, scripts, &report, |compiler| compiler.question(self, &span));
        if let Some(team) = self.team.as_ref().filter(|team| !set.teams.contains(*team)) {
            let error = Diagnostic::unplaced(format!("there is no team `{team}`"));
            report.add(error.suggest(team, set.teams.iter().map(|team| &**team)));
        }
        let mut diagnostics = report.finish();
        let Some(formula) = formula.filter(|_| diagnostics.errors() == 0) else { return Err(diagnostics) };
        diagnostics.0.retain(|warning| warning.span.as_ref().is_some_and(|span| Arc::ptr_eq(&span.file, &file)));
        set.warnings = diagnostics;
        Ok((set, formula))
    }

    /// Whether all errors are in the expression, and none in the files.
    pub fn is_at_fault(faults: &Diagnostics) -> bool {
        let mut errors = faults.0.iter().filter(|fault| fault.severity == Severity::Error);
        errors.all(|error| error.span.as_ref().is_some_and(|span| span.file.name == SourceFile::EXPRESSION))
    }

    /// Sets a name, if it is given.
    pub fn give(&self, Mention { name, variable, .. }: &Mention, scope: &mut Scope) -> bool {
        let Some(value) = self.with.get(name) else { return false };
        scope.set_given(variable, value);
        true
    }
}

impl Formula {
    /// The names that the expression itself holds, each with what it stands for.
    pub fn operands(&self) -> impl Iterator<Item = (&Mention, Operand<'_>)> {
        self.mentions().iter().map(|mention| {
            let metric = self.metrics().iter().find(|(own, _)| own.name == mention.name);
            let parameter = self.parameters().iter().find(|(own, _)| own.name == mention.name);
            let operand = match (metric, parameter) {
                (Some(&(_, id)), _) => Operand::Metric(id),
                (None, Some((_, formula))) => Operand::Parameter(formula),
                (None, None) => Operand::Variable,
            };
            (mention, operand)
        })
    }

    /// The names in it and in its parameters.
    pub fn all_mentions(&self) -> impl Iterator<Item = &Mention> {
        self.mentions().iter().chain(self.parameters().iter().flat_map(|(_, parameter)| parameter.mentions()))
    }

    /// Runs it in a scope that has all its [operands](Formula::operands), even if its result is known from the load.
    pub fn run_afresh(&self, scope: &mut Scope) -> Result<Output, Failure> {
        match &self.script {
            Some(expression) => scope.run(&expression.script),
            None => self.run_alone(scope),
        }
    }
}

impl Compiler<'_> {
    fn question(&mut self, question: &Question, span: &Span) -> Option<Formula> {
        // After any other name, a dot goes on with the name of a metric.
        let given = question.with.iter().filter(|(_, value)| !value.is_number()).map(|(name, _)| &**name);
        let labels = Some("labels").filter(|name| !self.is_defined(name, span));
        let with_properties: Vec<&str> = given.chain(labels).collect();
        let sandbox = self.sandboxes.of(span.team());
        let script = sandbox.compile(&question.expression, span, &with_properties, self.report)?;
        let mentions = script.mentions.clone();
        let mut expression = Expression::new(script);
        let is_open = |mention: &Mention| !question.with.contains_key(&mention.name);
        for mention in mentions.iter().filter(|mention| is_open(mention)) {
            self.resolve_anywhere(mention, &mut expression);
        }
        expression.metrics.retain(|(mention, _)| is_open(mention));
        expression.parameters.retain(|(mention, _)| is_open(mention));
        expression.variables.retain(|&variable| !question.with.contains_key(variable));
        Some(Formula { constant: None, script: Some(expression.into()) })
    }

    /// Besides what a policy can name, it takes the variables of every place and the names under `functions`.
    fn resolve_anywhere(&mut self, mention: &Mention, expression: &mut Expression) -> Option<()> {
        let (sections, mention) = (self.sections, &self.within_its_team(mention));
        let Mention { name, span, .. } = mention;
        if !self.is_defined(name, span) {
            if let Some(variable) = VARIABLES.into_iter().find(|variable| variable == name) {
                expression.variables.push(variable);
                return Some(());
            }
            if let Some(entry) = sections.visible(Section::Functions, name, span) {
                let function = self.named_formula(Section::Functions, entry, span)?;
                return self.report.parsed(expression.add_parameter(mention, &function, Place::Function));
            }
        }
        self.resolve(mention, Place::Parameter, &[], expression).map(drop)
    }

    /// Lets the administrator ask for a team's definition as `TEAM.NAME`.
    fn within_its_team(&self, mention: &Mention) -> Mention {
        let Mention { name, span, .. } = mention;
        if let Some((team, _)) = name.split_once('.').filter(|_| span.team().is_none()) {
            let file = SourceFile::of_team(Some(team.into()), SourceFile::EXPRESSION, &*span.file.text);
            let span = Span::new(&file, span.range.clone());
            if self.is_defined(name, &span) {
                return Mention { span, ..mention.clone() };
            }
        }
        mention.clone()
    }
}
