//! Writes the policies' gauges in Prometheus's text format, straight from a snapshot.

mod page;
mod summary;

use self::page::{Page, identity};
use self::summary::summaries;
use crate::admission::{GroupView, PartitionView};
use crate::engine::{Counters, Snapshot};
use crate::evidence::Grade;
use crate::metrics::Labels;
use crate::policy::{Direction, Gauges, Kind, Mode, Policy, Priority, Share};
use crate::rules::{Capacity, Instance, Outcome, Queue, SideState, Signal};

type Gauge<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

const OF_INSTANCES: [Gauge<Instance>; 6] = [
    ("rule_value", "The rule's reading.", |instance| instance.value.as_ref().ok().map(|value| value.number)),
    ("rule_state", "1 if the value meets add, -1 if it meets reduce, 0 in equilibrium.", |instance| {
        let [add, reduce] = Direction::BOTH.map(|direction| instance.side(direction).is_met());
        (add || instance.is_judged()).then_some(f64::from(add) - f64::from(reduce))
    }),
    ("rule_unknown", "1 if the value or a side is unknown.", |instance| Some(instance.is_unknown().into())),
    ("rule_partial", "1, and present only, while the value is partial.", |instance| {
        only(instance.partial.is_some() || instance.grade() == Grade::Partial)
    }),
    ("rule_idle", "1, and present only, while there is nothing to measure.", |instance| {
        only(instance.grade() == Grade::Idle)
    }),
    ("rule_conflict", "1, and present only, while both sides are met.", |instance| only(instance.is_in_conflict())),
];

const OF_SIDES: [Gauge<SideState>; 3] = [
    ("rule_streak", "Consecutive ticks on which the side was met.", |side| Some(side.streak.into())),
    ("rule_threshold", "The side's threshold.", |side| side.threshold),
    ("rule_requests_total", "Requests that the side made, or that its target acted on.", |side| {
        Some(side.requests.into())
    }),
];

/// For a gauge that is there only while something holds.
fn only(holds: bool) -> Option<f64> {
    holds.then_some(1.0)
}

pub fn render(snapshot: &Snapshot) -> String {
    let mut page = Page::default();
    rules(&mut page, snapshot);
    targets(&mut page, snapshot);
    paused(&mut page, snapshot);
    summaries(&mut page, snapshot);
    watchdogs(&mut page, snapshot);
    alerts(&mut page, snapshot);
    pools(&mut page, snapshot);
    shares(&mut page, snapshot);
    counters(&mut page, snapshot);
    page.text
}

fn rules(page: &mut Page, snapshot: &Snapshot) {
    let states = snapshot.policies.of_kind(Kind::Rule).zip(&snapshot.rules);
    // A rule whose idle series are all forgotten has no instance, and is not unknown for that.
    let states = states.filter(|(_, state)| state.vacancy.as_ref().is_none_or(|why| !why.is_idle()));
    let listed = instances(page, OF_INSTANCES, states.map(|(policy, state)| (policy, state.instances.iter())));
    for (family, help, read) in OF_SIDES {
        page.family(family, help);
        for (identity, instance) in &listed {
            for (label, side) in [",side=\"add\"", ",side=\"reduce\""].into_iter().zip(&instance.sides) {
                page.sample_of([identity, label], read(side).filter(|_| side.outcome != Outcome::Absent));
            }
        }
    }
}

fn targets(page: &mut Page, snapshot: &Snapshot) {
    let states = || {
        snapshot
            .policies
            .of_kind(Kind::Target)
            .zip(&snapshot.targets)
            .map(|(policy, state)| (policy, state.capacities.iter()))
    };
    let families: [Gauge<Capacity>; 3] = [
        ("target_desired", "The capacity that the target should have.", |capacity| capacity.desired().map(f64::from)),
        ("target_switched_off", "1, and present only, while someone has set it to 0.", |capacity| {
            only(capacity.switched_off)
        }),
        (
            "target_short",
            "1, and present only, while `current` has been below it for longer than `settle`.",
            |capacity| only(capacity.falls_short()),
        ),
    ];
    instances(page, families, states());
    let proposed: Gauge<Capacity> =
        ("target_proposed", "The capacity that a target in shadow mode would have.", |capacity| {
            capacity.acting().filter(|_| !capacity.is_guess).map(f64::from)
        });
    instances(
        page,
        [proposed],
        states().filter(|(policy, _)| snapshot.policies.targets[policy.index].mode == Mode::Shadow),
    );
}

fn paused(page: &mut Page, snapshot: &Snapshot) {
    page.family("target_paused", "1, and present only, while the target is paused.");
    for (target, _) in snapshot.policies.targets.iter().zip(&snapshot.targets).filter(|(_, state)| state.paused) {
        page.sample(identity("target", &target.common.name, &Labels::default()), Some(1.0));
    }
}

fn watchdogs(page: &mut Page, snapshot: &Snapshot) {
    let families: [Gauge<Queue>; 3] = [
        ("watchdog_armed", "1 while the queue is deep enough to be judged.", |queue| Some(queue.armed.into())),
        ("watchdog_tripped", "1 while the queue is not draining.", |queue| Some(queue.tripped.is_some().into())),
        ("watchdog_unknown", "1 if a metric of the watchdog is unknown or partial.", |queue| {
            Some(queue.unknown.is_some().into())
        }),
    ];
    let states = snapshot.policies.of_kind(Kind::Watchdog).zip(&snapshot.watchdogs);
    instances(page, families, states.map(|(policy, state)| (policy, state.queues.iter())));
}

fn alerts(page: &mut Page, snapshot: &Snapshot) {
    let families: [Gauge<Signal>; 2] = [
        ("alert_firing", "1 while the alert fires.", |signal| Some(signal.firing.is_some().into())),
        ("alert_unknown", "1 if it is unknown whether the alert holds.", |signal| {
            Some(signal.evidence.is_err().into())
        }),
    ];
    let states = snapshot.policies.of_kind(Kind::Alert).zip(&snapshot.alerts);
    instances(page, families, states.map(|(policy, state)| (policy, state.signals.iter())));
}

fn pools(page: &mut Page, snapshot: &Snapshot) {
    let lines = || {
        snapshot
            .desk
            .pools
            .iter()
            .flat_map(|(name, lines)| lines.iter().map(move |line| (identity("pool", name, &line.labels), line)))
    };
    type Counts = fn(&PartitionView) -> [u32; 3];
    let families: [(&str, &str, Counts); 3] = [
        ("pool_running", "Jobs of this priority that have a slot.", |line| line.running),
        ("pool_waiting", "Jobs of this priority in the queue.", |line| line.waiting),
        ("pool_slots", "Slots of this priority.", |line| line.slots),
    ];
    for (family, help, counts) in families {
        page.family(family, help);
        for (identity, line) in lines() {
            for priority in Priority::HIGHEST_FIRST {
                page.sample(
                    format_args!("{identity},priority=\"{priority}\""),
                    Some(counts(line)[priority as usize].into()),
                );
            }
        }
    }
    page.family("pool_grants_total", "Jobs that got a slot.");
    lines().for_each(|(identity, line)| page.sample(identity, Some(line.granted as f64)));
}

fn shares(page: &mut Page, snapshot: &Snapshot) {
    let families: [Gauge<GroupView>; 2] = [
        ("share_allowed_ratio", "The part of the work that the group should get.", |group| Some(group.allowed)),
        ("share_actual_ratio", "Its part of the work that finished within the horizon.", |group| Some(group.actual)),
    ];
    for (family, help, read) in families {
        page.family(family, help);
        for (name, group) in
            snapshot.desk.shares.iter().flat_map(|(name, groups)| groups.iter().map(move |group| (name, group)))
        {
            page.sample(
                identity("share", name, &Labels::new([(Share::LABEL, &*group.group)]).unwrap_or_default()),
                read(group),
            );
        }
    }
}

/// Writes families with a sample for each instance, and returns the instances. A policy without any is unknown.
fn instances<'a, T, const N: usize>(
    page: &mut Page,
    families: [Gauge<T>; N],
    policies: impl Iterator<Item = (Policy<'a>, impl Iterator<Item = (&'a Labels, &'a T)>)>,
) -> Vec<(String, &'a T)> {
    let (mut listed, mut vacant) = (Vec::new(), Vec::new());
    for (Policy { kind, common, .. }, instances) in policies {
        let (mut instances, identity) =
            (instances.peekable(), |labels: &Labels| identity(kind.into(), &common.name, labels));
        vacant.extend(instances.peek().is_none().then(|| identity(&Labels::default())));
        if common.gauges == Gauges::Instances {
            listed.extend(instances.map(|(labels, instance)| (identity(labels), instance)));
        }
    }
    for (family, help, read) in families {
        page.family(family, help);
        listed.iter().for_each(|(identity, instance)| page.sample_of([identity, ""], read(instance)));
        vacant.iter().filter(|_| family.ends_with("_unknown")).for_each(|identity| page.sample(identity, Some(1.0)));
    }
    listed
}

fn counters(page: &mut Page, snapshot: &Snapshot) {
    type Count = fn(&Counters) -> u64;
    let counts: [(&str, &str, &str, Count); 4] = [
        ("ticks_total", "stream_ticks_total", "Ticks that ran.", |counters| counters.ticks),
        (
            "ticks_missed_total",
            "stream_ticks_missed_total",
            "Ticks that were skipped because their time had passed.",
            |counters| counters.ticks_missed,
        ),
        ("script_failures_total", "stream_script_failures_total", "Evaluations of a script that failed.", |counters| {
            counters.script_failures
        }),
        ("series", "stream_series", "Series that take samples.", |counters| counters.series as u64),
    ];
    let of_each_stream = |page: &mut Page, count: Count| {
        for (stream, counters) in &snapshot.streams {
            page.sample(identity("stream", stream, &Labels::default()), Some(count(counters) as f64));
        }
    };
    for (total, each, help, count) in counts {
        page.family(total, help);
        page.sample("", Some(snapshot.streams.values().chain([&snapshot.counters]).map(count).sum::<u64>() as f64));
        page.family(each, help);
        of_each_stream(page, count);
    }
    page.family("stream_script_budget_exhausted_total", "Ticks in which the stream's scripts used up their time.");
    of_each_stream(page, |counters| counters.over_script_budget);
    page.family("stream_refused_samples_total", "Samples of new series that the stream had no room for.");
    of_each_stream(page, |counters| counters.drops.series_limit);
    page.family("dropped_total", "Samples, jobs, sessions and instances that were let go.");
    let drops: Vec<_> =
        snapshot.streams.values().chain([&snapshot.counters]).map(|counters| counters.drops.by_reason()).collect();
    for (index, (reason, _)) in snapshot.counters.drops.by_reason().into_iter().enumerate() {
        page.sample(
            format_args!("reason=\"{reason}\""),
            Some(drops.iter().map(|drops| drops[index].1).sum::<u64>() as f64),
        );
    }
}
