//! The tables `frames` and `policies`. With the text of the policies, a past moment can be rebuilt and explained by the
//! code that explains the present.

use rusqlite::{Connection, OptionalExtension, Row};

use crate::engine::{Snapshot, States};
use crate::host::clock::now;
use crate::node::format::policy_texts;
use crate::node::format::{self, frame};
use crate::policy::{Kind, Policy, PolicySet, Texts};
use crate::time::Time;

/// A frame, or the texts of a policy set, in the format that it was written in.
pub struct Versioned {
    format: u32,
    pub data: Vec<u8>,
}

impl Versioned {
    /// From the columns `format`, which format 1 lacks, and `data`. One of the wrong type is damage like any other,
    /// which decoding reports.
    pub fn from_row(row: &Row) -> rusqlite::Result<Versioned> {
        let format = match row.get("format") {
            Err(rusqlite::Error::InvalidColumnName(_)) => 1,
            format => format.unwrap_or_default(),
        };
        Ok(Versioned { format, data: row.get("data").unwrap_or_default() })
    }

    pub fn frame(&self) -> Result<States, format::Error> {
        frame::decode(self.format, &self.data)
    }

    pub fn texts(&self) -> Result<Texts, format::Error> {
        policy_texts::decode(self.format, &self.data)
    }
}

/// A row of `frames`.
pub struct Tick {
    pub time: Time,
    /// The hash of its policies.
    pub set: String,
    pub stored: Versioned,
}

impl Tick {
    /// None if the row is gone, or has a value of the wrong type.
    pub fn read(connection: &Connection, seq: i64) -> rusqlite::Result<Option<Tick>> {
        let from_row = |row: &Row| {
            let (time, set) = (row.get("time").ok()?, row.get("policies").ok()?);
            Some(Tick { time: Time::from_micros(time), set, stored: Versioned::from_row(row).ok()? })
        };
        let mut statement = connection.prepare_cached("SELECT * FROM frames WHERE seq = ?")?;
        Ok(statement.query_row([seq], |row| Ok(from_row(row))).optional()?.flatten())
    }
}

/// The policies of a set that a frame has a state for.
pub fn members<'a>(policies: &'a PolicySet, states: &States) -> Vec<Policy<'a>> {
    let rules = states.rules.keys().map(|name| (Kind::Rule, name));
    let targets = states.targets.keys().map(|name| (Kind::Target, name));
    let watchdogs = states.watchdogs.keys().map(|name| (Kind::Watchdog, name));
    let alerts = states.alerts.keys().map(|name| (Kind::Alert, name));
    rules.chain(targets).chain(watchdogs).chain(alerts).filter_map(|(kind, name)| policies.find(kind, name)).collect()
}

/// Gives one policy its stored state, if it has one. A whole new snapshot for each tick would cost as much as the set is large.
pub fn restore(snapshot: &mut Snapshot, Policy { kind, index, common }: Policy, states: &States) -> Option<()> {
    match kind {
        Kind::Rule => snapshot.rules[index] = states.rules.get(&common.name)?.clone(),
        Kind::Target => snapshot.targets[index] = states.targets.get(&common.name)?.clone(),
        Kind::Watchdog => snapshot.watchdogs[index] = states.watchdogs.get(&common.name)?.clone(),
        Kind::Alert => snapshot.alerts[index] = states.alerts.get(&common.name)?.clone(),
        Kind::Pool | Kind::Share => return None,
    }
    Some(())
}

/// The last state of every policy, but for those whose last frame is damaged. A host can start without them.
pub fn latest(connection: &Connection) -> States {
    read_latest(connection).unwrap_or_else(|error| {
        tracing::warn!("the last stored ticks cannot be read, so streaks start again: {error}");
        States::default()
    })
}

fn read_latest(connection: &Connection) -> rusqlite::Result<States> {
    let mut statement = connection.prepare(
        "SELECT * FROM frames WHERE seq IN (SELECT max(seq) FROM frames GROUP BY stream, every) ORDER BY seq",
    )?;
    let mut rows = statement.query([])?;
    let mut states = States::default();
    while let Some(row) = rows.next()? {
        match Versioned::from_row(row)?.frame() {
            Ok(frame) => states.add(frame),
            Err(error) => {
                let (stream, every): (String, String) = (row.get("stream")?, row.get("every")?);
                tracing::warn!(stream, every, "the last stored tick is damaged, so its streaks start again: {error}");
            }
        }
    }
    Ok(states)
}

/// The time of the oldest frame, but for those with a damaged time or from a clock that was ahead.
pub fn begin(connection: &Connection) -> rusqlite::Result<Option<Time>> {
    let mut oldest = connection
        .prepare_cached("SELECT time FROM frames WHERE typeof(time) = 'integer' AND time <= ? ORDER BY seq LIMIT 1")?;
    Ok(oldest.query_row([now().micros()], |row| row.get(0)).optional()?.map(Time::from_micros))
}

/// The set that was in force last.
pub fn latest_texts(connection: &Connection) -> Option<Texts> {
    let in_force = "SELECT * FROM policies WHERE last_frame IS NULL ORDER BY rowid DESC LIMIT 1";
    connection.query_row(in_force, [], Versioned::from_row).ok()?.texts().ok()
}
