//! What HPAs and ScaledObjects have in common: a target, and a tracking rule for each metric.

use super::Context;
use super::behavior::{Behavior, SYNC_PERIOD};
use super::draft::Draft;
use super::field::{Field, Unusable};
use super::object::{Object, ObjectKind, text_at};
use super::resources::{self, ResourceGoal, Total, Usage};
use super::sources::given_prometheus;
use super::workload::Workload;
use super::writer::{Map, Value, bare, rounded};
use crate::policy::Section;
use crate::time::Duration;

/// No manifest tells how long a pod takes to be ready.
const GUESSED_STARTUP: Duration = Duration::minutes(2);

pub struct Autoscaler<'a> {
    pub context: Context<'a>,
    spec: Field<'a>,
    /// That of its target.
    pub name: String,
    pub workload: Workload<'a>,
    pub behavior: Behavior,
    /// The keys of `model`, from the first rule that knows what a pod can serve.
    model: Option<Map>,
    tracks_an_average: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// One pod for each so much of a total, as by `AverageValue`.
    Each(f64),
    /// The value to keep, as by `Value`.
    Average(f64),
}

impl<'a> Autoscaler<'a> {
    pub fn new(spec: &Field<'a>, behavior: &Field, context: Context<'a>, draft: &Draft) -> Result<Self, Unusable> {
        let workload = Workload::read(spec.get("scaleTargetRef"), context)?;
        if let Some(other) = draft.origin_of("kubernetes", &workload.key().into()) {
            return Err(workload.unusable(format!("has a target already, from {other}")));
        }
        let name = draft.free_name(Section::Targets, &target_name(spec.object, &workload, context));
        let behavior = Behavior::read(behavior)?;
        Ok(Autoscaler { context, spec: spec.clone(), name, workload, behavior, model: None, tracks_an_average: false })
    }

    /// A metric that asks the Prometheus of the command line.
    pub fn query(&self, part: &Field, query: String, draft: &mut Draft) -> Map {
        Map::of("source", given_prometheus(part, self.context.options, draft)).with("query", query)
    }

    /// Defines a metric and the rule that tracks it, and gives the metric's name.
    pub fn track(&mut self, part: &Field, what: &str, metric: Map, goal: Goal, draft: &mut Draft) -> String {
        let name = format!("{}-{what}", self.name);
        let metric = draft.define(Section::Metrics, &name, metric);
        let mut rule = Map::of("metric", &*metric);
        let track = match goal {
            Goal::Each(amount) => Map::of("each", bare(rounded(amount))),
            Goal::Average(amount) => {
                part.remark("a recorded `Value` does not answer to another capacity, so a replay needs a `model`");
                self.tracks_an_average = true;
                // As `each` implies, this makes one instance of an answer with labels and of an empty one's `default`.
                rule = rule.with("aggregate", "sum");
                Map::of("average", bare(rounded(amount)))
            }
        };
        let rule = rule.with("track", self.behavior.with_damping(track));
        draft.define(Section::Rules, &name, rule.with("every", bare(SYNC_PERIOD)).with("target", &*self.name));
        metric
    }

    pub fn track_resource(&mut self, part: &Field, goal: ResourceGoal<'a>, draft: &mut Draft) -> Result<(), Unusable> {
        let Total { query, each, request } = resources::total(goal, &self.workload, self.context.options, part)?;
        let metric = self.query(part, query, draft);
        let metric = self.track(part, goal.resource, metric, Goal::Each(each), draft);
        if goal.resource != "cpu" || self.model.is_some() {
            return Ok(());
        }
        // A pod that stays within its goal must not count as short.
        let Some(request) = request.filter(|&request| request >= each) else {
            part.remark("no request at or above its goal tells what a pod can serve, so its target gets no `model`");
            return Ok(());
        };
        if matches!(goal.usage, Usage::PerPod(_)) {
            part.remark(format!("its `model` takes a pod to serve the {request} that its manifest requests"));
        }
        self.model = Some(Map::of("demand", metric).with("each", bare(rounded(request))));
        Ok(())
    }

    /// Defines the target, which starts with the keys of its `limits`.
    pub fn finish(self, limits: Map, draft: &mut Draft) -> Result<(), Unusable> {
        let root = Field::root(self.spec.object);
        let running = root.get("status").get("currentReplicas").count().ok().flatten();
        let initial: Option<Value> = running.or_else(|| self.workload.replicas()).filter(|&count| count > 0).map(bare);
        let goes_by_startup = self.tracks_an_average || self.model.is_some();
        if goes_by_startup {
            root.remark(format!("`startup: {GUESSED_STARTUP}` is a guess; set it to the time a pod takes to be ready"));
        }
        let target = limits
            .with_some("initial", initial)
            .with_some("startup", goes_by_startup.then(|| bare(GUESSED_STARTUP)))
            .with("max_step", self.behavior.max_step())
            .with_some("model", self.model)
            .with("kubernetes", self.workload.key())
            .with("mode", "shadow");
        draft.define(Section::Targets, &self.name, target);
        draft.finish_policy(root.object.to_string(), &root)
    }
}

/// That of the workload, after its namespace if another has one of that name too.
fn target_name(own: &Object, workload: &Workload, context: Context) -> String {
    let is_a_namesake = |other: &Object| {
        matches!(other.kind, ObjectKind::Hpa | ObjectKind::ScaledObject)
            && other.namespace != own.namespace
            && text_at(&other.node, &["spec", "scaleTargetRef", "name"]) == Some(workload.name)
    };
    match workload.namespace {
        Some(namespace) if context.objects.iter().any(is_a_namesake) => format!("{namespace}-{}", workload.name),
        Some(_) | None => workload.name.into(),
    }
}
