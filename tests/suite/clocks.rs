//! Wrong clocks together with restarts, in simulated time.

use trimtab::metrics::Labels;
use trimtab::node::format::records::Space;
use trimtab::node::{TicketCall, TicketName};
use trimtab::time::{Duration, Time};

use crate::memory::{MemoryHost, Records};

const YEAR: Duration = Duration::hours(365 * 24);
const OTHER: &str = "alerts: {unrelated: {when: nothing > 1, every: 1s}}\n";
const TARGET: &str = "
rules: {load: {metric: m, every: 1s, add: {above: 5, step: 39}, target: web}}
targets: {web: {min: 1, max: 90, cooldown: {add: 1h}, notify: [hook]}}
receivers: {hook: {webhook: 'http://127.0.0.1:1/'}}";

fn raise(host: &mut MemoryHost) {
    host.tick("m 9");
    assert_eq!(host.sent(), "hook < target web: add 1 → 40");
}

fn has_target_record(host: &MemoryHost) -> bool {
    host.records.keys().any(|(space, _)| *space == Space::Target)
}

#[test]
fn a_restart_before_the_first_tick_by_a_clock_that_was_set_back_begins_no_cooldown_again() {
    for is_set_while_down in [false, true] {
        let mut host = MemoryHost::start(TARGET);
        raise(&mut host);
        let wall = host.node.now() - YEAR;
        if is_set_while_down {
            host = MemoryHost::resume(wall, host.records, None, TARGET);
        } else {
            host.set_clock(wall);
        }
        host.are_streams_stalled = true;
        host.pass(Duration::minutes(50));
        host.restart(TARGET);
        host.tick("m 9");
        assert_eq!(host.sent(), "");
        host.pass(Duration::minutes(11));
        host.tick("m 9");
        assert_eq!(host.sent(), "hook < target web: add 40 → 79");
    }
}

#[test]
fn a_run_with_the_clock_a_year_off_neither_ends_nor_prolongs_the_week_of_a_removed_target() {
    for (is_ahead, ends_with_a_restart) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut host = MemoryHost::start(TARGET);
        raise(&mut host);
        host.reload(OTHER);
        host.tick("");
        let right = host.node.now() + Duration::minutes(1);
        host = MemoryHost::resume(if is_ahead { right + YEAR } else { right - YEAR }, host.records, None, OTHER);
        host.tick("");
        if ends_with_a_restart {
            host = MemoryHost::resume(right, host.records, None, OTHER);
        } else {
            host.set_clock(right);
        }
        host.pass(Duration::hours(6 * 24));
        assert!(has_target_record(&host));
        host.pass(Duration::hours(2 * 24));
        assert!(!has_target_record(&host));
    }
}

#[test]
fn after_a_stall_a_target_does_not_also_tick_with_a_slower_policy_or_rule() {
    let fast = TARGET.replace("add: 1h", "add: 20s").replace("metric: m,", "metric: m, max_age: 1h,");
    let with_alert = format!("{fast}\nalerts: {{slow: {{when: nothing > 1, every: 1m}}}}");
    let with_rule = fast.replace("rules: {", "rules: {slow: {metric: n, every: 1m, add: {above: 5}, target: web}, ");
    for policy in [with_alert, with_rule] {
        let mut host = MemoryHost::start(&policy);
        host.are_streams_stalled = true;
        host.tick("m 9");
        host.are_streams_stalled = false;
        host.pass(Duration::seconds(100));
        let [(_, decision)] = &host.take_sent()[..] else { panic!("not exactly one message") };
        assert_eq!(decision.time, host.node.now().floor(Duration::seconds(1)));
    }
}

#[test]
fn things_still_age_after_a_first_start_in_1970() {
    let mut host = MemoryHost::resume(Time::from_seconds(100.5), Records::new(), None, TARGET);
    host.set_clock(Time::from_seconds(1_800_000_000.5));
    raise(&mut host);
    host.reload(OTHER);
    host.pass(Duration::hours(6 * 24));
    assert!(has_target_record(&host));
    host.pass(Duration::hours(2 * 24));
    assert!(!has_target_record(&host));
}

#[test]
fn activity_stays_in_doubt_for_an_hour_after_a_long_step_also_over_a_restart() {
    const POLICY: &str = "
pools: {db: {slots: {low: 1}}}
rules: {waiting: {provider: db, metric: WaitingJobs, every: 1s, add: {above: 5}}}";
    let is_partial = |host: &MemoryHost| host.gauges().contains("trimtab_rule_partial{");
    let mut host = MemoryHost::start(POLICY);
    host.tick("");
    assert!(!is_partial(&host));
    host.set_clock(host.node.now() + YEAR);
    host.restart(POLICY);
    host.tick("");
    assert!(is_partial(&host));
    host.pass(Duration::hours(1));
    assert!(!is_partial(&host));
}

#[test]
fn a_step_forward_makes_no_sender_absent() {
    let mut host = MemoryHost::start(
        "alerts: {dead: {absent: beat, within: 1m, every: 1s, notify: [hook]}}
receivers: {hook: {webhook: 'http://127.0.0.1:1/'}}",
    );
    host.tick("beat 1");
    // Half of the minute passes before the step is followed.
    host.set_clock(host.node.now() + Duration::seconds(90));
    host.pass(Duration::seconds(25));
    assert_eq!(host.sent(), "");
    host.pass(Duration::seconds(10));
    assert_eq!(host.sent(), "hook < alert dead: fire");
}

#[test]
fn a_start_with_the_clock_hours_ahead_drops_no_waiting_job() {
    const POOL: &str = "pools: {db: {slots: {low: 1}}}";
    let name = |job: &str| TicketName { pool: "db".into(), job: job.into() };
    let mut host = MemoryHost::start(POOL);
    for job in ["running", "waiting"] {
        host.node.attend(&name(job), &TicketCall::Request(Labels::default())).unwrap();
    }
    host.settle();
    let mut host = MemoryHost::resume(host.node.now() + Duration::hours(2), host.records, None, POOL);
    host.tick("");
    let (ticket, _) = host.node.attend(&name("waiting"), &TicketCall::Renew(None)).unwrap();
    assert_eq!(ticket.place, Some((1, 1)));
}
