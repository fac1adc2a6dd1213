//! What follows an attempt to deliver that fails.

use trimtab::node::{Address, Content, DeliveryError, NextDelivery};
use trimtab::time::Duration;

use crate::memory::MemoryHost;
use crate::support::{Folder, Host, Server, assert_has, eventually, until};

fn policy(url: &str) -> String {
    format!(
        "alerts: {{hot: {{when: m > 1, every: 1s, notify: [hook]}}}}\nreceivers: {{hook: {{webhook: '{url}', timeout: 1h}}}}"
    )
}

fn with_firing(count: usize) -> MemoryHost {
    let mut host = MemoryHost::start(&policy("http://127.0.0.1:1/${queue}"));
    host.are_receivers_away = true;
    host.tick(&(0..count).map(|queue| format!("m{{queue=\"{queue:02}\"}} 5\n")).collect::<String>());
    host
}

/// Ends every attempt that is due in the same way, and gives their queues. No time passes.
fn attempts(host: &mut MemoryHost, outcome: impl Fn() -> Result<(), DeliveryError>) -> Vec<String> {
    let mut queues = Vec::new();
    while let NextDelivery::Send(message) = host.node.next_delivery(&Address::Receiver("hook".into())) {
        let Content::Decision(decision) = &message.content else { panic!("{message:?}") };
        queues.push(decision.labels.get("queue").unwrap().to_string());
        host.node.attempted(&message, outcome());
    }
    queues
}

fn refused() -> Result<(), DeliveryError> {
    Err(DeliveryError::Refused("404".into()))
}

#[test]
fn messages_that_are_turned_down_delay_no_other_and_are_retried_one_at_a_time() {
    for outcome in [refused, || Err(DeliveryError::failed("500"))] {
        let mut host = with_firing(60);
        assert_eq!(attempts(&mut host, outcome).len(), 60);
        host.tick("m{queue=\"new\"} 5\n");
        assert_eq!(attempts(&mut host, outcome), ["new"]);
        host.pass(Duration::seconds(1));
        assert_eq!(attempts(&mut host, outcome), ["00"]);
    }
}

#[test]
fn a_receiver_that_does_not_answer_is_not_tried_at_full_speed() {
    assert_eq!(attempts(&mut with_firing(60), || Err(DeliveryError::passing("refused"))), ["00"]);
}

#[test]
fn a_refusal_of_what_is_over_is_given_up_in_time_and_a_failure_never() {
    let mut host = with_firing(1);
    host.tick("m{queue=\"00\"} 0\n");
    for minute in 0..60 {
        attempts(&mut host, || if minute < 30 { Err(DeliveryError::failed("500")) } else { refused() });
        assert_eq!(host.node.delivery_counts()["hook"].abandoned, u64::from(minute >= 40), "minute {minute}");
        host.pass(Duration::minutes(1));
    }
    host.are_receivers_away = false;
    host.pass(Duration::minutes(1));
    assert_eq!(host.sent(), r#"hook < alert hot{queue="00"}: resolve"#);
}

#[test]
fn a_page_and_a_capacity_outlast_a_wrong_token_for_a_week() {
    let target = "rules: {r: {metric: m, every: 1s, track: {each: 1}, target: t}}\n\
                  targets: {t: {by: [queue], min: 0, max: 9, initial: 1, notify: [hook]}}";
    for (days, delivered) in [(6, 2), (8, 0)] {
        let mut host = MemoryHost::start(&format!("{}\n{target}", policy("http://127.0.0.1:1/")));
        host.are_receivers_away = true;
        host.tick("m{queue=\"a\"} 5\n");
        host.are_streams_stalled = true;
        for _ in 0..days * 24 {
            attempts(&mut host, refused);
            host.pass(Duration::hours(1));
        }
        assert_eq!(attempts(&mut host, || Ok(())).len(), delivered, "after {days} days");
    }
}

#[test]
fn a_pause_that_a_receiver_asks_for_is_kept() {
    for (is_for_all, at_once) in [(true, 1), (false, 2)] {
        let mut host = with_firing(2);
        let busy = || Err(DeliveryError::Busy { reason: "429".into(), wait: Duration::seconds(90), is_for_all });
        assert_eq!(attempts(&mut host, busy).len(), at_once);
        host.pass(Duration::seconds(89));
        assert_eq!(attempts(&mut host, || Ok(())).len(), 0);
        host.pass(Duration::seconds(1));
        assert_eq!(attempts(&mut host, || Ok(())).len(), 2);
    }
}

fn fired_at(hook: &Server, path: &str, samples: &str) -> (Folder, Host) {
    let folder = Folder::with(&[("policies/p.yaml", &policy(&format!("http://{}{path}", hook.address)))]);
    let host = Host::start(&folder, &[]);
    host.push(samples);
    (folder, host)
}

#[test]
fn a_410_is_given_up_at_once_and_a_400_soon() {
    for (status, most) in [(410, 1), (400, 5)] {
        let hook = Server::start("");
        hook.answer(status, "");
        let (_folder, host) = fired_at(&hook, "/", "m 5");
        host.wait_for(r#"trimtab_delivery_abandoned_total{receiver="hook"}"#, 1.0);
        assert!(hook.requests().len() <= most);
        assert_has(&host.ask(&["status"]).success(), &["Gave up a message to hook", &format!("HTTP {status}")]);
    }
}

#[test]
fn retry_after_is_read_as_seconds_and_as_a_date() {
    for (status, wait) in [(429, "600"), (503, "Fri, 31 Dec 2100 23:59:59 GMT")] {
        let hook = Server::start("");
        hook.answer_with(status, &[("retry-after", wait)], b"");
        let (_folder, host) = fired_at(&hook, "/", "m{queue=\"a\"} 5\nm{queue=\"b\"} 5");
        until("it is tried", || !hook.requests().is_empty());
        host.wait_ticks(3);
        assert_eq!(hook.requests().len(), 1);
    }
}

#[test]
fn an_edit_of_the_receiver_ends_the_pause_that_it_asked_for() {
    let mut host = with_firing(2);
    attempts(&mut host, || {
        Err(DeliveryError::Busy { reason: "429".into(), wait: Duration::hours(1), is_for_all: true })
    });
    host.reload(&policy("http://127.0.0.1:1/${queue}"));
    assert_eq!(attempts(&mut host, || Ok(())).len(), 0);
    host.reload(&policy("http://127.0.0.1:2/${queue}"));
    assert_eq!(attempts(&mut host, || Ok(())).len(), 2);
}

#[test]
fn urls_that_hang_hold_up_no_other_and_one_url_gets_one_message_at_a_time() {
    for (path, under_way) in [("/${queue}", 61), ("/", 1)] {
        let hook = Server::start("");
        hook.hang();
        let samples: String = (0..61).map(|number| format!("m{{queue=\"{number}\"}} 5\n")).collect();
        let (_folder, host) = fired_at(&hook, path, &samples);
        until("they are under way", || hook.requests().len() >= under_way);
        host.wait_ticks(2);
        assert_eq!(hook.requests().len(), under_way);
    }
}

#[test]
fn a_healthy_url_is_served_while_those_that_give_404_wait() {
    let hook = Server::start("");
    hook.lack_paths_with("gone");
    let gone = (0..60).map(|number| format!("m{{queue=\"gone{number}\"}} 5\n"));
    let (_folder, host) = fired_at(&hook, "/${queue}", &(gone.collect::<String>() + "m{queue=\"well\"} 5"));
    until("the healthy one is told", || hook.requests().iter().any(|request| request.path == "/well"));
    host.wait_for(r#"trimtab_delivery_backlog{receiver="hook"}"#, 60.0);
}

#[test]
fn a_receiver_that_is_deleted_hears_the_end_of_its_incidents() {
    for (rest, cause) in
        [("alerts: {hot: {when: m > 1, every: 1s}}", "edited"), ("alerts: {other: {when: m > 9}}", "deleted")]
    {
        let hook = Server::start("");
        let (folder, host) = fired_at(&hook, "/", "m 5");
        until("it is paged", || hook.requests().len() == 1);
        folder.write("policies/p.yaml", rest);
        host.post("/-/reload", "");
        until("it hears the end", || hook.requests().len() == 2);
        let end = &hook.bodies()[1];
        assert_eq!([&end["event"], &end["cause"]], ["resolve", cause]);
    }
}

#[test]
fn a_message_that_waits_does_not_hold_up_the_farewell_to_a_deleted_receiver() {
    let mut host = with_firing(1);
    host.reload("alerts: {hot: {when: m > 1, every: 1s}}");
    host.pass(Duration::seconds(1));
    let NextDelivery::Send(message) = host.node.next_delivery(&Address::Receiver("hook".into())) else { panic!() };
    assert!(matches!(&message.content, Content::Decision(decision) if decision.event.ends_trouble()));
    assert_eq!(host.node.delivery_counts()["hook"].abandoned, 1);
}

#[test]
fn a_page_that_is_over_is_not_kept_for_a_receiver_that_takes_no_resolve() {
    let mut host = MemoryHost::start(&policy("http://127.0.0.1:1/").replace("timeout", "events: [fire], timeout"));
    host.are_receivers_away = true;
    host.tick("m{queue=\"a\"} 5\nm{queue=\"b\"} 5\n");
    host.tick("m{queue=\"a\"} 0\nm{queue=\"b\"} 5\n");
    host.are_streams_stalled = true;
    for _ in 0..30 {
        attempts(&mut host, refused);
        host.pass(Duration::minutes(1));
    }
    assert_eq!(attempts(&mut host, || Ok(())), ["b"]);
}

#[test]
fn a_url_in_place_of_a_webhook_file_is_refused_and_not_shown() {
    let policy = policy("https://hooks.example/T0/s3cr3t").replace("webhook", "webhook_file");
    let fault = Folder::with(&[("policies/p.yaml", &policy)]).trimtab(&["check"]).fault();
    assert!(fault.contains("takes the name of a file") && !fault.contains("s3cr3t"), "{fault}");
}

#[test]
fn what_waits_for_a_receiver_follows_it_to_a_new_name() {
    let mut host = with_firing(1);
    host.tick("m{queue=\"00\"} 0\n");
    host.reload(&policy("http://127.0.0.1:1/${queue}").replace("[hook]", "[pager]").replace("{hook:", "{pager:"));
    host.pass(Duration::minutes(2));
    host.tick("m{queue=\"00\"} 5\n");
    host.are_receivers_away = false;
    host.pass(Duration::seconds(1));
    let sent = host.sent();
    let events: Vec<_> =
        sent.split("; ").filter_map(|line| line.strip_prefix(r#"pager < alert hot{queue="00"}: "#)).collect();
    assert_eq!(events, ["fire", "resolve", "fire"], "{sent}");
}

#[test]
fn a_receiver_that_is_added_while_the_host_is_down_is_told_what_fires() {
    let hook = Server::start("");
    let (folder, host) = fired_at(&hook, "/old", "m 5");
    until("it is paged", || hook.requests().len() == 1);
    drop(host);
    let renamed =
        policy(&format!("http://{}/new", hook.address)).replace("[hook]", "[pager]").replace("{hook:", "{pager:");
    folder.write("policies/p.yaml", renamed);
    let _host = Host::start(&folder, &[]);
    for (path, event) in [("/new", "fire"), ("/old", "resolve")] {
        until(&format!("{path} gets a {event}"), || {
            let mut sent = hook.requests().into_iter().zip(hook.bodies());
            sent.any(|(request, body)| request.path == path && body["event"] == event)
        });
    }
}

#[test]
fn a_receiver_that_is_deleted_while_the_host_is_down_hears_the_end_of_its_incidents() {
    for (rest, cause) in
        [("alerts: {hot: {when: m > 1, every: 1s}}", "edited"), ("alerts: {other: {when: m > 9}}", "deleted")]
    {
        let hook = Server::start("");
        let (folder, host) = fired_at(&hook, "/secret", "m 5");
        until("it is paged", || hook.requests().len() == 1);
        drop(host);
        folder.write("policies/p.yaml", rest);
        let _host = Host::start(&folder, &[]);
        let end = eventually("it hears the end", || hook.bodies().into_iter().find(|body| body["event"] == "resolve"));
        assert_eq!(end["cause"], cause);
        assert!(hook.requests().iter().all(|request| request.path == "/secret"));
    }
}

#[test]
fn an_alert_whose_stream_a_host_no_longer_runs_ends_at_its_receiver() {
    let hook = Server::start("");
    let (folder, host) = fired_at(&hook, "/", "m 5");
    until("it is paged", || hook.requests().len() == 1);
    folder.write("policies/more.yaml", "rules: {r: {metric: k, add: {above: 1}, stream: other}}");
    host.post("/-/reload", "");
    drop(host);
    let _host = Host::start(&folder, &["--stream", "other"]);
    until("it hears the end", || hook.bodies().iter().any(|body| body["event"] == "resolve"));
}

#[test]
fn a_command_that_is_no_longer_allowed_gets_no_farewell_and_costs_no_other_its_own() {
    let hook = Server::start("");
    let policy = format!(
        "alerts: {{hot: {{when: m > 1, every: 1s, notify: [hook, run]}}}}\n\
         receivers: {{hook: {{webhook: 'http://{}'}}, run: {{command: [sh, -c, 'echo >> ran'], events: [fire, resolve]}}}}",
        hook.address
    );
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    let host = Host::start(&folder, &["--allow-command", "sh"]);
    host.push("m 5");
    until("both are told", || hook.requests().len() == 1 && !folder.read("ran").is_empty());
    drop(host);
    let runs = folder.read("ran");
    folder.write("policies/p.yaml", "alerts: {hot: {when: m > 1, every: 1s}}");
    let host = Host::start(&folder, &[]);
    until("it hears the end", || hook.bodies().iter().any(|body| body["event"] == "resolve"));
    host.wait_ticks(2);
    assert_eq!(folder.read("ran"), runs);
}

#[test]
fn what_waits_for_a_receiver_follows_it_to_a_name_that_it_got_while_the_host_was_down() {
    let hook = Server::start("");
    hook.answer(503, "");
    let (folder, host) = fired_at(&hook, "/", "m 5");
    until("it is tried", || !hook.requests().is_empty());
    host.push_until("m 0", "it is over", || !host.decisions("event=resolve").is_empty());
    drop(host);
    let renamed = folder.read("policies/p.yaml").replace("[hook]", "[pager]").replace("{hook:", "{pager:");
    folder.write("policies/p.yaml", renamed);
    hook.answer(200, "");
    let _host = Host::start(&folder, &[]);
    until("the end arrives", || hook.bodies().iter().any(|body| body["event"] == "resolve"));
}

#[test]
fn events_count_for_who_is_greeted_and_who_takes_an_incident_over() {
    let hook = |name: &str, events: &str| format!("{name}: {{webhook: 'http://127.0.0.1:1', events: [{events}]}}");
    let policy = |notify: &str, hooks: &[String]| {
        format!("alerts: {{hot: {{when: m > 1, every: 1s, notify: [{notify}]}}}}\nreceivers: {{{}}}", hooks.join(", "))
    };
    let mut host = MemoryHost::start(&policy("a, b", &[hook("a", "trip"), hook("b", "fire")]));
    host.tick("m 5\n");
    assert_eq!(host.sent(), "b < alert hot: fire");
    let both = [hook("a", "fire, resolve"), hook("b", "fire")];
    host.reload(&policy("a, b", &both));
    assert_eq!(host.sent(), "a < alert hot: fire again");
    host.reload(&policy("b", &both));
    assert_eq!(host.sent(), "a < alert hot: resolve (edited)");
}

#[test]
fn a_renaming_that_drops_the_event_resolve_ends_no_incident() {
    let policy = |name: &str, events: &str| {
        format!(
            "alerts: {{hot: {{when: m > 1, every: 1s, notify: [{name}]}}}}
receivers: {{{name}: {{webhook: 'http://127.0.0.1:1', events: [{events}]}}}}"
        )
    };
    let mut host = MemoryHost::start(&policy("hook", "fire, resolve"));
    host.tick("m 5\n");
    assert_eq!(host.sent(), "hook < alert hot: fire");
    host.reload(&policy("pager", "fire"));
    assert_eq!(host.sent(), "pager < alert hot: fire again");
}
