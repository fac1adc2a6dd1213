//! What HPAs and ScaledObjects have in common: a target, and a tracking rule for each metric.

use super::Context;
use super::behavior::{Behavior, SYNC_PERIOD};
use super::draft::Draft;
use super::field::{Field, Unusable, value_of};
use super::object::{Object, ObjectKind};
use super::promql::{matcher, selector};
use super::sources::given_prometheus;
use super::workload::Workload;
use super::yaml::{Map, Yaml, bare, rounded};
use crate::policy::Section;

pub struct Scaler<'a> {
    context: Context<'a>,
    spec: Field<'a>,
    /// That of its target.
    pub name: String,
    pub workload: Workload<'a>,
    pub behavior: Behavior,
    /// The keys of `model`, from the first rule that knows what a pod can serve.
    model: Option<Map>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// One pod for each so much of a total, as by `AverageValue`.
    Each(f64),
    /// The value to keep, as by `Value`.
    Average(f64),
}

/// The goal for CPU or memory.
#[derive(Clone, Copy)]
pub enum Usage {
    PercentOfRequest(f64),
    PerPod(f64),
}

impl<'a> Scaler<'a> {
    pub fn new(spec: &Field<'a>, behavior: &Field, context: Context<'a>, draft: &Draft) -> Result<Self, Unusable> {
        let workload = Workload::read(spec.get("scaleTargetRef"), context)?;
        if let Some(other) = draft.origin_of("kubernetes", &workload.key().into()) {
            return Err(workload.unusable(format!("has a target already, from {other}")));
        }
        let name = draft.free_name(Section::Targets, &target_name(spec.object, &workload, context));
        Ok(Scaler { context, spec: spec.clone(), name, workload, behavior: Behavior::read(behavior)?, model: None })
    }

    /// A metric that asks the Prometheus of the command line.
    pub fn query(&self, part: &Field, query: String, draft: &mut Draft) -> Map {
        Map::of("source", given_prometheus(part, self.context.options, draft)).with("query", query)
    }

    /// Defines a metric and the rule that tracks it, and gives the metric's name.
    pub fn track(&self, part: &Field, what: &str, metric: Map, goal: Goal, draft: &mut Draft) -> String {
        let name = format!("{}-{what}", self.name);
        let metric = draft.define(Section::Metrics, &name, metric);
        let track = match goal {
            Goal::Each(amount) => Map::of("each", bare(rounded(amount))),
            Goal::Average(amount) => {
                part.remark("a recorded `Value` does not answer to another capacity, so a replay needs a `model`");
                Map::of("average", bare(rounded(amount)))
            }
        };
        // The aggregate makes one instance of an answer that has labels and of the `default` for an empty one.
        let rule = Map::of("metric", &*metric).with("aggregate", "sum").with("track", self.behavior.damp(track));
        draft.define(Section::Rules, &name, rule.with("every", bare(SYNC_PERIOD)).with("target", &*self.name));
        metric
    }

    /// It tracks the total of all pods. That gives the HPA's answer, and unlike their average it holds for any capacity.
    pub fn track_resource(
        &mut self,
        part: &Field,
        resource: &'a str,
        container: Option<&str>,
        usage: Usage,
        draft: &mut Draft,
    ) -> Result<(), Unusable> {
        let mut matchers = self.workload.pod_matchers(part);
        // The series of a whole pod has no `container`, and that of its sandbox may have `POD`.
        matchers.push(container.map_or(matcher("container", "!~", "|POD"), |name| matcher("container", "=", name)));
        let total = match resource {
            "cpu" => format!("sum(rate({}[2m]))", selector("container_cpu_usage_seconds_total", &matchers)),
            "memory" => format!("sum({})", selector("container_memory_working_set_bytes", &matchers)),
            _ => return Err(part.unusable("is about neither cpu nor memory")),
        };
        let (query, each, request) = match (usage, self.workload.request(resource, container)) {
            (Usage::PerPod(amount), request) => (total, amount, request),
            (Usage::PercentOfRequest(percent), Some(request)) => (total, request * percent / 100.0, Some(request)),
            (Usage::PercentOfRequest(percent), None) => {
                part.remark("the input does not tell the pods' requests, so its query needs kube-state-metrics");
                matchers.push(matcher("resource", "=", resource));
                let requests = selector("kube_pod_container_resource_requests", &matchers);
                (format!("{total}\n/ avg(sum by (pod) ({requests}))"), percent / 100.0, Some(1.0))
            }
        };
        let metric = self.track(part, resource, self.query(part, query, draft), Goal::Each(each), draft);
        // A pod that stays within its goal must not count as short.
        if let Some(request) = request.filter(|&request| resource == "cpu" && request >= each) {
            self.model.get_or_insert(Map::of("demand", metric).with("each", bare(rounded(request))));
        }
        Ok(())
    }

    /// Defines the target, which starts with the keys of its `limits`.
    pub fn finish(self, limits: Map, draft: &mut Draft) -> Result<(), Unusable> {
        let root = Field::root(self.spec.object);
        let running = root.get("status").get("currentReplicas").count().ok().flatten();
        let initial: Option<Yaml> = running.or_else(|| self.workload.replicas()).filter(|&count| count > 0).map(bare);
        let target = limits
            .with_some("initial", initial)
            .with("max_step", self.behavior.max_step())
            .with_some("model", self.model)
            .with("kubernetes", self.workload.key())
            .with("mode", "shadow");
        draft.define(Section::Targets, &self.name, target);
        draft.credit(root.object.to_string());
        draft.check_last(&root)
    }
}

/// That of the workload, after its namespace if another has one of that name too.
fn target_name(own: &Object, workload: &Workload, context: Context) -> String {
    let is_a_namesake = |other: &Object| {
        let scales = || value_of(value_of(value_of(&other.node, "spec")?, "scaleTargetRef")?, "name")?.text().ok();
        matches!(other.kind, ObjectKind::Hpa | ObjectKind::ScaledObject)
            && other.namespace != own.namespace
            && scales() == Some(workload.name)
    };
    match workload.namespace {
        Some(namespace) if context.objects.iter().any(is_a_namesake) => format!("{namespace}-{}", workload.name),
        Some(_) | None => workload.name.into(),
    }
}
