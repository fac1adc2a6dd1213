use serde_json::{Value, json};

use crate::support::{Folder, HTTP, Host, Process, Server, free_address, until};

#[test]
fn an_alert_shows_once_and_is_resolved_once_also_over_a_restart_and_an_edit() {
    let (pager, address) = (Server::start(""), free_address());
    let policy = format!(
        "alerts:\n  hot: {{when: m > 1, every: 50ms, notify: [am], labels: {{severity: page}}, annotations: {{summary: 'hot on ${{host}}'}}}}\n\
         receivers: {{am: {{alertmanager: ['http://{address}', 'http://{}']}}}}",
        free_address()
    );
    let config = format!(
        "route: {{receiver: pager, group_by: ['...'], group_wait: 0s, group_interval: 200ms}}\n\
         receivers: [{{name: pager, webhook_configs: [{{url: 'http://{}'}}]}}]",
        pager.address
    );
    let folder = Folder::with(&[("policies/p.yaml", &policy), ("alertmanager.yml", &config)]);
    // Debian has its own name for it.
    let start = "exec $(command -v alertmanager || echo prometheus-alertmanager) --config.file=alertmanager.yml --storage.path=data \
                 --cluster.listen-address= --web.listen-address=$0 2>alertmanager.log";
    let _alertmanager = Process::spawn(folder.command("sh").args(["-c", start, &address]));
    let pages = || {
        let page = |body: &Value| {
            format!("{} {}", body["status"].as_str().unwrap(), body["commonLabels"]["severity"].as_str().unwrap())
        };
        pager.bodies().iter().map(page).collect::<Vec<_>>()
    };
    let active = || HTTP.get(format!("http://{address}/api/v2/alerts")).send().unwrap().json::<Vec<Value>>().unwrap();

    let host = Host::start(&folder, &[]);
    host.push("m{host=\"a\"} 5");
    until("someone is paged", || pages().len() == 1);
    let first = active().remove(0);
    assert_eq!(first["labels"], json!({"alertname": "hot", "host": "a", "severity": "page", "trimtab_kind": "alert"}));
    assert_eq!(first["annotations"]["summary"], "hot on a");

    drop(host);
    let host = Host::start(&folder, &[]);
    until("it is sent again", || active()[0]["endsAt"] != first["endsAt"]);
    assert_eq!((active().len(), &active()[0]["startsAt"]), (1, &first["startsAt"]));
    host.push("m{host=\"a\"} 0");
    until("it is resolved", || pages().len() == 2);
    assert!(active().is_empty());

    host.push("m{host=\"a\"} 5");
    until("it fires again", || pages().len() == 3);
    folder.write("policies/p.yaml", policy.replace("page", "ticket"));
    until("the edit has arrived", || pages().len() == 5);
    folder.write("policies/p.yaml", "rules: {r: {metric: m, add: {above: 9}}}");
    until("the deletion has arrived", || pages().len() == 6);
    let mut pages = pages();
    pages[3..5].sort();
    assert_eq!(
        pages,
        ["firing page", "resolved page", "firing page", "firing ticket", "resolved page", "resolved ticket"]
    );
}
