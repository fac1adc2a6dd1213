//! What a test says of one instance at one moment: a decision, or some of its values.

use serde_json::Value;

use super::{TestParser, facts, service};
use crate::decision::Decision;
use crate::diagnostic::{Diagnostic, Span};
use crate::metrics::Labels;
use crate::number::{self, Short};
use crate::policy::fields::{Fields, Parsed};
use crate::policy::yaml::Node;
use crate::policy::{EventKind, Kind, Policy, PolicySet, team};
use crate::time::{Duration, Time};
use crate::views;

pub struct Claim {
    pub span: Span,
    pub time: Time,
    pub policy: (Kind, usize),
    pub labels: Labels,
    /// Keys with their values as written.
    pub stated: Vec<(&'static str, String)>,
}

/// The fields that a decision of this kind has.
pub fn decision_keys(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Rule => &["event", "value", "step"],
        Kind::Target => &["event", "from", "to"],
        Kind::Pool => &["event", "job", "priority", "slot", "waited"],
        Kind::Watchdog | Kind::Alert => &["event", "cause"],
        Kind::Share => &["event"],
    }
}

/// A value as a test writes it.
pub fn spell(value: &Value) -> String {
    match value {
        Value::Null => "unknown".into(),
        Value::String(text) => text.clone(),
        other => other.as_f64().map_or_else(|| other.to_string(), |number| Short(number).to_string()),
    }
}

/// A number may be written in full, or as it is printed.
pub fn agrees(stated: &str, actual: &Value) -> bool {
    match stated.trim().parse::<f64>().ok().zip(actual.as_f64()) {
        Some((stated, number)) => number::compare(stated, number).is_eq() || spell(actual).parse() == Ok(stated),
        None => stated == spell(actual),
    }
}

impl Claim {
    pub fn holds_of(&self, values: &Value) -> bool {
        self.stated.iter().all(|(key, stated)| agrees(stated, &values[key]))
    }

    pub fn is_about(&self, policies: &PolicySet, decision: &Decision) -> bool {
        self.labels == decision.labels && Some(self.policy) == position(policies, decision)
    }

    pub fn subject<'a>(&self, policies: &'a PolicySet) -> Option<Policy<'a>> {
        policies.policy(self.policy)
    }
}

/// Which policy made a decision.
pub fn position(policies: &PolicySet, decision: &Decision) -> Option<(Kind, usize)> {
    policies.find(decision.kind, &decision.name).map(|policy| (policy.kind, policy.index))
}

impl TestParser<'_> {
    pub(super) fn decision(&self, node: &Node, start: Time) -> Parsed<Claim> {
        let (claim, fields) = self.claim(node, "a decision", |kind| decision_keys(kind).to_vec(), start)?;
        fields.required("event", Node::choice::<EventKind>);
        if claim.subject(self.policies).is_some_and(|policy| views::target_of(self.policies, policy).is_some()) {
            return Err(node.error("a rule with a target decides nothing itself").help("name its `target`").into());
        }
        Ok(claim)
    }

    pub(super) fn values(&self, node: &Node, start: Time) -> Parsed<Claim> {
        let (claim, fields) = self.claim(node, "a value", facts::keys, start)?;
        fields.any_of(&facts::keys(claim.policy.0));
        if let (Kind::Target, index) = claim.policy
            && self.policies.targets[index].model.is_none()
        {
            fields.refuse(service::KEYS, "needs a target with a `model`");
        }
        Ok(claim)
    }

    fn claim<'n>(
        &'n self,
        node: &'n Node,
        what: &'n str,
        keys_of: fn(Kind) -> Vec<&'static str>,
        start: Time,
    ) -> Parsed<(Claim, Fields<'n>)> {
        let kinds = Kind::ALL.map(<&str>::from);
        let named = node.entries()?.iter().find_map(|entry| Some((entry.key.parse::<Kind>().ok()?, &entry.value)));
        let (kind, name) = named.ok_or_else(|| node.error(format!("{what} needs one of `{}`", kinds.join("`, `"))))?;
        let keys = keys_of(kind);
        let known: &[&[&str]] = &[&["at", "labels", kind.into()], &keys];
        let fields = Fields::new(node, &node.span, what, known, self.report).ok_or(None)?;
        let at: Option<Duration> = fields.required("at", Node::duration);
        let labels = fields.optional("labels", labels).unwrap_or_default();
        let stated = keys.iter().filter_map(|&key| Some((key, fields.optional(key, Node::string)?))).collect();
        let text = name.text()?;
        let index = self.policies.find(kind, &self.own_name(text)).map(|policy| policy.index).ok_or_else(|| {
            let names = self.policies.of_kind(kind).map(|policy| team::local(self.team, &policy.common.name));
            name.error(format!("unknown {kind} `{text}`")).suggest(text, names)
        })?;
        let time = start + at.ok_or(None)?;
        Ok((Claim { span: node.span.clone(), time, policy: (kind, index), labels, stated }, fields))
    }
}

fn labels(node: &Node) -> Parsed<Labels> {
    let pairs = node.entries()?.iter().map(|entry| Ok((&*entry.key, entry.value.text()?)));
    Labels::new(pairs.collect::<Parsed<Vec<_>>>()?).map_err(|why| Diagnostic::error(&node.span, why.to_string()).into())
}
