//! Missing data is never good news, in the faults that only a running host meets.

use serde_json::json;
use trimtab::metrics::{Labels, Observation, Sample};

use crate::engine::Rig;
use crate::support::{Folder, Host, Server, assert_has, until};

const DESIRED: &str = r#"trimtab_target_desired{target="t"}"#;
const VALUE: &str = r#"trimtab_rule_value{rule="r"}"#;
const PARTIAL: &str = r#"trimtab_rule_partial{rule="r"}"#;
const TARGET: &str = "targets: {t: {min: 1, max: 40, initial: 20}}";

const OBSERVED: &str = "
rules: {r: {metric: cpu, add: {above: 80}, reduce: {below: 20}, target: t}}
targets: {t: {min: 2, max: 40, current: running, settle: 5m}}";

/// The decisions of so many ticks with the same samples.
fn repeat(rig: &mut Rig, ticks: usize, samples: &str) -> Vec<String> {
    (0..ticks).map(|_| rig.tick(samples)).filter(|decisions| !decisions.is_empty()).collect()
}

#[test]
fn workers_that_die_take_no_capacity_with_them() {
    let mut rig = Rig::new(OBSERVED);
    rig.tick("cpu 50\nrunning 10");
    for running in [4, 4, 4, 0, 0, 0, 0, 0] {
        rig.tick(&format!("cpu 99\nrunning {running}"));
        assert!(rig.gauge(DESIRED) >= Some(10.0));
    }
    assert_eq!(rig.gauge(r#"trimtab_target_switched_off{target="t"}"#), None);
    assert_eq!(rig.gauge(r#"trimtab_target_short{target="t"}"#), Some(1.0));
}

#[test]
fn a_shortfall_is_sent_again_after_each_settle() {
    let mut rig = Rig::new(OBSERVED);
    rig.tick("cpu 50\nrunning 10");
    assert_eq!(repeat(&mut rig, 12, "cpu 50\nrunning 4"), ["target t: resend 4 → 10"; 2]);
    assert_eq!(repeat(&mut rig, 12, "cpu 50\nrunning 10"), [""; 0]);
}

#[test]
fn a_rollout_changes_nothing_and_a_lasting_surplus_is_adopted() {
    let mut rig = Rig::new(OBSERVED);
    rig.tick("cpu 50\nrunning 4");
    for _ in 0..4 {
        assert_eq!(repeat(&mut rig, 3, "cpu 50\nrunning 5"), [""; 0]);
        rig.tick("cpu 50\nrunning 4");
    }
    assert_eq!(rig.gauge(DESIRED), Some(4.0));
    assert_eq!(repeat(&mut rig, 6, "cpu 50\nrunning 12"), ["target t: adopt 4 → 12"]);
}

#[test]
fn a_rollout_that_stays_one_ahead_does_not_creep() {
    let mut rig = Rig::new(&OBSERVED.replace(", settle: 5m", ""));
    rig.tick("cpu 50\nrunning 4");
    for _ in 0..4 {
        let running = rig.gauge(DESIRED).unwrap() + 1.0;
        assert_eq!(rig.tick(&format!("cpu 50\nrunning {running}")), "");
    }
}

#[test]
fn nothing_is_sent_before_current_has_spoken() {
    let mut rig = Rig::new(&OBSERVED.replace("min: 2", "min: 2, initial: 2"));
    assert_eq!(repeat(&mut rig, 3, "cpu 99"), [""; 0]);
    assert_eq!(rig.gauge(DESIRED), None);
    assert_eq!(rig.tick("cpu 99\nrunning 30"), "target t: add 30 → 31");
}

#[test]
fn an_add_does_not_go_below_a_partial_current() {
    let mut rig = Rig::new(
        &(OBSERVED.replace("current: running", "current: all") + "\nmetrics: {all: {metric: running, aggregate: sum}}"),
    );
    repeat(&mut rig, 3, "cpu 50\nrunning{n=\"a\"} 2\nrunning{n=\"b\"} 2");
    assert_eq!(rig.tick("cpu 99\nrunning{n=\"a\"} 30\nrunning{n=\"b\"} NaN"), "target t: add 4 → 30");
}

#[test]
fn churn_does_not_make_a_silent_series_look_ended() {
    let mut rig = Rig::new("metrics: {disk: {max_age: 90m}}\nalerts: {full: {when: disk > 90, every: 1h}}");
    assert_eq!(rig.tick("disk{host=\"dead\"} 99"), r#"alert full{host="dead"}: fire"#);
    for round in 0..4 {
        let pods = (0..4_000).map(|pod| Labels::new([("pod", &*format!("{round}-{pod}"))]).unwrap());
        for (labels, value) in
            pods.flat_map(|labels| [(labels.clone(), Observation::Number(1.0)), (labels, Observation::Ended)])
        {
            rig.engine.sample(rig.now, &Sample { metric: "disk".into(), labels, time: rig.now, value });
        }
        assert_eq!(rig.tick(""), "");
    }
    assert_eq!(repeat(&mut rig, 2, ""), [""; 0]);
}

const PEAK: &str = "
metrics: {peak: {metric: m, function: max, window: 1h}}
rules: {r: {metric: peak, every: 50ms, reduce: {below: 50}, target: t}}
alerts: {hot: {when: peak > 50, every: 50ms}}
targets: {t: {min: 1, max: 40, initial: 20}}";

#[track_caller]
fn assert_no_good_news(host: &Host) {
    let good = ["reduce", "resolve", "recover"].map(|event| host.decisions(&format!("event={event}"))).concat();
    assert_eq!(json!(good), json!([]));
}

#[test]
fn a_peak_is_not_forgotten_by_a_restart() {
    let folder = Folder::with(&[("policies/p.yaml", PEAK)]);
    let host = Host::start(&folder, &[]);
    host.push("m 99");
    until("it fires", || host.decisions("event=fire").len() == 1);
    drop(host);

    let host = Host::start(&folder, &[]);
    host.push_until("m 1", "the window has only the calm", || host.gauge(VALUE) == Some(1.0));
    host.wait_ticks(10);
    assert_no_good_news(&host);
    assert_has(&host.ask(&["explain", "t"]).success(), &["m has been kept only since", "until the window has filled"]);
}

#[test]
fn a_peak_is_not_forgotten_by_an_edit() {
    let peak = PEAK.replace(", every: 50ms", "");
    let mut rig =
        Rig::new(&peak.replace("function: max, window: 1h", "function: last").replace("below: 50", "below: 0"));
    assert_eq!(repeat(&mut rig, 70, "m 99"), ["alert hot: fire"]);
    assert_eq!(rig.reload(&peak), "");
    assert_eq!(repeat(&mut rig, 58, "m 1"), [""; 0]);
    assert_has(&repeat(&mut rig, 4, "m 1").concat(), &["target t: reduce 20 → 19", "alert hot: resolve"]);
}

#[test]
fn a_counter_whose_scrape_failed_is_partial_until_its_window_has_refilled() {
    let mut rig = Rig::new(&format!(
        "sources: {{s: {{scrape: 'http://a/'}}}}\n{TARGET}\n\
         rules: {{r: {{metric: work, function: increase, window: 10m, aggregate: sum, reduce: {{below: 700}}, target: t}}}}"
    ));
    for minute in 0..45 {
        let page = format!("work {}", minute * 100);
        rig.scrape("a", Some(&*page).filter(|_| !(15..25).contains(&minute)));
        assert_eq!(rig.tick(""), "", "minute {minute}");
    }
    assert_eq!([rig.gauge(VALUE), rig.gauge(PARTIAL)], [Some(900.0), None]);
}

#[test]
fn events_that_a_frozen_host_missed_are_no_lull() {
    let policy = "
metrics: {hits: {kind: event}}
rules: {r: {metric: hits, function: count, window: 2s, every: 50ms, add: {above: 1e9}}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let host = Host::start(&folder, &[]);
    let is_whole = || host.gauge(VALUE).is_some() && host.gauge(PARTIAL).is_none();
    host.push_until("hits 1", "the window is full", is_whole);
    let before = trimtab::host::now();
    host.process.signal("STOP");
    std::thread::sleep(std::time::Duration::from_secs(2));
    host.process.signal("CONT");
    host.push_until("hits 1", "the window has refilled", || {
        trimtab::host::now() - before > trimtab::time::Duration::seconds(5) && is_whole()
    });
    let woken = (before + trimtab::time::Duration::millis(3_000)).timestamp().to_string();
    assert_has(&host.ask(&["explain", "r", "--at", &woken]).success(), &["partial", "the host stood still"]);
}

/// Two pages whose sum is busy because of the first.
fn summed_pages() -> (Server, Server, Folder) {
    let (busy, calm) = (Server::start("m 900\n"), Server::start("m 5\n"));
    let policy = format!(
        "sources: {{s: {{scrape: ['http://{}/', 'http://{}/'], every: 50ms, timeout: 1m}}}}\n{TARGET}\n\
         rules: {{r: {{metric: m, aggregate: sum, every: 50ms, max_age: 1s, forget_after: 1s, reduce: {{below: 10}}, target: t}}}}",
        busy.address, calm.address
    );
    (busy, calm, Folder::with(&[("policies/p.yaml", &policy)]))
}

#[test]
fn a_page_that_fails_or_is_blank_is_never_forgotten() {
    let (busy, _calm, folder) = summed_pages();
    let host = Host::start(&folder, &[]);
    for status in [503, 200] {
        host.wait_for(VALUE, 905.0);
        busy.answer(status, "");
        host.wait_for(VALUE, 5.0);
        host.wait_ticks(50);
        assert_has(&host.ask(&["status"]).stdout, &["partial", &busy.address]);
        busy.answer(200, "m 900\n");
    }
    assert_no_good_news(&host);
    busy.answer(200, "other 1\n");
    until("it reduces once the series has ended", || host.gauge(DESIRED).unwrap() < 20.0);
}

#[test]
fn a_page_that_is_down_during_a_restart_is_missed() {
    let (busy, _calm, folder) = summed_pages();
    Host::start(&folder, &[]).wait_for(VALUE, 905.0);
    busy.answer(503, "");
    let host = Host::start(&folder, &[]);
    host.wait_for(VALUE, 5.0);
    host.wait_ticks(50);
    assert_no_good_news(&host);
}

/// A server that gives every query this answer: with one series or none, and more keys.
fn answer(server: &Server, value: Option<u32>, mut more: serde_json::Value) {
    let result = Vec::from_iter(value.map(|value| json!({"metric": {}, "value": [1, value.to_string()]})));
    more["status"] = json!("success");
    more["data"] = json!({"resultType": "vector", "result": result});
    server.answer(200, &more.to_string());
}

#[test]
fn a_partial_or_empty_answer_reduces_nothing_and_a_mere_note_blinds_nothing() {
    let server = Server::start("");
    answer(&server, Some(900), json!({"warnings": ["PromQL info: metric might not be a counter"]}));
    let policy = format!(
        "sources: {{prom: {{prometheus: 'http://{}'}}}}\nmetrics: {{m: {{source: prom, query: m, default: 0}}}}\n{TARGET}\n\
         rules: {{r: {{metric: m, every: 50ms, reduce: {{below: 10}}, target: t}}}}",
        server.address
    );
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    let checked = folder.trimtab(&["check"]);
    assert_has(&(checked.stdout + &*checked.stderr), &["its `default` keeps rule `r` from reducing"]);
    let host = Host::start(&folder, &[]);
    host.wait_for(VALUE, 900.0);

    answer(&server, None, json!({}));
    host.wait_for(VALUE, 0.0);
    host.wait_ticks(5);
    assert_has(&host.ask(&["explain", "t"]).success(), &["can mean idle or broken", "states `healthy`"]);
    for marked in [json!({"isPartial": true}), json!({"warnings": ["store 2 timed out"]})] {
        answer(&server, Some(900), json!({}));
        host.wait_for(VALUE, 900.0);
        answer(&server, Some(5), marked);
        host.wait_for(r#"trimtab_rule_unknown{rule="r"}"#, 1.0);
        host.wait_ticks(5);
    }
    assert_no_good_news(&host);
}

/// A sample of this tick that is stamped some minutes ago.
fn late(rig: &Rig, sample: &str, minutes: f64) -> String {
    format!("{sample} {}", ((rig.now.seconds() - minutes * 60.0) * 1e3) as i64)
}

#[test]
fn samples_from_before_an_add_bring_no_second_one() {
    let mut rig = Rig::new(&format!("rules: {{r: {{metric: m, add: {{above: 50}}, target: t}}}}\n{TARGET}"));
    repeat(&mut rig, 10, "");
    let mut decisions = Vec::new();
    // The add relieves the load at once, which shows four minutes later.
    for value in [90, 90, 90, 90, 90, 10, 10, 10] {
        decisions.push(rig.tick(&late(&rig, &format!("m {value}"), 3.5)));
    }
    assert_eq!(decisions.concat(), "target t: add 20 → 21");
}

#[test]
fn events_that_come_later_than_their_window_are_no_lull() {
    let mut rig = Rig::new(&format!(
        "metrics: {{hits: {{kind: event}}}}\n{TARGET}\n\
         rules: {{r: {{metric: hits, function: count, window: 2m, reduce: {{below: 1}}, target: t}}}}"
    ));
    repeat(&mut rig, 10, "");
    for _ in 0..20 {
        assert_eq!(rig.tick(&late(&rig, "hits 1", 4.0)), "");
    }
    assert_eq!([rig.gauge(VALUE), rig.gauge(PARTIAL)], [Some(0.0), Some(1.0)]);
}

#[test]
fn work_counts_whichever_of_its_events_comes_first() {
    let policy = "
shares: {teams: {provider: p, groups: {a: {min: 50}, b: {min: 50}}}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let host = Host::start(&folder, &[]);
    let ago = |seconds| trimtab::host::now() - trimtab::time::Duration::seconds(seconds);
    let (started, done) = (ago(100), ago(10));
    for (job, group, order) in
        [("1", "a", [("running", started), ("done", done)]), ("2", "b", [("done", done), ("running", started)])]
    {
        for (state, time) in order {
            let event = json!({"provider": "p", "job": job, "labels": {"group": group}, "state": state, "time": time});
            let (status, body) = host.post("/api/v1/events", event.to_string());
            assert_eq!(status, 200, "{body}");
        }
    }
    for group in ["a", "b"] {
        host.wait_for(&format!("trimtab_share_actual_ratio{{share=\"teams\",group=\"{group}\"}}"), 0.5);
    }
}

#[test]
fn a_machine_that_dies_during_a_restart_is_absent() {
    let folder = Folder::with(&[("policies/p.yaml", "alerts: {dead: {absent: beat, within: 2s, every: 50ms}}")]);
    let mut host = Host::start(&folder, &[]);
    let firing = |name: &str| format!("trimtab_alert_firing{{alert=\"dead\",host=\"{name}\"}}");
    host.push_until("beat{host=\"a\"} 1\nbeat{host=\"b\"} 1", "both are known", || {
        host.gauge(&firing("b")) == Some(0.0)
    });
    host.process.signal("TERM");
    host.process.wait();

    let host = Host::start(&folder, &[]);
    host.push_until("beat{host=\"a\"} 1", "b is missed", || host.gauge(&firing("b")) == Some(1.0));
}

#[test]
fn check_warns_of_a_guessed_start_that_receivers_would_follow() {
    let policy = "
rules: {r: {metric: cpu, add: {above: 80}, target: t}}
targets: {t: {min: 1, max: 9, notify: [hook]}}
receivers: {hook: {webhook: 'http://127.0.0.1:1/'}}";
    let warns = |policy: &str| {
        let checked = Folder::with(&[("policies/p.yaml", policy)]).trimtab(&["check"]);
        (checked.stdout + &*checked.stderr).contains("nothing says how large `t` is")
    };
    assert!(warns(policy));
    for (from, to) in [("80", "capacity * 8"), ("min: 1", "min: 1, current: n"), (", notify: [hook]", "")] {
        assert!(!warns(&policy.replace(from, to)), "{to}");
    }
}
