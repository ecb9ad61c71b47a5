//! Rows on their way into a dictionary, or to be looked up in one.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;

use super::cpu::prefetch;
use super::form::{Form, HELD_BYTES, KeyVector};
use super::{Cpu, strided::Strided};
use crate::keys::{self, HASH_SEED, Relation};
use crate::raw::{self, RawVec};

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
                let [low, high] = if bytes.len < short_below {
                    // Texts often follow each other in memory.
                    prefetch(bytes.data.wrapping_add(2048));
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
    pub unsafe fn hold_keys(self, form: &Form, first: usize) -> bool {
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
                    raw::copy(original.data, room, bytes);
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

/// Room for something about each row of a batch.
#[repr(align(64))]
pub struct Scratch<T>([MaybeUninit<T>; BATCH_ROWS]);

impl<T> Scratch<T> {
    #[inline(always)]
    pub fn new() -> Scratch<T> {
        Scratch([const { MaybeUninit::uninit() }; BATCH_ROWS])
    }

    #[inline(always)]
    pub fn collect(&mut self, items: impl ExactSizeIterator<Item = T>) -> &mut [T] {
        let room = &mut self.0[..items.len()];
        for (room, item) in room.iter_mut().zip(items) {
            room.write(item);
        }
        // SAFETY: the iterators of the standard library give as many items as they say.
        unsafe { room.assume_init_mut() }
    }

    /// The items that were last collected, which must be `len`.
    #[inline(always)]
    pub unsafe fn first(&self, len: usize) -> &[T] {
        // SAFETY: passed on from the caller.
        unsafe { self.0[..len].assume_init_ref() }
    }
}

/// A range of numbers, a batch of them at a time.
pub struct Batches {
    left: Range<usize>,
    room: Scratch<u64>,
}

impl Batches {
    #[inline(always)]
    pub fn of(numbers: Range<usize>) -> Batches {
        Batches { left: numbers, room: Scratch::new() }
    }

    #[inline(always)]
    pub fn next(&mut self) -> Option<&[u64]> {
        let batch = self.left.start..self.left.end.min(self.left.start + BATCH_ROWS);
        self.left.start = batch.end;
        (!batch.is_empty()).then(|| &*self.room.collect(batch.map(|number| number as u64)))
    }
}

/// The rows of a batch that bring a new key, in order.
pub struct Fresh {
    rows: [MaybeUninit<u8>; BATCH_ROWS],
    len: usize,
}

impl Fresh {
    #[inline(always)]
    pub fn new() -> Fresh {
        Fresh { rows: [MaybeUninit::uninit(); BATCH_ROWS], len: 0 }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Takes no branch on `is_fresh`.
    #[inline(always)]
    pub fn push_if(&mut self, row: usize, is_fresh: bool) {
        self.rows[self.len].write(row as u8);
        self.len += usize::from(is_fresh);
    }

    #[inline(always)]
    pub fn rows(&self) -> &[u8] {
        // SAFETY: a row is written before it is counted.
        unsafe { self.rows[..self.len].assume_init_ref() }
    }
}

/// Some rows of a batch, which it gives in order.
#[derive(Clone, Copy, Default)]
pub struct RowSet([u64; BATCH_ROWS / 64]);

impl RowSet {
    #[inline(always)]
    pub fn of_bits(bits: u64) -> RowSet {
        RowSet(std::array::from_fn(|word| if word == 0 { bits } else { 0 }))
    }

    /// Finding the rows first, and visiting them then, takes no branch on each row.
    #[inline(always)]
    pub fn choose<T: Copy>(items: &[T], test: impl Fn(T) -> bool) -> RowSet {
        let mut rows = RowSet::default();
        for (bits, items) in rows.0.iter_mut().zip(items.chunks(64)) {
            for (row, &item) in items.iter().enumerate() {
                *bits |= u64::from(test(item)) << row;
            }
        }
        rows
    }

    #[inline(always)]
    pub fn rows(self) -> Rows {
        Rows { bits: self.0[0], first: 0, set: self }
    }
}

pub struct Rows {
    /// What is left of the 64 rows from `first` on.
    bits: u64,
    first: usize,
    set: RowSet,
}

impl Iterator for Rows {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            self.first += 64;
            self.bits = *self.set.0.get(self.first / 64)?;
        }
        let row = self.first + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(row)
    }
}
