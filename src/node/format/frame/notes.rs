//! What the rows of a frame refer to by number. Each note is there once, however many rows share it.

use prost::Message;
use prost::bytes::Bytes;

use super::reasons::ReasonNumbers;
use crate::metrics::OrderedSet;
use crate::node::format::Error;

#[derive(Default)]
pub struct Notes {
    pub reasons: ReasonNumbers,
    pub rests: OrderedSet<Vec<u8>>,
    /// Reused for each rest.
    encoded: Vec<u8>,
}

impl Notes {
    pub fn rest(&mut self, message: &impl Message) -> u32 {
        self.encoded.clear();
        // A `Vec` has room for anything.
        let _ = message.encode(&mut self.encoded);
        let known = self.rests.get_index_of(&self.encoded);
        known.unwrap_or_else(|| self.rests.insert_full(self.encoded.clone()).0) as u32
    }
}

pub fn decode_rest<M: Message + Default>(rests: &[Bytes], number: u64) -> Result<M, Error> {
    Ok(M::decode(&**rests.get(number as usize).ok_or(Error::Missing("a part of a row"))?)?)
}
