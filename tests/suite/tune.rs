//! `trimtab tune`. The figures are worked out by hand.

use serde_json::{Value, json};

use crate::support::{Folder, Outcome, Server, assert_has, run};

/// On a steady demand of 60, it runs 60 / `Load` units, rounded up. Each can serve 10.
const POLICY: &str = "\
parameters:
  Load: 5  # for each unit
rules:
  r: {metric: rps, track: {each: Load, tolerance: 0%, hold: 0s}, target: api}
targets:
  api:
    min: 1
    max: 100
    initial: 6
    model: {demand: rps, each: 10}
";

/// A value a minute, with `_` for none.
fn folder(policy: &str, demand: &str) -> Folder {
    let rows = demand.split(' ').enumerate().map(|(minute, value)| format!("{},{value}\n", minute * 60));
    let data = format!("time,rps\n{}", rows.collect::<String>().replace('_', "NaN"));
    Folder::with(&[("policies/p.yaml", policy), ("d.csv", &data)])
}

/// Six minutes to choose on, and three to check on.
fn steady(policy: &str) -> Folder {
    folder(policy, &["60"; 10].join(" "))
}

fn tune(folder: &Folder, flags: &str) -> Outcome {
    folder.trimtab(&["tune", "--data", "d.csv"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>())
}

fn figures(folder: &Folder, flags: &str) -> Value {
    serde_json::from_str(&tune(folder, &format!("{flags} --format json")).success()).unwrap()
}

fn apply(folder: &Folder, output: &str, command: &[&str]) {
    folder.write("out.txt", output);
    run(folder.command(command[0]).args(&command[1..]).arg("out.txt")).success();
}

const PATCH: &[&str] = &["patch", "-p0", "-i"];
const GIT: &[&str] = &["git", "apply"];

#[test]
fn it_chooses_the_cheapest_setting_that_meets_the_goal() {
    // 15, 10, 6, 5 and 4 units, and at present 12. Five serve 50 of 60.
    let folder = steady(POLICY);
    let outcome = tune(&folder, "--vary Load=4,6,10,12,15 --serve 80%");
    assert_eq!(outcome.stderr, "");
    let expected = "\
Tried 5 settings beside the present one.
The choice is made from 1970-01-01T00:00:00Z to 1970-01-01T00:06:00Z, and checked from then to 1970-01-01T00:09:00Z.
Target api is to serve 80% of its demand.

         Load  CAPACITY-HOURS  SERVED   CHANGES  LATER HOURS  LATER SERVED
         15    0.4             66.667%  1        0.2          66.667%
chosen   12    0.5             83.333%  1        0.25         83.333%
         10    0.6             100%     0        0.3          100%
present  5     1.2             100%     1        0.6          100%

LATER PART                       PRESENT  CHOSEN
target api  capacity-hours       0.6      0.25
            idle capacity-hours  0.3      0
            demand served        100%     83.333%
            time short           0s       3m
            changes              0        0

The cheapest setting that meets the goal is Load=12.
On the later part it costs 58.3% less than the present policy.
It meets the goal on the later part too.

--- ./policies/p.yaml
+++ ./policies/p.yaml
@@ -1,5 +1,5 @@
 parameters:
-  Load: 5  # for each unit
+  Load: 12  # for each unit
 rules:
   r: {metric: rps, track: {each: Load, tolerance: 0%, hold: 0s}, target: api}
 targets:
";
    assert_eq!(outcome.success(), expected);
    assert_eq!(folder.read("policies/p.yaml"), POLICY);
}

#[test]
fn replaying_the_diff_gives_the_printed_figures_on_any_number_of_threads() {
    let demand: Vec<String> = (0..91).map(|minute| (40 + minute * 37 % 50 + minute % 20 * 5).to_string()).collect();
    let folder = folder(&POLICY.replace("initial: 6", "startup: 2m"), &demand.join(" "));
    let flags =
        "--vary Load=5..12 --vary targets.api.cooldown.reduce=0s,3m --vary targets.api.cooldown.add=1m --serve 95%";
    let found = figures(&folder, &format!("{flags} --jobs 1"));
    assert_eq!(found, figures(&folder, &format!("{flags} --jobs 5")));
    apply(&folder, &tune(&folder, flags).success(), PATCH);
    assert_has(&folder.read("policies/p.yaml"), &["each: 10}\n    cooldown: {", "add: 1m}"]);

    let replayed = |to: &str, name: &str| {
        let summary = folder.trimtab(&["replay", "--data", "d.csv", "--to", to]).success();
        let figure = summary.lines().find_map(|line| line.trim().strip_prefix(name)).unwrap();
        figure.trim().trim_end_matches('%').parse::<f64>().unwrap()
    };
    let (split, end) = ("1970-01-01T01:00:00Z", "1970-01-01T01:30:00Z");
    let printed = |part: &str, name: &str| found["best"][part][name].as_f64().unwrap();
    assert!((replayed(split, "demand served") - 100.0 * printed("earlier", "served")).abs() < 1e-3);
    for (in_replay, in_tune) in [("capacity-hours", "capacity_hours"), ("changes", "changes")] {
        assert!((replayed(split, in_replay) - printed("earlier", in_tune)).abs() < 1e-3);
        assert!((replayed(end, in_replay) - printed("earlier", in_tune) - printed("later", in_tune)).abs() < 1e-3);
    }
}

#[test]
fn no_setting_wins_by_changing_the_model() {
    // By its own model, one unit would serve all 60.
    let shared = steady(&POLICY.replace("each: 10", "each: Load * 2"));
    let said = tune(&shared, "--vary Load=10,60 --serve 99%").success();
    assert_has(&said, &["is Load=10.", "16.667%", "also changes the `each` of the model of target api"]);
}

#[test]
fn it_says_when_the_outcome_is_not_what_was_hoped() {
    let none = tune(&steady(POLICY.replace("5 ", "30 ").as_str()), "--vary Load=12..15 --serve 99%").fault();
    assert_has(&none, &["No setting meets the goal. The nearest is Load=14.", "serves 83.333%, not 99%"]);
    assert!(!none.contains("@@"));

    let kept = tune(&steady(&POLICY.replace("5 ", "10 ")), "--vary Load=8..13").success();
    assert_has(&kept, &["100% of its demand, as the present policy did", "is already the cheapest"]);
    assert!(!kept.contains("@@") && !kept.contains("value tried"));

    assert_has(&tune(&steady(POLICY), "--vary Load=4..6").success(), &["Load=6 is the highest value tried"]);

    // With at most 6 units, 180 of the later 360 are served.
    let growing = folder(POLICY, "60 60 60 60 60 60 60 120 120 120");
    let said = tune(&growing, "--vary targets.api.max=5..7 --serve 99%").success();
    assert_has(&said, &["On the later part it misses the goal: target api serves 50%, not 99%.", "+    max: 6"]);
}

#[test]
fn unknown_demand_is_not_served_demand() {
    let outcome = tune(&folder(POLICY, "60 60 60 60 60 60 60 _ _ _"), "--vary Load=10");
    assert_has(&outcome.stderr, &["is unknown for 3m"]);
    assert_has(&outcome.success(), &["is Load=10.\nOn the later part it cannot be checked"]);
    let said = tune(&folder(POLICY, "_ _ _ _ _ _ _ 60 60 60"), "--vary Load=10").fault();
    assert_has(&said, &["the demand of target api is unknown for most of the time"]);
    for (later, verdict) in [("60 _ _", "cannot be checked"), ("60 60 _", "in the 66.667% of it whose demand is known")]
    {
        let folder = folder(POLICY, &format!("60 60 60 60 60 60 60 {later}"));
        assert_has(&tune(&folder, "--vary Load=10").success(), &[verdict]);
    }
}

#[test]
fn it_points_only_to_values_that_may_cost_less() {
    let said = tune(&steady(POLICY), "--vary Load=8,12,15 --serve 99%").success();
    assert_has(&said, &["Load=12 misses the goal. A value between 8 and 12 may cost less."]);
    assert!(!said.contains("value tried"), "{said}");
    // A part and a count of units have no order.
    let said = tune(&steady(POLICY), "--vary targets.api.max_step.add=10%,3 --serve 99%").success();
    assert!(said.contains("@@") && !said.contains("value tried"), "{said}");
}

#[test]
fn another_spelling_of_the_present_value_is_no_edit() {
    let policy = POLICY.replace("0%, hold: 0s", "10%, hold: 1m");
    let flags = "--vary Load=10 --vary rules.r.track.tolerance=0.1 --vary rules.r.track.hold=60s";
    let said = tune(&steady(&policy), flags).success();
    assert!(said.contains("+  Load: 10") && !said.contains("+  r:"), "{said}");
}

#[test]
fn a_diff_that_the_tools_refuse_gets_a_warning() {
    assert_has(&tune(&steady(POLICY), "--vary Load=10 policies/../policies").stderr, &["`git apply` refuse the path"]);
}

#[test]
fn ties_go_to_fewer_changes_and_then_to_the_nearest() {
    // Each of these runs 5 units.
    assert_eq!(figures(&steady(POLICY), "--vary Load=14,12,13 --serve 80%")["best"]["values"], json!({"Load": "12"}));
    // Started at 6, it need not change.
    let found =
        figures(&steady(&POLICY.replace("initial: 6", "initial: 9")), "--vary Load=10 --vary targets.api.initial=8,6");
    assert_eq!(found["best"]["values"]["targets.api.initial"], "6");
}

#[test]
fn a_backlog_is_judged_by_its_waits() {
    // 40 come in minute 1. One unit does 10 a minute, so 10 wait for none, and 10 more for each further minute.
    let policy = "targets: {api: {min: 4, max: 4, model: {demand: rps, each: 10, per: 1m, backlog: waiting}}}";
    let folder = folder(&policy.replace("max: 4", "max: 1"), "0 40 0 0 0 0 0 0 0 0");
    let served = |wait: &str| {
        let found = figures(&folder, &format!("--vary targets.api.min=1..4 --serve 75% --wait {wait}"));
        let all = found["settings"].as_array().unwrap().iter().map(|setting| setting["earlier"]["served"].clone());
        json!([Value::from_iter(all), found["best"]["values"]["targets.api.min"]])
    };
    assert_eq!(served("0s"), json!([[0.25, 0.5, 0.75, 1.0], "3"]));
    assert_eq!(served("1m"), json!([[0.5, 1.0, 1.0, 1.0], "2"]));
}

const WORKERS: &str = "\
parameters: {JobsPerWorker: 20}
rules: {backlog: {metric: waiting, track: {each: JobsPerWorker}, target: api}}
targets: {api: {min: 1, max: 60, startup: 2m, model: {demand: rps, each: 6, per: 1m, backlog: waiting}}}
";

#[test]
fn without_a_wait_a_backlog_is_to_be_as_fast_as_at_present() {
    let demand: Vec<String> = (0..300).map(|minute| (40 + minute * 37 % 50 + minute % 60).to_string()).collect();
    let folder = folder(WORKERS, &demand.join(" "));
    let flags = "--vary JobsPerWorker=5..50 --vary targets.api.cooldown.reduce=1m,5m,15m --serve 99%";
    let found = figures(&folder, flags);
    let wait = found["goals"]["api"]["wait"].as_f64().unwrap();
    assert!(wait > 0.0 && found["present"]["earlier"]["meets_goal"] == true, "{}", found["present"]);

    let sooner = tune(&folder, &format!("--vary JobsPerWorker=21 --serve 99% --wait {}s", wait - 60.0)).fault();
    assert_has(&sooner, &["No setting meets the goal", "say so with --wait"]);
    let said = tune(&folder, "--vary JobsPerWorker=21").success();
    assert_has(&said, &["as fast as under the present policy", "LATER WITHIN "]);
    assert_has(&tune(&folder, "--vary JobsPerWorker=21 --wait 0s").fault(), &["which is no goal; give --serve"]);
    assert_has(&tune(&folder, "--vary JobsPerWorker=21 --wait 5h").fault(), &["too long to check", "at most 50m"]);
}

#[test]
fn a_setting_whose_script_fails_is_named() {
    let policy = POLICY.replace("each: Load,", "each: 'if Load > 9 && rps > 0 { throw \"too high\" } else { Load }',");
    let outcome = tune(&steady(&policy), "--vary Load=8..11");
    assert_has(&outcome.stderr, &["a script failed under 2 of the settings. The first is Load=10", "too high"]);
}

#[test]
fn a_target_that_feeds_the_tuned_one_runs_too() {
    // The front is half busy, so the other runs 6 units at a `Load` of 0.09.
    let policy = POLICY.replace("metric: rps", "metric: busy").replace("Load: 5", "Load: 0.05");
    let front = "  front: {min: 2, max: 2, model: {demand: rps, each: 60, utilization: busy}}\n";
    let found = figures(&steady(&format!("{}{front}", policy.replace("initial: 6", "initial: 1"))), "--vary Load=0.09");
    assert_eq!(found["settings"][0]["earlier"]["served"], 1.0);
}

#[test]
fn a_stray_time_does_not_start_hours_of_work() {
    let folder = steady(POLICY);
    folder.write("d.csv", "time,rps\n0,1\n1767225600,1\n1767225660,1\n");
    assert_has(&tune(&folder, "--vary Load=1..200").fault(), &["201 replays from 1970-01-01", "would take hours"]);
}

#[test]
fn the_goal_is_that_of_the_rule() {
    let folder = steady(
        "rules:
  r: {metric: rps, track: {each: 10, serve: 90%}, target: api}
  second: {metric: rps, track: {each: 100, serve: 99.9%}, target: api}
targets: {api: {min: 9, max: 50}}",
    );
    assert_eq!(
        figures(&folder, "--vary targets.api.min=8..9")["goals"],
        json!({"api": {"serve": 0.9, "from": "rule"}})
    );
}

#[test]
fn each_target_that_is_varied_must_meet_the_goal() {
    let others = "rules: {s: {metric: rps, track: {each: Load, tolerance: 0%}, target: web.eu-1}}
targets:
  web.eu-1: {min: 1, max: 100, model: {demand: rps, each: 6}}
  fixed: {min: 1, max: 1}
";
    let folder = steady(POLICY);
    folder.write("policies/q.yaml", others);
    let both = figures(&folder, "--vary Load=5..10 --vary targets.web.eu-1.max=100");
    assert_eq!(both["best"]["values"]["Load"], "6");
    assert_eq!(both["best"]["earlier"]["capacity_hours"].as_f64().map(f64::round), Some(2.0));
    let one = tune(&folder, "--vary Load=5..10 --target api");
    assert_has(&one.stderr, &["target web.eu-1 changes too, and is not measured"]);
    assert_has(&one.success(), &["is Load=10."]);
}

#[test]
fn a_setting_that_does_not_load_is_left_out() {
    let outcome = tune(&steady(POLICY), "--vary Load=-1..10");
    assert_has(&outcome.stderr, &["left out 2 of the settings. The first is Load=-1", "must be above 0"]);
    assert_has(&outcome.success(), &["Tried 10 settings", "is Load=10."]);
}

#[test]
fn mistakes_are_named_before_any_data_is_read() {
    let anchored =
        "targets:\n  a: {min: 1, max: 2, cooldown: &slow {reduce: 5m}}\n  b: {min: 1, max: 2, cooldown: *slow}\n";
    let folder = Folder::with(&[("policies/p.yaml", POLICY), ("policies/q.yaml", anchored)]);
    for (flags, cause) in [
        ("Lod=1", "did you mean `Load`?"),
        ("api.max=1", "did you mean `targets.api.max`?"),
        ("targets.apj.max=1", "there is no target `apj`; did you mean `api`?"),
        ("rules.r.track.hld=1m", "has no key `hld`; did you mean `hold`?"),
        ("targets.api.cooldown=1m", "name one of its keys: add, reduce"),
        ("targets.api.max.x=1", "holds a value"),
        ("targets.api.model.each=1..3", "every setting is judged by it"),
        ("targets.api.startup=0s,2m", "how long the units take to start"),
        ("Load=5-50", "write the range as 5..50"),
        ("Load=6 --choose-on 100%", "must be above 0%, and below 100%"),
        ("Load=9..5", "write 5..9"),
        ("Load=1 --vary parameters.Load=2", "is varied twice"),
        ("Load=1..200 --vary targets.api.max=1..200", "200 × 200 values make more than 10000 settings"),
        ("targets.b.cooldown.reduce=1m", "YAML anchor"),
        ("targets.a.max=3", "target a has no model"),
        ("rules.r.every=5m", "changes the `every` of target api"),
        ("rules.r.metric=cpu", "reads other data for cpu"),
        ("rules.r.track.hold=5", "has no unit"),
        ("Load=5", "no setting changes what a target does"),
        ("Load=6 --target ap", "there is no target `ap`"),
        ("Load=6 --serve 99", "needs its sign"),
        ("Load=6 --report policies/p.yaml", "--report"),
    ] {
        let outcome = tune(&folder, &format!("--vary {flags}"));
        assert_ne!(outcome.status, 0, "{flags}");
        assert_has(&outcome.stderr, &[cause]);
    }
}

#[test]
fn the_diff_applies_to_the_file_as_it_is_and_shows_no_secret() {
    let secret = "receivers: {hook: {webhook: 'https://example.com/s3cret'}}\n";
    let before_the_rules = |line: &str| POLICY.replace("rules:", &format!("{line}rules:"));
    for (policy, tools) in [
        (format!("\u{feff}{}", POLICY.replace('\n', "\r\n")), &[PATCH, GIT][..]),
        (format!("\u{feff}{}", POLICY.replace(":\n  Load: 5 ", ": {Load: 5}\t")), &[PATCH, GIT]),
        (format!("{}parameters:\n  Load: 5", POLICY.split_once("unit\n").unwrap().1), &[PATCH, GIT]),
        (format!("{secret}{POLICY}"), &[PATCH, GIT]),
        (POLICY.replace("  Load", "  # token: s3cret\n  Load"), &[PATCH, GIT]),
        (before_the_rules(secret), &[PATCH, &["git", "apply", "--unidiff-zero"]]),
    ] {
        for tool in tools {
            let folder = steady(&policy);
            let output = tune(&folder, "--vary Load=10 --report r.html").success();
            assert!(!output.contains("s3cret") && !folder.read("r.html").contains("s3cret"), "{output}");
            apply(&folder, &output, tool);
            assert_eq!(folder.read("policies/p.yaml"), policy.replace("Load: 5", "Load: 10"));
        }
    }
    let one_line =
        format!("{{{}, targets: {{api: {{min: 9, max: 9, model: {{demand: rps, each: 10}}}}}}}}", secret.trim());
    let outcome = tune(&steady(&one_line), "--vary targets.api.min=6");
    assert_has(&outcome.stderr, &["there is no diff", "may hold a secret"]);
    assert!(!outcome.success().contains("s3cret"));
}

#[test]
fn the_report_plots_each_setting() {
    let folder = steady(POLICY);
    tune(&folder, "--vary Load=10,12,15 --serve 80% --report r.html").success();
    let dots = ["<title>Load=15: 0.4 capacity-hours, 66.667% served", "<title>Load=12: 0.25 capacity-hours"];
    assert_has(&folder.read("r.html"), &dots);
}

#[test]
fn history_is_fetched_once_and_for_the_setting_that_needs_most() {
    let server = Server::start(r#"{"status":"success","data":{"resultType":"matrix","result":[]}}"#);
    let source = format!("sources: {{prom: {{prometheus: 'http://{}'}}}}\n", server.address);
    let policy = format!("{source}metrics: {{rps: {{source: prom, query: demand}}}}\n{POLICY}");
    let asked = |command: &str, policy: &str| {
        let earlier = server.requests().len();
        let range = ["--from", "2026-01-05T00:00:00Z", "--to", "2026-01-06T00:00:00Z"];
        steady(policy).trimtab(&command.split(' ').chain(range).collect::<Vec<_>>()).fault();
        server.requests()[earlier..]
            .iter()
            .map(|request| format!("{} {}", request.path, request.body))
            .collect::<Vec<_>>()
    };
    let by_tune = asked("tune --vary rules.r.window=1m,6h,1h", &policy);
    assert_eq!(by_tune, asked("replay", &policy.replace("metric: rps", "metric: rps, window: 6h")));
    assert_ne!(by_tune, asked("replay", &policy));
}
