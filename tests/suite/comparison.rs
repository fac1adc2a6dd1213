//! A replay against another set, as a test, from a source, and against a live run.

use insta::assert_snapshot;
use serde_json::{Value, json};
use trimtab::host::now;
use trimtab::time::Duration;

use crate::support::{Folder, Host, Server, assert_has, eventually, until};

const POLICY: &str = "
rules: {load: {metric: jobs, add: {above: per(capacity)}, reduce: {below: 5}, target: web}}
targets: {web: {min: 1, max: 9}}
pools: {db: {slots: {low: 1}}}
";
const SAMPLES: &str = "time,jobs\n0,25\n60,25\n120,1\n180,25\n240,1\n300,1\n";
const JOBS: &str = r#"{"time":0,"pool":"db","job":"a","duration":60} {"time":0,"pool":"db","job":"b","duration":60}"#;

fn folder(new: &str) -> Folder {
    let script = ("scripts/s.rhai", "fn per(capacity) { capacity * 10 }");
    Folder::with(&[("old.yaml", POLICY), ("policies/p.yaml", new), script, ("d.csv", SAMPLES), ("j.jsonl", JOBS)])
}

#[test]
fn two_sets_stand_side_by_side() {
    let new = POLICY.replace("max: 9", "max: 9, cooldown: {reduce: 3m}").replace("low: 1", "low: 2");
    let folder = folder(&(new + "alerts: {busy: {when: jobs > 20}}"));
    let arguments = ["replay", "--data", "d.csv", "j.jsonl", "--against", "old.yaml", "--format", "json"];
    assert_snapshot!(folder.trimtab(&arguments[..6]).success());
    let json: Value = serde_json::from_str(&folder.trimtab(&arguments).success()).unwrap();
    let reversals = json!({"kind": "target", "name": "web", "figure": "reversals", "old": 3.0, "new": 1.0});
    assert!(json["figures"].as_array().unwrap().contains(&reversals), "{json}");
}

#[test]
fn an_edit_that_changes_no_decision_makes_no_difference() {
    let folder = folder(&POLICY.replace("below: 5", "below: 4"));
    assert_has(
        &folder.trimtab(&["replay", "--data", "d.csv", "--against", "old.yaml"]).success(),
        &["the same decisions"],
    );
}

#[test]
fn a_saved_test_passes_until_the_policy_changes_and_is_never_overwritten() {
    let policy = POLICY.to_string()
        + "metrics: {hits: {kind: event}}\nalerts: {a: {when: WaitingJobs > 0}, b: {absent: hits, within: 2m}}";
    let folder = folder(&policy);
    let odd = r#"
{"time":1.5,"metric":"hits","labels":{"a b":"it's \"x\": #1"},"value":1}
{"time":1.5,"metric":"hits","labels":{"a b":"it's \"x\": #1"},"value":"NaN"}
{"time":7,"metric":"hits","labels":{"null":"\t\u001b\u007f\u0085é"},"value":1e-9}
{"time":70,"provider":"p","job":"~","state":"waiting","ttl":"2m"}
{"time":70,"provider":"p","session":"s","activity":"stateful","state":"open"}"#;
    folder.write("odd.jsonl", odd);
    let save = |file| {
        folder.trimtab(&["replay", "--data", "d.csv", "j.jsonl", "odd.jsonl", "--from", "60", "--save-test", file])
    };
    save("policies/saved.test.yaml").success();
    folder.trimtab(&["test"]).success();
    assert_has(&save("policies/saved.test.yaml").fault(), &["is there already"]);
    assert_eq!(save("policies/saved.yaml").status, 2);
    folder.write("policies/p.yaml", policy.replace("below: 5", "below: 1"));
    assert_has(&folder.trimtab(&["test"]).fault(), &["event: reduce", "no such decision"]);
}

#[test]
fn a_saved_range_may_begin_before_the_data() {
    let folder = folder("rules: {r: {metric: jobs, function: sum, window: 3m, reduce: {below: 99}}}");
    let range = ["--from", "1969-12-31T23:00:00Z", "--save-test", "s.test.yaml"];
    folder.trimtab(&[&["replay", "--data", "d.csv"][..], &range].concat()).success();
    assert_has(&folder.read("s.test.yaml"), &["interval: 1m", "{at: 3m, rule: r, event: reduce, value: 51, step: 1}"]);
    folder.trimtab(&["test", "s.test.yaml"]).success();
}

#[test]
fn history_is_asked_for_with_the_sources_settings_and_a_partial_answer_is_refused() {
    assert_eq!(folder(POLICY).trimtab(&["replay"]).status, 2);
    assert_has(&folder(POLICY).trimtab(&["replay", "--from", "1h"]).fault(), &["no `prometheus` source"]);
    let server = Server::start(
        r#"{"status":"success","data":{"resultType":"matrix","result":[]},"warnings":["a store is down"]}"#,
    );
    let source =
        format!("sources: {{s: {{prometheus: 'http://{}/prefix', headers: {{X-Tenant: a}}}}}}", server.address);
    let fault = folder(&(source + POLICY)).trimtab(&["replay", "--from", "1h"]).fault();
    assert_has(&fault, &["source s failed: jobs: the answer may be partial: a store is down"]);
    let request = &server.requests()[0];
    assert_eq!((&*request.path, request.headers["x-tenant"].as_bytes()), ("/prefix/api/v1/query", &b"a"[..]));
}

/// Feeds a host and records its input. None if the machine was so busy that a tick was missed or a sample came late.
fn record_a_live_run(policy: &str) -> Option<(Folder, Vec<Value>)> {
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let (host, every) = (Host::start(&folder, &[]), Duration::millis(250));
    let (mut recording, mut time) = (String::new(), now().floor(every) + Duration::seconds(1));
    for value in ["5", "35", "35", "35", "NaN", "35", "1", "1", "1", "1", "50", "50"] {
        until("the sample is nearly due", || time - now() < Duration::millis(500));
        let line = format!("{}\n", json!({"time": time, "metric": "jobs", "labels": {"queue": "a"}, "value": value}));
        host.push(&line);
        (now() < time).then_some(())?;
        (recording, time) = (recording + &*line, time + every);
    }
    folder.write("live.jsonl", recording);
    until("the last sample has fired the alert", || {
        host.decisions("").iter().any(|decision| decision["name"] == "flood")
    });
    (host.gauge("trimtab_ticks_missed_total") == Some(0.0)).then(|| (folder, host.decisions("")))
}

#[test]
fn a_replay_of_a_live_runs_input_gives_its_decisions() {
    let policy = r#"
rules:
  load: {metric: jobs, every: 250ms, add: {above: capacity * 10}, reduce: {below: 5, frequency: 2}, target: web}
  mean: {metric: jobs, every: 250ms, function: average, window: 1s, add: {above: 20, frequency: 2}}
targets: {web: {by: queue, min: 1, max: 9, cooldown: {add: 500ms}}}
alerts: {flood: {when: jobs > 40, frequency: 2, every: 250ms}}"#;
    let (folder, live) = eventually("a run keeps up", || record_a_live_run(policy));
    let to = live.last().unwrap()["time"].as_str().unwrap();
    let replayed = folder.trimtab(&["replay", "--data", "live.jsonl", "--to", to, "--format", "json"]).success();
    let essence =
        |decision: &Value| json!(["time", "id", "name", "event", "value", "to", "reason"].map(|key| &decision[key]));
    let replayed: Vec<Value> = replayed.lines().map(|line| essence(&serde_json::from_str(line).unwrap())).collect();
    assert!(replayed.len() > 6);
    assert_eq!(live.iter().map(essence).collect::<Vec<_>>(), replayed);
}
