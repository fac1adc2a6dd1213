//! The console's preview of a new rule, as the HTML that the host sends.

use crate::support::{Folder, HTTP, Host, Server, assert_has, send, until};

const FLEET: &str = "
rules: {running: {metric: jobs, every: 100ms, add: {above: 1000}}}
targets: {fleet: {min: 1, max: 10}}
";
const ADD: (&str, &str) = ("add.threshold", "10");

fn page(host: &Host, fields: &[(&str, &str)]) -> String {
    send(HTTP.get(host.url("/console/views/new")).query(fields)).1
}

fn unescaped(html: &str) -> String {
    html.replace("&gt;", ">").replace("&lt;", "<").replace("&quot;", "\"").replace("&amp;", "&")
}

#[track_caller]
fn between<'a>(page: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = page.split_once(start).unwrap_or_else(|| panic!("no {start} in {page}"));
    rest.split_once(end).unwrap().0
}

/// The path to save a draft under, and its text.
#[track_caller]
fn file(page: &str) -> (String, String) {
    (unescaped(between(page, "id=\"path\">", "</code>")), unescaped(between(page, "id=\"yaml\">", "</pre>")))
}

fn offers(page: &str, field: &str) -> Vec<String> {
    let options = between(page, &format!("<select id=\"{field}\""), "</select>").split("value=\"").skip(1);
    options.map(|option| unescaped(option.split_once('"').unwrap().0)).filter(|value| !value.is_empty()).collect()
}

#[test]
fn the_preview_judges_a_draft_as_a_tick_would() {
    let policy = "rules: {running: {metric: jobs, every: 100ms, add: {above: 1000}}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let host = Host::start(&folder, &[]);
    let preview = |fields: &[(&str, &str)]| unescaped(&page(&host, fields));
    host.push_until("jobs 19", "the preview has a value", || preview(&[ADD]).contains("meets add (19 > 10)"));

    assert_has(&preview(&[("add.threshold", "20")]), &["misses add (19 ≤ 20)"]);
    assert_has(&preview(&[ADD, ("add.when", "value > 50")]), &["would meet add (19 > 10, but its `when` is false)"]);
    assert_has(
        &preview(&[ADD, ("reduce.threshold", "jobs + 1")]),
        &["would meet reduce (19 < 20, but add is met too)"],
    );
    let filling = [("function", "max"), ("window", "1h"), ("reduce.threshold", "30")];
    let marks = [">partial<", "would meet reduce (19 < 30, but the data is partial)", "all of the last 1h of jobs"];
    assert_has(&preview(&filling), &marks);
}

#[test]
fn its_warnings_are_those_of_check_on_the_saved_file() {
    let flaps = [("add.threshold", "2 * capacity"), ("reduce.threshold", "10 * capacity"), ("target", "fleet")];
    let never = [("function", "count"), ("reduce.threshold", "0")];
    let misspelt = [ADD, ("pushed", "WaitingJob")];
    for (fields, warning) in [(&flaps[..], "flaps"), (&never, "can never be met"), (&misspelt, "nothing defines")] {
        let folder = Folder::with(&[("policies/p.yaml", FLEET)]);
        let page = page(&Host::start(&folder, &[]), fields);
        assert!(!page.contains(">valid<"));
        let (path, yaml) = file(&page);
        folder.write(&path, yaml);
        let shown = unescaped(between(&page, "<pre>", "</pre>"));
        assert_has(&shown, &[warning]);
        assert_eq!(shown, folder.trimtab(&["check"]).stderr.trim_end());
    }
}

#[test]
fn a_file_gets_a_name_that_loads_and_is_free() {
    let folder = Folder::with(&[("policies/p.yaml", FLEET), ("policies/more/Load.yaml", "")]);
    let host = Host::start(&folder, &[]);
    let long = "𠀀".repeat(64);
    let cut = format!("{}.yaml", "𠀀".repeat(56));
    for (name, expected) in [
        ("load.test", "load-test.yaml"),
        ("load test", "load-test-2.yaml"),
        (".hidden", "hidden.yaml"),
        ("../up", "up.yaml"),
        ("p", "p-2.yaml"),
        ("load", "load-2.yaml"),
        ("null", "null.yaml"),
        ("größe", "größe.yaml"),
        ("?", "rule.yaml"),
        (&long, &cut),
    ] {
        let (path, yaml) = file(&page(&host, &[ADD, ("name", name)]));
        assert_eq!(path, format!("policies/{expected}"));
        folder.write(&path, yaml);
        assert_has(&folder.trimtab(&["check"]).success(), &[&format!("rule {name}: ")]);
    }
    drop(host);
    assert_has(&page(&Host::start(&folder, &["policies/p.yaml"]), &[ADD]), &["This host reads no folder"]);
}

#[test]
fn every_name_on_offer_can_be_written() {
    let policy = r#"
metrics: {'CPU used': {expr: '1'}, 'true': {expr: '1'}, 'null': {expr: '1'}, 'a"b\c': {expr: '1'}, loop: {expr: '1'}}
parameters: {while: 1, 'false': 1, a.b: 1, labels: 1}
functions: {'Null': 'values[0]', 'a: b': 'values[0]'}
targets: {'~': {min: 1, max: 2}, far: {min: 1, max: 2}}
rules:
  a: {metric: größe.total, offset: 1m, add: {above: 1}, stream: other, target: far}
  b: {metric: '{"disk/free %"}', add: {above: 1}}
"#;
    let team = "
metrics: {secret: {expr: depth * 2, healthy: depth > 0}}
parameters: {Own: 1}
targets: {fleet: {min: 1, max: 2}}
rules: {r: {metric: secret, add: {above: Own}, target: fleet}}
";
    let folder = Folder::with(&[("policies/p.yaml", policy), ("teams/web/p.yaml", team)]);
    let host = Host::start(&folder, &["--teams", "teams"]);
    let blank = page(&host, &[]);
    let metrics =
        ["CPU used", "a\"b\\c", "depth", "disk/free %", "größe.total", "loop", "null", "true", "ExecutionTime"];
    assert_eq!(offers(&blank, "metric")[..9], metrics);
    assert_eq!(offers(&blank, "add.parameter")[2..], ["a.b", "labels"]);
    assert_eq!(offers(&blank, "target"), ["far", "~"]);
    for field in ["metric", "function", "add.parameter", "target"] {
        for choice in offers(&blank, field) {
            let page = page(&host, &[ADD, ("matchers", "zone='a'"), (field, &choice)]);
            assert!(page.contains(">valid<") && !page.contains("remarks"), "{choice}: {page}");
        }
    }
    folder.write("teams/web/broken.yaml", "rulez: {}");
    assert_has(&page(&host, &[ADD]), &[">valid<", "The files of team <b>web</b> have errors"]);
}

#[test]
fn a_maximum_that_lacks_a_page_is_partial() {
    let (small, large) = (Server::start("jobs 5\n"), Server::start("jobs 90\n"));
    let pages = format!("['http://{}/', 'http://{}/']", small.address, large.address);
    large.answer(503, "");
    let policy = format!("{FLEET}sources: {{workers: {{scrape: {pages}, every: 200ms}}}}");
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    let host = Host::start(&folder, &[]);
    let current = || page(&host, &[ADD, ("metric", "jobs"), ("aggregate", "max")]);
    until("it is partial", || ["<b>5</b>", ">partial<", "503"].iter().all(|part| current().contains(part)));
    large.answer(200, "jobs 90\n");
    until("it is whole", || current().contains("<b>90</b></td>"));
}

#[test]
fn a_value_that_the_running_policies_cannot_supply_is_an_estimate() {
    let answer = r#"{"status":"success","data":{"resultType":"vector","result":[{"metric":{},"value":[0,"7"]}]}}"#;
    let prometheus = Server::start(answer);
    let policy = format!(
        "
sources: {{prom: {{prometheus: 'http://{}'}}}}
metrics: {{asked: {{source: prom, query: up}}}}
rules:
  asks: {{metric: asked, every: 1s, add: {{above: 1000}}}}
  elsewhere: {{metric: far, stream: other, add: {{above: 1000}}}}
",
        prometheus.address
    );
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    let host = Host::start(&folder, &[]);
    let current = |metric, field| page(&host, &[ADD, ("metric", metric), field]);
    until("it is exact", || current("asked", ("every", "1s")).contains("<b>7</b></td>"));
    assert_has(&current("asked", ("every", "200ms")), &[">estimate<", "asked is sampled every 1s now"]);

    host.push("far 3");
    assert_has(&current("far", ("every", "1m")), &["<b>3</b>", ">estimate<", "Only stream `other` has samples of far"]);
    assert_has(&current("nowhere", ("every", "1m")), &["Unknown: no running policy reads `nowhere`"]);

    host.post("/api/v1/events", r#"{"provider":"render","job":"j","state":"waiting"}"#);
    assert!(!current("WaitingTime", ("window", "1h")).contains(">estimate<"));
    assert_has(&current("WaitingTime", ("window", "2h")), &[">estimate<", "some may have been let go"]);
}

#[test]
fn the_verdict_warns_that_saving_would_end_a_rollback() {
    let policy = "rules: {old: {metric: jobs, add: {above: 1}}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let host = Host::start(&folder, &[]);
    let warns = || page(&host, &[("metric", "jobs"), ("add.threshold", "5")]).contains("Saving it ends the rollback");
    folder.write("policies/p.yaml", policy.replace('1', "2"));
    assert_eq!(host.post("/-/reload", "").0, 200);
    assert!(!warns());
    host.ask(&["rollback"]).success();
    assert!(warns());
    folder.write("policies/p.yaml", policy);
    assert_eq!(host.post("/-/reload", "").0, 200);
    crate::support::until("the rollback has ended", || !warns());
}
