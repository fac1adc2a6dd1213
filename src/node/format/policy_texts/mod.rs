//! The files of a policy set, so that a past frame is explained by the policies of its time.

pub(super) mod stored;

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use prost::Message;

pub use self::stored::Files;
use self::stored::PolicyTexts;
use super::compression::{compress, decompress};
use super::{Error, FORMAT, ladder};
use crate::redact::redact;

/// For the history. Secrets in the texts are left out.
pub fn encode(files: &Files) -> Vec<u8> {
    compress(&PolicyTexts::new(files, |file| redact(&file.text)).encode_to_vec())
}

pub fn decode(format: u32, compressed: &[u8]) -> Result<Files, Error> {
    let plain = ladder::policy_texts(format, decompress(compressed)?)?;
    Ok(PolicyTexts::decode(&*plain)?.into_live())
}

/// The last good set is a file of its own, since it cannot run without its secrets: this message, gzipped.
#[derive(Message)]
struct LastGood {
    #[prost(uint32, tag = 1)]
    format: u32,
    /// A [`PolicyTexts`] of that format.
    #[prost(bytes, tag = 2)]
    texts: Vec<u8>,
}

pub fn encode_last_good(files: &Files) -> std::io::Result<Vec<u8>> {
    let texts = PolicyTexts::new(files, |file| file.text.clone()).encode_to_vec();
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&LastGood { format: FORMAT, texts }.encode_to_vec())?;
    encoder.finish()
}

pub fn decode_last_good(compressed: &[u8]) -> Result<Files, Error> {
    let mut plain = Vec::new();
    GzDecoder::new(compressed).read_to_end(&mut plain)?;
    let LastGood { format, texts } = LastGood::decode(&*plain)?;
    Ok(PolicyTexts::decode(&*ladder::policy_texts(format, texts)?)?.into_live())
}
