//! A policy's `annotations`, in which `${label}` and `${value}` are filled in.

use std::collections::BTreeMap;

use super::{Common, Condition, Kind, Policy, PolicySet};
use crate::diagnostic::{Diagnostic, Report};
use crate::metrics::Labels;
use crate::number::Short;

impl Common {
    /// Its annotations for one instance, with its `description` as one of them.
    pub fn annotate(&self, labels: &Labels, value: Option<f64>) -> BTreeMap<String, String> {
        let value = value.map_or("unknown".into(), |value| Short(value).to_string());
        let lookup = |name: &str| labels.get(name).or((name == "value").then_some(&value));
        let description = self.notes().description.iter().map(|text| ("description".into(), text.clone()));
        description
            .chain(self.notes().annotations.iter().map(|(name, text)| (name.clone(), fill(text, lookup))))
            .collect()
    }
}

/// In one pass, so that what is filled in stays text. A name that is not known stays as it is written.
fn fill<'a>(text: &str, lookup: impl Fn(&str) -> Option<&'a str>) -> String {
    let mut pieces = text.split("${");
    let mut filled = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.split_once('}').and_then(|(name, rest)| Some([lookup(name)?, rest])) {
            Some(known) => filled.extend(known),
            None => filled.extend(["${", piece]),
        }
    }
    filled
}

/// Warns where `${value}` is not the number that a reader would take it for.
pub(super) fn check_values(set: &PolicySet, report: &Report) {
    for policy in set.all() {
        let (Common { name, span, .. }, annotations) = (policy.common, &policy.common.notes().annotations);
        if annotations.values().any(|text| text.contains("${value}"))
            && let Some(doubt) = doubt_about_value(set, policy)
        {
            report.add(Diagnostic::warning(span, format!("`${{value}}` in {} `{name}` {doubt}", policy.kind)));
        }
    }
}

fn doubt_about_value(set: &PolicySet, policy: Policy) -> Option<String> {
    let none = || Some("is always `unknown`, since it has no such number".into());
    match policy.kind {
        Kind::Rule | Kind::Target | Kind::Watchdog => None,
        Kind::Pool | Kind::Share => none(),
        Kind::Alert => match &set.alerts[policy.index].condition {
            Condition::Absent { .. } => None,
            Condition::Sequence { .. } => none(),
            Condition::When(formula) => match formula.named_metrics().collect::<Vec<_>>()[..] {
                [] => none(),
                [_] => None,
                [(_, first), ..] => Some(format!(
                    "is `{}`, the first metric in `when`; for a number that is worked out, define a metric",
                    first.name
                )),
            },
        },
    }
}
