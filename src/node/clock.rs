//! The node's time. It runs with the monotonic clock, and follows a step of the wall clock only once that has lasted.

use crate::time::{Duration, Jump, Time};

/// A smaller difference between the clocks is no step.
const TOLERANCE: Duration = Duration::seconds(1);
/// For how long the wall clock must keep to a new time before it is believed.
const PROBATION: Duration = Duration::seconds(30);

#[derive(Clone, Copy, Debug)]
pub struct ClockReading {
    pub wall: Time,
    /// By the monotonic clock, since any moment before the node started.
    pub uptime: Duration,
}

pub(super) enum ClockChange {
    /// The wall clock has jumped, or the machine has slept.
    Doubted,
    Followed(Jump),
}

pub(super) struct Clock {
    /// The node's time at an uptime of zero.
    origin: Time,
    uptime: Duration,
    /// The origin by the wall clock while that differs, and the uptime since which it has.
    rival: Option<(Time, Duration)>,
    pub jumps: u64,
    /// With the uptime at which it was seen.
    last_jump: Option<(Jump, Duration)>,
}

fn agree(one: Time, other: Time) -> bool {
    (one - other).max(other - one) <= TOLERANCE
}

impl Clock {
    pub fn new(reading: ClockReading) -> Clock {
        Clock { origin: reading.wall - reading.uptime, uptime: reading.uptime, rival: None, jumps: 0, last_jump: None }
    }

    pub fn origin(&self) -> Time {
        self.origin
    }

    pub fn uptime(&self) -> Duration {
        self.uptime
    }

    pub fn now(&self) -> Time {
        self.origin + self.uptime
    }

    /// By how many seconds the wall clock is ahead while it is not believed.
    pub fn offset(&self) -> f64 {
        self.rival.map_or(0.0, |(origin, _)| origin.seconds() - self.origin.seconds())
    }

    /// The last jump of the wall clock, while someone on call may still wonder about it.
    pub fn recent_jump(&self) -> Option<Jump> {
        self.last_jump.filter(|&(_, seen)| self.uptime - seen < Duration::hours(1)).map(|(jump, _)| jump)
    }

    pub fn advance(&mut self, reading: ClockReading) -> Option<ClockChange> {
        self.uptime = self.uptime.max(reading.uptime);
        let (by_wall, now, wall) = (reading.wall - reading.uptime, self.now(), reading.wall);
        if agree(by_wall, self.origin) {
            if self.rival.take().is_some() {
                tracing::warn!("the wall clock has jumped back to the host's own time, and nothing was changed");
            }
            return None;
        }
        let Some((_, since)) = self.rival.filter(|&(origin, _)| agree(origin, by_wall)) else {
            let jump = Jump { from: now, to: wall };
            tracing::error!("{jump}; the host keeps its own time unless that lasts {PROBATION}");
            self.rival = Some((by_wall, self.uptime));
            self.jumps += 1;
            self.last_jump = Some((jump, self.uptime));
            return Some(ClockChange::Doubted);
        };
        if self.uptime - since < PROBATION {
            return None;
        }
        tracing::error!("the host follows the wall clock from {now} to {wall}; leases and cooldowns keep their length");
        self.origin = by_wall;
        self.rival = None;
        Some(ClockChange::Followed(Jump { from: now, to: self.now() }))
    }
}

/// The time up to which stored things have aged. It is the node's time, except that it cannot leap: it catches up at
/// twice the speed of the monotonic clock. So a wrong clock erases nothing, not even if the host starts under it.
#[derive(Clone, Copy)]
pub(super) struct Age {
    pub reached: Time,
    uptime: Duration,
}

impl Age {
    pub fn new(reached: Time, clock: &Clock) -> Age {
        Age { reached, uptime: clock.uptime() }
    }

    pub fn advance(&mut self, clock: &Clock) {
        let elapsed = clock.uptime() - self.uptime;
        self.reached = self.reached.max(clock.now().min(self.reached + elapsed + elapsed));
        self.uptime = clock.uptime();
    }

    /// What is from before this time has been kept for so long.
    pub fn horizon(&self, clock: &Clock, kept_for: Duration) -> Time {
        self.reached.min(clock.now()) - kept_for
    }
}
