//! The table `kept`: the records that must survive, each with a checksum.

use rusqlite::{Connection, params};

use super::error::Fault;
use crate::fingerprint::Fingerprint;
use crate::node::format::ladder;
use crate::node::format::records::{Record, Space};

fn checksum(key: &[u8], value: &[u8]) -> String {
    Fingerprint::of([key, value]).to_string()
}

/// Without a value, deletes the record.
pub fn write(connection: &Connection, space: Space, key: &[u8], value: Option<&[u8]>) -> rusqlite::Result<()> {
    match value {
        Some(value) => connection.prepare_cached("REPLACE INTO kept VALUES (?, ?, ?, ?)")?.execute(params![
            space as u8,
            key,
            value,
            checksum(key, value)
        ])?,
        None => connection
            .prepare_cached("DELETE FROM kept WHERE space = ? AND key = ?")?
            .execute(params![space as u8, key])?,
    };
    Ok(())
}

/// Every record of a database that has `format`: checked, and converted to the current format.
pub fn read(connection: &Connection, format: u32) -> Result<Vec<Record>, Fault> {
    let mut statement = connection.prepare("SELECT space, key, value, checksum FROM kept")?;
    let mut rows = statement.query([])?;
    let mut records = Vec::new();
    while let Some(row) = rows.next()? {
        let space = Space::from_repr(row.get(0)?).ok_or(Fault::UnknownSpace)?;
        let mut record = Record { space, key: row.get(1)?, value: row.get(2)? };
        if checksum(&record.key, &record.value) != row.get::<_, String>(3)? {
            if !space.is_dispensable() {
                return Err(Fault::Checksum);
            }
            // The host finds that it does not decode, and deletes it.
            record.value.clear();
        }
        records.extend(ladder::record(format, record)?);
    }
    Ok(records)
}
