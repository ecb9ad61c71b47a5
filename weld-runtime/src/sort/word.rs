//! Unsigned numbers that stand for keys.

/// Four or eight bytes.
pub trait Word: Copy + Ord + Into<u64> {
    const MAX: Self;
    const IS_NARROW: bool = size_of::<Self>() == size_of::<u32>();

    fn truncate(word: u64) -> Self;

    #[inline(always)]
    fn top_bit() -> Self {
        Self::truncate(!(Self::MAX.into() >> 1))
    }
}

impl Word for u32 {
    const MAX: Self = u32::MAX;

    #[inline(always)]
    fn truncate(word: u64) -> Self {
        word as u32
    }
}

impl Word for u64 {
    const MAX: Self = u64::MAX;

    #[inline(always)]
    fn truncate(word: u64) -> Self {
        word
    }
}
