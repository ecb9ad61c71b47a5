//! Memory that dies together: small pieces bumped from chunks, and large blocks of their own.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::Arc;

use weld_data::Fault;

use super::Blocks;
use super::block::{Block, Budget, spoil};
use crate::cpu::CACHE_LINE;
use crate::raw;

const WORD: usize = 8;
/// From this size on, room starts on a cache line, so that no vector register straddles two.
const ALIGNED_FROM: usize = 256;
const FIRST_CHUNK: usize = 256;
const LARGEST_CHUNK: usize = 64 << 10;
/// Anything larger has its own block, and so can be freed alone.
const LARGEST_BUMP: usize = LARGEST_CHUNK / 4;

pub struct Arena {
    /// The chunk being filled: its start, first free byte and end.
    chunk: *mut u8,
    cursor: *mut u8,
    end: *mut u8,
    /// Chunks and large blocks by address.
    blocks: BTreeMap<usize, Block>,
    held: usize,
    /// What may be held before the next collection is worth its time.
    pub(super) collect_above: usize,
    budget: Arc<Budget>,
}

// SAFETY: the pointers are into blocks that the arena owns.
unsafe impl Send for Arena {}

impl Arena {
    pub fn new(budget: &Arc<Budget>) -> Arena {
        let null = ptr::null_mut();
        Arena {
            chunk: null,
            cursor: null,
            end: null,
            blocks: BTreeMap::new(),
            held: 0,
            collect_above: 0,
            budget: budget.clone(),
        }
    }

    pub fn budget(&self) -> &Arc<Budget> {
        &self.budget
    }

    pub fn held(&self) -> usize {
        self.held
    }

    /// Uninitialized room for `count` elements of `size` bytes, aligned for any type.
    #[inline]
    pub fn allocate(&mut self, count: usize, size: usize) -> Result<*mut u8, Fault> {
        let bytes = bytes_for(count, size);
        if bytes == 0 {
            return Ok(ptr::dangling_mut::<u64>().cast());
        }
        if bytes > LARGEST_BUMP {
            return self.add_block(bytes);
        }
        let padding =
            if bytes >= ALIGNED_FROM { self.cursor.addr().wrapping_neg() % CACHE_LINE } else { 0 };
        let mut start = self.cursor.wrapping_add(padding);
        if padding + bytes > self.end.addr() - self.cursor.addr() {
            self.start_chunk(bytes)?;
            start = self.cursor;
        }
        self.cursor = start.wrapping_add(bytes);
        Ok(start)
    }

    /// Moves `value` here. It is never dropped.
    pub fn place<T>(&mut self, value: T) -> Result<*mut T, Fault> {
        const { assert!(align_of::<T>() <= WORD) };
        let room = self.allocate(1, size_of::<T>())?.cast::<T>();
        // SAFETY: the room is new, large enough and aligned.
        unsafe { room.write(value) };
        Ok(room)
    }

    /// Trades room for `capacity` elements, `used` of them filled, for room for `wanted`.
    ///
    /// # Safety
    /// `old` came from an arena with that capacity and size, and is not used afterwards.
    pub unsafe fn enlarge(
        &mut self,
        old: *mut u8,
        [used, capacity, wanted]: [usize; 3],
        size: usize,
    ) -> Result<*mut u8, Fault> {
        let (had, needs) = (bytes_for(capacity, size), bytes_for(wanted, size));
        if had > LARGEST_BUMP
            && let Some(block) = self.blocks.get_mut(&old.addr())
            && block.grow_in_place(needs)?
        {
            self.held += needs - had;
            return Ok(old);
        }
        let new = self.allocate(wanted, size)?;
        // SAFETY: the new room is distinct from the old, and both hold `used` elements.
        unsafe { raw::copy(old, new, used * size) };
        self.release(old, capacity, size);
        Ok(new)
    }

    /// Frees an allocation early, if it is a block of this arena.
    pub fn release(&mut self, start: *mut u8, count: usize, size: usize) {
        if bytes_for(count, size) > LARGEST_BUMP
            && let Some(block) = self.blocks.remove(&start.addr())
        {
            self.held -= block.size();
        }
    }

    /// Frees everything, but keeps one chunk for the next round.
    #[inline]
    pub fn reset(&mut self) {
        // SAFETY: this is the used part of the chunk, which dies here.
        unsafe { spoil(self.chunk, self.cursor.addr() - self.chunk.addr()) };
        self.cursor = self.chunk;
        self.collect_above = 0;
        if self.held != self.end.addr() - self.chunk.addr() {
            self.retain(|_| false);
        }
    }

    /// Takes over what `other` holds, unless that is only an empty chunk.
    pub fn absorb(&mut self, other: &mut Arena) {
        if other.cursor == other.chunk && other.held == other.end.addr() - other.chunk.addr() {
            return;
        }
        let mut other = std::mem::replace(other, Arena::new(&self.budget));
        if other.blocks.len() > self.blocks.len() {
            std::mem::swap(&mut self.blocks, &mut other.blocks);
        }
        self.blocks.extend(other.blocks);
        self.held += other.held;
    }

    pub fn into_blocks(self) -> Blocks {
        Blocks::new(self.blocks.into_values())
    }

    /// The start of the block that holds `address`.
    pub(super) fn block_of(&self, address: *const u8) -> Option<usize> {
        let (&start, block) = self.blocks.range(..=address.addr()).next_back()?;
        (address.addr() - start < block.size()).then_some(start)
    }

    /// Frees each block whose start fails `keep`, except the chunk being filled.
    pub(super) fn retain(&mut self, keep: impl Fn(usize) -> bool) {
        let chunk = self.chunk.addr();
        self.blocks.retain(|&start, _| start == chunk || keep(start));
        self.held = self.blocks.values().map(Block::size).sum();
    }

    #[cold]
    fn start_chunk(&mut self, bytes: usize) -> Result<(), Fault> {
        let doubled = (2 * (self.end.addr() - self.chunk.addr())).clamp(FIRST_CHUNK, LARGEST_CHUNK);
        let size = doubled.min(self.budget.largest_chunk).max(bytes);
        self.chunk = self.add_block(size)?;
        (self.cursor, self.end) = (self.chunk, self.chunk.wrapping_add(size));
        Ok(())
    }

    fn add_block(&mut self, size: usize) -> Result<*mut u8, Fault> {
        let block = Block::new(size, &self.budget)?;
        let start = block.start();
        self.held += size;
        self.blocks.insert(start.addr(), block);
        Ok(start)
    }
}

/// Saturates, so that a size beyond the address space is refused like any other that is too large.
fn bytes_for(count: usize, size: usize) -> usize {
    count.saturating_mul(size).saturating_add(WORD - 1) & !(WORD - 1)
}
