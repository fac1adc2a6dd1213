//! A roll-up of ticks. One that cannot be read costs no more than a gap in a plot.
//!
//! Lines are stored by their position in the legend of their kind, so to reorder a legend is to change the format.
//! The layout is compressed apart from the numbers. Most parts of a wider roll-up have the same, and then it is
//! neither read nor written again.

use prost::Message;
use prost::bytes::Bytes;

use super::cells::{self, NO_NUMBER, put_table, take_table};
use super::compression::{Compressor, decompress};
use super::{Error, labels, ladder};
use crate::evidence::Grade;
use crate::policy::Kind;
use crate::time::{Duration, Time};
use crate::views::kinds::LINES;
use crate::views::{Column, Extremes, Rollup};

/// By their numbers.
const GRADES: [Grade; 4] = [Grade::Whole, Grade::Idle, Grade::Partial, Grade::Unknown];
const KINDS: [Kind; 4] = [Kind::Rule, Kind::Target, Kind::Watchdog, Kind::Alert];
/// Of an instance: the low and the high end of each line and then of the zone, and its state.
const CELLS: usize = 2 * (LINES + 1) + 1;

#[derive(Clone)]
pub struct Encoded {
    pub first: Time,
    pub last: Time,
    pub data: Bytes,
}

#[derive(Message)]
pub(super) struct Stored {
    /// A table of the policies' kinds, their names, a table of the places' policies, and their labels.
    #[prost(bytes = "bytes", tag = 1)]
    pub layout: Bytes,
    /// Tables of the policies, of the columns of their unnamed instances, and of the columns of the places.
    #[prost(bytes = "bytes", tag = 2)]
    pub numbers: Bytes,
}

impl Stored {
    fn read(format: u32, encoded: &Encoded) -> Result<Stored, Error> {
        Ok(Stored::decode(Bytes::from(ladder::rollup(format, encoded.data.to_vec())?))?)
    }
}

pub fn encode(rollup: &Rollup) -> Encoded {
    with_layout(rollup, encode_layout(rollup))
}

fn with_layout(rollup: &Rollup, layout: Bytes) -> Encoded {
    let mut out = Compressor::new();
    put_table(rollup.extremes.iter().map(row_of_extremes), &mut out);
    put_table(rollup.extremes.iter().filter_map(|own| own.unnamed.as_deref().copied()).map(row_of_column), &mut out);
    put_table(rollup.columns.iter().map(row_of_column), &mut out);
    let data = Stored { layout, numbers: out.finish().into() }.encode_to_vec().into();
    Encoded { first: rollup.first, last: rollup.last, data }
}

fn encode_layout(Rollup { layout, .. }: &Rollup) -> Bytes {
    let (mut out, mut item) = (Compressor::new(), Vec::new());
    let number = |kind: &Kind| KINDS.iter().position(|own| own == kind).unwrap_or_default() as u64;
    put_table(layout.policies.iter().map(|(kind, name)| [number(kind), name.len() as u64]), &mut out);
    for (_, name) in &layout.policies {
        out.write(name.as_bytes());
    }
    put_table(layout.places().map(|(owner, _)| [owner as u64]), &mut out);
    for (_, own) in layout.places() {
        item.clear();
        labels::append_delimited(own, &mut item);
        out.write(&item);
    }
    out.finish().into()
}

/// With only the policies that are wanted.
pub fn decode(format: u32, encoded: &Encoded, is_wanted: impl Fn(Kind, &str) -> bool) -> Result<Rollup, Error> {
    let (stored, mut rollup) = (Stored::read(format, encoded)?, Rollup::between(encoded.first, encoded.last));
    let [policies, places] = decode_layout(&stored.layout, is_wanted, &mut rollup)?;
    decode_numbers(&stored.numbers, policies.into_iter(), places.into_iter(), &mut rollup)?;
    fits_its_layout(rollup)
}

fn fits_its_layout(rollup: Rollup) -> Result<Rollup, Error> {
    let Rollup { layout, extremes, columns, .. } = &rollup;
    let fits = layout.policies.len() == extremes.len() && layout.places().len() == columns.iter().len();
    if fits { Ok(rollup) } else { Err(Error::Length) }
}

/// Says of each policy, and of each place, whether it is wanted.
fn decode_layout(
    compressed: &[u8],
    is_wanted: impl Fn(Kind, &str) -> bool,
    Rollup { layout, .. }: &mut Rollup,
) -> Result<[Vec<bool>; 2], Error> {
    let plain = decompress(compressed)?;
    let (mut bytes, mut positions) = (&*plain, Vec::new());
    for [kind, length] in rows(&mut bytes)? {
        let kind = *KINDS.get(kind as usize).ok_or(Error::Missing("the kind of a policy"))?;
        let name =
            bytes.split_off(..length as usize).and_then(|name| str::from_utf8(name).ok()).ok_or(Error::Length)?;
        positions.push(is_wanted(kind, name).then(|| layout.policies.insert_full((kind, name.into())).0));
    }
    let mut places = Vec::new();
    for [owner] in rows(&mut bytes)? {
        let (position, own) =
            (*positions.get(owner as usize).ok_or(Error::Length)?, labels::take_delimited(&mut bytes)?);
        if let Some(position) = position {
            layout.push(position, labels::decode(own)?);
        }
        places.push(position.is_some());
    }
    Ok([positions.iter().map(Option::is_some).collect(), places])
}

fn rows<const N: usize>(bytes: &mut &[u8]) -> Result<Vec<[u64; N]>, Error> {
    let mut rows = Vec::new();
    take_table(bytes, |row| rows.push(row))?;
    Ok(rows)
}

/// The iterators say which are wanted.
fn decode_numbers(
    compressed: &[u8],
    policies: impl Iterator<Item = bool>,
    mut places: impl Iterator<Item = bool>,
    rollup: &mut Rollup,
) -> Result<(), Error> {
    let plain = decompress(compressed)?;
    let mut bytes = &*plain;
    let (of_policies, mut unnamed) = (rows(&mut bytes)?, rows(&mut bytes)?.into_iter());
    for ([first, last, flags, most_at_once, places], is_wanted) in of_policies.into_iter().zip(policies) {
        let [first, last] = [first, last].map(|cell| Time::from_micros(cell.cast_signed()));
        let unnamed =
            if flags & 2 == 0 { None } else { Some(column_of_row(unnamed.next().ok_or(Error::Length)?).into()) };
        if is_wanted {
            let (most_at_once, places) = (most_at_once as usize, places as usize);
            rollup.extremes.push(Extremes { first, last, has_gap: flags & 1 != 0, most_at_once, places, unnamed });
        }
    }
    take_table(&mut bytes, |row| {
        if places.next() == Some(true) {
            rollup.columns.push(column_of_row(row));
        }
    })
}

fn row_of_extremes(Extremes { first, last, has_gap, most_at_once, places, unnamed }: &Extremes) -> [u64; 5] {
    let flags = u64::from(*has_gap) | u64::from(unnamed.is_some()) << 1;
    [first.micros().cast_unsigned(), last.micros().cast_unsigned(), flags, *most_at_once as u64, *places as u64]
}

/// Only the first line differs much between instances, and so gains from [`cells::of_number`].
fn row_of_column(Column { lines, zone, grade, trouble }: Column) -> [u64; CELLS] {
    let mut row = [NO_NUMBER; CELLS];
    if let Some((low, high)) = lines[0] {
        [row[0], row[1]] = [low, high].map(cells::of_number);
    }
    for line in 1..=LINES {
        if let Some((low, high)) = lines.get(line).copied().unwrap_or(zone) {
            [row[2 * line], row[2 * line + 1]] = [low, high].map(f64::to_bits);
        }
    }
    row[CELLS - 1] = (GRADES.iter().position(|&own| own == grade).unwrap_or_default() as u64) << 1 | u64::from(trouble);
    row
}

fn column_of_row(row: [u64; CELLS]) -> Column {
    let extent = |line: usize| {
        (row[2 * line] != NO_NUMBER).then(|| (cells::to_number(row[2 * line]), cells::to_number(row[2 * line + 1])))
    };
    let state = row[CELLS - 1];
    let grade = GRADES[(state >> 1) as usize % GRADES.len()];
    Column { lines: std::array::from_fn(extent), zone: extent(LINES), grade, trouble: state & 1 == 1 }
}

/// Makes one roll-up of several, which come oldest first.
#[derive(Default)]
pub struct Merger {
    open: Option<Rollup>,
    /// That of all parts so far, if they had the same. The open roll-up then goes without.
    shared_layout: Option<Bytes>,
}

impl Merger {
    pub fn add(&mut self, format: u32, part: &Encoded, every: Duration) -> Result<(), Error> {
        let stored = Stored::read(format, part)?;
        if self.open.is_none() || self.shared_layout.as_ref() == Some(&stored.layout) {
            let (mut numbers, all) = (Rollup::between(part.first, part.last), std::iter::repeat(true));
            decode_numbers(&stored.numbers, all.clone(), all, &mut numbers)?;
            match &mut self.open {
                Some(open) => open.add_alike(&numbers, every),
                None => *self = Merger { open: Some(numbers), shared_layout: Some(stored.layout) },
            }
            return Ok(());
        }
        let part = decode(format, part, |_, _| true)?;
        // Where the layout so far is damaged, it starts again with this part.
        match self.take_with_layout() {
            Some(open) => self.open.insert(open).add(&part, every),
            None => self.open = Some(part),
        }
        Ok(())
    }

    fn take_with_layout(&mut self) -> Option<Rollup> {
        let mut open = self.open.take()?;
        if let Some(layout) = self.shared_layout.take() {
            decode_layout(&layout, |_, _| true, &mut open).ok()?;
        }
        fits_its_layout(open).ok()
    }

    pub fn finish(self) -> Option<Encoded> {
        let open = self.open?;
        Some(with_layout(&open, self.shared_layout.unwrap_or_else(|| encode_layout(&open))))
    }
}
