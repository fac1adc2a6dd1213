//! Ticks go through a node into a database in simulated time, and plots are read back from it.

mod faults;
mod room;

use std::path::Path;
use std::sync::Arc;

use super::{History, Stretch, Writer, open};
use crate::diagnostic::{Report, SourceFile};
use crate::engine::Budgets;
use crate::metrics::{Labels, Observation, Sample};
use crate::node::{Action, ClockReading, Command, Intake, Loaded, Node, Settings, Worker};
use crate::policy::{Kind, PolicySet};
use crate::time::{Duration, Time};

const POLICY: &str = "rules: {load: {metric: jobs, every: 1s, add: {above: 1e9}}}";
const PLENTY: u64 = 1 << 30;

/// A host. Dropping it is a crash.
struct Run {
    node: Node,
    workers: Vec<Worker>,
    writer: Writer,
    history: History,
    policies: Arc<PolicySet>,
    start: Time,
    uptime: Duration,
    /// The time between ticks, and how many of them a write takes.
    every: Duration,
    write_every: u64,
}

fn at(second: u32) -> Time {
    Time::from_seconds(1_767_571_200.0 + f64::from(second))
}

fn queue(number: usize) -> Labels {
    Labels::new([("queue", &*format!("q{number}"))]).unwrap()
}

impl Run {
    fn start(directory: &Path, policy: &str, start: Time, history_size: u64) -> Run {
        let files = [SourceFile::new("p.yaml", policy)];
        let policies = Arc::new(PolicySet::compile(&files, &[], Report::default()).unwrap());
        let (recovered, history, writer) = open(directory, start, &policies, None, history_size).unwrap();
        writer.connection.execute_batch("PRAGMA synchronous = OFF").unwrap();
        let settings = Settings { budgets: Budgets::default(), history_age: Duration::hours(720), candidacy: None };
        let (loaded, uptime) = (Loaded::new(policies.clone()), Duration::ZERO);
        let mut node = Node::start(ClockReading { wall: start, uptime }, settings, loaded.clone(), recovered);
        let Some(Action::Load(load)) = node.take_actions().into_iter().next() else { panic!("it does not load") };
        let mut workers = Vec::new();
        for stream in &loaded.routes.streams {
            let (worker, commit) = Worker::start(uptime, stream.clone(), &load);
            node.commit(commit);
            workers.push(worker);
        }
        Run { node, workers, writer, history, policies, start, uptime, every: Duration::seconds(1), write_every: 4 }
    }

    fn now(&self) -> Time {
        self.start + self.uptime
    }

    /// Lets the time to the next tick pass, with a value for each queue.
    fn tick(&mut self, queues: &[Labels], value: impl Fn(usize) -> f64) {
        self.uptime = self.uptime + self.every;
        let (time, uptime) = (self.now(), self.uptime);
        self.node.advance(ClockReading { wall: time, uptime });
        let sample = |(number, labels): (usize, &Labels)| Sample {
            metric: "jobs".into(),
            labels: labels.clone(),
            time,
            value: Observation::Number(value(number)),
        };
        for worker in &mut self.workers {
            worker.handle(uptime, Command::Take(Intake::Samples(queues.iter().enumerate().map(sample).collect())));
            if let Some(commit) = worker.tick(uptime) {
                self.node.commit(commit);
            }
        }
        if (uptime.count(self.every) - 1).is_multiple_of(self.write_every) {
            self.store();
        }
    }

    fn store_all(&mut self) {
        self.node.store_all_ticks();
        self.store();
    }

    fn store(&mut self) {
        if let Some(transaction) = self.node.next_transaction() {
            self.writer.write(&transaction).unwrap();
            self.node.written(transaction, Ok(()));
        }
        while self.writer.has_rollups() {
            self.writer.roll_up();
        }
    }

    /// What a plot of the time since `from` reads: the lowest and highest value of a queue in each row.
    fn plot(&mut self, from: Time, labels: &Labels) -> Vec<(f64, f64)> {
        self.store_all();
        let policy = self.policies.find(Kind::Rule, "load").unwrap();
        let mut rows = Vec::new();
        for lane in self.history.lanes_of(policy).unwrap() {
            let visit = |stretch: Stretch| match stretch {
                Stretch::Tick { states, .. } => {
                    let instance = states.rules["load"].instances.get(labels);
                    rows.extend(instance.and_then(|own| own.number()).map(|own| (own, own)));
                }
                Stretch::Rollup(rollup) => {
                    let own = rollup.of(policy).and_then(|(_, mut all)| all.find(|(own, _)| *own == labels));
                    rows.extend(own.and_then(|(_, column)| column.lines[0]));
                }
            };
            self.history.trace(&lane, (from, self.now()), &[policy], visit).unwrap();
        }
        rows
    }

    /// Lets the seconds pass, with each as the value of the first queue.
    fn count(&mut self, seconds: std::ops::RangeInclusive<u32>) {
        for second in seconds {
            self.tick(&[queue(0)], |_| second.into());
        }
    }

    fn execute(&self, sql: &str) {
        self.writer.connection.execute_batch(sql).unwrap();
    }

    fn number(&self, query: &str) -> i64 {
        self.history.connection().query_row(query, [], |row| row.get(0)).unwrap()
    }
}

/// Whether each of these values lies within some row.
fn covers(rows: &[(f64, f64)], mut values: impl Iterator<Item = u32>) -> bool {
    values.all(|value| rows.iter().any(|&(low, high)| (low..=high).contains(&value.into())))
}

#[test]
fn every_tick_is_in_a_plot_of_any_span_over_crashes_and_edits() {
    let (directory, queues) = (tempfile::tempdir().unwrap(), [queue(0), queue(1)]);
    let moved = POLICY.replace("every", "stream: other, every");
    let mut ticked = Vec::new();
    for (policy, start, end) in
        [(POLICY, 0, 1_003), (POLICY, 1_004, 1_010), (&*moved, 1_011, 1_100), (POLICY, 1_500, 17_003)]
    {
        let mut run = Run::start(directory.path(), policy, at(start), PLENTY);
        for second in start + 1..=end {
            run.tick(&queues, |number| if number == 1 { second.into() } else { 1e6 });
            ticked.push(second);
        }
        for span in [60, 900, 3_600, 17_003] {
            let from = end.saturating_sub(span);
            let rows = run.plot(at(from), &queues[1]);
            assert!(covers(&rows, ticked.iter().copied().filter(|&second| second > from)), "{span} s up to {end}");
            assert!((50..1_200).contains(&rows.len()), "{} rows for {span} s up to {end}", rows.len());
        }
    }
}

#[test]
fn ticks_without_rollups_are_still_drawn() {
    let (directory, queues) = (tempfile::tempdir().unwrap(), [queue(0)]);
    let mut run = Run::start(directory.path(), POLICY, at(0), PLENTY);
    for second in 1..=1_900 {
        run.tick(&queues, |_| second.into());
    }
    drop(run);
    let database = rusqlite::Connection::open(directory.path().join(super::file::DATABASE)).unwrap();
    database.execute_batch("DELETE FROM rollups; DELETE FROM lanes").unwrap();
    drop(database);

    let mut run = Run::start(directory.path(), POLICY, at(1_900), PLENTY);
    for second in 1_901..=2_000 {
        run.tick(&queues, |_| second.into());
    }
    let rows = run.plot(at(0), &queues[0]);
    assert!(rows[0].0 < 10.0 && (200..400).contains(&rows.len()), "{rows:?}");
    assert!(covers(&rows, 1_901..=2_000));
}

#[test]
fn fine_rollups_make_room_and_coarse_ones_stand_in_for_them() {
    let directory = tempfile::tempdir().unwrap();
    let mut run = Run::start(directory.path(), POLICY, at(0), 60_000);
    run.count(1..=2_000);
    assert!(run.number("SELECT min(time) FROM rollups WHERE level = 0") >= at(1_000).micros());
    for from in [0, 1_000, 1_900] {
        assert!(covers(&run.plot(at(from), &queue(0)), from + 1..=2_000), "from {from}");
    }
}

#[test]
fn an_idle_stretch_is_one_rollup_and_what_follows_it_is_merged_as_ever() {
    let directory = tempfile::tempdir().unwrap();
    let mut run = Run::start(directory.path(), POLICY, at(0), PLENTY);
    run.count(1..=20);
    (21..=500).for_each(|_| run.tick(&[queue(0)], |_| 7.0));
    assert!(run.plot(at(0), &queue(0)).len() < 25);
    run.count(501..=1_100);
    assert!(run.number(&format!("SELECT count(*) FROM rollups WHERE level = 0 AND time <= {}", at(500).micros())) <= 4);
    run.execute("DELETE FROM rollups WHERE level < 2");
    run.execute(&format!("DELETE FROM frames WHERE time < {}", at(1_000).micros()));
    run.execute("DELETE FROM rollups WHERE level > 2");
    assert!(covers(&run.plot(at(0), &queue(0)), (1..=20).chain(501..=767)));
}

#[test]
fn an_earlier_set_is_compiled_once_for_all_pages() {
    let directory = tempfile::tempdir().unwrap();
    let mut run = Run::start(directory.path(), POLICY, at(0), PLENTY);
    run.count(1..=1);
    let named = || run.history.policies_named(&run.policies.fingerprint().to_string(), at(1)).unwrap();
    assert!(Arc::ptr_eq(&named(), &named()));
}

#[test]
fn a_migrated_database_has_the_tables_of_a_new_one() {
    let [new, old] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let format_1 = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/state/1/state.db");
    std::fs::copy(format_1, old.path().join(super::file::DATABASE)).unwrap();
    let [new, migrated] = [new, old].map(|directory| {
        let run = Run::start(directory.path(), POLICY, at(0), PLENTY);
        let columns = "SELECT group_concat(entry.name || ' ' || coalesce(field.name || ' ' || field.type, entry.sql), ', ' \
                       ORDER BY entry.name, field.cid) FROM sqlite_schema entry LEFT JOIN pragma_table_info(entry.name) field";
        run.writer.connection.query_row(columns, [], |row| row.get::<_, String>(0)).unwrap()
    });
    assert_eq!(migrated, new);
    assert!(new.contains("rollups format INTEGER"), "{new}");
}

#[test]
fn every_connection_that_writes_asks_for_a_full_sync() {
    use super::file::{self, Durability};
    let directory = tempfile::tempdir().unwrap();
    let _opened = file::open(directory.path()).unwrap();
    for durability in [Durability::Full, Durability::Normal] {
        let connection = file::open_for_writing(directory.path(), durability).unwrap();
        for pragma in ["fullfsync", "checkpoint_fullfsync"] {
            assert!(connection.pragma_query_value(None, pragma, |row| row.get::<_, bool>(0)).unwrap(), "{pragma}");
        }
    }
}
