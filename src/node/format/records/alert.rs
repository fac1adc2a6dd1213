//! An alert's record: its instances, and since when each fires.

use prost::Message;

use super::control::Silences;
use crate::fingerprint::Fingerprint;
use crate::metrics::Labels;
use crate::node::format::{Error, labels};
use crate::rules::{self, AlertState};
use crate::time::Time;

#[derive(Message)]
pub struct Alert {
    #[prost(message, repeated, tag = 1)]
    pub signals: Vec<Signal>,
    /// Of its definition; 0 where that is not known.
    #[prost(fixed64, tag = 2)]
    pub fingerprint: u64,
    #[prost(message, optional, tag = 3)]
    pub silences: Option<Silences>,
}

pub fn encode(state: &AlertState) -> Vec<u8> {
    let signals = state.signals.iter().map(|(labels, signal)| Signal::new(labels, signal));
    Alert { signals: signals.collect(), fingerprint: state.fingerprint.0, silences: Silences::new(&state.silences) }
        .encode_to_vec()
}

/// The alert as it resumes at `now`, without streaks: those are in the frames.
pub fn decode(value: &[u8], now: Time) -> Result<AlertState, Error> {
    let Alert { signals, fingerprint, silences } = Alert::decode(value)?;
    let signals = signals.into_iter().map(|signal| signal.into_live(now)).collect::<Result<_, _>>()?;
    Ok(AlertState {
        signals,
        fingerprint: Fingerprint(fingerprint),
        silences: Silences::live(silences)?,
        ..AlertState::default()
    })
}

#[derive(Message)]
pub struct Signal {
    #[prost(bytes, tag = 1)]
    pub labels: Vec<u8>,
    #[prost(sfixed64, optional, tag = 2)]
    pub firing: Option<i64>,
    #[prost(double, optional, tag = 3)]
    pub fired_on: Option<f64>,
}

impl Signal {
    fn new(labels: &Labels, live: &rules::Signal) -> Signal {
        Signal { labels: labels::encode(labels), firing: live.firing.map(Time::micros), fired_on: live.fired_on }
    }

    fn into_live(self, now: Time) -> Result<(Labels, rules::Signal), Error> {
        let signal = rules::Signal::resumed(now, self.firing.map(Time::from_micros));
        Ok((labels::decode(&self.labels)?, rules::Signal { fired_on: self.fired_on, ..signal }))
    }
}
