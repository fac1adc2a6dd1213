//! What the history costs, and what is left of it where it does not fit.

use std::collections::BTreeMap;

use super::{PLENTY, POLICY, Run, at, covers, queue};
use crate::host::store::{DecisionQuery, ReadError};
use crate::metrics::Labels;
use crate::policy::Kind;
use crate::time::{Duration, Time};
use crate::views;

const EVERY_KIND: &str = "
rules:
  load: {metric: jobs, function: average, window: 10s, every: 1s, add: {above: 50, frequency: 3}}
  vote: {metric: jobs, every: 1s, add: {above: 'jobs / 2 + 40'}, reduce: {below: 5, frequency: 2}, target: web}
  need: {metric: jobs, every: 1s, track: {each: 10}, target: pods}
targets: {web: {min: 1, max: 9, initial: 1, by: [queue]}, pods: {min: 1, max: 99, initial: 2, by: [queue]}}
watchdogs: {dog: {depth: jobs, processed: jobs, capacity: 100, every: 1s}}
alerts: {hot: {when: jobs > 10, every: 1s}, quiet: {absent: jobs, within: 5s, every: 1s}}";
const NAMES: [&str; 8] = ["load", "vote", "need", "web", "pods", "dog", "hot", "quiet"];

impl Run {
    /// The time of the tick that is shown, and the caveats.
    fn shown(&self, name: &str, time: Time) -> (Time, Vec<String>) {
        let moment = self.history.moment(time, name, &self.policies).unwrap();
        let policy = views::resolve(&moment.snapshot.policies, name).unwrap();
        (moment.snapshot.ticked(policy).unwrap(), moment.caveats)
    }

    fn decisions(&self, query: DecisionQuery) -> Vec<crate::decision::Decision> {
        self.history.decisions(&DecisionQuery { limit: usize::MAX, ..query }).unwrap().0
    }

    fn bytes(&self) -> i64 {
        let of = |table| self.number(&format!("SELECT coalesce(sum(octet_length(data) + 100), 0) FROM {table}"));
        of("frames") + of("rollups") + of("decisions")
    }
}

fn queues(count: usize) -> Vec<Labels> {
    (0..count).map(queue).collect()
}

#[test]
#[cfg(target_os = "linux")]
fn an_idle_host_writes_next_to_nothing() {
    let written = || -> u64 {
        let counts = std::fs::read_to_string("/proc/thread-self/io").unwrap();
        counts.lines().find_map(|line| line.strip_prefix("wchar: ")).unwrap().parse().unwrap()
    };
    let directory = tempfile::tempdir().unwrap();
    let mut run = Run::start(directory.path(), EVERY_KIND, at(0), PLENTY);
    run.write_every = 1;
    for (state, queues, settling) in [("steady values", queues(50), 30), ("no data", Vec::new(), 310)] {
        let mut pass = |seconds| (0..seconds).for_each(|_| run.tick(&queues, |number| 11.0 + number as f64 / 13.0));
        pass(settling);
        let before = written();
        pass(320);
        let each = (written() - before) / 320;
        assert!(each < 4_096, "with {state}, a tick writes {each} bytes, more than a page");
    }
}

#[test]
fn each_recent_tick_is_explained_as_it_was_then() {
    let (directory, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let mut run = Run::start(directory.path(), &EVERY_KIND.replace("every", "forget_after: 12s, every"), at(0), PLENTY);
    let explain = |snapshot: &_, policies, name| {
        views::explain(snapshot, views::resolve(policies, name).unwrap(), &Labels::default()).to_string()
    };
    let (mut present, mut values, mut said, policies) = (Vec::new(), [0.0; 8], Vec::new(), run.policies.clone());
    for second in 1..=150 {
        if second % 50 < 20 {
            present = (0..8).filter(|_| random.u8(..8) > 0).map(queue).collect();
            values[random.usize(..8)] = if random.bool() { random.f64() * 120.0 } else { random.u8(..120).into() };
        }
        run.tick(&present, |number| values[number]);
        said.push(NAMES.map(|name| explain(run.workers[0].stream().snapshot(), &policies, name)));
    }
    run.store_all();
    assert!(run.number("SELECT count(*) FROM frames WHERE base IS NOT NULL") > 100);
    for (second, said) in (1..).zip(said) {
        let (name, said) = (NAMES[second as usize % 8], &said[second as usize % 8]);
        let moment = run.history.moment(at(second), name, &run.policies).unwrap();
        assert_eq!((&explain(&moment.snapshot, &policies, name), moment.caveats), (said, Vec::new()));
    }
}

#[test]
fn a_streak_is_stored_on_each_tick_although_nothing_else_changes() {
    let directory = tempfile::tempdir().unwrap();
    let policy = POLICY.replace("above: 1e9", "above: 1, frequency: 99");
    let mut run = Run::start(directory.path(), &policy, at(0), PLENTY);
    run.write_every = 1;
    (0..20).for_each(|_| run.tick(&queues(1), |_| 5.0));
    drop(run);
    let run = Run::start(directory.path(), &policy, at(21), PLENTY);
    assert_eq!(run.workers[0].stream().snapshot().rules[0].instances.get(&queue(0)).unwrap().sides[0].streak, 20);
}

/// With a 500th of 10,000 rules and a 12th of their ticks, in as small a part of the default room.
#[test]
fn rules_that_change_on_every_tick_reach_back_a_week_with_their_spikes() {
    const TICKS: u32 = 7 * 24 * 60;
    let size = (512 << 20) / 500 / 12;
    let rule = |n| format!("  r{n}: {{metric: 'jobs{{queue=\"q{n}\"}}', every: 1m, add: {{above: 1e9}}}}\n");
    let policy = format!("rules:\n{}", (0..20).map(rule).collect::<String>()).replace("r0:", "load:");
    let (directory, queues, mut random) = (tempfile::tempdir().unwrap(), queues(20), fastrand::Rng::with_seed(1));
    let mut run = Run::start(directory.path(), &policy, at(0), size);
    (run.every, run.write_every) = (Duration::minutes(1), 16);
    let spikes = [100, TICKS / 2, TICKS - 1_000, TICKS - 100];
    for tick in 1..=TICKS {
        let noise = random.f64();
        run.tick(&queues, |number| if spikes.contains(&tick) { tick.into() } else { (noise * number as f64).sin() });
    }
    let rows = run.plot(at(0), &queues[0]);
    assert!(spikes.iter().all(|&spike| rows.iter().any(|row| row.1 == f64::from(spike))), "{rows:?}");
    assert!(run.bytes() < size as i64 * 5 / 4);

    assert_eq!(run.shown("r7", run.now()), (run.now(), Vec::new()));
    for hours in (12..168).step_by(12) {
        let asked = run.now() - Duration::hours(hours);
        let (shown, caveats) = run.shown("r7", asked);
        assert!(asked - shown <= Duration::hours(hours / 2), "{hours} hours ago: {shown}");
        let says = format!("This is the tick of {shown}, the last that is kept from before {asked}: to save room");
        assert!(shown == asked || caveats[0].starts_with(&says), "{caveats:?}");
    }
    let reach = run.history.reach();
    assert!(reach[0].ticks_since <= Some(at(60)) && reach[0].thinned_until > Some(at(6 * 86_400)), "{reach:?}");
    drop(run);
    assert_eq!(Run::start(directory.path(), &policy, at(TICKS * 60), size).history.reach(), reach);
}

#[test]
fn a_wide_stream_gives_way_before_a_narrow_one() {
    let policy = "
rules:
  wide: {metric: jobs, every: 1s, add: {above: 0}}
  load: {metric: 'jobs{queue=\"q0\"}', every: 1s, add: {above: 0, frequency: 10}, stream: narrow}";
    let (directory, queues, mut random) = (tempfile::tempdir().unwrap(), queues(100), fastrand::Rng::with_seed(1));
    let mut run = Run::start(directory.path(), policy, at(0), 200_000);
    for _ in 0..200 {
        let noise = random.f64();
        run.tick(&queues, |number| 2.0 + (noise * number as f64).sin());
    }
    run.store_all();
    let of = |name: &str| run.decisions(DecisionQuery { name: Some(name.into()), ..DecisionQuery::default() });
    assert!(of("load").len() == 20 && of("wide")[0].time > at(150));
    assert_eq!(run.shown("load", at(3)), (at(3), Vec::new()));
    assert!(run.shown("wide", at(30)).1[0].contains("thinned out"));
    let thinned: BTreeMap<_, _> = run.history.reach().into_iter().map(|own| (own.stream, own.thinned_until)).collect();
    assert!(thinned[&Some("narrow".into())].is_none() && thinned.values().any(Option::is_some));

    let error = run.history.moment(at(0) - Duration::hours(1), "load", &run.policies).err().unwrap();
    assert!(matches!(error, ReadError::TooEarly { .. }));
    assert!(error.to_string().ends_with(&format!("the history begins at {} for stream narrow", at(0))), "{error}");
}

#[test]
fn a_flood_of_requests_spares_a_rare_decision_and_its_tick() {
    let policy = "
rules: {load: {metric: jobs, every: 1s, add: {above: 0}}}
alerts: {hot: {when: 'jobs > 10', every: 1s}}";
    let (directory, queues, mut random) = (tempfile::tempdir().unwrap(), queues(50), fastrand::Rng::with_seed(1));
    let mut run = Run::start(directory.path(), policy, at(0), 200_000);
    for second in 1..=400 {
        let noise = random.f64();
        run.tick(
            &queues,
            |number| if (second, number) == (25, 0) { 11.0 } else { 2.0 + (noise * number as f64).sin() },
        );
    }
    run.store_all();
    let of = |kind| run.decisions(DecisionQuery { kind: Some(kind), ..DecisionQuery::default() });
    assert!(of(Kind::Rule)[0].time > at(300));
    assert_eq!(of(Kind::Alert).iter().map(|decision| decision.time).collect::<Vec<_>>(), [at(25), at(26)]);
    assert_eq!(run.shown("hot", at(25)), (at(25), Vec::new()));
    assert!((100..110).any(|second| run.shown("hot", at(second)).0 < at(second)));
}

#[test]
fn downtime_is_not_passed_off_as_a_tick() {
    let directory = tempfile::tempdir().unwrap();
    let mut run = Run::start(directory.path(), POLICY, at(0), PLENTY);
    run.count(1..=5);
    drop(run);
    let (shown, caveats) = Run::start(directory.path(), POLICY, at(60), PLENTY).shown("load", at(30));
    assert!(shown == at(5) && caveats[0].contains("the host was down"), "{caveats:?}");
}

#[test]
fn requests_are_found_and_paged_within_their_batches() {
    let rule = |name| format!("  {name}: {{metric: jobs, every: 1s, add: {{above: 0}}}}\n");
    let policy =
        format!("alerts: {{hot: {{when: jobs > 0, every: 1s}}}}\nrules:\n{}", ["a", "ab", "b"].map(rule).concat());
    let (directory, queues) = (tempfile::tempdir().unwrap(), queues(130));
    let mut run = Run::start(directory.path(), &policy, at(0), PLENTY);
    (0..3).for_each(|_| run.tick(&queues, |number| 1.0 + number as f64));
    run.store_all();
    let all = run.decisions(DecisionQuery::default());
    assert!(all.len() >= 130 * 7 && run.number("SELECT count(*) FROM decisions WHERE kind = 'rule'") <= 6);
    for (name, newest_first) in [None, Some("a"), Some("ab")].into_iter().flat_map(|own| [(own, false), (own, true)]) {
        let mut query = DecisionQuery { name: name.map(Into::into), newest_first, limit: 97, ..Default::default() };
        let mut paged = Vec::new();
        loop {
            let (page, next) = run.history.decisions(&query).unwrap();
            paged.extend(page);
            let Some(next) = next else { break };
            query.after = Some(next);
        }
        if newest_first {
            paged.reverse();
        }
        assert!(paged.iter().eq(all.iter().filter(|own| name.is_none_or(|name| *own.name == *name))), "{name:?}");
    }
}

#[test]
fn the_texts_of_a_set_go_with_its_last_key() {
    let directory = tempfile::tempdir().unwrap();
    for edit in 0..30 {
        let mut run = Run::start(
            directory.path(),
            &POLICY.replace("1e9", &format!("{}", 1e6 + f64::from(edit))),
            at(edit * 9),
            8_000,
        );
        run.count(1..=9);
        let unused = "SELECT count(*) FROM policies WHERE hash NOT IN (SELECT policies FROM frames)";
        assert!(run.number(unused) <= 1 && run.shown("load", run.now()).0 == run.now());
    }
}

#[test]
fn a_large_set_that_is_edited_often_leaves_room_for_decisions() {
    let (directory, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    for edit in 0..12 {
        let description: String = std::iter::repeat_with(|| random.alphabetic()).take(10_000).collect();
        let policy =
            format!("rules: {{load: {{metric: jobs, every: 1s, add: {{above: 0}}, description: {description}}}}}");
        let mut run = Run::start(directory.path(), &policy, at(edit * 5), 100_000);
        run.count(1..=5);
        run.store_all();
        assert!(run.bytes() + run.number("SELECT sum(octet_length(data)) FROM policies") <= 100_000);
        assert!(edit > 5 || run.shown("load", at(1)) == (at(1), Vec::new()), "all still fits at edit {edit}");
        assert_eq!(run.decisions(DecisionQuery::default())[0].time, at(1));
    }
}

#[test]
fn a_target_that_rests_at_its_min_is_idle() {
    let policy = "
rules: {load: {metric: jobs, every: 1s, reduce: {below: 5}, target: web}}
targets: {web: {min: 1, max: 9, initial: 1}}";
    let directory = tempfile::tempdir().unwrap();
    let mut run = Run::start(directory.path(), policy, at(0), PLENTY);
    run.write_every = 1;
    (0..40).for_each(|_| run.tick(&queues(1), |_| 0.0));
    assert!(run.number("SELECT max(time) FROM frames") < at(10).micros());
}

#[test]
fn a_lane_that_has_ended_keeps_its_last_minutes_in_plots() {
    let directory = tempfile::tempdir().unwrap();
    let mut run = Run::start(directory.path(), POLICY, at(0), 60_000);
    run.count(1..=240);
    drop(run);
    let mut run = Run::start(directory.path(), &POLICY.replace("1s", "2s"), at(240), 60_000);
    run.count(1_001..=9_000);
    assert!(covers(&run.plot(at(0), &queue(0)), 1..=223));
}

#[test]
fn a_decision_keeps_the_tick_of_a_slower_rule_too() {
    let policy = "
rules:
  slow: {metric: jobs, every: 10s, add: {above: 1e9}, target: web}
  fast: {metric: jobs, every: 1s, add: {equals: 25}, target: web}
targets: {web: {min: 1, max: 9, initial: 1}}";
    let directory = tempfile::tempdir().unwrap();
    let mut run = Run::start(directory.path(), policy, at(0), PLENTY);
    run.count(1..=45);
    run.store_all();
    let tier =
        |second| run.number(&format!("SELECT tier FROM frames WHERE every = '10s' AND time = {}", at(second).micros()));
    assert!(tier(20) > tier(40));
}

#[test]
fn one_missing_tick_is_owned_up_to() {
    let directory = tempfile::tempdir().unwrap();
    let mut run = Run::start(directory.path(), POLICY, at(0), PLENTY);
    run.count(1..=5);
    drop(run);
    let mut run = Run::start(directory.path(), POLICY, at(7), PLENTY);
    run.count(1..=5);
    let (shown, caveats) = run.shown("load", at(6));
    assert!(shown == at(5) && caveats[0].contains("the host was down"), "{caveats:?}");
}
