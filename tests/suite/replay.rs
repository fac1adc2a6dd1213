//! The summary and the options of `replay`.

use insta::assert_snapshot;

use crate::support::{Folder, assert_has};

const POLICY: &str = "
parameters: {PerWorker: 10}
rules:
  load: {metric: jobs, max_age: 2m, add: {margin: +2, above: capacity * PerWorker}, reduce: {below: 5, frequency: 2}, target: web}
  peak: {metric: jobs, add: {above: 30}}
targets:
  web: {min: 1, max: 9}
";

fn folder(data: &str) -> Folder {
    Folder::with(&[("policies/p.yaml", POLICY), ("d.csv", data)])
}

#[test]
fn the_summary_has_decisions_unknown_time_and_capacity_hours() {
    let data = "date,value\n2026-01-05 00:00,15\n2026-01-05 00:01,35\n2026-01-05 00:29,1\n2026-01-05 00:30,1\n";
    assert_snapshot!(folder(data).trimtab(&["replay", "--data", "jobs=d.csv", "--to", "2026-01-05 01:00"]).success());
}

#[test]
fn samples_after_the_range_do_not_count_as_replayed() {
    let data = "date,value\n2026-01-05 00:00,15\n2026-01-05 00:01,35\n2026-01-05 00:29,1\n";
    let summary = folder(data).trimtab(&["replay", "--data", "jobs=d.csv", "--to", "2026-01-05 00:01"]).success();
    assert_has(&summary, &["Replayed 2 samples"]);
}

#[test]
fn a_rule_that_never_saw_its_metric_is_named_with_what_the_data_held() {
    for format in ["text", "json"] {
        let outcome = folder("time,cpu,disk\n0,1,2\n").trimtab(&["replay", "--data", "d.csv", "--format", format]);
        assert_has(&outcome.stderr, &["rule load never saw jobs", "the metrics in the data: cpu, disk"]);
    }
}

#[test]
fn options_settle_what_a_file_leaves_open() {
    let folder = folder("time\tjobs\n03/04/2026 12:00\t1,234\n");
    let replay =
        |options: &[&str]| folder.trimtab(&[&["replay", "--data", "d.csv", "--format", "json"], options].concat());
    assert_has(&replay(&["--date-order", "dmy"]).fault(), &["d.csv:2", "`1,234` is ambiguous"]);
    let output = replay(&["--date-order", "dmy", "--decimal", "point", "--timezone", "Europe/Berlin"]).success();
    assert_has(&output, &[r#""time":"2026-04-03T10:00:00Z""#, r#""value":1234.0"#]);
    assert_eq!(replay(&["--from", "soon"]).status, 2);
}

#[test]
fn earlier_records_fill_the_windows_but_decide_nothing() {
    let output = folder("time,jobs\n0,99\n120,1\n")
        .trimtab(&["replay", "--data", "d.csv", "--from", "60", "--format", "json"])
        .success();
    assert!(
        output.lines().all(|line| line.contains("1970-01-01T00:01:00Z")) && output.lines().count() == 2,
        "{output}"
    );
}

#[test]
fn data_that_cannot_be_meant_is_refused() {
    for (data, message) in [
        ("", "the file is empty"),
        ("time,jobs\n", "no records"),
        ("when,jobs\n0,1\n", "no header with a `time`"),
        ("time,value\n0,1\n", "NAME=FILE"),
        ("time,host,jobs\n0,a,1\n0,b,2\n", "d.csv:3: two rows of one time differ in the column `host`"),
        ("time,jobs\n46027.5,1\n", "looks like a date"),
        ("time,jobs\n0,1\n9000-01-01,1\n", "check those times"),
        ("{\"time\":0,\"metric\":\"jobs\",\"lables\":{},\"value\":1}", "did you mean `labels`?"),
        (
            "{\"time\":0,\"provider\":\"p\",\"job\":1,\"state\":\"queued\"}",
            "`queued`, not one of waiting, running, done",
        ),
    ] {
        assert_has(&folder(data).trimtab(&["replay", "--data", "d.csv"]).fault(), &[message]);
    }
}

#[test]
fn what_is_left_out_of_the_data_is_mentioned() {
    let outcome = folder("time,jobs,JOBS,Remarks\n0,40,1,checked\n").trimtab(&["replay", "--data", "d.csv"]);
    assert_has(&outcome.stderr, &["nothing reads `JOBS`", "the text in column `Remarks` was ignored"]);
    assert_has(&outcome.success(), &["rule peak: add 1, as 40 > 30"]);
}

#[test]
fn a_defined_metric_has_its_history_from_before_the_start() {
    let policy =
        "metrics: {e: {expr: a * 1}}\nrules: {r: {metric: e, function: sum, add: {equals: 500}, reduce: {below: 300}}}";
    let data: String = (0..9).map(|minute| format!("{},100\n", minute * 60)).collect();
    let folder = Folder::with(&[("policies/p.yaml", policy), ("d.csv", &format!("time,a\n{data}"))]);
    assert_has(
        &folder.trimtab(&["replay", "--data", "d.csv", "--from", "480"]).success(),
        &["gave 1 decision:", "rule r: add"],
    );
}

#[test]
fn a_job_log_gives_waits_by_priority_and_shares_by_group() {
    let policy = "
pools: {db: {slots: {low: 1}, priorities: [{when: 'labels.group == \"a\"', priority: high}], share: s}}
shares: {s: {groups: {a: {min: 50}, b: {min: 50}}}}";
    let log =
        "Time;Job;Group;Duration\n2026-01-05 00:00;a1;a;90,0\n2026-01-05 00:00;a2;a;1m\n2026-01-05 00:01;b1;b;50s\n";
    let folder =
        Folder::with(&[("policies/p.yaml", policy), ("d.csv", log), ("bad.csv", "time,pool,duration\n0,bd,1")]);
    assert_snapshot!(folder.trimtab(&["replay", "--data", "db=d.csv"]).success());
    assert_has(&folder.trimtab(&["replay", "--data", "bad.csv"]).fault(), &["bad.csv:2: there is no pool `bd`"]);
}

#[test]
fn a_summary_counts_instances_instead_of_listing_them() {
    let policy = "rules: {r: {metric: m, add: {above: 5}, reduce: {below: 2}, gauges: summary}}";
    let data = "time,queue,value\n2026-01-01T00:00:00Z,a,9\n2026-01-01T00:00:00Z,b,9\n2026-01-01T00:00:00Z,c,1\n2026-01-01T00:00:00Z,d,3\n";
    let folder = Folder::with(&[("policies/p.yaml", policy), ("d.csv", data)]);
    folder.trimtab(&["replay", "--data", "m=d.csv", "--gauges", "page"]).success();
    let page = folder.read("page");
    let count = |state| {
        crate::support::gauge(&page, &format!("trimtab_instances{{kind=\"rule\",name=\"r\",state=\"{state}\"}}"))
    };
    assert_eq!(["add", "reduce", "equilibrium", "unknown"].map(count), [2.0, 1.0, 1.0, 0.0].map(Some));
    assert!(!page.contains("queue="), "{page}");
}

#[test]
fn a_file_of_many_chunks_is_read_whole_and_its_faults_are_placed() {
    let rows = 150_000;
    let row = |n: i64| format!("{},\"a\r\né\",1\r\n", 1_767_225_600 + rows - n);
    let data = format!("time,queue,m\r\n{}", (0..rows).map(row).collect::<String>());
    let policy = "metrics: {m: {kind: event}}\nrules: {r: {metric: m, function: count, window: 2d, every: 1d, add: {above: 1e9}}}";
    let folder =
        Folder::with(&[("policies/p.yaml", policy), ("d.csv", &data), ("bad.csv", &format!("{data}soon,a,1\r\n"))]);
    folder.trimtab(&["replay", "--data", "d.csv", "--to", "2026-01-03T00:00:00Z", "--gauges", "page"]).success();
    let page = folder.read("page");
    assert!(page.lines().any(|line| line.starts_with("trimtab_rule_value") && line.ends_with(" 150000")), "{page}");
    assert_has(&folder.trimtab(&["replay", "--data", "bad.csv"]).fault(), &["bad.csv:300002:"]);
}
