//! The gauges that tell how loading has gone, for the administrator and for each team.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{IntCounterVec, IntGaugeVec, Opts};

use crate::loader::Owner;
use crate::policy::PolicySet;

#[derive(Default)]
pub struct Loads {
    loads: Mutex<BTreeMap<Owner, Load>>,
    rolled_back: Mutex<Vec<Owner>>,
}

#[derive(Default)]
struct Load {
    has_failed: bool,
    attempts: u64,
    /// Of what runs, if anything does.
    hash: Option<String>,
}

impl Loads {
    /// After an attempt for some owners, with the set that is in force now.
    pub fn note<'a>(&self, policies: &PolicySet, failed: impl Iterator<Item = &'a Owner>, attempted: &BTreeSet<Owner>) {
        let mut loads = BTreeMap::<Owner, Load>::new();
        loads.entry(None).or_default().hash = Some(policies.fingerprint().to_string());
        for (team, fingerprint) in policies.team_fingerprints() {
            loads.entry(Some(team.clone())).or_default().hash = Some(fingerprint.to_string());
        }
        for owner in failed {
            loads.entry(owner.clone()).or_default().has_failed = true;
        }
        let mut known = self.loads.lock().unwrap_or_else(PoisonError::into_inner);
        for (owner, load) in &mut loads {
            load.attempts = known.get(owner).map_or(0, |load| load.attempts) + u64::from(attempted.contains(owner));
        }
        *known = loads;
    }

    pub fn note_rollbacks(&self, owners: Vec<Owner>) {
        *self.rolled_back.lock().unwrap_or_else(PoisonError::into_inner) = owners;
    }

    pub fn families(&self) -> prometheus::Result<Vec<MetricFamily>> {
        let opts = |name, help| Opts::new(name, help).namespace("trimtab");
        let success = IntGaugeVec::new(
            opts("reload_success", "1 if the last attempt to load the policies succeeded."),
            &["team"],
        )?;
        let attempts = IntCounterVec::new(opts("reloads_total", "Attempts to reload the policies."), &["team"])?;
        let info = IntGaugeVec::new(opts("policies_info", "The hash of the policies in force."), &["team", "hash"])?;
        let rolled_back = IntGaugeVec::new(opts("rolled_back", "1, and present only, during a rollback."), &["team"])?;
        for owner in &*self.rolled_back.lock().unwrap_or_else(PoisonError::into_inner) {
            rolled_back.with_label_values(&[owner.as_deref().unwrap_or_default()]).set(1);
        }
        let registry = prometheus::Registry::new();
        for collector in [
            Box::new(success.clone()) as Box<dyn Collector>,
            Box::new(attempts.clone()),
            Box::new(info.clone()),
            Box::new(rolled_back),
        ] {
            registry.register(collector)?;
        }
        for (owner, load) in &*self.loads.lock().unwrap_or_else(PoisonError::into_inner) {
            let team = owner.as_deref().unwrap_or_default();
            success.with_label_values(&[team]).set((!load.has_failed).into());
            attempts.with_label_values(&[team]).inc_by(load.attempts);
            if let Some(hash) = &load.hash {
                info.with_label_values(&[team, hash]).set(1);
            }
        }
        let mut families = registry.gather();
        // The administrator's have no `team`, rather than an empty one.
        for metric in families.iter_mut().flat_map(MetricFamily::mut_metric) {
            let labels = metric.take_label().into_iter().filter(|label| !label.value().is_empty()).collect();
            metric.set_label(labels);
        }
        Ok(families)
    }
}
