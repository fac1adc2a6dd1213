//! `set`, `pause --for` and `resume`.

use trimtab::control::{Override, Verb};
use trimtab::policy::Kind;
use trimtab::time::Duration;

use super::{Pair, ticks};
use crate::memory::MemoryHost;

const DESIRED: &str = r#"trimtab_target_desired{target="t"}"#;

fn policy(target: &str) -> String {
    format!(
        "rules: {{r: {{metric: load, every: 1s, add: {{above: 80}}, reduce: {{below: 20}}, target: t}}}}\n\
         targets: {{t: {{min: 2, max: 5, cooldown: {{add: 0s, reduce: 0s}}, notify: [hook], {target}}}}}\n\
         receivers: {{hook: {{webhook: 'http://127.0.0.1:1'}}}}"
    )
}

fn started(target: &str, samples: &str) -> MemoryHost {
    let mut host = MemoryHost::start(&policy(target));
    ticks(&mut host, samples, 3);
    host.sent();
    host
}

fn set(host: &mut MemoryHost, size: u32, labels: &str, seconds: i64) {
    host.control(Kind::Target, "t", Verb::Set(size), labels, Some(seconds));
}

#[test]
fn a_size_is_sent_at_once_and_holds_against_rules_and_limits_until_its_time_is_up() {
    for (size, load, there, back) in [(9, 5, "add 3 → 9", "reduce 9 → 5"), (0, 95, "reduce 3 → 0", "add 0 → 2")]
    {
        let mut host = started("initial: 3", "load 50\n");
        set(&mut host, size, "", 10);
        assert_eq!(host.sent(), format!("hook < target t: {there}"));
        ticks(&mut host, &format!("load {load}\n"), 10);
        assert_eq!((host.sent().as_str(), host.gauge(DESIRED)), ("", Some(size.into())));
        host.tick("load 50\n");
        assert_eq!(host.sent(), format!("hook < target t: {back}"));
    }
}

#[test]
fn a_capacity_that_is_not_known_is_set_and_claims_no_direction() {
    for target in ["current: running", "settle: 1m"] {
        let mut host = started(target, "");
        assert_eq!(host.gauge(DESIRED), None);
        set(&mut host, 2, "", 60);
        ticks(&mut host, "", 3);
        assert_eq!((host.sent().as_str(), host.gauge(DESIRED)), ("hook < target t: resend 2 → 2", Some(2.0)));
    }
}

#[test]
fn a_paused_target_is_set_and_stays_paused_afterwards() {
    let mut host = started("initial: 3", "load 50\n");
    host.control(Kind::Target, "t", Verb::Pause, "", Some(20));
    set(&mut host, 4, "", 5);
    ticks(&mut host, "load 95\n", 20);
    assert_eq!(host.sent(), "hook < target t: add 3 → 4");
    host.tick("load 95\n");
    assert_eq!(host.sent(), "hook < target t: add 4 → 5");
}

#[test]
fn a_held_size_that_does_not_arrive_is_sent_again_and_a_surplus_is_taken_down() {
    let mut host = started("current: running, settle: 5s", "load 50\nrunning 3\n");
    host.pause("t", true);
    set(&mut host, 8, "", 600);
    ticks(&mut host, "load 50\nrunning 3\n", 7);
    assert_eq!(host.sent(), "hook < target t: add 3 → 8; hook < target t: resend 3 → 8");
    ticks(&mut host, "load 50\nrunning 12\n", 7);
    assert_eq!((host.sent().as_str(), host.gauge(DESIRED)), ("hook < target t: reduce 12 → 8", Some(8.0)));
}

#[test]
fn labels_pick_capacities_and_the_newest_size_holds() {
    let loads = "load{queue=\"a\"} 50\nload{queue=\"b\"} 50\n";
    let sizes = |host: &MemoryHost| {
        ["a", "b", "new"].map(|queue| host.gauge(&format!(r#"trimtab_target_desired{{target="t",queue="{queue}"}}"#)))
    };
    let mut host = started("initial: 3, by: [queue]", loads);
    set(&mut host, 7, "", 9_000);
    set(&mut host, 1, "queue=new", 9_000);
    host.pass(Duration::hours(2));
    host.tick(loads);
    assert_eq!(sizes(&host), [Some(7.0), Some(7.0), Some(1.0)]);
    host.control(Kind::Target, "t", Verb::Resume(None), "queue=new", None);
    host.tick(loads);
    assert_eq!(sizes(&host), [Some(7.0); 3]);
}

#[test]
fn a_target_without_rules_goes_back_to_its_schedule() {
    let mut host = MemoryHost::start("targets: {t: {min: 2, max: 20}}");
    host.pass(Duration::minutes(1));
    set(&mut host, 10, "", 30);
    assert_eq!(host.gauge(DESIRED), Some(10.0));
    host.pass(Duration::minutes(1));
    assert_eq!(host.gauge(DESIRED), Some(2.0));
}

#[test]
fn a_hold_outlasts_a_restart_an_edit_a_renaming_and_a_jump_of_the_clock() {
    let mut host = started("initial: 3", "load 50\n");
    set(&mut host, 9, "", 100);
    host.restart(&policy("initial: 3"));
    host.reload(&policy("initial: 4").replace("target: t", "target: u").replace("{t:", "{u:"));
    host.set_clock(host.node.now() + Duration::hours(5));
    let desired = |host: &MemoryHost| host.gauge(r#"trimtab_target_desired{target="u"}"#);
    ticks(&mut host, "load 50\n", 60);
    assert_eq!(desired(&host), Some(9.0));
    ticks(&mut host, "load 50\n", 15);
    assert_eq!(desired(&host), Some(5.0));
}

#[test]
fn a_hold_outlasts_a_takeover_and_ends_on_time() {
    let mut pair = Pair::start(&policy("initial: 3"));
    pair.tick("load 50\n", 3);
    set(&mut pair.leader, 9, "", 60);
    pair.fail_over("load 50\n");
    pair.tick_standby("load 50\n", 5);
    assert_eq!((pair.standby.sent().as_str(), pair.standby.gauge(DESIRED)), ("", Some(9.0)));
    pair.tick_standby("load 50\n", 40);
    assert_eq!(pair.standby.sent(), "hook < target t: reduce 9 → 5");
}

#[test]
fn a_receiver_that_asks_for_controls_gets_them_beside_the_capacity() {
    let mut host = MemoryHost::start(&policy("initial: 3").replace(":1'", ":1', events: [add, set, resume]"));
    host.tick("load 50\n");
    host.are_receivers_away = true;
    set(&mut host, 4, "", 60);
    host.pause("t", false);
    host.are_receivers_away = false;
    host.settle();
    assert_eq!(host.sent(), "hook < target t: set; hook < target t: add 3 → 4; hook < target t: resume");
}

#[test]
fn the_same_size_is_sent_again_when_it_is_set_again() {
    let mut host = started("initial: 3", "load 50\n");
    for sent in ["add 3 → 9", "resend 9 → 9"] {
        set(&mut host, 9, "", 60);
        ticks(&mut host, "load 50\n", 2);
        assert_eq!(host.sent(), format!("hook < target t: {sent}"));
    }
}

#[test]
fn no_restart_and_no_old_lease_makes_a_hold_last_longer() {
    let mut host = started("initial: 3", "load 50\n");
    set(&mut host, 9, "", 5);
    host.restart(&policy("initial: 3"));
    ticks(&mut host, "load 50\n", 6);
    assert_eq!(host.gauge(DESIRED), Some(5.0));

    let mut pair = Pair::start(&policy("initial: 3"));
    set(&mut pair.leader, 9, "", 600);
    pair.tick("load 50\n", 5);
    pair.replace_standby(&policy("initial: 3"), Duration::hours(3));
    pair.tick_standby("load 50\n", 25);
    assert_eq!((pair.standby.node.may_act(), pair.standby.gauge(DESIRED)), (true, Some(5.0)));
}

#[test]
fn a_pause_and_a_size_can_each_be_ended_alone() {
    for only in [Override::Pause, Override::Set] {
        let mut host = started("initial: 3", "load 50\n");
        host.pause("t", true);
        set(&mut host, 9, "", 60);
        host.control(Kind::Target, "t", Verb::Resume(Some(only)), "", None);
        host.tick("load 50\n");
        let flags =
            ["paused", "set"].map(|flag| host.gauge(&format!(r#"trimtab_target_{flag}{{target="t"}}"#)).is_some());
        assert_eq!((flags, host.gauge(DESIRED)), ([only == Override::Set, only == Override::Pause], Some(9.0)));
    }
}
