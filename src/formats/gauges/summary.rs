//! What `gauges: summary` exports.

use super::page::{Page, identity};
use crate::engine::Snapshot;
use crate::evidence::Grade;
use crate::metrics::Labels;
use crate::policy::{Direction, Gauges, Kind, Policy};

/// For each policy with `gauges: summary`, how many of its instances are in each state.
pub fn summaries(page: &mut Page, snapshot: &Snapshot) {
    fn count<'a, T: 'a>(
        page: &mut Page,
        policy: Policy,
        instances: impl Iterator<Item = &'a T>,
        states: &[&str],
        state: fn(&T) -> usize,
    ) {
        let mut counts = vec![0.0; states.len()];
        instances.for_each(|instance| counts[state(instance)] += 1.0);
        let identity = identity("name", &policy.common.name, &Labels::default());
        states.iter().zip(counts).for_each(|(state, count)| {
            page.sample(format_args!("kind=\"{}\",{identity},state=\"{state}\"", policy.kind), Some(count))
        });
    }
    /// The position of the first that holds, or else one past them.
    fn first<const N: usize>(conditions: [bool; N]) -> usize {
        conditions.iter().position(|&holds| holds).unwrap_or(N)
    }
    let summarized = || snapshot.policies.ticking().filter(|policy| policy.common.gauges == Gauges::Summary);
    page.family("instances", "Instances in each state, of a policy with `gauges: summary`.");
    for policy @ Policy { kind, index, .. } in summarized() {
        match kind {
            Kind::Rule => count(
                page,
                policy,
                snapshot.rules[index].instances.values(),
                &["add", "unknown", "reduce", "partial", "idle", "equilibrium"],
                |instance| {
                    first([
                        instance.side(Direction::Add).is_met(),
                        instance.is_unknown(),
                        instance.side(Direction::Reduce).is_met(),
                        instance.grade() == Grade::Partial,
                        instance.grade() == Grade::Idle,
                    ])
                },
            ),
            Kind::Target => count(
                page,
                policy,
                snapshot.targets[index].capacities.values(),
                &["unknown", "switched_off", "on"],
                |capacity| first([capacity.desired().is_none(), capacity.switched_off]),
            ),
            Kind::Watchdog => count(
                page,
                policy,
                snapshot.watchdogs[index].queues.values(),
                &["tripped", "unknown", "armed", "unarmed"],
                |queue| first([queue.tripped.is_some(), queue.unknown.is_some(), queue.armed]),
            ),
            _ => count(
                page,
                policy,
                snapshot.alerts[index].signals.values(),
                &["firing", "unknown", "quiet"],
                |signal| first([signal.firing.is_some(), signal.evidence.is_err()]),
            ),
        }
    }
    page.family("target_desired_overall", "The sum of the capacities of a target with `gauges: summary`.");
    for Policy { index, common, .. } in summarized().filter(|policy| policy.kind == Kind::Target) {
        let capacities =
            snapshot.targets[index].capacities.values().filter_map(|capacity| capacity.desired()).map(f64::from);
        page.sample(
            identity("target", &common.name, &Labels::default()),
            capacities.reduce(|sum, capacity| sum + capacity),
        );
    }
}
