//! Streams and watchdogs in the running host.

use std::process::Command;

use serde_json::Value;
use trimtab::time::{Duration, Time};

use crate::support::{Folder, Host, assert_has, run, until};

fn time(decision: &Value) -> Time {
    serde_json::from_value(decision["time"].clone()).unwrap()
}

#[test]
fn a_flooded_stream_with_runaway_scripts_costs_another_no_tick_and_no_decision() {
    let calm =
        "rules:\n  calm: {metric: k, every: 1s, add: {above: 5, frequency: 2}, reduce: {below: 2}, stream: calm}\n";
    let noisy = "  noisy: {metric: m, function: endless, every: 100ms, add: {above: 0}, stream: noisy}\nfunctions: {endless: 'loop {}'}";
    let folder = Folder::with(&[("calm.yaml", calm), ("policies/p.yaml", &[calm, noisy].concat())]);
    let host = Host::start(&folder, &["--stream-series", "500", "--stream-script-time", "300ms"]);
    let flood: String = (0..20_000).map(|n| format!("m{{n=\"{n}\"}} 1\n")).collect();
    host.push(&flood);

    let start = Time::from(jiff::Timestamp::now()).next(Duration::seconds(1)) + Duration::seconds(2);
    let record = |(second, value)| {
        format!("{{\"metric\":\"k\",\"value\":{value},\"time\":\"{}\"}}\n", start + Duration::seconds(second))
    };
    let records: String = (0..).zip([9, 9, 1, 9, 3, 1]).map(record).collect();
    host.push(&records);
    host.push_until(&flood, "the last sample has been decided on", || {
        host.decisions("name=calm").last().map(time) == Some(start + Duration::seconds(5))
    });

    folder.write("d.jsonl", records);
    let alone = folder.trimtab(&["replay", "calm.yaml", "--data", "d.jsonl", "--format", "json"]).success();
    assert_eq!(host.decisions("").iter().map(|decision| format!("{decision}\n")).collect::<String>(), alone);
    let page = host.get("/metrics").1;
    let of =
        |name, stream| crate::support::gauge(&page, &format!("trimtab_stream_{name}{{stream=\"{stream}\"}}")).unwrap();
    assert_eq!((of("ticks_missed_total", "calm"), of("series", "noisy")), (0.0, 500.0));
    assert!(
        ["refused_samples_total", "script_failures_total", "script_budget_exhausted_total"]
            .iter()
            .all(|name| of(name, "noisy") > 0.0)
    );
}

#[test]
fn reloads_that_move_a_metric_between_streams_lose_no_sample_of_it() {
    let policy = |stream| {
        format!(
            "metrics: {{m: {{kind: event}}}}\nrules: {{r: {{metric: m, function: count, every: 20ms, add: {{above: 1e9}}, stream: {stream}}}}}"
        )
    };
    let folder = Folder::with(&[("policies/p.yaml", &policy("a"))]);
    let host = Host::start(&folder, &[]);
    let sent = std::thread::scope(|scope| {
        let reloads = scope.spawn(|| {
            for stream in ["b", "b", "c", "a"] {
                folder.write("policies/p.yaml", policy(stream));
                assert_eq!(host.post("/-/reload", "").0, 200);
            }
        });
        (0..).take_while(|_| !reloads.is_finished()).map(|_| host.push("m 1")).count()
    });
    host.wait_for(r#"trimtab_rule_value{rule="r"}"#, sent as f64);
}

/// The process whose id is in a file, which ends with the test.
struct Daemon<'a>(&'a Folder);

impl Daemon<'_> {
    fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.read("pid"))]));
    }
}

impl Drop for Daemon<'_> {
    fn drop(&mut self) {
        self.signal("KILL");
    }
}

#[test]
fn a_stopped_consumer_is_restarted_exactly_once() {
    let policy = "
watchdogs:
  consumer: {depth: depth, processed: done_total, capacity: 10, every: 100ms, frequency: 5, notify: [restart]}
receivers:
  restart: {command: [sh, restart.sh]}";
    let consumer = "while :; do mv queue/* done/; sleep 0.02; done";
    let restart =
        "test -e pid && kill -KILL $(cat pid); echo started >> starts; sh consumer.sh >/dev/null 2>&1 & echo $! > pid";
    let folder = Folder::with(&[
        ("policies/p.yaml", policy),
        ("consumer.sh", consumer),
        ("restart.sh", restart),
        ("done/0", ""),
    ]);
    let host = Host::start(&folder, &["--allow-command", "sh"]);
    run(folder.command("sh").arg("restart.sh")).success();
    let daemon = Daemon(&folder);

    let mut jobs = 1..;
    let mut produce_until = |what, holds: &dyn Fn() -> bool| {
        until(what, || {
            let count = |directory| std::fs::read_dir(folder.path(directory)).map_or(0, Iterator::count);
            let (waiting, done) = (count("queue"), count("done"));
            jobs.by_ref().take(8).for_each(|job| folder.write(&format!("queue/{job}"), ""));
            host.push(&format!("depth{{q=\"a\"}} {}\ndone_total{{q=\"a\"}} {done}", waiting + 8));
            host.wait_ticks(2);
            holds()
        });
    };
    let events = || {
        host.decisions("").iter().map(|decision| decision["event"].as_str().unwrap().to_string()).collect::<Vec<_>>()
    };
    let health = |query: &str| host.get(&format!("/api/v1/watchdogs/consumer/health{query}")).0;
    produce_until("it is working", &|| host.ask(&["explain", "consumer"]).success().contains("8 of 8 were processed"));
    assert_eq!(health(""), 200);

    daemon.signal("STOP");
    produce_until("it trips", &|| host.gauge(r#"trimtab_watchdog_tripped{watchdog="consumer",q="a"}"#) == Some(1.0));
    assert_eq!([health(""), health("?q=a"), health("?q=b")], [503, 503, 200]);
    assert_has(&host.ask(&["explain", "consumer"]).success(), &["tripped", "0% is below 70%, 5 of 5"]);
    produce_until("it recovers", &|| events().len() >= 3);
    assert_eq!((events(), health("")), (["arm", "trip", "recover"].map(String::from).into(), 200));
    assert_eq!(folder.read("starts").lines().count(), 2);
}

const SHARDED: &str = "
rules:
  web: {metric: requests, every: 200ms, add: {above: 5}, reduce: {below: 2}, target: web, stream: front}
  batch: {metric: backlog, every: 200ms, add: {above: 5, frequency: 2}, reduce: {below: 2}, target: batch, stream: back}
targets:
  web: {min: 1, max: 9, initial: 1, cooldown: {add: 400ms}}
  batch: {min: 1, max: 9, initial: 3}
alerts:
  both: {when: 'requests > backlog', every: 200ms, stream: back}";

#[test]
fn two_shards_together_decide_as_one_host() {
    let folder = Folder::with(&[("policies/p.yaml", SHARDED)]);
    let hosts =
        [&["--state", "whole"][..], &["--state", "f", "--stream", "front"], &["--state", "b", "--stream", "back"]]
            .map(|arguments| Host::start(&folder, arguments));
    let start = Time::from(jiff::Timestamp::now()).next(Duration::seconds(1)) + Duration::seconds(2);
    let at = |tick: i64| start + Duration::millis(200 * tick);
    let records = |metric: &str, values: [u8; 10]| {
        let record =
            |(tick, value)| format!("{{\"metric\":\"{metric}\",\"value\":{value},\"time\":\"{}\"}}\n", at(tick));
        (0..).zip(values).map(record).collect::<String>()
    };
    let records =
        [records("requests", [9, 9, 9, 3, 1, 1, 9, 1, 9, 3]), records("backlog", [1, 9, 9, 9, 9, 1, 3, 9, 9, 3])]
            .concat();
    hosts.iter().for_each(|host| host.push(&records));
    until("the data has passed", || Time::from(jiff::Timestamp::now()) > at(10));
    let decided = |hosts: &[Host]| {
        hosts.iter().for_each(|host| host.wait_ticks(6));
        let all = hosts.iter().flat_map(|host| host.decisions("")).filter(|decision| time(decision) < at(10));
        let mut lines: Vec<String> = all.map(|decision| decision.to_string()).collect();
        lines.sort();
        lines
    };
    let whole = decided(&hosts[..1]);
    assert_has(&whole.concat(), &["\"web\"", "\"batch\"", "\"both\"", "\"target\""]);
    assert_eq!(decided(&hosts[1..]), whole);

    let filter = |stream| folder.trimtab(&["routes", "--format", "prometheus", "--stream", stream]);
    assert_has(&filter("front").success(), &["regex: \"requests|up\""]);
    assert_has(&filter("back").success(), &["regex: \"backlog|requests|up\""]);
    assert_has(&filter("frnt").fault(), &["no policy is in stream `frnt`", "front"]);
}

#[test]
fn no_shard_parts_a_pool_from_its_share() {
    let policy =
        "pools: {db: {slots: {low: 1}, share: teams, stream: a}}\nshares: {teams: {groups: {x: {min: 50}}, stream: b}}";
    let refusal = Folder::with(&[("policies/p.yaml", policy)]).trimtab(&["routes", "--stream", "a"]).fault();
    assert_has(&refusal, &["`teams` needs pool `db`, which is in another shard"]);
}
