//! The memory of a run: cells that a mark-and-sweep collector frees, and that never move.
//!
//! Generated code names its roots where it lets a collection happen. Within cells every word is
//! taken for an address, so the collector needs no types, and a slice keeps its whole text.

use std::ptr;
use std::sync::Arc;

use weld::native::{Allowance, Block};

use crate::Raised;
use crate::error::IRREGULAR;

/// Anything larger is a chunk of its own.
const LARGEST_CELL: usize = 8 << 10;
const SIZES: usize = 18;
const CELLS_IN_FIRST_CHUNK: usize = 8;
/// The system allocator keeps blocks of up to about this size at hand.
const FIRST_CHUNK: usize = 960;
const LARGEST_CHUNK: usize = 128 << 10;
/// The least that is allocated between two collections. It fits a core's own cache.
const LEAST_BETWEEN_COLLECTIONS: usize = if cfg!(debug_assertions) { 1 << 10 } else { 512 << 10 };

/// Cells of one size.
struct Chunk {
    block: Arc<Block>,
    cell: usize,
    has_pointers: bool,
}

impl Chunk {
    fn cells(&self) -> usize {
        self.block.size() / self.cell
    }
}

/// The cells of one size that can be handed out.
#[derive(Clone, Copy)]
struct Supply {
    /// Each holds the address of the next.
    freed: *mut u8,
    unused: *mut u8,
    end: *mut u8,
    chunks: u32,
}

const NO_SUPPLY: Supply =
    Supply { freed: ptr::null_mut(), unused: ptr::null_mut(), end: ptr::null_mut(), chunks: 0 };

#[repr(C)]
pub struct Heap {
    /// A collection is due once this is negative.
    pub credit: isize,
    supplies: [[Supply; SIZES]; 2],
    chunks: Vec<Chunk>,
    /// Those that are never freed, and lead to no others.
    frozen: Vec<Chunk>,
    allowance: Allowance,
    size: usize,
    /// The bytes past which a piece gives up.
    pub most: usize,
}

/// The number of the least size that holds `bytes`, and that size: 16, 32, 48, 64, 96, 128, 192, ...
#[inline]
fn size_for(bytes: usize) -> (usize, usize) {
    let last = bytes.max(1) - 1;
    if last < 64 {
        return (last / 16, (last | 15) + 1);
    }
    let shift = last.ilog2() as usize - 1;
    (2 * shift + (last >> shift) - 8, ((last >> shift) + 1) << shift)
}

impl Heap {
    pub fn new(allowance: Allowance) -> Heap {
        let credit = LEAST_BETWEEN_COLLECTIONS as isize;
        Heap {
            credit,
            supplies: [[NO_SUPPLY; SIZES]; 2],
            chunks: Vec::new(),
            frozen: Vec::new(),
            allowance,
            size: 0,
            most: usize::MAX,
        }
    }

    /// Room for `count` items. If they have pointers it is zeroed, since the collector reads it.
    #[inline]
    pub fn allocate(
        &mut self,
        count: usize,
        size: usize,
        has_pointers: bool,
    ) -> Result<*mut u8, Raised> {
        let bytes = count.saturating_mul(size);
        if bytes > LARGEST_CELL {
            self.credit = self.credit.saturating_sub_unsigned(bytes);
            let bytes = bytes.checked_next_multiple_of(8).unwrap_or(usize::MAX);
            return self.add_chunk(bytes, bytes, has_pointers);
        }
        let (number, size) = size_for(bytes);
        self.credit -= size as isize;
        let supply = &mut self.supplies[usize::from(has_pointers)][number];
        let cell = supply.freed;
        if cell.is_null() {
            if supply.unused == supply.end {
                self.refill(number, size, has_pointers)?;
            }
            let supply = &mut self.supplies[usize::from(has_pointers)][number];
            let next = supply.unused.wrapping_add(size);
            return Ok(std::mem::replace(&mut supply.unused, next));
        }
        // SAFETY: a freed cell is the heap's, and starts with the address of the next.
        unsafe {
            supply.freed = cell.cast::<*mut u8>().read();
            if has_pointers {
                cell.write_bytes(0, size);
            }
        }
        Ok(cell)
    }

    #[cold]
    fn refill(&mut self, number: usize, size: usize, has_pointers: bool) -> Result<(), Raised> {
        let supply = self.supplies[usize::from(has_pointers)][number];
        let first = (FIRST_CHUNK / size).clamp(1, CELLS_IN_FIRST_CHUNK);
        let cells = (first << (2 * supply.chunks.min(8))).min(LARGEST_CHUNK / size);
        let unused = self.add_chunk(cells * size, size, has_pointers)?;
        let (end, chunks) = (unused.wrapping_add(cells * size), supply.chunks.saturating_add(1));
        self.supplies[usize::from(has_pointers)][number] = Supply { unused, end, chunks, ..supply };
        Ok(())
    }

    fn add_chunk(
        &mut self,
        bytes: usize,
        cell: usize,
        has_pointers: bool,
    ) -> Result<*mut u8, Raised> {
        if self.size.saturating_add(bytes) > self.most {
            return Err(IRREGULAR.clone());
        }
        let block = Arc::new(self.allowance.block(bytes)?);
        self.size += block.size();
        let start = block.start();
        if has_pointers {
            // SAFETY: the block is new, and of this size.
            unsafe { start.write_bytes(0, bytes) };
        }
        self.chunks.push(Chunk { block, cell, has_pointers });
        Ok(start)
    }

    /// Takes over all cells of another heap. Those that it had free are so again after a collection.
    pub fn absorb(&mut self, other: &mut Heap) {
        self.credit = self.credit.saturating_sub_unsigned(other.size);
        self.size += other.size;
        self.chunks.append(&mut other.chunks);
        *other = Heap::new(other.allowance.clone());
    }

    /// Counts all that is allocated so far as alive, which puts off the next collection. If none of
    /// it is written to again, collections need not even read it.
    pub fn settle(&mut self, stays_unchanged: bool) {
        self.credit = self.size.max(LEAST_BETWEEN_COLLECTIONS) as isize;
        if stays_unchanged && self.size > LEAST_BETWEEN_COLLECTIONS {
            self.frozen.append(&mut self.chunks);
            (self.supplies, self.size) = ([[NO_SUPPLY; SIZES]; 2], 0);
        }
    }

    /// Its bytes, in use or not.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Orders the chunks, as [`Heap::cell_at`] needs.
    pub fn sort(&mut self) {
        self.chunks.sort_by_key(|chunk| chunk.block.start());
    }

    /// The numbers of the chunk and of the cell in which an address lies.
    fn find(&self, address: usize) -> Option<(usize, usize)> {
        let before = self.chunks.partition_point(|chunk| chunk.block.start().addr() <= address);
        let chunk = &self.chunks[before.checked_sub(1)?];
        let offset = address - chunk.block.start().addr();
        (offset < chunk.block.size()).then(|| (before - 1, offset / chunk.cell))
    }

    /// The start and the size of the cell in which an address lies, and its block if it has that alone.
    pub fn cell_at(&self, address: *const u8) -> Option<(*mut u8, usize, Option<Arc<Block>>)> {
        let (chunk, cell) = self.find(address.addr())?;
        let Chunk { block, cell: size, .. } = &self.chunks[chunk];
        let start = block.start().wrapping_add(cell * size);
        Some((start, *size, (*size > LARGEST_CELL).then(|| block.clone())))
    }

    /// Frees the cells that `roots` do not lead to. Addresses outside this heap are not followed.
    pub fn collect(&mut self, roots: Vec<usize>) {
        self.sort();
        let mut marks: Vec<_> =
            self.chunks.iter().map(|chunk| vec![false; chunk.cells()]).collect();
        let alive = self.mark(roots, &mut marks);
        self.credit = alive.max(LEAST_BETWEEN_COLLECTIONS) as isize;
        for supply in self.supplies.as_flattened_mut() {
            *supply = Supply { chunks: supply.chunks, ..NO_SUPPLY };
        }
        let mut marks = marks.into_iter();
        let mut spare = 2 * LEAST_BETWEEN_COLLECTIONS;
        self.chunks.retain(|chunk| {
            let marks = marks.next().expect("each chunk has marks");
            if chunk.cell > LARGEST_CELL {
                return marks[0];
            }
            if !marks.contains(&true) {
                let Some(left) = spare.checked_sub(chunk.block.size()) else { return false };
                spare = left;
            }
            let supply =
                &mut self.supplies[usize::from(chunk.has_pointers)][size_for(chunk.cell).0];
            for number in (0..marks.len()).rev().filter(|&number| !marks[number]) {
                // SAFETY: the cell is within the chunk, and nothing leads to it.
                unsafe {
                    let cell = chunk.block.start().add(number * chunk.cell);
                    if cfg!(debug_assertions) {
                        cell.write_bytes(0xdb, chunk.cell);
                    }
                    cell.cast::<*mut u8>().write(std::mem::replace(&mut supply.freed, cell));
                }
            }
            true
        });
        self.size = self.chunks.iter().map(|chunk| chunk.block.size()).sum();
    }

    /// Gives the bytes of the marked cells.
    fn mark(&self, mut pending: Vec<usize>, marks: &mut [Vec<bool>]) -> usize {
        let (Some(first), Some(last)) = (self.chunks.first(), self.chunks.last()) else { return 0 };
        let addresses = first.block.addresses().start..last.block.addresses().end;
        let (mut alive, mut gap) = (0, 0..0);
        // Borrowed text may lie between the chunks, and then mostly where the last did.
        let mut is_own = |&&address: &&usize| {
            if !addresses.contains(&address) || gap.contains(&address) {
                return false;
            }
            let next = self.chunks.partition_point(|chunk| chunk.block.addresses().end <= address);
            let start = self.chunks[next].block.start().addr();
            if address < start {
                gap = self.chunks[next - 1].block.addresses().end..start;
            }
            address >= start
        };
        while let Some(address) = pending.pop() {
            let Some((number, cell)) = self.find(address) else { continue };
            let chunk = &self.chunks[number];
            if !std::mem::replace(&mut marks[number][cell], true) {
                alive += chunk.cell;
                if chunk.has_pointers {
                    // SAFETY: the cell is within the chunk, which was zeroed.
                    let words = unsafe {
                        let start = chunk.block.start().add(cell * chunk.cell);
                        std::slice::from_raw_parts(start.cast::<usize>(), chunk.cell / 8)
                    };
                    pending.extend(words.iter().filter(&mut is_own));
                }
            }
        }
        alive
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_hold_what_is_asked_for_and_waste_under_a_half() {
        for bytes in 0..=LARGEST_CELL {
            let (number, size) = size_for(bytes);
            assert!(number < SIZES && bytes <= size && size <= (bytes * 3 / 2).max(bytes + 16));
            assert_eq!(size_for(size), (number, size));
        }
    }

    #[test]
    fn an_address_within_a_cell_keeps_it_and_what_it_points_to() {
        let context = weld::Context::new();
        let mut heap = Heap::new(Allowance::of(&context));
        let [outer, kept, _] = [(24, true), (1 << 20, false), (1 << 22, false)]
            .map(|(bytes, has_pointers)| heap.allocate(1, bytes, has_pointers).unwrap());
        // SAFETY: the cell has three words.
        unsafe { outer.cast::<*mut u8>().add(2).write(kept.add(1000)) };
        heap.collect(vec![outer.addr() + 9]);
        assert!((1 << 20..2 << 20).contains(&context.memory_usage()));
        heap.collect(Vec::new());
        assert!(context.memory_usage() < 1 << 20);
    }
}
