//! CSV files, long or wide.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use csv::StringRecord;

use super::text::{Cut, Text};
use super::{DataOptions, Decimal, Recording, cells};
use crate::admission::LoggedJob;
use crate::formats::timestamp::{DateOrder, TimeReader};
use crate::formats::{LineError, quoted, records};
use crate::metrics::{Labels, Observation, OrderedMap};
use crate::time::Time;

/// The most telling first.
const TIME_COLUMNS: [&str; 3] = ["timestamp", "time", "date"];
const MOST_TITLE_LINES: usize = 100;

struct Table<'a> {
    file: &'a Text,
    /// Where the header begins.
    start: usize,
    delimiter: u8,
    header: StringRecord,
    /// The column of the time, after that of the date if there is one.
    time: (Option<usize>, usize),
    options: &'a DataOptions,
    /// What the file as a whole shows, worked out when a cell leaves a doubt.
    decimal: OnceCell<Option<Decimal>>,
    order: OnceCell<Option<DateOrder>>,
}

/// Which columns make which series.
struct Layout<'a> {
    /// Columns of numbers, with their metric unless the row names it.
    values: Vec<(usize, Option<&'a str>)>,
    metric: Option<usize>,
    labels: Vec<usize>,
    is_wide: bool,
}

pub fn read(
    file: &Text,
    name: Option<&str>,
    options: &DataOptions,
    recording: &mut Recording,
) -> Result<(), LineError> {
    let table = Table::find(file, options)?;
    let has = |name| column(&table.header, name).is_some();
    if has("duration") && !has("value") && name.map_or(has("pool"), |name| recording.is_pool(name)) {
        return table.read_jobs(name, recording);
    }
    let layout = table.layout(name, recording).map_err(|message| LineError::at(&file.head, table.start, message))?;
    let mut series = OrderedMap::<String, Vec<Option<usize>>>::default();
    let mut remarks = OrderedMap::<(Time, usize), String>::default();
    let (mut key, mut text, mut last_time, mut expected) = (String::new(), String::new(), (String::new(), None), 0);
    table.each_row(|row| {
        let cell = |column: usize| cell(row, column);
        let written = table.time_text(row, &mut text);
        let time = match &mut last_time {
            (last, Some(time)) if last == written => *time,
            (last, known) => {
                written.clone_into(last);
                *known.insert(table.time(written, known.is_none())?)
            }
        };
        key.clear();
        for &column in layout.metric.iter().chain(&layout.labels) {
            key.push_str(cell(column));
            key.push('\0');
        }
        // Each time has its series in the same order, as a rule.
        let position = match series.get_index(expected) {
            Some((known, _)) if *known == key => expected,
            _ => series
                .get_index_of(&key)
                .unwrap_or_else(|| series.insert_full(key.clone(), vec![None; layout.values.len()]).0),
        };
        expected = position + 1;
        for (&(column, name), known) in
            layout.values.iter().zip(&mut series[position]).filter(|((column, _), _)| !cell(*column).is_empty())
        {
            let value = match table.value(cell(column), &layout).map_err(|message| (message, &table.header[column])) {
                Ok(value) => value,
                // Remarks do no harm. Text that tells rows of one time apart is a label, and must not be lost.
                Err((_, header))
                    if layout.is_wide
                        && !recording.is_named(header)
                        && *remarks.entry((time, column)).or_insert_with(|| cell(column).into()) == cell(column) =>
                {
                    recording.ignored_columns.insert(header.into());
                    continue;
                }
                Err((message, header)) if layout.is_wide && !recording.is_wanted(header) => {
                    return Err(format!(
                        "{message} (column {}); a file with labels needs a `value` column",
                        quoted(header)
                    ));
                }
                Err((message, _)) => return Err(message),
            };
            let series = match *known {
                Some(series) => series,
                None => {
                    let name = name
                        .or(layout.metric.map(cell))
                        .filter(|name| !name.is_empty())
                        .ok_or("the row has no metric")?;
                    let labels = Labels::new(layout.labels.iter().map(|&column| (&table.header[column], cell(column))));
                    *known.insert(recording.series(name.into(), labels.map_err(|error| error.to_string())?))
                }
            };
            recording.add(time, series, value);
        }
        Ok(())
    })
}

#[inline]
fn cell(row: &StringRecord, column: usize) -> &str {
    let cell = row.get(column).unwrap_or_default();
    let is_bare = cell
        .as_bytes()
        .first()
        .zip(cell.as_bytes().last())
        .is_some_and(|(a, z)| a.is_ascii_graphic() && z.is_ascii_graphic());
    if is_bare { cell } else { cell.trim() }
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes())
}

fn column(header: &StringRecord, name: &str) -> Option<usize> {
    header.iter().position(|cell| cell.eq_ignore_ascii_case(name))
}

impl<'a> Table<'a> {
    /// The header is the first line with a time column and another. A title such as `Date;5 January` has figures in it.
    fn find(file: &'a Text, options: &'a DataOptions) -> Result<Table<'a>, LineError> {
        let text = &*file.head;
        let starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).take(MOST_TITLE_LINES);
        let lines = starts.map(|start| (start, text[start..].lines().next().unwrap_or_default()));
        let candidates = lines.filter(|(_, line)| !line.starts_with("# ")).flat_map(|(start, line)| {
            b",;\t|".iter().filter_map(move |&delimiter| {
                let cells = reader(line, delimiter).into_records().next()?.ok()?;
                let header: StringRecord = cells.iter().map(|cell| cell.trim().trim_matches('"')).collect();
                let time = match TIME_COLUMNS.map(|name| column(&header, name)) {
                    [None, Some(time), date] => (date, time),
                    columns => (None, columns.into_iter().flatten().next()?),
                };
                let names = header
                    .iter()
                    .filter(|cell| cell.contains(char::is_alphabetic) && !cell.starts_with(char::is_numeric));
                (names.count() > 1).then(|| Table {
                    file,
                    start,
                    delimiter,
                    header,
                    time,
                    options,
                    decimal: OnceCell::new(),
                    order: OnceCell::new(),
                })
            })
        });
        candidates.into_iter().next().ok_or_else(|| {
            let first = text
                .trim_start()
                .lines()
                .next()
                .map_or("the file is empty".into(), |line| format!("it begins with {}", quoted(line)));
            LineError::at(
                text,
                0,
                format!("found no header with a `time`, `timestamp` or `date` column and another; {first}"),
            )
        })
    }

    fn layout<'b>(&'b self, name: Option<&'b str>, recording: &Recording) -> Result<Layout<'b>, String> {
        let is_data = |(_, cell): &(usize, &str)| {
            !cell.is_empty() && !TIME_COLUMNS.iter().any(|time| cell.eq_ignore_ascii_case(time))
        };
        let mut seen = BTreeSet::new();
        if let Some(twice) = self.header.iter().find(|cell| !cell.is_empty() && !seen.insert(*cell)) {
            return Err(format!("the column {} is there twice", quoted(twice)));
        }
        let others: Vec<(usize, &str)> = self.header.iter().enumerate().filter(is_data).collect();
        let metric = column(&self.header, "metric").or(column(&self.header, "metricName"));
        let long = |value: usize| {
            let labels =
                others.iter().map(|&(column, _)| column).filter(|&column| column != value && Some(column) != metric);
            Ok(Layout { values: vec![(value, name)], metric, labels: labels.collect(), is_wide: false })
        };
        match (column(&self.header, "value"), metric, name, &others[..]) {
            (_, Some(_), Some(_), _) => Err("the file has a `metric` column, so NAME= does not apply".into()),
            (None, Some(_), ..) => Err("the file has a `metric` column but no `value` column".into()),
            (Some(_), None, None, _) if !recording.is_wanted("value") => {
                Err("the file has a `value` column but no `metric` column; name its metric with --data NAME=FILE"
                    .into())
            }
            (Some(value), Some(_), ..) | (Some(value), _, Some(_), _) | (None, _, Some(_), &[(value, _)]) => {
                long(value)
            }
            (None, _, Some(_), _) => {
                Err("NAME= needs a `value` column; without it each column is a metric of its own".into())
            }
            (.., None, _) => {
                let is_label = |name: &str| recording.is_named(name) && !recording.is_wanted(name);
                let values = others
                    .iter()
                    .filter(|(_, name)| !is_label(name))
                    .map(|&(column, name)| (column, Some(name)))
                    .collect();
                let labels = others.iter().filter(|(_, name)| is_label(name)).map(|&(column, _)| column).collect();
                Ok(Layout { values, metric: None, labels, is_wide: true })
            }
        }
    }

    /// A job log: `pool` or NAME=, `duration`, perhaps `job` and `work`, and the other columns as labels.
    fn read_jobs(&self, name: Option<&str>, recording: &mut Recording) -> Result<(), LineError> {
        let own @ [pool, job, duration, work] =
            ["pool", "job", "duration", "work"].map(|name| column(&self.header, name));
        let is_label = |(column, name): &(usize, &str)| {
            !name.is_empty()
                && !own.contains(&Some(*column))
                && !TIME_COLUMNS.iter().any(|time| name.eq_ignore_ascii_case(time))
        };
        let layout = Layout {
            values: duration.into_iter().chain(work).map(|column| (column, None)).collect(),
            metric: None,
            labels: Vec::new(),
            is_wide: false,
        };
        let (mut text, first) = (String::new(), recording.jobs.len());
        self.each_row(|row| {
            let cell = |column: Option<usize>| {
                column.and_then(|column| row.get(column)).map(str::trim).filter(|cell| !cell.is_empty())
            };
            // A number in the file's own notation, as plain text.
            let plain = |cell: &str| match self.value(cell, &layout) {
                Ok(Observation::Number(number)) => Ok(number.to_string()),
                Err(ambiguous) if !cell.contains(|c: char| c.is_alphabetic() || c == ':') => Err(ambiguous),
                _ => Ok(cell.into()),
            };
            let labels = Labels::new(
                self.header
                    .iter()
                    .enumerate()
                    .filter(is_label)
                    .map(|(column, name)| (name, cell(Some(column)).unwrap_or_default())),
            );
            recording.add_job(LoggedJob {
                time: self.time(self.time_text(row, &mut text), recording.jobs.len() == first)?,
                pool: name.or(cell(pool)).ok_or("the row has no pool")?.into(),
                name: cell(job).map_or_else(|| format!("job-{}", recording.jobs.len() + 1).into(), Into::into),
                labels: labels.map_err(|error| error.to_string())?,
                duration: records::seconds(&plain(cell(duration).ok_or("the row has no duration")?)?)?,
                work: cell(work).map(|cell| records::work(&plain(cell)?)).transpose()?,
            })
        })
    }

    /// Visits the rows that are not blank, comments, or the header again.
    fn each_row(&self, mut visit: impl FnMut(&StringRecord) -> Result<(), String>) -> Result<(), LineError> {
        self.file.each_piece(Cut::AfterRow, |piece, is_first| {
            let body = piece.get(if is_first { self.start } else { 0 }..).unwrap_or_default();
            let (mut reader, mut row, has_quotes) =
                (reader(body, self.delimiter), StringRecord::new(), body.contains('"'));
            loop {
                let offset = reader.position().byte() as usize;
                let fault = |message| {
                    LineError::at(piece, piece.len() - body[offset..].trim_start_matches('\n').len(), message)
                };
                if !reader.read_record(&mut row).map_err(|error| fault(error.to_string()))? {
                    return Ok(());
                }
                let written = || body.get(offset..reader.position().byte() as usize).unwrap_or_default();
                if has_quotes && row.as_slice().contains('\n') && written().matches('"').count() % 2 == 1 {
                    return Err(fault("a quote is never closed".into()));
                }
                self.is_data(&row).and_then(|is_data| if is_data { visit(&row) } else { Ok(()) }).map_err(fault)?;
            }
        })
    }

    fn is_data(&self, row: &StringRecord) -> Result<bool, String> {
        let time = cell(row, self.time.1);
        if !time.starts_with(|c: char| c.is_ascii_digit()) {
            let is_blank = row.iter().all(|cell| cell.trim().is_empty());
            if is_blank || row.as_slice().starts_with('#') || time.trim_matches('"') == &self.header[self.time.1] {
                return Ok(false);
            }
        }
        match (self.header.len()..row.len()).map(|column| cell(row, column)).find(|extra| !extra.is_empty()) {
            Some(extra) => Err(format!(
                "{} has no column: the row has {} cells, the header {}",
                quoted(extra),
                row.len(),
                self.header.len()
            )),
            None => Ok(true),
        }
    }

    fn time_text<'b>(&self, row: &'b StringRecord, joined: &'b mut String) -> &'b str {
        let time = cell(row, self.time.1);
        // A date column completes a time of day, and says nothing new beside a full time.
        let Some(date) = self.time.0.filter(|_| time.find(':').is_some_and(|colon| colon <= 2)) else { return time };
        joined.clear();
        joined.extend([cell(row, date), " ", time]);
        joined
    }

    fn time(&self, text: &str, is_first: bool) -> Result<Time, String> {
        if text.is_empty() {
            return Err("the row has no time".into());
        }
        // As Unix seconds these would be in 1970.
        if is_first
            && text
                .parse::<f64>()
                .is_ok_and(|number| (3e4..8e4).contains(&number) || (19_700_101.0..21_000_000.0).contains(&number))
        {
            return Err(format!(
                "{} looks like a date, not Unix seconds; save the times as 2026-01-05 09:30:00",
                quoted(text)
            ));
        }
        self.options.times.read(text).or_else(|error| {
            let order = *self.order.get_or_init(|| {
                let mut text = String::new();
                self.consensus(|row, found| {
                    found.extend(DateOrder::shown_by(self.time_text(row, &mut text)));
                })
            });
            let order = order.filter(|_| self.options.times.order.is_none()).ok_or(error)?;
            TimeReader { order: Some(order), ..self.options.times.clone() }.read(text)
        })
    }

    fn value(&self, cell: &str, layout: &Layout) -> Result<Observation, String> {
        let has_points = self.options.decimal.map_or(self.delimiter != b';', |decimal| decimal == Decimal::Point);
        if let Some(number) = cell.parse().ok().filter(|_| has_points || !cell.contains('.')) {
            return Ok(Observation::Number(number));
        }
        cells::read(cell, || {
            let shown = || {
                self.consensus(|row, found| {
                    found.extend(
                        layout.values.iter().filter_map(|&(column, _)| Decimal::shown_by(row.get(column)?.trim())),
                    )
                })
            };
            let usual = (self.delimiter == b';' && cell.contains(',')).then_some(Decimal::Comma);
            self.options.decimal.or_else(|| *self.decimal.get_or_init(shown)).or(usual)
        })
    }

    /// What the rows show, if some show it and none shows otherwise.
    fn consensus<T: Ord>(&self, mut look: impl FnMut(&StringRecord, &mut BTreeSet<T>)) -> Option<T> {
        let mut found = BTreeSet::new();
        self.each_row(|row| {
            look(row, &mut found);
            Ok(())
        })
        .ok()?;
        found.pop_first().filter(|_| found.is_empty())
    }
}
