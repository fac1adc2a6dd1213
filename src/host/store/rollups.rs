//! The tables `rollups` and `lanes`, which serve only plots.
//!
//! A roll-up's `time` is that of its last tick. `lanes` says where a policy has been, and the last set that had it there.

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::ledger::ROW_OVERHEAD;
use crate::fingerprint::Fingerprint;
use crate::metrics::Name;
use crate::node::format::FORMAT;
use crate::node::format::rollup::{self, Encoded, Merger};
use crate::policy::{Kind, PolicySet};
use crate::time::{Duration, Time};
use crate::views::Rollup;

/// A stream and an interval.
pub type LaneId = (Name, Duration);

/// The most frames in a row that are expected to lack a roll-up.
pub const MOST_UNROLLED: u32 = Rollup::MOST_IDLE_TICKS + 64;
/// A level whose roll-ups are as wide as this is the last.
const WIDEST: Duration = Duration::hours(12);

pub fn top_level(every: Duration) -> u8 {
    (0..u8::MAX).find(|&level| Rollup::width(every, level) >= WIDEST).unwrap_or_default()
}

/// A roll-up in the format that it was written in.
pub struct Stored {
    format: u32,
    encoded: Encoded,
}

impl Stored {
    /// None if the row is gone, or has a value of the wrong type.
    pub fn read(database: &Connection, seq: i64) -> rusqlite::Result<Option<Stored>> {
        let mut statement = database.prepare_cached("SELECT first, time, format, data FROM rollups WHERE seq = ?")?;
        let values = statement.query_row([seq], |row: &Row| Ok(row.try_into().ok())).optional()?.flatten();
        Ok(values.map(|(first, last, format, data): (_, _, _, Vec<u8>)| {
            let [first, last] = [first, last].map(Time::from_micros);
            Stored { format, encoded: Encoded { first, last, data: data.into() } }
        }))
    }

    pub fn first(&self) -> Time {
        self.encoded.first
    }

    /// With only the policies that are wanted. None if it is damaged.
    pub fn decode(&self, is_wanted: impl Fn(Kind, &str) -> bool) -> Option<Rollup> {
        rollup::decode(self.format, &self.encoded, is_wanted).ok()
    }

    /// One that is damaged leaves a gap.
    pub fn add_to(&self, merger: &mut Merger, every: Duration) {
        let _ = merger.add(self.format, &self.encoded, every);
    }
}

pub fn insert(database: &Connection, (stream, every): &LaneId, level: u8, rollup: &Encoded) -> rusqlite::Result<()> {
    let Encoded { first, last, data } = rollup;
    let values = params![last.micros(), first.micros(), &**stream, every.to_string(), level, FORMAT, &**data];
    database.prepare_cached("INSERT INTO rollups VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)")?.execute(values)?;
    Ok(())
}

/// The last tick before a time that a level has, or else [`Time::MIN`].
pub fn last_before(database: &Connection, (stream, every): &LaneId, level: u8, time: Time) -> rusqlite::Result<Time> {
    let mut statement = database.prepare_cached(
        "SELECT time FROM rollups WHERE stream = ? AND every = ? AND level = ? AND time < ? \
         AND typeof(time) = 'integer' ORDER BY time DESC LIMIT 1",
    )?;
    let micros = statement.query_row(params![&**stream, every.to_string(), level, time.micros()], |row| row.get(0));
    Ok(micros.optional()?.map_or(Time::MIN, Time::from_micros))
}

/// Moves a row up by a level, unless a coarser one has its ticks or there is no such level. Says whether it did.
pub fn raise_if_unmerged(database: &Connection, every: Duration, level: u8, seq: i64) -> rusqlite::Result<bool> {
    let mut raise = database.prepare_cached(
        "UPDATE rollups AS own SET level = level + 1 WHERE seq = ? AND NOT EXISTS (SELECT 1 FROM rollups \
         WHERE stream = own.stream AND every = own.every AND level = own.level + 1 AND time >= own.time AND first <= own.time)",
    )?;
    Ok(level < top_level(every) && raise.execute([seq])? > 0)
}

/// The rows of a level from one time up to and with another, oldest first.
pub fn between(database: &Connection, lane: &LaneId, level: u8, from: Time, to: Time) -> rusqlite::Result<Vec<i64>> {
    let mut statement = database.prepare_cached(
        "SELECT seq FROM rollups WHERE stream = ? AND every = ? AND level = ? AND time BETWEEN ? AND ? ORDER BY time",
    )?;
    let values = params![&*lane.0, lane.1.to_string(), level, from.micros(), to.micros()];
    statement.query_map(values, |row| row.get(0))?.collect()
}

/// What [`write_lanes`] may add.
pub fn bytes_of_lanes(policies: &PolicySet) -> u64 {
    policies.ticking().map(|policy| (policy.common.name.len() + policy.common.stream.len()) as u64 + ROW_OVERHEAD).sum()
}

/// Notes the lane of each policy in a set, and forgets those of the sets that have left the history.
pub fn write_lanes(connection: &mut Connection, policies: &PolicySet, set: Fingerprint) -> rusqlite::Result<()> {
    let (database, set) = (connection.transaction()?, set.to_string());
    database.execute("DELETE FROM lanes WHERE policies NOT IN (SELECT hash FROM policies)", [])?;
    for policy in policies.ticking() {
        let (kind, common) = (<&str>::from(policy.kind), policy.common);
        let values = params![kind, &*common.name, &*common.stream, common.every.to_string(), set];
        database.prepare_cached("REPLACE INTO lanes VALUES (?, ?, ?, ?, ?)")?.execute(values)?;
    }
    database.commit()
}
