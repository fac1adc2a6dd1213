//! What only a live engine meets: reloads, sources, and capacities that others change. Time is simulated.

use std::collections::BTreeMap;
use std::sync::Arc;

use trimtab::decision::Decision;
use trimtab::diagnostic::{Diagnostics, Report, SourceFile};
use trimtab::engine::{Budgets, LastFetch, Setting};
use trimtab::formats::exposition::{Page, Parser};
use trimtab::formats::gauges;
use trimtab::metrics::Sample;
use trimtab::node::Engine;
use trimtab::policy::{Feed, PolicySet};
use trimtab::readings::Fetched;
use trimtab::time::{Duration, Time};

use crate::support::gauge;

/// Policies, and after a line `=== rhai` a script.
pub fn compile(text: &str) -> Arc<PolicySet> {
    Arc::new(try_compile(text).unwrap_or_else(|errors| panic!("{errors}")))
}

pub fn try_compile(text: &str) -> Result<PolicySet, Diagnostics> {
    let (yaml, rhai) = text.split_once("=== rhai").unwrap_or((text, ""));
    let file = |name: &str, text: &str| [SourceFile::new(name, text)];
    PolicySet::compile(&file("p.yaml", yaml), &file("s.rhai", rhai), Report::default())
}

fn listed(decisions: &[Decision]) -> String {
    decisions.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}

/// An engine that is stepped a minute at a time.
pub struct Rig {
    pub engine: Engine,
    pub now: Time,
    /// By the name of each page. Without it, every stream hears every answer.
    pub last_fetches: BTreeMap<String, LastFetch>,
}

impl Rig {
    pub fn new(policies: &str) -> Rig {
        Rig::running(compile(policies), Budgets::default())
    }

    pub fn running(policies: Arc<PolicySet>, budgets: Budgets) -> Rig {
        let now = Time::from_seconds(1.0);
        Rig { engine: Engine::new(now, policies, Setting::Live, budgets), now, last_fetches: BTreeMap::new() }
    }

    fn parse(&self, text: &str, mut parser: Parser) -> Vec<Sample> {
        let page = Page { text, content_type: "", time: self.now, latest: Time::MAX, strict: true };
        parser.parse(&page, &self.engine.snapshot().policies.wanted()).unwrap().samples
    }

    /// Gives the decisions of the reload itself.
    pub fn reload(&mut self, policies: &str) -> String {
        listed(&self.engine.reload(self.now, compile(policies)).decisions)
    }

    /// The page of host `name`, or its failure.
    pub fn scrape(&mut self, name: &str, page: Option<&str>) {
        let result = page.map(|page| self.parse(page, Parser::for_instance(name.into()))).ok_or("refused".into());
        let feed = Feed::Page(format!("http://{name}/").parse().unwrap());
        let fetched = Fetched { feed, time: self.now, past: None, result: result.map(Into::into) };
        let last = self.last_fetches.insert(name.into(), LastFetch::from(&fetched));
        self.engine.fetched(self.now, fetched, &last.unwrap_or_default());
    }

    /// Pushes samples, runs the next tick, and gives its decisions.
    pub fn tick(&mut self, samples: &str) -> String {
        listed(&self.decide(samples))
    }

    pub fn decide(&mut self, samples: &str) -> Vec<Decision> {
        self.parse(samples, Parser::default()).iter().for_each(|sample| self.engine.sample(self.now, sample));
        let tick = self.engine.next_tick();
        self.now = tick + Duration::seconds(1);
        self.engine.tick(tick).decisions
    }

    pub fn gauge(&self, series: &str) -> Option<f64> {
        gauge(&gauges::render(&self.engine.snapshot()), series)
    }
}

#[test]
fn only_an_edit_to_what_a_rule_computes_resets_its_streaks() {
    let base = "
metrics: {d: {expr: f(m)}}
parameters: {P: 1}
rules: {r: {description: a, metric: d, add: {above: P, frequency: 9}}}
=== rhai
fn f(x) { x } fn unused() { 1 }";
    for (from, to, streak) in [
        ("description: a", "description: b", 3.0),
        ("{ x }", "{\n x // the same\n }", 3.0),
        ("{ 1 }", "{ 2 }", 3.0),
        ("P: 1", "P: 2", 1.0),
        ("f(m)", "f(m) + 1", 1.0),
        ("{ x }", "{ x + 1 }", 1.0),
        ("frequency: 9", "frequency: 8", 1.0),
    ] {
        let mut rig = Rig::new(base);
        rig.tick("m 5");
        rig.tick("m 5");
        rig.reload(&base.replace(from, to));
        rig.tick("m 5");
        assert_eq!(rig.gauge(r#"trimtab_rule_streak{rule="r",side="add"}"#), Some(streak), "{to}");
    }
}

#[test]
fn capacity_and_cooldown_survive_an_edit_and_what_is_deleted_disappears() {
    let base =
        "rules: {r: {metric: m, add: {above: 1}, target: t}}\ntargets: {t: {min: 1, max: 9, cooldown: {add: 2m}}}";
    let mut rig = Rig::new(base);
    assert_eq!(rig.tick("m 5"), "target t: add 1 → 2");
    rig.reload(&base.replace("{r:", "{renamed:").replace("max: 9", "max: 8, initial: 5"));
    assert_eq!(rig.gauge(r#"trimtab_rule_value{rule="r"}"#), None);
    assert_eq!([rig.tick("m 5"), rig.tick("m 5")], ["", "target t: add 2 → 3"]);
}

#[test]
fn a_window_that_an_edit_widens_is_partial_until_it_is_full() {
    let base = "rules: {r: {metric: m, function: sum, window: 1m, reduce: {below: 99}}}";
    let mut rig = Rig::new(base);
    (0..5).for_each(|_| drop(rig.tick("m 1")));
    rig.reload(&base.replace("1m", "3m"));
    assert_eq!([rig.tick("m 1"), rig.tick("m 1"), rig.tick("m 1")], ["", "", "rule r: reduce 1"]);
}

const SCRAPED: &str = r#"
sources: {nodes: {scrape: ["http://a/", "http://b/"]}}
metrics: {total: {metric: m, aggregate: sum, default: 0}}
rules: {r: {metric: total, add: {above: 50}, reduce: {below: 10}}}"#;

#[test]
fn a_failed_scrape_is_unknown_at_once_and_a_missing_series_has_ended() {
    let mut rig = Rig::new(SCRAPED);
    let mut round = |a, b| {
        rig.scrape("a", a);
        rig.scrape("b", b);
        rig.tick("")
    };
    assert_eq!(round(Some("m 1"), Some("m 20")), "");
    assert_eq!(round(Some("m 1"), None), "", "the sum is partial");
    assert_eq!(round(Some("m 60"), None), "rule r: add 1");
    assert_eq!(round(Some(""), None), "", "the default must not stand in");
    assert_eq!(round(Some("m 1"), Some("")), "rule r: reduce 1");
    assert_eq!(round(Some(""), Some("")), "rule r: reduce 1", "the default stands in");
}

#[test]
fn a_page_that_never_answered_is_not_taken_as_empty() {
    let mut rig = Rig::new(SCRAPED);
    assert_eq!(rig.tick(""), "");
    rig.scrape("a", Some("m 1"));
    rig.scrape("b", None);
    assert_eq!(rig.tick(""), "");
    rig.reload(&SCRAPED.replace(r#", "http://b/""#, ""));
    rig.scrape("a", Some("m 1"));
    assert_eq!(rig.tick(""), "rule r: reduce 1");
}

#[test]
fn a_source_that_stays_down_never_gives_way_to_the_default() {
    let mut rig = Rig::new(SCRAPED);
    rig.scrape("a", Some("m 20"));
    rig.scrape("b", Some(""));
    for _ in 0..180 {
        assert_eq!(rig.tick(""), "");
        rig.scrape("a", None);
    }
}

#[test]
fn a_sample_from_the_future_hides_no_later_one() {
    let mut rig = Rig::new("rules: {r: {metric: m, add: {above: 99}}}");
    rig.tick("m 7 300000\nm 8 9000000000\nm 1");
    assert_eq!(rig.gauge(r#"trimtab_rule_value{rule="r"}"#), Some(1.0));
    assert_eq!(rig.gauge(r#"trimtab_dropped_total{reason="future"}"#), Some(1.0));
}

const OBSERVED: &str = "
rules: {r: {metric: m, add: {above: 50}, reduce: {below: 10}, target: t}}
targets: {t: {min: 1, max: 20, current: n, settle: 3m}}";

#[test]
fn a_direction_waits_for_the_last_change_to_arrive() {
    let mut rig = Rig::new(OBSERVED);
    assert_eq!(rig.tick("m 90"), "", "the capacity is not known yet");
    assert_eq!(rig.tick("m 90\nn 4"), "target t: add 4 → 5");
    assert_eq!([rig.tick("m 90\nn 4"), rig.tick("m 90\nn 4"), rig.tick("m 90\nn 4")], ["", "", "target t: add 5 → 6"]);
    assert_eq!([rig.tick("m 90\nn 5"), rig.tick("m 90\nn 6")], ["", "target t: add 6 → 7"]);
    assert_eq!(rig.tick("m 1\nn 6"), "target t: reduce 7 → 6");
    assert_eq!(rig.tick("m 1\nn NaN"), "");
}

#[test]
fn leaving_shadow_mode_starts_from_the_real_capacity() {
    let base = "rules: {r: {metric: m, add: {above: 1}, target: t}}\ntargets: {t: {min: 1, max: 9, cooldown: {add: 1h}, mode: shadow}}";
    let mut rig = Rig::new(base);
    assert_eq!(rig.tick("m 5"), "target t: add 1 → 2 (shadow)");
    rig.reload(&base.replace("shadow", "active"));
    assert_eq!(rig.tick("m 5"), "target t: add 1 → 2");
}

#[test]
fn series_that_churn_are_freed() {
    let mut rig = Rig::new("rules: {r: {metric: m, max_age: 1m, forget_after: 2m, aggregate: sum, add: {above: 99}}}");
    (0..200).for_each(|pod| drop(rig.tick(&format!("m{{pod=\"{pod}\"}} 1"))));
    assert!(rig.gauge("trimtab_series").unwrap() < 5.0);
}

#[test]
fn a_policy_that_moves_to_another_stream_takes_its_state_and_samples_along() {
    let base = "
rules: {r: {metric: m, function: count, window: 3m, add: {above: 2, frequency: 2}, target: t, stream: a}}
targets: {t: {min: 1, max: 9}}
alerts: {hot: {when: m > 0, stream: a}}";
    let mut rig = Rig::new(base);
    assert_eq!([(); 5].map(|()| rig.tick("m 1")), ["alert hot: fire", "", "", "target t: add 1 → 2", ""]);
    assert_eq!(rig.reload(&base.replace("stream: a", "stream: b")), "");
    assert_eq!(rig.tick("m 1"), "target t: add 2 → 3");
    assert_eq!(rig.reload(&base.replace("hot", "warm")), "alert hot: resolve (deleted)");
}

#[test]
fn a_stream_over_its_budgets_keeps_what_it_has_and_spoils_nothing_else() {
    let policies = r#"
functions: {endless: "loop {}", plain: "values[0] + 1"}
rules:
  endless: {metric: m, function: endless, add: {above: 0}, stream: noisy}
  plain:   {metric: 'm{n="0"}', function: plain, add: {above: 0}, stream: noisy}
  total:   {metric: m, aggregate: sum, reduce: {below: 999}, stream: noisy}
  other:   {metric: k, aggregate: sum, reduce: {below: 999}}"#;
    let mut rig = Rig::running(compile(policies), Budgets { series: 5, script_time: Duration::millis(1) });
    let flood: String = (0..50).map(|n| format!("m{{n=\"{n}\"}} 1\n")).collect();
    assert_eq!(rig.tick(&(flood + "k 1")), r#"rule other: reduce 1; rule plain{n="0"}: add 1"#);
    for (series, value) in [
        (r#"trimtab_rule_value{rule="total"}"#, 5.0),
        (r#"trimtab_rule_partial{rule="total"}"#, 1.0),
        (r#"trimtab_stream_refused_samples_total{stream="noisy"}"#, 45.0),
        (r#"trimtab_stream_script_budget_exhausted_total{stream="noisy"}"#, 1.0),
    ] {
        assert_eq!(rig.gauge(series), Some(value), "{series}");
    }
}

#[test]
fn a_pattern_that_never_completes_holds_only_its_window() {
    let mut rig =
        Rig::new("alerts: {a: {sequence: [{metric: m}, {metric: never}], within: 2m, by: [pod], forget_after: 1m}}");
    (0..200).for_each(|pod| drop(rig.tick(&format!("m{{pod=\"{pod}\"}} 1"))));
    assert!(rig.gauge("trimtab_series").unwrap() < 12.0 && rig.engine.snapshot().alerts[0].signals.len() < 8);
}
