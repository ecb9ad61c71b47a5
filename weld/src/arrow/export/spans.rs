//! Rows of bytes or numbers as one buffer. That is their own memory if they lie one after another.

use std::mem::MaybeUninit;
use std::ops::Range;

use arrow_buffer::{ArrowNativeType, Buffer};
use weld_data::Type;
use weld_runtime::cpu::prefetch;

use super::kept::{Kept, addresses_of};
use super::workers::{PART_ROWS, Workers, pieces, starts};
use crate::{Error, Evaluated, Slice};

/// Sorted or gathered rows are fetched this far ahead.
const ROWS_AHEAD: usize = 16;

/// Rows that each point to their bytes.
pub trait Spans: Sync {
    fn count(&self) -> usize;

    fn row(&self, index: usize) -> &[u8];

    /// The same, for a pass that reads the bytes of each row in turn.
    #[inline]
    fn read(&self, index: usize) -> &[u8] {
        self.row(index)
    }
}

/// The value of a vector of text, or of vectors of numbers.
pub struct Stored<'v> {
    rows: &'v [Slice<'v, u8>],
    item_size: usize,
}

impl<'v> Stored<'v> {
    pub fn of(value: &'v Evaluated<'_>) -> Stored<'v> {
        let item = value.ty().element().and_then(Type::element).and_then(Type::as_scalar);
        let item_size = item.expect("the rows hold numbers").size();
        // SAFETY: the value is a vector of vectors, which all have one layout.
        let rows = unsafe { value.as_ptr().cast::<Slice<Slice<u8>>>().read() }.as_slice();
        Stored { rows, item_size }
    }

    #[inline]
    fn run(&self, index: usize) -> Run {
        let Range { start, end } = addresses_of(self.row(index));
        Run { start, bytes: end - start, is_contiguous: true }
    }
}

impl Spans for Stored<'_> {
    fn count(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    fn row(&self, index: usize) -> &[u8] {
        // SAFETY: the row is a vector of such numbers, and lives as long as the value.
        unsafe { bytes_of(self.rows[index], self.item_size) }
    }

    #[inline]
    fn read(&self, index: usize) -> &[u8] {
        if let Some(later) = self.rows.get(index + ROWS_AHEAD) {
            prefetch(later.raw_parts().0);
        }
        self.row(index)
    }
}

/// # Safety
/// `vector` has numbers of this size, which live for `'v`.
#[inline]
unsafe fn bytes_of<'v>(vector: Slice<'v, u8>, item_size: usize) -> &'v [u8] {
    let (data, len) = vector.raw_parts();
    let data = std::hint::select_unpredictable(len == 0, std::ptr::dangling(), data);
    // SAFETY: passed on from the caller. An empty vector's own pointer may be null.
    unsafe { std::slice::from_raw_parts(data, len * item_size) }
}

pub fn bytes_of_numbers<'v>(vector: &'v Evaluated<'_>) -> &'v [u8] {
    let number = vector.ty().element().and_then(Type::as_scalar).expect("it holds numbers");
    // SAFETY: the value is a vector of these, and they live as long as it does.
    unsafe { bytes_of(vector.as_ptr().cast::<Slice<u8>>().read(), number.size()) }
}

/// The memory of a vector of numbers, or a copy if it is borrowed.
pub fn numbers(vector: &Evaluated<'_>) -> Buffer {
    let bytes = bytes_of_numbers(vector);
    let shared = Kept::by(vector).share(&addresses_of(bytes)).filter(|_| !bytes.is_empty());
    shared.unwrap_or_else(|| bytes.into())
}

/// The memory that views of a value's rows may point into. They show the bytes between rows too, so a
/// run's memory counts only if there are none.
pub fn viewable(value: &Evaluated<'_>, workers: &Workers) -> Kept {
    let rows = Stored::of(value);
    let join = |run: Run, next: Run| Some(run.then(next)).filter(|run| run.is_contiguous);
    let parts =
        workers.map(rows.count(), |part| part.map(|it| rows.run(it)).try_fold(Run::EMPTY, join));
    let whole = parts.into_iter().try_fold(Run::EMPTY, |run, next| join(run, next?));
    let shared = whole.and_then(|whole| whole.shared(value));
    shared.map_or_else(|| Kept::of_host(value), |bytes| Kept::new([bytes]))
}

/// Stored rows, with what one pass has found about each part of them.
pub struct Survey<'v> {
    value: &'v Evaluated<'v>,
    rows: Stored<'v>,
    parts: Vec<Run>,
    whole: Run,
}

/// Some consecutive rows.
#[derive(Clone, Copy)]
struct Run {
    /// The address of the first that is not empty.
    start: usize,
    bytes: usize,
    is_contiguous: bool,
}

impl Run {
    const EMPTY: Run = Run { start: 0, bytes: 0, is_contiguous: true };

    #[inline]
    fn then(self, next: Run) -> Run {
        let start = if self.bytes == 0 { next.start } else { self.start };
        let touches = (next.bytes == 0) | (start.wrapping_add(self.bytes) == next.start);
        let is_contiguous = self.is_contiguous & next.is_contiguous & touches;
        Run { start, bytes: self.bytes.saturating_add(next.bytes), is_contiguous }
    }

    /// The rows' own memory, if they lie side by side in something that `value` keeps.
    fn shared(self, value: &Evaluated<'_>) -> Option<Buffer> {
        (self.is_contiguous && self.bytes > 0).then_some(())?;
        Kept::by(value).share(&(self.start..self.start + self.bytes))
    }
}

impl<'v> Survey<'v> {
    pub fn of(value: &'v Evaluated<'v>, workers: &Workers) -> Survey<'v> {
        let rows = Stored::of(value);
        let run = |index| rows.run(index);
        let parts = workers.map(rows.count(), |part| part.map(run).fold(Run::EMPTY, Run::then));
        let whole = parts.iter().copied().fold(Run::EMPTY, Run::then);
        Survey { value, rows, parts, whole }
    }

    pub fn item_count(&self) -> usize {
        self.whole.bytes / self.rows.item_size
    }

    /// The items of all rows.
    pub fn items(&self, workers: &Workers) -> Result<Buffer, Error> {
        if self.whole.start.is_multiple_of(self.rows.item_size)
            && let Some(shared) = self.whole.shared(self.value)
        {
            return Ok(shared);
        }
        let gather = |all: &mut [MaybeUninit<u8>]| {
            let outputs = pieces(all, self.parts.iter().map(|part| part.bytes));
            workers.map_with(self.rows.count(), outputs, |part, mut room| {
                part.for_each(|index| append(&mut room, self.rows.read(index)));
            });
            Ok(())
        };
        // SAFETY: each part's room has just the size of its rows.
        unsafe { workers.buffer(self.whole.bytes, gather) }
    }

    /// The running total of the rows' lengths, which must fit in an `O`.
    pub fn offsets<O: ArrowNativeType>(&self, workers: &Workers) -> Result<Buffer, Error> {
        let add_up = |all: &mut [MaybeUninit<O>]| {
            all[0].write(O::usize_as(0));
            let firsts = starts(self.parts.iter().map(|part| part.bytes / self.rows.item_size));
            let outputs = all[1..].chunks_mut(PART_ROWS).zip(firsts);
            workers.map_with(self.rows.count(), outputs, |part, (ends, mut end)| {
                for (row, room) in self.rows.rows[part].iter().zip(ends) {
                    end += row.raw_parts().1;
                    room.write(O::usize_as(end));
                }
            });
            Ok(())
        };
        // SAFETY: it writes the first offset, and the end of each row.
        unsafe { workers.buffer(self.rows.count() + 1, add_up) }
    }
}

/// Writes `bytes` at the start of `room`, and leaves the rest of it.
#[inline]
pub fn append(room: &mut &mut [MaybeUninit<u8>], bytes: &[u8]) {
    room.split_off_mut(..bytes.len()).expect("the row was measured").write_copy_of_slice(bytes);
}
