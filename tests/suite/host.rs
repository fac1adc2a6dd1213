//! The running host: HTTP, sources and stopping.

use crate::support::{Folder, Host, Server, assert_has, shipped, until};

const VALUE: &str = r#"trimtab_rule_value{rule="r"}"#;

#[test]
fn the_shipped_policies_show_this_machine() {
    let folder = Folder::with(&[]);
    let mut host = Host::start(&folder, &[&shipped("policies"), &shipped("scripts")]);
    for rule in ["machine-cpu", "machine-memory"] {
        let series = format!("trimtab_rule_value{{rule=\"{rule}\"}}");
        until("there is a live value", || host.gauge(&series).is_some_and(|ratio| (0.0..=1.0).contains(&ratio)));
    }
    assert_eq!([host.get("/-/healthy").0, host.get("/-/ready").0], [200, 200]);
    host.process.signal("TERM");
    assert_eq!(host.process.wait(), Some(0));
}

#[test]
fn samples_and_events_come_in_every_form_and_a_bad_batch_changes_nothing() {
    let policy = "rules:\n  r: {metric: m, every: 50ms, add: {above: 99}}\n  jobs: {metric: WaitingJobs, every: 50ms, add: {above: 99}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let host = Host::start(&folder, &[]);
    for (body, value) in [
        ("# TYPE m gauge\nm 1\nunread 5\n", 1.0),
        ("{\n  \"metric\": \"m\",\n  \"value\": 2\n}", 2.0),
        (r#"[{"metricName":"m","labels":{},"value":3}]"#, 3.0),
        ("{\"metric\":\"unread\",\"value\":0}\r\n{\"metric\":\"m\",\"value\":\"4\"}\r\n", 4.0),
    ] {
        host.push(body);
        host.wait_for(VALUE, value);
    }
    assert_eq!(host.gauge(r#"trimtab_dropped_total{reason="unread"}"#), Some(2.0));
    let job = |id, state| format!("{{\"provider\":\"p\",\"job\":\"{id}\",\"state\":\"{state}\"}}\n");
    for (path, body, message) in [
        ("samples", "m 9\nm nine".into(), "line 2: `nine` is not a number"),
        ("samples", "[{\"metric\":\"m\",\"value\":9},\n{\"metric\":\"m\"}]".into(), "line 2: `value` is missing"),
        ("samples", r#"{"metric":"m","value":9,"time":"2999-01-01T00:00:00Z"}"#.into(), "in the future"),
        ("samples", "[".repeat(1_000_000), "not valid JSON"),
        ("events", job("a", "waiting") + job("b", "asleep").as_str(), "line 2: `state` is `asleep`"),
    ] {
        let (status, answer) = host.post(&format!("/api/v1/{path}"), body);
        assert_eq!(status, 400);
        assert_has(&answer, &[message]);
    }
    assert_eq!(host.post("/api/v1/events", job("c", "waiting")).0, 200);
    host.wait_for(r#"trimtab_rule_value{rule="jobs",provider="p"}"#, 1.0);
    assert_eq!(host.gauge(VALUE), Some(4.0));
}

#[test]
fn scrapes_tell_ended_from_failed_and_a_hanging_page_holds_up_nothing() {
    let (exporter, stuck) = (Server::start("m{q=\"a\"} 1\nm{q=\"b\"} 2\n"), Server::start(""));
    stuck.hang();
    let policy = format!(
        "sources:\n  s: {{scrape: http://{}/metrics, every: 50ms}}\n  stuck: {{scrape: [http://{}], every: 1h, timeout: 1h}}\n\
         rules:\n  r: {{metric: m, every: 50ms, add: {{above: 99}}}}",
        exporter.address, stuck.address
    );
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    let mut host = Host::start(&folder, &[]);
    let series = |gauge, q| format!("trimtab_rule_{gauge}{{rule=\"r\",instance=\"{}\",q=\"{q}\"}}", exporter.address);
    host.wait_for(&series("value", "b"), 2.0);

    exporter.answer_with(
        200,
        &[("content-type", "application/openmetrics-text")],
        b"m{q=\"a\"} 3 # {id=\"x\"} 1\n# EOF\n",
    );
    host.wait_for(&series("value", "a"), 3.0);
    assert_eq!(host.gauge(&series("unknown", "b")), None);

    for (status, body) in [(500, "m{q=\"a\"} 0"), (200, "<html>Sign in</html>"), (200, ""), (200, "m{q=\"a\"} 1")] {
        exporter.answer(status, body);
        host.wait_for(&series("unknown", "a"), 1.0);
        exporter.answer(200, "m{q=\"a\"} 4\n");
        host.wait_for(&series("value", "a"), 4.0);
    }
    assert_has(&host.log(), &["HTTP 500", "source recovered"]);
    assert_eq!(stuck.requests().len(), 1);
    host.process.signal("INT");
    assert_eq!(host.process.wait(), Some(0));
}

#[test]
fn it_does_not_start_on_bad_policies_or_a_taken_port() {
    let folder = Folder::with(&[("policies/p.yaml", "rules: {r: {metric: m}}")]);
    assert_has(&folder.trimtab(&["run", "--listen", "127.0.0.1:0"]).fault(), &["p.yaml:1"]);
    folder.write("policies/p.yaml", "rules: {r: {metric: m, add: {above: 1}}}");
    let taken = Server::start("");
    assert_has(&folder.trimtab(&["run", "--listen", &taken.address]).fault(), &["cannot listen"]);
}
