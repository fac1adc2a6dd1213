//! Snappy's frame format, whose checksums also reveal damage.

use std::io::{Read, Write};

use snap::read::FrameDecoder;
use snap::write::FrameEncoder;

use super::Error;

/// Takes its input in pieces. It writes to memory, which cannot fail.
pub struct Compressor(FrameEncoder<Vec<u8>>);

impl Compressor {
    pub fn new() -> Compressor {
        Compressor(FrameEncoder::new(Vec::new()))
    }

    pub fn write(&mut self, plain: &[u8]) {
        let _ = self.0.write_all(plain);
    }

    pub fn finish(self) -> Vec<u8> {
        self.0.into_inner().unwrap_or_default()
    }
}

pub fn compress(plain: &[u8]) -> Vec<u8> {
    let mut compressor = Compressor::new();
    compressor.write(plain);
    compressor.finish()
}

pub fn decompress(compressed: &[u8]) -> Result<Vec<u8>, Error> {
    let mut plain = Vec::new();
    FrameDecoder::new(compressed).read_to_end(&mut plain)?;
    // No bytes are a valid message, so data that was cut off whole would pass for an empty state.
    if plain.is_empty() {
        return Err(Error::Missing("all content"));
    }
    Ok(plain)
}
