//! Reads what a plot needs: every tick of a short time, and roll-ups of a long one. The longer the time and the wider the
//! lane, the coarser they are, so the cost has a bound and still no tick is left out.

use std::collections::BTreeSet;

use rusqlite::{OptionalExtension, ToSql, params};

use super::error::ReadError;
use super::frames::{Cursor, Tick};
use super::history::History;
use super::ledger::time_in;
use super::rollups::{self, LaneId, Stored};
use crate::engine::States;
use crate::policy::{Kind, Policy};
use crate::time::{Duration, Time};
use crate::views::Rollup;

/// What is read of one level: so few rows of any size, or else up to so many rows and bytes.
const FEW_ROWS: usize = 20;
const MOST_ROWS: usize = 1_000;
const MOST_BYTES: u64 = 8 << 20;
/// A frame costs as much to draw as its key is large, and a byte of that far more than one of a roll-up.
const COST_OF_A_KEY: u64 = 4;
/// So many frames are read whatever their size, since their roll-up may only be late.
const MOST_READ_ANYWAY: usize = 64;
const TOO_MANY: usize = MOST_ROWS + 1;

pub enum Stretch<'a> {
    Tick {
        time: Time,
        /// How long it may stand for.
        lasts: Duration,
        states: &'a States,
        /// The hash of the policies of that time.
        set: &'a str,
    },
    Rollup(&'a Rollup),
}

/// A tick, and the idle ones that follow it.
struct Run {
    first: Time,
    last: Time,
    set: String,
    states: States,
}

/// A row that has not been read yet.
struct Listed {
    seq: i64,
    bytes: u64,
}

fn is_affordable(rows: &[Listed]) -> bool {
    rows.len() <= FEW_ROWS || (rows.len() <= MOST_ROWS && rows.iter().map(|row| row.bytes).sum::<u64>() <= MOST_BYTES)
}

impl History {
    /// The lane of a policy, and those that it was in before an edit of `every` or `stream`.
    pub fn lanes_of(&self, Policy { kind, common, .. }: Policy) -> Result<BTreeSet<LaneId>, ReadError> {
        let connection = self.connection();
        let mut statement = connection.prepare_cached("SELECT stream, every FROM lanes WHERE kind = ? AND name = ?")?;
        let mut lanes = BTreeSet::from([(common.stream.clone(), common.every)]);
        for row in statement.query_map([kind.into(), &*common.name], |row| Ok(<(String, String)>::try_from(row)))? {
            let Ok((stream, every)) = row? else { continue };
            lanes.extend(every.parse().map(|every| (stream.into(), every)));
        }
        Ok(lanes)
    }

    /// Visits all that a lane went through in a time, oldest first. What is damaged leaves a gap.
    pub fn trace(
        &self,
        lane @ &(_, every): &LaneId,
        (from, to): (Time, Time),
        wanted: &[Policy],
        mut visit: impl FnMut(Stretch),
    ) -> Result<(), ReadError> {
        let is_wanted = |kind, name: &str| wanted.iter().any(|own| own.kind == kind && *own.common.name == *name);
        let start = from - every;
        let (mut reached, needed) = (start, self.levels_needed(lane, start, to)?);
        // A level ends with its last whole stretch, and the finer ones go on from there.
        for level in (0..=rollups::top_level(every)).rev() {
            // One that is coarser than it need be stands in for the time that the next finer no longer has.
            let until = if level < needed { Time::MAX } else { self.finer_begins(lane, level)? };
            for Listed { seq, .. } in self.list_rollups(lane, level, reached, to)? {
                let stored = Stored::read(&self.connection(), seq)?;
                if reached >= until || stored.as_ref().is_some_and(|stored| stored.first() >= until) {
                    break;
                }
                let Some(rollup) = stored.and_then(|stored| stored.decode(is_wanted)) else { continue };
                if reached == start {
                    // An earlier release wrote no roll-ups.
                    self.visit_ticks(lane, (start, rollup.first - Duration::MICROSECOND), is_wanted, &mut visit)?;
                }
                visit(Stretch::Rollup(&rollup));
                reached = reached.max(rollup.last);
            }
        }
        self.visit_ticks(lane, (reached, to), is_wanted, &mut visit)
    }

    /// Down to the finest level that is affordable, and none if the ticks themselves are.
    fn levels_needed(&self, lane: &LaneId, after: Time, until: Time) -> Result<u8, ReadError> {
        for level in (0..rollups::top_level(lane.1)).rev() {
            if !is_affordable(&self.list_rollups(lane, level, after, until)?) {
                return Ok(level + 2);
            }
        }
        let mut frames = self.list_frames(lane, after, until, TOO_MANY)?;
        if let Some(last) = frames.last() {
            let key = "SELECT octet_length(data) FROM frames WHERE seq = (SELECT coalesce(base, seq) FROM frames WHERE seq = ?)";
            let bytes = self.row(key, last.seq, |row| row.get::<_, i64>(0))?.unwrap_or_default().unsigned_abs();
            frames.iter_mut().for_each(|frame| frame.bytes = bytes * COST_OF_A_KEY);
        }
        Ok(u8::from(!is_affordable(&frames)))
    }

    /// From when on the level below this one is whole, or for level 0 the ticks are.
    fn finer_begins(&self, (stream, every): &LaneId, level: u8) -> Result<Time, ReadError> {
        let Some(finer) = level.checked_sub(1) else {
            return Ok(self.reaches.of(stream).thinned_until.map_or(Time::MIN, |until| until + Duration::MICROSECOND));
        };
        let connection = self.connection();
        let mut oldest = connection.prepare_cached(
            "SELECT first FROM rollups WHERE stream = ? AND every = ? AND level = ? ORDER BY time LIMIT 1",
        )?;
        let first = oldest.query_row(params![&**stream, every.to_string(), finer], |row| Ok(time_in(row, 0)));
        Ok(first.optional()?.unwrap_or(Time::MAX))
    }

    /// Every tick, but for a long run that was never rolled up: of that, some at even steps.
    fn visit_ticks(
        &self,
        lane @ &(_, every): &LaneId,
        (after, until): (Time, Time),
        is_wanted: impl Fn(Kind, &str) -> bool,
        visit: &mut impl FnMut(Stretch),
    ) -> Result<(), ReadError> {
        let (mut rows, mut step) = (self.list_frames(lane, after, until, TOO_MANY)?, every);
        if rows.len() > MOST_READ_ANYWAY && !is_affordable(&rows) {
            let count = (MOST_BYTES / rows[0].bytes.max(1)).clamp(FEW_ROWS as u64, MOST_ROWS as u64 / 4);
            // Whole ticks, so that a page that refreshes shows the same ones again.
            step = every.times(((until - after).count(every) / count + 1) as f64);
            rows.clear();
            let mut end = after.next(step);
            while end < until + step {
                rows.extend(self.list_frames(lane, end - step, end.min(until), 1)?);
                end = end + step;
            }
        }
        let (mut cursor, mut run) = (Cursor::default(), None::<Run>);
        let mut end_run = |run: Option<Run>| {
            if let Some(Run { first, last, set, states }) = run {
                visit(Stretch::Tick { time: first, lasts: (last - first) + step + every, states: &states, set: &set });
            }
        };
        for Listed { seq, .. } in rows {
            let tick = cursor.seek(&self.connection(), seq)?;
            match (tick, &mut run) {
                (Ok(tick), Some(run)) if tick.is_idle && tick.time - run.last <= every + every => run.last = tick.time,
                (Ok(Tick { time, set, .. }), _) => {
                    let next =
                        cursor.replay.states(&is_wanted).map(|states| Run { first: time, last: time, set, states });
                    end_run(std::mem::replace(&mut run, next.ok()));
                }
                (Err(_), _) => end_run(run.take()),
            }
        }
        end_run(run);
        Ok(())
    }

    fn list_frames(
        &self,
        (stream, every): &LaneId,
        after: Time,
        until: Time,
        most: usize,
    ) -> Result<Vec<Listed>, ReadError> {
        let within = "frames WHERE stream = ? AND every = ? AND time > ? AND time <= ?";
        self.list(within, params![&**stream, every.to_string(), after.micros(), until.micros()], most)
    }

    fn list_rollups(&self, lane: &LaneId, level: u8, after: Time, until: Time) -> Result<Vec<Listed>, ReadError> {
        let within = "rollups WHERE stream = ? AND every = ? AND level = ? AND time > ? AND time <= ?";
        self.list(within, params![&*lane.0, lane.1.to_string(), level, after.micros(), until.micros()], TOO_MANY)
    }

    fn list(&self, within: &str, values: &[&dyn ToSql], most: usize) -> Result<Vec<Listed>, ReadError> {
        let connection = self.connection();
        let query = format!("SELECT seq, octet_length(data) FROM {within} ORDER BY time, seq LIMIT {most}");
        let mut statement = connection.prepare_cached(&query)?;
        let listed = |row: &rusqlite::Row| Ok(Listed { seq: row.get(0)?, bytes: row.get::<_, i64>(1)?.unsigned_abs() });
        Ok(statement.query_map(values, listed)?.collect::<Result<_, _>>()?)
    }
}
