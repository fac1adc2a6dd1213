//! What an alert or a watchdog keeps under a new name.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::States;
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::policy::{Kind, Policy, PolicySet};
use crate::rules::{AlertState, Silences, WatchdogState};

/// The alerts or the watchdogs of one team that compute the same, and that an edit has deleted or added.
#[derive(Default)]
struct Twins<'a> {
    deleted: Vec<Silences>,
    added: Vec<&'a Name>,
}

impl States {
    /// Gives each new one of these `policies` the silences of the deleted one that computed the same. Among several it
    /// does not guess, since a wrong guess would hold back a page.
    pub(super) fn pass_on_silences(&mut self, new: &PolicySet, policies: &[Policy], carried: &States) {
        let mut all = BTreeMap::<_, Twins>::new();
        for &Policy { kind, index, common } in policies {
            let name = &common.name;
            let fingerprint = match kind {
                Kind::Alert if ![&*self, carried].iter().any(|states| states.alerts.contains_key(name)) => {
                    new.alerts[index].fingerprint
                }
                Kind::Watchdog if ![&*self, carried].iter().any(|states| states.watchdogs.contains_key(name)) => {
                    new.watchdogs[index].fingerprint
                }
                Kind::Alert | Kind::Watchdog | Kind::Rule | Kind::Target | Kind::Pool | Kind::Share => continue,
            };
            all.entry((kind, common.team(), fingerprint)).or_default().added.push(name);
        }
        // Most streams add none, and need not search the states that a restart carries for all streams.
        if all.is_empty() {
            return;
        }
        let known = self.with_silences().chain(carried.with_silences());
        for (kind, name, fingerprint, silences) in known.filter(|&(kind, name, ..)| new.find(kind, name).is_none()) {
            // Its troubles have ended with it, and begin anew under the new name.
            let silences = Silences { list: silences.list.clone(), ..Silences::default() };
            all.entry((kind, new.team_of(name), fingerprint)).or_default().deleted.push(silences);
        }
        for ((kind, ..), Twins { deleted, added }) in all {
            let (Ok([silences]), &[name]) = (<[_; 1]>::try_from(deleted), &added[..]) else { continue };
            if kind == Kind::Alert {
                self.alerts.insert(name.clone(), Arc::new(AlertState { silences, ..AlertState::default() }));
            } else {
                self.watchdogs.insert(name.clone(), Arc::new(WatchdogState { silences, ..WatchdogState::default() }));
            }
        }
    }

    fn with_silences(&self) -> impl Iterator<Item = (Kind, &Name, Fingerprint, &Silences)> {
        let alerts = self.alerts.iter().map(|(name, own)| (Kind::Alert, name, own.fingerprint, &own.silences));
        alerts.chain(self.watchdogs.iter().map(|(name, own)| (Kind::Watchdog, name, own.fingerprint, &own.silences)))
    }
}
