//! Finding out what a host does: while it is busy, with `eval`, with `explain` of a metric, and with `print`.

use serde_json::{Value, json};

use crate::support::{BINARY, Folder, Host, Outcome, Server, assert_has, eventually, gauge, run, shipped, until};

/// Each series of `wide` costs the stream `slow` a whole evaluation, on every tick.
const SLOW: &str = "
functions: {endless: 'loop {}'}
targets: {workers: {min: 3, max: 9, initial: 3}}
watchdogs: {stuck: {depth: k, processed: done, capacity: 10, every: 100ms, stream: slow}}
rules:
  wild: {metric: wide, function: endless, every: 100ms, add: {above: 0}, stream: slow}
  calm: {metric: k, every: 100ms, add: {above: 100}, target: workers}
  seen: {metric: k, every: 100ms, add: {above: 100}, stream: slow}
";

#[test]
fn a_stream_in_a_long_tick_holds_up_no_answer_and_loses_no_gauge_to_a_reload() {
    let folder = Folder::with(&[("policies/p.yaml", SLOW)]);
    let host = Host::start(&folder, &["--stream-script-time", "10h"]);
    host.push("k 7");
    host.wait_for(r#"trimtab_rule_value{rule="seen"}"#, 7.0);
    // This tick outlasts the test, so an answer that waited for it would never come.
    host.push(&(0..100_000).map(|n| format!("wide{{n=\"{n}\"}} 1\n")).collect::<String>());
    host.wait_for(r#"trimtab_stream_series{stream="slow"}"#, 100_001.0);
    let ticks = |stream| host.gauge(&format!("trimtab_stream_ticks_total{{stream=\"{stream}\"}}")).unwrap();
    let (stuck_at, calm_at) = (ticks("slow"), ticks("default"));

    folder.write("policies/p.yaml", [SLOW, "  added: {metric: k, every: 100ms, add: {above: 1}}"].concat());
    host.push_until("k 8", "the other stream runs the new set", || {
        let page = host.get("/metrics").1;
        assert_eq!(gauge(&page, r#"trimtab_rule_value{rule="seen"}"#), Some(7.0));
        gauge(&page, r#"trimtab_rule_value{rule="added"}"#) == Some(8.0)
    });
    assert_has(&host.ask(&["status"]).success(), &["seen", "7 in equilibrium"]);
    assert_has(&host.ask(&["explain", "seen"]).success(), &["seen: no request"]);
    for path in ["/api/v1/watchdogs/stuck/health", "/console/views/overview", "/console/views/rule?name=seen"] {
        assert_eq!(host.get(path).0, 200, "{path}");
    }
    assert_eq!(eval(&host, &["k + 1"]).success(), "9\n");
    host.ask(&["pause", "workers"]).success();
    assert_eq!(host.json("/api/v1/targets/workers")["paused"], true);
    until("the other stream has ticked on", || ticks("default") > calm_at + 5.0);
    assert_eq!(ticks("slow"), stuck_at);
}

const SCRIPT: &str = "fn headroom(used, size) {\n    print(`used ${used}`);\n    (size - used) / size\n}\n";
const POLICY: &str = "
functions: {spread: values.max() - values.min()}
parameters: {Slots: workers * PerWorker, PerWorker: 8, limits: '#{mail: 10, video: 3}'}
metrics:
  backlog: {metric: jobs, function: average, window: 1h, aggregate: sum, by: [queue]}
  load: {expr: backlog / Slots}
  jitter: {metric: jobs, function: spread}
  doomed: {expr: load + unsent}
rules:
  busy: {metric: load, every: 100ms, add: {above: 'limits[labels.queue]'}}
";

fn project() -> Folder {
    Folder::with(&[("policies/p.yaml", POLICY), ("scripts/s.rhai", SCRIPT)])
}

fn eval(host: &Host, arguments: &[&str]) -> Outcome {
    host.ask(&[&["eval"], arguments, &["--url", &host.address]].concat())
}

fn eval_with(folder: &Folder, expression: &str, given: &[&str]) -> Outcome {
    run(folder.command(BINARY).args(["eval", expression]).args(given.iter().flat_map(|given| ["--with", given])))
}

#[test]
fn eval_needs_no_files_and_prints_any_kind_of_result() {
    let folder = Folder::with(&[]);
    for (expression, given, result) in [
        ("1 + 2", &[][..], "3"),
        ("-1 / 3", &[], "-0.3333333333333333"),
        ("-value * capacity", &["value=2.5", "capacity=4"], "-10"),
        ("9007199254740993", &[], "9007199254740993"),
        ("!on", &["on=true"], "false"),
        ("values.sort(); values", &["values=[3,1.5,2]"], "[1.5, 2, 3]"),
        ("labels.queue + zone", &[r#"labels={"queue":"a"}"#, "zone=eu west"], "aeu west"),
        ("labels", &["labels={queue: a, n: [1]}"], r#"{"n": [1], "queue": "a"}"#),
        ("queue.depth + 1", &["queue.depth=2"], "3"),
        ("let x = 1;", &[], "()"),
        (r#"print("\x1b[2J"); debug([1]); 0"#, &[], "\\u{1b}[2J\n[1]\n0"),
    ] {
        assert_eq!(eval_with(&folder, expression, given).success(), format!("{result}\n"));
    }
    assert_has(&eval_with(&folder, "x", &["x=#{a:1}"]).stderr, &["a space after the colon"]);
    let at = ["eval", r#"hour("Europe/Berlin")"#, "--at", "2026-01-05T07:00:00Z"];
    assert_eq!(run(folder.command(BINARY).args(at).env("TRIMTAB_URL", "not a host")).success(), "8\n");
    let answer: Value = folder.trimtab(&["eval", "print(1); [true]", "--format", "json"]).success().parse().unwrap();
    assert_eq!((&answer["results"][0]["value"], &answer["printed"]), (&json!([true]), &json!(["1"])));

    folder.write("s.rhai", SCRIPT);
    assert_eq!(eval_with(&folder, "headroom(3, 4)", &[]).success(), "used 3\n0.25\n");
}

#[test]
fn eval_works_out_the_definitions_from_what_is_given() {
    let folder = project();
    for (expression, given, result) in [
        ("load", &["backlog=32", "workers=2"][..], "2\n"),
        ("load", &["jobs=[10,22]", "workers=2", "PerWorker=1"], "8\n"),
        ("load + 1", &["load=5"], "6\n"),
        ("jitter", &["jobs=[1,7,3]"], "6\n"),
        ("spread", &["values=[1,5]"], "4\n"),
        ("limits[labels.queue]", &["labels={queue: mail}"], "10\n"),
    ] {
        assert_eq!(eval_with(&folder, expression, given).success(), result, "{expression}");
    }
    for (expression, parts) in [
        ("load", &["`backlog` has no value", "--with jobs=[…]", "`workers` has no value", "--url"][..]),
        ("value + 1", &["`value` has no value", "value + 1", "--with value=…"]),
        ("headroom(1, 0)", &["used 1", "division by zero", "scripts/s.rhai:3"]),
        ("hedroom(1, 0)", &["did you mean", "headroom"]),
        ("2 ^ 3", &["<expression>:1:3", "`**`"]),
        ("loop {}", &["limit on operations"]),
    ] {
        assert_has(&eval_with(&folder, expression, &[]).fault(), parts);
    }
    assert_has(&folder.trimtab(&["eval", "1", "nowhere"]).fault(), &["nowhere"]);
    assert_eq!(eval_with(&folder, "x", &["x=[1,"]).status, 2);
}

#[test]
fn eval_and_explain_know_the_names_of_teams() {
    let team = |factor| {
        format!(
            "parameters: {{F: {factor}}}\nmetrics: {{scaled: {{expr: m * F}}}}\nrules: {{r: {{metric: scaled, every: 100ms, add: {{above: 99}}}}}}"
        )
    };
    let folder = Folder::with(&[
        ("policies/p.yaml", "parameters: {Base: 100}"),
        ("teams/a/p.yaml", &team(2)),
        ("teams/b/p.yaml", &team(3)),
        ("teams/b/s.rhai", "fn own() { 1 }"),
    ]);
    let offline =
        |arguments: &[&str]| folder.trimtab(&[&["eval", "--teams", "teams", "--with", "m=5"], arguments].concat());
    assert_eq!(offline(&["Base + scaled + own()", "--team", "b"]).success(), "116\n");
    assert_eq!(offline(&["a.scaled + b.scaled"]).success(), "25\n");
    assert_has(&offline(&["own()", "--team", "a"]).fault(), &["own"]);
    assert_has(&offline(&["1", "--team", "c"]).fault(), &["there is no team `c`"]);

    let host = Host::start(&folder, &["--teams", "teams"]);
    host.push("m 5");
    host.wait_for(r#"trimtab_rule_value{rule="a.r"}"#, 10.0);
    assert_eq!(eval(&host, &["scaled + own()", "--team", "b"]).success(), "16\n");
    assert_eq!(eval(&host, &["a.scaled + b.scaled"]).success(), "25\n");
    assert_has(&host.ask(&["explain", "a.scaled"]).success(), &["a.scaled = 10", "in stream a", "parameter F = 2"]);
    assert_has(&host.ask(&["explain", "scaled"]).fault(), &["did you mean `a.scaled`?"]);
}

/// The window of `backlog` is not full, so all that rests on it is partial.
fn running(folder: &Folder) -> Host {
    let host = Host::start(folder, &[]);
    host.push(
        "jobs{queue=\"mail\",pod=\"a\"} 10\njobs{queue=\"mail\",pod=\"b\"} 17\njobs{queue=\"video\",pod=\"c\"} 1",
    );
    host.push("jobs{queue=\"mail\",pod=\"a\"} 20\nworkers{queue=\"mail\"} 2");
    host.wait_for(r#"trimtab_rule_value{rule="busy",queue="mail"}"#, 2.0);
    host
}

#[test]
fn eval_on_a_host_has_a_result_for_each_instance() {
    let folder = project();
    let host = running(&folder);
    let printed = eval(&host, &["print(labels.queue); load * value", "--with", "value=3"]).success();
    let lines = ["mail\n{queue=\"mail\"} 6 (partial: ", "{queue=\"video\"} unknown: no series of workers"];
    assert_has(&printed, &lines);
    assert_eq!(eval(&host, &["[Slots > 1]", "--label", "queue=mail"]).success(), "{queue=\"mail\"} [true]\n");
    assert_has(&eval(&host, &["jitter", "--label", "pod=a"]).success(), &["{pod=\"a\",queue=\"mail\"} 10"]);
    assert_has(&eval(&host, &["wrkers"]).fault(), &["`wrkers` is not collected", "did you mean `workers`?"]);
    assert_has(&eval(&host, &["doomed"]).success(), &["unknown: unsent is not collected"]);
    assert_has(&eval(&host, &["capacity"]).fault(), &["`capacity` has no value"]);
    assert_has(&eval(&host, &["headroom(workers, 0)"]).fault(), &["used 2", "scripts/s.rhai:3"]);
    assert_has(&eval(&host, &["loop {}"]).fault(), &["limit on operations"]);
    assert_eq!(host.gauge("trimtab_script_failures_total"), Some(0.0));

    host.push(&(0..1_100).map(|n| format!("workers{{queue=\"{n}\"}} 1\n")).collect::<String>());
    assert_has(&eval(&host, &["workers"]).success(), &["… and 101 more instances"]);
    assert_has(&host.ask(&["explain", "workers"]).success(), &["… and 1081 more instances"]);
}

#[test]
fn explain_traces_a_metric_down_to_its_samples() {
    let folder = project();
    let host = running(&folder);
    let trace = host.json("/api/v1/explain/load?label=queue=mail");
    let load = &trace["instances"][0];
    let gist = |step: &Value| json!([step["name"], step["value"], step["evidence"]]);
    assert_eq!((gist(load), &load["definition"]), (json!(["load", 2, "partial"]), &json!("backlog / Slots")));
    let [backlog, slots] = &load["inputs"].as_array().unwrap()[..] else { panic!("{load}") };
    assert_eq!([gist(backlog), gist(slots)], [json!(["backlog", 32, "partial"]), json!(["Slots", 16, "whole"])]);
    assert_eq!(gist(&slots["inputs"][0]), json!(["workers", 2, "whole"]));
    let pod = &backlog["inputs"][0];
    assert_eq!(json!([pod["labels"]["pod"], pod["value"]]), json!(["a", 15]));
    assert_eq!(json!([pod["samples"][0]["value"], pod["samples"][1]["value"]]), json!([10, 20]));

    let explain = |arguments: &[&str]| host.ask(&[&["explain"], arguments].concat());
    assert_has(&explain(&["load"]).success(), &["load{queue=\"video\"} is unknown", "because no series of workers"]);
    assert_has(&explain(&["load", "--label", "qeue=mail"]).success(), &["no instance with these labels"]);
    assert_has(&explain(&["jitter"]).success(), &["No policy reads it", "= 10", "values.max() - values.min()"]);
    assert_has(&explain(&["doomed"]).success(), &["unsent is not collected"]);
    assert_has(&explain(&["metric/busy"]).fault(), &["metric `busy` is not collected"]);
    assert_has(&explain(&["load", "--at", "1h"]).fault(), &["too long ago"]);
    assert_has(&explain(&["busy"]).stderr, &["--inputs"]);
    assert_has(&explain(&["busy", "--inputs"]).success(), &["The inputs of rule busy", "parameter PerWorker = 8"]);

    // The samples of that tick are still there, though the metric has kept only its last few results.
    let (then, mail) = (trace["time"].as_str().unwrap(), r#"trimtab_rule_value{rule="busy",queue="mail"}"#);
    host.push("workers{queue=\"mail\"} 4");
    host.wait_for(mail, 1.0);
    host.wait_ticks(5);
    assert_has(&explain(&["load", "--at", then]).success(), &["load{queue=\"mail\"} = 2 ", "Slots = 16"]);
    for _ in 0..30 {
        host.push("jobs{queue=\"video\",pod=\"c\"} 1");
    }
    assert_has(&explain(&["jobs", "--label", "pod=c"]).success(), &["… 11 earlier samples"]);
}

#[test]
fn a_trace_has_the_numbers_of_the_last_tick_or_says_that_it_has_not() {
    let policy = "metrics: {twice: {expr: m * 2}}\nrules: {r: {metric: twice, every: 2s, add: {above: 1e9}}}";
    let folder = Folder::with(&[("policies/p.yaml", policy)]);
    let host = Host::start(&folder, &[]);
    let mut last = 0;
    // A tick may come at any point, so each case is tried until none did.
    let mut after_a_tick = |pushes: i32, what| {
        eventually(what, || {
            last += 100;
            host.push(&format!("m {last}"));
            host.wait_for(r#"trimtab_rule_value{rule="r"}"#, f64::from(2 * last));
            for step in 1..=pushes {
                host.push(&format!("m {}", last + step));
            }
            let trace = host.ask(&["explain", "twice"]).success();
            (host.gauge(r#"trimtab_rule_value{rule="r"}"#) == Some(f64::from(2 * last))).then_some((last, trace))
        })
    };
    let (read, trace) = after_a_tick(1, "one sample follows a tick");
    assert_has(&trace, &[&format!("twice = {}", 2 * read), &format!("m = {read}"), "not read yet: 1"]);
    let (read, trace) = after_a_tick(5, "the sample of a tick is pushed out");
    assert_has(&trace, &["the present numbers", &format!("m = {}", read + 5), &format!("it was {}.", 2 * read)]);

    until("a sample comes late for its tick", || {
        last += 100;
        let tick = host.json("/api/v1/explain/r")["time"].clone();
        host.push(&json!({"metric": "m", "value": last, "time": tick}).to_string());
        host.ask(&["explain", "twice"]).success().contains(&format!("it would have been {}.", 2 * last))
    });
}

#[test]
fn a_trace_has_the_outage_that_the_policy_saw_and_no_default() {
    let prometheus = Server::start("not an answer");
    let policy = format!(
        "sources: {{p: {{prometheus: 'http://{}'}}}}\nmetrics: {{q: {{source: p, query: up, default: 0}}}}\n{}",
        prometheus.address, "rules: {r: {metric: q, every: 100ms, add: {above: 1}}}"
    );
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    let host = Host::start(&folder, &[]);
    until("both have the same reason", || {
        let step = host.json("/api/v1/explain/q")["instances"][0].clone();
        assert_eq!(step["evidence"], "unknown");
        let reason = step["reason"].as_str().unwrap();
        !reason.contains("yet") && host.ask(&["explain", "r"]).success().contains(reason)
    });
    assert_has(&host.ask(&["explain", "q"]).success(), &["Source p answers the query up"]);
}

#[test]
fn a_failure_names_its_file_and_line_wherever_it_shows() {
    let policy = "
metrics: {room: {expr: 'headroom(1, m)'}}
alerts: {a: {when: room < 0.1, every: 100ms}}
rules: {r: {metric: m, every: 100ms, add: {above: 1 / m}}}";
    let data = "time,m\n2026-01-05T00:00:00Z,0\n2026-01-05T00:00:01Z,0\n";
    let folder = Folder::with(&[("policies/p.yaml", policy), ("scripts/s.rhai", SCRIPT), ("d.csv", data)]);
    let places = ["at scripts/s.rhai:3", "at policies/p.yaml:4"];
    let replay = folder.trimtab(&["replay", "--data", "d.csv"]);
    assert_has(&[replay.stdout, replay.stderr].concat(), &places);

    let host = Host::start(&folder, &[]);
    host.wait_for_log("no series of m");
    host.push("m 0");
    places.iter().for_each(|place| host.wait_for_log(place));
    host.wait_ticks(3);
    assert_eq!(host.log().matches(places[0]).count(), 1);
    assert_has(&host.ask(&["status"]).success(), &places);
    assert_has(&["a", "r"].map(|name| host.ask(&["explain", name]).success()).concat(), &places);
    assert_has(&host.ask(&["explain", "room"]).success(), &places[..1]);
}

#[test]
fn prints_show_in_a_failing_test_and_in_no_other() {
    let policy = "
constraints: {c: {check: 'print(`checks ${rule.name}`); true'}}
rules: {r: {metric: m, add: {above: 'for n in 0..value { print(`${value}/${n}`) } 100'}}}";
    let tests = "
tests:
  passes: {scripts: [{call: 'headroom(1, 2)', gives: 0.5}]}
  script: {scripts: [{call: 'headroom(3, 0)', gives: 1}]}
  constraint: {constraints: [{refuses: {metric: m, add: {above: 1}}, by: c}]}
  scenario:
    series: {m: 1 60 2}
    values: [{at: 1m, rule: r, value: 0}]";
    let folder =
        Folder::with(&[("policies/p.yaml", policy), ("policies/p.test.yaml", tests), ("scripts/s.rhai", SCRIPT)]);
    let output = folder.trimtab(&["test", "--junit", "junit.xml"]).fault();
    for text in [output, folder.read("junit.xml")] {
        let shown = ["printed:  used 3", "scripts/s.rhai:3", "checks under-test", "… 10 earlier lines", " 60/59\n"];
        assert_has(&text, &shown);
        assert!(["used 1", " 1/", " 2/"].iter().all(|line| !text.contains(line)), "{text}");
    }
}

/// All that needs no host.
#[test]
fn the_guide_shows_what_its_commands_print() {
    let page = std::fs::read_to_string(shipped("docs/debugging.md")).unwrap();
    let blocks = |language: &str| -> Vec<&str> {
        page.split(&format!("```{language}\n")).skip(1).map(|block| block.split_once("```").unwrap().0).collect()
    };
    let (yaml, scripts) = (blocks("yaml"), blocks("rhai"));
    let folder = Folder::with(&[
        ("policies/load.yaml", yaml[0]),
        ("policies/load.test.yaml", yaml[1]),
        ("scripts/room.rhai", scripts[0]),
    ]);
    let steps = blocks("console").into_iter().flat_map(|block| block.split("$ trimtab ").skip(1));
    let offline: Vec<_> = steps.filter(|step| !step.starts_with("explain") && !step.contains("--url 127")).collect();
    assert!(offline.len() > 5);
    for (arguments, shown) in offline.into_iter().map(|step| step.split_once('\n').unwrap()) {
        let outcome = run(folder.command("sh").args(["-c", &format!("\"$0\" {arguments} 2>&1"), BINARY]));
        assert_eq!(outcome.stdout, shown, "{arguments}");
    }
}

#[test]
fn an_empty_answer_says_so_and_the_query_is_quoted() {
    let prometheus =
        crate::support::Server::start(r#"{"status":"success","data":{"resultType":"vector","result":[]}}"#);
    let policy = format!(
        "sources: {{prom: {{prometheus: 'http://{}'}}}}\nmetrics: {{waiting: {{source: prom, query: sum(jobs)}}}}\n\
         rules: {{load: {{metric: waiting, every: 200ms, add: {{above: 1}}, target: web}}}}\n\
         targets: {{web: {{by: [queue], min: 0, max: 9, initial: 1}}}}",
        prometheus.address
    );
    let folder = Folder::with(&[("policies/p.yaml", &policy)]);
    let host = Host::start(&folder, &[]);
    host.wait_for_reason("load", "its source answers, and the answer is empty");
    let words = ["it has no instance.", "Its rule load is unknown: ", "the source prom answers the query sum(jobs)."];
    assert_has(&host.ask(&["explain", "web"]).success(), &words);
}
