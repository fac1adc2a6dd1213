//! Public data sets, read as they are from the folder that `TRIMTAB_DATASETS` names. CONTRIBUTING.md lists them.

mod support;

use std::path::{Path, PathBuf};

use support::{Folder, Prometheus, assert_has, free_address, gauge, run};
use trimtab::formats::exposition::{Page, Parser};
use trimtab::formats::timestamp::TimeReader;
use trimtab::time::Time;

fn dataset(name: &str) -> PathBuf {
    Path::new(&std::env::var("TRIMTAB_DATASETS").expect("TRIMTAB_DATASETS is not set"))
        .join(name)
        .canonicalize()
        .unwrap()
}

fn rows(path: &Path) -> Vec<Vec<String>> {
    std::fs::read_to_string(path)
        .unwrap()
        .lines()
        .skip(1)
        .map(|line| line.split(',').map(String::from).collect())
        .collect()
}

#[test]
fn cloudwatch_decides_once_for_each_sample_above_the_threshold() {
    for name in ["ec2_cpu_utilization_825cc2", "ec2_network_in_5abac7", "elb_request_count_8c0756"] {
        let path = dataset(&format!("cloudwatch/{name}.csv"));
        // Of samples with one time, the last counts.
        let samples: std::collections::BTreeMap<_, f64> =
            rows(&path).iter().map(|row| (row[0].clone(), row[1].parse().unwrap())).collect();
        let expected = samples.values().filter(|&&value| value > 90.0).count();
        let folder = Folder::with(&[("policies/p.yaml", "rules: {r: {metric: m, add: {above: 90}}}")]);
        let summary = folder.trimtab(&["replay", "--data", &format!("m={}", path.display())]).success();
        assert_has(&summary, &[&format!("decisions       {expected} add")]);
    }
}

#[test]
fn a_backfilled_prometheus_gives_the_same_decisions_as_the_csv() {
    let path = dataset("cloudwatch/ec2_cpu_utilization_825cc2.csv");
    let seconds = |text: &str| TimeReader::default().read(text).unwrap().seconds() as i64;
    let samples: Vec<(i64, String)> = rows(&path).iter().map(|row| (seconds(&row[0]), row[1].clone())).collect();
    let (folder, address) = (Folder::with(&[]), free_address());
    let page: String = samples.iter().map(|(time, value)| format!("cpu {value} {time}\n")).collect();
    folder.write("page.txt", page + "# EOF\n");
    let backfill = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=500h", "page.txt", "tsdb"];
    run(folder.command("promtool").args(backfill)).success();
    let _prometheus = Prometheus::start(&folder, &address, "");

    folder.write("source.yaml", format!("sources: {{prom: {{prometheus: 'http://{address}'}}}}"));
    let plain = "
rules:
  load: {metric: cpu, function: average, window: 20m, add: {above: 93}, reduce: {below: 90, frequency: 2}, target: web}
  count: {metric: cpu, function: count, window: 25h, every: 1h, add: {above: 0}}
targets: {web: {min: 1, max: 9, cooldown: {reduce: 30m}}}
alerts: {gap: {absent: cpu, within: 6m}}";
    folder.write("plain.yaml", plain);
    let (first, last) = (samples[0].0, samples[samples.len() - 1].0);
    let replay = |from: i64, more: &[&str]| {
        let range = ["--from", &from.to_string(), "--to", &last.to_string()];
        folder.trimtab(&[&["replay", "source.yaml"], more, &range, &["--format", "json"]].concat()).success()
    };
    for from in [first, first + 10 * 86_400] {
        let from_csv = replay(from, &["plain.yaml", "--data", &format!("cpu={}", path.display())]);
        assert_has(&from_csv, &[r#""event":"add""#, r#""event":"reduce""#]);
        assert!(replay(from, &["plain.yaml"]) == from_csv, "from {from}, the decisions differ");
    }

    // Two weeks of minutes take two pages, and no minute may be lost or repeated between them.
    let queried = "
metrics: {asked: {source: prom, query: 'last_over_time(cpu[299s])'}}
rules: {any: {metric: asked, add: {above: -1}}}";
    folder.write("queried.yaml", queried);
    let minutes = samples.iter().flat_map(|(time, value)| (0..5).map(move |n| (time + 60 * n, value.parse().unwrap())));
    let expected: Vec<(i64, f64)> = minutes.filter(|&(time, _)| time <= last).collect();
    let decided = |line: &str| {
        let decision: serde_json::Value = serde_json::from_str(line).unwrap();
        (seconds(decision["time"].as_str().unwrap()), decision["value"].as_f64().unwrap())
    };
    assert!(expected.len() > 11_000);
    assert!(replay(first, &["queried.yaml"]).lines().map(decided).eq(expected));
}

#[test]
fn every_llm_request_is_counted() {
    let path = dataset("llm-requests/AzureLLMInferenceTrace_code.csv");
    let policy = "
metrics: {ContextTokens: {kind: event}}
rules:
  count: {metric: ContextTokens, function: count, window: 2h, add: {above: 1e99}}
  sum:   {metric: ContextTokens, function: sum, window: 2h, add: {above: 1e99}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    folder
        .trimtab(&["replay", "--data", path.to_str().unwrap(), "--to", "2023-11-16 19:30", "--gauges", "g.txt"])
        .success();
    let tokens: Vec<f64> = rows(&path).iter().map(|row| row[1].parse().unwrap()).collect();
    assert_eq!(gauge(&folder.read("g.txt"), r#"trimtab_rule_value{rule="count"}"#), Some(tokens.len() as f64));
    assert_eq!(gauge(&folder.read("g.txt"), r#"trimtab_rule_value{rule="sum"}"#), Some(tokens.iter().sum()));
}

#[test]
fn every_sample_of_every_page_is_read() {
    let pages = std::fs::read_dir(dataset("openmetrics")).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<_> =
        pages.filter(|path| !path.ends_with("LICENSE")).chain([dataset("node-exporter/metrics.txt")]).collect();
    assert_eq!(pages.len(), 45);
    for path in pages {
        let text = &std::fs::read_to_string(&path).unwrap();
        let lines: Vec<&str> = text.lines().filter(|line| !line.starts_with('#') && !line.is_empty()).collect();
        let wanted = lines.iter().map(|line| line.split(['{', ' ']).next().unwrap().into()).collect();
        let page = Page { text, content_type: "", time: Time::default(), latest: Time::MAX, strict: true };
        let batch =
            Parser::default().parse(&page, &wanted).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        assert_eq!(batch.samples.len(), lines.len(), "{}", path.display());
    }
}
