//! A disk that the history fills, and one that hangs.

use std::task::Poll;

use rusqlite::{Connection, OpenFlags};
use trimtab::control::{Control, Terms, Verb};
use trimtab::node::Unstored;
use trimtab::policy::Kind;
use trimtab::time::{Duration, Time};

use crate::memory::MemoryHost;
use crate::support::{Folder, Host, Server, until};

const DATABASE: &str = ".trimtab/state.db";
const LIMIT: u64 = 1 << 20;

/// Policies whose every tick adds some kilobytes to the history, once they have had `wide_samples`.
fn wide_policies(hook: &Server) -> Folder {
    let policy = format!(
        "rules: {{wide: {{metric: w, every: 20ms, add: {{above: 1e9}}}}}}\n\
         alerts: {{hot: {{when: m > 1, every: 20ms, notify: [hook]}}}}\n\
         receivers: {{hook: {{webhook: 'http://{}'}}}}",
        hook.address
    );
    Folder::with(&[("policies/p.yaml", &policy)])
}

/// The values are new each time.
fn wide_samples() -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let mut name = || std::iter::repeat_with(|| random.alphanumeric()).take(200).collect::<String>();
    let noise = jiff::Timestamp::now().subsec_nanosecond();
    (0..100).map(|number| format!("w{{n=\"{}\"}} {}\n", name(), f64::from(noise + number).sin())).collect()
}

fn push_wide_until(host: &Host, what: &str, is_so: impl Fn() -> bool) {
    until(what, || {
        host.push(&wide_samples());
        is_so()
    });
}

fn assert_goes_on_at_its_limit(host: &Host, hook: &Server) {
    push_wide_until(host, "the limit is reached", || host.log().contains("the oldest history is dropped sooner"));
    let counted = regex::Regex::new(r"\d+ decisions? and [1-9]\d* ticks? were deleted").unwrap();
    assert!(counted.is_match(&host.log()));
    let reached = Time::from(jiff::Timestamp::now()).timestamp().to_string();
    push_wide_until(host, "the tick of that time has made way", || {
        let answer = host.ask(&["explain", "wide", "--at", &reached]);
        answer.stdout.contains("were thinned out") || answer.stderr.contains("the history begins at")
    });
    for (sample, count) in [("m 5", 1), ("m 0", 2)] {
        host.push_until(sample, "the alert is delivered", || hook.requests().len() == count);
        assert_eq!(host.decisions("").last(), hook.bodies().last());
    }
    assert!(host.log().matches("the disk has no room").count() <= 2, "the log is flooded");
    assert_eq!((host.get("/-/ready").0, host.gauge("trimtab_store_writable")), (200, Some(1.0)));
}

#[test]
fn a_host_whose_history_fills_the_disk_goes_on_also_after_a_restart() {
    let hook = Server::start("");
    let folder = wide_policies(&hook);
    let start = || Host::start_after(&folder, &format!("ulimit -f {}", LIMIT / 512), &[]);
    assert_goes_on_at_its_limit(&start(), &hook);

    let host = start();
    host.push_until("m 5", "it fires again", || host.decisions("event=fire").len() == 2);
    until("that is delivered", || hook.bodies().last() == host.decisions("").last());
    assert_eq!(host.get("/-/ready").0, 200);
}

#[test]
#[cfg(target_os = "linux")]
fn a_host_whose_database_suddenly_cannot_grow_goes_on() {
    let hook = Server::start("");
    let folder = wide_policies(&hook);
    let host = Host::start(&folder, &[]);
    let size = || std::fs::metadata(folder.path(DATABASE)).unwrap().len();
    push_wide_until(&host, "there is some history", || size() >= LIMIT);
    // The worst moment is one at which the log has pages that the database's file has no place for yet.
    let size_with_log = || {
        let database = Connection::open_with_flags(folder.path(DATABASE), OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        database.busy_timeout(std::time::Duration::ZERO)?;
        let query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        database.query_row(query, [], |row| row.get::<_, u32>(0))
    };
    until("the file is about to grow", || {
        host.process.signal("STOP");
        let is_about_to = size_with_log().is_ok_and(|with_log| u64::from(with_log) > size());
        if !is_about_to {
            host.process.signal("CONT");
        }
        is_about_to
    });
    let limit = Some((size(), rlimit::INFINITY));
    rlimit::prlimit(host.process.0.id() as i32, rlimit::Resource::FSIZE, limit, None).unwrap();
    host.process.signal("CONT");
    assert_goes_on_at_its_limit(&host, &hook);
}

const GROWING: &str = "
rules:
  grow: {metric: m, every: 1s, add: {above: 5}, target: web}
  chatty: {metric: c, every: 1s, add: {above: 5}}
  total: {metric: m, function: sum, window: 20s, every: 1s, add: {above: 1e9}}
targets: {web: {min: 1, max: 100000, initial: 1, notify: [hook]}}
receivers: {hook: {webhook: 'http://127.0.0.1:1/'}}";

#[test]
fn a_hung_disk_is_reported_and_nothing_is_sent_until_it_answers() {
    let mut host = MemoryHost::start(GROWING);
    host.is_hung = true;
    (0..5).for_each(|_| host.tick("m 9"));
    let pause = Control { kind: Kind::Target, name: "web".into(), verb: Verb::Pause, terms: Terms::default() };
    let mut receipt = host.node.control(pause).unwrap();
    host.settle();
    assert!(host.node.health().is_ok() && host.node.redeem(&mut receipt).is_pending());
    host.pass(Duration::seconds(10));
    assert_eq!((host.node.health(), host.sent().as_str()), (Err(Unstored::Hung), ""));
    assert!(matches!(host.node.redeem(&mut receipt), Poll::Ready(Err(_))), "a client is left waiting");

    host.is_hung = false;
    host.settle();
    assert_eq!((host.node.health(), host.sent().as_str()), (Ok(()), "hook < target web: add 5 → 6"));
}

#[test]
fn what_waits_for_a_hung_disk_is_bounded() {
    let samples: String = (0..1_000).map(|n| format!("c{{n=\"{n}\"}} 9\n")).collect();
    let mut host = MemoryHost::start(GROWING);
    let mut backlog_after = |seconds, samples: &str| {
        host.is_hung = true;
        (0..seconds).for_each(|_| host.tick(samples));
        let backlog = host.take_backlog();
        let sizes = (backlog.records().count(), backlog.frames().len(), backlog.decisions.len());
        host.write(backlog);
        (sizes, host.node.lost_decisions())
    };
    backlog_after(60, "m 9");
    let ((records, frames, decisions), lost) = backlog_after(600, "m 9");
    assert_eq!((decisions, lost), (599, 0));
    assert!(records < 30 && frames < 300, "{records} records and {frames} frames wait");
    let ((.., decisions), lost) = backlog_after(103, &samples);
    assert_eq!((decisions, lost), (100_000, 2_000));
}
