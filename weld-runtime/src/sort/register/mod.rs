//! Vector registers of words, with what a sort does to them.

/// Calls the one of two intrinsics that suits the word `W`.
macro_rules! either {
    ($narrow:ident, $wide:ident, $($argument:expr),*) => {
        if W::IS_NARROW { $narrow($($argument),*).into() } else { $wide($($argument),*).into() }
    };
}

mod avx2;
mod avx512;

pub use avx2::Avx2;
pub use avx512::Avx512;

use super::word::Word;

/// One bit for each lane. Those beyond the lanes mean nothing.
pub type Mask = u32;

pub const ALL_LANES: Mask = Mask::MAX;
const MOST_LANES: usize = 16;

/// The mask of the first lanes. There may be fewer than `count`.
#[inline(always)]
pub fn leading(count: usize) -> Mask {
    (1 << count.min(MOST_LANES)) - 1
}

/// The methods need a CPU that has the register, and valid memory in the selected lanes.
pub trait Register: Copy {
    type Word: Word;
    const LANES: usize = size_of::<Self>() / size_of::<Self::Word>();

    /// The other methods become instructions only where they are inlined into such a `work`.
    unsafe fn enabling<T>(work: impl FnOnce() -> T) -> T;

    unsafe fn splat(word: Self::Word) -> Self;
    /// The other lanes get the greatest word.
    unsafe fn load(from: *const Self::Word, mask: Mask) -> Self;
    unsafe fn store(self, to: *mut Self::Word, mask: Mask);
    /// Has no bit beyond the lanes.
    unsafe fn below(self, other: Self) -> Mask;
    /// Inverts `bits` in the selected lanes.
    unsafe fn flip(self, mask: Mask, bits: Self::Word) -> Self;
    /// The selected words in their order, and then the others in any.
    unsafe fn selected_first(self, mask: Mask) -> Self;
    /// The greater word in the selected lanes, and the lesser in the others.
    unsafe fn extremes(self, other: Self, greater: Mask) -> Self;
    /// Fills each lane from the one with `number(lane)`. The numbers go on into `other`.
    unsafe fn pick(self, other: Self, number: impl Fn(usize) -> usize) -> Self;
}
