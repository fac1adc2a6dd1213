//! Opens the state for a start.

use std::path::Path;
use std::sync::Arc;

use super::error::{Fault, OpenError};
use super::file::{self, Durability, Opened};
use super::history::History;
use super::ledger::Ledger;
use super::roller::Roller;
use super::writer::Writer;
use super::{frames, migration, records};
use crate::node::format::FORMAT;
use crate::node::{Recovered, Stored};
use crate::policy::PolicySet;
use crate::time::Time;

/// Gives the state as it resumes at `now` under these policies, which may have `replaced` others while the host was
/// down. The history may take `history_size` bytes.
pub fn open(
    directory: &Path,
    now: Time,
    policies: &PolicySet,
    replaced: Option<Arc<PolicySet>>,
    history_size: u64,
) -> Result<(Recovered, History, Writer), OpenError> {
    let Opened { lock, reader, format } = file::open(directory)?;
    // All that can lead to a refusal comes before the first write.
    let damaged = |fault: Fault| OpenError::Damaged(directory.into(), fault);
    let records = records::read(&reader, format).map_err(damaged)?;
    let migrated = if format < FORMAT { records.clone() } else { Vec::new() };
    let stored =
        Stored { records, framed: frames::latest(&reader), replaced, in_force: frames::last_in_force(&reader) };
    let recovered = Recovered::new(stored, now, policies).map_err(|error| damaged(error.into()))?;
    reader.prepare("SELECT 1 FROM decisions, frames, policies").map_err(|error| damaged(error.into()))?;

    let unusable = |error: rusqlite::Error| OpenError::Unusable(directory.into(), error.into());
    let mut connection = file::open_for_writing(directory, Durability::Full).map_err(unusable)?;
    let roller = Roller::new(file::open_for_writing(directory, Durability::Normal).map_err(unusable)?);
    if format < FORMAT {
        migration::migrate(&mut connection, format, &migrated).map_err(|cause| OpenError::Migration {
            directory: directory.into(),
            from: format,
            cause,
        })?;
        tracing::info!("migrated the state in {} from format {format} to format {FORMAT}", directory.display());
    }
    let ledger = Ledger::measure(&connection).map_err(|error| damaged(error.into()))?;
    let history = History::new(reader, ledger.reaches.clone());
    Ok((recovered, history, Writer::new(lock, directory, connection, roller, ledger, history_size)))
}
