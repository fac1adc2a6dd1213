use serde_json::json;

use crate::browser::Browser;
use crate::support::{Folder, HTTP, Host, assert_has, send, until};

pub const MARKUP: &str = "</title></pre><img src=x onerror=alert(1)><script>alert(2)</script>&amp;#?";

const POLICIES: &str = "
rules:
  load: {metric: jobs, every: 200ms, description: 'MARKUP', add: {margin: +2, above: 20}, reduce: {below: 5}, target: fleet}
  calm: {metric: depth, every: 200ms, add: {above: 1000}}
targets:
  fleet: {by: [queue], min: 1, max: 3}
watchdogs:
  stuck: {depth: depth, processed: done, capacity: 50, arm_above: 60%, trip_below: 70%, every: 200ms}
alerts:
  hot: {when: jobs > 10, every: 200ms}
pools:
  warehouse: {slots: {low: 1}, share: tenants}
shares:
  tenants: {horizon: 1m, groups: {a: {min: 50}, b: {min: 50}}}
";

pub fn with_policies(policies: &str) -> Folder {
    Folder::with(&[("policies/p.yaml", &policies.replace("MARKUP", MARKUP))])
}

#[test]
fn every_page_shows_users_text_as_text_and_fits_a_phone() {
    let folder = with_policies(POLICIES);
    let host = Host::start(&folder, &[]);
    let samples = format!("jobs{{queue=\"{MARKUP}{}\"}} 30\ndepth 40\ndone 0", "w".repeat(200));
    host.push_until(&samples, "it trips", || !host.decisions("event=trip").is_empty());
    for (job, group) in [("first", "a"), (MARKUP, "b")] {
        host.post("/api/v1/pools/warehouse/tickets", json!({"job": job, "labels": {"group": group}}).to_string());
    }
    send(HTTP.delete(host.url("/api/v1/pools/warehouse/tickets/first?work=100")));
    until("a group is ranked", || !host.decisions("kind=share").is_empty());

    let browser = Browser::start();
    browser.open(&host.url("/"));
    browser.wait_for("1–7 of 7");
    assert_eq!(browser.texts("tbody a")[..2], ["stuck", "hot"]);
    browser.assert_follows_the_colour_scheme();
    browser.become_a_phone();
    for (page, parts, drawn) in [
        ("rule?name=load", &["rule load", MARKUP, "30 +2 = 32 > 20", "5 ≤ value ≤ 18"][..], "path.zone"),
        ("target?name=fleet", &["target fleet", MARKUP, "add 1 → 2"], "circle.up"),
        ("watchdog?name=stuck", &["watchdog stuck", "0 of 40 were processed"], "path.alarm"),
        ("alert?name=hot", &["alert hot", MARKUP, "`jobs > 10` is true"], "path.alarm"),
        ("pool?name=warehouse", &["pool warehouse", MARKUP, "seconds waited"], "path.main"),
        ("share?name=tenants", &["share tenants", "very_overserved"], "path.main"),
        ("decisions?kind=alert", &["all events", MARKUP], "td .event.bad"),
        ("routes?search=done", &["Routes", "watchdog stuck", "1–1 of 1"], "td code"),
        ("new?add.threshold=1&description=%3Cimg%20src=x%3E", &["The YAML to save", "<img src=x>"], "#yaml"),
        ("overview?search=onerror", &["1–3 of 3", MARKUP], ".tile"),
    ] {
        browser.open(&host.url(&format!("/#{page}")));
        parts.iter().for_each(|part| browser.wait_for(part));
        assert!(!browser.texts(drawn).is_empty(), "{page}");
        assert!(browser.texts("img, body script").is_empty(), "{page}");
        browser.assert_fits_a_phone();
    }

    // A label's text survives the trip through an address.
    browser.click("a[href='#alert?name=hot']");
    browser.click(".card h3 a");
    browser.wait_for("All instances");
    assert_has(&browser.texts("h1, .card").concat(), &[MARKUP, "It fired at"]);
    browser.open(&host.url("/#rule?name=%3Cimg%3E"));
    browser.wait_for("there is no rule `<img>`");
    browser.assert_kept_to(&host.url("/"));
}

#[test]
fn a_failed_reload_appears_by_itself_with_its_lines_and_without_secrets() {
    let folder = with_policies(POLICIES);
    let (host, browser) = (Host::start(&folder, &[]), Browser::start());
    browser.open(&host.url("/"));
    browser.wait_for("1–7 of 7");
    folder.write(
        "policies/q.yaml",
        "receivers:\n  hook: {webhook: 'http://me:SECRET@127.0.0.1/', evnts: [], timeout: <b>}",
    );
    browser.wait_for("The last reload failed");
    assert_has(&browser.text(), &["q.yaml:2:", "timeout: <b>}", "did you mean `events`?"]);
    assert!(!browser.text().contains("SECRET"));
    drop(host);
    browser.wait_for("The host does not answer");
}

#[test]
fn it_asks_for_the_token_and_shows_nothing_without() {
    let folder = with_policies(POLICIES);
    folder.write("token", "open sesame");
    let host = Host::start(&folder, &["--token-file", "token"]);
    for view in ["overview", "decisions", "routes", "new", "rule?name=load"] {
        assert_eq!(host.get(&format!("/console/views/{view}")).0, 401);
    }
    let shell = HTTP.get(host.url("/")).send().unwrap();
    assert!(shell.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));

    let browser = Browser::start();
    browser.open(&host.url("/#target?name=fleet"));
    browser.wait_for("This host needs a token");
    browser.fill("token", "wrong\n");
    browser.wait_for("The host does not take this token");
    assert!(!browser.text().contains("fleet"));
    browser.fill("token", "open sesame\n");
    browser.wait_for("target fleet");
    browser.open(&host.url("/?again"));
    browser.wait_for("1–7 of 7");
    browser.assert_kept_to(&host.url("/"));
}

#[test]
fn it_pages_and_searches_ten_thousand_rules() {
    let rules = (0..10_000).map(|n| format!("  r{n:04}: {{metric: m{}, every: 5s, add: {{above: 1}}}}\n", n / 50));
    let folder = with_policies(&format!("rules:\n{}", rules.collect::<String>()));
    let (host, browser) = (Host::start(&folder, &[]), Browser::start());
    browser.open(&host.url("/"));
    browser.wait_for("1–100 of 10000");
    browser.click("a[rel=next]");
    browser.wait_for("101–200 of 10000");
    assert_eq!(browser.texts("tbody a"), (100..200).map(|n| format!("r{n:04}")).collect::<Vec<_>>());
    browser.click("a[rel=last]");
    browser.wait_for("9901–10000 of 10000");
    browser.fill("search", "R734");
    browser.wait_for("1–10 of 10");
    assert_eq!(browser.evaluate("document.activeElement.value"), "R734");

    host.push("m144 7\nm145 7\nm146 7");
    browser.click("a[href='#rule?name=r7342']");
    browser.wait_for("7 > 1");
    browser.click("a[href='#decisions']");
    browser.click("a[rel=next]");
    browser.wait_for("Newest");
    assert_eq!(browser.texts("tbody tr").len(), 50);
    browser.click("a[href='#routes']");
    browser.wait_for("1–100 of 10000");
}
