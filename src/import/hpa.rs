//! A HorizontalPodAutoscaler.

use super::Context;
use super::draft::Draft;
use super::field::{Field, Unusable};
use super::promql::{self, matcher, selector};
use super::scaler::{Goal, Scaler, Usage};
use super::yaml::{Map, bare};

const DEFAULT_CPU_PERCENT: f64 = 80.0;
/// Under these, `autoscaling/v1` keeps what it has no fields for.
const OF_LATER_VERSIONS: [&str; 2] =
    ["autoscaling.alpha.kubernetes.io/metrics", "autoscaling.alpha.kubernetes.io/behavior"];

pub fn import<'a>(root: &Field<'a>, context: Context<'a>, draft: &mut Draft) -> Result<(), Unusable> {
    refuse_stand_ins(root)?;
    let spec = root.get("spec");
    let mut scaler = Scaler::new(&spec, &spec.get("behavior"), context, draft)?;
    let metrics = spec.get("metrics").items()?;
    if metrics.is_empty() {
        let stated = spec.get("targetCPUUtilizationPercentage");
        let usage = Usage::PercentOfRequest(stated.positive()?.unwrap_or(DEFAULT_CPU_PERCENT));
        scaler.track_resource(&stated, "cpu", None, usage, draft)?;
    }
    // An HPA that lacks one of its metrics would not reduce either, so a part of them is no substitute.
    for metric in &metrics {
        import_metric(metric, &mut scaler, draft)?;
    }
    let min = spec.get("minReplicas").count()?.unwrap_or(1);
    let max = spec.get("maxReplicas").required(Field::count)?;
    scaler.finish(Map::of("min", bare(min)).with("max", bare(max)), draft)
}

/// Fails for an HPA that does not itself say what it does.
fn refuse_stand_ins(root: &Field) -> Result<(), Unusable> {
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
        Some("autoscaling/v1") | None if hides_fields => {
            Err(root.unusable("has metrics or behavior in annotations; get it as hpa.v2.autoscaling"))
        }
        Some("autoscaling/v2beta1") => Err(root.unusable("is autoscaling/v2beta1; get it as hpa.v2.autoscaling")),
        Some(_) | None => Ok(()),
    }
}

fn import_metric<'a>(metric: &Field<'a>, scaler: &mut Scaler<'a>, draft: &mut Draft) -> Result<(), Unusable> {
    let kind = metric.get("type");
    let (source, matchers) = match kind.required(Field::word)? {
        "Resource" => return resource(metric, &metric.get("resource"), None, scaler, draft),
        "ContainerResource" => {
            let source = metric.get("containerResource");
            return resource(metric, &source, Some(source.get("container").required(Field::word)?), scaler, draft);
        }
        "Pods" => (metric.get("pods"), scaler.workload.pod_matchers(metric)),
        "Object" => (metric.get("object"), described(metric, scaler)?),
        "External" => (metric.get("external"), Vec::new()),
        _ => return Err(kind.unusable("is not Resource, ContainerResource, Pods, Object or External")),
    };
    let name = source.get("metric").get("name").required(Field::word)?;
    let matchers = [matchers, promql::matchers(&source.get("metric").get("selector"))?].concat();
    let query = format!("sum({})", selector(name, &matchers));
    metric.remark(format!("a metrics adapter serves `{name}`; check that the query gives what the adapter does"));
    let target = source.get("target");
    target.get("type").pass_over();
    // The HPA too goes by which of them is set.
    let goal = match target.get("averageValue").positive()? {
        Some(amount) => Goal::Each(amount),
        None if source.key == "pods" => return Err(target.get("averageValue").unusable("is missing")),
        None => Goal::Average(target.get("value").required(Field::positive)?),
    };
    scaler.track(metric, name, scaler.query(metric, query, draft), goal, draft);
    Ok(())
}

fn resource<'a>(
    metric: &Field,
    source: &Field<'a>,
    container: Option<&str>,
    scaler: &mut Scaler<'a>,
    draft: &mut Draft,
) -> Result<(), Unusable> {
    let target = source.get("target");
    target.get("type").pass_over();
    let usage = match target.get("averageValue").positive()? {
        Some(amount) => Usage::PerPod(amount),
        None => Usage::PercentOfRequest(target.get("averageUtilization").required(Field::positive)?),
    };
    scaler.track_resource(metric, source.get("name").required(Field::word)?, container, usage, draft)
}

/// The matchers for the object of an `Object` metric, by the usual names of their labels.
fn described(metric: &Field, scaler: &Scaler) -> Result<Vec<String>, Unusable> {
    let object = metric.get("object").get("describedObject");
    object.get("apiVersion").pass_over();
    let kind = object.get("kind").required(Field::word)?.to_lowercase();
    let own = matcher(&kind, "=", object.get("name").required(Field::word)?);
    Ok(scaler.workload.namespace_matcher(metric).into_iter().chain([own]).collect())
}
