//! The values of a policy that a test can ask for. `views::kinds` says which each kind of policy has.

use serde_json::Value;

use super::service;
use crate::engine::Snapshot;
use crate::metrics::Labels;
use crate::policy::{Kind, Policy};
use crate::views::kinds::{PolicyView, with_view};

pub fn keys(kind: Kind) -> Vec<&'static str> {
    let mut keys: Vec<_> = with_view!(kind, V => V::FACTS.iter().map(|&(key, _)| key).collect());
    if kind == Kind::Target {
        keys.extend(service::KEYS);
    }
    keys
}

/// Each instance, with an object of its values. One that is unknown is null.
pub fn of(snapshot: &Snapshot, policy: Policy) -> Vec<(Labels, Value)> {
    with_view!(policy.kind, V => of_instances(&V::of(snapshot, policy)))
}

fn of_instances<'a, V: PolicyView<'a>>(view: &V) -> Vec<(Labels, Value)> {
    let values = |instance| V::FACTS.iter().map(|&(key, read)| (key, read(instance))).collect::<Value>();
    view.instances().map(|(labels, instance)| (labels.clone(), values(instance))).collect()
}
