//! Finding all keys of a batch: a guess for each without a branch, and a search for the few others.

use super::{Bucket, Buckets, FIRST_NUMBER};
use crate::cpu::{CACHE_BYTES, Cpu, prefetch};
use crate::keyed::batch::{ABSENT, Batch, LONG};
use crate::keyed::entries::Entries;
use crate::keyed::form::WORD;
use crate::keyed::registers::fetch_text;
use crate::keyed::scratch::{Fresh, RowSet, Rows, Scratch, Upcoming};

/// In place of an entry's number, for a key that needs a closer look.
const UNSURE: u64 = ABSENT - 1;

impl Buckets {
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
            let numbers = self.guess(cpu, entries, batch, hashes, room, &mut Upcoming::none());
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
        (fresh, upcoming): (&mut Fresh, &mut Upcoming),
    ) -> &'a [u64] {
        let mut hashes = Scratch::new();
        // SAFETY: passed on from the caller.
        unsafe {
            let hashes = batch.hashes(entries.form, &mut hashes);
            let numbers = self.guess(cpu, entries, batch, hashes, room, upcoming);
            upcoming.fetch_some();
            let mut missing = RowSet::choose(numbers, |number| number >= UNSURE);
            // With sorted keys most rows of a new key need no search, but the number before theirs.
            let has_runs = missing.len() > batch.len / 2
                && hashes.windows(2).take(4).any(|pair| pair[0] == pair[1]);
            let repeats = if has_runs { batch.repeats(entries.form) } else { RowSet::default() };
            missing.remove(repeats);
            let rows = missing.rows();
            let (len, rows) = (entries.len() as u64, (rows, hashes, &mut *numbers));
            if entries.form.key_words == 1 {
                let (places, mask, keys) = (entries.places(), entries.code_mask(0), batch.start(0));
                self.add_missing(
                    cpu,
                    len,
                    rows,
                    fresh,
                    #[inline(always)]
                    move |fresh, number, row| {
                        *keys.add(row)
                            == match number.checked_sub(len) {
                                Some(nth) => *keys.add(fresh.rows()[nth as usize].into()),
                                None => places.read_word(number) & mask,
                            }
                    },
                );
            } else {
                self.add_missing(
                    cpu,
                    len,
                    rows,
                    fresh,
                    #[inline(always)]
                    |fresh, number, row| entries.will_have_key(cpu, fresh, number, (batch, row)),
                );
            }
            if has_runs {
                repeats.rows().for_each(|row| numbers[row] = numbers[row - 1]);
            }
            numbers
        }
    }

    /// Settles the numbers of these rows one by one. `has_key` takes a number and a row.
    #[inline(always)]
    fn add_missing(
        self,
        cpu: Cpu,
        mut next: u64,
        (rows, hashes, numbers): (Rows, &[u64], &mut [u64]),
        fresh: &mut Fresh,
        has_key: impl Fn(&Fresh, u64, usize) -> bool,
    ) {
        let mut last = (0, ABSENT);
        for row in rows {
            let hash = hashes[row];
            // In a run of one key, reading the bucket would wait for the slot just written.
            if hash != last.0 || last.1 == ABSENT || !has_key(fresh, last.1, row) {
                last = (
                    hash,
                    self.search(
                        cpu,
                        hash,
                        #[inline(always)]
                        |number| has_key(fresh, number, row),
                    ),
                );
                if last.1 == ABSENT {
                    self.insert(cpu, hash, next);
                    fresh.push_if(row, true);
                    (last.1, next) = (next, next + 1);
                }
            }
            numbers[row] = last.1;
        }
    }

    /// Asks for what the searches will read: all entries that match, and the bucket after a full one.
    #[inline(always)]
    fn fetch_for_searches(self, cpu: Cpu, entries: &Entries, hashes: &[u64], numbers: &[u64]) {
        for row in RowSet::choose(numbers, |number| number == UNSURE).rows() {
            let home = self.home(hashes[row]);
            prefetch(self.bucket(self.next(home)));
            // SAFETY: it is one of the buckets.
            let bucket = unsafe { &*self.bucket(home) };
            let matches = cpu.matches(bucket, self.tag(hashes[row]), self.tag_bits);
            for slot in RowSet::of_bits(matches.into()).rows() {
                let number = (bucket[slot] & !self.tag_bits) - FIRST_NUMBER;
                prefetch(entries.code_places().at(number.into()));
            }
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
        upcoming: &mut Upcoming,
    ) -> &'a mut [u64] {
        if entries.len() == 0 || batch.len < 8 {
            return room.collect(hashes.iter().map(|_| UNSURE));
        }
        let (mut homes, mut tags) = (Scratch::new(), Scratch::new());
        let homes = homes.collect(hashes.iter().map(|&hash| self.bucket(self.home(hash))));
        if self.is_large() {
            homes.iter().for_each(|&bucket| prefetch(bucket));
        }
        let slots = tags.collect(hashes.iter().map(|&hash| self.tag(hash)));
        upcoming.fetch_some();
        // SAFETY: they are buckets, whose counts are less than any tag.
        unsafe { cpu.pick_matches(homes, slots, self.tag_bits) };
        // A row without a slot looks at the first entry, which costs no cache miss.
        let mut candidates = Scratch::new();
        let candidates =
            candidates.collect(slots.iter().map(|slot| slot.saturating_sub(FIRST_NUMBER)));
        let numbers = room.collect(candidates.iter().map(|&number| number.into()));

        let (form, codes) = (entries.form, entries.code_places());
        codes.fetch(entries.len(), numbers);
        upcoming.fetch_some();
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
        if self.count * size_of::<Bucket>() > 4 * CACHE_BYTES {
            self.fetch_for_searches(cpu, entries, hashes, numbers);
        }
        numbers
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
            found.rows().for_each(|row| fetch_text(data.read(numbers[row])));
        }
        for row in found.rows() {
            if !entries.has_long_vectors(cpu, numbers[row], batch, row) {
                numbers[row] = UNSURE;
            }
        }
    }
}
