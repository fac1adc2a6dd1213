//! The controls as commands, and where they show.

use crate::support::{Folder, HTTP, Host, assert_has, send, until};

const POLICY: &str = "
rules:
  busy: {metric: load, every: 50ms, max_age: 1s, add: {above: 80}, target: web}
  trial: {metric: load, every: 50ms, add: {above: 80}, target: shade}
targets:
  web: {by: [queue], min: 1, max: 5, initial: 2}
  shade: {min: 1, max: 5, mode: shadow}
alerts:
  hot: {when: load > 40, every: 50ms}
";

fn started() -> (Folder, Host) {
    let folder = Folder::with(&[("policies/p.yaml", POLICY)]);
    let host = Host::start(&folder, &[]);
    host.push_until("load{queue=\"email\"} 50", "it has a capacity", || {
        host.gauge(r#"trimtab_target_desired{target="web",queue="email"}"#) == Some(2.0)
    });
    (folder, host)
}

fn ask(host: &Host, line: &str) -> crate::support::Outcome {
    host.ask(&line.split(' ').collect::<Vec<_>>())
}

#[test]
fn each_control_shows_with_its_reason_in_status_explain_and_the_history() {
    let (_folder, host) = started();
    let controls = [
        ("pause web --for 1h --reason deploy", "web", "paused until"),
        ("set web 9 --for 2h --label queue=\"email\" --reason sale", "web", "set to 9 by hand until"),
        ("silence hot --for 1h --reason known", "hot", "silenced until"),
    ];
    for (command, name, state) in controls {
        ask(&host, command).success();
        let (event, reason) =
            (command.split(' ').next().unwrap(), format!("“{}”", command.rsplit(' ').next().unwrap()));
        for question in ["status".into(), format!("explain {name}"), format!("explain {name} --at 0s")] {
            assert_has(&ask(&host, &question).success(), &[state, &reason]);
        }
        assert_has(host.decisions(&format!("event={event}"))[0]["reason"].as_str().unwrap(), &[&reason]);
    }
    assert_eq!(host.gauge(r#"trimtab_target_set{target="web"}"#), Some(1.0));
    assert_eq!(host.gauge(r#"trimtab_alert_silenced{alert="hot"}"#), Some(1.0));
    assert_eq!(host.decisions("event=add")[0]["manual"], true);

    assert_has(&ask(&host, "resume web").success(), &["target web is resumed\nThat ended: web paused until", "“sale”"]);
    assert_has(&ask(&host, "silence hot --for 1h --label queue=email").success(), &["Still in force: hot silenced"]);
    assert_has(&ask(&host, "unsilence alert/hot").success(), &[r#"alert hot{queue="email"}: fire again"#]);
    assert!(!ask(&host, "status").success().contains("until"));

    until("the series is forgotten", || ask(&host, "forget load --label queue=email --reason gone").status == 0);
    for question in ["status", "explain busy"] {
        assert_has(&ask(&host, question).success(), &["forgotten by hand", "“gone”"]);
    }
}

#[test]
fn a_control_that_would_not_do_what_was_meant_is_refused_with_the_way_out() {
    let (_folder, host) = started();
    let refusals = [
        ("set wbe 3 --for 1h", "did you mean `web`?"),
        ("set busy 3 --for 1h", "a rule of target `web`"),
        ("set shade 3 --for 1h", "shadow mode"),
        ("set web 3 --for 1h --label pod=a", "they have: queue"),
        ("set web 3 --for 1h --label queue=", "has no value"),
        (r#"silence hot --for 1h --label {queue="a",pod="b"}"#, "not one label"),
        ("set web 3 --for 0", "longer than 0"),
        ("set web 4000000000 --for 1h", "at most"),
        ("resume web --label queue=email", "no size was set"),
        ("resume web --only pause", "it is not paused"),
        ("resume web --only pause --label queue=email", "a pause has no labels"),
        ("resume web --only set", "no size was set"),
        ("resume hot", "`unsilence`"),
        ("silence web --for 1h", "that is a target"),
        ("unsilence hot", "no such silence"),
        ("pause web --reason a\u{1b}[2J", "one line"),
        ("forget hot", "name some"),
    ];
    for (command, why) in refusals {
        assert_has(&ask(&host, command).fault(), &[why]);
    }
    assert_eq!(ask(&host, "set web 3").status, 2);
    assert_eq!(host.post("/api/v1/targets/web/set?size=3", "").0, 400);
    assert_eq!(host.post("/api/v1/targets/web/pause", r#"{"for":"1h"}"#).0, 400);
    assert_eq!(host.decisions("kind=target"), [] as [serde_json::Value; 0]);
    assert_has(
        &ask(&host, "set web 3 --for 1h --label queue=emial").success(),
        &["is new", r#"it has {queue="email"}"#],
    );
}

#[test]
fn a_push_token_can_use_none() {
    let folder = Folder::with(&[("policies/p.yaml", POLICY), ("admin", "a\n"), ("push", "p\n")]);
    let host = Host::start(&folder, &["--token-file", "admin", "--push-token-file", "push"]);
    let posts = ["targets/web/set", "targets/web/pause", "silence/hot", "unsilence/hot", "forget/hot", "rollback"];
    let url = |path: &str| host.url(&format!("/api/v1/{path}"));
    let others = [HTTP.get(url("changes")), HTTP.delete(url("rollback"))];
    for request in posts.into_iter().map(|path| HTTP.post(url(path))).chain(others) {
        assert_eq!(send(request.bearer_auth("p")).0, 403);
    }
}

#[test]
fn status_gives_reasons_and_puts_new_trouble_before_what_has_no_data() {
    let policy = "
rules:
  a-typo: {metric: nothing, every: 50ms, add: {above: 1}}
  busy: {metric: depth, every: 50ms, add: {above: 1}, target: full}
targets: {full: {min: 1, max: 1}}
watchdogs: {stuck: {depth: depth, processed: done, capacity: 10, every: 50ms}}
alerts: {later: {when: heat > 1, every: 50ms}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let host = Host::start(&folder, &[]);
    host.push_until("depth 9\ndone 0", "it trips", || !host.decisions("event=trip").is_empty());
    host.push_until("heat 5", "it fires", || !host.decisions("event=fire").is_empty());
    let rows = host.json("/api/v1/status")["policies"].take();
    let column = |key: &str| rows.as_array().unwrap().iter().map(|row| row[key].as_str().unwrap()).collect::<Vec<_>>();
    assert_eq!(column("name"), ["later", "stuck", "busy", "full", "a-typo"]);
    let reasons = ["`heat > 1` is true (heat = 5)", "0 of 9 were processed", "but it is at its max of 1"];
    assert_has(&column("summary").concat(), &reasons);
}
