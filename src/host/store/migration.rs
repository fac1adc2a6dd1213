//! Brings a database of an earlier format up to date. Frames and policy texts stay as they are, and are converted when
//! they are read.

use rusqlite::Connection;

use super::error::Fault;
use super::records;
use crate::node::format::records::Record;
use crate::node::format::{FORMAT, ladder};

/// `records` are all that the database keeps, already in the current format. One transaction covers the tables, the
/// records and the format's number, so a crash leaves the database whole in one format or the other.
pub fn migrate(connection: &mut Connection, from: u32, records: &[Record]) -> Result<(), Fault> {
    let transaction = connection.transaction()?;
    transaction.execute_batch(&ladder::tables(from)?)?;
    transaction.execute("DELETE FROM kept", [])?;
    for Record { space, key, value } in records {
        records::write(&transaction, *space, key, Some(value))?;
    }
    transaction.pragma_update(None, "user_version", FORMAT)?;
    Ok(transaction.commit()?)
}
