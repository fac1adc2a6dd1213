//! Webhooks with a body of their own, and annotations.

use serde_json::json;

use crate::support::{Folder, Host, Server, assert_has, shipped, until};

/// The manual's recipe for a receiver, aimed at a server of the test's.
fn recipe(name: &str, server: &Server) -> String {
    let manual = std::fs::read_to_string(shipped("docs/receivers.md")).unwrap();
    let start = format!("receivers:\n  {name}:\n");
    let block = manual.split("```yaml\n").find(|block| block.starts_with(&start)).unwrap();
    let (block, _) = block.split_once("```").unwrap();
    let url = format!("http://{}/", server.address);
    block.replace("https://events.pagerduty.com/v2/enqueue", &url).replace("/run/secrets/", "")
}

#[test]
fn the_recipes_for_slack_and_pagerduty_send_what_those_expect() {
    let (slack, pagerduty) = (Server::start(""), Server::start(""));
    let alert = "alerts:\n  hot:\n    when: cpu > 90\n    every: 50ms\n    notify: [slack, pagerduty]\n    \
                 annotations: {note: '${value} in ${queue}, ${other}'}";
    let folder = Folder::with(&[
        ("policies/alert.yaml", alert),
        ("policies/slack.yaml", &recipe("slack", &slack)),
        ("policies/pagerduty.yaml", &recipe("pagerduty", &pagerduty)),
        ("pagerduty", "s3cret\n"),
        ("slack", &format!("http://{}/s3cret\n", slack.address)),
    ]);
    let host = Host::start(&folder, &[]);
    for (value, count) in [(95.5, 1), (5.0, 2)] {
        host.push(&format!(r#"cpu{{queue="<!channel>\"${{value}}"}} {value}"#));
        until("both are told", || slack.requests().len() == count && pagerduty.requests().len() == count);
    }

    let text = r#"alert hot{queue="&lt;!channel&gt;\"${value}"}: fire, as `cpu &gt; 90` is true (cpu = 95.5), 1 of 1"#;
    assert_eq!(slack.bodies()[0], json!({"text": text}));
    let [trigger, resolve] = &pagerduty.bodies()[..] else { panic!("{:?}", pagerduty.bodies()) };
    assert_eq!([&trigger["event_action"], &resolve["event_action"]], ["trigger", "resolve"]);
    assert_eq!((&trigger["routing_key"], &trigger["dedup_key"]), (&json!("s3cret"), &resolve["dedup_key"]));
    assert_eq!(trigger["payload"]["custom_details"]["note"], r#"95.5 in <!channel>"${value}, ${other}"#);
    assert!(!host.log().contains("s3cret"));
}

#[test]
fn a_page_whose_body_fails_waits_for_the_edit_that_mends_it() {
    let hook = Server::start("");
    let policy = |label: &str| {
        format!(
            "alerts: {{hot: {{when: cpu > 90, every: 50ms, notify: [chat]}}}}\n\
             receivers: {{chat: {{webhook: 'http://{}', body: '#{{text: decision.labels.{label}, to: decision.to}}'}}}}",
            hook.address
        )
    };
    let folder = Folder::with(&[("policies/p.yaml", &policy("pod"))]);
    let host = Host::start(&folder, &[]);
    host.push("cpu{queue=\"email\"} 95");
    host.wait_for_log("its body failed");
    assert_has(&host.ask(&["status"]).success(), &["Waiting for chat: 1", "its body failed on alert hot", "pod"]);
    folder.write("policies/p.yaml", policy("queue"));
    until("it is sent", || hook.bodies() == [json!({"text": "email", "to": null})]);
}

#[test]
fn check_warns_of_an_alert_that_can_never_resolve_and_of_no_other() {
    let alerts = ["cpu > 95", "90 < cpu", "cpu < 70", "cpu >= 90", "cpu > 5", "cpu * 2 > 95", "other > 95"];
    let alerts = alerts.map(|condition| {
        format!(
            "  '{}': {{when: cpu > 90, resolve_when: {condition}}}\n",
            condition.replace(|c: char| !c.is_alphanumeric(), "_")
        )
    });
    let folder = Folder::with(&[("policies/p.yaml", &format!("alerts:\n{}", alerts.concat()))]);
    let warnings = folder.trimtab(&["check"]).stderr;
    assert_has(&warnings, &["alert `cpu___95` can never resolve", "alert `90___cpu` can never resolve"]);
    assert_eq!(warnings.matches("can never resolve").count(), 2, "{warnings}");
}

#[test]
fn check_warns_where_the_value_is_not_what_it_seems() {
    let alert = |when| format!("{{when: '{when}', annotations: {{a: '${{value}}'}}}}");
    let policy = format!(
        "parameters: {{Limit: 5}}\nalerts:\n  ratio: {}\n  plain: {}",
        alert("errors / requests > 0.05"),
        alert("Limit < errors")
    );
    let warnings = Folder::with(&[("policies/p.yaml", &policy)]).trimtab(&["check"]).stderr;
    assert_has(&warnings, &["`${value}` in alert `ratio` is `errors`, the first metric"]);
    assert!(!warnings.contains("alert `plain`"), "{warnings}");
}

#[test]
fn a_url_in_a_file_is_read_for_each_attempt_and_never_shown() {
    let hook = Server::start("");
    let policy = "alerts: {hot: {when: cpu > 90, every: 50ms, notify: [chat]}}\nreceivers: {chat: {webhook_file: url}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let missing = "receiver chat: the host needs a file of `webhook_file` that is not on this machine";
    assert_has(&folder.trimtab(&["check"]).success(), &[missing]);
    folder.write("url", "s3cret");
    assert!(!folder.trimtab(&["check"]).success().contains("the host needs"));

    let host = Host::start(&folder, &[]);
    host.push("cpu 95");
    host.wait_for_log("url must hold one http or https URL");
    folder.write("url", format!("http://{}/s3cret\n", hook.address));
    until("it is sent", || hook.requests().iter().any(|request| request.path == "/s3cret"));
    assert!(!host.log().contains("s3cret") && !host.ask(&["status"]).success().contains("s3cret"));
}
