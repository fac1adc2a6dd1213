//! Windows that are filled from the past of a real Prometheus.

use trimtab::time::Duration;

use crate::support::{Folder, Host, Prometheus, assert_has, free_address, run, until};

/// Two hours of `jobs` that go on into the next hour, with a peak of 90 from 50 to 40 minutes ago.
fn prometheus_with_a_past(folder: &Folder) -> Prometheus {
    let now = trimtab::host::now().floor(Duration::seconds(1)).seconds();
    let line = |minute: i32| {
        let value = if (-50..-40).contains(&minute) { 90 } else { 10 };
        format!("jobs{{queue=\"a\"}} {value} {}\n", now + f64::from(minute) * 60.0)
    };
    folder.write("past.txt", (-120..60).map(line).collect::<String>() + "# EOF\n");
    run(folder.command("promtool").args(["tsdb", "create-blocks-from", "openmetrics", "past.txt", "tsdb"])).success();
    Prometheus::start(folder, &free_address(), "")
}

#[test]
fn a_window_is_whole_at_once_after_a_start_and_after_an_edit_that_lengthens_it() {
    let folder = Folder::with(&[]);
    let prometheus = prometheus_with_a_past(&folder);
    let policy = |window: &str| {
        format!(
            "
sources: {{prom: {{prometheus: 'http://{}'}}}}
metrics:
  there:   {{source: prom, query: 'count(jobs)'}}
  jobs:    {{source: prom, query: jobs, healthy: there == 1}}
  doubled: {{expr: jobs * 2}}
  sparse:  {{source: prom, query: 'jobs < 50'}}
rules:
  direct:  &rule {{metric: jobs, function: max, window: {window}, every: 1s, add: {{above: 999}}}}
  defined: {{<<: *rule, metric: doubled}}
  sparse:  {{<<: *rule, metric: sparse}}",
            prometheus.address
        )
    };
    folder.write("policies/p.yaml", policy("30m"));
    let host = Host::start(&folder, &[]);
    let gauge = |kind: &str, rule: &str| host.gauge(&format!("trimtab_rule_{kind}{{rule=\"{rule}\",queue=\"a\"}}"));
    let is_whole = |rule: &str, value: f64| gauge("value", rule) == Some(value) && gauge("partial", rule).is_none();
    until("the windows are whole", || is_whole("direct", 10.0) && is_whole("sparse", 10.0));
    until("the window of the defined metric is whole", || is_whole("defined", 20.0));

    folder.write("policies/p.yaml", policy("1h"));
    assert_eq!(host.post("/-/reload", String::new()).0, 200);
    until("the longer windows have the peak", || is_whole("direct", 90.0) && is_whole("defined", 180.0));
    until("the empty answers are known", || {
        host.ask(&["explain", "sparse"]).success().contains("its answer was empty")
    });
    assert_has(&host.ask(&["explain", "sparse"]).success(), &["lacks 10m of the window of 1h"]);
}

#[test]
fn a_window_is_filled_once_a_wrong_address_is_mended() {
    let folder = Folder::with(&[]);
    let prometheus = prometheus_with_a_past(&folder);
    let policy = |address: &str| {
        format!(
            "
sources: {{prom: {{prometheus: 'http://{address}'}}}}
metrics: {{jobs: {{source: prom, query: jobs}}}}
rules: {{peak: {{metric: jobs, function: max, window: 1h, every: 1s, add: {{above: 999}}}}}}"
        )
    };
    folder.write("policies/p.yaml", policy(&free_address()));
    let host = Host::start(&folder, &[]);
    host.wait_for_log("source failed");
    folder.write("policies/p.yaml", policy(&prometheus.address));
    host.wait_for(r#"trimtab_rule_value{rule="peak",queue="a"}"#, 90.0);
    assert_eq!(host.gauge(r#"trimtab_rule_partial{rule="peak",queue="a"}"#), None);
}

#[test]
fn an_offset_has_a_value_at_once_after_a_start_an_edit_and_a_restart() {
    let folder = Folder::with(&[]);
    let prometheus = prometheus_with_a_past(&folder);
    let policy = |offset: &str| {
        format!(
            "
sources: {{prom: {{prometheus: 'http://{}'}}}}
metrics:
  jobs:   {{source: prom, query: jobs}}
  before: {{metric: jobs, offset: {offset}}}
  ratio:  {{expr: before / jobs}}
rules:
  direct:   &rule {{metric: jobs, offset: {offset}, every: 1s, add: {{above: 999}}}}
  windowed: {{<<: *rule, function: min, window: 2m}}
  defined:  {{metric: ratio, every: 1s, add: {{above: 999}}}}",
            prometheus.address
        )
    };
    let wait_for = |host: &Host, jobs: f64| {
        let gauge = |kind: &str, rule: &str| host.gauge(&format!("trimtab_rule_{kind}{{rule=\"{rule}\",queue=\"a\"}}"));
        for (rule, value) in [("direct", jobs), ("windowed", jobs), ("defined", jobs / 10.0)] {
            until(&format!("{rule} is {value} and whole"), || {
                gauge("value", rule) == Some(value) && gauge("partial", rule).is_none()
            });
        }
    };
    folder.write("policies/p.yaml", policy("20m"));
    let host = Host::start(&folder, &[]);
    wait_for(&host, 10.0);

    folder.write("policies/p.yaml", policy("45m"));
    assert_eq!(host.post("/-/reload", String::new()).0, 200);
    wait_for(&host, 90.0);

    drop(host);
    wait_for(&Host::start(&folder, &[]), 90.0);
}

#[test]
fn a_rule_with_serve_starts_from_the_past_of_its_query() {
    let folder = Folder::with(&[]);
    let prometheus = prometheus_with_a_past(&folder);
    let policy = format!(
        "
sources: {{prom: {{prometheus: 'http://{}'}}}}
metrics:
  jobs:    {{source: prom, query: jobs, every: 10s}}
  doubled: {{expr: jobs * 2}}
rules:
  direct:  &rule {{metric: jobs, every: 10s, track: {{each: 1, serve: 99%}}, target: web}}
  defined: {{<<: *rule, metric: doubled}}
targets: {{web: {{min: 1, max: 999, initial: 1}}}}",
        prometheus.address
    );
    folder.write("policies/p.yaml", policy);
    let host = Host::start(&folder, &[]);
    let two_hours = regex::Regex::new(r"(learnt for only|after) (1h59m|2h)").unwrap();
    for rule in ["direct", "defined"] {
        until("it has learnt", || two_hours.is_match(&host.ask(&["explain", rule]).success()));
    }
    assert_has(&host.ask(&["explain", "direct"]).success(), &["(forecast ", "of the demand so far, for a goal of 99%"]);
}
