//! Notices when the whole process has stood still, as when it was stopped. Whatever was sent in that time may be
//! lost. Every time here is an uptime.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use super::clock::uptime;
use crate::time::Duration;

const BEAT: Duration = Duration::millis(400);
const STANDSTILL: Duration = Duration::millis(800);
/// A stream asks about once a minute or more often, so it never misses this many.
const MOST_KEPT: usize = 1_000;

pub struct Pulse(Mutex<Beats>);

struct Beats {
    last: Duration,
    standstills: VecDeque<(Duration, Duration)>,
}

impl Pulse {
    /// It beats on a thread of its own, which no work can hold up, for as long as anything has it.
    pub fn start() -> std::io::Result<Arc<Pulse>> {
        let pulse = Arc::new(Pulse(Mutex::new(Beats { last: uptime(), standstills: VecDeque::new() })));
        let weak = Arc::downgrade(&pulse);
        std::thread::Builder::new().name("pulse".into()).spawn(move || {
            while let Some(pulse) = weak.upgrade() {
                pulse.standstills_after(uptime());
                std::thread::sleep(BEAT.into());
            }
        })?;
        Ok(pulse)
    }

    /// Those that ended after this time, oldest first. Asking is a beat too, so that whoever wakes first knows.
    pub fn standstills_after(&self, time: Duration) -> Vec<(Duration, Duration)> {
        let mut beats = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = uptime();
        let last = std::mem::replace(&mut beats.last, now);
        if now - last > STANDSTILL {
            if beats.standstills.len() == MOST_KEPT {
                beats.standstills.pop_front();
            }
            beats.standstills.push_back((last, now));
        }
        let known = beats.standstills.partition_point(|&(_, end)| end <= time);
        beats.standstills.range(known..).copied().collect()
    }
}
