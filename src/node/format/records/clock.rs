//! What a node remembers of time, so that a wrong clock does no harm after a restart either. There is one such record,
//! with an empty key.

use prost::Message;

use crate::node::format::Error;
use crate::time::Time;

#[derive(Clone, Copy, Debug, Default)]
pub struct ClockRecord {
    /// The time up to which stored things have aged.
    pub aged: Time,
    /// The time by the clock that wrote it, which may have been wrong.
    pub written: Time,
    /// The clock had got this far before it was set.
    pub passed: Time,
    /// Rises each time that this is stored, and so tells an older copy of the state from a newer one.
    pub revision: u64,
    /// Until then, a jump may have cost some of the providers' activity.
    pub activity_complete_from: Time,
}

#[derive(Message)]
struct Clock {
    #[prost(sfixed64, tag = 1)]
    aged: i64,
    #[prost(sfixed64, tag = 2)]
    passed: i64,
    #[prost(uint64, tag = 3)]
    revision: u64,
    #[prost(sfixed64, tag = 4)]
    activity_complete_from: i64,
    #[prost(sfixed64, tag = 5)]
    written: i64,
}

pub fn encode(record: ClockRecord) -> Vec<u8> {
    let clock = Clock {
        aged: record.aged.micros(),
        written: record.written.micros(),
        passed: record.passed.micros(),
        revision: record.revision,
        activity_complete_from: record.activity_complete_from.micros(),
    };
    clock.encode_to_vec()
}

pub fn decode(value: &[u8]) -> Result<ClockRecord, Error> {
    let clock = Clock::decode(value)?;
    Ok(ClockRecord {
        aged: Time::from_micros(clock.aged),
        written: Time::from_micros(clock.written),
        passed: Time::from_micros(clock.passed),
        revision: clock.revision,
        activity_complete_from: Time::from_micros(clock.activity_complete_from),
    })
}
