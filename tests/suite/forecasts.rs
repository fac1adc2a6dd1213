//! What a rule with `serve` learns, and what that outlasts, in simulated time.

use trimtab::node::format::records::Space;
use trimtab::node::{Candidacy, Lease};
use trimtab::time::Duration;

use crate::engine::{Rig, compile};
use crate::memory::{MemoryHost, Records};
use crate::support::{Folder, assert_has};

const POLICY: &str = "
rules: {load: {metric: m, aggregate: sum, track: {each: 10, serve: 99%}, target: web}}
targets: {web: {min: 1, max: 999, initial: 20, startup: 5m}}";
const NEEDED: &str = r#"trimtab_rule_needed{rule="load"}"#;
const HEADROOM: &str = r#"trimtab_rule_headroom{rule="load"}"#;
/// Long enough to stop being cautious.
const MINUTES: u32 = 600;

/// About 1000, with a ripple.
fn demand(minute: u32) -> String {
    format!("m {}", 990 + minute * 7 % 20)
}

fn minute(host: &mut MemoryHost, samples: &str) {
    host.tick(samples);
    host.pass(Duration::seconds(59));
}

fn learn(host: &mut MemoryHost, minutes: u32) {
    for count in 0..minutes {
        minute(host, &demand(count));
    }
}

fn learnt(candidacy: Option<Candidacy>) -> MemoryHost {
    let mut host = MemoryHost::start_as(candidacy, POLICY);
    learn(&mut host, MINUTES);
    host
}

/// Whether the rule has the small headroom of one that knows its demand.
fn is_confident(host: &mut MemoryHost, rule: &str) -> bool {
    learn(host, 3);
    host.gauge(&HEADROOM.replace("load", rule)).unwrap() < 60.0
}

fn stored(host: &MemoryHost) -> usize {
    host.records.keys().filter(|(space, _)| *space == Space::Forecast).count()
}

#[test]
fn it_is_cautious_at_first_and_then_close_to_a_steady_demand() {
    assert!(!is_confident(&mut MemoryHost::start(POLICY), "load"));
    let mut host = learnt(None);
    assert!(is_confident(&mut host, "load"));
    assert!((99.0..=106.0).contains(&host.gauge(NEEDED).unwrap()));
}

#[test]
fn a_surge_is_answered_on_its_first_tick_also_where_the_data_is_partial() {
    let mut host = learnt(None);
    minute(&mut host, "m 5000\nm{pod=\"b\"} NaN");
    assert_eq!(host.gauge(r#"trimtab_rule_partial{rule="load"}"#), Some(1.0));
    assert!(host.gauge(r#"trimtab_target_desired{target="web"}"#) >= Some(500.0));
}

#[test]
fn the_first_sample_after_a_gap_does_not_reduce() {
    let mut host = learnt(None);
    let before = host.gauge(r#"trimtab_target_desired{target="web"}"#);
    host.pass(Duration::minutes(30));
    minute(&mut host, "m 0");
    assert_eq!(host.gauge(r#"trimtab_target_desired{target="web"}"#), before);
}

#[test]
fn partial_data_teaches_it_nothing() {
    let after = |value: u32| {
        let mut rig = Rig::new(POLICY);
        for minute in 0..200 {
            let is_partial = (100..150).contains(&minute);
            let pods = if is_partial { [value.to_string(), "NaN".into()] } else { ["500".into(), "500".into()] };
            rig.tick(&format!("m{{pod=\"a\"}} {}\nm{{pod=\"b\"}} {}", pods[0], pods[1]));
        }
        [rig.gauge(HEADROOM).unwrap(), rig.gauge(r#"trimtab_rule_forecast{rule="load"}"#).unwrap()]
    };
    assert_eq!(after(1), after(9000));
}

#[test]
fn what_it_has_learnt_outlasts_a_crash() {
    let mut host = learnt(None);
    host.restart(POLICY);
    assert!(is_confident(&mut host, "load"));
    assert!(host.records.values().all(|record| record.len() < 10_000));
}

#[test]
fn it_goes_on_learning_after_the_clock_is_set_back() {
    let mut host = learnt(None);
    host.set_clock(host.node.now() - Duration::hours(5));
    assert!(is_confident(&mut host, "load"));
    for _ in 0..90 {
        minute(&mut host, "m 100");
    }
    assert!(host.gauge(NEEDED) < Some(30.0));
}

#[test]
fn it_outlasts_a_clock_that_is_set_far_ahead() {
    let mut host = learnt(None);
    host.set_clock(host.node.now() + Duration::hours(100 * 24));
    assert!(is_confident(&mut host, "load"));
}

/// A forecast is stored under it.
#[test]
fn the_fingerprint_of_a_demand_stays_the_same() {
    let policy = POLICY.replace("metric: m", "metric: 'm{a=\"b\"}', function: rate");
    insta::assert_snapshot!(compile(&policy).rules[0].demand, @"79c630203bb43de9");
}

#[test]
fn a_damaged_forecast_is_learnt_again() {
    let mut host = learnt(None);
    for (_, record) in host.records.iter_mut().filter(|((space, _), _)| *space == Space::Forecast) {
        record.truncate(40);
    }
    host.restart(POLICY);
    assert!(!is_confident(&mut host, "load"));
}

#[test]
fn it_outlasts_every_edit_but_one_to_what_the_rule_reads() {
    let records = learnt(None);
    for (from, to, rule, is_kept) in [
        ("99%", "99.5%", "load", true),
        ("each: 10", "each: 20", "load", true),
        ("startup: 5m", "startup: 3m", "load", true),
        ("metric: m", "metric: m, max_age: 9m", "load", true),
        ("metric: m", "metric: m, stream: other", "load", true),
        ("web", "site", "load", true),
        ("load", "demand", "demand", true),
        ("sum", "max", "load", false),
    ] {
        let mut host = MemoryHost::resume(records.node.now(), records.records.clone(), None, POLICY);
        host.reload(&POLICY.replace(from, to));
        assert_eq!(is_confident(&mut host, rule), is_kept, "{to}");
        host.restart(&POLICY.replace(from, to));
        assert_eq!(is_confident(&mut host, rule), is_kept, "{to}, after a restart");
    }
}

#[test]
fn a_rule_that_is_removed_finds_its_forecast_again_for_a_while() {
    const WITHOUT: &str = "targets: {web: {min: 1, max: 999}}";
    let mut host = learnt(None);
    host.reload(WITHOUT);
    learn(&mut host, 30);
    host.reload(POLICY);
    assert!(is_confident(&mut host, "load"));

    host.reload(WITHOUT);
    assert_eq!(stored(&host), 1);
    learn(&mut host, MINUTES + 10);
    assert_eq!(stored(&host), 0);
}

#[test]
fn a_new_replica_takes_over_what_the_leader_has_learnt() {
    let candidacy = |identity: &str| Some(Candidacy { identity: identity.into(), duration: Duration::seconds(6) });
    let (mut leader, mut lease) = (learnt(candidacy("a")), Lease::default());
    leader.use_lease(&mut lease);
    let mut successor = MemoryHost::resume(leader.node.now(), Records::new(), candidacy("b"), POLICY);
    for _ in 0..10 {
        successor.tick("");
        successor.use_lease(&mut lease);
    }
    assert!(successor.node.may_act());
    assert!(is_confident(&mut successor, "load"));
}

/// Two days of minutes with a ripple and a daily wave.
fn history() -> Folder {
    let wave = |minute: u32| (f64::from(minute) / 1440.0 * std::f64::consts::TAU).sin() * 400.0;
    let row = |minute: u32| {
        format!("{},{}\n", 1_767_571_200 + minute * 60, 990.0 + f64::from(minute * 7 % 20) + wave(minute))
    };
    Folder::with(&[("p.yaml", POLICY), ("d.csv", &format!("time,m\n{}", (0..2880).map(row).collect::<String>()))])
}

#[test]
fn a_replay_learns_from_what_lies_before_its_first_tick() {
    let folder = history();
    let end = |from: &str| {
        folder.trimtab(&["replay", "p.yaml", "--data", "d.csv", "--from", from, "--gauges", "page"]).success();
        crate::support::gauge(&folder.read("page"), HEADROOM).unwrap()
    };
    assert_eq!(end("2026-01-06 23:50"), end("2026-01-05 00:00"));
}

#[test]
fn its_decisions_give_the_forecast_and_its_plot_shows_it() {
    let folder = history();
    let summary = folder.trimtab(&["replay", "p.yaml", "--data", "d.csv", "--report", "r.html"]).success();
    assert_has(&summary, &["load is due (at a demand of ", ", (forecast ", " + headroom ", ") / 10 ≈ "]);
    assert_has(&folder.read("r.html"), &["</i>forecast</span>"]);
}
