//! Webhooks and commands.

use serde_json::json;

use crate::support::{Folder, Host, Server, assert_has, until};

fn backlog(receiver: &str) -> String {
    format!("trimtab_delivery_backlog{{receiver=\"{receiver}\"}}")
}

#[test]
fn a_decision_is_retried_under_one_id_and_a_dead_receiver_delays_no_other() {
    let (flaky, dead, elsewhere) = (Server::start(""), Server::start(""), Server::start(""));
    flaky.answer_with(307, &[("location", format!("http://{}/", elsewhere.address).leak())], b"");
    dead.hang();
    let policy = format!(
        "alerts: {{hot: {{when: m > 1, every: 50ms, notify: [a-dead, flaky]}}}}\n\
         receivers: {{a-dead: {{webhook: 'http://{}', timeout: 1h}}, flaky: {{webhook: 'http://{}'}}}}",
        dead.address, flaky.address
    );
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    let host = Host::start(&folder, &[]);
    host.push("m 5");
    until("it is tried twice", || flaky.requests().len() >= 2);
    host.push("m 0");
    host.wait_for(&backlog("flaky"), 2.0);
    flaky.answer(204, "");
    host.wait_for(&backlog("flaky"), 0.0);

    let mut sent = flaky.bodies();
    assert!(
        flaky
            .requests()
            .iter()
            .zip(&sent)
            .all(|(request, body)| request.headers["webhook-id"] == body["id"].as_str().unwrap())
    );
    sent.dedup();
    assert_eq!(sent, host.decisions(""));
    assert_eq!(json!([sent[0]["event"], sent[1]["event"]]), json!(["fire", "resolve"]));
    assert_eq!((elsewhere.requests().len(), host.gauge(&backlog("a-dead"))), (0, Some(2.0)));
    assert!(host.gauge(r#"trimtab_delivery_failures_total{receiver="flaky"}"#) >= Some(2.0));
}

#[test]
fn a_newer_capacity_replaces_an_older_one_and_a_shadow_sends_nothing() {
    let hook = Server::start("");
    hook.answer(500, "");
    let policy = format!(
        "rules:\n  a: &rule {{metric: m, every: 50ms, add: {{above: 1}}, target: real}}\n  b: {{<<: *rule, target: shadow}}\n\
         targets:\n  real: &target {{min: 1, max: 4, notify: [hook]}}\n  shadow: {{<<: *target, mode: shadow}}\n\
         receivers: {{hook: {{webhook: 'http://{}'}}}}",
        hook.address
    );
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    let host = Host::start(&folder, &[]);
    host.push_until("m 5", "both reach their max", || host.decisions("").len() == 6);
    assert_eq!(host.gauge(&backlog("hook")), Some(1.0));
    drop(host);

    let failed = hook.requests().len();
    hook.answer(200, "");
    let host = Host::start(&folder, &[]);
    host.wait_for(&backlog("hook"), 0.0);
    assert_eq!(hook.bodies()[failed..], host.decisions("name=real")[2..]);
}

#[test]
fn a_label_stays_data() {
    let hook = Server::start("");
    let policy = format!(
        r#"
rules: {{r: {{metric: m, every: 50ms, add: {{above: 1}}, notify: [hook, script]}}}}
receivers:
  hook: {{webhook: "http://{}/queues/${{q}}?of=${{q}}", headers: {{X-Queue: "${{q}}"}}}}
  script: {{command: [sh, -c, 'printf "%s\n" "${{1}}" >> arguments; cat >> inputs', sh, "${{q}}"]}}"#,
        hook.address
    );
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    assert_has(&folder.trimtab(&["run", "--listen", "127.0.0.1:0"]).fault(), &["p.yaml:5", "--allow-command sh"]);
    let host = Host::start(&folder, &["--allow-command", "sh"]);
    host.push("m{q=\"a/../b?c#d $(touch made)\"} 5\nm{q=\"..\"} 5\nm{q=\"-x\\nX-Other: 1\"} 5");
    host.wait_for(r#"trimtab_delivery_abandoned_total{receiver="hook"}"#, 2.0);
    host.wait_for(r#"trimtab_delivery_abandoned_total{receiver="script"}"#, 1.0);
    until("both commands have run", || folder.read("inputs").lines().count() == 2 && !hook.requests().is_empty());

    let encoded = "a%2F%2E%2E%2Fb%3Fc%23d%20%24%28touch%20made%29";
    let [request] = &hook.requests()[..] else { panic!("{:?}", hook.requests()) };
    assert_eq!(request.path, format!("/queues/{encoded}?of={encoded}"));
    assert_eq!(request.headers["x-queue"], "a/../b?c#d $(touch made)");
    assert_eq!(folder.read("arguments"), "..\na/../b?c#d $(touch made)\n");
    assert!(!folder.path("made").exists() && folder.read("inputs").contains(r#""event":"add""#));
}

#[test]
fn a_command_does_not_get_a_trouble_that_is_over() {
    let policy = "
alerts: {hot: {when: m > 1, every: 50ms, notify: [script]}}
receivers: {script: {command: [sh, -c, 'test -e ready && cat >> inputs']}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let host = Host::start(&folder, &["--allow-command", "sh"]);
    host.push("m{n=\"1\"} 5");
    host.wait_for_log("exit status: 1");
    host.push("m{n=\"1\"} 0");
    host.wait_for(&backlog("script"), 0.0);
    folder.write("ready", "");
    host.push("m{n=\"2\"} 5");
    until("the command has run", || folder.read("inputs").ends_with('\n'));
    assert_eq!(folder.read("inputs"), format!("{}\n", host.decisions("label=n=2")[0]));
}

#[test]
fn two_replicas_give_a_decision_the_same_id() {
    let folder = Folder::with(&[("policies/p.yaml", "rules: {r: {metric: m, add: {above: 1}}}")]);
    let id = |data| {
        folder.write("d.csv", data);
        let decision = folder.trimtab(&["replay", "--data", "d.csv", "--format", "json"]).success();
        serde_json::from_str::<serde_json::Value>(&decision).unwrap()["id"].clone()
    };
    assert_eq!(id("time,m\n60,5"), id("time,m\n60,5.1"));
    assert_ne!(id("time,m\n60,5"), id("time,m\n120,5"));
}
