//! The hash table behind dictionaries and keyed builders.
//!
//! ```text
//! slots:   | high 32 bits of the hash | entry number + 1 |   0 when free; linear probing
//! entries: | key | value | key | value | ...                  in the order of first merges
//! ```
//!
//! The entries are the `vec[{K, V}]` that `tovec` gives. A probe starts at `hash >> shift`, so
//! growing moves slots in order and hashes no key again.

use std::ptr;

use weld_data::{Fault, Type};

use super::Buffer;
use crate::keys::{self, Relation};
use crate::memory::{Arena, copy_vectors};
use crate::raw;

const ENTRY_BITS: u64 = u32::MAX as u64;
const MOST_KEYS: usize = 1 << 31;
const FIRST_SLOTS: usize = 64;
/// While the slots fit the first-level cache they are kept sparse, as a collision costs a
/// mispredicted branch on every merge of its key.
const SPARSE_SLOTS: usize = 4096;
/// How many entries ahead of the one being inserted a slot is fetched.
const PREFETCH_DISTANCE: usize = 16;

static NO_SLOTS: [u64; 2] = [0; 2];

/// The zero of every dictionary type.
pub static EMPTY_DICT: Dict = Dict::new(0);

#[repr(C)]
pub struct Dict {
    pub entries: Buffer,
    pub slots: *mut u64,
    pub shift: u64,
    /// The number of slots, less one.
    pub mask: usize,
    /// The number of entries at which the slots must grow.
    full_at: usize,
    /// The merges of a groupbuilder, as [`crate::abi::group_record`]s.
    pub log: Buffer,
}

// SAFETY: a dictionary changes only through `&mut`, or by the one task that owns its builder.
unsafe impl Sync for Dict {}

/// Where the key and the value lie in an entry. The key comes first.
#[derive(Clone, Copy)]
pub struct EntryLayout {
    pub key: Type,
    pub value: Type,
    pub value_offset: usize,
    pub size: usize,
}

impl EntryLayout {
    /// From the struct of a key and a value.
    pub fn of(entry: Type) -> EntryLayout {
        let mut fields = entry.fields();
        let (Some((key, _)), Some((value, value_offset))) = (fields.next(), fields.next()) else {
            unreachable!("an entry has a key and a value");
        };
        EntryLayout { key, value, value_offset, size: entry.size() }
    }

    pub fn new(key: Type, value: Type) -> EntryLayout {
        EntryLayout::of(Type::structure([key, value]))
    }
}

impl Dict {
    pub const fn new(level: usize) -> Dict {
        Dict {
            entries: Buffer::new(level),
            slots: NO_SLOTS.as_ptr().cast_mut(),
            shift: 63,
            mask: 1,
            full_at: 0,
            log: Buffer::new(level),
        }
    }

    /// Adds an uninitialized entry for a key that is not present, and gives its number.
    #[inline]
    pub fn append(&mut self, arenas: &mut [Arena], hash: u64, size: usize) -> Result<usize, Fault> {
        if self.entries.len == self.full_at {
            self.grow(arenas)?;
        }
        self.entries.extend(arenas, 1, size)?;
        self.occupy((hash & !ENTRY_BITS) | self.entries.len as u64);
        Ok(self.entries.len - 1)
    }

    /// Gives a new entry its own normalized copy of its key, so that the original may die.
    ///
    /// # Safety
    /// `entry` starts with a key of type `key`.
    pub unsafe fn own_key(
        &self,
        arenas: &mut [Arena],
        key: Type,
        entry: *mut u8,
    ) -> Result<(), Fault> {
        // SAFETY: passed on from the caller. Only the copy is normalized.
        unsafe {
            copy_vectors(&mut arenas[self.entries.level], key, entry, &|_, _| true)?;
            keys::normalize(key, entry);
        }
        Ok(())
    }

    /// Stores a copy of `entry`, in place of any other with its key.
    ///
    /// # Safety
    /// `entry` and the dictionary's entries have this layout.
    pub unsafe fn set(
        &mut self,
        arenas: &mut [Arena],
        layout: EntryLayout,
        entry: *const u8,
    ) -> Result<(), Fault> {
        // SAFETY: passed on from the caller.
        unsafe {
            let (index, _) =
                self.find_or_add(arenas, layout, keys::hash(layout.key, entry), entry)?;
            let stored = self.entries.at(index, layout.size);
            let offset = layout.value_offset;
            raw::copy(entry.add(offset), stored.add(offset), layout.value.size());
        }
        Ok(())
    }

    /// Adds the entries of `other` in order. Calls `visit` with each one's number here, its
    /// address there, and whether its key was present already.
    ///
    /// # Safety
    /// The entries of both dictionaries have this layout.
    pub unsafe fn absorb(
        &mut self,
        arenas: &mut [Arena],
        layout: EntryLayout,
        other: &Dict,
        mut visit: impl FnMut(&Dict, usize, *const u8, bool),
    ) -> Result<(), Fault> {
        let mut scratch = Arena::new(arenas[0].budget());
        let tags = scratch.allocate(other.entries.len, size_of::<u32>())?.cast::<u32>();
        // SAFETY: each entry has exactly one slot, so all of `tags` is written before it is read.
        unsafe {
            for &slot in other.slots().iter().filter(|&&slot| slot != 0) {
                tags.add((slot & ENTRY_BITS) as usize - 1).write((slot >> 32) as u32);
            }
            let hash_of = |index: usize| u64::from(tags.add(index).read()) << 32;
            for index in 0..other.entries.len {
                if index + PREFETCH_DISTANCE < other.entries.len {
                    prefetch(
                        self.slots.add((hash_of(index + PREFETCH_DISTANCE) >> self.shift) as usize),
                    );
                }
                let entry = other.entries.at(index, layout.size);
                let (here, was_present) =
                    self.find_or_add(arenas, layout, hash_of(index), entry)?;
                visit(self, here, entry, was_present);
            }
        }
        Ok(())
    }

    /// The number of the entry with the key of `entry`, which is copied in if there is none.
    unsafe fn find_or_add(
        &mut self,
        arenas: &mut [Arena],
        layout: EntryLayout,
        hash: u64,
        entry: *const u8,
    ) -> Result<(usize, bool), Fault> {
        let mut position = (hash >> self.shift) as usize;
        // SAFETY: occupied slots name entries, which have the caller's layout.
        unsafe {
            while let slot @ 1.. = self.slots()[position] {
                let index = (slot & ENTRY_BITS) as usize - 1;
                let stored = self.entries.at(index, layout.size);
                if (slot ^ hash) >> 32 == 0
                    && keys::relate(layout.key, stored, entry, true) == Relation::Equal
                {
                    return Ok((index, true));
                }
                position = (position + 1) & self.mask;
            }
            let index = self.append(arenas, hash, layout.size)?;
            let stored = self.entries.at(index, layout.size);
            raw::copy(entry, stored, layout.size);
            self.own_key(arenas, layout.key, stored)?;
            Ok((index, false))
        }
    }

    fn slots<'a>(&self) -> &'a [u64] {
        // SAFETY: `slots` always leads to `mask + 1` initialized words, which live until `grow`
        // has read them.
        unsafe { std::slice::from_raw_parts(self.slots, self.mask + 1) }
    }

    #[inline]
    fn occupy(&mut self, slot: u64) {
        let mut position = (slot >> self.shift) as usize;
        // SAFETY: positions are masked, and `full_at` keeps some slots free. It also keeps the
        // shared empty slots from ever being written.
        unsafe {
            while self.slots.add(position).read() != 0 {
                position = (position + 1) & self.mask;
            }
            self.slots.add(position).write(slot);
        }
    }

    #[cold]
    fn grow(&mut self, arenas: &mut [Arena]) -> Result<(), Fault> {
        if self.entries.len == MOST_KEYS {
            return Err(Fault::TooManyKeys { limit: MOST_KEYS });
        }
        let (old, arena) = (self.slots(), &mut arenas[self.entries.level]);
        let count =
            if old.len() < SPARSE_SLOTS { (4 * old.len()).max(FIRST_SLOTS) } else { 2 * old.len() };
        self.slots = arena.allocate(count, size_of::<u64>())?.cast();
        // SAFETY: the room was just allocated.
        unsafe { ptr::write_bytes(self.slots, 0, count) };
        (self.mask, self.shift) = (count - 1, u64::from(64 - count.ilog2()));
        self.full_at = if count <= SPARSE_SLOTS { count / 8 } else { count / 2 };
        old.iter().filter(|&&slot| slot != 0).for_each(|&slot| self.occupy(slot));
        arena.release(old.as_ptr().cast_mut().cast(), old.len(), size_of::<u64>());
        Ok(())
    }
}

#[inline]
fn prefetch(address: *const u64) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: a prefetch accepts any address, and every x86-64 has it.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}
