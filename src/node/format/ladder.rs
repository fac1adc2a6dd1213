//! Brings bytes of any earlier format up to the current one, a step at a time.

use super::records::Record;
use super::{Error, FORMAT, v1};

type Convert<T> = fn(T) -> Result<T, Error>;

/// From one format to the next. Conversions take and give uncompressed bytes, but for the parts of a roll-up.
struct Step {
    /// SQL that changes the tables. It runs at start, so it must not rewrite the history.
    tables: &'static str,
    /// One record may become several.
    record: fn(Record) -> Result<Vec<Record>, Error>,
    frame: Convert<Vec<u8>>,
    rollup: Convert<Vec<u8>>,
    requests: Convert<Vec<u8>>,
    policy_texts: Convert<Vec<u8>>,
    handover: Convert<Vec<u8>>,
}

/// The first starts from format 1.
static STEPS: [Step; FORMAT as usize - 1] = [Step {
    tables: "ALTER TABLE frames ADD COLUMN format INTEGER NOT NULL DEFAULT 1;
             ALTER TABLE frames ADD COLUMN base INTEGER;
             ALTER TABLE frames ADD COLUMN tier INTEGER NOT NULL DEFAULT 5;
             ALTER TABLE decisions ADD COLUMN format INTEGER NOT NULL DEFAULT 1;
             ALTER TABLE decisions ADD COLUMN stream TEXT NOT NULL DEFAULT '';
             ALTER TABLE decisions ADD COLUMN count INTEGER NOT NULL DEFAULT 1;
             ALTER TABLE decisions ADD COLUMN names TEXT;
             ALTER TABLE policies ADD COLUMN format INTEGER NOT NULL DEFAULT 1;
             CREATE TABLE rollups (seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, first INTEGER NOT NULL, stream TEXT NOT NULL, every TEXT NOT NULL, level INTEGER NOT NULL, format INTEGER NOT NULL, data BLOB NOT NULL);
             CREATE INDEX rollups_by_lane ON rollups (stream, every, level, time);
             CREATE INDEX frames_by_key ON frames (base) WHERE base IS NOT NULL;
             CREATE INDEX frames_by_tier ON frames (stream, tier);
             CREATE INDEX frames_by_policies ON frames (policies, time) WHERE base IS NULL;
             CREATE INDEX decisions_by_kind ON decisions (stream, kind);
             CREATE INDEX rollups_by_level ON rollups (stream, level);
             CREATE TABLE thinned (stream TEXT PRIMARY KEY, until INTEGER NOT NULL) WITHOUT ROWID;
             CREATE TABLE lanes (kind TEXT, name TEXT, stream TEXT, every TEXT, policies TEXT NOT NULL, PRIMARY KEY (kind, name, stream, every)) WITHOUT ROWID;",
    record: v1::record,
    frame: v1::frame,
    // Format 1 had neither.
    rollup: |_| Err(Error::NoFormat),
    requests: |_| Err(Error::NoFormat),
    policy_texts: v1::policy_texts,
    handover: v1::handover,
}];

fn steps_from(format: u32) -> Result<&'static [Step], Error> {
    let first = format.checked_sub(1).ok_or(Error::NoFormat)?;
    STEPS.get(first as usize..).ok_or(Error::Newer(format))
}

fn climb<T>(format: u32, mut stored: T, conversion: fn(&Step) -> Convert<T>) -> Result<T, Error> {
    for step in steps_from(format)? {
        stored = conversion(step)(stored)?;
    }
    Ok(stored)
}

/// The SQL that gives a database of this format the current tables.
pub fn tables(format: u32) -> Result<String, Error> {
    Ok(steps_from(format)?.iter().map(|step| step.tables).collect())
}

pub fn record(format: u32, record: Record) -> Result<Vec<Record>, Error> {
    let mut records = vec![record];
    for step in steps_from(format)? {
        records = records.into_iter().map(step.record).collect::<Result<Vec<_>, _>>()?.concat();
    }
    Ok(records)
}

pub(super) fn frame(format: u32, plain: Vec<u8>) -> Result<Vec<u8>, Error> {
    climb(format, plain, |step| step.frame)
}

pub(super) fn rollup(format: u32, plain: Vec<u8>) -> Result<Vec<u8>, Error> {
    climb(format, plain, |step| step.rollup)
}

pub(super) fn requests(format: u32, plain: Vec<u8>) -> Result<Vec<u8>, Error> {
    climb(format, plain, |step| step.requests)
}

pub(super) fn policy_texts(format: u32, plain: Vec<u8>) -> Result<Vec<u8>, Error> {
    climb(format, plain, |step| step.policy_texts)
}

pub(super) fn handover(format: u32, plain: Vec<u8>) -> Result<Vec<u8>, Error> {
    climb(format, plain, |step| step.handover)
}
