//! The threads and the memory for the passes over rows that an export makes outside its program.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_buffer::Buffer;
use weld_runtime::{Block, Budget, Crew};

use super::kept::buffer_of;
use crate::{Context, Error};

/// About 30 µs of work, which is worth another thread.
pub const PART_ROWS: usize = 1 << 13;

pub struct Workers {
    crew: Crew,
    budget: Arc<Budget>,
}

impl Workers {
    /// With the threads and the memory limit of `context`.
    pub fn of(context: &Context) -> Result<Workers, Error> {
        let heap = context.begin_run()?.sibling();
        Ok(Workers { crew: heap.crew(), budget: heap.budget().clone() })
    }

    /// What `work` gives for each part of `len` rows, in order.
    pub fn map<T: Send>(&self, len: usize, work: impl Fn(Range<usize>) -> T + Sync) -> Vec<T> {
        self.map_with(len, std::iter::repeat(()), |rows, ()| work(rows))
    }

    /// As [`Workers::map`], and each part takes one of `outputs`.
    pub fn map_with<O: Send, T: Send>(
        &self,
        len: usize,
        outputs: impl Iterator<Item = O>,
        work: impl Fn(Range<usize>, O) -> T + Sync,
    ) -> Vec<T> {
        const ONCE: &str = "each part has an output, and runs once";
        let count = len.div_ceil(PART_ROWS);
        let slots: Vec<_> = outputs.take(count).map(|it| Mutex::new((Some(it), None))).collect();
        self.crew.share(count, &|part| {
            let (output, outcome) = &mut *slots[part].lock().expect(ONCE);
            let rows = part * PART_ROWS..len.min((part + 1) * PART_ROWS);
            *outcome = Some(work(rows, output.take().expect(ONCE)));
        });
        slots.into_iter().map(|slot| slot.into_inner().expect(ONCE).1.expect(ONCE)).collect()
    }

    /// A buffer of `count` numbers from the runtime's pool, whose pages are mostly mapped already.
    ///
    /// # Safety
    /// Unless it fails, `fill` writes all of them.
    pub unsafe fn buffer<N>(
        &self,
        count: usize,
        fill: impl FnOnce(&mut [MaybeUninit<N>]) -> Result<(), Error>,
    ) -> Result<Buffer, Error> {
        let block = Block::new(count.saturating_mul(size_of::<N>()), &self.budget)?;
        // SAFETY: the block is ours alone, has this size, and is aligned for any number.
        fill(unsafe { std::slice::from_raw_parts_mut(block.start().cast(), count) })?;
        // SAFETY: the block keeps its bytes, which are now written.
        Ok(unsafe { buffer_of(block.addresses(), Arc::new(block)) })
    }
}

/// Consecutive pieces of `whole`, of these sizes.
pub fn pieces<T>(
    mut whole: &mut [T],
    sizes: impl Iterator<Item = usize>,
) -> impl Iterator<Item = &mut [T]> {
    sizes.map(move |size| whole.split_off_mut(..size).expect("the pieces fit"))
}

/// The sum of the sizes before each.
pub fn starts(sizes: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
    sizes.scan(0, |total, size| Some(std::mem::replace(total, *total + size)))
}
