//! Runs one or two nodes in memory, with their disks, a Lease, a workload, receivers and ticket clients, through seeded
//! faults. `checks` has what must hold all the while.

mod checks;
mod clients;
mod disk;
mod faults;
mod outcome;
mod outside;
mod policies;
mod process;
mod streams;
mod world;

use std::ops::Range;
use std::sync::Mutex;

use self::outcome::{Breach, Invariant, Tally};
use self::world::{Sabotage, World};

/// `TRIMTAB_SEEDS` is a count, or a range such as `77..78`.
fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("TRIMTAB_SEEDS") else { return 0..300 };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    first.parse().unwrap()..end.parse().unwrap()
}

fn run(seed: u64, sabotage: Sabotage) -> Result<(Tally, Vec<String>), Breach> {
    let outcome = std::panic::catch_unwind(|| World::new(seed, sabotage).run());
    outcome.unwrap_or_else(|_| panic!("seed {seed} panicked; run it alone with TRIMTAB_SEEDS={seed}..{}", seed + 1))
}

#[test]
fn every_invariant_holds_through_seeded_faults() {
    let (pending, breaches, total) = (Mutex::new(seeds()), Mutex::new(Vec::new()), Mutex::new(Tally::default()));
    let next = || pending.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    match run(seed, Sabotage::None) {
                        Ok((tally, _)) => total.lock().unwrap().add(tally),
                        Err(breach) => breaches.lock().unwrap().push((seed, breach)),
                    }
                }
            });
        }
    });
    let (breaches, total) = (breaches.into_inner().unwrap(), total.into_inner().unwrap());
    if let Some((seed, first)) = breaches.first() {
        let all: Vec<_> = breaches
            .iter()
            .map(|(seed, breach)| format!("seed {seed}: {:?}: {}", breach.invariant, breach.what))
            .collect();
        panic!("{}\n\n{}\nRun the first alone with TRIMTAB_SEEDS={seed}..{}", first.story, all.join("\n"), seed + 1);
    }
    println!("{total:?}");
    // A world in which nothing happens would break nothing either.
    let seeds = seeds().count();
    assert!(seeds < 100 || total.each_is_at_least(seeds), "{total:?}");
}

/// Each takes a path that only one seed in thousands does. Other faults or odds make them ordinary seeds.
#[test]
fn every_invariant_holds_on_rare_paths() {
    for seed in [379, 411, 812, 1343, 1622, 1878, 2208, 2285, 2439, 3155, 3431, 3512, 4933, 7851, 9728] {
        if let Err(breach) = run(seed, Sabotage::None) {
            panic!("{}\n\nRun it alone with TRIMTAB_SEEDS={seed}..{}", breach.story, seed + 1);
        }
    }
}

#[test]
fn a_seed_always_runs_alike() {
    for seed in 0..4 {
        let story = || run(seed, Sabotage::None).map_or_else(|breach| breach.story, |(_, lines)| lines.join("\n"));
        let first = story();
        assert!(first.lines().count() > 10);
        assert_eq!(first, story());
    }
}

#[test]
fn drivers_that_cheat_are_caught() {
    for (sabotage, invariant) in [
        (Sabotage::DiskForgetsTargets, Invariant::NoChangeWithoutADecision),
        (Sabotage::CourierDropsMessages, Invariant::NoDecisionIsLost),
        (Sabotage::ClocksAreOne, Invariant::NoCooldownIsBroken),
        (Sabotage::DiskForgetsTickets, Invariant::NoSlotIsHeldTwice),
    ] {
        let is_caught = (0..200).any(|seed| run(seed, sabotage).is_err_and(|breach| breach.invariant == invariant));
        assert!(is_caught, "{sabotage:?}");
    }
}
