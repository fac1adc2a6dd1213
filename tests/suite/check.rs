//! What `check` and `constraints` print, and which files they read.

use insta::assert_snapshot;

use crate::support::{Folder, assert_has, shipped};

const RULE: &str = "rules:\n  r: {metric: m, add: {above: 1}}\n";

fn errors(policy: &str) -> String {
    Folder::with(&[("policies/p.yaml", policy)]).trimtab(&["check"]).fault()
}

#[test]
fn every_fault_of_a_file_comes_at_once() {
    assert_snapshot!(errors(
        r#"sources:
  prom: {prometheus: localhost:9090}
metrics:
  ratio: {expr: "size / flor(b)"}
  sum: backlog + 1
parameters:
  Limit: >
    if hour("Europe/Berln") > 8
      { 10 } else { 20 }
rules:
  one:
    metric: jobs{queue=gpu}
    function: avrage
    window: 5
    add: {above: 80%, frequncy: 2}
    reduce: {below: capacity, frequency: 0}
  two:
    metric: m
    by: [queue]
    add:
      above: 1
      when: !ready && x
    target: wbe
  three:
    metric: m
    add: {margin: +6, above: 20}
    reduce: {margin: -8, below: 10}
  four:
    metric: m
    add: {above: max(a, b)}
    reduce: {below:3}
targets:
  web: {min: 1}
"#
    ));
}

#[test]
fn each_fault_names_its_place_and_cause() {
    for (policy, parts) in [
        ("rules:\n  r:\n    metric: m\n    add:\n      above: 1\n      when: ! ready\n", &["p.yaml:6:13", "quote"][..]),
        ("rules:\n  r: {metric: m, add: {margin: *2, above: 1}}\n", &["p.yaml:2:32", "\"*2\" in quotes"]),
        ("rules:\n  r: {metric: m, add: {margin: /1e-323%, above: 1}}\n", &["p.yaml:2:32", "divides by zero"]),
        ("rules:\n\tr: {}\n", &["p.yaml:2", "spaces"]),
        ("rules:\n  r: {metric: m, add: {above: 1}}\n  r: {metric: m}\n", &["p.yaml:3:3", "given twice"]),
        ("rule:\n  r: {}\n", &["p.yaml:1:1", "did you mean `rules`?"]),
        ("rules:\n  r: {metric: m, add: }\n", &["p.yaml:2", "`add` needs one of `above`"]),
        ("rules:\n  r: {metric: m, add: {above: 1, below: 2}}\n", &["`below` does not go with `above`"]),
        (
            "rules:\n  r: {metric: m, add: {above: 1 / 0, step: true}}\n",
            &["p.yaml:2:31", "always be unknown: division by zero", "expected a number"],
        ),
        ("rules:\n  r: {metric: m, add: {above: NaN}}\n", &["expected a number"]),
        ("rules:\n  r: {metric: m, add: {above: 1, when: 2}}\n", &["expected true or false"]),
        ("rules:\n  r: {metric: m, add: {above: 1}, reduce: {not_equals: 0}}\n", &["meets both sides"]),
        ("rules:\n  r: {metric: m, add: {at_least: 5}, reduce: {at_most: 5}}\n", &["the value 5 meets both"]),
        ("metrics:\n  m: {metric: m, aggregate: sum}\n", &["p.yaml:2:15", "depends on itself"]),
        ("parameters: {A: B + 1, B: m}\nmetrics:\n  m: {expr: A}\n", &["m → A → B → m"]),
        ("functions:\n  f: \"\\\"é\\\".len + // note\\n flor(1)\"\n", &["p.yaml:2:", "floor"]),
        ("# nothing yet\n", &["no policy"]),
        ("metrics:\n  m: {kind: event}\n", &["no policy"]),
        (&format!("rules: {}", "[".repeat(100_000)), &["p.yaml:1"]),
    ] {
        assert_has(&errors(policy), parts);
    }
}

#[test]
fn aliases_serve_honest_files_and_no_others() {
    let rules: String = (1..500).map(|n| format!("  r{n}: {{<<: *base, metric: m{n}}}\n")).collect();
    let honest = format!("rules:\n  r0: &base {{metric: m, add: {{above: 1}}}}\n{rules}");
    assert_has(
        &Folder::with(&[("policies/p.yaml", &honest)]).trimtab(&["check"]).success(),
        &["rule r499: m499", "500 rules"],
    );
    let levels: String = (1..20).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
    assert_has(&errors(&format!("a0: &a0 x\n{levels}")), &["aliases expand"]);
}

#[test]
fn success_prints_the_zones_and_the_pushed_metrics() {
    let policy = r#"
parameters: {Slots: workers * 8, Ten: 10}
rules:
  a: {metric: m, add: {margin: +2, above: 20}, reduce: {margin: -5%, below: Ten}}
  b: {metric: m, function: P95, aggregate: max, by: zone, add: {at_least: 3}}
  c: {metric: m, add: {below: 2}, reduce: {above: 2}}
  d: {metric: m, add: {equals: 2, when: m > 0}}
  e: {metric: m, add: {margin: "*2", above: Slots}, reduce: {at_most: slots}}
"#;
    let outcome = Folder::with(&[("policies/p.yaml", policy)]).trimtab(&["check"]);
    assert_has(&outcome.stderr, &["warning", "p.yaml:8", "did you mean `Slots`?"]);
    assert_snapshot!(outcome.success());
}

#[test]
fn files_are_found_as_documented_and_read_as_saved() {
    let folder =
        Folder::with(&[("policies/a/b/deep.YML", RULE), ("scripts/s.rhai", "\u{feff}fn two() {\r\n 2\r\n}\r\n")]);
    for ignored in
        [".hidden.yaml", ".git/x.yaml", "p.yaml~", "p.yaml.bak", "#p.yaml#", "p.test.yaml", "p.d.rhai", "README.md"]
    {
        folder.write(&format!("policies/{ignored}"), "{{{");
    }
    std::os::unix::fs::symlink("user@host.123", folder.path("policies/.#p.yaml")).unwrap();
    let windows = "\u{feff}rules:\r\n  w: {metric: m, add: {above: two()}}\r\n---\r\ntargets: {t: {min: 1, max: 2}}";
    folder.write("policies/windows.yaml", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_has(&folder.trimtab(&["check"]).success(), &["value ≤ 2", "2 rules, 1 target"]);
    assert_has(&folder.trimtab(&["check", "policies", ".", "policies/windows.yaml"]).success(), &["2 rules"]);

    assert_has(&folder.trimtab(&["check", "nowhere"]).fault(), &["cannot read nowhere"]);
    folder.write("policies/old.yaml", b"\n# gr\xf6\xdfe\n");
    assert_has(&folder.trimtab(&["check"]).fault(), &["old.yaml:2", "UTF-8"]);
    assert_eq!(folder.trimtab(&["check", "--nonsense"]).status, 2);
}

#[test]
fn the_shipped_policies_load_without_a_warning() {
    let outcome = Folder::with(&[]).trimtab(&["constraints", &shipped("policies"), &shipped("scripts")]);
    assert_eq!(outcome.stderr, "");
    assert_snapshot!(outcome.success());
}

#[test]
fn a_no_break_space_that_breaks_the_yaml_is_named() {
    let folder = Folder::with(&[("policies/p.yaml", "targets:\n  web:\n    min:\u{a0}1\n    max: 2\n")]);
    assert_has(&folder.trimtab(&["check"]).stderr, &["line 3 has a no-break space"]);
}
