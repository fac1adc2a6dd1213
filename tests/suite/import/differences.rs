//! What is not carried over exactly is listed, and only for the objects that it bears on.

use super::{checked, deployment, hpa, scaled_object};
use crate::support::assert_has;

fn prometheus_trigger(metadata: &str) -> String {
    format!("{{type: prometheus, metadata: {{serverAddress: 'http://p', threshold: 5, {metadata}}}}}")
}

fn alert(keys: &str) -> String {
    format!("groups: [{{name: g, labels: {{severity: page, team: a}}, rules: [{{alert: A, {keys}}}]}}]")
}

#[test]
fn a_difference_is_listed_only_where_it_can_arise() {
    let query = |metadata| scaled_object(&format!("triggers: [{}]", prometheus_trigger(metadata)));
    let metric = |metric: &str| hpa("web", &format!("maxReplicas: 9, metrics: [{metric}]"));
    let resource =
        |name| metric(&format!("{{type: Resource, resource: {{name: {name}, target: {{averageValue: 1}}}}}}"));
    let external =
        |key| metric(&format!("{{type: External, external: {{metric: {{name: m}}, target: {{{key}: 1}}}}}}"));
    let cpu = hpa("web", "maxReplicas: 9");
    for (remark, listed, exact) in [
        ("their sum counts", query("query: jobs"), query("query: sum(jobs)")),
        ("at NaN or a negative value", query("query: a, ignoreNullValues: false"), query("query: a")),
        ("is not compared", query("query: a, activationThreshold: -1"), query("query: a, activationThreshold: 1")),
        ("starts the wait of `for` again", alert("expr: up, for: 1h"), alert("expr: up")),
        ("a warning in the answer", alert("expr: 'histogram_quantile(0.9, a) > 1'"), alert("expr: a > 1")),
        ("a pod that has ended", resource("memory"), resource("cpu")),
        ("`startup: 2m` is a guess", external("value"), external("averageValue")),
        ("`startup: 2m` is a guess", cpu.clone(), resource("memory")),
        ("request the 0.1 of its Deployment", [cpu.clone(), deployment("web", "100m")].concat(), cpu.clone()),
    ] {
        assert_has(&checked(&listed, &[]), &[remark]);
        assert!(!checked(&exact, &[]).contains(remark), "{remark}");
    }
}

#[test]
fn no_request_is_taken_from_manifests_that_differ() {
    let base = [hpa("web", "maxReplicas: 9"), deployment("web", "100m")].concat();
    let patched = checked(&format!("{base}{}", deployment("web", "1")), &[]);
    assert_has(&patched, &["differ in requests", "\n      / avg(", "track: {each: 0.8,"]);
    let only_replicas = "---\nkind: Deployment\nmetadata: {name: web, namespace: n}\nspec: {replicas: 3}\n";
    let repeated = checked(&format!("{base}{}{only_replicas}", deployment("web", "0.1")), &[]);
    assert_has(&repeated, &["track: {each: 0.08,", "initial: 3"]);
}

#[test]
fn a_label_that_is_left_out_takes_that_of_its_group_with_it() {
    for value in ["''", "'{{ $labels.level }}'"] {
        assert_has(&checked(&alert(&format!("expr: up, labels: {{severity: {value}}}")), &[]), &["labels: {team: a}"]);
    }
}

#[test]
fn a_faulty_schedule_costs_no_other_trigger() {
    let cron = "{type: cron, metadata: {start: 0 8 * * *, end: 0 9 * * *, timezone: Mars, desiredReplicas: 1}}";
    let policies = checked(&scaled_object(&format!("triggers: [{cron}, {}]", prometheus_trigger("query: a"))), &[]);
    assert_has(&policies, &["spec.triggers[0: cron]: left out", "Mars", "track: {each: 5,", "{min: 0, max: 100,"]);
}
