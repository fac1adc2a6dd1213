//! A stream's record: how far it has come, and how many series to expect back after a restart.

use prost::Message;

use crate::host::format::Error;
use crate::metrics::Name;
use crate::time::Time;

#[derive(Debug, PartialEq)]
pub struct Progress {
    /// The last tick.
    pub ticked: Option<Time>,
    /// The number of series of each pushed metric.
    pub census: Vec<(Name, usize)>,
}

#[derive(Message)]
pub struct Stream {
    #[prost(sfixed64, optional, tag = 1)]
    pub ticked: Option<i64>,
    #[prost(message, repeated, tag = 2)]
    pub census: Vec<SeriesCount>,
}

#[derive(Message)]
pub struct SeriesCount {
    #[prost(string, tag = 1)]
    pub metric: String,
    #[prost(uint64, tag = 2)]
    pub series: u64,
}

pub fn encode(progress: &Progress) -> Vec<u8> {
    let count = |(metric, series): &(Name, usize)| SeriesCount { metric: metric.to_string(), series: *series as u64 };
    Stream { ticked: progress.ticked.map(Time::micros), census: progress.census.iter().map(count).collect() }
        .encode_to_vec()
}

pub fn decode(value: &[u8]) -> Result<Progress, Error> {
    let stream = Stream::decode(value)?;
    Ok(Progress {
        ticked: stream.ticked.map(Time::from_micros),
        census: stream.census.into_iter().map(|count| (count.metric.into(), count.series as usize)).collect(),
    })
}
