//! A bitonic sorting network in AVX-512 registers.
//!
//! Until the end, neighbours in the order lie in the same lane of consecutive registers. Most steps
//! then compare whole registers, and only those over long distances move words between lanes.

use super::encoding::Encoding;
use super::word::{ALL_LANES, Mask, Register, Word, leading};

pub const MOST_REGISTERS: usize = 16;

/// A loop that is sure to be unrolled, so that an array of registers never goes to memory.
macro_rules! for_each_register {
    ($index:ident < $count:ident, $body:block) => {
        for_each_register!($index < $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($index:ident < $count:ident, $body:block, $($number:literal)*) => {{$(
        if $number < $count {
            let $index: usize = $number % $count;
            $body
        }
    )*}};
}

/// Sorts `len` words, which fit [`MOST_REGISTERS`], into `to`. That may be where they are.
/// With an encoding they are scalars, and it gives up if one is a negative zero or a NaN.
///
/// # Safety
/// The CPU has AVX-512, and both places hold `len` words.
#[inline(always)]
pub unsafe fn sort<W: Word>(
    from: *const W,
    to: *mut W,
    len: usize,
    encoding: Option<Encoding>,
) -> bool {
    // SAFETY: passed on from the caller.
    unsafe {
        match len.div_ceil(W::LANES) {
            0..=1 => sort_in::<W, 1>(from, to, len, encoding),
            2 => sort_in::<W, 2>(from, to, len, encoding),
            3..=4 => sort_in::<W, 4>(from, to, len, encoding),
            5..=8 => sort_in::<W, 8>(from, to, len, encoding),
            _ => sort_in::<W, MOST_REGISTERS>(from, to, len, encoding),
        }
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi2")]
unsafe fn sort_in<W: Word, const N: usize>(
    from: *const W,
    to: *mut W,
    len: usize,
    encoding: Option<Encoding>,
) -> bool {
    let filled = |register: usize| match register < N / 2 {
        true => ALL_LANES,
        false => leading(len.saturating_sub(register * W::LANES)),
    };
    // SAFETY: the CPU has AVX-512, and the masks select only the caller's words.
    unsafe {
        let mut words = [W::MAX.splat(); N];
        for_each_register!(index < N, {
            words[index] = W::load(from.wrapping_add(index * W::LANES), filled(index));
        });
        if let Some(encoding) = encoding {
            let mut odd = 0;
            for_each_register!(index < N, {
                odd |= encoding.odd_lanes::<W>(words[index]) & filled(index);
                words[index] = encoding.encode_lanes::<W>(filled(index), words[index]);
            });
            if odd != 0 {
                return false;
            }
        }
        // Each row merges runs of twice the length. Written out, the steps keep to registers.
        macro_rules! merges {
            ($($mirror:literal $($distance:literal)*;)*) => {$(
                if $mirror < N * W::LANES {
                    exchange::<W, N, $mirror>(&mut words);
                    $(exchange::<W, N, $distance>(&mut words);)*
                }
            )* $(
                if $mirror < N {
                    interleave::<W, N>(&mut words);
                }
            )*};
        }
        merges! {
            1;
            3 1;
            7 2 1;
            15 4 2 1;
            31 8 4 2 1;
            63 16 8 4 2 1;
            127 32 16 8 4 2 1;
            255 64 32 16 8 4 2 1;
        }
        if let Some(encoding) = encoding {
            for_each_register!(index < N, {
                words[index] = encoding.decode_lanes::<W>(ALL_LANES, words[index]);
            });
        }
        for_each_register!(index < N, {
            W::store(to.wrapping_add(index * W::LANES), filled(index), words[index]);
        });
    }
    true
}

/// Orders each pair of words whose positions differ in exactly the bits of `FLIP`.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn exchange<W: Word, const N: usize, const FLIP: usize>(words: &mut [Register; N]) {
    let (other_register, other_lane) = (FLIP % N, FLIP / N);
    // The lanes that hold the later position of their pair.
    let later: Mask = const {
        [0, 0xaaaa, 0xcccc, 0xf0f0, 0xff00]
            [(usize::BITS - (FLIP / N % 16).leading_zeros()) as usize]
    };
    // SAFETY: the caller has AVX-512.
    unsafe {
        let across = W::lane_numbers(|lane| lane ^ other_lane);
        for_each_register!(first < N, {
            let second = first ^ other_register;
            if first <= second {
                let (own, partner) = (words[first], W::pick(words[second], words[second], across));
                let rest = W::extremes(!later, own, partner);
                words[second] = W::pick(rest, rest, across);
                words[first] = W::extremes(later, own, partner);
            }
        });
    }
}

/// Shuffles the two halves together like a deck of cards.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn interleave<W: Word, const N: usize>(words: &mut [Register; N]) {
    let (old, number) = (*words, |lane: usize| lane % 2 * W::LANES + lane / 2);
    // SAFETY: the caller has AVX-512.
    unsafe {
        let halves = [W::lane_numbers(number), W::lane_numbers(|lane| number(W::LANES + lane))];
        for_each_register!(index < N, {
            words[index] = W::pick(old[index / 2], old[(index + N) / 2], halves[index % 2]);
        });
    }
}
