//! Sorting rows into partitions by hash.
//!
//! Storing each row straight to its partition would keep too many cache lines open. So rows wait in
//! a small *tray* for each partition, and move to its batches in whole lines.

use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};
use std::sync::Arc;

use weld_data::Fault;

use super::batch::{BATCH_ROWS, Batch};
use super::form::WORD;
use crate::memory::{Arena, Budget};

/// Each must fit a core's own caches once it is merged.
pub const PARTITIONS: usize = 256;
const TRAY_ROWS: usize = 32;
/// A block of its own, which an arena aligns to a cache line.
const SMALLEST_SLAB: usize = 32 << 10;
const LARGEST_SLAB: usize = 8 << 20;

pub struct Bins {
    /// The batches of each partition. Their last column is the stamps.
    pub batches: Vec<Vec<Batch>>,
    columns: usize,
    arena: Arena,
    trays: *mut u64,
    waiting: [u8; PARTITIONS],
    free: Vec<*mut u64>,
    slab_bytes: usize,
}

impl Bins {
    /// For rows with this many `columns`, the stamps included, and about `bytes` of them.
    pub fn new(columns: usize, bytes: usize, budget: &Arc<Budget>) -> Result<Bins, Fault> {
        let mut arena = Arena::new(budget);
        let trays = arena.allocate(PARTITIONS * tray_words(columns), WORD)?.cast();
        let slab_bytes = bytes.clamp(SMALLEST_SLAB, LARGEST_SLAB).next_power_of_two();
        let (batches, waiting) = (vec![Vec::new(); PARTITIONS], [0; PARTITIONS]);
        Ok(Bins { batches, columns, arena, trays, waiting, free: Vec::new(), slab_bytes })
    }

    /// Adds rows with these hashes, and gives them stamps from `stamp` on.
    #[inline(always)]
    pub unsafe fn add(&mut self, batch: Batch, hashes: &[u64], stamp: u64) -> Result<(), Fault> {
        // SAFETY: passed on from the caller. With a constant, the loop over columns is unrolled.
        unsafe {
            match self.columns {
                3 => self.add_columns(3, batch, hashes, stamp),
                4 => self.add_columns(4, batch, hashes, stamp),
                columns => self.add_columns(columns, batch, hashes, stamp),
            }
        }
    }

    #[inline(always)]
    unsafe fn add_columns(
        &mut self,
        columns: usize,
        batch: Batch,
        hashes: &[u64],
        stamp: u64,
    ) -> Result<(), Fault> {
        let trays = self.trays;
        for (row, &hash) in hashes.iter().enumerate() {
            // The buckets use the highest bits and the lower half.
            let partition = (hash >> 32) as usize % PARTITIONS;
            let waiting = usize::from(self.waiting[partition]);
            // SAFETY: the batch has the other columns, and a tray is emptied when it is full.
            unsafe {
                let place = trays.add(partition * tray_words(columns) + waiting);
                for column in 0..columns - 1 {
                    place.add(column * TRAY_ROWS).write_volatile(batch.word(column, row));
                }
                place.add((columns - 1) * TRAY_ROWS).write(stamp + row as u64);
            }
            self.waiting[partition] = waiting as u8 + 1;
            if waiting + 1 == TRAY_ROWS {
                self.empty_tray(partition)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn empty_tray(&mut self, partition: usize) -> Result<(), Fault> {
        let is_open = |last: &Batch| last.len < BATCH_ROWS && last.len.is_multiple_of(TRAY_ROWS);
        if !self.batches[partition].last().is_some_and(is_open) {
            let data = self.new_batch()?;
            self.batches[partition].push(Batch { data, stride: BATCH_ROWS, len: 0 });
        }
        let batch = self.batches[partition].last_mut().expect("there is an open batch");
        let is_streamed = self.slab_bytes == LARGEST_SLAB;
        for column in 0..self.columns {
            // SAFETY: the open batch has room for a whole tray, at the start of a cache line.
            unsafe {
                let from =
                    self.trays.add(partition * tray_words(self.columns) + column * TRAY_ROWS);
                let to = batch.start(column).add(batch.len);
                if is_streamed {
                    for pair in 0..TRAY_ROWS / 2 {
                        _mm_stream_si128(
                            to.add(2 * pair).cast(),
                            _mm_loadu_si128(from.add(2 * pair).cast()),
                        );
                    }
                } else {
                    to.copy_from_nonoverlapping(from, TRAY_ROWS);
                }
            }
        }
        batch.len += usize::from(std::mem::take(&mut self.waiting[partition]));
        Ok(())
    }

    fn new_batch(&mut self) -> Result<*mut u64, Fault> {
        if self.free.is_empty() {
            let bytes = BATCH_ROWS * self.columns * WORD;
            let slab = self.arena.allocate(1, self.slab_bytes.max(bytes))?;
            let starts = (0..(self.slab_bytes / bytes).max(1)).rev();
            self.free.extend(starts.map(|number| slab.wrapping_add(number * bytes).cast::<u64>()));
        }
        Ok(self.free.pop().expect("a slab holds a batch"))
    }

    /// Puts all rows of a partition in its batches, where they can then be read.
    pub fn close(&mut self, partition: usize) -> Result<(), Fault> {
        if self.waiting[partition] > 0 {
            self.empty_tray(partition)?;
        }
        // SAFETY: every x86-64 has it. It orders the stores that bypassed the caches.
        unsafe { _mm_sfence() };
        Ok(())
    }

    pub fn reuse(&mut self, batches: Vec<Batch>) {
        self.free.extend(batches.iter().map(|batch| batch.data));
    }
}

/// An odd number of cache lines, so that the trays spread over all sets of the cache.
#[inline(always)]
fn tray_words(columns: usize) -> usize {
    columns * TRAY_ROWS + 8
}
