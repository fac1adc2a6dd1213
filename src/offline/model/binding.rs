//! Which model, if any, each target of a replay runs under.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::metrics::Name;
use crate::offline::{Range, Recording, lapses};
use crate::policy::{Kind, Metric, Model, ModelledSeries, PolicySet, ReadingId, Rule, Target, Workload};
use crate::time::Duration;

/// How often a demand is looked at that has no regular samples, such as one made of events.
const DEFAULT_RESOLUTION: Duration = Duration::minutes(1);

#[derive(Clone)]
pub enum ModelSource {
    NoModel,
    /// It has a model, which cannot be used for this reason.
    Unusable(String),
    Own(ModelBinding),
    /// That of its namesake in another set.
    Borrowed(ModelBinding),
    /// Its namesake has a model, which does not fit it for this reason.
    Unfit(String),
}

/// A model, as it applies to one target.
#[derive(Clone)]
pub struct ModelBinding {
    /// The set that has the model, and the position of its target there.
    pub owners: Arc<PolicySet>,
    pub owner: usize,
    /// As the rules of the replayed target look for them.
    pub(super) utilization: Option<ModelledSeries>,
    pub(super) backlog: Option<ModelledSeries>,
    /// The usual time between two samples of the demand.
    pub resolution: Duration,
    /// The model steps on the multiples of each: on the target's ticks, and between them if the demand is finer.
    pub intervals: Vec<Duration>,
}

impl ModelSource {
    /// By target. `other` is the data of a set to compare with, as that set reads it.
    pub fn of_all(recording: &Recording, other: Option<&Recording>) -> Vec<ModelSource> {
        let (policies, recorded) = (&*recording.policies, recording.metrics());
        let lender = other.map(|other| (other, other.metrics()));
        let source = |target: usize| match (&policies.targets[target].model, &lender) {
            (Some(model), _) => match model.missing_input(policies, &recorded) {
                Some(metric) => ModelSource::Unusable(format!("the data holds no {metric}")),
                None => ModelSource::Own(ModelBinding::new(policies, target, recording, target, model)),
            },
            (None, Some((lender, recorded))) => {
                borrow(policies, target, lender, recorded).unwrap_or(ModelSource::NoModel)
            }
            (None, None) => ModelSource::NoModel,
        };
        without_clashes(policies, (0..policies.targets.len()).map(source).collect())
    }

    /// For a variant of the set that has read the recording, with the same targets. The variant's own models do not
    /// count.
    pub fn of_variant(variant: &PolicySet, target: usize, recording: &Recording) -> ModelSource {
        match &recording.policies.targets[target].model {
            Some(model) => ModelSource::Borrowed(ModelBinding::new(variant, target, recording, target, model)),
            None => ModelSource::NoModel,
        }
    }

    pub fn binding(&self) -> Option<&ModelBinding> {
        match self {
            ModelSource::Own(binding) | ModelSource::Borrowed(binding) => Some(binding),
            ModelSource::NoModel | ModelSource::Unusable(_) | ModelSource::Unfit(_) => None,
        }
    }
}

impl ModelBinding {
    /// `recording` is that of the set which has the model.
    fn new(policies: &PolicySet, target: usize, recording: &Recording, owner: usize, model: &Model) -> ModelBinding {
        let owners = recording.policies.clone();
        let series = |output: Option<ReadingId>| policies.modelled_series(target, &owners[output?].selector);
        let (utilization, backlog) = (series(model.utilization), series(model.backlog));

        let of_inputs = owners.inputs([model.demand]).into_iter();
        let resolution = of_inputs.filter_map(|metric| recording.usual_interval(metric)).min();
        let resolution = resolution.unwrap_or(DEFAULT_RESOLUTION);
        let mut intervals = policies.targets[target].ticks.clone();
        if intervals.iter().all(|&every| resolution < every) {
            intervals.push(resolution);
        }
        ModelBinding { owners, owner, utilization, backlog, resolution, intervals }
    }

    pub fn owner(&self) -> &Target {
        &self.owners.targets[self.owner]
    }

    /// What in the data leaves the demand unknown, and the remedy. `recording` is that of the set which has the model.
    pub fn fault_of_demand(&self, recording: &Recording, range: Range) -> Option<String> {
        let readings = || self.owner().model.iter().flat_map(|model| lapses::repeating(&self.owners, model));
        for (reading, max_age) in readings() {
            let metric = &self.owners[reading.metric];
            if let Some(usual) = recording.usual_interval(metric).filter(|&usual| usual > max_age) {
                let (name, enough) = (&metric.name, usual.times(2.0));
                return Some(format!(
                    "{name} has a sample every {usual}, but is stale after {max_age}. Raise its `max_age`, as in \
                     `metrics: {{{name}: {{max_age: {enough}}}}}`"
                ));
            }
        }
        let readings: Vec<_> = readings().map(|(reading, _)| reading).collect();
        let mut in_range = recording.lapses().iter().filter(|lapse| (range.from..=range.to).contains(&lapse.time));
        in_range.find_map(|lapse| {
            let track = &recording.tracks[lapse.track as usize];
            let (metric, labels, time) = (&track.metric, &track.labels, lapse.time);
            let is_read = readings.iter().any(|own| own.selector.metric == *metric && own.selector.matches(labels));
            is_read.then(|| {
                format!("{metric}{labels} lacks samples, first at {time}. If no work came then, give it a value of 0")
            })
        })
    }

    /// Whether a reading depends on the modelled utilization.
    pub fn gives_utilization_to(&self, policies: &PolicySet, reading: ReadingId) -> bool {
        self.utilization.as_ref().is_some_and(|series| policies.depends_on(reading, series))
    }

    pub fn series(&self) -> impl Iterator<Item = &ModelledSeries> {
        self.utilization.iter().chain(&self.backlog)
    }

    /// The rules of the target that read neither what is modelled nor only the demand. If their metric depends on
    /// capacity, the loop is open.
    pub fn unmodelled_rules<'a>(&self, policies: &'a PolicySet, target: usize) -> Vec<&'a Rule> {
        let target = &policies.targets[target];
        // The metrics of a pool do answer to its slots.
        if matches!(target.workload, Some(Workload::Pool(_))) {
            return Vec::new();
        }
        let rules = target.rules.iter().map(|&rule| &policies.rules[rule]);
        rules.filter(|rule| !self.accounts_for(policies, rule.reading)).collect()
    }

    fn accounts_for(&self, policies: &PolicySet, reading: ReadingId) -> bool {
        let demand = self.owners.inputs(self.owner().model.as_ref().map(|model| model.demand));
        let inputs = policies.inputs([reading]);
        let is_modelled = |series: &ModelledSeries| {
            inputs.iter().any(|input| input.name == series.selector.metric) && policies.depends_on(reading, series)
        };
        let is_demand = |input: &&Metric| demand.iter().any(|metric| metric.name == input.name);
        self.series().any(is_modelled) || inputs.iter().all(is_demand)
    }
}

/// None if there is no model to borrow.
fn borrow(policies: &PolicySet, index: usize, lender: &Recording, recorded: &BTreeSet<Name>) -> Option<ModelSource> {
    let (target, owners) = (&policies.targets[index], &*lender.policies);
    let owner = owners.find(Kind::Target, &target.common.name)?.index;
    let model = owners.targets[owner].model.as_ref().filter(|model| model.missing_input(owners, recorded).is_none())?;
    if BTreeSet::from_iter(&target.by) != BTreeSet::from_iter(&owners.targets[owner].by) {
        return Some(ModelSource::Unfit("the two differ in `by`".into()));
    }
    let binding = ModelBinding::new(policies, index, lender, owner, model);
    if let Some(series) = binding.series().find(|series| series.is_read_as_counter) {
        return Some(ModelSource::Unfit(format!("its rules take {} for a counter", series.selector.metric)));
    }
    let runaway = binding.unmodelled_rules(policies, index).into_iter().find(|rule| !rule.weighs_against_capacity());
    Some(match runaway {
        Some(rule) => ModelSource::Unfit(format!(
            "rule {} reads {}, which is not the model's `demand`, `utilization` or `backlog`",
            rule.common.name, policies[rule.reading].selector.metric
        )),
        None => ModelSource::Borrowed(binding),
    })
}

/// The models of two teams may stand in for the same series, and still load. Each would overwrite the other's samples.
fn without_clashes(policies: &PolicySet, mut sources: Vec<ModelSource>) -> Vec<ModelSource> {
    let mut modelled = Vec::new();
    for (target, source) in sources.iter().enumerate() {
        modelled.extend(source.binding().into_iter().flat_map(ModelBinding::series).map(|own| (target, own.clone())));
    }
    for (target, series) in &modelled {
        if let Some((rival, _)) = modelled.iter().find(|(rival, other)| rival != target && other.overlaps(series)) {
            let why = format!("target {} also models {}", policies.targets[*rival].common.name, series.selector);
            let has_own = policies.targets[*target].model.is_some();
            sources[*target] = if has_own { ModelSource::Unusable(why) } else { ModelSource::Unfit(why) };
        }
    }
    sources
}
