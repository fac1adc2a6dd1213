//! Reads the past: decisions, and the policies that were in force. `moments` and `plots` add to it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::{Connection, OptionalExtension, Row, ToSql};

use super::decisions::{COST_OF_DECODING, DecisionPage, DecisionQuery};
use super::error::ReadError;
use super::frames::{self, Versioned};
use super::ledger::Reaches;
use crate::decision::Decision;
use crate::diagnostic::Report;
use crate::policy::PolicySet;
use crate::time::Time;
use crate::views::Reach;

/// The decisions that one search decodes.
const MOST_SEARCHED: usize = 10_000;

pub struct History {
    reader: Mutex<Connection>,
    pub(super) reaches: Reaches,
    /// The sets that plots asked for last, by their hashes, the latest first. None for one that no longer loads.
    compiled: Mutex<VecDeque<(String, Option<Arc<PolicySet>>)>>,
}

impl History {
    /// How many earlier policy sets stay compiled.
    pub const MOST_COMPILED: usize = 8;

    pub(super) fn new(reader: Connection, reaches: Reaches) -> History {
        History { reader: Mutex::new(reader), reaches, compiled: Mutex::default() }
    }

    pub(super) fn connection(&self) -> MutexGuard<'_, Connection> {
        self.reader.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A page of decisions, and the cursor for the next if there may be one.
    pub fn decisions(&self, query: &DecisionQuery) -> Result<(Vec<Decision>, Option<i64>), ReadError> {
        let DecisionPage { decisions, next, .. } = query.scan(&self.connection(), usize::MAX, |_| true)?;
        Ok((decisions, next))
    }

    /// The same, of those that also pass a test. As few may do so, it stops after a bounded effort.
    pub fn search_decisions(
        &self,
        query: &DecisionQuery,
        is_wanted: impl FnMut(&Decision) -> bool,
    ) -> Result<DecisionPage, ReadError> {
        Ok(query.scan(&self.connection(), MOST_SEARCHED * COST_OF_DECODING, is_wanted)?)
    }

    /// Of each stream that has any history. It does not wait for the database.
    pub fn reach(&self) -> Vec<Reach> {
        self.reaches.all()
    }

    /// The time of the oldest frame.
    pub fn frames_begin(&self) -> Result<Option<Time>, ReadError> {
        Ok(frames::begin(&self.connection())?)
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

    /// The row that a query finds by one value.
    pub(super) fn row<T>(
        &self,
        query: &str,
        key: impl ToSql,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>, ReadError> {
        Ok(self.connection().prepare_cached(query)?.query_row([key], read).optional()?)
    }
}

pub(super) fn compile(stored: &Versioned, time: Time) -> Result<PolicySet, ReadError> {
    let [policies, scripts] = stored.texts().map_err(|error| ReadError::DamagedPolicies(time, error))?;
    PolicySet::compile(&policies, &scripts, Report::of_the_past()).map_err(ReadError::OutdatedPolicies)
}
