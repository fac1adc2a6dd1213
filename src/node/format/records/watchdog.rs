//! A watchdog's record: which of its queues are armed or tripped.

use prost::Message;

use super::control::Silences;
use crate::evidence::Unknown;
use crate::fingerprint::Fingerprint;
use crate::metrics::Labels;
use crate::node::format::{Error, labels};
use crate::rules::{self, Awaited, WatchdogState};
use crate::time::Time;

#[derive(Message)]
pub struct Watchdog {
    #[prost(message, repeated, tag = 1)]
    pub queues: Vec<Queue>,
    /// Of its definition; 0 where that is not known.
    #[prost(fixed64, tag = 2)]
    pub fingerprint: u64,
    #[prost(message, optional, tag = 3)]
    pub silences: Option<Silences>,
}

pub fn encode(state: &WatchdogState) -> Vec<u8> {
    let queues = state.queues.iter().map(|(labels, queue)| Queue::new(labels, queue));
    Watchdog { queues: queues.collect(), fingerprint: state.fingerprint.0, silences: Silences::new(&state.silences) }
        .encode_to_vec()
}

/// The watchdog as it resumes at `now`.
pub fn decode(value: &[u8], now: Time) -> Result<WatchdogState, Error> {
    let Watchdog { queues, fingerprint, silences } = Watchdog::decode(value)?;
    let queues = queues.into_iter().map(|queue| queue.into_live(now)).collect::<Result<_, _>>()?;
    Ok(WatchdogState {
        queues,
        fingerprint: Fingerprint(fingerprint),
        silences: Silences::live(silences)?,
        ..WatchdogState::default()
    })
}

#[derive(Message)]
pub struct Queue {
    #[prost(bytes, tag = 1)]
    pub labels: Vec<u8>,
    #[prost(bool, tag = 2)]
    pub armed: bool,
    #[prost(sfixed64, optional, tag = 3)]
    pub tripped: Option<i64>,
    #[prost(sfixed64, optional, tag = 4)]
    pub grace_until: Option<i64>,
    #[prost(bool, tag = 5)]
    pub has_excused_a_restart: bool,
    #[prost(sfixed64, optional, tag = 6)]
    pub told: Option<i64>,
    #[prost(double, optional, tag = 7)]
    pub told_depth: Option<f64>,
}

impl Queue {
    fn new(labels: &Labels, live: &rules::Queue) -> Queue {
        Queue {
            labels: labels::encode(labels),
            armed: live.armed,
            tripped: live.tripped.map(Time::micros),
            grace_until: live.grace_until.map(Time::micros),
            has_excused_a_restart: live.has_excused_a_restart,
            told: live.told.map(|(time, _)| time.micros()),
            told_depth: live.told.map(|(_, depth)| depth),
        }
    }

    fn into_live(self, now: Time) -> Result<(Labels, rules::Queue), Error> {
        let queue = rules::Queue {
            armed: self.armed,
            tripped: self.tripped.map(Time::from_micros),
            grace_until: self.grace_until.map(Time::from_micros),
            has_excused_a_restart: self.has_excused_a_restart,
            told: self.told.map(Time::from_micros).zip(self.told_depth),
            unknown: Some(Unknown::Restarted),
            awaited: Some(Awaited::Restart(now)),
            ..rules::Queue::default()
        };
        Ok((labels::decode(&self.labels)?, queue))
    }
}
