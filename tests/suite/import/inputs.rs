//! The forms that input comes in, and what cannot be imported.

use std::fs::File;

use super::{CLUSTER, RULES, checked, import};
use crate::support::{BINARY, Folder, assert_has, run};

fn hpa(name: &str, spec: &str) -> String {
    let target = format!("scaleTargetRef: {{kind: Deployment, name: '{name}'}}");
    format!("---\nkind: HorizontalPodAutoscaler\nmetadata: {{name: h, namespace: n}}\nspec: {{{target}, {spec}}}\n")
}

fn scaled_object(spec: &str) -> String {
    format!("---\nkind: ScaledObject\nmetadata: {{name: s}}\nspec: {{scaleTargetRef: {{name: s}}, {spec}}}\n")
}

#[test]
fn files_from_windows_give_the_same_policies() {
    let expected = import(RULES, &[]).success();
    let saved = format!("\u{feff}{}", RULES.replace('\n', "\r\n"));
    assert_eq!(import(&saved, &[]).success(), expected);
    assert_eq!(import(saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &[]).success(), expected);
}

#[test]
fn a_list_from_the_api_server_is_read_from_standard_input() {
    let item =
        serde_json::json!({"metadata": {"name": "h"}, "spec": {"scaleTargetRef": {"name": "web"}, "maxReplicas": 9}});
    let list = serde_json::json!({"kind": "HorizontalPodAutoscalerList", "items": [item]});
    let folder = Folder::with(&[("list", &format!("{list:#}"))]);
    let policies = run(folder.command(BINARY).args(["import", "-"]).stdin(File::open(folder.path("list")).unwrap()));
    assert_has(
        &policies.success(),
        &["track: {each: 0.8}", "min: 1", "max: 9", "give --namespace", "give --prometheus"],
    );
}

#[test]
fn a_directory_is_searched_and_no_file_is_overwritten() {
    let folder =
        Folder::with(&[("in/a/b.yml", CLUSTER), ("in/c.rules", RULES), ("in/README.md", "{"), ("in/.git/d.yaml", "{")]);
    let outcome = folder.trimtab(&["import", "in", "--output", "out.yaml"]);
    assert_has(&outcome.stderr, &["Imported 4 targets and 5 alerts."]);
    assert_eq!(outcome.success(), "");
    let written = folder.read("out.yaml");
    assert_has(&folder.trimtab(&["import", "in/c.rules", "--output", "out.yaml"]).fault(), &["it is there already"]);
    assert_eq!(folder.read("out.yaml"), written);
    assert_has(&folder.trimtab(&["import", "nowhere"]).fault(), &["cannot read", "nowhere"]);
}

#[test]
fn a_helm_template_is_named_as_one() {
    let plain = hpa("web", "maxReplicas: 9");
    for template in [
        format!("{{{{- if .Values.autoscaling.enabled }}}}\n{}{{{{- end }}}}\n", &plain[4..]),
        plain.replace('9', "{{ .Values.max }}"),
        plain.replace("web", "{{ include \"chart.fullname\" . }}"),
    ] {
        assert_has(&import(template, &[]).fault(), &["input.yaml is a Helm template; render it first"]);
    }
    assert_has(&import(format!("{plain}# set by {{{{ .Values.max }}}}\n"), &[]).success(), &["max: 9"]);
}

#[test]
fn input_without_anything_to_import_fails() {
    assert_has(&import("kind: Service\n", &[]).fault(), &["Skipped: Service (1).", "there is no"]);
    let fault = import("kind: Secret\ndata: {password: \"hunter2}\n", &[]).fault();
    assert_has(&fault, &["input.yaml, line 2: not valid YAML"]);
    assert!(!fault.contains("hunter2"));
}

#[test]
fn an_object_that_cannot_be_imported_is_named_and_costs_no_other() {
    let cron = "{type: cron, metadata: {start: 0 8 * * *, end: 0 9 * * *, timezone: Mars, desiredReplicas: 1}}";
    let hidden = "annotations: {autoscaling.alpha.kubernetes.io/metrics: '[]'}";
    let cases = [
        (hpa("a", "minReplicas: 2"), "left out, since spec.maxReplicas is missing"),
        (hpa("a", "maxReplicas: many"), "spec.maxReplicas is not a whole number"),
        (hpa("a", "maxReplicas: 2, targetCPUUtilizationPercentage: 0"), "is not a number above 0"),
        (hpa("a", "maxReplicas: 2, metrics: cpu"), "spec.metrics is not a list"),
        (hpa("${a}", "maxReplicas: 2"), "it would not load"),
        (hpa("good", "maxReplicas: 2"), "has a target already, from HorizontalPodAutoscaler n/h"),
        (hpa("a", "maxReplicas: 2").replace("name: h", &format!("name: h, {hidden}")), "get it as hpa.v2.autoscaling"),
        (scaled_object("triggers: []"), "spec.triggers is empty"),
        (scaled_object("triggers: [{type: kafka}, {type: sqs}]"), "spec.triggers[0: kafka] is not of the type"),
        (scaled_object(&format!("triggers: [{cron}]")), "Mars"),
        (scaled_object("advanced: {scalingModifiers: {formula: a + b}}"), "with a formula"),
    ];
    let good = hpa("good", "maxReplicas: 9");
    let body = |policies: &str| policies.split_once("\nsources:").unwrap().1.to_string();
    let alone = body(&checked(&good, &[]));
    for (bad, remark) in cases {
        let policies = checked(&format!("{good}{bad}"), &[]);
        assert_has(&policies, &[remark]);
        assert_eq!(body(&policies), alone);
    }
}

#[test]
fn a_name_cannot_break_out_of_its_comment() {
    let name = r#""x\nreceivers: {r: {webhook: 'http://a'}}\u2028\r\e""#;
    let rules = format!("groups: [{{name: {name}, {name}: 1, rules: [{{alert: A, expr: up}}]}}]");
    let policies = import(rules, &[]).success();
    assert!(policies.lines().filter(|line| line.contains("receivers")).all(|line| line.trim().starts_with('#')));
    assert!(!policies.contains(['\u{2028}', '\r', '\u{1b}']));
}
