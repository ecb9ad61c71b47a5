//! From partitions back to entries, in the order of first merges.
//!
//! Once merged, each partition has its keys in the order of their stamps. A thread takes a range of
//! stamps, marks in a bitmap those that begin a key, and so has each key's place by counting bits.

use std::ops::Range;
use std::sync::OnceLock;

use weld_data::Fault;

use super::batch::{BATCH_ROWS, Batch};
use super::bins::PARTITIONS;
use super::buckets::MOST_KEYS;
use super::form::WORD;
use super::partitions::{Merger, Partitions};
use super::scratch::Scratch;
use super::strided::Strided;
use super::{Dict, Form};
use crate::cpu::prefetch;
use crate::memory::Arena;
use crate::task::Run;

/// Enough for threads that run at different speeds to finish together.
const SHARES_PER_THREAD: usize = 8;
const MOST_RANGES: u64 = 4096;
const RUNS_AHEAD: usize = 3;

/// A partition with one row for each key. All batches but the last are full.
struct Merged {
    batches: Vec<Batch>,
    /// How many keys come before each range of stamps, and before the end.
    cuts: Vec<usize>,
}

/// Gives an empty dictionary what the pieces of a loop have put in their partitions.
pub fn collect(
    dict: &mut Dict,
    pieces: &mut [&mut Partitions],
    arenas: &mut [Arena],
    run: &Run<'_>,
) -> Result<(), Fault> {
    let (form, grain) = (dict.entries.form, run.settings.grain.keyed);
    let mut stamps = 0;
    let mut sources = Vec::new();
    for piece in pieces.iter_mut() {
        let mut bins = piece.bins.take().expect("the partitions are in use");
        (0..PARTITIONS).try_for_each(|partition| bins.close(partition))?;
        sources.push((bins, stamps));
        stamps += piece.stamps;
    }
    let sources: Vec<_> = sources.iter().map(|(bins, first)| (&bins.batches, *first)).collect();
    let range_len = (4 * grain.share as u64).max(stamps / MOST_RANGES);
    let ranges = stamps.div_ceil(range_len) as usize;

    let merged: Vec<OnceLock<Result<Merged, Fault>>> =
        (0..PARTITIONS).map(|_| OnceLock::new()).collect();
    let step = PARTITIONS.div_ceil(SHARES_PER_THREAD * run.crew.threads());
    run.crew.share_range(PARTITIONS, step, &|partitions| {
        let mut merger = Merger::new(form, grain, run.budget, run.signal);
        for partition in partitions {
            let (mut batches, firsts): (Vec<Batch>, Vec<u64>) = sources
                .iter()
                .flat_map(|&(all, first)| all[partition].iter().map(move |&batch| (batch, first)))
                .unzip();
            let outcome = merger.merge(&mut batches, firsts.into_iter()).map(|_| {
                let cut = |range| merger.stamps.partition_point(|&it| it < range * range_len);
                Merged { batches, cuts: (0..=ranges as u64).map(cut).collect() }
            });
            merged[partition].get_or_init(|| outcome);
        }
    });
    let merged = merged.into_iter().map(|it| it.into_inner().expect("every share has run"));
    let merged = merged.collect::<Result<Vec<_>, _>>()?;

    let keys_before = |range: usize| merged.iter().map(|it| it.cuts[range]).sum::<usize>();
    if keys_before(ranges) > MOST_KEYS {
        return Err(Fault::TooManyKeys { limit: MOST_KEYS });
    }
    dict.entries.reserve(arenas, keys_before(ranges))?;
    let entries = dict.entries.places();
    run.crew.share(ranges, &|range| {
        let stamps = range as u64 * range_len..(range as u64 + 1) * range_len;
        let rows = merged.iter().flat_map(|it| it.rows(it.cuts[range]..it.cuts[range + 1]));
        let runs: Vec<_> = rows.filter(|run| run.len > 0).collect();
        let entries = entries.field(keys_before(range) * form.size);
        // SAFETY: each range has as many entries of its own, in the room just made, as it has rows.
        grain.cpu.run(
            #[inline(always)]
            |_| unsafe { place(form, &runs, stamps, entries) },
        );
    });
    dict.entries.rows.len = keys_before(ranges);
    dict.growth.restart(dict.entries.len());
    Ok(())
}

impl Merged {
    fn rows(&self, rows: Range<usize>) -> impl Iterator<Item = Batch> {
        (rows.start / BATCH_ROWS..rows.end.div_ceil(BATCH_ROWS)).map(move |number| {
            let (batch, first) = (self.batches[number], number * BATCH_ROWS);
            let (start, end) = (rows.start.saturating_sub(first), batch.len.min(rows.end - first));
            Batch { data: batch.data.wrapping_add(start), len: end - start, ..batch }
        })
    }
}

/// Writes rows whose stamps are within `stamps` to `entries`, in the order of those.
#[inline(always)]
unsafe fn place(form: &Form, runs: &[Batch], stamps: Range<u64>, entries: Strided) {
    // SAFETY: passed on from the caller.
    let offsets = |batch: Batch| unsafe {
        batch.column(form.columns()).iter().map(|&stamp| (stamp - stamps.start) as usize)
    };
    let mut marks = vec![0u64; (stamps.end - stamps.start).div_ceil(64) as usize];
    // The runs are too short for the processor to fetch ahead by itself.
    let fetch = |number: usize, columns: Range<usize>| {
        let Some(run) = runs.get(number + RUNS_AHEAD) else { return };
        for column in columns {
            (0..run.len / 8 + 2)
                .for_each(|line| prefetch(run.start(column).wrapping_add(8 * line)));
        }
    };
    for (number, &batch) in runs.iter().enumerate() {
        fetch(number, form.columns()..form.columns() + 1);
        offsets(batch).for_each(|offset| marks[offset / 64] |= 1 << (offset % 64));
    }
    let (mut before, mut count) = (Vec::with_capacity(marks.len()), 0);
    for bits in &marks {
        before.push(count);
        count += u64::from(bits.count_ones());
    }
    let mut room = Scratch::new();
    (0..(count as usize * form.size).div_ceil(64))
        .for_each(|line| prefetch(entries.first.wrapping_add(64 * line)));
    for (number, &batch) in runs.iter().enumerate() {
        fetch(number, 0..form.columns());
        let numbers = room.collect(offsets(batch).map(|offset| {
            let earlier = marks[offset / 64] & ((1 << (offset % 64)) - 1);
            before[offset / 64] + u64::from(earlier.count_ones())
        }));
        let (numbers, mut offset) = (numbers.iter().copied(), 0);
        // SAFETY: passed on from the caller. The key is written in pieces that end with it.
        unsafe {
            while offset < form.key.size() {
                let bytes = 1 << (form.key.size() - offset).min(WORD).ilog2();
                let words = batch.column(offset / WORD).iter();
                let pieces = words.map(|word| word >> (8 * (offset % WORD)));
                entries.field(offset).scatter(bytes, numbers.clone().zip(pieces));
                offset += bytes;
            }
            batch.store_parts(form, entries.field(form.value_offset), numbers);
        }
    }
}
