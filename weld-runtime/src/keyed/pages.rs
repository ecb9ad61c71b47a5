//! The memory of partitions: pages of one size, cut from large slabs and used again.

use std::sync::Arc;

use weld_data::Fault;

use crate::memory::{Arena, Budget};

/// A block of its own, which an arena aligns to a cache line.
const SMALLEST_SLAB: usize = 32 << 10;
const LARGEST_SLAB: usize = 8 << 20;

pub struct Pages {
    pub page_bytes: usize,
    slab_bytes: usize,
    arena: Arena,
    free: Vec<*mut u8>,
}

impl Pages {
    /// For about `bytes` in all. A page is a number of cache lines.
    pub fn new(page_bytes: usize, bytes: usize, budget: &Arc<Budget>) -> Pages {
        let slab_bytes = bytes.clamp(SMALLEST_SLAB, LARGEST_SLAB).next_power_of_two();
        Pages { page_bytes, slab_bytes, arena: Arena::new(budget), free: Vec::new() }
    }

    /// Whether a page is likely to leave the caches before it is read.
    pub fn are_many(&self) -> bool {
        self.slab_bytes == LARGEST_SLAB
    }

    pub fn take(&mut self) -> Result<*mut u8, Fault> {
        if self.free.is_empty() {
            let bytes = self.page_bytes;
            let slab = self.arena.allocate(1, self.slab_bytes.max(bytes))?;
            let numbers = (0..(self.slab_bytes / bytes).max(1)).rev();
            self.free.extend(numbers.map(|number| slab.wrapping_add(number * bytes)));
        }
        Ok(self.free.pop().expect("a slab holds a page"))
    }

    pub fn reuse(&mut self, pages: impl IntoIterator<Item = *mut u8>) {
        self.free.extend(pages);
    }
}
