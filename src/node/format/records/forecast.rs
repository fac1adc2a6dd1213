//! What one instance of a rule with `serve` has learnt.

use prost::Message;

use crate::fingerprint::Fingerprint;
use crate::forecast::Forecaster;
use crate::metrics::Name;
use crate::node::format::{Error, labels};
use crate::readings::{self, ForecastKey};
use crate::time::{Duration, Time};

/// With the stream, since a rule that has moved leaves a copy behind.
#[derive(Message)]
struct Key {
    #[prost(string, tag = 1)]
    stream: String,
    #[prost(string, tag = 2)]
    rule: String,
    #[prost(fixed64, tag = 3)]
    demand: u64,
    #[prost(bytes, tag = 4)]
    labels: Vec<u8>,
}

pub fn encode_key(stream: &str, ForecastKey { demand, rule, labels }: &ForecastKey) -> Vec<u8> {
    Key { stream: stream.into(), rule: rule.to_string(), demand: demand.0, labels: labels::encode(labels) }
        .encode_to_vec()
}

pub fn decode_key(key: &[u8]) -> Result<(Name, ForecastKey), Error> {
    let Key { stream, rule, demand, labels } = Key::decode(key)?;
    Ok((
        stream.into(),
        ForecastKey { demand: Fingerprint(demand), rule: rule.into(), labels: labels::decode(&labels)? },
    ))
}

#[derive(Message)]
struct Forecast {
    #[prost(sfixed64, tag = 1)]
    seen: i64,
    #[prost(sfixed64, optional, tag = 2)]
    until: Option<i64>,
    #[prost(int64, tag = 3)]
    learnt: i64,
}

pub fn encode(live: &readings::Forecast) -> Vec<u8> {
    Forecast {
        seen: live.seen.micros(),
        until: live.forecaster.until.map(Time::micros),
        learnt: live.forecaster.learnt.micros(),
    }
    .encode_to_vec()
}

pub fn decode(value: &[u8]) -> Result<readings::Forecast, Error> {
    let stored = Forecast::decode(value)?;
    let forecaster =
        Forecaster { until: stored.until.map(Time::from_micros), learnt: Duration::from_micros(stored.learnt) };
    Ok(readings::Forecast { forecaster: forecaster.into(), seen: Time::from_micros(stored.seen) })
}
