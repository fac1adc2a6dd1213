//! The forms that input comes in, and what cannot be imported.

use std::fs::File;

use super::{CLUSTER, RULES, checked, deployment, hpa, import, scaled_object};
use crate::support::{BINARY, Folder, assert_has, run};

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
        &["track: {each: 0.8, tolerance: 10%, hold: 5m}", "min: 1", "max: 9", "give --namespace", "give --prometheus"],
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
        plain.replace("namespace: n", "namespace: '{{ $.Release.Namespace }}'"),
    ] {
        assert_has(&import(template, &[]).fault(), &[" is a Helm template; render it first"]);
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

#[test]
fn braces_in_rendered_output_cost_only_the_object_that_needs_them() {
    let noted = deployment("web", "1").replace("name: web", "name: web, annotations: {note: '{{ .Release.Name }}'}");
    let rules = "groups: [{name: g, rules: [{alert: A, expr: up, annotations: {a: '{{ $labels.Release }}'}}]}]";
    let [good, bad] = ["web", "{{ .Values.name }}"].map(|name| hpa(name, "maxReplicas: 9"));
    let policies = checked(&format!("{noted}{good}{bad}---\n{rules}"), &[]);
    assert_has(
        &policies,
        &["max: 9", "a: '${Release}'", "left out, since spec.scaleTargetRef.name is a Helm template"],
    );
}

#[test]
fn a_file_that_was_only_found_is_skipped_for_a_fault() {
    let deep = format!("{}{}", "[".repeat(33), "]".repeat(33));
    let folder = Folder::with(&[
        ("in/hpa.yaml", &hpa("web", "maxReplicas: 9")),
        ("in/chart.yaml", "{{- if .Values.on }}\nkind: Service\n{{- end }}\n"),
        ("in/deep.json", &deep),
        ("in/kustomization.yaml", "resources: [hpa.yaml]"),
    ]);
    folder.write("in/latin.yaml", b"a: \xe9");
    std::os::unix::fs::symlink("nowhere", folder.path("in/link.yaml")).unwrap();
    assert_has(
        &folder.trimtab(&["import", "in"]).success(),
        &[
            "max: 9",
            "Skipped a file: in/chart.yaml is a Helm template",
            "Skipped a file: in/deep.json, line 1: nested more than 32 levels deep",
            "Skipped a file: in/latin.yaml, line 1: this is not UTF-8",
            "in/link.yaml",
            "import the output of `kustomize build`",
        ],
    );
    assert_has(&folder.trimtab(&["import", "in/hpa.yaml", "in/deep.json"]).fault(), &["32 levels"]);
}

#[test]
fn of_a_key_that_is_given_twice_the_last_counts() {
    let policies = checked(&hpa("web", "maxReplicas: 5,\n  maxReplicas: 50"), &[]);
    assert_has(&policies, &["max: 50\n", "line 4 is ignored: `maxReplicas` is given twice"]);
}

#[test]
fn v2beta1_gives_the_same_policies_as_v2() {
    let flat = "
  {type: Resource, resource: {name: cpu, targetAverageUtilization: 60}},
  {type: ContainerResource, containerResource: {name: memory, container: c, targetAverageValue: 1Gi}},
  {type: Pods, pods: {metricName: p, selector: {matchLabels: {a: b}}, targetAverageValue: 2}},
  {type: Object, object: {metricName: o, target: {kind: Service, name: s}, targetValue: 3}},
  {type: Object, object: {metricName: a, target: {kind: Service, name: s}, averageValue: 4}},
  {type: External, external: {metricName: e, metricSelector: {matchLabels: {c: d}}, targetAverageValue: 5}}";
    let nested = "
  {type: Resource, resource: {name: cpu, target: {averageUtilization: 60}}},
  {type: ContainerResource, containerResource: {name: memory, container: c, target: {averageValue: 1Gi}}},
  {type: Pods, pods: {metric: {name: p, selector: {matchLabels: {a: b}}}, target: {averageValue: 2}}},
  {type: Object, object: {metric: {name: o}, describedObject: {kind: Service, name: s}, target: {value: 3}}},
  {type: Object, object: {metric: {name: a}, describedObject: {kind: Service, name: s}, target: {averageValue: 4}}},
  {type: External, external: {metric: {name: e, selector: {matchLabels: {c: d}}}, target: {averageValue: 5}}}";
    let [flat, nested] = [("v2beta1", flat), ("v2", nested)].map(|(version, metrics)| {
        let object = hpa("web", &format!("maxReplicas: 9, metrics: [{metrics}]"));
        checked(&format!("{object}apiVersion: autoscaling/{version}\n"), &[])
    });
    assert_eq!(flat, nested);
}

#[test]
fn rules_are_read_from_a_config_map() {
    let data = serde_json::json!({
        "alerting_rules.yml": "groups:\n- name: g\n  rules: [{alert: Down, expr: up == 0}]",
        "broken.yml": "groups:\n- rules: [{alert: A",
        "prometheus.yml": "scrape_configs: []",
    });
    let policies = checked(&format!("kind: ConfigMap\nmetadata: {{name: c}}\ndata: {data}"), &[]);
    assert_has(&policies, &["# Group g of alerting_rules.yml of ConfigMap c\n  Down:", "data.broken.yml: left out"]);
}

#[test]
fn only_the_host_and_port_of_a_redis_address_are_copied() {
    let with = |address: &str| {
        let trigger = format!("{{type: redis, metadata: {{address: '{address}', listName: l}}}}");
        import(scaled_object(&format!("triggers: [{trigger}]")), &[])
    };
    for address in ["redis://r:6379/0?password=hunter2", "r:6379?password=a://hunter2", "me:a/hunter2@r:6379"] {
        let policies = with(address).success();
        assert_has(&policies, &["redis: 'redis://r:6379/0'", "are not copied"]);
        assert!(!policies.contains("hunter2"));
    }
    assert!(!with("r:6379/0?password=a@hunter2").fault().contains("hunter2"));
}

#[test]
fn an_alert_with_an_open_bracket_costs_only_itself() {
    let rules = "groups: [{name: g, rules: [{alert: Bad, expr: 'sum(rate(x[5m]) > 1'}, {alert: Good, expr: x > 1}]}]";
    let policies = checked(rules, &[]);
    assert_has(&policies, &["has brackets that do not match", "Good_expr"]);
    assert!(!policies.contains("Bad_expr"));
}
