//! A dictmerger with too many keys for the caches.
//!
//! Its rows are set aside in partitions by hash, each with a *stamp* that counts the rows before
//! it. One partition has few enough keys to be merged in cache, which leaves a row for each key
//! with the stamp of its first merge. That is done at the end of the loop, and before whenever it
//! frees most of the memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use weld_data::Fault;

use super::batch::{BATCH_ROWS, Batch};
use super::bins::{Bins, PARTITIONS};
use super::dict::Admitted;
use super::entries::Entries;
use super::form::WORD;
use super::growth::Forecast;
use super::scratch::{Batches, Scratch};
use super::{Dict, Filling, Form, KeyedGrain};
use crate::cpu::prefetch;
use crate::memory::{Arena, Budget};
use crate::task::{CANCELLED, Run};

/// In bytes for each entry of a share: a table over this size gains from being partitioned,
const TABLE_FROM: usize = 512;
/// and rows of up to this size are not worth merging early.
const ROWS_FROM: usize = 4096;
/// What a key takes in the buckets, on average.
const INDEX_BYTES: usize = 12;

pub struct Partitions {
    form: &'static Form,
    grain: KeyedGrain,
    signal: *const AtomicU32,
    /// The part of the memory limit that this piece may count on.
    memory: usize,
    budget: Arc<Budget>,
    /// None until it is in use.
    pub bins: Option<Box<Bins>>,
    pub stamps: u64,
    rows: usize,
    /// The number of rows at which merging them is next considered.
    review_at: usize,
    expected_stamps: u64,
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
            budget: run.budget.clone(),
            bins: None,
            stamps: 0,
            rows: 0,
            review_at: 0,
            expected_stamps: 0,
        }
    }

    #[inline]
    pub fn is_in_use(&self) -> bool {
        self.bins.is_some()
    }

    fn row_bytes(&self) -> usize {
        WORD * (self.form.columns() + 1)
    }

    /// Whether a builder would do better here. A key that comes only once is better off in the
    /// buckets, where it misses the cache once and its entry is already in order.
    pub fn suit(&self, forecast: &Forecast) -> bool {
        let rows = 4 * forecast.keys + 2 * PARTITIONS * BATCH_ROWS;
        matches!(self.form.filling, Filling::Merged(_))
            && self.form.vectors.is_empty()
            && forecast.is_mostly_new
            && forecast.merges_left >= 2 * forecast.keys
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
        let bytes = rows.saturating_mul(self.row_bytes()).min(self.memory / 16);
        self.bins = Some(Box::new(Bins::new(self.form.columns() + 1, bytes, &self.budget)?));
        let floor = (ROWS_FROM * self.grain.share).min(self.memory / 8) / self.row_bytes();
        self.expected_stamps = self.stamps.saturating_add(rows as u64);
        self.review_at = floor.max(2 * entries.len());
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
        let (form, stamp) = (self.form, self.stamps);
        let bins = self.bins.as_mut().expect("it is in use");
        // SAFETY: passed on from the caller.
        unsafe {
            self.grain.cpu.run(
                #[inline(always)]
                move |_| bins.add(batch, batch.hashes(form, &mut Scratch::new()), stamp),
            )?;
        }
        self.stamps += batch.len as u64;
        self.rows += batch.len;
        if self.rows >= self.review_at { self.review() } else { Ok(()) }
    }

    /// Merges one partition to see what that saves, and all others if it is most of their rows.
    #[cold]
    fn review(&mut self) -> Result<(), Fault> {
        let mut merger = Merger::new(self.form, self.grain, &self.budget, self.signal);
        let rows_of = |batches: &[Batch]| batches.iter().map(|batch| batch.len).sum::<usize>();
        // Each key is added anew, which costs as much as several rows. But so does fresh memory.
        let is_large =
            self.rows * self.row_bytes() > (8 * ROWS_FROM * self.grain.share).min(self.memory / 4);
        // This near the end of the loop, it would not even halve the memory.
        let rows_to_come = self.expected_stamps.saturating_sub(self.stamps) as usize;
        if !is_large && (1..self.rows).contains(&rows_to_come) {
            self.review_at = self.rows * 3 / 2;
            return Ok(());
        }
        let percent_left = if is_large { 40 } else { 20 };
        let bins = self.bins.as_mut().expect("it is in use");
        // What was merged at an earlier review would look as if it had few repeats.
        let sample = (self.stamps / BATCH_ROWS as u64) as usize % PARTITIONS;
        for partition in (sample..PARTITIONS).chain(0..sample) {
            bins.close(partition)?;
            let batches = &mut bins.batches[partition];
            let before = rows_of(batches);
            let spare = merger.merge(batches, std::iter::repeat(0))?;
            let after = rows_of(batches);
            bins.reuse(spare);
            self.rows -= before - after;
            if partition == sample && 100 * after > percent_left * before {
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
        let (columns, mut room) = (table.entries.form.columns(), Admitted::new());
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
                    stamps.extend(fresh.iter().map(|&row| first + batch.word(columns, row.into())));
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
