//! What a handover holds and what a replica makes of it, in simulated time.

use trimtab::node::format::handover::{self, Handover};
use trimtab::node::{Candidacy, Lease};
use trimtab::time::{Duration, Time};

use crate::memory::{MemoryHost, Records, START};

const POLICY: &str = "
rules: {grow: {metric: m, every: 1s, add: {above: 5}, target: web}}
targets: {web: {min: 1, max: 100, initial: 1, notify: [hook]}}
receivers: {hook: {webhook: 'http://127.0.0.1:1/'}}";
const DESIRED: &str = r#"trimtab_target_desired{target="web"}"#;

fn candidacy(identity: &str) -> Option<Candidacy> {
    Some(Candidacy { identity: identity.into(), duration: Duration::seconds(6) })
}

/// Lets a second pass, and gives the handover that was written then.
fn renew(host: &mut MemoryHost, lease: &mut Lease, samples: &str) -> Handover {
    host.tick(samples);
    let before = lease.version.clone();
    host.use_lease(lease);
    assert_ne!(lease.version, before, "the Lease was not written");
    handover::decode(lease.handover.as_ref().unwrap()).unwrap()
}

#[test]
fn a_handover_carries_a_message_only_once_it_is_stored() {
    let (mut host, mut lease) = (MemoryHost::start_as(candidacy("a"), POLICY), Lease::default());
    host.are_receivers_away = true;
    assert_eq!(renew(&mut host, &mut lease, "m 1").messages.len(), 0);
    host.is_hung = true;
    assert_eq!(["m 9", "m 1"].map(|samples| renew(&mut host, &mut lease, samples).messages.len()), [0, 0]);
    assert_eq!(host.gauge(DESIRED), Some(2.0));
    host.is_hung = false;
    assert_eq!(renew(&mut host, &mut lease, "m 1").messages.len(), 1);
}

#[test]
fn a_handover_does_not_vouch_for_the_ticks_that_a_stalled_stream_has_yet_to_run() {
    let (mut host, mut lease) = (MemoryHost::start_as(candidacy("a"), POLICY), Lease::default());
    renew(&mut host, &mut lease, "m 1");
    let first_missed = host.node.now().next(Duration::seconds(1));
    host.are_streams_stalled = true;
    for _ in 0..10 {
        assert!(renew(&mut host, &mut lease, "m 1").delivered <= first_missed);
    }
    host.are_streams_stalled = false;
    assert!(renew(&mut host, &mut lease, "m 1").delivered > first_missed);
}

#[test]
fn a_leader_that_is_restored_from_a_backup_goes_on_from_its_last_handover() {
    let (mut host, mut lease) = (MemoryHost::start_as(candidacy("a"), POLICY), Lease::default());
    renew(&mut host, &mut lease, "m 1");
    let backup = host.records.clone();
    for _ in 0..5 {
        renew(&mut host, &mut lease, "m 9");
    }
    assert_eq!(host.gauge(DESIRED), Some(6.0));

    for records in [Records::new(), backup] {
        let mut restored = MemoryHost::resume(host.node.now(), records, candidacy("a"), POLICY);
        renew(&mut restored, &mut lease, "m 1");
        assert_eq!((restored.node.may_act(), restored.gauge(DESIRED)), (true, Some(6.0)));
    }
}

#[test]
fn a_removed_target_that_travels_in_turns_arrives_whole() {
    const QUEUES: usize = 6_000;
    const OTHER: &str = "alerts: {unrelated: {when: nothing > 1, every: 1s}}";
    let policy = POLICY.replace("min: 1", "by: [queue], min: 1").replace(", notify: [hook]", "");
    // Random names do not compress.
    let mut random = fastrand::Rng::with_seed(1);
    let queues: Vec<String> = (0..QUEUES).map(|_| (0..80).map(|_| random.alphanumeric()).collect()).collect();
    let samples: String = queues.iter().map(|queue| format!("m{{queue=\"{queue}\"}} 9\n")).collect();

    let (mut leader, mut lease) = (MemoryHost::start_as(candidacy("a"), &policy), Lease::default());
    renew(&mut leader, &mut lease, "");
    leader.tick(&samples);
    leader.reload(OTHER);
    let mut standby = MemoryHost::resume(Time::from_seconds(START + 2.0), Records::new(), candidacy("b"), OTHER);
    for _ in 0..4 {
        let carried = renew(&mut leader, &mut lease, "").targets.iter().map(|(_, state)| state.len()).sum::<usize>();
        assert!(carried < QUEUES * 80, "all fits in one handover");
        standby.tick("");
        standby.use_lease(&mut lease);
    }
    standby.reload(&policy);
    let raised = standby
        .gauges()
        .lines()
        .filter(|line| line.starts_with("trimtab_target_desired{") && line.ends_with(" 2"))
        .count();
    assert_eq!(raised, QUEUES);
}
