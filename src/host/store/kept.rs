//! The table `kept`: the records that must survive, each with a checksum.

use std::collections::BTreeMap;
use std::sync::Arc;

use rusqlite::{Connection, params};

use super::{Change, Fault, Restored, Store};
use crate::engine::{Carried, Snapshot};
use crate::fingerprint::Fingerprint;
use crate::host::delivery::Outbox;
use crate::host::telemetry::Telemetry;
use crate::metrics::Name;
use crate::node::format::records::{self, Record, Space, decode_name, encode_name};
use crate::node::format::{self, ladder};
use crate::policy::{Kind, Policy};
use crate::rules::TargetState;
use crate::time::Time;

/// The checksums of the policies' records, as they are on disk or about to be.
pub type Written = BTreeMap<(Space, Vec<u8>), Fingerprint>;

pub fn space_of(kind: Kind) -> Option<Space> {
    match kind {
        Kind::Rule | Kind::Pool | Kind::Share => None,
        Kind::Target => Some(Space::Target),
        Kind::Watchdog => Some(Space::Watchdog),
        Kind::Alert => Some(Space::Alert),
    }
}

pub fn checksum(key: &[u8], value: &[u8]) -> Fingerprint {
    Fingerprint::of([key, value])
}

/// A policy's record. A rule has none: its streaks are in the frames.
pub fn record(snapshot: &Snapshot, Policy { kind, index, common }: Policy) -> Option<Change> {
    let value = match kind {
        Kind::Target => records::target::encode(&snapshot.targets[index]),
        Kind::Watchdog => records::watchdog::encode(&snapshot.watchdogs[index]),
        Kind::Alert => records::alert::encode(&snapshot.alerts[index]),
        Kind::Rule | Kind::Pool | Kind::Share => return None,
    };
    Some(Change::set(space_of(kind)?, encode_name(&common.name), value))
}

pub fn write(connection: &Connection, space: Space, key: &[u8], value: &[u8]) -> rusqlite::Result<()> {
    let mut statement = connection.prepare_cached("REPLACE INTO kept VALUES (?, ?, ?, ?)")?;
    statement.execute(params![space as u8, key, value, checksum(key, value).to_string()])?;
    Ok(())
}

/// Every record of a database that has `format`: checked, and converted to the current format.
pub fn read(connection: &Connection, format: u32) -> Result<Vec<Record>, Fault> {
    let mut statement = connection.prepare("SELECT space, key, value, checksum FROM kept")?;
    let mut rows = statement.query([])?;
    let mut records = Vec::new();
    while let Some(row) = rows.next()? {
        let space = Space::from_repr(row.get(0)?).ok_or("a record is of no known kind")?;
        let record = Record { space, key: row.get(1)?, value: row.get(2)? };
        if checksum(&record.key, &record.value).to_string() != row.get_ref(3)?.as_str()? {
            return Err("a record does not match its checksum".into());
        }
        records.extend(ladder::record(format, record)?);
    }
    Ok(records)
}

/// The state that the records hold, as it resumes at `now`.
pub fn restore(stored: &[Record], now: Time, telemetry: &Arc<Telemetry>) -> Result<(Restored, Written), format::Error> {
    let (mut carried, mut written) = (Carried::default(), Written::new());
    let (mut desk, mut letters) = (Vec::new(), Vec::new());
    for Record { space, key, value } in stored {
        match space {
            Space::Target => {
                carried.states.targets.insert(decode_name(key)?, Arc::new(records::target::decode(value, now)?));
            }
            Space::Watchdog => {
                carried.states.watchdogs.insert(decode_name(key)?, Arc::new(records::watchdog::decode(value, now)?));
            }
            Space::Alert => {
                carried.states.alerts.insert(decode_name(key)?, Arc::new(records::alert::decode(value, now)?));
            }
            Space::Stream => carried.ticked = carried.ticked.max(records::stream::decode(value)?),
            Space::Roster => carried.rosters.push(records::roster::decode(value)?),
            Space::Desk => desk.push((records::desk::decode_key(key)?, records::desk::decode(value)?)),
            Space::Letter => letters.push(records::letter::decode(value)?),
        }
        if !matches!(space, Space::Desk | Space::Letter) {
            written.insert((*space, key.clone()), checksum(key, value));
        }
    }
    Ok((Restored { carried, desk, outbox: Arc::new(Outbox::new(letters, telemetry.clone())) }, written))
}

/// A key and a value, as they are stored.
pub type RawRecord = (Vec<u8>, Vec<u8>);

/// The targets from their records, as [`Store::targets`] gives them.
pub fn decode_targets(stored: &[RawRecord], now: Time) -> Result<BTreeMap<Name, Arc<TargetState>>, format::Error> {
    stored.iter().map(|(key, value)| Ok((decode_name(key)?, Arc::new(records::target::decode(value, now)?)))).collect()
}

impl Store {
    /// Through a connection of its own, since a Lease cannot wait for a search of the history.
    pub fn targets(&self) -> Result<Vec<RawRecord>, String> {
        let read = || -> rusqlite::Result<Vec<_>> {
            let connection = Connection::open_with_flags(&*self.path, rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            connection
                .prepare("SELECT key, value FROM kept WHERE space = ?")?
                .query_map([Space::Target as u8], |row| row.try_into())?
                .collect()
        };
        read().map_err(|error: rusqlite::Error| error.to_string())
    }
}
