//! A wall clock that jumps, by libfaketime.

use std::process::Command;

use serde_json::Value;
use trimtab::time::{Duration, Time};

use crate::support::{BINARY, Folder, HTTP, Host, assert_has, eventually, run, send};

const POLICY: &str = "
rules: {load: {metric: m, every: 50ms, add: {above: 5}, target: web}}
targets: {web: {min: 1, max: 99, initial: 1, cooldown: {add: 100ms}}}
pools: {db: {slots: {low: 1}, lease: 85s}}";
const A_YEAR_AHEAD: &str = "+365d";
const RIGHT: &str = "+0";

/// The library reads the file at any moment, so that is replaced whole.
fn set_clock(folder: &Folder, offset: &str) {
    folder.write("clock.new", offset);
    std::fs::rename(folder.path("clock.new"), folder.path("clock")).unwrap();
}

fn under_the_clock(folder: &Folder, program: &str) -> Command {
    let mut command = folder.command(program);
    command
        .env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1")
        .env("FAKETIME_TIMESTAMP_FILE", folder.path("clock"))
        .envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
    command
}

fn start(folder: &Folder, offset: &str) -> Host {
    set_clock(folder, offset);
    assert_eq!(run(&mut under_the_clock(folder, "true")).stderr, "", "libfaketime is needed");
    Host::launch(folder, under_the_clock(folder, BINARY).arg("run"))
}

fn now() -> Time {
    jiff::Timestamp::now().into()
}

/// Has the host decide once more, and gives the time of that.
fn decide(host: &Host) -> Time {
    let known = host.decisions("name=web").len();
    let decision: Value = eventually("it decides", || {
        host.push("m 9");
        host.wait_ticks(2);
        host.decisions("name=web").get(known).cloned()
    });
    serde_json::from_value(decision["time"].clone()).unwrap()
}

fn assert_decides_at_the_right_time(host: &Host) {
    let (before, decided) = (now(), decide(host));
    assert!((before - Duration::hours(1)..now() + Duration::hours(1)).contains(&decided), "{decided}");
}

fn assert_remembers(host: &Host, decisions: &[Value], first: Time) {
    assert!(host.decisions("").starts_with(decisions));
    assert_has(&host.ask(&["explain", "web", "--at", &first.timestamp().to_string()]).success(), &["add from 1 to 2"]);
}

#[test]
fn a_year_ahead_for_a_moment_stops_no_tick_erases_nothing_and_is_reported() {
    let folder = Folder::with(&[("policies/p.yaml", POLICY)]);
    let host = start(&folder, RIGHT);
    let (first, history) = (decide(&host), host.decisions(""));
    assert_eq!(host.gauge("trimtab_clock_jumps_total"), Some(0.0));

    set_clock(&folder, A_YEAR_AHEAD);
    host.wait_for("trimtab_clock_jumps_total", 1.0);
    assert_eq!((host.gauge("trimtab_clock_offset_seconds").unwrap() / 86_400.0).round(), 365.0);
    assert_decides_at_the_right_time(&host);
    set_clock(&folder, RIGHT);
    host.wait_for("trimtab_clock_offset_seconds", 0.0);
    assert_decides_at_the_right_time(&host);
    assert_has(&host.log(), &["the wall clock has jumped from", "jumped back to the host's own time"]);
    assert_has(&host.ask(&["status"]).stdout, &["Check the clock: the wall clock has jumped from"]);
    drop(host);

    let host = start(&folder, RIGHT);
    assert_decides_at_the_right_time(&host);
    assert_remembers(&host, &history, first);
}

#[test]
fn a_run_that_is_a_year_ahead_erases_nothing_and_the_next_ticks_at_the_right_time() {
    let folder = Folder::with(&[("policies/p.yaml", POLICY)]);
    let host = start(&folder, RIGHT);
    let (first, history) = (decide(&host), host.decisions(""));
    drop(host);

    let host = start(&folder, A_YEAR_AHEAD);
    assert!(decide(&host) - now() > Duration::hours(364 * 24));
    assert_remembers(&host, &history, first);
    drop(host);

    let host = start(&folder, RIGHT);
    assert_has(&host.log(), &["the clock has jumped back"]);
    assert_decides_at_the_right_time(&host);
    assert_remembers(&host, &history, first);
    let steps = host.decisions("name=web");
    assert!(steps.windows(2).all(|pair| pair[1]["from"] == pair[0]["to"]), "{steps:#?}");
}

#[test]
fn a_step_that_is_longer_than_a_lease_expires_none() {
    let folder = Folder::with(&[("policies/p.yaml", POLICY)]);
    let host = start(&folder, RIGHT);
    let take = |job| host.post("/api/v1/pools/db/tickets", format!("{{\"job\":\"{job}\"}}")).0;
    assert_eq!(take("holder"), 200);
    set_clock(&folder, "+90");
    host.wait_for("trimtab_clock_jumps_total", 1.0);
    assert_eq!(take("next"), 202);

    host.wait_for_log("the host follows the wall clock");
    let before = now();
    assert!(decide(&host) - before > Duration::seconds(60));
    assert_eq!([take("next"), send(HTTP.put(host.url("/api/v1/pools/db/tickets/holder"))).0], [202, 200]);
    assert_eq!(host.decisions("name=db").len(), 1);
}
