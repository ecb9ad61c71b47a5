//! The keys and values of a dictionary, in the order of first merges: what `tovec` gives.

use weld_data::Fault;

use super::batch::{Batch, LONG};
use super::cpu::{CACHE_BYTES, prefetch};
use super::form::{Form, WORD};
use crate::builders::Buffer;
use crate::keys::{self, Relation};
use crate::memory::{Arena, copy_vectors};
use crate::raw::{self, RawVec};

/// Places at regular steps, by number.
#[derive(Clone, Copy)]
pub struct Strided {
    pub first: *mut u8,
    pub size: usize,
}

// SAFETY: it is only an address. Each place that goes through one argues its own access.
unsafe impl Send for Strided {}
// SAFETY: as for `Send`.
unsafe impl Sync for Strided {}

macro_rules! by_size {
    ($size:expr, $unsigned:ident => $body:expr) => {
        match $size {
            1 => by_size!(u8, $unsigned, $body),
            2 => by_size!(u16, $unsigned, $body),
            4 => by_size!(u32, $unsigned, $body),
            _ => by_size!(u64, $unsigned, $body),
        }
    };
    ($ty:ty, $unsigned:ident, $body:expr) => {{
        type $unsigned = $ty;
        $body
    }};
}

impl Strided {
    #[inline(always)]
    pub fn at(self, number: u64) -> *mut u8 {
        self.first.wrapping_add((number as usize).wrapping_mul(self.size))
    }

    #[inline(always)]
    pub fn field(self, offset: usize) -> Strided {
        Strided { first: self.first.wrapping_add(offset), ..self }
    }

    /// The place must be live, and hold a `T`.
    #[inline(always)]
    pub unsafe fn read<T>(self, number: u64) -> T {
        // SAFETY: passed on from the caller.
        unsafe { self.at(number).cast::<T>().read_unaligned() }
    }

    /// As [`Strided::read`], but never turned into a gather, which takes twice as long.
    #[inline(always)]
    pub unsafe fn read_word(self, number: u64) -> u64 {
        #[repr(C, packed)]
        struct Unaligned(u64);
        // SAFETY: passed on from the caller.
        unsafe { self.at(number).cast::<Unaligned>().read_volatile().0 }
    }

    /// Asks for these places, if the first `count` are too many for the caches.
    #[inline(always)]
    pub fn fetch(self, count: usize, numbers: &[u64]) {
        if count * self.size > CACHE_BYTES {
            numbers.iter().for_each(|&number| prefetch(self.at(number)));
        }
    }

    /// Writes the low `bytes` of each word to the place of its number, which must have room.
    #[inline(always)]
    pub unsafe fn scatter(self, bytes: usize, words: impl Iterator<Item = (u64, u64)>) {
        by_size!(bytes, Unsigned => for (number, word) in words {
            // SAFETY: passed on from the caller.
            unsafe { self.at(number).cast::<Unsigned>().write_unaligned(word as Unsigned) }
        });
    }

    /// Fills a column from the first `bytes` of these places, which must be live.
    #[inline(always)]
    unsafe fn gather(self, bytes: usize, numbers: &[u64], batch: Batch, column: usize) {
        // SAFETY: passed on from the caller.
        unsafe {
            by_size!(bytes, Unsigned => batch.fill(
                column,
                numbers.iter().map(|&number| u64::from(self.read::<Unsigned>(number))),
            ));
        }
    }
}

/// Entries are read and written in whole words, so a word's room always follows the last.
pub struct Entries {
    pub form: &'static Form,
    pub rows: Buffer,
    /// The code of each key, if keys hold vectors.
    pub codes: Buffer,
}

// SAFETY: entries change only through `&mut`, or in values that one thread has to itself.
unsafe impl Sync for Entries {}

impl Entries {
    pub fn new(form: &'static Form, home: usize) -> Entries {
        Entries { form, rows: Buffer::new(home), codes: Buffer::new(home) }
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

    /// Whether an entry has the key of a row.
    #[inline(always)]
    pub unsafe fn has_key(&self, number: u64, batch: Batch, row: usize) -> bool {
        let first = self.form.first_code();
        // SAFETY: passed on from the caller.
        unsafe {
            (0..self.form.key_words)
                .all(|word| self.code(number, word) == batch.word(first + word, row))
                && (first == 0 || self.has_long_vectors(number, batch, row))
        }
    }

    /// Compares the vectors that codes only hold a hash of.
    #[inline]
    pub unsafe fn has_long_vectors(&self, number: u64, batch: Batch, row: usize) -> bool {
        // SAFETY: passed on from the caller.
        self.form.vectors.iter().all(|&vector| unsafe {
            if batch.word(self.form.key_words + vector.word + 1, row) != LONG {
                return true;
            }
            let stored: RawVec = self.places().field(WORD * vector.word).read(number);
            let (wanted, element) = (batch.vector(vector, row), vector.element);
            match vector.is_bitwise {
                true => stored.bytes(element) == wanted.bytes(element),
                false => keys::relate_vectors(element, stored, wanted, true) == Relation::Equal,
            }
        })
    }

    pub fn reserve(&mut self, arenas: &mut [Arena], more: usize) -> Result<(), Fault> {
        let form = self.form;
        if !form.vectors.is_empty() {
            self.codes.reserve(arenas, more, WORD * form.key_words)?;
        }
        self.rows.reserve(arenas, more + WORD.div_ceil(form.size), form.size)
    }

    /// Adds a blank entry with the key of a row, and gives its number.
    #[inline(always)]
    pub unsafe fn append(
        &mut self,
        arenas: &mut [Arena],
        batch: Batch,
        row: usize,
    ) -> Result<u64, Fault> {
        let (form, number) = (self.form, self.len() as u64);
        if (self.rows.capacity - self.rows.len) * form.size < form.size + WORD {
            self.reserve(arenas, 1)?;
        }
        let entry = self.places().at(number);
        // SAFETY: there is room for the entry and a word more.
        unsafe {
            let (words, key) = (entry.cast::<u64>(), batch.word(0, row));
            if let (&[first, second], 1) = (&form.blank[..], form.key_words) {
                words.cast::<[u64; 2]>().write_unaligned([key | first, second]);
            } else {
                for (word, &blank) in form.blank.iter().enumerate() {
                    let key = if word < form.key_words { batch.word(word, row) } else { 0 };
                    words.add(word).write_unaligned(key | blank);
                    // This keeps a loop that is too short for it from being vectorized.
                    std::hint::black_box(());
                }
            }
            if !form.vectors.is_empty() {
                self.own_key(arenas, entry, batch, row)?;
            }
        }
        self.rows.len += 1;
        Ok(number)
    }

    /// Gives a new entry its code and its own normalized vectors, so that the originals may die.
    unsafe fn own_key(
        &mut self,
        arenas: &mut [Arena],
        entry: *mut u8,
        batch: Batch,
        row: usize,
    ) -> Result<(), Fault> {
        let form = self.form;
        let code = self.codes.extend(arenas, 1, WORD * form.key_words)?.cast::<u64>();
        let arena = &mut arenas[self.rows.home];
        // SAFETY: the room for the code was just made, and the entry holds the row's live key.
        unsafe {
            for word in 0..form.key_words {
                code.add(word).write(batch.word(form.key_words + word, row));
                std::hint::black_box(());
            }
            if form.vectors.iter().any(|vector| !vector.is_bitwise) {
                copy_vectors(arena, form.key, entry, &|_| true)?;
                keys::normalize(form.key, entry);
                return Ok(());
            }
            for &vector in &form.vectors {
                let (original, size) = (batch.vector(vector, row), vector.element.size());
                let copy = RawVec { data: arena.allocate(original.len, size)?, ..original };
                if code.add(vector.word + 1).read() == LONG {
                    raw::copy(original.data, copy.data, original.len * size);
                } else if original.len > 0 {
                    // An arena deals in whole words, and the code has them at hand.
                    let last = (original.len * size - 1) / WORD;
                    for word in [0, last] {
                        copy.data
                            .cast::<u64>()
                            .add(word)
                            .write(code.add(vector.word + word).read());
                    }
                }
                copy.write(entry.add(WORD * vector.word));
            }
        }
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
        for (column, part) in (self.form.key_columns..).zip(&self.form.parts) {
            let places = self.values().field(part.offset);
            // SAFETY: passed on from the caller.
            unsafe { places.gather(part.scalar.size(), numbers, batch, column) };
        }
        batch
    }

    /// Makes these entries of a dictmerger the rows of `room`.
    pub unsafe fn gather(&self, numbers: &[u64], room: Batch) -> Batch {
        // SAFETY: passed on from the caller.
        unsafe { self.gather_values(numbers, self.gather_keys(numbers, room)) }
    }

    pub fn release_codes(&mut self, arenas: &mut [Arena]) {
        self.codes.release(arenas, WORD * self.form.key_words);
    }
}
