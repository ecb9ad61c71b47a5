//! Unsigned numbers that stand for keys, and AVX-512 registers of them.

use std::arch::x86_64::*;

pub type Register = __m512i;
/// One bit for each lane.
pub type Mask = u32;

/// The unsafe methods need AVX-512, and valid memory in the selected lanes.
pub trait Word: Copy + Ord + Into<u64> {
    const MAX: Self;
    const LANES: usize = size_of::<Register>() / size_of::<Self>();

    fn truncate(word: u64) -> Self;

    unsafe fn splat(self) -> Register;
    unsafe fn lane_numbers(number: impl Fn(usize) -> usize) -> Register;
    /// The other lanes get the greatest word.
    unsafe fn load(from: *const Self, mask: Mask) -> Register;
    unsafe fn store(to: *mut Self, mask: Mask, words: Register);
    unsafe fn below(left: Register, right: Register) -> Mask;
    /// Inverts `bits` in the selected lanes.
    unsafe fn flip(mask: Mask, words: Register, bits: Self) -> Register;
    /// The selected words in the first lanes, and `rest` in the others.
    unsafe fn compress(mask: Mask, words: Register, rest: Register) -> Register;
    /// The greater word in the selected lanes, and the lesser in the others.
    unsafe fn extremes(greater: Mask, left: Register, right: Register) -> Register;
    /// Picks lanes by their numbers, which go on from `first` to `second`.
    unsafe fn pick(first: Register, second: Register, numbers: Register) -> Register;
}

macro_rules! word {
    ($word:ty, $splat:ident, $load:ident, $store:ident, $below:ident, $xor:ident,
     $compress:ident, $min:ident, $max:ident, $pick:ident) => {
        // Each method is one or two instructions, and passes on the needs of its caller.
        #[allow(unsafe_op_in_unsafe_fn)]
        impl Word for $word {
            const MAX: Self = <$word>::MAX;

            #[inline(always)]
            fn truncate(word: u64) -> Self {
                word as _
            }

            #[inline(always)]
            unsafe fn splat(self) -> Register {
                $splat(self as _)
            }

            #[inline(always)]
            unsafe fn lane_numbers(number: impl Fn(usize) -> usize) -> Register {
                let lanes: [Self; Self::LANES] = std::array::from_fn(|lane| number(lane) as _);
                std::mem::transmute(lanes)
            }

            #[inline(always)]
            unsafe fn load(from: *const Self, mask: Mask) -> Register {
                $load(Self::MAX.splat(), mask as _, from.cast())
            }

            #[inline(always)]
            unsafe fn store(to: *mut Self, mask: Mask, words: Register) {
                $store(to.cast(), mask as _, words)
            }

            #[inline(always)]
            unsafe fn below(left: Register, right: Register) -> Mask {
                $below(left, right).into()
            }

            #[inline(always)]
            unsafe fn flip(mask: Mask, words: Register, bits: Self) -> Register {
                $xor(words, mask as _, words, bits.splat())
            }

            #[inline(always)]
            unsafe fn compress(mask: Mask, words: Register, rest: Register) -> Register {
                $compress(rest, mask as _, words)
            }

            #[inline(always)]
            unsafe fn extremes(greater: Mask, left: Register, right: Register) -> Register {
                $max($min(left, right), greater as _, left, right)
            }

            #[inline(always)]
            unsafe fn pick(first: Register, second: Register, numbers: Register) -> Register {
                $pick(first, numbers, second)
            }
        }
    };
}

word!(
    u32,
    _mm512_set1_epi32,
    _mm512_mask_loadu_epi32,
    _mm512_mask_storeu_epi32,
    _mm512_cmplt_epu32_mask,
    _mm512_mask_xor_epi32,
    _mm512_mask_compress_epi32,
    _mm512_min_epu32,
    _mm512_mask_max_epu32,
    _mm512_permutex2var_epi32
);
word!(
    u64,
    _mm512_set1_epi64,
    _mm512_mask_loadu_epi64,
    _mm512_mask_storeu_epi64,
    _mm512_cmplt_epu64_mask,
    _mm512_mask_xor_epi64,
    _mm512_mask_compress_epi64,
    _mm512_min_epu64,
    _mm512_mask_max_epu64,
    _mm512_permutex2var_epi64
);

pub const ALL_LANES: Mask = Mask::MAX;

/// The mask of the first lanes. There may be fewer than `count`.
#[inline(always)]
pub fn leading(count: usize) -> Mask {
    (1 << count.min(u32::LANES)) - 1
}
