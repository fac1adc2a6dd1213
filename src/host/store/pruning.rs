//! Keeps the history within its age and size.

use rusqlite::{Connection, Row};

use super::frames;
use super::losses::Count;
use crate::host::clock::now;
use crate::time::Time;

/// What a row takes besides its data, with its index entries.
pub const ROW_OVERHEAD: u64 = 100;
/// Rows looked at in one commit, beyond those that the size demands, so that none takes long.
const MOST_AGED: usize = 10_000;

/// A table that only grows at one end and shrinks at the other.
#[derive(Clone, Copy)]
pub struct Log {
    table: &'static str,
    pub bytes: u64,
}

#[derive(Clone, Copy)]
pub struct Logs {
    pub decisions: Log,
    pub frames: Log,
    pub rollups: Log,
}

/// Which rows are too old.
#[derive(Clone, Copy)]
pub struct Aged {
    pub before: Time,
    /// A row from after this was written under a wrong clock. It goes with the first old row that follows it.
    pub future: Time,
}

impl Aged {
    pub const NONE: Aged = Aged { before: Time::MIN, future: Time::MAX };
}

impl Log {
    fn measure(connection: &Connection, table: &'static str) -> rusqlite::Result<Log> {
        let total = format!("SELECT coalesce(sum(octet_length(data) + {ROW_OVERHEAD}), 0) FROM {table}");
        Ok(Log { table, bytes: connection.query_row(&total, [], |row| row.get::<_, i64>(0))?.unsigned_abs() })
    }

    /// Drops the oldest rows until the rest are young and few enough, and says how many it dropped. Those from
    /// `spared` on stay in any case.
    pub fn prune(&mut self, connection: &Connection, aged: Aged, room: u64, spared: i64) -> rusqlite::Result<usize> {
        let table = self.table;
        let mut oldest = connection
            .prepare_cached(&format!("SELECT seq, time, octet_length(data) FROM {table} WHERE seq < ? ORDER BY seq"))?;
        let (mut last, mut left) = (None, self.bytes);
        // A damaged time is taken for one from a wrong clock.
        let read = |row: &Row| {
            Ok((row.get::<_, i64>(0)?, row.get(1).map_or(Time::MAX, Time::from_micros), row.get::<_, i64>(2)?))
        };
        for (count, row) in oldest.query_map([spared], read)?.enumerate() {
            let (seq, time, size) = row?;
            let is_crowded = left > room;
            if !is_crowded && (count >= MOST_AGED || (aged.before..=aged.future).contains(&time)) {
                break;
            }
            left = left.saturating_sub(size.unsigned_abs() + ROW_OVERHEAD);
            if is_crowded || time < aged.before {
                last = Some(seq);
                self.bytes = left;
            }
        }
        let Some(last) = last else { return Ok(0) };
        connection.prepare_cached(&format!("DELETE FROM {table} WHERE seq <= ?"))?.execute([last])
    }
}

impl Logs {
    pub fn measure(connection: &Connection) -> rusqlite::Result<Logs> {
        let [decisions, frames] = [Log::measure(connection, "decisions")?, Log::measure(connection, "frames")?];
        // Format 1 has no such table, and no fault in it is a reason not to start.
        let rollups = Log::measure(connection, "rollups").unwrap_or(Log { table: "rollups", bytes: 0 });
        Ok(Logs { decisions, frames, rollups })
    }

    pub fn bytes(&self) -> u64 {
        self.decisions.bytes + self.frames.bytes + self.rollups.bytes
    }

    /// Decisions and roll-ups may each take a quarter of `size`, though roll-ups are pruned apart.
    /// The frames from `first_new` on stay.
    pub fn prune(
        &mut self,
        connection: &Connection,
        aged: Aged,
        size: u64,
        first_new: Option<i64>,
    ) -> rusqlite::Result<()> {
        self.decisions.prune(connection, aged, size / 4, i64::MAX)?;
        let Some(first_new) = first_new else { return Ok(()) };
        let texts: i64 =
            connection.query_row("SELECT coalesce(sum(octet_length(data)), 0) FROM policies", [], |row| row.get(0))?;
        let room = size.saturating_sub(self.decisions.bytes + self.rollups.bytes.min(size / 4) + texts.unsigned_abs());
        self.frames.prune(connection, aged, room, first_new)?;
        // A set that is no longer in force goes with its last frame.
        connection.execute("DELETE FROM policies WHERE last_frame < (SELECT min(seq) FROM frames)", [])?;
        Ok(())
    }

    /// A roll-up goes with its last frame.
    pub fn prune_rollups(&mut self, connection: &Connection, size: u64) -> rusqlite::Result<()> {
        let aged = Aged { before: frames::begin(connection)?.unwrap_or(Time::MIN), future: now() };
        let mut rollups = self.rollups;
        rollups.prune(connection, aged, size / 4, i64::MAX)?;
        self.rollups = rollups;
        Ok(())
    }

    /// Drops about so many bytes, from the log that has more than its part.
    pub fn shed(&mut self, connection: &Connection, bytes: u64) -> rusqlite::Result<Count> {
        let shed = |log: &mut Log| log.prune(connection, Aged::NONE, log.bytes.saturating_sub(bytes), i64::MAX);
        let (quarter, mut rollups) = (self.bytes() / 4, self.rollups);
        if rollups.bytes > quarter && matches!(shed(&mut rollups), Ok(1..)) {
            self.rollups = rollups;
            Ok(Count::default())
        } else if self.decisions.bytes > quarter || self.frames.bytes == 0 {
            Ok(Count { decisions: shed(&mut self.decisions)?, ticks: 0 })
        } else {
            Ok(Count { decisions: 0, ticks: shed(&mut self.frames)? })
        }
    }
}
