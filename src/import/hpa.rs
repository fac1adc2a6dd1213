//! A HorizontalPodAutoscaler.

use super::Context;
use super::autoscaler::{Autoscaler, Goal};
use super::draft::Draft;
use super::field::{Field, Unusable};
use super::pods::{cluster_matchers, namespace_matchers, pod_matchers};
use super::promql::{self, matcher, selector};
use super::resources::{ResourceGoal, Usage};
use super::writer::{Map, bare};

const DEFAULT_CPU_PERCENT: f64 = 80.0;
/// Under these, `autoscaling/v1` and `v2beta1` keep what they have no fields for.
const OF_LATER_VERSIONS: [&str; 2] =
    ["autoscaling.alpha.kubernetes.io/metrics", "autoscaling.alpha.kubernetes.io/behavior"];

pub fn import<'a>(root: &Field<'a>, context: Context<'a>, draft: &mut Draft) -> Result<(), Unusable> {
    check_is_self_contained(root)?;
    let spec = root.get("spec");
    let mut autoscaler = Autoscaler::new(&spec, &spec.get("behavior"), context, draft)?;
    let metrics = spec.get("metrics").items()?;
    if metrics.is_empty() {
        let stated = spec.get("targetCPUUtilizationPercentage");
        let usage = Usage::PercentOfRequest(stated.positive()?.unwrap_or(DEFAULT_CPU_PERCENT));
        let part = if stated.is_present() { stated } else { spec.clone() };
        autoscaler.track_resource(&part, ResourceGoal { resource: "cpu", container: None, usage }, draft)?;
    }
    let is_flat = root.get("apiVersion").word()? == Some("autoscaling/v2beta1");
    // An HPA that lacks one of its metrics would not reduce either, so a part of them is no substitute.
    for metric in &metrics {
        import_metric(metric, is_flat, &mut autoscaler, draft)?;
    }
    let min = spec.get("minReplicas").count()?.unwrap_or(1);
    let max = spec.get("maxReplicas").required(Field::count)?;
    autoscaler.finish(Map::of("min", bare(min)).with("max", bare(max)), draft)
}

/// Fails for an HPA that does not itself say what it does.
fn check_is_self_contained(root: &Field) -> Result<(), Unusable> {
    let metadata = root.get("metadata");
    let mut owner = metadata.get("labels").get("scaledobject.keda.sh/name").word()?;
    for reference in metadata.get("ownerReferences").items()? {
        if reference.get("kind").word()? == Some("ScaledObject") {
            owner = reference.get("name").word()?;
        }
    }
    if let Some(owner) = owner {
        return Err(root.unusable(format!("is KEDA's own, and the ScaledObject {owner} is what to import")));
    }
    let hides_fields = OF_LATER_VERSIONS.iter().any(|key| metadata.get("annotations").get(key).is_present());
    match root.get("apiVersion").word()? {
        Some("autoscaling/v1" | "autoscaling/v2beta1") | None if hides_fields => {
            Err(root.unusable("has metrics or behavior in annotations; get it as hpa.v2.autoscaling"))
        }
        Some(_) | None => Ok(()),
    }
}

/// Where a metric keeps its parts. Each type of metric has only some of them.
struct MetricFields<'a> {
    name: Field<'a>,
    selector: Field<'a>,
    described_object: Field<'a>,
    value: Field<'a>,
    average_value: Field<'a>,
    utilization: Field<'a>,
}

impl<'a> MetricFields<'a> {
    fn nested(source: &Field<'a>) -> MetricFields<'a> {
        let (metric, target) = (source.get("metric"), source.get("target"));
        // The HPA too goes by which of the values is set.
        target.get("type").mark_as_read();
        MetricFields {
            name: metric.get("name"),
            selector: metric.get("selector"),
            described_object: source.get("describedObject"),
            value: target.get("value"),
            average_value: target.get("averageValue"),
            utilization: target.get("averageUtilization"),
        }
    }

    /// As in `autoscaling/v2beta1`.
    fn flat(source: &Field<'a>) -> MetricFields<'a> {
        MetricFields {
            name: source.get("metricName"),
            selector: source.get(if source.key == "external" { "metricSelector" } else { "selector" }),
            described_object: source.get("target"),
            value: source.get("targetValue"),
            average_value: source.get(if source.key == "object" { "averageValue" } else { "targetAverageValue" }),
            utilization: source.get("targetAverageUtilization"),
        }
    }
}

fn import_metric<'a>(
    metric: &Field<'a>,
    is_flat: bool,
    autoscaler: &mut Autoscaler<'a>,
    draft: &mut Draft,
) -> Result<(), Unusable> {
    let kind = metric.get("type");
    let source = metric.get(match kind.required(Field::word)? {
        "Resource" => "resource",
        "ContainerResource" => "containerResource",
        "Pods" => "pods",
        "Object" => "object",
        "External" => "external",
        _ => return Err(kind.unusable("is not Resource, ContainerResource, Pods, Object or External")),
    });
    let fields = if is_flat { MetricFields::flat(&source) } else { MetricFields::nested(&source) };
    let (workload, options) = (&autoscaler.workload, autoscaler.context.options);
    let mut matchers = match source.key {
        "pods" => pod_matchers(workload, options, metric),
        "object" => [namespace_matchers(workload, options, metric), vec![object_matcher(&fields)?]].concat(),
        "external" => cluster_matchers(options),
        _ => return autoscaler.track_resource(metric, resource_goal(&source, &fields)?, draft),
    };
    let name = fields.name.required(Field::word)?;
    matchers.extend(promql::matchers(&fields.selector)?);
    metric.remark(format!("a metrics adapter serves `{name}`; check that the query gives what the adapter does"));
    let goal = match fields.average_value.positive()? {
        Some(amount) => Goal::Each(amount),
        None if source.key == "pods" => return Err(fields.average_value.unusable("is missing")),
        None => Goal::Average(fields.value.required(Field::positive)?),
    };
    let query = autoscaler.query(metric, format!("sum({})", selector(name, &matchers)), draft);
    autoscaler.track(metric, name, query, goal, draft);
    Ok(())
}

fn resource_goal<'a>(source: &Field<'a>, fields: &MetricFields) -> Result<ResourceGoal<'a>, Unusable> {
    let container = match source.key {
        "containerResource" => Some(source.get("container").required(Field::word)?),
        _ => None,
    };
    let usage = match fields.average_value.positive()? {
        Some(amount) => Usage::PerPod(amount),
        None => Usage::PercentOfRequest(fields.utilization.required(Field::positive)?),
    };
    Ok(ResourceGoal { resource: source.get("name").required(Field::word)?, container, usage })
}

/// For the object of an `Object` metric, by the usual name of its label.
fn object_matcher(fields: &MetricFields) -> Result<String, Unusable> {
    let object = &fields.described_object;
    object.get("apiVersion").mark_as_read();
    let kind = object.get("kind").required(Field::word)?.to_lowercase();
    Ok(matcher(&kind, "=", object.get("name").required(Field::word)?))
}
