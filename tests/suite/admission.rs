//! The desk under random use, and shares under saturation. Time is simulated.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestRng};
use trimtab::admission::{Desk, LoggedJob, Ticket, TicketState};
use trimtab::decision::Detail;
use trimtab::engine::{Budgets, Setting};
use trimtab::metrics::Labels;
use trimtab::node::Engine;
use trimtab::node::format::records;
use trimtab::policy::{EventKind, Priority};
use trimtab::time::{Duration, Time};

use crate::engine::compile;

const GROUPS: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Debug)]
struct Pool {
    /// By priority, lowest first.
    slots: [u32; 3],
    borrow: bool,
    per_server: bool,
    /// Group `a` may hold half of the slots.
    shared: bool,
    exists: bool,
    by_priority: bool,
}

#[derive(Clone, Debug)]
enum Step {
    Arrive { job: u8, group: usize, priority: Priority, server: u8 },
    Leave(u8),
    Renew(u8),
    Wait(i64),
    Reload(Pool),
    Restart,
}

fn pool() -> impl Strategy<Value = Pool> {
    ([1..4_u32, 0..3, 0..3], any::<[bool; 4]>(), prop::bool::weighted(0.9)).prop_map(
        |(slots, [borrow, per_server, shared, by_priority], exists)| Pool {
            slots: if borrow { slots } else { slots.map(|count| count.max(1)) },
            borrow,
            per_server,
            shared,
            exists,
            by_priority,
        },
    )
}

fn step() -> impl Strategy<Value = Step> {
    let arrival = (0..30_u8, 0..3_usize, prop::sample::select(&Priority::HIGHEST_FIRST), 0..2_u8);
    prop_oneof![
        12 => arrival.prop_map(|(job, group, priority, server)| Step::Arrive { job, group, priority, server }),
        6 => (0..30_u8).prop_map(Step::Leave),
        3 => (0..30_u8).prop_map(Step::Renew),
        3 => (1..25_i64).prop_map(Step::Wait),
        1 => pool().prop_map(Step::Reload),
        1 => Just(Step::Restart),
    ]
}

impl Pool {
    fn yaml(&self) -> String {
        let (Pool { slots: [low, medium, high], borrow, .. }, name) = (self, if self.exists { "p" } else { "another" });
        format!(
            "pools:\n  {name}: {{slots: {{low: {low}, medium: {medium}, high: {high}}}, borrow: {borrow}, lease: 40s, queue: {{limit: 6, timeout: 70s, order: {}}}, {} {}\n    \
             priorities: [{{match: {{want: high}}, priority: high}}, {{match: {{want: medium}}, priority: medium}}]}}\n\
             shares: {{s: {{groups: {{a: {{min: 40, max: 50}}, b: {{min: 60}}}}}}}}",
            if self.by_priority { "priority" } else { "arrival" },
            if self.per_server { "per: [server]," } else { "" },
            if self.shared { "share: s," } else { "" },
        )
    }

    /// Whether a ticket that still waits had a better claim to the slot that the `granted` one got.
    fn goes_before(&self, ticket: &Ticket, granted: &Ticket, slot: Priority, all: &[&Ticket]) -> bool {
        let others: Vec<&Ticket> = all.iter().copied().filter(|other| other.job != granted.job).collect();
        let is_rival = ticket.state == TicketState::Waiting && ticket.partition == granted.partition;
        if !is_rival || !self.open_to(ticket, &others).contains(&slot) {
            return false;
        }
        if self.by_priority && ticket.standing.priority != granted.standing.priority {
            return ticket.standing.priority > granted.standing.priority;
        }
        ticket.group == granted.group && ticket.number < granted.number
    }

    /// The slots that a waiting ticket could take, judged from nothing but the other tickets.
    fn open_to(&self, ticket: &Ticket, all: &[&Ticket]) -> Vec<Priority> {
        let label = |ticket: &Ticket, name| ticket.labels.get(name).unwrap().to_string();
        let neighbours = all.iter().filter(|other| {
            other.job != ticket.job && (!self.per_server || label(other, "server") == label(ticket, "server"))
        });
        let held: Vec<_> = neighbours
            .filter_map(|other| {
                if let TicketState::Running { slot, .. } = other.state {
                    Some((slot, label(other, "group")))
                } else {
                    None
                }
            })
            .collect();
        let (total, own) =
            (self.slots.iter().sum::<u32>() as usize, label(ticket, "want").parse::<Priority>().unwrap());
        let is_capped = self.shared
            && label(ticket, "group") == "a"
            && held.iter().filter(|(_, group)| group == "a").count() >= (total / 2).max(1);
        let is_free = |slot: Priority| {
            held.iter().filter(|(taken, _)| *taken == slot).count() < self.slots[slot as usize] as usize
        };
        let usable = Priority::HIGHEST_FIRST.into_iter().filter(|&slot| slot == own || (self.borrow && slot < own));
        usable.filter(|&slot| self.exists && !is_capped && held.len() < total && is_free(slot)).collect()
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7410), cases: 200, failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_slot_is_overbooked_borrowed_upward_or_idle_and_no_ticket_is_lost(mut pool in pool(), steps in prop::collection::vec(step(), 0..150)) {
        let mut now = Time::from_seconds(1e6);
        let mut desk = Desk::new(now, compile(&pool.yaml()), true, Vec::new());
        desk.grant_from(now, now);
        // What is on disk, and what the clients have been told: whether each of their jobs has a slot.
        let (mut disk, mut told) = (BTreeMap::<Vec<u8>, Vec<u8>>::new(), BTreeMap::<String, bool>::new());
        for step in steps {
            match step {
                Step::Arrive { job, group, priority, server } => {
                    let (want, server) = (priority.to_string(), server.to_string());
                    let labels = Labels::new([("group", GROUPS[group]), ("want", &want), ("server", &server)]).unwrap();
                    if desk.request(now, "p", &job.to_string().into(), &labels).is_ok() || pool.exists {
                        told.entry(job.to_string()).or_insert(false);
                    }
                }
                Step::Leave(job) => prop_assert_eq!(desk.release(now, "p", &job.to_string(), None), told.remove(&job.to_string()).is_some()),
                Step::Renew(job) => prop_assert_eq!(desk.renew(now, "p", &job.to_string()), told.contains_key(&job.to_string())),
                Step::Wait(seconds) => {
                    now = now + Duration::seconds(seconds);
                    desk.tick(now);
                }
                Step::Reload(new) => {
                    pool = new;
                    desk.load(now, compile(&pool.yaml()));
                }
                Step::Restart => {
                    let stored = disk.iter().map(|(key, record)| (records::desk::decode_key(key).unwrap(), records::desk::decode(record).unwrap()));
                    desk = Desk::new(now, compile(&pool.yaml()), true, stored.collect());
                    desk.grant_from(now, now);
                }
            }
            let (outcome, tickets) = (desk.take_effects(), desk.tickets("p"));
            for (key, record) in outcome.records {
                let key = records::desk::encode_key(&key);
                if let Some(record) = record { disk.insert(key, records::desk::encode(&record)) } else { disk.remove(&key) };
            }
            for decision in outcome.decisions {
                let Detail::Ticket { job, slot, .. } = decision.detail else { continue };
                if decision.event == EventKind::Grant {
                    prop_assert_eq!(told.insert(job.to_string(), true), Some(false));
                    let ticket = desk.ticket("p", &job).unwrap();
                    prop_assert!(pool.open_to(ticket, &tickets).contains(&slot.unwrap()), "{job} got {slot:?}");
                    let passed_over = tickets.iter().find(|other| pool.goes_before(other, ticket, slot.unwrap(), &tickets));
                    prop_assert!(passed_over.is_none(), "{job} went before {passed_over:?}");
                } else {
                    prop_assert!(told.remove(&*job).is_some());
                }
            }
            let held: BTreeMap<_, _> = tickets.iter().map(|ticket| (ticket.job.to_string(), ticket.state != TicketState::Waiting)).collect();
            prop_assert_eq!(&held, &told);
            for ticket in tickets.iter().filter(|ticket| ticket.state == TicketState::Waiting) {
                prop_assert!(pool.open_to(ticket, &tickets).is_empty(), "{} waits in vain", ticket.job);
            }
        }
    }
}

#[test]
fn under_saturation_each_group_gets_its_share_to_within_two_points() {
    let policies = compile(
        "pools: {p: {slots: {low: 6}, share: s, queue: {timeout: 9h}}}\nshares: {s: {groups: {a: {min: 50}, b: {min: 30}, c: {min: 20}}}}",
    );
    for seed in 0..10 {
        let (start, mut random) = (Time::default(), TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
        let mut engine = Engine::new(
            start,
            policies.clone(),
            Setting::Replay { from: start, recorded: Default::default(), only_targets: None },
            Budgets::default(),
        );
        // The group that is due least has the longest jobs, and is first in the queue.
        for (group, longest, count) in [("c", 120, 300), ("b", 10, 4000), ("a", 60, 1200)] {
            for number in 0..count {
                let (labels, duration) = (
                    Labels::new([("group", group)]).unwrap(),
                    Duration::seconds((1 + random.next_u32() % longest).into()),
                );
                engine.job(&LoggedJob {
                    time: start,
                    pool: "p".into(),
                    name: format!("{group}{number}").into(),
                    labels,
                    duration,
                    work: None,
                });
            }
        }
        for end in [1, 2].map(|hours| start + Duration::hours(hours)) {
            while engine.next_tick() <= end {
                engine.tick(engine.next_tick());
            }
            let groups = &engine.full_snapshot(end).desk.shares["s"];
            assert_eq!(groups.len(), 3);
            assert!(
                groups.iter().all(|group| group.waiting > 0 && (group.actual - group.allowed).abs() < 0.02),
                "seed {seed}: {groups:?}"
            );
        }
    }
}
