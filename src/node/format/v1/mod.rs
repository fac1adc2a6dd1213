//! Format 1, which Trimtab 0.1.0 wrote: postcard, with letters as JSON.
//!
//! Postcard knows fields and variants by position alone, so **the types here never change**, nor does their order.
//! They name no live type, and convert only into the messages of format 2.

mod desk;
mod frame;
mod letter;
mod policy_records;
mod reason;

use prost::Message;
use serde::Deserialize;

use super::records::{Record, Space, encode_name};
use super::{Error, handover, labels, policy_texts, records};

/// Both in microseconds.
type Time = i64;
type Duration = i64;
/// The pairs of a map, in the order in which they were written.
type Map<K, V> = Vec<(K, V)>;

/// An enum without fields, whose variants have the same names in format 2.
macro_rules! frozen_enum {
    ($(#[$attribute:meta])* $name:ident => $next:ty { $($variant:ident),+ $(,)? }) => {
        #[derive(Clone, Copy, serde::Deserialize)]
        $(#[$attribute])*
        pub enum $name {
            $($variant),+
        }

        impl $name {
            pub fn number(self) -> i32 {
                match self {
                    $($name::$variant => <$next>::$variant.into()),+
                }
            }
        }
    };
}
use frozen_enum;

/// A label set, already as format 2 has it. Format 1 has one string of names and values in turn, each after one
/// character whose code is its length.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Labels(Vec<u8>);

impl TryFrom<String> for Labels {
    type Error = Error;

    fn try_from(packed: String) -> Result<Labels, Error> {
        fn take<'a>(rest: &mut &'a str) -> Result<&'a str, Error> {
            let mut chars = rest.chars();
            let length = chars.next().ok_or(Error::Labels)? as usize;
            let (text, tail) = chars.as_str().split_at_checked(length).ok_or(Error::Labels)?;
            *rest = tail;
            Ok(text)
        }
        let (mut rest, mut bytes) = (packed.as_str(), Vec::new());
        while !rest.is_empty() {
            labels::append([(take(&mut rest)?, take(&mut rest)?)], &mut bytes);
        }
        Ok(Labels(bytes))
    }
}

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
        Space::Roster | Space::Window | Space::Clock => return Err(Error::Missing("a kind that format 1 has")),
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
    Ok(postcard::from_bytes::<frame::States>(&plain)?.upgrade().encode_to_vec())
}

pub fn policy_texts(plain: Vec<u8>) -> Result<Vec<u8>, Error> {
    let files: [Vec<(String, String)>; 2] = postcard::from_bytes(&plain)?;
    let [policies, scripts] =
        files.map(|files| files.into_iter().map(|(name, text)| policy_texts::File { name, text }).collect());
    Ok(policy_texts::PolicyTexts { policies, scripts }.encode_to_vec())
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
            targets.push(handover::StoredRecord { key, value });
        }
    }
    let handover = handover::StoredHandover {
        owner: old.owner,
        took_over: old.took_over.map(|(time, longest_lease)| handover::StoredTakeover { time, longest_lease }),
        longest_lease: old.longest_lease,
        targets,
        messages: old.letters.iter().map(|json| letter::letter(json)).collect::<Result<_, _>>()?,
        delivered: old.delivered,
        desk: Vec::new(),
        written: None,
    };
    Ok(handover.encode_to_vec())
}
