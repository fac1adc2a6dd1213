//! Streams and watchdogs in the running host.

use std::process::Command;

use serde_json::{Value, json};
use trimtab::engine::Budgets;
use trimtab::formats::gauges;
use trimtab::time::Duration;

use crate::engine::{Rig, try_compile};
use crate::support::{Folder, Host, Server, assert_has, gauge, run, until};

#[test]
fn a_flooded_stream_with_runaway_scripts_holds_up_no_other_and_costs_it_no_decision() {
    let calm =
        "rules:\n  calm: {metric: k, every: 100ms, add: {above: 5, frequency: 2}, reduce: {below: 2}, stream: calm}\n";
    let noisy = "  noisy: {metric: m, function: endless, every: 100ms, add: {above: 0}, stream: noisy}\nfunctions: {endless: 'loop {}'}";
    let folder = Folder::with(&[("calm.yaml", calm), ("policies/p.yaml", &[calm, noisy].concat())]);
    let host = Host::start(&folder, &["--stream-series", "500", "--stream-script-time", "300ms"]);
    let flood: String = (0..20_000).map(|n| format!("m{{n=\"{n}\"}} 1\n")).collect();

    // Each value waits for a tick of its own, so it does not matter which ticks a busy machine misses.
    let values = [9, 8, 1, 7, 3, 0];
    for value in values {
        host.push(&flood);
        host.push(&format!("k {value}"));
        host.wait_for(r#"trimtab_rule_value{rule="calm"}"#, f64::from(value));
    }
    let record =
        |(tick, value)| format!("{{\"metric\":\"k\",\"value\":{value},\"time\":\"2026-01-05T00:00:00.{tick}Z\"}}\n");
    folder.write("d.jsonl", (0..).zip(values).map(record).collect::<String>());
    let alone = folder.trimtab(&["replay", "calm.yaml", "--data", "d.jsonl", "--format", "json"]).success();
    let gist = |decision: Value| json!([decision["name"], decision["event"], decision["value"], decision["reason"]]);
    let alone: Vec<Value> = alone.lines().map(|line| gist(line.parse().unwrap())).collect();
    until("the last sample has been decided on", || host.decisions("").last().is_some_and(|last| last["value"] == 0.0));
    assert_eq!(host.decisions("").into_iter().map(gist).collect::<Vec<_>>(), alone);

    // Streams that waited for each other would miss the same ticks.
    let of = |page: &str, name, stream| gauge(page, &format!("trimtab_stream_{name}{{stream=\"{stream}\"}}")).unwrap();
    host.push_until(&flood, "the calm stream has run many ticks that the other missed", || {
        let page = host.get("/metrics").1;
        of(&page, "ticks_missed_total", "noisy") > of(&page, "ticks_missed_total", "calm") + 20.0
    });
    let page = host.get("/metrics").1;
    assert_eq!(of(&page, "series", "noisy"), 500.0);
    for name in ["refused_samples_total", "script_failures_total", "script_budget_exhausted_total"] {
        assert!(of(&page, name, "noisy") > 0.0, "{name}");
    }
}

#[test]
fn a_scraped_series_still_ends_after_its_rule_has_moved() {
    let policy = |pages: &str, stream: &str| {
        format!(
            "sources: {{s: {{scrape: [{pages}]}}}}\n\
             rules: {{r: {{metric: m, aggregate: sum, reduce: {{below: 3}}, stream: {stream}}}, \
             stays: {{metric: k, add: {{above: 1}}, stream: old}}}}"
        )
    };
    let (both, one) = ("'http://a/', 'http://b/'", "'http://b/'");
    for stream in ["old", "new"] {
        for (before_move, pages) in [(None, both), (Some("m 1"), both), (None, one), (Some("m 1"), one)] {
            let mut rig = Rig::new(&policy(both, "first"));
            for page in [Some("m 1"), before_move] {
                rig.scrape("a", page);
                rig.scrape("b", Some("m 2"));
                assert_eq!(rig.tick(""), "");
            }
            rig.reload(&policy(pages, stream));
            rig.scrape("a", Some("other 1"));
            rig.scrape("b", Some("m 2"));
            assert_has(&rig.tick(""), &["rule r: reduce"]);
        }
    }
}

#[test]
fn a_rule_that_moves_does_not_miss_a_page_that_is_known_to_lack_its_metric() {
    let policy = |stream: &str| {
        format!(
            "sources: {{s: {{scrape: ['http://a/', 'http://b/']}}}}\n\
             rules: {{r: {{metric: m, aggregate: sum, reduce: {{below: 3}}, stream: {stream}}}}}"
        )
    };
    let mut rig = Rig::new(&policy("first"));
    rig.scrape("a", Some("other 1"));
    rig.scrape("b", Some("m 5"));
    rig.tick("");
    rig.reload(&policy("second"));
    rig.scrape("a", None);
    rig.scrape("b", Some("m 2"));
    assert_has(&rig.tick(""), &["rule r: reduce"]);
}

/// By rule: the metric that it reads, and its stream.
fn spread_over_streams(rules: &[(usize, usize)], pages: usize) -> String {
    let urls: Vec<_> = (0..pages).map(|page| format!("'http://p{page}/'")).collect();
    let mut text = format!("sources: {{s: {{scrape: [{}]}}}}\nrules:\n", urls.join(", "));
    for (number, (metric, stream)) in rules.iter().enumerate() {
        text.push_str(&format!(
            "  r{number}: {{metric: m{metric}, function: max, window: 3m, aggregate: sum, reduce: {{below: 99}}, stream: s{stream}}}\n"
        ));
    }
    text
}

#[test]
fn streams_that_hear_only_the_news_of_pages_decide_as_if_they_heard_all() {
    let mut reduces = 0;
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut rules, mut pages) = ([(0, 0), (1, 1), (2, 2), (2, 0)], 3);
        let mut rigs = [(); 2].map(|()| Rig::new(&spread_over_streams(&rules, pages)));
        let mut metrics_of_pages = [0, 1, 2, 3];
        for minute in 0..60 {
            let (rule, page) = (random.usize(..rules.len()), random.usize(..4));
            let before = (rules, pages);
            match random.u8(..30) {
                0 | 1 => rules[rule].0 = random.usize(..5),
                2..=4 => rules[rule].1 = random.usize(..3),
                5 => pages = random.usize(2..=4),
                6 | 7 => metrics_of_pages[page] = random.usize(..5),
                _ => {}
            }
            let (silent, failing) = (random.usize(..40), random.usize(..60));
            let outcomes = [0, 1].map(|number| {
                let rig = &mut rigs[number];
                if (rules, pages) != before {
                    rig.reload(&spread_over_streams(&rules, pages));
                    rig.last_fetches.retain(|name, _| *name < format!("p{pages}"));
                }
                if number == 1 {
                    rig.last_fetches.clear();
                }
                rig.now = rig.now + Duration::seconds(1);
                for (page, metric) in metrics_of_pages[..pages].iter().enumerate().filter(|&(page, _)| page != silent) {
                    rig.scrape(&format!("p{page}"), (page != failing).then_some(&format!("m{metric} 1")));
                }
                (rig.tick(""), gauges::render(&rig.engine.snapshot()))
            });
            assert_eq!(outcomes[0], outcomes[1], "seed {seed}, minute {minute}");
            reduces += outcomes[0].0.matches("reduce").count();
        }
    }
    assert!(reduces > 5_000, "{reduces}");
}

#[test]
fn a_stream_hears_all_that_matters_of_a_page_that_mostly_has_nothing_for_it() {
    let (own, other) = (Server::start("a 1\n"), Server::start("b 10\nc 100\n"));
    let policy = |second: &str| {
        let rule = |metric| format!("metric: {metric}, aggregate: sum, every: 100ms, max_age: 1h, add: {{above: 1e9}}");
        format!(
            "sources: {{s: {{scrape: ['http://{}', 'http://{}'], every: 100ms}}}}\n\
             rules: {{first: {{{}, stream: x}}, second: {{{}, stream: y}}}}",
            own.address,
            other.address,
            rule("a"),
            rule(second)
        )
    };
    let folder = Folder::with(&[("policies/p.yaml", &policy("b"))]);
    let host = Host::start(&folder, &[]);
    let is_whole_at = |rule: &str, value: f64| {
        until(&format!("{rule} is whole at {value}"), || {
            host.value_of(rule) == Some(value) && !host.ask(&["explain", rule]).success().contains("partial")
        });
    };
    is_whole_at("first", 1.0);

    // A series comes to the other page, is hidden by a failure, and has ended when that is over.
    other.answer(200, "a 2\nb 10\nc 100\n");
    is_whole_at("first", 3.0);
    other.answer(500, "");
    host.wait_for_reason("first", "failed at");
    other.answer(200, "b 10\nc 100\n");
    is_whole_at("first", 1.0);

    // It ends without a failure.
    other.answer(200, "a 4\nb 10\nc 100\n");
    is_whole_at("first", 5.0);
    other.answer(200, "b 10\nc 100\n");
    is_whole_at("first", 1.0);

    // A metric that an edit begins to read is whole only once the page without it has answered too.
    folder.write("policies/p.yaml", policy("c"));
    is_whole_at("second", 100.0);
}

#[test]
fn reloads_that_move_a_metric_between_streams_lose_no_sample_of_it() {
    let policy = |stream| {
        format!(
            "metrics: {{m: {{kind: event}}}}\nrules: {{r: {{metric: m, function: count, window: 1h, every: 20ms, add: {{above: 1e9}}, stream: {stream}}}}}"
        )
    };
    let folder = Folder::with(&[("policies/p.yaml", &policy("a"))]);
    let host = Host::start(&folder, &[]);
    let sent = std::thread::scope(|scope| {
        let reloads = scope.spawn(|| {
            for stream in ["b", "b", "c", "a"] {
                folder.write("policies/p.yaml", policy(stream));
                assert_eq!(host.post("/-/reload", "").0, 200);
            }
        });
        (0..).take_while(|_| !reloads.is_finished()).map(|_| host.push("m 1")).count()
    });
    host.wait_for(r#"trimtab_rule_value{rule="r"}"#, sent as f64);
}

/// The process whose id is in a file, which ends with the test.
struct Daemon<'a>(&'a Folder);

impl Daemon<'_> {
    fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.read("pid"))]));
    }
}

impl Drop for Daemon<'_> {
    fn drop(&mut self) {
        self.signal("KILL");
    }
}

#[test]
fn a_stopped_consumer_is_restarted_exactly_once() {
    let policy = "
watchdogs:
  consumer: {depth: depth, processed: done_total, capacity: 10, every: 100ms, frequency: 5, notify: [restart]}
receivers:
  restart: {command: [sh, restart.sh]}";
    let consumer = "while :; do mv queue/* done/; sleep 0.02; done";
    let restart =
        "test -e pid && kill -KILL $(cat pid); echo started >> starts; sh consumer.sh >/dev/null 2>&1 & echo $! > pid";
    let folder = Folder::with(&[
        ("policies/p.yaml", policy),
        ("consumer.sh", consumer),
        ("restart.sh", restart),
        ("done/0", ""),
    ]);
    let host = Host::start(&folder, &["--allow-command", "sh"]);
    run(folder.command("sh").arg("restart.sh")).success();
    let daemon = Daemon(&folder);

    let mut jobs = 1..;
    let mut produce_until = |what, is_consumed: bool, holds: &dyn Fn() -> bool| {
        until(what, || {
            let count = |directory| std::fs::read_dir(folder.path(directory)).map_or(0, Iterator::count);
            // On a busy machine, a consumer that is only slow would arm the watchdog.
            until("the consumer has caught up", || !is_consumed || count("queue") == 0);
            let (waiting, done) = (count("queue"), count("done"));
            jobs.by_ref().take(8).for_each(|job| folder.write(&format!("queue/{job}"), ""));
            host.push(&format!("depth{{q=\"a\"}} {}\ndone_total{{q=\"a\"}} {done}", waiting + 8));
            host.wait_ticks(2);
            holds()
        });
    };
    let events = || {
        host.decisions("").iter().map(|decision| decision["event"].as_str().unwrap().to_string()).collect::<Vec<_>>()
    };
    let health = |query: &str| host.get(&format!("/api/v1/watchdogs/consumer/health{query}")).0;
    produce_until("it is working", true, &|| {
        host.ask(&["explain", "consumer"]).success().contains("8 of 8 were processed")
    });
    assert_eq!(health(""), 200);

    daemon.signal("STOP");
    produce_until("it trips", false, &|| {
        host.gauge(r#"trimtab_watchdog_tripped{watchdog="consumer",q="a"}"#) == Some(1.0)
    });
    assert_eq!([health(""), health("?q=a"), health("?q=b"), health("?queue=a")], [503, 503, 200, 200]);
    host.wait_for_log("a probe of watchdog `consumer` cannot fail: it names a label that no instance has");
    assert_has(&host.ask(&["explain", "consumer"]).success(), &["tripped", "0% is below 70%, 5 of 5"]);
    produce_until("it recovers", true, &|| events().len() >= 3);
    assert_eq!((events(), health("")), (["arm", "trip", "recover"].map(String::from).into(), 200));
    assert_eq!(folder.read("starts").lines().count(), 2);
}

const SHARDED: &str = "
rules:
  web: {metric: requests, add: {above: 5}, reduce: {below: 2}, target: web, stream: front}
  batch: {metric: backlog, add: {above: 5, frequency: 2}, reduce: {below: 2}, target: batch, stream: back}
targets:
  web: {min: 1, max: 9, initial: 1, cooldown: {add: 2m}}
  batch: {min: 1, max: 9, initial: 3}
alerts:
  both: {when: 'requests > backlog', stream: back}";

#[test]
fn two_shards_together_decide_as_one_host() {
    let decided = |streams: &[String]| {
        let mut rig = Rig::running(try_compile(SHARDED).unwrap().shard(streams).unwrap().into(), Budgets::default());
        let loads = [9, 9, 9, 3, 1, 1, 9, 1, 9, 3].into_iter().zip([1, 9, 9, 9, 9, 1, 3, 9, 9, 3]);
        let ticks = loads.map(|(requests, backlog)| rig.decide(&format!("requests {requests}\nbacklog {backlog}")));
        ticks.flatten().map(|decision| json!(decision).to_string()).collect::<Vec<_>>()
    };
    let (mut whole, mut shards) = (decided(&[]), [decided(&["front".into()]), decided(&["back".into()])].concat());
    whole.sort();
    shards.sort();
    assert_has(&whole.concat(), &["\"web\"", "\"batch\"", "\"both\"", "\"target\""]);
    assert_eq!(shards, whole);
}

#[test]
fn a_shard_runs_and_asks_for_only_what_its_streams_need() {
    let folder = Folder::with(&[("policies/p.yaml", &SHARDED.replace("stream:", "every: 50ms, stream:"))]);
    for (stream, own) in [("front", &["web"][..]), ("back", &["batch", "both"])] {
        let host = Host::start(&folder, &["--state", stream, "--stream", stream]);
        host.push_until("requests 9\nbacklog 8", "its policies decide", || {
            own.iter().all(|name| !host.decisions(&format!("name={name}")).is_empty())
        });
        let status = host.json("/api/v1/status");
        assert!(status["policies"].as_array().unwrap().iter().all(|row| own.contains(&row["name"].as_str().unwrap())));
    }

    let filter = |stream| folder.trimtab(&["routes", "--format", "prometheus", "--stream", stream]);
    assert_has(&filter("front").success(), &["regex: \"requests|up\""]);
    assert_has(&filter("back").success(), &["regex: \"backlog|requests|up\""]);
    assert_has(&filter("frnt").fault(), &["no policy is in stream `frnt`", "front"]);
}

#[test]
fn no_shard_parts_a_pool_from_its_share() {
    let policy =
        "pools: {db: {slots: {low: 1}, share: teams, stream: a}}\nshares: {teams: {groups: {x: {min: 50}}, stream: b}}";
    let refusal = Folder::with(&[("policies/p.yaml", policy)]).trimtab(&["routes", "--stream", "a"]).fault();
    assert_has(&refusal, &["`teams` needs pool `db`, which is in another shard"]);
}
