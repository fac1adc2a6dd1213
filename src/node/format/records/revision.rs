//! An entry of `changes`, under its number.

use prost::Message;

use crate::metrics::Name;
use crate::node::format::{Error, stored_enum};
use crate::node::revision as live;
use crate::policy::Changes;
use crate::time::Time;

stored_enum!(Cause for live::RevisionCause { Start = 0, Reload = 1, Rollback = 2 });

#[derive(Message)]
struct RevisionKey {
    #[prost(uint64, tag = 1)]
    number: u64,
}

pub fn encode_key(number: u64) -> Vec<u8> {
    RevisionKey { number }.encode_to_vec()
}

pub fn decode_key(key: &[u8]) -> Result<u64, Error> {
    Ok(RevisionKey::decode(key)?.number)
}

#[derive(Message)]
pub struct Owner {
    /// None for the administrator.
    #[prost(string, optional, tag = 1)]
    team: Option<String>,
}

impl Owner {
    pub fn new(live: &Option<Name>) -> Owner {
        Owner { team: live.as_deref().map(String::from) }
    }

    pub fn into_live(self) -> Option<Name> {
        self.team.map(Name::from)
    }
}

#[derive(Message)]
struct Revision {
    #[prost(sfixed64, tag = 1)]
    time: i64,
    #[prost(enumeration = "Cause", tag = 2)]
    cause: i32,
    #[prost(message, repeated, tag = 3)]
    owners: Vec<Owner>,
    #[prost(string, tag = 4)]
    hash: String,
    #[prost(string, repeated, tag = 5)]
    added: Vec<String>,
    #[prost(string, repeated, tag = 6)]
    changed: Vec<String>,
    #[prost(string, repeated, tag = 7)]
    removed: Vec<String>,
    #[prost(string, tag = 8)]
    diff: String,
    #[prost(string, optional, tag = 9)]
    reason: Option<String>,
}

pub fn encode(live: &live::Revision) -> Vec<u8> {
    let Changes { added, changed, removed } = live.changes.clone();
    let revision = Revision {
        time: live.time.micros(),
        cause: Cause::number(live.cause),
        owners: live.owners.iter().map(Owner::new).collect(),
        hash: live.hash.clone(),
        added,
        changed,
        removed,
        diff: live.diff.clone(),
        reason: live.reason.as_deref().map(String::from),
    };
    revision.encode_to_vec()
}

pub fn decode(value: &[u8]) -> Result<live::Revision, Error> {
    let Revision { time, cause, owners, hash, added, changed, removed, diff, reason } = Revision::decode(value)?;
    Ok(live::Revision {
        time: Time::from_micros(time),
        cause: Cause::live(cause)?,
        owners: owners.into_iter().map(Owner::into_live).collect(),
        hash,
        changes: Changes { added, changed, removed },
        diff,
        reason: reason.map(Name::from),
    })
}
