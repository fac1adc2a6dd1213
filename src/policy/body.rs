//! A webhook's `body`: an expression over `decision`, whose result is sent in place of the decision.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::compiler::Compiler;
use super::fields::{Fields, Parsed};
use super::formula::Place;
use super::yaml::{Entry, Node};
use super::{Common, EventKind, Formula, Kind};
use crate::decision::{Decision, Detail, Subject};
use crate::expr::{Failure, Output, Scope};
use crate::fingerprint::Fingerprint;
use crate::metrics::Labels;
use crate::time::Time;

/// The fields that only some decisions have. The others get them as `()`, so that one body serves for all.
const OPTIONAL: [&str; 17] = [
    "silenced", "value", "step", "from", "to", "shadow", "manual", "since", "until", "size", "cause", "job",
    "priority", "slot", "waited", "group", "only_to",
];

#[derive(Clone, Debug)]
pub struct Body {
    formula: Arc<Formula>,
    /// Fields that are added to the result, each from a file. The expression never sees them.
    pub files: Vec<(String, PathBuf)>,
}

impl Body {
    /// `policy` is the one that made the decision, unless that is gone.
    pub fn of(&self, decision: &Decision, policy: Option<&Common>) -> Result<Value, Failure> {
        self.formula.evaluate(&mut scope(&self.formula, decision, policy), as_json)
    }

    pub(super) fn meaning(&self) -> Fingerprint {
        Fingerprint::of([self.formula.meaning()])
    }
}

/// Its time is that of the decision, and not that of the attempt.
fn scope(formula: &Formula, decision: &Decision, policy: Option<&Common>) -> Scope {
    let mut scope = formula.scope(decision.time);
    scope.set("decision", &variable(decision, policy));
    scope
}

fn variable(decision: &Decision, policy: Option<&Common>) -> Value {
    let Decision { kind, name, labels, reason, .. } = decision;
    let mut fields = json!(decision);
    for field in OPTIONAL {
        fields[field] = fields[field].take();
    }
    fields["summary"] = format!("{decision}, as {reason}").into();
    fields["key"] = Fingerprint::long([format!("{kind}/{name}{labels}")]).into();
    fields["annotations"] = json!(policy.map(|policy| policy.annotate(labels, decision.value())).unwrap_or_default());
    fields
}

fn trial() -> Decision {
    let (name, labels) = (&"trial".into(), &Labels::default());
    let subject = Subject { time: Time::default(), kind: Kind::Alert, name, labels };
    subject.decides(EventKind::Fire, Detail::Measured { value: 1.0 }, "it is a trial".into())
}

fn as_json(output: &Output) -> Result<Value, String> {
    match output.json() {
        table @ (Value::Object(_) | Value::Array(_)) => Ok(table),
        _ => Err("a body must give a map, such as `#{text: decision.summary}`, or an array".into()),
    }
}

impl Compiler<'_> {
    pub(super) fn body(&mut self, fields: &Fields) -> Option<Body> {
        if !fields.has("body") {
            fields.refuse(&["body_files"], "goes with `body`");
        }
        let file = |Entry { key, value, .. }: &Entry| Ok((key.to_string(), value.path()?));
        let files = fields.optional("body_files", |node| node.entries()?.iter().map(file).collect());
        let formula = fields.optional("body", |node| self.body_formula(node))?;
        Some(Body { formula: formula.into(), files: files.unwrap_or_default() })
    }

    /// A fault that showed only with the first decision would cost a page, so it is tried on one now.
    fn body_formula(&mut self, node: &Node) -> Parsed<Formula> {
        let formula = self.without_metrics(node, Place::Body, "it sees `decision` and constant parameters")?;
        let trial = trial();
        let known = variable(&trial, None);
        if let Some(field) = formula.properties_of("decision").find(|&field| known.get(field).is_none()) {
            let fields = known.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
            return Err(node.error(format!("a decision has no field `{field}`")).suggest(field, fields).into());
        }
        // A failure proves nothing: the trial lacks the labels and numbers of the real decisions.
        let outcome = self.load_time.run(&formula, &node.span, &mut scope(&formula, &trial, None), self.report);
        if let Some(Ok(output)) = outcome {
            as_json(&output).map_err(|reason| node.error(reason))?;
        }
        Ok(formula)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_that_the_api_documents_is_known() {
        let (_, rest) = include_str!("../../docs/openapi.yaml").split_once("\n    Decision:\n").unwrap();
        let (schema, _) = rest.split_once("\n    Status:").unwrap();
        let keys = schema.lines().filter_map(|line| Some(line.strip_prefix("        ")?.split_once(':')?.0));
        let known = variable(&trial(), None);
        let fields: Vec<&str> = keys.filter(|key| !key.starts_with(' ')).collect();
        assert!(fields.len() > OPTIONAL.len() && fields.iter().all(|field| known.get(field).is_some()), "{fields:?}");
    }
}
