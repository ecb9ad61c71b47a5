//! A bitonic sorting network in vector registers.
//!
//! Until the end, neighbours in the order lie in the same lane of consecutive registers. Most steps
//! then compare whole registers, and only those over long distances move words between lanes.

use super::encoding::Encoding;
use super::register::{ALL_LANES, Mask, Register, leading};
use super::word::Word;

const MOST_REGISTERS: usize = 16;

/// The most words that it sorts.
pub const fn capacity<R: Register>() -> usize {
    MOST_REGISTERS * R::LANES
}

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

/// Sorts `len` words into `to`, which may be where they are. With an encoding they are scalars.
/// Gives up if they are beyond its [`capacity`], or if a scalar is a negative zero or a NaN.
///
/// # Safety
/// The CPU has the register, and both places hold `len` words.
#[inline(always)]
pub unsafe fn sort<R: Register>(
    from: *const R::Word,
    to: *mut R::Word,
    len: usize,
    encoding: Option<Encoding>,
) -> bool {
    macro_rules! in_registers {
        ($count:expr) => {
            // SAFETY: passed on from the caller, and the words fill over half of the registers.
            unsafe {
                R::enabling(
                    #[inline(always)]
                    move || sort_in::<R, $count>(from, to, len, encoding),
                )
            }
        };
    }
    match len.div_ceil(R::LANES) {
        0..=1 => in_registers!(1),
        2 => in_registers!(2),
        3..=4 => in_registers!(4),
        5..=8 => in_registers!(8),
        9..=MOST_REGISTERS => in_registers!(MOST_REGISTERS),
        _ => false,
    }
}

#[inline(always)]
unsafe fn sort_in<R: Register, const N: usize>(
    from: *const R::Word,
    to: *mut R::Word,
    len: usize,
    encoding: Option<Encoding>,
) -> bool {
    let filled = |register: usize| match register < N / 2 {
        true => ALL_LANES,
        false => leading(len.saturating_sub(register * R::LANES)),
    };
    // SAFETY: the CPU has the register, and the masks select only the caller's words.
    unsafe {
        let mut words = [R::splat(R::Word::MAX); N];
        for_each_register!(index < N, {
            words[index] = R::load(from.wrapping_add(index * R::LANES), filled(index));
        });
        if let Some(encoding) = encoding {
            let mut odd = 0;
            for_each_register!(index < N, {
                odd |= encoding.odd_lanes(words[index]) & filled(index);
                words[index] = encoding.encode_lanes(filled(index), words[index]);
            });
            if odd != 0 {
                return false;
            }
        }
        // Each row merges runs of twice the length. Written out, the steps keep to registers.
        macro_rules! merges {
            ($($mirror:literal $($distance:literal)*;)*) => {$(
                if $mirror < N * R::LANES {
                    exchange::<R, N, $mirror>(&mut words);
                    $(exchange::<R, N, $distance>(&mut words);)*
                }
            )* $(
                if $mirror < N {
                    interleave::<R, N>(&mut words);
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
                words[index] = encoding.decode_lanes(ALL_LANES, words[index]);
            });
        }
        for_each_register!(index < N, {
            words[index].store(to.wrapping_add(index * R::LANES), filled(index));
        });
    }
    true
}

/// Orders each pair of words whose positions differ in exactly the bits of `FLIP`.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn exchange<R: Register, const N: usize, const FLIP: usize>(words: &mut [R; N]) {
    let (other_register, other_lane) = (FLIP % N, FLIP / N);
    // The lanes that hold the later position of their pair.
    let later: Mask = const {
        [0, 0xaaaa, 0xcccc, 0xf0f0, 0xff00]
            [(usize::BITS - (FLIP / N % 16).leading_zeros()) as usize]
    };
    // SAFETY: the caller's CPU has the register.
    unsafe {
        let across = |lane| lane ^ other_lane;
        for_each_register!(first < N, {
            let second = first ^ other_register;
            if first <= second {
                let (own, partner) = (words[first], words[second].pick(words[second], across));
                let rest = own.extremes(partner, !later);
                words[second] = rest.pick(rest, across);
                words[first] = own.extremes(partner, later);
            }
        });
    }
}

/// Shuffles the two halves together like a deck of cards.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn interleave<R: Register, const N: usize>(words: &mut [R; N]) {
    let (old, number) = (*words, |lane: usize| lane % 2 * R::LANES + lane / 2);
    // SAFETY: the caller's CPU has the register.
    unsafe {
        for_each_register!(index < N, {
            let half = |lane| number(index % 2 * R::LANES + lane);
            words[index] = old[index / 2].pick(old[(index + N) / 2], half);
        });
    }
}
