//! The desk's records: tickets, share history, and providers' activity.

use std::collections::BTreeMap;

use prost::{Message, Oneof};

use super::activity::{Activity, ActivityKey};
use crate::admission::{self, TicketState};
use crate::metrics::{Labels, Name};
use crate::node::format::{Error, labels, stored_enum};
use crate::policy::Standing;
use crate::time::{Duration, Time};

stored_enum!(Priority for crate::policy::Priority { Low = 0, Medium = 1, High = 2 });
stored_enum!(Rank for admission::Rank {
    VeryUnderserved = 0,
    Underserved = 1,
    Compliant = 2,
    Overserved = 3,
    VeryOverserved = 4,
});

#[derive(Message)]
pub struct DeskKey {
    #[prost(oneof = "Key", tags = "1, 2, 4, 5")]
    pub key: Option<Key>,
}

#[derive(Oneof)]
pub enum Key {
    #[prost(message, tag = 1)]
    Activity(ActivityKey),
    #[prost(message, tag = 2)]
    Ticket(TicketKey),
    #[prost(message, tag = 4)]
    Work(WorkKey),
    /// A share.
    #[prost(string, tag = 5)]
    Ranks(String),
}

#[derive(Message)]
pub struct TicketKey {
    #[prost(string, tag = 1)]
    pub pool: String,
    #[prost(string, tag = 2)]
    pub job: String,
}

#[derive(Message)]
pub struct WorkKey {
    #[prost(string, tag = 1)]
    pub share: String,
    #[prost(sfixed64, tag = 2)]
    pub bucket: i64,
    #[prost(string, tag = 3)]
    pub group: String,
}

pub fn encode_key(live: &admission::Key) -> Vec<u8> {
    let key = match live {
        admission::Key::Activity(key) => Key::Activity(ActivityKey::new(key)),
        admission::Key::Ticket(pool, job) => Key::Ticket(TicketKey { pool: pool.to_string(), job: job.to_string() }),
        admission::Key::Work(share, bucket, group) => {
            Key::Work(WorkKey { share: share.to_string(), bucket: bucket.micros(), group: group.to_string() })
        }
        admission::Key::Ranks(share) => Key::Ranks(share.to_string()),
    };
    DeskKey { key: Some(key) }.encode_to_vec()
}

pub fn decode_key(key: &[u8]) -> Result<admission::Key, Error> {
    Ok(match DeskKey::decode(key)?.key.ok_or(Error::Missing("a key"))? {
        Key::Activity(key) => admission::Key::Activity(key.into_live()?),
        Key::Ticket(TicketKey { pool, job }) => admission::Key::Ticket(pool.into(), job.into()),
        Key::Work(WorkKey { share, bucket, group }) => {
            admission::Key::Work(share.into(), Time::from_micros(bucket), group.into())
        }
        Key::Ranks(share) => admission::Key::Ranks(share.into()),
    })
}

pub fn is_of_activity(key: &[u8]) -> bool {
    DeskKey::decode(key).is_ok_and(|decoded| matches!(decoded.key, Some(Key::Activity(_))))
}

pub fn is_of_ticket(key: &[u8]) -> bool {
    DeskKey::decode(key).is_ok_and(|decoded| matches!(decoded.key, Some(Key::Ticket(_))))
}

#[derive(Message)]
pub struct DeskValue {
    #[prost(oneof = "Value", tags = "1, 2, 4, 5")]
    pub value: Option<Value>,
}

#[derive(Oneof)]
pub enum Value {
    #[prost(message, tag = 1)]
    Activity(Activity),
    #[prost(message, tag = 2)]
    Ticket(Ticket),
    #[prost(double, tag = 4)]
    Work(f64),
    #[prost(message, tag = 5)]
    Ranks(Ranks),
}

pub fn encode(live: &admission::Record) -> Vec<u8> {
    let value = match live {
        admission::Record::Activity(record) => Value::Activity(Activity::new(record)),
        admission::Record::Ticket(ticket) => Value::Ticket(Ticket::new(ticket)),
        admission::Record::Work(work) => Value::Work(*work),
        admission::Record::Ranks(ranks) => Value::Ranks(Ranks::new(ranks)),
    };
    DeskValue { value: Some(value) }.encode_to_vec()
}

pub fn decode(value: &[u8]) -> Result<admission::Record, Error> {
    Ok(match DeskValue::decode(value)?.value.ok_or(Error::Missing("a value"))? {
        Value::Activity(record) => admission::Record::Activity(record.into_live()?),
        Value::Ticket(ticket) => admission::Record::Ticket(ticket.into_live()?),
        Value::Work(work) => admission::Record::Work(work),
        Value::Ranks(ranks) => admission::Record::Ranks(ranks.into_live()?),
    })
}

#[derive(Message)]
pub struct Ticket {
    #[prost(string, tag = 1)]
    pub job: String,
    #[prost(uint64, tag = 2)]
    pub number: u64,
    #[prost(bytes, tag = 3)]
    pub labels: Vec<u8>,
    #[prost(sfixed64, tag = 4)]
    pub arrived: i64,
    #[prost(enumeration = "Priority", tag = 5)]
    pub priority: i32,
    #[prost(bool, tag = 6)]
    pub borrows: bool,
    /// Positions in the pool's priority map.
    #[prost(uint64, optional, tag = 7)]
    pub deciding_entry: Option<u64>,
    #[prost(uint64, optional, tag = 8)]
    pub failed_entry: Option<u64>,
    /// None while it waits.
    #[prost(message, optional, tag = 9)]
    pub grant: Option<Grant>,
    #[prost(int64, tag = 10)]
    pub lease: i64,
    #[prost(string, optional, tag = 11)]
    pub holder: Option<String>,
}

#[derive(Message)]
pub struct Grant {
    #[prost(sfixed64, tag = 1)]
    pub since: i64,
    #[prost(enumeration = "Priority", tag = 2)]
    pub slot: i32,
}

impl Ticket {
    fn new(live: &admission::Ticket) -> Ticket {
        let grant = match live.state {
            TicketState::Waiting => None,
            TicketState::Running { since, slot } => Some(Grant { since: since.micros(), slot: Priority::number(slot) }),
        };
        Ticket {
            job: live.job.to_string(),
            number: live.number,
            labels: labels::encode(&live.labels),
            arrived: live.arrived.micros(),
            priority: Priority::number(live.standing.priority),
            borrows: live.standing.borrows,
            deciding_entry: live.standing.entry.map(|position| position as u64),
            failed_entry: live.standing.failed.map(|position| position as u64),
            grant,
            lease: live.lease.micros(),
            holder: live.holder.as_deref().map(String::from),
        }
    }

    fn into_live(self) -> Result<admission::Ticket, Error> {
        let state = match self.grant {
            None => TicketState::Waiting,
            Some(Grant { since, slot }) => {
                TicketState::Running { since: Time::from_micros(since), slot: Priority::live(slot)? }
            }
        };
        Ok(admission::Ticket {
            job: self.job.into(),
            number: self.number,
            labels: labels::decode(&self.labels)?,
            arrived: Time::from_micros(self.arrived),
            standing: Standing {
                priority: Priority::live(self.priority)?,
                borrows: self.borrows,
                entry: self.deciding_entry.map(|position| position as usize),
                failed: self.failed_entry.map(|position| position as usize),
            },
            state,
            lease: Duration::from_micros(self.lease),
            holder: self.holder.map(Into::into),
            // The desk works these out from the policies and the time.
            partition: Labels::default(),
            group: 0,
            lease_ends: Time::default(),
            deadline: Time::default(),
        })
    }
}

#[derive(Message)]
pub struct Ranks {
    #[prost(btree_map = "string, enumeration(Rank)", tag = 1)]
    pub by_group: BTreeMap<String, i32>,
}

impl Ranks {
    fn new(live: &BTreeMap<Name, admission::Rank>) -> Ranks {
        Ranks { by_group: live.iter().map(|(group, &rank)| (group.to_string(), Rank::number(rank))).collect() }
    }

    fn into_live(self) -> Result<BTreeMap<Name, admission::Rank>, Error> {
        self.by_group.into_iter().map(|(group, rank)| Ok((group.into(), Rank::live(rank)?))).collect()
    }
}
