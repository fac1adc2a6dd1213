//! The instances of a reading at one tick, and what is known of those that are not there.

use std::cell::{Cell, OnceCell};

use super::join::{Index, Labelled};
use super::{GapCause, Lack, Leeway, Partial, Unknown, Value};
use crate::metrics::{Labels, Name};

pub type Row = (Labels, Result<Value, Unknown>);

/// Takes the rows of a reading as they are worked out, so that a wide one need not be held twice.
pub trait Rows {
    /// About so many will come.
    fn expect(&mut self, count: usize);

    fn add(&mut self, labels: &Labels, result: Result<Value, Unknown>);
}

impl Rows for Vec<Row> {
    fn expect(&mut self, count: usize) {
        self.reserve_exact(count);
    }

    #[inline(always)]
    fn add(&mut self, labels: &Labels, result: Result<Value, Unknown>) {
        self.push((labels.clone(), result));
    }
}

#[derive(Clone, Debug)]
pub struct Table {
    pub metric: Name,
    pub rows: Vec<Row>,
    /// What may stand in for a series that is not there.
    default: Option<Value>,
    pub unseen: Vec<Unseen>,
    /// The instances that had a row, and did not plainly end.
    pub absent: Vec<(Labels, Absence)>,
    /// Tables of one source have their rows in one order, so the row after the last match is tried first.
    expected: Cell<usize>,
    row_index: LazyIndex,
    unseen_index: LazyIndex,
    absent_index: LazyIndex,
}

type LazyIndex = OnceCell<Box<Index>>;

/// Series with these labels may exist that a table does not have.
#[derive(Clone, Debug)]
pub struct Unseen {
    pub labels: Labels,
    pub lack: Lack,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Absence {
    /// It fell silent, and was forgotten.
    Silent(Unknown),
    /// It had nothing to measure, and was forgotten.
    Idle(Unknown),
    /// It is not in the answer to a query, or no series at all is, and nothing says whether that is as it should be.
    Unanswered { lack: Lack, is_of_all: bool, has_default: bool },
}

/// What became of an instance that a table does not have.
#[derive(Clone, Debug, PartialEq)]
pub enum Whereabouts {
    /// It may well be there, behind an outage or other missing data.
    Hidden(Unknown),
    /// Nothing has been heard of it for so long that it no longer counts, though nobody said that it ended.
    Forgotten(Unknown),
    /// Like `Ended`, in the first round, when a series that has not reported yet may still come.
    Unheard(Unknown),
    /// Its series has ended, or there never was one.
    Ended,
}

impl Table {
    pub fn new(metric: Name, rows: Vec<Row>, unseen: Vec<Unseen>, absent: Vec<(Labels, Absence)>) -> Table {
        Table {
            metric,
            rows,
            default: None,
            unseen,
            absent,
            expected: Cell::new(0),
            row_index: OnceCell::new(),
            unseen_index: OnceCell::new(),
            absent_index: OnceCell::new(),
        }
    }

    pub fn of(metric: Name, rows: Vec<Row>) -> Table {
        Table::new(metric, rows, Vec::new(), Vec::new())
    }

    pub fn set_rows(&mut self, rows: Vec<Row>) {
        self.rows = rows;
        self.row_index.take();
    }

    /// Gives its rows away, and keeps what it knows of the instances that are not there.
    pub fn pour_into(mut self, rows: &mut impl Rows) -> Table {
        rows.expect(self.rows.len());
        for (labels, result) in self.rows.drain(..) {
            rows.add(&labels, result);
        }
        self.row_index.take();
        self
    }

    /// Gives the value that may then stand in for these labels, for where there is no row at all.
    pub fn set_default(&mut self, default: Value, labels: &Labels) -> Option<Value> {
        self.default = Some(default);
        for (_, absence) in &mut self.absent {
            if let Absence::Unanswered { has_default, .. } = absence {
                *has_default = true;
            }
        }
        self.default_for(labels)
    }

    /// Has each unseen series stand for its whole group.
    pub(super) fn group_unseen(&mut self, by: &[String]) {
        for unseen in &mut self.unseen {
            unseen.labels = unseen.labels.keep(by);
        }
        self.unseen_index.take();
    }

    /// For a table whose rows have had the default already.
    pub fn with_default(self, default: Option<Value>) -> Table {
        Table { default, ..self }
    }

    pub fn default(&self) -> Option<&Value> {
        self.default.as_ref()
    }

    /// A default stands in for a series that never was or that ended, never for one that fell silent or is hidden.
    pub fn default_for(&self, labels: &Labels) -> Option<Value> {
        let mut default = self.default.clone()?;
        let mut make_partial = |lack: &Lack| default.from.lack(Some(&Partial::new(lack.clone(), Leeway::AS_SEEN)));
        for unseen in self.all_unseen(labels, usize::MAX) {
            if let Lack::Outage(_) = unseen.lack {
                return None;
            }
            make_partial(&unseen.lack);
        }
        for absence in self.absences(labels) {
            match absence {
                Absence::Silent(_) => return None,
                Absence::Unanswered { lack, .. } => make_partial(lack),
                Absence::Idle(_) => {}
            }
        }
        Some(default)
    }

    pub fn whereabouts(&self, labels: &Labels) -> Whereabouts {
        let of_unseen = self.all_unseen(labels, usize::MAX).map(|unseen| {
            let is_first_round = matches!(unseen.lack, Lack::FirstRound { .. });
            if is_first_round { Whereabouts::Unheard(unseen.why()) } else { Whereabouts::Hidden(unseen.why()) }
        });
        let of_absent = self.absences(labels).map(|absence| match absence {
            Absence::Silent(why) | Absence::Idle(why) => Whereabouts::Forgotten(why.clone()),
            Absence::Unanswered { lack, has_default: true, .. } => {
                Whereabouts::Forgotten(Unknown::Partial(Partial::new(lack.clone(), Leeway::AS_SEEN)))
            }
            Absence::Unanswered { has_default: false, .. } => Whereabouts::Ended,
        });
        of_unseen.chain(of_absent).fold(Whereabouts::Ended, Whereabouts::or)
    }

    /// Why no row goes with these labels.
    pub fn why_none(&self, labels: &Labels) -> Unknown {
        match self.whereabouts(labels) {
            Whereabouts::Hidden(why) | Whereabouts::Forgotten(why) | Whereabouts::Unheard(why) => match why {
                Unknown::Partial(partial) => Unknown::Unseen(partial),
                why => why,
            },
            Whereabouts::Ended if self.rows.is_empty() => self.why_empty(labels),
            Whereabouts::Ended => Unknown::NoPartner(self.metric.clone()),
        }
    }

    fn why_empty(&self, labels: &Labels) -> Unknown {
        for absence in self.absences(labels) {
            if let Absence::Unanswered { lack: Lack::Unanswered { metric, .. }, is_of_all: true, .. } = absence {
                return Unknown::EmptyAnswer(metric.clone());
            }
        }
        Unknown::NoSeries(self.metric.clone())
    }

    /// The value that goes with an instance.
    #[inline]
    pub fn lookup(&self, labels: &Labels) -> Result<Value, Unknown> {
        match self.exactly(labels) {
            Some(row) => self.rows[row].1.clone(),
            None => self.lookup_partner(labels),
        }
    }

    fn lookup_partner(&self, labels: &Labels) -> Result<Value, Unknown> {
        match self.partners(labels, 2)[..] {
            [row] => self.rows[row].1.clone(),
            [] => self.default_for(labels).ok_or_else(|| self.why_none(labels)),
            _ => Err(Unknown::Ambiguous(self.metric.clone())),
        }
    }

    /// Whether an instance is there, or is not known to have ended.
    pub fn may_have(&self, labels: &Labels) -> bool {
        let is_listed = self.exactly(labels).is_some_and(|row| self.rows[row].0 == *labels);
        is_listed || self.unseen_among(labels).is_some() || self.absences(labels).next().is_some()
    }

    pub fn is_first_round(&self) -> bool {
        self.unseen.iter().any(|unseen| matches!(unseen.lack, Lack::FirstRound { .. }))
    }

    /// Why the windows of all series lack this tick, also of those that only appear later and would pass for new.
    pub fn gap_causes(&self) -> impl Iterator<Item = GapCause> {
        let is_unanswered =
            self.absent.iter().any(|(_, absence)| matches!(absence, Absence::Unanswered { is_of_all: true, .. }));
        let was_not_seen =
            self.unseen.iter().any(|unseen| matches!(unseen.lack, Lack::Outage(Unknown::NotSeenThen(_))));
        is_unanswered.then_some(GapCause::Unanswered).into_iter().chain(was_not_seen.then_some(GapCause::Failed))
    }

    pub fn has_partner(&self, labels: &Labels) -> bool {
        !self.partners(labels, 1).is_empty()
    }

    /// The positions of up to `most` rows that agree with `labels` on the labels that they share.
    pub fn partners(&self, labels: &Labels, most: usize) -> Vec<usize> {
        self.row_index().partners(&self.rows, labels, most)
    }

    /// Why there may be series with these labels that it does not have.
    pub fn why_hidden(&self, labels: &Labels) -> Option<Unknown> {
        self.unseen_among(labels).map(Unseen::why)
    }

    pub(super) fn unseen_among(&self, labels: &Labels) -> Option<&Unseen> {
        self.all_unseen(labels, 1).next()
    }

    fn all_unseen(&self, labels: &Labels, most: usize) -> impl Iterator<Item = &Unseen> + use<'_> {
        partners(&self.unseen, &self.unseen_index, labels, most)
    }

    #[inline]
    pub(super) fn exactly(&self, labels: &Labels) -> Option<usize> {
        let expected = self.expected.get();
        let row = match &self.rows[..] {
            [(only, _)] => return (only.is_empty() || only == labels).then_some(0),
            rows if rows.get(expected).is_some_and(|(own, _)| own == labels) => expected,
            // One instance may ask several times, as for both sides of a rule.
            rows if rows.get(expected.wrapping_sub(1)).is_some_and(|(own, _)| own == labels) => expected - 1,
            [(first, _), ..] if first == labels => 0,
            _ => self.row_index().exactly(labels)?,
        };
        self.expected.set(row + 1);
        Some(row)
    }

    fn row_index(&self) -> &Index {
        self.row_index.get_or_init(|| Index::of(&self.rows).into())
    }

    fn absences(&self, labels: &Labels) -> impl Iterator<Item = &Absence> {
        partners(&self.absent, &self.absent_index, labels, usize::MAX).map(|(_, absence)| absence)
    }
}

/// Most lists are empty, and need no index.
fn partners<'a, T: Labelled>(
    list: &'a [T],
    index: &LazyIndex,
    labels: &Labels,
    most: usize,
) -> impl Iterator<Item = &'a T> + use<'a, T> {
    let positions = if list.is_empty() {
        Vec::new()
    } else {
        index.get_or_init(|| Index::of(list).into()).partners(list, labels, most)
    };
    positions.into_iter().map(|position| &list[position])
}

impl Labelled for Unseen {
    fn labels(&self) -> &Labels {
        &self.labels
    }
}

impl Unseen {
    pub fn why(&self) -> Unknown {
        match &self.lack {
            Lack::Outage(why) => why.clone(),
            lack => Unknown::Partial(Partial::new(lack.clone(), Leeway::AS_SEEN)),
        }
    }
}

impl Whereabouts {
    /// Of an instance that rests on two series: the one that says less.
    pub fn or(self, other: Whereabouts) -> Whereabouts {
        match (self, other) {
            (Whereabouts::Hidden(why), _) | (_, Whereabouts::Hidden(why)) => Whereabouts::Hidden(why),
            (Whereabouts::Forgotten(a), Whereabouts::Forgotten(b)) => {
                Whereabouts::Forgotten(if b.grade() > a.grade() { b } else { a })
            }
            (Whereabouts::Forgotten(why), _) | (_, Whereabouts::Forgotten(why)) => Whereabouts::Forgotten(why),
            (Whereabouts::Unheard(why), _) | (_, Whereabouts::Unheard(why)) => Whereabouts::Unheard(why),
            (Whereabouts::Ended, Whereabouts::Ended) => Whereabouts::Ended,
        }
    }
}
