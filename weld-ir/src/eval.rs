//! The meaning of the operations on scalars, shared by the interpreter and by constant folding.
//!
//! Operands must have the types that [`verify`](crate::verify) demands. Others may panic.

use std::cmp::Ordering;

use weld_data::{Fault, Literal, MergeOp, Scalar};

use crate::{BinaryOp, CompareOp, MathFn, UnaryOp};

pub fn unary(op: UnaryOp, x: Literal) -> Literal {
    let scalar = x.scalar();
    let rounded = |round: fn(f64) -> f64| {
        Literal::float(scalar, round(x.as_float().expect("the operand is a float"))).bits()
    };
    let bits = match op {
        UnaryOp::Neg if scalar.is_float() => x.bits() ^ sign_bit(scalar),
        UnaryOp::Neg => x.bits().wrapping_neg(),
        UnaryOp::Not => !x.bits(),
        UnaryOp::Abs if scalar.is_float() => x.bits() & !sign_bit(scalar),
        UnaryOp::Abs => integer(x).unsigned_abs() as u64,
        UnaryOp::Floor => rounded(f64::floor),
        UnaryOp::Ceil => rounded(f64::ceil),
        UnaryOp::Trunc => rounded(f64::trunc),
        UnaryOp::Rint => rounded(f64::round_ties_even),
    };
    Literal::from_bits(scalar, bits)
}

fn sign_bit(scalar: Scalar) -> u64 {
    1 << (8 * scalar.size() - 1)
}

/// Fails only on an integer division or remainder by zero.
pub fn binary(op: BinaryOp, a: Literal, b: Literal) -> Result<Literal, Fault> {
    match op {
        BinaryOp::Div | BinaryOp::Rem if b.as_integer() == Some(0) => {
            Err(Fault::DivisionByZero { dividend: a })
        }
        _ => Ok(total_binary(op, a, b)),
    }
}

macro_rules! float_binary {
    ($op:expr, $a:expr, $b:expr, $pow:path, $atan2:path, $hypot:path) => {
        Literal::from(match $op {
            BinaryOp::Add => $a + $b,
            BinaryOp::Sub => $a - $b,
            BinaryOp::Mul => $a * $b,
            BinaryOp::Div => $a / $b,
            BinaryOp::Rem => $a % $b,
            BinaryOp::Pow => $pow($a, $b),
            BinaryOp::Atan2 => $atan2($a, $b),
            BinaryOp::Hypot => $hypot($a, $b),
            BinaryOp::CopySign => $a.copysign($b),
            op => unreachable!("{op:?} on floats"),
        })
    };
}

fn total_binary(op: BinaryOp, a: Literal, b: Literal) -> Literal {
    let first_if = |comparison| if compare(comparison, a, b) { a } else { b };
    match (op, a.scalar()) {
        (BinaryOp::Min, _) => first_if(CompareOp::Le),
        (BinaryOp::Max, _) => first_if(CompareOp::Ge),
        (_, Scalar::F32) => float_binary!(op, single(a), single(b), c::powf, c::atan2f, c::hypotf),
        (_, Scalar::F64) => float_binary!(op, double(a), double(b), c::pow, c::atan2, c::hypot),
        (_, scalar) => Literal::from_bits(
            scalar,
            match op {
                BinaryOp::Add => a.bits().wrapping_add(b.bits()),
                BinaryOp::Sub => a.bits().wrapping_sub(b.bits()),
                BinaryOp::Mul => a.bits().wrapping_mul(b.bits()),
                // `MIN / -1` fits in an i128, and wraps when it is cut down.
                BinaryOp::Div => (integer(a) / integer(b)) as u64,
                BinaryOp::Rem => (integer(a) % integer(b)) as u64,
                BinaryOp::And => a.bits() & b.bits(),
                BinaryOp::Or => a.bits() | b.bits(),
                BinaryOp::Xor => a.bits() ^ b.bits(),
                BinaryOp::Shl => (integer(a) << shift_count(b)) as u64,
                BinaryOp::Shr => (integer(a) >> shift_count(b)) as u64,
                op => unreachable!("{op:?} on integers"),
            },
        ),
    }
}

/// At most 64, which shifts out all the bits of any integer.
fn shift_count(count: Literal) -> u64 {
    (integer(count) as u64).min(64)
}

pub fn compare(op: CompareOp, a: Literal, b: Literal) -> bool {
    holds(op, partial_order(a, b))
}

/// Whether `op` is true of two values that stand in this order, where `None` is unordered.
pub fn holds(op: CompareOp, order: Option<Ordering>) -> bool {
    match op {
        CompareOp::Eq => order.is_some_and(Ordering::is_eq),
        CompareOp::Ne => order.is_none_or(Ordering::is_ne),
        CompareOp::Lt => order.is_some_and(Ordering::is_lt),
        CompareOp::Le => order.is_some_and(Ordering::is_le),
        CompareOp::Gt => order.is_some_and(Ordering::is_gt),
        CompareOp::Ge => order.is_some_and(Ordering::is_ge),
    }
}

/// The order of the comparison operators, or `None` if an operand is a NaN.
pub fn partial_order(a: Literal, b: Literal) -> Option<Ordering> {
    if a.scalar().is_float() {
        a.as_float().partial_cmp(&b.as_float())
    } else {
        a.as_integer().partial_cmp(&b.as_integer())
    }
}

/// The total order of the `compare` macro, in which a NaN is greatest. Its `i32` is `order as i32`.
pub fn order(a: Literal, b: Literal) -> Ordering {
    let is_nan = |x: Literal| x.as_float().is_some_and(f64::is_nan);
    partial_order(a, b).unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)))
}

pub fn cast(x: Literal, to: Scalar) -> Literal {
    match (x.as_float(), to) {
        _ if x.scalar() == to => x,
        (Some(value), Scalar::Bool) => (value != 0.0).into(),
        (Some(value), Scalar::F32 | Scalar::F64) => Literal::float(to, value),
        (Some(value), _) => {
            let saturated = (value as i128).clamp(integer(to.least()), integer(to.greatest()));
            Literal::from_bits(to, saturated as u64)
        }
        (None, Scalar::Bool) => (x.bits() != 0).into(),
        (None, Scalar::F32) => (integer(x) as f32).into(),
        (None, Scalar::F64) => (integer(x) as f64).into(),
        (None, _) => Literal::from_bits(to, integer(x) as u64),
    }
}

/// What a merging builder that holds `current` holds once `merged` is merged into it.
pub fn merge(op: MergeOp, current: Literal, merged: Literal) -> Literal {
    let merged_if =
        |comparison| if compare(comparison, merged, current) { merged } else { current };
    match op {
        MergeOp::Add | MergeOp::AccurateAdd => total_binary(BinaryOp::Add, current, merged),
        MergeOp::Mul => total_binary(BinaryOp::Mul, current, merged),
        MergeOp::Min => merged_if(CompareOp::Lt),
        MergeOp::Max => merged_if(CompareOp::Gt),
    }
}

macro_rules! math_functions {
    ($($function:ident: $double:ident $single:ident),*) => {
        mod c {
            // SAFETY: these are the signatures of <math.h>, whose functions accept every value.
            unsafe extern "C" {
                pub safe fn pow(a: f64, b: f64) -> f64;
                pub safe fn powf(a: f32, b: f32) -> f32;
                pub safe fn atan2(a: f64, b: f64) -> f64;
                pub safe fn atan2f(a: f32, b: f32) -> f32;
                pub safe fn hypot(a: f64, b: f64) -> f64;
                pub safe fn hypotf(a: f32, b: f32) -> f32;
                $(pub safe fn $double(x: f64) -> f64;
                pub safe fn $single(x: f32) -> f32;)*
            }
        }

        /// Calls the C library's function for the operand's precision.
        pub fn math(function: MathFn, x: Literal) -> Literal {
            match function {
                $(MathFn::$function if x.scalar() == Scalar::F32 => c::$single(single(x)).into(),
                MathFn::$function => c::$double(double(x)).into(),)*
            }
        }
    };
}

math_functions!(Exp: exp expf, Log: log logf, Sqrt: sqrt sqrtf, Erf: erf erff, Sin: sin sinf,
    Cos: cos cosf, Tan: tan tanf, Asin: asin asinf, Acos: acos acosf, Atan: atan atanf,
    Sinh: sinh sinhf, Cosh: cosh coshf, Tanh: tanh tanhf, Log1p: log1p log1pf,
    Expm1: expm1 expm1f, Log2: log2 log2f, Log10: log10 log10f, Exp2: exp2 exp2f, Cbrt: cbrt cbrtf,
    Asinh: asinh asinhf, Acosh: acosh acoshf, Atanh: atanh atanhf, Erfc: erfc erfcf);

fn integer(x: Literal) -> i128 {
    x.as_integer().expect("the operand is an integer")
}

fn single(x: Literal) -> f32 {
    f32::from_bits(x.bits() as u32)
}

fn double(x: Literal) -> f64 {
    f64::from_bits(x.bits())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn apply<T: Into<Literal>>(op: BinaryOp, a: T, b: T) -> Literal {
        binary(op, a.into(), b.into()).unwrap()
    }

    #[test]
    fn integers_wrap_and_divide_toward_zero() {
        assert_eq!(apply(BinaryOp::Mul, 100i8, 3), 44i8.into());
        assert_eq!(apply(BinaryOp::Div, i64::MIN, -1), i64::MIN.into());
        assert_eq!(apply(BinaryOp::Rem, -7i16, 2), (-1i16).into());
        assert_eq!(apply(BinaryOp::Div, u64::MAX, 2), (u64::MAX / 2).into());
        assert_eq!(unary(UnaryOp::Neg, 1u8.into()), 255u8.into());
        let fault = Fault::DivisionByZero { dividend: 5.into() };
        assert_eq!(binary(BinaryOp::Rem, 5.into(), 0.into()), Err(fault));
    }

    #[test]
    fn a_nan_is_unordered_but_sorts_last_and_is_not_merged() {
        let (nan, one) = (f32::NAN.into(), 1f32.into());
        assert!(compare(CompareOp::Ne, nan, nan) && !compare(CompareOp::Ge, nan, one));
        assert_eq!((order(nan, one), order(nan, nan)), (Ordering::Greater, Ordering::Equal));
        assert_eq!(apply(BinaryOp::Min, one, nan), nan);
        assert_eq!(merge(MergeOp::Min, one, nan), one);
    }

    #[test]
    fn casts_saturate_and_round_once() {
        assert_eq!(cast(1e30.into(), Scalar::U64), u64::MAX.into());
        assert_eq!(cast((-1e30).into(), Scalar::I8), i8::MIN.into());
        assert_eq!(cast(f64::NAN.into(), Scalar::I32), 0.into());
        assert_eq!(cast(f64::NAN.into(), Scalar::Bool), true.into());
        assert_eq!(cast(256.into(), Scalar::Bool), true.into());
        // By way of f64 this would tie, and round down.
        let above_tie = (1i64 << 60) + (1 << 36) + 1;
        assert_eq!(cast(above_tie.into(), Scalar::F32), (((1i64 << 60) + (1 << 37)) as f32).into());
    }

    #[test]
    fn math_keeps_the_precision_of_its_operand() {
        assert_eq!(math(MathFn::Sqrt, 2f32.into()), std::f32::consts::SQRT_2.into());
        assert_eq!(math(MathFn::Erf, f64::INFINITY.into()), 1.0.into());
        assert_eq!(apply(BinaryOp::Pow, 2.0, 10.0), 1024.0.into());
    }
}
