//! Teams take turns at what they share: the administrator's sources and receivers.

use std::sync::{Arc, Mutex};

use axum::http::Uri;
use trimtab::diagnostic::{Report, SourceFile};
use trimtab::node::{Address, Content, DeliveryError, Message, NextDelivery};
use trimtab::policy::PolicySet;
use trimtab::time::Duration;

use crate::memory::MemoryHost;
use crate::support::{Folder, Host, assert_has, until};

const TEAMS: [&str; 2] = ["--teams", "teams"];

/// A Prometheus that never answers a range query, or one for `slow`.
struct Sluggish {
    address: String,
    /// Each as `PATH BODY`.
    requests: Arc<Mutex<Vec<String>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Sluggish {
    fn start() -> Sluggish {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (address, requests) = (listener.local_addr().unwrap().to_string(), Arc::<Mutex<Vec<String>>>::default());
        let seen = requests.clone();
        let answer = move |uri: Uri, body: String| async move {
            seen.lock().unwrap().push(format!("{uri} {body}"));
            if uri.path().ends_with("query_range") || body.contains("slow") {
                std::future::pending::<()>().await;
            }
            r#"{"status":"success","data":{"resultType":"scalar","result":[0,"1"]}}"#
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Sluggish { address, requests, _runtime: runtime }
    }

    fn count(&self, start: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|request| request.starts_with(start)).count()
    }

    fn source(&self) -> String {
        format!("sources: {{prom: {{prometheus: 'http://{}', timeout: 1h}}}}\n", self.address)
    }
}

/// So many queries, each with a rule that has these further keys.
fn queries(query: &str, count: usize, keys: &str) -> String {
    let metric = |n| format!("  {query}{n}: {{source: prom, query: {query}{n}}}\n");
    let rule = |n| format!("  on_{query}{n}: {{metric: {query}{n}, add: {{above: 5}}, {keys}}}\n");
    let (metrics, rules): (String, String) = (0..count).map(|n| (metric(n), rule(n))).unzip();
    format!("metrics:\n{metrics}rules:\n{rules}")
}

#[test]
fn slow_queries_take_only_the_turns_of_their_own_team() {
    let prometheus = Sluggish::start();
    let slow = queries("slow", 200, "every: 1h");
    let folder = Folder::with(&[("policies/p.yaml", &prometheus.source()), ("teams/mail/p.yaml", &slow)]);
    let host = Host::start(&folder, &TEAMS);
    until("mail has used up its turns", || prometheus.count("/api/v1/query query=slow") >= 64);

    folder.write("teams/video/p.yaml", queries("fast", 1, "every: 1s"));
    folder.write("teams/mail/late.yaml", queries("late", 1, "every: 1s"));
    folder.write("policies/own.yaml", queries("own", 1, "every: 1s"));
    for feed in ["video.fast0", "own0"] {
        until("the others are answered", || {
            let gauges = host.get("/metrics").1;
            gauges
                .lines()
                .any(|line| line.starts_with("trimtab_source_up") && line.contains(feed) && line.ends_with(" 1"))
        });
    }
    host.wait_for_log("mail.late0: not sent within 1s: it waited for a turn");
    assert_eq!(["slow", "late"].map(|query| prometheus.count(&format!("/api/v1/query query={query}"))), [64, 0]);
}

#[test]
fn slow_backfills_take_only_the_turns_of_their_own_team() {
    let prometheus = Sluggish::start();
    let window = "every: 1m, function: max, window: 1h";
    let many = queries("many", 10, window);
    let folder = Folder::with(&[("policies/p.yaml", &prometheus.source()), ("teams/mail/p.yaml", &many)]);
    let _host = Host::start(&folder, &TEAMS);
    let pasts = |query| prometheus.count(&format!("/api/v1/query_range query={query}"));
    until("mail has used up its turns", || pasts("many") >= 4);
    folder.write("teams/video/p.yaml", queries("one", 1, window));
    until("video asks for its past", || pasts("one") == 1);
    assert_eq!(pasts("many"), 4);
}

const WEBHOOK: &str = "{webhook: 'http://127.0.0.1:9/'}";
const ALERTMANAGER: &str = "{alertmanager: 'http://127.0.0.1:9/'}";
const COMMAND: &str = "{command: [page]}";

/// A host whose receiver gets only what a test takes for it. Each alert fires on the metric of its name.
struct Pager {
    host: MemoryHost,
    address: Address,
}

impl Pager {
    fn start(receiver: &str) -> Pager {
        let alert = |name| format!("{name}: {{when: {name} > 0, every: 1s, notify: [pager]}}");
        let team = |team: &str, text: String| SourceFile::of_team(Some(team.into()), team, text);
        let target = "targets: {t: {min: 0, max: 999, initial: 0, notify: [pager]}}
rules: {r: {metric: load, every: 1s, add: {above: 0}, target: t}}";
        let files = [
            SourceFile::new("p.yaml", format!("receivers: {{pager: {receiver}}}\nalerts: {{{}}}", alert("own"))),
            team("mail", format!("alerts: {{{}, {}}}", alert("flood"), alert("spam"))),
            team("video", format!("alerts: {{{}}}\n{target}", alert("down"))),
        ];
        let policies = PolicySet::compile(&files, &[], Report::default()).unwrap_or_else(|errors| panic!("{errors}"));
        let address = Address::all(&policies).next().unwrap();
        let mut host = MemoryHost::start_with(policies.into());
        host.are_receivers_away = true;
        Pager { host, address }
    }

    /// Gives so many instances of a metric a value.
    fn set(&mut self, metric: &str, instances: usize, value: usize) {
        self.host.tick(&(0..instances).map(|n| format!("{metric}{{n=\"{n}\"}} {value}\n")).collect::<String>());
    }

    fn attempt(&mut self, outcome: Result<(), DeliveryError>) -> Option<Arc<Message>> {
        let NextDelivery::Send(message) = self.host.node.next_delivery(&self.address) else { return None };
        self.host.node.attempted(&message, outcome);
        Some(message)
    }

    /// The policies of the next messages.
    fn take(&mut self, most: usize) -> Vec<String> {
        std::iter::from_fn(|| self.attempt(Ok(()))).take(most).map(|message| policy_of(&message)).collect()
    }
}

fn policy_of(message: &Message) -> String {
    match &message.content {
        Content::Decision(decision) => decision.name.to_string(),
        Content::Notification(notification) => notification.name.to_string(),
        Content::Resize(_) => panic!("{message:?} is not for a receiver"),
    }
}

#[test]
fn teams_take_turns_at_every_kind_of_receiver_and_so_do_the_policies_of_a_team() {
    for receiver in [WEBHOOK, ALERTMANAGER, COMMAND] {
        let mut pager = Pager::start(receiver);
        for (metric, instances) in [("flood", 100), ("spam", 100), ("down", 2), ("own", 1)] {
            pager.set(metric, instances, 1);
        }
        let expected = ["mail.flood", "video.down", "own", "mail.spam", "video.down", "mail.flood", "mail.spam"];
        assert_eq!(pager.take(7), expected, "{receiver}");
        assert_eq!(pager.take(usize::MAX).len(), 196, "{receiver}");
    }
}

#[test]
fn a_failed_attempt_uses_up_a_turn_and_an_instance_keeps_its_order() {
    let mut pager = Pager::start(WEBHOOK);
    pager.set("flood", 100, 1);
    for value in [1, 0, 1] {
        pager.set("down", 1, value);
    }
    for policy in ["mail.flood", "video.down"] {
        assert_eq!(policy_of(&pager.attempt(Err(DeliveryError::passing("busy"))).unwrap()), policy);
        pager.host.pass(Duration::seconds(1));
    }
    let events = [(); 6].map(|()| match &pager.attempt(Ok(())).unwrap().content {
        Content::Decision(decision) => format!("{} {}", decision.name, decision.event),
        other => panic!("{other:?}"),
    });
    let flood = "mail.flood fire";
    assert_eq!(events, [flood, "video.down fire", flood, "video.down resolve", flood, "video.down fire"]);
}

#[test]
fn a_capacity_that_is_replaced_keeps_its_turn() {
    let mut pager = Pager::start(WEBHOOK);
    pager.set("flood", 100, 1);
    pager.set("own", 100, 1);
    let taken = [(); 3].map(|()| {
        pager.host.tick("load 1\n");
        pager.take(1).concat()
    });
    assert_eq!(taken, ["mail.flood", "own", "video.t"]);
}

#[test]
fn a_flood_does_not_keep_another_teams_alert_from_being_sent_to_alertmanager_again() {
    let mut pager = Pager::start(ALERTMANAGER);
    pager.set("down", 1, 1);
    assert_eq!(pager.take(9), ["video.down"]);
    pager.set("flood", 100, 1);
    assert_eq!(pager.take(2), ["mail.flood"; 2]);
    pager.host.pass(Duration::minutes(1));
    assert_eq!(pager.take(3), ["mail.flood", "video.down", "mail.flood"]);
}

#[test]
fn a_full_queue_drops_the_messages_of_whoever_has_the_most() {
    let mut pager = Pager::start(WEBHOOK);
    pager.set("down", 1, 1);
    pager.set("spam", 1, 1);
    for round in 1..=20 {
        pager.set("flood", 5_000, round % 2);
    }
    pager.set("own", 1, 1);
    let counts = pager.host.node.delivery_counts()["pager"].clone();
    assert_eq!((counts.backlog, counts.abandoned), (Some(100_000), 3));
    assert_eq!(pager.take(5), ["video.down", "mail.spam", "own", "mail.flood", "mail.flood"]);
}

#[test]
fn decisions_are_filtered_by_team() {
    let alert = |name| format!("alerts: {{{name}: {{when: k > 1, every: 100ms}}}}");
    let folder = Folder::with(&[
        ("policies/p.yaml", &alert("mail")),
        ("teams/mail/p.yaml", &alert("a")),
        ("teams/mail2/p.yaml", &alert("a")),
    ]);
    let host = Host::start(&folder, &TEAMS);
    host.push_until("k 2", "all have fired", || host.decisions("").len() >= 3);
    let names = |query| host.decisions(query).iter().map(|decision| decision["name"].clone()).collect::<Vec<_>>();
    assert_eq!(names("team=mail"), ["mail.a"]);
    assert!(names("team=ma_l").is_empty() && names("team=mail&name=mail2.a").is_empty());
    let page = host.get("/console/views/decisions?team=mail2").1;
    assert_has(&page, &["all teams", "mail2.a"]);
    assert!(!page.contains("mail.a"));
}
