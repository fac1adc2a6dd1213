//! The file that a rollback works from. Like the last good set it holds secrets.

use prost::Message;

use super::policy_texts::stored::PolicyTexts;
use super::records::revision::Owner;
use super::{Error, state_file};
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::node::undo as live;
use crate::time::Time;

#[derive(Message)]
struct Undo {
    #[prost(message, repeated, tag = 1)]
    earlier: Vec<Earlier>,
    #[prost(message, repeated, tag = 2)]
    last: Vec<Owner>,
    #[prost(message, repeated, tag = 3)]
    rollbacks: Vec<Rollback>,
    #[prost(sfixed64, repeated, tag = 4)]
    cancelled: Vec<i64>,
}

#[derive(Message)]
struct Earlier {
    #[prost(message, required, tag = 1)]
    owner: Owner,
    #[prost(message, required, tag = 2)]
    texts: PolicyTexts,
}

pub fn encode(undo: &live::Undo) -> std::io::Result<Vec<u8>> {
    let earlier = undo.earlier.iter().map(|(owner, texts)| Earlier {
        owner: Owner::new(owner),
        texts: PolicyTexts::new(texts, |file| file.text.clone()),
    });
    let cancelled = undo.rollbacks.cancelled.iter().map(|since| since.micros()).collect();
    let (last, rollbacks) = (undo.last.iter().map(Owner::new), undo.rollbacks.active.iter().map(Rollback::new));
    state_file::wrap(
        Undo { earlier: earlier.collect(), last: last.collect(), rollbacks: rollbacks.collect(), cancelled }
            .encode_to_vec(),
    )
}

pub fn decode(file: &[u8]) -> Result<live::Undo, Error> {
    let (_format, plain) = state_file::unwrap(file)?;
    let Undo { earlier, last, rollbacks, cancelled } = Undo::decode(&*plain)?;
    Ok(live::Undo {
        earlier: earlier.into_iter().map(|Earlier { owner, texts }| (owner.into_live(), texts.into_live())).collect(),
        last: last.into_iter().map(Owner::into_live).collect(),
        rollbacks: live::Rollbacks {
            active: rollbacks.into_iter().map(Rollback::into_live).collect(),
            cancelled: cancelled.into_iter().map(Time::from_micros).collect(),
        },
    })
}

/// Handovers hold it too.
#[derive(Message)]
pub struct Rollback {
    #[prost(message, required, tag = 1)]
    owner: Owner,
    #[prost(fixed64, tag = 2)]
    refused: u64,
    #[prost(fixed64, tag = 3)]
    restored: u64,
    #[prost(sfixed64, tag = 4)]
    since: i64,
    #[prost(string, optional, tag = 5)]
    reason: Option<String>,
    #[prost(bool, tag = 6)]
    has_met_refused: bool,
}

impl Rollback {
    pub fn new(live: &live::Rollback) -> Rollback {
        Rollback {
            owner: Owner::new(&live.owner),
            refused: live.refused.0,
            restored: live.restored.0,
            since: live.since.micros(),
            reason: live.reason.as_deref().map(String::from),
            has_met_refused: live.has_met_refused,
        }
    }

    pub fn into_live(self) -> live::Rollback {
        live::Rollback {
            owner: self.owner.into_live(),
            refused: Fingerprint(self.refused),
            restored: Fingerprint(self.restored),
            since: Time::from_micros(self.since),
            reason: self.reason.map(Name::from),
            has_met_refused: self.has_met_refused,
        }
    }
}
