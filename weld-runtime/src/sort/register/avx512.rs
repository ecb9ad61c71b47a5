//! The registers of AVX-512.

use std::arch::x86_64::*;
use std::array;
use std::marker::PhantomData;
use std::mem::transmute;

use super::{Mask, Register, Word};

#[derive(Clone, Copy)]
pub struct Avx512<W>(__m512i, PhantomData<W>);

impl<W> From<__m512i> for Avx512<W> {
    #[inline(always)]
    fn from(lanes: __m512i) -> Self {
        Avx512(lanes, PhantomData)
    }
}

// Each method is a few instructions, and passes on the needs of its caller.
#[allow(unsafe_op_in_unsafe_fn)]
impl<W: Word> Register for Avx512<W> {
    type Word = W;

    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi2,popcnt")]
    unsafe fn enabling<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    unsafe fn splat(word: W) -> Self {
        let word: u64 = word.into();
        either!(_mm512_set1_epi32, _mm512_set1_epi64, word as _)
    }

    #[inline(always)]
    unsafe fn load(from: *const W, mask: Mask) -> Self {
        let rest = Self::splat(W::MAX).0;
        either!(_mm512_mask_loadu_epi32, _mm512_mask_loadu_epi64, rest, mask as _, from.cast())
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut W, mask: Mask) {
        either!(_mm512_mask_storeu_epi32, _mm512_mask_storeu_epi64, to.cast(), mask as _, self.0)
    }

    #[inline(always)]
    unsafe fn below(self, other: Self) -> Mask {
        either!(_mm512_cmplt_epu32_mask, _mm512_cmplt_epu64_mask, self.0, other.0)
    }

    #[inline(always)]
    unsafe fn flip(self, mask: Mask, bits: W) -> Self {
        let bits = Self::splat(bits).0;
        either!(_mm512_mask_xor_epi32, _mm512_mask_xor_epi64, self.0, mask as _, self.0, bits)
    }

    #[inline(always)]
    unsafe fn selected_first(self, mask: Mask) -> Self {
        let others = self.compress(!mask, self);
        self.compress(mask, others.pick(others, |lane| Self::LANES - 1 - lane))
    }

    #[inline(always)]
    unsafe fn extremes(self, other: Self, greater: Mask) -> Self {
        let (left, right) = (self.0, other.0);
        let lesser: Self = either!(_mm512_min_epu32, _mm512_min_epu64, left, right);
        either!(_mm512_mask_max_epu32, _mm512_mask_max_epu64, lesser.0, greater as _, left, right)
    }

    #[inline(always)]
    unsafe fn pick(self, other: Self, number: impl Fn(usize) -> usize) -> Self {
        let numbers = match W::IS_NARROW {
            true => transmute::<[u32; 16], __m512i>(array::from_fn(|lane| number(lane) as _)),
            false => transmute::<[u64; 8], __m512i>(array::from_fn(|lane| number(lane) as _)),
        };
        either!(_mm512_permutex2var_epi32, _mm512_permutex2var_epi64, self.0, numbers, other.0)
    }
}

impl<W: Word> Avx512<W> {
    /// The selected words in the first lanes, and `rest` in the others.
    #[inline(always)]
    unsafe fn compress(self, mask: Mask, Avx512(rest, _): Self) -> Self {
        // SAFETY: the caller has AVX-512.
        unsafe {
            either!(_mm512_mask_compress_epi32, _mm512_mask_compress_epi64, rest, mask as _, self.0)
        }
    }
}
