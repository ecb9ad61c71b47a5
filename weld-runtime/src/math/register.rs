//! What the math functions need of a register of floats. A pair of registers is a register too.

use super::precision::{Precision, Table};

/// The methods run the register's instructions unchecked. So a type is used only inside a routine
/// that is compiled for it, which only a CPU that has those instructions may call.
pub trait Register: Copy {
    const PRECISION: &'static Precision;
    const LANE_BITS: u64;
    type Mask: Copy;

    fn splat(value: f64) -> Self;
    fn splat_bits(bits: u64) -> Self;
    /// Slowly, one lane at a time.
    fn zip_lanes(self, other: Self, combine: impl Fn(f64, f64) -> f64 + Copy) -> Self;

    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn div(self, other: Self) -> Self;
    /// `other` if either is NaN.
    fn min(self, other: Self) -> Self;
    /// `other` if either is NaN.
    fn max(self, other: Self) -> Self;
    fn sqrt(self) -> Self;
    fn mul_add(self, factor: Self, addend: Self) -> Self;

    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn add_bits(self, other: Self) -> Self;
    fn sub_bits(self, other: Self) -> Self;
    fn shift_left(self, counts: Self) -> Self;
    fn shift_right(self, counts: Self) -> Self;
    /// By the lowest three bits of each lane.
    fn look_up(self, table: &Table) -> Self;

    fn below(self, other: Self) -> Self::Mask;
    fn equals(self, other: Self) -> Self::Mask;
    fn has_sign(self) -> Self::Mask;
    fn pick(mask: Self::Mask, yes: Self, no: Self) -> Self;
    fn any(mask: Self::Mask) -> bool;
}

macro_rules! on_both {
    ($($method:ident($($arg:ident: $ty:ty),*) -> $result:ty;)*) => {$(
        #[inline(always)]
        fn $method(self, $($arg: $ty),*) -> $result {
            [self[0].$method($($arg[0]),*), self[1].$method($($arg[1]),*)]
        }
    )*};
}

impl<R: Register> Register for [R; 2] {
    const PRECISION: &'static Precision = R::PRECISION;
    const LANE_BITS: u64 = R::LANE_BITS;
    type Mask = [R::Mask; 2];

    on_both! {
        add(other: Self) -> Self;
        sub(other: Self) -> Self;
        mul(other: Self) -> Self;
        div(other: Self) -> Self;
        min(other: Self) -> Self;
        max(other: Self) -> Self;
        sqrt() -> Self;
        mul_add(factor: Self, addend: Self) -> Self;
        and(other: Self) -> Self;
        or(other: Self) -> Self;
        xor(other: Self) -> Self;
        add_bits(other: Self) -> Self;
        sub_bits(other: Self) -> Self;
        shift_left(counts: Self) -> Self;
        shift_right(counts: Self) -> Self;
        below(other: Self) -> Self::Mask;
        equals(other: Self) -> Self::Mask;
        has_sign() -> Self::Mask;
    }

    #[inline(always)]
    fn splat(value: f64) -> Self {
        [R::splat(value); 2]
    }

    #[inline(always)]
    fn splat_bits(bits: u64) -> Self {
        [R::splat_bits(bits); 2]
    }

    fn zip_lanes(self, other: Self, combine: impl Fn(f64, f64) -> f64 + Copy) -> Self {
        [self[0].zip_lanes(other[0], combine), self[1].zip_lanes(other[1], combine)]
    }

    #[inline(always)]
    fn look_up(self, table: &Table) -> Self {
        [self[0].look_up(table), self[1].look_up(table)]
    }

    #[inline(always)]
    fn pick(mask: Self::Mask, yes: Self, no: Self) -> Self {
        [R::pick(mask[0], yes[0], no[0]), R::pick(mask[1], yes[1], no[1])]
    }

    #[inline(always)]
    fn any(mask: Self::Mask) -> bool {
        R::any(mask[0]) | R::any(mask[1])
    }
}
