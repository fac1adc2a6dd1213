//! What pools and shares keep while an edit has removed them. Time is simulated.

use std::collections::BTreeMap;

use trimtab::admission::{Desk, Key, PoolSize, Record, TicketState};
use trimtab::metrics::Labels;
use trimtab::node::format::records::desk::encode_key;
use trimtab::time::{Duration, Jump, Time};

use crate::engine::compile;

const WHOLE: &str = "
pools: {db: {slots: {low: 1}, lease: 50s, share: teams}}
shares: {teams: {groups: {a: {min: 50}, b: {min: 50}}, horizon: 720h}}";
const CUT_SHORT: &str = "rules: {r: {metric: m, add: {above: 1}}}";

/// A desk with its clock and its disk.
struct Bench {
    desk: Desk,
    now: Time,
    disk: BTreeMap<Vec<u8>, (Key, Record)>,
}

impl Bench {
    fn new(policies: &str) -> Bench {
        let now = Time::from_seconds(1e9);
        let mut desk = Desk::new(now, compile(policies), true, Vec::new());
        desk.grant_from(now, now);
        Bench { desk, now, disk: BTreeMap::new() }
    }

    /// Group `a` has done 30 of work, and the ranks for that have been announced.
    fn with_work() -> Bench {
        let mut bench = Bench::new(WHOLE);
        bench.request(&["done"]);
        bench.desk.release(bench.now, "db", "done", Some(30.0));
        assert_eq!(bench.pass(Duration::hours(12)).len(), 2, "a grant, and the rank of `b`");
        bench
    }

    fn request(&mut self, jobs: &[&str]) {
        for &job in jobs {
            self.desk.request(self.now, "db", &job.into(), &Labels::new([("group", "a")]).unwrap()).unwrap();
        }
    }

    fn load(&mut self, policies: &str) {
        self.desk.load(self.now, compile(policies));
    }

    /// Gives the decisions that were made since the last call.
    fn pass(&mut self, time: Duration) -> Vec<String> {
        self.now = self.now + time;
        self.desk.tick(self.now);
        let effects = self.desk.take_effects();
        for (key, record) in effects.records {
            match record {
                Some(record) => self.disk.insert(encode_key(&key), (key, record)),
                None => self.disk.remove(&encode_key(&key)),
            };
        }
        effects.decisions.iter().map(|decision| format!("{}: {}", decision.event, decision.reason)).collect()
    }

    fn records(&mut self) -> Vec<(Key, Record)> {
        self.pass(Duration::ZERO);
        self.disk.values().cloned().collect()
    }

    fn restart(&mut self) {
        let records = self.records();
        self.desk = Desk::new(self.now, self.desk.policies().clone(), true, records);
        self.desk.grant_from(self.now, self.now);
    }

    fn take_over(&mut self) {
        let records = self.records();
        self.desk.replace(self.now, records);
        self.desk.grant_from(self.now, self.now);
    }

    fn jump_to(&mut self, to: Time) {
        self.desk.jump(Jump { from: self.now, to });
        self.now = to;
    }

    fn work(&self) -> f64 {
        self.desk.view(self.now).shares["teams"].iter().map(|group| group.work).sum()
    }

    fn waiting(&self) -> Vec<&str> {
        let tickets = self.desk.tickets("db").into_iter();
        tickets.filter(|ticket| ticket.state == TicketState::Waiting).map(|ticket| &*ticket.job).collect()
    }
}

const UPSETS: [fn(&mut Bench); 5] = [
    |_| {},
    Bench::restart,
    Bench::take_over,
    |bench| bench.jump_to(bench.now + Duration::hours(1000)),
    |bench| bench.jump_to(bench.now - Duration::hours(1000)),
];

#[test]
fn a_removed_share_is_hidden_and_returns_with_its_work_and_ranks() {
    for upset in UPSETS {
        let mut bench = Bench::with_work();
        bench.load(CUT_SHORT);
        upset(&mut bench);
        bench.pass(Duration::hours(6 * 24));
        assert!(bench.desk.view(bench.now).shares.is_empty());
        bench.restart();
        bench.load(WHOLE);
        assert_eq!(bench.work(), 30.0);
        assert_eq!(bench.pass(Duration::hours(12)), [""; 0], "no rank is announced again");
    }
}

#[test]
fn a_removed_share_is_forgotten_a_week_after_its_newest_work() {
    for upset in UPSETS {
        let mut bench = Bench::with_work();
        bench.load(CUT_SHORT);
        upset(&mut bench);
        bench.pass(Duration::hours(7 * 24));
        assert!(bench.records().is_empty());
        bench.load(WHOLE);
        assert_eq!(bench.work(), 0.0);
    }
}

#[test]
fn old_work_outlasts_a_removal_or_a_shorter_horizon_for_a_minute() {
    for edited in [CUT_SHORT, &WHOLE.replace(", horizon: 720h", "")] {
        for (seconds, work) in [(59, 30.0), (120, 0.0)] {
            let mut bench = Bench::with_work();
            bench.pass(Duration::hours(10 * 24));
            bench.load(edited);
            assert!(edited == CUT_SHORT || bench.work() == 0.0);
            bench.restart();
            bench.pass(Duration::seconds(seconds));
            bench.load(WHOLE);
            assert_eq!(bench.work(), work, "after {seconds}s of {edited}");
        }
    }
}

/// A pool whose job `1` runs and whose jobs `2` and `3` wait, 59 seconds after it was removed.
fn nearly_a_minute_after_removal(upset: fn(&mut Bench)) -> Bench {
    let mut bench = Bench::new(WHOLE);
    bench.request(&["1", "2", "3"]);
    bench.load(CUT_SHORT);
    upset(&mut bench);
    bench.pass(Duration::seconds(30));
    for job in ["1", "2", "3"] {
        assert!(bench.desk.renew(bench.now, "db", job));
    }
    // Another edit does not start the minute anew.
    bench.load(CUT_SHORT);
    assert_eq!(bench.pass(Duration::seconds(29)), [""; 0]);
    bench
}

#[test]
fn jobs_keep_their_place_in_a_pool_that_is_back_within_a_minute() {
    for upset in UPSETS {
        let mut bench = nearly_a_minute_after_removal(upset);
        bench.desk.release(bench.now, "db", "1", None);
        assert_eq!(bench.waiting(), ["2", "3"]);
        bench.load(WHOLE);
        bench.pass(Duration::seconds(10));
        assert_eq!((bench.waiting(), bench.desk.ticket_count()), (vec!["3"], 2));
    }
}

#[test]
fn waiting_jobs_are_rejected_a_minute_after_their_pool_was_removed() {
    for upset in UPSETS {
        let mut bench = nearly_a_minute_after_removal(upset);
        assert_eq!(bench.desk.next_tick(), bench.now + Duration::seconds(1));
        assert_eq!(bench.pass(Duration::seconds(1)), ["reject: the pool was removed"; 2]);
        assert!(bench.desk.release(bench.now, "db", "1", None));
        assert!(bench.records().is_empty());
    }
}

#[test]
fn a_pool_returns_with_the_size_that_its_target_gave_it() {
    let policies = WHOLE.replace("low: 1", "low: 5");
    let mut bench = Bench::new(&policies);
    let size = PoolSize { pool: "db".into(), partition: Labels::default(), stated: 5, low: 1 };
    bench.desk.set_sizes(bench.now, [size].iter());
    bench.request(&["1", "2"]);
    bench.load(CUT_SHORT);
    bench.desk.set_sizes(bench.now, [].iter());
    bench.load(&policies);
    assert_eq!(bench.waiting(), ["2"]);
}
