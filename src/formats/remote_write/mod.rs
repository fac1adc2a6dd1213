//! Prometheus remote write 1.0. The few fields are read in place, so that a series nobody reads costs only its name.

mod markers;

use prost::encoding::{WireType, decode_key, decode_varint};

pub use self::markers::ScrapeTargets;
use super::exposition::Batch;
use crate::metrics::{Labels, Observation, Sample, Wanted};
use crate::time::Time;

const STALE_MARKER: u64 = 0x7ff0_0000_0000_0002;

#[derive(Debug, Default)]
pub struct Request {
    pub batch: Batch,
    /// The samples of `up`, whether or not a policy reads it.
    ups: Vec<Sample>,
    /// Why some of it was left out.
    pub fault: Option<String>,
}

enum Field<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

fn next_field<'a>(rest: &mut &'a [u8]) -> Option<(u32, Field<'a>)> {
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

/// Visits the fields of a message. None if it, or what `visit` reads, is malformed.
fn each_field<'a>(mut message: &'a [u8], mut visit: impl FnMut(u32, Field<'a>) -> Option<()>) -> Option<()> {
    while !message.is_empty() {
        let (tag, field) = next_field(&mut message)?;
        visit(tag, field)?;
    }
    Some(())
}

fn label(message: &[u8]) -> Option<(&str, &str)> {
    let mut pair = ("", "");
    each_field(message, |tag, field| {
        match (tag, field) {
            (1, Field::Bytes(name)) => pair.0 = str::from_utf8(name).ok()?,
            (2, Field::Bytes(value)) => pair.1 = str::from_utf8(value).ok()?,
            _ => {}
        }
        Some(())
    })?;
    Some(pair)
}

fn point(message: &[u8]) -> Option<(Time, Observation)> {
    let (mut bits, mut millis) = (0, 0);
    each_field(message, |tag, field| {
        match (tag, field) {
            (1, Field::Number(number)) => bits = number,
            (2, Field::Number(number)) => millis = number.cast_signed(),
            _ => {}
        }
        Some(())
    })?;
    let value = if bits == STALE_MARKER { Observation::Ended } else { Observation::Number(f64::from_bits(bits)) };
    Some((Time::from_micros(millis.saturating_mul(1000)), value))
}

/// Reads an uncompressed `WriteRequest`. Samples after `latest` and series with bad labels are left out.
pub fn parse(body: &[u8], wanted: &Wanted, latest: Time) -> Result<Request, String> {
    let mut request = Request::default();
    let mut pairs = Vec::new();
    let read = each_field(body, |tag, field| match (tag, field) {
        (1, Field::Bytes(series)) => {
            request.add(series, wanted, latest, &mut pairs).filter(|()| !request.batch.is_overfull())
        }
        _ => Some(()),
    });
    match read {
        Some(()) => Ok(request),
        None if request.batch.is_overfull() => Err(Batch::overfull()),
        None => Err("the body is not a remote write 1.0 request".into()),
    }
}

impl Request {
    fn add<'a>(
        &mut self,
        series: &'a [u8],
        wanted: &Wanted,
        latest: Time,
        pairs: &mut Vec<(&'a str, &'a str)>,
    ) -> Option<()> {
        let (mut name, mut count) = (None, 0);
        each_field(series, |tag, field| {
            match (tag, field) {
                (1, Field::Bytes(pair)) if name.is_none() => {
                    name = Some(label(pair)?).filter(|pair| pair.0 == "__name__").map(|pair| pair.1)
                }
                (2, _) => count += 1,
                _ => {}
            }
            Some(())
        })?;
        let (metric, is_up) = (name.and_then(|name| wanted.get(name)), name == Some("up"));
        self.batch.unread += if metric.is_none() { count } else { 0 };
        if metric.is_none() && !is_up {
            return Some(());
        }
        pairs.clear();
        each_field(series, |tag, field| {
            if let (1, Field::Bytes(pair), ..1000) = (tag, field, pairs.len()) {
                pairs.extend(Some(label(pair)?).filter(|pair| pair.0 != "__name__"));
            }
            Some(())
        })?;
        let Ok(labels) = Labels::new(pairs.iter().copied()).map_err(|error| self.fault = Some(error.to_string()))
        else {
            return Some(());
        };
        each_field(series, |tag, field| {
            let (2, Field::Bytes(sample)) = (tag, field) else { return Some(()) };
            let (time, value) = point(sample)?;
            if time > latest {
                self.fault = Some(super::in_the_future(time));
            } else {
                let sample = |metric| Sample { metric, labels: labels.clone(), time, value };
                self.ups.extend((is_up && self.ups.len() < Batch::MOST).then(|| sample("up".into())));
                self.batch.samples.extend(metric.cloned().map(sample));
            }
            Some(()).filter(|()| !self.batch.is_overfull())
        })
    }
}
