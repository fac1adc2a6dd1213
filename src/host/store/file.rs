//! The state directory: its lock, its format version, and refusing what cannot be trusted.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::error::{Fault, OpenError};
use crate::node::format::FORMAT;

/// "TRIM"
const APPLICATION: u32 = 0x5452_494d;
pub const DATABASE: &str = "state.db";
/// In KiB, for each connection. The system caches the file too, and the history passes through only once.
const CACHE: u32 = 256;

const TABLES: &str = "
    CREATE TABLE kept (space INTEGER, key BLOB, value BLOB NOT NULL, checksum TEXT NOT NULL, PRIMARY KEY (space, key)) WITHOUT ROWID;
    CREATE TABLE decisions (seq INTEGER PRIMARY KEY AUTOINCREMENT, time INTEGER NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, data TEXT NOT NULL, format INTEGER NOT NULL, stream TEXT NOT NULL, count INTEGER NOT NULL, names TEXT);
    CREATE INDEX decisions_by_name ON decisions (name);
    CREATE TABLE frames (seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, stream TEXT NOT NULL, every TEXT NOT NULL, policies TEXT NOT NULL, data BLOB NOT NULL, format INTEGER NOT NULL, base INTEGER, tier INTEGER NOT NULL);
    CREATE INDEX frames_by_lane ON frames (stream, every, time);
    CREATE TABLE policies (hash TEXT PRIMARY KEY, last_frame INTEGER, data BLOB NOT NULL, format INTEGER NOT NULL);
    CREATE TABLE rollups (seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, first INTEGER NOT NULL, stream TEXT NOT NULL, every TEXT NOT NULL, level INTEGER NOT NULL, format INTEGER NOT NULL, data BLOB NOT NULL);
    CREATE INDEX rollups_by_lane ON rollups (stream, every, level, time);
    CREATE INDEX frames_by_key ON frames (base) WHERE base IS NOT NULL;
    CREATE INDEX frames_by_tier ON frames (stream, tier);
    CREATE INDEX frames_by_policies ON frames (policies, time) WHERE base IS NULL;
    CREATE INDEX decisions_by_kind ON decisions (stream, kind);
    CREATE INDEX rollups_by_level ON rollups (stream, level);
    CREATE TABLE thinned (stream TEXT PRIMARY KEY, until INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE lanes (kind TEXT, name TEXT, stream TEXT, every TEXT, policies TEXT NOT NULL, PRIMARY KEY (kind, name, stream, every)) WITHOUT ROWID;";

pub struct Opened {
    pub lock: File,
    pub reader: Connection,
    pub format: u32,
}

/// Locks the directory, and opens a database that is ours, of a known format, and sound. It is opened only for reading,
/// so that one which is refused stays as it was.
pub fn open(directory: &Path) -> Result<Opened, OpenError> {
    let damaged = |fault| OpenError::Damaged(directory.into(), fault);
    let lock = lock(directory)?;
    let path = directory.join(DATABASE);
    match (fs::metadata(&path).map(|file| file.len()), directory.join(format!("{DATABASE}-wal")).exists()) {
        (Err(_), false) => create(directory).map_err(|fault| OpenError::Unusable(directory.into(), fault))?,
        (Err(_) | Ok(0), _) => return Err(damaged(Fault::Missing)),
        (Ok(_), _) => {}
    }
    let inspect = || -> rusqlite::Result<_> {
        let connection = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        connection.execute_batch(&format!("PRAGMA cache_size = -{CACHE}"))?;
        let [application, format] = ["application_id", "user_version"]
            .map(|name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0)));
        let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        Ok((application?, format?, verdict, connection))
    };
    let (application, format, verdict, reader) = inspect().map_err(|error| damaged(error.into()))?;
    if application != APPLICATION || format == 0 {
        return Err(damaged(Fault::Foreign));
    }
    if format > FORMAT {
        return Err(OpenError::Newer(directory.into(), format));
    }
    if verdict != "ok" {
        return Err(damaged(Fault::Unsound(verdict)));
    }
    Ok(Opened { lock, reader, format })
}

fn lock(directory: &Path) -> Result<File, OpenError> {
    let unusable = |error: io::Error| OpenError::Unusable(directory.into(), error.into());
    fs::DirBuilder::new().recursive(true).mode(0o700).create(directory).map_err(unusable)?;
    let lock = File::options().create(true).append(true).open(directory.join("lock")).map_err(unusable)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(OpenError::InUse(directory.into())),
        Err(TryLockError::Error(error)) => Err(unusable(error)),
    }
}

/// Builds the database under another name, so that no crash leaves a half-made one.
fn create(directory: &Path) -> Result<(), Fault> {
    let draft = directory.join("state.new");
    File::create(&draft)?.set_permissions(fs::Permissions::from_mode(0o600))?;
    let connection = Connection::open(&draft)?;
    connection.execute_batch(&format!(
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = OFF; \
         PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {FORMAT}; {TABLES} PRAGMA journal_mode = WAL;"
    ))?;
    connection.close().map_err(|(_, error)| error)?;
    put_in_place(directory, &draft, DATABASE)?;
    // The directory may be new too. Its parent need not be readable, and then it was not made here.
    if let Ok(parent) = File::open(directory.join("..")) {
        let _ = parent.sync_all();
    }
    Ok(())
}

/// Writes a file beside the database. A crash leaves the old one or the new.
pub fn replace(directory: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let draft = directory.join(format!("{name}.new"));
    File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?.write_all(bytes)?;
    put_in_place(directory, &draft, name)
}

/// On macOS, `sync_all` is `F_FULLFSYNC`.
fn put_in_place(directory: &Path, draft: &Path, name: &str) -> io::Result<()> {
    File::open(draft)?.sync_all()?;
    fs::rename(draft, directory.join(name))?;
    File::open(directory)?.sync_all()
}

/// SQLite's `synchronous`.
#[derive(strum::Display)]
pub enum Durability {
    /// A commit is on the disk when it returns.
    Full,
    /// A commit gets there with the next full one. A power failure before that loses it whole, and nothing else.
    Normal,
}

pub fn open_for_writing(directory: &Path, durability: Durability) -> rusqlite::Result<Connection> {
    let connection = Connection::open(directory.join(DATABASE))?;
    // On macOS a plain `fsync` leaves the data in the drive's cache. Other systems ignore `fullfsync`.
    connection.execute_batch(&format!(
        "PRAGMA synchronous = {durability}; PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON; \
         PRAGMA journal_size_limit = 67108864; PRAGMA cache_size = -{CACHE};"
    ))?;
    connection.set_prepared_statement_cache_capacity(32);
    Ok(connection)
}
