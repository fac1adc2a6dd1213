//! What targets and pools keep over edits, whether a reload or a restart brings them.

use trimtab::node::format::records::Space;
use trimtab::time::Duration;

use crate::engine::try_compile;
use crate::memory::MemoryHost;
use crate::support::{Folder, Host, Server, assert_has};

const RECEIVERS: &str = "\
receivers:
  hook: {webhook: 'http://127.0.0.1:1/hook'}
  other: {webhook: 'http://127.0.0.1:1/other'}
alerts:
  unrelated: {when: nothing > 1, every: 1s}
";
const TARGETS: &str = "\
targets:
  web:
    min: 1
    max: 90
    notify: [hook]
    cooldown:
      add: 1h
";
const RULES: &str = "\
rules:
  load:
    metric: m
    every: 1s
    add:
      above: 5
      step: 39
    target: web
";

type Edit = fn(&mut MemoryHost, &str);
const EDITS: [Edit; 2] = [MemoryHost::reload, MemoryHost::restart];

fn whole() -> String {
    [RECEIVERS, TARGETS, RULES].concat()
}

fn desired(host: &MemoryHost, target: &str) -> Option<f64> {
    host.gauge(&format!("trimtab_target_desired{{target=\"{target}\"}}"))
}

fn is_paused(host: &MemoryHost, target: &str) -> bool {
    host.gauge(&format!("trimtab_target_paused{{target=\"{target}\"}}")) == Some(1.0)
}

/// Two seconds of a load that asks for more. Gives what was sent.
fn under_load(host: &mut MemoryHost) -> String {
    host.tick("m 9");
    host.tick("m 9");
    host.sent()
}

fn at_40() -> MemoryHost {
    let mut host = MemoryHost::start(&whole());
    assert_eq!(under_load(&mut host), "hook < target web: add 1 → 40");
    host
}

fn paused_at_40() -> MemoryHost {
    let mut host = at_40();
    host.pause("web", true);
    host
}

#[test]
fn a_file_that_is_cut_at_any_line_and_restored_changes_no_target() {
    let mut loaded = 0;
    for text in [whole(), [RECEIVERS, RULES, TARGETS].concat(), [TARGETS, RULES, RECEIVERS].concat()] {
        let cuts = text.match_indices('\n').map(|(end, _)| &text[..=end]);
        for cut in cuts.filter(|cut| cut.len() < text.len() && try_compile(cut).is_ok()) {
            loaded += 1;
            for (cut_by, restore_by) in EDITS.into_iter().flat_map(|first| EDITS.map(|second| (first, second))) {
                let mut host = paused_at_40();
                cut_by(&mut host, cut);
                assert_eq!(under_load(&mut host), "", "{cut}");
                restore_by(&mut host, &text);
                assert_eq!(under_load(&mut host), "", "{cut}");
                assert_eq!((desired(&host, "web"), is_paused(&host, "web")), (Some(40.0), true), "{cut}");
                host.pause("web", false);
                assert_eq!(under_load(&mut host), "", "the cooldown is lost after\n{cut}");
            }
        }
    }
    assert!(loaded >= 8, "only {loaded} cuts load");
}

#[test]
fn a_directory_that_is_copied_back_file_by_file_changes_no_target() {
    const DESIRED: &str = r#"trimtab_target_desired{target="web"}"#;
    let hook = Server::start("");
    let receivers = RECEIVERS.replace("127.0.0.1:1", &hook.address);
    let rules = RULES.replace("every: 1s", "every: 50ms");
    let files = [("policies/a.yaml", &*receivers), ("policies/b.yaml", TARGETS), ("policies/c.yaml", &*rules)];
    let folder = Folder::with(&files);
    let mut host = Host::start(&folder, &[]);
    host.push_until("m 9", "it is raised", || hook.requests().len() == 1);
    host.wait_for(r#"trimtab_delivery_backlog{receiver="hook"}"#, 0.0);
    host.ask(&["pause", "web"]).success();

    for restarts in [false, true] {
        std::fs::remove_dir_all(folder.path("policies")).unwrap();
        for (name, text) in files {
            folder.write(name, text);
            if restarts {
                drop(host);
                host = Host::start(&folder, &[]);
            } else {
                assert_eq!(host.post("/-/reload", "").0, 200);
            }
            assert_eq!(host.gauge(DESIRED), (text != receivers).then_some(40.0), "{name}");
        }
        host.push("m 9");
        host.wait_for(r#"trimtab_rule_value{rule="load"}"#, 9.0);
        assert_has(&host.ask(&["status"]).success(), &["paused since", "; desired 40"]);
    }
    assert_eq!((host.decisions("event=add").len(), host.decisions("").len(), hook.requests().len()), (1, 2, 1));
}

#[test]
fn a_removed_target_is_kept_for_a_week_and_no_longer() {
    for edit in EDITS {
        for (hours, is_kept) in [(7 * 24 - 1, true), (7 * 24 + 1, false)] {
            let mut host = paused_at_40();
            edit(&mut host, RECEIVERS);
            host.pass(Duration::hours(100));
            host.restart(RECEIVERS);
            host.pass(Duration::hours(hours - 100));
            assert_eq!(host.records.keys().any(|(space, _)| *space == Space::Target), is_kept);
            edit(&mut host, &whole());
            let sent = if is_kept { "hook < target web: resend 40 → 40" } else { "hook < target web: add 1 → 40" };
            assert_eq!((under_load(&mut host).as_str(), is_paused(&host, "web")), (sent, is_kept));
        }
    }
}

#[test]
fn a_renamed_target_takes_capacity_cooldown_and_pause_and_gives_them_back() {
    for edit in EDITS {
        let mut host = paused_at_40();
        edit(&mut host, &whole().replace(" web", " front"));
        assert_eq!(under_load(&mut host), "hook < target front: resend 40 → 40");
        assert_eq!(
            (desired(&host, "front"), is_paused(&host, "front"), desired(&host, "web")),
            (Some(40.0), true, None)
        );
        host.pause("front", false);
        assert_eq!(under_load(&mut host), "", "the cooldown holds");
        host.pass(Duration::hours(1));
        assert_eq!(under_load(&mut host), "hook < target front: add 40 → 79");

        edit(&mut host, &whole());
        assert_eq!(under_load(&mut host), "hook < target web: resend 79 → 79");
        assert_eq!((desired(&host, "web"), is_paused(&host, "web")), (Some(79.0), false));
    }
}

#[test]
fn a_renaming_in_steps_gives_what_one_step_does() {
    let front = TARGETS.replace("targets:\n", "").replace("web", "front");
    let both = |rules: &str| [RECEIVERS, TARGETS, &front, rules].concat();
    let (added, ruleless, moved) = (both(RULES), both(""), both(&RULES.replace("web", "front")));
    for edit in EDITS {
        for steps in [&[&added, &moved][..], &[&moved], &[&ruleless, &moved]] {
            let mut host = paused_at_40();
            for step in steps.iter().copied().chain([&whole().replace(" web", " front")]) {
                edit(&mut host, step);
                assert!(!under_load(&mut host).contains("add"), "{step}");
            }
            assert_eq!((desired(&host, "front"), is_paused(&host, "front")), (Some(40.0), true));
            host.pause("front", false);
            assert_eq!(under_load(&mut host), "", "the cooldown holds");
        }
    }
}

#[test]
fn a_new_target_for_one_of_two_rules_starts_afresh() {
    let policy = |second: &str| {
        format!(
            "rules:\n  one: {{metric: m, every: 1s, add: {{above: 5, step: 39}}, target: web}}\n  \
               two: {{metric: n, every: 1s, add: {{above: 5}}, target: {second}}}\n\
             targets:\n  web: {{min: 1, max: 90, cooldown: {{add: 1h}}}}\n  other: {{min: 1, max: 90, initial: 3}}"
        )
    };
    for edit in EDITS {
        let mut host = MemoryHost::start(&policy("web"));
        under_load(&mut host);
        edit(&mut host, &policy("other"));
        under_load(&mut host);
        assert_eq!([desired(&host, "web"), desired(&host, "other")], [Some(40.0), Some(3.0)]);
    }
}

#[test]
fn two_targets_that_become_one_leave_it_the_higher_capacity_and_any_pause() {
    let policy = |first: &str, second: &str| {
        let mut names = vec![first, second];
        names.dedup();
        let target = |name| format!("  {name}: {{min: 1, max: 90, cooldown: {{add: 1h}}, notify: [hook]}}\n");
        format!(
            "{RECEIVERS}rules:\n  \
               small: {{metric: m, every: 1s, add: {{above: 5, step: 9}}, target: {first}}}\n  \
               large: {{metric: m, every: 1s, add: {{above: 5, step: 39}}, target: {second}}}\n\
             targets:\n{}",
            names.into_iter().map(target).collect::<String>()
        )
    };
    for edit in EDITS {
        let mut host = MemoryHost::start(&policy("a", "b"));
        assert_eq!(under_load(&mut host), "hook < target a: add 1 → 10; hook < target b: add 1 → 40");
        host.pause("a", true);
        edit(&mut host, &policy("both", "both"));
        assert_eq!(under_load(&mut host), "hook < target both: resend 40 → 40");
        assert!(is_paused(&host, "both"));
        host.pause("both", false);
        assert_eq!(under_load(&mut host), "", "the cooldown holds");
    }
}

fn grouped(by: &str) -> String {
    format!(
        "{RECEIVERS}rules: {{load: {{metric: m, every: 1s, add: {{above: 5, step: 39}}, target: web}}}}\n\
         targets: {{web: {{by: [{by}], min: 1, max: 90, initial: 2, cooldown: {{add: 1h}}, notify: [hook]}}}}"
    )
    .replace("by: [], ", "")
}

#[test]
fn when_by_changes_no_capacity_starts_below_one_that_it_overlaps() {
    const LOAD: &str = "m{queue=\"a\",zone=\"x\"} 9\nm{queue=\"b\",zone=\"x\"} 1\nm{queue=\"b\",zone=\"y\"} 1";
    let (a, b, x, y) = (r#"queue="a""#, r#"queue="b""#, r#"zone="x""#, r#"zone="y""#);
    let (ax, bx, by) = (&*format!("{a},{x}"), &*format!("{b},{x}"), &*format!("{b},{y}"));
    let by_queue = [(a, 41.0), (b, 2.0)];
    let by_both = [(ax, 41.0), (bx, 2.0), (by, 2.0)];
    type Grouping<'a> = (&'a str, &'a [(&'a str, f64)]);
    let changes: [(Grouping, Grouping); 5] = [
        (("", &[("", 41.0)]), ("queue", &[(a, 41.0), (b, 41.0)])),
        (("queue", &by_queue), ("", &[("", 41.0)])),
        (("queue", &by_queue), ("queue, zone", &by_both)),
        (("queue, zone", &by_both), ("zone", &[(x, 41.0), (y, 2.0)])),
        (("queue", &by_queue), ("zone", &[(x, 41.0), (y, 41.0)])),
    ];
    for edit in EDITS {
        for (before, after) in changes {
            let mut host = MemoryHost::start(&grouped(before.0));
            host.tick(LOAD);
            assert_has(&host.sent(), &["add 2 → 41"]);
            // The second edit undoes the first.
            for (by, capacities) in [after, before] {
                edit(&mut host, &grouped(by));
                (0..3).for_each(|_| host.tick(LOAD));
                for (labels, capacity) in capacities {
                    let series = format!("trimtab_target_desired{{target=\"web\",{labels}}}");
                    assert_eq!(
                        host.gauge(&series),
                        Some(*capacity),
                        "{series} between [{}] and [{}]",
                        before.0,
                        after.0
                    );
                }
                assert_eq!(host.sent(), "", "the cooldown holds");
            }
        }
    }
}

#[test]
fn only_a_receiver_that_is_new_is_sent_the_present_capacity() {
    for edit in EDITS {
        let mut host = at_40();
        edit(&mut host, &whole().replace("[hook]", "[hook, other]"));
        host.tick("m 1");
        let [(receiver, decision)] = &host.take_sent()[..] else { panic!("not exactly one message") };
        assert_eq!((&**receiver, &*decision.to_string()), ("other", "target web: resend 40 → 40"));
        assert_eq!(decision.only_to, ["other"]);
        edit(&mut host, &whole().replace("[hook]", "[other, hook]"));
        assert_eq!(under_load(&mut host), "");
    }
}

#[test]
fn a_receiver_that_returns_is_sent_the_capacity_only_if_it_missed_a_change() {
    let policy = |receivers| whole().replace("[hook]", receivers).replace("add: 1h", "add: 0s");
    for edit in EDITS {
        for (load, expected) in [("m 1", ""), ("m 9", "other < target web: resend 79 → 79")] {
            let mut host = MemoryHost::start(&policy("[hook, other]"));
            host.tick("m 9");
            assert_eq!(host.sent(), "hook < target web: add 1 → 40; other < target web: add 1 → 40");
            edit(&mut host, &policy("[hook]"));
            host.tick(load);
            assert!(host.take_sent().iter().all(|(receiver, _)| receiver == "hook"));
            edit(&mut host, &policy("[hook, other]"));
            host.tick("m 1");
            assert_eq!(host.sent(), expected);
        }
    }
}

#[test]
fn a_first_start_sends_no_capacity() {
    let mut host = MemoryHost::start(&grouped(""));
    (0..3).for_each(|_| host.tick("m 1"));
    assert_eq!((desired(&host, "web"), host.sent().as_str()), (Some(2.0), ""));
}

fn slots(host: &MemoryHost, pool: &str) -> Option<f64> {
    host.gauge(&format!("trimtab_pool_slots{{pool=\"{pool}\",priority=\"low\"}}"))
}

#[test]
fn a_pool_starts_at_the_initial_size_of_its_target_live_and_in_a_replay() {
    let policy = "
pools: {db: {slots: {low: 1}}}
rules: {backlog: {provider: db, metric: WaitingJobs, add: {above: 99}, target: slots}}
targets: {slots: {pool: db, min: 1, max: 8, initial: 4}}";
    let job =
        |n| format!("{{\"time\":\"2026-01-05T00:00:00Z\",\"pool\":\"db\",\"job\":\"{n}\",\"duration\":\"5m\"}}\n");
    let folder = Folder::with(&[("policies/p.yaml", policy), ("jobs.jsonl", &(0..5).map(job).collect::<String>())]);
    let host = Host::start(&folder, &[]);
    let take = |job: u8| host.post("/api/v1/pools/db/tickets", format!("{{\"job\":\"{job}\"}}")).0;
    assert_eq!([0, 1, 2, 3, 4].map(take), [200, 200, 200, 200, 202]);

    let replayed = folder.trimtab(&["replay", "--data", "jobs.jsonl", "--format", "json"]).success();
    let waited = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["waited"].as_f64().unwrap();
    assert_eq!(replayed.lines().map(waited).collect::<Vec<_>>(), [0.0, 0.0, 0.0, 0.0, 300.0]);
}

const POOLS: &str = "
pools: {db: {slots: {low: 1}}, db-replica: {slots: {low: 2}}}
rules: {load: {metric: m, every: 1s, add: {above: 5, step: 4}, target: slots}}
targets: {slots: {pool: db-replica, min: 1, max: 20, cooldown: {add: 1h}, notify: [hook]}}
receivers: {hook: {webhook: 'http://127.0.0.1:1/'}}";

#[test]
fn a_target_that_turns_to_another_pool_leaves_no_size_on_the_first() {
    for edit in EDITS {
        let mut host = MemoryHost::start(POOLS);
        under_load(&mut host);
        assert_eq!([slots(&host, "db"), slots(&host, "db-replica")], [Some(1.0), Some(6.0)]);
        edit(&mut host, &POOLS.replace("pool: db-replica", "pool: db"));
        host.tick("m 1");
        assert_eq!([slots(&host, "db"), slots(&host, "db-replica")], [Some(1.0), Some(2.0)]);
    }
}

#[test]
fn a_pool_keeps_its_size_from_an_edit_of_by_until_the_next_tick() {
    let grouped = POOLS.replace("{low: 2}}", "{low: 2}, per: [queue]}").replace("min: 1", "by: [queue], min: 1");
    for edit in EDITS {
        let mut host = MemoryHost::start(&grouped);
        host.tick("m{queue=\"a\"} 9\nm{queue=\"b\"} 1");
        edit(&mut host, POOLS);
        assert_eq!(slots(&host, "db-replica"), Some(6.0));
    }
}

#[test]
fn an_edit_to_the_slots_of_a_pool_overrules_its_target() {
    for edit in EDITS {
        for initial in ["min: 1", "min: 1, initial: 2"] {
            let policy = POOLS.replace("min: 1", initial);
            let mut host = MemoryHost::start(&policy);
            assert_eq!(under_load(&mut host), "hook < target slots: add 2 → 6");
            edit(&mut host, &policy.replace("low: 2", "low: 3"));
            assert_eq!(slots(&host, "db-replica"), Some(3.0));
            assert_eq!(under_load(&mut host), "hook < target slots: adopt 6 → 3");
            assert_eq!([slots(&host, "db-replica"), desired(&host, "slots")], [Some(3.0); 2]);
        }
    }
}
