//! What the real process finds when it starts again: the last good policies, its windows, and deleted policies.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use trimtab::node::format::records::Space;
use trimtab::time::{Duration, Time};

use crate::memory::MemoryHost;
use crate::support::{Folder, Host, Server, assert_has, until};

const TYPO: &str = "alerts: {hot: {wehn: m > 1}}";

fn alerting(hook: &Server, threshold: u32) -> String {
    format!(
        "alerts: {{hot: {{when: m > {threshold}, every: 50ms, notify: [hook]}}}}\n\
         receivers: {{hook: {{webhook: 'http://{}/services/s3cr3t'}}}}",
        hook.address
    )
}

fn refusal(folder: &Folder) -> String {
    folder.trimtab(&["run", "--listen", "127.0.0.1:0"]).fault()
}

#[test]
fn with_a_typo_on_disk_a_restart_runs_the_last_good_set_until_the_file_is_mended() {
    let hook = Server::start("");
    let folder = Folder::with(&[("policies/p.yaml", &alerting(&hook, 1))]);
    drop(Host::start(&folder, &[]));
    folder.write("policies/p.yaml", TYPO);
    // A start on the last good set must leave that set for the next.
    drop(Host::start(&folder, &[]));

    let host = Host::start(&folder, &[]);
    assert_eq!((host.gauge("trimtab_reload_success"), host.get("/-/ready").0), (Some(0.0), 200));
    assert_has(&host.ask(&["status"]).stdout, &["earlier policies are running", "p.yaml:1", "wehn"]);
    host.push_until("m 5", "the alert is delivered", || !hook.requests().is_empty());
    assert_eq!((&*hook.requests()[0].path, &hook.bodies()[0]["event"]), ("/services/s3cr3t", &json!("fire")));

    folder.write("policies/p.yaml", alerting(&hook, 9));
    host.wait_for("trimtab_reload_success", 1.0);
    assert_eq!(host.json("/api/v1/status")["reload_errors"], Value::Null);
    host.push_until("m 5", "the new threshold holds", || hook.bodies().iter().any(|body| body["event"] == "resolve"));
}

#[test]
fn with_no_last_good_set_a_typo_ends_the_host() {
    let folder = Folder::with(&[("policies/p.yaml", TYPO)]);
    assert_has(&refusal(&folder), &["p.yaml:1", "wehn"]);
    folder.write(".trimtab/last-good", "damaged");
    assert_has(&refusal(&folder), &["`last-good` of the state is damaged", "wehn"]);
}

#[test]
fn the_last_good_set_runs_no_command_that_is_no_longer_allowed() {
    let policy = "alerts: {hot: {when: m > 1, notify: [run]}}\nreceivers: {run: {command: [touch, ran]}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    drop(Host::start(&folder, &["--allow-command", "touch"]));
    assert_has(&refusal(&folder), &["--allow-command"]);
    folder.write("policies/p.yaml", TYPO);
    assert_has(&refusal(&folder), &["wehn"]);
    assert_eq!(Host::start(&folder, &["--allow-command", "touch"]).gauge("trimtab_reload_success"), Some(0.0));
}

#[test]
fn the_last_good_set_is_private_and_only_a_reload_that_succeeds_replaces_it() {
    let hook = Server::start("");
    let folder = Folder::with(&[("policies/p.yaml", &alerting(&hook, 1))]);
    let kept = || {
        let (file, mut plain) = (std::fs::File::open(folder.path(".trimtab/last-good")).unwrap(), Vec::new());
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        flate2::read::GzDecoder::new(file).read_to_end(&mut plain).unwrap();
        String::from_utf8_lossy(&plain).into_owned()
    };
    let host = Host::start_after(&folder, "umask 0", &[]);
    assert_has(&kept(), &[&alerting(&hook, 1)]);
    let next = alerting(&hook, 2).replace("s3cr3t", "rotated");
    for (text, status) in [(&*next, 200), (TYPO, 500)] {
        folder.write("policies/p.yaml", text);
        assert_eq!(host.post("/-/reload", "").0, status);
        assert_has(&kept(), &[&next]);
        assert!(!kept().contains("s3cr3t"));
    }
}

#[test]
fn an_alert_and_a_watchdog_that_are_deleted_while_the_host_is_down_end_at_their_receiver() {
    let hook = Server::start("");
    let rest = format!(
        "rules: {{r: {{metric: m, add: {{above: 99}}}}}}\nreceivers: {{hook: {{webhook: 'http://{}/s3cr3t'}}}}",
        hook.address
    );
    let policy = format!(
        "alerts: {{hot: {{when: m > 1, every: 50ms, notify: [hook]}}}}\n\
         watchdogs: {{stuck: {{depth: m, processed: done_total, capacity: 10, every: 50ms, notify: [hook]}}}}\n{rest}"
    );
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    let host = Host::start(&folder, &[]);
    host.push_until("m 9\ndone_total 1", "both troubles are delivered", || hook.requests().len() == 2);
    drop(host);

    folder.write("policies/p.yaml", rest);
    let _host = Host::start(&folder, &[]);
    for (name, event) in [("hot", "resolve"), ("stuck", "recover")] {
        let is_the_end = |body: &Value| body["name"] == name && body["event"] == event && body["cause"] == "deleted";
        until(&format!("{name} ends"), || hook.bodies().iter().any(is_the_end));
    }
}

const COUNT: &str = r#"trimtab_rule_value{rule="r"}"#;

fn counting(window: &str) -> Folder {
    let policy = format!(
        "metrics: {{m: {{kind: event}}}}\n\
         rules: {{r: {{metric: m, function: count, window: {window}, every: 50ms, add: {{above: 1e9}}}}}}"
    );
    Folder::with(&[("policies/p.yaml", &policy)])
}

fn stop(mut host: Host) {
    host.process.signal("TERM");
    assert_eq!(host.process.wait(), Some(0));
}

fn count_after_start(host: &Host) -> f64 {
    host.wait_ticks(1);
    host.gauge(COUNT).unwrap()
}

#[test]
fn a_clean_stop_loses_no_sample_of_a_window() {
    let folder = counting("1h");
    let mut host = Host::start(&folder, &[]);
    for pushed in [7.0, 14.0] {
        (0..7).for_each(|_| host.push("m 1"));
        stop(host);
        host = Host::start(&folder, &[]);
        assert_eq!(count_after_start(&host), pushed);
    }
}

#[test]
fn a_kill_loses_at_most_a_twentieth_of_a_window() {
    let (folder, twentieth) = (counting("2m"), Duration::seconds(6));
    let host = Host::start(&folder, &[]);
    let (mut pushed, mut ticked) = (Vec::new(), Time::MIN);
    until("the first samples are a twentieth of the window old", || {
        host.push("m 1");
        pushed.push(Time::from(jiff::Timestamp::now()));
        host.wait_ticks(1);
        ticked = serde_json::from_value(host.json("/api/v1/explain/r")["time"].clone()).unwrap();
        pushed.get(4).is_some_and(|&fifth| ticked - fifth > twentieth)
    });
    // This is answered once all that came before it is on disk.
    assert_eq!(host.post("/api/v1/events", r#"{"provider":"p","job":"j","state":"waiting"}"#).0, 200);
    drop(host);

    let old = pushed.iter().filter(|&&time| ticked - time > twentieth).count();
    let kept = count_after_start(&Host::start(&folder, &[])) as usize;
    assert!((old..=pushed.len()).contains(&kept), "{kept} of {} are kept, and {old} had to be", pushed.len());
}

#[test]
fn a_sender_that_began_after_the_last_tick_is_missed_after_a_crash() {
    let policy = "rules: {r: {metric: m, aggregate: sum, every: 30s, reduce: {below: 10}, target: t}}\n\
                  targets: {t: {min: 1, max: 20, initial: 10}}";
    for (before_crash, desired) in [("m{n=\"a\"} 5\n", 9.0), ("m{n=\"a\"} 5\nm{n=\"b\"} 900\n", 10.0)] {
        let mut host = MemoryHost::start(policy);
        for _ in 0..3 {
            host.tick(before_crash);
        }
        host.restart(policy);
        for _ in 0..30 {
            host.tick("m{n=\"a\"} 5\n");
        }
        assert_eq!(host.gauge(r#"trimtab_target_desired{target="t"}"#), Some(desired));
    }
}

#[test]
fn a_damaged_piece_of_a_window_costs_only_its_samples() {
    let folder = counting("1h");
    let host = Host::start(&folder, &[]);
    (0..7).for_each(|_| host.push("m 1"));
    stop(host);
    let database = rusqlite::Connection::open(folder.path(".trimtab/state.db")).unwrap();
    assert!(database.execute("UPDATE kept SET value = x'010203' WHERE space = ?", [Space::Window as u8]).unwrap() > 0);
    drop(database);

    let host = Host::start(&folder, &[]);
    assert_has(&host.log(), &["a piece of a stored window is damaged"]);
    host.push("m 1");
    stop(host);
    let host = Host::start(&folder, &[]);
    assert_eq!(count_after_start(&host), 1.0);
    assert_eq!(host.gauge(r#"trimtab_rule_partial{rule="r"}"#), Some(1.0));
    assert!(!host.log().contains("damaged"));
}
