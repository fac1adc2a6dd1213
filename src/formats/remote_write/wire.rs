//! The protobuf messages of remote write, read in place. None stands for a malformed message throughout.

use prost::encoding::{WireType, decode_key, decode_varint};

use crate::metrics::Observation;
use crate::time::Time;

const STALE_MARKER: u64 = 0x7ff0_0000_0000_0002;

/// The number of the field of a `WriteRequest` that holds a series.
pub const SERIES: u32 = 1;
/// The numbers of the fields of a series.
pub const LABEL: u32 = 1;
pub const SAMPLE: u32 = 2;

pub enum Field<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

/// Takes the first field off a message, and gives its number and its value.
pub fn next_field<'a>(rest: &mut &'a [u8]) -> Option<(u32, Field<'a>)> {
    let (tag, wire_type) = decode_key(rest).ok()?;
    let mut take = |length: usize| rest.split_off(..length);
    let field = match wire_type {
        WireType::SixtyFourBit => Field::Number(u64::from_le_bytes(take(8)?.try_into().ok()?)),
        WireType::ThirtyTwoBit => Field::Bytes(take(4)?),
        WireType::Varint => Field::Number(decode_varint(rest).ok()?),
        WireType::LengthDelimited => {
            let length = decode_varint(rest).ok()?;
            Field::Bytes(rest.split_off(..usize::try_from(length).ok()?)?)
        }
        WireType::StartGroup | WireType::EndGroup => return None,
    };
    Some((tag, field))
}

/// The name and the value of a `Label`.
pub fn label(mut message: &[u8]) -> Option<(&str, &str)> {
    let (mut name, mut value) = ("", "");
    while !message.is_empty() {
        match next_field(&mut message)? {
            (1, Field::Bytes(bytes)) => name = str::from_utf8(bytes).ok()?,
            (2, Field::Bytes(bytes)) => value = str::from_utf8(bytes).ok()?,
            _ => {}
        }
    }
    Some((name, value))
}

/// The time and the value of a `Sample`.
pub fn sample(mut message: &[u8]) -> Option<(Time, Observation)> {
    let mut bits = 0;
    let mut millis = 0;
    while !message.is_empty() {
        match next_field(&mut message)? {
            (1, Field::Number(number)) => bits = number,
            (2, Field::Number(number)) => millis = number.cast_signed(),
            _ => {}
        }
    }
    let value = if bits == STALE_MARKER { Observation::Ended } else { Observation::Number(f64::from_bits(bits)) };
    Some((Time::from_micros(millis.saturating_mul(1000)), value))
}
