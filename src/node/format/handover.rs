//! A leader's handover as the text of an annotation: `FORMAT:BASE64`.
//!
//! Format 1 is bare Base64, which has no colon. So a replica that knows only format 1 cannot read a later handover,
//! and refuses to lead.

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;

use super::compression::{compress, decompress};
use super::records::letter::Letter;
use super::{Error, FORMAT, ladder};
use crate::host::failover;
use crate::time::{Duration, Time};

#[derive(Message)]
pub(super) struct Handover {
    #[prost(string, tag = 1)]
    pub owner: String,
    #[prost(message, optional, tag = 2)]
    pub took_over: Option<Takeover>,
    #[prost(int64, tag = 3)]
    pub longest_lease: i64,
    #[prost(message, repeated, tag = 4)]
    pub targets: Vec<TargetRecord>,
    #[prost(message, repeated, tag = 5)]
    pub letters: Vec<Letter>,
    #[prost(sfixed64, tag = 6)]
    pub delivered: i64,
}

#[derive(Message)]
pub(super) struct Takeover {
    #[prost(sfixed64, tag = 1)]
    pub time: i64,
    #[prost(int64, tag = 2)]
    pub longest_lease: i64,
}

#[derive(Message)]
pub(super) struct TargetRecord {
    #[prost(bytes, tag = 1)]
    pub key: Vec<u8>,
    #[prost(bytes, tag = 2)]
    pub value: Vec<u8>,
}

impl Handover {
    fn new(live: &failover::Handover) -> Handover {
        let takeover =
            |(time, lease): (Time, Duration)| Takeover { time: time.micros(), longest_lease: lease.micros() };
        Handover {
            owner: live.owner.clone(),
            took_over: live.took_over.map(takeover),
            longest_lease: live.longest_lease.micros(),
            targets: live.targets.iter().cloned().map(|(key, value)| TargetRecord { key, value }).collect(),
            letters: live.letters.iter().map(Letter::new).collect(),
            delivered: live.delivered.micros(),
        }
    }

    fn into_live(self) -> Result<failover::Handover, Error> {
        let takeover =
            |Takeover { time, longest_lease }| (Time::from_micros(time), Duration::from_micros(longest_lease));
        Ok(failover::Handover {
            owner: self.owner,
            took_over: self.took_over.map(takeover),
            longest_lease: Duration::from_micros(self.longest_lease),
            targets: self.targets.into_iter().map(|TargetRecord { key, value }| (key, value)).collect(),
            letters: self.letters.into_iter().map(Letter::into_live).collect::<Result<_, _>>()?,
            delivered: Time::from_micros(self.delivered),
        })
    }
}

pub fn encode(handover: &failover::Handover) -> String {
    let compressed = compress(&Handover::new(handover).encode_to_vec());
    format!("{FORMAT}:{}", BASE64_STANDARD.encode(compressed))
}

pub fn decode(text: &str) -> Result<failover::Handover, Error> {
    let (format, base64) = match text.split_once(':') {
        Some((number, base64)) => (number.parse().map_err(|_| Error::NoFormat)?, base64),
        None => (1, text),
    };
    // A newer format may differ in all that follows its number.
    if format > FORMAT {
        return Err(Error::Newer(format));
    }
    let plain = ladder::handover(format, decompress(&BASE64_STANDARD.decode(base64)?)?)?;
    Handover::decode(&*plain)?.into_live()
}
