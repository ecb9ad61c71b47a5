//! Shares out the rows of a sort among threads.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::Elements;
use super::key::Column;
use crate::heap::Failure;
use crate::task::{Siblings, Task};
use crate::threads::lock;

/// The rows that are worked on at a time, between two looks at the stop signal.
pub const BLOCK: usize = 512;

/// The rows below `len`, in `count` even parts.
#[derive(Clone, Copy)]
pub struct Parts<'a> {
    pub task: &'a Task<'a>,
    pub len: usize,
    pub count: usize,
}

impl Parts<'_> {
    /// `work` gets the number of a part, and its rows.
    pub fn each(
        self,
        work: impl Fn(&Task<'_>, usize, Range<usize>) -> Result<(), Failure> + Sync,
    ) -> Result<(), Failure> {
        let Parts { task, len, count } = self;
        let bound = |part: usize| part * len / count;
        each(task, count, &|task, part| work(task, part, bound(part)..bound(part + 1)))
    }
}

#[inline(always)]
pub fn each_block(
    task: &Task<'_>,
    rows: Range<usize>,
    mut work: impl FnMut(Range<usize>),
) -> Result<(), Failure> {
    for start in rows.clone().step_by(BLOCK) {
        task.poll()?;
        work(start..rows.end.min(start + BLOCK));
    }
    Ok(())
}

/// Shows `work` each block of `rows`, and its words.
///
/// # Safety
/// The elements suit the column.
#[inline(always)]
pub unsafe fn read_blocks(
    task: &Task<'_>,
    column: Column<'_>,
    elements: Elements,
    rows: Range<usize>,
    mut work: impl FnMut(Range<usize>, &mut [u64]),
) -> Result<(), Failure> {
    let mut room = [MaybeUninit::uninit(); BLOCK];
    each_block(task, rows, |block| {
        // SAFETY: passed on from the caller.
        let words = unsafe { column.read(elements.part(block.clone()), &mut room[..block.len()]) };
        work(block, words);
    })
}

/// Does `count` pieces of work in parallel, each in a task of its own. The first failure wins.
pub fn each(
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
            lock(&failures).push((index, failure));
        }
    });
    let failures = failures.into_inner().unwrap_or_else(PoisonError::into_inner);
    failures.into_iter().min_by_key(|&(index, _)| index).map_or(Ok(()), |(_, failure)| Err(failure))
}
