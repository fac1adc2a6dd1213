//! Writes the node's transactions.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, params};

use super::error::Fault;
use super::losses::{Count, Losses, WARN_EVERY};
use super::pruning::{Aged, Logs, ROW_OVERHEAD};
use super::roller::Roller;
use super::room::Room;
use super::{last_good, records};
use crate::decision::Decision;
use crate::fingerprint::Fingerprint;
use crate::host::clock::now;
use crate::node::format::{FORMAT, policy_texts};
use crate::node::{Frame, Transaction};

/// What a transaction may need besides its rows, for the pages that it splits.
const SLACK: u64 = 128 << 10;
/// While there is plenty of room, the file is made to grow no oftener than this.
const GROW_EVERY: Duration = Duration::from_millis(40);
/// How long plots are worked on before the node is asked for a transaction again.
const SHORTEST_TURN: Duration = Duration::from_millis(10);
const LONGEST_TURN: Duration = Duration::from_secs(1);

pub struct Writer {
    /// Keeps other processes out of the directory.
    _lock: File,
    directory: PathBuf,
    pub(super) connection: Connection,
    roller: Roller,
    /// Its next turn. After a slow write that is longer, or plots would fall ever further behind.
    turn: Duration,
    /// When the log last told of a fault of the roller.
    roller_failed: Option<Instant>,
    logs: Logs,
    history_size: u64,
    /// The set of the last frame that was written.
    in_force: Option<Fingerprint>,
    files: last_good::Unwritten,
    grown: Instant,
    losses: Losses,
}

/// What a transaction adds to the history.
#[derive(Default)]
struct Rows<'a> {
    decisions: Vec<(&'a Decision, String)>,
    frames: Vec<&'a Frame>,
    /// Of each set that is new.
    texts: BTreeMap<Fingerprint, Vec<u8>>,
    left_out: Count,
}

impl Rows<'_> {
    fn bytes(&self) -> u64 {
        let decisions = self.decisions.iter().map(|(_, json)| json.len());
        let frames = self.frames.iter().map(|frame| frame.data.len());
        let texts = self.texts.values().map(Vec::len);
        decisions.chain(frames).chain(texts).map(|bytes| bytes as u64 + ROW_OVERHEAD).sum()
    }

    /// Leaves out the frames, and then the oldest decisions.
    fn cut_to(&mut self, bytes: u64) {
        self.left_out.ticks += self.frames.len();
        self.frames.clear();
        self.texts.clear();
        while self.bytes() > bytes {
            let older_half = self.decisions.len().div_ceil(2);
            self.decisions.drain(..older_half);
            self.left_out.decisions += older_half;
        }
    }
}

fn with_slack(bytes: u64) -> u64 {
    bytes * 5 / 4 + SLACK
}

impl Writer {
    pub(super) fn new(
        lock: File,
        directory: &Path,
        connection: Connection,
        roller: Roller,
        logs: Logs,
        history_size: u64,
    ) -> Writer {
        Writer {
            _lock: lock,
            directory: directory.into(),
            connection,
            roller,
            turn: SHORTEST_TURN,
            roller_failed: None,
            logs,
            history_size,
            in_force: None,
            files: last_good::Unwritten::default(),
            grown: Instant::now(),
            losses: Losses::default(),
        }
    }

    /// Why the files beside the database are not up to date, if they are not.
    pub fn unwritten_files(&self) -> Option<String> {
        self.files.failure.clone()
    }

    pub fn write(&mut self, transaction: &Transaction) -> Result<(), Fault> {
        let began = Instant::now();
        self.files.write(&self.directory, transaction);
        let outcome = self.attempt(transaction).or_else(|_| {
            // The log of the database may be what has no room; emptied, it can be written over.
            self.checkpoint();
            self.attempt(transaction)
        });
        if let Some(warning) = self.losses.take_warning(Instant::now()) {
            tracing::warn!("{warning}");
        }
        if outcome.is_ok() {
            self.roller.accept(transaction);
            self.turn = (began.elapsed() / 4).clamp(SHORTEST_TURN, LONGEST_TURN);
        }
        outcome
    }

    /// Whether [`Writer::roll_up`] has anything to do.
    pub fn has_rollups(&self) -> bool {
        self.roller.has_work()
    }

    /// Works on plots for a short while. Nothing that is sent waits for its outcome.
    pub fn roll_up(&mut self) {
        let (began, turn) = (Instant::now(), std::mem::replace(&mut self.turn, SHORTEST_TURN));
        while self.roller.has_work() && began.elapsed() < turn {
            if let Err(fault) = self.step_roller()
                && self.roller_failed.is_none_or(|failed| failed.elapsed() >= WARN_EVERY)
            {
                tracing::warn!("cannot store the summaries for plots, so long ones may have gaps: {fault}");
                self.roller_failed = Some(began);
            }
        }
    }

    fn step_roller(&mut self) -> Result<(), Fault> {
        let Some(bytes) = self.roller.next_bytes() else {
            return Ok(self.roller.step(&mut self.logs, self.history_size)?);
        };
        let room = self.make_room_for_plots(bytes).inspect_err(|_| self.roller.skip())?;
        let Some(room) = room else {
            self.roller.skip();
            return Ok(());
        };
        let outcome = self.roller.step(&mut self.logs, self.history_size);
        if room.is_short() {
            self.checkpoint();
        }
        Ok(outcome?)
    }

    /// None if so many bytes are too much for the disk.
    fn make_room_for_plots(&mut self, bytes: u64) -> Result<Option<Room>, Fault> {
        let needed = with_slack(bytes);
        let room = Room::measure(&self.connection, &self.directory)?;
        if room.spare(needed) >= needed {
            return Ok(Some(room));
        }
        if bytes > self.most_at_once(room.spare(needed)) {
            return Ok(None);
        }
        Ok(Some(self.make_room(bytes, &mut Rows::default())?).filter(|room| room.spare(needed) >= needed))
    }

    /// The most new history that the old gives way to.
    fn most_at_once(&self, spare: u64) -> u64 {
        (spare + self.logs.bytes()) / 4 + SLACK
    }

    fn attempt(&mut self, transaction: &Transaction) -> Result<(), Fault> {
        let mut rows = self.rows(transaction);
        let records = transaction.records().map(|(_, key, value)| (key.len() + value.map_or(0, <[u8]>::len)) as u64);
        let room = self.make_room(records.sum(), &mut rows)?;
        self.shrink_into_file(&room)?;
        self.commit(transaction, &rows)?;
        // Only now are they lost: a transaction that fails is tried again whole.
        self.losses.unstored += rows.left_out;
        // It is stored, whatever becomes of this.
        if let Ok(room) = Room::measure(&self.connection, &self.directory)
            && (room.is_short() || (room.must_grow() && self.grown.elapsed() >= GROW_EVERY))
        {
            self.checkpoint();
        }
        Ok(())
    }

    fn rows<'a>(&self, transaction: &'a Transaction) -> Rows<'a> {
        let (frames, mut texts) = (transaction.frames(), BTreeMap::new());
        for frame in frames.iter().filter(|frame| Some(frame.fingerprint) != self.in_force) {
            texts.entry(frame.fingerprint).or_insert_with(|| policy_texts::encode(&frame.policies.files));
        }
        // A decision has nothing that JSON cannot hold.
        let with_json = |decision| (decision, serde_json::to_string(decision).unwrap_or_default());
        Rows {
            decisions: transaction.decisions.iter().map(with_json).collect(),
            frames,
            texts,
            left_out: Count::default(),
        }
    }

    /// Where the disk is smaller than the history may be, the oldest history gives way, in transactions of its own.
    fn make_room(&mut self, record_bytes: u64, rows: &mut Rows) -> Result<Room, Fault> {
        loop {
            let needed = with_slack(record_bytes + rows.bytes());
            let room = Room::measure(&self.connection, &self.directory)?;
            let spare = room.spare(needed);
            if spare >= needed {
                return Ok(room);
            }
            let most = self.most_at_once(spare);
            if rows.bytes() > most {
                rows.cut_to(most);
                continue;
            }
            let mut logs = self.logs;
            self.losses.deleted += logs.shed(&self.connection, needed - spare)?;
            if logs.bytes() == self.logs.bytes() {
                return Ok(room);
            }
            self.logs = logs;
        }
    }

    /// Moves the pages that the database's file cannot grow for into free ones, so that the log can be emptied.
    fn shrink_into_file(&mut self, room: &Room) -> Result<(), Fault> {
        if let pages @ 1.. = room.stranded_pages() {
            self.connection.pragma(None, "incremental_vacuum", pages.cast_signed(), |_| Ok(()))?;
            self.checkpoint();
        }
        Ok(())
    }

    fn commit(&mut self, transaction: &Transaction, rows: &Rows) -> rusqlite::Result<()> {
        let Rows { decisions, frames, texts, .. } = rows;
        let mut logs = self.logs;
        let database = self.connection.transaction()?;
        let execute = |sql: &str, values: &[&dyn rusqlite::ToSql]| database.prepare_cached(sql)?.execute(values);
        for (space, key, value) in transaction.records() {
            records::write(&database, space, key, value)?;
        }
        for (Decision { time, kind, name, .. }, json) in decisions {
            execute(
                "INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?)",
                params![time.micros(), <&str>::from(*kind), &**name, json],
            )?;
            logs.decisions.bytes += json.len() as u64 + ROW_OVERHEAD;
        }
        for (fingerprint, data) in texts {
            execute("REPLACE INTO policies VALUES (?, NULL, ?, ?)", params![fingerprint.to_string(), data, FORMAT])?;
        }
        let mut first_new = None;
        for Frame { time, stream, every, fingerprint, data, .. } in frames {
            execute(
                "INSERT INTO frames VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                params![time.micros(), &**stream, every.to_string(), fingerprint.to_string(), data, FORMAT],
            )?;
            first_new.get_or_insert(database.last_insert_rowid());
            logs.frames.bytes += data.len() as u64 + ROW_OVERHEAD;
        }
        let in_force = frames.last().map(|frame| frame.fingerprint).or(self.in_force);
        if let Some(in_force) = in_force.filter(|_| !texts.is_empty()) {
            execute(
                "UPDATE policies SET last_frame = (SELECT max(seq) FROM frames) WHERE last_frame IS NULL AND hash != ?",
                params![in_force.to_string()],
            )?;
        }
        logs.prune(&database, Aged { before: transaction.horizon, future: now() }, self.history_size, first_new)?;
        database.commit()?;
        self.logs = logs;
        self.in_force = in_force;
        Ok(())
    }

    fn checkpoint(&mut self) {
        let _ = self.connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
        self.grown = Instant::now();
    }
}
