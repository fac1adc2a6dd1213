//! Finds alerts that could never resolve, as when `resolve_when` points the same way as `when`.

use crate::diagnostic::Diagnostic;
use crate::expr::Output;
use crate::number;
use crate::policy::{Alert, Condition, Formula};
use crate::time::Time;

/// Only where both conditions go by one and the same metric, and by nothing else that could change.
pub fn never_resolves(alert: &Alert) -> Option<Diagnostic> {
    let (Condition::When(when), Some(resolve_when)) = (&alert.condition, &alert.resolve_when) else { return None };
    let ([(metric, id)], [(_, other)]) = (when.metrics(), resolve_when.metrics()) else { return None };
    if id != other || [when, resolve_when].iter().any(|formula| formula.reads_time() || formula.uses("labels")) {
        return None;
    }
    let may_resolve = |value| holds(when, value) != Some(true) && holds(resolve_when, value) != Some(false);
    if candidates([when, resolve_when])?.into_iter().any(may_resolve) {
        return None;
    }
    let message = format!("alert `{}` can never resolve", alert.common.name);
    let help =
        format!("that takes a value of {} for which `{when}` is false and `{resolve_when}` is true", metric.name);
    Some(Diagnostic::warning(&alert.common.span, message).help(help))
}

fn holds(formula: &Formula, value: f64) -> Option<bool> {
    let mut scope = formula.scope(Time::default());
    for (metric, _) in formula.metrics() {
        scope.set(&metric.variable, value);
    }
    formula.evaluate(&mut scope, Output::truth).ok()
}

/// The numbers that they compare with, and one on each side of each. None unless each is one plain comparison, since
/// anything else may change its result elsewhere.
fn candidates(formulas: [&Formula; 2]) -> Option<Vec<f64>> {
    let mut edges = Vec::new();
    for formula in formulas {
        let name = &formula.metrics().first()?.0.name;
        let rest = formula.text()?.replacen(name.as_str(), "", 1);
        edges.push(rest.trim_matches(|c: char| c.is_whitespace() || "<>=!".contains(c)).parse::<f64>().ok()?);
    }
    edges.sort_by(|a, b| number::compare(*a, *b));
    let &[low, high] = &edges[..] else { return None };
    Some(vec![low - low.abs() - 1.0, low, low.midpoint(high), high, high + high.abs() + 1.0])
}
