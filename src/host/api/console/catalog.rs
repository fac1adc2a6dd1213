//! What a search finds a policy by, the same on every page.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::Snapshot;
use crate::host::api::state::Api;
use crate::metrics::{Labels, Name};
use crate::policy::{Kind, Policy, PolicySet};
use crate::views::{self, Search};

/// Its kind, name and description, and every metric that it or its rules read, however indirectly.
pub fn definition(policies: &PolicySet, policy: Policy) -> String {
    let readers = views::rules_of(policies, policy).chain([policy]);
    let readings = policies.closure(readers.flat_map(|reader| policies.read_by(reader)));
    let selectors: Vec<String> = readings.into_iter().map(|reading| policies[reading].selector.to_string()).collect();
    let description = policy.common.description.as_deref().unwrap_or_default();
    format!("{} {} {description} {}", policy.kind, policy.common.name, selectors.join(" "))
}

/// The labels of the instances and jobs that there are now.
pub struct Present<'a> {
    snapshot: &'a Snapshot,
    /// By pool. Only a search needs them.
    jobs: BTreeMap<Name, BTreeSet<Labels>>,
}

impl<'a> Present<'a> {
    pub fn new(api: &Api, snapshot: &'a Snapshot, search: &Search) -> Present<'a> {
        let mut jobs = BTreeMap::new();
        for pool in snapshot.desk.pools.keys().filter(|_| !search.is_empty()) {
            let tickets: Vec<_> = api.host.with_node(|node| node.desk().tickets(pool).into_iter().cloned().collect());
            jobs.insert(pool.clone(), tickets.iter().map(views::labels_and_job).collect());
        }
        Present { snapshot, jobs }
    }

    /// Whether one instance or job of a policy has all that a search asks for.
    pub fn has(&self, policy: Policy, search: &Search) -> bool {
        let mut jobs = self.jobs.get(&policy.common.name).filter(|_| policy.kind == Kind::Pool).into_iter().flatten();
        views::has_instance(self.snapshot, policy, search) || jobs.any(|job| search.finds(|| job.to_string()))
    }
}
