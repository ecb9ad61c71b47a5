//! The registers of AVX2, which has neither mask registers nor unsigned comparisons.

use std::arch::x86_64::*;
use std::array;
use std::marker::PhantomData;
use std::mem::transmute;

use super::{Mask, Register, Word, leading};

/// Each lane has its top bit inverted, so that words compare as signed numbers.
#[derive(Clone, Copy)]
pub struct Avx2<W>(__m256i, PhantomData<W>);

/// What is permuted: a narrow word, or half a wide one.
const PARTS: usize = 8;

static NARROW_SELECTIONS: [[u8; PARTS]; 256] = selections();
static WIDE_SELECTIONS: [[u8; PARTS]; 16] = selections();

/// For each mask, the parts of the lanes that it selects and then the others.
const fn selections<const MASKS: usize>() -> [[u8; PARTS]; MASKS] {
    let (mut table, mut mask) = ([[0; PARTS]; MASKS], 0);
    while mask < MASKS {
        let (mut front, mut back, mut part) = (0, PARTS, 0);
        let parts_of_lane = PARTS / MASKS.ilog2() as usize;
        while part < PARTS {
            if mask >> (part / parts_of_lane) & 1 == 1 {
                (table[mask][front], front) = (part as u8, front + 1);
            } else {
                // Lanes fill the back in reverse, and their parts keep their order.
                (table[mask][(back - 1) ^ (parts_of_lane - 1)], back) = (part as u8, back - 1);
            }
            part += 1;
        }
        mask += 1;
    }
    table
}

impl<W> From<__m256i> for Avx2<W> {
    #[inline(always)]
    fn from(lanes: __m256i) -> Self {
        Avx2(lanes, PhantomData)
    }
}

// Each method is a few instructions, and passes on the needs of its caller.
#[allow(unsafe_op_in_unsafe_fn)]
impl<W: Word> Register for Avx2<W> {
    type Word = W;

    #[target_feature(enable = "avx2,bmi2,popcnt")]
    unsafe fn enabling<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    unsafe fn splat(word: W) -> Self {
        Self::invert_tops(Self::repeat(word)).into()
    }

    #[inline(always)]
    unsafe fn load(from: *const W, mask: Mask) -> Self {
        let words = _mm256_maskload_epi32(from.cast(), Self::spread(mask));
        Self::invert_tops(_mm256_or_si256(words, Self::spread(!mask))).into()
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut W, mask: Mask) {
        let (words, all) = (Self::invert_tops(self.0), leading(Self::LANES));
        // AMD's cores take some twenty steps for a masked store.
        if mask & all == all {
            _mm256_storeu_si256(to.cast(), words);
        } else if mask & all != 0 {
            _mm256_maskstore_epi32(to.cast(), Self::spread(mask), words);
        }
    }

    #[inline(always)]
    unsafe fn below(self, other: Self) -> Mask {
        let lanes = Self::exceeds(other.0, self.0);
        match W::IS_NARROW {
            true => _mm256_movemask_ps(_mm256_castsi256_ps(lanes)) as Mask,
            false => _mm256_movemask_pd(_mm256_castsi256_pd(lanes)) as Mask,
        }
    }

    #[inline(always)]
    unsafe fn flip(self, mask: Mask, bits: W) -> Self {
        _mm256_xor_si256(self.0, _mm256_and_si256(Self::spread(mask), Self::repeat(bits))).into()
    }

    #[inline(always)]
    unsafe fn selected_first(self, mask: Mask) -> Self {
        let table: &[_] = if W::IS_NARROW { &NARROW_SELECTIONS } else { &WIDE_SELECTIONS };
        let parts = _mm_loadl_epi64(table[mask as usize % table.len()].as_ptr().cast());
        _mm256_permutevar8x32_epi32(self.0, _mm256_cvtepu8_epi32(parts)).into()
    }

    #[inline(always)]
    unsafe fn extremes(self, other: Self, greater: Mask) -> Self {
        let (left, right, greater) = (self.0, other.0, Self::spread(greater));
        Self::from(match W::IS_NARROW {
            true => {
                let (least, most) = (_mm256_min_epi32(left, right), _mm256_max_epi32(left, right));
                _mm256_blendv_epi8(least, most, greater)
            }
            false => {
                let takes_right = _mm256_xor_si256(Self::exceeds(left, right), greater);
                _mm256_blendv_epi8(left, right, takes_right)
            }
        })
    }

    #[inline(always)]
    unsafe fn pick(self, other: Self, number: impl Fn(usize) -> usize) -> Self {
        let each = PARTS / Self::LANES;
        let parts = array::from_fn(|part| (number(part / each) * each + part % each) as u32);
        let parts = transmute::<[u32; PARTS], __m256i>(parts);
        _mm256_blendv_epi8(
            _mm256_permutevar8x32_epi32(self.0, parts),
            _mm256_permutevar8x32_epi32(other.0, parts),
            _mm256_cmpgt_epi32(parts, _mm256_set1_epi32(PARTS as i32 - 1)),
        )
        .into()
    }
}

// These too need only AVX2.
#[allow(unsafe_op_in_unsafe_fn)]
impl<W: Word> Avx2<W> {
    #[inline(always)]
    unsafe fn repeat(word: W) -> __m256i {
        let word: u64 = word.into();
        either!(_mm256_set1_epi32, _mm256_set1_epi64x, word as _)
    }

    #[inline(always)]
    unsafe fn invert_tops(lanes: __m256i) -> __m256i {
        _mm256_xor_si256(lanes, Self::repeat(W::top_bit()))
    }

    #[inline(always)]
    unsafe fn exceeds(left: __m256i, right: __m256i) -> __m256i {
        either!(_mm256_cmpgt_epi32, _mm256_cmpgt_epi64, left, right)
    }

    /// Ones in all bits of the selected lanes.
    #[inline(always)]
    unsafe fn spread(mask: Mask) -> __m256i {
        let bits = array::from_fn(|part| 1 << (part * Self::LANES / PARTS));
        let bits = transmute::<[Mask; PARTS], __m256i>(bits);
        _mm256_cmpeq_epi32(_mm256_and_si256(_mm256_set1_epi32(mask as i32), bits), bits)
    }
}
