//! Operators, comparisons, casts and math functions.

use std::ops;

use super::kinds::{Bits, Float, Integer, Key, Number, Primitive};
use super::{Handle, IntoLazy, Lazy};

#[track_caller]
fn infix<'a, T, U, H: Handle>(
    left: impl IntoLazy<'a, T>,
    symbol: &str,
    right: impl IntoLazy<'a, T>,
) -> Lazy<'a, U, H> {
    Lazy::record(|s| {
        if matches!(symbol, "/" | "%") {
            s.can_fail();
        }
        let (left, right) = (s.read(left), s.read(right));
        match symbol {
            "shl" | "shr" => code!("{symbol}({left}, {right})"),
            _ => code!("{left} {symbol} {right}"),
        }
    })
}

impl<'a, T, H: Handle> Lazy<'a, T, H> {
    #[track_caller]
    pub(super) fn call<U>(&self, function: &str) -> Lazy<'a, U, H> {
        Lazy::record(|s| code!("{function}({})", s.read(self)))
    }

    #[track_caller]
    pub(super) fn call_with<A, U>(
        &self,
        function: &str,
        other: impl IntoLazy<'a, A>,
    ) -> Lazy<'a, U, H> {
        Lazy::record(|s| code!("{function}({}, {})", s.read(self), s.read(other)))
    }
}

macro_rules! operators {
    ($class:ident $scalars:tt $($op:ident $method:ident $assign:ident $update:ident $symbol:literal;)*) => {$(
        operators!(@lazy $class $op $method $symbol Lazy<'a, T, H>, &Lazy<'a, T, H>);
        operators!(@scalar $op $method $symbol $scalars);

        impl<'a, T: $class, H: Handle, R: IntoLazy<'a, T>> ops::$assign<R> for Lazy<'a, T, H> {
            #[track_caller]
            fn $update(&mut self, right: R) {
                *self = infix(&*self, $symbol, right);
            }
        }
    )*};
    (@lazy $class:ident $op:ident $method:ident $symbol:literal $($left:ty),*) => {$(
        impl<'a, T: $class, H: Handle, R: IntoLazy<'a, T>> ops::$op<R> for $left {
            type Output = Lazy<'a, T, H>;

            #[track_caller]
            fn $method(self, right: R) -> Lazy<'a, T, H> {
                infix(self, $symbol, right)
            }
        }
    )*};
    (@scalar $op:ident $method:ident $symbol:literal [$($ty:ty),*]) => {$(
        operators!(@left $op $method $symbol $ty: Lazy<'a, $ty, H>, &Lazy<'a, $ty, H>);
    )*};
    (@left $op:ident $method:ident $symbol:literal $ty:ty: $($right:ty),*) => {$(
        impl<'a, H: Handle> ops::$op<$right> for $ty {
            type Output = Lazy<'a, $ty, H>;

            #[track_caller]
            fn $method(self, right: $right) -> Lazy<'a, $ty, H> {
                infix(self, $symbol, right)
            }
        }
    )*};
}

operators! {
    Number [i8, i16, i32, i64, u8, u16, u32, u64, f32, f64]
    Add add AddAssign add_assign "+";
    Sub sub SubAssign sub_assign "-";
    Mul mul MulAssign mul_assign "*";
    Div div DivAssign div_assign "/";
    Rem rem RemAssign rem_assign "%";
}

operators! {
    Bits [bool, i8, i16, i32, i64, u8, u16, u32, u64]
    BitAnd bitand BitAndAssign bitand_assign "&";
    BitOr bitor BitOrAssign bitor_assign "|";
    BitXor bitxor BitXorAssign bitxor_assign "^";
}

operators! {
    Integer [i8, i16, i32, i64, u8, u16, u32, u64]
    Shl shl ShlAssign shl_assign "shl";
    Shr shr ShrAssign shr_assign "shr";
}

macro_rules! prefixes {
    ($([$($bounds:tt)*] $op:ident $method:ident $symbol:literal $operand:ty => $ty:ty;)*) => {$(
        impl<'a, H: Handle, $($bounds)*> ops::$op for $operand {
            type Output = Lazy<'a, $ty, H>;

            #[track_caller]
            fn $method(self) -> Lazy<'a, $ty, H> {
                self.call($symbol)
            }
        }
    )*};
}

prefixes! {
    [T: Number] Neg neg "-" Lazy<'a, T, H> => T;
    [T: Number] Neg neg "-" &Lazy<'a, T, H> => T;
    [] Not not "!" Lazy<'a, bool, H> => bool;
    [] Not not "!" &Lazy<'a, bool, H> => bool;
}

macro_rules! comparisons {
    ($($method:ident $symbol:literal),*) => {$(
        #[doc = concat!("`self ", $symbol, " other`.")]
        #[track_caller]
        pub fn $method(&self, other: impl IntoLazy<'a, T>) -> Lazy<'a, bool, H> {
            infix(self, $symbol, other)
        }
    )*};
}

/// Comparisons. Rust's own operators must give a `bool` at once, so these are methods. Tuples,
/// vectors and text compare lexicographically.
impl<'a, T: Key, H: Handle> Lazy<'a, T, H> {
    comparisons!(eq "==", ne "!=", lt "<", le "<=", gt ">", ge ">=");

    /// -1, 0 or 1 as `self` precedes, ties with or follows `other`. NaN follows every number.
    #[track_caller]
    pub fn compare(&self, other: impl IntoLazy<'a, T>) -> Lazy<'a, i32, H> {
        self.call_with("compare", other)
    }
}

impl<'a, T: Primitive> Lazy<'a, T> {
    /// A number that is part of the program. The compiler can make use of it, as of a divisor or a
    /// short length, but each new value compiles anew. Any other number is an argument.
    #[track_caller]
    pub fn constant(value: T) -> Lazy<'a, T> {
        Lazy::record(|_| code!("({})", weld_ir::literal_text(value.into())))
    }
}

impl<'a, T: Primitive, H: Handle> Lazy<'a, T, H> {
    /// Converts as Rust's `as` does. A number is `true` unless it is 0.
    #[track_caller]
    pub fn cast<U: Primitive>(&self) -> Lazy<'a, U, H> {
        let crate::Shape::Scalar(scalar) = U::SHAPE else { unreachable!("it is a primitive") };
        self.call(scalar.name())
    }
}

/// Arithmetic is by the usual operators, with a plain number on either side. Integers wrap, and an
/// integer `/` or `%` by zero is a run error. The count of `<<` and `>>` has the type of the other
/// operand and is read as unsigned; one of the width or more shifts out all the bits.
impl<'a, T: Number, H: Handle> Lazy<'a, T, H> {
    /// The lesser number, or `other` if either is NaN.
    #[track_caller]
    pub fn min(&self, other: impl IntoLazy<'a, T>) -> Lazy<'a, T, H> {
        self.call_with("min", other)
    }

    /// The greater number, or `other` if either is NaN.
    #[track_caller]
    pub fn max(&self, other: impl IntoLazy<'a, T>) -> Lazy<'a, T, H> {
        self.call_with("max", other)
    }

    /// The magnitude. That of the least signed integer is itself.
    #[track_caller]
    pub fn abs(&self) -> Lazy<'a, T, H> {
        self.call("abs")
    }
}

macro_rules! functions {
    ($($method:ident $function:literal $meaning:literal,)*) => {$(
        #[doc = $meaning]
        #[track_caller]
        pub fn $method(&self) -> Lazy<'a, T, H> {
            self.call($function)
        }
    )*};
}

/// Math functions. Angles are in radians.
impl<'a, T: Float, H: Handle> Lazy<'a, T, H> {
    functions! {
        sqrt "sqrt" "The square root.",
        exp "exp" "`e` to this power.",
        ln "log" "The natural logarithm.",
        erf "erf" "The error function.",
        sin "sin" "The sine.",
        cos "cos" "The cosine.",
        tan "tan" "The tangent.",
        asin "asin" "The inverse sine.",
        acos "acos" "The inverse cosine.",
        atan "atan" "The inverse tangent.",
        sinh "sinh" "The hyperbolic sine.",
        cosh "cosh" "The hyperbolic cosine.",
        tanh "tanh" "The hyperbolic tangent.",
        asinh "asinh" "The inverse hyperbolic sine.",
        acosh "acosh" "The inverse hyperbolic cosine.",
        atanh "atanh" "The inverse hyperbolic tangent.",
        cbrt "cbrt" "The cube root.",
        exp2 "exp2" "2 to this power.",
        exp_m1 "expm1" "`exp(x) - 1`, accurate near 0.",
        ln_1p "log1p" "`ln(1 + x)`, accurate near 0.",
        log2 "log2" "The logarithm to the base 2.",
        log10 "log10" "The logarithm to the base 10.",
        erfc "erfc" "`1 - erf(x)`, accurate for large `x`.",
        floor "floor" "The greatest whole number that is not above this one.",
        ceil "ceil" "The least whole number that is not below this one.",
        trunc "trunc" "The whole part.",
        round_ties_even "rint" "The nearest whole number, or the even one of two.",
    }

    /// This number to the power `exponent`.
    #[track_caller]
    pub fn powf(&self, exponent: impl IntoLazy<'a, T>) -> Lazy<'a, T, H> {
        self.call_with("pow", exponent)
    }

    /// The angle of the point `(x, self)`.
    #[track_caller]
    pub fn atan2(&self, x: impl IntoLazy<'a, T>) -> Lazy<'a, T, H> {
        self.call_with("atan2", x)
    }

    /// The distance of the point `(self, other)` from the origin, without overflow on the way.
    #[track_caller]
    pub fn hypot(&self, other: impl IntoLazy<'a, T>) -> Lazy<'a, T, H> {
        self.call_with("hypot", other)
    }

    /// This magnitude with the sign bit of `sign`.
    #[track_caller]
    pub fn copysign(&self, sign: impl IntoLazy<'a, T>) -> Lazy<'a, T, H> {
        self.call_with("copysign", sign)
    }
}
