//! Reads the past: decisions, and a moment to explain.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::{Connection, OptionalExtension, Row, ToSql, named_params, params};

use super::error::ReadError;
use super::frames::{self, Versioned};
use crate::decision::Decision;
use crate::diagnostic::Report;
use crate::engine::States;
use crate::metrics::Labels;
use crate::policy::{EventKind, Kind, PolicySet};
use crate::time::{Duration, Time};

/// The decisions that one search decodes.
const MOST_SEARCHED: usize = 10_000;
/// In rows that are passed over.
const COST_OF_DECODING: usize = 20;

pub struct History {
    reader: Mutex<Connection>,
    /// The sets that plots asked for last, by their hashes, the latest first. None for one that no longer loads.
    compiled: Mutex<VecDeque<(String, Option<Arc<PolicySet>>)>>,
}

#[derive(Debug, Default)]
pub struct DecisionQuery {
    pub kind: Option<Kind>,
    pub name: Option<String>,
    pub team: Option<String>,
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

pub struct DecisionPage {
    pub decisions: Vec<Decision>,
    /// The cursor to go on from, if there may be more.
    pub next: Option<i64>,
    /// If a search has used up its effort: the time of the first decision that it has not looked at.
    pub stopped_at: Option<Time>,
}

impl History {
    /// How many earlier policy sets stay compiled.
    pub const MOST_COMPILED: usize = 8;

    pub(super) fn new(reader: Connection) -> History {
        History { reader: Mutex::new(reader), compiled: Mutex::default() }
    }

    pub(super) fn connection(&self) -> MutexGuard<'_, Connection> {
        self.reader.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A page of decisions, and the cursor for the next if there may be one.
    pub fn decisions(&self, query: &DecisionQuery) -> Result<(Vec<Decision>, Option<i64>), ReadError> {
        let DecisionPage { decisions, next, .. } = self.scan(query, usize::MAX, |_| true)?;
        Ok((decisions, next))
    }

    /// The same, of those that also pass a test. As few may do so, it stops after a bounded effort.
    pub fn search_decisions(
        &self,
        query: &DecisionQuery,
        is_wanted: impl FnMut(&Decision) -> bool,
    ) -> Result<DecisionPage, ReadError> {
        self.scan(query, MOST_SEARCHED * COST_OF_DECODING, is_wanted)
    }

    fn scan(
        &self,
        query: &DecisionQuery,
        most_effort: usize,
        mut is_wanted: impl FnMut(&Decision) -> bool,
    ) -> Result<DecisionPage, ReadError> {
        let (beyond, order, start) = if query.newest_first { ("<", "DESC", i64::MAX) } else { (">", "ASC", 0) };
        let name = if query.name.is_some() { "name = :name" } else { ":name IS NULL" };
        let connection = self.connection();
        // The filters that have no index give a row without its data, so that passing over it counts as effort too.
        let mut statement = connection.prepare_cached(&format!(
            "SELECT seq, time, CASE WHEN (:kind IS NULL OR kind = :kind) AND time BETWEEN :from AND :to \
             AND (:prefix IS NULL OR substr(name, 1, length(:prefix)) = :prefix) THEN data END \
             FROM decisions WHERE seq {beyond} :after AND {name} ORDER BY seq {order}"
        ))?;
        let mut rows = statement.query(named_params! {
            ":after": query.after.unwrap_or(start),
            ":name": query.name,
            ":prefix": query.team.as_ref().map(|team| format!("{team}.")),
            ":kind": query.kind.map(<&str>::from),
            ":from": query.from.unwrap_or(Time::MIN).micros(),
            ":to": query.to.unwrap_or(Time::MAX).micros(),
        })?;
        let (mut decisions, mut cursor, mut effort) = (Vec::new(), None, 0);
        while let Some(row) = rows.next()? {
            let seq: i64 = row.get(0)?;
            if effort >= most_effort {
                let next = Some(if query.newest_first { seq + 1 } else { seq - 1 });
                return Ok(DecisionPage { decisions, next, stopped_at: Some(Time::from_micros(row.get(1)?)) });
            }
            let Some(text) = row.get_ref(2)?.as_str_or_null().unwrap_or(Some("")) else {
                effort += 1;
                continue;
            };
            effort += COST_OF_DECODING;
            let Ok(decision) = serde_json::from_str::<Decision>(text) else {
                tracing::warn!(seq, "a stored decision is damaged, and is left out");
                continue;
            };
            if query.event.is_none_or(|event| event == decision.event)
                && decision.has_labels(&query.labels)
                && is_wanted(&decision)
            {
                if decisions.len() >= query.limit {
                    return Ok(DecisionPage { decisions, next: cursor, stopped_at: None });
                }
                decisions.push(decision);
                cursor = Some(seq);
            }
        }
        Ok(DecisionPage { decisions, next: None, stopped_at: None })
    }

    /// The time of the oldest frame.
    pub fn frames_begin(&self) -> Result<Option<Time>, ReadError> {
        Ok(frames::begin(&self.connection())?)
    }

    /// The policies as they were at `time`.
    pub fn policies_at(&self, time: Time) -> Result<PolicySet, ReadError> {
        let in_force = "SELECT format, data FROM policies \
                        WHERE hash = (SELECT policies FROM frames WHERE time <= ? ORDER BY seq DESC LIMIT 1)";
        match at_or_within(time, |until| self.row(in_force, until.micros(), Versioned::from_row))? {
            Some(stored) => compile(&stored, time),
            None => Err(ReadError::TooEarly { time, first: self.frames_begin()? }),
        }
    }

    /// The set that a tick of this time names, if it still loads.
    pub fn policies_named(&self, hash: &str, time: Time) -> Option<Arc<PolicySet>> {
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let known = compiled.iter().position(|(known, _)| known == hash).and_then(|position| compiled.remove(position));
        let policies = match known {
            Some((_, policies)) => policies,
            None => {
                let stored = self.row("SELECT format, data FROM policies WHERE hash = ?", hash, Versioned::from_row);
                compile(&stored.ok()??, time).ok().map(Arc::new)
            }
        };
        compiled.push_front((hash.into(), policies.clone()));
        compiled.truncate(History::MOST_COMPILED);
        policies
    }

    /// How the policies of one stream stood at `time`.
    pub fn states_at(&self, time: Time, policies: &PolicySet, stream: &str) -> Result<States, ReadError> {
        let mut states = States::default();
        for every in policies.in_stream(stream).map(|policy| policy.common.every).collect::<BTreeSet<_>>() {
            if let Some(stored) = at_or_within(time, |until| self.last_frame((stream, every), until))? {
                states.add(stored.frame().map_err(|error| ReadError::DamagedFrame(time, error))?);
            }
        }
        Ok(states)
    }

    fn last_frame(&self, (stream, every): (&str, Duration), until: Time) -> Result<Option<Versioned>, ReadError> {
        let connection = self.connection();
        let mut statement = connection.prepare_cached(
            "SELECT format, data FROM frames WHERE stream = ? AND every = ? AND time <= ? \
             ORDER BY time DESC, seq DESC LIMIT 1",
        )?;
        Ok(statement.query_row(params![stream, every.to_string(), until.micros()], Versioned::from_row).optional()?)
    }

    /// The row that a query finds by one value.
    fn row<T>(
        &self,
        query: &str,
        key: impl ToSql,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>, ReadError> {
        Ok(self.connection().prepare_cached(query)?.query_row([key], read).optional()?)
    }
}

/// The last moment that is printed as this time, if it is a whole second.
pub fn end_of_second(time: Time) -> Option<Time> {
    let second = Duration::seconds(1);
    time.is_multiple_of(second).then(|| time + second - Duration::MICROSECOND)
}

/// Times are printed to the second, so where nothing is known up to a whole one, what came within it is meant.
fn at_or_within<T>(time: Time, find: impl Fn(Time) -> Result<Option<T>, ReadError>) -> Result<Option<T>, ReadError> {
    match (find(time)?, end_of_second(time)) {
        (None, Some(end)) => find(end),
        (found, _) => Ok(found),
    }
}

fn compile(stored: &Versioned, time: Time) -> Result<PolicySet, ReadError> {
    let [policies, scripts] = stored.texts().map_err(|error| ReadError::DamagedPolicies(time, error))?;
    PolicySet::compile(&policies, &scripts, Report::of_the_past()).map_err(ReadError::OutdatedPolicies)
}
