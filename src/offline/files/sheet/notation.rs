//! The times and numbers of a CSV file. Where a cell could be read in two ways, the other rows may show which is meant.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use jiff::tz::TimeZone;

use super::cells::{self, Decimal};
use super::digits;
use super::error::SheetError;
use super::header::Header;
use super::rows::{Pass, Row};
use crate::formats::LineError;
use crate::formats::timestamp::{self, DateOrder, TimeError, TimeReader};
use crate::metrics::Observation;
use crate::offline::files::DataOptions;
use crate::offline::files::import::Shown;
use crate::offline::files::text::{Cut, Text};
use crate::time::Time;

pub struct Sheet<'a> {
    pub file: &'a Text,
    /// That of its first table.
    pub header: Header,
    pub options: &'a DataOptions,
    /// Whether `1.200` may well be a thousand and more: it has semicolons, dates such as `25.01.2026`, or a column in
    /// which such a number stands beside `950`. Whatever pads a fraction with zeros would have written `950.000`.
    is_continental: bool,
    /// Whether a point is a decimal point, without a look at other cells.
    trusts_points: bool,
    /// What the file as a whole shows. That takes another pass, so it is worked out only when a cell leaves a doubt.
    decimal: OnceCell<Option<Decimal>>,
    order: OnceCell<Option<DateOrder>>,
    has_compact_dates: OnceCell<bool>,
}

/// Whether the value in a column of a row is read. Only such cells show the decimal mark: remarks may be in any notation.
pub type IsRead<'a> = &'a dyn Fn(Row, usize) -> bool;

fn is_dotted_date(text: &str) -> bool {
    let date = text.split(' ').next().unwrap_or_default();
    date.matches('.').count() == 2 && date.find('.').is_some_and(|point| point <= 2)
}

/// As `1.200`, and not `1.2` or `0.200`.
fn may_be_round_thousands(cell: &str) -> bool {
    cell.contains('.') && cell.ends_with('0') && cells::number(cell, || None).is_err()
}

/// From 1 to 999.
fn is_below_a_thousand(cell: &str) -> bool {
    matches!(cell.parse::<u16>(), Ok(1..1000))
}

impl<'a> Sheet<'a> {
    pub fn new(file: &'a Text, header: Header, options: &'a DataOptions) -> Sheet<'a> {
        let (mut is_continental, mut has_decimal_commas) = (header.delimiter == b';', false);
        let is_decimal_comma = |cell: &str| cell.contains(',') && Decimal::shown_by(cell) == Some(Decimal::Comma);
        let (mut with_thousands, mut with_less) = (BTreeSet::new(), BTreeSet::new());
        // A fault is reported when the file is read.
        let _ = Pass::new(&header).read(&file.head, 0, &mut |row: Row| {
            is_continental |= is_dotted_date(row.time_text(&mut String::new()));
            has_decimal_commas = has_decimal_commas || row.cells.iter().any(is_decimal_comma);
            let columns = 0..row.header.names.len();
            with_thousands.extend(columns.clone().filter(|&column| may_be_round_thousands(row.cell(column))));
            with_less.extend(columns.filter(|&column| is_below_a_thousand(row.cell(column))));
            Ok(())
        });
        is_continental |= !with_thousands.is_disjoint(&with_less);
        let trusts_points =
            options.decimal.map_or(!is_continental && !has_decimal_commas, |mark| mark == Decimal::Point);
        let (decimal, order, has_compact_dates) = Default::default();
        Sheet { file, header, options, is_continental, trusts_points, decimal, order, has_compact_dates }
    }

    pub fn each_row(&self, mut visit: impl FnMut(Row) -> Result<(), SheetError>) -> Result<(), LineError> {
        let mut pass = Pass::new(&self.header);
        let cut = if self.header.has_quoting() { Cut::AfterRow } else { Cut::AfterLine };
        self.file.each_piece(cut, |piece, lines_before| pass.read(piece, lines_before, &mut visit))
    }

    /// A time in a row. The first of a file is checked for what its digits mean.
    pub fn time(&self, row: Row, text: &str, is_first: bool) -> Result<Time, SheetError> {
        if text.is_empty() {
            return Err(SheetError::Missing("time"));
        }
        let stated = self.stated_zone(row, text)?.map(|zone| TimeReader { zone, order: self.options.times.order });
        let times = stated.as_ref().unwrap_or(&self.options.times);
        if let Some(civil) = timestamp::compact(text)
            && self.has_compact_dates()
        {
            return Ok(timestamp::in_zone(civil, &times.zone, text)?);
        }
        if is_first {
            digits::check(text, row.header)?;
            if digits::is_doubtful(text, row.header) && self.are_most_times_doubtful() {
                return Err(digits::refusal(text, row.header));
            }
        }
        let time = times.read(text);
        if let Err(TimeError::AmbiguousDate { .. }) = time
            && let Some(order) = self.date_order()
        {
            return Ok(TimeReader { order: Some(order), ..times.clone() }.read(text)?);
        }
        Ok(time?)
    }

    /// What the file says of its zone counts for more than `--timezone`.
    fn stated_zone(&self, row: Row, time: &str) -> Result<Option<TimeZone>, SheetError> {
        let Some(column) = row.header.zone_column(time, self.options).filter(|&column| !row.cell(column).is_empty())
        else {
            return Ok(row.header.zone.clone());
        };
        let text = row.cell(column);
        let unknown = || SheetError::Zone { text: text.into(), column: row.header.names[column].into() };
        timestamp::zone(text).ok_or_else(unknown).map(Some)
    }

    fn are_most_times_doubtful(&self) -> bool {
        let mut lead = 0_i64;
        // A fault is reported when its row is read.
        let _ = self.each_row(|row| {
            lead += if digits::is_doubtful(row.cell(row.header.time), row.header) { 1 } else { -1 };
            Ok(())
        });
        lead >= 0
    }

    /// `2026010509` is also a Unix time in 2034, but few of those are dates.
    fn has_compact_dates(&self) -> bool {
        *self.has_compact_dates.get_or_init(|| {
            let is_compact = |row: Row| timestamp::compact(row.cell(row.header.time)).is_some();
            self.consensus(|row, shown| shown.extend([is_compact(row)])) == Some(true)
        })
    }

    /// The order of day and month that other rows show.
    fn date_order(&self) -> Option<DateOrder> {
        *self.order.get_or_init(|| {
            let mut joined = String::new();
            self.consensus(|row, shown| shown.extend(DateOrder::shown_by(row.time_text(&mut joined))))
        })
    }

    /// Reads a cell, which may be a gap.
    #[inline]
    pub fn value<'b>(&self, cell: &'b str, is_read: IsRead) -> Result<Option<Shown<'b>>, SheetError> {
        match self.plain_number(cell) {
            Some(number) => Ok(Some(Observation::Number(number).into())),
            None => cells::read(cell, &self.options.units, |digits| self.number(digits, is_read)),
        }
    }

    fn plain_number(&self, text: &str) -> Option<f64> {
        text.parse().ok().filter(|_| self.trusts_points || !text.contains('.'))
    }

    fn number(&self, digits: &str, is_read: IsRead) -> Result<Option<f64>, SheetError> {
        if let Some(number) = self.plain_number(digits) {
            return Ok(Some(number));
        }
        cells::number(digits, || {
            let usual = if digits.contains(',') {
                // Where semicolons part the cells, that is mostly because commas are taken for decimals.
                (self.header.delimiter == b';').then_some(Decimal::Comma)
            } else {
                (!self.is_continental).then_some(Decimal::Point)
            };
            self.options.decimal.or_else(|| self.decimal_mark(is_read)).or(usual)
        })
    }

    /// The decimal mark that other cells show.
    fn decimal_mark(&self, is_read: IsRead) -> Option<Decimal> {
        *self.decimal.get_or_init(|| {
            self.consensus(|row, shown| {
                for column in (0..row.header.names.len()).filter(|&column| row.cell(column).contains(['.', ','])) {
                    let mark = Decimal::shown_by(row.cell(column));
                    shown.extend(mark.filter(|mark| !shown.contains(mark) && is_read(row, column)));
                }
            })
        })
    }

    /// What the rows show, if some show it and none shows otherwise.
    fn consensus<T: Ord>(&self, mut look: impl FnMut(Row, &mut BTreeSet<T>)) -> Option<T> {
        let mut shown = BTreeSet::new();
        let pass = self.each_row(|row| {
            look(row, &mut shown);
            Ok(())
        });
        if pass.is_ok() && shown.len() == 1 { shown.pop_first() } else { None }
    }
}
