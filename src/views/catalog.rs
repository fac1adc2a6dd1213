//! The texts that a search finds policies, instances, jobs and decisions by, the same on every page.

use super::kinds::{PolicyView, with_view};
use super::{Health, Search, rules_of};
use crate::admission::{ListedJob, Roll};
use crate::control::InForce;
use crate::decision::{Decision, Detail};
use crate::engine::Snapshot;
use crate::metrics::Labels;
use crate::policy::{Kind, Policy, Share};

/// A policy as a search sees it.
pub struct Entry<'a> {
    snapshot: &'a Snapshot,
    policy: Policy<'a>,
    /// The one input that it is seen from, in the route table.
    input: Option<&'a str>,
}

/// Where the terms were found that a policy's definition lacks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FoundIn {
    /// It lacks none, or they are in its health and summary.
    Policy,
    /// Or in one of its jobs.
    Instance,
}

impl<'a> Entry<'a> {
    pub fn new(snapshot: &'a Snapshot, policy: Policy<'a>) -> Entry<'a> {
        Entry { snapshot, policy, input: None }
    }

    /// Leaves out what may name its other inputs: their selectors, and all reasons.
    pub fn of_route(snapshot: &'a Snapshot, policy: Policy<'a>, input: &'a str) -> Entry<'a> {
        Entry { snapshot, policy, input: Some(input) }
    }

    /// Its kind, name and description, and every metric that it or its rules read, however indirectly.
    pub fn definition(&self) -> String {
        let (policies, policy) = (&*self.snapshot.policies, self.policy);
        let readers = rules_of(policies, policy).chain([policy]);
        let mut readings = policies.closure(readers.flat_map(|reader| policies.read_by(reader)));
        if let Some(input) = self.input {
            readings.retain(|&reading| policies.inputs([reading]).iter().any(|metric| *metric.name == *input));
        }
        let selectors: Vec<_> = readings.into_iter().map(|reading| policies[reading].selector.to_string()).collect();
        let description = policy.common.notes().description.as_deref().unwrap_or_default();
        format!("{} {description} {}", full_name(policy.kind, &policy.common.name), selectors.join(" "))
    }

    /// What holds of each of its decisions, of those with labels or of those without.
    pub fn of_decisions(&self, have_labels: bool) -> String {
        // One rule's selector `queue="email"` must not find its target's decisions on other queues.
        let definition = if have_labels { self.definition().replace('=', " ") } else { self.definition() };
        format!("{definition} {}", super::standing(self.snapshot, self.policy).0)
    }

    /// The terms that its definition lacks must all hold of one instance, of one job, or of the policy as a whole.
    pub fn find<'r>(&self, search: &Search, jobs: impl FnOnce() -> Option<&'r Roll>) -> Option<FoundIn> {
        let lacking = search.beyond(|| self.definition());
        if lacking.is_empty() {
            return Some(FoundIn::Policy);
        }
        let is_in_an_instance =
            with_view!(self.policy.kind, V => self.has_instance(&V::of(self.snapshot, self.policy), &lacking));
        if is_in_an_instance || jobs().is_some_and(|jobs| jobs.has(|job| lacking.finds(|| job_text(job)))) {
            return Some(FoundIn::Instance);
        }
        let (health, summary) = super::standing(self.snapshot, self.policy);
        let reason = if self.input.is_none() { &summary } else { "" };
        lacking.finds(|| format!("{health} {reason}")).then_some(FoundIn::Policy)
    }

    fn has_instance<V: PolicyView<'a>>(&self, view: &V, search: &Search) -> bool {
        let controls = view.controls();
        view.instances().any(|(labels, instance)| {
            search.finds(|| match self.input {
                None => instance_text(view, &controls, labels, instance),
                Some(_) => format!("{labels} {}", view.health(labels, instance)),
            })
        })
    }
}

/// In both forms that `explain` takes.
fn full_name(kind: Kind, name: &str) -> String {
    format!("{kind}/{name} {kind}s/{name}")
}

/// Its labels, health and state, and those of the policy's `controls` that cover it.
pub(super) fn instance_text<'a, V: PolicyView<'a>>(
    view: &V,
    controls: &[InForce],
    labels: &Labels,
    instance: &V::Instance,
) -> String {
    let covering = controls.iter().filter(|control| control.terms.covers(labels));
    let controls: Vec<&str> = covering.map(|control| control.words.as_str()).collect();
    format!("{labels} {} {} {}", view.health(labels, instance), view.describe(instance), controls.join(" "))
}

pub(super) fn job_text(job: &ListedJob) -> String {
    let (health, state) = job_state(job.is_waiting);
    format!("{} {health} {state} {}", with_job(&job.labels, &job.name), job.priority)
}

pub(super) fn job_state(is_waiting: bool) -> (Health, &'static str) {
    if is_waiting { (Health::Busy, "waiting") } else { (Health::Fine, "running") }
}

/// A job's labels, with its name as the label `job`.
pub(super) fn with_job(labels: &Labels, job: &str) -> Labels {
    labels.union(&Labels::new([("job", job)]).unwrap_or_default())
}

/// `rule` is the one whose vote won, if it is a target's.
pub fn decision_text(decision: &Decision, rule: Option<&str>) -> String {
    let of_job = match &decision.detail {
        Detail::Ticket { job, group, .. } => {
            Labels::new([("job", &**job), (Share::LABEL, group.as_deref().unwrap_or_default())]).unwrap_or_default()
        }
        _ => Labels::default(),
    };
    let (name, rule) = (full_name(decision.kind, &decision.name), rule.map(|rule| full_name(Kind::Rule, rule)));
    format!("{decision} {name} {of_job} {} {}", decision.reason, rule.unwrap_or_default())
}
