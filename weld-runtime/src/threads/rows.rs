//! Finds out whether all rows of a vector of vectors are equally long.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::heap::Heap;
use crate::raw::RawVec;

/// About 30 µs of reading, and so worth handing to another thread.
const ROWS_PER_SHARE: usize = 1 << 15;
/// Rows that differ at all mostly do so this early.
const FIRST_ROWS: usize = 64;

impl Heap {
    /// Whether each of the `count` vectors at `rows` has this length.
    ///
    /// # Safety
    /// There are that many, and they do not change meanwhile.
    pub unsafe fn all_have_length(&self, rows: *const u8, count: usize, len: usize) -> bool {
        // SAFETY: passed on from the caller. A vector is two words, of which the length is the second.
        let rows = unsafe { RawVec { data: rows.cast_mut(), len: count }.as_slice::<[usize; 2]>() };
        let differ =
            |rows: &[[usize; 2]]| rows.iter().fold(0, |bits, row| bits | (row[1] ^ len)) != 0;
        if differ(&rows[..count.min(FIRST_ROWS)]) {
            return false;
        }
        let are_even = AtomicBool::new(true);
        self.crew().share_range(count, ROWS_PER_SHARE, &|share| {
            if are_even.load(Relaxed) && differ(&rows[share]) {
                are_even.store(false, Relaxed);
            }
        });
        are_even.into_inner()
    }
}
