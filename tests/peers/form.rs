//! The console's form for a new rule.

use crate::browser::Browser;
use crate::console::with_policies;
use crate::support::{Host, assert_has, until};

#[test]
fn the_form_offers_what_is_permitted_and_its_yaml_loads() {
    let folder = with_policies(
        "
parameters: {Slots: 8, Spare: 2}
rules: {existing: {metric: jobs, add: {above: 1000}}}
constraints:
  tail: {metrics: [WaitingTime], activity: [background], functions: [p95], operators: [at_least], parameters: [Slots]}
  cautious: {check: 'rule.reduce == () || rule.reduce.frequency >= rule.add.frequency'}
",
    );
    let (host, browser) = (Host::start(&folder, &[]), Browser::start());
    host.push("jobs{queue=\"a\"} 12\njobs{queue=\"b\"} 7");
    host.post("/api/v1/events", r#"{"provider":"render","job":"j","state":"waiting"}"#);
    let offers = |field: &str, choices: &[&str]| {
        until(&format!("{field} offers {choices:?}"), || browser.texts(&format!("[name='{field}'] option")) == choices);
    };
    browser.open(&host.url("/#new"));
    browser.choose("activity", "background");
    offers("metric", &["jobs", "ExecutionTime", "WaitingTime", "WaitingJobs"]);
    browser.choose("metric", "WaitingTime");
    offers("function", &["auto: average", "average", "p95"]);
    offers("add.operator", &["above", "below"]);
    browser.choose("function", "p95");
    offers("add.operator", &["above (not permitted)", "at_least"]);
    browser.choose("add.operator", "at_least");
    offers("add.parameter", &["none", "Slots"]);
    browser.choose("add.parameter", "Slots");
    browser.wait_for("{provider=\"render\"}");

    browser.choose("metric", "jobs");
    browser.choose("add.operator", "above");
    browser.choose("function", "last");
    browser.choose("aggregate", "sum");
    for (field, text) in
        [("add.threshold", "2.5"), ("add.margin", "+2"), ("add.frequency", "3"), ("description", "a: #b")]
    {
        browser.fill(field, text);
    }
    browser.fill("reduce.threshold", "5");
    browser.wait_for("breaks constraint `cautious`");
    browser.fill("name", "existing");
    browser.fill("reduce.frequency", "3");
    until("the name is refused", || browser.texts("#check .bad").concat().contains("policies/p.yaml:3"));
    browser.fill("name", "fresh");
    browser.choose("reduce.operator", "below");
    browser.wait_for("  fresh:");
    browser.wait_for("5 ≤ value ≤ 18");
    let cells = browser.texts("#current td");
    assert_eq!(cells[..2], ["all", "19 partial"]);
    assert_eq!(cells[2], "meets add (21 > 20), misses reduce (19 ≥ 5)");
    assert_has(&browser.texts("#current p")[0], &["Partial: no series of jobs has reported twice"]);
    assert_eq!(host.get("/api/v1/explain/fresh").0, 404);

    folder.write("policies/fresh.yaml", &browser.texts("#yaml")[0]);
    assert_has(&folder.trimtab(&["check"]).success(), &["rule fresh: sum across series of", "5 ≤ value ≤ 18"]);
    browser.assert_kept_to(&host.url("/"));
}

const TAIL: &str = "
parameters: {Slots: 8}
rules: {existing: {metric: jobs, add: {above: 1000}, target: fleet}}
targets: {fleet: {min: 1, max: 10}}
constraints:
  tail: {metrics: [latency], functions: [p95], operators: [at_least], parameters: []}
";

#[track_caller]
fn wait_for_yaml(browser: &Browser, parts: &[&str]) {
    let has_them = |yaml: &String| parts.iter().all(|part| yaml.contains(part));
    until(&format!("the YAML has {parts:?}"), || browser.texts(":not([inert]) > #yaml").iter().any(has_them));
}

#[test]
fn a_choice_stays_when_it_is_no_longer_permitted() {
    let folder = with_policies(TAIL);
    let (host, browser) = (Host::start(&folder, &[]), Browser::start());
    browser.become_a_phone();
    browser.open(&host.url("/#new?metric=jobs&reduce.threshold=2&reduce.parameter=Slots"));
    wait_for_yaml(&browser, &["function: last", "below: Slots * 2"]);

    browser.choose("metric", "latency");
    browser.wait_for("The reduce operator `below` is not permitted.");
    assert_has(&browser.text(), &["The reduce parameter `Slots` is not permitted.", "may not use operator `below`"]);
    assert_eq!(browser.texts("#function :checked"), ["auto: p95"]);
    assert!(browser.texts("[data-save]").is_empty());
    browser.assert_fits_a_phone();

    // What the constraint forced goes with it, and what the user chose is still there.
    browser.choose("metric", "jobs");
    wait_for_yaml(&browser, &["metric: jobs", "function: last", "below: Slots * 2"]);
    browser.choose("function", "max");
    browser.choose("metric", "latency");
    browser.wait_for("The function `max` is not permitted.");
    browser.fill("add.margin", "+2");
    browser.wait_for("There is no threshold to add");
    browser.assert_kept_to(&host.url("/"));
}

#[test]
fn the_form_notices_reloads_by_itself() {
    let folder = with_policies(TAIL);
    let (host, browser) = (Host::start(&folder, &[]), Browser::start());
    browser.open(&host.url("/#new?metric=jobs&add.parameter=Slots"));
    browser.fill("description", "half typ");
    wait_for_yaml(&browser, &["half typ"]);

    folder.write("policies/broken.yaml", "rulez: {}");
    browser.wait_for("The last reload failed");
    browser.wait_for("did you mean `rules`?");
    assert!(browser.texts("[data-save]").is_empty());

    folder.write("policies/broken.yaml", "");
    folder.write("policies/p.yaml", TAIL.replace("Slots", "Seats"));
    browser.wait_for("The add parameter `Slots` is not available.");
    assert_eq!(browser.texts("[name='add.parameter'] option").last().unwrap(), "Seats");
    until("the failure is gone", || !browser.text().contains("The last reload failed"));
    assert_eq!(browser.evaluate("document.activeElement.value"), "half typ");
}

#[test]
fn a_download_is_the_draft_on_screen_and_loads() {
    let folder = with_policies(TAIL);
    let (host, browser) = (Host::start(&folder, &[]), Browser::start());
    browser.open(&host.url("/#new?metric=jobs&name=load.test&add.threshold=1"));
    wait_for_yaml(&browser, &["above: 1\n"]);
    browser.evaluate(
        "(window.saved = [], HTMLAnchorElement.prototype.click = function () { saved.push(this.download, this.href) }, 0)",
    );
    // In one turn of the page, so that the host cannot answer between the edit and the click.
    browser.evaluate(
        "(field => {
            field.value = '25';
            field.dispatchEvent(new Event('input', {bubbles: true}));
            document.querySelector('[data-save]').click();
        })(document.querySelector('[name=\"add.threshold\"]'))",
    );
    assert_eq!(browser.evaluate("saved.length"), 0);

    wait_for_yaml(&browser, &["above: 25\n"]);
    browser.click("[data-save]");
    assert_eq!(browser.evaluate("saved[0]"), "load-test.yaml");
    let yaml = browser.evaluate("decodeURIComponent(saved[1].split(',')[1])");
    assert_eq!(yaml, browser.texts("#yaml")[0]);
    folder.write("policies/load-test.yaml", yaml.as_str().unwrap());
    until("the rule runs", || host.get("/api/v1/explain/load.test").0 == 200);
    browser.wait_for("It is saved");
}
