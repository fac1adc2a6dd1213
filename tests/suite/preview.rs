//! The console's preview of a new rule, as the HTML that the host sends.

use crate::support::{Folder, HTTP, Host, assert_has, send};

#[test]
fn the_preview_judges_a_draft_as_a_tick_would() {
    let policy = "rules: {running: {metric: jobs, every: 100ms, add: {above: 1000}}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let host = Host::start(&folder, &[]);
    let preview = |fields: &[(&str, &str)]| {
        let request = HTTP.get(host.url("/console/views/new")).query(&[("metric", "jobs")]).query(fields);
        send(request).1.replace("&gt;", ">").replace("&lt;", "<")
    };
    let add = ("add.threshold", "10");
    host.push_until("jobs 19", "the preview has a value", || preview(&[add]).contains("meets add (19 > 10)"));

    assert_has(&preview(&[("add.threshold", "20")]), &["misses add (19 ≤ 20)"]);
    assert_has(&preview(&[add, ("add.when", "value > 50")]), &["would meet add (19 > 10, but its `when` is false)"]);
    assert_has(
        &preview(&[add, ("reduce.threshold", "jobs + 1")]),
        &["would meet reduce (19 < 20, but add is met too)"],
    );
    let filling = [("function", "max"), ("window", "1h"), ("reduce.threshold", "30")];
    assert_has(&preview(&filling), &["would meet reduce (19 < 30, but the data is partial)"]);
}
