//! What there is to show of a share. Its instances are its groups, the most underserved first.

use serde_json::json;

use super::{Fact, Gauge, Legend, Named, Point, PolicyView, Reasoning, State};
use crate::admission::{DeskView, GroupView, Rank, UnlistedGroup};
use crate::engine::Snapshot;
use crate::evidence::Unknown;
use crate::metrics::Labels;
use crate::policy::{Gauges, Kind, Policy, Share};
use crate::views::Health;

const MOST_IN_STATUS: usize = 5;

pub struct ShareView<'a> {
    groups: Vec<(Labels, &'a GroupView)>,
    unlisted: &'a [UnlistedGroup],
}

impl<'a> PolicyView<'a> for ShareView<'a> {
    type Instance = GroupView;

    const KIND: Kind = Kind::Share;

    /// A share has no key `gauges`.
    const STATES: &'static [State<GroupView>] = &[];

    const FACTS: &'static [Fact<GroupView>] = &[
        ("allowed", |group| json!(group.allowed)),
        ("actual", |group| json!(group.actual)),
        ("rank", |group| json!(group.rank.to_string())),
    ];

    const LEGEND: Legend = Legend {
        lines: &[("served", "main")],
        trouble: "",
        levels: &["far under", "under", "fair", "over", "far over"],
    };

    fn gauges() -> Vec<Gauge<Self, GroupView>> {
        vec![
            Gauge::number(
                "share_allowed_ratio",
                "The part of the work that the group should get.",
                |group: &GroupView| Some(group.allowed),
            ),
            Gauge::number(
                "share_actual_ratio",
                "Its part of the work that finished within the horizon.",
                |group: &GroupView| Some(group.actual),
            ),
        ]
    }

    fn of(snapshot: &'a Snapshot, policy: Policy<'a>) -> Self {
        ShareView::named(&snapshot.desk, &policy.common.name)
    }

    /// None in a snapshot that was taken without the desk.
    fn all(snapshot: &'a Snapshot) -> Vec<Named<'a, Self>> {
        let desk = &snapshot.desk;
        desk.shares
            .keys()
            .map(|name| Named { name, gauges: Gauges::Instances, view: Self::named(desk, name) })
            .collect()
    }

    fn instances(&self) -> impl Iterator<Item = (&Labels, &GroupView)> {
        self.groups.iter().map(|(labels, group)| (labels, *group))
    }

    fn vacancy(&self) -> Option<&Unknown> {
        None
    }

    fn health(&self, _: &Labels, group: &GroupView) -> Health {
        let is_underserved = matches!(group.rank, Rank::VeryUnderserved | Rank::Underserved);
        Health::Fine.busy_if(is_underserved && group.waiting > 0)
    }

    /// A share has no ticks. Its plots are drawn from its decisions.
    fn point(&self, _: &Labels, _: &GroupView) -> Point {
        Point::default()
    }

    fn describe(&self, group: &GroupView) -> String {
        format!("{} {:.0}% of {:.0}%", group.group, group.actual * 100.0, group.allowed * 100.0)
    }

    fn explain(&self, _: &Labels, group: &GroupView) -> Reasoning {
        if group.running == 0 && group.waiting == 0 {
            let why = format!(
                "It has no job running or waiting, and has had {:.1}% of the work over the horizon. With a job, it \
                 would be allowed {:.1}% and count as {}.",
                group.actual * 100.0,
                group.allowed * 100.0,
                group.rank
            );
            return Reasoning { outcome: "idle".into(), why, details: Vec::new() };
        }
        let why = format!("Over the horizon {group}. It has {} running and {} waiting.", group.running, group.waiting);
        Reasoning { outcome: group.rank.to_string(), why, details: Vec::new() }
    }

    fn status(&self) -> (Health, String) {
        let groups = || self.instances().map(|(_, group)| group);
        let health = self.instances().map(|(labels, group)| self.health(labels, group)).min().unwrap_or(Health::Fine);
        let first: Vec<String> = groups().take(MOST_IN_STATUS).map(|group| self.describe(group)).collect();
        let recent = self.unlisted.iter().filter(|unlisted| unlisted.is_recent);
        let unlisted: Vec<String> = recent.map(|unlisted| format!("{:?}", unlisted.group)).collect();
        if unlisted.is_empty() {
            return (health, first.join(", "));
        }
        (health, format!("{}; not listed, so counted as other: {}", first.join(", "), unlisted.join(", ")))
    }
}

impl<'a> ShareView<'a> {
    fn named(desk: &'a DeskView, name: &str) -> Self {
        let groups = desk.shares.get(name).map_or(&[][..], Vec::as_slice);
        ShareView::new(groups, desk.unlisted.get(name).map_or(&[], Vec::as_slice))
    }

    pub fn new(groups: &'a [GroupView], unlisted: &'a [UnlistedGroup]) -> Self {
        let labels = |group: &GroupView| Labels::new([(Share::LABEL, &*group.group)]).unwrap_or_default();
        ShareView { groups: groups.iter().map(|group| (labels(group), group)).collect(), unlisted }
    }
}
