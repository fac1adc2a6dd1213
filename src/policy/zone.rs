//! Which values meet which side of a rule, where that is known without running it.

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use super::{Rule, Side};
use crate::number::{self, Short};

/// Whether a value meets the side's threshold; none if that is not constant.
fn meets(side: &Side, value: f64) -> Option<bool> {
    Some(side.meets(value, side.threshold.constant?))
}

/// The values at which a side changes between met and missed, in order.
fn edges(rule: &Rule) -> Vec<f64> {
    let mut edges: Vec<f64> = rule.sides().filter_map(|(_, side)| side.edge(side.threshold.constant?)).collect();
    edges.sort_by(f64::total_cmp);
    edges.dedup_by(|a, b| number::compare(*a, *b).is_eq());
    edges
}

/// A part of the number line within which no side changes: an edge, or all between two of them.
#[derive(Clone, Copy)]
struct Stretch {
    low: Bound<f64>,
    high: Bound<f64>,
    /// A value in it, round if there is one.
    example: f64,
}

/// The whole number line in order: below the first edge, on it, between it and the next, and so on.
fn stretches(rule: &Rule) -> Vec<Stretch> {
    let away = |edge: f64| (edge.abs() / 2.0).max(1.0);
    let mut stretches = Vec::new();
    let mut last = None;
    for edge in edges(rule) {
        let low = last.map_or(Unbounded, Excluded);
        let example = last.map_or(edge - away(edge), |last| between(last, edge));
        stretches.push(Stretch { low, high: Excluded(edge), example });
        stretches.push(Stretch { low: Included(edge), high: Included(edge), example: edge });
        last = Some(edge);
    }
    let example = last.map_or(0.0, |last| last + away(last));
    stretches.push(Stretch { low: last.map_or(Unbounded, Excluded), high: Unbounded, example });
    stretches
}

fn between(low: f64, high: f64) -> f64 {
    let middle = low.midpoint(high);
    let round = middle.round();
    if number::compare(low, round).is_lt() && number::compare(round, high).is_lt() { round } else { middle }
}

/// A value that meets both sides whatever else is the case.
pub fn overlap(rule: &Rule) -> Option<f64> {
    let sides = [rule.add.as_deref()?, rule.reduce.as_deref()?];
    let meets_both = |&value: &f64| sides.iter().all(|side| side.when.is_none() && meets(side, value) == Some(true));
    stretches(rule).iter().map(|stretch| stretch.example).rfind(meets_both)
}

/// The equilibrium zone in words: the values that meet no threshold, or the goal of a rule that tracks.
pub fn zone(rule: &Rule) -> String {
    if let Some(track) = &rule.track {
        return track.to_string();
    }
    let zone = if rule.sides().all(|(_, side)| side.threshold.constant.is_some()) {
        constant_zone(rule)
    } else {
        rule.sides().map(|(_, side)| side.comparison(false)).collect::<Vec<_>>().join(" and ")
    };
    let is_conditional = rule.sides().any(|(_, side)| side.when.is_some());
    if is_conditional { format!("{zone}, and any other value while the `when` of its side is false") } else { zone }
}

fn constant_zone(rule: &Rule) -> String {
    let meets_a_side = |stretch: &Stretch| rule.sides().any(|(_, side)| meets(side, stretch.example) == Some(true));
    let mut parts = Vec::new();
    for calm in stretches(rule).split(meets_a_side) {
        if let (Some(first), Some(last)) = (calm.first(), calm.last()) {
            parts.push(in_words(first.low, last.high));
        }
    }
    if parts.is_empty() { "no value".into() } else { parts.join(" or ") }
}

fn in_words(low: Bound<f64>, high: Bound<f64>) -> String {
    let up_to_high = match high {
        Included(high) => format!(" ≤ {}", Short(high)),
        Excluded(high) => format!(" < {}", Short(high)),
        Unbounded => String::new(),
    };
    match (low, high) {
        (Unbounded, Unbounded) => "every value".into(),
        (Unbounded, _) => format!("value{up_to_high}"),
        (Included(low), Unbounded) => format!("value ≥ {}", Short(low)),
        (Excluded(low), Unbounded) => format!("value > {}", Short(low)),
        (Included(low), Included(high)) if low == high => format!("value = {}", Short(low)),
        (Included(low), _) => format!("{} ≤ value{up_to_high}", Short(low)),
        (Excluded(low), _) => format!("{} < value{up_to_high}", Short(low)),
    }
}
