//! What a replica keeps over a restart.

use std::collections::BTreeMap;
use std::sync::Arc;

use trimtab::engine::States;
use trimtab::node::format::FORMAT;
use trimtab::node::format::frame::Replay;
use trimtab::node::format::records::{Record, Space};
use trimtab::node::{InForce, Stored, Transaction};
use trimtab::policy::PolicySet;
use trimtab::time::Duration;

#[derive(Default)]
pub struct Disk {
    records: BTreeMap<(Space, Vec<u8>), Vec<u8>>,
    /// Of each lane, the one that was written to last at the end.
    frames: Vec<((String, Duration), Replay)>,
    in_force: Option<Arc<PolicySet>>,
    pub last_good: Option<Arc<PolicySet>>,
    pub full_until: Duration,
    pub hung_until: Duration,
}

impl Disk {
    pub fn write(&mut self, transaction: &Transaction) {
        for (space, key, value) in transaction.records() {
            match value {
                Some(value) => self.records.insert((space, key.into()), value.into()),
                None => self.records.remove(&(space, key.into())),
            };
        }
        for frame in transaction.frames() {
            let lane = (frame.stream.to_string(), frame.every);
            let earlier = self.frames.extract_if(.., |(other, _)| *other == lane).next();
            let mut replay = earlier.map(|(_, replay)| replay).unwrap_or_default();
            replay.take(FORMAT, &frame.data).unwrap();
            self.frames.push((lane, replay));
            self.in_force = Some(frame.policies.clone());
        }
        self.last_good = transaction.last_good.clone().or(self.last_good.take());
    }

    pub fn read(&self, policies: &PolicySet) -> Stored {
        let records = self.records.iter().map(|((space, key), value)| Record {
            space: *space,
            key: key.clone(),
            value: value.clone(),
        });
        let mut framed = States::default();
        for (_, replay) in &self.frames {
            framed.add(replay.states(|_, _| true).unwrap());
        }
        Stored {
            records: records.collect(),
            framed,
            replaced: self.last_good.clone().filter(|last| last.fingerprint() != policies.fingerprint()),
            in_force: self
                .in_force
                .as_ref()
                .map(|last| InForce { hash: last.fingerprint().to_string(), texts: last.files.clone() }),
        }
    }

    pub fn targets(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        let targets = self.records.iter().filter(|((space, _), _)| *space == Space::Target);
        targets.map(|((_, key), value)| (key.clone(), value.clone())).collect()
    }

    pub fn forget(&mut self, forgotten: Space) {
        self.records.retain(|(space, _), _| *space != forgotten);
    }
}
