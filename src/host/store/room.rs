//! How much the database can still take.
//!
//! SQLite commits to its log, and later copies that into the database. If the database then cannot grow, the log can
//! never be emptied, and not even a deletion can be written any more. So room is made before it runs out.
//! If it is taken away between the two, the database shrinks back into its file while the log still has room.

use std::path::Path;

use rusqlite::Connection;
use rustix::process::{Resource, getrlimit};

use super::error::Fault;
use super::file::DATABASE;

/// Left free on the disk, for the last good set and the like.
const RESERVE: u64 = 256 << 10;
/// With less than this, the log is kept as short as it can be.
const PLENTY: u64 = 16 << 20;

/// All in bytes.
pub struct Room {
    /// Of the database, with what is only in its log.
    size: u64,
    page: u64,
    free_inside: u64,
    /// Of the database's file, and of its log's.
    file: u64,
    log: u64,
    free_on_disk: u64,
    largest_file: u64,
}

impl Room {
    pub fn measure(connection: &Connection, directory: &Path) -> Result<Room, Fault> {
        let pragma = |name: &str| {
            let value = connection.prepare_cached(&format!("PRAGMA {name}"))?.query_row([], |row| row.get::<_, u32>(0));
            value.map(u64::from)
        };
        let length = |name: &str| std::fs::metadata(directory.join(name)).map_or(0, |file| file.len());
        // Some file systems do not say how large they are.
        let disk = rustix::fs::statvfs(directory).ok().filter(|disk| disk.f_blocks > 0);
        let page = pragma("page_size")?;
        Ok(Room {
            size: pragma("page_count")? * page,
            page,
            free_inside: pragma("freelist_count")? * page,
            file: length(DATABASE),
            log: length(&format!("{DATABASE}-wal")),
            free_on_disk: disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize)),
            largest_file: getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX),
        })
    }

    /// What the database can take in, given a transaction of so many bytes, which passes through the log.
    pub fn spare(&self, transaction: u64) -> u64 {
        let promised = RESERVE + transaction.saturating_sub(self.log) + self.size.saturating_sub(self.file);
        let growth = self.free_on_disk.saturating_sub(promised).min(self.largest_file.saturating_sub(self.size));
        self.free_inside.saturating_add(growth).saturating_sub(self.stranded_pages() * self.page)
    }

    pub fn is_short(&self) -> bool {
        self.free_on_disk.min(self.largest_file.saturating_sub(self.size)) < PLENTY
    }

    /// How many pages of the log can never be copied, because the database's file cannot grow to take them.
    pub fn stranded_pages(&self) -> u64 {
        let growth = self.size.saturating_sub(self.file);
        if self.size > self.largest_file || growth > self.free_on_disk { growth.div_ceil(self.page) } else { 0 }
    }

    /// Whether the log holds pages that the database's file has no place for yet.
    pub fn must_grow(&self) -> bool {
        self.size > self.file
    }
}
