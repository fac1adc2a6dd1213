//! Hot reload, for each way in which files really change.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::time::{Duration, Instant};

use trimtab::loader::Paths;

use crate::support::{Folder, HTTP, Host, assert_has, send};

const THRESHOLD: &str = r#"trimtab_rule_threshold{rule="r",side="add"}"#;

fn policy(threshold: impl std::fmt::Display) -> String {
    format!("rules:\n  r:\n    metric: m\n    every: 50ms\n    add:\n      frequency: 1000\n      above: {threshold}\n")
}

fn start(folder: &Folder, paths: &[&str]) -> Host {
    let host = Host::start(folder, paths);
    host.push("m 5");
    host.wait_for(THRESHOLD, 1.0);
    host
}

#[test]
fn a_second_read_finds_every_edit_of_a_large_file() {
    let text = ["# padding\n".repeat(20_000), policy(1)].concat();
    let folder = Folder::with(&[("p.yaml", &text)]);
    let paths = Paths::without_teams(vec![folder.path("p.yaml")]);
    let first = paths.read();
    assert_eq!(paths.read_again(&first), first);
    for edited in [&text.replace("above: 1", "above: 2"), &format!("{text}\n"), &text[..text.len() - 1], ""] {
        folder.write("p.yaml", edited);
        assert_eq!(paths.read_again(&first).texts_of(&None)[0][0].text, edited);
    }
}

#[test]
fn an_editor_renames_over_the_file_again_and_again() {
    for paths in [&[][..], &["policies/p.yaml"]] {
        let folder = Folder::with(&[("policies/p.yaml", &policy(1))]);
        let host = start(&folder, paths);
        for threshold in [2.0, 3.0] {
            fs::rename(folder.path("policies/p.yaml"), folder.path("policies/p.yaml~")).unwrap();
            folder.write("policies/.p.yaml.tmp", policy(threshold));
            fs::rename(folder.path("policies/.p.yaml.tmp"), folder.path("policies/p.yaml")).unwrap();
            host.wait_for(THRESHOLD, threshold);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_half_written_file_is_not_loaded_even_where_it_is_valid() {
    let folder = Folder::with(&[("policies/p.yaml", &policy(1))]);
    let host = start(&folder, &[]);
    let mut file = fs::File::create(folder.path("policies/p.yaml")).unwrap();
    file.write_all(policy(2).trim_end().as_bytes()).unwrap();
    host.wait_ticks(30);
    assert_eq!(host.gauge(THRESHOLD), Some(1.0));
    file.write_all(b"00\n").unwrap();
    drop(file);
    host.wait_for(THRESHOLD, 200.0);
    host.wait_for("trimtab_reloads_total", 1.0);
}

#[test]
fn a_bad_edit_changes_nothing_and_its_undoing_is_noticed() {
    let folder = Folder::with(&[("policies/p.yaml", &policy(1))]);
    let host = start(&folder, &[]);
    for bad in [policy("flor(2)"), String::new()] {
        folder.write("policies/p.yaml", bad);
        host.wait_for("trimtab_reload_success", 0.0);
        assert_eq!(host.post("/-/reload", "").0, 500);
        host.wait_ticks(2);
        assert_eq!(host.gauge(THRESHOLD), Some(1.0));
        folder.write("policies/p.yaml", policy(1));
        host.wait_for("trimtab_reload_success", 1.0);
    }
    assert_has(&host.log(), &["p.yaml:7:14", "no policy"]);
    assert_eq!(host.gauge(r#"trimtab_rule_streak{rule="r",side="add"}"#), Some(1.0));
}

#[test]
fn a_new_subdirectory_and_scripts_are_picked_up_and_a_move_keeps_state() {
    let folder = Folder::with(&[("policies/p.yaml", &policy(1)), ("policies/old.yaml", "parameters: {Old: 1}")]);
    let host = start(&folder, &[]);
    folder.write("policies/team/deep/new.yaml", "parameters: {New: 1}");
    fs::rename(folder.path("policies/p.yaml"), folder.path("policies/team/deep/moved.yaml")).unwrap();
    fs::remove_file(folder.path("policies/old.yaml")).unwrap();
    host.wait_for_log(r#""added":"parameters/New""#);
    host.wait_for_log(r#""removed":"parameters/Old""#);
    assert_eq!(host.gauge(r#"trimtab_rule_streak{rule="r",side="add"}"#), Some(1.0));

    folder.write("scripts/s.rhai", "fn limit() { 2 }");
    folder.write("policies/team/deep/moved.yaml", policy("limit()"));
    host.wait_for(THRESHOLD, 2.0);
    folder.write("scripts/s.rhai", "fn limit() { 3 }");
    host.wait_for(THRESHOLD, 3.0);
    host.wait_for_log(r#""changed":"rules/r""#);
}

#[test]
fn a_config_map_is_swapped_again_and_again() {
    let folder = Folder::with(&[("policies/..v1/p.yaml", &policy(1))]);
    symlink("..v1", folder.path("policies/..data")).unwrap();
    symlink("..data/p.yaml", folder.path("policies/p.yaml")).unwrap();
    let host = start(&folder, &[]);
    for version in 2..6 {
        folder.write(&format!("policies/..v{version}/p.yaml"), policy(version));
        symlink(format!("..v{version}"), folder.path("policies/..data_tmp")).unwrap();
        fs::rename(folder.path("policies/..data_tmp"), folder.path("policies/..data")).unwrap();
        fs::remove_dir_all(folder.path(&format!("policies/..v{}", version - 1))).unwrap();
        host.wait_for(THRESHOLD, f64::from(version));
    }
    assert!(!host.log().contains("reload failed"));
}

#[test]
fn the_whole_directory_is_replaced() {
    let folder = Folder::with(&[("policies/p.yaml", &policy(1))]);
    let host = start(&folder, &[]);
    fs::remove_dir_all(folder.path("policies")).unwrap();
    host.wait_for("trimtab_reload_success", 0.0);
    for threshold in [2.0, 3.0] {
        folder.write("policies/p.yaml", policy(threshold));
        host.wait_for(THRESHOLD, threshold);
    }
}

#[test]
fn sighup_and_http_reload_even_without_a_change() {
    let folder = Folder::with(&[("policies/p.yaml", &policy(1))]);
    let host = start(&folder, &[]);
    host.process.signal("HUP");
    host.wait_for("trimtab_reloads_total", 1.0);
    assert_eq!(
        [host.post("/-/reload", "").0, send(HTTP.put(host.url("/-/reload"))).0, host.get("/-/reload").0],
        [200, 200, 405]
    );
    assert_eq!(host.gauge("trimtab_reloads_total"), Some(3.0));
}

#[test]
#[cfg(target_os = "linux")]
fn a_reload_that_adds_streams_needs_no_room_for_threads() {
    const VALUE: &str = r#"trimtab_rule_value{rule="r"}"#;
    let folder = Folder::with(&[("policies/p.yaml", &policy(1))]);
    let host = start(&folder, &[]);
    // There is room to compile the set, but not for a stack for each stream.
    let bytes = host.gauge("process_virtual_memory_bytes").unwrap() as u64 + (100 << 20);
    rlimit::prlimit(host.process.0.id() as i32, rlimit::Resource::AS, Some((bytes, bytes)), None).unwrap();
    let others = (0..60).map(|n| format!("  r{n}: {{metric: k, add: {{above: 1}}, stream: s{n}}}\n"));
    folder.write("policies/p.yaml", policy(2) + "    stream: z\n" + others.collect::<String>().as_str());
    assert_eq!(host.post("/-/reload", "").0, 200);
    host.push("m 6");
    host.wait_for(VALUE, 6.0);
    assert_eq!(host.gauge(THRESHOLD), Some(2.0));
}

#[test]
fn a_file_that_has_become_shorter_is_loaded_only_once_it_has_stayed_so() {
    let whole = format!("{}    reduce:\n      below: 0\n", policy(1));
    let folder = Folder::with(&[("policies/p.yaml", &whole), ("policies/q.yaml", "parameters: {Unused: 1}")]);
    let host = start(&folder, &[]);
    let shrinks: [&dyn Fn(); 3] = [
        &|| folder.write("policies/p.yaml", policy(40)),
        &|| folder.write("policies/p.yaml", policy(4).trim_end()),
        &|| fs::remove_file(folder.path("policies/q.yaml")).unwrap(),
    ];
    for (reloads, shrink) in [1.0, 2.0, 3.0].into_iter().zip(shrinks) {
        let began = Instant::now();
        shrink();
        host.wait_for("trimtab_reloads_total", reloads);
        assert!(began.elapsed() >= Duration::from_secs(3));
    }
}
