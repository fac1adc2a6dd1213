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
    browser.become_a_phone();
    assert_eq!(browser.evaluate("(box => box.scrollWidth - box.clientWidth)(document.querySelector('pre'))"), 0);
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

/// Seconds, as the page gives them.
fn age(browser: &Browser) -> Option<u32> {
    browser.texts("#age")[0].strip_prefix("Updated ")?.split(' ').next()?.parse().ok()
}

#[test]
fn a_page_says_how_old_it_is_and_goes_on_after_a_stall_with_a_link_in_focus() {
    let rules: String = (0..60).map(|n| format!("  r{n:02}: {{metric: m, every: 1s, add: {{above: 9}}}}\n")).collect();
    let folder = with_policies(&format!("rules:\n{rules}"));
    let (host, browser) = (Host::start(&folder, &[]), Browser::start());
    browser.open(&host.url("/"));
    browser.wait_for("1–60 of 60");
    browser.evaluate("document.querySelectorAll('tbody a')[40].focus({focusVisible: true})");
    let scrolled = browser.evaluate("scrollY");
    assert!(scrolled.as_f64() > Some(500.0));
    assert_eq!(browser.evaluate("(box => box.top > 0 && box.bottom < innerHeight)(age.getBoundingClientRect())"), true);

    // The rests that the page takes, to see that it does not hold the stall against the host.
    browser.evaluate("(rests = [], later = setTimeout, setTimeout = (f, ms) => (rests.push(ms), later(f, ms)), 0)");
    host.process.signal("STOP");
    browser.wait_for("waiting for the host");
    assert!(age(&browser) >= Some(5) && !browser.texts("#age.bad").is_empty());
    host.process.signal("CONT");
    until("it is fresh", || browser.texts("#age.bad").is_empty());
    assert!(browser.evaluate("Math.min(...rests)").as_f64() < Some(30_000.0));
    host.push_until("m 7", "the value shows", || browser.text().contains("7 in equilibrium"));
    assert_eq!(browser.evaluate("[document.activeElement.textContent, scrollY]"), json!(["r40", scrolled]));

    browser.evaluate("getSelection().selectAllChildren(document.querySelector('h1'))");
    browser.wait_for("paused while text is selected");
    browser.click("a[href='#rule?name=r40']");
    browser.wait_for("Defined in");
    assert_eq!(browser.evaluate("scrollY"), 0);
    browser.evaluate("history.back()");
    browser.wait_for("1–60 of 60");
    assert_eq!(browser.evaluate("scrollY"), scrolled);
    browser.assert_kept_to(&host.url("/"));
}

const TO_SEARCH: &str = "
metrics:
  pressure: {expr: backlog_raw * 2}
rules:
  MailLoad: {metric: pressure, every: 200ms, add: {above: 20}, target: fleet}
  sized: {metric: 'backlog_raw{queue=\"email\"}', every: 200ms, add: {above: 1000}, target: fleet}
  other: {metric: depth, every: 200ms, add: {above: 1000}}
targets:
  fleet: {by: [queue], min: 1, max: 2}
alerts:
  hot: {when: depth > 10, every: 200ms}
pools:
  warehouse: {slots: {low: 5}, share: tenants}
shares:
  tenants: {groups: {acme: {min: 50}, zenith: {min: 50}}}
";

fn take_ticket(host: &Host, job: &str, labels: serde_json::Value) {
    host.post("/api/v1/pools/warehouse/tickets", json!({"job": job, "labels": labels}).to_string());
}

#[test]
fn a_search_finds_what_is_there_and_names_what_it_cannot_read() {
    let folder = with_policies(TO_SEARCH);
    let (host, browser) = (Host::start(&folder, &[]), Browser::start());
    let samples = "backlog_raw{queue=\"sms\"} 30\nbacklog_raw{queue=\"email\"} 1\ndepth 40";
    host.push_until(samples, "it adds and fires", || host.decisions("").len() >= 2);
    take_ticket(&host, "report", json!({"group": "acme"}));
    take_ticket(&host, "export", json!({"group": "zenith"}));
    until("both are stored", || host.decisions("event=grant").len() == 2);

    let shows = |selector: &str, expected: &[&str], what: &str| {
        until(&format!("{what} finds {expected:?}"), || {
            let mut found = browser.texts(selector);
            found.retain(|name| name != "matches");
            found.sort();
            found == expected
        });
    };
    let (mail, fleet) = (&["MailLoad", "fleet", "sized"][..], &["fleet"][..]);
    let [email, sms] = [["{queue=\"email\"}"], ["{queue=\"sms\"}"]];
    for (page, typed, expected) in [
        ("overview", "queue=\"email\"", mail),
        ("overview", "rule maill", &["MailLoad"]),
        ("overview", "BACKLOG_RAW", mail),
        ("overview", "alert trouble", &["hot"]),
        ("overview", "group=\"acme\"", &["tenants", "warehouse"]),
        ("overview", "queue=\"mail\"", &[]),
        ("overview", "queue='email' equilibrium maill", &["MailLoad"]),
        ("overview", "job='export' running", &["warehouse"]),
        ("decisions", "{queue=\"sms\"}", fleet),
        ("decisions", "queue=email", &[]),
        ("decisions", "FLE", fleet),
        ("decisions", "mailload", fleet),
        ("decisions", "backlog_raw", fleet),
        ("decisions", "trouble", &["hot"]),
        ("decisions", "pool group=acme", &["warehouse"]),
        ("routes", "Pressure", &["MailLoad"]),
        ("routes", "queue=\"email\"", &["MailLoad", "sized"]),
        ("routes", "alert", &["hot"]),
        ("rule?name=MailLoad", "queue=\"email\"", &email),
        ("rule?name=MailLoad", "MAIL", &email),
        ("rule?name=MailLoad", "busy", &sms),
        ("target?name=fleet", "backlog_raw sms", &sms),
    ] {
        browser.open("about:blank");
        browser.open(&host.url(&format!("/#{page}")));
        browser.fill("search", typed);
        shows(if page.contains('?') { ".card h3 a" } else { "tbody a" }, expected, typed);
    }

    for (address, fault, expected) in [
        ("decisions?search=fleet+queue%3D&to=soon", "`soon` is not a time", fleet),
        ("decisions?kind=Alert&label=queue&colour=red", "`queue` is no label", &["hot"]),
        ("decisions?kind=rule&name=MailLoad&event=ad", "`ad` is no valid `event`", fleet),
        ("overview?kind=pol&search=ware", "there is no kind `pol`", &["warehouse"]),
    ] {
        browser.open(&host.url(&format!("/#{address}")));
        browser.wait_for(fault);
        shows("tbody a", expected, address);
    }

    let fired = host.decisions("event=fire")[0]["time"].as_str().unwrap().to_string();
    browser.open(&host.url(&format!("/#decisions?event=fire&to={}", &fired[11..16])));
    shows("tbody a", &["hot"], "the minute");
    assert_eq!(host.decisions("name=fle").len() + host.decisions("label=queue=SMS").len(), 0, "the API is exact");
}

#[test]
fn a_pool_shows_its_congested_lines_and_its_running_jobs_and_leads_to_its_share() {
    let folder = with_policies(
        "
pools: {warehouse: {slots: {low: 1}, per: [server], share: tenants}}
shares: {tenants: {groups: {acme: {min: 50}, zenith: {min: 50}}}}",
    );
    let (host, browser) = (Host::start(&folder, &[]), Browser::start());
    for (server, jobs) in (0..28).map(|server| (server, 1)).chain([(28, 3), (29, 25)]) {
        for job in 0..jobs {
            let group = if job == 2 { "zenith" } else { "acme" };
            take_ticket(&host, &format!("j{server}-{job}"), json!({"server": format!("s{server:02}"), "group": group}));
        }
    }
    browser.open(&host.url("/#pool?name=warehouse"));
    browser.wait_for("30 running in 30 slots, 26 waiting");
    assert_eq!(browser.texts("#list-page td a")[..3], [29, 28, 0].map(|n| format!("{{server=\"s{n:02}\"}}")));
    assert_eq!(browser.texts("section nav .muted"), ["1–20 of 30", "1–20 of 26", "1–20 of 30"]);
    let has_a_fraction = regex::Regex::new(r"\d\d:\d\d:\d\d\.\d").unwrap();
    let explained = host.ask(&["explain", "warehouse"]).success();
    assert!(!has_a_fraction.is_match(&browser.text()) && !has_a_fraction.is_match(&explained));
    assert!(explained.starts_with("warehouse{server=\"s29\"}") && explained.contains("It has had a low slot"));

    browser.click("#list-running a[rel=next]");
    browser.wait_for("21–30 of 30");
    assert_eq!(browser.texts("section nav .muted"), ["1–20 of 30", "1–20 of 26", "21–30 of 30"]);
    assert_eq!(browser.evaluate("Math.round(document.getElementById('list-running').getBoundingClientRect().top)"), 0);
    browser.fill("search", "group=\"zenith\"");
    until("two jobs and their lines are left", || browser.texts("section nav .muted") == ["1–2 of 2"; 2]);
    browser.become_a_phone();
    browser.assert_fits_a_phone();

    browser.click("#purpose a[href='#share?name=tenants']");
    browser.click("#purpose a[href='#pool?name=warehouse']");
    browser.wait_for("Waiting jobs");
}

#[test]
fn every_page_gives_a_policy_the_same_health() {
    let folder = with_policies(POLICIES);
    let (host, browser) = (Host::start(&folder, &[]), Browser::start());
    host.push_until("jobs{queue=\"a\"} 11", "it fires", || !host.decisions("event=fire").is_empty());
    host.ask(&["pause", "fleet"]).success();
    for (kind, name) in [("target", "fleet"), ("alert", "hot"), ("rule", "calm"), ("pool", "warehouse")] {
        browser.open(&host.url(&format!("/#overview?kind={kind}&search={name}")));
        browser.wait_for("1–1 of 1");
        let health = browser.texts("tbody .badge");
        browser.click("tbody a");
        browser.wait_for("Defined in");
        assert_eq!(browser.texts("h1 .badge"), health, "{name}");
    }
}

#[test]
fn a_plot_keeps_its_spike_and_its_thresholds_over_an_edit_of_every() {
    let policy = "rules: {load: {metric: jobs, every: 100ms, add: {margin: +2, above: 22}, reduce: {below: 5}}}";
    let folder = with_policies(policy);
    let (host, browser) = (Host::start(&folder, &[]), Browser::start());
    let others: String = (0..30).map(|n| format!("jobs{{queue=\"q{n:02}\"}} 10\n")).collect();
    let spiky = r#"trimtab_rule_value{rule="load",queue="z"}"#;
    for value in [10.0, 90_000.0, 10.0] {
        host.push(&format!("{others}jobs{{queue=\"z\"}} {value}"));
        host.wait_for(spiky, value);
        host.wait_ticks(if value == 10.0 { 20 } else { 1 });
    }
    folder.write("policies/p.yaml", policy.replace("100ms", "200ms"));
    host.post("/-/reload", "");
    host.wait_ticks(3);

    browser.open(&host.url("/#rule?name=load"));
    browser.wait_for("The highest was 90000, of {queue=\"z\"}");
    browser.click("#list-page a[rel=next]");
    browser.wait_for("21–31 of 31");
    browser.open(&host.url("/#rule?name=load&label=queue%3Dz"));
    browser.wait_for("All instances");
    assert_eq!(browser.texts("text.y").last().unwrap(), "90k");
    let [value, add, reduce] = ["path.main", "path.up.limit", "path.down.limit"].map(|line| browser.place(line));
    assert!(value[2] == 0.0 && reduce[2] - add[2] > 0.3, "{value:?} {add:?} {reduce:?}");
    assert_eq!(add[..2], value[..2], "the threshold runs as long as the value");
    assert!(browser.texts("svg svg > .limit ~ .main").is_empty(), "nothing is drawn over a threshold");
}
