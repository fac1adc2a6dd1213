//! Frames: the whole state of the policies after each tick. One frame holds a *lane*, the policies of one stream and
//! interval, so that ten thousand rules cost one row. With the text of the policies, a past moment can be rebuilt and
//! explained by the code that explains the present.

use std::collections::BTreeSet;
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Fault, Store};
use crate::diagnostic::{Report, SourceFile};
use crate::engine::{Snapshot, States};
use crate::policy::PolicySet;
use crate::redact::redact;
use crate::time::Time;

pub fn pack(value: &impl Serialize) -> Vec<u8> {
    let compressor = std::io::BufWriter::with_capacity(1 << 16, snap::write::FrameEncoder::new(Vec::new()));
    // Writing to memory cannot fail.
    postcard::to_io(value, compressor)
        .ok()
        .and_then(|done| done.into_inner().ok()?.into_inner().ok())
        .unwrap_or_default()
}

pub fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Fault> {
    let mut plain = Vec::new();
    std::io::Read::read_to_end(&mut snap::read::FrameDecoder::new(bytes), &mut plain)?;
    Ok(postcard::from_bytes(&plain)?)
}

pub fn pack_policies(policies: &PolicySet) -> Vec<u8> {
    let hidden = |file: &Arc<SourceFile>| SourceFile { name: file.name.clone(), text: redact(&file.text) };
    pack(&policies.files.each_ref().map(|files| files.iter().map(hidden).collect::<Vec<_>>()))
}

/// The last state of every policy.
pub fn latest(connection: &Connection) -> Result<States, Fault> {
    let mut statement = connection.prepare(
        "SELECT data FROM frames WHERE seq IN (SELECT max(seq) FROM frames GROUP BY stream, every) ORDER BY seq",
    )?;
    let mut states = States::default();
    for frame in statement.query_map([], |row| row.get::<_, Vec<u8>>(0))? {
        states.add(unpack(&frame?)?);
    }
    Ok(states)
}

impl Store {
    /// The policies as they were at `time`, and the state of those in the stream of the one that `pick` chooses.
    pub fn snapshot_at(
        &self,
        time: Time,
        pick: impl FnOnce(&PolicySet) -> Result<crate::metrics::Name, String>,
    ) -> Result<Snapshot, String> {
        let files = self.read(|connection| {
            let in_force = "SELECT data FROM policies WHERE hash = (SELECT policies FROM frames WHERE time <= ? ORDER BY seq DESC LIMIT 1)";
            let Some(files) = connection.query_row(in_force, [time.micros()], |row| row.get::<_, Vec<u8>>(0)).optional()? else {
                let first = connection.query_row("SELECT time FROM frames ORDER BY seq LIMIT 1", [], |row| row.get(0)).optional()?;
                let first = first.map(|first| format!("; the history begins at {}", Time::from_micros(first)));
                return Err(format!("nothing is known of {time}{}", first.unwrap_or_default()).into());
            };
            unpack::<[Vec<Arc<SourceFile>>; 2]>(&files)
        })?;
        let policies = PolicySet::compile(&files[0], &files[1], Report::default());
        let policies =
            Arc::new(policies.map_err(|errors| format!("the policies of that time no longer load:\n{errors}"))?);
        let stream = pick(&policies)?;
        let mut states = States::default();
        for every in policies.in_stream(&stream).map(|policy| policy.common.every).collect::<BTreeSet<_>>() {
            states.add(self.read(|connection| {
                let lane = "SELECT data FROM frames WHERE stream = ? AND every = ? AND time <= ? ORDER BY time DESC, seq DESC LIMIT 1";
                let frame = connection.query_row(lane, params![&*stream, every.to_string(), time.micros()], |row| row.get::<_, Vec<u8>>(0));
                frame.optional()?.map_or(Ok(States::default()), |frame| unpack(&frame))
            })?);
        }
        Ok(Snapshot::of(policies, &states))
    }
}
