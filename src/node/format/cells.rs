//! A short column of 64-bit cells as bytes.
//!
//! It is stored as a base, a mask, and one *plane* for each byte in which the cells' distances from the base are not
//! all zero. So equal cells cost nine bytes in all, and small counts one byte each.

use super::Error;
use super::compression::Compressor;

/// The most cells that are packed together. With 256, the columns of a block would compete for the same cache lines.
pub const BLOCK: usize = 250;
/// Stands for no number.
pub const NO_NUMBER: u64 = 0x7ff8 << 48;
/// Whole thousandths are counted from here, in the middle of the bit patterns of NaN.
const ZERO: u64 = 0x7ffc << 48;
const MOST_THOUSANDTHS: u64 = 1 << 49;
const FEW_PLANES: u32 = 3;

/// Most numbers are round, and those that are close then get cells that are close. Nothing is rounded.
#[inline]
pub fn of_number(number: f64) -> u64 {
    let thousandths = (number * 1000.0 + 0.5_f64.copysign(number)) as i64;
    if thousandths.unsigned_abs() < MOST_THOUSANDTHS && (thousandths as f64 / 1000.0).to_bits() == number.to_bits() {
        ZERO.wrapping_add_signed(thousandths)
    } else if number.is_nan() {
        NO_NUMBER
    } else {
        number.to_bits()
    }
}

/// NaN for [`NO_NUMBER`].
pub fn to_number(cell: u64) -> f64 {
    let thousandths = cell.wrapping_sub(ZERO).cast_signed();
    if thousandths.unsigned_abs() < MOST_THOUSANDTHS { thousandths as f64 / 1000.0 } else { f64::from_bits(cell) }
}

pub fn pack(cells: &[u64], bytes: &mut Vec<u8>) {
    // The bits that all have are a base which is quick to find, and as good as any unless the cells lie around a carry.
    let (mut base, any) = cells.iter().fold((u64::MAX, 0), |(all, any), cell| (all & cell, any | cell));
    let mut mask = planes_of(any ^ base);
    if mask.count_ones() > FEW_PLANES {
        // Signed, since the cells may be differences.
        base = cells.iter().fold(i64::MAX, |least, cell| least.min(cell.cast_signed())).cast_unsigned();
        mask = planes_of(cells.iter().fold(0, |used, cell| used | cell.wrapping_sub(base)));
    }
    bytes.extend_from_slice(&base.to_le_bytes());
    bytes.push(mask);
    for shift in shifts(mask) {
        bytes.extend(cells.iter().map(|cell| (cell.wrapping_sub(base) >> shift) as u8));
    }
}

fn planes_of(used: u64) -> u8 {
    (0..8).filter(|plane| used >> (plane * 8) & 0xff != 0).fold(0, |mask, plane| mask | 1 << plane)
}

/// Takes the bytes of a column of so many cells off the front.
pub fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Result<&'a [u8], Error> {
    let planes = bytes.get(8).ok_or(Error::Length)?.count_ones() as usize;
    bytes.split_off(..9 + planes * count).ok_or(Error::Length)
}

/// Takes a column off the front, and adds it to as many cells.
pub fn add(bytes: &mut &[u8], cells: &mut [u64]) -> Result<(), Error> {
    let (&[base @ .., mask], planes) = take(bytes, cells.len())?.split_first_chunk::<9>().ok_or(Error::Length)?;
    for cell in &mut *cells {
        *cell = cell.wrapping_add(u64::from_le_bytes(base));
    }
    for (shift, plane) in shifts(mask).zip(planes.chunks(cells.len().max(1))) {
        for (cell, &byte) in cells.iter_mut().zip(plane) {
            *cell = cell.wrapping_add(u64::from(byte) << shift);
        }
    }
    Ok(())
}

fn shifts(mask: u8) -> impl Iterator<Item = u32> {
    (0..8).filter(move |plane| mask >> plane & 1 == 1).map(|plane| plane * 8)
}

/// Writes rows in blocks, each after its number of rows. An empty block is the last.
pub fn put_table<const COLUMNS: usize>(mut rows: impl Iterator<Item = [u64; COLUMNS]>, out: &mut Compressor) {
    let (mut columns, mut bytes) = ([[0; BLOCK]; COLUMNS], Vec::new());
    loop {
        let mut count = 0;
        for row in rows.by_ref().take(BLOCK) {
            for (column, cell) in columns.iter_mut().zip(row) {
                column[count] = cell;
            }
            count += 1;
        }
        if count == 0 {
            return out.write(&[0]);
        }
        bytes.clear();
        bytes.push(count as u8);
        for column in &columns {
            pack(&column[..count], &mut bytes);
        }
        out.write(&bytes);
    }
}

/// Takes a table off the front.
pub fn take_table<const COLUMNS: usize>(bytes: &mut &[u8], mut visit: impl FnMut([u64; COLUMNS])) -> Result<(), Error> {
    while let count @ 1.. = usize::from(*bytes.split_off_first().ok_or(Error::Length)?) {
        let mut columns = [[0; BLOCK]; COLUMNS];
        for column in &mut columns {
            add(bytes, column.get_mut(..count).ok_or(Error::Length)?)?;
        }
        for row in 0..count {
            visit(columns.each_ref().map(|column| column[row]));
        }
    }
    Ok(())
}
