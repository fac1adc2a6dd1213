//! Why, and why not, in plain words with the numbers.

mod capacity;
mod instance;
mod need;

pub(super) use self::capacity::{adoption, drift, why};
pub use self::capacity::{explain_capacity, what_holds_it, what_is_amiss, why_it_moves_or_waits};
pub use self::instance::explain_instance;
pub(super) use self::instance::request;
use crate::evidence::Unknown;
use crate::number::Short;
use crate::policy::Formula;

/// The names in an expression with their numbers: `cpu = 95`.
pub(super) fn terms(formula: &Formula, terms: &[Option<f64>]) -> Vec<String> {
    formula
        .mentions()
        .iter()
        .zip(terms)
        .filter_map(|(mention, term)| Some(format!("{} = {}", mention.name, Short((*term)?))))
        .collect()
}

/// An expression with the numbers behind its names: `[capacity * 10, capacity = 2]`.
fn with_terms(formula: &Formula, numbers: &[Option<f64>]) -> String {
    let source = formula.to_string();
    let is_one_name = formula.mentions().iter().any(|mention| mention.name == source);
    let terms = if is_one_name { Vec::new() } else { terms(formula, numbers) };
    format!("[{}]", [vec![source], terms].concat().join(", "))
}

/// "is unknown: no series of cpu", or the same for what is idle or partial.
fn lacking(why: &Unknown) -> String {
    format!("is {}: {why}", why.grade())
}

/// For an alert or a watchdog, which `it` names.
pub(super) fn undecided(why: &Unknown, it: &str) -> String {
    if let Unknown::Partial(partial) = why {
        let remedy = partial.lack.remedy();
        return format!("{it} is partial, and what is missing could change it: {why}. That lasts until {remedy}");
    }
    let state = if why.is_idle() { "idle" } else { "unknown" };
    format!("{it} is {state}, and stays as it was: {why}")
}
