//! A stable, parallel sort by keys, with no comparator.
//!
//! One pass deals the elements into buckets in the output, by the first column of their keys. Each
//! bucket then fits a cache and is sorted there. One that does not is dealt again.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Mutex;

use super::digits::Digits;
use super::key::{Column, extent, is_sorted};
use super::parts::{BLOCK, Parts, each_block, read_blocks};
use super::quick::sort_words;
use super::{Elements, by_size, cached, counting, with_room};
use crate::cpu::prefetch;
use crate::heap::Failure;
use crate::memory::Arena;
use crate::raw::{self, Shared};
use crate::task::Task;
use crate::threads::lock;

/// What sorting an element in the cache costs, in picoseconds.
const ELEMENT_COST: u64 = 3_000;
/// The line that each bucket is filling, and the next, must stay in a core's caches.
const MOST_BUCKETS: usize = 1024;
const SAMPLES_PER_BUCKET: usize = 8;
/// Dealing costs about as much as sorting beyond the cache does for this many buckets' elements.
const OVERFULL: usize = 16;
/// Enough for threads that run at different speeds to finish together.
const PARTS_PER_THREAD: usize = 4;

/// Writes the first `limit` of `input`, in the order of `column` and those after it, to `output`.
///
/// # Safety
/// The elements suit the column. The output is apart from them, and holds as many.
#[inline]
pub unsafe fn sort(
    task: &Task<'_>,
    column: Column<'_>,
    input: Elements,
    output: Elements,
    limit: usize,
) -> Result<(), Failure> {
    let bucket_len = (task.run.settings.grain.piece_cost / ELEMENT_COST).max(1) as usize;
    // SAFETY: passed on from the caller. The elements of a bucket tie up to its column.
    unsafe {
        if input.len <= OVERFULL / 2 * bucket_len {
            return with_room(task.run.budget, cached::room_for(input.len, input.size), |room| {
                Ok(cached::sort(task, column, input, output.at(0), limit, room)?)
            });
        }
        let sort = RadixSort { task, output, limit, bucket_len };
        let mut pending = sort.deal(Some(input), 0..input.len, column)?;
        while let Some((rows, column)) = pending.pop() {
            pending.extend(sort.deal(None, rows, column)?);
        }
    }
    Ok(())
}

struct RadixSort<'a> {
    task: &'a Task<'a>,
    output: Elements,
    limit: usize,
    /// The elements that a bucket should get.
    bucket_len: usize,
}

/// What reading a whole column shows.
#[derive(Clone, Copy)]
struct Survey {
    extent: (u64, u64),
    is_sorted: bool,
}

impl RadixSort<'_> {
    /// Sorts `rows` of the output, or `input` into them, but for the large buckets that it gives.
    unsafe fn deal<'c>(
        &self,
        input: Option<Elements>,
        rows: Range<usize>,
        mut column: Column<'c>,
    ) -> Result<Vec<(Range<usize>, Column<'c>)>, Failure> {
        let (output, len) = (self.output.part(rows.clone()), rows.len());
        let (mut source, mut scratch) = (input.unwrap_or(output), Arena::new(self.task.run.budget));
        let buckets = len.div_ceil(self.bucket_len).min(MOST_BUCKETS);
        // SAFETY: passed on from the caller. A column is left only when all elements tie in it.
        unsafe {
            let mut room = Box::new_uninit_slice(2 * SAMPLES_PER_BUCKET * buckets);
            let (room, spare) = room.split_at_mut(SAMPLES_PER_BUCKET * buckets);
            let digits = loop {
                let sample = sample(column, source, room);
                let cpu = column.cpu;
                // At first a sample's range will do, unless there is hope of a shorter way.
                let guess = Survey { extent: extent(cpu, sample), is_sorted: sample.is_sorted() };
                let may_count = counting::applies(column, source, guess.extent).is_some();
                let is_exact = input.is_none() || guess.is_sorted || may_count;
                let Survey { extent, is_sorted } =
                    if is_exact { self.survey(column, source)? } else { guess };
                let next = match extent {
                    (least, greatest) if least == greatest => column.after(least),
                    _ if is_sorted && column.is_last() => None,
                    _ if let Some(encoding) = counting::applies(column, source, extent) => {
                        let wanted = output.part(0..len.min(self.limit - rows.start));
                        counting::sort(
                            self.parts(len),
                            (column, encoding),
                            extent,
                            source,
                            wanted,
                        )?;
                        return Ok(Vec::new());
                    }
                    _ => {
                        sort_words(cpu, sample, spare, usize::MAX);
                        break Digits::new(sample, extent, buckets, len);
                    }
                };
                let Some(next) = next else {
                    input.into_iter().try_for_each(|input| self.copy(input, output))?;
                    return Ok(Vec::new());
                };
                column = next;
            };
            if input.is_none() {
                source.data = Shared::new(scratch.allocate(len, source.size)?);
                self.copy(output, source)?;
            }
            let of_each = Shared::new(scratch.allocate(len, size_of::<u16>())?);
            let buckets = self.distribute(column, &digits, of_each, source, rows.start)?;
            drop(scratch);
            let most = OVERFULL * self.bucket_len;
            let (small, large): (Vec<_>, _) = buckets.into_iter().partition(|it| it.len() <= most);
            self.finish(column, &small)?;
            Ok(large.into_iter().map(|rows| (rows, column)).collect())
        }
    }

    fn parts(&self, len: usize) -> Parts<'_> {
        let most = self.task.run.crew.threads() * PARTS_PER_THREAD;
        Parts { task: self.task, len, count: most.min(len.div_ceil(self.bucket_len)) }
    }

    unsafe fn copy(&self, from: Elements, to: Elements) -> Result<(), Failure> {
        self.parts(from.len).each(|_, _, rows| {
            // SAFETY: the caller passes two places of this length, and each part has its own rows.
            unsafe { raw::copy(from.at(rows.start), to.at(rows.start), rows.len() * from.size) };
            Ok(())
        })
    }

    unsafe fn survey(&self, column: Column<'_>, elements: Elements) -> Result<Survey, Failure> {
        let nothing = Survey { extent: (u64::MAX, 0), is_sorted: true };
        let join = |all: &mut Survey, Survey { extent: (least, greatest), is_sorted }| {
            all.extent = (all.extent.0.min(least), all.extent.1.max(greatest));
            all.is_sorted &= is_sorted;
        };
        let all = Mutex::new(nothing);
        self.parts(elements.len).each(|task, _, rows| {
            let (mut own, rows) = (nothing, rows.start.saturating_sub(1)..rows.end);
            let add = |_, words: &mut [u64]| {
                let is_sorted =
                    own.is_sorted && own.extent.1 <= words[0] && is_sorted(column.cpu, words);
                let ends = (words[0], words[words.len() - 1]);
                let extent = if is_sorted { ends } else { extent(column.cpu, words) };
                join(&mut own, Survey { extent, is_sorted });
            };
            // SAFETY: passed on from the caller.
            unsafe { read_blocks(task, column, elements, rows, add)? };
            join(&mut lock(&all), own);
            Ok(())
        })?;
        Ok(*lock(&all))
    }

    /// Moves `source` to the output from row `first` on, and gives the buckets that start below
    /// the limit. `of_each` has room for a digit of each element.
    unsafe fn distribute(
        &self,
        column: Column<'_>,
        digits: &Digits,
        of_each: Shared,
        source: Elements,
        first: usize,
    ) -> Result<Vec<Range<usize>>, Failure> {
        let digit = move |row: usize| of_each.at(row * size_of::<u16>()).cast::<u16>();
        let parts = self.parts(source.len);
        let counters: Vec<_> =
            (0..parts.count).map(|_| Mutex::new(vec![0; digits.buckets()])).collect();
        parts.each(|task, part, rows| {
            let counts = &mut lock(&counters[part])[..];
            // SAFETY: each part has its own rows, and each bucket a count.
            unsafe {
                read_blocks(task, column, source, rows, move |block, words| {
                    for (bucket, row) in digits.of(column.cpu, words).zip(block) {
                        // Memory would otherwise be idle while a block is counted.
                        prefetch(source.at(row + BLOCK));
                        digit(row).write(bucket);
                        *counts.get_unchecked_mut(usize::from(bucket)) += 1;
                    }
                })
            }
        })?;

        let mut all_counts: Vec<_> = counters.iter().map(lock).collect();
        let (mut buckets, mut end) = (Vec::new(), first);
        for bucket in 0..digits.buckets() {
            let start = end;
            for counts in &mut all_counts {
                end += std::mem::replace(&mut counts[bucket], end);
            }
            buckets.push(start..end);
        }
        drop(all_counts);
        buckets.retain(|rows| rows.start < self.limit);
        // Unless nearly all elements can be left out, the branch costs more than moving them.
        let needs_few = self.limit - first < source.len / 16;
        let (moved, output) = (if needs_few { buckets.len() } else { usize::MAX }, self.output);

        parts.each(|task, part, rows| {
            let places = &mut lock(&counters[part])[..];
            each_block(task, rows, |block| {
                let (digits, block) = (digit(block.start), source.part(block));
                // SAFETY: the counts give each element its own place in its bucket.
                unsafe { scatter(block, digits, places, moved, output) }
            })
        })?;
        Ok(buckets)
    }

    /// Sorts each of these buckets of the output.
    unsafe fn finish(&self, column: Column<'_>, buckets: &[Range<usize>]) -> Result<(), Failure> {
        let (output, limit) = (self.output, self.limit);
        let count = (self.task.run.crew.threads() * PARTS_PER_THREAD.pow(2)).min(buckets.len());
        Parts { task: self.task, len: buckets.len(), count }.each(|task, _, own| {
            let longest = buckets[own.clone()].iter().map(Range::len).max().unwrap_or(0);
            with_room(task.run.budget, cached::room_for(longest, output.size), |room| {
                for rows in buckets[own].iter().filter(|rows| rows.len() > 1) {
                    task.poll()?;
                    let (bucket, limit) = (output.part(rows.clone()), limit - rows.start);
                    // SAFETY: each bucket is its own part of the output.
                    unsafe {
                        cached::sort(
                            task,
                            column,
                            bucket,
                            bucket.at(0),
                            limit.min(bucket.len),
                            room,
                        )?
                    };
                }
                Ok(())
            })
        })
    }
}

/// The words of elements from all over, in their order. No period in the data matches its steps.
unsafe fn sample<'a>(
    column: Column<'_>,
    elements: Elements,
    room: &'a mut [MaybeUninit<u64>],
) -> &'a mut [u64] {
    let step = elements.len as f64 / room.len() as f64;
    let element = |number: usize| {
        let jitter = (number as f64 * std::f64::consts::SQRT_2).fract();
        elements.at((((number as f64 + jitter) * step) as usize).min(elements.len - 1))
    };
    // SAFETY: passed on from the caller.
    unsafe { column.read_each(room, element) }
}

/// Moves each element whose digit is below `moved` to the next place of that digit.
unsafe fn scatter(
    source: Elements,
    digits: *const u16,
    places: &mut [usize],
    moved: usize,
    output: Elements,
) {
    by_size(
        source.size,
        #[inline(always)]
        |size| {
            for row in 0..source.len {
                // SAFETY: the caller passes a digit for each element, and a place for each digit.
                unsafe {
                    let digit = usize::from(*digits.add(row));
                    if digit < moved {
                        let place = places.get_unchecked_mut(digit);
                        let to = output.data.at(*place * size);
                        *place += 1;
                        source.data.at(row * size).copy_to_nonoverlapping(to, size);
                        // The processor's own prefetching cannot follow so many streams.
                        prefetch(to.wrapping_add(size + 64));
                    }
                }
            }
        },
    )
}
