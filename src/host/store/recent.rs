//! A bounded sample of the stored frames, for plots. Nothing is kept or computed for them until someone looks.

use rusqlite::{OptionalExtension, params};

use super::Store;
use super::journal::Stored;
use crate::engine::States;
use crate::time::{Duration, Time};

const MOST_FRAMES: u64 = 240;
const FEWEST_FRAMES: u64 = 8;
/// Of a large lane, only as many frames are read as fit into this.
const MOST_BYTES: u64 = 8 << 20;

impl Store {
    /// The time of the oldest frame.
    pub fn frames_begin(&self) -> Result<Option<Time>, String> {
        let oldest = "SELECT time FROM frames ORDER BY seq LIMIT 1";
        self.read(|connection| {
            Ok(connection.query_row(oldest, [], |row| row.get(0)).optional()?.map(Time::from_micros))
        })
    }

    /// Visits evenly spaced frames of a lane, oldest first, each with its time and how long it may stand for.
    pub fn sample_frames(
        &self,
        (stream, every): (&str, Duration),
        (from, to): (Time, Time),
        mut visit: impl FnMut(Time, Duration, &States),
    ) -> Result<(), String> {
        let latest = |after: Time, until: Time| {
            self.read(|connection| {
                let mut statement = connection.prepare_cached(
                    "SELECT time, format, data FROM frames WHERE stream = ? AND every = ? AND time > ? AND time <= ? \
                     ORDER BY time DESC, seq DESC LIMIT 1",
                )?;
                let lane = params![stream, every.to_string(), after.micros(), until.micros()];
                Ok(statement.query_row(lane, |row| Ok((row.get("time")?, Stored::from_row(row)?))).optional()?)
            })
        };
        let Some((_, newest)) = latest(from - every, to)? else { return Ok(()) };
        let count = (MOST_BYTES / newest.data.len().max(1) as u64).clamp(FEWEST_FRAMES, MOST_FRAMES);
        // Whole ticks, so that a page that refreshes shows the same ones again.
        let step = every.times(((to - from).count(every) / count + 1) as f64);
        let mut until = from.floor(step);
        while until < to + step {
            // A damaged frame leaves a gap in the plot.
            if let Some((time, stored)) = latest(until - step, until.min(to))?
                && let Ok(states) = stored.frame()
            {
                visit(Time::from_micros(time), step + every, &states);
            }
            until = until + step;
        }
        Ok(())
    }
}
