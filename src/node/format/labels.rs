//! A label set as bytes: names and values in turn, sorted by name, each after its length as a varint.
//! Equal sets give equal bytes, so they can be part of a key.

use prost::encoding::{decode_varint, encode_varint};

use super::Error;
use crate::metrics::Labels;

pub fn append<'a>(sorted: impl IntoIterator<Item = (&'a str, &'a str)>, bytes: &mut Vec<u8>) {
    for (name, value) in sorted {
        for text in [name, value] {
            encode_varint(text.len() as u64, bytes);
            bytes.extend_from_slice(text.as_bytes());
        }
    }
}

/// As one of several in a row, and so after its length.
pub fn append_delimited(labels: &Labels, bytes: &mut Vec<u8>) {
    let start = bytes.len();
    bytes.push(0);
    append(labels.iter(), bytes);
    match bytes.len() - start - 1 {
        length @ ..0x80 => bytes[start] = length as u8,
        length => {
            let mut delimiter = Vec::new();
            encode_varint(length as u64, &mut delimiter);
            bytes.splice(start..=start, delimiter);
        }
    }
}

/// Takes the bytes that follow a length off the front.
pub fn take_delimited<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], Error> {
    let length = usize::try_from(decode_varint(bytes)?).map_err(|_| Error::Length)?;
    bytes.split_off(..length).ok_or(Error::Length)
}

pub fn encode(labels: &Labels) -> Vec<u8> {
    // Room for most sets, so that they take one allocation.
    let mut bytes = Vec::with_capacity(64);
    append(labels.iter(), &mut bytes);
    bytes
}

pub fn decode(mut bytes: &[u8]) -> Result<Labels, Error> {
    let mut pairs = Vec::new();
    while !bytes.is_empty() {
        let name = take_text(&mut bytes).ok_or(Error::Labels)?;
        let value = take_text(&mut bytes).ok_or(Error::Labels)?;
        pairs.push((name, value));
    }
    if !pairs.is_sorted_by(|(earlier, _), (later, _)| earlier < later) {
        return Err(Error::Labels);
    }
    // Not `Labels::new`: its limits are for input, and a join can give an instance more labels than they allow.
    Ok(Labels::pack(pairs))
}

fn take_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    str::from_utf8(take_delimited(bytes).ok()?).ok()
}
