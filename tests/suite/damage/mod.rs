//! Missing data is never good news. Random policies watch a steady load, whose data is damaged at random.
//!
//! A first run on the whole data finds the range of each value, and the thresholds are set well clear of it. In the
//! damaged run, nothing may reduce, resolve or recover until the load really falls. Then it must, in time.
//!
//! `TRIMTAB_SEEDS=10000` runs more seeds, and `TRIMTAB_SEEDS=77..78` one.

mod host;
mod policies;
mod world;

use std::ops::Range;

use fastrand::Rng;
use trimtab::decision::{Decision, Departure, Detail};
use trimtab::policy::{EventKind, Kind};

use self::host::{Host, second_of};
use self::policies::{Extent, Policies};
use self::world::{FALL, INTERVAL, World};

const MINUTE: i64 = 60;
/// By then, the longest window is full.
const WARM_UP: i64 = 22 * MINUTE;
const DEFAULT_FORGET_AFTER: i64 = 60 * MINUTE;

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn seeds() -> Range<u64> {
    let seeds = std::env::var("TRIMTAB_SEEDS").unwrap_or("400".into());
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    first.parse().unwrap()..end.parse().unwrap()
}

/// What the whole data gives for each version of the policies.
fn extents(world: &World, policies: &Policies) -> [Extent; 2] {
    let whole = world.undamaged(policies.measures_each_pod() || world.has_peaks);
    let mut extents = [Extent::default(); 2];
    let mut host = Host::start(&whole, [policies.probes(), String::new()]);
    for second in (WARM_UP..=FALL + policies.longest_wait()).step_by(INTERVAL as usize) {
        host.run_until(second);
        for (version, extent) in extents.iter_mut().enumerate() {
            extent.note(second < FALL, host.values(&format!("probe{version}")));
        }
    }
    extents
}

fn is_good_news(decision: &Decision) -> bool {
    matches!(decision.event, EventKind::Reduce | EventKind::Resolve | EventKind::Recover)
}

/// Whether the whole data gives this good news too, after the `earlier` news.
fn is_deserved(news: &Decision, earlier: &[Decision], world: &World, policies: &Policies) -> bool {
    let (second, pod) = (second_of(news.time), news.labels.get("pod"));
    if matches!(news.detail, Detail::Gone { cause: Departure::Ended | Departure::Edited }) {
        // A default is taken as seen for firing, and that instance goes when there are series.
        let was_a_default = news.kind == Kind::Alert && news.labels.is_empty() && policies.has_labelled_instances();
        return was_a_default || pod.is_some_and(|pod| world.has_retired(pod, second));
    }
    if news.kind == Kind::Watchdog {
        // A restarted consumer gets one chance.
        let recoveries = earlier.iter().filter(|own| own.kind == Kind::Watchdog && own.labels == news.labels);
        return recoveries.count() < world.counter_restarts(second);
    }
    // The threshold is set for one seat. The others may be on either side of it.
    pod.is_some_and(|pod| !pod.starts_with(if world.is_inverse { '2' } else { '0' }))
}

/// Gives how many kinds of good news the fall had to bring.
fn run(seed: u64) -> Result<usize, String> {
    let mut rng = Rng::with_seed(seed);
    let world = World::random(&mut rng);
    let policies = Policies::random(&mut rng, &world);
    let extents = extents(&world, &policies);
    let texts = [0, 1].map(|version| policies.text(version, extents[version]));
    let fault = |what: String| format!("seed {seed}: {what}\n{world:?}\n{}\n", texts.join("\n--- after an edit ---\n"));

    let mut host = Host::start(&world, texts.clone());
    let early: Vec<Decision> = host.run_until(FALL - 1).into_iter().filter(is_good_news).collect();
    let mut with_earlier = early.iter().enumerate().map(|(position, news)| (news, &early[..position]));
    if let Some((news, _)) = with_earlier.find(|(news, earlier)| !is_deserved(news, earlier, &world, &policies)) {
        return Err(fault(format!("at {}s, {news}, as {}", second_of(news.time), news.reason)));
    }
    let mut owed = host.troubles();
    if !policies.is_relieved(extents[host.version]) {
        owed.retain(|name| name != "fleet" && name != "busy");
    }
    // The alert of a pod that fell silent stays.
    if policies.has_an_instance_for_each_pod() && world.may_leave_a_pod_missing() {
        owed.retain(|name| name != "busy");
    }
    let wait = policies.longest_wait() + if world.may_leave_a_pod_missing() { DEFAULT_FORGET_AFTER } else { 0 };
    let relief: Vec<Decision> = host.run_until(FALL + wait).into_iter().filter(is_good_news).collect();
    match owed.iter().find(|&name| !relief.iter().any(|news| *news.name == *name)) {
        Some(name) => Err(fault(format!("{name} has not come down {wait}s after the fall: {}", host.explain(name)))),
        None => Ok(owed.len()),
    }
}

#[test]
fn damage_brings_no_good_news_and_a_real_fall_does() {
    let half = |parity| move || seeds().filter(|seed| seed % 2 == parity).map(run).collect::<Vec<_>>();
    let results = [0, 1].map(|parity| std::thread::spawn(half(parity))).map(|thread| thread.join().unwrap()).concat();
    let (owed, faults): (Vec<_>, Vec<_>) = results.into_iter().partition(Result::is_ok);
    let faults: Vec<String> = faults.into_iter().filter_map(Result::err).collect();
    assert!(faults.is_empty(), "{} seeds failed:\n{}", faults.len(), faults.join("\n"));
    let (seeds, owed) = (owed.len(), owed.into_iter().flatten().sum::<usize>());
    // A seed has five at most, and not each applies to every source. With few, the test would have nothing to watch.
    assert!(owed >= 3 * seeds, "{seeds} seeds had only {owed} troubles to lose");
}
