//! What the commands write to standard error: the host's log, and the wait for a leader.

use std::fs::File;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{BINARY, Folder, HTTP, Host, Process, Server, assert_has, eventually, send, until};

const POOL: &str = "pools: {db: {slots: {low: 1}, queue: {limit: 1}}}";
const FORGED: &str = "2026-01-05T00:00:00.000000Z ERROR forged";
const STEERING: [char; 6] = ['\r', '\u{1b}', '\u{7f}', '\u{9b}', '\u{2028}', '\u{202e}'];

/// Fills the pool, so that a job with an odd name is rejected, which is logged. Returns that name.
fn reject_an_odd_job(address: &str) -> String {
    let name = format!("x\n{FORGED}{}", String::from_iter(STEERING));
    let url = format!("http://{address}/api/v1/pools/db/tickets");
    let statuses = ["a", "b", &name].map(|job| send(HTTP.post(&url).json(&json!({"job": job}))).0);
    assert_eq!(statuses, [200, 202, 429]);
    name
}

#[test]
fn no_text_forges_an_entry_of_the_text_log_or_steers_a_terminal() {
    let folder = Folder::with(&[("policies/p.yaml", POOL)]);
    let log = File::create(folder.path(".log")).unwrap();
    let _host = Process::spawn(folder.command(BINARY).args(["run", "--listen", "127.0.0.1:0"]).stderr(log));
    let listening = Regex::new(r"address=(\S+)\n").unwrap();
    let address = eventually("the host listens", || Some(listening.captures(&folder.read(".log"))?[1].to_string()));

    reject_an_odd_job(&address);
    until("the job is logged", || folder.read(".log").contains(FORGED));
    folder.write("policies/broken.yaml", "rulez: {}\n");
    until("the failed reload is logged", || folder.read(".log").contains("rulez: {}"));

    let log = folder.read(".log");
    assert!(!log.contains(STEERING), "{log:?}");
    let entry_or_continuation = Regex::new(r"^(\d{4}-\S+Z +[A-Z]+ |    \| )").unwrap();
    for line in log.lines() {
        assert!(entry_or_continuation.is_match(line) && !line.starts_with(FORGED), "{line:?} in:\n{log}");
    }
    assert_has(&log, &["\n    | 1 | rulez: {}\n"]);
}

#[test]
fn the_json_log_keeps_odd_text_and_steers_no_terminal() {
    let folder = Folder::with(&[("policies/p.yaml", POOL)]);
    let host = Host::start(&folder, &[]);
    let name = reject_an_odd_job(&host.address);
    host.wait_for_log(FORGED);

    let log = host.log();
    assert!(!log.contains(STEERING), "{log:?}");
    let entry: Value = serde_json::from_str(log.lines().find(|line| line.contains(FORGED)).unwrap()).unwrap();
    assert_has(entry["message"].as_str().unwrap(), &[&name]);
}

#[test]
fn pause_waits_on_a_standby_and_says_so() {
    // A host that cannot get its lease stays a standby.
    let kubernetes = Server::start("");
    kubernetes.hang();
    let config = json!({
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": {"server": format!("http://{}", kubernetes.address)}}],
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
    });
    let policy = "targets: {workers: {min: 1, max: 2}}";
    let folder = Folder::with(&[("policies/p.yaml", policy), ("kubeconfig", &config.to_string())]);
    let arguments = ["run", "--leader-lease", "test"];
    let standby = Host::launch(&folder, folder.command(BINARY).args(arguments).env("KUBECONFIG", "kubeconfig"));

    let errors = File::create(folder.path(".pause")).unwrap();
    let arguments = ["pause", "workers", "--url", &standby.address];
    let _pause = Process::spawn(folder.command(BINARY).args(arguments).stderr(errors));
    until("pause has said something", || folder.read(".pause").contains('\n'));
    assert_has(&folder.read(".pause"), &["reached a standby; waiting up to 30s for the leader"]);
}
