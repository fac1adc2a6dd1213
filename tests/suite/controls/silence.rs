//! `silence` and `unsilence`.

use trimtab::control::{Control, Terms, Verb};
use trimtab::metrics::Labels;
use trimtab::node::{Address, Content, NextDelivery};
use trimtab::policy::Kind;
use trimtab::time::{Duration, Time};

use super::{Pair, ticks};
use crate::engine::compile;
use crate::memory::MemoryHost;

const POLICY: &str = "alerts: {hot: {when: m > 1, every: 1s, notify: [hook]}}\n\
                      receivers: {hook: {webhook: 'http://127.0.0.1:1'}}";

fn silence(host: &mut MemoryHost, labels: &str, seconds: i64) {
    host.control(Kind::Alert, "hot", Verb::Silence, labels, Some(seconds));
}

fn samples(a: u32, b: u32) -> String {
    format!("m{{q=\"a\"}} {a}\nm{{q=\"b\"}} {b}\n")
}

#[test]
fn only_what_still_fires_is_sent_when_it_ends_and_its_resolve_follows() {
    let mut host = MemoryHost::start(POLICY);
    silence(&mut host, "", 10);
    for (a, b) in [(5, 5), (0, 0), (5, 0)] {
        ticks(&mut host, &samples(a, b), 3);
    }
    host.restart(POLICY);
    assert_eq!(host.sent(), "");
    ticks(&mut host, &samples(5, 0), 3);
    host.tick(&samples(0, 0));
    assert_eq!(host.sent(), r#"hook < alert hot{q="a"}: fire again; hook < alert hot{q="a"}: resolve"#);
}

#[test]
fn labels_pick_instances_and_each_waits_for_its_last_silence() {
    let mut host = MemoryHost::start(POLICY);
    silence(&mut host, "q=a", 20);
    host.tick(&samples(5, 5));
    assert_eq!(host.sent(), r#"hook < alert hot{q="b"}: fire"#);
    silence(&mut host, "", 5);
    ticks(&mut host, &samples(5, 5), 10);
    assert_eq!(host.sent(), r#"hook < alert hot{q="b"}: fire again"#);
    host.control(Kind::Alert, "hot", Verb::Unsilence, "q=a", None);
    assert_eq!(host.sent(), r#"hook < alert hot{q="a"}: fire again"#);
}

#[test]
fn whoever_was_paged_hears_of_the_end_and_nobody_else_does() {
    let mut host = MemoryHost::start(POLICY);
    host.tick(&samples(5, 0));
    host.sent();
    silence(&mut host, "", 60);
    for (a, b) in [(0, 5), (5, 5), (0, 5)] {
        host.tick(&samples(a, b));
    }
    host.reload(&POLICY.replace("hot:", "other:").replace("> 1", "> 9"));
    assert_eq!(host.sent(), r#"hook < alert hot{q="a"}: resolve"#);
}

#[test]
fn a_page_that_waits_for_its_receiver_is_held_back_too() {
    let mut host = MemoryHost::start(POLICY);
    host.are_receivers_away = true;
    host.tick("m 5\n");
    silence(&mut host, "", 5);
    host.are_receivers_away = false;
    ticks(&mut host, "m 5\n", 5);
    assert_eq!(host.sent(), "");
    host.tick("m 5\n");
    assert_eq!(host.sent(), "hook < alert hot: fire again");
}

#[test]
fn an_alert_that_fires_just_as_its_silence_ends_is_sent_once() {
    let mut host = MemoryHost::start(POLICY);
    silence(&mut host, "", 2);
    ticks(&mut host, "m 0\n", 2);
    ticks(&mut host, "m 5\n", 3);
    assert_eq!(host.sent(), "hook < alert hot: fire");
}

#[test]
fn the_repeats_of_a_watchdog_are_held_back() {
    let watchdog = "watchdogs: {w: {depth: d, processed: p, capacity: 10, repeat: 3s, notify: [hook]}}";
    let mut host = MemoryHost::start(&format!("{POLICY}\n{watchdog}"));
    ticks(&mut host, "d 9\np 0\n", 5);
    assert_eq!(host.sent(), "hook < watchdog w: trip; hook < watchdog w: trip again");
    host.control(Kind::Watchdog, "w", Verb::Silence, "", Some(60));
    ticks(&mut host, "d 9\np 0\n", 10);
    host.tick("d 9\np 100\n");
    assert_eq!(host.sent(), "hook < watchdog w: recover");
}

#[test]
fn alertmanager_hears_of_no_new_alert_and_of_no_false_resolve() {
    let policy = POLICY.replace("webhook: 'http://127.0.0.1:1'", "alertmanager: ['http://127.0.0.1:1']");
    let address = Address::all(&compile(&policy)).next().unwrap();
    let mut host = MemoryHost::start(&policy);
    host.are_receivers_away = true;
    let told = |host: &mut MemoryHost| {
        let mut told = Vec::new();
        while let NextDelivery::Send(message) = host.node.next_delivery(&address) {
            let Content::Notification(alert) = &message.content else { panic!("{message:?}") };
            told.push(format!("{} {:?}", alert.labels["q"], alert.life));
            host.node.attempted(&message, Ok(()));
        }
        told
    };
    host.tick(&samples(5, 0));
    assert_eq!(told(&mut host), ["a Lasting"]);
    silence(&mut host, "", 70);
    ticks(&mut host, &samples(5, 5), 65);
    assert_eq!(told(&mut host), ["a Lasting"]);
    ticks(&mut host, &samples(5, 5), 10);
    assert_eq!(told(&mut host), ["b Lasting"]);
}

#[test]
fn a_silence_outlasts_a_takeover_and_one_that_was_ended_does_not() {
    let mut pair = Pair::start(POLICY);
    silence(&mut pair.leader, "q=a", 70);
    silence(&mut pair.leader, "q=b", 70);
    pair.tick(&samples(0, 0), 5);
    pair.tick(&samples(5, 5), 5);
    pair.leader.control(Kind::Alert, "hot", Verb::Unsilence, "q=b", None);
    pair.fail_over(&samples(5, 5));
    assert_eq!(pair.leader.sent(), r#"hook < alert hot{q="b"}: fire again"#);
    pair.tick_standby(&samples(5, 0), 5);
    assert_eq!(pair.standby.sent(), r#"hook < alert hot{q="b"}: resolve"#);
    pair.tick_standby(&samples(5, 0), 40);
    assert_eq!(pair.standby.sent(), r#"hook < alert hot{q="a"}: fire again"#);
}

#[test]
fn a_replica_that_started_under_a_silence_knows_who_has_been_paged() {
    let mut pair = Pair::start(POLICY);
    pair.tick(&samples(5, 0), 3);
    silence(&mut pair.leader, "", 600);
    pair.tick(&samples(5, 5), 5);
    pair.replace_standby(POLICY, Duration::ZERO);
    pair.tick("", 3);
    pair.fail_over(&samples(5, 5));
    pair.tick_standby(&samples(0, 0), 3);
    assert_eq!(pair.standby.sent(), r#"hook < alert hot{q="a"}: resolve"#);
}

#[test]
fn the_lease_keeps_room_for_the_rest() {
    let mut pair = Pair::start(POLICY);
    let taken = (0..100).take_while(|number| {
        let labels = Labels::new([("q", &*format!("{number:900}"))]).unwrap();
        let terms = Terms { labels, until: Some(Time::MAX), ..Terms::default() };
        let outcome =
            pair.leader.node.control(Control { kind: Kind::Alert, name: "hot".into(), verb: Verb::Silence, terms });
        pair.leader.settle();
        outcome.is_ok()
    });
    assert!((40..60).contains(&taken.count()));
}

#[test]
fn no_repeat_follows_on_the_heels_of_a_silence() {
    let watchdog = "watchdogs: {w: {depth: d, processed: p, capacity: 10, repeat: 10s, notify: [hook]}}";
    let mut host = MemoryHost::start(&format!("{POLICY}\n{watchdog}"));
    host.control(Kind::Watchdog, "w", Verb::Silence, "", Some(9));
    ticks(&mut host, "d 9\np 0\n", 18);
    assert_eq!(host.sent(), "hook < watchdog w: trip again");
}

#[test]
fn a_receiver_that_an_edit_adds_hears_of_what_fires_and_is_not_silenced() {
    let mut host = MemoryHost::start(&POLICY.replace("[hook]", "[]"));
    silence(&mut host, "q=b", 60);
    host.tick(&samples(5, 5));
    host.reload(POLICY);
    host.reload(POLICY);
    assert_eq!(host.sent(), r#"hook < alert hot{q="a"}: fire again"#);
}

#[test]
fn a_silence_follows_a_new_name_and_no_other_alert() {
    for load in [MemoryHost::reload, MemoryHost::restart] {
        let mut host = MemoryHost::start(POLICY);
        silence(&mut host, "", 10);
        host.tick("m 5\n");
        load(&mut host, &POLICY.replace("hot:", "warm: {when: m > 2, every: 1s, notify: [hook]}, renamed:"));
        ticks(&mut host, "m 5\n", 3);
        assert_eq!(host.sent(), "hook < alert warm: fire");
        ticks(&mut host, "m 5\n", 10);
        assert_eq!(host.sent(), "hook < alert renamed: fire again");
    }
}

#[test]
fn a_receiver_that_an_edit_takes_away_hears_the_end_of_what_it_was_told() {
    let mut host = MemoryHost::start(POLICY);
    silence(&mut host, "q=b", 60);
    host.tick(&samples(5, 5));
    host.sent();
    host.reload(&POLICY.replace("[hook]", "[]"));
    host.tick(&samples(0, 0));
    assert_eq!(host.sent(), r#"hook < alert hot{q="a"}: resolve (edited)"#);
}

#[test]
fn a_receiver_that_is_only_renamed_keeps_its_incidents() {
    let mut host = MemoryHost::start(POLICY);
    host.tick("m 5\n");
    host.sent();
    host.reload(&POLICY.replace("[hook]", "[pager]").replace("{hook:", "{pager:"));
    assert_eq!(host.sent(), "pager < alert hot: fire again");
    assert_eq!(host.node.delivery_counts()["hook"].abandoned, 0);
    assert!(!matches!(host.node.next_delivery(&Address::Receiver("hook".into())), NextDelivery::Send(_)));
}

#[test]
fn a_silence_passes_to_none_where_two_alerts_could_have_it() {
    let twins = |first, second| {
        POLICY.replace("hot:", &format!("{first}: {{when: m > 1, every: 1s, notify: [hook]}}, {second}:"))
    };
    let mut host = MemoryHost::start(&twins("twin", "hot"));
    silence(&mut host, "", 60);
    host.reload(&twins("a", "b"));
    host.tick("m 5\n");
    assert_eq!(host.sent().matches(": fire").count(), 2);
}

#[test]
fn receivers_are_told_although_the_same_edit_moves_the_alert_to_a_new_stream() {
    let mut host = MemoryHost::start(POLICY);
    host.tick("m 5\n");
    host.sent();
    host.reload(&POLICY.replace("[hook]", "[], stream: own"));
    assert_eq!(host.sent(), "hook < alert hot: resolve (edited)");
}
