//! No flag that writes a file may destroy an input, another output, or the next load of the policies.

use std::os::unix::fs::symlink;

use crate::support::{Folder, assert_has};

const POLICY: &str = "
sources: {prom: {prometheus: 'http://127.0.0.1:1', bearer_token_file: token}}
receivers: {hook: {webhook: 'http://127.0.0.1:1', secret_file: secret, body: '#{}', body_files: {key: key}}}
rules: {r: {metric: m, add: {above: 1}}}";
const RULE: &str = "rules: {r: {metric: m, add: {above: 2}}}";
const FILES: [(&str, &str); 10] = [
    ("policies/p.yaml", POLICY),
    ("policies/p.test.yaml", "tests: {doubles: {scripts: [{call: 'twice(2)', gives: 4}]}}"),
    ("scripts/s.rhai", "fn twice(x) { 2 * x }"),
    ("teams/red/p.yaml", RULE),
    ("old/p.yaml", RULE),
    ("data.csv", "time,value\n2026-01-05T00:00:00Z,1\n2026-01-05T00:05:00Z,2\n"),
    ("token", "t"),
    ("secret", "s"),
    ("key", "k"),
    ("elsewhere/notes.txt", "reached by a link from the policies"),
];
const REPLAY: [&str; 7] = ["replay", "--data", "m=data.csv", "--against", "old", "--teams", "teams"];
const TEST: [&str; 3] = ["test", "--teams", "teams"];

fn folder() -> Folder {
    let folder = Folder::with(&FILES);
    symlink("../elsewhere", folder.path("policies/linked")).unwrap();
    folder
}

#[track_caller]
fn assert_refused(folder: &Folder, command: &[&str], flags: &[&str], why: &str) {
    let outcome = folder.trimtab(&[command, flags].concat());
    assert_eq!(outcome.stdout, "", "{flags:?}");
    assert_has(&outcome.fault(), &[why]);
    for (name, text) in FILES {
        assert_eq!(folder.read(name), text);
    }
}

#[test]
fn no_input_is_overwritten_under_any_name() {
    let folder = folder();
    for (number, (input, _)) in FILES[..9].iter().enumerate() {
        let (soft, hard) = (format!("soft{number}"), format!("hard{number}"));
        symlink(input, folder.path(&soft)).unwrap();
        std::fs::hard_link(folder.path(input), folder.path(&hard)).unwrap();
        let why = format!("would overwrite the input {input}");
        for name in [input, &*format!("old/../{input}"), folder.path(input).to_str().unwrap(), &soft, &hard] {
            assert_refused(&folder, &REPLAY, &["--report", name], &why);
            assert_refused(&folder, &REPLAY, &["--gauges", name], &why);
            if !["old/p.yaml", "data.csv"].contains(input) {
                assert_refused(&folder, &TEST, &["--junit", name], &why);
            }
        }
    }
    assert_refused(&folder, &["test", "policies/p.test.yaml"], &["--junit", "policies/p.yaml"], "would overwrite");
}

#[test]
fn two_outputs_do_not_share_a_file() {
    let folder = folder();
    symlink("out", folder.path("link")).unwrap();
    for other in ["out", "./old/../out", "link"] {
        assert_refused(&folder, &REPLAY, &["--gauges", "out", "--report", other], "--gauges writes the same file");
    }
    assert_refused(&folder, &REPLAY, &["--save-test", "a.test.yaml", "--report", "a.test.yaml"], "the same file");
    assert!(!folder.path("out").exists() && !folder.path("a.test.yaml").exists());
}

#[test]
fn no_output_lands_where_it_would_be_loaded() {
    let folder = folder();
    symlink("policies/new.yaml", folder.path("link")).unwrap();
    for name in
        ["policies/a.YML", "scripts/a.rhai", "teams/red/a.test.yaml", "teams/a.yaml", "elsewhere/a.yaml", "link"]
    {
        assert_refused(&folder, &REPLAY, &["--gauges", name], "would be loaded");
        assert_refused(&folder, &TEST, &["--junit", name], "would be loaded");
        assert!(!folder.path(name).exists());
    }
}

#[test]
fn a_file_that_cannot_be_made_is_refused_before_the_work() {
    let folder = folder();
    symlink("circle", folder.path("circle")).unwrap();
    for name in ["nowhere/out.xml", "old", "circle"] {
        assert_refused(&folder, &TEST, &["--junit", name], "cannot write --junit");
    }
    assert_refused(&folder, &REPLAY, &["--save-test", "policies/p.test.yaml"], "is there already");
}

#[test]
fn harmless_outputs_are_written_and_written_again() {
    let folder = folder();
    for [gauges, report] in [["a.yaml", "policies/a.html"], ["a.yaml", "policies/.a.yaml"], ["/dev/null", "/dev/null"]]
    {
        folder.trimtab(&[&REPLAY[..], &["--gauges", gauges, "--report", report]].concat()).success();
    }
    assert_has(&folder.read("a.yaml"), &["trimtab_rule_value"]);
    assert_has(&folder.trimtab(&["test", "--junit", "/dev/stdout"]).success(), &["<testsuite"]);
}
