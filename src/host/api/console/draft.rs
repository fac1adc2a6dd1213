//! The fields of the "new rule" form, and the YAML that they make.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::choices::{self, Aspect, Permits};
use crate::diagnostic::{Diagnostics, Report, SourceFile};
use crate::metrics::Aggregation;
use crate::policy::{ActivityKind, Builtin, PolicySet};

const FILE: &str = "the new rule";
/// Each with its usual operator.
pub const SIDES: [(&str, &str); 2] = [("add", "above"), ("reduce", "below")];

pub struct Draft {
    fields: BTreeMap<String, String>,
    /// What each list offers.
    pub choices: BTreeMap<String, Vec<String>>,
}

impl Draft {
    /// Takes the fields as they were sent, but for choices that are not permitted.
    pub fn new(policies: &PolicySet, sent: &[(String, String)]) -> Draft {
        let fields = sent.iter().map(|(name, value)| (name.clone(), value.trim().into())).collect();
        let mut draft = Draft { fields, choices: BTreeMap::new() };
        let words = |words: &[&str]| words.iter().map(ToString::to_string).collect::<Vec<_>>();
        draft.choose("aggregate", words(<Aggregation as strum::VariantNames>::VARIANTS), None);
        draft.choose("target", policies.targets.iter().map(|target| target.common.name.to_string()).collect(), None);
        let mut activities = words(<ActivityKind as strum::VariantNames>::VARIANTS);
        activities.retain(|activity| match draft.get("pushed") {
            "" => !choices::metrics(policies, activity).is_empty(),
            pushed => Permits::of(policies, pushed).offer(policies, Aspect::Activity).contains(activity),
        });
        draft.choose("activity", activities, None);
        draft.choose("metric", choices::metrics(policies, draft.get("activity")), Some(""));

        let mut permits = Permits::of(policies, draft.metric());
        permits.narrow(Aspect::Activity, draft.get("activity"));
        let usual = draft.metric().parse::<Builtin>().map_or("last", |metric| metric.function().into());
        draft.choose("function", permits.offer(policies, Aspect::Function), Some(usual));
        permits.narrow(Aspect::Function, draft.get("function"));
        for (side, usual) in SIDES {
            let [operator, parameter] = ["operator", "parameter"].map(|key| format!("{side}.{key}"));
            draft.choose(&operator, permits.offer(policies, Aspect::Operator), Some(usual));
            if draft.threshold(side).is_some() {
                permits.narrow(Aspect::Operator, draft.get(&operator));
            }
            let capacity = (!draft.get("target").is_empty()).then(|| "capacity".to_string());
            draft.choose(
                &parameter,
                capacity.into_iter().chain(permits.offer(policies, Aspect::Parameter)).collect(),
                None,
            );
            if draft.get(&parameter) != "capacity" {
                permits.narrow(Aspect::Parameter, draft.get(&parameter));
            }
        }
        draft
    }

    /// Keeps a field among its choices. One that has a `usual` choice falls back to that or the first, another to none.
    fn choose(&mut self, field: &str, choices: Vec<String>, usual: Option<&str>) {
        let offered = |wanted: &str| choices.iter().find(|choice| *choice == wanted);
        let chosen = offered(self.get(field)).or_else(|| offered(usual?).or(choices.first()));
        self.fields.insert(field.into(), chosen.cloned().unwrap_or_default());
        self.choices.insert(field.into(), choices);
    }

    pub fn get(&self, field: &str) -> &str {
        self.fields.get(field).map_or("", String::as_str)
    }

    pub fn name(&self) -> &str {
        Some(self.get("name")).filter(|name| !name.is_empty()).unwrap_or("new-rule")
    }

    fn metric(&self) -> &str {
        Some(self.get("pushed")).filter(|name| !name.is_empty()).unwrap_or(self.get("metric"))
    }

    fn threshold(&self, side: &str) -> Option<String> {
        match ["threshold", "parameter"].map(|key| self.get(&format!("{side}.{key}"))) {
            ["", ""] => None,
            [only, ""] | ["", only] => Some(only.into()),
            [factor, parameter] if factor.parse::<f64>().is_ok() => Some(format!("{parameter} * {factor}")),
            [factor, parameter] => Some(format!("{parameter} * ({factor})")),
        }
    }

    pub fn has_a_side(&self) -> bool {
        SIDES.iter().any(|(side, _)| self.threshold(side).is_some())
    }

    pub fn yaml(&self) -> String {
        let line = |indent: usize, key: &str, value: &str| match value {
            "" => String::new(),
            value => format!("{:indent$}{key}: {}\n", "", scalar(value)),
        };
        let plain = |keys: &[&str]| keys.iter().map(|key| line(4, key, self.get(key))).collect::<String>();
        let selector = match self.get("matchers").trim_start_matches('{').trim_end_matches('}') {
            "" => self.metric().into(),
            matchers => format!("{}{{{matchers}}}", self.metric()),
        };
        let mut parts = vec![
            format!("rules:\n  {}:\n", scalar(self.name())),
            plain(&["description", "provider", "activity"]),
            line(4, "metric", &selector),
            plain(&["function", "window", "aggregate"]),
        ];
        let by: Vec<_> = self.get("by").split([',', ' ']).filter(|label| !label.is_empty()).map(scalar).collect();
        parts.extend((!by.is_empty()).then(|| format!("    by: [{}]\n", by.join(", "))));
        parts.push(plain(&["every"]));
        for (side, _) in SIDES {
            let Some(threshold) = self.threshold(side) else { continue };
            let field = |key: &str| self.get(&format!("{side}.{key}"));
            parts.extend([format!("    {side}:\n"), line(6, field("operator"), &threshold)]);
            parts.extend(["margin", "frequency", "step", "when"].map(|key| line(6, key, field(key))));
        }
        parts.push(plain(&["target"]));
        parts.concat()
    }

    /// The running policies with the draft among them, and only the warnings that the draft brings.
    pub fn compile(&self, running: &PolicySet) -> Result<PolicySet, Diagnostics> {
        let [policies, scripts] = &running.files;
        let file = Arc::new(SourceFile { name: FILE.into(), text: self.yaml() });
        let only_new =
            |diagnostics: &mut Diagnostics| diagnostics.0.retain(|found| !running.warnings.0.contains(found));
        let mut result = PolicySet::compile(&[&policies[..], &[file]].concat(), scripts, Report::default());
        match &mut result {
            Ok(PolicySet { warnings: diagnostics, .. }) | Err(diagnostics) => only_new(diagnostics),
        }
        result
    }
}

/// Text as YAML that means just that text. A JSON string is a YAML string too.
fn scalar(text: &str) -> String {
    static PLAIN: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^[+-]?[A-Za-z0-9_(][A-Za-z0-9_ .()*/+%-]*$").ok());
    let is_plain = PLAIN.as_ref().is_some_and(|plain| plain.is_match(text))
        && !["null", "true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word));
    if is_plain { text.into() } else { serde_json::Value::from(text).to_string() }
}
