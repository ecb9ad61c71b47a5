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

use super::{Buffer, DirectIndex};
use crate::keys;
use crate::memory::{Arena, copy_vectors};
use crate::raw::{self, RawVec, Shared};
use crate::threads::Crew;

const ENTRY_BITS: u64 = u32::MAX as u64;
const MOST_KEYS: usize = 1 << 31;
const FIRST_SLOTS: usize = 64;
/// Up to this size the slots grow whenever two keys collide, since that would cost a mispredicted
/// branch on every merge of the second. Only the slots in use take room in the cache.
const SPARSE_SLOTS: usize = 1 << 14;
/// A table may have this many slots for each key to avoid collisions.
const MOST_SLOTS_PER_KEY: usize = 128;
/// How many entries are looked up together, so that their cache misses overlap.
const BATCH: usize = 64;
/// How many entries of another table one thread looks up at a time.
const ENTRIES_PER_SHARE: usize = 1 << 13;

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
    pub direct: DirectIndex,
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
    pub const fn new(home: usize) -> Dict {
        Dict {
            entries: Buffer::new(home),
            slots: NO_SLOTS.as_ptr().cast_mut(),
            shift: 63,
            mask: 1,
            full_at: 0,
            log: Buffer::new(home),
            direct: DirectIndex::NONE,
        }
    }

    /// Adds an uninitialized entry for a key that is not present, and gives its number.
    #[inline]
    pub fn append(&mut self, arenas: &mut [Arena], hash: u64, size: usize) -> Result<usize, Fault> {
        let slots = self.mask + 1;
        let can_spread =
            slots < SPARSE_SLOTS && slots < MOST_SLOTS_PER_KEY / 4 * (self.entries.len + 1);
        if self.entries.len == self.full_at
            || (can_spread && self.slots()[self.first_position(hash)] != 0)
        {
            self.grow(arenas)?;
        }
        self.entries.extend(arenas, 1, size)?;
        self.occupy((hash & !ENTRY_BITS) | self.entries.len as u64);
        Ok(self.entries.len - 1)
    }

    /// Tells the direct index that this many rows are about to use the dictionary.
    ///
    /// # Safety
    /// The entries have this layout, and a key that can have a direct index.
    pub unsafe fn expect_rows(&mut self, arenas: &mut [Arena], layout: EntryLayout, rows: usize) {
        // SAFETY: passed on from the caller.
        unsafe {
            self.direct.expect_rows(rows, &self.entries, layout, &mut arenas[self.entries.home])
        }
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
            copy_vectors(&mut arenas[self.entries.home], key, entry, &|_| true)?;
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
            let (hash, offset) = (keys::hash(layout.key, entry), layout.value_offset);
            match self.find(layout, hash, entry) {
                Some(number) => {
                    let stored = self.entries.at(number, layout.size);
                    raw::copy(entry.add(offset), stored.add(offset), layout.value.size());
                }
                None => _ = self.add(arenas, layout, hash, entry)?,
            }
        }
        Ok(())
    }

    /// Adds the entries of `other` whose keys are new, in order. For each of the others, `combine`
    /// gets the value here and the value there. Gives the number here of every entry of `other`,
    /// in memory from `scratch`.
    ///
    /// # Safety
    /// The entries of both dictionaries have this layout.
    pub unsafe fn absorb<'s>(
        &mut self,
        other: &Dict,
        layout: EntryLayout,
        arenas: &mut [Arena],
        scratch: &'s mut Arena,
        crew: &Crew,
        combine: impl Fn(*mut u8, *const u8) + Sync,
    ) -> Result<&'s [u32], Fault> {
        const NEW: u32 = u32::MAX;
        let len = other.entries.len;
        let mut column = || scratch.allocate(len, size_of::<u32>()).map(|room| Shared::new(room));
        let (tags, numbers) = (column()?, column()?);
        let cell = |column: Shared, index: usize| column.at(index * size_of::<u32>()).cast::<u32>();
        // SAFETY: each entry has exactly one slot, so its tag is written once, before it is read.
        // The keys of `other` are distinct, so no two threads combine into the same entry, and
        // nothing else of this dictionary changes until they are done.
        unsafe {
            crew.share_range(other.mask + 1, 8 * ENTRIES_PER_SHARE, &|positions| {
                for &slot in other.slots()[positions].iter().filter(|&&slot| slot != 0) {
                    cell(tags, entry_number(slot)).write((slot >> 32) as u32);
                }
            });
            let hash_of = |index: usize| u64::from(cell(tags, index).read()) << 32;
            crew.share_range(len, ENTRIES_PER_SHARE, &|share| {
                for first in share.clone().step_by(BATCH) {
                    let batch = first..share.end.min(first + BATCH);
                    let slots = batch
                        .clone()
                        .map(|index| self.slots.add(self.first_position(hash_of(index))));
                    slots.clone().for_each(|slot| prefetch(slot.cast()));
                    slots.for_each(|slot| {
                        prefetch(
                            self.entries.at((*slot & ENTRY_BITS).max(1) as usize - 1, layout.size),
                        )
                    });
                    for index in batch {
                        let (entry, offset) =
                            (other.entries.at(index, layout.size), layout.value_offset);
                        let found = self.find(layout, hash_of(index), entry);
                        found.inspect(|&here| {
                            combine(
                                self.entries.at(here, layout.size).add(offset),
                                entry.add(offset),
                            )
                        });
                        cell(numbers, index).write(found.map_or(NEW, |here| here as u32));
                    }
                }
            });
            for index in (0..len).filter(|&index| cell(numbers, index).read() == NEW) {
                prefetch(
                    self.slots
                        .add(self.first_position(hash_of((index + BATCH / 4).min(len - 1))))
                        .cast(),
                );
                let here =
                    self.add(arenas, layout, hash_of(index), other.entries.at(index, layout.size))?;
                cell(numbers, index).write(here as u32);
            }
            Ok(RawVec { data: numbers.at(0), len }.as_slice())
        }
    }

    /// The number of the entry that has the key of `entry`.
    #[inline]
    unsafe fn find(&self, layout: EntryLayout, hash: u64, entry: *const u8) -> Option<usize> {
        let mut position = self.first_position(hash);
        while let slot @ 1.. = self.slots()[position] {
            let stored = self.entries.at(entry_number(slot), layout.size);
            // SAFETY: an occupied slot names an entry, which has the caller's layout.
            if (slot ^ hash) >> 32 == 0 && unsafe { keys::are_same(layout.key, stored, entry) } {
                return Some(entry_number(slot));
            }
            position = (position + 1) & self.mask;
        }
        None
    }

    /// Copies in an entry whose key is not present, and gives its number.
    unsafe fn add(
        &mut self,
        arenas: &mut [Arena],
        layout: EntryLayout,
        hash: u64,
        entry: *const u8,
    ) -> Result<usize, Fault> {
        let number = self.append(arenas, hash, layout.size)?;
        let stored = self.entries.at(number, layout.size);
        // SAFETY: the new entry has room for a copy of the caller's.
        unsafe {
            raw::copy(entry, stored, layout.size);
            self.own_key(arenas, layout.key, stored)?;
        }
        Ok(number)
    }

    /// Where the search starts, for a hash or a slot.
    fn first_position(&self, hash: u64) -> usize {
        (hash >> self.shift) as usize
    }

    fn slots<'a>(&self) -> &'a [u64] {
        // SAFETY: `slots` always leads to `mask + 1` initialized words, which live until `grow`
        // has read them.
        unsafe { std::slice::from_raw_parts(self.slots, self.mask + 1) }
    }

    #[inline]
    fn occupy(&mut self, slot: u64) {
        let mut position = self.first_position(slot);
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
        let (old, arena) = (self.slots(), &mut arenas[self.entries.home]);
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

fn entry_number(slot: u64) -> usize {
    (slot & ENTRY_BITS) as usize - 1
}

#[inline]
fn prefetch(address: *const u8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: a prefetch accepts any address, and every x86-64 has it.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}
