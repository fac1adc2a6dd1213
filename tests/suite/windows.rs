//! Windows over a restart and from the past of queries, in simulated time.

use std::collections::BTreeMap;
use std::sync::Arc;

use trimtab::admission::{Change, Desk, Event, Key, activity};
use trimtab::engine::{Budgets, Carried, Input, Setting, Stream};
use trimtab::evidence::Value;
use trimtab::formats::exposition::{Page, Parser};
use trimtab::metrics::{Labels, Observation, Sample};
use trimtab::node::format::records::{alert, roster, window};
use trimtab::policy::{Feed, PolicySet};
use trimtab::readings::{Fetched, Past, StoredWindows, wanted_past};
use trimtab::time::{Duration, Time};

use crate::engine::compile;
use crate::support::assert_has;

/// The stored windows, as bytes.
#[derive(Default)]
pub struct Disk {
    records: BTreeMap<Vec<u8>, Vec<u8>>,
    written: usize,
}

impl Disk {
    pub fn save(&mut self, stream: &mut Stream, now: Time, is_stopping: bool) {
        for (key, piece) in stream.save_windows(now, is_stopping) {
            let key = window::encode_key(&stream.name, &key);
            match piece {
                Some(piece) => {
                    self.written += 1;
                    assert!(self.records.insert(key, window::encode(&piece)).is_none(), "a key is used twice");
                }
                None => assert!(self.records.remove(&key).is_some(), "a piece is deleted that is not there"),
            }
        }
    }

    pub fn pieces(&self) -> StoredWindows {
        let decode = |(key, value): (&Vec<u8>, &Vec<u8>)| {
            let (stream, key) = window::decode_key(key).unwrap();
            (stream, key, window::decode(value).unwrap())
        };
        self.records.iter().map(decode).collect()
    }

    fn size(&self) -> usize {
        self.records.values().map(Vec::len).sum()
    }
}

const STEP: Duration = Duration::seconds(10);

/// One stream that is stepped ten seconds at a time. Its policies must tick that often.
pub struct Host {
    stream: Stream,
    policies: Arc<PolicySet>,
    disk: Disk,
    now: Time,
    pub decisions: Vec<String>,
}

impl Host {
    pub fn new(policies: &str) -> Host {
        let (now, policies) = (Time::from_seconds(1_767_571_201.0), compile(policies));
        let stream = Host::stream(now, &policies, &Carried::default());
        Host { stream, policies, disk: Disk::default(), now, decisions: Vec::new() }
    }

    fn stream(now: Time, policies: &Arc<PolicySet>, carried: &Carried) -> Stream {
        let name = policies.streams().into_iter().next().unwrap();
        Stream::new(now, name, policies.clone(), Setting::Live, Budgets::default(), carried)
    }

    fn parse(&self, text: &str, mut parser: Parser) -> Vec<Sample> {
        let page = Page { text, content_type: "", time: self.now, latest: Time::MAX, strict: true };
        parser.parse(&page, &self.policies.wanted()).unwrap().samples
    }

    /// So many times: pushes samples, and runs the next tick.
    pub fn run(&mut self, steps: usize, samples: &str) {
        for _ in 0..steps {
            let samples = self.parse(samples, Parser::default());
            self.stream.handle(self.now, &Input::Samples(&samples));
            self.tick();
        }
    }

    fn tick(&mut self) {
        let tick = self.now.next(STEP);
        self.decisions.extend(self.stream.handle(tick, &Input::Tick).decisions.iter().map(ToString::to_string));
        self.disk.save(&mut self.stream, tick, false);
        self.now = tick + Duration::seconds(1);
    }

    fn fetched(&mut self, feed: Feed, samples: Vec<Sample>) {
        self.stream.handle(
            self.now,
            &Input::Fetched(&Fetched { feed, time: self.now, past: None, result: Ok(samples.into()) }),
        );
        self.tick();
    }

    fn scrape(&mut self, steps: usize, page: &str) {
        for _ in 0..steps {
            let samples = self.parse(page, Parser::for_instance("a:80".into()));
            self.fetched(Feed::Page("http://a/".parse().unwrap()), samples);
        }
    }

    fn feed(&self, query: &str) -> Feed {
        Feed::of_query(self.policies.metrics.iter().find(|metric| &*metric.name == query).unwrap())
    }

    /// Gives a query the past that it wants after the `old` set. `answer` has the answer of so many seconds ago.
    pub fn past(&mut self, old: Option<&PolicySet>, query: &str, answer: impl Fn(u64) -> &'static str) {
        let feed = self.feed(query);
        let ages = wanted_past(old, &self.policies)[&feed];
        let past = Past { after: self.now - ages.oldest, until: self.now - ages.newest, step: STEP };
        let (mut samples, mut last, mut time) = (Vec::new(), Vec::<Sample>::new(), past.after.next(STEP));
        while time <= past.until {
            let present = self.parse(answer((self.now - time).count(Duration::seconds(1))), Parser::default());
            let gone = last.into_iter().filter(|old| present.iter().all(|new| new.labels != old.labels));
            samples.extend(gone.map(|old| Sample { time, value: Observation::Ended, ..old }));
            samples.extend(present.iter().map(|sample| Sample { time, ..sample.clone() }));
            last = present;
            time = time + STEP;
        }
        let fetched = Fetched { feed, time: past.until, past: Some(past), result: Ok(samples.into()) };
        self.stream.handle(self.now, &Input::Fetched(&fetched));
    }

    pub fn answer(&mut self, steps: usize, answer: &str) {
        for _ in 0..steps {
            self.fetched(self.feed("m"), self.parse(answer, Parser::default()));
        }
    }

    fn stop(&mut self) {
        self.disk.save(&mut self.stream, self.now, true);
    }

    /// Starts again after so many seconds. Without a [`Host::stop`] before it, that is a crash.
    pub fn start(&mut self, seconds: i64) {
        self.now = self.now + Duration::seconds(seconds);
        let snapshot = self.stream.snapshot();
        let mut states = snapshot.states(snapshot.policies.all());
        for state in states.alerts.values_mut() {
            *state = Arc::new(alert::decode(&alert::encode(state), self.now).unwrap());
        }
        for state in states.rules.values_mut() {
            Arc::make_mut(state).resume(self.now, STEP);
        }
        let rosters = roster::decode(&roster::encode(self.stream.roster())).unwrap().into();
        let ticked = snapshot.counters.ticked.map(|ticked| ticked.min(self.now));
        let carried = Carried { states, rosters, windows: self.disk.pieces(), ticked, ..Carried::default() };
        self.stream = Host::stream(self.now, &self.policies, &carried);
    }

    pub fn restart(&mut self, seconds: i64) {
        self.stop();
        self.start(seconds);
    }

    fn reload(&mut self, policies: &str) {
        self.policies = compile(policies);
        self.stream.handle(self.now, &Input::Reload(self.policies.clone(), &Carried::default()));
    }

    /// By a reload, or else between a stop and a start.
    pub fn edit(&mut self, policies: &str, is_running: bool) {
        if is_running {
            self.reload(policies);
        } else {
            self.policies = compile(policies);
            self.restart(0);
        }
    }

    /// Why the rule `r` has no instance.
    pub fn vacancy(&self) -> String {
        self.stream.snapshot().states(self.policies.all()).rules["r"].vacancy.as_ref().unwrap().to_string()
    }

    /// The values of the rule `r`, each with what it lacks.
    pub fn value(&self) -> String {
        let states = self.stream.snapshot().states(self.policies.all());
        let values = states.rules["r"].instances.values().map(|instance| match &instance.value() {
            Ok(Value { number, from }) => match &from.partial {
                Some(partial) => format!("{number} is partial: {}", partial.lack),
                None => number.to_string(),
            },
            Err(why) => format!("unknown: {why}"),
        });
        values.collect::<Vec<_>>().join("; ")
    }
}

pub fn rule(reading: &str) -> String {
    format!("rules: {{r: {{{reading}, every: 10s, add: {{above: 1e18}}}}}}\n")
}

fn events(window: &str) -> String {
    rule(&format!("metric: m, function: count, window: {window}, aggregate: sum")) + "metrics: {m: {kind: event}}"
}

fn wide(series: usize) -> String {
    (0..series).map(|number| format!("m{{n=\"{number}\"}} 1\n")).collect()
}

#[test]
fn a_clean_stop_loses_no_sample_and_counts_none_twice() {
    let (mut restarted, mut steady) = (Host::new(&events("20m")), Host::new(&events("20m")));
    let mut rng = fastrand::Rng::with_seed(1);
    for step in 0..600 {
        // Some events share a time, and some are stamped before pieces that have been written.
        let event = |_| {
            let time = (steady.now.seconds() as i64 - rng.i64(0..10) * 10) * 1000;
            format!("m{{n=\"{}\"}} 1 {time}\n", rng.u8(..30))
        };
        let samples: String = (0..20).map(event).collect();
        if step % 47 == 46 {
            restarted.restart(0);
        }
        restarted.run(1, &samples);
        steady.run(1, &samples);
        assert_eq!(restarted.value().split(' ').next(), steady.value().split(' ').next(), "step {step}");
    }
    assert_eq!(restarted.value(), steady.value());
    assert!(steady.value().parse::<f64>().unwrap() > 2000.0);
}

#[test]
fn a_crash_loses_at_most_a_twentieth_of_a_long_window_however_wide() {
    for (series, steps) in [(1, 130), (1, 131), (1, 132), (1, 133), (1, 134), (1, 135), (30, 400), (1_100, 125)] {
        let mut host = Host::new(&events("20m"));
        host.run(steps, &wide(series));
        assert_eq!(host.value(), (120 * series).to_string());
        host.start(0);
        host.run(1, &wide(series));
        let count: usize = host.value().parse().unwrap();
        assert!((114 * series..=120 * series).contains(&count), "{count} of {series} series after {steps} steps");
    }
}

#[test]
fn a_crash_costs_a_long_window_no_more_for_a_longer_one_on_its_metric() {
    let longer = "alerts: {slow: {when: total > 1e9, every: 10s}}\n";
    let policy = events("20m").replacen("metrics: {", "metrics: {total: {metric: m, function: sum, window: 2h}, ", 1);
    for steps in [135, 143, 179, 1_000] {
        let mut host = Host::new(&format!("{longer}{policy}"));
        host.run(steps, &wide(3));
        host.start(0);
        host.run(1, &wide(3));
        let count: usize = host.value().parse().unwrap();
        assert!((114 * 3..=120 * 3).contains(&count), "{count} after {steps} steps");
    }
}

#[test]
fn a_short_window_is_saved_while_it_is_narrow_and_else_only_at_a_stop() {
    let mut host = Host::new(&events("1m"));
    host.run(8, &wide(10));
    host.start(0);
    host.run(1, &wide(10));
    assert_eq!(host.value(), "60");

    let written = host.disk.written;
    host.run(8, &wide(1_100));
    assert_eq!((host.disk.written, host.disk.size()), (written, 0));
    host.restart(0);
    host.run(1, &wide(1_100));
    assert_eq!((host.value(), host.disk.size()), ("6600".into(), 0));
}

#[test]
fn what_is_stored_stays_in_proportion_and_goes_with_its_metric() {
    let mut host = Host::new(&events("20m"));
    host.run(240, &wide(20));
    let size = host.disk.size();
    host.run(1_000, &wide(20));
    assert!(host.disk.size() <= size + size / 10, "{} after {size}", host.disk.size());
    assert!(host.stream.save_windows(host.now, false).len() <= 2);
    host.reload(&rule("metric: other"));
    let deleted = host.stream.save_windows(host.now, false);
    assert!(deleted.len() == 20 && deleted.iter().all(|(_, piece)| piece.is_none()));
}

#[test]
fn the_time_that_the_host_was_down_is_a_gap_also_after_another_restart() {
    let mut host = Host::new(&rule("metric: m, function: average, window: 20m"));
    host.run(130, "m 4");
    host.restart(180);
    host.run(3, "m 4");
    host.restart(0);
    host.run(1, "m 4");
    assert_has(&host.value(), &["4 is partial: m lacks 3m of the window of 20m (the host was down from"]);
    host.run(110, "m 4");
    assert_eq!(host.value(), "4");
}

#[test]
fn what_was_not_kept_is_still_not_collected() {
    let mut host = Host::new(&rule("metric: m, function: max, window: 5m"));
    host.run(200, "m 4");
    host.stop();
    host.policies = compile(&rule("metric: m, function: max, window: 20m"));
    host.start(0);
    host.run(85, "m 1");
    assert_has(&host.value(), &["4 is partial: m has been kept only since"]);
    host.run(6, "m 1");
    assert_eq!(host.value(), "4");
}

#[test]
fn a_window_follows_its_policy_to_another_stream() {
    let mut host = Host::new(&events("20m"));
    host.run(130, "m 1");
    for stream in ["b", "c"] {
        host.stop();
        host.policies = compile(&events("20m").replace("every:", &format!("stream: {stream}, every:")));
        host.start(0);
        host.run(1, "m 1");
        assert_eq!((&*host.stream.name, &*host.value()), (stream, "120"));
    }
}

#[test]
fn a_defined_metric_keeps_its_history_only_under_the_same_definition() {
    let policy = |expr| rule("metric: d, function: max, window: 20m") + &*format!("metrics: {{d: {{expr: {expr}}}}}");
    let mut host = Host::new(&policy("m * 2"));
    host.run(130, "m 50");
    host.restart(10);
    host.run(2, "m 1");
    assert_eq!(host.value(), "100");
    host.stop();
    host.policies = compile(&policy("m * 3"));
    host.start(10);
    host.run(2, "m 1");
    assert_has(&host.value(), &["3 is partial: d has been kept only since"]);
}

#[test]
fn a_partial_sample_of_a_defined_metric_stays_partial() {
    let mut host =
        Host::new(&(rule("metric: d, function: min, window: 20m") + "metrics: {d: {metric: m, aggregate: sum}}"));
    host.run(140, "m{n=\"a\"} 1\nm{n=\"b\"} 9");
    host.run(1, "m{n=\"a\"} 1\nm{n=\"b\"} NaN");
    host.run(5, "m{n=\"a\"} 1\nm{n=\"b\"} 9");
    host.restart(0);
    host.run(1, "m{n=\"a\"} 1\nm{n=\"b\"} 9");
    assert_has(&host.value(), &["1 is partial: m{n=\"b\"} is missing"]);
}

#[test]
fn the_last_sample_stands_after_a_brief_stop_and_advances_no_streak_again() {
    let mut host = Host::new("rules: {r: {metric: m, every: 10s, max_age: 1h, add: {above: 5, frequency: 2}}}");
    host.run(3, "m 1");
    host.run(1, "m 9");
    host.restart(20);
    host.run(3, "");
    assert_eq!((host.value(), host.decisions.len()), ("9".into(), 0));
    host.restart(600);
    host.run(1, "");
    assert_has(&host.value(), &["unknown: no sample of m since"]);
}

#[test]
fn an_older_sample_does_not_undo_what_a_lost_one_decided() {
    let policy = rule("metric: m, function: max, window: 1h") + "alerts: {hot: {when: m > 5, every: 10s}}";
    let mut host = Host::new(&policy);
    host.run(20, "m 1");
    host.run(2, "m 9");
    host.start(0);
    host.run(5, "");
    assert_eq!(host.decisions, ["alert hot: fire"]);
}

#[test]
fn a_crash_does_not_take_the_peak_that_an_alert_fires_on() {
    let peak = "metrics: {peak: {metric: m, function: max, window: 1h}}\nalerts: {hot: {when: peak > 5, every: 10s}}";
    let mut host = Host::new(peak);
    host.run(365, "m 1");
    host.run(1, "m 9");
    host.start(0);
    host.run(350, "m 1");
    assert_eq!(host.decisions, ["alert hot: fire"]);
    host.run(12, "m 1");
    assert_eq!(host.decisions, ["alert hot: fire", "alert hot: resolve"]);
}

#[test]
fn a_long_downtime_makes_no_sender_absent_or_forgotten() {
    let policy = rule("metric: m, aggregate: sum") + "alerts: {dead: {absent: m, within: 2m, every: 10s}}";
    let mut host = Host::new(&policy);
    host.run(5, "m{n=\"a\"} 1\nm{n=\"b\"} 9");
    host.restart(3 * 3600);
    host.run(2, "");
    host.run(8, "m{n=\"a\"} 1");
    assert_has(&host.value(), &["1 is partial: m{n=\"b\"} is missing"]);
    assert_eq!(host.decisions, [""; 0]);
    host.run(4, "m{n=\"a\"} 1");
    assert_eq!(host.decisions, ["alert dead{n=\"b\"}: fire"]);
}

#[test]
fn a_series_that_ended_after_the_last_piece_is_not_missed() {
    let mut host = Host::new(&rule("metric: m, function: max, window: 1h, aggregate: sum"));
    host.run(365, "m{n=\"a\"} 1\nm{n=\"b\"} 9");
    let mut goodbye = host.parse("m{n=\"b\"} 0", Parser::default());
    goodbye[0].value = Observation::Ended;
    host.stream.handle(host.now, &Input::Samples(&goodbye));
    host.run(2, "m{n=\"a\"} 1");
    host.start(0);
    host.run(3, "m{n=\"a\"} 1");
    assert_eq!(host.value(), "1");
}

const QUERY: &str = "sources: {p: {prometheus: 'http://p/'}}\nmetrics: {m: {source: p, query: m}}\n";

#[test]
fn fetched_series_wait_for_the_first_answer_and_end_or_go_on_by_it() {
    let reading = rule("metric: m, function: max, window: 20m, aggregate: sum");
    type Fetch = fn(&mut Host, usize, &str);
    for (source, fetch) in [("sources: {s: {scrape: 'http://a/'}}\n", Host::scrape as Fetch), (QUERY, Host::answer)] {
        let mut host = Host::new(&format!("{source}{reading}"));
        fetch(&mut host, 130, "m{n=\"a\"} 5\nm{n=\"b\"} 9");
        host.restart(0);
        host.tick();
        assert_has(&host.value(), &["unknown"]);
        fetch(&mut host, 1, "m{n=\"a\"} 1");
        assert_eq!(host.value(), "5");
    }
}

#[test]
fn empty_answers_before_a_restart_stay_a_gap() {
    let mut host = Host::new(&format!("{QUERY}{}", rule("metric: m, function: max, window: 20m")));
    host.answer(130, "m 5");
    host.answer(30, "");
    host.restart(0);
    host.answer(1, "m 1");
    assert_has(&host.value(), &["5 is partial", "its answer was empty"]);
}

#[test]
fn pieces_from_the_future_and_chains_with_a_hole_are_dropped() {
    for has_a_hole in [false, true] {
        let mut host = Host::new(&events("20m"));
        host.run(130, "m 1");
        host.stop();
        if has_a_hole {
            let key = host.disk.records.keys().nth(7).unwrap().clone();
            host.disk.records.remove(&key);
        }
        host.start(if has_a_hole { 0 } else { -660 });
        host.run(1, "m 1");
        assert_has(&host.value(), &["1 is partial: m has been kept only since"]);
        assert_eq!(host.disk.records.len(), 1);
    }
}

#[test]
fn a_past_is_wanted_only_for_what_a_window_has_not_kept() {
    let set = |reading: &str| compile(&format!("{QUERY}{}", rule(reading)));
    let wanted = |old: Option<&PolicySet>, new: &PolicySet| -> Vec<String> {
        wanted_past(old, new).values().map(|ages| format!("{} to {}", ages.oldest, ages.newest)).collect()
    };
    let (short, long) = (set("metric: m, function: max, window: 5m"), set("metric: m, function: sum, window: 1h"));
    assert_eq!(wanted(None, &set("metric: m")), [""; 0]);
    assert_eq!(wanted(None, &short), ["5m20s to 0s"]);
    assert_eq!(wanted(Some(&short), &long), ["1h20s to 4m"]);
    assert_eq!(wanted(Some(&long), &short), [""; 0]);
    assert_eq!(wanted(Some(&long), &set("metric: m, function: max, window: 5m, stream: b")), ["5m20s to 0s"]);
}

#[test]
fn a_past_fills_a_window_once_the_live_answer_says_which_series_are_left() {
    let mut host = Host::new(&format!("{QUERY}{}", rule("metric: m, function: max, window: 20m")));
    host.past(None, "m", |age| if age > 600 { "m{n=\"a\"} 7\nm{n=\"b\"} 9" } else { "m{n=\"a\"} 2\nm{n=\"b\"} 9" });
    host.tick();
    assert_eq!(host.value(), "");
    host.answer(1, "m{n=\"a\"} 1");
    assert_eq!(host.value(), "7");
}

#[test]
fn a_past_adds_only_what_is_missing_after_an_edit_or_a_downtime() {
    let policy = |window| format!("{QUERY}{}", rule(&format!("metric: m, function: sum, window: {window}")));
    let mut host = Host::new(&policy("10m"));
    host.answer(130, "m 1");
    let old = host.policies.clone();
    host.reload(&policy("20m"));
    host.past(Some(&old), "m", |_| "m 1000");
    host.answer(1, "m 1");
    // It had kept its window and eight samples before that. The past gives the steps from 19m50s ago up to those.
    assert_eq!(host.value(), (69 + 50 * 1000).to_string());

    host.answer(130, "m 1");
    host.restart(300);
    host.past(None, "m", |_| "m 1000");
    host.answer(1, "m 1");
    // The last of the 30 steps of the downtime is a second before the first live answer, and would repeat it.
    assert_eq!(host.value(), (90 + 29 * 1000).to_string());
}

#[test]
fn empty_answers_in_the_past_are_a_gap_and_the_past_of_an_edited_query_is_ignored() {
    let policy = format!("{QUERY}{}", rule("metric: m, function: max, window: 20m"));
    let mut host = Host::new(&policy);
    host.past(None, "m", |age| if (300..600).contains(&age) { "" } else { "m 7" });
    host.answer(1, "m 1");
    assert_has(&host.value(), &["7 is partial: m lacks 5m", "its answer was empty"]);

    let mut host = Host::new(&policy);
    host.past(None, "m", |_| "m 7");
    host.reload(&policy.replace("query: m", "query: other"));
    host.answer(1, "m 1");
    assert_has(&host.value(), &["1 is partial: m has been kept only since"]);
}

#[test]
fn defined_metrics_and_health_are_worked_out_from_the_past() {
    let policy = rule("metric: d, function: max, window: 20m")
        + "sources: {p: {prometheus: 'http://p/'}}
metrics:
  up: {source: p, query: up}
  m: {source: p, query: m, healthy: up == 1}
  d: {metric: m, function: average, window: 1m, aggregate: sum}";
    let value = |up: fn(u64) -> &'static str| {
        let mut host = Host::new(&policy);
        host.past(None, "m", |age| if age > 900 { "m{n=\"a\"} 7\nm{n=\"b\"} 9" } else { "m{n=\"a\"} 1" });
        host.now = host.now + Duration::millis(1);
        host.past(None, "up", up);
        let result = Ok(host.parse("up 1", Parser::default()).into());
        let fetched = Fetched { feed: host.feed("up"), time: host.now, past: None, result };
        host.stream.handle(host.now, &Input::Fetched(&fetched));
        host.answer(2, "m{n=\"a\"} 1");
        host.value()
    };
    assert_eq!(value(|_| "up 1"), "16");
    assert_has(
        &value(|age| if (300..400).contains(&age) { "up 0" } else { "up 1" }),
        &["16 is partial", "not healthy"],
    );
}

fn instance_down(provider: &str, time: Time) -> Event {
    let provider = Labels::new([("provider", provider)]).unwrap();
    Event { provider, id: "i".into(), time, change: Change::Instance { up: false }, ttl: None }
}

#[test]
fn a_provider_that_is_let_go_resolves_no_alert_also_after_a_restart() {
    let mut host = Host::new("alerts: {empty: {when: ActiveInstances < 1, every: 10s}}");
    host.stream.handle(host.now, &Input::Events(&[instance_down("gone", host.now)]));
    host.tick();
    host.now = host.now + Duration::hours(8 * 24);
    for _ in 0..2 {
        host.run(2, "");
        let signal = &host.stream.snapshot().alerts[0].signals[0];
        assert_has(&signal.evidence.as_ref().unwrap_err().to_string(), &["it was forgotten"]);
        host.start(10);
    }
    assert_eq!(host.decisions, ["alert empty{provider=\"gone\"}: fire"]);
}

#[test]
fn a_provider_that_has_long_had_nothing_loses_its_record_unless_a_policy_needs_it() {
    let policies =
        rule("metric: ActiveInstances, provider: named, forget_after: 10d") + "pools: {pool: {slots: {low: 1}}}";
    let start = Time::default();
    let mut desk = Desk::new(start, compile(&policies), true, Vec::new());
    for provider in ["named", "pool", "gone"] {
        desk.report(start, &instance_down(provider, start));
    }
    let mut deleted_by = |day: i64| -> Vec<String> {
        desk.tick(start + Duration::hours(24 * day));
        let deleted = desk.take_effects().records.into_iter().filter(|(_, record)| record.is_none());
        let provider = |(key, _)| match key {
            Key::Activity(activity::Key(provider, None)) => Some(provider.to_string()),
            _ => None,
        };
        deleted.filter_map(provider).collect()
    };
    assert_eq!(deleted_by(9), [""; 0]);
    assert_eq!(deleted_by(11), ["{provider=\"gone\"}"]);
    assert_eq!(desk.activity.providers().count(), 2);
}

#[test]
fn an_unhealthy_stretch_of_the_past_is_a_gap() {
    let policy = rule("metric: m, function: max, window: 20m")
        + "sources: {p: {prometheus: 'http://p/'}}
metrics: {up: {source: p, query: up}, m: {source: p, query: m, healthy: up == 1}}";
    let mut host = Host::new(&policy);
    host.past(None, "m", |_| "m 7");
    // The two pasts do not cover quite the same time, so each is replayed by itself.
    host.now = host.now + Duration::millis(1);
    host.past(None, "up", |age| if (300..600).contains(&age) { "up 0" } else { "up 1" });
    let fetched = Fetched {
        feed: host.feed("up"),
        time: host.now,
        past: None,
        result: Ok(host.parse("up 1", Parser::default()).into()),
    };
    host.stream.handle(host.now, &Input::Fetched(&fetched));
    host.answer(1, "m 1");
    assert_has(&host.value(), &["7 is partial: m lacks 5m", "it was not healthy"]);
}

#[test]
fn a_stream_recalls_of_a_page_only_what_concerns_its_own_metrics() {
    let policy = |stream| {
        format!(
            "sources: {{s: {{scrape: 'http://a/'}}}}
rules:
  r: {{metric: m, every: 10s, add: {{above: 9}}}}
  q: {{metric: n, every: 10s, add: {{above: 9}}, stream: {stream}}}"
        )
    };
    let recalled = |host: &Host| {
        let roster = host.stream.roster();
        Vec::from_iter(
            roster
                .searched
                .iter()
                .chain(roster.pages.values().flat_map(|supplied| supplied.iter()))
                .map(ToString::to_string),
        )
    };
    let mut host = Host::new(&policy("default"));
    host.scrape(2, "m 1\nn 2");
    assert_eq!(recalled(&host), ["m", "n", "m", "n"]);
    host.edit(&policy("other"), false);
    assert_eq!(recalled(&host), ["m", "m"]);
}

#[test]
fn what_a_page_supplies_stays_in_the_roster_while_it_is_searched_for_a_further_metric() {
    let policy = "sources: {s: {scrape: 'http://a/'}}\nrules:\n  r: {metric: m, every: 10s, add: {above: 9}}\n";
    let listed = |host: &mut Host| {
        host.stream.renew_roster_if_due(host.now);
        let roster = host.stream.roster();
        (roster.pages.values().map(|supplied| supplied.len()).sum::<usize>(), roster.unsearched.len())
    };
    let mut host = Host::new(policy);
    host.scrape(1, "m 1");
    host.edit(&format!("{policy}  q: {{metric: n, every: 10s, add: {{above: 9}}}}"), true);
    assert_eq!(listed(&mut host), (1, 1));
    host.scrape(1, "m 1");
    assert_eq!(listed(&mut host), (1, 0));
}
