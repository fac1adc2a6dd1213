//! Writes the tables `rollups` and `lanes`, which serve only plots.
//!
//! A stream hands in the roll-ups of level 0. Each that begins a new stretch of the next level closes the stretch
//! before, which is then merged into one row there. So nothing is held in memory, and a restart loses nothing.

use rusqlite::{Connection, Row, params};

use super::frames::Versioned;
use super::pruning::ROW_OVERHEAD;
use crate::engine::Snapshot;
use crate::html::Rollup;
use crate::node::Frame;
use crate::node::format::rollup::{self, Encoded};
use crate::time::{Duration, Time};

/// `time` is that of a roll-up's last tick. `lanes` says where a policy has been, and the last set that had it there.
pub const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS rollups (seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, first INTEGER NOT NULL, stream TEXT NOT NULL, every TEXT NOT NULL, level INTEGER NOT NULL, data BLOB NOT NULL);
    CREATE INDEX IF NOT EXISTS rollups_by_lane ON rollups (stream, every, level, time);
    CREATE TABLE IF NOT EXISTS lanes (kind TEXT, name TEXT, stream TEXT, every TEXT, policies TEXT NOT NULL, PRIMARY KEY (kind, name, stream, every)) WITHOUT ROWID;";

/// The most frames in a row that are expected to lack a roll-up.
pub const MOST_UNROLLED: u32 = 64;
/// A level whose roll-ups are as wide as this is the last.
const WIDEST: Duration = Duration::hours(12);

pub fn top_level(every: Duration) -> u8 {
    (0..u8::MAX).find(|&level| Rollup::width(every, level) >= WIDEST).unwrap_or_default()
}

/// From the columns `first`, `time` and `data`.
pub fn from_row(row: &Row) -> rusqlite::Result<Encoded> {
    let time = |column| Time::from_micros(row.get(column).unwrap_or_default());
    Ok(Encoded { first: time("first"), last: time("time"), data: row.get("data").unwrap_or_default() })
}

/// Notes the lane of each policy in the frame's set.
pub fn write_lanes(database: &Connection, frame: &Frame) -> rusqlite::Result<()> {
    let mut statement = database.prepare_cached("REPLACE INTO lanes VALUES (?, ?, ?, ?, ?)")?;
    let set = frame.fingerprint.to_string();
    for policy in frame.policies.ticking() {
        let (kind, common) = (<&str>::from(policy.kind), policy.common);
        statement.execute(params![kind, &*common.name, &*common.stream, common.every.to_string(), set])?;
    }
    Ok(())
}

/// Stores the roll-up that came with a frame, and gives the bytes that all the new rows take.
pub fn write(database: &Connection, frame: &Frame) -> rusqlite::Result<u64> {
    let Some(closed) = &frame.rollup else { return Ok(0) };
    let lane = Lane { database, frame, every: frame.every.to_string() };
    let mut bytes = 0;
    for rollup in lane.left_out_before(closed.first)?.iter().chain([closed]) {
        bytes += lane.insert(0, rollup)?;
    }
    Ok(bytes)
}

struct Lane<'a> {
    database: &'a Connection,
    frame: &'a Frame,
    every: String,
}

impl Lane<'_> {
    fn insert(&self, level: u8, Encoded { first, last, data }: &Encoded) -> rusqlite::Result<u64> {
        let values = params![last.micros(), first.micros(), &*self.frame.stream, self.every, level, data];
        self.database.prepare_cached("INSERT INTO rollups VALUES (NULL, ?, ?, ?, ?, ?, ?)")?.execute(values)?;
        let mut bytes = data.len() as u64 + ROW_OVERHEAD;
        let wider = Rollup::width(self.frame.every, level + 1);
        if level < top_level(self.frame.every)
            && let Some(previous) = self.last_before(level, *first)?
            && previous < first.floor(wider)
            && let Some(merged) = self.merge(level, previous.floor(wider), previous)?
        {
            bytes += self.insert(level + 1, &rollup::encode(&merged))?;
        }
        Ok(bytes)
    }

    /// The last tick before a time that a level has.
    fn last_before(&self, level: u8, time: Time) -> rusqlite::Result<Option<Time>> {
        let newest = "SELECT max(time) FROM rollups WHERE stream = ? AND every = ? AND level = ? AND time < ?";
        let values = params![&*self.frame.stream, self.every, level, time.micros()];
        let micros: Option<i64> = self.database.prepare_cached(newest)?.query_row(values, |row| row.get(0))?;
        Ok(micros.map(Time::from_micros))
    }

    fn merge(&self, level: u8, from: Time, to: Time) -> rusqlite::Result<Option<Rollup>> {
        let mut statement = self.database.prepare_cached(
            "SELECT * FROM rollups WHERE stream = ? AND every = ? AND level = ? AND time BETWEEN ? AND ? ORDER BY time",
        )?;
        let values = params![&*self.frame.stream, self.every, level, from.micros(), to.micros()];
        let mut merged: Option<Rollup> = None;
        for part in statement.query_map(values, from_row)? {
            if let Ok(part) = rollup::decode(&part?, |_, _| true) {
                merged.get_or_insert_with(|| Rollup::new(part.first)).add(part);
            }
        }
        Ok(merged)
    }

    /// Rolls up the frames whose roll-up never came, because the host stopped or the disk fell behind.
    fn left_out_before(&self, time: Time) -> rusqlite::Result<Vec<Encoded>> {
        let Frame { stream, every, policies, .. } = self.frame;
        let mut statement = self.database.prepare_cached(
            "SELECT time, format, data FROM frames WHERE seq IN (SELECT seq FROM frames \
             WHERE stream = ? AND every = ? AND time > ? AND time < ? ORDER BY time DESC LIMIT ?) ORDER BY time",
        )?;
        let rolled = self.last_before(0, time)?.unwrap_or(Time::MIN);
        let mut rows =
            statement.query(params![&**stream, self.every, rolled.micros(), time.micros(), MOST_UNROLLED])?;
        let mut rollups: Vec<Rollup> = Vec::new();
        while let Some(row) = rows.next()? {
            let Ok(states) = Versioned::from_row(row)?.frame() else { continue };
            let time = Time::from_micros(row.get("time")?);
            if rollups.last().is_none_or(|open| open.is_over(time, *every)) {
                rollups.push(Rollup::new(time));
            }
            if let Some(open) = rollups.last_mut() {
                open.note(time, &Snapshot::of(policies.clone(), &states), policies.ticking());
            }
        }
        Ok(rollups.iter().map(rollup::encode).collect())
    }
}
