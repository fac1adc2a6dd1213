//! Frames: the whole state of the policies after each tick. One frame holds a *lane*, the policies of one stream and
//! interval, so that ten thousand rules cost one row. With the text of the policies, a past moment can be rebuilt and
//! explained by the code that explains the present.

use std::collections::BTreeSet;
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::Store;
use crate::diagnostic::Report;
use crate::engine::{Snapshot, States};
use crate::node::format::{self, frame, policy_texts};
use crate::policy::{Kind, PolicySet};
use crate::rules::{AlertState, is_brief_outage};
use crate::time::Time;

/// A frame, or the texts of a policy set, in the format that it was written in.
pub struct Stored {
    format: u32,
    pub data: Vec<u8>,
}

impl Stored {
    /// From the columns `format` and `data`. One of the wrong type is damage like any other, which decoding reports.
    pub fn from_row(row: &Row) -> rusqlite::Result<Stored> {
        Ok(Stored { format: row.get("format").unwrap_or_default(), data: row.get("data").unwrap_or_default() })
    }

    pub fn frame(&self) -> Result<States, format::Error> {
        frame::decode(self.format, &self.data)
    }
}

/// The last state of every policy, but for those whose last frame is damaged.
fn latest(connection: &Connection) -> rusqlite::Result<States> {
    let mut statement = connection.prepare(
        "SELECT stream, every, format, data FROM frames \
         WHERE seq IN (SELECT max(seq) FROM frames GROUP BY stream, every) ORDER BY seq",
    )?;
    let mut rows = statement.query([])?;
    let mut states = States::default();
    while let Some(row) = rows.next()? {
        match Stored::from_row(row)?.frame() {
            Ok(frame) => states.add(frame),
            Err(error) => {
                let (stream, every): (String, String) = (row.get("stream")?, row.get("every")?);
                tracing::warn!(stream, every, "the last stored tick is damaged, so its streaks start again: {error}");
            }
        }
    }
    Ok(states)
}

/// Adds the streaks of the last frames to the states that the records gave. A host can start without them.
pub fn resume_streaks(connection: &Connection, states: &mut States, now: Time, policies: &PolicySet) {
    let frames = match latest(connection) {
        Ok(frames) => frames,
        Err(error) => {
            tracing::warn!("the last stored ticks cannot be read, so streaks start again: {error}");
            return;
        }
    };
    for (name, mut state) in frames.rules {
        if let Some(rule) = policies.find(Kind::Rule, &name) {
            Arc::make_mut(&mut state).resume(now, rule.common.every);
            states.rules.insert(name, state);
        }
    }
    for (name, state) in &mut states.alerts {
        if let Some((alert, framed)) = policies.find(Kind::Alert, name).zip(frames.alerts.get(name))
            && is_brief_outage(framed.ticked, now, alert.common.every)
        {
            resume_alert(Arc::make_mut(state), framed);
        }
    }
}

fn resume_alert(state: &mut AlertState, framed: &AlertState) {
    state.fingerprint = framed.fingerprint;
    for (labels, signal) in &mut state.signals {
        if let Some(earlier) = framed.signals.get(labels) {
            signal.streak = earlier.streak;
            signal.newest = earlier.newest;
        }
    }
}

impl Store {
    /// The policies as they were at `time`, and the state of those in the stream of the one that `pick` chooses.
    pub fn snapshot_at(
        &self,
        time: Time,
        pick: impl FnOnce(&PolicySet) -> Result<crate::metrics::Name, String>,
    ) -> Result<Snapshot, String> {
        let texts = self.read(|connection| {
            let in_force = "SELECT format, data FROM policies WHERE hash = (SELECT policies FROM frames WHERE time <= ? ORDER BY seq DESC LIMIT 1)";
            let Some(texts) = connection.query_row(in_force, [time.micros()], Stored::from_row).optional()? else {
                let first = connection.query_row("SELECT time FROM frames ORDER BY seq LIMIT 1", [], |row| row.get(0)).optional()?;
                let first = first.map(|first| format!("; the history begins at {}", Time::from_micros(first)));
                return Err(format!("nothing is known of {time}{}", first.unwrap_or_default()).into());
            };
            Ok(texts)
        })?;
        let files = policy_texts::decode(texts.format, &texts.data)
            .map_err(|error| format!("cannot explain {time}: the stored policies of that time are damaged: {error}"))?;
        let policies = PolicySet::compile(&files[0], &files[1], Report::default());
        let policies =
            Arc::new(policies.map_err(|errors| format!("the policies of that time no longer load:\n{errors}"))?);
        let stream = pick(&policies)?;
        let mut states = States::default();
        for every in policies.in_stream(&stream).map(|policy| policy.common.every).collect::<BTreeSet<_>>() {
            let stored = self.read(|connection| {
                let last = "SELECT format, data FROM frames WHERE stream = ? AND every = ? AND time <= ? \
                            ORDER BY time DESC, seq DESC LIMIT 1";
                let lane = params![&*stream, every.to_string(), time.micros()];
                Ok(connection.query_row(last, lane, Stored::from_row).optional()?)
            })?;
            if let Some(stored) = stored {
                let damaged =
                    |error| format!("cannot explain {time}: the stored tick of that time is damaged: {error}");
                states.add(stored.frame().map_err(damaged)?);
            }
        }
        Ok(Snapshot::of(policies, &states))
    }
}
