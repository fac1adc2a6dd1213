//! Writes what only plots need, between the node's transactions and in short steps. A step that fails costs a gap in a plot.
//!
//! A stream hands in the roll-ups of level 0. Each that ends in a new stretch of the next level closes the stretch
//! before, which is merged into one row there before the newcomer is stored. So the tables always say what is left to
//! do, and a restart loses nothing.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use rusqlite::{Connection, params};

use super::frames::{self, Cursor};
use super::ledger::{Ledger, ROW_OVERHEAD, Shelf};
use super::rollups::{self, LaneId, MOST_UNROLLED, Stored};
use crate::engine::Snapshot;
use crate::fingerprint::Fingerprint;
use crate::node::Transaction;
use crate::node::format::rollup::{self, Encoded, Merger};
use crate::policy::PolicySet;
use crate::time::{Duration, Time};
use crate::views::Rollup;

/// Of each lane. Beyond them the oldest are dropped, and made again from frames as far as those go.
const MOST_WAITING: usize = 32;

pub struct Roller {
    /// Its commits do not wait for the disk.
    connection: Connection,
    /// The sets whose lanes have yet to be noted.
    sets: VecDeque<(Fingerprint, Arc<PolicySet>)>,
    latest: Option<(Fingerprint, Arc<PolicySet>)>,
    /// The roll-ups that streams have handed in, and the order in which their lanes get a turn.
    waiting: BTreeMap<LaneId, VecDeque<Encoded>>,
    turns: VecDeque<LaneId>,
    job: Option<Job>,
    /// Of the latest set, for as long as there is work. The states of frames are put into it, so that a frame costs only
    /// as much as its lane is large.
    snapshot: Option<Snapshot>,
}

/// Storing one roll-up of a stream, with all that must come before it.
struct Job {
    lane: LaneId,
    /// The next is the last.
    steps: Vec<Step>,
    /// What is being put together from frames, and what from roll-ups.
    cursor: Cursor,
    open: Rollup,
    merger: Merger,
}

/// None handles more than one frame or roll-up.
enum Step {
    /// Finds the frames before a time whose roll-up never came, because the host stopped or fell behind.
    CatchUp(Time),
    AddFrame(i64),
    CloseFrames,
    AddPart(i64),
    /// Ends the merger of parts, which gives one of this level.
    CloseParts(u8),
    /// Sees what a roll-up of this level completes.
    Place(u8, Encoded),
    Store(u8, Encoded),
}

impl Roller {
    pub fn new(connection: Connection) -> Roller {
        let (sets, waiting, turns) = Default::default();
        Roller { connection, sets, latest: None, waiting, turns, job: None, snapshot: None }
    }

    /// Takes on the work that a stored transaction leaves.
    pub fn accept(&mut self, transaction: &Transaction) {
        let mut lanes = BTreeSet::new();
        for frame in transaction.frames() {
            lanes.insert((frame.stream.clone(), frame.every));
            if self.latest.as_ref().is_none_or(|(set, _)| *set != frame.fingerprint) {
                self.latest = Some((frame.fingerprint, frame.policies.clone()));
                self.sets.retain(|(set, _)| *set != frame.fingerprint);
                self.sets.extend(self.latest.clone());
                self.snapshot = None;
            }
        }
        for lane in lanes {
            for rollup in transaction.rollups(&lane) {
                let waiting = self.waiting.entry(lane.clone()).or_default();
                waiting.push_back(rollup.clone());
                if waiting.len() > MOST_WAITING {
                    waiting.pop_front();
                } else {
                    self.turns.push_back(lane.clone());
                }
            }
        }
    }

    pub fn has_work(&self) -> bool {
        !self.sets.is_empty() || self.job.is_some() || !self.turns.is_empty()
    }

    /// What the next step writes, if anything.
    pub fn next_bytes(&self) -> Option<u64> {
        match (self.sets.front(), self.job.as_ref().and_then(|job| job.steps.last())) {
            (Some((_, policies)), _) => Some(rollups::bytes_of_lanes(policies)),
            (None, Some(Step::Store(_, rollup))) => Some(bytes(rollup)),
            (None, _) => None,
        }
    }

    /// Gives up the set or the roll-up that is next.
    pub fn skip(&mut self) {
        if self.sets.pop_front().is_none() {
            self.job = None;
        }
    }

    /// The work that a failing step belongs to is given up.
    pub fn step(&mut self, ledger: &mut Ledger) -> rusqlite::Result<()> {
        if let Some((set, policies)) = self.sets.pop_front() {
            return rollups::write_lanes(&mut self.connection, &policies, set);
        }
        let Some(mut job) = self.job.take().or_else(|| self.next_job()) else { return Ok(()) };
        let Some(step) = job.steps.pop() else {
            if self.turns.is_empty() {
                self.snapshot = None;
            }
            return Ok(());
        };
        let database = &self.connection;
        match step {
            Step::CatchUp(time) => job.catch_up(database, time)?,
            Step::AddFrame(seq) => {
                if let Some((_, policies)) = &self.latest {
                    job.add_frame(
                        database,
                        seq,
                        self.snapshot.get_or_insert_with(|| Snapshot::empty(policies.clone())),
                    )?;
                }
            }
            Step::CloseFrames => job.close_frames(),
            Step::AddPart(seq) => {
                if let Some(part) = Stored::read(database, seq)? {
                    part.add_to(&mut job.merger, job.lane.1);
                }
            }
            Step::CloseParts(level) => {
                job.steps.extend(std::mem::take(&mut job.merger).finish().map(|merged| Step::Place(level, merged)));
            }
            Step::Place(level, rollup) => job.place(database, level, rollup)?,
            Step::Store(level, rollup) => {
                rollups::insert(database, &job.lane, level, &rollup)?;
                ledger.add(&job.lane.0, Shelf::Rollups { level }, bytes(&rollup), rollup.last);
                ledger.settle();
            }
        }
        self.job = Some(job);
        Ok(())
    }

    fn next_job(&mut self) -> Option<Job> {
        let lane = self.turns.pop_front()?;
        let waiting = self.waiting.get_mut(&lane)?;
        let rollup = waiting.pop_front()?;
        if waiting.is_empty() {
            self.waiting.remove(&lane);
        }
        let first = rollup.first;
        let (cursor, open, merger) = Default::default();
        Some(Job { lane, steps: vec![Step::Place(0, rollup), Step::CatchUp(first)], cursor, open, merger })
    }
}

fn bytes(rollup: &Encoded) -> u64 {
    rollup.data.len() as u64 + ROW_OVERHEAD
}

impl Job {
    fn catch_up(&mut self, database: &Connection, before: Time) -> rusqlite::Result<()> {
        let (stream, every) = &self.lane;
        let rolled = rollups::last_before(database, &self.lane, 0, before)?;
        let mut statement = database.prepare_cached(
            "SELECT seq FROM frames WHERE stream = ? AND every = ? AND time > ? AND time < ? \
             ORDER BY time DESC, seq DESC LIMIT ?",
        )?;
        let values = params![&**stream, every.to_string(), rolled.micros(), before.micros(), MOST_UNROLLED];
        self.steps.push(Step::CloseFrames);
        for seq in statement.query_map(values, |row| row.get(0))? {
            self.steps.push(Step::AddFrame(seq?));
        }
        Ok(())
    }

    fn add_frame(&mut self, database: &Connection, seq: i64, snapshot: &mut Snapshot) -> rusqlite::Result<()> {
        let (Ok(tick), every) = (self.cursor.seek(database, seq)?, self.lane.1) else { return Ok(()) };
        if self.open.is_over(tick.time, every, tick.is_idle) {
            self.close_frames();
        }
        if tick.is_idle && !self.open.is_empty() {
            self.open.prolong(tick.time, every);
        } else if let Ok(states) = self.cursor.replay.states(|_, _| true) {
            let policies = snapshot.policies.clone();
            let members = frames::members(&policies, &states);
            for &policy in &members {
                frames::restore(snapshot, policy, &states);
            }
            self.open.note(tick.time, every, snapshot, members.into_iter());
        }
        Ok(())
    }

    fn close_frames(&mut self) {
        if !self.open.is_empty() {
            self.steps.push(Step::Place(0, rollup::encode(&std::mem::take(&mut self.open))));
        }
    }

    fn place(&mut self, database: &Connection, level: u8, rollup: Encoded) -> rusqlite::Result<()> {
        let (lane, first, last) = (&self.lane, rollup.first, rollup.last);
        self.steps.push(Step::Store(level, rollup));
        if level >= rollups::top_level(lane.1) {
            return Ok(());
        }
        let wider = Rollup::width(lane.1, level + 1);
        let previous = rollups::last_before(database, lane, level, first)?;
        let merged_until = rollups::last_before(database, lane, level + 1, first)?;
        if merged_until < previous && previous < last.floor(wider) {
            self.steps.push(Step::CloseParts(level + 1));
            let from = previous.floor(wider).max(merged_until + Duration::MICROSECOND);
            let parts = rollups::between(database, lane, level, from, previous)?;
            self.steps.extend(parts.into_iter().rev().map(Step::AddPart));
        }
        Ok(())
    }
}
