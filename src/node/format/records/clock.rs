//! What a node remembers of time, so that a wrong clock does no harm after a restart either. There is one such record,
//! with an empty key.

use prost::Message;

use crate::node::format::Error;
use crate::time::Time;

#[derive(Clone, Copy, Debug, Default)]
pub struct ClockRecord {
    /// The time up to which stored things have aged.
    pub aged: Time,
    /// The clock had got this far before it was set.
    pub passed: Time,
}

#[derive(Message)]
struct Clock {
    #[prost(sfixed64, tag = 1)]
    aged: i64,
    #[prost(sfixed64, tag = 2)]
    passed: i64,
}

pub fn encode(ClockRecord { aged, passed }: ClockRecord) -> Vec<u8> {
    Clock { aged: aged.micros(), passed: passed.micros() }.encode_to_vec()
}

pub fn decode(value: &[u8]) -> Result<ClockRecord, Error> {
    let Clock { aged, passed } = Clock::decode(value)?;
    Ok(ClockRecord { aged: Time::from_micros(aged), passed: Time::from_micros(passed) })
}
