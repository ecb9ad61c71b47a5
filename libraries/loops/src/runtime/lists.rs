//! Lists, and what is done to many of their items at once.

use std::ptr;

use super::heap::Heap;
use crate::{Layout, Raised};

const LEAST_CAPACITY: usize = 4;
/// A shorter list grows fourfold, which saves copies and wastes little.
const SHORT_BYTES: usize = 64 << 10;

/// The header of a list. Its items lie one after another.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct List {
    /// The first item.
    pub data: *mut u8,
    /// The number of items.
    pub len: usize,
    /// How many items fit from `data` on.
    pub(crate) capacity: usize,
    /// The start of the buffer. Items that were taken from the front leave room there.
    base: *mut u8,
    /// The host's object that it stands for, or null.
    pub origin: *mut (),
    /// How often a deque has lost items, or a dictionary's entries have got gaps or moved.
    pub(crate) shifts: usize,
}

impl List {
    pub(crate) const EMPTY: List = {
        let data = ptr::dangling_mut::<u64>().cast();
        List { data, len: 0, capacity: 0, base: data, origin: ptr::null_mut(), shifts: 0 }
    };

    /// An empty list with room for `capacity` items.
    pub(crate) fn new<'h>(
        heap: &mut Heap,
        item: &Layout,
        capacity: usize,
    ) -> Result<&'h mut List, Raised> {
        let header = heap.allocate(1, size_of::<List>(), true)?.cast::<List>();
        // SAFETY: the cell is new, and lives until a collection that does not find it.
        let list = unsafe {
            header.write(List::EMPTY);
            &mut *header
        };
        if capacity > 0 {
            list.relocate(heap, item, 0, capacity)?;
        }
        Ok(list)
    }

    /// The address of an item.
    #[inline]
    pub fn at(&self, item: &Layout, position: usize) -> *mut u8 {
        self.data.wrapping_add(position * item.size)
    }

    /// Moves the items to a new buffer, with room for `front` more before them.
    pub(crate) fn relocate(
        &mut self,
        heap: &mut Heap,
        item: &Layout,
        front: usize,
        capacity: usize,
    ) -> Result<(), Raised> {
        let base = heap.allocate(front.saturating_add(capacity), item.size, item.has_pointers)?;
        let data = base.wrapping_add(front * item.size);
        // SAFETY: the new buffer holds at least as many items.
        unsafe { data.copy_from_nonoverlapping(self.data, self.len * item.size) };
        *self = List { data, capacity, base, ..*self };
        Ok(())
    }

    /// Makes room for this many more items.
    #[inline]
    pub(crate) fn reserve(
        &mut self,
        heap: &mut Heap,
        item: &Layout,
        more: usize,
    ) -> Result<(), Raised> {
        let wanted = self.len.saturating_add(more);
        if wanted <= self.capacity {
            return Ok(());
        }
        let factor = if self.len * item.size < SHORT_BYTES { 4 } else { 2 };
        self.relocate(heap, item, 0, wanted.max(factor * self.len).max(LEAST_CAPACITY))
    }

    /// Opens a gap at `position`, and gives its address.
    pub(crate) fn insert(
        &mut self,
        heap: &mut Heap,
        item: &Layout,
        position: usize,
    ) -> Result<*mut u8, Raised> {
        if position == 0 && item.size > 0 {
            if self.data == self.base {
                let room = self.len.max(LEAST_CAPACITY);
                self.relocate(heap, item, room, self.len + room)?;
            }
            (self.data, self.capacity) = (self.data.wrapping_sub(item.size), self.capacity + 1);
            self.len += 1;
        } else {
            self.resize_part(heap, item, position, 0, 1)?;
        }
        Ok(self.at(item, position))
    }

    /// Makes the `old` items from `start` on into room for `new` ones.
    pub(crate) fn resize_part(
        &mut self,
        heap: &mut Heap,
        item: &Layout,
        start: usize,
        old: usize,
        new: usize,
    ) -> Result<(), Raised> {
        if start == 0 && new < old && old < self.len {
            (self.data, self.capacity) = (self.at(item, old - new), self.capacity - (old - new));
        } else {
            self.reserve(heap, item, new.saturating_sub(old))?;
            let rest = (self.len - start - old) * item.size;
            // SAFETY: there is room for the new length.
            unsafe { self.at(item, start + new).copy_from(self.at(item, start + old), rest) };
        }
        self.len = self.len - old + new;
        Ok(())
    }

    /// Puts the items of `other`, which is a copy of some header, in place of `count` items.
    pub(crate) fn splice(
        &mut self,
        heap: &mut Heap,
        item: &Layout,
        start: usize,
        count: usize,
        mut other: List,
    ) -> Result<(), Raised> {
        if other.base == self.base && other.len > 0 {
            other.relocate(heap, item, 0, other.len)?;
        }
        self.resize_part(heap, item, start, count, other.len)?;
        // SAFETY: the gap has that many items, and is in another buffer.
        unsafe { self.at(item, start).copy_from_nonoverlapping(other.data, other.len * item.size) };
        Ok(())
    }

    /// A new list of `count` items at regular steps, which are all within this one.
    pub(crate) fn slice<'h>(
        &self,
        heap: &mut Heap,
        item: &Layout,
        start: usize,
        step: isize,
        count: usize,
    ) -> Result<&'h mut List, Raised> {
        let part = List::new(heap, item, count)?;
        part.len = count;
        let (runs, run) = if step == 1 { (count.min(1), count) } else { (count, 1) };
        for number in 0..runs {
            let from = self.at(item, start.wrapping_add_signed(step * number as isize));
            // SAFETY: both runs are within their lists.
            unsafe { part.at(item, number).copy_from_nonoverlapping(from, run * item.size) };
        }
        Ok(part)
    }

    pub(crate) fn repeat<'h>(
        &self,
        heap: &mut Heap,
        item: &Layout,
        times: usize,
    ) -> Result<&'h mut List, Raised> {
        let whole = List::new(heap, item, self.len.saturating_mul(times))?;
        whole.len = whole.capacity;
        // SAFETY: the new buffer holds the items that many times.
        unsafe { tile(whole.data, whole.len * item.size, self.data, self.len * item.size) };
        Ok(whole)
    }
}

/// Fills `bytes` with copies of a pattern.
///
/// # Safety
/// The two do not overlap, and `bytes` is a multiple of `period`.
pub unsafe fn tile(to: *mut u8, bytes: usize, pattern: *const u8, period: usize) {
    /// Copying from a start of this size keeps the source in the first cache.
    const WARM: usize = 8 << 10;
    if bytes == 0 {
        return;
    }
    // SAFETY: each copy is from the part that is done to the part after it.
    unsafe {
        to.copy_from_nonoverlapping(pattern, period);
        let (mut done, mut source) = (period, period);
        while done < bytes {
            let step = source.min(bytes - done);
            to.add(done).copy_from_nonoverlapping(to, step);
            done += step;
            if source < WARM {
                source = done;
            }
        }
    }
}
