//! Imported policies decide as the HPA's formula and KEDA's rules say. The decisions are worked out by hand.

use serde_json::Value;

use super::import;
use crate::support::Folder;

/// Replays a value of the metric for each minute from midnight, and gives each change as `MM:SS from→to`.
fn changes(input: &str, metric: &str, values: &[f64]) -> Vec<String> {
    changes_under(&import(input, &[]).success(), metric, values)
}

fn changes_under(policies: &str, metric: &str, values: &[f64]) -> Vec<String> {
    let mut data = format!("time,{metric}\n");
    for (minute, value) in values.iter().enumerate() {
        for second in [0, 15, 30, 45] {
            data += &format!("2026-01-05T00:{minute:02}:{second:02}Z,{value}\n");
        }
    }
    let folder = Folder::with(&[("policies/p.yaml", policies), ("data.csv", &data)]);
    let decisions = folder.trimtab(&["replay", "--data", "data.csv", "--format", "json"]).success();
    let change = |line: &str| {
        let decision: Value = serde_json::from_str(line).unwrap();
        assert_eq!(decision["shadow"], true);
        format!("{} {}→{}", &decision["time"].as_str().unwrap()[14..19], decision["from"], decision["to"])
    };
    decisions.lines().map(change).collect()
}

#[test]
fn cpu_is_tracked_within_the_default_behavior() {
    let input = "
kind: HorizontalPodAutoscaler
spec: {scaleTargetRef: {name: web}, minReplicas: 2, maxReplicas: 20, targetCPUUtilizationPercentage: 50}
---
kind: Deployment
metadata: {name: web}
spec: {replicas: 4, template: {spec: {containers: [{resources: {requests: {cpu: 500m}}}]}}}";
    // A pod is there for 0.25 cores. 1.05 is within the tolerance of 4 pods, 4.5 needs 18, and 0.7 needs 3.
    let cores = [1.0, 1.05, 4.5, 4.5, 0.7, 0.7, 0.7, 0.7, 0.7, 0.7];
    assert_eq!(changes(input, "web_cpu", &cores), ["02:00 4→8", "02:15 8→16", "02:30 16→18", "08:45 18→3"]);
}

#[test]
fn a_stated_behavior_sets_the_pace() {
    let input = "
kind: HorizontalPodAutoscaler
spec:
  scaleTargetRef: {kind: Deployment, name: web}
  maxReplicas: 20
  metrics: [{type: External, external: {metric: {name: jobs}, target: {type: AverageValue, averageValue: 10}}}]
  behavior: {scaleDown: {stabilizationWindowSeconds: 60, policies: [{type: Pods, value: 4, periodSeconds: 120}]}}
status: {currentReplicas: 10}";
    let jobs = [100.0, 10.0, 10.0, 10.0, 10.0, 10.0, 10.0];
    assert_eq!(changes(input, "web_jobs", &jobs), ["01:45 10→6", "03:45 6→2", "05:45 2→1"]);
}

#[test]
fn a_value_goal_grows_as_under_the_hpa_once_its_startup_is_set() {
    let input = "
kind: HorizontalPodAutoscaler
spec:
  scaleTargetRef: {name: web}
  maxReplicas: 32
  metrics: [{type: External, external: {metric: {name: lag}, target: {value: 10}}}]
status: {currentReplicas: 4}";
    let policies = import(input, &[]).success().replace("    startup: 2m", "    startup: 10s");
    assert_eq!(changes_under(&policies, "web_lag", &[20.0; 2]), ["00:00 4→8", "00:15 8→16", "00:30 16→32"]);
}

fn scaled_object(spec: &str, metadata: &str, more_triggers: &str) -> String {
    let list = format!("{{type: redis, metadata: {{address: 'r:6379', listName: l, {metadata}}}}}");
    format!("kind: ScaledObject\nspec: {{scaleTargetRef: {{name: w}}, triggers: [{list}, {more_triggers}], {spec}}}")
}

#[test]
fn with_the_defaults_of_keda_it_is_idle_five_minutes_after_the_last_job() {
    let jobs = [0.0, 12.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    assert_eq!(changes(&scaled_object("", "", ""), "w_redis", &jobs), ["01:00 0→3", "06:45 3→0"]);
}

#[test]
fn it_is_idle_below_the_activation_threshold_once_the_cooldown_is_over() {
    let input =
        scaled_object("idleReplicaCount: 0, minReplicaCount: 2, cooldownPeriod: 120", "activationListLength: 8", "");
    // 8 jobs would need 2 pods, but do not activate it. The cooldown ends before the stabilization window does.
    let jobs = [8.0, 8.0, 8.0, 9.0, 20.0, 8.0, 8.0, 8.0];
    assert_eq!(changes(&input, "w_redis", &jobs), ["03:00 0→2", "04:00 2→4", "06:45 4→0"]);
}

#[test]
fn a_cron_trigger_is_a_floor_that_max_caps() {
    let cron = |start, end, replicas| {
        let times = format!("start: {start} 1 * * *, end: {end} 1 * * *, timezone: Europe/Berlin");
        format!("{{type: cron, metadata: {{{times}, desiredReplicas: {replicas}}}}}")
    };
    let input = scaled_object("maxReplicaCount: 6", "", &[cron(1, 9, 3), cron(2, 3, 9)].join(", "));
    assert_eq!(changes(&input, "w_redis", &[0.0; 11]), ["01:00 0→3", "02:00 3→6", "03:00 6→3", "09:00 3→0"]);
}
