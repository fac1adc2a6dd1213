//! Imported policies against a real Prometheus.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trimtab::time::{Duration, Time};

use crate::support::{Folder, Prometheus, assert_has, free_address, gauge, run};

const MINUTES: usize = 60;
const RULES: &str = r#"
groups:
- name: g
  rules:
  - {alert: AtOnce, expr: jobs > 5}
  - {alert: Zero, expr: jobs == 0, for: 90s}
  - {alert: Kept, expr: "jobs > 5 # comment", for: 1m, keep_firing_for: 150s}
  - {alert: Infinite, expr: 1 / jobs > 2, keep_firing_for: 1m}
  - {alert: Absent, expr: 'absent(jobs{queue="a"} > 2)', for: 2m}
  - {alert: Mixed, expr: 'sum(jobs) > 14 or jobs == 3', for: 1m}
"#;

/// With a value for each minute from the time that it gives.
fn prometheus_with(folder: &Folder, series: &[(String, Vec<u32>)]) -> (Prometheus, Time) {
    let start = trimtab::host::now().floor(Duration::hours(1)) - Duration::hours(2);
    let mut text = String::new();
    for (name, values) in series {
        for (minute, value) in values.iter().enumerate() {
            text += &format!("{name} {value} {}\n", start.seconds() + 60.0 * minute as f64);
        }
    }
    folder.write("past.txt", text + "# EOF\n");
    run(folder.command("promtool").args(["tsdb", "create-blocks-from", "openmetrics", "past.txt", "tsdb"])).success();
    (Prometheus::start(folder, &free_address(), ""), start)
}

fn import_and_replay(
    folder: &Folder,
    prometheus: &Prometheus,
    start: Time,
    minutes: usize,
    flags: &[&str],
) -> Vec<Value> {
    let url = format!("http://{}", prometheus.address);
    folder.trimtab(&[&["import", "input.yaml", "--prometheus", &url, "--output", "p.yaml"], flags].concat()).success();
    let [from, to] = [start, start + Duration::minutes(minutes as i64)].map(|time| time.to_string());
    let replay = folder.trimtab(&["replay", "p.yaml", "--from", &from, "--to", &to, "--format=json", "--gauges=page"]);
    replay.success().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn imported_alerts_fire_and_resolve_when_those_of_prometheus_do() {
    let mut rng = fastrand::Rng::with_seed(1);
    let series = ["a", "b", "c"].map(|queue| {
        let runs = std::iter::repeat_with(|| vec![[0, 3, 9][rng.usize(..3)]; rng.usize(1..5)]);
        (format!("jobs{{queue=\"{queue}\"}}"), runs.flatten().take(MINUTES).collect::<Vec<u32>>())
    });
    let folder = Folder::with(&[("input.yaml", RULES)]);
    let (prometheus, start) = prometheus_with(&folder, &series);
    let decisions = import_and_replay(&folder, &prometheus, start, MINUTES, &[]);

    let mut claims = Vec::new();
    for name in ["AtOnce", "Zero", "Kept", "Infinite", "Absent", "Mixed"] {
        let own: Vec<&Value> = decisions.iter().filter(|decision| decision["name"] == name).collect();
        assert!(own.iter().any(|decision| decision["event"] == "resolve"), "{name} never resolved");
        let mut latest = BTreeMap::new();
        for minute in 0..MINUTES {
            let time = (start + Duration::minutes(minute as i64)).to_string();
            for &decision in own.iter().filter(|decision| decision["time"] == time) {
                latest.insert(decision["labels"].to_string(), decision);
            }
            let firing = latest.values().filter(|decision| decision["event"] == "fire");
            let alerts: Vec<Value> = firing.map(|decision| json!({"exp_labels": decision["labels"]})).collect();
            claims.push(json!({"alertname": name, "eval_time": format!("{minute}m"), "exp_alerts": alerts}));
        }
    }
    let input = series.map(|(name, values)| {
        json!({"series": name, "values": values.iter().map(u32::to_string).collect::<Vec<_>>().join(" ")})
    });
    let test = json!({"interval": "1m", "input_series": input, "alert_rule_test": claims});
    folder.write("test.yaml", json!({"rule_files": ["input.yaml"], "tests": [test]}).to_string());
    run(folder.command("promtool").args(["test", "rules", "test.yaml"])).success();
}

#[test]
fn the_queries_of_imported_autoscalers_read_what_theirs_do() {
    let container = |pod: &str, container: &str| format!(r#"namespace="n",pod="{pod}",container="{container}""#);
    let usage =
        |labels: String| (format!("container_cpu_usage_seconds_total{{{labels}}}"), (0..12).map(|n| n * 60).collect());
    let request = |labels| (format!("kube_pod_container_resource_requests{{{labels},resource=\"cpu\"}}"), vec![2; 12]);
    let (first, second) = ("web-7d9f8c6b5-x2x4z", "web-7d9f8c6b5-qwrt5");
    let series = [
        usage(container(first, "app")),
        usage(container(first, "proxy")),
        usage(container(first, "")),
        usage(container(second, "app")),
        usage(container("web-proxy-x2x4z", "app")),
        request(container(first, "app")),
        request(container(second, "app")),
        ("jobs{queue=\"a\"}".into(), vec![0, 0, 0, 20, 0, 0, 0, 0, 0, 0, 0, 0]),
    ];
    let folder = Folder::with(&[]);
    let (prometheus, start) = prometheus_with(&folder, &series);
    let trigger = format!("serverAddress: 'http://{}', query: jobs > 0, threshold: '10'", prometheus.address);
    let input = format!(
        "
kind: HorizontalPodAutoscaler
metadata: {{namespace: n}}
spec: {{scaleTargetRef: {{name: web}}, maxReplicas: 9, targetCPUUtilizationPercentage: 50}}
---
kind: ScaledObject
spec:
  scaleTargetRef: {{name: worker}}
  cooldownPeriod: 420
  triggers: [{{type: prometheus, metadata: {{{trigger}}}}}]"
    );
    folder.write("input.yaml", input);
    let decisions = import_and_replay(&folder, &prometheus, start, 11, &[]);
    // Three containers use a core each, and a pod requests two.
    assert_eq!(gauge(&folder.read("page"), r#"trimtab_rule_value{rule="web-cpu"}"#), Some(1.5));
    // The answer is empty but for one minute. As under KEDA, one pod starts first, and stays for the cooldown.
    let of_worker = decisions.iter().filter(|decision| decision["name"] == "worker");
    let sizes: Vec<_> =
        of_worker.map(|decision| (&decision["time"].as_str().unwrap()[14..19], &decision["to"])).collect();
    assert_eq!(sizes, [("03:00", &json!(1)), ("03:15", &json!(2)), ("08:45", &json!(1)), ("10:45", &json!(0))]);
}

#[test]
fn each_container_counts_once_and_with_the_request_that_it_runs_with() {
    let of = |metric: &str, cluster: &str, pod: &str, more: &str| {
        format!(r#"{metric}{{cluster="{cluster}",namespace="n",pod="{pod}-7d9f8c6b5-x2x4z",{more}}}"#)
    };
    let usage = |cluster, pod, more| {
        (of("container_cpu_usage_seconds_total", cluster, pod, more), (0..6).map(|minute| minute * 60).collect())
    };
    let state = |metric, more| (of(metric, "prod", "web", more), vec![1; 6]);
    let series = [
        usage("prod", "web", r#"container="app""#),
        usage("prod", "web", r#"container="app",job="again""#),
        usage("prod", "web", r#"container="injected""#),
        usage("prod", "web", r#"container="sidecar""#),
        usage("test", "web", r#"container="other""#),
        usage("prod", "plain", r#"container="app""#),
        state("kube_pod_container_resource_requests", r#"container="app",resource="cpu""#),
        state("kube_pod_container_resource_requests", r#"container="app",job="again",resource="cpu""#),
        state("kube_pod_container_resource_requests", r#"container="injected",resource="cpu""#),
        state("kube_pod_init_container_resource_requests", r#"container="sidecar",resource="cpu""#),
        state("kube_pod_init_container_resource_requests", r#"container="migrate",resource="cpu""#),
        state("kube_pod_init_container_info", r#"container="sidecar",restart_policy="Always""#),
        state("kube_pod_init_container_info", r#"container="migrate""#),
    ];
    let input = ["web", "plain"].map(|name| {
        let metadata = json!({"name": name, "namespace": "n"});
        let scaling = json!({"scaleTargetRef": {"name": name}, "maxReplicas": 9, "targetCPUUtilizationPercentage": 50});
        let pod = json!({"containers": [{"resources": {"requests": {"cpu": 1}}}]});
        json!([
            {"kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": scaling},
            {"kind": "Deployment", "metadata": metadata, "spec": {"template": {"spec": pod}}},
        ])
    });
    let folder = Folder::with(&[("input.yaml", &json!(input).to_string())]);
    let (prometheus, start) = prometheus_with(&folder, &series);
    import_and_replay(&folder, &prometheus, start, 5, &["--match", "cluster=prod"]);
    // Each pod uses all that it requests, so at 50% it takes two. Of `plain`, only the manifest tells the request.
    for name in ["web", "plain"] {
        assert_eq!(gauge(&folder.read("page"), &format!(r#"trimtab_rule_value{{rule="{name}-cpu"}}"#)), Some(1.0));
        assert_eq!(gauge(&folder.read("page"), &format!(r#"trimtab_target_proposed{{target="{name}"}}"#)), Some(2.0));
    }
}

#[test]
fn an_answer_that_is_no_amount_is_idle_and_redis_keeps_nothing_else_from_a_replay() {
    let folder = Folder::with(&[]);
    let (prometheus, start) = prometheus_with(&folder, &[("busy".into(), vec![1, 0, 0, 0, 0, 0, 0, 0])]);
    let scaled = |name: &str, kind: &str, metadata: Value| {
        let spec = json!({"scaleTargetRef": {"name": name}, "triggers": [{"type": kind, "metadata": metadata}]});
        json!({"kind": "ScaledObject", "spec": spec})
    };
    let queries = [
        ("nan", "busy / busy"),
        ("inf", "1 / busy # comment"),
        ("negative", "2 * busy - 1"),
        ("scalar", "1 / scalar(busy)"),
    ];
    let mut input = vec![scaled("mailer", "redis", json!({"address": free_address(), "listName": "l"}))];
    for (name, query) in queries {
        let address = format!("http://{}", prometheus.address);
        input.push(scaled(name, "prometheus", json!({"serverAddress": address, "query": query, "threshold": 1})));
    }
    folder.write("input.yaml", json!(input).to_string());
    let decisions = import_and_replay(&folder, &prometheus, start, 7, &[]);
    for (name, _) in queries {
        let own = decisions.iter().filter(|decision| decision["name"] == name);
        let sizes: Vec<_> =
            own.map(|decision| (&decision["time"].as_str().unwrap()[14..19], &decision["to"])).collect();
        assert_eq!(sizes, [("00:00", &json!(1)), ("05:45", &json!(0))], "{name}");
    }
    let [from, to] = [start, start + Duration::minutes(7)].map(|time| time.to_string());
    let replay = folder.trimtab(&["replay", "p.yaml", "--from", &from, "--to", &to, "--report", "report.html"]);
    assert_has(&replay.stderr, &["warning: `mailer_redis` comes from a source that has no history, so it is unknown"]);
    replay.success();
}
