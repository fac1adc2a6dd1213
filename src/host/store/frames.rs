//! The tables `frames` and `policies`. With the text of the policies, a past moment can be rebuilt and explained by the
//! code that explains the present.

use rusqlite::{Connection, OptionalExtension, Row};

use crate::engine::{Snapshot, States};
use crate::host::clock::now;
use crate::node::InForce;
use crate::node::format::frame::Replay;
use crate::node::format::{self, policy_texts};
use crate::policy::{Kind, Policy, PolicySet, Texts};
use crate::time::Time;

/// A frame, or the texts of a policy set, in the format that it was written in.
#[derive(Default)]
pub struct Versioned {
    format: u32,
    data: Vec<u8>,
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

    pub fn texts(&self) -> Result<Texts, format::Error> {
        policy_texts::decode(self.format, &self.data)
    }
}

/// A row of `frames`.
pub struct Tick {
    pub time: Time,
    /// The hash of its policies.
    pub set: String,
    /// Whether it shows what the cursor showed before.
    pub is_idle: bool,
}

/// Reads the frames of a lane. To go on within a chain costs only the frames in between.
#[derive(Default)]
pub struct Cursor {
    pub replay: Replay,
    /// The key of its chain, and the last row that it has taken.
    at: Option<(i64, i64)>,
}

impl Cursor {
    /// The inner error is damage to this frame, or to one that it is built on.
    pub fn seek(&mut self, connection: &Connection, seq: i64) -> rusqlite::Result<Result<Tick, format::Error>> {
        let mut one = connection.prepare_cached("SELECT * FROM frames WHERE seq = ?")?;
        // Format 1 has no `base`.
        let read = |row: &Row| {
            let head = row.get("time").ok().zip(row.get("policies").ok());
            Ok((head, row.get::<_, i64>("base").ok(), Versioned::from_row(row)?))
        };
        let Some((head, base, own)) = one.query_row([seq], read).optional()? else {
            return Ok(Err(format::Error::Missing("its row")));
        };
        let key = base.unwrap_or(seq);
        let taken = self.at.filter(|&(own, taken)| own == key && taken < seq).map(|(_, taken)| taken);
        // Between two chains, frames may have been thinned out.
        let mut outcome = Ok(taken.is_some());
        let mut take = |Versioned { format, data }| {
            let taken = self.replay.take(format, &data).map(|()| self.replay.is_idle());
            if let Ok(was_idle) = outcome {
                outcome = taken.map(|is_idle| was_idle && is_idle);
            }
        };
        if base.is_some() {
            if taken.is_none() {
                take(one.query_row([key], Versioned::from_row).optional()?.unwrap_or_default());
            }
            let mut between = connection.prepare_cached(
                "SELECT format, data FROM frames WHERE base = ? AND seq > ? AND seq < ? ORDER BY seq",
            )?;
            for stored in between.query_map([key, taken.unwrap_or(key), seq], Versioned::from_row)? {
                take(stored?);
            }
        }
        take(own);
        self.at = Some((key, seq));
        Ok(outcome.and_then(|is_idle| {
            let (time, set) = head.ok_or(format::Error::Missing("its time or its policies"))?;
            Ok(Tick { time: Time::from_micros(time), set, is_idle })
        }))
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
    let mut statement =
        connection.prepare("SELECT max(seq), stream, every FROM frames GROUP BY stream, every ORDER BY 1")?;
    let mut rows = statement.query([])?;
    let mut states = States::default();
    while let Some(row) = rows.next()? {
        let mut cursor = Cursor::default();
        match cursor.seek(connection, row.get(0)?)?.and_then(|_| cursor.replay.states(|_, _| true)) {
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

pub fn last_in_force(connection: &Connection) -> Option<InForce> {
    let in_force = "SELECT * FROM policies WHERE last_frame IS NULL ORDER BY rowid DESC LIMIT 1";
    let read = |row: &Row| Ok((row.get("hash")?, Versioned::from_row(row)?));
    let (hash, stored) = connection.query_row(in_force, [], read).ok()?;
    Some(InForce { hash, texts: stored.texts().ok()? })
}
