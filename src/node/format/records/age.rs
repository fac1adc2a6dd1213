//! The record of how far the history has aged. There is one, with an empty key.

use prost::Message;

use crate::node::format::Error;
use crate::time::Time;

#[derive(Message)]
struct Age {
    #[prost(sfixed64, tag = 1)]
    reached: i64,
}

pub fn encode(reached: Time) -> Vec<u8> {
    Age { reached: reached.micros() }.encode_to_vec()
}

pub fn decode(value: &[u8]) -> Result<Time, Error> {
    Ok(Time::from_micros(Age::decode(value)?.reached))
}
