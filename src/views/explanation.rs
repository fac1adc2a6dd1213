//! Why a policy did what it did on its last tick, and why not more.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::status::{self, Health};
use crate::engine::Snapshot;
use crate::evidence::Grade;
use crate::metrics::{Labels, Name};
use crate::policy::{Kind, Policy};
use crate::rules::{explain_capacity, explain_instance, what_is_amiss};
use crate::time::Time;

/// Of instances in an explanation, and of the votes on a capacity.
pub const MOST_SHOWN: usize = 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct Explanation {
    pub kind: Kind,
    pub name: Name,
    /// Its last tick.
    pub time: Option<Time>,
    /// Those that are worst off first.
    pub instances: Vec<Account>,
    /// How many more there are.
    pub more: usize,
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
    fn pick<'a, T: 'a>(
        instances: impl Iterator<Item = (&'a Labels, &'a T)>,
        filter: &Labels,
        health: fn(&T) -> Health,
        account: impl Fn(&Labels, &T) -> (String, String, Vec<String>),
    ) -> (Vec<Account>, usize) {
        let mut chosen: Vec<_> = instances.filter(|(labels, _)| filter.is_subset_of(labels)).collect();
        chosen.sort_by_key(|&(_, instance)| health(instance));
        let accounts = chosen.iter().take(MOST_SHOWN).map(|&(labels, instance)| {
            let (outcome, why, details) = account(labels, instance);
            Account { labels: labels.clone(), health: health(instance), outcome, why, details }
        });
        (accounts.collect(), chosen.len().saturating_sub(MOST_SHOWN))
    }
    let (policies, index) = (&*snapshot.policies, policy.index);
    let ((instances, more), vacancy) = match policy.kind {
        Kind::Rule => {
            let (rule, state) = (&policies.rules[index], &snapshot.rules[index]);
            let account = |labels: &Labels, instance: &_| {
                let target = rule.target.into_iter().flat_map(|target| verdicts(snapshot, target, labels));
                let details =
                    std::iter::once(format!("It reads {}.", policies[rule.reading])).chain(target.take(MOST_SHOWN));
                (rule_outcome(rule, instance), explain_instance(rule, instance).join(" "), details.collect())
            };
            (pick(state.instances.iter(), filter, status::of_instance, account), &state.vacancy)
        }
        Kind::Target => {
            let (target, state) = (&policies.targets[index], &snapshot.targets[index]);
            let account = |labels: &Labels, capacity: &_| {
                let (outcome, why) = explain_capacity(policies, &snapshot.rules, target, capacity);
                let details = std::iter::once(standing(capacity, state.paused))
                    .chain(votes(snapshot, target, labels).take(MOST_SHOWN));
                (outcome, why, details.collect())
            };
            (pick(state.capacities.iter(), filter, status::of_capacity, account), &None)
        }
        Kind::Watchdog => {
            let state = &snapshot.watchdogs[index];
            let account = |_: &Labels, queue: &crate::rules::Queue| {
                let since = queue.tripped.map(|since| format!("It tripped at {since}."));
                (
                    if since.is_some() { "tripped" } else { "not tripped" }.into(),
                    queue.explain(&policies.watchdogs[index]).join(" "),
                    since.into_iter().collect(),
                )
            };
            (pick(state.queues.iter(), filter, status::of_queue, account), &state.vacancy)
        }
        _ => {
            let state = &snapshot.alerts[index];
            let account = |_: &Labels, signal: &crate::rules::Signal| {
                let since = signal.firing.map(|since| format!("It fired at {since}."));
                (
                    if since.is_some() { "firing" } else { "not firing" }.into(),
                    signal.why(policies, &policies.alerts[index]) + ".",
                    since.into_iter().collect(),
                )
            };
            (pick(state.signals.iter(), filter, status::of_signal, account), &state.vacancy)
        }
    };
    let time = snapshot.ticked(policy);
    let why_none = match (vacancy, time) {
        (None, Some(_)) => "it has no instance with these labels".into(),
        (vacancy, _) => status::vacant(vacancy.as_ref()),
    };
    let is_vacant = instances.is_empty();
    let mut explanation = Explanation::of(policy.kind, &policy.common.name, time, instances, more, filter, &why_none);
    if let (true, Some(why), [only]) = (is_vacant, vacancy, &mut explanation.instances[..]) {
        (only.health, only.outcome) = (status::of_vacancy(Some(why)), why.grade().to_string());
    }
    explanation
}

impl Explanation {
    pub(super) fn of(
        kind: Kind,
        name: &Name,
        time: Option<Time>,
        mut instances: Vec<Account>,
        more: usize,
        filter: &Labels,
        why_none: &str,
    ) -> Self {
        if instances.is_empty() {
            instances.push(Account {
                labels: filter.clone(),
                health: Health::Unknown,
                outcome: "unknown".into(),
                why: format!("{why_none}."),
                details: Vec::new(),
            });
        }
        Explanation { kind, name: name.clone(), time, instances, more }
    }
}

fn rule_outcome(rule: &crate::policy::Rule, instance: &crate::rules::Instance) -> String {
    let met = rule.sides().find(|&(direction, _)| instance.side(direction).is_met());
    match met.map(|(direction, side)| (direction, instance.side(direction), side.frequency)) {
        Some((direction, side, _)) if rule.target.is_none() && side.streak < side.counted => {
            format!("asked to {direction}")
        }
        Some((direction, side, frequency)) if side.counted >= frequency => format!("due to {direction}"),
        Some((direction, ..)) => format!("no {direction} yet"),
        None if instance.grade() == Grade::Whole => "no request".into(),
        None => instance.grade().to_string(),
    }
}

fn standing(capacity: &crate::rules::Capacity, paused: bool) -> String {
    let known = |number: Option<u32>| number.map_or("unknown".into(), |number| number.to_string());
    let observed = capacity.observed.map(|observed| format!(", and {observed} were last seen")).unwrap_or_default();
    let unobserved = capacity.unobserved.as_ref().filter(|_| capacity.observed.is_some());
    let unobserved =
        unobserved.map(|why| format!(" What is running now is {}: {why}.", why.grade())).unwrap_or_default();
    let proposed =
        capacity.shadow.map(|course| format!(" In shadow mode it proposes {}.", course.capacity)).unwrap_or_default();
    let [desired, min, max] = [capacity.desired(), capacity.min.value, capacity.max.value].map(known);
    let guess = if capacity.is_guess {
        " Nothing says where it starts, so none is given out until it has decided, or its rules are whole and none \
         meets add."
    } else {
        ""
    };
    let amiss = what_is_amiss(capacity).map(|amiss| format!(" Note that {amiss}.")).unwrap_or_default();
    let paused = if paused { " It is paused." } else { "" };
    format!("The capacity is {desired} (min {min}, max {max}){observed}.{unobserved}{guess}{amiss}{proposed}{paused}")
}

/// What a target did with the capacities that an instance votes on.
fn verdicts(snapshot: &Snapshot, index: usize, labels: &Labels) -> impl Iterator<Item = String> {
    let target = &snapshot.policies.targets[index];
    snapshot.targets[index].capacities.iter().filter(|(own, _)| own.agrees_with(labels)).map(move |(own, capacity)| {
        let (outcome, why) = explain_capacity(&snapshot.policies, &snapshot.rules, target, capacity);
        format!("target {}{own}: {outcome}. {why}", target.common.name)
    })
}

/// How the instances stand that vote on a capacity.
fn votes(snapshot: &Snapshot, target: &crate::policy::Target, labels: &Labels) -> impl Iterator<Item = String> {
    target.rules.iter().flat_map(move |&index| {
        let (rule, state) = (&snapshot.policies.rules[index], &snapshot.rules[index]);
        let voters = state.instances.iter().filter(|(own, _)| own.agrees_with(labels));
        let voters = voters.map(move |(own, instance)| {
            format!("rule {}{own}: {}", rule.common.name, explain_instance(rule, instance).join(" "))
        });
        voters.chain(
            state
                .vacancy
                .iter()
                .map(move |vacancy| format!("rule {} is {}: {vacancy}.", rule.common.name, vacancy.grade())),
        )
    })
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let at = self.time.map(|time| format!(" at {time}")).unwrap_or_default();
        for Account { labels, outcome, why, details, .. } in &self.instances {
            writeln!(f, "{}{labels}: {outcome}{at}. {why}", self.name)?;
            details.iter().try_for_each(|detail| writeln!(f, "  {detail}"))?;
        }
        if self.more > 0 {
            writeln!(f, "… and {} more instances; --label picks among them", self.more)
        } else {
            Ok(())
        }
    }
}
