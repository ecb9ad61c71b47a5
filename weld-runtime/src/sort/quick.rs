//! Sorts words that fit the cache: a quicksort in vector registers, or else the standard library's.

use std::mem::MaybeUninit;
use std::slice;

use super::encoding::Encoding;
use super::network;
use super::register::{ALL_LANES, Avx2, Avx512, Register, leading};
use super::word::Word;
use crate::cpu::{Cpu, Level};

/// Puts the least `limit` words in order, before the others. `spare` is overwritten.
#[inline]
pub fn sort_words<W: Word>(cpu: Cpu, words: &mut [W], spare: &mut [MaybeUninit<W>], limit: usize) {
    let (home, len) = (words.as_mut_ptr(), words.len());
    let part = Part { at: home, spare: spare[..len].as_mut_ptr().cast(), home, len };
    let patience = 2 * len.max(1).ilog2();
    // SAFETY: the CPU has the register, and both buffers have this length.
    unsafe {
        match cpu.level() {
            Level::Avx512 => sort_part::<Avx512<W>>(part, limit, patience),
            Level::Avx2 => sort_part::<Avx2<W>>(part, limit, patience),
            Level::Baseline => sort_portably(words, limit),
        }
    }
}

/// Sorts scalars as wide as a word into `to`, if [`network::sort`] can. Tells whether it did.
///
/// # Safety
/// Both places hold `len` scalars of the encoding.
#[inline]
pub unsafe fn sort_few<W: Word>(
    cpu: Cpu,
    encoding: Encoding,
    from: *const W,
    to: *mut W,
    len: usize,
) -> bool {
    // SAFETY: passed on from the caller, and the CPU has the register.
    unsafe {
        match cpu.level() {
            Level::Avx512 => network::sort::<Avx512<W>>(from, to, len, Some(encoding)),
            Level::Avx2 => network::sort::<Avx2<W>>(from, to, len, Some(encoding)),
            Level::Baseline => false,
        }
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
    unsafe fn partition<R: Register<Word = W>>(self, bound: W) -> (Part<W>, Part<W>) {
        let odd = self.len % R::LANES;
        let mut front;
        // SAFETY: the room between the two ends is as large as what is still to be read. Once the
        // odd words are dealt, that is a number of whole registers.
        unsafe {
            let (bound, words) = (R::splat(bound), R::load(self.at, leading(odd)));
            let below = words.below(bound);
            front = below.count_ones() as usize;
            let mut back = self.len - (odd - front);
            words.selected_first(below).store(self.spare, ALL_LANES);
            words.selected_first(!below).store(self.spare.add(back), leading(odd - front));
            // Masked stores are slow, so both ends get all the words, with their own outermost.
            for register in 0..self.len / R::LANES {
                let words = R::load(self.at.add(odd + register * R::LANES), ALL_LANES);
                let below = words.below(bound);
                let ordered = words.selected_first(below);
                ordered.store(self.spare.add(front), ALL_LANES);
                ordered.store(self.spare.add(back - R::LANES), ALL_LANES);
                let lesser = below.count_ones() as usize;
                (front, back) = (front + lesser, back + lesser - R::LANES);
            }
        }
        Part { at: self.spare, spare: self.at, ..self }.split(front)
    }
}

#[inline(always)]
unsafe fn sort_part<R: Register>(part: Part<R::Word>, limit: usize, patience: u32) {
    // SAFETY: the caller owns the part, and its CPU has the register.
    unsafe {
        if !network::sort::<R>(part.at, part.home, part.len, None) {
            R::enabling(
                #[inline(always)]
                move || quicksort::<R>(part, limit, patience),
            )
        }
    }
}

/// After `patience` levels the pivots have been too poor, and a sort without a bad case takes over.
#[inline(always)]
unsafe fn quicksort<R: Register>(mut part: Part<R::Word>, mut limit: usize, mut patience: u32) {
    // SAFETY: the caller owns the part, and so each part of it.
    unsafe {
        while part.len > network::capacity::<R>() {
            if limit == 0 || patience == 0 {
                return sort_portably(part.go_home(), limit);
            }
            patience -= 1;
            let pivot = part.pivot();
            let (mut lesser, mut rest) = part.partition::<R>(pivot);
            if lesser.len > 0 {
                sort_part::<R>(lesser, limit, patience);
            } else if pivot == R::Word::MAX {
                limit = 0;
            } else {
                // The pivot is the least word, and may be many.
                (lesser, rest) = rest.partition::<R>(Word::truncate(pivot.into() + 1));
                lesser.go_home();
            }
            (part, limit) = (rest, limit.saturating_sub(lesser.len));
        }
        network::sort::<R>(part.at, part.home, part.len, None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_sorts<W: Word + std::fmt::Debug>(cpu: Cpu) {
        let mut dice = fastrand::Rng::with_seed(0);
        for len in (0..300).chain([1000, 5000]) {
            let fixed = [0, !7, !0xff00, u64::MAX][len % 4];
            let mut words: Vec<_> = (0..len).map(|_| W::truncate(dice.u64(..) | fixed)).collect();
            let (mut expected, limit) = (words.clone(), dice.usize(..=2 * len).min(len));
            expected.sort();
            sort_words(cpu, &mut words, &mut Box::new_uninit_slice(len), limit);
            words[limit..].sort();
            assert_eq!(words, expected, "the first {limit} of {len} on {cpu:?}");
        }
    }

    #[test]
    fn words_are_sorted_up_to_the_limit() {
        for cpu in [0, 1, 2].map(Cpu::at_most) {
            assert_sorts::<u32>(cpu);
            assert_sorts::<u64>(cpu);
        }
    }
}
