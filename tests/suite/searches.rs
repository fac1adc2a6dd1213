//! What the console's searches find, read from the views as the host sends them.

use regex::Regex;
use serde_json::json;

use crate::support::{Folder, Host, assert_has, until};

/// The first group of each match.
fn all(pattern: &str, page: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(page).map(|found| found[1].replace("&amp;", "&")).collect()
}

pub fn view(host: &Host, address: &str) -> String {
    let (status, page) = host.get(&format!("/console/views/{address}"));
    assert_eq!(status, 200, "{page}");
    page
}

#[test]
fn a_label_and_a_state_are_found_together_on_any_instance() {
    let policy = "watchdogs: {stuck: {depth: depth, processed: done, capacity: 50, arm_above: 60%, trip_below: 70%, every: 200ms}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let host = Host::start(&folder, &[]);
    let queues = [("email", 40), ("sms", 40), ("fax", 0)];
    let samples =
        queues.map(|(queue, depth)| format!("depth{{queue=\"{queue}\"}} {depth}\ndone{{queue=\"{queue}\"}} 0\n"));
    host.push_until(&samples.concat(), "two trip", || host.decisions("event=trip").len() == 2);
    host.ask(&["silence", "stuck", "--label", "queue=sms", "--for", "1h"]).success();
    for (search, is_found) in [
        ("queue='email' tripped", true),
        ("queue='sms' tripped", true),
        ("queue='fax' tripped", false),
        ("queue='fax' trouble", false),
        ("queue='sms' tripped silenced", true),
        ("queue='fax' silenced", false),
    ] {
        let overview = view(&host, &format!("overview?search={search}"));
        assert_eq!(overview.contains(">matches<"), is_found, "{search}");
        let page = view(&host, &format!("watchdog?name=stuck&search={search}"));
        assert_eq!(!page.contains("No instance matches"), is_found, "{search}");
    }
}

#[test]
fn a_pool_lists_its_jobs_by_their_place_in_their_own_queue() {
    let policy = "pools: {db: {slots: {low: 1}, per: [server], queue: {order: priority}, priorities: [{match: {vip: y}, priority: high}]}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let host = Host::start(&folder, &[]);
    for job in ["a0n", "a2n", "a3n", "b0y", "b1n", "b2n", "a1y"] {
        let ticket = json!({"job": job, "labels": {"server": job[..1], "vip": job[2..]}});
        host.post("/api/v1/pools/db/tickets", ticket.to_string());
    }
    let jobs = |search: &str| all(r"\{job=&quot;(\w\w)", &view(&host, &format!("pool?name=db&search={search}")));
    assert_eq!(jobs(""), ["b1", "a1", "a2", "b2", "a3", "a0", "b0"]);
    assert_eq!(jobs("vip=n waiting"), ["b1", "a2", "b2", "a3"]);
    assert_eq!(jobs("pool high"), ["a1", "b0"]);
    for job in ["b3", "b4"] {
        host.post("/api/v1/pools/db/tickets", json!({"job": job, "labels": {"server": "b"}}).to_string());
    }
    assert_eq!(jobs("running"), ["b0", "a0"], "the longer queue's job comes first");
}

#[test]
fn a_policy_is_found_as_explain_names_it() {
    let policy =
        "rules: {busy: {metric: m, every: 200ms, add: {above: 1}, target: fleet}}\ntargets: {fleet: {min: 1, max: 2}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let host = Host::start(&folder, &[]);
    host.push_until("m 5", "it adds", || !host.decisions("event=add").is_empty());
    for (address, expected) in [
        ("overview?search=rule/busy", &["busy"][..]),
        ("overview?search=targets/fleet", &["fleet"]),
        ("overview?search=alert/busy", &[]),
        ("routes?search=rule/busy", &["busy"]),
        ("decisions?search=rule/busy", &["fleet"]),
        ("decisions?search=target/fleet", &["fleet"]),
    ] {
        assert_eq!(all(r#"\?name=(\w+)">"#, &view(&host, address)), expected, "{address}");
    }
}

#[test]
fn a_search_of_a_long_history_stops_says_where_and_goes_on_without_a_gap() {
    let folder = Folder::with(&[("policies/p.yaml", "pools: {db: {slots: {low: 1}}}")]);
    let host = Host::start(&folder, &["--state", "state"]);
    host.post("/api/v1/pools/db/tickets", json!({"job": "common"}).to_string());
    until("it is stored", || host.decisions("").len() == 1);
    drop(host);
    // The two in the middle lie on either side of where the second search stops.
    let copies = "WITH RECURSIVE copies(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM copies WHERE n < 35000) \
        INSERT INTO decisions (time, kind, name, format, stream, count, data) SELECT time, kind, name, format, stream, count, \
        iif(n IN (15000, 15001), replace(data, 'common', 'rare' || n), data) FROM copies, (SELECT * FROM decisions LIMIT 1)";
    rusqlite::Connection::open(folder.path("state/state.db")).unwrap().execute(copies, []).unwrap();

    let host = Host::start(&folder, &["--state", "state"]);
    let (mut address, mut found) = (Some("decisions?search=rare".to_string()), Vec::new());
    while let Some(page) = address.map(|address| view(&host, &address)) {
        found.push(all(r"(rare\d+)", &page).concat());
        address = all(r##"rel="next" href="#([^"]+)""##, &page).pop();
        let says =
            if address.is_some() { &["has looked back as far as", "Search further back"][..] } else { &["No older"] };
        assert_has(&page, says);
        assert!(!page.contains("No decisions"));
    }
    assert_eq!(found, ["", "rare15001", "rare15000", ""]);
    assert_has(&view(&host, "decisions?kind=alert"), &["No decisions"]);
    assert_eq!(host.decisions("label=job=rare15000").len(), 1, "the API looks to the end");
}
