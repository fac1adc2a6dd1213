//! What survives a crash, and what the store refuses.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;
use trimtab::time::{Duration, Time};

use crate::support::{Folder, Host, Server, assert_has, shipped, until};

const DESIRED: &str = r#"trimtab_target_desired{target="t"}"#;
const WAITING: &str = r#"trimtab_rule_value{rule="jobs",provider="p"}"#;
const POLICY: &str = "
parameters: {Limit: 20}
rules:
  load: {metric: m, every: 100ms, add: {margin: +2, above: Limit}, reduce: {below: 10}, target: t}
  cpu:  {metric: cpu, every: 100ms, add: {above: 90}, target: t}
  jobs: {metric: WaitingJobs, every: 100ms, add: {above: 99}}
targets: {t: {min: 1, max: 9, cooldown: {add: 1000d}}}
alerts: {hot: {when: m > 25, every: 100ms}}";

fn job(id: impl std::fmt::Display) -> String {
    format!("{{\"provider\":\"p\",\"job\":\"{id}\",\"state\":\"waiting\",\"ttl\":\"3000d\"}}")
}

fn time(decision: &Value) -> Time {
    serde_json::from_value(decision["time"].clone()).unwrap()
}

/// Leaves a decision, a cooldown, a firing alert, a waiting job and a pause behind.
fn live_a_little(host: &Host) {
    host.push("m 30");
    until("both decisions are stored", || host.decisions("").len() == 2);
    assert_eq!(host.post("/api/v1/events", job("j")).0, 200);
    host.ask(&["pause", "t"]).success();
}

fn assert_all_is_remembered(host: &Host) {
    assert_eq!(host.gauge(DESIRED), Some(2.0));
    host.wait_for(WAITING, 1.0);
    assert_eq!(host.gauge(r#"trimtab_alert_firing{alert="hot"}"#), Some(1.0));
    assert_has(&host.ask(&["status"]).success(), &["paused", "; desired 2", "firing since"]);
    let at = time(&host.decisions("kind=target")[0]);
    let why = host.ask(&["explain", "t", "--at", &at.timestamp().to_string()]).success();
    assert_has(&why, &[&format!("t: add from 1 to 2 at {at}. load is due (30 +2 = 32 > 20 [Limit], 1 of 1).")]);
    host.ask(&["resume", "target/t"]).success();
    host.push_until("m 30", "the cooldown holds", || {
        host.ask(&["explain", "t"]).success().contains("but the add cooldown of 1000d lasts")
    });
    assert_eq!(host.decisions("").iter().filter(|decision| decision["manual"].is_null()).count(), 2);
}

#[test]
fn everything_survives_a_kill_and_an_edit() {
    let folder = Folder::with(&[("policies/p.yaml", POLICY)]);
    live_a_little(&Host::start(&folder, &[]));
    folder.write("policies/p.yaml", POLICY.replace("Limit: 20", "Limit: 21"));
    assert_all_is_remembered(&Host::start(&folder, &[]));
}

/// `tests/state/N` was written in format N by `live_a_little`, under `POLICY`.
#[test]
fn every_stored_format_still_opens() {
    let entries = std::fs::read_dir(shipped("tests/state")).unwrap().map(|entry| entry.unwrap());
    let numbered = entries.filter(|entry| entry.file_name().to_string_lossy().parse::<u32>().is_ok());
    let formats: Vec<_> = numbered.map(|entry| entry.path()).collect();
    assert!(!formats.is_empty());
    for format in formats {
        let folder = Folder::with(&[("policies/p.yaml", POLICY)]);
        folder.write(".trimtab/state.db", std::fs::read(format.join("state.db")).unwrap());
        assert_all_is_remembered(&Host::start(&folder, &["--history-age", "3650d"]));
    }
}

#[test]
fn the_host_says_how_far_back_its_history_reaches() {
    let folder = Folder::with(&[("policies/p.yaml", POLICY)]);
    let host = Host::start(&folder, &[]);
    live_a_little(&host);
    let (reach, first) = (&host.json("/api/v1/status")["history"][0], time(&host.decisions("")[0]));
    assert!(reach["ticks_since"].is_string() && reach["thinned_until"].is_null(), "{reach}");
    let words = ["The history of stream default has ticks since 2", &format!(", decisions since {first}.")];
    assert_has(&host.ask(&["status"]).success(), &words);
    assert_has(&crate::searches::view(&host, "decisions"), &words);
    assert!(host.gauge(r#"trimtab_history_reach_seconds{of="ticks",stream="default"}"#).is_some());
}

#[test]
fn explain_says_why_not() {
    let folder = Folder::with(&[("policies/p.yaml", POLICY)]);
    let host = Host::start(&folder, &[]);
    host.push("m 9.5");
    host.wait_for(r#"trimtab_rule_value{rule="load"}"#, 9.5);
    assert_has(
        &host.ask(&["explain", "t"]).success(),
        &["t: no reduce at 2", "load is due (9.5 < 10, 1 of 1), but cpu is unknown: no series of cpu."],
    );
    assert_has(
        &host.ask(&["explain", "rule/load"]).success(),
        &["add is not met (9.5 +2 = 11.5 ≤ 20 [Limit])", "target t: no reduce"],
    );
    assert_has(&host.ask(&["explain", "hot"]).success(), &["not firing", "`m > 25` is false (m = 9.5)"]);
    assert_has(&host.ask(&["explain", "laod"]).fault(), &["did you mean `load`?"]);
    assert_has(&host.ask(&["explain", "t", "--at", "2h"]).fault(), &["the history begins at"]);
    assert_has(&host.ask(&["explain", "t", "--at", "2999-01-01T00:00:00Z"]).success(), &["is yet to come"]);
    assert_has(&host.ask(&["pause", "load"]).fault(), &["no target `load`"]);
    assert_eq!(host.get("/api/v1/targets/t").0, 503, "its start is only a guess");
}

#[test]
fn a_streak_survives_a_brief_restart_and_no_long_one() {
    let rule = |name, every| format!("  {name}: {{metric: m, every: {every}, add: {{above: 1, frequency: 9}}}}\n");
    let folder =
        Folder::with(&[("policies/p.yaml", &format!("rules:\n{}{}", rule("slow", "2s"), rule("quick", "20ms")))]);
    let streak = |rule| format!("trimtab_rule_streak{{rule=\"{rule}\",side=\"add\"}}");
    let mut host = Host::start(&folder, &[]);
    host.push("m 5");
    host.wait_for(&streak("slow"), 1.0);
    host.process.signal("TERM");
    host.process.wait();
    std::thread::sleep(Duration::millis(200).into());

    let host = Host::start(&folder, &[]);
    assert_eq!([host.gauge(&streak("slow")), host.gauge(&streak("quick"))], [Some(1.0), Some(0.0)]);
    until("a tick of it passes without data", || {
        host.json("/api/v1/explain/slow")["time"].as_str() > Some(host.log().split('"').nth(3).unwrap())
    });
    host.push("m 5");
    host.wait_for(&streak("slow"), 2.0);
}

#[test]
fn after_a_restart_series_that_are_not_back_yet_are_not_zero() {
    let policy = "
metrics: {total: {metric: m, aggregate: sum, default: 0}}
rules: {r: {metric: total, every: 50ms, reduce: {below: 10, frequency: 1}, target: t}}
targets: {t: {min: 1, max: 9, initial: 5, mode: shadow}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let host = Host::start(&folder, &[]);
    host.push("m{n=\"a\"} 1\nm{n=\"b\"} 50");
    host.wait_for(r#"trimtab_rule_value{rule="r"}"#, 51.0);
    folder.write("policies/p.yaml", policy.replace("shadow", "active"));
    assert_eq!([host.post("/-/reload", "").0, host.post("/api/v1/targets/t/resume", "").0], [200, 200]);
    drop(host);

    let host = Host::start(&folder, &[]);
    host.wait_ticks(3);
    host.push("m{n=\"a\"} 1");
    host.wait_for(r#"trimtab_rule_partial{rule="r"}"#, 1.0);
    assert_eq!(host.gauge(DESIRED), Some(5.0));
    host.push_until("m{n=\"a\"} 1\nm{n=\"b\"} 1", "it reduces", || host.gauge(DESIRED).unwrap() < 5.0);
}

#[test]
fn a_store_that_is_busy_newer_or_damaged_is_refused_and_left_alone() {
    let folder = Folder::with(&[("policies/p.yaml", POLICY)]);
    let refusal = || folder.trimtab(&["run", "--listen", "127.0.0.1:0"]).fault();
    let host = Host::start(&folder, &[]);
    assert_has(&refusal(), &["in use by another process"]);
    drop(host);

    let sound = std::fs::read(shipped("tests/state/1/state.db")).unwrap();
    let edited = |edit: &dyn Fn(&mut Vec<u8>)| {
        let mut bytes = sound.clone();
        edit(&mut bytes);
        bytes
    };
    let flip_the_provider = |bytes: &mut Vec<u8>| {
        let places: Vec<usize> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"provider\x01p")).collect();
        places.into_iter().for_each(|at| bytes[at + 9] = b'q');
    };
    for (bytes, message) in [
        (edited(&|bytes| bytes[63] = 99), "format 99, from a newer Trimtab"),
        (edited(&|bytes| bytes.truncate(10_000)), "damaged"),
        (edited(&|bytes| bytes[4096..8192].fill(7)), "damaged"),
        (edited(&flip_the_provider), "damaged"),
        (b"not a database, but somebody's notes".to_vec(), "damaged"),
        (Vec::new(), "damaged"),
    ] {
        std::fs::remove_dir_all(folder.path(".trimtab")).unwrap();
        folder.write(".trimtab/state.db", &bytes);
        assert_has(&refusal(), &[message]);
        assert!(std::fs::read(folder.path(".trimtab/state.db")).unwrap() == bytes, "{message}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_room_the_host_stays_up_and_sends_only_what_it_has_stored() {
    let hook = Server::start("");
    let policy = format!(
        "alerts: {{hot: {{when: m > 1, every: 50ms, notify: [h]}}}}\nreceivers: {{h: {{webhook: 'http://{}'}}}}",
        hook.address
    );
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    let host = Host::start(&folder, &[]);
    let room = |bytes| {
        rlimit::prlimit(host.process.0.id() as i32, rlimit::Resource::FSIZE, Some((bytes, rlimit::INFINITY)), None)
            .unwrap()
    };
    room(0);
    host.wait_for("trimtab_store_writable", 0.0);
    host.push("m 5");
    host.wait_for(r#"trimtab_alert_firing{alert="hot"}"#, 1.0);
    host.wait_ticks(10);
    assert_eq!(
        [host.get("/-/healthy").0, host.get("/-/ready").0, host.post("/api/v1/events", job("j")).0],
        [200, 503, 503]
    );
    assert_eq!(hook.requests().len(), 0);

    room(rlimit::INFINITY);
    until("it is delivered", || hook.requests().len() == 1);
    assert_eq!((hook.bodies(), host.get("/-/ready").0), (host.decisions(""), 200));
}

#[test]
fn the_history_is_bounded_and_paged() {
    let folder = Folder::with(&[("policies/p.yaml", "rules: {r: {metric: m, every: 20ms, add: {above: 1}}}")]);
    let samples: String = (0..30).map(|n| format!("m{{n=\"{n}\"}} 5\n")).collect();
    for bound in [["--history-size", "100KB"], ["--history-age", "1s"]] {
        let host = Host::start(&folder, &[&bound[..], &["--state", bound[1]]].concat());
        host.push_until(&samples, "there are decisions", || !host.decisions("").is_empty());
        let first = host.decisions("")[0].clone();
        host.push_until(&samples, "the first has gone", || !host.decisions("").contains(&first));
        until("its explanation has gone", || {
            host.push(&samples);
            let answer =
                host.ask(&["explain", "r", "--at", &(time(&first) + Duration::millis(40)).timestamp().to_string()]);
            answer.status == 1 || answer.stdout.contains("were thinned out")
        });
    }
    let host = Host::start(&folder, &[]);
    host.push(&samples);
    until("all are stored", || host.decisions("").len() == 30);
    let first = host.json("/api/v1/decisions?limit=20");
    let second = host.json(&format!("/api/v1/decisions?limit=20&after={}", first["next"]));
    assert_eq!(
        [first["decisions"].as_array().unwrap().clone(), second["decisions"].as_array().unwrap().clone()].concat(),
        host.decisions("")
    );
    assert!(
        second["next"].is_null()
            && host.decisions("event=reduce").is_empty()
            && host.get("/api/v1/decisions?nmae=r").0 == 400
    );
}

/// `TRIMTAB_KILL_ROUNDS` sets the number of rounds.
#[test]
fn kills_at_random_moments_lose_nothing_and_break_no_cooldown() {
    let hook = Server::start("");
    let policy = format!(
        "parameters: {{On: 'if minute(\"UTC\") >= 0 {{ 1 }} else {{ 0 }}'}}\nmetrics: {{always: {{expr: On}}}}\n\
         rules:\n  grow: {{metric: always, every: 10ms, add: {{above: 0}}, target: t}}\n  \
           each: {{metric: always, every: 20ms, add: {{above: 0}}, notify: [h], stream: other}}\n  \
           jobs: {{metric: WaitingJobs, every: 50ms, add: {{above: 1e9}}}}\n\
         targets: {{t: {{min: 0, max: 1000000, cooldown: {{add: 150ms}}, notify: [h]}}}}\n\
         receivers: {{h: {{webhook: 'http://{}'}}}}",
        hook.address
    );
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    let rounds = std::env::var("TRIMTAB_KILL_ROUNDS").map_or(15, |rounds| rounds.parse().unwrap());
    let (mut random, mut seen) = (TestRng::from_seed(RngAlgorithm::ChaCha, &[74; 32]), Vec::new());
    for round in 0..rounds {
        let host = Host::start(&folder, &[]);
        hook.answer(if random.next_u32() % 4 == 0 { 500 } else { 200 }, "");
        let stored = host.decisions("");
        assert!(stored.starts_with(&seen), "round {round} lost a stored decision");
        std::thread::sleep(Duration::millis((random.next_u32() % 200).into()).into());
        assert_eq!(host.post("/api/v1/events", job(round)).0, 200);
        seen = if round % 2 == 0 { host.decisions("") } else { stored };
        std::thread::sleep(std::time::Duration::from_micros((random.next_u32() % 20_000).into()));
    }
    hook.answer(200, "");
    folder.write("policies/p.yaml", policy.replace("above: 0", "above: 9"));
    let host = Host::start(&folder, &[]);
    host.wait_for(r#"trimtab_delivery_backlog{receiver="h"}"#, 0.0);
    host.wait_for(WAITING, f64::from(rounds));

    let (stored, changes) = (host.decisions(""), host.decisions("kind=target"));
    assert!(changes.len() > 1 && stored.len() < 10_000);
    for pair in changes.windows(2) {
        assert!(
            time(&pair[1]) - time(&pair[0]) >= Duration::millis(150) && pair[1]["from"] == pair[0]["to"],
            "{pair:?}"
        );
    }
    let sent: BTreeMap<String, Value> = hook.bodies().into_iter().map(|body| (body["id"].to_string(), body)).collect();
    let moments: BTreeSet<_> = stored.iter().map(|decision| (time(decision), decision["name"].to_string())).collect();
    assert_eq!(moments.len(), stored.len(), "a tick decided twice");
    assert!(sent.values().all(|body| stored.contains(body)), "something was sent that is not stored");
    let due = stored.iter().filter(|decision| decision["kind"] == "rule").chain(changes.last());
    assert!(
        due.into_iter().all(|decision| sent.contains_key(&decision["id"].to_string())),
        "something stored was never sent"
    );
}
