//! The index of any keys: a hash table of entry numbers, in buckets of one cache line.
//!
//! ```text
//! bucket: | slot | slot | ... 15 slots | how many keys have tried to get in |
//! slot:   | 1 | bits of the hash | entry number + 16 |        0 when free
//! ```
//!
//! One vector comparison finds a key's slot without a branch. A key whose bucket is full goes to
//! the next, which about one in a thousand does. Where no slot matches the count stands in, and it
//! looks like a slot exactly if the bucket has overflowed.

mod batches;

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use weld_data::Fault;

use super::batch::ABSENT;
use super::entries::Entries;
use super::form::WORD;
use super::scratch::{Batches, Scratch};
use crate::cpu::{CACHE_BYTES, Cpu, prefetch};
use crate::keys;
use crate::memory::Arena;
use crate::task::Run;

pub const MOST_KEYS: usize = (1 << 31) - 16;
const SLOTS: usize = 15;
/// With more, full buckets cost more in mispredicted branches than the index saves in memory.
const KEYS_PER_BUCKET: usize = 8;
/// A table that has outgrown its forecast by no more than this is not yet worth building again.
const MOST_KEYS_PER_BUCKET: usize = 10;
const FIRST_NUMBER: u32 = SLOTS as u32 + 1;
const TAKEN: u32 = 1 << 31;

type Bucket = [u32; SLOTS + 1];

#[derive(Clone, Copy)]
pub struct Buckets {
    pub memory: *mut u8,
    first: *mut Bucket,
    count: usize,
    /// The bits of a slot that are not the number.
    tag_bits: u32,
}

// SAFETY: threads share the buckets only to read them, or to fill them atomically.
unsafe impl Sync for Buckets {}

impl Buckets {
    /// Empty buckets with room for this many keys.
    pub fn new(arena: &mut Arena, keys: usize) -> Result<Buckets, Fault> {
        let count = keys.clamp(1, MOST_KEYS).div_ceil(KEYS_PER_BUCKET);
        let memory = arena.allocate(count + 1, size_of::<Bucket>())?;
        let first = memory.map_addr(|start| start.next_multiple_of(size_of::<Bucket>())).cast();
        let mut buckets = Buckets { memory, first, count, tag_bits: 0 };
        buckets.tag_bits = !((buckets.capacity() as u32 + FIRST_NUMBER).next_power_of_two() - 1);
        buckets.clear();
        Ok(buckets)
    }

    pub fn clear(self) {
        // SAFETY: the buckets are live until they are released.
        unsafe { self.first.write_bytes(0, self.count) };
    }

    pub fn release(self, arena: &mut Arena) {
        arena.release(self.memory, self.count + 1, size_of::<Bucket>());
    }

    pub fn capacity(self) -> usize {
        (self.count * MOST_KEYS_PER_BUCKET).min(MOST_KEYS)
    }

    /// Adds the entries from `first` on, for which the buckets must have room.
    pub fn fill(self, cpu: Cpu, entries: &Entries, first: usize, run: Option<&Run<'_>>) {
        let fill = |numbers: Range<usize>, is_shared: bool| {
            cpu.run(
                #[inline(always)]
                move |cpu| self.fill_with(cpu, entries, numbers, is_shared),
            )
        };
        match run.map(|run| (&run.crew, run.settings.grain.keyed.share)) {
            Some((crew, share)) if crew.threads() > 1 && entries.len() - first > 4 * share => {
                let fill = |part: Range<usize>| fill(first + part.start..first + part.end, true);
                crew.share_range(entries.len() - first, share, &fill);
            }
            _ => fill(first..entries.len(), false),
        }
    }

    #[inline(always)]
    fn fill_with(self, cpu: Cpu, entries: &Entries, numbers: Range<usize>, is_shared: bool) {
        let (mut batches, mut states, mut words) =
            (Batches::of(numbers), Scratch::new(), Scratch::new());
        while let Some(numbers) = batches.next() {
            let hashes = states.collect(numbers.iter().map(|_| keys::HASH_SEED));
            for word in 0..entries.form.key_words {
                let (places, mask) =
                    (entries.code_places().field(WORD * word), entries.code_mask(word));
                // SAFETY: they are numbers of entries.
                let words =
                    words.collect(numbers.iter().map(|&at| unsafe { places.read_word(at) }));
                hashes
                    .iter_mut()
                    .zip(words)
                    .for_each(|(hash, word)| *hash = keys::mix(*hash, *word & mask));
            }
            hashes.iter_mut().for_each(|hash| *hash = keys::spread(*hash));
            if self.is_large() {
                hashes.iter().for_each(|&hash| prefetch(self.bucket(self.home(hash))));
            }
            for (&number, &hash) in numbers.iter().zip(&*hashes) {
                if is_shared {
                    self.insert_shared(hash, number)
                } else {
                    self.insert(cpu, hash, number)
                }
            }
        }
    }

    #[inline(always)]
    fn is_large(self) -> bool {
        self.count * size_of::<Bucket>() > CACHE_BYTES / 2
    }

    /// The first entry with this hash that `is_wanted`, or [`ABSENT`].
    #[inline(always)]
    pub fn search(self, cpu: Cpu, hash: u64, is_wanted: impl Fn(u64) -> bool) -> u64 {
        let mut position = self.home(hash);
        loop {
            // SAFETY: it is one of the buckets.
            let bucket = unsafe { &*self.bucket(position) };
            let mut matches = cpu.matches(bucket, self.tag(hash), self.tag_bits);
            while matches != 0 {
                let slot = bucket[matches.trailing_zeros() as usize % bucket.len()];
                let number = ((slot & !self.tag_bits) - FIRST_NUMBER).into();
                if is_wanted(number) {
                    return number;
                }
                matches &= matches - 1;
            }
            if bucket[SLOTS] as usize <= SLOTS {
                return ABSENT;
            }
            position = self.next(position);
        }
    }

    #[inline(always)]
    fn insert(self, cpu: Cpu, hash: u64, number: u64) {
        let mut position = self.home(hash);
        loop {
            // SAFETY: it is one of the buckets, which this thread has to itself.
            let bucket = unsafe { &mut *self.bucket(position) };
            if (bucket[SLOTS] as usize) < SLOTS {
                return cpu.push_front(bucket, self.slot(hash, number));
            }
            bucket[SLOTS] += 1;
            position = self.next(position);
        }
    }

    /// As [`Buckets::insert`], while other threads do this too.
    #[inline(always)]
    fn insert_shared(self, hash: u64, number: u64) {
        let mut position = self.home(hash);
        // SAFETY: only words of the buckets are touched, and the count gives each slot out once.
        unsafe {
            loop {
                let slots = self.bucket(position).cast::<u32>();
                let free = AtomicU32::from_ptr(slots.add(SLOTS)).fetch_add(1, Relaxed) as usize;
                if free < SLOTS {
                    return slots.add(free).write(self.slot(hash, number));
                }
                position = self.next(position);
            }
        }
    }

    #[inline(always)]
    fn slot(self, hash: u64, number: u64) -> u32 {
        self.tag(hash) | (number as u32 + FIRST_NUMBER)
    }

    #[inline(always)]
    fn home(self, hash: u64) -> usize {
        (((hash >> 32) * u64::from(self.count as u32)) >> 32) as usize
    }

    #[inline(always)]
    fn next(self, position: usize) -> usize {
        if position + 1 == self.count { 0 } else { position + 1 }
    }

    #[inline(always)]
    fn bucket(self, position: usize) -> *mut Bucket {
        self.first.wrapping_add(position)
    }

    #[inline(always)]
    fn tag(self, hash: u64) -> u32 {
        (hash as u32 | TAKEN) & self.tag_bits
    }
}
