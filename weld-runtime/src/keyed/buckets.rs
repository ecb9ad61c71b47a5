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

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use weld_data::Fault;

use super::batch::{ABSENT, BATCH_ROWS, Batch, Fresh, LONG, RowSet, Scratch};
use super::cpu::{CACHE_BYTES, Cpu, prefetch};
use super::entries::Entries;
use super::form::WORD;
use crate::keys;
use crate::memory::Arena;
use crate::threads::Crew;

pub const MOST_KEYS: usize = (1 << 31) - 16;
const SLOTS: usize = 15;
/// With more, full buckets cost more in mispredicted branches than the index saves in memory.
const KEYS_PER_BUCKET: usize = 8;
const FIRST_NUMBER: u32 = SLOTS as u32 + 1;
const TAKEN: u32 = 1 << 31;
/// In place of an entry's number, for a key that needs a closer look.
const UNSURE: u64 = ABSENT - 1;

type Bucket = [u32; SLOTS + 1];

#[derive(Clone, Copy)]
pub struct Buckets {
    pub first: *mut Bucket,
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
        let first = arena.allocate(count, size_of::<Bucket>())?.cast();
        let tag_bits =
            !((count as u32 * KEYS_PER_BUCKET as u32 + FIRST_NUMBER).next_power_of_two() - 1);
        let buckets = Buckets { first, count, tag_bits };
        buckets.clear();
        Ok(buckets)
    }

    pub fn clear(self) {
        // SAFETY: the buckets are live until they are released.
        unsafe { self.first.write_bytes(0, self.count) };
    }

    pub fn release(self, arena: &mut Arena) {
        arena.release(self.first.cast(), self.count, size_of::<Bucket>());
    }

    pub fn capacity(self) -> usize {
        self.count * KEYS_PER_BUCKET
    }

    /// Adds all entries, for which the buckets must have room.
    pub fn fill(self, entries: &Entries, threads: Option<(&Crew, usize)>) {
        let fill = |numbers: std::ops::Range<usize>, is_shared: bool| {
            let mut room = Scratch::new();
            for first in numbers.clone().step_by(BATCH_ROWS) {
                let batch = first..numbers.end.min(first + BATCH_ROWS);
                let hashes = room.collect(batch.map(|number| {
                    // SAFETY: it is the number of an entry.
                    let code = |word: usize| unsafe { entries.code(number as u64, word) };
                    let hash = match entries.form.key_words {
                        1 => keys::hash_words([code(0)]),
                        words => keys::hash_words((0..words).map(code)),
                    };
                    prefetch(self.bucket(self.home(hash)));
                    hash
                }));
                for (number, &hash) in (first as u64..).zip(&*hashes) {
                    self.insert(hash, number, is_shared);
                }
            }
        };
        match threads {
            Some((crew, share)) if crew.threads() > 1 && entries.len() > 8 * share => {
                crew.share_range(entries.len(), share, &|numbers| fill(numbers, true));
            }
            _ => fill(0..entries.len(), false),
        }
    }

    /// The number of each row's entry, or [`ABSENT`].
    #[inline(always)]
    pub unsafe fn find<'a>(
        self,
        cpu: Cpu,
        entries: &Entries,
        batch: Batch,
        room: &'a mut Scratch<u64>,
    ) -> &'a mut [u64] {
        let mut hashes = Scratch::new();
        // SAFETY: passed on from the caller.
        unsafe {
            let hashes = batch.hashes(entries.form, &mut hashes);
            let numbers = self.guess(cpu, entries, batch, hashes, room);
            for row in RowSet::choose(numbers, |number| number == UNSURE).rows() {
                numbers[row] = self.search(
                    cpu,
                    hashes[row],
                    #[inline(always)]
                    |at| entries.has_key(cpu, at, batch, row),
                );
            }
            numbers
        }
    }

    /// The number of each row's entry. The rows whose keys are new become `fresh`, and get the
    /// numbers that come next. The buckets must have room for all rows.
    #[inline(always)]
    pub unsafe fn admit<'a>(
        self,
        cpu: Cpu,
        entries: &Entries,
        batch: Batch,
        room: &'a mut Scratch<u64>,
        fresh: &mut Fresh,
    ) -> &'a [u64] {
        let (mut hashes, mut next) = (Scratch::new(), entries.len() as u64);
        // The hash of one word is that of no other.
        let is_one_word = entries.form.key_words == 1;
        // SAFETY: passed on from the caller.
        unsafe {
            let hashes = batch.hashes(entries.form, &mut hashes);
            let numbers = self.guess(cpu, entries, batch, hashes, room);
            let (mut last_hash, mut number) = (0, ABSENT);
            for row in RowSet::choose(numbers, |number| number >= UNSURE).rows() {
                let hash = hashes[row];
                // In a run of one key, reading the bucket would wait for the slot just written.
                if !(hash == last_hash
                    && number != ABSENT
                    && (is_one_word || entries.will_have_key(cpu, fresh, number, (batch, row))))
                {
                    number = self.search(
                        cpu,
                        hash,
                        #[inline(always)]
                        |at| entries.will_have_key(cpu, fresh, at, (batch, row)),
                    );
                    if number == ABSENT {
                        self.insert(hash, next, false);
                        fresh.push_if(row, true);
                        (number, next) = (next, next + 1);
                    }
                }
                (numbers[row], last_hash) = (number, hash);
            }
            numbers
        }
    }

    /// Tries only one slot that matches in each row's own bucket.
    #[inline(always)]
    unsafe fn guess<'a>(
        self,
        cpu: Cpu,
        entries: &Entries,
        batch: Batch,
        hashes: &[u64],
        room: &'a mut Scratch<u64>,
    ) -> &'a mut [u64] {
        if entries.len() == 0 || batch.len < 8 {
            return room.collect(hashes.iter().map(|_| UNSURE));
        }
        let (mut homes, mut tags) = (Scratch::new(), Scratch::new());
        let homes = homes.collect(hashes.iter().map(|&hash| self.bucket(self.home(hash))));
        if self.count * size_of::<Bucket>() > CACHE_BYTES / 2 {
            homes.iter().for_each(|&bucket| prefetch(bucket));
        }
        let slots = tags.collect(hashes.iter().map(|&hash| self.tag(hash)));
        // SAFETY: they are buckets, whose counts are less than any tag.
        unsafe { cpu.pick_matches(homes, slots, self.tag_bits) };
        // A row without a slot looks at the first entry, which costs no cache miss.
        let mut candidates = Scratch::new();
        let candidates =
            candidates.collect(slots.iter().map(|slot| slot.saturating_sub(FIRST_NUMBER)));
        let numbers = room.collect(candidates.iter().map(|&number| number.into()));

        let (form, codes) = (entries.form, entries.code_places());
        codes.fetch(entries.len(), numbers);
        let mut stored = Scratch::new();
        for word in 0..form.key_words {
            let (places, mask) = (codes.field(WORD * word), entries.code_mask(word));
            // SAFETY: every number is that of an entry, and the batch has this form.
            let (stored, wanted) = unsafe {
                let stored =
                    stored.collect(candidates.iter().map(|&at| places.read_word(at.into())));
                (stored, batch.column(form.first_code() + word))
            };
            let words = stored.iter().zip(wanted);
            for ((number, &slot), (stored, &wanted)) in numbers.iter_mut().zip(&*slots).zip(words) {
                let missing = if slot < FIRST_NUMBER { ABSENT } else { UNSURE };
                *number = if stored & mask == wanted { *number } else { missing };
            }
        }
        if !form.vectors.is_empty() {
            // SAFETY: passed on from the caller.
            unsafe { confirm_long_vectors(cpu, entries, batch, numbers) };
        }
        numbers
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
    fn insert(self, hash: u64, number: u64, is_shared: bool) {
        let mut position = self.home(hash);
        // SAFETY: only words of the buckets are touched, and the count gives each slot out once.
        unsafe {
            loop {
                let slots = self.bucket(position).cast::<u32>();
                let count = slots.add(SLOTS);
                let free = match is_shared {
                    true => AtomicU32::from_ptr(count).fetch_add(1, Relaxed),
                    false => count.replace(count.read() + 1),
                } as usize;
                if free < SLOTS {
                    return slots.add(free).write(self.tag(hash) | (number as u32 + FIRST_NUMBER));
                }
                position = self.next(position);
            }
        }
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

/// Takes back the entries whose codes match only because two vectors have the same hash.
#[inline(always)]
unsafe fn confirm_long_vectors(cpu: Cpu, entries: &Entries, batch: Batch, numbers: &mut [u64]) {
    let form = entries.form;
    // SAFETY: passed on from the caller. Only numbers of entries are followed.
    unsafe {
        let mut has_long = false;
        for vector in &form.vectors {
            let marks = batch.column(form.key_words + vector.word + 1);
            has_long |= marks.iter().fold(false, |any, &mark| any | (mark == LONG));
        }
        if !has_long {
            return;
        }
        let found = RowSet::choose(numbers, |number| number < UNSURE);
        entries.places().fetch(entries.len(), numbers);
        for vector in form.vectors.iter().filter(|_| entries.len() * form.size > CACHE_BYTES / 4) {
            let data = entries.places().field(WORD * vector.word);
            found.rows().for_each(|row| prefetch(data.read::<*const u8>(numbers[row])));
        }
        for row in found.rows() {
            if !entries.has_long_vectors(cpu, numbers[row], batch, row) {
                numbers[row] = UNSURE;
            }
        }
    }
}
