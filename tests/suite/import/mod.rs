//! `trimtab import`

mod differences;
mod inputs;
mod replays;

use crate::support::{Folder, Outcome};

const CLUSTER: &str = include_str!("samples/cluster.yaml");
const CHART: &str = include_str!("samples/chart.yaml");
const RULES: &str = include_str!("samples/rules.yaml");

fn hpa(name: &str, spec: &str) -> String {
    let target = format!("scaleTargetRef: {{kind: Deployment, name: '{name}'}}");
    format!("---\nkind: HorizontalPodAutoscaler\nmetadata: {{name: h, namespace: n}}\nspec: {{{target}, {spec}}}\n")
}

fn deployment(name: &str, cpu: &str) -> String {
    let pod = format!("{{containers: [{{resources: {{requests: {{cpu: {cpu}}}}}}}]}}");
    format!("---\nkind: Deployment\nmetadata: {{name: {name}, namespace: n}}\nspec: {{template: {{spec: {pod}}}}}\n")
}

fn scaled_object(spec: &str) -> String {
    format!("---\nkind: ScaledObject\nmetadata: {{name: s}}\nspec: {{scaleTargetRef: {{name: s}}, {spec}}}\n")
}

fn import(input: impl AsRef<[u8]>, flags: &[&str]) -> Outcome {
    let folder = Folder::with(&[]);
    folder.write("input.yaml", input);
    folder.trimtab(&[&["import", "input.yaml"], flags].concat())
}

/// The policies, which `check` takes without a warning, and whose comments hold all that was remarked.
fn checked(input: &str, flags: &[&str]) -> String {
    let outcome = import(input, flags);
    let remarks = outcome.stderr.clone();
    let policies = outcome.success();
    for line in remarks.lines().filter(|line| !line.starts_with("Imported")) {
        assert!(policies.contains(&format!("# {line}\n")), "{line}");
    }
    let check = Folder::with(&[("policies/p.yaml", &policies)]).trimtab(&["check"]);
    assert_eq!((check.status, &*check.stderr), (0, ""));
    policies
}

#[test]
fn the_autoscalers_of_a_cluster() {
    insta::assert_snapshot!(checked(CLUSTER, &["--prometheus", "http://prometheus:9090"]));
}

#[test]
fn the_scaled_objects_of_a_chart() {
    let policies = checked(CHART, &["--namespace", "media", "--prometheus", "http://me:hunter2@prometheus:9090"]);
    assert!(!policies.contains("hunter2"));
    insta::assert_snapshot!(policies);
}

#[test]
fn alert_rules() {
    insta::assert_snapshot!(checked(RULES, &[]));
}
