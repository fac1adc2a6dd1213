//! Snappy's frame format, whose checksums also reveal damage.

use std::io::{Read, Write};

use prost::{Message, encoding};
use snap::read::FrameDecoder;
use snap::write::FrameEncoder;

use super::Error;

/// Takes its input in pieces, so that no large message is ever whole. It writes to memory, which cannot fail.
pub struct Compressor {
    encoder: FrameEncoder<Vec<u8>>,
    /// Reused for each field.
    field: Vec<u8>,
}

impl Compressor {
    pub fn new() -> Compressor {
        Compressor { encoder: FrameEncoder::new(Vec::new()), field: Vec::new() }
    }

    pub fn write(&mut self, plain: &[u8]) {
        let _ = self.encoder.write_all(plain);
    }

    /// Adds an element to a list of the message. Protocol Buffers let those come one at a time, and interleaved.
    pub fn put(&mut self, tag: u32, element: &impl Message) {
        self.field.clear();
        encoding::message::encode(tag, element, &mut self.field);
        let _ = self.encoder.write_all(&self.field);
    }

    pub fn finish(self) -> Vec<u8> {
        self.encoder.into_inner().unwrap_or_default()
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
