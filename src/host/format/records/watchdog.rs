//! A watchdog's record: which of its queues are armed or tripped.

use prost::Message;

use crate::host::format::{Error, labels};
use crate::metrics::Labels;
use crate::rules::{self, WatchdogState};
use crate::time::Time;

#[derive(Message)]
pub struct Watchdog {
    #[prost(message, repeated, tag = 1)]
    pub queues: Vec<Queue>,
}

pub fn encode(state: &WatchdogState) -> Vec<u8> {
    Watchdog { queues: state.queues.iter().map(|(labels, queue)| Queue::new(labels, queue)).collect() }.encode_to_vec()
}

/// The watchdog as it resumes. A queue whose series do not return stays until `held_until`.
pub fn decode(value: &[u8], held_until: Time) -> Result<WatchdogState, Error> {
    let queues = Watchdog::decode(value)?.queues.into_iter().map(|queue| queue.into_live(held_until));
    Ok(WatchdogState { queues: queues.collect::<Result<_, _>>()?, ..WatchdogState::default() })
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
}

impl Queue {
    fn new(labels: &Labels, live: &rules::Queue) -> Queue {
        Queue {
            labels: labels::encode(labels),
            armed: live.armed,
            tripped: live.tripped.map(Time::micros),
            grace_until: live.grace_until.map(Time::micros),
        }
    }

    fn into_live(self, held_until: Time) -> Result<(Labels, rules::Queue), Error> {
        let tripped = self.tripped.map(Time::from_micros);
        let grace_until = self.grace_until.map(Time::from_micros);
        Ok((labels::decode(&self.labels)?, rules::Queue::resumed(self.armed, tripped, grace_until, held_until)))
    }
}
