//! Writes what only plots need, between the node's transactions and in short steps. A step that fails costs a gap in a plot.
//!
//! A stream hands in the roll-ups of level 0. Each that begins a new stretch of the next level closes the stretch
//! before, which is merged into one row there before the newcomer is stored. So the tables always say what is left to
//! do, and a restart loses nothing.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use rusqlite::{Connection, params};

use super::frames::{self, Tick};
use super::pruning::{Logs, ROW_OVERHEAD};
use super::rollups::{self, Lane, MOST_UNROLLED, Stored};
use crate::engine::Snapshot;
use crate::fingerprint::Fingerprint;
use crate::node::Transaction;
use crate::node::format::rollup::{self, Encoded};
use crate::policy::PolicySet;
use crate::time::Time;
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
    waiting: BTreeMap<Lane, VecDeque<Encoded>>,
    turns: VecDeque<Lane>,
    job: Option<Job>,
    /// Of the latest set, for as long as there is work. The states of frames are put into it, so that a frame costs only
    /// as much as its lane is large.
    snapshot: Option<Snapshot>,
}

/// Storing one roll-up of a stream, with all that must come before it.
struct Job {
    lane: Lane,
    /// The next is the last.
    steps: Vec<Step>,
    /// What is being put together.
    open: Option<Rollup>,
}

/// None handles more than one frame or roll-up.
enum Step {
    /// Finds the frames before a time whose roll-up never came, because the host stopped or fell behind.
    CatchUp(Time),
    /// These add a row to the open roll-up.
    AddFrame(i64),
    AddPart(i64),
    /// Ends the open roll-up, which is of this level.
    Close(u8),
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
    pub fn step(&mut self, logs: &mut Logs, history_size: u64) -> rusqlite::Result<()> {
        if let Some((set, policies)) = self.sets.pop_front() {
            rollups::write_lanes(&mut self.connection, &policies, set)?;
            return logs.prune_rollups(&self.connection, history_size);
        }
        let Some(mut job) = self.job.take().or_else(|| self.next_job()) else { return Ok(()) };
        let Some(step) = job.steps.pop() else {
            if self.turns.is_empty() {
                self.snapshot = None;
            }
            return logs.prune_rollups(&self.connection, history_size);
        };
        let database = &self.connection;
        match step {
            Step::CatchUp(time) => job.catch_up(database, time)?,
            Step::AddFrame(seq) => {
                if let (Some(tick), Some((_, policies))) = (Tick::read(database, seq)?, &self.latest) {
                    job.add_frame(&tick, self.snapshot.get_or_insert_with(|| Snapshot::empty(policies.clone())));
                }
            }
            Step::AddPart(seq) => {
                if let Some(part) = Stored::read(database, seq)?.and_then(|part| part.decode(|_, _| true)) {
                    job.open.get_or_insert_with(|| Rollup::new(part.first)).add(part, job.lane.1);
                }
            }
            Step::Close(level) => {
                if let Some(open) = job.open.take() {
                    job.steps.push(Step::Place(level, rollup::encode(&open)));
                }
            }
            Step::Place(level, rollup) => job.place(database, level, rollup)?,
            Step::Store(level, rollup) => {
                rollups::insert(database, &job.lane, level, &rollup)?;
                logs.rollups.bytes += bytes(&rollup);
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
        Some(Job { lane, steps: vec![Step::Place(0, rollup), Step::CatchUp(first)], open: None })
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
            "SELECT seq, CAST(time AS INTEGER) FROM frames WHERE stream = ? AND every = ? AND time > ? AND time < ? \
             ORDER BY time DESC LIMIT ?",
        )?;
        let values = params![&**stream, every.to_string(), rolled.micros(), before.micros(), MOST_UNROLLED];
        let newest_first: Vec<(i64, i64)> =
            statement.query_map(values, |row| row.try_into())?.collect::<Result<_, _>>()?;
        let stretch = |micros| Time::from_micros(micros).floor(Rollup::width(*every, 0));
        for frames in newest_first.chunk_by(|a, b| stretch(a.1) == stretch(b.1)) {
            self.steps.push(Step::Close(0));
            self.steps.extend(frames.iter().map(|&(seq, _)| Step::AddFrame(seq)));
        }
        Ok(())
    }

    fn add_frame(&mut self, Tick { time, stored, .. }: &Tick, snapshot: &mut Snapshot) {
        let Ok(states) = stored.frame() else { return };
        let policies = snapshot.policies.clone();
        let members = frames::members(&policies, &states);
        for &policy in &members {
            frames::restore(snapshot, policy, &states);
        }
        self.open.get_or_insert_with(|| Rollup::new(*time)).note(*time, self.lane.1, snapshot, &members);
    }

    fn place(&mut self, database: &Connection, level: u8, rollup: Encoded) -> rusqlite::Result<()> {
        let (lane, first) = (&self.lane, rollup.first);
        self.steps.push(Step::Store(level, rollup));
        if level >= rollups::top_level(lane.1) {
            return Ok(());
        }
        let wider = Rollup::width(lane.1, level + 1);
        let previous = rollups::last_before(database, lane, level, first)?;
        let is_merged = rollups::last_before(database, lane, level + 1, first)? >= previous.floor(wider);
        if previous < first.floor(wider) && !is_merged {
            self.steps.push(Step::Close(level + 1));
            let parts = rollups::between(database, lane, level, previous.floor(wider), previous)?;
            self.steps.extend(parts.into_iter().rev().map(Step::AddPart));
        }
        Ok(())
    }
}
