//! A stream's record: its last tick.

use prost::Message;

use crate::node::format::Error;
use crate::time::Time;

#[derive(Message)]
pub struct Stream {
    #[prost(sfixed64, optional, tag = 1)]
    pub ticked: Option<i64>,
}

pub fn encode(ticked: Time) -> Vec<u8> {
    Stream { ticked: Some(ticked.micros()) }.encode_to_vec()
}

pub fn decode(value: &[u8]) -> Result<Option<Time>, Error> {
    Ok(Stream::decode(value)?.ticked.map(Time::from_micros))
}
