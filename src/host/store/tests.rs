//! Ticks go through a node into a database in simulated time, and plots are read back from it.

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

/// A host with one stream. Dropping it is a crash.
struct Run {
    node: Node,
    worker: Worker,
    writer: Writer,
    history: History,
    policies: Arc<PolicySet>,
    start: Time,
    uptime: Duration,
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
        let (recovered, history, writer) = open(directory, start, &policies, history_size).unwrap();
        writer.connection.execute_batch("PRAGMA synchronous = OFF").unwrap();
        let settings = Settings { budgets: Budgets::default(), history_age: Duration::hours(720), candidacy: None };
        let (loaded, uptime) = (Loaded::new(policies.clone()), Duration::ZERO);
        let mut node = Node::start(ClockReading { wall: start, uptime }, settings, loaded.clone(), recovered);
        let Some(Action::Load(load)) = node.take_actions().into_iter().next() else { panic!("it does not load") };
        let (worker, commit) = Worker::start(uptime, loaded.routes.streams[0].clone(), &load);
        node.commit(commit);
        Run { node, worker, writer, history, policies, start, uptime }
    }

    fn now(&self) -> Time {
        self.start + self.uptime
    }

    /// Lets a second pass, with a value for each queue.
    fn tick(&mut self, queues: &[Labels], value: impl Fn(usize) -> f64) {
        self.uptime = self.uptime + Duration::seconds(1);
        let (time, uptime) = (self.now(), self.uptime);
        self.node.advance(ClockReading { wall: time, uptime });
        let sample = |(number, labels): (usize, &Labels)| Sample {
            metric: "jobs".into(),
            labels: labels.clone(),
            time,
            value: Observation::Number(value(number)),
        };
        self.worker.handle(uptime, Command::Take(Intake::Samples(queues.iter().enumerate().map(sample).collect())));
        if let Some(commit) = self.worker.tick(uptime) {
            self.node.commit(commit);
        }
        if uptime.count(Duration::seconds(1)) % 4 == 1 {
            self.store();
        }
    }

    fn store(&mut self) {
        if let Some(transaction) = self.node.next_transaction() {
            self.writer.write(&transaction).unwrap();
            self.node.written(transaction, Ok(()));
        }
    }

    /// What a plot of the time since `from` reads: the lowest and highest value of a queue in each row.
    fn plot(&mut self, from: Time, labels: &Labels) -> Vec<(f64, f64)> {
        self.store();
        let policy = self.policies.find(Kind::Rule, "load").unwrap();
        let mut rows = Vec::new();
        for lane in self.history.lanes_of(policy).unwrap() {
            let visit = |stretch: Stretch| match stretch {
                Stretch::Tick { states, .. } => {
                    let instance = states.rules["load"].instances.get(labels);
                    rows.extend(instance.and_then(|own| own.value.as_ref().ok()).map(|own| (own.number, own.number)));
                }
                Stretch::Rollup(rollup) => {
                    let columns = rollup.policies.values().filter_map(|extremes| extremes.instances.get(labels));
                    rows.extend(columns.filter_map(|column| column.lines[0]));
                }
            };
            self.history.trace(&lane, (from, self.now()), &[policy], visit).unwrap();
        }
        rows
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
    for second in 1..=1_500 {
        run.tick(&queues, |_| second.into());
    }
    drop(run);
    let database = rusqlite::Connection::open(directory.path().join(super::file::DATABASE)).unwrap();
    database.execute_batch("DROP TABLE rollups; DROP TABLE lanes").unwrap();
    drop(database);

    let mut run = Run::start(directory.path(), POLICY, at(1_500), PLENTY);
    for second in 1_501..=1_600 {
        run.tick(&queues, |_| second.into());
    }
    let rows = run.plot(at(0), &queues[0]);
    assert!(rows[0].0 < 10.0 && (200..300).contains(&rows.len()), "{rows:?}");
    assert!(covers(&rows, 1_501..=1_600));
}

#[test]
fn rollups_count_toward_the_size_of_the_history_and_go_with_their_frames() {
    let (directory, queues) = (tempfile::tempdir().unwrap(), [queue(0)]);
    let mut run = Run::start(directory.path(), POLICY, at(0), 100_000);
    for second in 1..=2_000 {
        run.tick(&queues, |_| second.into());
    }
    let bytes = |table| run.number(&format!("SELECT sum(octet_length(data) + 100) FROM {table}"));
    assert!(bytes("frames") + bytes("rollups") <= 100_000);
    assert!(run.number("SELECT min(time) FROM rollups WHERE level = 0") >= at(1_000).micros());
}
