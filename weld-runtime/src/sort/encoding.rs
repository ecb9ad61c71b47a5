//! How a scalar becomes a word that orders as an unsigned number, and comes back from it.

use std::mem::MaybeUninit;

use weld_data::Scalar;

use super::register::{Mask, Register};
use super::word::Word;
use crate::cpu::{Cpu, prefetch};

/// Memory's latency times what one core reads of one stream.
const FETCH_AHEAD: usize = 2048;

#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Encoding {
    pub size: usize,
    pub is_float: bool,
    /// The bits that are inverted: the sign if there is one, and all others too for descending.
    flip: u64,
}

/// Evaluates `$body` with `$stored` as the [`Stored`] type of an encoding's scalar.
macro_rules! by_scalar {
    ($encoding:expr, $stored:ident, $body:expr) => {{
        macro_rules! with {
            ($ty:ty) => {{
                type $stored = $ty;
                $body
            }};
        }
        match ($encoding.size, $encoding.is_float) {
            (1, _) => with!(u8),
            (2, _) => with!(u16),
            (4, false) => with!(u32),
            (4, true) => with!(f32),
            (_, false) => with!(u64),
            (_, true) => with!(f64),
        }
    }};
}

/// The unsafe methods need scalars of its type, or room for them, and words that can hold one.
impl Encoding {
    pub fn new(scalar: Scalar, descending: bool) -> Encoding {
        let (size, is_float) = (scalar.size(), scalar.is_float());
        let all = u64::MAX >> (64 - 8 * size);
        let sign = if scalar.is_signed() || is_float { all ^ all >> 1 } else { 0 };
        Encoding { size, is_float, flip: if descending { all ^ sign } else { sign } }
    }

    /// Fills `room` with the words of the scalars that `address` finds.
    #[inline]
    pub unsafe fn gather(self, room: &mut [MaybeUninit<u64>], address: impl Fn(usize) -> *mut u8) {
        by_scalar!(self, Bits, {
            for (row, place) in room.iter_mut().enumerate() {
                let address = address(row);
                prefetch(address.wrapping_add(FETCH_AHEAD));
                // SAFETY: passed on from the caller.
                place.write(unsafe { address.cast::<Bits>().read() }.ordered().0 ^ self.flip);
            }
        })
    }

    /// Fills `room` with the words of consecutive scalars, and tells whether they keep all bits.
    /// Those of a negative zero or an odd NaN do not.
    #[inline]
    pub unsafe fn encode<W: Word>(
        self,
        cpu: Cpu,
        scalars: *const u8,
        room: &mut [MaybeUninit<W>],
    ) -> bool {
        by_scalar!(self, Bits, {
            cpu.run(
                #[inline(always)]
                move |_| {
                    let mut any_changed = false;
                    for (row, place) in room.iter_mut().enumerate() {
                        // SAFETY: passed on from the caller.
                        let scalar = unsafe { scalars.cast::<Bits>().add(row).read() };
                        let (bits, is_changed) = scalar.ordered();
                        place.write(W::truncate(bits ^ self.flip));
                        any_changed |= is_changed;
                    }
                    !any_changed
                },
            )
        })
    }

    #[inline]
    pub unsafe fn decode<W: Word>(self, cpu: Cpu, words: &[W], scalars: *mut u8) {
        by_scalar!(self, Bits, {
            cpu.run(
                #[inline(always)]
                move |_| {
                    for (row, &word) in words.iter().enumerate() {
                        let value = Bits::from_ordered(word.into() ^ self.flip);
                        // SAFETY: passed on from the caller.
                        unsafe { scalars.cast::<Bits>().add(row).write(value) };
                    }
                },
            )
        })
    }

    /// The lanes of scalars as wide as a word that hold a negative zero or a NaN.
    #[inline(always)]
    pub unsafe fn odd_lanes<R: Register>(self, scalars: R) -> Mask {
        if !self.is_float {
            return 0;
        }
        let infinity =
            if self.size == 4 { f32::INFINITY.to_bits().into() } else { f64::INFINITY.to_bits() };
        // SAFETY: the caller's CPU has the register.
        unsafe {
            let negative = negative_lanes(scalars);
            let magnitudes = scalars.flip(negative, Word::top_bit());
            R::splat(Word::truncate(infinity)).below(magnitudes)
                | negative & magnitudes.below(R::splat(Word::truncate(1)))
        }
    }

    /// Encodes the selected lanes, none of which is odd.
    #[inline(always)]
    pub unsafe fn encode_lanes<R: Register>(self, lanes: Mask, scalars: R) -> R {
        // SAFETY: the caller's CPU has the register.
        unsafe { self.mirror(lanes, scalars).flip(lanes, Word::truncate(self.flip)) }
    }

    #[inline(always)]
    pub unsafe fn decode_lanes<R: Register>(self, lanes: Mask, words: R) -> R {
        // SAFETY: the caller's CPU has the register.
        unsafe { self.mirror(lanes, words.flip(lanes, Word::truncate(self.flip))) }
    }

    /// Reverses the order of the negative floats.
    #[inline(always)]
    unsafe fn mirror<R: Register>(self, lanes: Mask, bits: R) -> R {
        let magnitude = Word::truncate(if self.is_float { R::Word::MAX.into() >> 1 } else { 0 });
        // SAFETY: the caller's CPU has the register.
        unsafe { bits.flip(lanes & negative_lanes(bits), magnitude) }
    }
}

#[inline(always)]
unsafe fn negative_lanes<R: Register>(bits: R) -> Mask {
    // SAFETY: the caller's CPU has the register.
    unsafe { R::splat(Word::truncate(R::Word::MAX.into() >> 1)).below(bits) }
}

/// A scalar in memory, apart from its sign.
trait Stored: Copy {
    /// Bits that order as a signed number for a float, and whether they fail to give it back.
    fn ordered(self) -> (u64, bool);
    fn from_ordered(bits: u64) -> Self;
}

macro_rules! stored {
    ($($integer:ty),*; $($float:ty as $signed:ty, $unsigned:ty);*) => {
        $(impl Stored for $integer {
            #[inline(always)]
            fn ordered(self) -> (u64, bool) {
                (self.into(), false)
            }

            #[inline(always)]
            fn from_ordered(bits: u64) -> Self {
                bits as _
            }
        })*
        $(impl Stored for $float {
            #[inline(always)]
            fn ordered(self) -> (u64, bool) {
                // Adding the positive zero changes only the negative one.
                let bits = if self.is_nan() { <$float>::NAN } else { self + 0.0 }.to_bits();
                let negative = (bits as $signed >> (<$signed>::BITS - 1)) as $unsigned;
                ((bits ^ negative >> 1).into(), bits != self.to_bits())
            }

            #[inline(always)]
            fn from_ordered(bits: u64) -> Self {
                let negative = (bits as $signed >> (<$signed>::BITS - 1)) as $unsigned;
                Self::from_bits(bits as $unsigned ^ negative >> 1)
            }
        })*
    };
}

stored!(u8, u16, u32, u64; f32 as i32, u32; f64 as i64, u64);
