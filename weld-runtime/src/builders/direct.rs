//! A shortcut to the entries of a dictionary whose keys are integers in a narrow range.
//!
//! Beside the hash table it is an array with one cell for each possible key, which holds the number
//! of its entry plus one, or 0. The key's fields are the digits of a cell's position. It is rebuilt
//! now and then while a long loop runs, so a key that it lacks may still be in the table.

use weld_data::{Scalar, Type};

use super::{Buffer, EntryLayout};
use crate::memory::Arena;
use crate::raw;

const MOST_FIELDS: usize = 4;
/// It may have this many cells whatever the number of keys, since only those in use are touched.
const FREE_CELLS: usize = 1 << 13;
/// Up to this many for each key it is smaller than the slots and entries that it saves reading.
const CELLS_PER_KEY: usize = 8;
/// Rebuilding for one key takes about as long as merging one row.
const ROWS_PER_KEY: usize = 2;

static NO_CELLS: [u32; 1] = [0];

/// The values of one field of the keys, as `i64`s that wrap.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FieldRange {
    pub least: i64,
    pub count: u64,
}

#[repr(C)]
pub struct DirectIndex {
    pub numbers: *mut u32,
    /// The number of cells; 0 if there is no index.
    pub cells: usize,
    /// How many keys there were when it was last built, or found not to fit.
    pub keys: usize,
    pub ranges: [FieldRange; MOST_FIELDS],
    /// The rows that have run since then.
    rows: usize,
    capacity: usize,
}

/// Whether a dictionary with such keys can have a direct index.
pub fn has_direct_index(key: Type) -> bool {
    let is_integral =
        |leaf: &weld_data::Leaf| leaf.ty.as_scalar().is_some_and(|scalar| !scalar.is_float());
    key.leaves().len() <= MOST_FIELDS && key.leaves().iter().all(is_integral)
}

impl DirectIndex {
    pub const NONE: DirectIndex = DirectIndex {
        numbers: NO_CELLS.as_ptr().cast_mut(),
        cells: 0,
        keys: 0,
        ranges: [FieldRange { least: 0, count: 0 }; MOST_FIELDS],
        rows: 0,
        capacity: 0,
    };

    /// Counts rows that are about to use the dictionary, and rebuilds once they repay that.
    ///
    /// # Safety
    /// `entries` are the dictionary's. They have this layout, and a key that can have an index.
    pub unsafe fn expect_rows(
        &mut self,
        rows: usize,
        entries: &Buffer,
        layout: EntryLayout,
        arena: &mut Arena,
    ) {
        self.rows = self.rows.saturating_add(rows);
        if self.keys == entries.len || self.rows < ROWS_PER_KEY * entries.len {
            return;
        }
        // SAFETY: passed on from the caller.
        let cells = unsafe { self.build(entries, layout, arena) };
        (self.cells, self.keys, self.rows) = (cells.unwrap_or(0), entries.len, 0);
    }

    /// Gives the number of cells. None if the keys are too far apart, or memory is short.
    unsafe fn build(
        &mut self,
        entries: &Buffer,
        layout: EntryLayout,
        arena: &mut Arena,
    ) -> Option<usize> {
        let fields: Vec<(Scalar, usize)> = layout
            .key
            .leaves()
            .iter()
            .filter_map(|leaf| Some((leaf.ty.as_scalar()?, leaf.offset)))
            .collect();
        let field = |number: usize, (scalar, offset): (Scalar, usize)| {
            // SAFETY: it is a field of the key of one of the entries.
            let literal =
                unsafe { raw::read_scalar(scalar, entries.at(number, layout.size).add(offset)) };
            literal.as_integer().unwrap_or(0) as i64
        };
        let budget = arena.budget();
        let most_cells = (FREE_CELLS + CELLS_PER_KEY * entries.len)
            .min((budget.limit() - budget.used()) / 64)
            .min(1 << 30);
        let mut cells = 1;
        for (range, &which) in self.ranges.iter_mut().zip(&fields) {
            let (mut least, mut greatest) = (i64::MAX, i64::MIN);
            for value in (0..entries.len).map(|number| field(number, which)) {
                (least, greatest) = (least.min(value), greatest.max(value));
                if greatest.abs_diff(least) >= (most_cells / cells) as u64 {
                    return None;
                }
            }
            *range = FieldRange { least, count: greatest.abs_diff(least) + 1 };
            cells *= range.count as usize;
        }
        if cells > self.capacity {
            let numbers = arena.allocate(cells.next_power_of_two(), size_of::<u32>()).ok()?;
            arena.release(self.numbers.cast(), self.capacity, size_of::<u32>());
            (self.numbers, self.capacity) = (numbers.cast(), cells.next_power_of_two());
        }
        // SAFETY: there is room for the cells, and every field is within its range.
        unsafe {
            self.numbers.write_bytes(0, cells);
            for number in 0..entries.len {
                let digit = |cell, (range, &which): (&FieldRange, _)| {
                    cell * range.count + field(number, which).abs_diff(range.least)
                };
                let cell = self.ranges.iter().zip(&fields).fold(0, digit);
                self.numbers.add(cell as usize).write(number as u32 + 1);
            }
        }
        Some(cells)
    }
}
