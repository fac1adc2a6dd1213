//! Whether a control makes sense as a policy stands, and what whoever gives it should know.

use super::explanation::covers_an_instance;
use super::{LookupError, controls, resolve, target_of};
use crate::control::{Control, InForce, Override, Terms, Verb};
use crate::diagnostic::listed;
use crate::engine::Snapshot;
use crate::metrics::Labels;
use crate::policy::{Kind, Mode, Policy, PolicySet, Target};
use crate::rules::TargetState;

/// Of the sizes that are set on one target, and of the silences of one policy. They all travel in the Lease.
const MOST_AT_ONCE: usize = 100;
const LARGEST_SIZE: u32 = 1_000_000;
/// Of the instances that a message names.
const MOST_NAMED: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum SteeringError {
    #[error(transparent)]
    Lookup(#[from] LookupError),
    /// There is no such policy of a kind that takes the control.
    #[error("{0}")]
    Missing(String),
    /// It would be wrong in any state.
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    Pointless(String),
}

/// The policy that a name stands for, among those that take a verb.
pub fn steered<'a>(policies: &'a PolicySet, name: &str, verb: Verb) -> Result<Policy<'a>, SteeringError> {
    let (kinds, what): (&[Kind], _) = match verb {
        Verb::Pause | Verb::Set(_) | Verb::Resume(_) => (&[Kind::Target], "target"),
        Verb::Silence | Verb::Unsilence => (&[Kind::Alert, Kind::Watchdog], "alert or watchdog"),
    };
    if let [only] = kinds.iter().filter_map(|&kind| policies.find(kind, name)).collect::<Vec<_>>()[..] {
        return Ok(only);
    }
    let hint = match resolve(policies, name) {
        Ok(policy) if kinds.contains(&policy.kind) => return Ok(policy),
        Ok(policy) => match (target_of(policies, policy), policy.kind) {
            (Some(target), _) => format!("; that is a rule of target `{}`", target.common.name),
            (None, Kind::Alert | Kind::Watchdog) => "; for its messages there are `silence` and `unsilence`".into(),
            (None, kind) => format!("; that is a {kind}"),
        },
        Err(error @ LookupError::Ambiguous { .. }) => return Err(error.into()),
        Err(LookupError::Misspelt { near, .. }) => format!("; did you mean `{near}`?"),
        Err(LookupError::Unknown(_) | LookupError::Nothing(_) | LookupError::Uncollected { .. }) => String::new(),
    };
    Err(SteeringError::Missing(format!("there is no {what} `{name}`{hint}")))
}

/// Gives notes for whoever gave the control.
pub fn vet(snapshot: &Snapshot, Control { kind, name, verb, terms }: &Control) -> Result<Vec<String>, SteeringError> {
    let policy = snapshot.policies.find(*kind, name).ok_or_else(|| LookupError::Unknown(name.to_string()))?;
    if matches!(verb, Verb::Set(_) | Verb::Silence) && terms.until.is_none() {
        return Err(SteeringError::Malformed("it needs a `for`, so that it cannot be left on by mistake".into()));
    }
    let target = || (&snapshot.policies.targets[policy.index], &*snapshot.targets[policy.index]);
    let in_force = controls(snapshot, policy);
    let (ended, staying): (Vec<_>, Vec<_>) = in_force.iter().partition(|own| ends(*verb, terms, own));
    if matches!(verb, Verb::Set(_) | Verb::Silence) && staying.len() >= MOST_AT_ONCE {
        return Err(SteeringError::Pointless(format!(
            "it has {MOST_AT_ONCE} of these; end them, and use fewer labels"
        )));
    }
    let mut notes = match *verb {
        Verb::Set(size) => vet_set(target(), size, terms)?,
        Verb::Silence if !terms.labels.is_empty() && !covers_an_instance(snapshot, policy, terms) => {
            vec![format!("It has no instance with {} at present.", terms.labels)]
        }
        Verb::Resume(Some(Override::Pause)) if ended.is_empty() => {
            let why =
                if terms.labels.is_empty() { "it is not paused" } else { "a pause has no labels; leave them out" };
            return Err(SteeringError::Pointless(why.into()));
        }
        Verb::Resume(Some(Override::Set)) if ended.is_empty() && terms.labels.is_empty() => {
            return Err(SteeringError::Pointless("no size was set for it".into()));
        }
        Verb::Resume(_) if ended.is_empty() && !terms.labels.is_empty() => {
            let why = format!("no size was set for just {}; without labels, it ends for all", terms.labels);
            return Err(SteeringError::Pointless(why));
        }
        Verb::Unsilence if ended.is_empty() => {
            let others = named(staying.iter().map(|own| &own.terms.labels));
            return Err(SteeringError::Pointless(format!("it has no such silence{others}")));
        }
        Verb::Pause | Verb::Resume(_) | Verb::Silence | Verb::Unsilence => Vec::new(),
    };
    // Someone else may count on what this ends, and what stays may keep it from having its effect.
    let in_words = |own: &&InForce| format!("{name}{} {}", own.terms.labels, own.words);
    if ended.len() > usize::from(matches!(verb, Verb::Resume(_) | Verb::Unsilence)) {
        notes.push(format!("That ended: {}.", listed(ended.iter().map(in_words), MOST_NAMED)));
    }
    let overlapping =
        listed(staying.iter().filter(|own| own.terms.labels.agrees_with(&terms.labels)).map(in_words), MOST_NAMED);
    if !overlapping.is_empty() {
        notes.push(format!("Still in force: {overlapping}."));
    }
    Ok(notes)
}

/// Whether a control ends or replaces one that is in force.
fn ends(verb: Verb, terms: &Terms, other: &InForce) -> bool {
    let (is_pause, is_covered) = (other.verb == Verb::Pause, terms.covers(&other.terms.labels));
    match verb {
        Verb::Pause | Verb::Resume(Some(Override::Pause)) => is_covered && is_pause,
        Verb::Set(_) | Verb::Resume(Some(Override::Set)) => is_covered && !is_pause,
        Verb::Resume(None) | Verb::Unsilence => is_covered,
        Verb::Silence => other.terms.labels == terms.labels,
    }
}

fn vet_set((target, state): (&Target, &TargetState), size: u32, terms: &Terms) -> Result<Vec<String>, SteeringError> {
    let labels = &terms.labels;
    if size > LARGEST_SIZE {
        return Err(SteeringError::Malformed(format!("a size is at most {LARGEST_SIZE}")));
    }
    if labels.keep(&target.by) != *labels {
        let by = if target.by.is_empty() { "none".into() } else { target.by.join(", ") };
        return Err(SteeringError::Malformed(format!("its capacities have no such labels; they have: {by}")));
    }
    if target.mode == Mode::Shadow {
        return Err(SteeringError::Pointless("it is in shadow mode, so it sends no size anywhere".into()));
    }
    let covered: Vec<_> = state.capacities.iter().filter(|(labels, _)| terms.covers(labels)).collect();
    let mut notes = Vec::new();
    if covered.is_empty() && !target.by.is_empty() {
        let others = named(state.capacities.keys());
        if !labels.has_all(&target.by) {
            let by = target.by.join(", ");
            return Err(SteeringError::Pointless(format!(
                "it has no such capacity{others}. For a new one, give all of: {by}"
            )));
        }
        notes.push(format!("It had no capacity {labels}, so that is new{others}."));
    }
    let is_outside = |min: Option<u32>, max: Option<u32>| Some(size) < min || max.is_some_and(|max| size > max);
    if covered.iter().any(|(_, capacity)| is_outside(capacity.min.value, capacity.ceiling())) {
        notes.push("That is outside its limits, which apply again as soon as the hold ends.".into());
    }
    Ok(notes)
}

/// To follow words on one that is not there.
fn named<'a>(all: impl Iterator<Item = &'a Labels>) -> String {
    let name = |labels: &Labels| if labels.is_empty() { "one without labels".into() } else { labels.to_string() };
    let names = listed(all.map(name), MOST_NAMED);
    if names.is_empty() { names } else { format!("; it has {names}") }
}
