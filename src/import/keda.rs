//! A ScaledObject of KEDA. Its HPA scales from one pod up; KEDA itself goes to and from idle, which become limits.

use std::cmp::Reverse;

use super::Context;
use super::autoscaler::{Autoscaler, Goal};
use super::behavior::SYNC_PERIOD;
use super::draft::Draft;
use super::field::{Field, Unusable};
use super::triggers::{self, Trigger};
use super::writer::{Map, bare};
use crate::policy::Section;
use crate::time::Duration;

const DEFAULT_MAX: u32 = 100;
const DEFAULT_COOLDOWN: Duration = Duration::minutes(5);
const ANNOTATION_PREFIX: &str = "autoscaling.keda.sh/";
const PAUSED_REPLICAS: &str = "autoscaling.keda.sh/paused-replicas";

struct Replicas {
    /// While a trigger is active.
    active_min: u32,
    max: u32,
    /// Once none has been active for `cooldown`, if it ever goes idle.
    idle: Option<u32>,
    cooldown: Duration,
}

pub fn import<'a>(root: &Field<'a>, context: Context<'a>, draft: &mut Draft) -> Result<(), Unusable> {
    let spec = root.get("spec");
    let advanced = spec.get("advanced");
    if advanced.get("scalingModifiers").get("formula").word()?.is_some() {
        return Err(advanced.get("scalingModifiers").unusable("replaces the goals of its triggers with a formula"));
    }
    let hpa = advanced.get("horizontalPodAutoscalerConfig");
    hpa.get("name").mark_as_read();
    let mut autoscaler = Autoscaler::new(&spec, &hpa.get("behavior"), context, draft)?;
    let triggers = import_triggers(&spec.get("triggers"), &mut autoscaler, draft)?;
    let replicas = Replicas::read(&spec, &triggers)?;
    let annotations = root.get("metadata").get("annotations");
    remark_on_other_annotations(&annotations);
    let limits = match paused_at(&annotations, &replicas)? {
        Some(size) => Map::of("min", bare(size)).with("max", bare(size)),
        None => limits(&autoscaler, &triggers, &replicas, draft),
    };
    autoscaler.finish(limits.with_some("fallback", fallback(&spec.get("fallback"))?), draft)
}

fn import_triggers<'a>(
    list: &Field<'a>,
    autoscaler: &mut Autoscaler<'a>,
    draft: &mut Draft,
) -> Result<Vec<Trigger>, Unusable> {
    let fields = list.items()?;
    let (mut imported, mut faults) = (Vec::new(), Vec::new());
    for field in &fields {
        match draft.attempt(|draft| triggers::import(field, autoscaler, draft)) {
            Ok(trigger) => imported.push(trigger),
            Err(fault) => {
                field.omit_for_fault(&fault);
                faults.push(fault);
            }
        }
    }
    if imported.is_empty() {
        // The object is left out, and the fault of its first trigger says why.
        return Err(faults.into_iter().next().unwrap_or_else(|| list.unusable("is empty")));
    }
    if !faults.is_empty() {
        list.remark("without those that are left out, the target may ask for less than KEDA does");
    }
    Ok(imported)
}

impl Replicas {
    fn read(spec: &Field, triggers: &[Trigger]) -> Result<Replicas, Unusable> {
        let min = spec.get("minReplicaCount").count()?.unwrap_or(0);
        let idle = spec.get("idleReplicaCount").count()?.or((min == 0).then_some(0));
        let idle = idle.filter(|_| triggers.iter().any(|trigger| !matches!(trigger, Trigger::Resource)));
        // It bears on nothing but leaving idle, since the HPA asks for metrics by itself.
        let polling = spec.get("pollingInterval");
        if let Some(interval) = polling.seconds()?.filter(|&interval| idle.is_some() && interval != SYNC_PERIOD) {
            polling.remark(format!(
                "the target looks for activity every {SYNC_PERIOD} like its HPA, not every {interval}"
            ));
        }
        Ok(Replicas {
            active_min: min.max(1),
            max: spec.get("maxReplicaCount").count()?.unwrap_or(DEFAULT_MAX),
            idle,
            cooldown: spec.get("cooldownPeriod").seconds()?.unwrap_or(DEFAULT_COOLDOWN),
        })
    }
}

/// The size that an annotation holds it at.
fn paused_at(annotations: &Field, replicas: &Replicas) -> Result<Option<u32>, Unusable> {
    let annotation = annotations.get(PAUSED_REPLICAS);
    let (min, max) = (replicas.idle.unwrap_or(replicas.active_min), replicas.max);
    annotation.list_as_omitted(format!("became `min` and `max`; without it, they are {min} and {max}"));
    annotation.count()
}

fn remark_on_other_annotations(annotations: &Field) {
    for annotation in annotations.entries().iter().filter(|annotation| annotation.key != PAUSED_REPLICAS) {
        let Some(key) = annotation.key.strip_prefix(ANNOTATION_PREFIX) else { continue };
        match key {
            // KEDA takes whatever is not false for true.
            _ if matches!(annotation.truth(), Ok(Some(false))) => {}
            "paused" => annotation.list_as_omitted("the target is not paused; `trimtab pause` does that"),
            "paused-scale-in" => {
                annotation.list_as_omitted("the target may reduce; `max_step: {reduce: 0}` stops that")
            }
            "paused-scale-out" => annotation.list_as_omitted("the target may add; `max_step: {add: 0}` stops that"),
            _ => annotation.list_as_omitted("not carried over"),
        }
    }
}

fn limits(autoscaler: &Autoscaler, triggers: &[Trigger], replicas: &Replicas, draft: &mut Draft) -> Map {
    let &Replicas { active_min, max, .. } = replicas;
    let mut floors = schedule(triggers, replicas);
    let Some(idle) = replicas.idle else {
        return Map::of("min", choice(&floors, active_min)).with("max", bare(max));
    };
    let has_rules = triggers.iter().any(|trigger| !matches!(trigger, Trigger::Cron { .. }));
    if !has_rules || goes_idle_by_itself(autoscaler, triggers, replicas) {
        return Map::of("min", choice(&floors, idle)).with("max", bare(max));
    }
    let mut conditions = Vec::new();
    for trigger in triggers {
        match trigger {
            Trigger::Metric { metric, activation, .. } => {
                conditions.push(format!("{} > {activation}", peak(metric, replicas.cooldown, draft)));
            }
            Trigger::Cron { condition, .. } => conditions.push(condition.clone()),
            Trigger::Resource => {}
        }
    }
    let active = draft.define(Section::Parameters, &format!("{}_active", autoscaler.name), conditions.join(" || "));
    floors.push((active.clone(), active_min));
    Map::of("min", choice(&floors, idle)).with("max", choice(&[(active, max)], idle))
}

/// The condition and the size of each cron trigger, the largest first.
fn schedule(triggers: &[Trigger], replicas: &Replicas) -> Vec<(String, u32)> {
    let mut floors = Vec::new();
    for trigger in triggers {
        if let Trigger::Cron { condition, desired } = trigger {
            floors.push((condition.clone(), (*desired).max(replicas.active_min).min(replicas.max)));
        }
    }
    floors.sort_by_key(|&(_, size)| Reverse(size));
    floors
}

/// Whether its rules alone go to 0 and back when KEDA would, as with KEDA's defaults.
fn goes_idle_by_itself(autoscaler: &Autoscaler, triggers: &[Trigger], replicas: &Replicas) -> bool {
    let is_plain = |trigger: &Trigger| {
        matches!(trigger, Trigger::Metric { goal: Goal::Each(_), activation: 0.0, .. } | Trigger::Cron { .. })
    };
    (replicas.idle, replicas.active_min) == (Some(0), 1)
        && replicas.cooldown == autoscaler.behavior.hold
        && !autoscaler.behavior.limits_reducing()
        && triggers.iter().all(is_plain)
}

/// Defines the highest value of a metric within the cooldown.
fn peak(metric: &str, cooldown: Duration, draft: &mut Draft) -> String {
    let reading = Map::of("metric", metric).with("function", "max").with("window", bare(cooldown.max(SYNC_PERIOD)));
    draft.define(Section::Metrics, &format!("{metric}_peak"), reading.with("aggregate", "max"))
}

/// An expression for the size of the first condition that holds.
fn choice(sizes: &[(String, u32)], otherwise: u32) -> String {
    if sizes.is_empty() {
        return otherwise.to_string();
    }
    let branches: String = sizes.iter().map(|(condition, size)| format!("if {condition} {{ {size} }} else ")).collect();
    format!("{branches}{{ {otherwise} }}")
}

fn fallback(fallback: &Field) -> Result<Option<Map>, Unusable> {
    if !fallback.is_present() {
        return Ok(None);
    }
    // KEDA counts the failures of the HPA's requests.
    let after = SYNC_PERIOD.times(fallback.get("failureThreshold").required(Field::count)?.into());
    let capacity = fallback.get("replicas").required(Field::count)?;
    let behavior = fallback.get("behavior");
    match behavior.word()?.unwrap_or("static") {
        // A target whose rules are unknown stays as it is.
        "currentReplicas" => Ok(None),
        "static" | "currentReplicasIfHigher" => {
            fallback.remark("a target falls back only upwards, not from idle, and only when all its rules are unknown");
            Ok(Some(Map::of("after", bare(after)).with("capacity", bare(capacity))))
        }
        _ => {
            behavior.remark("a target never reduces for lack of data, so it has no `fallback`");
            Ok(None)
        }
    }
}
