//! `changes` and `rollback`.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Folder, Host, assert_has};

const THRESHOLD: &str = r#"trimtab_rule_threshold{rule="r",side="add"}"#;

fn policy(threshold: u32) -> String {
    format!(
        "rules:\n  r:\n    metric: m\n    every: 50ms\n    add: {{above: {threshold}}}\n\
         receivers:\n  hook: {{webhook: 'http://127.0.0.1:1/s3cret{threshold}'}}\n"
    )
}

fn edit(host: &Host, folder: &Folder, file: &str, text: &str) -> (u16, String) {
    folder.write(file, text);
    host.post("/-/reload", "")
}

#[track_caller]
fn runs(host: &Host, threshold: u32) {
    host.push_until("m 0", "the set runs", || host.gauge(THRESHOLD) == Some(threshold.into()));
}

/// The threshold was 1, and has been edited to 2.
fn edited() -> (Folder, Host) {
    let folder = Folder::with(&[("policies/p.yaml", &policy(1))]);
    let host = Host::start(&folder, &[]);
    assert_has(&host.ask(&["rollback"]).fault(), &["nothing to roll back"]);
    edit(&host, &folder, "policies/p.yaml", &policy(2));
    (folder, host)
}

#[test]
fn changes_has_each_load_with_its_diff_and_without_secrets() {
    let (folder, host) = edited();
    host.post("/-/reload", "");
    drop(host);
    folder.write("policies/p.yaml", policy(3));
    let listing = Host::start(&folder, &[]).ask(&["changes"]).success();
    let heads: Vec<&str> = listing.lines().filter_map(|line| Some(line.split_once("Z ")?.1)).collect();
    assert_eq!(heads.len(), 3, "{listing}");
    assert_has(heads[0], &["start: changed", "rules/r", "receivers/hook"]);
    assert_has(heads[1], &["reload: changed"]);
    assert_has(&listing, &["--- policies/p.yaml\n", "-    add: {above: 1}\n+    add: {above: 2}\n"]);
    assert!(!listing.contains("s3cret"), "{listing}");
    assert_eq!(folder.path(".trimtab/rollback").metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_rollback_says_so_everywhere_and_lasts_until_other_files_load() {
    let (folder, host) = edited();
    edit(&host, &folder, "policies/p.yaml", &format!("# Only a comment.\n{}", policy(2)));
    assert_has(&host.ask(&["rollback", "--reason", "too eager"]).success(), &["rolled back: changed", "rules/r"]);
    assert_has(&host.ask(&["rollback"]).fault(), &["rolled back already"]);
    drop(host);

    let host = Host::start(&folder, &[]);
    assert_has(&host.post("/-/reload", "").1, &["rollbacks", "too eager"]);
    assert_eq!(edit(&host, &folder, "policies/q.yaml", "rules: [").0, 500);
    runs(&host, 1);
    for question in [&["status"][..], &["explain", "r"], &["changes"]] {
        assert_has(&host.ask(question).success(), &["were rolled back", "too eager"]);
    }
    assert_has(&host.log(), &["were rolled back"]);
    assert_eq!(host.gauge("trimtab_rolled_back"), Some(1.0));

    std::fs::remove_file(folder.path("policies/q.yaml")).unwrap();
    assert_eq!(host.post("/-/reload", "").0, 200);
    runs(&host, 1);
    folder.write("policies/p.yaml", format!("# Mended.\n{}", policy(3)));
    runs(&host, 3);
    host.wait_for("trimtab_rolled_back", None);
    host.ask(&["rollback"]).success();
    runs(&host, 1);
}

#[test]
fn it_ends_when_it_is_undone_and_when_the_files_are_put_back() {
    let (folder, host) = edited();
    assert_has(&host.ask(&["rollback", "--undo"]).fault(), &["no rollback"]);
    host.ask(&["rollback"]).success();
    host.ask(&["rollback", "--undo"]).success();
    runs(&host, 2);
    host.ask(&["rollback"]).success();
    assert!(!edit(&host, &folder, "policies/p.yaml", &policy(1)).1.contains("rollbacks"));
    assert_has(&host.ask(&["rollback"]).fault(), &["nothing to roll back"]);
    edit(&host, &folder, "policies/p.yaml", &policy(2));
    runs(&host, 2);
}

#[test]
fn earlier_policies_that_no_longer_load_change_nothing() {
    let with_command = format!("{}  run: {{command: ['true']}}\n", policy(1));
    let folder = Folder::with(&[("policies/p.yaml", &with_command)]);
    drop(Host::start(&folder, &["--allow-command", "true"]));
    folder.write("policies/p.yaml", policy(2));
    let host = Host::start(&folder, &[]);
    assert_has(&host.ask(&["rollback"]).fault(), &["no longer load", "not allowed"]);
    runs(&host, 2);
    assert_eq!(host.gauge("trimtab_rolled_back"), None);
}

#[test]
fn each_team_is_rolled_back_on_its_own_and_goes_on_while_others_edit() {
    let rule = |threshold: u32| format!("rules: {{r: {{metric: m, every: 50ms, add: {{above: {threshold}}}}}}}\n");
    let folder =
        Folder::with(&[("policies/p.yaml", &policy(1)), ("teams/a/p.yaml", &rule(1)), ("teams/b/p.yaml", &rule(1))]);
    let host = Host::start(&folder, &["--teams", "teams"]);
    let run = |thresholds: [f64; 2]| {
        let of = |team| host.gauge(&format!(r#"trimtab_rule_threshold{{rule="{team}.r",side="add"}}"#));
        host.push_until("m 0", "the sets run", || ["a", "b"].map(of) == thresholds.map(Some));
    };
    edit(&host, &folder, "teams/a/p.yaml", &rule(2));
    edit(&host, &folder, "teams/b/p.yaml", &rule(2));
    assert_has(&host.ask(&["rollback"]).success(), &["of team b"]);
    run([2.0, 1.0]);
    host.ask(&["rollback", "--team", "a"]).success();
    assert_has(&host.ask(&["rollback", "--administrator"]).fault(), &["nothing to roll back"]);
    edit(&host, &folder, "teams/b/p.yaml", &rule(3));
    edit(&host, &folder, "policies/p.yaml", &policy(2));
    run([1.0, 3.0]);
    assert_eq!(
        ["a", "b"].map(|team| host.gauge(&format!(r#"trimtab_rolled_back{{team="{team}"}}"#))),
        [Some(1.0), None]
    );
    assert!(!host.ask(&["changes", "--team", "a"]).success().contains("teams/b"));
}

#[test]
fn an_undo_that_fails_changes_nothing_and_another_teams_fault_does_not_fail_it() {
    let folder = Folder::with(&[("policies/p.yaml", &policy(1)), ("teams/a/p.yaml", "rules: [")]);
    let host = Host::start(&folder, &["--teams", "teams"]);
    edit(&host, &folder, "policies/p.yaml", &policy(2));
    host.ask(&["rollback"]).success();
    edit(&host, &folder, "policies/p.yaml", &format!("{}oops: [", policy(2)));
    assert_has(&host.ask(&["rollback", "--undo"]).fault(), &["nothing has changed"]);
    edit(&host, &folder, "policies/p.yaml", &policy(2));
    runs(&host, 1);
    host.ask(&["rollback", "--undo"]).success();
    runs(&host, 2);
}

#[test]
fn it_is_refused_if_the_policies_are_not_those_that_were_looked_at() {
    let (folder, host) = edited();
    let seen = host.json("/api/v1/changes")["changes"][0]["hash"].take();
    let roll_back = || host.post(&format!("/api/v1/rollback?hash={}", seen.as_str().unwrap()), "").0;
    edit(&host, &folder, "policies/p.yaml", &policy(3));
    assert_eq!(roll_back(), 409);
    edit(&host, &folder, "policies/p.yaml", &policy(2));
    assert_eq!(roll_back(), 200);
}

#[test]
fn one_that_would_not_survive_a_restart_says_so() {
    let (folder, host) = edited();
    std::fs::create_dir(folder.path(".trimtab/rollback.new")).unwrap();
    assert_has(&host.ask(&["rollback"]).fault(), &["it is in effect", "will not survive a restart"]);
    runs(&host, 1);
}
