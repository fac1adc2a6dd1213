//! One line on each policy, trouble first.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Health;
use super::kinds::{Named, PolicyView, with_view};
use crate::engine::Snapshot;
use crate::metrics::Name;
use crate::policy::Kind;
use crate::time::Time;

/// The host at a glance.
#[derive(Debug, Serialize, Deserialize)]
pub struct Status {
    pub time: Time,
    /// Of the policies in force.
    pub hash: String,
    pub reload_errors: Option<String>,
    pub store_error: Option<String>,
    /// Of the wall clock, within the last hour.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock_jump: Option<String>,
    /// Messages that wait, by receiver.
    pub backlog: BTreeMap<String, usize>,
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

pub fn status(snapshot: &Snapshot) -> Vec<Row> {
    let mut rows = Vec::new();
    for kind in Kind::ALL {
        with_view!(kind, V => rows.extend(V::all(snapshot).into_iter().map(row)));
    }
    rows.sort_by_key(|row| row.health);
    rows
}

fn row<'a, V: PolicyView<'a>>(Named { name, view, .. }: Named<'a, V>) -> Row {
    let (health, summary) = view.status();
    Row { kind: V::KIND, name: name.clone(), health, instances: view.instances().count(), summary }
}
