//! From partitions back to entries, in the order of first merges.
//!
//! Once merged, each partition has its keys in the order of their stamps. A thread takes a range of
//! stamps, marks in a bitmap those that begin a key, and so has each key's place by counting bits.

use std::ops::Range;
use std::sync::OnceLock;

use weld_data::Fault;

use super::batch::{BATCH_ROWS, Batch};
use super::bins::{Bins, PARTITIONS};
use super::buckets::MOST_KEYS;
use super::entries::Entries;
use super::form::WORD;
use super::group::{Extent, Sorted};
use super::merger::Merger;
use super::partitions::Partitions;
use super::scratch::Scratch;
use super::strided::Strided;
use super::{Dict, Filling, Form, texts};
use crate::cpu::prefetch;
use crate::memory::Arena;
use crate::task::Run;

/// Enough for threads that run at different speeds to finish together.
const SHARES_PER_THREAD: usize = 8;
const MOST_RANGES: u64 = 4096;
/// Their bitmap must stay in cache.
const MOST_JOINED_RANGES: usize = 16;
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
    let (mut stamps, mut sources) = (0, Vec::new());
    for piece in pieces.iter_mut() {
        let (count, mut bins) = (piece.stamps(), piece.take_bins());
        (0..PARTITIONS).try_for_each(|partition| bins.close(partition))?;
        sources.push((bins, stamps));
        stamps += count;
    }
    let range_len = (4 * grain.share as u64).max(stamps / MOST_RANGES).next_power_of_two();
    let ranges = stamps.div_ceil(range_len) as usize;
    let sorted = match form.filling {
        Filling::Grouped => {
            Some(dict.log.start_sorted(arenas, stamps as usize, form.merged_size)?)
        }
        _ => None,
    };
    let merged = merge_all(form, &sources, sorted, (ranges, range_len), run)?;

    let mut keys_before = vec![0; ranges + 1];
    for partition in &merged {
        keys_before.iter_mut().zip(&partition.cuts).for_each(|(keys, cut)| *keys += cut);
    }
    let keys = keys_before[ranges];
    if keys > MOST_KEYS {
        return Err(Fault::TooManyKeys { limit: MOST_KEYS });
    }
    log::debug!("{form} has {keys} keys from {stamps} rows in partitions");
    dict.entries.extend(arenas, keys)?;
    let (entries, coded) = (&dict.entries, form.of_codes());
    let spans = spans(&keys_before, 2 * grain.share);
    run.crew.share(spans.len(), &|span| {
        let Range { start, end } = spans[span];
        let stamps = start as u64 * range_len..end as u64 * range_len;
        let rows = merged.iter().flat_map(|it| it.rows(it.cuts[start]..it.cuts[end]));
        let runs: Vec<_> = rows.filter(|run| run.len > 0).collect();
        let numbers = keys_before[start] as u64..keys_before[end] as u64;
        // SAFETY: each span has as many entries of its own, in the room just made, as it has rows.
        unsafe {
            grain.cpu.run(
                #[inline(always)]
                |_| place(coded, &runs, stamps, entries, numbers.start),
            );
            if form.has_text_keys() {
                texts::decode(entries, numbers.clone());
            }
            if let Some(values) = sorted {
                for value in numbers.map(|number| entries.values().at(number)) {
                    let rows = Extent::from_word(value.cast::<u64>().read());
                    Sorted { values, first_row: 0 }.vector(rows).write(value);
                }
            }
        }
    });
    if form.has_text_keys() {
        // SAFETY: the entries have their keys, whose text the sources still hold.
        dict.entries.texts = unsafe { dict.entries.own_texts(0..keys, arenas, run)? };
    }
    dict.growth.restart(keys);
    Ok(())
}

/// Merges each partition of all `sources`, which come with their first stamps. The values of a
/// groupbuilder go to `sorted`.
fn merge_all(
    form: &'static Form,
    sources: &[(Box<Bins>, u64)],
    sorted: Option<Strided>,
    (ranges, range_len): (usize, u64),
    run: &Run<'_>,
) -> Result<Vec<Merged>, Fault> {
    let (mut first_rows, mut rows) = (Vec::new(), 0);
    for partition in 0..PARTITIONS {
        first_rows.push(rows as u64);
        rows += sources.iter().map(|(bins, _)| bins.rows_of(partition)).sum::<usize>();
    }
    let sources: Vec<_> = sources.iter().map(|(bins, first)| (&bins.batches, *first)).collect();
    let merged: Vec<_> = (0..PARTITIONS).map(|_| OnceLock::new()).collect();
    let step = PARTITIONS.div_ceil(SHARES_PER_THREAD * run.crew.threads());
    run.crew.share_range(PARTITIONS, step, &|partitions| {
        let mut merger = Merger::new(form, run);
        for partition in partitions {
            let (mut batches, firsts): (Vec<Batch>, Vec<u64>) = sources
                .iter()
                .flat_map(|&(all, first)| all[partition].iter().map(move |&batch| (batch, first)))
                .unzip();
            let sorted = sorted.map(|values| Sorted { values, first_row: first_rows[partition] });
            // SAFETY: they are the batches of the partition, which has its own rows of `sorted`.
            let outcome = unsafe { merger.merge(&mut batches, firsts.into_iter(), sorted) };
            let cuts = cuts(&merger.stamps, ranges, range_len);
            merged[partition].get_or_init(|| outcome.map(|_| Merged { batches, cuts }));
        }
    });
    merged.into_iter().map(|it| it.into_inner().expect("every share has run")).collect()
}

/// How many of the rising `stamps` come before each range, and before the end.
fn cuts(stamps: &[u64], ranges: usize, range_len: u64) -> Vec<usize> {
    let (mut cuts, shift) = (vec![0; ranges + 1], range_len.ilog2());
    (1..).zip(stamps).for_each(|(count, stamp)| cuts[(stamp >> shift) as usize + 1] = count);
    (0..ranges).for_each(|range| cuts[range + 1] = cuts[range + 1].max(cuts[range]));
    cuts
}

/// Joins neighbouring ranges until they have `least_keys`, since visiting all partitions for only a
/// few would cost more than placing them.
fn spans(keys_before: &[usize], least_keys: usize) -> Vec<Range<usize>> {
    let (mut spans, mut start) = (Vec::new(), 0);
    for end in 1..keys_before.len() {
        let is_full = keys_before[end] - keys_before[start] >= least_keys;
        if is_full || end - start == MOST_JOINED_RANGES || end + 1 == keys_before.len() {
            spans.push(std::mem::replace(&mut start, end)..end);
        }
    }
    spans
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

/// Writes the codes and values of rows whose stamps are within `stamps` to the entries from `first`
/// on, in the order of those. The `form` is that of the rows.
#[inline(always)]
unsafe fn place(form: &Form, runs: &[Batch], stamps: Range<u64>, entries: &Entries, first: u64) {
    let (codes, values) = (entries.code_places(), entries.values());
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
    let (mut before, mut count) = (Vec::with_capacity(marks.len()), first);
    for bits in &marks {
        before.push(count);
        count += u64::from(bits.count_ones());
    }
    let mut room = Scratch::new();
    entries.places().fetch_range(first..count);
    if entries.form.has_text_keys() {
        codes.fetch_range(first..count);
    }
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
                codes.field(offset).scatter(bytes, numbers.clone().zip(pieces));
                offset += bytes;
            }
            if form.filling == Filling::Grouped {
                values.scatter(WORD, numbers.zip(batch.column(form.key_columns).iter().copied()));
            } else {
                batch.store_parts(form, values, numbers);
            }
        }
    }
}
