//! Booking finished work to shares, and announcing their ranks.

use std::collections::BTreeMap;

use super::{Desk, Key, Record};
use crate::admission::share::{ShareState, find_share};
use crate::admission::{Rank, UnlistedGroup};
use crate::decision::{Detail, Subject};
use crate::metrics::{Labels, Name};
use crate::policy::{Kind, Share};
use crate::time::Time;

impl Desk {
    /// Books the work of a finished job to its group.
    pub(super) fn credit(&mut self, now: Time, name: &Name, finished: Time, group: Option<&str>, work: f64) {
        let Some(share) = find_share(&self.policies, name) else { return };
        let Some(state) = self.shares.get_mut(name) else { return };
        let Some(key) = state.add(share, now, finished, share.group(group), work) else { return };
        let total = state.buckets[&key];
        let (bucket, group) = key;
        self.store(Key::Work(name.clone(), bucket, group), Record::Work(total));
    }

    pub fn unlisted(&self, now: Time, share: &Share) -> Vec<UnlistedGroup> {
        self.shares.get(&share.common.name).map(|state| state.unlisted.view(share, now)).unwrap_or_default()
    }

    /// When the window of a share next moves. None if that would change nothing, so that a replay can skip ahead.
    pub(super) fn next_slide(&self, name: &str, state: &ShareState) -> Option<Time> {
        let moved = state.moved.filter(|_| !state.is_blank())?;
        Some(moved + find_share(&self.policies, name)?.common.every)
    }

    pub(super) fn tick_shares(&mut self, now: Time) {
        let policies = self.policies.clone();
        for share in &policies.shares {
            let Some(state) = self.shares.get(&share.common.name) else { continue };
            let bucket = now.floor(share.common.every);
            if !state.is_blank() && state.moved < Some(bucket) {
                self.slide(now, share);
                self.announce_ranks(bucket, share);
            }
        }
    }

    pub(super) fn slide(&mut self, now: Time, share: &Share) {
        let name = &share.common.name;
        for (bucket, group) in self.shares.entry(name.clone()).or_default().slide(share, now) {
            self.delete(Key::Work(name.clone(), bucket, group));
        }
    }

    /// Gives a decision for each group whose rank has changed.
    fn announce_ranks(&mut self, now: Time, share: &Share) {
        let name = &share.common.name;
        let ranking = self.ranking(now, share);
        let Some(state) = self.shares.get_mut(name) else { return };
        for view in &ranking {
            let announced = state.ranks.get(&view.group).copied().unwrap_or(Rank::Compliant);
            if view.rank != announced {
                let labels = &Labels::new([(Share::LABEL, &*view.group)]).unwrap_or_default();
                let subject = Subject { time: now, kind: Kind::Share, name, labels };
                self.effects.decisions.push(subject.decides(view.rank.event(), Detail::Plain {}, view.to_string()));
            }
        }
        let ranks: BTreeMap<Name, Rank> = ranking.into_iter().map(|view| (view.group, view.rank)).collect();
        if ranks != state.ranks {
            state.ranks.clone_from(&ranks);
            self.store(Key::Ranks(name.clone()), Record::Ranks(ranks));
        }
    }

    /// Deletes the work and ranks of the shares that the policies lack, once they are of no more use.
    pub(super) fn forget_removed_shares(&mut self, now: Time) {
        let is_forgotten = |name: &Name, state: &mut ShareState| {
            find_share(&self.policies, name).is_none() && !state.is_worth_keeping(now)
        };
        let forgotten: Vec<_> = self.shares.extract_if(.., is_forgotten).collect();
        for (name, state) in forgotten {
            for (bucket, group) in state.buckets.into_keys() {
                self.delete(Key::Work(name.clone(), bucket, group));
            }
            self.delete(Key::Ranks(name));
        }
    }
}
