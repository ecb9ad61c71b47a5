//! Groupbuilders. A merge only logs its group's number and its value; finishing sorts the log by
//! counting, which keeps each group in merge order and puts all groups in one buffer.

use std::slice;

use weld_data::Fault;

use super::batch::Batch;
use super::entries::Entries;
use super::strided::Strided;
use super::{Dict, Form};
use crate::builders::Buffer;
use crate::cpu::{CACHE_BYTES, prefetch};
use crate::memory::Arena;
use crate::raw::{self, RawVec, Shared};
use crate::task::Run;

/// How many rows of the log ahead a group's end is fetched.
const AHEAD: usize = 24;
/// The merges that a loop foretells are trusted up to this many times those so far.
const TRUSTED_GROWTH: usize = 64;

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

    /// Fills the vector of each entry.
    pub fn finish(
        &mut self,
        entries: &Entries,
        arenas: &mut [Arena],
        run: &Run<'_>,
    ) -> Result<(), Fault> {
        let (groups, size, count) = (self.groups(), entries.form.merged_size, entries.len());
        let arena = &mut arenas[self.groups.home];
        let sorted = Strided { first: arena.allocate(groups.len(), size)?, size };
        // Each share of the log has a tally of all groups, so together they are no longer than it.
        let least_rows = count.max(4 * run.settings.grain.keyed.share);
        let shares = (groups.len() / least_rows).clamp(1, run.crew.threads());
        let stride = if shares > 1 { count + 16 } else { count };
        let tallies = Shared::new(arena.allocate(shares * stride, size_of::<u64>())?);
        let tally = |share: usize| tallies.at(share * stride * size_of::<u64>()).cast::<u64>();
        let rows =
            |share: usize| share * groups.len() / shares..(share + 1) * groups.len() / shares;
        let values = Strided { first: self.values.data, size };
        // SAFETY: each share has its own tally, which first counts its rows of each group, and
        // then tells where they go. Those places are disjoint, and add up to the log's length.
        unsafe {
            run.crew.share(shares, &|share| {
                tally(share).write_bytes(0, count);
                let tally = slice::from_raw_parts_mut(tally(share), count);
                count_groups(&groups[rows(share)], tally);
            });
            let mut free = 0;
            for group in 0..count {
                let first = free;
                (0..shares).for_each(|share| free += tally(share).add(group).replace(free));
                let vector = RawVec { data: sorted.at(first), len: (free - first) as usize };
                vector.write(entries.values().at(group as u64));
            }
            run.crew.share(shares, &|share| {
                let ends = slice::from_raw_parts_mut(tally(share), count);
                let values = values.field(rows(share).start * size);
                distribute(&groups[rows(share)], values, ends, sorted);
            });
        }
        arena.release(tallies.at(0), shares * stride, size_of::<u64>());
        self.groups.release(arenas, size_of::<u32>());
        self.values.release(arenas, size);
        Ok(())
    }
}

fn count_groups(groups: &[u32], tally: &mut [u64]) {
    let is_large = size_of_val(tally) > CACHE_BYTES;
    for (row, &group) in groups.iter().enumerate() {
        if is_large && let Some(&later) = groups.get(row + 2 * AHEAD) {
            prefetch(tally.as_ptr().wrapping_add(later as usize));
        }
        tally[group as usize] += 1;
    }
}

/// Moves each value to the end of its group, where `sorted` must have room.
unsafe fn distribute(groups: &[u32], values: Strided, ends: &mut [u64], sorted: Strided) {
    for (row, &group) in groups.iter().enumerate() {
        if let Some(&later) = groups.get(row + 2 * AHEAD) {
            prefetch(ends.as_ptr().wrapping_add(later as usize));
            prefetch(sorted.at(ends[groups[row + AHEAD] as usize] + 1));
        }
        let end = &mut ends[group as usize];
        // SAFETY: passed on from the caller.
        unsafe { raw::copy(values.at(row as u64), sorted.at(*end), values.size) };
        *end += 1;
    }
}
