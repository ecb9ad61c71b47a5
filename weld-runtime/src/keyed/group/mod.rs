//! Groupbuilders. A merge only logs its group's number and its value.

mod sort;

use weld_data::Fault;

use super::batch::{BATCH_ROWS, Batch};
use super::entries::Entries;
use super::scratch::Scratch;
use super::strided::Strided;
use super::{Dict, Form};
use crate::builders::Buffer;
use crate::memory::Arena;
use crate::raw::{self, Shared};
use crate::task::Run;

pub use sort::{Extent, Sorted};

/// The merges that a loop foretells are trusted up to this many times those so far.
const TRUSTED_GROWTH: usize = 64;

/// If it has values but no groups, those are sorted and the entries have their vectors.
pub struct Log {
    groups: Buffer,
    values: Buffer,
}

impl Dict {
    /// Tells the last entries, which these rows have added, their numbers.
    pub(super) unsafe fn number_groups(&mut self, numbers: &[u64], fresh: &[u8]) {
        let (places, first) = (self.places(), self.entries.len() - fresh.len());
        let groups = fresh.iter().map(|&row| numbers[usize::from(row)]).zip(first as u64..);
        // SAFETY: passed on from the caller.
        unsafe { places.scatter(size_of::<u32>(), groups) };
    }
}

impl Log {
    pub fn new(home: usize) -> Log {
        Log { groups: Buffer::new(home), values: Buffer::new(home) }
    }

    pub fn len(&self) -> usize {
        self.values.len
    }

    /// Whether most of the last rows went to the newest of the `groups`, as sorted keys do.
    pub fn is_clustered(&self, groups: usize) -> bool {
        let last = &self.groups()[self.len().saturating_sub(BATCH_ROWS)..];
        let is_recent = |group: &&u32| **group as usize >= groups - groups / 8;
        4 * last.iter().filter(is_recent).count() >= 3 * last.len()
    }

    pub fn clear(&mut self) {
        (self.groups.len, self.values.len) = (0, 0);
    }

    pub fn release(&mut self, arenas: &mut [Arena], size: usize) {
        self.groups.release(arenas, size_of::<u32>());
        self.values.release(arenas, size);
    }

    /// Makes these rows of the log, with their keys, those of `room`.
    pub unsafe fn gather(&self, entries: &Entries, rows: &[u64], room: Batch) -> Batch {
        let (form, mut groups) = (entries.form, Scratch::new());
        let groups = groups.collect(rows.iter().map(|&row| self.groups()[row as usize].into()));
        let values = Strided { first: self.values.data, size: form.merged_size };
        // SAFETY: passed on from the caller.
        unsafe {
            let batch = entries.gather_keys(groups, room);
            batch.load_parts(form, values, rows);
            batch
        }
    }

    fn groups<'a>(&self) -> &'a [u32] {
        // SAFETY: the buffer holds such numbers.
        unsafe { self.groups.contents().as_slice() }
    }

    /// Adds `count` rows for the caller to fill, and gives their groups and their values.
    fn extend(
        &mut self,
        arenas: &mut [Arena],
        count: usize,
        size: usize,
    ) -> Result<[Strided; 2], Fault> {
        let mut extend = |buffer: &mut Buffer, size| {
            buffer.extend(arenas, count, size).map(|first| Strided { first, size })
        };
        Ok([extend(&mut self.groups, size_of::<u32>())?, extend(&mut self.values, size)?])
    }

    /// Logs a batch, given where each row's group has its number.
    pub unsafe fn append(
        &mut self,
        arenas: &mut [Arena],
        form: &Form,
        batch: Batch,
        (places, numbers): (Strided, &[u64]),
        expected_merges: usize,
    ) -> Result<(), Fault> {
        let (len, size) = (self.groups.len, form.merged_size);
        if len + batch.len > self.groups.capacity {
            let spare = arenas[self.groups.home].budget().limit() / (64 * size);
            let more = expected_merges.min(TRUSTED_GROWTH * len).min(spare).saturating_sub(len);
            self.groups.reserve(arenas, more, size_of::<u32>())?;
            self.values.reserve(arenas, more, size)?;
        }
        let [groups, values] = self.extend(arenas, batch.len, size)?;
        // SAFETY: passed on from the caller, and the room was just made.
        unsafe {
            let found = numbers.iter().map(|&number| places.read::<u32>(number).into());
            groups.scatter(size_of::<u32>(), (0..).zip(found));
            batch.store_parts(form, values, 0..);
        }
        Ok(())
    }

    /// Adds the rows of `later`, whose groups have the numbers `renumbered` here.
    pub fn absorb(
        &mut self,
        later: &Log,
        renumbered: &[u32],
        size: usize,
        arenas: &mut [Arena],
        run: &Run<'_>,
    ) -> Result<(), Fault> {
        let [groups, values] = self.extend(arenas, later.groups.len, size)?;
        let (old_groups, old_values) = (later.groups(), Shared::new(later.values.data));
        run.crew.share_range(old_groups.len(), 8 * run.settings.grain.keyed.share, &|rows| {
            let (first, count) = (rows.start, rows.len());
            let new = old_groups[rows].iter().map(|&group| renumbered[group as usize].into());
            // SAFETY: each thread fills its own part of the room just made.
            unsafe {
                groups.scatter(size_of::<u32>(), (first as u64..).zip(new));
                raw::copy(old_values.at(first * size), values.at(first as u64), count * size);
            }
        });
        Ok(())
    }
}
