//! The controls on a real API server, and in a real browser.

use serde_json::json;

use crate::browser::Browser;
use crate::console::{MARKUP, with_policies};
use crate::failover::{Replica, replica, start};
use crate::support::{Host, assert_has, until};

const WORKER: &str = "deployments/worker";
const ROLLED_BACK: &str = "trimtab_rolled_back";

fn scheduled(min: u32) -> String {
    format!(
        "metrics: {{load: {{expr: '1'}}}}\n\
         rules: {{r: {{metric: load, every: 200ms, add: {{above: 5}}, target: workers}}}}\n\
         targets: {{workers: {{min: {min}, max: 5, kubernetes: {{deployment: worker}}}}}}"
    )
}

#[test]
fn a_size_is_held_against_another_hand_and_over_a_takeover() {
    let (cluster, first, second) = start(&scheduled(1));
    first.host.ask(&["set", "workers", "9", "--for", "1h"]).success();
    until("the workload follows", || cluster.replicas(WORKER) == 9);
    drop(first);
    until("the second leads", || second.leads());
    cluster.patch(WORKER, json!({"spec": {"replicas": 2}}));
    until("it is set back", || !second.host.decisions("event=adopt").is_empty() && cluster.replicas(WORKER) == 9);
    second.host.ask(&["set", "workers", "0", "--for", "1h"]).success();
    until("it is at 0", || cluster.replicas(WORKER) == 0);
    second.host.wait_ticks(5);
    second.host.ask(&["resume", "workers"]).success();
    until("it is back at its min, and not switched off", || cluster.replicas(WORKER) == 1);
}

#[test]
fn a_standby_follows_a_rollback_and_its_end_or_says_that_it_cannot() {
    let (cluster, first, second) = start(&scheduled(1));
    let min = |host: &Host| host.json("/api/v1/targets/workers")["min"].as_u64();
    for replica in [&first, &second] {
        replica.folder.write("policies/p.yaml", scheduled(2));
        until("the edit runs", || min(&replica.host) == Some(2));
    }
    first.host.ask(&["rollback"]).success();
    until("the standby follows", || min(&second.host) == Some(1));
    first.host.ask(&["rollback", "--undo"]).success();
    until("the standby follows again", || min(&second.host) == Some(2));
    first.host.ask(&["rollback", "--reason", "too big"]).success();

    let late = replica(&cluster, &scheduled(2), "3s");
    until("a new replica says so", || late.host.ask(&["status"]).success().contains("cannot load the earlier ones"));
    drop((late, first));
    until("the second leads", || second.leads());
    second.host.wait_ticks(5);
    assert_eq!((min(&second.host), second.host.gauge(ROLLED_BACK)), (Some(1), Some(1.0)));
    assert_has(&second.host.ask(&["status"]).success(), &["too big"]);
    second.folder.write("policies/p.yaml", scheduled(3));
    second.host.wait_for(ROLLED_BACK, None);
}

const POLICY: &str = "
rules: {load: {metric: jobs, every: 200ms, add: {above: 20}, target: fleet}}
targets: {fleet: {by: [queue], min: 1, max: 3, initial: 3}}
alerts: {hot: {when: jobs > 10, every: 200ms}}
";

fn press(browser: &Browser, verb: &str) {
    browser.click(&format!("[data-control*='{verb}']"));
}

#[test]
fn the_console_asks_before_each_control_and_shows_what_is_in_force() {
    let folder = with_policies(POLICY);
    let (host, browser) = (Host::start(&folder, &[]), Browser::start());
    let samples = format!("jobs{{queue=\"{MARKUP}\"}} 30\njobs{{queue=\"sms\"}} 30");
    host.push_until(&samples, "it fires", || host.decisions("event=fire").len() == 2);
    browser.open(&host.url("/"));
    browser.wait_for("but it is at its max of 3");

    browser.click("a[href='#target?name=fleet']");
    press(&browser, "/set");
    browser.wait_for("Set each of the 2 capacities of target fleet?");
    browser.click("#cancelled");
    browser.click(".card h3 a");
    browser.wait_for("All instances");
    browser.become_a_phone();
    press(&browser, "/set");
    for (field, text) in [("size", "8"), ("for", "2"), ("reason", MARKUP)] {
        browser.fill(field, text);
    }
    browser.click("#confirmed");
    browser.wait_for("`2` has no unit");
    browser.assert_fits_a_phone();
    assert!(host.decisions("kind=target").is_empty());
    browser.fill("for", "2h");
    browser.click("#confirmed");
    browser.wait_for("is set to 8 by hand until");
    assert_eq!(host.decisions("event=add")[0]["labels"]["queue"], MARKUP);
    assert_eq!(host.json("/api/v1/targets/fleet?queue=sms")["desired"], 3);
    assert!(browser.texts("img, body script").is_empty());
    browser.assert_fits_a_phone();

    for (page, verb, duration, event) in [
        ("target?name=fleet", "/resume", None, "resume"),
        ("target?name=fleet", "/pause", Some("1h"), "pause"),
        ("alert?name=hot", "silence/", Some("1h"), "silence"),
        ("alert?name=hot", "unsilence/", None, "unsilence"),
    ] {
        browser.open(&host.url(&format!("/#{page}")));
        press(&browser, verb);
        if let Some(duration) = duration {
            browser.fill("for", duration);
        }
        browser.click("#confirmed");
        until(event, || host.decisions(&format!("event={event}")).len() == 1 && !browser.text().contains("Cancel"));
    }

    // A paused target has one health, wherever it is shown.
    for (page, landmark) in [("overview?kind=target", "table"), ("target?name=fleet", "#plots")] {
        browser.open(&host.url(&format!("/#{page}")));
        until("the page is there", || !browser.texts(landmark).is_empty());
        browser.wait_for("paused until");
        assert!(browser.texts(".badge").iter().all(|health| health == "trouble"), "{}", browser.text());
    }
    // Two capacities and two instances of their rule: a control on the whole target has no plot of its own.
    assert_eq!(browser.texts("figure").len(), 4);
    browser.assert_kept_to(&host.url("/"));
}

#[test]
fn the_page_of_changes_takes_the_administrators_token_and_rolls_back() {
    let folder = with_policies(POLICY);
    folder.write("admin", "admin");
    folder.write("push", "push");
    let host = Host::start(&folder, &["--token-file", "admin", "--push-token-file", "push"]);
    folder.write("policies/p.yaml", POLICY.replace("above: 20}", &format!("above: 2}}, description: '{MARKUP}'")));
    host.wait_for_log("reloaded the policies");
    let browser = Browser::start();
    browser.open(&host.url("/#target?name=fleet"));
    browser.click("#login input");
    browser.evaluate("document.querySelector('#login input').value = 'push'");
    browser.click("#login button");
    press(&browser, "/pause");
    browser.click("#confirmed");
    browser.wait_for("this is a push token");
    browser.evaluate("document.querySelector('dialog [name=token]').value = 'admin'");
    browser.click("#confirmed");
    browser.wait_for("Done: target fleet is paused.");

    browser.become_a_phone();
    browser.click("a[href='#changes']");
    browser.wait_for("reload: changed rules/load");
    assert_has(&browser.texts(".added").concat(), &[MARKUP]);
    browser.assert_fits_a_phone();
    press(&browser, "rollback");
    browser.click("#confirmed");
    for page in ["changes", "overview", "routes", "rule?name=load"] {
        browser.open(&host.url(&format!("/#{page}")));
        browser.wait_for("The policies were rolled back at");
    }
    press(&browser, "rollback");
    browser.click("#confirmed");
    host.wait_for(ROLLED_BACK, None);
    browser.assert_kept_to(&host.url("/"));
}

#[test]
fn a_replica_whose_files_are_late_never_runs_the_refused_ones() {
    let (_cluster, first, second) = start(&scheduled(1));
    let load = |replica: &Replica, min| {
        replica.folder.write("policies/p.yaml", scheduled(min));
        replica.host.post("/-/reload", "");
    };
    let assert_runs = |min: u64| {
        second.host.wait_ticks(15);
        assert_eq!(second.host.json("/api/v1/targets/workers")["min"], min);
    };
    // The bad edit reaches the standby after the rollback, and the mended one after the rollback has ended.
    load(&first, 2);
    first.host.ask(&["rollback"]).success();
    second.host.wait_for(ROLLED_BACK, 1.0);
    load(&second, 2);
    load(&first, 3);
    assert_runs(1);
    load(&second, 3);
    second.host.wait_for(ROLLED_BACK, None);

    // The next bad edit reaches it only after it has taken over.
    load(&first, 4);
    first.host.ask(&["rollback"]).success();
    drop(first);
    until("the second leads", || second.leads());
    assert_runs(3);
    load(&second, 4);
    assert_runs(3);
}
