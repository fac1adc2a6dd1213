//! The jobs that a search of the policies looks through.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use crate::admission::Roll;
use crate::engine::Snapshot;
use crate::host::api::state::Api;
use crate::metrics::Name;
use crate::policy::{Kind, Policy};

/// The jobs of all pools, copied in one short hold of the node, and only once a search gets as far as them.
pub struct Rolls<'a> {
    api: &'a Api,
    snapshot: &'a Snapshot,
    by_pool: OnceCell<BTreeMap<&'a Name, Roll>>,
}

impl<'a> Rolls<'a> {
    pub fn new(api: &'a Api, snapshot: &'a Snapshot) -> Rolls<'a> {
        Rolls { api, snapshot, by_pool: OnceCell::new() }
    }

    /// None unless it is a pool.
    pub fn of(&self, policy: Policy) -> Option<&Roll> {
        if policy.kind != Kind::Pool {
            return None;
        }
        let pools = self.snapshot.desk.pools.keys();
        let copy = || self.api.host.with_node(|node| pools.map(|pool| (pool, node.desk().roll(pool))).collect());
        self.by_pool.get_or_init(copy).get(&policy.common.name)
    }
}
