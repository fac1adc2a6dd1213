//! What a replica keeps over a restart.

use std::collections::BTreeMap;
use std::sync::Arc;

use trimtab::engine::States;
use trimtab::node::format::records::{Record, Space};
use trimtab::node::format::{FORMAT, frame};
use trimtab::node::{Stored, Transaction};
use trimtab::policy::PolicySet;
use trimtab::time::Duration;

#[derive(Default)]
pub struct Disk {
    records: BTreeMap<(Space, Vec<u8>), Vec<u8>>,
    /// The last of each lane, oldest first.
    frames: Vec<((String, Duration), Vec<u8>)>,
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
            self.frames.retain(|(other, _)| *other != lane);
            self.frames.push((lane, frame.data.clone()));
            self.in_force = Some(frame.policies.clone());
        }
        self.last_good = transaction.last_good.clone().or(self.last_good.take());
    }

    pub fn read(&self) -> Stored {
        let records = self.records.iter().map(|((space, key), value)| Record {
            space: *space,
            key: key.clone(),
            value: value.clone(),
        });
        let mut framed = States::default();
        for (_, data) in &self.frames {
            framed.add(frame::decode(FORMAT, data).unwrap());
        }
        Stored {
            records: records.collect(),
            framed,
            texts: self.in_force.as_ref().map(|policies| policies.files.clone()),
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
