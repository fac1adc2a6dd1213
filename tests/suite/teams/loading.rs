//! Whose files load, and whose edits are taken.

use std::cell::Cell;
use std::os::unix::fs::symlink;

use trimtab::loader::{self, Files, Paths};
use trimtab::metrics::Labels;
use trimtab::policy::{PolicySet, Priority};
use trimtab::time::Time;

use crate::support::{Folder, assert_has};

fn house_rules(parameter: &str, budget: u32) -> String {
    format!(
        "parameters: {{{parameter}: 1}}
constraints: {{budget: {{section: policies, check: 'policies.targets.values().map(|t| t.max).sum() <= {budget}'}}}}"
    )
}

fn target(min: &str, max: u32) -> String {
    format!("targets: {{t: {{min: {min}, max: {max}}}}}")
}

/// The loader as a host uses it.
struct Site {
    folder: Folder,
    running: PolicySet,
}

fn read(folder: &Folder) -> Files {
    Paths { given: vec![folder.path("policies")], teams: Some(folder.path("teams")) }.read()
}

impl Site {
    /// Three teams with a `max` of 10, under a budget of 40.
    fn new() -> Site {
        let folder = Folder::with(&[("policies/p.yaml", &house_rules("Least", 40))]);
        for team in ["a", "b", "c"] {
            folder.write(&format!("teams/{team}/p.yaml"), target("Least", 10));
        }
        Site { running: loader::choose_afresh(&read(&folder), &Ok).unwrap().0, folder }
    }

    /// Edits the files of some teams, or with `""` the administrator's. Gives those who are refused, and why.
    fn edit(&mut self, edits: &[(&str, &str)]) -> (Vec<String>, String) {
        for (team, text) in edits {
            self.folder
                .write(&if team.is_empty() { "policies/p.yaml".into() } else { format!("teams/{team}/p.yaml") }, text);
        }
        let offered = read(&self.folder);
        let choice = loader::choose(&self.running, &offered, &Ok);
        if let Some(set) = choice.set {
            self.running = set;
        }
        let refused = choice.refusals.0.keys().map(|owner| owner.as_deref().unwrap_or_default().into()).collect();
        (refused, choice.refusals.into_result().err().map(|errors| errors.to_string()).unwrap_or_default())
    }

    fn limits(&self) -> Vec<f64> {
        self.running.targets.iter().map(|target| target.max.constant.unwrap()).collect()
    }
}

#[test]
fn a_fault_holds_back_only_its_own_team() {
    let mut site = Site::new();
    assert_eq!(
        site.edit(&[("a", "targets: {t: {"), ("b", &target("Least", 11)), ("d", "rules: {r: {}}")]).0,
        ["a", "d"]
    );
    assert_eq!(site.limits(), [10.0, 11.0, 10.0]);
    assert_eq!(site.edit(&[("", &house_rules("Least", 50)), ("c", &target("Least", 25))]).0, ["a", "d"]);
    assert_eq!(site.edit(&[("a", &target("1", 9)), ("d", &target("1", 1))]).0, [""; 0]);
    assert_eq!(site.limits(), [9.0, 11.0, 25.0, 1.0]);
}

#[test]
fn the_edit_that_exceeds_a_budget_is_refused_until_there_is_room() {
    let mut site = Site::new();
    let (refused, errors) = site.edit(&[("a", &target("Least", 25))]);
    assert_eq!(refused, ["a"]);
    assert_has(&errors, &["with the files of team `a`, the policies break constraint `budget`"]);
    // The edit that waits takes no room from one that fits.
    assert_eq!(site.edit(&[("b", &target("Least", 20))]).0, ["a"]);
    assert_eq!(site.limits(), [10.0, 20.0, 10.0]);
    assert_eq!(site.edit(&[("b", &target("Least", 5))]).0, [""; 0]);
    assert_eq!(site.limits(), [25.0, 5.0, 10.0]);
}

#[test]
fn the_administrator_breaks_no_team_and_blocks_none() {
    let mut site = Site::new();
    assert_has(&site.edit(&[("", &house_rules("Least", 25))]).1, &["this would break team `c`: the policies break"]);
    let (refused, errors) = site.edit(&[("", &house_rules("Renamed", 40)), ("a", &target("1", 11))]);
    assert_eq!((refused, site.limits()), (vec!["".into()], vec![11.0, 10.0, 10.0]));
    assert_has(&errors, &["this would break team `b`", "this would break team `c`"]);
    assert!(!errors.contains("team `a`"), "{errors}");

    // Edits that need each other load together, even beside one that is broken.
    let renamed = target("Renamed", 12);
    assert_eq!(site.edit(&[("a", "{"), ("b", &renamed), ("c", &renamed)]).0, ["a"]);
    assert_eq!(site.limits(), [11.0, 12.0, 12.0]);

    assert_eq!(site.edit(&[("", "{"), ("a", &target("1", 1))]).0, [""]);
    assert_eq!(site.limits(), [1.0, 12.0, 12.0]);
}

#[test]
fn joint_edits_load_beside_teams_that_wait_for_room() {
    let mut site = Site::new();
    assert_eq!(site.edit(&[("d", &target("1", 50)), ("e", &target("1", 60))]).0, ["d", "e"]);
    let renamed = target("Renamed", 9);
    let edits = [("", &*house_rules("Renamed", 40)), ("a", &renamed), ("b", &renamed), ("c", &renamed)];
    assert_eq!(site.edit(&edits).0, ["d", "e"]);
    // A budget that the teams' edits make room for.
    let edits = [("", &*house_rules("Renamed", 20)), ("a", &target("1", 1))];
    assert_eq!((site.edit(&edits).0, site.limits()), (vec!["d".into(), "e".into()], vec![1.0, 9.0, 9.0]));
}

#[test]
fn a_restart_does_not_let_in_what_would_break_a_team() {
    let Site { folder, running } = Site::new();
    folder.write("policies/p.yaml", house_rules("Renamed", 40));
    let (set, refusals) =
        loader::choose_at_start(&read(&folder), Some(&read(&folder).like(&running.files)), &Ok).unwrap();
    assert_eq!(set.fingerprint(), running.fingerprint());
    assert_has(
        &refusals.into_result().unwrap_err().to_string(),
        &["`a.t` uses `Least`, which the administrator no longer"],
    );

    folder.write("policies/p.yaml", "metrics: {Least: {kind: gauge}}");
    assert!(
        loader::choose_at_start(&read(&folder), Some(&read(&folder).like(&running.files)), &Ok).unwrap().1.0.is_empty()
    );
}

#[test]
fn many_teams_with_few_faults_take_few_compilations() {
    let mut site = Site::new();
    site.edit(&[("", &house_rules("Least", 1_000))]);
    for number in 0..256 {
        let text = match number {
            77 => target("1", 5_000),
            _ if number % 8 == 0 => "targets: {t: {mni: 1}}".into(),
            _ => target("1", 1),
        };
        site.folder.write(&format!("teams/t{number}/p.yaml"), text);
    }
    let sets = Cell::new(0);
    let count = |set| {
        sets.update(|count| count + 1);
        Ok(set)
    };
    let choice = loader::choose(&site.running, &read(&site.folder), &count);
    assert_eq!((choice.refusals.0.len(), choice.set.unwrap().targets.len()), (33, 3 + 256 - 33));
    assert!(sets.get() <= 8, "{sets:?}");
}

#[test]
fn a_team_leaves_with_its_files_but_not_with_a_cut_file_or_a_lost_directory() {
    let mut site = Site::new();
    assert_has(&site.edit(&[("a", "# all gone\n")]).1, &["no policy in the files of team `a`"]);
    std::fs::rename(site.folder.path("teams"), site.folder.path("away")).unwrap();
    assert_eq!((site.edit(&[]).0, site.limits().len()), (vec!["".into()], 3));
    std::fs::create_dir(site.folder.path("teams")).unwrap();
    assert_eq!((site.edit(&[]).0, site.limits().len()), (vec!["".into()], 3));
    let (started, _) =
        loader::choose_at_start(&read(&site.folder), Some(&read(&site.folder).like(&site.running.files)), &Ok).unwrap();
    assert_eq!(started.teams.len(), 3);
    std::fs::rename(site.folder.path("away"), site.folder.path("teams")).unwrap();
    std::fs::remove_file(site.folder.path("teams/a/p.yaml")).unwrap();
    std::fs::remove_dir_all(site.folder.path("teams/b")).unwrap();
    assert_eq!((site.edit(&[]).0.len(), site.limits().len()), (0, 1));
}

#[test]
fn a_teams_folder_is_bounded_and_no_link_leads_out_of_it() {
    let mut site = Site::new();
    site.folder.write("private.yaml", "the-password: [");
    symlink(site.folder.path("private.yaml"), site.folder.path("teams/a/more.yaml")).unwrap();
    symlink("../c", site.folder.path("teams/b/theirs")).unwrap();
    let (refused, errors) = site.edit(&[("big", &"#".repeat(5 << 20)), ("a.bak", &target("1", 1))]);
    assert_eq!(refused, ["a", "a.bak", "b", "big"]);
    assert_has(&errors, &["must not lead out of its folder", "4 MiB", "a team's name has"]);
    assert!(!errors.contains("the-password"), "{errors}");
}

#[test]
fn teams_come_from_a_config_map_or_from_inside_the_administrators_path() {
    let folder = Folder::with(&[("policies/teams/..2026/a/p.yaml", &target("1", 1)), ("policies/teams/README.md", "")]);
    symlink("..2026", folder.path("policies/teams/..data")).unwrap();
    symlink("..data/a", folder.path("policies/teams/a")).unwrap();
    assert_has(&folder.trimtab(&["check", "--teams", "policies/teams"]).success(), &["OK: 1 target, 1 team"]);
    folder.write("policies/teams/stray.yaml", target("1", 1));
    assert_has(&folder.trimtab(&["check", "--teams", "policies/teams"]).fault(), &["belongs to no team"]);
}

#[test]
fn a_teams_scripts_have_a_limit_at_load() {
    for script in ["loop {}", "let a = []; a.pad(100000, 0); a"] {
        let endless: String = (0..100).map(|n| format!("  P{n}: {script}\n")).collect();
        let (refused, errors) = Site::new().edit(&[("a", &format!("{}\nparameters:\n{endless}", target("1", 1)))]);
        assert_eq!(refused, ["a"]);
        assert_has(&errors, &["the scripts of team `a` take too much to load"]);
    }
}

#[test]
fn the_aliases_and_definitions_of_all_a_teams_files_have_one_limit() {
    let mut site = Site::new();
    let file = |number| {
        let aliases = vec!["*long"; 3_000].join(", ");
        format!("constraints: {{c{number}: {{description: &long {}, metrics: [{aliases}]}}}}", "x".repeat(1_000))
    };
    site.folder.write("teams/a/1.yaml", file(1));
    assert_eq!(site.edit(&[]).1, "");
    site.folder.write("teams/a/2.yaml", file(2));
    assert_has(&site.edit(&[]).1, &["aliases expand to more than 4 MiB"]);
    let targets: String = (0..=10_000).map(|n| format!("  t{n}: {{min: 0, max: 0}}\n")).collect();
    assert_has(&site.edit(&[("b", &format!("targets:\n{targets}"))]).1, &["at most 10000 definitions"]);
}

#[test]
fn the_scripts_of_a_teams_pool_have_a_small_limit_for_each_job() {
    let pool = |rounds| {
        let when = format!("for i in 0..{rounds} {{}} labels.user == \"ada\"");
        format!("pools: {{p: {{slots: {{low: 1}}, priorities: [{{priority: high, when: '{when}'}}]}}}}")
    };
    let mut site = Site::new();
    assert_eq!(site.edit(&[("", &pool(9_000)), ("a", &pool(100)), ("b", &pool(9_000)), ("c", &target("1", 1))]).1, "");
    let labels = Labels::new([("user", "ada")]).unwrap();
    let priorities: Vec<_> =
        site.running.pools.iter().map(|pool| pool.standing(Time::default(), &labels).priority).collect();
    assert_eq!(priorities, [Priority::High, Priority::Low, Priority::High]);
}

#[test]
fn a_broken_team_fails_the_tests_but_keeps_no_other_from_running_its_own() {
    let test = "tests: {it starts: {values: [{at: 0s, target: t, capacity: 1}]}}";
    let Site { folder, .. } = Site::new();
    for team in ["a", "b"] {
        folder.write(&format!("teams/{team}/p.test.yaml"), test);
    }
    folder.write("teams/a/p.yaml", "targets: {t: {mni: 1}}");
    assert_has(&folder.trimtab(&["test", "--teams", "teams", "teams/b"]).success(), &["1 test passed"]);
    assert_has(&folder.trimtab(&["check", "--teams", "teams", "teams/b"]).success(), &["target b.t"]);
    assert_has(&folder.trimtab(&["check", "--teams", "teams", "teams/a"]).fault(), &["mni"]);
    assert_has(&folder.trimtab(&["check", "--teams", "teams", "teams/x"]).fault(), &["cannot read teams/x"]);
    folder.write("teams/c/p.test.yaml", "tests: {");
    assert_has(
        &folder.trimtab(&["test", "--teams", "teams"]).fault(),
        &["ok   teams/b/p.test.yaml", "teams/a/p.yaml:1"],
    );
}

#[test]
fn a_replay_compares_two_directories_of_teams() {
    let rule = |above| format!("rules: {{r: {{metric: m, add: {{above: {above}}}}}}}");
    let data = r#"{"metric":"m","value":5,"time":1767571200}"#;
    let folder = Folder::with(&[
        ("policies/p.yaml", ""),
        ("new/a/p.yaml", &rule(1)),
        ("old/a/p.yaml", &rule(9)),
        ("d.jsonl", data),
    ]);
    let compared = folder.trimtab(&["replay", "--teams", "new", "--against-teams", "old", "--data", "d.jsonl"]);
    assert_has(&compared.success(), &["only new: rule a.r"]);
}
