//! A letter that waits to be delivered.

use std::collections::BTreeMap;

use prost::{Message, Oneof};

use crate::fingerprint::Fingerprint;
use crate::host::delivery;
use crate::node::format::{Error, labels, stored_enum};
use crate::time::Time;

stored_enum!(Kind for crate::policy::Kind { Rule = 0, Target = 1, Watchdog = 2, Alert = 3, Pool = 4, Share = 5 });

#[derive(Message)]
struct LetterKey {
    #[prost(uint64, tag = 1)]
    number: u64,
}

pub fn encode_key(number: u64) -> Vec<u8> {
    LetterKey { number }.encode_to_vec()
}

pub fn encode(letter: &delivery::Letter) -> Vec<u8> {
    Letter::new(letter).encode_to_vec()
}

pub fn decode(value: &[u8]) -> Result<delivery::Letter, Error> {
    Letter::decode(value)?.into_live()
}

#[derive(Message)]
pub struct Letter {
    #[prost(uint64, tag = 1)]
    pub number: u64,
    #[prost(string, tag = 2)]
    pub subject: String,
    #[prost(oneof = "Address", tags = "3, 4, 5")]
    pub address: Option<Address>,
    #[prost(oneof = "Content", tags = "6, 7, 8")]
    pub content: Option<Content>,
}

impl Letter {
    pub fn new(live: &delivery::Letter) -> Letter {
        Letter {
            number: live.number,
            subject: live.subject.to_string(),
            address: Some(Address::new(&live.address)),
            content: Some(Content::new(&live.content)),
        }
    }

    pub fn into_live(self) -> Result<delivery::Letter, Error> {
        Ok(delivery::Letter {
            number: self.number,
            subject: self.subject.into(),
            address: self.address.ok_or(Error::Missing("an address"))?.into_live(),
            content: self.content.ok_or(Error::Missing("a letter's content"))?.into_live()?,
        })
    }
}

#[derive(Oneof)]
pub enum Address {
    #[prost(string, tag = 3)]
    Receiver(String),
    #[prost(message, tag = 4)]
    Alertmanager(ClusterMember),
    /// A target.
    #[prost(string, tag = 5)]
    Workload(String),
}

#[derive(Message)]
pub struct ClusterMember {
    #[prost(string, tag = 1)]
    pub receiver: String,
    #[prost(fixed64, tag = 2)]
    pub url_hash: u64,
}

impl Address {
    fn new(live: &delivery::Address) -> Address {
        match live {
            delivery::Address::Receiver(name) => Address::Receiver(name.to_string()),
            delivery::Address::Alertmanager(name, url) => {
                Address::Alertmanager(ClusterMember { receiver: name.to_string(), url_hash: url.0 })
            }
            delivery::Address::Workload(target) => Address::Workload(target.to_string()),
        }
    }

    fn into_live(self) -> delivery::Address {
        match self {
            Address::Receiver(name) => delivery::Address::Receiver(name.into()),
            Address::Alertmanager(ClusterMember { receiver, url_hash }) => {
                delivery::Address::Alertmanager(receiver.into(), Fingerprint(url_hash))
            }
            Address::Workload(target) => delivery::Address::Workload(target.into()),
        }
    }
}

#[derive(Oneof)]
pub enum Content {
    /// The JSON of the public API.
    #[prost(string, tag = 6)]
    Decision(String),
    #[prost(message, tag = 7)]
    Notification(Notification),
    #[prost(message, tag = 8)]
    Resize(Resize),
}

#[derive(Message)]
pub struct Resize {
    #[prost(bytes, tag = 1)]
    pub labels: Vec<u8>,
    #[prost(uint32, tag = 2)]
    pub to: u32,
    #[prost(uint32, tag = 3)]
    pub least_expected: u32,
    #[prost(uint32, tag = 4)]
    pub most_expected: u32,
}

impl Content {
    fn new(live: &delivery::Content) -> Content {
        match live {
            // A decision has nothing that JSON cannot hold.
            delivery::Content::Decision(decision) => {
                Content::Decision(serde_json::to_string(decision).unwrap_or_default())
            }
            delivery::Content::Notification(notification) => Content::Notification(Notification::new(notification)),
            delivery::Content::Resize { labels, to, expected } => Content::Resize(Resize {
                labels: labels::encode(labels),
                to: *to,
                least_expected: expected.0,
                most_expected: expected.1,
            }),
        }
    }

    fn into_live(self) -> Result<delivery::Content, Error> {
        Ok(match self {
            Content::Decision(json) => delivery::Content::Decision(serde_json::from_str(&json)?),
            Content::Notification(notification) => delivery::Content::Notification(notification.into_live()?),
            Content::Resize(resize) => delivery::Content::Resize {
                labels: labels::decode(&resize.labels)?,
                to: resize.to,
                expected: (resize.least_expected, resize.most_expected),
            },
        })
    }
}

#[derive(Message)]
pub struct Notification {
    #[prost(enumeration = "Kind", tag = 1)]
    pub kind: i32,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(btree_map = "string, string", tag = 3)]
    pub labels: BTreeMap<String, String>,
    #[prost(btree_map = "string, string", tag = 4)]
    pub annotations: BTreeMap<String, String>,
    #[prost(string, tag = 5)]
    pub reason: String,
    #[prost(sfixed64, tag = 6)]
    pub starts: i64,
    #[prost(enumeration = "Life", tag = 7)]
    pub life: i32,
    /// Of `Life::Ended`.
    #[prost(sfixed64, tag = 8)]
    pub ended: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub enum Life {
    Lasting = 0,
    Ended = 1,
    Passing = 2,
}

impl Notification {
    fn new(live: &delivery::Notification) -> Notification {
        let (life, ended) = match live.life {
            delivery::Life::Lasting => (Life::Lasting, 0),
            delivery::Life::Ended(time) => (Life::Ended, time.micros()),
            delivery::Life::Passing => (Life::Passing, 0),
        };
        Notification {
            kind: Kind::number(live.kind),
            name: live.name.to_string(),
            labels: live.labels.clone(),
            annotations: live.annotations.clone(),
            reason: live.reason.clone(),
            starts: live.starts.micros(),
            life: life.into(),
            ended,
        }
    }

    fn into_live(self) -> Result<delivery::Notification, Error> {
        let life = match Life::try_from(self.life)? {
            Life::Lasting => delivery::Life::Lasting,
            Life::Ended => delivery::Life::Ended(Time::from_micros(self.ended)),
            Life::Passing => delivery::Life::Passing,
        };
        Ok(delivery::Notification {
            kind: Kind::live(self.kind)?,
            name: self.name.into(),
            labels: self.labels,
            annotations: self.annotations,
            reason: self.reason,
            starts: Time::from_micros(self.starts),
            life,
        })
    }
}
