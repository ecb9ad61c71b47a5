//! Stable, parallel sorts: by radix where the order is that of plain fields, and else by merging.

mod cached;
mod counting;
mod digits;
mod encoding;
mod key;
mod merge;
mod network;
mod parts;
mod quick;
mod radix;
mod register;
mod word;

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use key::Column;
pub use key::SortKey;
use merge::Comparator;
pub use merge::Merges;

use crate::abi::Kernel;
use crate::builders::Buffer;
use crate::cpu::Cpu;
use crate::heap::Failure;
use crate::memory::{Arena, Budget};
use crate::raw::{self, RawVec, Shared};
use crate::task::Task;

/// Up to this many words of room come from the stack, so that short sorts allocate none.
const STACK_WORDS: usize = 2048;
/// A trim waits for one more element for each this many picoseconds of the grain: 250 by default.
const TRIM_SLACK_COST: u64 = 100_000;
/// Looking through this many elements is worth another thread.
const SCAN_SHARE: usize = 1 << 16;

/// What is known of a sort when it is compiled.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct SortInfo {
    /// The size of an element.
    pub size: usize,
    /// The fields that decide the order, the most important first, if fields alone do.
    pub keys: Vec<SortKey>,
    pub calls_host: bool,
}

/// A sort, as generated code describes it.
///
/// Its methods need elements that have the keys, or that the comparator expects. There is a
/// comparator unless keys give the order of any elements.
#[derive(Clone, Copy)]
pub struct Sorter<'a> {
    info: &'a SortInfo,
    comparator: Option<Comparator>,
    cpu: Cpu,
}

impl<'a> Sorter<'a> {
    pub fn new(task: &Task<'a>, number: usize, merge: Option<Kernel>, env: *const u8) -> Self {
        let comparator = merge.map(|merge| Comparator { merge, env: Shared::new(env) });
        Sorter {
            info: &task.run.tables.sorts[number],
            comparator,
            cpu: task.run.settings.grain.keyed.cpu(),
        }
    }

    /// Gives the data of a sorted copy in the arena `home`. Only its first `limit` are valid.
    #[inline]
    pub unsafe fn sorted(
        self,
        task: &mut Task<'_>,
        home: usize,
        vector: RawVec,
        limit: usize,
    ) -> Result<*mut u8, Failure> {
        let output = task.arenas[home].allocate(vector.len, self.info.size)?;
        // SAFETY: passed on from the caller; the output is new.
        unsafe {
            if !self.sort_in_registers(vector, output) {
                self.sort(task, vector, output, limit.min(vector.len))?;
            }
        }
        Ok(output)
    }

    /// If enough has come in to repay it, leaves in `buffer` only the `limit` elements that sort
    /// first. A sort of about twice the limit for each `limit` merges takes O(n log limit) in all.
    pub unsafe fn trim(
        self,
        task: &mut Task<'_>,
        buffer: &mut Buffer,
        limit: usize,
    ) -> Result<(), Failure> {
        let limit = limit.max(1);
        let slack = (task.run.settings.grain.piece_cost / TRIM_SLACK_COST) as usize;
        buffer.trim_from = limit.saturating_mul(2).saturating_add(slack);
        if buffer.len < buffer.trim_from {
            return Ok(());
        }
        let mut scratch = Arena::new(task.run.budget);
        let sorted = scratch.allocate(buffer.len, self.info.size)?;
        // SAFETY: passed on from the caller; the scratch is new, and the buffer holds `limit`.
        unsafe {
            self.sort(task, buffer.contents(), sorted, limit)?;
            raw::copy(sorted, buffer.data, limit * self.info.size);
        }
        (buffer.len, buffer.sorted) = (limit, limit);
        Ok(())
    }

    /// The short way for a few numbers. Tells whether it serves.
    #[inline]
    unsafe fn sort_in_registers(self, RawVec { data, len }: RawVec, output: *mut u8) -> bool {
        let size = self.info.size;
        let encoding =
            Column::first(&self.info.keys, self.cpu).and_then(|column| column.of_whole(size));
        // SAFETY: the caller passes these scalars and room for them.
        encoding.is_some_and(|encoding| unsafe {
            match size {
                4 => quick::sort_few::<u32>(self.cpu, encoding, data.cast(), output.cast(), len),
                8 => quick::sort_few::<u64>(self.cpu, encoding, data.cast(), output.cast(), len),
                _ => false,
            }
        })
    }

    #[inline(never)]
    unsafe fn sort(
        self,
        task: &mut Task<'_>,
        vector: RawVec,
        output: *mut u8,
        limit: usize,
    ) -> Result<(), Failure> {
        let SortInfo { size, ref keys, calls_host } = *self.info;
        let input = Elements { data: Shared::new(vector.data), len: vector.len, size };
        let output = Elements { data: Shared::new(output), ..input };
        // SAFETY: passed on from the caller.
        unsafe {
            match (Column::first(keys, self.cpu), self.comparator) {
                _ if input.len < 2 || limit == 0 => {
                    raw::copy(input.at(0), output.at(0), limit * size);
                    Ok(())
                }
                (Some(column), comparator)
                    if comparator.is_none() || !self.has_nan(task, input) =>
                {
                    radix::sort(task, column, input, output, limit)
                }
                (_, comparator) => {
                    let comparator = comparator.expect("keys or a comparator give the order");
                    comparator.sort(task, task.threads_for(calls_host), input, output, limit)
                }
            }
        }
    }

    /// Whether a key that excludes NaN is one.
    unsafe fn has_nan(self, task: &Task<'_>, elements: Elements) -> bool {
        let found = AtomicBool::new(false);
        task.run.crew.share_range(elements.len, SCAN_SHARE, &|rows| {
            let mut keys = self.info.keys.iter().filter(|key| key.excludes_nan);
            // SAFETY: passed on from the caller.
            if keys.any(|key| unsafe { key.has_nan(elements.part(rows.clone())) }) {
                found.store(true, Relaxed);
            }
        });
        found.into_inner()
    }
}

/// Consecutive elements, or room for them.
#[derive(Clone, Copy)]
struct Elements {
    data: Shared,
    len: usize,
    size: usize,
}

impl Elements {
    #[inline]
    fn at(self, row: usize) -> *mut u8 {
        self.data.at(row * self.size)
    }

    fn part(self, rows: Range<usize>) -> Elements {
        Elements { data: Shared::new(self.at(rows.start)), len: rows.len(), ..self }
    }
}

/// Calls `work`, which must be inlined, with a common size as a constant: a copy then is no call.
#[inline(always)]
fn by_size(size: usize, work: impl FnOnce(usize)) {
    macro_rules! constants {
        ($($size:literal)*) => {
            match size {
                $($size => work($size),)*
                _ => work(size),
            }
        };
    }
    constants!(1 2 4 8 12 16 20 24 32 40 48 56 64)
}

#[inline]
fn with_room(
    budget: &Arc<Budget>,
    words: usize,
    work: impl FnOnce(&mut [MaybeUninit<u64>]) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (mut stack, mut scratch) = ([const { MaybeUninit::uninit() }; STACK_WORDS], None);
    work(if words <= STACK_WORDS {
        &mut stack[..words]
    } else {
        let room = scratch.insert(Arena::new(budget)).allocate(words, size_of::<u64>())?;
        // SAFETY: the room was just allocated, and lives to the end of this function.
        unsafe { std::slice::from_raw_parts_mut(room.cast(), words) }
    })
}
