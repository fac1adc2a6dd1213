//! Damage, downtime, wrong clocks and slow disks.

use super::{PLENTY, POLICY, Run, at, covers, queue};
use crate::host::store::ReadError;
use crate::host::store::rollups::{Stored, between};
use crate::html::Figure;
use crate::metrics::Labels;
use crate::policy::Kind;
use crate::time::{Duration, Time};
use crate::views::Rollup;

fn rollups(run: &Run, level: u8) -> Vec<Rollup> {
    let (database, common) = (run.history.connection(), &run.policies.rules[0].common);
    let rows = between(&database, &(common.stream.clone(), common.every), level, Time::MIN, Time::MAX).unwrap();
    rows.into_iter().map(|seq| Stored::read(&database, seq).unwrap().unwrap().decode(|_, _| true).unwrap()).collect()
}

/// The plots that one roll-up gives.
fn drawn(run: &Run, rollup: &Rollup, first: &[Labels]) -> String {
    let policy = run.policies.find(Kind::Rule, "load").unwrap();
    let figure = Figure::new(&run.policies, policy, (rollup.first, rollup.last), first.len());
    let mut figure = figure.focus(&Labels::default(), first.iter().cloned());
    figure.note_rollup(rollup, policy.common.every, policy);
    figure.render(rollup.last, |_| maud::html! {}).into_string()
}

const UNKNOWN: &str = r#"<path class="gap""#;

#[test]
fn no_fault_in_the_tables_of_plots_fails_a_write_or_a_start() {
    for damage in [
        "UPDATE rollups SET time = 'noon' WHERE seq = 1",
        "UPDATE rollups SET time = time + 0.5, first = x'00', data = 7",
        "UPDATE frames SET time = 'noon' WHERE seq = 1",
        "DROP TABLE rollups; DROP TABLE lanes",
    ] {
        let directory = tempfile::tempdir().unwrap();
        let mut run = Run::start(directory.path(), POLICY, at(0), PLENTY);
        run.count(1..=100);
        run.execute(damage);
        run.count(101..=200);
        drop(run);
        let mut run = Run::start(directory.path(), POLICY, at(200), PLENTY);
        run.count(201..=301);
        assert_eq!(run.number("SELECT time FROM frames ORDER BY seq DESC"), at(301).micros(), "{damage}");
    }
}

#[test]
fn labels_that_churn_do_not_make_rollups_grow_and_their_spike_is_still_drawn() {
    let directory = tempfile::tempdir().unwrap();
    let policy = POLICY.replace("every", "forget_after: 2s, every");
    let policy = format!("metrics: {{fresh: {{metric: jobs, max_age: 1s}}}}\n{}", policy.replace("jobs", "fresh"));
    let mut run = Run::start(directory.path(), &policy, at(0), PLENTY);
    for second in 1..=400 {
        let queues: Vec<_> = (0..10).map(|number| queue(10 * second + number)).collect();
        run.tick(&queues, |_| if second == 200 { 7_000.0 } else { 1.0 });
    }
    let largest = |level| run.number(&format!("SELECT max(octet_length(data)) FROM rollups WHERE level = {level}"));
    assert!(largest(2) < 2 * largest(0), "{} against {}", largest(2), largest(0));
    let plots = drawn(&run, &rollups(&run, 2)[0], &[queue(2_000)]);
    let (own, others) = plots.split_once("All other instances").unwrap();
    assert!(own.contains(UNKNOWN) && others.contains("The highest was 7000<"), "{plots}");
}

#[test]
fn downtime_and_damage_within_a_rollup_are_drawn_as_unknown() {
    let damage = format!("UPDATE rollups SET data = x'00' WHERE time = {}", at(95).micros());
    for (down, damage, has_gap) in [(0, "", false), (3, "", true), (20, "", true), (0, &*damage, true)] {
        let directory = tempfile::tempdir().unwrap();
        let mut run = Run::start(directory.path(), POLICY, at(0), PLENTY);
        run.count(1..=101);
        run.execute(damage);
        run.uptime = run.uptime + Duration::seconds(down);
        run.count(102..=301);
        let gaps: Vec<_> = rollups(&run, 1)[1..3].iter().map(|own| drawn(&run, own, &[]).contains(UNKNOWN)).collect();
        assert_eq!(gaps, [has_gap, false], "down for {down} s; {damage}");
    }
}

#[test]
fn a_crash_at_any_point_leaves_each_tick_in_one_rollup_of_each_level() {
    for end in [65, 77, 81, 85, 337] {
        let directory = tempfile::tempdir().unwrap();
        let mut run = Run::start(directory.path(), POLICY, at(0), PLENTY);
        run.count(1..=end);
        // As if it had come just before the last row was written.
        run.execute("DELETE FROM rollups WHERE seq = (SELECT max(seq) FROM rollups)");
        drop(run);
        let mut run = Run::start(directory.path(), POLICY, at(end), PLENTY);
        run.count(end + 1..=661);
        for (level, width, count) in [(1, 64, 10), (2, 256, 2)] {
            let ends: Vec<_> = rollups(&run, level).iter().map(|rollup| rollup.last).collect();
            assert_eq!(ends, (1..=count).map(|number| at(number * width - 1)).collect::<Vec<_>>(), "crash at {end}");
        }
    }
}

#[test]
fn a_damaged_frame_costs_no_more_than_the_rest_of_its_chain() {
    for damage in ["data = x'00'", "policies = x'ff'", "time = time + 0.5", "time = 'noon'", "format = 'none'"] {
        let directory = tempfile::tempdir().unwrap();
        let mut run = Run::start(directory.path(), POLICY, at(0), PLENTY);
        run.count(1..=9);
        run.execute(&format!("UPDATE frames SET {damage} WHERE seq IN (1, 5)"));
        run.execute("INSERT INTO lanes VALUES ('rule', 'load', x'ff', x'ff', '')");
        assert!(run.history.frames_begin().unwrap().is_some(), "{damage}");
        let rows = run.plot(at(0), &queue(0));
        assert!(covers(&rows, 1..=3) && rows.len() < 9, "{damage}: {rows:?}");
        run.count(10..=301);
        assert!(run.history.moment(at(300), "load", &run.policies).is_ok(), "{damage}");
    }
}

#[test]
fn a_frame_from_the_future_costs_no_rollup() {
    let directory = tempfile::tempdir().unwrap();
    let mut run = Run::start(directory.path(), POLICY, at(0), PLENTY);
    run.count(1..=9);
    run.execute(&format!("UPDATE frames SET time = {} WHERE seq = 1", (Time::MAX - Duration::hours(1)).micros()));
    run.count(10..=101);
    assert_eq!(run.number("SELECT count(*) FROM rollups WHERE level = 0"), 6);
    assert!(run.history.frames_begin().unwrap() <= Some(at(2)));
}

#[test]
fn a_slow_disk_loses_frames_but_not_their_rollups() {
    let directory = tempfile::tempdir().unwrap();
    let mut run = Run::start(directory.path(), POLICY, at(0), PLENTY);
    run.write_every = 240;
    let (queues, noise): (Vec<_>, _) = ((0..30).map(queue).collect(), |second: u32, number| {
        f64::from(second) + (f64::from(second) * number as f64).sin()
    });
    (1..=481).for_each(|second| run.tick(&queues, |number| noise(second, number)));
    let values = |rollup: &Rollup| rollup.columns.iter().next().unwrap().lines[0].unwrap();
    assert!(run.number("SELECT count(*) FROM frames") < 400);
    assert!(covers(&rollups(&run, 0).iter().map(values).collect::<Vec<_>>(), 1..=479));
}

#[test]
fn a_whole_second_finds_a_tick_within_it_only_if_none_is_earlier() {
    let directory = tempfile::tempdir().unwrap();
    let mut run = Run::start(directory.path(), POLICY, at(0), PLENTY);
    run.count(1..=5);
    run.execute(&format!("DELETE FROM frames WHERE time < {}; UPDATE frames SET time = time + 400000", at(1).micros()));
    let ticked = |time| run.history.moment(time, "load", &run.policies).map(|moment| moment.snapshot.rules[0].ticked);
    assert_eq!([at(1), at(2), at(3)].map(|time| ticked(time).unwrap()), [at(1), at(1), at(2)].map(Some));
    for early in [at(0), at(1) + Duration::millis(1)] {
        assert!(matches!(ticked(early), Err(ReadError::TooEarly { .. })));
    }
}

#[test]
fn catching_up_gives_each_lane_its_own_policies() {
    let directory = tempfile::tempdir().unwrap();
    let policy = format!("{POLICY}\nalerts: {{hot: {{when: jobs > 1, every: 2s}}}}");
    for (start, end) in [(0, 41), (41, 101)] {
        let mut run = Run::start(directory.path(), &policy, at(start), PLENTY);
        run.count(start + 1..=end);
        let caught_up = rollups(&run, 0).into_iter().find(|rollup| rollup.first == at(32));
        let names = caught_up.map(|rollup| rollup.layout.policies.into_iter().collect::<Vec<_>>());
        assert_eq!(names, (start > 0).then(|| vec![(Kind::Rule, "load".into())]));
    }
}
