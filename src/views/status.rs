//! One line on each policy, trouble first.

use serde::{Deserialize, Serialize};

use crate::engine::Snapshot;
use crate::metrics::{Name, Unknown};
use crate::number::Short;
use crate::policy::{Direction, Kind, Mode, Policy};
use crate::rules::{Capacity, Instance, Queue, Signal, Verdict};

/// The gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Health {
    Trouble,
    Unknown,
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

pub(super) fn of_instance(instance: &Instance) -> Health {
    match () {
        () if instance.is_in_conflict() => Health::Trouble,
        () if instance.is_unknown() => Health::Unknown,
        () if instance.sides.iter().any(|side| side.is_met()) => Health::Busy,
        () => Health::Fine,
    }
}

pub(super) fn of_capacity(capacity: &Capacity) -> Health {
    match capacity.verdict {
        _ if capacity.switched_off => Health::Trouble,
        _ if capacity.blind_since.is_some() || capacity.unobserved.is_some() => Health::Unknown,
        Verdict::Unstarted => Health::Unknown,
        Verdict::Held(Direction::Add, _) | Verdict::Moved { .. } => Health::Busy,
        Verdict::Held(..) | Verdict::Steady => Health::Fine,
    }
}

pub(super) fn of_queue(queue: &Queue) -> Health {
    match queue {
        Queue { tripped: Some(_), .. } => Health::Trouble,
        Queue { unknown: Some(_), .. } => Health::Unknown,
        Queue { armed: true, .. } => Health::Busy,
        _ => Health::Fine,
    }
}

pub(super) fn of_signal(signal: &Signal) -> Health {
    match signal {
        Signal { firing: Some(_), .. } => Health::Trouble,
        Signal { evidence: Err(_), .. } => Health::Unknown,
        Signal { streak: 1.., .. } => Health::Busy,
        _ => Health::Fine,
    }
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
            None => (Health::Unknown, vacant(vacancy)),
        };
        Row { kind: policy.kind, name: policy.common.name.clone(), health, instances: all.len(), summary }
    }
    let index = policy.index;
    match policy.kind {
        Kind::Rule => {
            let (rule, state) = (&snapshot.policies.rules[index], &snapshot.rules[index]);
            worst(policy, state.instances.iter(), state.vacancy.as_ref(), of_instance, |instance| {
                let met = rule.sides().find(|&(direction, _)| instance.side(direction).is_met());
                let met = met.map(|(direction, side)| {
                    format!(
                        "meets {direction}, {} of {}",
                        instance.side(direction).counted.min(side.frequency),
                        side.frequency
                    )
                });
                match (instance.why_unknown(), &instance.value) {
                    (Some(unknown), _) | (_, Err(unknown)) => unknown.to_string(),
                    _ if instance.is_in_conflict() => "meets both sides".into(),
                    (None, Ok(value)) => format!("{} {}", Short(value.number), met.unwrap_or("in equilibrium".into())),
                }
            })
        }
        Kind::Target => {
            let (target, state) = (&snapshot.policies.targets[index], &snapshot.targets[index]);
            let no_group = state.ticked.map(|_| Unknown::NoCapacity(target.common.name.clone()));
            let mut row = worst(policy, state.awake(), no_group.as_ref(), of_capacity, |capacity| {
                match capacity.desired().zip(capacity.acting()) {
                    _ if capacity.switched_off => "switched off".into(),
                    Some((desired, proposed)) if target.mode == Mode::Shadow => {
                        format!("desired {desired}, proposed {proposed}")
                    }
                    Some((desired, _)) => format!("desired {desired}"),
                    None => "its capacity is not known".into(),
                }
            });
            if state.paused {
                (row.health, row.summary) = (Health::Trouble, format!("paused; {}", row.summary));
            }
            row
        }
        Kind::Watchdog => {
            let state = &snapshot.watchdogs[index];
            worst(policy, state.queues.iter(), state.vacancy.as_ref(), of_queue, |queue| {
                match (queue.tripped, &queue.unknown) {
                    (Some(since), _) => format!("tripped since {since}"),
                    (None, Some(unknown)) => unknown.to_string(),
                    (None, None) => if queue.armed { "armed" } else { "not armed" }.into(),
                }
            })
        }
        _ => {
            let state = &snapshot.alerts[index];
            worst(policy, state.signals.iter(), state.vacancy.as_ref(), of_signal, |signal| {
                match (signal.firing, &signal.evidence) {
                    (Some(since), _) => format!("firing since {since}"),
                    (None, Err(unknown)) => unknown.to_string(),
                    (None, Ok(_)) => "not firing".into(),
                }
            })
        }
    }
}
