//! Replays and tests under a target's `model`. The figures are worked out by hand, or by the plainest formula.

use std::sync::Arc;

use serde_json::{Value, json};
use trimtab::diagnostic::{Report, SourceFile};
use trimtab::formats::records::Record;
use trimtab::metrics::{Labels, Observation, Sample};
use trimtab::offline::{Meters, Range, Recording, Replay, ReplayOptions};
use trimtab::policy::PolicySet;
use trimtab::time::{Duration, Time};

use crate::support::{Folder, Host, Outcome, Server, assert_has, shipped, until};

const CPU_RULE: &str = "rules: {cpu: {metric: cpu, add: {above: 0.7}, reduce: {below: 0.3}, target: web}}\n";
const OPEN: &str = "targets: {web: {min: 1, max: 20, initial: 2, startup: 1m}}\n";
const MODELLED: &str =
    "targets: {web: {min: 1, max: 20, initial: 2, startup: 1m, model: {demand: rps, each: 10, utilization: cpu}}}\n";

/// A row a minute, with `_` for no value.
fn csv(columns: &[(&str, &str)]) -> String {
    let names: Vec<&str> = columns.iter().map(|&(name, _)| name).collect();
    let mut text = format!("time,{}\n", names.join(","));
    for row in 0..columns[0].1.split(' ').count() {
        let cells: Vec<&str> = columns.iter().map(|(_, values)| values.split(' ').nth(row).unwrap_or("_")).collect();
        text += &format!("{},{}\n", row * 60, cells.join(",").replace('_', ""));
    }
    text
}

fn folder(policy: &str, columns: &[(&str, &str)]) -> Folder {
    Folder::with(&[("policies/p.yaml", policy), ("d.csv", &csv(columns))])
}

fn replay(folder: &Folder, more: &[&str]) -> Outcome {
    folder.trimtab(&[&["replay", "--data", "d.csv"], more].concat())
}

/// The CPU is as it was recorded at some other capacity.
fn surge(policy: &str) -> Folder {
    folder(policy, &[("rps", "10 30 30 30 30 30 30"), ("cpu", "0.9 0.9 0.9 0.9 0.9 0.9 0.9")])
}

#[test]
fn unserved_work_is_lost_until_the_new_units_have_started() {
    // At minutes 1 to 6, 2 3 4 5 6 6 are paid for and 2 2 3 4 5 6 serve. So 160 of 180 are served by 26 unit-minutes.
    let outcome = replay(&surge(&format!("{CPU_RULE}{MODELLED}")), &[]);
    assert_eq!(outcome.stderr, "");
    let figures = "
  capacity        2 to 6, 6 at the end
  capacity-hours  0.433333
  idle            0.166667 capacity-hours
  demand served   88.889%
  time short      2m
  changes         4
";
    assert_has(&outcome.success(), &[figures]);
}

#[test]
fn a_backlog_starts_as_recorded_and_is_worked_off_in_order() {
    // 10 a minute are served. The 5 that were there wait 1m, and of the 30 that come, 5 wait 0m, 10 1m, 10 2m and 5 3m.
    let policy = "targets: {w: {min: 1, max: 1, model: {demand: arrivals, each: 10, per: 1m, backlog: jobs}}}";
    let folder = folder(policy, &[("arrivals", "0 30 0 0 0 0"), ("jobs", "5 999 999")]);
    assert_has(
        &replay(&folder, &[]).success(),
        &["served   100%", "short      3m", "mean 1m26s, p95 3m, longest 3m; none for 14.286%", "0 at the end"],
    );
    // Cut short, 15 still wait, and have for 1m.
    assert_has(
        &replay(&folder, &["--to", "120"]).success(),
        &["served   57.143%", "mean 51s, p95 1m, longest 1m", "backlog         15 at the end"],
    );
}

#[test]
fn unknown_demand_is_neither_served_nor_idle() {
    let policy = "targets: {web: {min: 2, max: 2, model: {demand: rps, each: 10}}}";
    let outcome = replay(&folder(policy, &[("rps", "10 10 NaN -1 NaN 40")]), &[]);
    let figures = ["hours  0.166667", "idle            0.0166667", "served   60%", "short      1m", "unknown  3m"];
    assert_has(&outcome.success(), &figures);
}

const WORKER: &str = "targets: {w: {min: 1, max: 1, model: {demand: added, each: 10, per: 1m, backlog: jobs}}}\n";

#[test]
fn a_gap_in_the_demand_invents_no_work() {
    // 30 come and 10 a minute are served, so 3 of the 8 unit-minutes are busy and 3 unknown.
    let query = "sources: {s: {prometheus: 'http://localhost:9090'}}\nmetrics: {added: {source: s, query: q}}";
    for metrics in ["", query] {
        let outcome = replay(&folder(&format!("{WORKER}{metrics}"), &[("added", "0 30 _ _ _ 0 0 0 0")]), &[]);
        assert_has(&outcome.stderr, &["added lacks samples, first at 1970-01-01T00:02:00Z"]);
        let figures = ["idle            0.0333333", "short      2m", "longest 2m", "unknown  3m", "waits leave out"];
        assert_has(&outcome.success(), &figures);
    }
}

#[test]
fn a_gap_in_one_series_leaves_the_demand_partial() {
    assert_values(
        "rules: {r: {metric: rps, track: {each: 10, serve: 99%}, target: w}}\ntargets: {w: {min: 1, max: 1}}",
        r#"series: {'rps{pod="a"}': 5 5 5 5 5 5, 'rps{pod="b"}': 5 5 15 _ _ 5}
values: [{at: 5m, target: w, served: 0.75, time_short: 60, time_unknown: 120}]"#,
    );
}

#[test]
fn a_sample_that_is_slow_or_a_little_late_leaves_no_gap() {
    for times in [[0, 300, 600, 900, 1200], [0, 59, 122, 182, 242]] {
        let rows = times.map(|time| format!("{time},5\n")).concat();
        let folder = Folder::with(&[("policies/p.yaml", WORKER), ("d.csv", &format!("time,added\n{rows}"))]);
        let outcome = replay(&folder, &[]);
        assert_eq!(outcome.stderr, "");
        assert!(!outcome.success().contains("unknown"));
    }
}

#[test]
fn a_stale_demand_is_named_with_its_remedy() {
    let policy = format!("{CPU_RULE}{MODELLED}");
    let folder = Folder::with(&[("policies/p.yaml", &policy), ("d.csv", "time,rps\n0,10\n1800,10\n3600,10\n")]);
    let (outcome, remedy) = (replay(&folder, &[]), "metrics: {rps: {max_age: 1h}}");
    assert_has(&outcome.stderr, &["rps has a sample every 30m, but is stale after 5m", remedy]);
    assert_has(&outcome.success(), &["the model lacked its demand, rps", "demand unknown  50m"]);

    let test = "tests: {t: {interval: 30m, series: {rps: 10 10}, values: [{at: 9m, rule: cpu, value: 0.5}]}}";
    folder.write("policies/p.test.yaml", test);
    assert_has(&folder.trimtab(&["test"]).fault(), &["its demand, rps", "`max_age`"]);

    folder.write("policies/p.yaml", format!("{policy}{remedy}"));
    assert!(!replay(&folder, &[]).success().contains("demand unknown"));
    folder.trimtab(&["test"]).success();
}

#[test]
fn a_level_above_full_gets_a_warning() {
    let said = |rule: &str, target: &str| {
        let policy = format!("rules: {{r: {{metric: cpu, {rule}, target: web}}}}\n{target}");
        Folder::with(&[("policies/p.yaml", &policy)]).trimtab(&["check"]).stderr
    };
    for rule in ["add: {above: 70}, reduce: {below: 20}", "track: {average: 70}"] {
        assert_has(&said(rule, MODELLED), &["`cpu` is at most 1, but rule r holds it against 70", "full: 100"]);
        assert!(!said(rule, &MODELLED.replace("cpu", "cpu, full: 100")).contains("at most"));
    }
    assert!(!said("aggregate: sum, add: {above: 70}", MODELLED).contains("at most"));
}

#[test]
fn without_its_demand_a_model_is_left_out() {
    let outcome = replay(&folder(&format!("{CPU_RULE}{MODELLED}"), &[("cpu", "0.9 0.9")]), &[]);
    assert_has(&outcome.stderr, &["target web ran without its model, since the data holds no rps"]);
    let summary = outcome.success();
    assert!(summary.contains("2 add") && !summary.contains("served"), "{summary}");
}

#[test]
fn a_rule_with_serve_implies_a_model_and_a_stated_one_wins() {
    let rule = "rules: {r: {metric: rps, track: {each: 10, serve: 99%}, target: web}}\n";
    for (model, served) in [("", "served   50%"), (", model: {demand: rps, each: 15}", "served   75%")] {
        let folder = folder(&format!("{rule}targets: {{web: {{min: 2, max: 2{model}}}}}"), &[("rps", "40 40 40")]);
        assert_has(&replay(&folder, &[]).success(), &[served]);
    }
}

#[test]
fn any_range_of_one_run_has_the_figures_of_the_plain_formula() {
    const STARTUP: usize = 3;
    let policy = "
rules: {r: {metric: rps, add: {above: capacity * 8, step: 2}, reduce: {below: capacity * 5}, target: web}}
targets: {web: {min: 1, max: 50, initial: 4, startup: 3m, model: {demand: rps, each: 10}}}";
    let policies = Arc::new(PolicySet::compile(&[SourceFile::new("p.yaml", policy)], &[], Report::default()).unwrap());
    let minute = |minute: usize| Time::default() + Duration::minutes(minute as i64);
    let demand: Vec<f64> = (0..300).map(|t| f64::from(t % 50 / 25 * 150 + t * t % 37)).collect();
    let sample = |(t, &value)| {
        let value = Observation::Number(value);
        Record::Sample(Sample { metric: "rps".into(), labels: Labels::default(), time: minute(t), value })
    };
    let recording = Recording::of(demand.iter().enumerate().map(sample), None, &policies).unwrap();
    let mut replay = Replay::new(&recording, ReplayOptions::default()).unwrap();
    let ranges = [(10, 200), (200, 299)];
    let mut meters = ranges.map(|(from, to)| Meters::new(&replay, Range { from: minute(from), to: minute(to) }));
    let mut ordered = Vec::new();
    let end = replay.run(|tick| {
        ordered.push(f64::from(tick.snapshot().unwrap().targets[0].capacities[0].acting().unwrap()));
        for meters in &mut meters {
            meters.note(&tick);
        }
        Ok(())
    });
    end.unwrap();

    for ((from, to), meters) in ranges.into_iter().zip(meters) {
        let serving = |t: usize| ordered[t - STARTUP - 1..t].iter().copied().fold(f64::MAX, f64::min);
        let served: f64 = (from + 1..=to).map(|t| demand[t].min(10.0 * serving(t))).sum();
        let part = served / demand[from + 1..=to].iter().sum::<f64>();
        let paid: f64 = ordered[from..to].iter().sum();
        let service = meters.service(0).unwrap();
        assert!(part < 0.99, "the demand is too easy: {part}");
        assert!((service.served.unwrap() - part).abs() < 1e-9, "{service:?}");
        assert!((service.capacity_hours * 60.0 - paid).abs() < 1e-6, "{service:?}");
        assert!((service.idle_hours * 60.0 - (paid - served / 10.0)).abs() < 1e-6, "{service:?}");
        assert_eq!(service.changes, (from..=to).filter(|&t| ordered[t] != ordered[t - 1]).count() as u64);
    }
}

#[test]
fn a_metric_that_does_not_answer_to_capacity_gets_a_warning() {
    let warnings = |rule: &str, value: &str| {
        let policy = format!("rules: {{r: {{metric: m, {rule}, target: web}}}}\n{OPEN}");
        replay(&folder(&policy, &[("m", [value; 20].join(" ").as_str())]), &[]).stderr
    };
    assert_has(
        &warnings("add: {above: 0.7}", "0.9"),
        &["rule r reads m, which did not answer", "from 2 to 7", "`model`"],
    );
    assert_has(&warnings("track: {average: 0.7}", "0.95"), &["rule r reads m, which did not answer"]);
    assert_eq!(warnings("add: {above: capacity * 10}", "150"), "");
    assert_eq!(warnings("track: {each: 10}", "150"), "");

    let answering = folder(&format!("{CPU_RULE}{OPEN}"), &[("cpu", "3 3 2.3 1.8 1.4 1.1 0.8 0.6 0.6 0.6")]);
    assert_eq!(replay(&answering, &[]).stderr, "");
}

#[test]
fn a_set_without_a_model_is_judged_by_that_of_the_other() {
    let (modelled, open) = (format!("{CPU_RULE}{MODELLED}"), format!("{CPU_RULE}{OPEN}").replace("1m", "9m"));
    for (new, old, borrower) in [(&modelled, &open, "old"), (&open, &modelled, "new")] {
        let folder = folder(new, &[("rps", "10 30 30 30 30 30 30")]);
        folder.write("old.yaml", old);
        let note = format!("The {borrower} target web has no model, so it ran under that of");
        assert_has(&replay(&folder, &["--against", "old.yaml"]).success(), &[&note, "the same decisions"]);
        let json = replay(&folder, &["--against", "old.yaml", "--format", "json"]).success();
        let json: Value = serde_json::from_str(&json).unwrap();
        let short = json!({"kind": "target", "name": "web", "figure": "time short", "old": 120.0, "new": 120.0});
        assert!(json["figures"].as_array().unwrap().contains(&short), "{json}");
    }
}

#[test]
fn a_model_is_not_lent_to_rules_that_it_cannot_feed() {
    let folder = surge("targets: {web: {min: 3, max: 3, model: {demand: rps, each: 10}}}");
    folder.write("old.yaml", format!("{CPU_RULE}{OPEN}"));
    let comparison = replay(&folder, &["--against", "old.yaml"]).success();
    assert_has(&comparison, &["does not fit it: rule cpu reads cpu"]);
    let served = comparison.lines().find_map(|line| line.split_once("demand served")).unwrap().1;
    assert_eq!(served.split_whitespace().collect::<Vec<_>>(), ["-", "100%"]);
}

#[test]
fn the_report_plots_demand_against_serving_capacity() {
    let folder = surge(&format!("{CPU_RULE}{MODELLED}"));
    replay(&folder, &["--report", "r.html"]).success();
    assert_has(&folder.read("r.html"), &["</i>serving capacity", "</i>short", "<td>88.889%</td>"]);
}

#[test]
fn a_saved_test_has_the_demand_and_the_first_backlog() {
    let policy = "
rules: {r: {metric: jobs, function: average, window: 2m, add: {above: 20}, reduce: {below: 1}, target: w}}
targets: {w: {min: 1, max: 9, model: {demand: arrivals, each: 10, per: 1m, backlog: jobs}}}";
    let folder = folder(policy, &[("arrivals", "5 5 5 5 30 30 5 5 5 5 5 5"), ("jobs", "0 0 40 40 7 7 7 7")]);
    replay(&folder, &["--from", "180", "--save-test", "policies/s.test.yaml"]).success();
    assert_has(&folder.read("policies/s.test.yaml"), &["arrivals", "event: add", "event: reduce"]);
    folder.trimtab(&["test"]).success();
}

#[test]
fn a_test_states_the_modelled_metric_and_the_service() {
    let test = "
tests:
  a surge:
    series: {rps: 10 30 30}
    decisions: [{at: 1m, target: web, event: add}, {at: 2m, target: web, event: add}]
    values:
      - {at: 0s, target: web, demand: 10, utilization: 0.5, served: unknown}
      - {at: 0s, rule: cpu, value: 0.5}
      - {at: 2m, target: web, capacity: 4, serving: 2, utilization: 1, served: 0.666667, time_short: 120}";
    let folder = surge(&format!("{CPU_RULE}{MODELLED}"));
    folder.write("policies/p.test.yaml", test);
    folder.trimtab(&["test"]).success();
    folder.write("policies/p.test.yaml", test.replace("serving: 2", "serving: 3"));
    assert_has(&folder.trimtab(&["test"]).fault(), &["serving: 3", "serving: 2"]);
    folder.write("policies/p.yaml", format!("{CPU_RULE}{OPEN}"));
    assert_has(&folder.trimtab(&["test"]).fault(), &["`served` needs a target with a `model`"]);
}

#[test]
fn the_example_in_the_manual_prints_what_it_says() {
    let page = std::fs::read_to_string(shipped("docs/replay.md")).unwrap();
    let section = page.split_once("\n## What it would have served").unwrap().1;
    let block =
        |language: &str| section.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0;
    let demand = [["150"; 30], ["450"; 30]].concat().join(" ");
    let folder = folder(block("yaml"), &[("requests_per_second", &demand)]);
    assert_has(&replay(&folder, &[]).success(), &[block("text")]);
}

/// The old and the new value of one figure of a comparison.
fn compared(folder: &Folder, figure: &str) -> Value {
    let json = replay(folder, &["--against", "old.yaml", "--format", "json"]).success();
    let json: Value = serde_json::from_str(&json).unwrap();
    let row = json["figures"].as_array().unwrap().iter().find(|row| row["figure"] == figure).unwrap();
    json!([row["old"], row["new"]])
}

/// Runs one test with these `series` and `values`.
fn assert_values(policy: &str, test: &str) {
    let test = format!("tests:\n  t:\n{}", test.lines().map(|line| format!("    {line}\n")).collect::<String>());
    Folder::with(&[("policies/p.yaml", policy), ("policies/p.test.yaml", &test)]).trimtab(&["test"]).success();
}

#[test]
fn a_slower_tick_is_judged_on_the_demand_between_its_ticks() {
    // The one unit serves 100 of 640, whether or not its rule sees the peaks.
    let policy = "rules: {r: {metric: rps, every: 1m, track: {each: 10}, target: web}}
targets: {web: {min: 1, max: 1, model: {demand: rps, each: 10}}}";
    let folder = folder(policy, &[("rps", "10 100 100 100 10 10 100 100 100 10 10")]);
    folder.write("old.yaml", policy.replace("1m", "5m"));
    assert_eq!(compared(&folder, "demand served"), json!([0.15625, 0.15625]));
    assert_eq!(compared(&folder, "time short"), json!([360.0, 360.0]));
}

#[test]
fn a_startup_need_not_be_a_whole_number_of_ticks() {
    // A second unit is ordered at once. Until it serves, half of the demand is lost.
    for (startup, served, idle) in
        [("30s", "93.75%", "0.00833333"), ("60s", "87.5%", "0.0166667"), ("90s", "81.25%", "0.025")]
    {
        let policy = format!(
            "rules: {{r: {{metric: rps, track: {{each: 10}}, target: web}}}}
targets: {{web: {{min: 1, max: 2, startup: {startup}, model: {{demand: rps, each: 10}}}}}}"
        );
        let summary = replay(&folder(&policy, &[("rps", "20 20 20 20 20")]), &[]).success();
        let short = startup.parse::<Duration>().unwrap();
        assert_has(
            &summary,
            &[&format!("served   {served}"), &format!(" {idle} cap"), &format!("short      {short}\n")],
        );
    }
}

#[test]
fn a_rule_on_a_metric_that_the_model_lacks_gets_a_warning() {
    let old = "rules: {keda: {metric: jobs, track: {each: 25}, target: w}}\ntargets: {w: {min: 1, max: 9}}";
    let new = "rules: {r: {metric: added, track: {each: 6, serve: 99%}, target: w}}\ntargets: {w: {min: 1, max: 9}}";
    let folder = folder(new, &[("added", "9 9 9"), ("jobs", "0 0 0")]);
    folder.write("old.yaml", old);
    assert_eq!(replay(&folder, &[]).stderr, "");
    let comparison = replay(&folder, &["--against", "old.yaml"]).success();
    assert_has(&comparison, &["The old rule keda reads jobs, which stays as it was recorded"]);
    folder.write("policies/p.yaml", old.replace("max: 9", "max: 9, model: {demand: added, each: 6}"));
    assert_has(&replay(&folder, &[]).stderr, &["rule keda reads jobs, which stays as it was recorded"]);
}

#[test]
fn partial_demand_counts_where_it_shows_a_shortage() {
    // At 2m and 3m, at least 45 come. At 4m, the 5 that are seen say nothing.
    let series = r#"series: {'rps{pod="a"}': 9 9 45 45 5, 'rps{pod="b"}': 1 1 NaN NaN NaN}"#;
    assert_values(
        "targets: {w: {min: 1, max: 1, model: {demand: rps, each: 10}}}",
        &format!(
            "{series}\nvalues: [{{at: 4m, target: w, served: 0.3, time_short: 120, time_unknown: 180, idle_hours: 0}}]"
        ),
    );
    assert_values(
        "targets: {w: {min: 1, max: 1, model: {demand: rps, each: 10, per: 1m, backlog: jobs}}}",
        &format!("{series}\nvalues: [{{at: 3m, target: w, backlog: 70}}, {{at: 4m, target: w, backlog: 65}}]"),
    );
}

#[test]
fn a_test_claims_no_service_on_unknown_demand() {
    assert_values(
        "targets: {w: {min: 1, max: 1, model: {demand: rps, each: 10}}}",
        "series: {rps: NaN NaN NaN}
values: [{at: 2m, target: w, time_short: unknown, idle_hours: unknown, time_unknown: 120}]",
    );
}

#[test]
fn a_backlog_is_worked_off_after_its_demand_has_ended() {
    let policy = "rules: {r: {metric: jobs, track: {each: 5}, target: w}}
targets: {w: {by: [queue], min: 1, max: 1, model: {demand: added, each: 10, per: 1m, backlog: jobs}}}";
    assert_values(
        policy,
        r#"series: {'added{queue="a"}': 0 100 100 stale}
values:
  - {at: 3m, rule: r, labels: {queue: a}, value: 170}
  - {at: 11m, target: w, labels: {queue: a}, backlog: 90, served: 0.55, time_unknown: 0}
  - {at: 25m, target: w, labels: {queue: a}, served: 1, longest_wait: 1080}"#,
    );
}

#[test]
fn the_backlog_of_a_dropped_capacity_is_lost() {
    // The rule loses sight of the queue, and the target drops it after 20 of 100 are served.
    let policy = "rules: {r: {metric: added, forget_after: 1m, track: {each: 5}, target: w}}
targets: {w: {by: [queue], min: 1, max: 1, model: {demand: added, each: 10, per: 1m, backlog: jobs}}}";
    let rows = [(0, "0"), (60, "100"), (120, "stale"), (1200, "0"), (1260, "0")];
    let data = rows.map(|(time, value)| format!("{time},a,{value}\n")).concat();
    let folder = Folder::with(&[("policies/p.yaml", policy), ("d.csv", &format!("time,queue,added\n{data}"))]);
    assert_has(&replay(&folder, &[]).success(), &["served   20%"]);
}

#[test]
fn without_units_there_is_no_utilization_and_all_demand_is_short() {
    for by in ["", "by: [zone], "] {
        let target =
            format!("targets: {{web: {{{by}min: 0, max: 9, model: {{demand: rps, each: 10, utilization: cpu}}}}}}");
        let folder = folder(&format!("{CPU_RULE}{target}"), &[("zone", "a a a a a"), ("rps", "0 0 5 5 5")]);
        let outcome = replay(&folder, &["--label", "zone"]);
        assert_has(&outcome.stderr, &["rule cpu never saw cpu, since no unit of target web served"]);
        assert!(!outcome.stderr.contains("in the data"));
        assert_has(&outcome.success(), &["It gave 0 decisions", "served   0%", "short      3m"]);
    }
}

#[test]
fn a_comparison_says_where_a_policy_could_win_by_its_own_claims() {
    let old = "rules: {r: {metric: rps, track: {each: 100, serve: 99%}, target: w}}
targets: {w: {min: 1, max: 9, startup: 5m}}";
    for (from, to, note) in [
        ("each: 100", "each: 200", Some("`each`")),
        ("5m", "0s", Some("`startup`")),
        ("99%", "95%", None),
        ("5m", "5m, model: {demand: rps, each: 100}", None),
    ] {
        let folder = folder(&old.replace(from, to), &[("rps", "400 400 400")]);
        folder.write("old.yaml", old);
        let said = replay(&folder, &["--against", "old.yaml"]).success();
        let named =
            said.split_once("The two models of target w differ in ").and_then(|(_, rest)| rest.split(',').next());
        assert_eq!(named, note, "{said}");
    }
}

#[test]
fn an_implied_model_takes_the_demand_as_it_came() {
    for reading in ["function: average, window: 4m", "offset: 2m"] {
        let policy = format!(
            "rules: {{r: {{metric: rps, {reading}, track: {{each: 100, serve: 99%}}, target: w}}}}
targets: {{w: {{min: 2, max: 2}}}}"
        );
        let summary = replay(&folder(&policy, &[("rps", "0 100 100 100 500")]), &[]).success();
        assert_has(&summary, &["served   62.5%"]);
    }
}

#[test]
fn two_teams_that_model_one_series_run_without_their_models() {
    let policy = format!("{CPU_RULE}{MODELLED}");
    let folder = surge("alerts: {a: {when: rps > 99}}");
    folder.write("teams/a/p.yaml", &policy);
    folder.write("teams/b/p.yaml", &policy);
    let outcome = replay(&folder, &["--teams", "teams"]);
    assert_has(&outcome.stderr, &["target a.web ran without its model, since target b.web also models cpu"]);
    assert!(!outcome.success().contains("served"));
}

#[test]
fn a_label_named_unit_stays_that_of_the_capacity() {
    assert_values(
        "rules: {r: {metric: cpu, aggregate: sum, by: [unit], add: {above: 9}, target: w}}
targets: {w: {by: [unit], min: 3, max: 3, model: {demand: rps, each: 10, utilization: cpu}}}",
        r#"series: {'rps{unit="x"}': 15 15 15}
values: [{at: 2m, rule: r, labels: {unit: x}, value: 1.5}]"#,
    );
}

#[test]
fn a_missing_each_is_named() {
    let policy = "targets: {w: {min: 1, max: 1, model: {demand: rps, each: speed}}}";
    assert_has(&replay(&folder(policy, &[("rps", "5 5")]), &[]).stderr, &["since the data holds no speed"]);
    let idle = folder(policy, &[("rps", "5 5"), ("speed", "0 0")]);
    assert_has(&replay(&idle, &[]).stderr, &["together with an `each` above 0"]);
}

#[test]
fn a_demand_that_is_named_like_a_counter_gets_a_warning() {
    let policy = "targets: {w: {min: 1, max: 1, model: {demand: requests_total, each: 1}}}\n";
    let said = |policy: &str| Folder::with(&[("policies/p.yaml", policy)]).trimtab(&["check"]).stderr;
    assert_has(&said(policy), &["`requests_total` is named like a counter"]);
    assert!(!said(&format!("{policy}metrics: {{requests_total: {{kind: gauge}}}}")).contains("counter"));
}

#[test]
fn a_comparison_says_where_the_demand_is_defined_otherwise() {
    let policy = "metrics: {demand: {expr: rps}}
targets: {w: {min: 1, max: 1, model: {demand: demand, each: 1}}}";
    let folder = folder(policy, &[("rps", "1 1 1 1 1"), ("rare", "1 _ 1 _ 1")]);
    folder.write("old.yaml", policy.replace("rps", "rare"));
    assert_has(&replay(&folder, &["--against", "old.yaml"]).success(), &["differ in `demand`"]);
}

fn asking(server: &Server) -> String {
    format!(
        "sources: {{s: {{prometheus: 'http://{}'}}}}
metrics: {{rps: {{source: s, query: the_demand}}, cpu: {{source: s, query: the_load, every: 100ms}}}}
{CPU_RULE}{MODELLED}",
        server.address
    )
}

fn was_asked(server: &Server, query: &str) -> bool {
    server.requests().iter().any(|request| format!("{}{}", request.path, request.body).contains(query))
}

#[test]
fn history_is_fetched_for_the_demand_and_not_for_what_is_modelled() {
    let server = Server::start(r#"{"status":"success","data":{"resultType":"matrix","result":[]}}"#);
    let said = Folder::with(&[("policies/p.yaml", &asking(&server))]).trimtab(&["replay", "--from", "1h"]).fault();
    assert_has(&said, &["the sources hold no rps, which the model of target web needs"]);
    assert!(was_asked(&server, "the_demand") && !was_asked(&server, "the_load"));
}

#[test]
fn a_host_asks_for_what_is_modelled_and_not_for_the_demand() {
    let server = Server::start(r#"{"status":"success","data":{"resultType":"vector","result":[]}}"#);
    let folder = Folder::with(&[("policies/p.yaml", &asking(&server))]);
    let _host = Host::start(&folder, &[]);
    until("it has asked several times", || server.requests().len() > 3);
    assert!(was_asked(&server, "the_load") && !was_asked(&server, "the_demand"));
}
