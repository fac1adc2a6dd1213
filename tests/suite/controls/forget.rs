//! `forget`.

use trimtab::control::Verb;
use trimtab::policy::Kind;
use trimtab::time::Duration;

use super::{Pair, ticks};
use crate::memory::MemoryHost;

const HOOK: &str = "receivers: {hook: {webhook: 'http://127.0.0.1:1'}}";
const BOTH: &str = "load{pod=\"a\"} 50\nload{pod=\"b\"} 50\n";
const ONLY_A: &str = "load{pod=\"a\"} 5\n";

fn scaling() -> String {
    format!(
        "rules: {{r: {{metric: load, aggregate: sum, max_age: 5s, every: 1s, reduce: {{below: 20}}, target: t}}}}\n\
         targets: {{t: {{min: 2, max: 5, initial: 3, notify: [hook]}}}}\n{HOOK}"
    )
}

fn with_b_silent(policy: &str) -> MemoryHost {
    let mut host = MemoryHost::start(policy);
    ticks(&mut host, BOTH, 4);
    host.sent();
    ticks(&mut host, ONLY_A, 10);
    host
}

#[test]
fn a_silent_series_stops_holding_a_reduce_by_whichever_name_and_stays_forgotten_after_a_crash() {
    for (kind, name) in [(Some(Kind::Target), "t"), (Some(Kind::Rule), "r"), (None, "load")] {
        for crashes in [false, true] {
            let mut host = with_b_silent(&scaling());
            assert_eq!(host.sent(), "");
            let decisions = host.forget(kind, name, "pod=b");
            assert_eq!(decisions[0].reason, r#"load{pod="b"} will not return"#);
            if crashes {
                host.restart(&scaling());
            }
            ticks(&mut host, ONLY_A, 3);
            assert_eq!(host.sent(), "hook < target t: reduce 3 → 2", "{name} {crashes}");
        }
    }
}

#[test]
fn a_series_that_reports_is_never_forgotten_and_no_labels_do_not_mean_all() {
    let mut host = with_b_silent(&scaling());
    for labels in ["pod=a", "", "pod=c"] {
        assert_eq!(host.forget(None, "load", labels), []);
    }
    assert_eq!(host.node.logbook().forgettings, []);
}

#[test]
fn a_page_that_waits_for_the_series_ends_with_its_cause_also_after_a_restart() {
    for form in ["when: load > 40", "absent: load, within: 3s"] {
        for restarts in [false, true] {
            let policy = format!("alerts: {{hot: {{{form}, every: 1s, notify: [hook]}}}}\n{HOOK}");
            let mut host = with_b_silent(&policy);
            host.pass(Duration::minutes(6));
            host.tick(ONLY_A);
            if restarts {
                host.restart(&policy);
                ticks(&mut host, ONLY_A, 2);
            }
            host.sent();
            host.forget(Some(Kind::Alert), "hot", "pod=b");
            ticks(&mut host, ONLY_A, 10);
            assert_eq!(host.sent(), r#"hook < alert hot{pod="b"}: resolve (retired)"#, "{form} {restarts}");
            assert_eq!(host.gauge(r#"trimtab_alert_firing{alert="hot",pod="b"}"#), None);
        }
    }
}

#[test]
fn a_tripped_watchdog_lets_go_of_a_queue_that_is_gone() {
    let policy = format!("watchdogs: {{w: {{depth: d, processed: p, capacity: 10, notify: [hook]}}}}\n{HOOK}");
    let mut host = MemoryHost::start(&policy);
    ticks(&mut host, "d{q=\"x\"} 9\np{q=\"x\"} 0\n", 3);
    host.pass(Duration::minutes(6));
    host.forget(Some(Kind::Watchdog), "w", "q=x");
    ticks(&mut host, "", 3);
    assert_eq!(host.sent(), r#"hook < watchdog w{q="x"}: trip; hook < watchdog w{q="x"}: recover (retired)"#);
}

#[test]
fn a_capacity_whose_series_are_gone_leaves_the_page() {
    let mut host = with_b_silent(&scaling().replace("aggregate: sum, ", "").replace("initial", "by: [pod], initial"));
    let desired = r#"trimtab_target_desired{target="t",pod="b"}"#;
    assert_eq!(host.gauge(desired), Some(3.0));
    host.forget(Some(Kind::Target), "t", "pod=b");
    ticks(&mut host, ONLY_A, 3);
    assert_eq!(host.gauge(desired), None);
}

#[test]
fn a_standby_forgets_too_but_not_a_series_that_has_returned_since() {
    let mut pair = Pair::start(&scaling().replace("min: 2", "min: 0, settle: 1s, cooldown: {reduce: 40s}"));
    pair.tick(BOTH, 4);
    pair.tick(ONLY_A, 10);
    pair.leader.forget(None, "load", "pod=b");
    pair.fail_over(ONLY_A);
    pair.tick_standby(ONLY_A, 30);
    assert_eq!(pair.standby.sent(), "hook < target t: reduce 2 → 1");
    pair.tick_standby(BOTH, 4);
    pair.tick_standby(ONLY_A, 60);
    assert_eq!(pair.standby.sent(), "");
}

#[test]
fn just_after_a_restart_nothing_is_known_to_be_missing() {
    let policy = format!("alerts: {{hot: {{when: load > 40, every: 1s, notify: [hook]}}}}\n{HOOK}");
    let mut host = MemoryHost::start(&policy);
    ticks(&mut host, BOTH, 4);
    host.restart(&policy);
    for _ in 0..2 {
        assert_eq!(host.forget(Some(Kind::Alert), "hot", "pod=b"), []);
        host.tick("");
    }
}

#[test]
fn an_alert_that_waits_only_for_the_series_of_resolve_when_can_be_let_go() {
    let alert = "when: load > 40, resolve_when: backlog < 1, every: 1s, notify: [hook]";
    let mut host = MemoryHost::start(&format!("alerts: {{hot: {{{alert}}}}}\n{HOOK}"));
    host.tick("load{pod=\"a\"} 50\n");
    host.tick(ONLY_A);
    host.forget(Some(Kind::Alert), "hot", "pod=a");
    assert_eq!(host.sent(), r#"hook < alert hot{pod="a"}: fire; hook < alert hot{pod="a"}: resolve (retired)"#);
}

#[test]
fn a_capacity_that_was_set_by_mistake_goes_with_its_resize() {
    let workload = "by: [pod], kubernetes: {deployment: 'w-${pod}'}, initial";
    let mut host = MemoryHost::start(&scaling().replace("aggregate: sum, ", "").replace("initial", workload));
    host.are_receivers_away = true;
    host.control(Kind::Target, "t", Verb::Set(7), "pod=typo", Some(3_600));
    ticks(&mut host, ONLY_A, 2);
    let left = |host: &MemoryHost| (host.node.delivery_counts()["target/t"].backlog, host.gauges().contains("typo"));
    assert_eq!(left(&host), (Some(1), true));
    host.forget(Some(Kind::Target), "t", "pod=typo");
    ticks(&mut host, ONLY_A, 2);
    assert_eq!((left(&host), host.gauge(r#"trimtab_target_set{target="t"}"#)), ((Some(0), false), None));
}

#[test]
fn a_series_whose_samples_arrive_late_or_in_batches_is_alive() {
    let policy = "alerts: {hot: {when: load > 40, every: 1s}}";
    let mut late = MemoryHost::start(policy);
    for _ in 0..10 {
        let stamp = (late.node.now() - Duration::minutes(2)).micros() / 1_000;
        late.tick(&format!("load{{pod=\"b\"}} 50 {stamp}\n"));
    }
    assert_eq!(late.forget(None, "load", "pod=b"), []);
    late.pass(Duration::seconds(70));
    assert_ne!(late.forget(None, "load", "pod=b"), []);

    let mut batched = MemoryHost::start(policy);
    ticks(&mut batched, BOTH, 10);
    ticks(&mut batched, ONLY_A, 30);
    assert_eq!(batched.forget(None, "load", "pod=b"), []);
}

#[test]
fn a_series_that_is_forgotten_before_its_max_age_takes_along_what_needs_it() {
    let retired = r#"hook < alert hot{pod="b"}: resolve (retired)"#;
    for (when, sent) in [("load > 40", retired), ("load / n > 4", retired), ("load > 40 || n > 1", "")] {
        let mut host =
            MemoryHost::start(&format!("alerts: {{hot: {{when: {when}, every: 1s, notify: [hook]}}}}\n{HOOK}"));
        ticks(&mut host, "load{pod=\"b\"} 50\nn{pod=\"b\"} 2\n", 10);
        ticks(&mut host, "n{pod=\"b\"} 2\n", 70);
        host.sent();
        assert_ne!(host.forget(Some(Kind::Alert), "hot", "pod=b"), []);
        ticks(&mut host, "n{pod=\"b\"} 2\n", 3);
        assert_eq!(host.sent(), sent, "{when}");
    }

    let policy = scaling().replace("aggregate: sum, max_age: 5s, ", "").replace("initial", "by: [pod], initial");
    let mut host = MemoryHost::start(&policy);
    ticks(&mut host, BOTH, 10);
    ticks(&mut host, ONLY_A, 70);
    host.forget(Some(Kind::Target), "t", "pod=b");
    ticks(&mut host, ONLY_A, 3);
    assert_eq!(host.gauge(r#"trimtab_target_desired{target="t",pod="b"}"#), None);
}

#[test]
fn without_its_last_series_an_absent_alert_waits_again_before_it_fires() {
    let alert = "absent: load, within: 10s, every: 1s, notify: [hook]";
    let mut host = MemoryHost::start(&format!("alerts: {{gone: {{{alert}}}}}\n{HOOK}"));
    ticks(&mut host, ONLY_A, 3);
    ticks(&mut host, "", 12);
    host.sent();
    host.forget(Some(Kind::Alert), "gone", "pod=a");
    ticks(&mut host, "", 9);
    assert_eq!(host.sent(), r#"hook < alert gone{pod="a"}: resolve (retired)"#);
    ticks(&mut host, "", 2);
    assert_eq!(host.sent(), "hook < alert gone: fire");
}
