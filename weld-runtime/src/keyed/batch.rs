//! Rows on their way into a dictionary, or to be looked up in one.

use std::mem::MaybeUninit;
use std::slice;

use super::form::{Form, HELD_BYTES, KeyVector};
use super::scratch::{RowSet, Scratch};
use super::{Cpu, strided::Strided};
use crate::cpu::prefetch;
use crate::keys::{self, HASH_SEED, Relation};
use crate::raw::RawVec;

/// Enough to repay the start of each step and to overlap many cache misses, and few enough that
/// all columns stay in the first cache.
pub const BATCH_ROWS: usize = 256;

/// In place of an entry's number, for a key that has none.
pub const ABSENT: u64 = u64::MAX;

/// The most bytes of a vector that its code holds, beside their number.
const SHORT_BYTES: usize = 15;
/// The second word of any other vector's code. The first is its hash.
pub const LONG: u64 = u64::MAX;

/// At most [`BATCH_ROWS`] rows, in the columns that [`Form`] draws.
#[derive(Clone, Copy)]
pub struct Batch {
    pub data: *mut u64,
    /// The words from one column to the next.
    pub stride: usize,
    pub len: usize,
}

// SAFETY: it is only an address. Each place that goes through one argues its own access.
unsafe impl Send for Batch {}
// SAFETY: as for `Send`.
unsafe impl Sync for Batch {}

impl Batch {
    pub const EMPTY: Batch = Batch { data: std::ptr::dangling_mut(), stride: 0, len: 0 };

    /// An empty batch in `room`.
    pub fn within(room: &mut Vec<u64>, columns: usize, rows: usize) -> Batch {
        let stride = rows.min(BATCH_ROWS);
        room.resize(columns * stride, 0);
        Batch { data: room.as_mut_ptr(), stride, len: 0 }
    }

    #[inline(always)]
    pub fn start(self, column: usize) -> *mut u64 {
        self.data.wrapping_add(column * self.stride)
    }

    #[inline(always)]
    pub unsafe fn column<'a>(self, column: usize) -> &'a [u64] {
        // SAFETY: the caller names a column that is filled.
        unsafe { slice::from_raw_parts(self.start(column), self.len) }
    }

    #[inline(always)]
    pub unsafe fn word(self, column: usize, row: usize) -> u64 {
        // SAFETY: the caller names a word that is filled.
        unsafe { self.start(column).add(row).read() }
    }

    /// Fills a column with one word for each row.
    #[inline(always)]
    pub unsafe fn fill(self, column: usize, words: impl Iterator<Item = u64>) {
        // SAFETY: the caller's batch has room for the column.
        let room: &mut [MaybeUninit<u64>] =
            unsafe { slice::from_raw_parts_mut(self.start(column).cast(), self.len) };
        room.iter_mut().zip(words).for_each(|(room, word)| _ = room.write(word));
    }

    /// Fills the codes of keys that hold vectors. Two keys are the same if their codes are, unless
    /// a vector is [`LONG`].
    #[inline(always)]
    pub unsafe fn encode(self, form: &Form, cpu: Cpu) {
        if form.vectors.is_empty() {
            return;
        }
        let (mut word, mut vectors) = (0, form.vectors.iter().peekable());
        while word < form.key_words {
            // SAFETY: passed on from the caller.
            unsafe {
                if let Some(&vector) = vectors.next_if(|vector| vector.word == word) {
                    self.encode_vector(vector, form.key_words + word, cpu);
                    word += 2;
                } else {
                    self.fill(form.key_words + word, self.column(word).iter().copied());
                    word += 1;
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn encode_vector(self, vector: KeyVector, code: usize, cpu: Cpu) {
        let (size, lows, highs) = (vector.element.size(), self.start(code), self.start(code + 1));
        let short_below = if vector.is_bitwise { SHORT_BYTES + 1 } else { 0 };
        for row in 0..self.len {
            // SAFETY: the row holds a live vector, and room for its code.
            unsafe {
                let elements = self.vector(vector, row);
                let bytes = RawVec { len: elements.len * size, ..elements };
                // Texts often follow each other in memory.
                prefetch(bytes.data.wrapping_add(2048));
                let [low, high] = if bytes.len < short_below {
                    let [low, high] = cpu.load_short(bytes);
                    [low, high | (bytes.len as u64) << 56]
                } else if vector.is_bitwise {
                    [cpu.hash_bytes(bytes.as_slice()), LONG]
                } else {
                    [keys::hash_vector(vector.element, elements), LONG]
                };
                lows.add(row).write(low);
                highs.add(row).write(high);
            }
        }
    }

    #[inline(always)]
    pub unsafe fn vector(self, vector: KeyVector, row: usize) -> RawVec {
        // SAFETY: passed on from the caller.
        let (data, len) = unsafe { (self.word(vector.word, row), self.word(vector.word + 1, row)) };
        RawVec { data: std::ptr::with_exposed_provenance_mut(data as usize), len: len as usize }
    }

    /// Copies the vectors in the keys of the rows from `first` on to the room after the columns,
    /// so that the originals may die. Tells whether they all fit.
    #[inline(always)]
    pub unsafe fn hold_keys(self, form: &Form, cpu: Cpu, first: usize) -> bool {
        let mut room =
            self.start(form.columns()).cast::<u8>().wrapping_add(first * form.held_bytes());
        for row in first..self.len {
            for &vector in &form.vectors {
                // SAFETY: the row holds a live vector, and has its own room for each.
                unsafe {
                    let original = self.vector(vector, row);
                    let bytes = original.len * vector.element.size();
                    if !vector.is_bitwise || bytes > HELD_BYTES {
                        return false;
                    }
                    cpu.copy_block(original.bytes(vector.element), &mut *room.cast());
                    self.start(vector.word).add(row).write(room.expose_provenance() as u64);
                    room = room.add(HELD_BYTES);
                }
            }
        }
        true
    }

    /// Whether two rows have the same key.
    #[inline(always)]
    pub unsafe fn have_same_key(self, form: &Form, cpu: Cpu, row: usize, other: usize) -> bool {
        // SAFETY: passed on from the caller.
        unsafe {
            let is_same = |column| self.word(column, row) == self.word(column, other);
            (form.first_code()..form.key_columns).all(is_same)
                && self.has_long_vectors(form, cpu, row, |vector| self.vector(vector, other))
        }
    }

    /// The rows whose codes show that they have the key of the row before. There must be a row.
    #[inline(always)]
    pub unsafe fn repeats(self, form: &Form) -> RowSet {
        let mut room = Scratch::new();
        let differences = room.collect((0..self.len).map(|row| u64::from(row == 0)));
        // SAFETY: passed on from the caller.
        let code = |word: usize| unsafe { self.column(form.first_code() + word) };
        for words in (0..form.key_words).map(code) {
            for (bits, (word, before)) in
                differences[1..].iter_mut().zip(words[1..].iter().zip(words))
            {
                *bits |= word ^ before;
            }
        }
        for marks in form.vectors.iter().map(|vector| code(vector.word + 1)) {
            differences
                .iter_mut()
                .zip(marks)
                .for_each(|(bits, &mark)| *bits |= u64::from(mark == LONG));
        }
        RowSet::choose(differences, |bits| bits == 0)
    }

    /// Whether a row has those of the `other` vectors that its code only holds a hash of.
    #[inline(always)]
    pub unsafe fn has_long_vectors(
        self,
        form: &Form,
        cpu: Cpu,
        row: usize,
        other: impl Fn(KeyVector) -> RawVec,
    ) -> bool {
        for &vector in &form.vectors {
            // SAFETY: passed on from the caller, whose other vectors are live.
            let is_same = unsafe {
                let (own, element) = (self.vector(vector, row), vector.element);
                if self.word(form.key_words + vector.word + 1, row) != LONG {
                    true
                } else if vector.is_bitwise {
                    cpu.same_bytes(own.bytes(element), other(vector).bytes(element))
                } else {
                    keys::relate_vectors(element, own, other(vector), true) == Relation::Equal
                }
            };
            if !is_same {
                return false;
            }
        }
        true
    }

    /// The hash of each row's code.
    #[inline(always)]
    pub unsafe fn hashes<'a>(self, form: &Form, room: &'a mut Scratch<u64>) -> &'a [u64] {
        // SAFETY: passed on from the caller.
        let code = |word: usize| unsafe { self.column(form.first_code() + word) };
        if form.key_words == 1 {
            return room.collect(code(0).iter().map(|&word| keys::hash_words([word])));
        }
        let states = room.collect(code(0).iter().map(|&word| keys::mix(HASH_SEED, word)));
        for word in 1..form.key_words - 1 {
            states.iter_mut().zip(code(word)).for_each(|(at, &word)| *at = keys::mix(*at, word));
        }
        for (state, &word) in states.iter_mut().zip(code(form.key_words - 1)) {
            *state = keys::spread(keys::mix(*state, word));
        }
        states
    }

    /// Reads the parts of what each row merges from the places that `numbers` name.
    pub unsafe fn load_parts(self, form: &Form, places: Strided, numbers: &[u64]) {
        for (column, part) in (form.key_columns..).zip(&form.parts) {
            // SAFETY: passed on from the caller.
            unsafe { places.field(part.offset).gather(part.scalar.size(), numbers, self, column) };
        }
    }

    /// Writes the parts of what each row merges to the places that `numbers` name.
    pub unsafe fn store_parts(
        self,
        form: &Form,
        places: Strided,
        numbers: impl Iterator<Item = u64> + Clone,
    ) {
        for (column, part) in (form.key_columns..).zip(&form.parts) {
            // SAFETY: passed on from the caller.
            unsafe {
                let words = self.column(column).iter().copied();
                places.field(part.offset).scatter(part.scalar.size(), numbers.clone().zip(words));
            }
        }
    }
}
