//! Lists that seldom change, and how they differ from those of the frame before.

use std::hash::Hash;

use foldhash::HashMap;
use prost::bytes::Bytes;

use super::delta::{ListId, SPLICES, Splice};
use crate::node::format::compression::Compressor;
use crate::node::format::{Error, labels};

/// The new items of a splice end after so many bytes, so that no buffer grows with the list.
const LARGEST_SPLICE: usize = 1 << 14;

/// A list as it was last written, and what has come of the next. An item that is where it was costs one comparison.
pub struct ListWriter<T> {
    written: Vec<T>,
    /// How many of those the next list begins with.
    kept: usize,
    tail: Vec<T>,
}

impl<T> Default for ListWriter<T> {
    fn default() -> Self {
        ListWriter { written: Vec::new(), kept: 0, tail: Vec::new() }
    }
}

impl<T: Clone + Eq + Hash> ListWriter<T> {
    #[inline]
    pub fn push(&mut self, item: &T) {
        if self.tail.is_empty() && self.written.get(self.kept) == Some(item) {
            self.kept += 1;
        } else {
            self.tail.push(item.clone());
        }
    }

    pub fn written(&self) -> &[T] {
        &self.written
    }

    /// Returns whether the list has changed. `append` adds an item after its length.
    pub fn finish(
        &mut self,
        list: ListId,
        is_key: bool,
        append: impl Fn(&T, &mut Vec<u8>),
        out: &mut Compressor,
    ) -> bool {
        let (kept, tail) = (std::mem::take(&mut self.kept), std::mem::take(&mut self.tail));
        let has_changed = kept < self.written.len() || !tail.is_empty();
        let mut splicer = Splicer { list, from: 0, count: 0, items: Vec::new(), out };
        if is_key {
            for item in self.written[..kept].iter().chain(&tail) {
                splicer.add(|bytes| append(item, bytes));
            }
            splicer.end();
        } else if has_changed {
            splicer.count = kept;
            let places: HashMap<&T, usize> = self.written[kept..].iter().zip(kept..).collect();
            for item in &tail {
                let next = splicer.from + splicer.count;
                match if self.written.get(next) == Some(item) { Some(&next) } else { places.get(item) } {
                    Some(&place) => splicer.copy(place),
                    None => splicer.add(|bytes| append(item, bytes)),
                }
            }
            splicer.end();
        }
        if has_changed {
            self.written.truncate(kept);
            self.written.reserve_exact(tail.len());
            self.written.extend(tail);
            self.written.shrink_to(2 * self.written.len());
        }
        has_changed
    }
}

/// The splice that is being put together.
struct Splicer<'a> {
    list: ListId,
    from: usize,
    count: usize,
    items: Vec<u8>,
    out: &'a mut Compressor,
}

impl Splicer<'_> {
    fn copy(&mut self, place: usize) {
        if place != self.from + self.count || !self.items.is_empty() {
            self.end();
            self.from = place;
        }
        self.count += 1;
    }

    fn add(&mut self, append: impl FnOnce(&mut Vec<u8>)) {
        append(&mut self.items);
        if self.items.len() >= LARGEST_SPLICE {
            self.end();
        }
    }

    fn end(&mut self) {
        let (count, items) = (std::mem::take(&mut self.count), Bytes::copy_from_slice(&self.items));
        self.out.put(SPLICES, &Splice { list: self.list as u32, from: self.from as u64, count: count as u64, items });
        self.items.clear();
    }
}

/// Adds the items of a splice to the list that replaces `before`.
pub fn splice(
    before: &[Bytes],
    Splice { from, count, items, .. }: &Splice,
    next: &mut Vec<Bytes>,
) -> Result<(), Error> {
    let copied = before.get(*from as usize..).and_then(|rest| rest.get(..*count as usize));
    next.extend_from_slice(copied.ok_or(Error::Length)?);
    let mut bytes = &**items;
    while !bytes.is_empty() {
        next.push(items.slice_ref(labels::take_delimited(&mut bytes)?));
    }
    Ok(())
}
