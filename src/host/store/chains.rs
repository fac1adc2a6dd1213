//! Writes frames. A row of `frames` is a key, or else has the key of its chain as its `base`.
//!
//! Its `tier` says how long it is worth keeping: each tier twice as long as the one below. A key's tier is that of the
//! longest stretch of 2ⁿ seconds in which it is the first. So the older the history, the fewer keys are left of it, and
//! those are evenly spread.

use std::collections::BTreeMap;

use rusqlite::{Connection, OptionalExtension, params};

use super::ledger::{Ledger, ROW_OVERHEAD, Shelf, time_in};
use super::rollups::LaneId;
use crate::metrics::Name;
use crate::node::format::FORMAT;
use crate::node::{Chain, Frame};
use crate::time::Time;

/// Of a frame that is no key, and of those of format 1.
const DETAIL: u8 = 5;
/// Of a key that shows no tick.
const ORDER: u8 = 6;
const LOWEST_TICK: u8 = 7;
/// Of a frame in which a target, watchdog or alert decided, and at least of all that it is built on.
const DECISIVE: u8 = 9;
/// 48 days.
const HIGHEST: u8 = 22;

/// The chain that each lane is adding to. Its rows have to stay.
#[derive(Clone, Default)]
pub struct OpenChains(BTreeMap<LaneId, StoredChain>);

#[derive(Clone)]
struct StoredChain {
    chain: Chain,
    /// The rows of its first and its last frame.
    key: i64,
    last: i64,
    frames: u32,
    /// The rows from this one on are not yet known to lead to a decision.
    undecided: i64,
}

impl OpenChains {
    /// That of a lane, if it has this row as its key.
    pub fn find(&self, lane: &LaneId, key: i64) -> Option<&Chain> {
        self.0.get(lane).filter(|open| open.key == key).map(|open| &open.chain)
    }

    /// Lets their rows go. Frames that are already on their way will find no place.
    pub fn end_all(&mut self) -> bool {
        let ended = std::mem::take(&mut self.0);
        for open in ended.values() {
            open.chain.end();
        }
        !ended.is_empty()
    }

    /// A lane that has ended sends no frame to say so. Call it while there is no copy of these.
    pub fn forget_abandoned(&mut self) {
        self.0.retain(|_, open| !open.chain.is_abandoned());
    }

    /// False if it has to be left out, since the frame before it was.
    pub fn insert(&mut self, database: &Connection, ledger: &mut Ledger, frame: &Frame) -> rusqlite::Result<bool> {
        let lane = (frame.stream.clone(), frame.every);
        let follows = |open: &&mut StoredChain| open.chain == frame.chain && open.frames == frame.position;
        if frame.position == 0 {
            let key = insert_row(database, ledger, frame, None, tier_of_key(database, frame)?)?;
            self.0.insert(lane, StoredChain { chain: frame.chain.clone(), key, last: key, frames: 1, undecided: key });
        } else if let Some(open) = self.0.get_mut(&lane).filter(follows) {
            open.last = insert_row(database, ledger, frame, Some(open.key), DETAIL)?;
            open.frames += 1;
        } else {
            frame.chain.end();
            return Ok(false);
        }
        for &every in &frame.decisive_lanes {
            if let Some(open) = self.0.get_mut(&(frame.stream.clone(), every)) {
                open.promote(database, ledger, &frame.stream)?;
            }
        }
        Ok(true)
    }
}

impl StoredChain {
    fn promote(&mut self, database: &Connection, ledger: &mut Ledger, stream: &Name) -> rusqlite::Result<()> {
        const ROWS: &str = "(seq = ?1 OR (base = ?1 AND seq >= ?2)) AND tier < ?3";
        if self.undecided > self.last {
            return Ok(());
        }
        let values = params![self.key, self.undecided, DECISIVE];
        let mut by_tier = database.prepare_cached(&format!(
            "SELECT tier, sum(octet_length(data) + {ROW_OVERHEAD}) FROM frames WHERE {ROWS} GROUP BY tier"
        ))?;
        let moved: Vec<(u8, i64)> = by_tier.query_map(values, |row| row.try_into())?.flatten().collect();
        database.prepare_cached(&format!("UPDATE frames SET tier = ?3 WHERE {ROWS}"))?.execute(values)?;
        for (tier, bytes) in moved {
            let [from, to] = [tier, DECISIVE].map(|tier| Shelf::Frames { tier });
            ledger.transfer(database, stream, (from, to), bytes.unsigned_abs())?;
        }
        self.undecided = self.last + 1;
        Ok(())
    }
}

fn insert_row(
    database: &Connection,
    ledger: &mut Ledger,
    Frame { time, stream, every, fingerprint, data, .. }: &Frame,
    base: Option<i64>,
    tier: u8,
) -> rusqlite::Result<i64> {
    let values =
        params![time.micros(), &**stream, every.to_string(), fingerprint.to_string(), data, FORMAT, base, tier];
    let seq = database.prepare_cached("INSERT INTO frames VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)")?.insert(values)?;
    ledger.add(stream, Shelf::Frames { tier }, data.len() as u64 + ROW_OVERHEAD, *time);
    Ok(seq)
}

fn tier_of_key(database: &Connection, frame: &Frame) -> rusqlite::Result<u8> {
    if !frame.is_tick {
        return Ok(ORDER);
    }
    let mut last_key = database.prepare_cached(
        "SELECT time FROM frames INDEXED BY frames_by_lane WHERE stream = ? AND every = ? AND time <= ? \
         AND (format = 1 OR (base IS NULL AND tier >= ?)) ORDER BY time DESC LIMIT 1",
    )?;
    let values = params![&*frame.stream, frame.every.to_string(), frame.time.micros(), LOWEST_TICK];
    let Some(before) = last_key.query_row(values, |row| Ok(time_in(row, 0))).optional()? else { return Ok(HIGHEST) };
    let second = |time: Time| time.micros().div_euclid(1_000_000).cast_unsigned();
    let stretch = (second(before) ^ second(frame.time)).checked_ilog2().unwrap_or_default();
    Ok((stretch as u8).clamp(LOWEST_TICK, HIGHEST))
}
