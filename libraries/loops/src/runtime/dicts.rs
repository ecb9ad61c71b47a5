//! Dictionaries and sets: entries in the order of insertion, and an index with linear probing.

use std::hash::Hasher;
use std::ptr;

use rustc_hash::FxHasher;

use super::heap::Heap;
use super::lists::List;
use super::order::equal;
use super::text::Text;
use crate::layout::{Leaf, read_bits};
use crate::{Form, Layout, Raised};

const MOST_KEYS: usize = 1 << 30;
const LEAST_CAPACITY: usize = 8;
/// Up to this many entries the index is at most a quarter full, and then a half.
const FEW_KEYS: usize = 1 << 14;

/// The header of a dictionary. An entry is a key and then its item.
#[repr(C)]
pub struct Dict {
    /// The entries, with those that were removed.
    pub list: List,
    /// The number of keys.
    pub live: usize,
    /// One for each entry, and 0 if that was removed. It is null without an index.
    pub(crate) hashes: *mut u32,
    /// Each slot is 0, or a hash in the upper half and an entry's position plus 1 in the lower.
    index: *mut u64,
    mask: usize,
    /// Whether a key was ever removed.
    pub was_thinned: bool,
}

pub struct Shared(#[expect(dead_code, reason = "generated code reads it")] Dict);

// SAFETY: nothing writes to it.
unsafe impl Sync for Shared {}

/// What stands in for no list and no dictionary, so that a length can always be read.
pub static EMPTY: Shared = Shared(Dict::EMPTY);

/// A way to hash and compare keys.
pub trait Key {
    /// # Safety
    /// The addresses hold keys of a layout that this way was chosen for.
    unsafe fn hash(key: &Layout, at: *const u8) -> u64;

    /// # Safety
    /// As for `hash`.
    unsafe fn same(key: &Layout, a: *const u8, b: *const u8) -> bool;
}

/// One integer, which is the last leaf.
pub struct WordKey;
/// Integers that fill whole words.
pub struct WordsKey;
pub struct TextKey;
pub struct AnyKey;

#[derive(Clone, Copy)]
pub enum KeyWay {
    Word,
    Words,
    Text,
    Any,
}

impl KeyWay {
    pub fn of(key: &Layout) -> KeyWay {
        fn is_word(layout: &Layout) -> bool {
            matches!(layout.leaves[..], [(_, Leaf::Scalar(it))] if it.is_integer() && it.size() == 8)
        }
        match &key.form {
            Form::Str => KeyWay::Text,
            Form::Char => KeyWay::Word,
            Form::Number(kinds) if !kinds.has_float() && kinds.slots().count() == 1 => KeyWay::Word,
            Form::Tuple(fields) if fields.iter().all(|field| is_word(&field.1)) => KeyWay::Words,
            _ => KeyWay::Any,
        }
    }
}

/// Evaluates `$work` with `$key` as the type for a [`KeyWay`].
macro_rules! with_key {
    ($way:expr, $key:ident => $work:expr) => {{
        use $crate::runtime::dicts::{AnyKey, KeyWay, TextKey, WordKey, WordsKey};
        match $way {
            KeyWay::Word => {
                type $key = WordKey;
                $work
            }
            KeyWay::Words => {
                type $key = WordsKey;
                $work
            }
            KeyWay::Text => {
                type $key = TextKey;
                $work
            }
            KeyWay::Any => {
                type $key = AnyKey;
                $work
            }
        }
    }};
}
pub(crate) use with_key;

#[inline]
fn mix(word: u64) -> u64 {
    let product = u128::from(word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

impl WordKey {
    #[inline]
    unsafe fn word(key: &Layout, at: *const u8) -> u64 {
        // A tag is padded to the size of the one slot.
        let size = key.size >> (key.leaves.len() - 1);
        // SAFETY: the caller gives a key, whose slot comes last.
        unsafe { read_bits(at.add(key.size - size), size) }
    }
}

impl Key for WordKey {
    #[inline]
    unsafe fn hash(key: &Layout, at: *const u8) -> u64 {
        // SAFETY: passed on from the caller.
        mix(unsafe { WordKey::word(key, at) })
    }

    #[inline]
    unsafe fn same(key: &Layout, a: *const u8, b: *const u8) -> bool {
        // SAFETY: passed on from the caller.
        unsafe { WordKey::word(key, a) == WordKey::word(key, b) }
    }
}

impl WordsKey {
    #[inline]
    unsafe fn words<'a>(key: &Layout, at: *const u8) -> &'a [u64] {
        // SAFETY: the caller gives a key, which is words and nothing else.
        unsafe { std::slice::from_raw_parts(at.cast(), key.size / 8) }
    }
}

impl Key for WordsKey {
    #[inline]
    unsafe fn hash(key: &Layout, at: *const u8) -> u64 {
        // SAFETY: passed on from the caller.
        unsafe { WordsKey::words(key, at) }.iter().fold(0, |hash, word| mix(hash ^ word))
    }

    #[inline]
    unsafe fn same(key: &Layout, a: *const u8, b: *const u8) -> bool {
        // SAFETY: passed on from the caller.
        unsafe { WordsKey::words(key, a).iter().zip(WordsKey::words(key, b)).all(|(a, b)| a == b) }
    }
}

impl Key for TextKey {
    #[inline]
    unsafe fn hash(_: &Layout, at: *const u8) -> u64 {
        // SAFETY: passed on from the caller.
        let text = unsafe { at.cast::<Text>().read() };
        if let Some([low, high]) = text.as_words() {
            return mix(mix(low).wrapping_add(text.len() as u64) ^ high);
        }
        let mut hasher = FxHasher::default();
        hasher.write(text.as_bytes());
        mix(hasher.finish())
    }

    #[inline]
    unsafe fn same(_: &Layout, a: *const u8, b: *const u8) -> bool {
        // SAFETY: passed on from the caller.
        unsafe { a.cast::<Text>().read() == b.cast::<Text>().read() }
    }
}

impl Key for AnyKey {
    unsafe fn hash(key: &Layout, at: *const u8) -> u64 {
        let mut hasher = FxHasher::default();
        // SAFETY: passed on from the caller.
        unsafe { AnyKey::feed(key, at, &mut hasher) };
        mix(hasher.finish())
    }

    unsafe fn same(key: &Layout, a: *const u8, b: *const u8) -> bool {
        // SAFETY: passed on from the caller.
        unsafe { equal(key, a, b) }
    }
}

fn key_of(entry: &Layout) -> &Layout {
    &entry.fields()[0].1
}

/// Never 0, which marks a removed entry and an empty slot.
#[inline]
fn short_hash(hash: u64) -> u32 {
    (hash >> 32) as u32 | 1 << 31
}

impl Dict {
    const EMPTY: Dict = Dict {
        list: List::EMPTY,
        live: 0,
        hashes: ptr::null_mut(),
        index: ptr::null_mut(),
        mask: 0,
        was_thinned: false,
    };

    pub(crate) fn new<'h>(heap: &mut Heap) -> Result<&'h mut Dict, Raised> {
        let header = heap.allocate(1, size_of::<Dict>(), true)?.cast::<Dict>();
        // SAFETY: the cell is new, and lives until a collection that does not find it.
        unsafe {
            header.write(Dict::EMPTY);
            Ok(&mut *header)
        }
    }

    /// The address of each entry that was not removed.
    pub fn entries(&self, entry: &Layout) -> impl Iterator<Item = *const u8> {
        // SAFETY: a dictionary that has lost a key and still has entries has their hashes.
        let is_live = |&n: &usize| !self.was_thinned || unsafe { self.hashes.add(n).read() } != 0;
        (0..self.list.len).filter(is_live).map(|n| self.list.at(entry, n).cast_const())
    }

    /// The slot at which the search for a key ends, and the position of its entry if it has one.
    #[inline]
    unsafe fn probe<K: Key>(
        &self,
        entry: &Layout,
        key: *const u8,
        hash: u32,
    ) -> (usize, Option<usize>) {
        let mut slot = hash as usize & self.mask;
        loop {
            // SAFETY: the caller has seen the index, which has an empty slot. Others name entries.
            unsafe {
                let word = self.index.add(slot).read();
                let position = (word as u32).wrapping_sub(1) as usize;
                if (word >> 32) as u32 == hash
                    && K::same(key_of(entry), self.list.at(entry, position), key)
                {
                    return (slot, Some(position));
                }
                if word == 0 {
                    return (slot, None);
                }
            }
            slot = (slot + 1) & self.mask;
        }
    }

    /// # Safety
    /// The entries have this layout, `K` is the way for their keys, and `key` holds one.
    #[inline]
    pub(crate) unsafe fn find<K: Key>(&self, entry: &Layout, key: *const u8) -> Option<usize> {
        if self.index.is_null() {
            return None;
        }
        // SAFETY: passed on from the caller.
        unsafe { self.probe::<K>(entry, key, short_hash(K::hash(key_of(entry), key))).1 }
    }

    /// # Safety
    /// As for `find`.
    pub(crate) unsafe fn find_by_layout(&self, entry: &Layout, key: *const u8) -> Option<usize> {
        // SAFETY: passed on from the caller.
        with_key!(KeyWay::of(key_of(entry)), K => unsafe { self.find::<K>(entry, key) })
    }

    /// The position of the key's entry. If that is new, the caller must write its item.
    ///
    /// # Safety
    /// As for `find`.
    #[inline]
    pub(crate) unsafe fn insert<K: Key>(
        &mut self,
        heap: &mut Heap,
        entry: &Layout,
        key: *const u8,
    ) -> Result<usize, Raised> {
        // SAFETY: passed on from the caller. After `grow` there is an index, and room for an entry.
        unsafe {
            let hash = short_hash(K::hash(key_of(entry), key));
            let mut slot = 0;
            if !self.index.is_null() {
                match self.probe::<K>(entry, key, hash) {
                    (_, Some(position)) => return Ok(position),
                    (empty, None) => slot = empty,
                }
            }
            if self.list.len == self.list.capacity {
                self.grow(heap, entry)?;
                slot = self.probe::<K>(entry, key, hash).0;
            }
            let position = self.list.len;
            self.list.at(entry, position).copy_from_nonoverlapping(key, key_of(entry).size);
            self.hashes.add(position).write(hash);
            self.index.add(slot).write(u64::from(hash) << 32 | (position as u64 + 1));
            (self.list.len, self.live) = (position + 1, self.live + 1);
            Ok(position)
        }
    }

    /// Whether the key was there.
    ///
    /// # Safety
    /// As for `find`.
    pub(crate) unsafe fn remove<K: Key>(&mut self, entry: &Layout, key: *const u8) -> bool {
        if self.index.is_null() {
            return false;
        }
        // SAFETY: passed on from the caller. Slots are taken modulo the size of the index.
        unsafe {
            let hash = short_hash(K::hash(key_of(entry), key));
            let (mut gap, Some(position)) = self.probe::<K>(entry, key, hash) else { return false };
            // Each later slot of the run moves into the gap, unless that is before its home.
            let mut slot = (gap + 1) & self.mask;
            while let word @ 1.. = self.index.add(slot).read() {
                let from_home = slot.wrapping_sub((word >> 32) as usize) & self.mask;
                if from_home >= slot.wrapping_sub(gap) & self.mask {
                    self.index.add(std::mem::replace(&mut gap, slot)).write(word);
                }
                slot = (slot + 1) & self.mask;
            }
            self.index.add(gap).write(0);
            self.list.shifts += usize::from(position + 1 < self.list.len);
            self.hashes.add(position).write(0);
            self.list.at(entry, position).write_bytes(0, entry.size);
            while self.list.len > 0 && self.hashes.add(self.list.len - 1).read() == 0 {
                self.list.len -= 1;
            }
        }
        (self.live, self.was_thinned) = (self.live - 1, true);
        true
    }

    pub(crate) fn clear(&mut self) {
        let List { origin, shifts, .. } = self.list;
        *self = Dict { was_thinned: true, ..Dict::EMPTY };
        (self.list.origin, self.list.shifts) = (origin, shifts + 1);
    }

    /// Drops the removed entries, and makes room for as many again as are left.
    #[cold]
    fn grow(&mut self, heap: &mut Heap, entry: &Layout) -> Result<(), Raised> {
        let capacity = (2 * self.live).max(LEAST_CAPACITY).next_power_of_two();
        let mut grown = Dict { list: self.list, ..*self };
        grown.list.shifts += usize::from(self.live < self.list.len);
        grown.list.len = 0;
        grown.list.relocate(heap, entry, 0, capacity)?;
        grown.allocate_index(heap)?;
        // SAFETY: the new buffers hold all entries that are left.
        unsafe {
            for position in 0..self.list.len {
                let hash = self.hashes.add(position).read();
                if hash != 0 {
                    let to = grown.list.at(entry, grown.list.len);
                    to.copy_from_nonoverlapping(self.list.at(entry, position), entry.size);
                    grown.enter(grown.list.len, hash);
                    grown.list.len += 1;
                }
            }
        }
        *self = grown;
        Ok(())
    }

    fn allocate_index(&mut self, heap: &mut Heap) -> Result<(), Raised> {
        let capacity = self.list.capacity;
        if capacity > MOST_KEYS {
            return Err(weld::Fault::TooManyKeys { limit: MOST_KEYS }.into());
        }
        let slots = capacity.next_power_of_two() * if capacity <= FEW_KEYS { 4 } else { 2 };
        self.hashes = heap.allocate(capacity, 4, false)?.cast();
        (self.index, self.mask) = (heap.allocate(slots, 8, false)?.cast(), slots - 1);
        // SAFETY: it was just allocated.
        unsafe { self.index.write_bytes(0, slots) };
        Ok(())
    }

    /// # Safety
    /// The position is within the capacity, and its key is in no other entry.
    unsafe fn enter(&mut self, position: usize, hash: u32) {
        let mut slot = hash as usize & self.mask;
        // SAFETY: the index has more slots than there are entries.
        unsafe {
            while self.index.add(slot).read() != 0 {
                slot = (slot + 1) & self.mask;
            }
            self.index.add(slot).write(u64::from(hash) << 32 | (position as u64 + 1));
            self.hashes.add(position).write(hash);
        }
    }

    /// Makes the index of entries that were written in place.
    ///
    /// # Safety
    /// They have this layout, and distinct keys.
    pub(crate) unsafe fn build_index(
        &mut self,
        heap: &mut Heap,
        entry: &Layout,
    ) -> Result<(), Raised> {
        self.allocate_index(heap)?;
        let key = key_of(entry);
        // SAFETY: passed on from the caller.
        with_key!(KeyWay::of(key), K => (0..self.list.len).for_each(|position| unsafe {
            self.enter(position, short_hash(K::hash(key, self.list.at(entry, position))));
        }));
        Ok(())
    }
}
