//! The node's time. It runs with the monotonic clock, and follows a step of the wall clock only once that has lasted.

use super::format::records::clock::ClockRecord;
use crate::time::{Duration, Jump, Time};

/// A smaller difference between the clocks is no step.
const TOLERANCE: Duration = Duration::seconds(1);
/// For how long the wall clock must keep to a new time before it is believed.
const PROBATION: Duration = Duration::seconds(30);
const RECORD_EVERY: Duration = Duration::millis(100);
/// No receiver remembers the id of a decision for longer.
const IDS_REMEMBERED: Duration = Duration::hours(7 * 24);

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
    /// The uptime since which its time has run without a step.
    steady_since: Duration,
    pub record: ClockRecord,
    /// The uptime at which that was last given out to be stored.
    recorded_at: Option<Duration>,
    pub jumps: u64,
    /// With the uptime at which it was seen.
    last_jump: Option<(Jump, Duration)>,
}

fn agree(one: Time, other: Time) -> bool {
    (one - other).max(other - one) <= TOLERANCE
}

impl Clock {
    pub fn new(reading: ClockReading, record: ClockRecord) -> Clock {
        let mut clock = Clock {
            origin: reading.wall - reading.uptime,
            uptime: reading.uptime,
            rival: None,
            steady_since: reading.uptime,
            record,
            recorded_at: None,
            jumps: 0,
            last_jump: None,
        };
        // Streams that have ended leave no last tick for the next to wait for.
        if record.written > reading.wall {
            clock.note_passed(Jump { from: record.written, to: reading.wall });
        }
        clock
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
        let elapsed = reading.uptime - self.uptime;
        self.uptime = self.uptime + elapsed;
        // Age cannot leap: it catches up with the time at twice the speed of the monotonic clock.
        self.record.aged = self.record.aged.max(self.now().min(self.record.aged + elapsed + elapsed));

        let (by_wall, now, wall) = (reading.wall - reading.uptime, self.now(), reading.wall);
        if agree(by_wall, self.origin) {
            self.rival.take()?;
            tracing::warn!("the wall clock has jumped back to the host's own time, and nothing was changed");
            return Some(ClockChange::Doubted);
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
        self.steady_since = self.uptime;
        self.rival = None;
        let jump = Jump { from: now, to: self.now() };
        self.note_passed(jump);
        Some(ClockChange::Followed(jump))
    }

    /// Tickets make thousands of transactions a second, which need not each write the record.
    pub fn is_record_due(&self) -> bool {
        self.recorded_at.is_none_or(|at| self.uptime - at >= RECORD_EVERY)
    }

    pub fn next_record(&mut self) -> ClockRecord {
        self.recorded_at = Some(self.uptime);
        self.record.revision += 1;
        self.record.written = self.now();
        self.record
    }

    /// Remembers how far the clock had got, where it may soon pass there again.
    pub fn note_passed(&mut self, jump: Jump) {
        let is_near = |time: &Time| *time - jump.to < IDS_REMEMBERED;
        let passed = [self.record.passed, jump.from].into_iter().filter(is_near).max();
        self.record.passed = passed.unwrap_or(self.record.passed);
    }

    /// Whether something may have been decided at this time before.
    pub fn repeats(&self, time: Time) -> bool {
        time <= self.record.passed && self.record.passed - time < IDS_REMEMBERED
    }

    /// What is from before this time has been kept for so long. A wrong clock cannot hasten that, not even one that
    /// the host starts under.
    pub fn horizon(&self, kept_for: Duration) -> Time {
        // All that was stamped by another clock is older than this run, however far behind its age still is.
        let has_outrun_doubt = self.uptime - self.steady_since >= kept_for;
        let aged = if has_outrun_doubt { self.now() } else { self.record.aged.min(self.now()) };
        aged - kept_for
    }
}
