//! Samples in order of time, however many: sorted runs in a temporary file, merged as they are read.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::metrics::Observation;
use crate::time::Time;

/// How many samples are held in memory, and how many are read back at a time from each run.
const HELD: usize = 1 << 17;
const BLOCK: u64 = 1 << 11;
/// The bytes of a sample in the file: 8 for the time, 8 for the number, 4 for the series, and 1 for the kind of value.
const SIZE: usize = 21;

/// A time, the number of a series, and a value.
pub type Entry = (Time, u32, Observation);

#[derive(Default)]
pub struct Spool {
    file: Option<File>,
    /// Positions in the file, counted in samples. Data that is in order makes one run.
    runs: Vec<Range<u64>>,
    last_spilled: Time,
    /// The last run.
    held: Vec<Entry>,
    pub extent: Option<(Time, Time)>,
    /// The first write that failed. `finish` reports it, so that adding a sample cannot fail.
    failure: Option<io::Error>,
}

fn encode(&(time, series, value): &Entry) -> [u8; SIZE] {
    let (kind, number) = match value {
        Observation::Number(number) => (0, number),
        Observation::Ended => (1, 0.0),
        Observation::Failed => (2, 0.0),
    };
    let mut bytes = [kind; SIZE];
    bytes[..8].copy_from_slice(&time.micros().to_le_bytes());
    bytes[8..16].copy_from_slice(&number.to_le_bytes());
    bytes[16..20].copy_from_slice(&series.to_le_bytes());
    bytes
}

fn decode(bytes: &[u8; SIZE]) -> Entry {
    let word = |at: usize| std::array::from_fn(|offset| bytes[at + offset]);
    let time = Time::from_micros(i64::from_le_bytes(word(0)));
    let series = u32::from_le_bytes([bytes[16], bytes[17], bytes[18], bytes[19]]);
    let value = match bytes[20] {
        0 => Observation::Number(f64::from_le_bytes(word(8))),
        1 => Observation::Ended,
        _ => Observation::Failed,
    };
    (time, series, value)
}

impl Spool {
    #[inline]
    pub fn push(&mut self, entry: Entry) {
        let (first, last) = self.extent.unwrap_or((entry.0, entry.0));
        self.extent = Some((first.min(entry.0), last.max(entry.0)));
        self.held.push(entry);
        if self.held.len() >= HELD {
            if self.failure.is_none() {
                self.failure = self.spill().err();
            }
            self.held.clear();
        }
    }

    fn spill(&mut self) -> io::Result<()> {
        self.held.sort_by_key(|&(time, ..)| time);
        let start = self.runs.last().map_or(0, |run| run.end);
        let bytes: Vec<_> = self.held.iter().map(encode).collect();
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        file.write_all_at(bytes.as_flattened(), start * SIZE as u64)?;
        let is_in_order = self.held[0].0 >= self.last_spilled;
        if is_in_order && let Some(run) = self.runs.last_mut() {
            run.end += HELD as u64;
        } else {
            self.runs.push(start..start + HELD as u64);
        }
        self.last_spilled = self.held[HELD - 1].0;
        Ok(())
    }

    /// Call this after the last sample.
    pub fn finish(&mut self) -> io::Result<()> {
        self.held.sort_by_key(|&(time, ..)| time);
        self.failure.take().map_or(Ok(()), Err)
    }

    pub fn count(&self) -> usize {
        self.runs.last().map_or(0, |run| run.end as usize) + self.held.len()
    }

    /// Of two samples with one time, the one that was pushed later comes later.
    pub fn iter(&self) -> Merge<'_> {
        let spilled = self.runs.iter().map(|run| Run { block: Vec::new().into_iter(), rest: run.clone() });
        let held = Run { block: self.held.clone().into_iter(), rest: 0..0 };
        let mut runs: Vec<Run> = spilled.chain([held]).collect();
        let file = self.file.as_ref();
        let mut heads = BinaryHeap::new();
        for (position, run) in runs.iter_mut().enumerate() {
            if let Some(time) = run.head(file) {
                heads.push(Reverse((time, position)));
            }
        }
        Merge { file, runs, heads, left: self.count() }
    }
}

struct Run {
    block: std::vec::IntoIter<Entry>,
    rest: Range<u64>,
}

impl Run {
    /// The time of its next sample. It reads another block if it has to.
    #[inline]
    fn head(&mut self, file: Option<&File>) -> Option<Time> {
        if self.block.len() == 0 && !self.rest.is_empty() {
            let mut bytes = vec![[0; SIZE]; BLOCK.min(self.rest.end - self.rest.start) as usize];
            file?.read_exact_at(bytes.as_flattened_mut(), self.rest.start * SIZE as u64).ok()?;
            self.rest.start += bytes.len() as u64;
            self.block = bytes.iter().map(decode).collect::<Vec<_>>().into_iter();
        }
        self.block.as_slice().first().map(|&(time, ..)| time)
    }
}

/// If it ends while its length is above 0, the file could not be read back.
pub struct Merge<'a> {
    file: Option<&'a File>,
    runs: Vec<Run>,
    /// The next time of each run that has one, with the run's position. The earliest is on top.
    heads: BinaryHeap<Reverse<(Time, usize)>>,
    left: usize,
}

impl Iterator for Merge<'_> {
    type Item = Entry;

    #[inline]
    fn next(&mut self) -> Option<Entry> {
        let mut first = self.heads.peek_mut()?;
        let Reverse((time, position)) = *first;
        let run = &mut self.runs[position];
        let entry = run.block.next()?;
        match run.head(self.file) {
            // Writing to the top makes the heap sort itself again, even if nothing changed.
            Some(next) if next == time => {}
            Some(next) => *first = Reverse((next, position)),
            None => {
                PeekMut::pop(first);
            }
        }
        self.left -= 1;
        Some(entry)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Merge<'_> {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_than_fits_in_memory_comes_back_in_stable_order() {
        let entry = |n: u32| {
            (
                Time::from_micros((if n < 2 * HELD as u32 { n / 3 } else { n.wrapping_mul(7919) % 99_991 }).into()),
                n,
                Observation::Number(n.into()),
            )
        };
        let (mut spool, mut expected) = (Spool::default(), (0..4 * HELD as u32 + 5).map(entry).collect::<Vec<_>>());
        expected.iter().for_each(|&entry| spool.push(entry));
        spool.finish().unwrap();
        expected.sort_by_key(|&(time, ..)| time);
        assert!(spool.runs.len() == 3 && spool.iter().eq(expected));
    }
}
