//! Cutting a set down to some of its streams.

use std::collections::BTreeSet;

use super::{Common, Kind, PolicySet};
use crate::diagnostic::{Diagnostic, Diagnostics, Report};
use crate::metrics::{Labels, Name};

/// Keeps what is in the shard, and gives the new position for each old one.
fn retain<T>(items: &mut Vec<T>, is_kept: impl Fn(&T) -> bool) -> Vec<usize> {
    let positions =
        items.iter().scan(0, |next, item| Some(std::mem::replace(next, *next + usize::from(is_kept(item))))).collect();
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
        self.rules.iter_mut().filter_map(|rule| rule.target.as_mut()).for_each(|target| *target = targets[*target]);
        self.targets.iter_mut().flat_map(|target| &mut target.rules).for_each(|rule| *rule = rules[*rule]);
        self.pools.iter_mut().filter_map(|pool| pool.share.as_mut()).for_each(|share| *share = shares[*share]);
        let notified: BTreeSet<Name> = self.all().flat_map(|policy| policy.common.notify.iter().cloned()).collect();
        self.receivers.retain(|receiver| notified.contains(&receiver.name));
        Ok(self)
    }

    /// A pool works together with its share, its target, and whatever reads its jobs, so no cut may run between them.
    fn check_cut(&self, streams: &[String], is_here: &dyn Fn(&Common) -> bool, report: &Report) {
        let known: BTreeSet<&str> = self.all().map(|policy| &*policy.common.stream).collect();
        for stream in streams.iter().filter(|stream| !known.contains(stream.as_str())) {
            report.add(
                Diagnostic::unplaced(format!("no policy is in stream `{stream}`"))
                    .suggest(stream, known.iter().copied()),
            );
        }
        let shares = self.pools.iter().filter_map(|pool| Some((&self.shares[pool.share?].common, &pool.common)));
        let targets = self
            .targets
            .iter()
            .filter_map(|target| Some((&target.common, &target.pool(self, &Labels::default())?.common)));
        let readers = self.ticking().filter(|_| !self.pools.is_empty()).flat_map(|policy| {
            let selectors = self.closure(self.read_by(policy)).into_iter().map(|reading| &self[reading].selector);
            let named = selectors
                .flat_map(|selector| selector.equalities())
                .filter(|(label, _)| matches!(*label, "provider" | "pool"));
            named.filter_map(move |(_, name)| Some((policy.common, self.find(Kind::Pool, name)?.common)))
        });
        for (user, pool) in shares.chain(targets).chain(readers).filter(|(user, pool)| is_here(user) != is_here(pool)) {
            let error = Diagnostic::error(
                &user.span,
                format!("`{}` needs pool `{}`, which is in another shard", user.name, pool.name),
            );
            report.add(
                error
                    .related(&pool.span, format!("this is in stream `{}`", pool.stream))
                    .help("give both the same `stream`"),
            );
        }
    }
}
