//! What a handover holds, and its messages.

use std::collections::BTreeMap;

use prost::Message;

use crate::control::Forgetting;
use crate::metrics::Name;
use crate::node::format::records::{control, message};
use crate::node::format::{Error, undo};
use crate::node::message as live;
use crate::node::undo::Rollbacks;
use crate::policy::Kind;
use crate::rules::{Silences, SilencesOfLeader};
use crate::time::{Duration, Time};

/// A key and a value, as the store has them.
pub type RawRecord = (Vec<u8>, Vec<u8>);

/// What a leader leaves for the next.
#[derive(Clone, Debug, Default)]
pub struct Handover {
    /// The replica whose tickets and activity are the valid ones.
    pub owner: String,
    pub took_over: Option<Takeover>,
    pub longest_lease: Duration,
    pub targets: Vec<RawRecord>,
    /// Those that have yet to be delivered.
    pub messages: Vec<live::Message>,
    /// Every decision before this has been delivered, or is among the messages.
    pub delivered: Time,
    /// Tickets and the history of shares.
    pub desk: Vec<RawRecord>,
    /// By the owner's clock, as all times here are.
    pub written: Option<Time>,
    /// That of the clock record on the owner's disk.
    pub revision: u64,
    /// Of the alerts and watchdogs that have any.
    pub silences: BTreeMap<(Kind, Name), SilencesOfLeader>,
    pub forgettings: Vec<Forgetting>,
    pub rollbacks: Rollbacks,
    /// Those whose turn it is.
    pub forecasts: Vec<RawRecord>,
}

/// When the owner took over from another replica.
#[derive(Clone, Copy, Debug)]
pub struct Takeover {
    pub time: Time,
    /// For how long tickets of the other may still be held; zero once that is over.
    pub longest_lease: Duration,
}

#[derive(Message)]
pub struct StoredHandover {
    #[prost(string, tag = 1)]
    pub owner: String,
    #[prost(message, optional, tag = 2)]
    pub took_over: Option<StoredTakeover>,
    #[prost(int64, tag = 3)]
    pub longest_lease: i64,
    #[prost(message, repeated, tag = 4)]
    pub targets: Vec<StoredRecord>,
    #[prost(message, repeated, tag = 5)]
    pub messages: Vec<message::Message>,
    #[prost(sfixed64, tag = 6)]
    pub delivered: i64,
    #[prost(message, repeated, tag = 7)]
    pub desk: Vec<StoredRecord>,
    #[prost(sfixed64, optional, tag = 8)]
    pub written: Option<i64>,
    #[prost(uint64, tag = 9)]
    pub revision: u64,
    #[prost(message, repeated, tag = 10)]
    pub silences: Vec<StoredSilences>,
    #[prost(message, repeated, tag = 11)]
    pub forgettings: Vec<control::Forgetting>,
    #[prost(message, repeated, tag = 12)]
    pub rollbacks: Vec<undo::Rollback>,
    #[prost(sfixed64, repeated, tag = 13)]
    pub cancelled: Vec<i64>,
    #[prost(message, repeated, tag = 14)]
    pub forecasts: Vec<StoredRecord>,
}

#[derive(Message)]
pub struct StoredSilences {
    #[prost(enumeration = "message::Kind", tag = 1)]
    pub kind: i32,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(message, optional, tag = 3)]
    pub silences: Option<control::Silences>,
    #[prost(bool, tag = 4)]
    pub has_untold: bool,
}

impl StoredSilences {
    fn new(((kind, name), SilencesOfLeader { list, untold }): (&(Kind, Name), &SilencesOfLeader)) -> StoredSilences {
        StoredSilences {
            kind: message::Kind::number(*kind),
            name: name.to_string(),
            silences: control::Silences::new(&Silences {
                list: list.clone(),
                untold: untold.clone().unwrap_or_default(),
            }),
            has_untold: untold.is_some(),
        }
    }

    fn into_live(self) -> Result<((Kind, Name), SilencesOfLeader), Error> {
        let Silences { list, untold } = control::Silences::live(self.silences)?;
        let silences = SilencesOfLeader { list, untold: self.has_untold.then_some(untold) };
        Ok(((message::Kind::live(self.kind)?, self.name.into()), silences))
    }
}

#[derive(Message)]
pub struct StoredTakeover {
    #[prost(sfixed64, tag = 1)]
    pub time: i64,
    #[prost(int64, tag = 2)]
    pub longest_lease: i64,
}

#[derive(Message)]
pub struct StoredRecord {
    #[prost(bytes, tag = 1)]
    pub key: Vec<u8>,
    #[prost(bytes, tag = 2)]
    pub value: Vec<u8>,
}

impl StoredHandover {
    pub fn new(live: &Handover) -> StoredHandover {
        let takeover = |Takeover { time, longest_lease }| StoredTakeover {
            time: time.micros(),
            longest_lease: longest_lease.micros(),
        };
        let records = |raw: &[RawRecord]| raw.iter().cloned().map(|(key, value)| StoredRecord { key, value }).collect();
        StoredHandover {
            owner: live.owner.clone(),
            took_over: live.took_over.map(takeover),
            longest_lease: live.longest_lease.micros(),
            targets: records(&live.targets),
            messages: live.messages.iter().map(message::Message::new).collect(),
            delivered: live.delivered.micros(),
            desk: records(&live.desk),
            forecasts: records(&live.forecasts),
            written: live.written.map(Time::micros),
            revision: live.revision,
            silences: live.silences.iter().map(StoredSilences::new).collect(),
            forgettings: live.forgettings.iter().map(control::Forgetting::new).collect(),
            rollbacks: live.rollbacks.active.iter().map(undo::Rollback::new).collect(),
            cancelled: live.rollbacks.cancelled.iter().map(|since| since.micros()).collect(),
        }
    }

    pub fn into_live(self) -> Result<Handover, Error> {
        let takeover = |StoredTakeover { time, longest_lease }| Takeover {
            time: Time::from_micros(time),
            longest_lease: Duration::from_micros(longest_lease),
        };
        let raw = |records: Vec<StoredRecord>| records.into_iter().map(|record| (record.key, record.value)).collect();
        Ok(Handover {
            owner: self.owner,
            took_over: self.took_over.map(takeover),
            longest_lease: Duration::from_micros(self.longest_lease),
            targets: raw(self.targets),
            messages: self.messages.into_iter().map(message::Message::into_live).collect::<Result<_, _>>()?,
            delivered: Time::from_micros(self.delivered),
            desk: raw(self.desk),
            forecasts: raw(self.forecasts),
            written: self.written.map(Time::from_micros),
            revision: self.revision,
            silences: self.silences.into_iter().map(StoredSilences::into_live).collect::<Result<_, _>>()?,
            forgettings: self.forgettings.into_iter().map(control::Forgetting::into_live).collect::<Result<_, _>>()?,
            rollbacks: Rollbacks {
                active: self.rollbacks.into_iter().map(undo::Rollback::into_live).collect(),
                cancelled: self.cancelled.into_iter().map(Time::from_micros).collect(),
            },
        })
    }
}
