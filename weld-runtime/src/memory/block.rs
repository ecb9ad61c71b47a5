//! Blocks of system memory, the budget they count against, and the pool that keeps large ones.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use weld_data::Fault;

use super::usable_memory;
use crate::cpu::CACHE_LINE;
use crate::drill::count_down;

const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// From a few of this size on, the system allocator returns freed memory and faults it in again.
const POOLED_FROM: usize = 32 << 10;
/// Blocks of huge pages start at different multiples of this many bytes. Vectors that are read and
/// written in step then use different sets of the caches, and no load is taken for an earlier store's.
const STAGGER: usize = 17 * CACHE_LINE;
const STAGGERS: usize = 16;
const MOST_POOL_BYTES: usize = 1 << 30;
const POOL_BLOCKS: usize = 256;
/// Of a block up to this many times the pool's size, the pool keeps as much as fits.
const MOST_OVERSIZE: usize = 4;
const MOST_SPOILED: usize = 128 << 10;

/// Freed large blocks, oldest first. Writing to fresh pages takes up to ten times as long.
/// It is only tried a few times, so that a forked child cannot hang on it.
static POOL: Mutex<Vec<Allocation>> = Mutex::new(Vec::new());

/// Another thread holds it only briefly, and doing without it costs fresh pages.
fn pool() -> Option<MutexGuard<'static, Vec<Allocation>>> {
    const TRIES: usize = 256;
    (0..TRIES).find_map(|_| POOL.try_lock().inspect_err(|_| std::hint::spin_loop()).ok())
}

/// The bytes that a heap holds, and the most it may.
#[derive(Debug)]
pub struct Budget {
    used: AtomicUsize,
    limit: usize,
    /// The most bytes that an arena takes at once for small allocations.
    pub(super) largest_chunk: usize,
    /// The requests until a drill refuses one.
    pub(crate) countdown: AtomicU32,
}

impl Budget {
    pub fn new(limit: usize) -> Budget {
        Budget { used: 0.into(), limit, largest_chunk: limit / 16, countdown: 0.into() }
    }

    pub(crate) fn without_chunks(self) -> Budget {
        Budget { largest_chunk: 0, ..self }
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    fn charge(&self, wanted: usize) -> Result<(), Fault> {
        if count_down(&self.countdown, 1) {
            return Err(Fault::OutOfMemory { wanted });
        }
        let within = |used: usize| used.checked_add(wanted).filter(|&sum| sum <= self.limit);
        match self.used.fetch_update(Relaxed, Relaxed, within) {
            Ok(_) => Ok(()),
            Err(_) if self.limit == usize::MAX => Err(Fault::OutOfMemory { wanted }),
            Err(_) => Err(Fault::MemoryLimit { wanted, limit: self.limit }),
        }
    }

    fn refund(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }
}

/// Uninitialized memory that counts against a budget until it is dropped.
pub struct Block {
    allocation: Option<Allocation>,
    size: usize,
    budget: Arc<Budget>,
}

impl Block {
    pub fn new(size: usize, budget: &Arc<Budget>) -> Result<Block, Fault> {
        budget.charge(size)?;
        let allocation = match size {
            // Where each allocation has a block of its own, a sanitizer is to see its true end.
            ..PAGE if budget.largest_chunk > 0 => Allocation::padded(size),
            _ => Allocation::pooled(size).or_else(|| Allocation::fresh(size)),
        };
        let block = Block { allocation, size, budget: budget.clone() };
        if block.allocation.is_some() {
            Ok(block)
        } else {
            Err(Fault::OutOfMemory { wanted: size })
        }
    }

    pub fn start(&self) -> *mut u8 {
        self.allocation.as_ref().expect("only a dropped block is empty").start()
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn addresses(&self) -> Range<usize> {
        self.start().expose_provenance()..self.start().addr() + self.size
    }

    /// Grows into the room that the allocation has to spare, if that is enough.
    pub fn grow_in_place(&mut self, size: usize) -> Result<bool, Fault> {
        let fits = self.allocation.as_ref().is_some_and(|whole| size <= whole.size());
        if fits {
            self.budget.charge(size - self.size)?;
            self.size = size;
        }
        Ok(fits)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.budget.refund(self.size);
        if let Some(allocation) = self.allocation.take() {
            // SAFETY: the block is ours, and dies here.
            unsafe { spoil(allocation.start(), self.size) };
            allocation.retire();
        }
    }
}

/// Puts blocks of these sizes in the pool, and has the system map their pages until `stop` is set.
pub fn prepare_blocks(sizes: &[usize], budget: &Arc<Budget>, stop: &AtomicBool) {
    let mut room = pool_room();
    let fitting =
        sizes.iter().filter(|&&size| room.checked_sub(size).inspect(|&left| room = left).is_some());
    let blocks: Vec<_> = fitting.filter_map(|&size| Block::new(size, budget).ok()).collect();
    let pages = blocks
        .iter()
        .flat_map(|block| (0..block.size).step_by(PAGE).map(|at| block.start().wrapping_add(at)));
    for page in pages.take_while(|_| !stop.load(Relaxed)) {
        // SAFETY: the block is ours.
        unsafe { page.write_volatile(0) };
    }
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: any thread may ask.
    unsafe { libc::pthread_self() }
}

/// With the default limit of 80%, a full pool still leaves the process some memory.
fn pool_room() -> usize {
    MOST_POOL_BYTES.min(usable_memory().unwrap_or(usize::MAX) / 12) / HUGE_PAGE * HUGE_PAGE
}

/// With debug assertions, overwrites the start of dead memory, so that tests notice a use of it.
///
/// # Safety
/// The range is the caller's to write.
#[inline]
pub unsafe fn spoil(start: *mut u8, bytes: usize) {
    if cfg!(debug_assertions) && bytes > 0 {
        // SAFETY: passed on from the caller.
        unsafe { start.write_bytes(0xdb, bytes.min(MOST_SPOILED)) };
    }
}

struct Allocation {
    memory: NonNull<u8>,
    layout: Layout,
    /// The unused bytes at the start.
    skipped: usize,
    /// The thread that has freed it, in whose cache it may still be.
    last_user: libc::pthread_t,
}

// SAFETY: an allocation is the one owner of its memory.
unsafe impl Send for Allocation {}

impl Allocation {
    fn fresh(size: usize) -> Option<Allocation> {
        static HUGE_BLOCKS: AtomicUsize = AtomicUsize::new(0);
        let (align, skipped) = match size {
            HUGE_PAGE.. => (HUGE_PAGE, HUGE_BLOCKS.fetch_add(1, Relaxed) % STAGGERS * STAGGER),
            _ => (CACHE_LINE, 0),
        };
        let whole = size.max(1).checked_add(skipped)?;
        let layout = Layout::from_size_align(whole, align).ok()?.pad_to_align();
        // SAFETY: the size is not zero.
        let memory = NonNull::new(unsafe { alloc::alloc(layout) })?;
        if align == HUGE_PAGE {
            // A last page that is mostly empty would take memory that no budget counts.
            let filled = (whole + HUGE_PAGE / 2) / HUGE_PAGE * HUGE_PAGE;
            // SAFETY: both ranges are ours and page-aligned. The advice changes no contents.
            unsafe {
                libc::madvise(memory.as_ptr().cast(), filled, libc::MADV_HUGEPAGE);
                let rest = memory.as_ptr().add(filled).cast();
                libc::madvise(rest, layout.size() - filled, libc::MADV_NOHUGEPAGE);
            }
        }
        Some(Allocation { memory, layout, skipped, last_user: 0 })
    }

    /// The system allocator has a quick way only for its usual alignment.
    fn padded(size: usize) -> Option<Allocation> {
        let layout = Layout::from_size_align(size + CACHE_LINE, align_of::<u128>()).ok()?;
        // SAFETY: the size is not zero.
        let memory = NonNull::new(unsafe { alloc::alloc(layout) })?;
        Some(Allocation { memory, layout, skipped: memory.align_offset(CACHE_LINE), last_user: 0 })
    }

    fn start(&self) -> *mut u8 {
        self.memory.as_ptr().wrapping_add(self.skipped)
    }

    fn size(&self) -> usize {
        self.layout.size() - self.skipped
    }

    /// The smallest pooled allocation that holds `size` and wastes little, since no budget
    /// counts the waste. This thread's own come first.
    fn pooled(size: usize) -> Option<Allocation> {
        if size < POOLED_FROM {
            return None;
        }
        let mut pool = pool()?;
        let sizes = pool.iter().map(Allocation::size).enumerate().rev();
        let rounding = if size >= HUGE_PAGE { HUGE_PAGE } else { 0 };
        let fitting =
            sizes.filter(|&(_, held)| held >= size && held - size <= rounding.max(size / 8));
        let own = this_thread();
        let (index, _) = fitting.min_by_key(|&(at, held)| (pool[at].last_user != own, held))?;
        Some(pool.remove(index))
    }

    fn retire(mut self) {
        if self.layout.size() < POOLED_FROM {
            return;
        }
        let room = pool_room();
        if self.layout.size() > MOST_OVERSIZE * room || !self.release_from(room) {
            return;
        }
        let Some(mut pool) = pool() else { return };
        self.last_user = this_thread();
        pool.push(self);
        let resident = |allocation: &Allocation| allocation.layout.size().min(room);
        let mut held: usize = pool.iter().map(resident).sum();
        while held > room || pool.len() > POOL_BLOCKS {
            held -= resident(&pool.remove(0));
        }
    }

    /// Gives the system back the pages from `offset` on, a multiple of huge pages. Tells whether it took them.
    fn release_from(&self, offset: usize) -> bool {
        let (start, excess) =
            (self.memory.as_ptr().wrapping_add(offset), self.layout.size().saturating_sub(offset));
        // SAFETY: the range is ours, and its contents are dead.
        excess == 0 || unsafe { libc::madvise(start.cast(), excess, libc::MADV_DONTNEED) } == 0
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `fresh` allocated it with this layout.
        unsafe { alloc::dealloc(self.memory.as_ptr(), self.layout) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_bytes_past_a_huge_page_do_not_take_another() {
        // The system allocator maps so large a block anew.
        let size = 32 * HUGE_PAGE + 1;
        let (allocation, mut residence) = (Allocation::fresh(size).unwrap(), 0);
        // SAFETY: the byte and the page are within the allocation, and one page has one flag.
        unsafe {
            allocation.start().add(size - 1).write_volatile(1);
            let unused_page = allocation.memory.as_ptr().add(32 * HUGE_PAGE + HUGE_PAGE / 2);
            assert_eq!(libc::mincore(unused_page.cast(), 1, &mut residence), 0);
        }
        assert_eq!(residence & 1, 0);
    }

    #[test]
    fn releasing_the_end_of_an_allocation_keeps_its_start() {
        let allocation = Allocation::fresh(3 * HUGE_PAGE).unwrap();
        let [kept, released] = [-1, 0]
            .map(|step| allocation.memory.as_ptr().wrapping_add(HUGE_PAGE).wrapping_offset(step));
        // SAFETY: both bytes are within the allocation.
        let bytes = unsafe {
            kept.write_bytes(7, 2);
            assert!(allocation.release_from(HUGE_PAGE));
            [kept.read_volatile(), released.read_volatile()]
        };
        assert_eq!(bytes, [7, 0]);
    }
}
