//! How much of the history each stream takes, and with what.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::Connection;
use rusqlite::types::Value;

use crate::metrics::Name;
use crate::policy::Kind;
use crate::time::Time;
use crate::views::Reach;

/// What a row takes besides its data, with its index entries.
pub const ROW_OVERHEAD: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Table {
    Frames,
    Rollups,
    Decisions,
}

impl Table {
    pub const ALL: [Table; 3] = [Table::Frames, Table::Rollups, Table::Decisions];

    /// As SQL.
    pub fn bytes_of_a_row(self) -> String {
        let names = if self == Table::Decisions { "coalesce(octet_length(names), 0)" } else { "0" };
        format!("octet_length(data) + {names} + {ROW_OVERHEAD}")
    }

    /// The one that says on which shelf a row is.
    pub fn column(self) -> &'static str {
        match self {
            Table::Frames => "tier",
            Table::Rollups => "level",
            Table::Decisions => "kind",
        }
    }
}

/// The rows of a stream that are worth the same, and so leave in the order in which they came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shelf {
    Frames { tier: u8 },
    Rollups { level: u8 },
    Decisions(Kind),
}

impl Shelf {
    pub fn table(self) -> Table {
        match self {
            Shelf::Frames { .. } => Table::Frames,
            Shelf::Rollups { .. } => Table::Rollups,
            Shelf::Decisions(_) => Table::Decisions,
        }
    }

    /// What its rows have in the [column](Table::column).
    pub fn value(self) -> Value {
        match self {
            Shelf::Frames { tier: number } | Shelf::Rollups { level: number } => number.into(),
            Shelf::Decisions(kind) => kind.to_string().into(),
        }
    }

    fn of(table: Table, row: &rusqlite::Row, column: usize) -> Option<Shelf> {
        Some(match table {
            Table::Frames => Shelf::Frames { tier: row.get(column).ok()? },
            Table::Rollups => Shelf::Rollups { level: row.get(column).ok()? },
            Table::Decisions => Shelf::Decisions(row.get::<_, String>(column).ok()?.parse().ok()?),
        })
    }
}

/// Of one stream. The decisions that belong to none are under an empty name.
#[derive(Clone, Default)]
pub struct Account {
    pub shelves: BTreeMap<Shelf, Holding>,
    /// The latest tick that has had to make room.
    pub thinned_until: Option<Time>,
}

#[derive(Clone, Copy)]
pub struct Holding {
    pub bytes: u64,
    /// The time of its first row.
    pub oldest: Time,
}

impl Account {
    pub fn bytes(&self, table: Table) -> u64 {
        self.shelves.iter().filter(|(shelf, _)| shelf.table() == table).map(|(_, holding)| holding.bytes).sum()
    }

    fn reach(&self, stream: &Name) -> Option<Reach> {
        let oldest = |is_meant: fn(Shelf) -> bool| {
            let times = self.shelves.iter().filter(|(shelf, _)| is_meant(**shelf)).map(|(_, holding)| holding.oldest);
            times.min().filter(|&time| time < Time::MAX)
        };
        let ticks_since = oldest(|shelf| shelf.table() == Table::Frames);
        let requests_since = oldest(|shelf| shelf == Shelf::Decisions(Kind::Rule));
        let decisions_since = oldest(|shelf| matches!(shelf, Shelf::Decisions(kind) if kind != Kind::Rule));
        ticks_since.or(requests_since).or(decisions_since)?;
        Some(Reach {
            stream: Some(stream.clone()).filter(|stream| !stream.is_empty()),
            ticks_since,
            thinned_until: self.thinned_until.filter(|&until| ticks_since.is_some_and(|since| since <= until)),
            requests_since,
            decisions_since,
        })
    }
}

/// For readers, who must not wait for the database.
#[derive(Clone, Default)]
pub struct Reaches(Arc<Mutex<BTreeMap<Name, Reach>>>);

impl Reaches {
    pub fn all(&self) -> Vec<Reach> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).values().cloned().collect()
    }

    pub fn of(&self, stream: &str) -> Reach {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(stream).cloned().unwrap_or_default()
    }

    fn set(&self, stream: &Name, reach: Option<Reach>) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match reach {
            Some(reach) => all.insert(stream.clone(), reach),
            None => all.remove(stream),
        };
    }
}

/// Its changes follow those of a transaction: [`Ledger::settle`] or [`Ledger::revert`] ends them.
#[derive(Default)]
pub struct Ledger {
    accounts: BTreeMap<Name, Account>,
    /// Those that have changed, as they were.
    before: BTreeMap<Name, Account>,
    pub reaches: Reaches,
}

impl Ledger {
    pub fn measure(database: &Connection) -> rusqlite::Result<Ledger> {
        let mut ledger = Ledger::default();
        ledger.measure_table(database, Table::Decisions)?;
        ledger.measure_table(database, Table::Frames)?;
        // No fault in what only plots need is a reason not to start.
        let _ = ledger.measure_table(database, Table::Rollups);
        let mut statement = database.prepare("SELECT stream, until FROM thinned")?;
        for (stream, until) in statement.query_map([], |row| <(String, i64)>::try_from(row))?.flatten() {
            ledger.account_mut(&stream.into()).thinned_until = Some(Time::from_micros(until));
        }
        ledger.settle();
        Ok(ledger)
    }

    fn measure_table(&mut self, database: &Connection, table: Table) -> rusqlite::Result<()> {
        let column = table.column();
        let bytes = table.bytes_of_a_row();
        // Beside `min`, a bare column has the value of that row.
        let mut statement = database.prepare(&format!(
            "SELECT stream, {column}, sum({bytes}), time, min(seq) FROM {table} \
             GROUP BY stream, {column}"
        ))?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            if let (Ok(stream), Some(shelf)) = (row.get::<_, String>(0), Shelf::of(table, row, 1)) {
                self.add(&stream.into(), shelf, row.get::<_, i64>(2)?.unsigned_abs(), time_in(row, 3));
            }
        }
        Ok(())
    }

    pub fn accounts(&self) -> &BTreeMap<Name, Account> {
        &self.accounts
    }

    pub fn bytes(&self) -> u64 {
        self.accounts.values().flat_map(|account| account.shelves.values()).map(|holding| holding.bytes).sum()
    }

    pub fn account_mut(&mut self, stream: &Name) -> &mut Account {
        let account = self.accounts.entry(stream.clone()).or_default();
        self.before.entry(stream.clone()).or_insert_with(|| account.clone());
        account
    }

    pub fn add(&mut self, stream: &Name, shelf: Shelf, bytes: u64, time: Time) {
        self.account_mut(stream).shelves.entry(shelf).or_insert(Holding { bytes: 0, oldest: time }).bytes += bytes;
    }

    /// For rows that have left a shelf in the database.
    pub fn subtract(&mut self, database: &Connection, stream: &Name, shelf: Shelf, bytes: u64) -> rusqlite::Result<()> {
        if let Some(holding) = self.account_mut(stream).shelves.get_mut(&shelf) {
            holding.bytes = holding.bytes.saturating_sub(bytes);
        }
        self.find_oldest(database, stream, shelf)
    }

    /// For rows that have gone from one shelf to another in the database. They may be the oldest there.
    pub fn transfer(
        &mut self,
        database: &Connection,
        stream: &Name,
        (from, to): (Shelf, Shelf),
        bytes: u64,
    ) -> rusqlite::Result<()> {
        self.subtract(database, stream, from, bytes)?;
        self.add(stream, to, bytes, Time::MAX);
        self.find_oldest(database, stream, to)
    }

    /// A shelf that has no row any more goes.
    fn find_oldest(&mut self, database: &Connection, stream: &Name, shelf: Shelf) -> rusqlite::Result<()> {
        let (table, column) = (shelf.table(), shelf.table().column());
        let first = format!("SELECT time FROM {table} WHERE stream = ? AND {column} = ? ORDER BY seq LIMIT 1");
        let mut statement = database.prepare_cached(&first)?;
        let oldest = statement.query((&**stream, shelf.value()))?.next()?.map(|row| time_in(row, 0));
        let shelves = &mut self.account_mut(stream).shelves;
        if let (Some(holding), Some(oldest)) = (shelves.remove(&shelf), oldest) {
            shelves.insert(shelf, Holding { oldest, ..holding });
        }
        Ok(())
    }

    pub fn settle(&mut self) {
        for stream in std::mem::take(&mut self.before).into_keys() {
            self.reaches.set(&stream, self.accounts.get(&stream).and_then(|account| account.reach(&stream)));
            if self.accounts.get(&stream).is_some_and(|account| account.shelves.is_empty()) {
                self.accounts.remove(&stream);
            }
        }
    }

    pub fn revert(&mut self) {
        self.accounts.append(&mut self.before);
    }
}

/// A damaged time is taken for one from a wrong clock.
pub fn time_in(row: &rusqlite::Row, column: usize) -> Time {
    row.get(column).map_or(Time::MAX, Time::from_micros)
}
