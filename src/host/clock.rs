//! The two clocks of the machine, and the time that the node makes of them.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

use crate::node::ClockReading;
use crate::time::{Duration, Time};

const LONGEST_LEAD: Duration = Duration::seconds(5);

static START: LazyLock<Instant> = LazyLock::new(Instant::now);
/// The node's time at an uptime of zero, in microseconds, for those who need the time and not the node.
static ORIGIN: LazyLock<AtomicI64> = LazyLock::new(|| {
    let ClockReading { wall, uptime } = read();
    AtomicI64::new((wall - uptime).micros())
});

pub fn uptime() -> Duration {
    Duration::from_micros(START.elapsed().as_micros() as i64)
}

pub fn read() -> ClockReading {
    loop {
        let (before, wall, uptime) = (uptime(), jiff::Timestamp::now().into(), uptime());
        // A process that was held up between the two clocks would take that for a jump.
        if uptime - before < Duration::millis(50) {
            return ClockReading { wall, uptime };
        }
    }
}

/// It does not jump when the wall clock does, but only when the node follows that.
pub fn now() -> Time {
    Time::from_micros(ORIGIN.load(Ordering::Relaxed)) + uptime()
}

pub fn set_origin(origin: Time) {
    ORIGIN.store(origin.micros(), Ordering::Relaxed);
}

/// When to ask for something so that the next tick of this interval finds a new answer waiting.
pub fn before_next(now: Time, every: Duration) -> Time {
    let lead = every.times(0.25).min(LONGEST_LEAD);
    (now + lead).next(every) - lead
}
