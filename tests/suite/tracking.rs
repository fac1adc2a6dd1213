//! Rules that track an `average` or `each`, and a target's `max_step`, in simulated time.

use crate::engine::{Rig, try_compile};
use crate::memory::MemoryHost;
use crate::support::assert_has;

const DESIRED: &str = r#"trimtab_target_desired{target="web"}"#;

fn policy(track: &str, target: &str) -> String {
    format!(
        "rules: {{r: {{metric: m, track: {{{track}}}, target: web}}}}\ntargets: {{web: {{min: 0, max: 1000, {target}}}}}"
    )
}

/// The capacity after each of these values, which are a minute apart. `_` is none.
fn course(policy: &str, values: &str) -> Vec<u32> {
    let mut rig = Rig::new(policy);
    let tick = |value| {
        rig.tick(&if value == "_" { String::new() } else { format!("m {value}") });
        rig.gauge(DESIRED).unwrap() as u32
    };
    values.split(' ').map(tick).collect()
}

/// The numbers are those of `replica_calculator_test.go` in Kubernetes, whose tests have these names.
#[test]
fn it_decides_as_the_tests_of_the_hpa_expect() {
    for (name, (replicas, ready), track, value, expected) in [
        ("ScaleUp", (3, 3), "average: 30", 50.0, 5),
        ("ScaleUpUnreadyLessScale", (3, 2), "average: 30", 60.0, 4),
        ("ScaleUpUnreadyNoScale", (3, 1), "average: 30", 40.0, 3),
        ("ScaleUpIgnoresFailedPods", (2, 2), "average: 30", 60.0, 4),
        ("ScaleUpCM", (3, 3), "average: 15000", 20000.0, 4),
        ("ScaleUpCMUnreadyHotCpuNoLessScale", (3, 3), "average: 15000", 30000.0, 6),
        ("ScaleUpCMUnreadyHotCpuScaleWouldScaleDown", (3, 3), "average: 15000", 31666.0, 7),
        ("ScaleUpCMPerPodObject", (3, 3), "each: 5000", 20000.0, 4),
        ("ScaleUpCMObjectIgnoresUnreadyPods", (3, 1), "average: 10000", 50000.0, 5),
        ("ScaleUpCMExternal", (1, 1), "average: 4400", 8600.0, 2),
        ("ScaleUpPerPodCMExternal", (3, 3), "each: 2150", 8600.0, 4),
        ("ScaleDown", (5, 5), "average: 50", 28.0, 3),
        ("ScaleDownCM", (5, 5), "average: 20000", 12000.0, 3),
        ("ScaleDownPerPodCMObject", (5, 5), "each: 2000", 6000.0, 3),
        ("ScaleDownCMExternal", (5, 5), "average: 14334", 8600.0, 3),
        ("ScaleDownPerPodCMExternal", (5, 5), "each: 2867", 8600.0, 3),
        ("ScaleDownIncludeUnreadyPods", (5, 3), "average: 50", 30.0, 2),
        ("ScaleDownExcludeUnscheduledPods", (5, 1), "average: 50", 10.0, 1),
        ("Tolerance", (3, 3), "average: 100", 102.0, 3),
        ("ToleranceCM", (3, 3), "average: 20000", 20666.0, 3),
        ("TolerancePerPodCMObject", (4, 4), "each: 5000", 20166.0, 4),
        ("ToleranceCMExternal", (3, 3), "average: 8888", 8600.0, 3),
        ("TolerancePerPodCMExternal", (3, 3), "each: 2900", 8600.0, 3),
        ("SuperfluousMetrics", (4, 4), "average: 100", 587.0, 24),
    ] {
        let mut rig = Rig::new(&policy(&format!("{track}, hold: 0s"), "current: ready, settle: 1h"));
        rig.tick(&format!("ready {replicas}"));
        rig.tick(&format!("ready {ready}\nm {value}"));
        assert_eq!(rig.gauge(DESIRED), Some(expected.into()), "{name}");
    }
}

#[test]
fn the_edge_of_the_tolerance_is_within_it() {
    let each = |value| course(&policy("each: 0.1, hold: 0s", "initial: 30"), value)[0];
    assert_eq!(["3.3", "3.31", "2.7", "2.69"].map(each), [30, 34, 30, 27]);
    assert_eq!(course(&policy("each: 1, tolerance: 0%", "initial: 30"), "30.01"), [31]);
}

#[test]
fn it_reduces_only_to_the_highest_need_within_the_hold() {
    let policy = policy("each: 10", "initial: 2");
    assert_eq!(course(&policy, "100 70 20 50 20 20 20 20 20 0"), [10, 10, 10, 10, 10, 7, 5, 5, 2, 2]);
}

#[test]
fn the_hold_starts_with_the_first_tick_and_again_where_data_was_missing() {
    let policy = policy("each: 10, hold: 2m", "initial: 9").replace("metric: m", "metric: m, max_age: 1m");
    assert_eq!(course(&policy, "10 10 10"), [9, 9, 1]);
    assert_eq!(course(&policy, "10 _ _ _ 10 10"), [9, 9, 9, 9, 9, 1]);
    assert_eq!(course(&policy, "10 -1 -1 -1 10 10"), [9, 9, 9, 9, 9, 1]);
}

#[test]
fn it_comes_down_to_zero_and_rises_from_there() {
    assert_eq!(course(&policy("each: 25, hold: 0s", "initial: 1"), "0 0 1 260"), [0, 0, 1, 11]);
    assert_eq!(course(&policy("average: 0.5, hold: 0s", "initial: 1"), "0 0 1"), [0, 0, 2]);
}

#[test]
fn a_partial_value_adds_and_does_not_reduce() {
    let policy = policy("each: 10, hold: 0s", "initial: 5").replace("metric: m", "metric: m, aggregate: sum");
    let mut rig = Rig::new(&policy);
    for _ in 0..2 {
        rig.tick("m{pod=\"a\"} 25\nm{pod=\"b\"} 25");
    }
    assert_eq!(rig.tick("m{pod=\"a\"} 5\nm{pod=\"b\"} NaN"), "");
    assert_eq!(rig.tick("m{pod=\"a\"} 80\nm{pod=\"b\"} NaN"), "target web: add 5 → 8");
}

#[test]
fn an_average_does_not_add_twice_for_one_load() {
    let starting = policy("average: 0.5", "initial: 4, startup: 3m");
    assert_eq!(course(&starting, "1 1 1 1 0.5 0.5 1"), [8, 8, 8, 8, 8, 8, 16]);
    assert_eq!(course(&policy("average: 0.5", "initial: 4, startup: 0s"), "1 _ _ 1"), [8, 8, 8, 16]);
    assert_eq!(course(&policy("average: 0.5", "initial: 4"), "1 1 1 0.5 1"), [8, 8, 8, 8, 16]);
}

#[test]
fn a_shadow_takes_an_average_for_that_of_the_real_units() {
    let mut rig = Rig::new(&policy("average: 0.5, hold: 0s", "current: ready, mode: shadow"));
    let decisions = ["1", "1", "1", "0.5"].map(|value| rig.tick(&format!("ready 4\nm {value}")));
    assert_eq!(
        decisions.map(|text| text.replace(" (shadow)", "")),
        ["target web: add 4 → 8", "", "", "target web: reduce 8 → 4"]
    );
}

#[test]
fn a_shadow_does_not_count_real_units_that_are_starting() {
    let policy = policy("average: 0.5", "kubernetes: {deployment: web}, mode: shadow");
    let mut host = MemoryHost::start(&policy.replace("metric: m", "metric: m, every: 1s"));
    for replicas in [4, 4, 4, 8, 8, 8, 8] {
        host.observe("web", "", host.workload_of("web"), replicas);
        host.tick("m 1");
    }
    assert_eq!(host.gauge(r#"trimtab_rule_needed{rule="r"}"#), Some(8.0));
}

#[test]
fn a_shadow_is_not_left_switched_off_by_an_autoscaler_that_reaches_zero_first() {
    let policy = policy("each: 1, hold: 0s", "kubernetes: {deployment: web}, mode: shadow");
    let mut host =
        MemoryHost::start(&policy.replace("metric: m", "metric: m, every: 1s").replace("min: 0", "min: low"));
    for (replicas, samples) in [(1, "m 0\nlow 1"), (0, "m 0\nlow 1"), (0, "m 0\nlow 0"), (0, "m 5\nlow 0")] {
        host.observe("web", "", host.workload_of("web"), replicas);
        host.tick(samples);
    }
    assert_eq!(host.gauge(r#"trimtab_target_proposed{target="web"}"#), Some(5.0));
}

/// As in the HPA's test `ScaleUpCMExternalMultipleValues`.
#[test]
fn each_is_of_the_sum_of_the_series_of_a_capacity() {
    let samples = "m{zone=\"a\",pod=\"1\"} 30\nm{zone=\"a\",pod=\"2\"} 40\nm{zone=\"b\",pod=\"3\"} 20";
    let desired = |policy: &str, labels: &str| {
        let mut rig = Rig::new(policy);
        rig.tick(samples);
        rig.gauge(&format!("trimtab_target_desired{{target=\"web\"{labels}}}"))
    };
    assert_eq!(desired(&policy("each: 10", "initial: 1"), ""), Some(9.0));
    assert_eq!(desired(&policy("each: 10", "initial: 1, by: [zone]"), ",zone=\"a\""), Some(7.0));
    let stated = policy("each: 10", "initial: 1").replace("metric: m", "metric: m, aggregate: max");
    assert_eq!(desired(&stated, ""), Some(4.0));
}

#[test]
fn a_rule_must_keep_the_labels_of_its_target() {
    let policy = policy("average: 1", "initial: 1, by: [zone]");
    let error = try_compile(&policy.replace("metric: m", "metric: m, aggregate: average")).unwrap_err().to_string();
    assert_has(&error, &["this drops the label `zone`", "add `by: [zone]`"]);
    let mut host = MemoryHost::start(&policy.replace("metric: m", "metric: m, every: 1s"));
    host.tick("m 5");
    assert_eq!(host.gauge(r#"trimtab_rule_unknown{rule="r"}"#), Some(1.0));
}

#[test]
fn a_service_goal_does_not_reduce_on_its_first_samples() {
    assert_eq!(course(&policy("each: 10, serve: 99%", "initial: 50"), "5 5 5 5 5 5"), [50, 50, 50, 50, 50, 1]);
}

#[test]
fn a_negative_series_does_not_lower_the_others() {
    let mut rig = Rig::new(&policy("each: 10, hold: 0s", "initial: 5"));
    for _ in 0..2 {
        rig.tick("m{pod=\"a\"} 45\nm{pod=\"b\"} 5");
    }
    assert_eq!(rig.tick("m{pod=\"a\"} -1\nm{pod=\"b\"} 5"), "");
    assert_eq!(rig.gauge(r#"trimtab_rule_partial{rule="r"}"#), Some(1.0));
}

#[test]
fn an_average_goes_by_the_units_last_seen_while_current_is_unknown() {
    let mut rig = Rig::new(&policy("average: 0.5", "current: ready"));
    rig.tick("ready 4\nm 0.5");
    for _ in 0..4 {
        rig.tick("ready NaN\nm 1");
    }
    assert_eq!(rig.gauge(DESIRED), Some(8.0));
}

#[test]
fn units_that_fail_do_not_make_a_busy_target_reduce() {
    for mode in ["active", "shadow"] {
        let mut rig = Rig::new(&policy("average: 0.7, hold: 0s", &format!("current: ready, mode: {mode}")));
        rig.tick("ready 20\nm 0.7");
        assert_eq!(rig.tick("ready 4\nm 1"), "", "{mode}");
    }
}

#[test]
fn the_hold_covers_what_another_rule_has_added() {
    let policy = "
rules:
  queue: {metric: jobs, track: {each: 25, hold: 3m}, target: web}
  brake: {metric: m, add: {above: 1, step: 10}, target: web}
metrics: {jobs: {expr: 250}}
targets: {web: {min: 1, max: 99, initial: 10}}";
    assert_eq!(course(policy, "0 0 0 0 2 0 0 0"), [10, 10, 10, 10, 20, 20, 20, 10]);
}

#[test]
fn of_several_rules_the_highest_need_counts() {
    let mut rig = Rig::new(
        "
rules:
  cpu:   {metric: cpu, track: {average: 0.5, hold: 0s}, target: web}
  queue: {metric: jobs, track: {each: 10, hold: 0s}, target: web}
  brake: {metric: errors, add: {above: 5}, target: web}
targets: {web: {min: 1, max: 99, initial: 10}}",
    );
    assert_eq!(rig.tick("cpu 0.1\njobs 60\nerrors 0"), "target web: reduce 10 → 6");
    assert_eq!(rig.tick("cpu 1\njobs 80\nerrors 0"), "target web: add 6 → 12");
    assert_eq!(rig.tick("cpu 0.1\njobs 10\nerrors 9"), "target web: add 12 → 13");
}

#[test]
fn max_step_counts_all_changes_within_its_period() {
    let limited = |max_step: &str, initial: u32, values: &str| {
        course(&policy("each: 1, hold: 0s", &format!("initial: {initial}, max_step: {{{max_step}}}")), values)
    };
    assert_eq!(limited("add: 100%", 0, "9 9 9 9 9"), [1, 2, 4, 8, 9]);
    assert_eq!(limited("add: [100%, 4], per: 2m", 1, "99 99 99 99 99"), [5, 5, 10, 10, 20]);
    assert_eq!(limited("add: 4, per: 3m", 1, "3 9 9 9 9"), [3, 5, 5, 7, 9]);
    assert_eq!(limited("reduce: 10%", 25, "1 1 1 50"), [22, 19, 17, 50]);
    assert_eq!(limited("reduce: 50%, per: 5m", 2, "20 1 1"), [20, 10, 10]);
    assert_eq!(limited("reduce: 0", 5, "1 1"), [5, 5]);
}

#[test]
fn max_step_holds_back_thresholds_too_but_not_a_limit() {
    let policy = "
rules: {r: {metric: m, add: {above: 5, step: 10}, target: web}}
targets: {web: {min: 'if m > 50 { 40 } else { 1 }', max: 99, initial: 1, max_step: {add: 2}}}";
    assert_eq!(course(policy, "9 9 99"), [3, 5, 40]);
}

#[test]
fn what_is_starting_and_what_max_step_has_used_survive_a_restart() {
    for (policy, expected) in [
        (policy("average: 0.5", "initial: 4, startup: 5m"), 8.0),
        (policy("each: 0.01", "initial: 4, max_step: {add: 3, per: 5m}"), 7.0),
    ] {
        let policy = policy.replace("metric: m", "metric: m, every: 1s");
        let mut host = MemoryHost::start(&policy);
        host.tick("m 1");
        host.restart(&policy);
        for _ in 0..3 {
            host.tick("m 1");
        }
        assert_eq!(host.gauge(DESIRED), Some(expected));
    }
}

#[test]
fn a_decision_gives_its_arithmetic() {
    let mut rig = Rig::new(&format!(
        "parameters: {{Jobs: 25}}\n{}",
        policy("each: Jobs, hold: 2m", "initial: 2, max_step: {add: 100%}")
    ));
    let mut reason = |samples| rig.decide(samples).iter().map(|decision| decision.reason.clone()).collect::<String>();
    assert_eq!(
        reason("m 260"),
        "r is due (260 / 25 [Jobs] = 10.4, so it needs 11); a step of 9 would pass its max_step of 100% in 1m"
    );
    assert_eq!(reason("m 75"), "");
    assert_eq!(
        reason("m 10"),
        "r is due (10 / 25 [Jobs] = 0.4, so it needs 1; its hold of 2m keeps 3 until 1970-01-01T00:04:00Z)"
    );
}

#[test]
fn a_goal_that_cannot_work_is_refused_with_its_cause() {
    for (track, message) in [
        ("each: 0", "must be above 0"),
        ("average: 70%", "0.7 for a ratio, 70 for a percentage"),
        ("average: 500m", "in the metric's own unit"),
        ("each: 1, average: 1", "does not go with"),
        ("serve: 99%", "needs one of `average`, `each`"),
        ("average: 1, serve: 99%", "goes with `each`"),
        ("each: 1, serve: 99.5", "a percentage needs its sign: `99.5%`"),
        ("each: 1, serve: 100%", "from 50% to 99.99%"),
        ("each: 1, serve: 99%, hold: 1m", "does not go with `serve`"),
        ("each: 1, tolerance: 100%", "would never reduce"),
    ] {
        assert_has(&try_compile(&policy(track, "initial: 1")).unwrap_err().to_string(), &[message]);
    }
    let error = |policy: &str| try_compile(policy).unwrap_err().to_string();
    assert_has(&error("rules: {r: {metric: m, track: {each: 1}}}"), &["needs a `target`"]);
    assert_has(&error(&policy("each: 1", "max_step: {add: 1.5}")), &["a whole number of units, or a percentage"]);
    assert_has(&error(&policy("each: 1", "max_step: {add: []}")), &["is an empty list"]);
    assert!(try_compile(&policy("each: 1, serve: 0.9999", "initial: 1")).is_ok());
}

#[test]
fn constraints_bind_a_rule_that_tracks() {
    let with = |constraint: &str| {
        try_compile(&format!("constraints: {{c: {{{constraint}}}}}\n{}", policy("each: 5, serve: 0.995", "initial: 1")))
    };
    assert!(with("check: rule.track.serve == 99.5 && rule.track.each == 5").is_ok());
    assert!(with("check: rule.track.serve < 99").is_err());
    assert_has(
        &with("metrics: [m], operators: [above]").unwrap_err().to_string(),
        &["operator `below`, as `track` does"],
    );
}
