//! Which values meet which side of a rule, where that is known without running it.

use super::{Rule, Side};
use crate::number::{self, Short};

/// Whether a value meets the side's threshold; none if that is not constant.
fn meets(side: &Side, value: f64) -> Option<bool> {
    Some(side.operator.holds(side.with_margin(value), side.threshold.constant?))
}

/// The values at which a side changes between met and missed, in order.
fn edges(rule: &Rule) -> Vec<f64> {
    let edge =
        |side: &Side| side.margin.map_or(side.threshold.constant, |margin| margin.undo(side.threshold.constant?));
    let mut edges: Vec<f64> = rule.sides().filter_map(|(_, side)| edge(side)).collect();
    edges.sort_by(f64::total_cmp);
    edges.dedup_by(|a, b| number::compare(*a, *b).is_eq());
    edges
}

/// One value from each stretch of the number line that the edges cut, the edges among them: below the first edge, on
/// it, between it and the next, and so on.
fn representatives(edges: &[f64]) -> Vec<f64> {
    let (Some(first), Some(last)) = (edges.first(), edges.last()) else { return vec![0.0] };
    let mut values = vec![first - (first.abs() / 2.0).max(1.0)];
    for pair in edges.windows(2) {
        let middle = pair[0].midpoint(pair[1]);
        let inside = |x: &f64| number::compare(pair[0], *x).is_lt() && number::compare(*x, pair[1]).is_lt();
        values.extend([pair[0], Some(middle.round()).filter(inside).unwrap_or(middle)]);
    }
    values.extend([*last, last + (last.abs() / 2.0).max(1.0)]);
    values
}

/// A value that meets both sides whatever else is the case.
pub fn overlap(rule: &Rule) -> Option<f64> {
    let sides = [rule.add.as_ref()?, rule.reduce.as_ref()?];
    let meets_both = |&value: &f64| sides.iter().all(|side| side.when.is_none() && meets(side, value) == Some(true));
    representatives(&edges(rule)).into_iter().rfind(meets_both)
}

/// The equilibrium zone in words: the values that meet no threshold.
pub fn zone(rule: &Rule) -> String {
    let conditional = rule.sides().any(|(_, side)| side.when.is_some());
    let zone = constant_zone(rule).unwrap_or_else(|| {
        let missed = rule.sides().map(|(_, side)| {
            let margin = side.margin.map(|margin| format!(" {margin}")).unwrap_or_default();
            format!("value{margin} {} {}", side.operator.symbol(false), side.threshold)
        });
        missed.collect::<Vec<_>>().join(" and ")
    });
    if conditional { format!("{zone}, and wherever `when` does not hold") } else { zone }
}

fn constant_zone(rule: &Rule) -> Option<String> {
    let edges = edges(rule);
    let is_calm = |value| rule.sides().try_fold(true, |calm, (_, side)| Some(!meets(side, value)? && calm));
    let calm: Vec<bool> = representatives(&edges).into_iter().map(is_calm).collect::<Option<_>>()?;
    let mut stretches = Vec::new();
    let mut first = 0;
    for run in calm.chunk_by(|a, b| a == b) {
        let last = first + run.len() - 1;
        // Odd positions are the edges themselves.
        let low = first.checked_sub(1).map(|before| (Short(edges[before / 2]), first % 2 == 1));
        let high = edges.get(last / 2).map(|&edge| (Short(edge), last % 2 == 1));
        let less = |inclusive| if inclusive { "≤" } else { "<" };
        stretches.extend(run[0].then(|| match (low, high) {
            (Some((low, _)), Some(_)) if first == last && first % 2 == 1 => format!("value = {low}"),
            (Some((low, on_low)), Some((high, on_high))) => {
                format!("{low} {} value {} {high}", less(on_low), less(on_high))
            }
            (Some((low, on_low)), None) => format!("value {} {low}", if on_low { "≥" } else { ">" }),
            (None, Some((high, on_high))) => format!("value {} {high}", less(on_high)),
            (None, None) => "every value".into(),
        }));
        first = last + 1;
    }
    Some(if stretches.is_empty() { "no value".into() } else { stretches.join(" or ") })
}
