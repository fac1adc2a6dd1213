//! The ticket API and `exec`, against the running host.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{BINARY, Folder, HTTP, Host, Process, assert_has, free_address, send, until};

const POLICY: &str = "
pools:
  db:
    slots: {high: 1, low: 1}
    per: [server]
    priorities: [{match: {group: board}, priority: high}]
    queue: {limit: 2}
    share: teams
shares: {teams: {groups: {board: {min: 50}, staff: {min: 50}}}}";

fn take(host: &Host, job: &str, group: &str, query: &str) -> (u16, Value) {
    let body = json!({"job": job, "labels": {"server": "a", "group": group}}).to_string();
    let (status, answer) = host.post(&format!("/api/v1/pools/db/tickets{query}"), body);
    (status, serde_json::from_str(&answer).unwrap())
}

fn renew(host: &Host, job: &str) -> (u16, String) {
    send(HTTP.put(host.url(&format!("/api/v1/pools/db/tickets/{job}"))))
}

fn release(host: &Host, job: &str) -> (u16, String) {
    send(HTTP.delete(host.url(&format!("/api/v1/pools/db/tickets/{job}"))))
}

#[test]
fn tickets_are_granted_queued_refused_and_remembered() {
    let folder = Folder::with(&[("policies/p.yaml", POLICY)]);
    let host = Host::start(&folder, &[]);
    assert_eq!(["1", "2", "3", "4", "2"].map(|job| take(&host, job, "staff", "").0), [200, 202, 202, 429, 202]);
    assert_eq!(
        (&take(&host, "3", "staff", "?wait=50ms").1["position"], &take(&host, "boss", "board", "").1["slot"]),
        (&json!(2), &json!("high"))
    );
    for (answer, status, cause) in [
        (host.post("/api/v1/pools/nope/tickets", r#"{"job":"j"}"#), 404, "no pool `nope`"),
        (host.post("/api/v1/pools/db/tickets", r#"{"job":"j"}"#), 400, "`server`"),
        (host.post("/api/v1/pools/db/tickets", r#"{"labels":{}}"#), 400, "`job` is missing"),
        (host.post("/api/v1/pools/db/tickets?wait=soon", r#"{"job":"j"}"#), 400, "`wait`"),
        (release(&host, "1?work=-1"), 400, "`work`"),
        (release(&host, "1?work=NaN"), 400, "`work`"),
        (renew(&host, "4"), 410, "the queue is full"),
    ] {
        assert!(answer.0 == status && answer.1.contains(cause), "{answer:?}");
    }
    assert_has(
        &host.ask(&["explain", "db", "--job", "3"]).success(),
        &["waiting", "taken: low 1 of 1", "number 2 of 2", "low (no entry matches)"],
    );
    assert_has(&host.ask(&["explain", "db", "--job", "boss"]).success(), &["high (entry 1 matches: group is board)"]);
    assert_eq!(release(&host, "boss?work=30").0, 200);
    drop(host);

    let host = Host::start(&folder, &[]);
    assert_eq!(["1", "2", "boss"].map(|job| renew(&host, job).0), [200, 202, 410]);
    let groups = &host.json("/api/v1/shares/teams")["groups"];
    assert_eq!(
        json!([groups[0]["group"], groups[0]["rank"], groups[1]["work"]]),
        json!(["staff", "very_underserved", 30.0])
    );
    std::thread::scope(|scope| {
        let polls = ["2", "3"].map(|job| scope.spawn(|| take(&host, job, "staff", "?wait=10m")));
        release(&host, "1");
        until("the first poll is answered", || polls[0].is_finished());
        folder.write("policies/p.yaml", POLICY.replace("[server]", "[rack]"));
        let [granted, refused] = polls.map(|poll| poll.join().unwrap());
        assert_eq!((granted.0, refused.0), (200, 410));
        assert_has(&refused.1.to_string(), &["the ticket is gone: the pool has slots for each `rack`"]);
    });
    folder.write("policies/p.yaml", "rules: {r: {metric: m, add: {above: 1}}}");
    until("the pool is removed", || take(&host, "5", "staff", "").0 == 404);
    assert_eq!([renew(&host, "2").0, take(&host, "5", "staff", "").0, release(&host, "2").0], [200, 404, 200]);
}

#[test]
fn a_lease_ends_unless_its_client_is_there() {
    let folder = Folder::with(&[("policies/p.yaml", "pools: {db: {slots: {low: 1}, lease: 2s}}")]);
    let host = Host::start(&folder, &[]);
    assert_eq!(["gone", "also-gone"].map(|job| take(&host, job, "g", "").0), [200, 202]);
    take(&host, "patient", "g", "");
    assert_eq!(take(&host, "patient", "g", "?wait=10m").0, 200);
    assert_has(&renew(&host, "gone").1, &["its lease of 2s was not renewed"]);
    assert_eq!(host.decisions("event=expire").len(), 2);
}

#[test]
fn a_rule_grows_the_pool_and_a_watchdog_reads_it() {
    let policy = "
pools: {db: {slots: {low: 1}}}
rules: {backlog: {provider: db, metric: WaitingJobs, every: 50ms, add: {above: 0}, target: slots, stream: other}}
targets: {slots: {pool: db, min: 1, max: 2}}
watchdogs: {stuck: {depth: pool_depth, processed: pool_processed_total, capacity: 1, every: 50ms}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let host = Host::start(&folder, &[]);
    host.wait_for(r#"trimtab_rule_value{rule="backlog",provider="db"}"#, 0.0);
    assert_eq!(
        [("1", ""), ("2", "?wait=10m"), ("3", "")].map(|(job, query)| take(&host, job, "g", query).0),
        [200, 200, 202]
    );
    host.wait_for(r#"trimtab_watchdog_tripped{watchdog="stuck",pool="db"}"#, 1.0);
    drop(host);
    let host = Host::start(&folder, &[]);
    assert_eq!(host.gauge(r#"trimtab_pool_slots{pool="db",priority="low"}"#), Some(2.0));
    host.wait_for(r#"trimtab_rule_value{rule="backlog",provider="db"}"#, 1.0);
}

fn exec(folder: &Folder, address: &str, arguments: &[&str]) -> Command {
    let mut command = folder.command(BINARY);
    command.args(["exec", "--url", address, "--pool", "db"]).args(arguments).stdin(Stdio::null());
    command
}

#[test]
fn exec_passes_on_status_and_signals_and_stops_a_program_that_lost_its_slot() {
    let folder = Folder::with(&[("policies/p.yaml", "pools: {db: {slots: {low: 1}, lease: 3s}}")]);
    let host = Host::start(&folder, &[]);
    let start = |job: &str, script: &str| {
        Process::spawn(&mut exec(&folder, &host.address, &["--job", job, "--", "sh", "-c", script]))
    };
    assert_eq!(start("a", "exit 7").wait(), Some(7));
    assert_eq!(Process::spawn(&mut exec(&folder, &host.address, &["--", "./no-such-program"])).wait(), Some(127));
    assert_has(&host.ask(&["exec", "--pool", "nope", "--", "true"]).fault(), &["no pool `nope`"]);

    let mut running = start("b", "trap 'exit 9' TERM; touch b; while :; do sleep 0.05; done");
    until("it runs", || folder.path("b").exists());
    let mut waiting = start("c", "touch c");
    host.wait_for(r#"trimtab_pool_waiting{pool="db",priority="low"}"#, 1.0);
    waiting.signal("TERM");
    assert_eq!((waiting.wait(), renew(&host, "c").0), (Some(143), 410));
    running.signal("TERM");
    assert_eq!((running.wait(), renew(&host, "b").0, folder.path("c").exists()), (Some(9), 410, false));

    let mut stubborn = start("d", "trap '' TERM; touch d; while :; do sleep 0.05; done");
    until("it runs", || folder.path("d").exists());
    release(&host, "d");
    assert_eq!(stubborn.wait(), Some(75));
}

#[test]
fn fifty_clients_share_three_slots_over_a_crash_of_the_host() {
    let (folder, address) = (Folder::with(&[("policies/p.yaml", "pools: {db: {slots: {low: 3}}}")]), free_address());
    let host = Host::start(&folder, &["--listen", &address]);
    let script = "echo + >> log; sleep 0.1; echo - >> log";
    let mut clients: Vec<Process> =
        (0..50).map(|_| Process::spawn(&mut exec(&folder, &address, &["--", "sh", "-c", script]))).collect();
    until("a third have run", || folder.read("log").lines().count() >= 34);
    drop(host);
    assert!(folder.read("log").lines().count() < 100);
    let host = Host::start(&folder, &["--listen", &address]);
    assert!(clients.iter_mut().all(|client| client.wait() == Some(0)));

    let log = folder.read("log");
    let running = log.lines().scan(0, |running, line| {
        *running += if line == "+" { 1 } else { -1 };
        Some(*running)
    });
    assert_eq!((log.lines().count(), running.max(), host.decisions("event=grant").len()), (100, Some(3), 50));
    assert_eq!(host.gauge(r#"trimtab_pool_running{pool="db",priority="low"}"#), Some(0.0));
}
