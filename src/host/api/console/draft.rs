//! The fields of the "new rule" form, and the YAML that they make. What the user chose is never replaced: a choice that
//! is no longer on offer stays, with an objection.

use std::collections::BTreeMap;

use strum::VariantNames;

use super::choices::{self, Aspect, Permits};
use crate::formats::quoting::scalar;
use crate::formats::selectors;
use crate::metrics::{Aggregation, Selector};
use crate::policy::{ActivityKind, Builtin, DEFAULT_STREAM, Kind, Operator, PolicySet};

/// Each with the operator that the form starts with.
pub const SIDES: [(&str, &str); 2] = [("add", "above"), ("reduce", "below")];
/// The keys of a side besides its threshold.
const DETAILS: [&str; 4] = ["margin", "frequency", "step", "when"];

#[derive(Default)]
pub struct Draft {
    fields: BTreeMap<String, String>,
    pub lists: BTreeMap<String, List>,
    /// Stands in while none is chosen, and follows the metric.
    pub automatic_function: String,
    /// The rules of a target share a stream. Empty for the default one.
    stream: String,
}

pub struct List {
    pub offered: Vec<String>,
    /// Why what is chosen is not among them.
    pub objection: Option<Objection>,
}

#[derive(Clone, Copy, strum::Display)]
pub enum Objection {
    #[strum(to_string = "not permitted")]
    NotPermitted,
    #[strum(to_string = "not available")]
    NotAvailable,
}

impl Draft {
    pub fn new(policies: &PolicySet, sent: &[(String, String)]) -> Draft {
        let mut draft = Draft { fields: sent.iter().cloned().collect(), ..Draft::default() };
        draft.offer("aggregate", words(Aggregation::VARIANTS), |_| true);
        draft.offer("target", choices::targets(policies), |_| true);
        if let Some(target) = policies.find(Kind::Target, draft.get("target"))
            && *target.common.stream != *DEFAULT_STREAM
        {
            draft.stream = target.common.stream.to_string();
        }
        draft.offer("activity", words(ActivityKind::VARIANTS), |_| true);
        draft.offer_metrics(policies);

        let mut permits = Permits::of(policies, &draft.metric());
        permits.narrow(Aspect::Activity, draft.get("activity"));
        draft.offer_functions(policies, &mut permits);
        let mut parameters = choices::parameters(policies);
        if !draft.get("target").is_empty() {
            parameters.insert(0, "capacity".into());
        }
        for (side, operator) in SIDES {
            draft.start_with(&format!("{side}.operator"), operator);
            draft.offer_side(&mut permits, side, parameters.clone());
        }
        draft
    }

    fn offer_metrics(&mut self, policies: &PolicySet) {
        let (mut metrics, activity) = (choices::metrics(policies), self.get("activity").to_string());
        let is_permitted = |metric: &str| Permits::of(policies, metric).allow(Aspect::Activity, &activity);
        self.start_with("metric", metrics.iter().find(|metric| is_permitted(metric)).map_or("", String::as_str));
        // A metric can be pushed whether or not the host still knows of it.
        if !metrics.iter().any(|metric| metric == self.get("metric")) {
            metrics.insert(0, self.get("metric").into());
        }
        self.offer("metric", metrics, is_permitted);
    }

    fn offer_functions(&mut self, policies: &PolicySet, permits: &mut Permits) {
        let functions = choices::functions(policies);
        let is_permitted = |function: &str| permits.allow(Aspect::Function, function);
        let usual = self.metric().parse::<Builtin>().map_or("last", |metric| metric.function().into());
        let mut candidates = std::iter::once(usual).chain(functions.iter().map(String::as_str));
        self.automatic_function = candidates.find(|function| is_permitted(function)).unwrap_or(usual).into();
        self.offer("function", functions, is_permitted);
        permits.narrow(Aspect::Function, self.function());
    }

    fn offer_side(&mut self, permits: &mut Permits, side: &str, parameters: Vec<String>) {
        let [operator, parameter] = ["operator", "parameter"].map(|key| format!("{side}.{key}"));
        self.offer(&operator, words(Operator::VARIANTS), |choice| permits.allow(Aspect::Operator, choice));
        // A side without a threshold is left out of the rule, so its operator rules nothing out.
        if self.threshold(side).is_some() {
            permits.narrow(Aspect::Operator, self.get(&operator));
        }
        self.offer(&parameter, parameters, |choice| permits.allow(Aspect::Parameter, choice));
        permits.narrow(Aspect::Parameter, self.get(&parameter));
    }

    /// For a list that cannot be left empty.
    fn start_with(&mut self, field: &str, choice: &str) {
        if self.get(field).is_empty() {
            self.fields.insert(field.into(), choice.into());
        }
    }

    fn offer(&mut self, field: &str, mut choices: Vec<String>, is_permitted: impl Fn(&str) -> bool) {
        let objection = match self.get(field) {
            "" => None,
            chosen if !choices.iter().any(|choice| choice == chosen) => Some(Objection::NotAvailable),
            chosen if !is_permitted(chosen) => Some(Objection::NotPermitted),
            _ => None,
        };
        choices.retain(|choice| is_permitted(choice));
        self.lists.insert(field.into(), List { offered: choices, objection });
    }

    /// As it was sent. A name from a list may begin or end with a space.
    pub fn get(&self, field: &str) -> &str {
        self.fields.get(field).map_or("", String::as_str)
    }

    fn typed(&self, field: &str) -> &str {
        self.get(field).trim()
    }

    pub fn name(&self) -> &str {
        match self.typed("name") {
            "" => "new-rule",
            name => name,
        }
    }

    /// Its name, also where a whole selector was typed.
    fn metric(&self) -> String {
        match self.typed("pushed") {
            "" => self.get("metric").into(),
            typed => typed.parse::<Selector>().map_or(typed.into(), |selector| selector.metric.to_string()),
        }
    }

    fn selector(&self) -> String {
        let matchers = self.typed("matchers").trim_start_matches('{').trim_end_matches('}');
        match self.typed("pushed") {
            typed if !typed.contains('{') => selectors::for_a_policy(&self.metric(), matchers),
            typed => match typed.strip_suffix('}').filter(|_| !matchers.is_empty()) {
                Some(open) => format!("{open}, {matchers}}}"),
                None => typed.into(),
            },
        }
    }

    fn function(&self) -> &str {
        match self.get("function") {
            "" => &self.automatic_function,
            chosen => chosen,
        }
    }

    /// Commas part them, or where there is none, spaces.
    fn labels(&self) -> impl Iterator<Item = &str> {
        let by = self.typed("by");
        by.split(if by.contains(',') { ',' } else { ' ' }).map(str::trim).filter(|label| !label.is_empty())
    }

    fn threshold(&self, side: &str) -> Option<String> {
        match ["threshold", "parameter"].map(|key| self.typed(&format!("{side}.{key}"))) {
            ["", ""] => None,
            [only, ""] | ["", only] => Some(only.into()),
            [factor, parameter] if factor.parse::<f64>().is_ok() => Some(format!("{parameter} * {factor}")),
            [factor, parameter] => Some(format!("{parameter} * ({factor})")),
        }
    }

    pub fn has_a_side(&self) -> bool {
        SIDES.iter().any(|(side, _)| self.threshold(side).is_some())
    }

    /// In words: each choice in the rule that meets with an objection, and what is filled in but left out of it.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        for (field, list) in &self.lists {
            let (what, is_in_the_rule) = match field.split_once('.') {
                Some((side, key)) => (format!("{side} {key}"), self.threshold(side).is_some()),
                None => (field.clone(), field != "metric" || self.typed("pushed").is_empty()),
            };
            if let Some(objection) = list.objection.filter(|_| is_in_the_rule) {
                remarks.push(format!("The {what} `{}` is {objection}.", self.get(field)));
            }
        }
        for (side, _) in SIDES.iter().filter(|(side, _)| self.threshold(side).is_none()) {
            if DETAILS.iter().any(|key| !self.typed(&format!("{side}.{key}")).is_empty()) {
                remarks.push(format!("There is no threshold to {side}, so the rest of that side is left out."));
            }
        }
        remarks
    }

    pub fn yaml(&self) -> String {
        let line = |indent: usize, key: &str, value: &str| match value {
            "" => String::new(),
            value => format!("{:indent$}{}: {}\n", "", scalar(key), scalar(value)),
        };
        let mut parts = vec![
            format!("rules:\n  {}:\n", scalar(self.name())),
            line(4, "description", self.typed("description")),
            line(4, "provider", self.typed("provider")),
            line(4, "activity", self.get("activity")),
            line(4, "metric", &self.selector()),
            line(4, "function", self.function()),
            line(4, "window", self.typed("window")),
            line(4, "aggregate", self.get("aggregate")),
        ];
        let by: Vec<String> = self.labels().map(scalar).collect();
        if !by.is_empty() {
            parts.push(format!("    by: [{}]\n", by.join(", ")));
        }
        parts.push(line(4, "every", self.typed("every")));
        for (side, _) in SIDES {
            let Some(threshold) = self.threshold(side) else { continue };
            let field = |key: &str| self.typed(&format!("{side}.{key}"));
            parts.extend([format!("    {side}:\n"), line(6, field("operator"), &threshold)]);
            parts.extend(DETAILS.map(|key| line(6, key, field(key))));
        }
        parts.extend([line(4, "target", self.get("target")), line(4, "stream", &self.stream)]);
        parts.concat()
    }
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).collect()
}
