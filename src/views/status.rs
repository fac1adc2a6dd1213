//! One line on each policy, trouble first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::kinds::{Named, PolicyView, with_view};
use super::{Health, Reach};
use crate::control::{Because, Forgetting};
use crate::engine::Snapshot;
use crate::metrics::Name;
use crate::policy::{Kind, PolicySet};
use crate::time::Time;

/// The host at a glance.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Status {
    pub time: Time,
    /// Of the policies in force.
    pub hash: String,
    /// Those of the administrator.
    pub reload_errors: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub teams: Vec<Team>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rollbacks: Vec<RolledBack>,
    /// What was forgotten by hand within the last day.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forgotten: Vec<Forgetting>,
    pub store_error: Option<String>,
    /// Of the wall clock, within the last hour.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clock_jump: Option<String>,
    /// Messages that wait, by receiver.
    pub backlog: BTreeMap<String, usize>,
    /// By receiver: why its last attempt failed, if messages wait.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub failures: BTreeMap<String, String>,
    /// By receiver: the last message that was given up, within the last day.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub losses: BTreeMap<String, Loss>,
    pub policies: Vec<Row>,
    #[serde(default)]
    pub history: Vec<Reach>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RolledBack {
    /// None for the administrator.
    pub team: Option<Name>,
    pub since: Time,
    pub reason: Option<Name>,
    /// False on a replica that does not have the earlier files.
    #[serde(rename = "in_force")]
    pub is_in_force: bool,
}

impl std::fmt::Display for RolledBack {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let whose = self.team.as_ref().map(|team| format!(" of team {team}")).unwrap_or_default();
        write!(f, "The policies{whose} were rolled back at {}{}", self.since, Because(&self.reason))?;
        f.write_str(if self.is_in_force {
            ". The files are not what runs, until they next change."
        } else {
            ", but this replica cannot load the earlier ones, and runs the files. Mend those."
        })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Loss {
    pub time: Time,
    pub reason: String,
}

impl Status {
    /// A sentence on each receiver that has not got all its messages.
    pub fn delivery_troubles(&self) -> impl Iterator<Item = String> {
        let waiting = self.backlog.iter().filter(|(_, count)| **count > 0).map(|(receiver, count)| {
            let why = self.failures.get(receiver).map(|why| format!("; the last failure was: {why}"));
            format!("Waiting for {receiver}: {count}{}", why.unwrap_or_default())
        });
        let lost = self.losses.iter();
        waiting.chain(
            lost.map(|(receiver, Loss { time, reason })| {
                format!("Gave up a message to {receiver} at {time}: {reason}")
            }),
        )
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Team {
    pub name: Name,
    /// Of its policies in force. There is none if its files have never loaded.
    pub hash: Option<String>,
    pub reload_errors: Option<String>,
}

impl Team {
    /// What has come of its errors.
    pub fn fate(&self) -> String {
        match self.hash {
            Some(_) => format!("The last reload of team {} failed, so its last good policies keep running", self.name),
            None => format!("Team {} has no policies running, since its files do not load", self.name),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Row {
    pub kind: Kind,
    pub name: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<Name>,
    pub health: Health,
    /// When its newest trouble began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    #[serde(skip)]
    awaits_first_data: bool,
    pub instances: usize,
    /// Of the instance that is worst off.
    pub summary: String,
}

/// Those that have policies running, or errors.
pub fn teams(policies: &PolicySet, errors: &BTreeMap<Option<Name>, String>) -> Vec<Team> {
    let hashes = policies.team_fingerprints();
    let names: BTreeSet<&Name> = policies.teams.iter().chain(errors.keys().flatten()).collect();
    let team = |name: &Name| Team {
        name: name.clone(),
        hash: hashes.get(name).map(ToString::to_string),
        reload_errors: errors.get(&Some(name.clone())).cloned(),
    };
    names.into_iter().map(team).collect()
}

/// The gravest first, and among those the newest. One that has never had data is no news, and goes after the busy ones.
pub fn status(snapshot: &Snapshot) -> Vec<Row> {
    let mut rows = Vec::new();
    for kind in Kind::ALL {
        with_view!(kind, V => rows.extend(V::all(snapshot).into_iter().map(row)));
    }
    for row in &mut rows {
        row.team = snapshot.policies.find(row.kind, &row.name).and_then(|policy| policy.common.team()).cloned();
    }
    rows.sort_by_key(|row| {
        let health = if row.awaits_first_data { Health::Busy } else { row.health };
        (health, row.awaits_first_data, Reverse(row.since))
    });
    rows
}

fn row<'a, V: PolicyView<'a>>(Named { name, view, .. }: Named<'a, V>) -> Row {
    let (health, summary) = view.status();
    let worst_off = view.instances().filter(|(labels, instance)| view.health(labels, instance) == health);
    Row {
        kind: V::KIND,
        name: name.clone(),
        team: None,
        health,
        since: worst_off.filter_map(|(labels, instance)| view.since(labels, instance)).max(),
        awaits_first_data: health == Health::Unknown && view.awaits_first_data(),
        instances: view.instances().count(),
        summary,
    }
}
