//! Room on the stack for what is worked out about the rows of a batch.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::BATCH_ROWS;
use crate::cpu::{CACHE_LINE, prefetch};

/// Room for something about each row of a batch.
#[repr(align(64))]
pub struct Scratch<T>([MaybeUninit<T>; BATCH_ROWS]);

impl<T> Scratch<T> {
    #[inline(always)]
    pub fn new() -> Scratch<T> {
        Scratch([const { MaybeUninit::uninit() }; BATCH_ROWS])
    }

    #[inline(always)]
    pub fn collect(&mut self, items: impl ExactSizeIterator<Item = T>) -> &mut [T] {
        let room = &mut self.0[..items.len()];
        for (room, item) in room.iter_mut().zip(items) {
            room.write(item);
        }
        // SAFETY: the iterators of the standard library give as many items as they say.
        unsafe { room.assume_init_mut() }
    }

    /// The items that were last collected, which must be `len`.
    #[inline(always)]
    pub unsafe fn first(&self, len: usize) -> &[T] {
        // SAFETY: passed on from the caller.
        unsafe { self.0[..len].assume_init_ref() }
    }
}

/// A range of numbers, a batch of them at a time.
pub struct Batches {
    left: Range<usize>,
    room: Scratch<u64>,
}

impl Batches {
    #[inline(always)]
    pub fn of(numbers: Range<usize>) -> Batches {
        Batches { left: numbers, room: Scratch::new() }
    }

    #[inline(always)]
    pub fn next(&mut self) -> Option<&[u64]> {
        let batch = self.left.start..self.left.end.min(self.left.start + BATCH_ROWS);
        self.left.start = batch.end;
        (!batch.is_empty()).then(|| &*self.room.collect(batch.map(|number| number as u64)))
    }
}

/// The rows of a batch that bring a new key, in order.
pub struct Fresh {
    rows: [MaybeUninit<u8>; BATCH_ROWS],
    len: usize,
}

impl Fresh {
    #[inline(always)]
    pub fn new() -> Fresh {
        Fresh { rows: [MaybeUninit::uninit(); BATCH_ROWS], len: 0 }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Takes no branch on `is_fresh`.
    #[inline(always)]
    pub fn push_if(&mut self, row: usize, is_fresh: bool) {
        self.rows[self.len].write(row as u8);
        self.len += usize::from(is_fresh);
    }

    #[inline(always)]
    pub fn rows(&self) -> &[u8] {
        // SAFETY: a row is written before it is counted.
        unsafe { self.rows[..self.len].assume_init_ref() }
    }
}

/// The memory of the next batch, which is fetched a part at each step of this one. Asked for at
/// once, it would fill the queue of cache misses, and the steps would wait.
pub struct Upcoming {
    next: *const u8,
    lines_left: usize,
    lines_per_step: usize,
}

impl Upcoming {
    const STEPS: usize = 4;

    #[inline(always)]
    pub fn none() -> Upcoming {
        Upcoming::of(std::ptr::null(), 0)
    }

    #[inline(always)]
    pub fn of(start: *const u8, bytes: usize) -> Upcoming {
        let lines = bytes.div_ceil(CACHE_LINE);
        Upcoming { next: start, lines_left: lines, lines_per_step: lines.div_ceil(Upcoming::STEPS) }
    }

    #[inline(always)]
    pub fn fetch_some(&mut self) {
        for _ in 0..self.lines_per_step.min(self.lines_left) {
            prefetch(self.next);
            (self.next, self.lines_left) =
                (self.next.wrapping_add(CACHE_LINE), self.lines_left - 1);
        }
    }
}

/// Some rows of a batch, which it gives in order.
#[derive(Clone, Copy, Default)]
pub struct RowSet([u64; BATCH_ROWS / 64]);

impl RowSet {
    #[inline(always)]
    pub fn of_bits(bits: u64) -> RowSet {
        RowSet(std::array::from_fn(|word| if word == 0 { bits } else { 0 }))
    }

    /// Finding the rows first, and visiting them then, takes no branch on each row.
    #[inline(always)]
    pub fn choose<T: Copy>(items: &[T], test: impl Fn(T) -> bool) -> RowSet {
        let mut rows = RowSet::default();
        for (bits, items) in rows.0.iter_mut().zip(items.chunks(64)) {
            for (row, &item) in items.iter().enumerate() {
                *bits |= u64::from(test(item)) << row;
            }
        }
        rows
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.0.iter().map(|bits| bits.count_ones() as usize).sum()
    }

    #[inline(always)]
    pub fn remove(&mut self, others: RowSet) {
        self.0.iter_mut().zip(others.0).for_each(|(bits, others)| *bits &= !others);
    }

    #[inline(always)]
    pub fn rows(self) -> Rows {
        Rows { bits: self.0[0], first: 0, set: self }
    }
}

pub struct Rows {
    /// What is left of the 64 rows from `first` on.
    bits: u64,
    first: usize,
    set: RowSet,
}

impl Iterator for Rows {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            self.first += 64;
            self.bits = *self.set.0.get(self.first / 64)?;
        }
        let row = self.first + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(row)
    }
}
