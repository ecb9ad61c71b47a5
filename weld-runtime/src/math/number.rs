//! Registers with operators, so that the math functions read as formulas.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

use super::precision::Table;
use super::register::Register;

#[derive(Clone, Copy)]
pub struct Number<R>(pub R);

/// The bits of a [`Number`], as unsigned integers.
#[derive(Clone, Copy)]
pub struct Bits<R>(R);

#[derive(Clone, Copy)]
pub struct Mask<R: Register>(R::Mask);

impl<R: Register> From<f64> for Number<R> {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Number(R::splat(value))
    }
}

impl<R: Register> From<u64> for Bits<R> {
    #[inline(always)]
    fn from(bits: u64) -> Self {
        Bits(R::splat_bits(bits))
    }
}

/// Like `Into`, whose own method cannot be made to inline.
pub trait Operand<T>: Copy {
    fn operand(self) -> T;
}

impl<T: From<U>, U: Copy> Operand<T> for U {
    #[inline(always)]
    fn operand(self) -> T {
        T::from(self)
    }
}

impl<R: Register> Number<R> {
    #[inline(always)]
    pub fn bits(self) -> Bits<R> {
        Bits(self.0)
    }

    /// `self * factor + addend`, rounded once.
    #[inline(always)]
    pub fn mul_add(self, factor: impl Operand<Self>, addend: impl Operand<Self>) -> Self {
        Number(self.0.mul_add(factor.operand().0, addend.operand().0))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Number(self.0.sqrt())
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.flip_by(self)
    }

    /// Negated where `sign` has its sign bit set.
    #[inline(always)]
    pub fn flip_by(self, sign: Self) -> Self {
        (self.bits() ^ (sign.bits() & Number::from(-0.0).bits())).float()
    }

    #[inline(always)]
    pub fn equals(self, other: impl Operand<Self>) -> Mask<R> {
        Mask(self.0.equals(other.operand().0))
    }

    #[inline(always)]
    pub fn below(self, limit: impl Operand<Self>) -> Mask<R> {
        Mask(self.0.below(limit.operand().0))
    }

    #[inline(always)]
    pub fn above(self, limit: impl Operand<Self>) -> Mask<R> {
        limit.operand().below(self)
    }

    /// A NaN stays.
    #[inline(always)]
    pub fn at_most(self, limit: impl Operand<Self>) -> Self {
        Number(limit.operand().0.min(self.0))
    }

    /// A NaN stays.
    #[inline(always)]
    pub fn at_least(self, limit: impl Operand<Self>) -> Self {
        Number(limit.operand().0.max(self.0))
    }

    #[inline(always)]
    pub fn clamp(self, limit: f64) -> Self {
        self.at_most(limit).at_least(-limit)
    }

    /// The constant term comes first.
    #[inline(always)]
    pub fn polynomial(self, coefficients: &[f64]) -> Self {
        self.polynomial_by(
            coefficients.len(),
            #[inline(always)]
            |power| Number::from(coefficients[power]),
        )
    }

    /// Horner's rule in two chains, for the odd and the even powers, which halves the wait. The
    /// constant term comes last, which rounds least.
    #[inline(always)]
    pub fn polynomial_by(self, terms: usize, coefficient: impl Fn(usize) -> Self) -> Self {
        let square = self * self;
        let (mut low, mut high) = (coefficient(terms - 2), coefficient(terms - 1));
        for power in (1..terms - 2).rev() {
            (low, high) = (square.mul_add(high, coefficient(power)), low);
        }
        self.mul_add(self.mul_add(high, low), coefficient(0))
    }

    /// `x + x^3 P(x^2)`.
    #[inline(always)]
    pub fn odd_series(self, coefficients: &[f64]) -> Self {
        let square = self * self;
        (self * square).mul_add(square.polynomial(coefficients), self)
    }
}

impl<R: Register> Bits<R> {
    #[inline(always)]
    pub fn float(self) -> Number<R> {
        Number(self.0)
    }

    #[inline(always)]
    pub fn is_odd(self) -> Mask<R> {
        Mask((self << (R::LANE_BITS - 1)).0.has_sign())
    }

    /// By the lowest three bits.
    #[inline(always)]
    pub fn look_up(self, table: &Table) -> Number<R> {
        Number(self.0.look_up(table))
    }
}

impl<R: Register> Mask<R> {
    #[inline(always)]
    pub fn pick(self, yes: impl Operand<Number<R>>, no: impl Operand<Number<R>>) -> Number<R> {
        Number(R::pick(self.0, yes.operand().0, no.operand().0))
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        R::any(self.0)
    }
}

impl<R: Register> Neg for Number<R> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        -0.0 - self
    }
}

macro_rules! operators {
    ($Type:ident, $constant:ty: $($Trait:ident $operator:ident $method:ident),*) => {$(
        impl<R: Register, T: Operand<Self>> $Trait<T> for $Type<R> {
            type Output = Self;

            #[inline(always)]
            fn $operator(self, other: T) -> Self {
                $Type(self.0.$method(other.operand().0))
            }
        }

        impl<R: Register> $Trait<$Type<R>> for $constant {
            type Output = $Type<R>;

            #[inline(always)]
            fn $operator(self, other: $Type<R>) -> $Type<R> {
                $Type::from(self).$operator(other)
            }
        }
    )*};
}

operators!(Number, f64: Add add add, Sub sub sub, Mul mul mul, Div div div);
operators!(Bits, u64: Add add add_bits, Sub sub sub_bits, BitAnd bitand and, BitOr bitor or,
    BitXor bitxor xor, Shl shl shift_left, Shr shr shift_right);
