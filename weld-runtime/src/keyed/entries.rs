//! The keys and values of a dictionary, in the order of first merges: what `tovec` gives.

use weld_data::Fault;

use super::batch::{BATCH_ROWS, Batch};
use super::form::{Form, KeyVector, WORD};
use super::scratch::{Fresh, Scratch};
use super::strided::Strided;
use crate::builders::Buffer;
use crate::cpu::{CACHE_LINE, Cpu};
use crate::memory::Arena;
use crate::raw;
use crate::task::Run;

/// The most entries and rows together that [`Entries::scan`] takes.
pub const MOST_SCANNED: usize = 32;

/// Entries are read and written in whole words, so a word's room always follows the last.
pub struct Entries {
    pub form: &'static Form,
    pub rows: Buffer,
    /// The code of each key, if keys hold vectors.
    pub codes: Buffer,
    /// The text of the keys that came from partitions, which is freed if they go back.
    pub texts: Buffer,
}

// SAFETY: entries change only through `&mut`, or in values that one thread has to itself.
unsafe impl Sync for Entries {}

impl Entries {
    pub fn new(form: &'static Form, home: usize) -> Entries {
        Entries {
            form,
            rows: Buffer::new(home),
            codes: Buffer::new(home),
            texts: Buffer::new(home),
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.rows.len
    }

    #[inline(always)]
    pub fn places(&self) -> Strided {
        Strided { first: self.rows.data, size: self.form.size }
    }

    #[inline(always)]
    pub fn values(&self) -> Strided {
        self.places().field(self.form.value_offset)
    }

    /// Where the words are that identify each key.
    #[inline(always)]
    pub fn code_places(&self) -> Strided {
        if self.form.vectors.is_empty() {
            return self.places();
        }
        Strided { first: self.codes.data, size: WORD * self.form.key_words }
    }

    /// The bits of a word of [`Entries::code_places`] that belong to the code.
    #[inline(always)]
    pub fn code_mask(&self, word: usize) -> u64 {
        if word + 1 == self.form.key_words { self.form.last_word } else { u64::MAX }
    }

    /// The entry must exist.
    #[inline(always)]
    pub unsafe fn code(&self, number: u64, word: usize) -> u64 {
        // SAFETY: passed on from the caller.
        unsafe { self.code_places().field(WORD * word).read::<u64>(number) & self.code_mask(word) }
    }

    /// Asks for the first `bytes` of these values, unless comparing their keys has brought those.
    #[inline(always)]
    pub fn fetch_values(&self, numbers: &[u64], bytes: usize) {
        if !self.form.vectors.is_empty() || !CACHE_LINE.is_multiple_of(self.form.size) {
            self.values().field(bytes - 1).fetch(self.len(), numbers);
        }
    }

    /// Whether an entry has the key of a row.
    #[inline(always)]
    pub unsafe fn has_key(&self, cpu: Cpu, number: u64, batch: Batch, row: usize) -> bool {
        let first = self.form.first_code();
        // SAFETY: passed on from the caller.
        unsafe {
            for word in 0..self.form.key_words {
                if self.code(number, word) != batch.word(first + word, row) {
                    return false;
                }
            }
            self.has_long_vectors(cpu, number, batch, row)
        }
    }

    /// Compares the vectors that codes only hold a hash of.
    #[inline(always)]
    pub unsafe fn has_long_vectors(&self, cpu: Cpu, number: u64, batch: Batch, row: usize) -> bool {
        // SAFETY: passed on from the caller.
        unsafe {
            let stored = |vector: KeyVector| self.places().field(WORD * vector.word).read(number);
            batch.has_long_vectors(self.form, cpu, row, stored)
        }
    }

    /// As [`Entries::has_key`], where the numbers past the last entry stand for the `fresh` rows.
    #[inline(always)]
    pub unsafe fn will_have_key(
        &self,
        cpu: Cpu,
        fresh: &Fresh,
        number: u64,
        (batch, row): (Batch, usize),
    ) -> bool {
        // SAFETY: passed on from the caller.
        unsafe {
            match (number as usize).checked_sub(self.len()) {
                Some(nth) => batch.have_same_key(self.form, cpu, row, fresh.rows()[nth].into()),
                None => self.has_key(cpu, number, batch, row),
            }
        }
    }

    /// The number of each row's entry, found by trying them all, which for a few is quicker than
    /// making an index. The rows whose keys are new become `fresh`.
    #[inline(always)]
    pub unsafe fn scan<'a>(
        &self,
        cpu: Cpu,
        batch: Batch,
        room: &'a mut Scratch<u64>,
        fresh: &mut Fresh,
    ) -> &'a [u64] {
        let (mut known, first) = ([0; MOST_SCANNED], self.form.first_code());
        let (mut count, is_one_word) = (self.len(), self.form.key_words == 1);
        let numbers = room.collect((0..batch.len).map(|_| 0));
        // SAFETY: passed on from the caller.
        unsafe {
            (0..count).for_each(|number| known[number] = self.code(number as u64, 0));
            for (row, &word) in batch.column(first).iter().enumerate() {
                known[count] = word;
                let mut number = 0;
                while known[number] != word
                    || !(is_one_word
                        || number == count
                        || self.will_have_key(cpu, fresh, number as u64, (batch, row)))
                {
                    number += 1;
                }
                fresh.push_if(row, number == count);
                count += usize::from(number == count);
                numbers[row] = number as u64;
            }
        }
        numbers
    }

    pub fn reserve(&mut self, arenas: &mut [Arena], more: usize) -> Result<(), Fault> {
        let form = self.form;
        if !form.vectors.is_empty() {
            self.codes.reserve(arenas, more, WORD * form.key_words)?;
        }
        self.rows.reserve(arenas, more + WORD.div_ceil(form.size), form.size)
    }

    /// Adds a blank entry with the key of each of these rows.
    #[inline(never)]
    pub unsafe fn append(
        &mut self,
        arenas: &mut [Arena],
        batch: Batch,
        rows: &[u8],
    ) -> Result<(), Fault> {
        self.reserve(arenas, rows.len())?;
        let (form, first) = (self.form, self.len() as u64);
        let places = Strided { first: self.places().at(first), size: form.size };
        // SAFETY: there is room for the entries and a word more. The last word of one may reach
        // into the next, so the first words are written last.
        unsafe {
            let column =
                |column: usize| rows.iter().map(move |&row| batch.word(column, row.into()));
            for (word, &blank) in form.blank.iter().enumerate().rev() {
                let places = places.field(WORD * word);
                if word < form.key_words {
                    places.scatter(WORD, (0..).zip(column(word).map(|key| key | blank)));
                } else {
                    places.scatter(WORD, (0..rows.len() as u64).map(|number| (number, blank)));
                }
            }
            if !form.vectors.is_empty() {
                let size = WORD * form.key_words;
                let codes = Strided { first: self.codes.extend(arenas, rows.len(), size)?, size };
                for word in 0..form.key_words {
                    codes
                        .field(WORD * word)
                        .scatter(WORD, (0..).zip(column(form.key_words + word)));
                }
                let arena = &mut arenas[self.rows.home];
                for number in first..first + rows.len() as u64 {
                    self.own_key(arena, number)?;
                }
            }
        }
        self.rows.len += rows.len();
        Ok(())
    }

    /// Adds `count` entries for the caller to fill, each for the one of `other` that `number_of`
    /// names, whose keys are of the same type. Keys that hold vectors need copies of those, so they
    /// are filled here. Gives the bytes at the start of each entry that are.
    pub unsafe fn append_keys(
        &mut self,
        arenas: &mut [Arena],
        other: &Entries,
        (count, number_of): (usize, impl Fn(usize) -> u64 + Sync),
        run: &Run<'_>,
    ) -> Result<usize, Fault> {
        let (first, key_size) = (self.len(), self.form.key.size());
        if self.form.vectors.is_empty() {
            return self.extend(arenas, count).map(|()| 0);
        }
        if self.form.has_text_keys() {
            self.extend(arenas, count)?;
            let columns = [Entries::places, Entries::code_places].map(|it| (it(other), it(self)));
            run.crew.share_range(count, run.settings.grain.keyed.share, &|part| {
                for (from, to) in columns {
                    // SAFETY: each thread has its own entries, in the room just made.
                    part.clone().for_each(|nth| unsafe {
                        raw::copy(from.at(number_of(nth)), to.at((first + nth) as u64), key_size)
                    });
                }
            });
            // SAFETY: the entries have their keys and codes.
            unsafe { self.own_texts(first..self.len(), arenas, run)? };
            return Ok(key_size);
        }
        self.reserve(arenas, count)?;
        let (mut words, mut some) = (Vec::new(), Scratch::new());
        let room = Batch::within(&mut words, self.form.key_columns, count);
        let rows: [u8; BATCH_ROWS] = std::array::from_fn(|row| row as u8);
        for start in (0..count).step_by(BATCH_ROWS) {
            let some = some.collect((start..count.min(start + BATCH_ROWS)).map(&number_of));
            // SAFETY: passed on from the caller.
            unsafe { self.append(arenas, other.gather_keys(some, room), &rows[..some.len()])? };
        }
        Ok(key_size)
    }

    /// Adds entries, with any codes, for the caller to fill.
    pub fn extend(&mut self, arenas: &mut [Arena], count: usize) -> Result<(), Fault> {
        self.reserve(arenas, count)?;
        self.rows.len += count;
        self.codes.len += if self.form.vectors.is_empty() { 0 } else { count };
        Ok(())
    }

    /// Makes the keys and codes of these entries the rows of `room`.
    #[inline(always)]
    pub unsafe fn gather_keys(&self, numbers: &[u64], room: Batch) -> Batch {
        let (form, batch) = (self.form, Batch { len: numbers.len(), ..room });
        for word in 0..form.key_words {
            let (mask, words) = (self.code_mask(word), self.places().field(WORD * word));
            // SAFETY: passed on from the caller.
            unsafe {
                batch.fill(word, numbers.iter().map(|&number| words.read_word(number) & mask));
                if !form.vectors.is_empty() {
                    let codes = self.code_places().field(WORD * word);
                    codes.gather(WORD, numbers, batch, form.key_words + word);
                }
            }
        }
        batch
    }

    /// Makes the values of these entries of a dictmerger the rows of `room`.
    pub unsafe fn gather_values(&self, numbers: &[u64], room: Batch) -> Batch {
        let batch = Batch { len: numbers.len(), ..room };
        // SAFETY: passed on from the caller.
        unsafe { batch.load_parts(self.form, self.values(), numbers) };
        batch
    }

    /// Makes these entries of a dictmerger the rows of `room`.
    pub unsafe fn gather(&self, numbers: &[u64], room: Batch) -> Batch {
        // SAFETY: passed on from the caller.
        unsafe { self.gather_values(numbers, self.gather_keys(numbers, room)) }
    }

    pub fn release(&mut self, arenas: &mut [Arena]) {
        self.release_codes(arenas);
        self.rows.release(arenas, self.form.size);
        self.texts.release(arenas, 1);
    }

    pub fn release_codes(&mut self, arenas: &mut [Arena]) {
        self.codes.release(arenas, WORD * self.form.key_words);
    }
}
