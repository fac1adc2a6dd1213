//! The triggers of a ScaledObject.

use super::autoscaler::{Autoscaler, Goal};
use super::draft::{self, Draft};
use super::field::{Field, Unusable};
use super::query_text::{enclosable, gives_a_scalar, may_give_several_series, query_in};
use super::resources::{ResourceGoal, Usage};
use super::sources;
use super::writer::{Map, Value, bare};

/// KEDA's goal for a list or a stream that states none.
const DEFAULT_LENGTH: f64 = 5.0;
const CREDENTIALS: [&str; 5] = ["username", "usernameFromEnv", "password", "passwordFromEnv", "authModes"];

/// What a trigger means for the limits. Its rule, if it has one, is defined already.
pub enum Trigger {
    /// It is active while its metric is above `activation`.
    Metric { metric: String, goal: Goal, activation: f64 },
    /// It is active while its `condition` holds.
    Cron { condition: String, desired: u32 },
    /// CPU or memory, which has no say in whether the workload is idle.
    Resource,
}

pub fn import<'a>(
    trigger: &Field<'a>,
    autoscaler: &mut Autoscaler<'a>,
    draft: &mut Draft,
) -> Result<Trigger, Unusable> {
    let metadata = trigger.get("metadata");
    let kind = trigger.get("type").required(Field::word)?;
    let name = trigger.get("name").word()?.unwrap_or(kind);
    // It only named the metric for the HPA.
    metadata.get("metricName").mark_as_read();
    for field in CREDENTIALS.iter().map(|key| metadata.get(key)).chain([trigger.get("authenticationRef")]) {
        field.list_as_omitted("credentials are not copied; give the source its own");
    }
    let (metric, amount, activation) = match kind {
        "cron" => return cron(trigger),
        "cpu" | "memory" => return resource(trigger, kind, autoscaler, draft),
        "prometheus" => prometheus(&metadata, draft)?,
        "redis" => redis_list(&metadata, draft)?,
        "redis-streams" => redis_stream(&metadata, draft)?,
        _ => return Err(trigger.unusable("is not of the type prometheus, cron, redis, redis-streams, cpu or memory")),
    };
    let metric_type = trigger.get("metricType");
    let goal = match metric_type.word()?.unwrap_or("AverageValue") {
        "AverageValue" => Goal::Each(amount),
        "Value" => Goal::Average(amount),
        _ => return Err(metric_type.unusable("is not AverageValue or Value")),
    };
    let activation = metadata.get(activation).quantity()?.unwrap_or(0.0);
    Ok(Trigger::Metric { metric: autoscaler.track(trigger, name, metric, goal, draft), goal, activation })
}

/// The keys of a metric, its goal, and the key that has its activation threshold.
type Measure = (Map, f64, &'static str);

fn prometheus(metadata: &Field, draft: &mut Draft) -> Result<Measure, Unusable> {
    let query = query_in(&metadata.get("query"))?;
    if may_give_several_series(query) {
        metadata.get("query").remark("if it gives several series, their sum counts, where KEDA fails");
    }
    let metric = Map::of("source", sources::prometheus(metadata, draft)?);
    let ignores_null = metadata.get("ignoreNullValues");
    let metric = if ignores_null.truth()?.unwrap_or(true) {
        ignores_null.remark("as in KEDA, an empty answer counts as 0; to tell that from an outage, edit `healthy`");
        metric.with("query", only_amounts(query)).with("default", bare(0)).with("healthy", bare(true))
    } else {
        ignores_null.remark("at NaN or a negative value the target keeps its size, where KEDA reduces");
        metric.with("query", query)
    };
    let activation = metadata.get("activationThreshold");
    if activation.quantity()?.is_some_and(|threshold| threshold < 0.0) {
        activation.remark("a negative value is not compared with it, since it is no amount of work");
    }
    Ok((metric, metadata.get("threshold").required(Field::positive)?, "activationThreshold"))
}

/// KEDA sees no work in NaN, an infinity or a negative value, which would all be unknown. Without them, `default` applies.
fn only_amounts(query: &str) -> String {
    let function = if gives_a_scalar(query) { "vector" } else { "" };
    format!("{function}({}) >= 0 < +Inf", enclosable(query))
}

fn redis_list(metadata: &Field, draft: &mut Draft) -> Result<Measure, Unusable> {
    let list = metadata.get("listName").required(Field::word)?;
    let metric = Map::of("source", sources::redis(metadata, draft)?).with("length", list);
    Ok((metric, metadata.get("listLength").positive()?.unwrap_or(DEFAULT_LENGTH), "activationListLength"))
}

fn redis_stream(metadata: &Field, draft: &mut Draft) -> Result<Measure, Unusable> {
    let stream = metadata.get("stream").required(Field::word)?;
    let group = metadata.get("consumerGroup").word()?;
    let has_lag = metadata.get("lagCount").quantity()?.is_some_and(|lag| lag != 0.0);
    let (key, goal) = match group {
        Some(_) if has_lag => ("lag", "lagCount"),
        Some(_) => ("pending", "pendingEntriesCount"),
        None => ("length", "streamLength"),
    };
    let metric = Map::of("source", sources::redis(metadata, draft)?).with(key, stream).with_some("group", group);
    Ok((metric, metadata.get(goal).positive()?.unwrap_or(DEFAULT_LENGTH), "activationLagCount"))
}

fn cron(trigger: &Field) -> Result<Trigger, Unusable> {
    let metadata = trigger.get("metadata");
    let metric_type = trigger.get("metricType");
    if metric_type.word()?.is_some_and(|word| word != "AverageValue") {
        return Err(metric_type.unusable("is not AverageValue"));
    }
    // Only these characters go into the script, so none needs an escape.
    let is_plain = |word: &&str| word.chars().all(|c| c.is_ascii_alphanumeric() || " */,-+_@?".contains(c));
    let word =
        |key| metadata.get(key).required(|field| field.parsed("well-formed", |word| Some(word).filter(is_plain)));
    let [start, end] = [word("start")?, word("end")?].map(|cron| cron.replace('?', "*"));
    let condition = format!("during(\"{start}\", \"{end}\", \"{}\")", word("timezone")?);
    check_schedule(&condition, &metadata)?;
    trigger.remark("`min` follows it at once, without the steps, stabilization window and cooldown that KEDA keeps to");
    Ok(Trigger::Cron { condition, desired: metadata.get("desiredReplicas").required(Field::count)? })
}

/// It is loaded by itself, so that a fault in it costs no other trigger.
fn check_schedule(condition: &str, metadata: &Field) -> Result<(), Unusable> {
    let target = Map::of("min", format!("if {condition} {{ 1 }} else {{ 0 }}")).with("max", bare(1));
    let policy = Value::from(Map::of("scheduled", target)).entry("targets", 0);
    draft::load(&policy).map_err(|why| metadata.unusable(format!("would not load: {why}")))
}

fn resource<'a>(
    trigger: &Field<'a>,
    kind: &'a str,
    autoscaler: &mut Autoscaler<'a>,
    draft: &mut Draft,
) -> Result<Trigger, Unusable> {
    let metadata = trigger.get("metadata");
    let value = metadata.get("value").required(Field::positive)?;
    let metric_type = trigger.get("metricType");
    // Earlier versions of KEDA have it in the metadata.
    let usage = match metadata.get("type").word()?.or(metric_type.word()?) {
        Some("Utilization") => Usage::PercentOfRequest(value),
        Some("AverageValue") => Usage::PerPod(value),
        Some(_) | None => return Err(metric_type.unusable("is not Utilization or AverageValue")),
    };
    let container = metadata.get("containerName").word()?;
    autoscaler.track_resource(trigger, ResourceGoal { resource: kind, container, usage }, draft)?;
    Ok(Trigger::Resource)
}
