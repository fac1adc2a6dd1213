//! A set with only some of the policies of another. It costs what those cost, since metrics and readings are shared.

use std::collections::BTreeSet;

use super::{Kind, PolicySet};
use crate::metrics::Name;

impl PolicySet {
    /// Each of these policies must come with the rules, the target or the share that it refers to. The excerpt has
    /// their receivers, and no files, constraints or inventory.
    pub fn excerpt(&self, chosen: &BTreeSet<(Kind, usize)>) -> PolicySet {
        let [rules, targets, watchdogs, alerts, pools, shares] = Kind::ALL.map(|kind| {
            let of_kind = chosen.range((kind, 0)..=(kind, usize::MAX));
            Positions(of_kind.map(|&(_, index)| index).collect())
        });
        let mut set = PolicySet {
            sandboxes: self.sandboxes.clone(),
            metrics: self.metrics.clone(),
            metric_ids: self.metric_ids.clone(),
            readings: self.readings.clone(),
            rules: rules.pick(&self.rules),
            targets: targets.pick(&self.targets),
            watchdogs: watchdogs.pick(&self.watchdogs),
            alerts: alerts.pick(&self.alerts),
            pools: pools.pick(&self.pools),
            shares: shares.pick(&self.shares),
            receivers: Vec::new(),
            sources: self.sources.clone(),
            constraints: Vec::new(),
            inventory: Default::default(),
            teams: self.teams.clone(),
            by_stream: Default::default(),
            fingerprint: Default::default(),
            pages: self.pages().clone().into(),
            // Where a replay begins must not depend on what is left out.
            enough_warm_up: self.enough_warm_up().into(),
            warnings: Default::default(),
            files: Default::default(),
        };
        for target in set.rules.iter_mut().filter_map(|rule| rule.target.as_mut()) {
            targets.renumber(target);
        }
        for target in &mut set.targets {
            for rule in target.rules.iter_mut().chain(target.model.as_mut().and_then(|model| model.rule_mut())) {
                rules.renumber(rule);
            }
        }
        for share in set.pools.iter_mut().filter_map(|pool| pool.share.as_mut()) {
            shares.renumber(share);
        }
        let notified: BTreeSet<&Name> = set.all().flat_map(|policy| &policy.common.notify).collect();
        set.receivers = notified.into_iter().filter_map(|name| self.receiver(name)).cloned().collect();
        set
    }
}

/// Those of the chosen policies of one kind, in order.
struct Positions(Vec<usize>);

impl Positions {
    fn pick<T: Clone>(&self, all: &[T]) -> Vec<T> {
        self.0.iter().filter_map(|&position| all.get(position)).cloned().collect()
    }

    fn renumber(&self, position: &mut usize) {
        *position = self.0.partition_point(|chosen| chosen < position);
    }
}
