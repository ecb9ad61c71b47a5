//! Sorting a log by counting, which keeps each group in merge order and puts all in one buffer.
//!
//! Partitions are sorted one by one, and leave their builder sorted. It is *reopened* if more comes.

use std::ops::Range;
use std::slice;

use weld_data::Fault;

use super::Log;
use crate::cpu::{CACHE_BYTES, prefetch};
use crate::keyed::Dict;
use crate::keyed::entries::Entries;
use crate::keyed::strided::Strided;
use crate::memory::Arena;
use crate::raw::{self, RawVec, Shared};
use crate::task::Run;

/// How many rows of the log ahead a group's end is fetched.
const AHEAD: usize = 24;

/// The buffer of all groups, and the row in it where those of one log start.
#[derive(Clone, Copy)]
pub struct Sorted {
    pub values: Strided,
    pub first_row: u64,
}

impl Sorted {
    pub fn vector(self, rows: Range<u64>) -> RawVec {
        RawVec { data: self.values.at(rows.start), len: (rows.end - rows.start) as usize }
    }
}

/// The rows of a group in [`Sorted`], as one word.
pub struct Extent;

impl Extent {
    pub const MOST_ROWS: usize = u32::MAX as usize;

    pub fn to_word(rows: Range<u64>) -> u64 {
        rows.start << 32 | rows.end
    }

    pub fn from_word(word: u64) -> Range<u64> {
        word >> 32..word & Extent::MOST_ROWS as u64
    }
}

impl Dict {
    /// Turns any sorted groups back into a log.
    #[inline(always)]
    pub(in crate::keyed) fn reopen_groups(&mut self, arenas: &mut [Arena]) -> Result<(), Fault> {
        if self.log.is_sorted() { self.log.reopen(&self.entries, arenas) } else { Ok(()) }
    }
}

impl Log {
    #[inline(always)]
    fn is_sorted(&self) -> bool {
        self.groups.len < self.values.len
    }

    /// Gives an empty log `count` values, for the caller to sort there.
    pub fn start_sorted(
        &mut self,
        arenas: &mut [Arena],
        count: usize,
        size: usize,
    ) -> Result<Strided, Fault> {
        self.values.extend(arenas, count, size).map(|first| Strided { first, size })
    }

    /// Logs the groups one after another, which keeps the order of first merges.
    #[cold]
    fn reopen(&mut self, entries: &Entries, arenas: &mut [Arena]) -> Result<(), Fault> {
        let mut sorted = std::mem::replace(self, Log::new(self.values.home));
        let (size, mut row) = (entries.form.merged_size, 0);
        let [groups, values] = self.extend(arenas, sorted.len(), size)?;
        for group in 0..entries.len() as u64 {
            // SAFETY: each entry has its vector, and together they are as long as the new log.
            unsafe {
                let RawVec { data, len } = entries.values().read(group);
                groups.scatter(groups.size, (row..row + len as u64).map(|row| (row, group)));
                raw::copy(data, values.at(row), len * size);
                entries.values().at(group).cast::<u32>().write(group as u32);
                row += len as u64;
            }
        }
        sorted.release(arenas, size);
        Ok(())
    }

    /// Fills the vector of each entry.
    pub fn finish(
        &mut self,
        entries: &Entries,
        arenas: &mut [Arena],
        run: &Run<'_>,
    ) -> Result<(), Fault> {
        let (home, size) = (self.values.home, entries.form.merged_size);
        if self.is_sorted() {
            *self = Log::new(home);
            return Ok(());
        }
        let values = Strided { first: arenas[home].allocate(self.len(), size)?, size };
        let sorted = Sorted { values, first_row: 0 };
        // SAFETY: the room was just allocated, and the value of each entry is a vector.
        unsafe {
            self.sort(entries, arenas, sorted, (run, run.crew.threads()), |group, rows| {
                sorted.vector(rows).write(entries.values().at(group))
            })?;
        }
        self.release(arenas, size);
        Ok(())
    }

    /// Copies the values to `sorted`, which must have room, on up to this many `threads`. Tells
    /// `found` each group's number and its rows there.
    pub unsafe fn sort(
        &self,
        entries: &Entries,
        arenas: &mut [Arena],
        sorted: Sorted,
        (run, threads): (&Run<'_>, usize),
        found: impl Fn(u64, Range<u64>),
    ) -> Result<(), Fault> {
        let (groups, size, count) = (self.groups(), entries.form.merged_size, entries.len());
        let arena = &mut arenas[self.groups.home];
        // Each share of the log has a tally of all groups, so together they are no longer than it.
        let least_rows = count.max(4 * run.settings.grain.keyed.share);
        let shares = (groups.len() / least_rows).clamp(1, threads);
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
            let mut free = sorted.first_row;
            for group in 0..count {
                let first = free;
                (0..shares).for_each(|share| free += tally(share).add(group).replace(free));
                found(group as u64, first..free);
            }
            run.crew.share(shares, &|share| {
                let ends = slice::from_raw_parts_mut(tally(share), count);
                let values = values.field(rows(share).start * size);
                distribute(&groups[rows(share)], values, ends, sorted.values);
            });
        }
        arena.release(tallies.at(0), shares * stride, size_of::<u64>());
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
