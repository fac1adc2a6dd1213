//! One line on each policy, trouble first.

use serde::{Deserialize, Serialize};

use crate::engine::Snapshot;
use crate::evidence::{Grade, Unknown};
use crate::metrics::Name;
use crate::number::Short;
use crate::policy::{Direction, Kind, Mode, Policy, Rule, Target};
use crate::rules::{Capacity, Instance, Outcome, Queue, Signal, Verdict, what_holds_it, what_is_amiss};

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Health {
    Trouble,
    Unknown,
    /// Something is missing, so that it cannot give good news.
    Partial,
    /// Something is met, armed or held back.
    Busy,
    Fine,
}

/// The host at a glance.
#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub time: crate::time::Time,
    /// Of the policies in force.
    pub hash: String,
    pub reload_errors: Option<String>,
    pub store_error: Option<String>,
    /// Letters that wait, by receiver.
    pub backlog: std::collections::BTreeMap<String, usize>,
    pub policies: Vec<Row>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Row {
    pub kind: Kind,
    pub name: Name,
    pub health: Health,
    pub instances: usize,
    /// Of the instance that is worst off.
    pub summary: String,
}

impl Health {
    fn of(is_in_trouble: bool, grade: Grade, is_busy: bool) -> Health {
        match grade {
            _ if is_in_trouble => Health::Trouble,
            Grade::Unknown => Health::Unknown,
            Grade::Partial => Health::Partial,
            Grade::Whole | Grade::Idle if is_busy => Health::Busy,
            Grade::Whole | Grade::Idle => Health::Fine,
        }
    }
}

pub(super) fn of_instance(instance: &Instance) -> Health {
    Health::of(instance.is_in_conflict(), instance.grade(), instance.sides.iter().any(|side| side.is_met()))
}

pub(super) fn of_capacity(capacity: &Capacity) -> Health {
    let is_busy = matches!(capacity.verdict, Verdict::Held(Direction::Add, _) | Verdict::Moved { .. });
    let grade = if capacity.verdict == Verdict::Unstarted { Grade::Unknown } else { capacity.grade() };
    Health::of(capacity.is_in_trouble(), grade, is_busy || capacity.is_guess || capacity.drift.is_some())
}

pub(super) fn of_queue(queue: &Queue) -> Health {
    Health::of(queue.tripped.is_some(), queue.grade(), queue.armed)
}

pub(super) fn of_signal(signal: &Signal) -> Health {
    Health::of(signal.firing.is_some(), signal.grade(), signal.streak > 0)
}

pub(super) fn of_vacancy(vacancy: Option<&Unknown>) -> Health {
    Health::of(false, vacancy.map_or(Grade::Unknown, Unknown::grade), false)
}

fn with_reason(state: String, reason: Option<impl std::fmt::Display>) -> String {
    match reason {
        Some(reason) => format!("{state}; {reason}"),
        None => state,
    }
}

fn describe_instance(rule: &Rule, instance: &Instance) -> String {
    let value = match (instance.why_unjudged(), &instance.value) {
        (Some(why), _) | (_, Err(why)) if why.is_idle() => return format!("idle: {why}"),
        (Some(why), _) | (_, Err(why)) => return why.to_string(),
        (None, Ok(_)) if instance.is_in_conflict() => return "meets both sides".into(),
        (None, Ok(value)) => Short(value.number),
    };
    let standing = rule.sides().find_map(|(direction, side)| {
        let state = instance.side(direction);
        match &state.outcome {
            Outcome::Met { .. } => {
                Some(format!("meets {direction}, {} of {}", state.counted.min(side.frequency), side.frequency))
            }
            Outcome::Gated => Some(format!("would meet {direction}, but `{}` is false", side.when.as_ref()?)),
            _ => None,
        }
    });
    match (standing, &instance.partial) {
        (Some(standing), partial) => {
            with_reason(format!("{value} {standing}"), partial.as_ref().map(|partial| &partial.lack))
        }
        (None, Some(partial)) => format!("{value} is partial: {}", partial.lack),
        (None, None) => format!("{value} in equilibrium"),
    }
}

fn describe_capacity(snapshot: &Snapshot, target: &Target, capacity: &Capacity) -> String {
    let state = match capacity.desired().zip(capacity.acting()) {
        _ if capacity.switched_off => return "switched off".into(),
        Some((desired, proposed)) if target.mode == Mode::Shadow => format!("desired {desired}, proposed {proposed}"),
        Some((desired, _)) => format!("desired {desired}"),
        None => "its capacity is not known".into(),
    };
    let unobserved = || capacity.unobserved.as_ref().map(ToString::to_string);
    let held = || what_holds_it(&snapshot.policies, &snapshot.rules, capacity);
    with_reason(state, what_is_amiss(capacity).or_else(unobserved).or_else(held))
}

pub(super) fn vacant(vacancy: Option<&Unknown>) -> String {
    vacancy.map_or("it has not had its first tick".into(), ToString::to_string)
}

pub fn status(snapshot: &Snapshot) -> Vec<Row> {
    let mut rows: Vec<Row> = snapshot
        .policies
        .ticking()
        .map(|policy| row(snapshot, policy))
        .chain(super::admission::rows(&snapshot.desk))
        .collect();
    rows.sort_by_key(|row| row.health);
    rows
}

fn row(snapshot: &Snapshot, policy: Policy) -> Row {
    fn worst<'a, T: 'a>(
        policy: Policy,
        instances: impl Iterator<Item = (&'a crate::metrics::Labels, &'a T)>,
        vacancy: Option<&Unknown>,
        health: fn(&T) -> Health,
        describe: impl Fn(&T) -> String,
    ) -> Row {
        let all: Vec<_> = instances.collect();
        let (health, summary) = match all.iter().min_by_key(|(_, instance)| health(instance)) {
            Some((labels, instance)) => {
                (health(instance), format!("{labels} {}", describe(instance)).trim_start().into())
            }
            None => (of_vacancy(vacancy), vacant(vacancy)),
        };
        Row { kind: policy.kind, name: policy.common.name.clone(), health, instances: all.len(), summary }
    }
    let index = policy.index;
    match policy.kind {
        Kind::Rule => {
            let (rule, state) = (&snapshot.policies.rules[index], &snapshot.rules[index]);
            let describe = |instance: &Instance| describe_instance(rule, instance);
            worst(policy, state.instances.iter(), state.vacancy.as_ref(), of_instance, describe)
        }
        Kind::Target => {
            let (target, state) = (&snapshot.policies.targets[index], &snapshot.targets[index]);
            let no_group = state.ticked.map(|_| Unknown::NoCapacity(target.common.name.clone()));
            let describe = |capacity: &Capacity| describe_capacity(snapshot, target, capacity);
            let mut row = worst(policy, state.capacities.iter(), no_group.as_ref(), of_capacity, describe);
            if state.paused {
                (row.health, row.summary) = (Health::Trouble, format!("paused; {}", row.summary));
            }
            row
        }
        Kind::Watchdog => {
            let state = &snapshot.watchdogs[index];
            worst(policy, state.queues.iter(), state.vacancy.as_ref(), of_queue, |queue| {
                match (queue.tripped, &queue.unknown) {
                    (Some(since), why) => with_reason(format!("tripped since {since}"), why.as_ref()),
                    (None, Some(unknown)) => unknown.to_string(),
                    (None, None) => if queue.armed { "armed" } else { "not armed" }.into(),
                }
            })
        }
        _ => {
            let state = &snapshot.alerts[index];
            worst(policy, state.signals.iter(), state.vacancy.as_ref(), of_signal, |signal| {
                match (signal.firing, &signal.evidence) {
                    (Some(since), why) => with_reason(format!("firing since {since}"), why.as_ref().err()),
                    (None, Err(unknown)) => unknown.to_string(),
                    (None, Ok(_)) => "not firing".into(),
                }
            })
        }
    }
}
