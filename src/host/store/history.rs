//! The decision history, and keeping it and the frames within bounds.

use rusqlite::{Connection, named_params};

use super::Store;
use crate::decision::Decision;
use crate::metrics::Labels;
use crate::policy::{EventKind, Kind};
use crate::time::{Duration, Time};

/// What a row takes besides its data, with its index entries.
pub const ROW_OVERHEAD: u64 = 100;
/// Rows dropped in one commit, beyond those that the size demands, so that none takes long.
const MOST_AGED: usize = 10_000;

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Retention {
    /// How long decisions and their explanations are kept
    #[arg(long = "history-age", env = "TRIMTAB_HISTORY_AGE", value_name = "DURATION", default_value = "30d")]
    pub age: Duration,
    /// How much room they may take
    #[arg(long = "history-size", env = "TRIMTAB_HISTORY_SIZE", value_name = "SIZE", default_value = "512MiB")]
    pub size: bytesize::ByteSize,
}

/// A table that only grows at one end and shrinks at the other.
#[derive(Clone, Copy)]
pub struct Log {
    table: &'static str,
    pub bytes: u64,
}

impl Log {
    pub fn measure(connection: &Connection, table: &'static str) -> rusqlite::Result<Log> {
        let total = format!("SELECT coalesce(sum(octet_length(data) + {ROW_OVERHEAD}), 0) FROM {table}");
        Ok(Log { table, bytes: connection.query_row(&total, [], |row| row.get::<_, i64>(0))?.unsigned_abs() })
    }

    /// Drops the oldest rows until the rest are young and few enough. Those from `spared` on stay in any case.
    pub fn prune(&mut self, connection: &Connection, horizon: Time, room: u64, spared: i64) -> rusqlite::Result<()> {
        let table = self.table;
        let mut oldest = connection
            .prepare_cached(&format!("SELECT seq, time, octet_length(data) FROM {table} WHERE seq < ? ORDER BY seq"))?;
        let mut last = None;
        for (count, row) in oldest.query_map([spared], |row| <(i64, i64, i64)>::try_from(row))?.enumerate() {
            let (seq, time, size) = row?;
            if self.bytes <= room && (time >= horizon.micros() || count >= MOST_AGED) {
                break;
            }
            (last, self.bytes) = (Some(seq), self.bytes.saturating_sub(size.unsigned_abs() + ROW_OVERHEAD));
        }
        last.map_or(Ok(0), |last| {
            connection.prepare_cached(&format!("DELETE FROM {table} WHERE seq <= ?"))?.execute([last])
        })
        .map(drop)
    }
}

#[derive(Debug, Default)]
pub struct DecisionQuery {
    pub kind: Option<Kind>,
    pub name: Option<String>,
    pub event: Option<EventKind>,
    pub labels: Labels,
    pub from: Option<Time>,
    pub to: Option<Time>,
    /// The cursor of an earlier page.
    pub after: Option<i64>,
    /// Whether to page from the newest back.
    pub newest_first: bool,
    pub limit: usize,
}

impl Store {
    /// A page of decisions, and the cursor for the next if there may be one.
    pub fn decisions(&self, query: &DecisionQuery) -> Result<(Vec<Decision>, Option<i64>), String> {
        self.read(|connection| {
            let (beyond, order, start) = if query.newest_first { ("<", "DESC", i64::MAX) } else { (">", "ASC", 0) };
            let name = if query.name.is_some() { "name = :name" } else { ":name IS NULL" };
            let mut statement = connection.prepare_cached(&format!(
                "SELECT seq, data FROM decisions WHERE seq {beyond} :after AND {name} AND (:kind IS NULL OR kind = :kind) \
                 AND time BETWEEN :from AND :to ORDER BY seq {order}"
            ))?;
            let mut rows = statement.query(named_params! {
                ":after": query.after.unwrap_or(start),
                ":name": query.name,
                ":kind": query.kind.map(<&str>::from),
                ":from": query.from.unwrap_or(Time::MIN).micros(),
                ":to": query.to.unwrap_or(Time::MAX).micros(),
            })?;
            let (mut page, mut cursor) = (Vec::new(), None);
            while let Some(row) = rows.next()? {
                let decision: Decision = serde_json::from_str(row.get_ref(1)?.as_str()?)?;
                if query.event.is_none_or(|event| event == decision.event) && decision.has_labels(&query.labels) {
                    if page.len() >= query.limit {
                        return Ok((page, cursor));
                    }
                    page.push(decision);
                    cursor = Some(row.get(0)?);
                }
            }
            Ok((page, None))
        })
    }
}
