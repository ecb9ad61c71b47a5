//! Reading and writing one field of many structs.

use std::ops::Range;

use super::batch::Batch;
use crate::cpu::{CACHE_BYTES, CACHE_LINE, prefetch};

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

    #[inline(always)]
    pub unsafe fn read_word(self, number: u64) -> u64 {
        // SAFETY: passed on from the caller.
        unsafe { read_word(self.at(number)) }
    }

    /// Asks for these places, if the first `count` are too many for the caches.
    #[inline(always)]
    pub fn fetch(self, count: usize, numbers: &[u64]) {
        if count * self.size > CACHE_BYTES {
            numbers.iter().for_each(|&number| prefetch(self.at(number)));
        }
    }

    /// Asks for all these places.
    #[inline(always)]
    pub fn fetch_range(self, numbers: Range<u64>) {
        let bytes = (numbers.end - numbers.start) as usize * self.size;
        let first = self.at(numbers.start);
        (0..bytes).step_by(CACHE_LINE).for_each(|offset| prefetch(first.wrapping_add(offset)));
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
    #[allow(clippy::useless_conversion)]
    pub unsafe fn gather(self, bytes: usize, numbers: &[u64], batch: Batch, column: usize) {
        // SAFETY: passed on from the caller.
        unsafe {
            by_size!(bytes, Unsigned => batch.fill(
                column,
                numbers.iter().map(|&number| u64::from(self.read::<Unsigned>(number))),
            ));
        }
    }
}

/// Reads eight live bytes. It is never turned into a gather, which takes twice as long.
#[inline(always)]
pub unsafe fn read_word(at: *const u8) -> u64 {
    #[repr(C, packed)]
    struct Unaligned(u64);
    // SAFETY: passed on from the caller.
    unsafe { at.cast::<Unaligned>().read_volatile().0 }
}
