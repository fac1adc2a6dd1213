//! Writes the node's transactions.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::{Connection, params};

use super::chains::OpenChains;
use super::error::Fault;
use super::ledger::{Ledger, ROW_OVERHEAD};
use super::losses::{Count, Losses, WARN_EVERY};
use super::pruning::Pruner;
use super::roller::Roller;
use super::room::Room;
use super::{decisions, last_good, records};
use crate::fingerprint::Fingerprint;
use crate::node::format::{FORMAT, policy_texts};
use crate::node::{Frame, Transaction};
use crate::time::Time;

/// What a transaction may need besides its rows, for the pages that it splits.
const SLACK: u64 = 128 << 10;
/// While there is plenty of room, the file is made to grow no oftener than this.
const GROW_EVERY: Duration = Duration::from_millis(40);
/// How long plots are worked on before the node is asked for a transaction again.
const SHORTEST_TURN: Duration = Duration::from_millis(10);
const LONGEST_TURN: Duration = Duration::from_secs(1);
/// The history is looked through for what is too old so many times within its age.
const AGEINGS: f64 = 1000.0;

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
    ledger: Ledger,
    chains: OpenChains,
    history_size: u64,
    /// None until they are measured again.
    texts: Option<TextBytes>,
    /// The time of the last transaction, and the horizon that the history was last cut to.
    now: Time,
    aged: Time,
    /// The set of the last frame that was written.
    in_force: Option<Fingerprint>,
    files: last_good::Unwritten,
    grown: Instant,
    losses: Losses,
}

/// What the texts of the policies take.
#[derive(Clone, Copy)]
struct TextBytes {
    all: u64,
    /// Of the sets that are no longer in force.
    earlier: u64,
}

/// What a transaction adds to the history.
#[derive(Default)]
struct Rows<'a> {
    decisions: Vec<decisions::Row<'a>>,
    frames: Vec<&'a Frame>,
    /// Of each set that is new.
    texts: BTreeMap<Fingerprint, Vec<u8>>,
    left_out: Count,
}

impl Rows<'_> {
    fn bytes(&self) -> u64 {
        let others = self.frames.iter().map(|frame| frame.data.len()).chain(self.texts.values().map(Vec::len));
        self.decisions.iter().map(|row| row.bytes).chain(others.map(|bytes| bytes as u64 + ROW_OVERHEAD)).sum()
    }

    /// Leaves out the frames, and then the oldest decisions.
    fn cut_to(&mut self, bytes: u64) {
        self.left_out.ticks += self.frames.len();
        for frame in self.frames.drain(..) {
            frame.chain.end();
        }
        self.texts.clear();
        while self.bytes() > bytes {
            let older_half = self.decisions.drain(..self.decisions.len().div_ceil(2));
            self.left_out.decisions += older_half.map(|row| row.count).sum::<usize>();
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
        ledger: Ledger,
        history_size: u64,
    ) -> Writer {
        Writer {
            _lock: lock,
            directory: directory.into(),
            connection,
            roller,
            turn: SHORTEST_TURN,
            roller_failed: None,
            ledger,
            chains: OpenChains::default(),
            history_size,
            texts: None,
            now: Time::MIN,
            aged: Time::MIN,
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
        self.now = transaction.time;
        self.chains.forget_abandoned();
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
            return Ok(self.roller.step(&mut self.ledger)?);
        };
        let room = self.make_room_for_plots(bytes).inspect_err(|_| self.roller.skip())?;
        let Some(room) = room else {
            self.roller.skip();
            return Ok(());
        };
        let outcome = self.roller.step(&mut self.ledger);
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
        (spare + self.ledger.bytes()) / 4 + SLACK
    }

    fn attempt(&mut self, transaction: &Transaction) -> Result<(), Fault> {
        let mut rows = self.rows(transaction);
        let records = transaction.records().map(|(_, key, value)| (key.len() + value.map_or(0, <[u8]>::len)) as u64);
        let room = self.make_room(records.sum(), &mut rows)?;
        self.shrink_into_file(&room)?;
        rows.left_out.ticks += self.in_transaction(|writer| writer.insert(transaction, &rows))?;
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
        Rows { decisions: decisions::rows(transaction.decisions.iter()), frames, texts, left_out: Count::default() }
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
            let before = self.ledger.bytes();
            let deleted = self.in_transaction(|writer| writer.fit(before.saturating_sub(needed - spare)))?;
            self.losses.deleted += deleted;
            // The chains that are being written are the last to go.
            if self.ledger.bytes() == before && !self.chains.end_all() {
                return Ok(room);
            }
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

    /// What it knows of the database changes only if that does.
    fn in_transaction<T>(&mut self, work: impl FnOnce(&mut Writer) -> rusqlite::Result<T>) -> rusqlite::Result<T> {
        let before = (self.chains.clone(), self.in_force, self.aged);
        self.connection.execute_batch("BEGIN IMMEDIATE")?;
        let outcome = work(self).and_then(|result| self.connection.execute_batch("COMMIT").map(|()| result));
        if outcome.is_ok() {
            self.ledger.settle();
        } else {
            // Some failures have ended the transaction already.
            let _ = self.connection.execute_batch("ROLLBACK");
            self.ledger.revert();
            (self.chains, self.in_force, self.aged) = before;
            self.texts = None;
        }
        outcome
    }

    /// Says how many frames had to be left out.
    fn insert(&mut self, transaction: &Transaction, rows: &Rows) -> rusqlite::Result<usize> {
        for (space, key, value) in transaction.records() {
            records::write(&self.connection, space, key, value)?;
        }
        decisions::insert(&self.connection, &mut self.ledger, &rows.decisions)?;
        let mut left_out = 0;
        for frame in &rows.frames {
            left_out += usize::from(!self.chains.insert(&self.connection, &mut self.ledger, frame)?);
        }
        if let Some(last) = rows.frames.last().filter(|_| !rows.texts.is_empty()) {
            self.insert_texts(&rows.texts, last)?;
        }
        self.drop_aged(transaction.horizon)?;
        let TextBytes { all, earlier } = self.bytes_of_texts()?;
        // Or else a large set that is edited often would push out all decisions.
        if earlier > self.history_size / 4 && all + self.ledger.bytes() > self.history_size {
            self.pruner().drop_a_set()?;
            self.texts = None;
        }
        let texts = self.bytes_of_texts()?.all;
        self.fit(self.history_size.saturating_sub(texts))?;
        Ok(left_out)
    }

    fn insert_texts(&mut self, texts: &BTreeMap<Fingerprint, Vec<u8>>, last: &Frame) -> rusqlite::Result<()> {
        for (set, data) in texts {
            self.connection
                .execute("REPLACE INTO policies VALUES (?, NULL, ?, ?)", params![set.to_string(), data, FORMAT])?;
        }
        self.connection.execute(
            "UPDATE policies SET last_frame = (SELECT max(seq) FROM frames) WHERE last_frame IS NULL AND hash != ?",
            [last.fingerprint.to_string()],
        )?;
        self.in_force = Some(last.fingerprint);
        self.texts = None;
        Ok(())
    }

    /// A set that is no longer in force goes once no key names it.
    fn bytes_of_texts(&mut self) -> rusqlite::Result<TextBytes> {
        if let Some(bytes) = self.texts {
            return Ok(bytes);
        }
        let unused = "DELETE FROM policies WHERE last_frame IS NOT NULL \
                      AND NOT EXISTS (SELECT 1 FROM frames WHERE base IS NULL AND policies = hash)";
        self.connection.prepare_cached(unused)?.execute([])?;
        let mut sums = self.connection.prepare_cached(
            "SELECT total(octet_length(data)), total(octet_length(data)) FILTER (WHERE last_frame IS NOT NULL) FROM policies",
        )?;
        let (all, earlier): (f64, f64) = sums.query_row([], |row| row.try_into())?;
        Ok(*self.texts.insert(TextBytes { all: all as u64, earlier: earlier as u64 }))
    }

    fn drop_aged(&mut self, horizon: Time) -> rusqlite::Result<()> {
        let step = (self.now - horizon).times(1.0 / AGEINGS);
        if !(self.aged..self.aged + step).contains(&horizon) {
            if self.pruner().drop_aged(horizon)? {
                self.aged = horizon;
            }
            self.texts = None;
        }
        Ok(())
    }

    fn fit(&mut self, size: u64) -> rusqlite::Result<Count> {
        let deleted = self.pruner().fit(size)?;
        if deleted.ticks > 0 {
            self.texts = None;
        }
        Ok(deleted)
    }

    fn pruner(&mut self) -> Pruner<'_> {
        Pruner { database: &self.connection, ledger: &mut self.ledger, chains: &self.chains, now: self.now }
    }

    fn checkpoint(&mut self) {
        let _ = self.connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
        self.grown = Instant::now();
    }
}
