//! Rows of numbers, and how they differ from those of the frame before.

use super::delta::{BLOCKS, Block, GridId};
use crate::node::format::Error;
use crate::node::format::cells::{self, BLOCK};
use crate::node::format::compression::Compressor;

/// A grid as it was last written. It is packed, so that it takes a few bytes for each row.
#[derive(Default)]
pub struct Written {
    blocks: Vec<PackedBlock>,
}

#[derive(Default)]
struct PackedBlock {
    rows: usize,
    /// One after the other.
    columns: Vec<u8>,
}

/// Writes the grid of one frame. It holds only one block of rows at a time.
pub struct GridWriter<'a, const COLUMNS: usize> {
    written: &'a mut Written,
    is_key: bool,
    columns: [[u64; BLOCK]; COLUMNS],
    filled: usize,
    packed: Vec<u8>,
    block: Block,
    summary: Summary,
}

#[derive(Clone, Copy, Default)]
pub struct Summary {
    pub rows: usize,
    /// A bit for each column that is not as it was.
    changed: u32,
}

impl Summary {
    /// Whether no column has changed but so many of the first.
    pub fn has_only_moved(self, moving: usize) -> bool {
        self.changed >> moving == 0
    }
}

impl<'a, const COLUMNS: usize> GridWriter<'a, COLUMNS> {
    pub fn new(grid: GridId, written: &'a mut Written, is_key: bool) -> Self {
        let (block, summary) = (Block { grid: grid as u32, ..Block::default() }, Summary::default());
        GridWriter { written, is_key, columns: [[0; BLOCK]; COLUMNS], filled: 0, packed: Vec::new(), block, summary }
    }

    #[inline]
    pub fn push(&mut self, row: [u64; COLUMNS], out: &mut Compressor) {
        let filled = self.filled;
        for (column, cell) in self.columns.iter_mut().zip(row) {
            column[filled] = cell;
        }
        self.filled += 1;
        if self.filled == BLOCK {
            self.end_block(out);
        }
    }

    pub fn finish(&mut self, out: &mut Compressor) -> Summary {
        if self.filled > 0 {
            self.end_block(out);
        }
        if self.written.blocks.len() > self.block.number as usize {
            self.written.blocks.truncate(self.block.number as usize);
            self.summary.changed = u32::MAX;
        }
        self.summary
    }

    fn end_block(&mut self, out: &mut Compressor) {
        let (rows, number) = (std::mem::take(&mut self.filled), self.block.number as usize);
        if self.written.blocks.len() == number {
            self.written.blocks.push(PackedBlock::default());
        }
        let before = &mut self.written.blocks[number];
        let mut earlier_columns = &*before.columns;
        self.packed.clear();
        self.block.cells.clear();
        self.block.columns = 0;
        for (position, column) in self.columns.iter_mut().enumerate() {
            let (column, start) = (&mut column[..rows], self.packed.len());
            cells::pack(column, &mut self.packed);
            // A block that is new has none.
            let earlier = cells::take(&mut earlier_columns, before.rows).unwrap_or_default();
            let has_changed = before.rows != rows || earlier != &self.packed[start..];
            self.summary.changed |= u32::from(has_changed) << position;
            self.block.columns |= u32::from(has_changed || self.is_key) << position;
            if self.is_key {
                self.block.cells.extend_from_slice(&self.packed[start..]);
            } else if has_changed {
                subtract(column, earlier, before.rows);
                cells::pack(column, &mut self.block.cells);
            }
        }
        if self.block.columns != 0 {
            out.put(BLOCKS, &self.block);
            before.rows = rows;
            before.columns.clear();
            before.columns.reserve_exact(self.packed.len());
            before.columns.extend_from_slice(&self.packed);
        }
        self.block.number += 1;
        self.summary.rows += rows;
    }
}

fn subtract(column: &mut [u64], mut packed: &[u8], rows: usize) {
    let mut earlier = [0; BLOCK];
    if cells::add(&mut packed, &mut earlier[..rows]).is_ok() {
        for (cell, earlier) in column.iter_mut().zip(earlier) {
            *cell = cell.wrapping_sub(earlier);
        }
    }
}

/// A grid that is read.
#[derive(Default)]
pub struct Grid {
    columns: Vec<Vec<u64>>,
}

impl Grid {
    /// The grid has so many `rows` after the frame. It grows only by the blocks that are there to fill it.
    pub fn add(&mut self, block: &Block, rows: usize) -> Result<(), Error> {
        let start = (block.number as usize).saturating_mul(BLOCK);
        let end = rows.min(start.saturating_add(BLOCK));
        let width = (u32::BITS - block.columns.leading_zeros()) as usize;
        self.columns.resize_with(width.max(self.columns.len()), Vec::new);
        let mut bytes = &*block.cells;
        for (_, column) in self.columns.iter_mut().enumerate().filter(|(bit, _)| block.columns >> bit & 1 == 1) {
            if start > column.len().min(end) {
                return Err(Error::Length);
            }
            column.resize(end.max(column.len()), 0);
            cells::add(&mut bytes, &mut column[start..end])?;
        }
        Ok(())
    }

    pub fn truncate(&mut self, rows: usize) {
        for column in &mut self.columns {
            column.truncate(rows);
        }
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, Vec::len)
    }

    pub fn row<const COLUMNS: usize>(&self, row: usize) -> Result<[u64; COLUMNS], Error> {
        let mut cells = [0; COLUMNS];
        for (position, cell) in cells.iter_mut().enumerate() {
            *cell = *self.columns.get(position).and_then(|column| column.get(row)).ok_or(Error::Missing("a cell"))?;
        }
        Ok(cells)
    }
}
