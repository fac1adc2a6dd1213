//! What an alert or a watchdog keeps under a new name.

use std::sync::Arc;

use super::States;
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::policy::{Kind, Policy, PolicySet};
use crate::rules::{AlertState, Silences, WatchdogState};

/// An alert or a watchdog that a new set lacks, and that was silenced.
struct Deleted {
    kind: Kind,
    name: Name,
    fingerprint: Fingerprint,
    silences: Silences,
}

impl States {
    /// Gives each new one of these `policies` the silences of a deleted one of its team that computed the same.
    pub(super) fn pass_on_silences(&mut self, new: &PolicySet, policies: &[Policy], carried: &States) {
        let deleted: Vec<Deleted> = self.silenced_and_deleted(new).chain(carried.silenced_and_deleted(new)).collect();
        for &Policy { kind, index, common } in policies {
            let name = &common.name;
            let silences_of = |fingerprint| {
                let is_same = |old: &&Deleted| {
                    (old.kind, old.fingerprint) == (kind, fingerprint) && new.team_of(&old.name) == common.team()
                };
                deleted.iter().find(is_same).map(|old| old.silences.clone())
            };
            if kind == Kind::Alert
                && let Some(silences) = silences_of(new.alerts[index].fingerprint)
                && !carried.alerts.contains_key(name)
            {
                self.alerts.entry(name.clone()).or_insert(Arc::new(AlertState { silences, ..AlertState::default() }));
            }
            if kind == Kind::Watchdog
                && let Some(silences) = silences_of(new.watchdogs[index].fingerprint)
                && !carried.watchdogs.contains_key(name)
            {
                let state = WatchdogState { silences, ..WatchdogState::default() };
                self.watchdogs.entry(name.clone()).or_insert(Arc::new(state));
            }
        }
    }

    fn silenced_and_deleted(&self, new: &PolicySet) -> impl Iterator<Item = Deleted> {
        let alerts = self.alerts.iter().map(|(name, own)| (Kind::Alert, name, own.fingerprint, &own.silences));
        let watchdogs = self.watchdogs.iter().map(|(name, own)| (Kind::Watchdog, name, own.fingerprint, &own.silences));
        let silenced = alerts.chain(watchdogs).filter(|(.., silences)| !silences.list.is_empty());
        silenced.filter(|&(kind, name, ..)| new.find(kind, name).is_none()).map(
            |(kind, name, fingerprint, silences)| {
                // Its troubles have ended with it, and begin anew under the new name.
                let silences = Silences { list: silences.list.clone(), ..Silences::default() };
                Deleted { kind, name: name.clone(), fingerprint, silences }
            },
        )
    }
}
