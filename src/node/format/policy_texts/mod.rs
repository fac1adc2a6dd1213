//! The files of a policy set, so that a past frame is explained by the policies of its time.

pub(super) mod stored;

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use prost::Message;

use self::stored::PolicyTexts;
use super::compression::{compress, decompress};
use super::{Error, FORMAT, ladder};
use crate::policy::Texts;
use crate::redact::redact;

/// For the history. Secrets in the texts are left out.
pub fn encode(files: &Texts) -> Vec<u8> {
    compress(&PolicyTexts::new(files, |file| redact(&file.text)).encode_to_vec())
}

pub fn decode(format: u32, compressed: &[u8]) -> Result<Texts, Error> {
    let plain = ladder::policy_texts(format, decompress(compressed)?)?;
    Ok(PolicyTexts::decode(&*plain)?.into_live())
}

/// The last good set is a file of its own, since it cannot run without its secrets.
pub fn encode_last_good(files: &Texts) -> std::io::Result<Vec<u8>> {
    wrap_file(PolicyTexts::new(files, |file| file.text.clone()).encode_to_vec())
}

pub fn decode_last_good(file: &[u8]) -> Result<Texts, Error> {
    let (format, texts) = unwrap_file(file)?;
    Ok(PolicyTexts::decode(&*ladder::policy_texts(format, texts)?)?.into_live())
}

/// A file beside the database is this message, gzipped.
#[derive(Message)]
struct StateFile {
    #[prost(uint32, tag = 1)]
    format: u32,
    /// A message of that format.
    #[prost(bytes, tag = 2)]
    content: Vec<u8>,
}

pub(super) fn wrap_file(content: Vec<u8>) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&StateFile { format: FORMAT, content }.encode_to_vec())?;
    encoder.finish()
}

/// Gives its format and its content.
pub(super) fn unwrap_file(file: &[u8]) -> Result<(u32, Vec<u8>), Error> {
    let mut plain = Vec::new();
    GzDecoder::new(file).read_to_end(&mut plain)?;
    let StateFile { format, content } = StateFile::decode(&*plain)?;
    if format > FORMAT { Err(Error::Newer(format)) } else { Ok((format, content)) }
}
