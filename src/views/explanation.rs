//! Why a policy did what it did on its last tick, and why not more.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::kinds::{PolicyView, Reasoning, with_view, without_instance};
use super::lookup::rules_of;
use super::{Health, MOST_SHOWN, Trace, controls};
use crate::control::{InForce, Terms};
use crate::engine::Snapshot;
use crate::evidence::Unknown;
use crate::metrics::{Labels, Name};
use crate::policy::{Kind, Metric, MetricKind, Policy};
use crate::time::Time;

#[derive(Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub kind: Kind,
    pub name: Name,
    /// Its last tick.
    pub time: Option<Time>,
    /// Those that are worst off first. Where there is none, one account says why.
    pub instances: Vec<Account>,
    /// How many more there are.
    pub more: usize,
    /// What else bears on it: that it is not of the tick that was asked for, a rollback, a forgotten series, a failing
    /// resize, a control that covers no instance, or why there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// If they were asked for: what it read, and for a target what its rules read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<Trace>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Account {
    pub labels: Labels,
    pub health: Health,
    /// What came of the tick, such as "no reduce".
    pub outcome: String,
    pub why: String,
    pub details: Vec<String>,
}

/// Explains the instances that have the labels of `filter`.
pub fn explain(snapshot: &Snapshot, policy: Policy, filter: &Labels) -> Explanation {
    let time = snapshot.ticked(policy);
    let (instances, more) = with_view!(policy.kind, V => accounts(&V::of(snapshot, policy), filter, time.is_some()));
    let name = policy.common.name.clone();
    let unshown = controls(snapshot, policy).into_iter().filter(|own| !covers_an_instance(snapshot, policy, own.terms));
    let mut notes: Vec<String> =
        unshown.map(|InForce { terms, words, .. }| format!("{name}{} is {words}.", terms.labels)).collect();
    notes.extend(notes_on_vacancies(snapshot, policy));
    Explanation { kind: policy.kind, name, time, instances, more, notes, inputs: Vec::new() }
}

/// Where to look if a policy has no instance: at the rules of a target, and at a query that gives no series.
fn notes_on_vacancies(snapshot: &Snapshot, policy: Policy) -> Vec<String> {
    let policies = &*snapshot.policies;
    let has_no_capacity = policy.kind == Kind::Target && snapshot.targets[policy.index].capacities.is_empty();
    let mut notes = Vec::new();
    for reader in rules_of(policies, policy).chain([policy]) {
        let Some(why) = with_view!(reader.kind, V => V::of(snapshot, reader).vacancy().cloned()) else { continue };
        if has_no_capacity {
            notes.push(format!("Its rule {} is {}: {why}.", reader.common.name, why.grade()));
        }
        if let Unknown::NoSeries(metric) | Unknown::EmptyAnswer(metric) = &why
            && let Some(Metric { kind: MetricKind::Query { source, query }, .. }) = policies.defined_metric(metric)
        {
            notes.push(format!("For {metric}, the source {source} {query}."));
        }
    }
    notes.dedup();
    notes
}

pub(super) fn covers_an_instance(snapshot: &Snapshot, policy: Policy, terms: &Terms) -> bool {
    with_view!(policy.kind, V => V::of(snapshot, policy).instances().any(|(labels, _)| terms.covers(labels)))
}

/// The accounts of the instances that are worst off, and how many are left out.
fn accounts<'a, V: PolicyView<'a>>(view: &V, filter: &Labels, has_ticked: bool) -> (Vec<Account>, usize) {
    let mut chosen: Vec<_> = view.instances().filter(|(labels, _)| filter.is_subset_of(labels)).collect();
    if chosen.is_empty() {
        return (vec![Account::of_vacancy(filter, view.vacancy(), has_ticked)], 0);
    }
    chosen.sort_by_key(|(labels, instance)| view.rank(labels, instance));
    let shown = chosen.iter().take(MOST_SHOWN).map(|(labels, instance)| Account::of(view, labels, instance));
    (shown.collect(), chosen.len().saturating_sub(MOST_SHOWN))
}

impl Account {
    pub(super) fn of<'a, V: PolicyView<'a>>(view: &V, labels: &Labels, instance: &V::Instance) -> Account {
        let Reasoning { outcome, why, details } = view.explain(labels, instance);
        Account { labels: labels.clone(), health: view.health(labels, instance), outcome, why, details }
    }

    /// Stands in for the instances that `filter` asked for, when there is none.
    pub(super) fn of_nothing(filter: &Labels, why: &str) -> Account {
        Account {
            labels: filter.clone(),
            health: Health::Unknown,
            outcome: "unknown".into(),
            why: format!("{why}."),
            details: Vec::new(),
        }
    }

    fn of_vacancy(filter: &Labels, vacancy: Option<&Unknown>, has_ticked: bool) -> Account {
        let (health, why) = without_instance(vacancy);
        match vacancy {
            Some(vacancy) => {
                Account { health, outcome: vacancy.grade().to_string(), ..Account::of_nothing(filter, &why) }
            }
            None if has_ticked && filter.is_empty() => Account::of_nothing(filter, "it has no instance"),
            None if has_ticked => Account::of_nothing(filter, "it has no instance with these labels"),
            None => Account::of_nothing(filter, &why),
        }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let at = self.time.map(|time| format!(" at {time}")).unwrap_or_default();
        for Account { labels, outcome, why, details, .. } in &self.instances {
            writeln!(f, "{}{labels}: {outcome}{at}. {why}", self.name)?;
            for detail in details {
                writeln!(f, "  {detail}")?;
            }
        }
        if self.more > 0 {
            writeln!(f, "… and {} more instances; --label picks among them", self.more)?;
        }
        for note in &self.notes {
            writeln!(f, "{note}")?;
        }
        for trace in &self.inputs {
            write!(f, "\n{trace}")?;
        }
        Ok(())
    }
}
