//! A time that was printed, to the second, is given back to `explain --at`.

use trimtab::time::Time;

use crate::support::{Folder, Host, assert_has, until};

#[test]
fn a_printed_time_finds_the_first_decision_of_a_policy_and_of_a_pool() {
    let rule = |name| format!("  {name}: {{metric: m, every: 50ms, add: {{above: 1}}}}\n");
    let policy = format!("pools: {{db: {{slots: {{low: 1}}}}}}\nrules:\n{}", rule("old"));
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    let host = Host::start(&folder, &[]);
    let explain_first = |name: &str| {
        let query = format!("name={name}");
        until("it is stored", || !host.decisions(&query).is_empty());
        let time: Time = serde_json::from_value(host.decisions(&query)[0]["time"].clone()).unwrap();
        host.ask(&["explain", name, "--at", &time.to_string()]).success()
    };
    host.push("m 5");
    assert_has(&explain_first("old"), &["old"]);

    folder.write("policies/p.yaml", policy + &*rule("new"));
    assert_eq!(host.post("/-/reload", "").0, 200);
    host.push("m 5");
    assert_has(&explain_first("new"), &["new"]);

    assert_eq!(host.post("/api/v1/pools/db/tickets", r#"{"job": "backup"}"#).0, 200);
    assert_has(&explain_first("db"), &["backup"]);
}
