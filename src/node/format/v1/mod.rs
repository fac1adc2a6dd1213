//! Format 1, which Trimtab 0.1.0 wrote: postcard, with letters as JSON.
//!
//! Postcard knows fields and variants by position alone, so **the types here never change**, nor does their order.
//! They name no live type, and convert only into the messages of format 2.

mod common;
mod desk;
mod frame;
mod letter;
mod policy_records;
mod reason;

use prost::Message;
use serde::Deserialize;

use self::common::{Duration, Map, Time};
use super::frame::delta::Delta;
use super::handover::stored::{StoredHandover, StoredRecord, StoredTakeover};
use super::policy_texts::stored::{File, PolicyTexts};
use super::records::{Record, Space, encode_name};
use super::{Error, records};

pub fn record(Record { space, key, value }: Record) -> Result<Vec<Record>, Error> {
    let name = || postcard::from_bytes(&key).map(encode_name);
    let (key, value) = match space {
        Space::Target => (name()?, policy_records::target(&value)?),
        Space::Watchdog => (name()?, policy_records::watchdog(&value)?),
        Space::Alert => (name()?, policy_records::alert(&value)?),
        Space::Stream => {
            let [stream, roster] = policy_records::stream(&value)?;
            let roster = Record { space: Space::Roster, key: name()?, value: roster };
            return Ok(vec![Record { space, key: name()?, value: stream }, roster]);
        }
        Space::Roster | Space::Window | Space::Clock | Space::Forgettings | Space::Revision | Space::Forecast => {
            return Err(Error::Missing("a kind that format 1 has"));
        }
        Space::Desk => match desk::key(&key)?.zip(desk::value(&value)?) {
            Some(record) => record,
            None => return Ok(Vec::new()),
        },
        Space::Message => {
            let message = letter::letter(postcard::from_bytes(&value)?)?;
            (records::message::encode_key(postcard::from_bytes(&key)?), message.encode_to_vec())
        }
    };
    Ok(vec![Record { space, key, value }])
}

pub fn frame(plain: Vec<u8>) -> Result<Vec<u8>, Error> {
    let whole = postcard::from_bytes::<frame::States>(&plain)?.upgrade();
    Ok(Delta { whole: Some(whole.encode_to_vec()), ..Delta::default() }.encode_to_vec())
}

pub fn policy_texts(plain: Vec<u8>) -> Result<Vec<u8>, Error> {
    let files: [Vec<(String, String)>; 2] = postcard::from_bytes(&plain)?;
    let [policies, scripts] =
        files.map(|files| files.into_iter().map(|(name, text)| File { name, text, team: None }).collect());
    Ok(PolicyTexts { policies, scripts }.encode_to_vec())
}

#[derive(Deserialize)]
struct Handover {
    owner: String,
    took_over: Option<(Time, Duration)>,
    longest_lease: Duration,
    targets: Map<Vec<u8>, Vec<u8>>,
    letters: Vec<String>,
    delivered: Time,
}

pub fn handover(plain: Vec<u8>) -> Result<Vec<u8>, Error> {
    let old: Handover = postcard::from_bytes(&plain)?;
    let mut targets = Vec::new();
    for (key, value) in old.targets {
        for Record { key, value, .. } in record(Record { space: Space::Target, key, value })? {
            targets.push(StoredRecord { key, value });
        }
    }
    let handover = StoredHandover {
        owner: old.owner,
        took_over: old.took_over.map(|(time, longest_lease)| StoredTakeover { time, longest_lease }),
        longest_lease: old.longest_lease,
        targets,
        messages: old.letters.iter().map(|json| letter::letter(json)).collect::<Result<_, _>>()?,
        delivered: old.delivered,
        desk: Vec::new(),
        written: None,
        revision: 0,
        ..StoredHandover::default()
    };
    Ok(handover.encode_to_vec())
}
