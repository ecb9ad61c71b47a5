//! A stable, parallel merge sort with a generated comparator.
//!
//! The standard library's sorts need an element type and may panic on an inconsistent order. Here
//! every step moves each element exactly once, whatever the comparator says.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use crate::abi::{FOLLOWS, Kernel};
use crate::heap::Failure;
use crate::memory::Arena;
use crate::raw::{self, RawVec, Shared};
use crate::task::{Siblings, Task};

/// What sorting costs per element, in picoseconds.
const ELEMENT_COST: u64 = 30_000;
/// A merge at least this long looks at the stop signal.
const POLL_FROM: usize = 1 << 10;

#[derive(Clone, Copy)]
pub struct Sorter {
    pub comparator: Kernel,
    pub env: Shared,
    /// The size of an element.
    pub size: usize,
    pub calls_host: bool,
}

impl Sorter {
    /// Gives a sorted copy of `vector`, in the arena `home`.
    ///
    /// # Safety
    /// The comparator expects this environment, and elements of this vector.
    pub unsafe fn sort(
        self,
        task: &mut Task<'_>,
        home: usize,
        vector: RawVec,
    ) -> Result<*mut u8, Failure> {
        let len = vector.len;
        let mut scratch = Arena::new(task.run.budget);
        let mut to = Shared::new(task.arenas[home].allocate(len, self.size)?);
        let mut from = Shared::new(scratch.allocate(len, self.size)?);
        let (sorted, input) = (to.at(0), Shared::new(vector.data));

        let worthwhile =
            ELEMENT_COST.saturating_mul(len as u64) / task.run.settings.grain.piece_cost;
        let threads = task.threads_for(self.calls_host).next_power_of_two();
        let runs = 1 << threads.min(worthwhile as usize).min(len).max(1).ilog2();
        if runs == 1 {
            // SAFETY: both buffers have room for the whole vector.
            unsafe { self.sort_run(task, input, to, from, 0..len)? };
            return Ok(sorted);
        }

        // Each round of merges swaps the buffers, and the last must end in `sorted`.
        let rounds = usize::ilog2(runs);
        if rounds % 2 == 1 {
            (from, to) = (to, from);
        }
        let bound = |run: usize| run * len / runs;
        each(task, runs, &|task, run| {
            // SAFETY: each run has its own range of both buffers.
            unsafe { self.sort_run(task, input, to, from, bound(run)..bound(run + 1)) }
        })?;
        for round in 0..rounds {
            (from, to) = (to, from);
            let mut merges = Vec::new();
            for first in (0..runs).step_by(2 << round) {
                let [low, middle, high] = [0, 1, 2].map(|half| bound(first + (half << round)));
                // SAFETY: `from` holds the sorted runs.
                unsafe {
                    self.cut(task, from, low..middle, middle..high, 2 << round, &mut merges)?
                };
            }
            each(task, merges.len(), &|task, index| {
                let Merge { left, right, output } = merges[index].clone();
                // SAFETY: the merges of a round write disjoint ranges of the other buffer.
                unsafe { self.merge(task, from, left, right, to.at(output * self.size)) }
            })?;
        }
        Ok(sorted)
    }

    /// Sorts `rows` of `input` into the same rows of `to`, using those of `spare`.
    unsafe fn sort_run(
        self,
        task: &mut Task<'_>,
        input: Shared,
        to: Shared,
        spare: Shared,
        rows: Range<usize>,
    ) -> Result<(), Failure> {
        let offset = rows.start * self.size;
        // SAFETY: all three buffers hold these rows.
        unsafe {
            if rows.len() < 2 {
                raw::copy(input.at(offset), to.at(offset), rows.len() * self.size);
                return Ok(());
            }
            let middle = rows.start.midpoint(rows.end);
            let (left, right) = (rows.start..middle, middle..rows.end);
            if rows.len() == 2 {
                return self.merge(task, input, left, right, to.at(offset));
            }
            self.sort_run(task, input, spare, to, left.clone())?;
            self.sort_run(task, input, spare, to, right.clone())?;
            self.merge(task, spare, left, right, to.at(offset))
        }
    }

    /// Divides the merge of two sorted runs into `parts` independent ones.
    unsafe fn cut(
        self,
        task: &mut Task<'_>,
        from: Shared,
        left: Range<usize>,
        mut right: Range<usize>,
        parts: usize,
        merges: &mut Vec<Merge>,
    ) -> Result<(), Failure> {
        let mut output = left.start;
        for part in 0..parts {
            let [start, end] = [part, part + 1].map(|part| left.start + part * left.len() / parts);
            // This part takes the elements of `right` that precede the next one of `left`.
            let mut taken = if end == left.end { right.end..right.end } else { right.clone() };
            while !taken.is_empty() {
                let probe = taken.start.midpoint(taken.end);
                // SAFETY: both are elements of the runs.
                if unsafe {
                    self.follows(task, from.at(end * self.size), from.at(probe * self.size))?
                } {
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

    #[inline]
    unsafe fn merge(
        self,
        task: &mut Task<'_>,
        from: Shared,
        left: Range<usize>,
        right: Range<usize>,
        mut output: *mut u8,
    ) -> Result<(), Failure> {
        if left.len() >= POLL_FROM {
            task.poll()?;
        }
        let size = self.size;
        let [mut left, left_end, mut right, right_end] =
            [left.start, left.end, right.start, right.end].map(|index| from.at(index * size));
        // SAFETY: the cursors stay inside their runs, and the output has room for both.
        unsafe {
            while left < left_end && right < right_end {
                let takes_right = self.follows(task, left, right)?;
                raw::copy(std::hint::select_unpredictable(takes_right, right, left), output, size);
                right = right.add(size * usize::from(takes_right));
                left = left.add(size * usize::from(!takes_right));
                output = output.add(size);
            }
            let rest_of_left = left_end.addr() - left.addr();
            raw::copy(left, output, rest_of_left);
            raw::copy(right, output.add(rest_of_left), right_end.addr() - right.addr());
        }
        Ok(())
    }

    #[inline]
    unsafe fn follows(
        self,
        task: &mut Task<'_>,
        left: *mut u8,
        right: *mut u8,
    ) -> Result<bool, Failure> {
        let [left, right] = [left, right].map(|element| element.expose_provenance() as i64);
        // SAFETY: passed on from the caller of `sort`.
        let status = unsafe {
            task.call(self.comparator, self.env.at(0), std::ptr::null_mut(), left, right)?
        };
        Ok(status == FOLLOWS)
    }
}

#[derive(Clone)]
struct Merge {
    left: Range<usize>,
    right: Range<usize>,
    output: usize,
}

/// Does `count` pieces of work in parallel, each in a task of its own. The first failure wins.
fn each(
    parent: &Task<'_>,
    count: usize,
    work: &(dyn Fn(&mut Task<'_>, usize) -> Result<(), Failure> + Sync),
) -> Result<(), Failure> {
    let siblings = Siblings::of(parent);
    let failures = Mutex::new(Vec::new());
    parent.run.crew.share(count, &|index| {
        let mut task = siblings.task();
        task.piece = index;
        if let Err(failure) = work(&mut task, index) {
            task.stop_later_pieces();
            failures.lock().unwrap_or_else(PoisonError::into_inner).push((index, failure));
        }
    });
    let failures = failures.into_inner().unwrap_or_else(PoisonError::into_inner);
    failures.into_iter().min_by_key(|&(index, _)| index).map_or(Ok(()), |(_, failure)| Err(failure))
}
