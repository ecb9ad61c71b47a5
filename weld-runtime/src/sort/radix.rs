//! Sorting by fields of the elements, with no comparator.
//!
//! Each element becomes a record with one word of its key, in a form that orders as an unsigned
//! number. Records are split by the highest bits in which their words differ, again and again.
//! Those whose words tie then get the next word: more of a text, or the next field.

use std::ops::Range;

use weld_data::{Fault, Leaf, Scalar, Type};

use crate::memory::Arena;
use crate::raw::{self, RawVec, Shared};
use crate::task::{Siblings, Task};
use crate::threads::Crew;

/// Up to this many records are sorted by insertion.
const INSERTION_UP_TO: usize = 24;
/// One pass writes to at most 2^this places, whose cache lines must fit the first-level cache.
const MOST_DIGIT_BITS: u32 = 9;
/// A word holds this many bytes of a text, and then the number of bytes left, up to one more.
const TEXT_BYTES: usize = 7;
/// What one pass costs per record, in picoseconds.
const RECORD_COST: u64 = 2_000;

/// A field to sort by, in the order of the `compare` macro.
#[derive(Clone, Copy, Debug)]
pub struct SortKey {
    pub field: Leaf,
    pub descending: bool,
}

impl SortKey {
    /// Whether a field of this type can be a key: a scalar, or bytes.
    pub fn accepts(ty: Type) -> bool {
        let is_byte = |element: Type| matches!(element.as_scalar(), Some(Scalar::I8 | Scalar::U8));
        ty.as_scalar().is_some() || ty.element().is_some_and(is_byte)
    }

    /// The word of an element's key, from byte `skip` on if it is text.
    #[inline]
    unsafe fn word(self, element: *const u8, skip: usize) -> u64 {
        // SAFETY: the caller passes an element, which has this field.
        let ascending = unsafe {
            let at = element.add(self.field.offset);
            match self.field.ty.as_scalar() {
                Some(scalar) => {
                    let (bits, sign) = (
                        raw::read_scalar(scalar, at).as_key().bits(),
                        1 << (8 * scalar.size() - 1),
                    );
                    match scalar {
                        _ if scalar.is_float() && bits & sign != 0 => bits ^ (sign | (sign - 1)),
                        _ if scalar.is_float() || scalar.is_signed() => bits ^ sign,
                        _ => bits,
                    }
                }
                None => {
                    let rest = &RawVec::read(at).as_slice::<u8>()[skip..];
                    let place = |word, (index, &byte): (usize, &u8)| {
                        word | u64::from(byte) << (8 * (TEXT_BYTES - index))
                    };
                    rest.iter()
                        .take(TEXT_BYTES)
                        .enumerate()
                        .fold(rest.len().min(TEXT_BYTES + 1) as u64, place)
                }
            }
        };
        if self.descending { !ascending } else { ascending }
    }

    fn continues_after(self, word: u64) -> bool {
        let left = if self.descending { !word } else { word } as u8;
        self.field.ty.as_scalar().is_none() && usize::from(left) > TEXT_BYTES
    }
}

#[derive(Clone, Copy)]
struct Record {
    word: u64,
    /// The element's position, or the element itself if it is its own key.
    payload: u64,
}

/// Gives a sorted copy of `vector`, whose elements have `size` bytes, in the arena `home`.
///
/// # Safety
/// The keys are fields of the elements, of types that [`SortKey::accepts`].
pub unsafe fn sort_by_keys(
    task: &mut Task<'_>,
    home: usize,
    keys: &[SortKey],
    vector: RawVec,
    size: usize,
) -> Result<*mut u8, Fault> {
    let (len, input, mut scratch) =
        (vector.len, Shared::new(vector.data), Arena::new(task.run.budget));
    let output = Shared::new(task.arenas[home].allocate(len, size)?);
    let both = Shared::new(scratch.allocate(len, 2 * size_of::<Record>())?);
    let sort = RadixSort {
        crew: &task.run.crew,
        siblings: &Siblings::of(task),
        share: (task.run.settings.grain.piece_cost / RECORD_COST).max(INSERTION_UP_TO as u64)
            as usize,
        buffers: [both, Shared::new(both.at(len * size_of::<Record>()))],
    };
    let has_one_word = matches!(keys, [key] if key.field.ty.as_scalar().is_some());
    let carries_elements = has_one_word && keys[0].field.ty.size() == size;
    let element = |position: usize| input.at(position * size);

    // SAFETY: every share has its own rows of the buffers and of the output, and the payloads are
    // elements or their positions.
    unsafe {
        sort.crew.share_range(len, sort.share, &|rows| {
            for row in rows {
                let mut payload = row as u64;
                if carries_elements {
                    raw::copy(element(row), (&raw mut payload).cast(), size);
                }
                sort.record(0, row).write(Record { word: keys[0].word(element(row), 0), payload });
            }
        });
        sort.by_word(0..len, 0);
        if !has_one_word {
            sort.break_ties(0..len, keys, &element);
        }
        task.poll()?;
        sort.crew.share_range(len, sort.share, &|rows| {
            for row in rows {
                let payload = &raw const (*sort.record(0, row)).payload;
                let from = if carries_elements {
                    payload.cast()
                } else {
                    element(*payload as usize).cast_const()
                };
                raw::copy(from, output.at(row * size), size);
            }
        });
    }
    Ok(output.at(0))
}

/// Its methods need the rows that they are given to be filled, and the caller's alone. Once the
/// run is told to stop they leave rows in any state, so their caller must poll before it reads any.
struct RadixSort<'a> {
    crew: &'a Crew,
    siblings: &'a Siblings<'a>,
    /// The records that are worth a thread.
    share: usize,
    /// Sorted records end in the first.
    buffers: [Shared; 2],
}

impl RadixSort<'_> {
    fn record(&self, buffer: usize, row: usize) -> *mut Record {
        self.buffers[buffer].at(row * size_of::<Record>()).cast()
    }

    unsafe fn records<'r>(&self, buffer: usize, rows: Range<usize>) -> &'r [Record] {
        // SAFETY: the caller's rows are filled.
        unsafe {
            RawVec { data: self.record(buffer, rows.start).cast(), len: rows.len() }.as_slice()
        }
    }

    /// Sorts rows of buffer `from` by their words, into the first buffer.
    unsafe fn by_word(&self, rows: Range<usize>, from: usize) {
        // SAFETY: only these rows are touched, and each bucket is its own part of them.
        unsafe {
            if rows.len() <= INSERTION_UP_TO {
                return self.insert_each(rows, from);
            }
            if rows.len() > self.share && self.siblings.should_stop() {
                return;
            }
            let words = self.records(from, rows.clone()).iter().map(|record| record.word);
            if words.clone().is_sorted() {
                return self.insert_each(rows, from);
            }
            let (least, greatest) = words.fold((u64::MAX, 0), |(least, greatest), word| {
                (least.min(word), greatest.max(word))
            });
            let bits = rows.len().ilog2().min(MOST_DIGIT_BITS);
            let shift = ((greatest - least).ilog2() + 1).saturating_sub(bits);
            let digit = |record: &Record| ((record.word - least) >> shift) as usize;
            let ends = &mut [0; 1 << MOST_DIGIT_BITS][..1 << bits];
            self.distribute(rows.clone(), from, &digit, ends);

            let bucket = |digit: usize| {
                digit.checked_sub(1).map_or(rows.start, |before| ends[before])..ends[digit]
            };
            if rows.len() > 2 * self.share {
                return self.crew.share(ends.len(), &|digit| self.by_word(bucket(digit), 1 - from));
            }
            // Neighbouring small buckets are finished by one insertion sort, which moves little.
            let mut unsorted = rows.start;
            for large in (0..ends.len()).map(bucket).filter(|bucket| bucket.len() > INSERTION_UP_TO)
            {
                self.insert_each(unsorted..large.start, 1 - from);
                unsorted = large.end;
                self.by_word(large, 1 - from);
            }
            self.insert_each(unsorted..rows.end, 1 - from);
        }
    }

    /// Moves rows to the other buffer in the order of their digits, and notes where each digit ends.
    unsafe fn distribute(
        &self,
        rows: Range<usize>,
        from: usize,
        digit: &(impl Fn(&Record) -> usize + Sync),
        ends: &mut [usize],
    ) {
        let (parts, digits) = (self.crew.threads().min(rows.len() / self.share).max(1), ends.len());
        let mut several = vec![0; if parts > 1 { parts * digits } else { 0 }];
        let counters =
            Shared::new(if parts > 1 { several.as_mut_ptr() } else { ends.as_mut_ptr() }.cast());
        let counter = |part: usize, digit: usize| {
            counters.at((part * digits + digit) * size_of::<usize>()).cast::<usize>()
        };
        let bound = |part: usize| rows.start + part * rows.len() / parts;
        // SAFETY: each part has its own counters, and they give every record its own place in `rows`.
        unsafe {
            let records = |part: usize| self.records(from, bound(part)..bound(part + 1));
            self.crew.share(parts, &|part| {
                records(part).iter().for_each(|record| *counter(part, digit(record)) += 1)
            });
            let mut start = rows.start;
            for digit in 0..digits {
                (0..parts).for_each(|part| start += counter(part, digit).replace(start));
            }
            self.crew.share(parts, &|part| {
                for record in records(part) {
                    let next = counter(part, digit(record));
                    self.record(1 - from, next.replace(*next + 1)).write(*record);
                }
            });
        }
        if parts > 1 {
            ends.copy_from_slice(&several[(parts - 1) * digits..]);
        }
    }

    #[inline]
    unsafe fn insert_each(&self, rows: Range<usize>, from: usize) {
        for row in rows.clone() {
            // SAFETY: the rows of the first buffer before this one are filled and sorted.
            unsafe {
                let (record, mut place) = (self.record(from, row).read(), row);
                while place > rows.start && (*self.record(0, place - 1)).word > record.word {
                    self.record(0, place).write(self.record(0, place - 1).read());
                    place -= 1;
                }
                self.record(0, place).write(record);
            }
        }
    }

    /// Sorts rows that are in the order of their first words by all the further ones.
    unsafe fn break_ties(
        &self,
        rows: Range<usize>,
        keys: &[SortKey],
        element: &(impl Fn(usize) -> *mut u8 + Sync),
    ) {
        // SAFETY: the payloads are positions, and text that continues has that many more bytes.
        unsafe {
            // A list of work, since equal texts tie for as long as they are.
            let mut pending = vec![(rows, 0, 0)];
            while let Some((mut rows, key, skip)) =
                pending.pop().filter(|_| !self.siblings.should_stop())
            {
                while !rows.is_empty() {
                    let records = self.records(0, rows.clone());
                    let word = records[0].word;
                    let tied = rows.start
                        ..rows.start
                            + records.iter().take_while(|record| record.word == word).count();
                    rows.start = tied.end;
                    let (key, skip) = if keys[key].continues_after(word) {
                        (key, skip + TEXT_BYTES)
                    } else {
                        (key + 1, 0)
                    };
                    if tied.len() > 1 && key < keys.len() {
                        for record in tied.clone().map(|row| &mut *self.record(0, row)) {
                            record.word = keys[key].word(element(record.payload as usize), skip);
                        }
                        self.by_word(tied.clone(), 0);
                        if self.siblings.should_stop() {
                            return;
                        }
                        pending.push((tied, key, skip));
                    }
                }
            }
        }
    }
}
