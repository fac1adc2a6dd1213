//! Holds rules to the constraints that list what they may use.

use std::collections::BTreeMap;

use super::fields::Fields;
use super::{Constraint, Formula, Operator, Reading, Rule};
use crate::diagnostic::{Diagnostic, Report, Span};
use crate::metrics::Name;

/// By the team that wrote them, and the metric that they list.
pub struct Permits<'a>(BTreeMap<(Option<&'a Name>, &'a str), Vec<&'a Constraint>>);

impl<'a> Permits<'a> {
    pub fn new(constraints: &'a [Constraint]) -> Permits<'a> {
        let mut permits = BTreeMap::<_, Vec<_>>::new();
        for permit in constraints.iter().filter(|constraint| constraint.is_permit()) {
            for metric in &permit.metrics {
                permits.entry((permit.team(), metric.as_str())).or_default().push(permit);
            }
        }
        Permits(permits)
    }

    /// A rule must fit one of the administrator's permits on its metric, and one of its team's, which so can only
    /// narrow them.
    pub fn check(&self, rule: &Rule, reading: &Reading, fields: &Fields, report: &Report) {
        for owner in std::iter::once(None).chain(rule.common.team().map(Some)) {
            if let Some(permits) = self.0.get(&(owner, &*reading.selector.metric)) {
                fit_one(permits, rule, reading, fields, report);
            }
        }
    }
}

/// A rule that fits none is told what it lacks for the nearest.
fn fit_one(permits: &[&Constraint], rule: &Rule, reading: &Reading, fields: &Fields, report: &Report) {
    let nearest = permits.iter().map(|permit| permit.breaches(rule, reading, fields)).min_by_key(Vec::len);
    for (used, span) in nearest.unwrap_or_default() {
        let mut help = String::new();
        for permit in permits {
            let purpose = permit.description.as_ref().map(|text| format!(" ({})", text.trim())).unwrap_or_default();
            help += &format!("constraint `{}` permits {}{purpose}\n", permit.name, permit.permits_in_words());
        }
        let is_own = permits.iter().all(|permit| permit.team() == rule.common.team());
        help += "a rule must fit one of them; ";
        help += if is_own {
            "add another under `constraints` to permit more"
        } else {
            "only the administrator can permit more"
        };
        let message = format!("rule `{}` may not use {used} on {}", rule.common.name, reading.selector.metric);
        report.forbid(Diagnostic::error(span, message).help(help));
    }
}

impl Constraint {
    /// What the rule uses and this does not permit, each with its place.
    fn breaches<'a>(&self, rule: &'a Rule, reading: &Reading, fields: &Fields<'a>) -> Vec<(String, &'a Span)> {
        fn lacks<T: PartialEq>(list: &Option<Vec<T>>, item: &T) -> bool {
            list.as_ref().is_some_and(|list| !list.contains(item))
        }
        let mut breaches = Vec::new();
        if let Some(activity) = rule.activity.filter(|activity| lacks(&self.activities, activity)) {
            breaches.push((format!("activity `{activity}`"), fields.place("activity")));
        }
        if lacks(&self.functions, &reading.function.name().to_string()) {
            breaches.push((format!("function `{}`", reading.function.name()), fields.place("function")));
        }
        for (direction, side) in rule.sides().filter(|(_, side)| lacks(&self.operators, &side.operator)) {
            breaches.push((format!("operator `{}`", side.operator), fields.place(direction.into())));
        }
        // To track is to add above one value and to reduce below another.
        for operator in [Operator::Above, Operator::Below] {
            if rule.track.is_some() && lacks(&self.operators, &operator) {
                breaches.push((format!("operator `{operator}`, as `track` does,"), fields.place("track")));
            }
        }
        for parameter in
            rule.formulas().flat_map(Formula::named_parameters).filter(|p| lacks(&self.parameters, &p.name))
        {
            breaches.push((format!("parameter `{}`", parameter.name), &parameter.span));
        }
        breaches
    }
}
