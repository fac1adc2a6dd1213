//! The tables of keys, and what follows from them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use insta::assert_snapshot;
use serde_json::{Value, json};
use trimtab::diagnostic::{Diagnostics, Report, SourceFile};
use trimtab::policy::keys::{Absent, Key, Shape, Table};
use trimtab::policy::{FILE, PolicySet, Section, yaml};

use crate::support::shipped;

fn file(name: &str, text: &str) -> Arc<SourceFile> {
    SourceFile::new(name, text)
}

fn try_to_compile(policy: &str) -> Result<PolicySet, Diagnostics> {
    PolicySet::compile(&[file("p.yaml", policy)], &[file("s.rhai", "fn twice(x) { x * 2 }")], Report::default())
}

fn compile(policy: &str) -> PolicySet {
    try_to_compile(policy).unwrap_or_else(|errors| panic!("{errors}"))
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
    let fingerprints = format!("{}\nset {}", fingerprints(&set).join("\n"), set.fingerprint());
    assert_snapshot!(fingerprints);
}

/// A set with a map for every table, and few optional keys. The tests below try each key in each of its maps.
const SPARSE: &str = r#"
sources:
  prom: {prometheus: "http://a", tls: {}, basic_auth: {username: u, password_file: p}}
  prom2: {prometheus: "http://a"}
  page: {scrape: "http://a"}
  here: {system: {}}
  broker: {redis: "rediss://a"}
  api: {json: "http://a", oauth2: {token_url: "http://a", client_id: c, client_secret_file: s, tls: {}}}
  db: {command: [psql]}
metrics:
  named: {metric: m, aggregate: sum}
  computed: {expr: m + 1}
  asked: {source: prom, query: up}
  long: {source: broker, length: jobs}
  behind: {source: broker, lag: jobs, group: g}
  picked: {source: api, read: body}
  pushed: {description: d}
constraints: {c: {metrics: [unread]}}
rules:
  r: {metric: m, aggregate: sum, add: {above: 100}, reduce: {below: 1}}
  each: {metric: m, track: {each: 10}, target: k}
  average: {metric: m, track: {average: 0.7}, target: k}
targets:
  t: {min: 1, max: 9, cooldown: {}, max_step: {add: 4}, fallback: {after: 1m, capacity: 1}}
  k: {min: 1, max: 9, kubernetes: {deployment: d}, model: {demand: d, each: 5, utilization: m, backlog: b}}
watchdogs: {w: {depth: d, processed: p, capacity: 5}}
alerts:
  when: {when: m > 1}
  absent: {absent: m, within: 1m}
  sequence: {sequence: [{metric: a}, {metric: b}], within: 1m}
receivers: {hook: {webhook: "http://a"}}
pools: {p: {slots: {low: 1}, queue: {}, priorities: [{priority: low}]}}
shares: {s: {groups: {g: {min: 1}}}}
"#;

fn sparse() -> Value {
    yaml::parse(&file("p.yaml", SPARSE), &Report::default()).unwrap()[0].json(|text| text.into())
}

/// Each key that could stand in the value, with the JSON pointer to its map.
fn places(shape: Shape, value: &Value, pointer: &str) -> Vec<(String, &'static Key)> {
    let mut found = Vec::new();
    match (shape, value) {
        (Shape::Keys(table), Value::Object(map)) => {
            for key in table.all() {
                found.push((pointer.to_string(), key));
                if let Some(inner) = map.get(key.name) {
                    found.extend(places(key.shape, inner, &format!("{pointer}/{}", key.name)));
                }
            }
        }
        (Shape::Map(shape), Value::Object(map)) => {
            for (name, inner) in map {
                found.extend(places(*shape, inner, &format!("{pointer}/{name}")));
            }
        }
        (Shape::List(shape), Value::Array(items)) => found.extend(places(*shape, &items[0], &format!("{pointer}/0"))),
        _ => {}
    }
    found
}

fn sparse_places() -> Vec<(String, &'static Key)> {
    places(Shape::Keys(&FILE), &sparse(), "")
}

fn sparse_with(pointer: &str, key: &Key, value: Value) -> Result<PolicySet, Diagnostics> {
    let mut document = sparse();
    document.pointer_mut(pointer).unwrap()[key.name] = value;
    try_to_compile(&document.to_string())
}

fn tables_under(table: &'static Table, tables: &mut BTreeMap<&'static str, &'static Table>) {
    tables.insert(table.what, table);
    for inner in table.keys.iter().filter_map(|key| key.shape.table()).chain(table.includes.iter().copied()) {
        tables_under(inner, tables);
    }
}

fn all_tables() -> BTreeMap<&'static str, &'static Table> {
    let mut tables = BTreeMap::new();
    tables_under(&FILE, &mut tables);
    tables
}

#[test]
fn every_key_in_a_table_is_read() {
    compile(SPARSE);
    let places = sparse_places();
    for key in all_tables().values().flat_map(|table| table.all()) {
        assert!(places.iter().any(|(_, tried)| *tried == key), "SPARSE needs a map that can hold `{}`", key.name);
    }
    for (pointer, key) in places {
        assert!(sparse_with(&pointer, key, json!([[]])).is_err(), "nothing reads {pointer}/{}", key.name);
    }
    for section in FILE.keys {
        assert!(section.name.parse::<Section>().is_ok(), "{}", section.name);
    }
}

/// All that was compiled, less what only says where or whether something was written.
fn effect(set: &PolicySet) -> String {
    let PolicySet { sources, metrics, readings, rules, targets, watchdogs, alerts, receivers, pools, shares, .. } = set;
    let all =
        format!("{:?}", (sources, metrics, readings, rules, targets, watchdogs, alerts, receivers, pools, shares));
    let written = regex::Regex::new(r"Span \{.*? range: \d+\.\.\d+ \}|states_every: \w+").unwrap();
    written.replace_all(&all, "").into()
}

#[test]
fn writing_a_default_changes_nothing() {
    let without = effect(&compile(SPARSE));
    let mut tried = 0;
    for (pointer, key) in sparse_places() {
        // `forget_after` is kept as stated, since its default grows with `max_age`.
        let Some(default) = key.default_text().filter(|_| key.name != "forget_after") else { continue };
        match sparse_with(&pointer, key, default.into()) {
            Ok(set) => assert!(effect(&set) == without, "{pointer}/{} has another default", key.name),
            // It does not go with the form of this definition.
            Err(errors) => assert!(errors.0[0].message.starts_with(&format!("`{}` ", key.name)), "{errors}"),
        }
        tried += 1;
    }
    assert!(tried > 50);
}

/// Values of which most keys of this shape take at least one.
fn other_values(shape: Shape) -> Vec<Value> {
    match shape {
        Shape::Choice(words) | Shape::Word(words) | Shape::TextSuchAs(words) => {
            words.iter().rev().take(1).map(|&word| word.into()).collect()
        }
        Shape::Duration => vec!["7m".into()],
        Shape::Number => vec!["7".into(), "7%".into()],
        Shape::Truth => vec!["true".into(), "false".into()],
        Shape::Expression => vec!["7".into(), "m > 7".into()],
        Shape::Map(_) => vec![json!({"a": "b"})],
        _ => ["hook", "t", "prom2", "+7"].map(Value::from).to_vec(),
    }
}

/// Of the definition that the pointer leads into, if it is of a kind that has one.
fn fingerprint_at(set: &PolicySet, pointer: &str) -> Option<String> {
    let mut steps = pointer.split('/').skip(1);
    let start = format!("{} {} ", steps.next()?.trim_end_matches('s'), steps.next()?);
    fingerprints(set).into_iter().find(|line| line.starts_with(&start))
}

#[test]
fn an_edit_changes_a_fingerprint_just_where_the_table_says_so() {
    let unedited = compile(SPARSE);
    let mut tried = 0;
    for (pointer, key) in sparse_places() {
        let Some(before) = fingerprint_at(&unedited, &pointer) else { continue };
        let edits = other_values(key.shape).into_iter().filter_map(|value| sparse_with(&pointer, key, value).ok());
        let after: Vec<_> = edits.map(|set| fingerprint_at(&set, &pointer)).collect();
        // Without `metric`, a metric's `max_age` is in the fingerprints of its readers instead.
        if after.is_empty() || (key.name == "max_age" && pointer.starts_with("/metrics") && pointer != "/metrics/named")
        {
            continue;
        }
        let changes = after.iter().any(|after| after.as_ref() != Some(&before));
        assert_eq!(changes, key.resets_state, "{pointer}/{}", key.name);
        tried += 1;
    }
    assert!(tried > 80, "{tried}");
}

const MARK: [&str; 2] = ["<!-- keys of ", " -->"];

fn marked_table(line: &str) -> Option<&str> {
    line.strip_prefix(MARK[0])?.strip_suffix(MARK[1])
}

/// The keys of a table and of the tables in it, except those that have a place of their `own` in the manual.
fn rows(table: &Table, prefix: &str, own: &BTreeSet<&str>) -> Vec<(String, &'static Key)> {
    let mut found = Vec::new();
    for key in table.keys {
        let name = format!("{prefix}{}", key.name);
        found.push((name.clone(), key));
        if let Some(inner) = key.shape.table().filter(|inner| !own.contains(inner.what)) {
            let step = match key.shape {
                Shape::List(_) => "[].",
                Shape::Map(_) => ".NAME.",
                _ => ".",
            };
            found.extend(rows(inner, &format!("{name}{step}"), own));
        }
    }
    for included in table.includes.iter().filter(|included| !own.contains(included.what)) {
        let is_replaced = |key: &Key| table.keys.iter().any(|own| own.name == key.name);
        found.extend(rows(included, prefix, own).into_iter().filter(|(_, key)| !is_replaced(key)));
    }
    found
}

fn markdown(table: &Table, own: &BTreeSet<&str>, page: &str) -> String {
    let rows = rows(table, "", own);
    let has_state = rows.iter().any(|(_, key)| key.resets_state);
    let mut text = String::from(if has_state {
        "| key | default | [resets](policies.md#edits) | meaning |\n|---|---|---|---|\n"
    } else {
        "| key | default | meaning |\n|---|---|---|\n"
    });
    for (name, key) in rows {
        let default = match key.absent {
            Absent::Nothing => String::new(),
            Absent::Error => "required ".into(),
            Absent::Text(text) => format!("`{text}` "),
            Absent::Duration(duration) => format!("`{duration}` "),
            Absent::Derived(words) => format!("{words} "),
        };
        text += &format!("| `{name}` | {default}| ");
        if has_state {
            text += if key.resets_state { "yes | " } else { "| " };
        }
        text += &format!("{} |\n", key.text.replace('|', "\\|"));
    }
    text.replace(&format!("]({page}#"), "](#")
}

/// The page with the table after each mark written afresh.
fn renewed(page: &str, text: &str, own: &BTreeSet<&str>) -> String {
    let tables = all_tables();
    let mut renewed = String::new();
    let mut lines = text.lines().peekable();
    while let Some(line) = lines.next() {
        renewed += &format!("{line}\n");
        if let Some(what) = marked_table(line) {
            while lines.next_if(|line| line.starts_with('|')).is_some() {}
            renewed += &markdown(tables[what], own, page);
        }
    }
    renewed
}

#[test]
fn the_manual_lists_the_keys_as_their_tables_do() {
    let paths = std::fs::read_dir(shipped("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .map(|path| (std::fs::read_to_string(&path).unwrap(), path))
        .filter(|(text, _)| text.contains(MARK[0]))
        .collect();
    let marked: BTreeSet<&str> = pages.iter().flat_map(|(text, _)| text.lines().filter_map(marked_table)).collect();
    for section in FILE.keys.iter().filter_map(|key| key.shape.table()) {
        assert!(marked.contains(section.what), "no page has the line `{}{}{}`", MARK[0], section.what, MARK[1]);
    }
    for (text, path) in &pages {
        let renewed = renewed(&path.file_name().unwrap().to_string_lossy(), text, &marked);
        if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
            std::fs::write(path, renewed).unwrap();
        } else {
            assert!(renewed == *text, "the keys in {} are stale: run this with INSTA_UPDATE=always", path.display());
        }
    }
}
