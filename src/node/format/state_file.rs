//! A file beside the database: a message with its format, gzipped.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use prost::Message;

use super::{Error, FORMAT};

#[derive(Message)]
struct StateFile {
    #[prost(uint32, tag = 1)]
    format: u32,
    #[prost(bytes, tag = 2)]
    content: Vec<u8>,
}

pub(super) fn wrap(content: Vec<u8>) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&StateFile { format: FORMAT, content }.encode_to_vec())?;
    encoder.finish()
}

/// Gives its format and its content.
pub(super) fn unwrap(file: &[u8]) -> Result<(u32, Vec<u8>), Error> {
    let mut plain = Vec::new();
    GzDecoder::new(file).read_to_end(&mut plain)?;
    let StateFile { format, content } = StateFile::decode(&*plain)?;
    if format > FORMAT { Err(Error::Newer(format)) } else { Ok((format, content)) }
}
