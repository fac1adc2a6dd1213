//! The rows of a CSV file, each under its header. A file may hold several tables, one below the other.

use csv::StringRecord;

use super::error::SheetError;
use super::header::{Header, NoHeader};
use crate::formats::LineError;
use crate::formats::timestamp::is_time_of_day;
use crate::metrics::OrderedMap;

const MOST_ANNOTATIONS: usize = 10;

pub fn reader(text: &str, delimiter: u8, has_quoting: bool) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(delimiter).quoting(has_quoting).from_reader(text.as_bytes())
}

/// Flux ends an answer that failed halfway with such a table.
pub fn is_error_header(cells: &StringRecord) -> bool {
    // The first test is only the quicker one, since every row is asked.
    cells.as_slice().ends_with("reference")
        && cells.iter().skip_while(|cell| cell.is_empty()).eq(["error", "reference"])
}

/// In the row below that header.
pub fn server_error(cells: &StringRecord) -> String {
    cells.iter().find(|cell| !cell.is_empty()).unwrap_or_default().into()
}

/// Without spaces around it, and empty if the row is too short.
#[inline]
pub fn cell(row: &StringRecord, column: usize) -> &str {
    let cell = row.get(column).unwrap_or_default();
    // Nearly every cell has no such spaces, and looking at two bytes is much faster than `trim`.
    let bytes = cell.as_bytes();
    let is_bare = bytes.first().is_some_and(u8::is_ascii_graphic) && bytes.last().is_some_and(u8::is_ascii_graphic);
    if is_bare { cell } else { cell.trim() }
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub header: &'a Header,
    /// Tables with the same header count as one. They are numbered as they first appear.
    pub table: usize,
    pub line: usize,
    pub cells: &'a StringRecord,
}

impl<'a> Row<'a> {
    pub fn cell(&self, column: usize) -> &'a str {
        cell(self.cells, column)
    }

    /// None if the file lacks the column, or the cell is empty.
    pub fn filled(&self, column: Option<usize>) -> Option<&'a str> {
        Some(self.cell(column?)).filter(|cell| !cell.is_empty())
    }

    /// A cell, or what Flux's annotations give in place of an empty one.
    pub fn cell_or_default(&self, column: usize) -> &'a str {
        self.filled(Some(column)).unwrap_or_else(|| self.header.annotation("#default", column))
    }

    /// Its time as it is written. `joined` is room for one that stands in two columns.
    #[inline]
    pub fn time_text<'b>(&self, joined: &'b mut String) -> &'b str
    where
        'a: 'b,
    {
        let time = self.cell(self.header.time);
        // A date column completes a time of day, and says nothing new beside a full time.
        let Some(date) = self.header.date.filter(|_| is_time_of_day(time)) else { return time };
        joined.clear();
        joined.extend([self.cell(date), " ", time]);
        joined
    }

    pub fn check_first_table(&self) -> Result<(), SheetError> {
        if self.table == 0 { Ok(()) } else { Err(SheetError::OtherColumns) }
    }

    #[inline]
    fn check_width(&self) -> Result<(), SheetError> {
        let (columns, cells) = (self.header.names.len(), self.cells.len());
        match (columns..cells).map(|column| self.cell(column)).find(|extra| !extra.is_empty()) {
            Some(extra) => Err(SheetError::TooWide { extra: extra.into(), cells, columns }),
            None => Ok(()),
        }
    }
}

/// One pass over a file, piece by piece.
pub struct Pass {
    /// By their `key`.
    headers: OrderedMap<Vec<String>, Header>,
    table: usize,
    /// Those since the last header.
    comments: Vec<StringRecord>,
}

/// The yields of Flux differ only in their defaults.
fn key(header: &Header) -> Vec<String> {
    header
        .names
        .iter()
        .enumerate()
        .map(|(column, name)| [name, header.annotation("#default", column)].join("\0"))
        .collect()
}

impl Pass {
    pub fn new(first: &Header) -> Pass {
        Pass { headers: [(key(first), first.clone())].into_iter().collect(), table: 0, comments: Vec::new() }
    }

    /// Visits the rows of the next piece that are not blank, comments or headers.
    pub fn read(
        &mut self,
        piece: &str,
        lines_before: usize,
        visit: &mut impl FnMut(Row) -> Result<(), SheetError>,
    ) -> Result<(), LineError> {
        let first = &self.headers[0];
        let (start, lines_before) = if lines_before == 0 { (first.start, first.line - 1) } else { (0, lines_before) };
        let body = piece.get(start..).unwrap_or_default();
        let has_quotes = first.has_quoting() && body.contains('"');
        let mut reader = reader(body, first.delimiter, has_quotes);
        let mut cells = StringRecord::new();
        loop {
            let rest = body.get(reader.position().byte() as usize..).unwrap_or_default();
            // The reader counts the blank lines before a row as a part of it.
            let blank_lines = rest.bytes().take_while(|&byte| byte == b'\n').count();
            let line = lines_before + reader.position().line() as usize + blank_lines;
            let fault = |error| match error {
                SheetError::Elsewhere(error) => error,
                error => LineError { line, message: error.to_string() },
            };
            if !reader.read_record(&mut cells).map_err(|error| fault(error.into()))? {
                return Ok(());
            }
            let written = || body.get(body.len() - rest.len()..reader.position().byte() as usize).unwrap_or_default();
            if has_quotes && cells.as_slice().contains('\n') && written().matches('"').count() % 2 == 1 {
                return Err(fault(SheetError::OpenQuote));
            }
            if self.is_data(&cells, line) {
                if is_error_header(&cells) {
                    reader.read_record(&mut cells).map_err(|error| fault(error.into()))?;
                    return Err(fault(NoHeader::Influx(server_error(&cells)).into()));
                }
                let row = Row { header: &self.headers[self.table], table: self.table, line, cells: &cells };
                row.check_width().and_then(|()| visit(row)).map_err(fault)?;
            }
        }
    }

    /// If it is a header instead, the rows that follow are under that.
    fn is_data(&mut self, cells: &StringRecord, line: usize) -> bool {
        let header = &self.headers[self.table];
        if line == header.line {
            return false;
        }
        if cell(cells, header.time).starts_with(|c: char| c.is_ascii_digit()) {
            return true;
        }
        if cells.iter().all(|cell| cell.trim().is_empty()) {
            return false;
        }
        if cells.as_slice().starts_with('#') {
            if self.comments.len() < MOST_ANNOTATIONS {
                self.comments.push(cells.clone());
            }
            return false;
        }
        let is_header = |next: &Header| next.has_names() || next.names[next.time] == header.names[header.time];
        let Some(next) = Header::of(cells, header.delimiter).filter(is_header) else { return true };
        let next = Header { line, above: std::mem::take(&mut self.comments), ..next };
        let entry = self.headers.entry(key(&next));
        self.table = entry.index();
        entry.or_insert(next);
        false
    }
}
