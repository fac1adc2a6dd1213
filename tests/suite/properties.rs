//! Seeded property tests of the engine.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use trimtab::decision::{Decision, Detail};
use trimtab::engine::{Budgets, Setting};
use trimtab::formats::gauges;
use trimtab::metrics::{Labels, Observation, Sample};
use trimtab::node::Engine;
use trimtab::time::Time;

use crate::engine::compile;

const END: i64 = 1800;
const FORGET_AFTER: i64 = 420;
const SERIES: [(&str, &str); 3] = [("a", "1"), ("a", "2"), ("b", "3")];

/// A sample of `m`. Times are in seconds.
#[derive(Clone, Debug)]
struct Datum {
    series: usize,
    time: i64,
    arrives: i64,
    value: f64,
}

#[derive(Clone, Debug)]
struct Side {
    margin: f64,
    threshold: f64,
    frequency: u32,
}

#[derive(Clone, Debug)]
struct Rule {
    function: &'static str,
    window: i64,
    max_age: i64,
    every: i64,
    aggregate: Option<&'static str>,
    add: Side,
    reduce: Side,
}

fn data() -> impl Strategy<Value = Vec<Datum>> {
    let value = prop_oneof![30 => (0..40).prop_map(f64::from), 1 => Just(f64::NAN), 1 => Just(f64::INFINITY)];
    let delay = prop_oneof![4 => Just(0), 1 => 0..200_i64];
    let datum = (0..SERIES.len(), 0..END / 15, delay, value).prop_map(|(series, slot, delay, value)| Datum {
        series,
        time: slot * 15,
        arrives: slot * 15 + delay,
        value,
    });
    prop::collection::vec(datum, 0..150).prop_map(|mut data| {
        data.sort_by_key(|datum| datum.arrives);
        data
    })
}

fn rule() -> impl Strategy<Value = Rule> {
    let side = |low: i32| {
        (-2..3_i32, low..low + 8, 1..4_u32).prop_map(|(margin, threshold, frequency)| Side {
            margin: margin.into(),
            threshold: threshold.into(),
            frequency,
        })
    };
    let functions = &["last", "average", "sum", "count", "min", "max", "p50", "p90", "increase", "rate"];
    let aggregates = prop::option::of(select(&["sum", "average", "min", "max", "count"]));
    (
        select(functions),
        select(&[30, 120, 300, 600]),
        select(&[45, 120, 300]),
        select(&[30, 60]),
        aggregates,
        side(20),
        side(5),
    )
        .prop_map(|(function, window, max_age, every, aggregate, add, reduce)| Rule {
            function,
            window,
            max_age,
            every,
            aggregate,
            add,
            reduce,
        })
}

impl Rule {
    fn yaml(&self, metric: &str, more: &str) -> String {
        let Rule { function, window, max_age, every, add, reduce, .. } = self;
        let side = |operator, side: &Side| {
            format!("{{margin: {:+}, {operator}: {}, frequency: {}}}", side.margin, side.threshold, side.frequency)
        };
        let aggregate =
            self.aggregate.map(|aggregate| format!("aggregate: {aggregate}, by: [group],")).unwrap_or_default();
        format!(
            "{{metric: {metric}, function: {function}, window: {window}s, max_age: {max_age}s, every: {every}s, {aggregate} \
             forget_after: {FORGET_AFTER}s, add: {}, reduce: {}, {more}}}",
            side("above", add),
            side("below", reduce)
        )
    }
}

/// Runs the engine, and gives its decisions and last page. The policies are loaded anew at each of `reloads`.
fn run(policies: &str, data: &[Datum], reloads: &[i64]) -> (Vec<Decision>, String) {
    let time = |seconds: i64| Time::from_seconds(seconds as f64);
    let mut engine = Engine::new(time(0), compile(policies), Setting::Live, Budgets::default());
    let mut decisions = Vec::new();
    let mut data = data.iter().peekable();
    for second in 0..=END {
        for _ in reloads.iter().filter(|&&reload| reload == second) {
            decisions.extend(engine.reload(time(second), compile(policies)).decisions);
        }
        while let Some(datum) = data.next_if(|datum| datum.arrives == second) {
            let (group, node) = SERIES[datum.series];
            let labels = Labels::new([("group", group), ("node", node)]).unwrap();
            let sample =
                Sample { metric: "m".into(), labels, time: time(datum.time), value: Observation::Number(datum.value) };
            engine.sample(time(second), &sample);
        }
        decisions.extend(engine.tick(time(second)).decisions);
    }
    (decisions, gauges::render(&engine.snapshot()))
}

/// The manual, read literally: each tick starts again from all the data. It knows values, streaks and plain silence.
/// The finer reasons to hold back a reduce are left to the `damage` tests.
mod naive {
    use super::*;

    #[derive(Clone, Copy, PartialEq)]
    enum Reading {
        Known { value: f64, newest: i64, partial: bool },
        Missing,
    }

    fn function(name: &str, points: &[(i64, f64)]) -> Option<f64> {
        let mut values: Vec<f64> = points.iter().map(|point| point.1).collect();
        let (last, count, sum) = (*values.last()?, values.len() as f64, values.iter().sum::<f64>());
        let (mut increase, mut peak) = (0.0, values[0]);
        for pair in values.windows(2) {
            if pair[1] < pair[0] && pair[0] - pair[1] >= pair[0] / 10.0 {
                peak = 0.0;
            }
            increase += (pair[1] - peak).max(0.0);
            peak = peak.max(pair[1]);
        }
        values.sort_by(f64::total_cmp);
        let quantile = |q: f64| {
            let rank = q * (count - 1.0);
            values[rank.floor() as usize] * (1.0 - rank.fract()) + values[rank.ceil() as usize] * rank.fract()
        };
        Some(match name {
            "last" => last,
            "average" => sum / count,
            "sum" => sum,
            "count" => count,
            "min" => quantile(0.0),
            "max" => quantile(1.0),
            "p50" => quantile(0.5),
            "p90" => quantile(0.9),
            _ if count < 2.0 => return None,
            "increase" => increase,
            _ => increase / (points[points.len() - 1].0 - points[0].0) as f64,
        })
    }

    fn series(rule: &Rule, data: &[Datum], series: usize, tick: i64) -> Option<Reading> {
        let arrived = data.iter().filter(|datum| datum.series == series && datum.arrives <= tick);
        let samples: BTreeMap<i64, f64> = arrived.map(|datum| (datum.time, datum.value)).collect();
        let (&newest, last) = samples.last_key_value().filter(|(newest, _)| tick - **newest < FORGET_AFTER)?;
        let window: Vec<_> =
            samples.range(tick - rule.window + 1..).map(|(&t, &v)| (t, v)).filter(|(_, v)| v.is_finite()).collect();
        let partial = rule.function != "last" && tick < rule.window;
        Some(match function(rule.function, &window) {
            _ if tick - newest >= rule.max_age || !last.is_finite() => Reading::Missing,
            Some(value) => Reading::Known { value, newest, partial },
            None => Reading::Missing,
        })
    }

    fn aggregate(name: &str, members: &[Reading]) -> Reading {
        let known = members.iter().filter_map(|member| match *member {
            Reading::Known { value, newest, partial } => Some(((newest, value), partial)),
            _ => None,
        });
        let (points, partials): (Vec<(i64, f64)>, Vec<bool>) = known.unzip();
        let partial = partials.contains(&true) || members.contains(&Reading::Missing);
        match function(name, &points) {
            Some(value) => Reading::Known { value, newest: points.iter().map(|point| point.0).max().unwrap(), partial },
            None => Reading::Missing,
        }
    }

    pub fn decisions(rule: &Rule, data: &[Datum]) -> Vec<String> {
        let mut decisions = Vec::new();
        let mut states = BTreeMap::<String, ([u32; 2], i64)>::new();
        for tick in (0..=END).step_by(rule.every as usize) {
            let mut instances = BTreeMap::<String, Vec<Reading>>::new();
            for (index, (group, node)) in SERIES.iter().enumerate() {
                let node = if rule.aggregate.is_some() { String::new() } else { format!(",node=\"{node}\"") };
                if let Some(reading) = series(rule, data, index, tick) {
                    instances.entry(format!("{{group=\"{group}\"{node}}}")).or_default().push(reading);
                }
            }
            states.retain(|labels, _| instances.contains_key(labels));
            for (labels, members) in instances {
                let (streaks, seen) = states.entry(labels.clone()).or_insert(([0; 2], -1));
                let Reading::Known { value, newest, partial } =
                    rule.aggregate.map_or(members[0], |name| aggregate(name, &members))
                else {
                    *streaks = [0; 2];
                    continue;
                };
                let adds = value + rule.add.margin > rule.add.threshold + 1e-9;
                let reduces = value + rule.reduce.margin < rule.reduce.threshold - 1e-9 && !partial;
                for (streak, (event, met, side)) in
                    streaks.iter_mut().zip([("add", adds, &rule.add), ("reduce", reduces, &rule.reduce)])
                {
                    *streak = if met { *streak + u32::from(newest > *seen) } else { 0 };
                    if *streak >= side.frequency {
                        decisions.push(describe(tick as f64, &labels, event, value));
                        *streak = 0;
                    }
                }
                *seen = newest.max(*seen);
            }
        }
        decisions
    }
}

fn describe(tick: f64, labels: impl std::fmt::Display, event: impl std::fmt::Display, value: f64) -> String {
    // The offset keeps a tie from rounding two ways.
    format!("{tick} {labels} {event} {:.6}", value + 1.234e-8)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7410), cases: 128, failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_engine_agrees_with_a_naive_evaluator(mut rule in rule(), mut data in data()) {
        // With all series there from the start, none replaces another.
        data.splice(0..0, (0..SERIES.len()).map(|series| Datum { series, time: 0, arrives: 0, value: 15.0 }));
        rule.reduce.frequency = 1;
        let (decisions, _) = run(&format!("rules:\n  r: {}", rule.yaml("m", "")), &data, &[]);
        let described = decisions.iter().map(|decision| {
            let Detail::Request { value, .. } = decision.detail else { panic!("{decision}") };
            describe(decision.time.seconds(), &decision.labels, decision.event, value)
        });
        let is_add = |decision: &String| decision.contains(" add ");
        let (adds, reduces): (Vec<_>, Vec<_>) = described.partition(is_add);
        let (expected, allowed): (Vec<_>, Vec<_>) = naive::decisions(&rule, &data).into_iter().partition(is_add);
        prop_assert_eq!(adds, expected);
        prop_assert!(reduces.iter().all(|reduce| allowed.contains(reduce)), "{reduces:?} are not all in {allowed:?}");
    }

    #[test]
    fn a_reload_of_the_same_policies_changes_nothing(
        rules in [rule(), rule(), rule()],
        data in data(),
        reloads in prop::collection::vec(prop_oneof![0..=END, (0..END / 30).prop_map(|tick| tick * 30)], 1..4),
        mode in select(&["active", "shadow"]),
    ) {
        let policies = format!(
            "metrics:\n  total: {{metric: m, aggregate: sum, by: [group], default: 0}}\n  share: {{expr: m / total * 40}}\n\
             rules:\n  alone: {}\n  raw: {}\n  summed: {}\n\
             alerts:\n  join: {{when: share > 25, frequency: 2, stream: other}}\n  silent: {{absent: m, within: 2m}}\n\
             \x20 pattern: {{sequence: [{{metric: m, when: value > 30}}, {{metric: m, when: value < 9}}], within: 90s, by: [node]}}\n\
             watchdogs:\n  dog: {{depth: m, processed: total, capacity: 20, every: 15s, grace: 1m}}\n\
             targets:\n  t: {{by: [group], min: 1, max: 6, mode: {mode}, cooldown: {{add: 90s, reduce: 2m}}, fallback: {{after: 2m, capacity: 4}}}}",
            rules[0].yaml("share", ""), rules[1].yaml("m", "target: t"), rules[2].yaml("total", "target: t"),
        );
        prop_assert_eq!(run(&policies, &data, &reloads), run(&policies, &data, &[]));
    }
}
