//! Which model, if any, each target of a replay runs under.

use std::collections::BTreeSet;

use crate::metrics::Name;
use crate::offline::Recording;
use crate::policy::{Kind, Metric, Model, ModelledSeries, PolicySet, ReadingId};

#[derive(Clone, Debug)]
pub enum Basis {
    NoModel,
    /// It has a model, and the data holds nothing of the demand.
    NoDemand,
    Own(Plan),
    /// That of its namesake in the set that it is compared with.
    Borrowed(Plan),
    /// Its namesake has a model, which does not fit it for this reason.
    Unfit(String),
}

#[derive(Clone, Debug)]
pub struct Plan {
    /// The target that has the model, in the set that has it.
    pub(super) owner: usize,
    /// As the rules of the replayed target look for them.
    pub(super) utilization: Option<ModelledSeries>,
    pub(super) backlog: Option<ModelledSeries>,
}

impl Basis {
    /// By target. `other` is the data of a set to compare with, as that set reads it.
    pub fn of_all(policies: &PolicySet, recording: &Recording, other: Option<&Recording>) -> Vec<Basis> {
        let recorded = recording.metrics();
        let other = other.map(|other| (&*other.policies, other.metrics()));
        let basis = |target: usize| match (&policies.targets[target].model, &other) {
            (Some(model), _) if !has_demand(policies, model, &recorded) => Basis::NoDemand,
            (Some(model), _) => Basis::Own(Plan::new(policies, target, policies, target, model)),
            (None, Some((lender, recorded))) => borrow(policies, target, lender, recorded).unwrap_or(Basis::NoModel),
            (None, None) => Basis::NoModel,
        };
        (0..policies.targets.len()).map(basis).collect()
    }

    /// For a variant of the set that has read the recording, with the same targets. Its own models do not count.
    pub fn of_variant(policies: &PolicySet, recording: &Recording) -> Vec<Basis> {
        let (original, recorded) = (&*recording.policies, recording.metrics());
        let basis = |target: usize| match original.targets.get(target).and_then(|own| own.model.as_ref()) {
            Some(model) if !has_demand(original, model, &recorded) => Basis::NoDemand,
            Some(model) => Basis::Borrowed(Plan::new(policies, target, original, target, model)),
            None => Basis::NoModel,
        };
        (0..policies.targets.len()).map(basis).collect()
    }

    pub fn plan(&self) -> Option<&Plan> {
        match self {
            Basis::Own(plan) | Basis::Borrowed(plan) => Some(plan),
            Basis::NoModel | Basis::NoDemand | Basis::Unfit(_) => None,
        }
    }
}

impl Plan {
    fn new(policies: &PolicySet, target: usize, owners: &PolicySet, owner: usize, model: &Model) -> Plan {
        let series = |output: Option<ReadingId>| policies.modelled_series(target, &owners[output?].selector);
        Plan { owner, utilization: series(model.utilization), backlog: series(model.backlog) }
    }

    pub fn series(&self) -> impl Iterator<Item = &ModelledSeries> {
        self.utilization.iter().chain(&self.backlog)
    }

    /// Whether the model is right about how a reading answers to capacity: it reads what is modelled, or only demand.
    pub fn accounts_for(&self, policies: &PolicySet, reading: ReadingId, owners: &PolicySet) -> bool {
        let demand = owners.inputs(owners.targets[self.owner].model.as_ref().map(|model| model.demand));
        let inputs = policies.inputs([reading]);
        let is_modelled = |series: &ModelledSeries| {
            inputs.iter().any(|input| input.name == series.selector.metric) && policies.depends_on(reading, series)
        };
        let is_demand = |input: &&Metric| demand.iter().any(|metric| metric.name == input.name);
        self.series().any(is_modelled) || inputs.iter().all(is_demand)
    }
}

fn has_demand(policies: &PolicySet, model: &Model, recorded: &BTreeSet<Name>) -> bool {
    let inputs = policies.inputs([model.demand]);
    let is_there =
        |metric: &&Metric| !metric.is_recorded() || metric.default.is_some() || recorded.contains(&metric.name);
    inputs.is_empty() || inputs.iter().any(is_there)
}

/// None if there is no model to borrow.
fn borrow(policies: &PolicySet, index: usize, lender: &PolicySet, recorded: &BTreeSet<Name>) -> Option<Basis> {
    let target = &policies.targets[index];
    let owner = lender.find(Kind::Target, &target.common.name)?.index;
    let model = lender.targets[owner].model.as_ref().filter(|model| has_demand(lender, model, recorded))?;
    if BTreeSet::from_iter(&target.by) != BTreeSet::from_iter(&lender.targets[owner].by) {
        return Some(Basis::Unfit("the two differ in `by`".into()));
    }
    let plan = Plan::new(policies, index, lender, owner, model);
    let mut rules = target.rules.iter().map(|&rule| &policies.rules[rule]);
    let adrift =
        rules.find(|rule| !rule.weighs_against_capacity() && !plan.accounts_for(policies, rule.reading, lender));
    Some(match adrift {
        Some(rule) => Basis::Unfit(format!(
            "rule {} reads {}, which is not the model's `demand`, `utilization` or `backlog`",
            rule.common.name, policies[rule.reading].selector.metric
        )),
        None => Basis::Borrowed(plan),
    })
}
