//! Durable state, in SQLite. One thread writes, in group commits; nothing that evaluates waits for it.
//!
//! | table | holds |
//! |---|---|
//! | `kept` | what must survive: one checksummed record for each target, watchdog, alert, job, ticket and letter |
//! | `decisions` | the history |
//! | `frames`, `policies` | how each tick left the policies, for streaks and for explaining the past; each row has its own format |
//!
//! The bytes in them are those of [`crate::node::format`].

mod file;
mod history;
mod journal;
mod kept;
mod migration;
mod recent;
mod writer;

use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};

use rusqlite::Connection;
use tokio::sync::{oneshot, watch};

use self::file::Opened;
use self::history::Log;
pub use self::history::{DecisionQuery, Retention};
pub use self::kept::{RawRecord, decode_targets};
use self::writer::{Job, Writer};
use super::delivery::Outbox;
use super::telemetry::Telemetry;
use crate::admission::{Key, Record};
use crate::decision::Decision;
use crate::engine::{Carried, Snapshot};
use crate::metrics::Name;
use crate::node::format::FORMAT;
use crate::node::format::records::Space;
use crate::policy::PolicySet;
use crate::readings::Roster;
use crate::time::Time;

/// Told once the work is on disk, or could not be put there.
pub type Ack = oneshot::Sender<Result<(), String>>;

/// A stream's state after a tick, a reload or a pause.
pub struct Commit {
    pub time: Time,
    pub stream: Name,
    pub snapshot: Snapshot,
    /// The policies until now, if more than a tick has happened.
    pub before: Option<Arc<PolicySet>>,
    pub decisions: Vec<Decision>,
    pub roster: Arc<Roster>,
}

pub struct Change {
    space: Space,
    key: Vec<u8>,
    value: Option<Vec<u8>>,
}

impl Change {
    pub fn set(space: Space, key: Vec<u8>, value: Vec<u8>) -> Change {
        Change { space, key, value: Some(value) }
    }

    pub fn delete(space: Space, key: Vec<u8>) -> Change {
        Change { space, key, value: None }
    }
}

#[derive(Clone)]
pub struct Store {
    jobs: mpsc::Sender<(Job, Option<Ack>)>,
    failure: watch::Receiver<Option<String>>,
    reader: Arc<Mutex<Connection>>,
    path: Arc<Path>,
}

/// What was stored before this start.
pub struct Restored {
    pub carried: Carried,
    pub desk: Vec<(Key, Record)>,
    pub outbox: Arc<Outbox>,
}

impl Store {
    pub fn open(
        directory: &Path,
        now: Time,
        policies: &PolicySet,
        retention: Retention,
        telemetry: Arc<Telemetry>,
    ) -> Result<(Store, Restored), String> {
        let Opened { lock, reader, format } = file::open(directory)?;
        let shown = directory.display();
        // All that can lead to a refusal comes before the first write.
        let damaged = |error| file::damaged(directory, error);
        let records = kept::read(&reader, format).map_err(damaged)?;
        let (mut restored, written) =
            kept::restore(&records, now, &telemetry).map_err(|error| damaged(error.into()))?;
        let measure = |table| Log::measure(&reader, table).map_err(|error| damaged(error.into()));
        let logs = [measure("decisions")?, measure("frames")?];

        let mut connection =
            file::open_for_writing(directory).map_err(|error| format!("cannot open the state in {shown}: {error}"))?;
        if format < FORMAT {
            migration::migrate(&mut connection, format, &records).map_err(|error| {
                format!("cannot migrate the state in {shown} to format {FORMAT}: {error}. It still has format {format}")
            })?;
            tracing::info!("migrated the state in {shown} from format {format} to format {FORMAT}");
        }
        journal::resume_streaks(&reader, &mut restored.carried.states, now, policies);

        let ((jobs, inbox), (report, failure)) = (mpsc::channel(), watch::channel(None));
        let writer = Writer::new(connection, written, logs, restored.outbox.clone(), retention, report, telemetry);
        let run = move || {
            writer.run(&inbox);
            drop(lock);
        };
        std::thread::Builder::new().name("store".into()).spawn(run).map_err(|error| error.to_string())?;
        Ok((
            Store { jobs, failure, reader: Arc::new(Mutex::new(reader)), path: directory.join(file::DATABASE).into() },
            restored,
        ))
    }

    pub fn commit(&self, commit: Commit, ack: Option<Ack>) {
        let _ = self.jobs.send((Job::Commit(commit.into()), ack));
    }

    /// Queues what the desk has done.
    pub fn file(&self, policies: Arc<PolicySet>, records: Vec<(Key, Option<Record>)>, decisions: Vec<Decision>) {
        let _ = self.jobs.send((Job::Desk(policies, records, decisions), None));
    }

    /// Queues the changes at once. The future says whether they, and all before them, are on disk.
    pub fn put(&self, changes: Vec<Change>) -> impl Future<Output = Result<(), String>> + use<> {
        let (ack, stored) = oneshot::channel();
        let _ = self.jobs.send((Job::Put(changes), Some(ack)));
        async { stored.await.unwrap_or_else(|_| Err("the host is stopping".into())) }
    }

    /// Why the last write failed, if it did.
    pub fn health(&self) -> Result<(), String> {
        self.failure.borrow().clone().map_or(Ok(()), Err)
    }

    pub fn has_failed(&self) -> bool {
        self.failure.has_changed().is_err()
    }

    fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T, String> {
        let reader = self.reader.lock().map_err(|error| error.to_string())?;
        read(&reader).map_err(|error| error.to_string())
    }
}

type Fault = Box<dyn std::error::Error>;
