//! The tables of keys, and what follows from them.

use std::sync::Arc;

use insta::assert_snapshot;
use trimtab::diagnostic::{Report, SourceFile};
use trimtab::policy::PolicySet;

fn compile(policy: &str) -> PolicySet {
    let file = |name: &str, text: &str| [Arc::new(SourceFile { name: name.into(), text: text.into() })];
    let scripts = file("s.rhai", "fn twice(x) { x * 2 }");
    PolicySet::compile(&file("p.yaml", policy), &scripts, Report::default()).unwrap_or_else(|errors| panic!("{errors}"))
}

fn fingerprints(set: &PolicySet) -> Vec<String> {
    let mut lines = Vec::new();
    lines.extend(set.metrics.iter().map(|metric| format!("metric {} {}", metric.name, metric.fingerprint)));
    lines.extend(set.rules.iter().map(|rule| format!("rule {} {}", rule.common.name, rule.fingerprint)));
    lines.extend(set.watchdogs.iter().map(|dog| format!("watchdog {} {}", dog.common.name, dog.fingerprint)));
    lines.extend(set.alerts.iter().map(|alert| format!("alert {} {}", alert.common.name, alert.fingerprint)));
    lines.sort();
    lines
}

/// Fingerprints are stored. If one of these changes, an upgrade resets streaks and resolves alerts as edited.
#[test]
fn an_unchanged_definition_keeps_the_fingerprint_that_earlier_releases_stored() {
    let set = compile(
        r#"
sources: {prom: {prometheus: "http://127.0.0.1:9090"}}
functions: {spread: values.max() - values.min()}
parameters: {Ten: 10, Slots: twice(asked)}
metrics:
  asked: {source: prom, query: sum(up), default: 0, healthy: up == 1, every: 30s}
  named: {metric: 'jobs{env="prod"}', function: p95, window: 10m, max_age: 2m, aggregate: sum, by: [queue]}
  ratio: {expr: "named / max(asked, 1)"}
  deploys: {kind: event}
  nightly: {max_age: 26h}
constraints: {any: {check: rule.every > 0}}
targets: {web: {min: 1, max: Slots}}
pools: {db: {slots: {low: 1}, priorities: [{when: labels.user == "a", priority: high}]}}
rules:
  least: {metric: m, add: {above: 1}}
  built-in: {metric: WaitingJobs, provider: db, reduce: {below: 1}}
  most:
    metric: ratio
    function: spread
    window: 1h
    max_age: 90s
    aggregate: max
    every: 30s
    target: web
    add: {margin: +10%, at_least: capacity * Ten, frequency: 3, step: twice(value), when: nightly > 0}
    reduce: {margin: "*2", below: Ten, step: 2}
watchdogs:
  least: {depth: d, processed: p, capacity: 50}
  most: {depth: named, processed: p, capacity: Slots, arm_above: 50%, trip_below: 0.1, frequency: 2, grace: 1m, every: 1m}
alerts:
  when: {when: ratio > Ten}
  absent: {absent: 'nightly{job="a"}', within: 5m, frequency: 2, every: 10s}
  sequence: {sequence: [{metric: deploys}, {metric: ratio, when: value > 1}], within: 10m, by: [a, b]}
"#,
    );
    assert_snapshot!(format!("{}\nset {}", fingerprints(&set).join("\n"), set.fingerprint()));
}
