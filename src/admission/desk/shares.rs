//! Booking finished work to shares, and announcing their ranks.

use crate::admission::Rank;
use crate::admission::share::ShareState;
use crate::decision::{Detail, Subject};
use crate::metrics::{Labels, Name};
use crate::policy::{Kind, Share};
use crate::time::Time;

use super::{Desk, Key, Record};

impl Desk {
    pub(super) fn credit(&mut self, now: Time, name: &Name, finished: Time, group: Option<&str>, work: f64) {
        let share = self.policies.find(Kind::Share, name).map(|policy| &self.policies.shares[policy.index]);
        let Some((share, state)) = share.zip(self.shares.get_mut(name)) else { return };
        if let Some(bucket) = state.add(share, now, finished, share.group(group), work) {
            let total = state.buckets.get(&bucket).copied();
            self.keep(Key::Work(name.clone(), bucket.0, bucket.1), || total.map(Record::Work));
        }
    }

    pub(super) fn slide(&mut self, now: Time, share: &Share) {
        let name = &share.common.name;
        for (bucket, group) in self.shares.entry(name.clone()).or_default().slide(share, now) {
            self.keep(Key::Work(name.clone(), bucket, group), || None);
        }
    }

    /// Deletes the work and ranks of the shares that the policies lack, once they are of no more use.
    pub(super) fn forget_removed_shares(&mut self, now: Time) {
        let is_forgotten = |name: &Name, state: &mut ShareState| {
            self.policies.find(Kind::Share, name).is_none() && !state.is_worth_keeping(now)
        };
        let forgotten: Vec<_> = self.shares.extract_if(.., is_forgotten).collect();
        for (name, state) in forgotten {
            for (bucket, group) in state.buckets.into_keys() {
                self.keep(Key::Work(name.clone(), bucket, group), || None);
            }
            self.keep(Key::Ranks(name), || None);
        }
    }

    /// Gives a decision for each group whose rank has changed.
    pub(super) fn announce(&mut self, now: Time, share: &Share) {
        let (name, ranking) = (&share.common.name, self.ranking(now, share));
        let Some(state) = self.shares.get_mut(name) else { return };
        let before =
            std::mem::replace(&mut state.ranks, ranking.iter().map(|view| (view.group.clone(), view.rank)).collect());
        for view in
            ranking.iter().filter(|view| view.rank != before.get(&view.group).copied().unwrap_or(Rank::Compliant))
        {
            let labels = &Labels::new([(Share::LABEL, &*view.group)]).unwrap_or_default();
            self.effects.decisions.push(Subject { time: now, kind: Kind::Share, name, labels }.decides(
                view.rank.event(),
                Detail::Plain {},
                view.to_string(),
            ));
        }
        if let Some(ranks) = Some(state.ranks.clone()).filter(|ranks| *ranks != before) {
            self.keep(Key::Ranks(name.clone()), || Some(Record::Ranks(ranks)));
        }
    }
}
