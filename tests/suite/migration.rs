//! Opening the state of an earlier format, and a history that is damaged.

use rusqlite::Connection;
use serde_json::json;
use trimtab::node::format::FORMAT;

use crate::support::{Folder, HTTP, Host, Server, assert_has, eventually, send, shipped, until};

const DATABASE: &str = ".trimtab/state.db";
const DESIRED: &str = r#"trimtab_target_desired{target="web",queue="mail"}"#;
/// The decision to raise `web`, which was never delivered.
const RAISE_ID: &str = "55604d41d8878f68c8370d43d7685e3d";
const RAISED_AT: &str = "2027-01-01T07:57:17Z";
const TRIPPED_AT: &str = "2027-01-01T07:57:18Z";

/// What Trimtab 0.1.0 left of every kind of policy, with a receiver that fails until it is told otherwise.
fn format_1() -> (Folder, Server) {
    let hook = Server::start("");
    hook.answer(500, "");
    let policy = std::fs::read_to_string(shipped("tests/state/1-full/policy.yaml")).unwrap();
    let folder = Folder::with(&[("policies/p.yaml", &policy.replace("127.0.0.1:1", &hook.address))]);
    folder.write(DATABASE, std::fs::read(shipped("tests/state/1-full/state.db")).unwrap());
    (folder, hook)
}

fn start(folder: &Folder) -> Host {
    Host::start(folder, &["--history-age", "3650d"])
}

fn refusal(folder: &Folder) -> String {
    folder.trimtab(&["run", "--listen", "127.0.0.1:0"]).fault()
}

fn execute(folder: &Folder, sql: &str) {
    Connection::open(folder.path(DATABASE)).unwrap().execute_batch(sql).unwrap();
}

fn number(folder: &Folder, query: &str) -> u32 {
    Connection::open(folder.path(DATABASE)).unwrap().query_row(query, [], |row| row.get(0)).unwrap()
}

fn renew(host: &Host, job: &str) -> u16 {
    send(HTTP.put(host.url(&format!("/api/v1/pools/db/tickets/{job}")))).0
}

fn assert_records_are_whole(host: &Host) {
    assert_eq!(host.gauge(DESIRED), Some(6.0));
    host.push_until(r#"m{queue="mail"} 50"#, "the cooldown holds", || {
        host.ask(&["explain", "web"]).success().contains("cooldown of 3333d8h lasts until 2036-02-16T15:57:17Z")
    });
    assert_eq!(host.gauge(r#"trimtab_target_paused{target="frozen"}"#), Some(1.0));
    assert_eq!(host.gauge(r#"trimtab_delivery_backlog{receiver="hook"}"#), Some(1.0));
    assert_eq!(host.gauge(r#"trimtab_alert_firing{alert="hot"}"#), Some(1.0));
    assert_eq!(host.gauge(r#"trimtab_watchdog_tripped{watchdog="dog"}"#), Some(1.0));
    assert_eq!([renew(host, "holder"), renew(host, "waiter"), renew(host, "old")], [200, 202, 410]);
    let groups = &host.json("/api/v1/shares/teams")["groups"];
    let a = groups.as_array().unwrap().iter().find(|group| group["group"] == "a").unwrap();
    assert_eq!(a["work"], json!(90.0));
    host.wait_for(r#"trimtab_rule_value{rule="waiting",provider="render"}"#, 1.0);
    host.wait_for(r#"trimtab_rule_value{rule="sessions",provider="render"}"#, 1.0);
    until("the instance counts", || {
        host.ask(&["explain", "sessions"]).success().contains("1 ≤ 9 [ActiveInstances * 9, ActiveInstances = 1]")
    });
}

fn assert_history_is_whole(host: &Host) {
    let decisions = host.decisions("to=2027-01-01T07:57:21Z");
    let events: Vec<_> = decisions.iter().map(|decision| decision["event"].as_str().unwrap()).collect();
    assert_eq!(events, ["add", "arm", "fire", "trip", "grant", "grant"]);
    assert_eq!(decisions[0]["id"], RAISE_ID);
    let explain = |name, at| host.ask(&["explain", name, "--at", at]).success();
    assert_has(&explain("web", RAISED_AT), &["add from 2 to 6", r#"load{queue="mail"} is due (50 > 10, 1 of 1)"#]);
    assert_has(&explain("hot", RAISED_AT), &["`heat > 1` is true (heat = 5)"]);
    assert_has(&explain("dog", TRIPPED_AT), &["0 of 45 were processed, and 0% is below 70%"]);
    assert_has(&explain("waiting", RAISED_AT), &["no series of WaitingJobs"]);
}

#[test]
fn format_1_opens_whole_and_stays_whole() {
    let (folder, hook) = format_1();
    for is_first in [true, false, false] {
        let host = start(&folder);
        assert_eq!(host.log().contains("migrated the state"), is_first);
        assert_records_are_whole(&host);
        assert_history_is_whole(&host);
    }
    assert_eq!(number(&folder, "PRAGMA user_version"), FORMAT);
    assert_eq!(number(&folder, "SELECT count(*) FROM frames WHERE format = 1"), 10);

    let refused = hook.requests().len();
    hook.answer(200, "");
    let host = start(&folder);
    let delivered = eventually("the decision is delivered", || hook.bodies().get(refused).cloned());
    assert_eq!((&delivered["id"], &delivered["to"]), (&json!(RAISE_ID), &json!(6)));
    host.wait_for(r#"trimtab_delivery_backlog{receiver="hook"}"#, 0.0);
    assert_eq!(send(HTTP.delete(host.url("/api/v1/pools/db/tickets/holder"))).0, 200);
    drop(host);

    // Records that were migrated can be deleted and replaced under their new keys.
    let host = start(&folder);
    assert_eq!(number(&folder, "SELECT count(*) FROM kept WHERE space = 6"), 0);
    assert_eq!([renew(&host, "holder"), renew(&host, "waiter")], [410, 200]);
}

#[test]
fn a_migration_that_breaks_off_leaves_format_1_whole() {
    let (folder, _hook) = format_1();
    execute(
        &folder,
        "CREATE TRIGGER fail BEFORE INSERT ON kept WHEN new.space = 6 BEGIN SELECT raise(FAIL, 'no room'); END",
    );
    assert_has(&refusal(&folder), &["cannot migrate", "no room", "still has format 1"]);
    assert_eq!(number(&folder, "PRAGMA user_version"), 1);
    execute(&folder, "DROP TRIGGER fail");
    let host = start(&folder);
    assert_records_are_whole(&host);
    assert_history_is_whole(&host);
}

#[test]
fn a_damaged_database_of_format_1_is_not_migrated() {
    for damage in ["UPDATE kept SET value = x'00' WHERE space = 6", "DROP TABLE decisions"] {
        let (folder, _hook) = format_1();
        execute(&folder, damage);
        let before = std::fs::read(folder.path(DATABASE)).unwrap();
        assert_has(&refusal(&folder), &["is damaged"]);
        assert!(std::fs::read(folder.path(DATABASE)).unwrap() == before, "{damage}");
    }
}

#[test]
fn damaged_frames_and_policy_texts_cost_only_explanations() {
    const TICK: &str = "the stored tick of that time is damaged";
    const POLICIES: &str = "the stored policies of that time are damaged";
    for (is_migrated, damage, message) in [
        (false, "UPDATE frames SET data = substr(data, 1, 25)", TICK),
        (false, "UPDATE policies SET data = x'0102'", POLICIES),
        (true, "UPDATE frames SET data = x''", TICK),
        (true, "UPDATE frames SET data = 7, format = 'none'", TICK),
        (true, "UPDATE policies SET data = x''", POLICIES),
    ] {
        let (folder, _hook) = format_1();
        if is_migrated {
            start(&folder).wait_ticks(1);
        }
        execute(&folder, damage);
        let host = start(&folder);
        assert_eq!(host.gauge(DESIRED), Some(6.0), "{damage}");
        assert_eq!(host.gauge(r#"trimtab_alert_firing{alert="hot"}"#), Some(1.0), "{damage}");
        assert_eq!(host.log().contains("its streaks start again"), message == TICK, "{damage}");
        assert_has(&host.ask(&["explain", "web", "--at", RAISED_AT]).fault(), &["cannot explain", message]);
    }
}
