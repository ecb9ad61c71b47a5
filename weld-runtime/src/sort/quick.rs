//! Sorts words that fit the cache: a quicksort in AVX-512, or else the standard library's.

use std::mem::MaybeUninit;
use std::slice;

use super::network::{self, MOST_REGISTERS};
use super::word::{ALL_LANES, Word, leading};
use crate::cpu::Cpu;

/// Puts the least `limit` words in order, before the others. `spare` is overwritten.
#[inline]
pub fn sort_words<W: Word>(cpu: Cpu, words: &mut [W], spare: &mut [MaybeUninit<W>], limit: usize) {
    let len = words.len();
    if !cpu.has_avx512() {
        return sort_portably(words, limit);
    }
    let (home, spare) = (words.as_mut_ptr(), spare[..len].as_mut_ptr().cast());
    // SAFETY: the CPU has AVX-512, and both buffers have this length.
    unsafe {
        if len <= MOST_REGISTERS * W::LANES {
            network::sort(home, home, len, None);
            return;
        }
        quicksort(Part { at: home, spare, home, len }, limit, 2 * len.ilog2())
    }
}

fn sort_portably<W: Word>(words: &mut [W], limit: usize) {
    match limit {
        0 => {}
        _ if limit < words.len() => words.select_nth_unstable(limit).0.sort_unstable(),
        _ => words.sort_unstable(),
    }
}

/// The same range of two buffers, of which one has the words and one is to get them in the end.
#[derive(Clone, Copy)]
struct Part<W> {
    at: *mut W,
    spare: *mut W,
    home: *mut W,
    len: usize,
}

impl<W: Word> Part<W> {
    fn split(self, len: usize) -> (Part<W>, Part<W>) {
        let [at, spare, home] = [self.at, self.spare, self.home].map(|at| at.wrapping_add(len));
        (Part { len, ..self }, Part { at, spare, home, len: self.len - len })
    }

    unsafe fn go_home<'a>(self) -> &'a mut [W] {
        // SAFETY: the caller owns both ranges.
        unsafe {
            if self.at != self.home {
                self.home.copy_from_nonoverlapping(self.at, self.len);
            }
            slice::from_raw_parts_mut(self.home, self.len)
        }
    }

    /// The median of three medians of three.
    #[inline(always)]
    unsafe fn pivot(self) -> W {
        let median = |[a, b, c]: [W; 3]| a.min(b).max(a.max(b).min(c));
        // SAFETY: eight eighths lie within the part.
        let eighth = |number: usize| unsafe { *self.at.add((self.len - 1) / 8 * number) };
        median([0, 1, 2].map(|first| median([first, first + 3, first + 6].map(eighth))))
    }

    /// Moves the words to the other buffer, and gives those below `bound` and the rest.
    #[inline(always)]
    unsafe fn partition(self, bound: W) -> (Part<W>, Part<W>) {
        let odd = self.len % W::LANES;
        let mut front;
        // SAFETY: the room between the two ends is as large as what is still to be read. Once the
        // odd words are dealt, that is a number of whole registers.
        unsafe {
            let (bound, reversed) = (bound.splat(), W::lane_numbers(|lane| W::LANES - 1 - lane));
            let words = W::load(self.at, leading(odd));
            let below = W::below(words, bound);
            front = below.count_ones() as usize;
            let mut back = self.len - (odd - front);
            W::store(self.spare, ALL_LANES, W::compress(below, words, words));
            W::store(self.spare.add(back), leading(odd - front), W::compress(!below, words, words));
            // Masked stores are slow, so both ends get all the words, with their own outermost.
            for register in 0..self.len / W::LANES {
                let words = W::load(self.at.add(odd + register * W::LANES), ALL_LANES);
                let below = W::below(words, bound);
                let greater = W::compress(!below, words, words);
                let ordered = W::compress(below, words, W::pick(greater, greater, reversed));
                W::store(self.spare.add(front), ALL_LANES, ordered);
                W::store(self.spare.add(back - W::LANES), ALL_LANES, ordered);
                let lesser = below.count_ones() as usize;
                (front, back) = (front + lesser, back + lesser - W::LANES);
            }
        }
        Part { at: self.spare, spare: self.at, ..self }.split(front)
    }
}

/// After `patience` levels the pivots have been too poor, and a sort without a bad case takes over.
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi2,popcnt")]
unsafe fn quicksort<W: Word>(mut part: Part<W>, mut limit: usize, mut patience: u32) {
    // SAFETY: the caller owns the part, and so each part of it.
    unsafe {
        while part.len > MOST_REGISTERS * W::LANES {
            if limit == 0 || patience == 0 {
                return sort_portably(part.go_home(), limit);
            }
            patience -= 1;
            let pivot = part.pivot();
            let (mut lesser, mut rest) = part.partition(pivot);
            if lesser.len > 0 {
                quicksort(lesser, limit, patience);
            } else if pivot == W::MAX {
                limit = 0;
            } else {
                // The pivot is the least word, and may be many.
                (lesser, rest) = rest.partition(W::truncate(pivot.into() + 1));
                lesser.go_home();
            }
            (part, limit) = (rest, limit.saturating_sub(lesser.len));
        }
        network::sort(part.at, part.home, part.len, None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_sorts<W: Word + std::fmt::Debug>(sort: fn(&mut [W], usize)) {
        let mut dice = fastrand::Rng::with_seed(0);
        for len in (0..300).chain([1000, 5000]) {
            let fixed = [0, !7, !0xff00, u64::MAX][len % 4];
            let mut words: Vec<_> = (0..len).map(|_| W::truncate(dice.u64(..) | fixed)).collect();
            let (mut expected, limit) = (words.clone(), dice.usize(..=2 * len).min(len));
            expected.sort();
            sort(&mut words, limit);
            words[limit..].sort();
            assert_eq!(words, expected, "the first {limit} of {len}");
        }
    }

    #[test]
    fn words_are_sorted_up_to_the_limit() {
        fn widely<W: Word>(words: &mut [W], limit: usize) {
            sort_words(Cpu::host(), words, &mut Box::new_uninit_slice(words.len()), limit);
        }
        assert_sorts::<u32>(widely);
        assert_sorts::<u64>(widely);
        assert_sorts::<u64>(sort_portably);
    }
}
