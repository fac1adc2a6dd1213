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
    offers("function", &["average", "p95"]);
    offers("add.operator", &["above", "below"]);
    browser.choose("function", "p95");
    offers("add.operator", &["at_least"]);
    offers("add.parameter", &["none", "Slots"]);
    browser.choose("add.parameter", "Slots");
    browser.wait_for("{provider=\"render\"}");

    browser.choose("metric", "jobs");
    browser.choose("add.operator", "above");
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
    until("the name is refused", || browser.texts("#verdict .bad").concat().contains("policies/p.yaml:3"));
    browser.fill("name", "fresh");
    browser.choose("reduce.operator", "below");
    browser.wait_for("  fresh:");
    browser.wait_for("5 ≤ value ≤ 18");
    let cells = browser.texts("#current td");
    assert_eq!(cells[..2], ["all", "19 (partial)"]);
    assert_has(&cells[2], &["meets add (21 > 20), misses reduce (19 ≥ 5)", "jobs has"]);
    assert_eq!(host.get("/api/v1/explain/fresh").0, 404);

    folder.write("policies/fresh.yaml", &browser.texts("#yaml")[0]);
    assert_has(&folder.trimtab(&["check"]).success(), &["rule fresh: sum across series of", "5 ≤ value ≤ 18"]);
    browser.assert_kept_to(&host.url("/"));
}
