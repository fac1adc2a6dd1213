//! What there is to show of a pool. Its instances are its partitions.

use std::cmp::Reverse;

use serde_json::json;

use super::{Fact, Gauge, Legend, Named, Point, PolicyView, Rank, Reasoning, State};
use crate::admission::{DeskView, PartitionView};
use crate::engine::Snapshot;
use crate::evidence::Unknown;
use crate::metrics::Labels;
use crate::policy::{Gauges, Kind, Policy, Priority};
use crate::views::Health;

pub struct PoolView<'a> {
    partitions: &'a [PartitionView],
}

impl<'a> PolicyView<'a> for PoolView<'a> {
    type Instance = PartitionView;

    const KIND: Kind = Kind::Pool;

    /// A pool has no key `gauges`.
    const STATES: &'static [State<PartitionView>] = &[];

    const FACTS: &'static [Fact<PartitionView>] = &[
        ("running", |partition| json!(sum(partition.running))),
        ("waiting", |partition| json!(sum(partition.waiting))),
    ];

    const LEGEND: Legend = Legend {
        lines: &[
            ("low: seconds waited", "main spots"),
            ("medium: seconds waited", "down spots"),
            ("high: seconds waited", "up spots"),
        ],
        trouble: "",
        levels: &[],
    };

    fn gauges() -> Vec<Gauge<Self, PartitionView>> {
        vec![
            priority_gauge("pool_running", "Jobs of this priority that have a slot.", |partition| partition.running),
            priority_gauge("pool_waiting", "Jobs of this priority in the queue.", |partition| partition.waiting),
            priority_gauge("pool_slots", "Slots of this priority.", |partition| partition.slots),
            Gauge::number("pool_grants_total", "Jobs that got a slot.", |partition: &PartitionView| {
                Some(partition.granted as f64)
            }),
        ]
    }

    fn of(snapshot: &'a Snapshot, policy: Policy<'a>) -> Self {
        PoolView::named(&snapshot.desk, &policy.common.name)
    }

    /// With the pools that were removed from the policies and still have jobs running.
    fn all(snapshot: &'a Snapshot) -> Vec<Named<'a, Self>> {
        let pools = snapshot.desk.pools.iter();
        pools
            .map(|(name, partitions)| Named { name, gauges: Gauges::Instances, view: PoolView { partitions } })
            .collect()
    }

    fn instances(&self) -> impl Iterator<Item = (&Labels, &PartitionView)> {
        self.partitions.iter().map(|partition| (&partition.labels, partition))
    }

    fn vacancy(&self) -> Option<&Unknown> {
        None
    }

    fn health(&self, _: &Labels, partition: &PartitionView) -> Health {
        Health::Fine.busy_if(sum(partition.waiting) > 0)
    }

    fn rank(&self, labels: &Labels, partition: &PartitionView) -> Rank {
        (self.health(labels, partition), Reverse([partition.waiting, partition.running].map(sum)))
    }

    /// A pool has no ticks. Its plots are drawn from its decisions.
    fn point(&self, _: &Labels, _: &PartitionView) -> Point {
        Point::default()
    }

    fn describe(&self, partition: &PartitionView) -> String {
        totals(std::slice::from_ref(partition))
    }

    fn explain(&self, _: &Labels, partition: &PartitionView) -> Reasoning {
        let taken = Priority::HIGHEST_FIRST
            .map(|slot| format!("{slot} {} of {}", partition.taken[slot as usize], partition.slots[slot as usize]));
        let why = format!("Slots taken: {}.", taken.join(", "));
        Reasoning { outcome: self.describe(partition), why, details: Vec::new() }
    }

    fn status(&self) -> (Health, String) {
        let health =
            self.instances().map(|(labels, partition)| self.health(labels, partition)).min().unwrap_or(Health::Fine);
        (health, totals(self.partitions))
    }
}

impl<'a> PoolView<'a> {
    pub fn named(desk: &'a DeskView, name: &str) -> Self {
        PoolView { partitions: desk.pools.get(name).map_or(&[], Vec::as_slice) }
    }
}

/// A number for each [`Priority`].
type Counts = [u32; 3];

fn sum(counts: Counts) -> u64 {
    counts.into_iter().map(u64::from).sum()
}

fn priority_gauge<V>(
    name: &'static str,
    help: &'static str,
    counts: fn(&PartitionView) -> Counts,
) -> Gauge<V, PartitionView> {
    Gauge::by_label(name, help, ("priority", &Priority::HIGHEST_FIRST), move |partition: &PartitionView, priority| {
        Some(counts(partition)[priority as usize].into())
    })
}

fn totals(partitions: &[PartitionView]) -> String {
    let total = |counts: fn(&PartitionView) -> Counts| partitions.iter().map(counts).map(sum).sum::<u64>();
    format!(
        "{} running in {} slots, {} waiting",
        total(|partition| partition.running),
        total(|partition| partition.slots),
        total(|partition| partition.waiting)
    )
}
