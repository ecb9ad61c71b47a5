//! A dictmerger with too many keys for the caches.
//!
//! Its rows are set aside in partitions by hash, each with a *stamp* that counts the rows before
//! it. One partition has few enough keys to be merged in cache, which leaves a row for each key
//! with the stamp of its first merge. That is done at the end of the loop, and before whenever it
//! frees most of the memory.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use weld_data::Fault;

use super::batch::{BATCH_ROWS, Batch, Batches, Scratch};
use super::cpu::prefetch;
use super::entries::Entries;
use super::form::WORD;
use super::growth::Forecast;
use super::{Dict, Filling, Form, KeyedGrain};
use crate::memory::{Arena, Budget};
use crate::task::{CANCELLED, Run};

/// Few enough that the line being filled of each column of each stays in the first cache.
pub const PARTITIONS: usize = 128;
/// In bytes for each entry of a share: a table over this size gains from being partitioned,
const TABLE_FROM: usize = 512;
/// and rows of up to this size are not worth merging early.
const ROWS_FROM: usize = 4096;
/// What a key takes in the buckets, on average.
const INDEX_BYTES: usize = 12;
const LARGEST_SLAB: usize = 8 << 20;

pub struct Partitions {
    form: &'static Form,
    grain: KeyedGrain,
    signal: *const AtomicU32,
    /// The part of the memory limit that this piece may count on.
    memory: usize,
    arena: Arena,
    /// The batches of each partition, whose last column is the stamps. Empty until it is in use.
    pub batches: Vec<Vec<Batch>>,
    /// For each partition, the first free word of its last batch's first column, and the end.
    cursors: Vec<[*mut u64; 2]>,
    free: Vec<*mut u64>,
    slab_bytes: usize,
    pub stamps: u64,
    rows: usize,
    /// The number of rows at which merging them is next considered.
    review_at: usize,
}

// SAFETY: it owns the memory that it points to, but for the signal, which is atomic.
unsafe impl Send for Partitions {}

impl Partitions {
    pub fn new(form: &'static Form, run: &Run<'_>) -> Partitions {
        Partitions {
            form,
            grain: run.settings.grain.keyed,
            signal: run.signal,
            memory: run.budget.limit() / run.crew.threads(),
            arena: Arena::new(run.budget),
            batches: Vec::new(),
            cursors: Vec::new(),
            free: Vec::new(),
            slab_bytes: 0,
            stamps: 0,
            rows: 0,
            review_at: 0,
        }
    }

    #[inline]
    pub fn is_in_use(&self) -> bool {
        !self.batches.is_empty()
    }

    fn row_bytes(&self) -> usize {
        WORD * (self.form.columns() + 1)
    }

    /// Whether a builder with `keys` so far would do better here.
    pub fn suit(&self, keys: usize, forecast: &Forecast) -> bool {
        let rows = 4 * forecast.keys + 4 * PARTITIONS * BATCH_ROWS;
        matches!(self.form.filling, Filling::Merged(_))
            && self.form.vectors.is_empty()
            && forecast.is_mostly_new
            && forecast.merges_left >= 2 * keys
            && forecast.keys * (self.form.size + INDEX_BYTES) >= TABLE_FROM * self.grain.share
            && rows.saturating_mul(2 * self.row_bytes()) <= self.memory
    }

    /// Moves the entries of a dictmerger here, ahead of about `more` rows.
    pub fn take_over(
        &mut self,
        dict: &mut Dict,
        arenas: &mut [Arena],
        more: usize,
    ) -> Result<(), Fault> {
        self.start(&dict.entries, more)?;
        dict.drop_index(arenas);
        dict.entries.rows.release(arenas, self.form.size);
        Ok(())
    }

    /// Starts with copies of entries, whose values must be up to date.
    pub fn start(&mut self, entries: &Entries, more: usize) -> Result<(), Fault> {
        let rows = entries.len().saturating_add(more);
        let bytes = rows.saturating_mul(self.row_bytes()).min(self.memory / 16).min(LARGEST_SLAB);
        self.slab_bytes = bytes.next_power_of_two();
        let floor = (ROWS_FROM * self.grain.share).min(self.memory / 8) / self.row_bytes();
        self.review_at = floor.max(2 * entries.len());
        self.batches = vec![Vec::new(); PARTITIONS];
        self.cursors = vec![[ptr::null_mut(); 2]; PARTITIONS];
        let mut room = Vec::new();
        let room = Batch::within(&mut room, self.form.columns(), entries.len());
        let mut batches = Batches::of(0..entries.len());
        while let Some(numbers) = batches.next() {
            // SAFETY: the entries are of this form, and the room holds a batch of them.
            unsafe { self.add(entries.gather(numbers, room))? };
        }
        Ok(())
    }

    pub unsafe fn add(&mut self, batch: Batch) -> Result<(), Fault> {
        // SAFETY: passed on from the caller.
        self.grain.cpu.run(
            #[inline(always)]
            |_| unsafe { self.scatter(batch) },
        )?;
        self.stamps += batch.len as u64;
        self.rows += batch.len;
        if self.rows >= self.review_at { self.review() } else { Ok(()) }
    }

    #[inline(always)]
    unsafe fn scatter(&mut self, batch: Batch) -> Result<(), Fault> {
        let (mut hashes, mut places, form) = (Scratch::new(), Scratch::new(), self.form);
        // SAFETY: passed on from the caller. A cursor before its end is a free row of a batch.
        unsafe {
            let hashes = batch.hashes(form, &mut hashes);
            let places = places.collect(hashes.iter().map(|_| ptr::null_mut::<u64>()));
            let cursors = self.cursors.as_mut_ptr();
            for (place, &hash) in places.iter_mut().zip(hashes) {
                // The buckets use the highest bits and the lower half.
                let partition = (hash >> 32) as usize % PARTITIONS;
                let [cursor, end] = &mut *cursors.add(partition);
                if cursor == end {
                    *cursor = self.add_batch(partition)?;
                    *end = cursor.add(BATCH_ROWS);
                }
                (*place, *cursor) = (*cursor, cursor.add(1));
            }
            let put = |place: *mut u64, column: usize, word: u64| {
                let place = place.add(column * BATCH_ROWS);
                place.write(word);
                prefetch(place.wrapping_add(16));
            };
            let columns = form.columns();
            for column in 0..columns {
                let words = places.iter().zip(batch.column(column));
                words.for_each(|(&place, &word)| put(place, column, word));
            }
            let stamps = places.iter().zip(self.stamps..);
            stamps.for_each(|(&place, stamp)| put(place, columns, stamp));
        }
        Ok(())
    }

    #[cold]
    fn add_batch(&mut self, partition: usize) -> Result<*mut u64, Fault> {
        if self.free.is_empty() {
            let bytes = BATCH_ROWS * self.row_bytes();
            let slab = self.arena.allocate(1, self.slab_bytes.max(bytes))?;
            let starts = (0..(self.slab_bytes / bytes).max(1)).rev();
            self.free.extend(starts.map(|number| slab.wrapping_add(number * bytes).cast::<u64>()));
        }
        let data = self.free.pop().expect("a slab holds a batch");
        self.batches[partition].push(Batch { data, stride: BATCH_ROWS, len: BATCH_ROWS });
        Ok(data)
    }

    /// Gives the last batch of each partition its true length.
    pub fn close(&mut self) {
        for (batches, cursor) in self.batches.iter_mut().zip(&mut self.cursors) {
            let [next, end] = std::mem::replace(cursor, [ptr::null_mut(); 2]);
            if let Some(last) = batches.last_mut() {
                last.len -= (end.addr() - next.addr()) / WORD;
            }
        }
    }

    /// Merges one partition to see what that saves, and all others if it is most of their rows.
    #[cold]
    fn review(&mut self) -> Result<(), Fault> {
        self.close();
        let mut merger = Merger::new(self.form, self.grain, self.arena.budget(), self.signal);
        let rows_of = |batches: &[Batch]| batches.iter().map(|batch| batch.len).sum::<usize>();
        let is_large =
            self.rows * self.row_bytes() > (8 * ROWS_FROM * self.grain.share).min(self.memory / 4);
        let shrinking = if is_large { 2 } else { 5 };
        // What was merged at an earlier review would look as if it had few repeats.
        let sample = (self.stamps / BATCH_ROWS as u64) as usize % PARTITIONS;
        for partition in (sample..PARTITIONS).chain(0..sample) {
            let batches = &mut self.batches[partition];
            let before = rows_of(batches);
            let spare = merger.merge(batches, std::iter::repeat(0))?;
            self.free.extend(spare.iter().map(|batch| batch.data));
            self.rows -= before - rows_of(batches);
            if partition == sample && shrinking * rows_of(batches) > before {
                self.review_at = self.rows * 3 / 2;
                return Ok(());
            }
        }
        self.review_at = self.review_at.max(3 * self.rows);
        Ok(())
    }
}

/// A table for one partition after another.
pub struct Merger {
    table: Dict,
    arena: [Arena; 1],
    signal: *const AtomicU32,
    /// The stamp of each entry.
    pub stamps: Vec<u64>,
}

impl Merger {
    pub fn new(
        form: &'static Form,
        grain: KeyedGrain,
        budget: &Arc<Budget>,
        signal: *const AtomicU32,
    ) -> Merger {
        let (table, arena) = (Dict::new(form, grain.cpu, 0), [Arena::new(budget)]);
        Merger { table, arena, signal, stamps: Vec::new() }
    }

    /// Leaves one row for each key in `batches`, and gives the batches that are no longer needed.
    /// The stamps of each batch are raised by its item of `first_stamps`.
    pub fn merge(
        &mut self,
        batches: &mut Vec<Batch>,
        first_stamps: impl Iterator<Item = u64>,
    ) -> Result<Vec<Batch>, Fault> {
        // SAFETY: the run's signal outlives its loops.
        if unsafe { &*self.signal }.load(Relaxed) & CANCELLED != 0 {
            return Err(Fault::Cancelled);
        }
        let Merger { table, arena, stamps, .. } = self;
        let (columns, mut room) = (table.entries.form.columns(), Scratch::new());
        table.clear(arena);
        table.growth.expected_merges = batches.len() * BATCH_ROWS;
        stamps.clear();
        // SAFETY: the batches have the table's form and a column of stamps, and room for as many
        // rows as they brought keys.
        unsafe {
            for (number, (&batch, first)) in batches.iter().zip(first_stamps).enumerate() {
                if let Some(next) = batches.get(number + 1) {
                    for line in 0..(columns + 1) * BATCH_ROWS / 8 {
                        prefetch(next.data.add(8 * line));
                    }
                }
                if let Some((_, fresh)) = table.merge_coded(arena, batch, &mut room)? {
                    stamps.extend(fresh.rows().map(|row| first + batch.word(columns, row)));
                }
            }
            table.settle(None);
            let mut entries = Batches::of(0..stamps.len());
            for (batch, stamps) in batches.iter_mut().zip(stamps.chunks(BATCH_ROWS)) {
                *batch = table.entries.gather(entries.next().unwrap_or_default(), *batch);
                batch.fill(columns, stamps.iter().copied());
            }
        }
        Ok(batches.split_off(stamps.len().div_ceil(BATCH_ROWS)))
    }
}
