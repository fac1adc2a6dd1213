//! Cutting a set down to some of its streams.

use std::collections::BTreeSet;

use super::{Common, Kind, PolicySet};
use crate::diagnostic::{Diagnostic, Diagnostics, Report};
use crate::metrics::Labels;

impl PolicySet {
    /// The policies of these streams, or with none named all. The set was compiled whole, so each decides as it would there.
    pub fn shard(self, streams: &[String]) -> Result<PolicySet, Diagnostics> {
        if streams.is_empty() {
            return Ok(self);
        }
        let is_here = |common: &Common| streams.iter().any(|stream| **stream == *common.stream);
        let report = Report::default();
        self.check_cut(streams, &is_here, &report);
        if report.has_errors() {
            return Err(report.finish());
        }
        let own = self.all().filter(|policy| is_here(policy.common));
        let shard = self.excerpt(&own.map(|policy| (policy.kind, policy.index)).collect());
        let PolicySet { constraints, inventory, warnings, files, .. } = self;
        Ok(PolicySet { constraints, inventory, warnings, files, ..shard })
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
