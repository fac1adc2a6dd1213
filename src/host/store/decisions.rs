//! The table `decisions`. Each decision has a number, which is the cursor of the API.
//!
//! A row has one decision as JSON, or a *batch* of `count` requests of one tick. Its `seq` is the number of its last.
//! A batch of several rules has no `name`, and lists theirs in `names`.

use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, OptionalExtension, named_params, params};

use super::ledger::{Ledger, ROW_OVERHEAD, Shelf, time_in};
use crate::decision::Decision;
use crate::metrics::{Labels, Name};
use crate::node::format::{FORMAT, requests};
use crate::policy::{EventKind, Kind};
use crate::time::Time;

const LARGEST_BATCH: usize = 250;
/// In rows that are passed over.
pub const COST_OF_DECODING: usize = 20;

/// One that is to be written.
pub struct Row<'a> {
    stream: &'a Name,
    first: &'a Decision,
    pub count: usize,
    names: Option<String>,
    data: Value,
    pub bytes: u64,
}

/// The decisions come with their streams.
pub fn rows<'a>(decisions: impl Iterator<Item = &'a (Name, Decision)>) -> Vec<Row<'a>> {
    let (mut decisions, mut rows) = (decisions.peekable(), Vec::new());
    while let Some((stream, first)) = decisions.next() {
        let mut batch = vec![first];
        let (data, length) = if requests::can_hold(first) {
            let belongs =
                |(of, next): &&(Name, Decision)| of == stream && next.time == first.time && requests::can_hold(next);
            batch.extend(
                std::iter::from_fn(|| decisions.next_if(belongs)).take(LARGEST_BATCH - 1).map(|(_, next)| next),
            );
            let data = requests::encode(batch.iter().copied());
            let length = data.len();
            (Value::Blob(data), length)
        } else {
            // A decision has nothing that JSON cannot hold.
            let json = serde_json::to_string(first).unwrap_or_default();
            let length = json.len();
            (Value::Text(json), length)
        };
        let names: Vec<&str> = batch.chunk_by(|a, b| a.name == b.name).map(|run| &*run[0].name).collect();
        let names = (names.len() > 1).then(|| format!(" {} ", names.join(" ")));
        let bytes = (length + names.as_ref().map_or(0, String::len)) as u64 + ROW_OVERHEAD;
        rows.push(Row { stream, first, count: batch.len(), names, data, bytes });
    }
    rows
}

pub fn insert(database: &Connection, ledger: &mut Ledger, rows: &[Row]) -> rusqlite::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut last_number = database.prepare_cached("SELECT seq FROM sqlite_sequence WHERE name = 'decisions'")?;
    let mut seq: i64 = last_number.query_row([], |row| row.get(0)).optional()?.unwrap_or_default();
    let mut insert = database.prepare_cached("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    for Row { stream, first: Decision { time, kind, name, .. }, count, names, data, bytes } in rows {
        seq = seq.saturating_add(*count as i64);
        let (name, count) = (if names.is_some() { "" } else { name }, *count as i64);
        insert.execute(params![
            seq,
            time.micros(),
            <&str>::from(*kind),
            name,
            data,
            FORMAT,
            &***stream,
            count,
            names
        ])?;
        ledger.add(stream, Shelf::Decisions(*kind), *bytes, *time);
    }
    Ok(())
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

impl DecisionQuery {
    /// The filters that have no index give a row without its data, so that passing over it counts as effort too.
    fn sql(&self) -> String {
        let (beyond, order) = if self.newest_first { ("<", "DESC") } else { (">", "ASC") };
        let rows = |of_name: &str| {
            format!(
                "SELECT seq, time, CASE WHEN (:kind IS NULL OR kind = :kind) AND time BETWEEN :from AND :to \
                 AND (:prefix IS NULL OR name = '' OR substr(name, 1, length(:prefix)) = :prefix) \
                 AND (:name IS NULL OR name != '' OR instr(names, ' ' || :name || ' ')) THEN data END, format \
                 FROM decisions WHERE seq {beyond} :after AND {of_name}"
            )
        };
        let rows = match (&self.name, self.kind) {
            (None, _) => rows(":name IS NULL"),
            (Some(_), None | Some(Kind::Rule)) => format!("{} UNION ALL {}", rows("name = :name"), rows("name = ''")),
            (Some(_), Some(_)) => rows("name = :name"),
        };
        format!("{rows} ORDER BY seq {order}")
    }

    fn is_on_this_page(&self, number: i64) -> bool {
        self.after.is_none_or(|after| if self.newest_first { number < after } else { number > after })
    }

    fn admits(&self, decision: &Decision) -> bool {
        let is_of = |team: &String| decision.name.strip_prefix(&**team).is_some_and(|own| own.starts_with('.'));
        self.event.is_none_or(|event| event == decision.event)
            && self.team.as_ref().is_none_or(is_of)
            && decision.has_labels(&self.labels)
    }

    pub(super) fn scan(
        &self,
        database: &Connection,
        most_effort: usize,
        mut is_wanted: impl FnMut(&Decision) -> bool,
    ) -> rusqlite::Result<DecisionPage> {
        // A page may have ended within a batch.
        let start = match self.newest_first {
            true => self.after.unwrap_or(i64::MAX).saturating_add(LARGEST_BATCH as i64),
            false => self.after.unwrap_or(0),
        };
        let mut statement = database.prepare_cached(&self.sql())?;
        let mut rows = statement.query(named_params! {
            ":after": start,
            ":name": self.name,
            ":prefix": self.team.as_ref().map(|team| format!("{team}.")),
            ":kind": self.kind.map(<&str>::from),
            ":from": self.from.unwrap_or(Time::MIN).micros(),
            ":to": self.to.unwrap_or(Time::MAX).micros(),
        })?;
        let (mut decisions, mut cursor, mut effort, mut passed) = (Vec::new(), None, 0, start);
        while let Some(row) = rows.next()? {
            let seq: i64 = row.get(0)?;
            if effort >= most_effort {
                let next = Some(if self.newest_first { seq.saturating_add(1) } else { passed });
                return Ok(DecisionPage { decisions, next, stopped_at: Some(time_in(row, 1)) });
            }
            passed = seq;
            effort += usize::from(self.is_on_this_page(seq));
            for (number, decision) in self.decode(seq, row)?.into_iter().filter(|own| self.is_on_this_page(own.0)) {
                effort += COST_OF_DECODING - 1;
                if self.admits(&decision) && is_wanted(&decision) {
                    if decisions.len() >= self.limit {
                        return Ok(DecisionPage { decisions, next: cursor, stopped_at: None });
                    }
                    decisions.push(decision);
                    cursor = Some(number);
                }
            }
        }
        Ok(DecisionPage { decisions, next: None, stopped_at: None })
    }

    /// With their numbers, in the order of the page.
    fn decode(&self, seq: i64, row: &rusqlite::Row) -> rusqlite::Result<Vec<(i64, Decision)>> {
        let all = match row.get_ref(2)? {
            ValueRef::Null => Some(Vec::new()),
            ValueRef::Text(json) => serde_json::from_slice(json).ok().map(|decision| vec![Some(decision)]),
            ValueRef::Blob(batch) => {
                requests::decode(row.get(3).unwrap_or_default(), batch, time_in(row, 1), self.name.as_deref()).ok()
            }
            ValueRef::Integer(_) | ValueRef::Real(_) => None,
        };
        if all.is_none() {
            tracing::warn!(seq, "a stored decision is damaged, and is left out");
        }
        let newest_first = (0..=seq).rev().zip(all.into_iter().flatten().rev());
        let mut numbered: Vec<_> = newest_first.filter_map(|(number, decision)| Some((number, decision?))).collect();
        if !self.newest_first {
            numbered.reverse();
        }
        Ok(numbered)
    }
}
