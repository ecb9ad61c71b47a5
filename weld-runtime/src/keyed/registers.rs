//! What buckets and short texts do in vector registers, for each instruction set.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

use crate::cpu::{Cpu, Level, prefetch};
use crate::keys;
use crate::raw::RawVec;

impl Cpu {
    /// Whether one instruction compares and selects 64-bit lanes.
    #[inline(always)]
    pub(super) fn selects_words(self) -> bool {
        self.level() != Level::Baseline
    }

    /// A bit for each of the words that equals `tag` in the bits of `mask`.
    #[inline(always)]
    pub(super) fn matches(self, words: &[u32; 16], tag: u32, mask: u32) -> u32 {
        let (at, tag, mask) = (words.as_ptr(), tag as i32, mask as i32);
        // SAFETY: the CPU has the level, and all loads are within `words`.
        unsafe {
            match self.level() {
                Level::Avx512 => {
                    let all = _mm512_loadu_si512(at.cast());
                    let masked = _mm512_and_si512(all, _mm512_set1_epi32(mask));
                    _mm512_cmpeq_epi32_mask(masked, _mm512_set1_epi32(tag)).into()
                }
                Level::Avx2 => {
                    let mut bits = 0;
                    for first in [0, 8] {
                        let half = _mm256_loadu_si256(at.add(first).cast());
                        let masked = _mm256_and_si256(half, _mm256_set1_epi32(mask));
                        let equal = _mm256_cmpeq_epi32(masked, _mm256_set1_epi32(tag));
                        bits |= _mm256_movemask_ps(_mm256_castsi256_ps(equal)) << first;
                    }
                    bits as u32
                }
                Level::Baseline => {
                    let equal = |first: usize| {
                        let quarter = _mm_loadu_si128(at.add(first).cast());
                        let masked = _mm_and_si128(quarter, _mm_set1_epi32(mask));
                        _mm_cmpeq_epi32(masked, _mm_set1_epi32(tag))
                    };
                    let low = _mm_packs_epi32(equal(0), equal(4));
                    let high = _mm_packs_epi32(equal(8), equal(12));
                    _mm_movemask_epi8(_mm_packs_epi16(low, high)) as u32
                }
            }
        }
    }

    /// Replaces each tag by the bits outside `mask` of a word of its row that [`Cpu::matches`] it.
    /// The last word of a row, which must be outside the mask, counts as a match. Where there is a
    /// choice, it is the greatest match or the first.
    ///
    /// # Safety
    /// The rows are live.
    #[inline(always)]
    pub(super) unsafe fn pick_matches(self, rows: &[*mut [u32; 16]], tags: &mut [u32], mask: u32) {
        let (mut rows, mut tags) = (rows, tags);
        if self.has_avx512() {
            let (whole_rows, whole_tags);
            ((whole_rows, rows), (whole_tags, tags)) = (rows.as_chunks(), tags.as_chunks_mut());
            for (rows, tags) in whole_rows.iter().zip(whole_tags) {
                // SAFETY: passed on from the caller, and the CPU has the level.
                unsafe { pick_greatest_matches(rows, tags, mask) };
            }
        }
        for (&row, tag) in rows.iter().zip(tags) {
            // SAFETY: passed on from the caller.
            let row = unsafe { &*row };
            let matches = self.matches(row, *tag, mask) as u16 | 1 << 15;
            *tag = row[matches.trailing_zeros() as usize] & !mask;
        }
    }

    /// Puts `word` first and moves the others up, but for the last, which it counts up instead.
    /// Where it stores does not depend on what it loads, so later loads need not wait for it.
    #[inline(always)]
    pub(super) fn push_front(self, words: &mut [u32; 16], word: u32) {
        if self.has_avx512() {
            // SAFETY: the CPU has the level, and the words are 64 bytes.
            unsafe {
                let old = _mm512_loadu_si512(words.as_ptr().cast());
                let moved = _mm512_alignr_epi32::<15>(old, _mm512_set1_epi32(word as i32));
                let new = _mm512_mask_add_epi32(moved, 1 << 15, old, _mm512_set1_epi32(1));
                _mm512_storeu_si512(words.as_mut_ptr().cast(), new);
            }
        } else {
            words.copy_within(..14, 1);
            (words[0], words[15]) = (word, words[15] + 1);
        }
    }

    /// It differs between instruction sets, so a dictionary keeps to one. With AVX-512 there is no
    /// branch on the length of up to 64 bytes, which in text is hard to predict.
    #[inline(always)]
    pub(super) fn hash_bytes(self, bytes: &[u8]) -> u64 {
        match self.level() {
            // SAFETY: the CPU has the level.
            Level::Avx512 => unsafe { hash_blocks(bytes) },
            _ => keys::hash_bytes(bytes),
        }
    }

    #[inline(always)]
    pub(super) fn same_bytes(self, left: &[u8], right: &[u8]) -> bool {
        if !self.has_avx512() || left.len() > 64 || left.len() != right.len() {
            return left == right;
        }
        // SAFETY: the CPU has the level.
        unsafe { _mm512_cmpneq_epi64_mask(load_padded(left), load_padded(right)) == 0 }
    }

    /// Writes a cache line past the caches.
    ///
    /// # Safety
    /// `to` is the start of a line that is the caller's to write.
    #[inline(always)]
    pub(super) unsafe fn stream_line(self, words: [u64; 8], to: *mut u64) {
        let from = words.as_ptr();
        // SAFETY: passed on from the caller, and the CPU has the level.
        unsafe {
            if self.has_avx512() {
                return _mm512_stream_si512(to.cast(), _mm512_loadu_si512(from.cast()));
            }
            for word in [0, 2, 4, 6] {
                _mm_stream_si128(to.add(word).cast(), _mm_loadu_si128(from.add(word).cast()));
            }
        }
    }

    /// Copies up to 64 bytes to the start of `room`.
    #[inline(always)]
    pub(super) fn copy_block(self, bytes: &[u8], room: &mut [MaybeUninit<u8>; 64]) {
        if self.has_avx512() {
            // SAFETY: the CPU has the level, and the room is that of a register.
            unsafe { _mm512_storeu_si512(room.as_mut_ptr().cast(), load_padded(bytes)) };
        } else {
            room[..bytes.len()].write_copy_of_slice(bytes);
        }
    }

    /// Fewer than 16 bytes as two words, padded with zeros.
    ///
    /// # Safety
    /// The bytes are live.
    #[inline(always)]
    pub(crate) unsafe fn load_short(self, bytes: RawVec) -> [u64; 2] {
        // SAFETY: the CPU has the level, and only the caller's bytes are read.
        unsafe {
            if self.has_avx512() {
                let mask = _bzhi_u32(u32::MAX, bytes.len as u32) as u16;
                let padded = _mm_maskz_loadu_epi8(mask, bytes.data.cast());
                return std::mem::transmute::<__m128i, [u64; 2]>(padded);
            }
            // Loads that may overlap.
            let (at, len) = (bytes.data, bytes.len);
            let word = |offset: usize| at.add(offset).cast::<u64>().read_unaligned();
            let half = |offset: usize| u64::from(at.add(offset).cast::<u32>().read_unaligned());
            let byte = |offset: usize| u64::from(at.add(offset).read()) << (8 * offset);
            match len {
                8.. => [word(0), word(len - 8) >> 8 >> (8 * (15 - len))],
                4.. => [half(0) | half(len - 4) << (8 * (len - 4)), 0],
                1.. => [byte(0) | byte(len / 2) | byte(len - 1), 0],
                0 => [0, 0],
            }
        }
    }
}

/// Asks for the start of a long text. A masked load waits even for a line of which it takes nothing.
#[inline(always)]
pub fn fetch_text(text: *const u8) {
    prefetch(text);
    prefetch(text.wrapping_add(63));
}

/// Up to 64 bytes, padded with zeros.
#[inline]
#[target_feature(enable = "avx512f,avx512bw,bmi2")]
fn load_padded(bytes: &[u8]) -> __m512i {
    let mask = _bzhi_u64(u64::MAX, bytes.len().min(64) as u32);
    // SAFETY: the mask selects only the caller's bytes.
    unsafe { _mm512_maskz_loadu_epi8(mask, bytes.as_ptr().cast()) }
}

/// Each of eight lanes mixes its own words, as [`keys::mix`] does, from its own seed.
#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512dq,bmi2")]
fn hash_blocks(bytes: &[u8]) -> u64 {
    const SEEDS: [u64; 8] = {
        let (mut seeds, mut lane) = ([0; 8], 0);
        while lane < 8 {
            seeds[lane] = keys::mix(keys::mix(keys::HASH_SEED, lane as u64), 0);
            lane += 1;
        }
        seeds
    };
    let mix = |states: __m512i, words: __m512i| {
        let factor = _mm512_set1_epi64(keys::HASH_FACTOR as i64);
        let products = _mm512_mullo_epi64(_mm512_xor_si512(states, words), factor);
        _mm512_xor_si512(products, _mm512_srli_epi64::<32>(products))
    };
    // SAFETY: they are 64 bytes.
    let seeds = unsafe { _mm512_loadu_si512(SEEDS.as_ptr().cast()) };
    let states = bytes.chunks(64).fold(seeds, |states, block| mix(states, load_padded(block)));
    _mm512_reduce_add_epi64(mix(states, _mm512_set1_epi64(bytes.len() as i64))) as u64
}

/// Flips the bits so that a match has ones under the mask, and takes the maxima of 16 rows at once.
#[inline]
#[target_feature(enable = "avx512f")]
unsafe fn pick_greatest_matches(rows: &[*mut [u32; 16]; 16], tags: &mut [u32; 16], mask: u32) {
    let (mask, first) = (_mm512_set1_epi32(mask as i32), tags.as_mut_ptr());
    let last = _mm512_maskz_mov_epi32(1 << 15, mask);
    // SAFETY: passed on from the caller. Reading tags from memory leaves the shuffle units free.
    unsafe {
        _mm512_storeu_si512(first.cast(), _mm512_xor_si512(_mm512_loadu_si512(first.cast()), mask));
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
        macro_rules! greatest {
            (1, $at:expr) => {{
                let flips = _mm512_or_si512(_mm512_set1_epi32(first.add($at).read() as i32), last);
                _mm512_xor_si512(_mm512_loadu_si512(rows[$at].cast()), flips)
            }};
            (2, $at:expr) => {
                greatest!(1, $at, 1, _mm512_unpacklo_epi32, _mm512_unpackhi_epi32)
            };
            (4, $at:expr) => {
                greatest!(2, $at, 2, _mm512_unpacklo_epi64, _mm512_unpackhi_epi64)
            };
            (8, $at:expr) => {
                greatest!(4, $at, 4, _mm512_shuffle_i32x4::<0x88>, _mm512_shuffle_i32x4::<0xdd>)
            };
            ($half:tt, $at:expr, $step:expr, $evens:expr, $odds:expr) => {{
                let (left, right) = (greatest!($half, $at), greatest!($half, $at + $step));
                _mm512_max_epu32($evens(left, right), $odds(left, right))
            }};
        }
        let all = greatest!(8, 0, 8, _mm512_shuffle_i32x4::<0x88>, _mm512_shuffle_i32x4::<0xdd>);
        _mm512_storeu_si512(first.cast(), _mm512_andnot_si512(mask, all));
    }
}
