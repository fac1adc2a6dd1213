//! A leader's handover as the text of an annotation: `FORMAT:BASE64`.
//!
//! Format 1 is bare Base64, which has no colon. So a replica that knows only format 1 cannot read a later handover,
//! and refuses to lead.

pub(super) mod stored;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::Message;

use self::stored::StoredHandover;
pub use self::stored::{Handover, RawRecord, Takeover};
use super::compression::{compress, decompress};
use super::{Error, FORMAT, ladder};

pub fn encode(handover: &Handover) -> String {
    let compressed = compress(&StoredHandover::new(handover).encode_to_vec());
    format!("{FORMAT}:{}", BASE64_STANDARD.encode(compressed))
}

pub fn decode(text: &str) -> Result<Handover, Error> {
    let (format, base64) = match text.split_once(':') {
        Some((number, base64)) => (number.parse().map_err(|_| Error::NoFormat)?, base64),
        None => (1, text),
    };
    // A newer format may differ in all that follows its number.
    if format > FORMAT {
        return Err(Error::Newer(format));
    }
    let plain = ladder::handover(format, decompress(&BASE64_STANDARD.decode(base64)?)?)?;
    StoredHandover::decode(&*plain)?.into_live()
}
