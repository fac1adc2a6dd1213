//! Cutting a set down to some of its streams.

use std::collections::BTreeSet;

use super::{Common, Kind, PolicySet};
use crate::diagnostic::{Diagnostic, Diagnostics, Report};
use crate::metrics::{Labels, Name};

/// Keeps what is in the shard, and gives the new position for each old one.
fn retain<T>(items: &mut Vec<T>, is_kept: impl Fn(&T) -> bool) -> Vec<usize> {
    let mut positions = Vec::new();
    let mut kept = 0;
    for item in items.iter() {
        positions.push(kept);
        if is_kept(item) {
            kept += 1;
        }
    }
    items.retain(is_kept);
    positions
}

impl PolicySet {
    /// The policies of these streams, or with none named all. The set was compiled whole, so each decides as it would there.
    pub fn shard(mut self, streams: &[String]) -> Result<PolicySet, Diagnostics> {
        if streams.is_empty() {
            return Ok(self);
        }
        let is_here = |common: &Common| streams.iter().any(|stream| **stream == *common.stream);
        let report = Report::default();
        self.check_cut(streams, &is_here, &report);
        if report.has_errors() {
            return Err(report.finish());
        }
        let rules = retain(&mut self.rules, |rule| is_here(&rule.common));
        let targets = retain(&mut self.targets, |target| is_here(&target.common));
        let shares = retain(&mut self.shares, |share| is_here(&share.common));
        self.watchdogs.retain(|watchdog| is_here(&watchdog.common));
        self.alerts.retain(|alert| is_here(&alert.common));
        self.pools.retain(|pool| is_here(&pool.common));
        for target in self.rules.iter_mut().filter_map(|rule| rule.target.as_mut()) {
            *target = targets[*target];
        }
        for rule in self.targets.iter_mut().flat_map(|target| &mut target.rules) {
            *rule = rules[*rule];
        }
        for share in self.pools.iter_mut().filter_map(|pool| pool.share.as_mut()) {
            *share = shares[*share];
        }
        let notified: BTreeSet<Name> = self.all().flat_map(|policy| policy.common.notify.iter().cloned()).collect();
        self.receivers.retain(|receiver| notified.contains(&receiver.name));
        Ok(self)
    }

    fn check_cut(&self, streams: &[String], is_here: &dyn Fn(&Common) -> bool, report: &Report) {
        let known: BTreeSet<&str> = self.all().map(|policy| &*policy.common.stream).collect();
        for stream in streams.iter().filter(|stream| !known.contains(stream.as_str())) {
            report.add(
                Diagnostic::unplaced(format!("no policy is in stream `{stream}`"))
                    .suggest(stream, known.iter().copied()),
            );
        }
        for (user, pool) in self.users_of_pools() {
            if is_here(user) != is_here(pool) {
                let message = format!("`{}` needs pool `{}`, which is in another shard", user.name, pool.name);
                let error = Diagnostic::error(&user.span, message)
                    .related(&pool.span, format!("this is in stream `{}`", pool.stream));
                report.add(error.help("give both the same `stream`"));
            }
        }
    }

    /// Each policy that must run in one process with a pool, and that pool: its share, its target, and whatever reads
    /// its jobs.
    fn users_of_pools(&self) -> Vec<(&Common, &Common)> {
        let mut pairs = Vec::new();
        if self.pools.is_empty() {
            return pairs;
        }
        for pool in &self.pools {
            if let Some(share) = pool.share {
                pairs.push((&self.shares[share].common, &pool.common));
            }
        }
        for target in &self.targets {
            if let Some(pool) = target.pool(self, &Labels::default()) {
                pairs.push((&target.common, &pool.common));
            }
        }
        for policy in self.ticking() {
            let readings = self.closure(self.read_by(policy));
            for (label, name) in readings.into_iter().flat_map(|reading| self[reading].selector.equalities()) {
                if matches!(label, "provider" | "pool")
                    && let Some(pool) = self.find(Kind::Pool, name)
                {
                    pairs.push((policy.common, pool.common));
                }
            }
        }
        pairs
    }
}
