//! A growing array in an arena.

use std::ptr;

use weld_data::{Fault, MergeOp, Type};

use super::combine;
use crate::memory::Arena;
use crate::raw::RawVec;

const FIRST_CAPACITY: usize = 4;

/// The methods take the element size, which must be the same in every call, and the arenas of the
/// task that is filling the buffer.
#[repr(C)]
pub struct Buffer {
    pub data: *mut u8,
    pub len: usize,
    pub capacity: usize,
    /// The arena that it grows in.
    pub home: usize,
    /// 1 if it is part of an output too large for the caches, which stores should then bypass.
    pub streams: usize,
    /// Of a bounded builder: how many elements its last trim left, in order, at the start.
    pub sorted: usize,
    /// Of a bounded builder: below this length a trim does nothing.
    pub trim_from: usize,
}

impl Buffer {
    pub const fn new(home: usize) -> Buffer {
        let data = ptr::dangling_mut::<u64>().cast();
        Buffer { data, len: 0, capacity: 0, home, streams: 0, sorted: 0, trim_from: 0 }
    }

    pub fn contents(&self) -> RawVec {
        RawVec { data: self.data, len: self.len }
    }

    pub fn at(&self, index: usize, size: usize) -> *mut u8 {
        self.data.wrapping_add(index * size)
    }

    /// Makes room for `more` elements. A first request is met exactly, and later ones by doubling.
    #[inline]
    pub fn reserve(&mut self, arenas: &mut [Arena], more: usize, size: usize) -> Result<(), Fault> {
        if self.capacity == 0 && more >= FIRST_CAPACITY {
            (self.data, self.capacity) = (arenas[self.home].allocate(more, size)?, more);
        }
        if more > self.capacity - self.len { self.grow(arenas, more, size) } else { Ok(()) }
    }

    /// Adds `count` uninitialized elements, and gives the address of the first.
    #[inline]
    pub fn extend(
        &mut self,
        arenas: &mut [Arena],
        count: usize,
        size: usize,
    ) -> Result<*mut u8, Fault> {
        self.reserve(arenas, count, size)?;
        self.len += count;
        Ok(self.at(self.len - count, size))
    }

    /// Combines each further run of `len` elements into the first, and keeps only that.
    ///
    /// # Safety
    /// An element is `lanes` values of the numeric type `ty`.
    pub unsafe fn fold(&mut self, ty: Type, op: MergeOp, len: usize, lanes: usize) {
        for start in (len..self.len).step_by(len) {
            let (run, count) = (self.at(start, lanes * ty.size()), len.min(self.len - start));
            // SAFETY: the run is filled, and lies after the first.
            unsafe { combine(ty, op, self.data, run, count * lanes) };
        }
        self.len = self.len.min(len);
    }

    pub fn release(&mut self, arenas: &mut [Arena], size: usize) {
        arenas[self.home].release(self.data, self.capacity, size);
        *self = Buffer::new(self.home);
    }

    fn grow(&mut self, arenas: &mut [Arena], more: usize, size: usize) -> Result<(), Fault> {
        let doubled = (2 * self.capacity).max(FIRST_CAPACITY);
        let spare = doubled.saturating_sub(self.len.saturating_add(more));
        self.grow_by(&mut arenas[self.home], more, spare, size)
    }

    /// Makes room for `more` elements, and for `spare` others if the memory limit is far.
    pub(super) fn grow_by(
        &mut self,
        arena: &mut Arena,
        more: usize,
        spare: usize,
        size: usize,
    ) -> Result<(), Fault> {
        let needed = self.len.saturating_add(more);
        // Near the limit, room to spare must not be the reason that a run fails.
        let free = arena.budget().limit().saturating_sub(arena.budget().used()) / size;
        let capacity = needed.saturating_add(spare.min(free.saturating_sub(needed) / 4 * 3));
        // SAFETY: `data` has this capacity and size, and is replaced here.
        self.data = unsafe { arena.enlarge(self.data, [self.len, self.capacity, capacity], size)? };
        self.capacity = capacity;
        Ok(())
    }
}
