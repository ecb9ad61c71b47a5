//! A stable, parallel merge sort. Generated code does the merging, and this decides what to merge.
//!
//! The standard library's sorts need an element type and may panic on an inconsistent order. Here
//! every step moves each element exactly once, whatever the comparator says.

use std::ops::Range;

use super::parts::each;
use super::{Elements, with_room};
use crate::abi::{FOLLOWS, Kernel};
use crate::heap::Failure;
use crate::raw::{self, Shared};
use crate::task::Task;

/// What sorting costs per element, in picoseconds.
const ELEMENT_COST: u64 = 15_000;
/// Up to this many elements are sorted bottom-up, with one call for all merges of a length.
const BLOCK: usize = 256;

/// Generated code that does [`Merges`] with a comparator, and what that captures.
#[derive(Clone, Copy)]
pub struct Comparator {
    pub merge: Kernel,
    pub env: Shared,
}

/// Merges of two sorted runs. Each lies as far behind the one before as both runs are long.
#[repr(C)]
pub struct Merges {
    pub left: *const u8,
    pub left_bytes: usize,
    pub right: *const u8,
    pub right_bytes: usize,
    pub output: *mut u8,
    /// How much may be merged from each end with no look at where the runs end.
    pub unchecked_bytes: usize,
    pub count: usize,
}

impl Comparator {
    /// Writes the first `limit` of `input` in order to `output`.
    ///
    /// # Safety
    /// The comparator expects these elements. The output is apart from them, and holds as many.
    pub(super) unsafe fn sort(
        self,
        task: &mut Task<'_>,
        threads: usize,
        input: Elements,
        output: Elements,
        limit: usize,
    ) -> Result<(), Failure> {
        let (run, len) = (task.run, input.len);
        let worthwhile = ELEMENT_COST.saturating_mul(len as u64) / run.settings.grain.piece_cost;
        let runs = 1 << threads.next_power_of_two().min(worthwhile as usize).clamp(1, len).ilog2();
        with_room(run.budget, (len * input.size).div_ceil(size_of::<u64>()), |room| {
            let spare = Elements { data: Shared::new(room.as_mut_ptr().cast()), ..input };
            let sort = MergeSort { comparator: self, input, limit };
            // SAFETY: all three buffers have room for all rows.
            unsafe {
                match runs {
                    1 => sort.sort_run(task, output, spare, 0..len),
                    _ => sort.sort_in_parallel(task, output, spare, runs),
                }
            }
        })
    }
}

/// Its methods need buffers as long as the input, in which the given rows are theirs alone.
#[derive(Clone, Copy)]
struct MergeSort {
    comparator: Comparator,
    input: Elements,
    /// Of each sorted run, only this many elements are kept.
    limit: usize,
}

#[derive(Clone)]
struct Merge {
    left: Range<usize>,
    right: Range<usize>,
    output: usize,
}

impl MergeSort {
    /// The merge of the sorted runs between these rows.
    fn between(self, [low, middle, high]: [usize; 3]) -> Merge {
        let kept = |start: usize, end: usize| start..end.min(start + self.limit);
        Merge { left: kept(low, middle), right: kept(middle, high), output: low }
    }

    unsafe fn sort_in_parallel(
        self,
        task: &mut Task<'_>,
        mut to: Elements,
        mut from: Elements,
        runs: usize,
    ) -> Result<(), Failure> {
        // Each round of merges swaps the buffers, and the last must end in the output.
        let rounds = runs.ilog2();
        if rounds % 2 == 1 {
            (from, to) = (to, from);
        }
        let bound = |run: usize| run * self.input.len / runs;
        each(task, runs, &|task, run| {
            // SAFETY: each run has its own range of both buffers.
            unsafe { self.sort_run(task, to, from, bound(run)..bound(run + 1)) }
        })?;
        for round in 0..rounds {
            (from, to) = (to, from);
            let mut merges = Vec::new();
            for first in (0..runs).step_by(2 << round) {
                let whole = self.between([0, 1, 2].map(|half| bound(first + (half << round))));
                // SAFETY: `from` holds the sorted runs.
                unsafe { self.cut(task, from, to, whole, 2 << round, &mut merges)? };
            }
            each(task, merges.len(), &|task, index| {
                // SAFETY: the merges of a round write disjoint ranges of the other buffer.
                unsafe { self.merge_long(task, from, to, merges[index].clone()) }
            })?;
        }
        Ok(())
    }

    /// Sorts `rows` of the input into the same rows of `to`, using those of `spare`.
    unsafe fn sort_run(
        self,
        task: &mut Task<'_>,
        to: Elements,
        spare: Elements,
        rows: Range<usize>,
    ) -> Result<(), Failure> {
        // SAFETY: passed on from the caller.
        unsafe {
            if rows.len() <= BLOCK {
                return self.sort_block(task, to, spare, rows);
            }
            let middle = rows.start + (rows.len() / 2).next_multiple_of(BLOCK);
            self.sort_run(task, spare, to, rows.start..middle)?;
            self.sort_run(task, spare, to, middle..rows.end)?;
            self.merge_long(task, spare, to, self.between([rows.start, middle, rows.end]))
        }
    }

    unsafe fn sort_block(
        self,
        task: &mut Task<'_>,
        to: Elements,
        spare: Elements,
        rows: Range<usize>,
    ) -> Result<(), Failure> {
        let (passes, mut from) = (rows.len().next_power_of_two().ilog2().max(1), self.input);
        for pass in 0..passes {
            let (width, target) = (1 << pass, if (passes - pass) % 2 == 1 { to } else { spare });
            let pairs = rows.len() >> (pass + 1);
            for (low, count) in [(rows.start, pairs), (rows.start + 2 * width * pairs, 1)] {
                let [middle, high] = [1, 2].map(|runs| rows.end.min(low + runs * width));
                if count > 0 && low < high {
                    let merge = Merge { left: low..middle, right: middle..high, output: low };
                    // SAFETY: passed on from the caller; all the merges lie within the rows.
                    unsafe { self.merge(task, from, target, merge, count)? };
                }
            }
            from = target;
        }
        Ok(())
    }

    /// Divides a merge into `parts` independent ones.
    unsafe fn cut(
        self,
        task: &mut Task<'_>,
        from: Elements,
        to: Elements,
        Merge { left, mut right, mut output }: Merge,
        parts: usize,
        merges: &mut Vec<Merge>,
    ) -> Result<(), Failure> {
        let room = to.at(output);
        for part in 0..parts {
            let [start, end] = [part, part + 1].map(|part| left.start + part * left.len() / parts);
            // This part takes the elements of `right` that precede the next one of `left`.
            let mut taken = if end == left.end { right.end..right.end } else { right.clone() };
            while !taken.is_empty() {
                let probe = taken.start.midpoint(taken.end);
                // SAFETY: both are elements of the runs, whose output is not yet written.
                if unsafe { self.follows(task, from.at(end), from.at(probe), room)? } {
                    taken.start = probe + 1;
                } else {
                    taken.end = probe;
                }
            }
            merges.push(Merge { left: start..end, right: right.start..taken.end, output });
            output += (end - start) + (taken.end - right.start);
            right.start = taken.end;
        }
        Ok(())
    }

    /// A merge that is worth a look at the stop signal, and at whether its runs are in order.
    unsafe fn merge_long(
        self,
        task: &mut Task<'_>,
        from: Elements,
        to: Elements,
        merge: Merge,
    ) -> Result<(), Failure> {
        task.poll()?;
        let Merge { left, right, output } = merge.clone();
        // SAFETY: passed on from the caller.
        unsafe {
            if !left.is_empty()
                && !right.is_empty()
                && self.follows(task, from.at(left.end - 1), from.at(right.start), to.at(output))?
            {
                return self.merge(task, from, to, merge, 1);
            }
            raw::copy(from.at(left.start), to.at(output), left.len() * from.size);
            raw::copy(from.at(right.start), to.at(output + left.len()), right.len() * from.size);
        }
        Ok(())
    }

    #[inline]
    unsafe fn merge(
        self,
        task: &mut Task<'_>,
        from: Elements,
        to: Elements,
        Merge { left, right, output }: Merge,
        count: usize,
    ) -> Result<(), Failure> {
        let merges = Merges {
            left: from.at(left.start),
            left_bytes: left.len() * from.size,
            right: from.at(right.start),
            right_bytes: right.len() * from.size,
            output: to.at(output),
            unchecked_bytes: left.len().min(right.len()) * from.size,
            count,
        };
        // SAFETY: passed on from the caller.
        unsafe { self.call(task, merges).map(drop) }
    }

    /// Whether `left` belongs after `right`. It merges the two into `output` to find out.
    unsafe fn follows(
        self,
        task: &mut Task<'_>,
        left: *const u8,
        right: *const u8,
        output: *mut u8,
    ) -> Result<bool, Failure> {
        let (left_bytes, right_bytes) = (self.input.size, self.input.size);
        let merges =
            Merges { left, left_bytes, right, right_bytes, output, unchecked_bytes: 0, count: 1 };
        // SAFETY: passed on from the caller.
        Ok(unsafe { self.call(task, merges)? } == FOLLOWS)
    }

    #[inline]
    unsafe fn call(self, task: &mut Task<'_>, mut merges: Merges) -> Result<i32, Failure> {
        let Comparator { merge, env } = self.comparator;
        // SAFETY: passed on from the caller.
        unsafe { task.call(merge, env.at(0), (&raw mut merges).cast(), 0, 0) }
    }
}
