//! Keeps the history within its age and size.
//!
//! | where it is too large | this gives way |
//! |---|---|
//! | among the streams | the one that takes most |
//! | within a stream | the table that is furthest beyond its part: half for frames, and a quarter for each other |
//! | among its decisions | the oldest of the kind that takes most |
//! | among its frames or roll-ups | the row that is oldest for its tier or level; a roll-up that is in no coarser one moves up |
//! | among the texts of policies | the set whose best key is oldest for its tier, with all its frames |

use std::collections::{BTreeMap, BinaryHeap};
use std::ops::ControlFlow;

use rusqlite::{Connection, params};

use super::chains::OpenChains;
use super::ledger::{Account, Ledger, Shelf, Table, time_in};
use super::losses::Count;
use super::rollups;
use crate::metrics::Name;
use crate::node::Chain;
use crate::time::{Duration, Jump, Time};

/// Rows that one transaction drops for their age, and for their size, so that none takes long.
const MOST_DROPPED: usize = 10_000;

/// Works within a transaction.
pub struct Pruner<'a> {
    pub database: &'a Connection,
    pub ledger: &'a mut Ledger,
    pub chains: &'a OpenChains,
    pub now: Time,
}

#[derive(Clone, Copy)]
struct Row {
    shelf: Shelf,
    seq: i64,
    time: Time,
    /// Of a frame or a roll-up: the interval of its lane.
    every: Duration,
    /// Of a frame: the key of its chain.
    key: Option<i64>,
}

impl Row {
    fn columns(table: Table) -> &'static str {
        match table {
            Table::Frames => "seq, time, every, coalesce(base, seq)",
            Table::Rollups => "seq, time, every, NULL",
            Table::Decisions => "seq, time, NULL, NULL",
        }
    }

    fn read(shelf: Shelf, row: &rusqlite::Row) -> rusqlite::Result<Row> {
        let every = row.get_ref(2)?.as_str().ok().and_then(|every| every.parse().ok()).unwrap_or_default();
        Ok(Row { shelf, seq: row.get(0)?, time: time_in(row, 1), every, key: row.get(3).unwrap_or_default() })
    }
}

/// A row, and the frames that are built on it.
#[derive(Default)]
struct Lot {
    bytes: BTreeMap<Shelf, u64>,
    count: usize,
    /// The time of the last.
    last: Time,
}

impl Pruner<'_> {
    /// Drops what is from before a time. Returns whether it got through all of that.
    pub fn drop_aged(&mut self, before: Time) -> rusqlite::Result<bool> {
        let mut shelves = Vec::new();
        for (stream, account) in self.ledger.accounts() {
            let due = account.shelves.iter().filter(|(_, own)| own.oldest < before || self.is_future(own.oldest));
            shelves.extend(due.map(|(shelf, _)| (stream.clone(), *shelf)));
        }
        let mut handled = 0;
        for (stream, shelf) in shelves {
            handled += tolerating(shelf.table(), self.drop_aged_of(&stream, shelf, before))?;
            if handled >= MOST_DROPPED {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Says how many rows it went through, or 0 if it could drop none of them.
    fn drop_aged_of(&mut self, stream: &Name, shelf: Shelf, before: Time) -> rusqlite::Result<usize> {
        // A row from the future was written under a wrong clock. It goes with the first old row that follows it.
        let (mut rows, mut aged) = (Vec::new(), 0);
        self.visit(stream, shelf, |row| {
            if rows.len() >= MOST_DROPPED || (row.time >= before && !self.is_future(row.time)) {
                return ControlFlow::Break(());
            }
            if self.open_chain(stream, row).is_none() {
                rows.push(row);
                aged = if row.time < before { rows.len() } else { aged };
            }
            ControlFlow::Continue(())
        })?;
        let mut handled = 0;
        for &row in &rows[..aged] {
            let lot = self.lot_of(row)?;
            if lot.count > 0 && (lot.last < before || self.is_future(lot.last)) {
                self.delete(stream, row, &lot)?;
                handled = rows.len();
            }
        }
        Ok(handled)
    }

    /// Drops rows until the rest take no more than so many bytes, apart from the chains that are being written.
    pub fn fit(&mut self, size: u64) -> rusqlite::Result<Count> {
        let (mut lost, mut total) = (Count::default(), self.ledger.bytes());
        if total <= size {
            return Ok(lost);
        }
        let claim = |(stream, account): (&Name, &Account)| Claim::new(stream.clone(), account, Table::ALL.into());
        let mut claims: BinaryHeap<Claim> = self.ledger.accounts().iter().map(claim).collect();
        for _ in 0..MOST_DROPPED {
            let Some(Claim { bytes, stream, mut tables }) = claims.pop().filter(|_| total > size) else { break };
            let Some(table) = most_crowded(self.ledger.account_mut(&stream), &tables) else { continue };
            match (table, tolerating(table, self.drop_one(&stream, table))?) {
                (_, 0) => tables.retain(|&other| other != table),
                (Table::Frames, ticks) => lost.ticks += ticks,
                (Table::Decisions, decisions) => lost.decisions += decisions,
                (Table::Rollups, _) => {}
            }
            let rest = Claim::new(stream.clone(), self.ledger.account_mut(&stream), tables);
            total = (total + rest.bytes).saturating_sub(bytes);
            claims.push(rest);
        }
        Ok(lost)
    }

    /// Drops frames of one set that is no longer in force, so that its texts can go with the last.
    pub fn drop_a_set(&mut self) -> rusqlite::Result<()> {
        let mut statement = self.database.prepare_cached(&format!(
            "SELECT {}, tier, stream FROM frames WHERE base IS NULL AND policies = (\
             SELECT hash FROM policies JOIN frames ON base IS NULL AND policies = hash WHERE last_frame IS NOT NULL \
             GROUP BY hash ORDER BY abs(? - max(time)) >> max(tier) DESC LIMIT 1)",
            Row::columns(Table::Frames)
        ))?;
        let read = |row: &rusqlite::Row| {
            Ok((Name::from(row.get::<_, String>(5)?), Row::read(Shelf::Frames { tier: row.get(4)? }, row)?))
        };
        let keys: Vec<_> = statement.query_map([self.now.micros()], read)?.flatten().collect();
        let mut dropped = 0;
        for (stream, key) in keys {
            if dropped < MOST_DROPPED && self.open_chain(&stream, key).is_none() {
                dropped += self.give_up(&stream, key)?;
            }
        }
        Ok(())
    }

    /// Says how many ticks, roll-ups or decisions went.
    fn drop_one(&mut self, stream: &Name, table: Table) -> rusqlite::Result<usize> {
        let Some(row) = self.most_dispensable(stream, table)? else { return Ok(0) };
        // Nothing will merge the last roll-ups of a lane that has ended, so they stand in for the coarser one themselves.
        if let Shelf::Rollups { level } = row.shelf
            && rollups::raise_if_unmerged(self.database, row.every, level, row.seq)?
        {
            let (bytes, above) = (self.lot_of(row)?.bytes.values().sum(), Shelf::Rollups { level: level + 1 });
            self.ledger.transfer(self.database, stream, (row.shelf, above), bytes)?;
            return Ok(1);
        }
        self.give_up(stream, row)
    }

    /// Deletes a lot for lack of room, and says how many were in it.
    fn give_up(&mut self, stream: &Name, row: Row) -> rusqlite::Result<usize> {
        let lot = self.lot_of(row)?;
        self.delete(stream, row, &lot)?;
        if row.shelf.table() == Table::Frames && !self.is_future(lot.last) {
            let thinned = &mut self.ledger.account_mut(stream).thinned_until;
            if *thinned < Some(lot.last) {
                *thinned = Some(lot.last);
                let mut note = self.database.prepare_cached("REPLACE INTO thinned VALUES (?, ?)")?;
                note.execute(params![&**stream, lot.last.micros()])?;
            }
        }
        Ok(lot.count)
    }

    fn most_dispensable(&self, stream: &Name, table: Table) -> rusqlite::Result<Option<Row>> {
        let Some(account) = self.ledger.accounts().get(stream) else { return Ok(None) };
        let mut shelves: Vec<_> = account.shelves.iter().filter(|(shelf, _)| shelf.table() == table).collect();
        let urgency = |shelf: Shelf, time: Time| {
            let age = if self.is_future(time) { i64::MAX } else { (self.now - time).micros() }.unsigned_abs();
            match shelf {
                Shelf::Frames { tier } => age.unbounded_shr(tier.into()),
                Shelf::Rollups { level } => age.unbounded_shr(2 * u32::from(level)),
                Shelf::Decisions(_) => account.shelves.get(&shelf).map_or(0, |holding| holding.bytes),
            }
        };
        shelves.sort_by_key(|(shelf, holding)| std::cmp::Reverse(urgency(**shelf, holding.oldest)));
        let (mut best, mut in_the_way) = (None::<(u64, Row)>, Vec::new());
        for (&shelf, holding) in shelves {
            let to_beat = best.map(|(urgency, _)| urgency);
            if to_beat >= Some(urgency(shelf, holding.oldest)) {
                break;
            }
            self.visit(stream, shelf, |row| {
                let own = urgency(shelf, row.time);
                if let Some(chain) = self.open_chain(stream, row) {
                    in_the_way.extend((row.key != Some(row.seq)).then_some((own, chain)));
                    return ControlFlow::Continue(());
                }
                if Some(own) > to_beat {
                    best = Some((own, row));
                }
                ControlFlow::Break(())
            })?;
        }
        // A chain that would have been the first to go can, once its lane has begun another.
        let passed_over = in_the_way.into_iter().filter(|&(own, _)| best.is_none_or(|(urgency, _)| own > urgency));
        for (_, chain) in passed_over {
            chain.end();
        }
        Ok(best.map(|(_, row)| row))
    }

    fn is_future(&self, time: Time) -> bool {
        time > self.now + Jump::LONGEST_WAIT
    }

    fn open_chain(&self, stream: &Name, row: Row) -> Option<&Chain> {
        self.chains.find(&(stream.clone(), row.every), row.key?)
    }

    /// The rows of a shelf, in the order in which they came.
    fn visit(&self, stream: &str, shelf: Shelf, mut visit: impl FnMut(Row) -> ControlFlow<()>) -> rusqlite::Result<()> {
        let (table, column) = (shelf.table(), shelf.table().column());
        let all = format!("SELECT {} FROM {table} WHERE stream = ? AND {column} = ? ORDER BY seq", Row::columns(table));
        let mut statement = self.database.prepare_cached(&all)?;
        let mut rows = statement.query((stream, shelf.value()))?;
        while let Some(row) = rows.next()? {
            if visit(Row::read(shelf, row)?).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn lot_of(&self, Row { shelf, seq, key, .. }: Row) -> rusqlite::Result<Lot> {
        let table = shelf.table();
        let (count, tier) = match table {
            Table::Frames => ("1", "tier"),
            Table::Rollups => ("1", "NULL"),
            Table::Decisions => ("count", "NULL"),
        };
        let bytes = table.bytes_of_a_row();
        let all = format!("SELECT time, {bytes}, {count}, {tier} FROM {table} WHERE {}", lot(table));
        let (mut statement, mut lot) = (self.database.prepare_cached(&all)?, Lot::default());
        let mut rows = statement.query((seq, key))?;
        while let Some(row) = rows.next()? {
            let shelf = row.get(3).map_or(shelf, |tier| Shelf::Frames { tier });
            *lot.bytes.entry(shelf).or_default() += row.get::<_, i64>(1)?.unsigned_abs();
            lot.count += row.get::<_, u32>(2).unwrap_or(1).max(1) as usize;
            lot.last = lot.last.max(time_in(row, 0));
        }
        Ok(lot)
    }

    fn delete(&mut self, stream: &Name, row: Row, Lot { bytes, .. }: &Lot) -> rusqlite::Result<()> {
        let table = row.shelf.table();
        self.database
            .prepare_cached(&format!("DELETE FROM {table} WHERE {}", lot(table)))?
            .execute((row.seq, row.key))?;
        for (&shelf, &bytes) in bytes {
            self.ledger.subtract(self.database, stream, shelf, bytes)?;
        }
        Ok(())
    }
}

/// The condition for a [`Lot`], given the `seq` and the `key` of its row.
fn lot(table: Table) -> &'static str {
    match table {
        Table::Frames => "seq = ?1 OR (base = ?2 AND seq > ?1)",
        Table::Rollups | Table::Decisions => "seq = ?1 AND ?2 IS NULL",
    }
}

/// No fault in what only plots need fails a transaction.
fn tolerating(table: Table, dropped: rusqlite::Result<usize>) -> rusqlite::Result<usize> {
    if table == Table::Rollups { Ok(dropped.unwrap_or_default()) } else { dropped }
}

/// What a stream takes in the tables that still have something to give.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    bytes: u64,
    stream: Name,
    tables: Vec<Table>,
}

impl Claim {
    fn new(stream: Name, account: &Account, tables: Vec<Table>) -> Claim {
        Claim { bytes: tables.iter().map(|&table| account.bytes(table)).sum(), stream, tables }
    }
}

fn most_crowded(account: &Account, tables: &[Table]) -> Option<Table> {
    tables.iter().copied().max_by_key(|&table| account.bytes(table) * if table == Table::Frames { 1 } else { 2 })
}
