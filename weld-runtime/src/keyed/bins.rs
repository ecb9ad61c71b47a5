//! Sorting rows into partitions by hash.
//!
//! Storing each row straight to its partition would keep too many cache lines open. So rows wait in
//! a small *tray* for each partition, one after another, and move to its columns in whole lines.

use std::arch::x86_64::_mm_sfence;
use std::ptr;
use std::sync::Arc;

use weld_data::Fault;

use super::batch::{BATCH_ROWS, Batch};
use super::form::{Form, WORD};
use super::merger::Merger;
use super::pages::Pages;
use super::scratch::Scratch;
use super::texts::{Texts, long_rows};
use crate::cpu::Cpu;
use crate::memory::{Arena, Budget};

/// Each must fit a core's own caches once it is merged.
pub const PARTITIONS: usize = 256;
const TRAY_ROWS: usize = 32;

/// A row here is `| the key's code | each part of what is merged | the stamp |`.
pub struct Bins {
    /// The batches of each partition, a page each.
    pub batches: Vec<Vec<Batch>>,
    /// The size of all rows and their texts.
    pub bytes: usize,
    form: &'static Form,
    cpu: Cpu,
    columns: usize,
    texts: Vec<Texts>,
    pages: Pages,
    trays: *mut u64,
    _tray_memory: Arena,
    waiting: [u8; PARTITIONS],
    /// Where each tray goes next, and the rows that are left there. Until its partition is closed,
    /// the last batch counts those too.
    ends: [(*mut u64, usize); PARTITIONS],
}

impl Bins {
    /// For about `bytes` of the rows of a builder.
    pub fn new(
        form: &'static Form,
        cpu: Cpu,
        bytes: usize,
        budget: &Arc<Budget>,
    ) -> Result<Bins, Fault> {
        let (columns, mut arena) = (Bins::row_bytes(form) / WORD, Arena::new(budget));
        let words = PARTITIONS * tray_words(columns);
        let trays = arena.allocate(words, WORD)?.cast::<u64>();
        // SAFETY: the room was just allocated. A tray is read whole even if it is not full.
        unsafe { trays.write_bytes(0, words) };
        Ok(Bins {
            batches: vec![Vec::new(); PARTITIONS],
            bytes: 0,
            form,
            cpu,
            columns,
            texts: vec![Texts::default(); PARTITIONS],
            pages: Pages::new(BATCH_ROWS * Bins::row_bytes(form), bytes, budget),
            trays,
            _tray_memory: arena,
            waiting: [0; PARTITIONS],
            ends: [(ptr::null_mut(), 0); PARTITIONS],
        })
    }

    pub fn row_bytes(form: &Form) -> usize {
        WORD * (form.key_words + form.parts.len() + 1)
    }

    pub fn rows_of(&self, partition: usize) -> usize {
        let batched: usize = self.batches[partition].iter().map(|batch| batch.len).sum();
        batched - self.ends[partition].1 + usize::from(self.waiting[partition])
    }

    pub fn bytes_of(&self, partition: usize) -> usize {
        self.rows_of(partition) * self.columns * WORD + self.texts[partition].bytes
    }

    /// Adds rows whose texts are not too long, and gives them stamps from `stamp` on. Their codes
    /// are overwritten.
    #[inline(always)]
    pub unsafe fn add(&mut self, cpu: Cpu, batch: Batch, stamp: u64) -> Result<(), Fault> {
        let (form, mut room) = (self.form, Scratch::new());
        let coded = Batch { data: batch.start(form.first_code()), ..batch };
        self.bytes += batch.len * self.columns * WORD;
        // SAFETY: passed on from the caller.
        unsafe {
            let hashes = batch.hashes(form, &mut room);
            for &vector in &form.vectors {
                for row in long_rows(coded, vector.word).rows() {
                    let text = batch.vector(vector, row).bytes(vector.element);
                    let texts = &mut self.texts[partition_of(hashes[row])];
                    *coded.start(vector.word + 1).add(row) =
                        texts.add(cpu, text, &mut self.pages)?;
                    self.bytes += text.len();
                }
            }
            // With a constant, the loop over columns is unrolled.
            match self.columns {
                3 => self.add_columns(cpu, 3, coded, hashes, stamp),
                4 => self.add_columns(cpu, 4, coded, hashes, stamp),
                5 => self.add_columns(cpu, 5, coded, hashes, stamp),
                columns => self.add_columns(cpu, columns, coded, hashes, stamp),
            }
        }
    }

    #[inline(always)]
    unsafe fn add_columns(
        &mut self,
        cpu: Cpu,
        columns: usize,
        batch: Batch,
        hashes: &[u64],
        stamp: u64,
    ) -> Result<(), Fault> {
        let trays = self.trays;
        for (row, &hash) in hashes.iter().enumerate() {
            let partition = partition_of(hash);
            let waiting = usize::from(self.waiting[partition]);
            // SAFETY: the batch has the other columns, and a tray is emptied when it is full.
            unsafe {
                let place = trays.add(partition * tray_words(columns) + waiting * columns);
                for column in 0..columns - 1 {
                    place.add(column).write_volatile(batch.word(column, row));
                }
                place.add(columns - 1).write(stamp + row as u64);
            }
            self.waiting[partition] = waiting as u8 + 1;
            if waiting + 1 == TRAY_ROWS {
                self.empty_tray(cpu, columns, partition)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn empty_tray(&mut self, cpu: Cpu, columns: usize, partition: usize) -> Result<(), Fault> {
        if self.ends[partition].1 == 0 {
            self.start_batch(partition)?;
        }
        let (tray, (end, room)) =
            (self.trays.wrapping_add(partition * tray_words(columns)), self.ends[partition]);
        for first in (0..TRAY_ROWS).step_by(8) {
            for column in 0..columns {
                // SAFETY: the open batch has room for a whole tray, at the start of a cache line.
                unsafe {
                    let words =
                        std::array::from_fn(|row| *tray.add((first + row) * columns + column));
                    let to = end.add(column * BATCH_ROWS + first);
                    if self.pages.are_many() {
                        cpu.stream_line(words, to)
                    } else {
                        to.cast::<[u64; 8]>().write(words)
                    }
                }
            }
        }
        let rows = usize::from(std::mem::take(&mut self.waiting[partition]));
        self.ends[partition] = (end.wrapping_add(rows), room - rows);
        Ok(())
    }

    #[inline(never)]
    fn start_batch(&mut self, partition: usize) -> Result<(), Fault> {
        let data = self.pages.take()?.cast();
        self.batches[partition].push(Batch { data, stride: BATCH_ROWS, len: BATCH_ROWS });
        self.ends[partition] = (data, BATCH_ROWS);
        Ok(())
    }

    /// Puts all rows of a partition in its batches, where they can then be read.
    pub fn close(&mut self, partition: usize) -> Result<(), Fault> {
        if self.waiting[partition] > 0 {
            self.empty_tray(self.cpu, self.columns, partition)?;
        }
        if let Some(last) = self.batches[partition].last_mut() {
            last.len -= std::mem::take(&mut self.ends[partition].1);
        }
        // SAFETY: every x86-64 has it. It orders the stores that bypassed the caches.
        unsafe { _mm_sfence() };
        Ok(())
    }

    /// Leaves one row for each key of a dictmerger's partition, and frees the pages of the others.
    pub fn merge(&mut self, partition: usize, merger: &mut Merger<'_>) -> Result<(), Fault> {
        self.close(partition)?;
        self.bytes -= self.bytes_of(partition);
        let batches = &mut self.batches[partition];
        // SAFETY: they are all the rows of the partition.
        unsafe {
            let spare = merger.merge(batches, std::iter::repeat(0), None)?;
            self.pages.reuse(spare.iter().map(|batch| batch.data.cast()));
            self.texts[partition].retain(self.cpu, self.form, batches, &mut self.pages)?;
        }
        self.bytes += self.bytes_of(partition);
        Ok(())
    }
}

/// The buckets use the highest bits and the lower half.
#[inline(always)]
fn partition_of(hash: u64) -> usize {
    (hash >> 32) as usize % PARTITIONS
}

/// An odd number of cache lines, so that the trays spread over all sets of the cache.
#[inline(always)]
fn tray_words(columns: usize) -> usize {
    columns * TRAY_ROWS + 8
}
