use std::fs::File;

use serde_json::Value;

use crate::support::{Folder, HTTP, Host, Process, Server, assert_has, free_address, run, until};

pub struct Prometheus {
    pub process: Process,
    pub address: String,
}

impl Prometheus {
    pub fn start(folder: &Folder, address: &str, config: &str) -> Prometheus {
        folder.write("prometheus.yml", format!("global: {{scrape_interval: 500ms}}\n{config}"));
        let mut command = folder.command("prometheus");
        command.args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=tsdb",
            &format!("--web.listen-address={address}"),
        ]);
        let process = Process::spawn(command.stderr(File::create(folder.path("prometheus.log")).unwrap()));
        until("Prometheus is ready", || {
            HTTP.get(format!("http://{address}/-/ready")).send().is_ok_and(|reply| reply.status() == 200)
        });
        Prometheus { process, address: address.into() }
    }

    fn first(&self, query: &str) -> Option<String> {
        let request = HTTP.get(format!("http://{}/api/v1/query", self.address)).query(&[("query", query)]);
        Some(request.send().ok()?.json::<Value>().ok()?["data"]["result"][0]["value"][1].as_str()?.into())
    }
}

pub fn lint(folder: &Folder, page: &str) {
    folder.write("page.txt", page);
    run(folder.command("promtool").args(["check", "metrics"]).stdin(File::open(folder.path("page.txt")).unwrap()))
        .success();
}

#[test]
fn prometheus_scrapes_the_host_and_answers_its_queries() {
    let exporter = Server::start("");
    let page = b"jobs{queue=\"a\",rule=\"own\",quantile=\"0.5\",note=\"a\\\"\\n\"} 30\n";
    exporter.answer_with(200, &[("content-type", "text/plain; version=0.0.4")], page);
    let address = free_address();
    let policy = format!(
        r#"
sources: {{prom: {{prometheus: "http://{address}"}}}}
metrics:
  vector: {{source: prom, query: 'sum by (queue) (jobs)'}}
  raw:    {{source: prom, query: jobs}}
  scalar: {{source: prom, query: '6 * 7'}}
  empty:  {{source: prom, query: nothing, default: 0}}
  nan:    {{source: prom, query: '0 / 0', default: 0}}
  broken: {{source: prom, query: 'sum(', default: 0}}
rules:
  vector: {{metric: vector, every: 200ms, add: {{above: 20}}, reduce: {{below: 5}}, target: fleet}}
  raw:    &rule {{metric: raw, every: 200ms, add: {{above: 99}}}}
  scalar: {{<<: *rule, metric: scalar}}
  empty:  {{<<: *rule, metric: empty}}
  nan:    {{<<: *rule, metric: nan}}
  broken: {{<<: *rule, metric: broken}}
targets: {{fleet: {{by: [queue], min: 1, max: 3}}}}"#
    );
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    let host = Host::start(&folder, &[]);
    let targets = format!(
        "scrape_configs: [{{job_name: all, static_configs: [{{targets: ['{}', '{}']}}]}}]",
        host.address, exporter.address
    );
    let prometheus = Prometheus::start(&folder, &address, &targets);

    // Round the loop: from the exporter to Prometheus, to the host, and back.
    until("Prometheus has the capacity", || {
        prometheus.first(r#"trimtab_target_desired{queue="a"}"#).as_deref() == Some("3")
    });
    until("Prometheus has the odd labels", || {
        prometheus.first(r#"trimtab_rule_value{exported_rule="own",note="a\"\n"}"#).is_some()
    });
    host.wait_for(r#"trimtab_rule_value{rule="scalar"}"#, 42.0);
    host.wait_for(r#"trimtab_rule_value{rule="empty"}"#, 0.0);
    host.wait_for(r#"trimtab_rule_unknown{rule="nan"}"#, 1.0);
    host.wait_for(r#"trimtab_rule_unknown{rule="broken"}"#, 1.0);
    lint(&folder, &host.get("/metrics").1);

    drop(prometheus.process);
    host.wait_for(r#"trimtab_rule_unknown{rule="empty"}"#, 1.0);
    host.wait_ticks(5);
    assert_eq!(host.gauge(r#"trimtab_target_desired{target="fleet",queue="a"}"#), Some(3.0));
    assert_has(&host.log(), &["source failed"]);
}

#[test]
fn prometheus_writes_what_is_routed_and_an_end_differs_from_a_failure() {
    let exporter = Server::start("");
    let serve = |status, page: &str| {
        exporter.answer_with(status, &[("content-type", "text/plain; version=0.0.4")], page.as_bytes())
    };
    serve(200, "jobs{queue=\"a\"} 30\njobs{queue=\"b\"} 4\nunread 1\n");
    let policy = "rules: {r: {metric: jobs, aggregate: sum, by: [queue], every: 200ms, add: {above: 99}}}";
    let folder = Folder::with(&[("policies/p.yaml", policy), ("admin", "a-token\n"), ("push", "p-token\n")]);
    let host = Host::start(&folder, &["--token-file", "admin", "--push-token-file", "push"]);
    let filter = folder.trimtab(&["routes", "--format", "prometheus"]).success().replace('\n', "\n    ");
    let config = format!(
        "scrape_configs: [{{job_name: all, static_configs: [{{targets: ['{}']}}]}}]\nremote_write:\n  - url: {}\n    \
         bearer_token_file: push\n    queue_config: {{batch_send_deadline: 200ms, min_shards: 4}}\n    {filter}",
        exporter.address,
        host.url("/api/v1/write"),
    );
    let _prometheus = Prometheus::start(&folder, &free_address(), &config);
    let series = |gauge, queue| format!("trimtab_rule_{gauge}{{rule=\"r\",queue=\"{queue}\"}}");
    host.wait_for(&series("value", "a"), 30.0);
    host.wait_for(&series("value", "b"), 4.0);

    serve(200, "jobs{queue=\"a\"} 31\nunread 1\n");
    host.wait_for(&series("unknown", "b"), None);
    serve(500, "");
    host.wait_for(&series("unknown", "a"), 1.0);
    host.wait_ticks(15);
    assert_eq!(host.gauge(&series("unknown", "a")), Some(1.0));
    serve(200, "jobs{queue=\"a\"} 32\n");
    host.wait_for(&series("value", "a"), 32.0);
    // Besides `up`, which comes once a scrape, the filter let nothing unread through.
    assert!(host.gauge(r#"trimtab_dropped_total{reason="unread"}"#) <= Some(exporter.requests().len() as f64));
}
