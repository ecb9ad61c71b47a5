//! The index of integer keys in a narrow range: an array with a cell for each possible key.
//!
//! The fields of a key are the digits of its cell's number. A cell holds the value itself, so a
//! merge or a lookup touches no entry, and a bitmap tells which cells are in use. While a
//! dictionary is filled this way, the values in its entries are out of date.

use std::mem::MaybeUninit;
use std::ops::Range;

use weld_data::Fault;

use super::batch::{ABSENT, BATCH_ROWS, Batch};
use super::entries::Entries;
use super::form::{Form, MOST_DIGITS, WORD};
use super::scratch::{Batches, Fresh, RowSet, Scratch};
use super::strided::Strided;
use crate::cpu::{CACHE_BYTES, Cpu};
use crate::memory::Arena;
use crate::raw;

/// So that the numbers of cells multiply as 32-bit integers.
const MOST_CELLS: usize = u32::MAX as usize;

/// The least and the greatest value of each digit.
#[derive(Clone, Copy)]
pub struct Bounds([[u64; 2]; MOST_DIGITS]);

impl Bounds {
    /// Those of all keys in the entries and the batch, unless they span over `most_cells`.
    #[inline(always)]
    pub unsafe fn of(entries: &Entries, batch: Batch, most_cells: usize) -> Option<Bounds> {
        let (mut bounds, mut room) = (Bounds([[0; 2]; MOST_DIGITS]), most_cells.min(MOST_CELLS));
        let widen = |[least, most]: [u64; 2], value: u64| [least.min(value), most.max(value)];
        for (bound, &digit) in bounds.0.iter_mut().zip(&entries.form.digits) {
            let fits = |[least, most]: [u64; 2]| most.saturating_sub(least) < room as u64;
            // SAFETY: passed on from the caller.
            let words = unsafe { batch.column(digit.word) };
            *bound = words.iter().map(|&word| digit.of(word)).fold([u64::MAX, 0], widen);
            for number in 0..entries.len() as u64 {
                if !fits(*bound) {
                    break;
                }
                // SAFETY: it is the number of an entry.
                *bound = widen(*bound, digit.of(unsafe { entries.code(number, digit.word) }));
            }
            if !fits(*bound) {
                return None;
            }
            room /= (bound[1] - bound[0] + 1) as usize;
        }
        (!entries.form.digits.is_empty()).then_some(bounds)
    }

    /// Leaves room for keys to come: a little where a sample has missed the ends of a range, and
    /// as much again where the keys have left the `former` bounds, as rising keys keep doing.
    pub fn with_slack(mut self, former: Option<Bounds>) -> Bounds {
        for (digit, [least, most]) in self.0.iter_mut().enumerate() {
            let span = *most - *least;
            let [below, above] = match former.map(|former| former.0[digit]) {
                None => [span / 32; 2],
                Some([low, high]) => [
                    least.checked_sub(low).unwrap_or(span),
                    high.checked_sub(*most).unwrap_or(span),
                ],
            };
            (*least, *most) = (least.saturating_sub(below), most.saturating_add(above));
        }
        self
    }

    /// Their number, unless it is over `most`.
    pub fn cells(&self, most: usize) -> Option<usize> {
        let times = |cells: usize, [least, most]: &[u64; 2]| {
            cells.checked_mul(usize::try_from(most - least).ok()?.checked_add(1)?)
        };
        self.0.iter().try_fold(1, times).filter(|&cells| cells <= most.min(MOST_CELLS))
    }
}

/// Consecutive keys whose values generated code may merge into by itself.
#[repr(C)]
pub struct Window {
    pub least: u64,
    pub count: usize,
    pub cells: *mut u8,
}

impl Window {
    pub const NONE: Window = Window { least: 0, count: 0, cells: std::ptr::null_mut() };
}

#[derive(Clone, Copy)]
pub struct Dense {
    pub bounds: Bounds,
    pub cells: Strided,
    pub count: usize,
    pub in_use: *mut u64,
    /// The first and the last cell in use.
    ends: [u64; 2],
}

// SAFETY: threads share it only to read, or to combine into distinct cells.
unsafe impl Sync for Dense {}

impl Dense {
    /// Copies the first `size` bytes of each entry's value. The bounds must hold all keys.
    pub fn new(
        cpu: Cpu,
        arena: &mut Arena,
        bounds: Bounds,
        entries: &Entries,
        size: usize,
    ) -> Result<Dense, Fault> {
        let count = bounds.cells(MOST_CELLS).expect("the bounds are narrow");
        let cells = Strided { first: arena.allocate(1, count * size + WORD)?, size };
        let in_use = arena.allocate(count.div_ceil(64), size_of::<u64>())?.cast::<u64>();
        let mut dense = Dense { bounds, cells, count, in_use, ends: [ABSENT, 0] };
        // SAFETY: the room was just allocated, and each entry has a cell of its own.
        unsafe {
            in_use.write_bytes(0, count.div_ceil(64));
            let (values, blank) = (entries.values(), dense);
            blank.each_cell(cpu, entries, 0..entries.len(), |number, cell| {
                dense.occupy(cell);
                raw::copy(values.at(number), cells.at(cell), size);
            });
        }
        Ok(dense)
    }

    pub fn release(&self, arena: &mut Arena) {
        arena.release(self.cells.first, 1, self.count * self.cells.size + WORD);
        arena.release(self.in_use.cast(), self.count.div_ceil(64), size_of::<u64>());
    }

    /// Brings the values of these entries up to date. Nothing else may be using them.
    pub unsafe fn settle(&self, cpu: Cpu, entries: &Entries, numbers: Range<usize>) {
        let values = entries.values();
        // SAFETY: passed on from the caller.
        unsafe {
            self.each_cell(cpu, entries, numbers, |number, cell| {
                raw::copy(self.cells.at(cell), values.at(number), self.cells.size);
            });
        }
    }

    /// Visits these entries, which must exist, each with its cell.
    #[inline(always)]
    unsafe fn each_cell(
        &self,
        cpu: Cpu,
        entries: &Entries,
        numbers: Range<usize>,
        mut visit: impl FnMut(u64, u64),
    ) {
        let (mut words, mut cells) =
            (MaybeUninit::<[u64; MOST_DIGITS * BATCH_ROWS]>::uninit(), Scratch::new());
        let room = Batch { data: words.as_mut_ptr().cast(), stride: BATCH_ROWS, len: 0 };
        let mut batches = Batches::of(numbers);
        while let Some(numbers) = batches.next() {
            // SAFETY: passed on from the caller. A key has no more words than digits.
            let cells = cpu.run(
                #[inline(always)]
                |_| unsafe {
                    self.cells(entries.form, entries.gather_keys(numbers, room), &mut cells)
                },
            );
            self.cells.fetch(self.count, cells);
            numbers.iter().zip(&*cells).for_each(|(&number, &cell)| visit(number, cell));
        }
    }

    /// The cell of the key with these words, or [`ABSENT`] outside the bounds.
    #[inline(always)]
    pub fn cell(&self, form: &Form, word: impl Fn(usize) -> u64) -> u64 {
        let digits = form.digits.iter().zip(self.bounds.0);
        digits.fold(0, |cell, (digit, bound)| with_digit(cell, digit.of(word(digit.word)), bound))
    }

    /// As [`Dense::cell`] for each row.
    #[inline(always)]
    pub unsafe fn cells<'a>(
        &self,
        form: &Form,
        batch: Batch,
        room: &'a mut Scratch<u64>,
    ) -> &'a mut [u64] {
        let (digit, bound) = (form.digits[0], self.bounds.0[0]);
        // SAFETY: passed on from the caller.
        let words = |word: usize| unsafe { batch.column(word) }.iter();
        let cells =
            room.collect(words(digit.word).map(|&word| with_digit(0, digit.of(word), bound)));
        for (&digit, bound) in form.digits.iter().zip(self.bounds.0).skip(1) {
            for (cell, &word) in cells.iter_mut().zip(words(digit.word)) {
                *cell = with_digit(*cell, digit.of(word), bound);
            }
        }
        cells
    }

    /// The cell if it is in use, and else [`ABSENT`].
    #[inline(always)]
    pub fn find(&self, cell: u64) -> u64 {
        // All bits of `ABSENT` are set. A branch here would be taken at random.
        cell | (self.use_of(cell.min(self.count as u64 - 1)) ^ 1).wrapping_neg()
    }

    /// Replaces the cells that are not in use by [`ABSENT`].
    #[inline(always)]
    pub fn find_all(&self, keys: usize, cells: &mut [u64]) {
        let (dense, [first, last]) = (*self, self.ends);
        if self.has_no_gaps(keys) {
            let within =
                |cell: u64| if cell.wrapping_sub(first) > last - first { ABSENT } else { cell };
            cells.iter_mut().for_each(|cell| *cell = within(*cell));
        } else {
            cells.iter_mut().for_each(|cell| *cell = dense.find(*cell));
        }
    }

    /// Takes the cells into use, and makes the rows `fresh` that are the first in theirs. Does
    /// nothing, and tells so, if a key is outside the bounds.
    #[inline(always)]
    pub fn admit(&mut self, keys: usize, cells: &[u64], fresh: &mut Fresh) -> bool {
        let (mut least, mut most) = (ABSENT, 0);
        for &cell in cells {
            (least, most) = (least.min(cell), most.max(cell));
        }
        if most == ABSENT {
            return false;
        }
        self.cells.fetch(self.count, cells);
        if self.has_no_gaps(keys) && self.ends[0] <= least && most <= self.ends[1] {
            return true;
        }
        let mut dense = *self;
        for row in RowSet::choose(cells, |cell| !dense.is_in_use(cell)).rows() {
            fresh.push_if(row, !dense.is_in_use(cells[row]));
            dense.occupy(cells[row]);
        }
        self.ends = dense.ends;
        true
    }

    /// Gives the cells of fresh rows the value that nothing was merged into.
    pub fn clear_cells(&self, form: &Form, cells: &[u64], rows: &[u8]) {
        let (places, blank) =
            (self.cells, form.blank.as_ptr().cast::<u8>().wrapping_add(form.value_offset));
        for &row in rows {
            // SAFETY: they are cells, and no larger than a value.
            unsafe { raw::copy(blank, places.at(cells[usize::from(row)]), places.size) };
        }
    }

    /// The cells in use, if keys have one field and no key between them is missing.
    pub fn window(&self, form: &Form, keys: usize) -> Window {
        match form.digits[..] {
            [digit] if self.has_no_gaps(keys) && keys * self.cells.size <= CACHE_BYTES => Window {
                least: digit.of(self.bounds.0[0][0] + self.ends[0]),
                count: keys,
                cells: self.cells.at(self.ends[0]),
            },
            _ => Window::NONE,
        }
    }

    #[inline(always)]
    fn has_no_gaps(&self, keys: usize) -> bool {
        keys > 0 && self.ends[1] - self.ends[0] + 1 == keys as u64
    }

    #[inline(always)]
    fn is_in_use(&self, cell: u64) -> bool {
        self.use_of(cell) == 1
    }

    #[inline(always)]
    fn use_of(&self, cell: u64) -> u64 {
        // SAFETY: it is one of the cells.
        unsafe { self.in_use.add(cell as usize / 64).read() >> (cell % 64) & 1 }
    }

    #[inline(always)]
    fn occupy(&mut self, cell: u64) {
        // SAFETY: it is one of the cells.
        unsafe { *self.in_use.add(cell as usize / 64) |= 1 << (cell % 64) };
        self.ends = [self.ends[0].min(cell), self.ends[1].max(cell)];
    }
}

#[inline(always)]
fn with_digit(cell: u64, value: u64, [least, most]: [u64; 2]) -> u64 {
    let (digit, count) = (value.wrapping_sub(least), u64::from((most - least + 1) as u32));
    let longer = (u64::from(cell as u32) * count).wrapping_add(digit);
    if (digit < count) & (cell != ABSENT) { longer } else { ABSENT }
}
