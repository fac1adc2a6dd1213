//! The order of a pool's queue, what `check` says of priorities, and groups that a share does not list.

use serde_json::{Value, json};

use crate::engine::compile;
use crate::support::{Folder, HTTP, Host, assert_has, send, until};

const TICKETS: &str = "/api/v1/pools/db/tickets";

fn take(host: &Host, job: &str, labels: Value, query: &str) -> (u16, Value) {
    let (status, answer) = host.post(&format!("{TICKETS}{query}"), json!({"job": job, "labels": labels}).to_string());
    (status, serde_json::from_str(&answer).unwrap())
}

#[test]
fn an_edit_of_the_order_applies_to_the_jobs_that_wait_and_outlasts_a_restart() {
    let policy =
        "pools: {db: {slots: {low: 1}, priorities: [{match: {a: b}, priority: high}], queue: {order: arrival}}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let host = Host::start(&folder, &[]);
    let urgent = |host: &Host| take(host, "urgent", json!({"a": "b"}), "").1;
    for job in ["running", "bulk"] {
        take(&host, job, json!({}), "");
    }
    assert_eq!(urgent(&host)["position"], 2);
    folder.write("policies/p.yaml", policy.replace("arrival", "priority"));
    until("it is first", || urgent(&host)["position"] == 1);
    let why = host.ask(&["explain", "db", "--job", "bulk"]).success();
    assert_has(&why, &["Higher priorities go before it", "number 2 of 2"]);
    drop(host);

    let host = Host::start(&folder, &[]);
    send(HTTP.delete(host.url(&format!("{TICKETS}/running"))));
    assert_eq!(urgent(&host)["state"], "granted");
}

const SHARED: &str = "
pools: {db: {slots: {low: 1}, share: s, queue: {limit: 1}}}
shares: {s: {groups: {a: {min: 50}, b: {min: 50}}}}";

#[test]
fn a_client_that_waits_is_told_when_its_place_goes_to_another_group() {
    let folder = Folder::with(&[("policies/p.yaml", SHARED)]);
    let host = Host::start(&folder, &[]);
    take(&host, "a1", json!({"group": "a"}), "");
    std::thread::scope(|scope| {
        let poll = scope.spawn(|| take(&host, "a2", json!({"group": "a"}), "?wait=10m"));
        host.wait_for(r#"trimtab_pool_waiting{pool="db",priority="low"}"#, 1.0);
        assert_eq!(take(&host, "b1", json!({"group": "b"}), "").0, 202);
        let (status, answer) = poll.join().unwrap();
        assert_eq!(status, 410);
        assert_has(&answer.to_string(), &["the queue is full", "its place went to a group"]);
    });
}

#[test]
fn groups_that_are_not_listed_are_shown_until_they_are_and_only_so_many() {
    let folder = Folder::with(&[("policies/p.yaml", SHARED)]);
    let host = Host::start(&folder, &[]);
    let unlisted = |host: &Host| host.json("/api/v1/shares/s")["unlisted"].as_array().unwrap().clone();
    for (job, labels) in [json!({"group": "A"}), json!({"group": "other"}), json!({})].into_iter().enumerate() {
        take(&host, &job.to_string(), labels, "");
    }
    drop(host);

    let host = Host::start(&folder, &[]);
    assert_eq!(unlisted(&host).len(), 1);
    assert_has(&host.ask(&["status"]).stdout, &[r#"not listed, so counted as other: "A""#]);
    assert_has(&host.ask(&["explain", "s", "--label", "group=A"]).success(), &["not listed", "count as `other`"]);
    folder.write("policies/p.yaml", SHARED.replace("{a:", "{A:"));
    until("it is listed", || unlisted(&host).is_empty());
    for number in 0..30 {
        take(&host, "flood", json!({"group": format!("{number}{}", "é".repeat(100))}), "");
    }
    assert_eq!(unlisted(&host).len(), 10);
    assert!(unlisted(&host).iter().all(|group| group["group"].as_str().unwrap().len() <= 80));
}

#[test]
fn an_unlisted_group_was_last_seen_when_its_last_job_came() {
    let policy = SHARED.replace("limit: 1", "limit: 9");
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    let host = Host::start(&folder, &[]);
    let last_seen = || host.json("/api/v1/shares/s")["unlisted"][0]["last_seen"].as_str().unwrap().to_string();
    take(&host, "first", json!({"group": "a"}), "");
    take(&host, "stray", json!({"group": "A"}), "");
    let came = last_seen();
    let second_has_passed =
        || jiff::Timestamp::now().as_second() > came.parse::<jiff::Timestamp>().unwrap().as_second();
    until("the clock has moved on", second_has_passed);

    send(HTTP.delete(host.url(&format!("{TICKETS}/first"))));
    assert_eq!(last_seen(), came, "after its grant");
    folder.write("policies/p.yaml", policy.replace("limit: 9", "limit: 8"));
    assert_eq!(host.post("/-/reload", "").0, 200);
    assert_eq!(last_seen(), came, "after a reload");
    take(&host, "another", json!({"group": "A"}), "");
    assert_ne!(last_seen(), came);
}

#[test]
fn a_grant_against_the_ranking_says_that_running_jobs_count() {
    let policy = SHARED.replace("low: 1", "low: 2").replace("limit: 1", "limit: 9");
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    let host = Host::start(&folder, &[]);
    let release = |job: &str, work: u32| send(HTTP.delete(host.url(&format!("{TICKETS}/{job}?work={work}"))));
    for job in ["a1", "b1", "a2", "a3", "b2"] {
        take(&host, job, json!({"group": job[..1]}), "");
    }
    release("a1", 10_000);
    release("b1", 0);
    release("b2", 10_100);
    for job in ["a4", "b3"] {
        take(&host, job, json!({"group": job[..1]}), "");
    }
    release("a2", 0);

    assert_eq!(host.json("/api/v1/shares/s")["groups"][0]["group"], "a");
    until("all grants are stored", || host.decisions("event=grant").len() == 6);
    let grant = host.decisions("event=grant").pop().unwrap();
    assert_has(grant["reason"].as_str().unwrap(), &["b had the least work for its share, counting running jobs"]);
    assert_has(&host.ask(&["explain", "db", "--job", "a4"]).success(), &["By finished work alone, a is compliant"]);
}

#[test]
fn a_replay_warns_of_groups_that_are_not_listed() {
    let policy = SHARED.replace("shares: {", "shares: {t: {provider: p, groups: {a: {min: 1}}}, ");
    let records = r#"{"time":"2026-01-05T00:00:00Z","pool":"db","job":"1","labels":{"group":"aa"},"duration":"1s"}
{"time":"2026-01-05T00:00:00Z","provider":"p","job":"1","state":"waiting","labels":{"group":"bb"}}
{"time":"2026-01-05T09:00:00Z","pool":"db","job":"2","labels":{"group":"a"},"duration":"1s"}"#;
    let folder = Folder::with(&[("policies/p.yaml", &policy), ("jobs.jsonl", records)]);
    assert_eq!(
        folder.trimtab(&["replay", "--data", "jobs.jsonl"]).stderr,
        "warning: share s does not list these groups, so their jobs counted as `other`: `aa`\n\
         warning: share t does not list these groups, so their jobs counted as `other`: `bb`\n"
    );
}

/// The warnings for a pool with these keys and entries, which begin on line 2.
fn warnings(keys: &str, entries: &[&str]) -> String {
    let entries: String = entries.iter().map(|entry| format!("  {{{entry}}},\n")).collect();
    compile(&format!("pools: {{db: {{{keys}, priorities: [\n{entries}  ]}}}}")).warnings.to_string()
}

const LOW: &str = "slots: {low: 1}";
const HIGH: &str = "slots: {low: 1, high: 1}";
const ORDERED: &str = "slots: {low: 1}, queue: {order: priority}";
const A_HIGH: &str = "match: {g: a}, priority: high";

#[test]
fn priorities_without_effect_get_a_warning() {
    let cases: &[(&str, &[&str], &[&str])] = &[
        (LOW, &[A_HIGH], &["these `priorities` have no effect", "or `queue: {order: priority}`"]),
        (HIGH, &["match: {g: a}, priority: medium"], &["give the pool `medium` slots"]),
        (HIGH, &["match: {g: a}, priority: low"], &["is `low` too"]),
        (ORDERED, &[], &["`order: priority` has no effect"]),
        (ORDERED, &["priority: high"], &["have the same priority"]),
        (ORDERED, &["priority: high", A_HIGH], &["every job has the same priority"]),
        ("slots: {low: 1}, queue: {order: priority, limit: 0}", &[A_HIGH], &["no job waits"]),
        ("slots: {low: 1}, queue: {order: priority}, per: [g]", &[A_HIGH], &["in one queue"]),
        (HIGH, &[A_HIGH, "match: {g: b}, priority: medium"], &[":3:", "give the pool `medium` slots"]),
        (HIGH, &[A_HIGH, "match: {g: b, x: y}, priority: low"], &[":3:", "the same slots"]),
        (HIGH, &[A_HIGH, "match: {g: a, x: y}, priority: high"], &[":3:", "the same slots"]),
        (HIGH, &[A_HIGH, A_HIGH], &[":3:", "another wins"]),
        (ORDERED, &["match: {g: a}, priority: medium", "match: {g: [a, b]}, priority: high"], &[":2:", "another wins"]),
        (ORDERED, &["match: {g: [a, b]}, priority: medium", A_HIGH, "match: {g: b}, priority: high"], &[":2:"]),
        (ORDERED, &["match: {n: [5..10, 3]}, priority: medium", "match: {n: ..10}, priority: high"], &[":2:"]),
        (HIGH, &[A_HIGH, "match: {g: []}, priority: high"], &[":3:", "no job matches"]),
        (HIGH, &["when: 1 > 2, priority: high"], &["no job matches"]),
    ];
    for (keys, entries, parts) in cases {
        let text = warnings(keys, entries);
        assert_eq!(text.matches("warning:").count(), 1, "{keys} {entries:?}\n{text}");
        assert_has(&text, parts);
    }
}

#[test]
fn priorities_with_an_effect_get_none() {
    let cases: &[(&str, &[&str])] = &[
        (LOW, &[]),
        (HIGH, &[A_HIGH]),
        (HIGH, &["priority: high"]),
        (ORDERED, &[A_HIGH, "match: {g: b}, priority: medium"]),
        (ORDERED, &["priority: high", "match: {g: a}, priority: low"]),
        (ORDERED, &[r#"when: 'labels.g == "a"', priority: high"#, r#"when: 'labels.g == "b"', priority: medium"#]),
        ("slots: {low: 1}, queue: {order: priority}, per: [server]", &[A_HIGH]),
        // It borrows slots that low jobs cannot have.
        ("slots: {low: 1, medium: 1}", &[A_HIGH]),
        // These take a priority, or the right to borrow, away from some jobs.
        (HIGH, &[A_HIGH, "match: {g: a, x: y}, priority: medium"]),
        (HIGH, &[A_HIGH, "match: {x: y, z: y}, priority: low"]),
        (HIGH, &[A_HIGH, "match: {g: a, x: y}, priority: high, borrow: false"]),
        (HIGH, &[A_HIGH, "match: {g: a, x: y}, priority: low", "match: {g: a, x: y, z: y}, priority: high"]),
        (ORDERED, &["match: {n: 5..=10}, priority: medium", "match: {n: ..10}, priority: high"]),
    ];
    for (keys, entries) in cases {
        assert_eq!(warnings(keys, entries), "", "{keys} {entries:?}");
    }
}
