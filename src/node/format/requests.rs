//! The requests that rules made on one tick. They may come by the thousand, so they are stored together and not as JSON.

use prost::Message;
use prost::bytes::Bytes;

use super::compression::{Compressor, decompress};
use super::records::target::Direction;
use super::{Error, labels, ladder};
use crate::decision::{Decision, Detail};
use crate::policy::{self, EventKind, Kind};
use crate::time::Time;

const REQUESTS: u32 = 1;

#[derive(Message)]
struct Requests {
    #[prost(bytes = "bytes", repeated, tag = 1)]
    list: Vec<Bytes>,
}

#[derive(Message)]
struct Request {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(bytes, tag = 2)]
    labels: Vec<u8>,
    #[prost(enumeration = "Direction", tag = 3)]
    direction: i32,
    #[prost(fixed64, tag = 4)]
    value_bits: u64,
    #[prost(uint32, tag = 5)]
    step: u32,
    #[prost(string, tag = 6)]
    reason: String,
    #[prost(string, tag = 7)]
    id: String,
}

/// The first field of a [`Request`], to pass over those of other rules.
#[derive(Message)]
struct OnlyName {
    #[prost(bytes = "bytes", tag = 1)]
    name: Bytes,
}

/// Whether [`encode`] keeps all of a decision but its time.
pub fn can_hold(decision: &Decision) -> bool {
    decision.kind == Kind::Rule
        && matches!(decision.detail, Detail::Request { .. })
        && matches!(decision.event, EventKind::Add | EventKind::Reduce)
        && decision.only_to.is_empty()
        && !decision.silenced
}

pub fn encode<'a>(requests: impl IntoIterator<Item = &'a Decision>) -> Vec<u8> {
    // One message is used for all, so that a request costs no allocation.
    let (mut out, mut request) = (Compressor::new(), Request::default());
    for Decision { name, labels, event, detail, reason, id, .. } in requests {
        request.clear();
        request.name.push_str(name);
        labels::append(labels.iter(), &mut request.labels);
        if *event == EventKind::Reduce {
            request.direction = Direction::number(policy::Direction::Reduce);
        }
        if let Detail::Request { value, step } = detail {
            request.value_bits = value.to_bits();
            request.step = *step;
        }
        request.reason.push_str(reason);
        request.id.push_str(id);
        out.put(REQUESTS, &request);
    }
    out.finish()
}

/// None stands in for each request that is not of the rule which is wanted, if one is.
pub fn decode(
    format: u32,
    compressed: &[u8],
    time: Time,
    wanted: Option<&str>,
) -> Result<Vec<Option<Decision>>, Error> {
    let plain = Bytes::from(ladder::requests(format, decompress(compressed)?)?);
    let decode_one = |bytes: Bytes| {
        if let Some(wanted) = wanted
            && OnlyName::decode(bytes.clone())?.name != wanted
        {
            return Ok(None);
        }
        let Request { name, labels, direction, value_bits, step, reason, id } = Request::decode(bytes)?;
        Ok(Some(Decision {
            time,
            kind: Kind::Rule,
            name: name.into(),
            labels: labels::decode(&labels)?,
            event: Direction::live(direction)?.into(),
            detail: Detail::Request { value: f64::from_bits(value_bits), step },
            reason,
            id,
            only_to: Vec::new(),
            silenced: false,
        }))
    };
    Requests::decode(plain)?.list.into_iter().map(decode_one).collect()
}
