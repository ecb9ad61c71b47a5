//! `exp`, the logarithms and the hyperbolic functions.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};

use super::number::{Bits, Number};
use super::precision::Precision;
use super::register::Register;

/// Below these the exponentials cancel, and polynomials take over.
const SINH_POLYNOMIAL_END: f64 = 1.0;
const TANH_POLYNOMIAL_END: f64 = 0.875;

#[inline(always)]
pub fn exp<R: Register>(x: Number<R>) -> Number<R> {
    scaled_exp(x, 0)
}

/// `exp(x) * 2^power`, which is `exp(r) * 2^(n + power)` for `x = n ln 2 + r`.
#[inline(always)]
fn scaled_exp<R: Register>(x: Number<R>, power: i32) -> Number<R> {
    let precision @ &Precision { fraction_bits, exponent_bias, .. } = R::PRECISION;
    let [ln_2, rest_of_ln_2] = precision.coefficients.ln_2;
    // Beyond this the result is 0 or infinite.
    let x = x.clamp((exponent_bias + fraction_bits + 2) as f64 * LN_2);
    let rounder = precision.rounder() + (2 * exponent_bias) as f64 + f64::from(power);
    let rounded = x.mul_add(LOG2_E, rounder);
    let n = rounded - rounder;
    let r = n.mul_add(-rest_of_ln_2, n.mul_add(-ln_2, x));
    let exp_r = 1.0 + (r * r).mul_add(r.polynomial(precision.coefficients.exp), r);
    // In two factors, each a normal number, so that the product overflows and underflows rightly.
    let half = rounded.bits() >> 1;
    exp_r * (half << fraction_bits).float() * ((rounded.bits() - half) << fraction_bits).float()
}

#[inline(always)]
pub fn log<R: Register>(x: Number<R>) -> Number<R> {
    let [ln_2, rest_of_ln_2] = R::PRECISION.coefficients.ln_2;
    let Logarithm { n, f, s, lack } = split_logarithm(x);
    within_domain(x, n.mul_add(ln_2, s.mul_add(lack, n * rest_of_ln_2) + f))
}

/// All but the last rounding is of a small part, so a power of 10 gives a whole number.
#[inline(always)]
pub fn log10<R: Register>(x: Number<R>) -> Number<R> {
    // Both precisions hold it exactly.
    const MOST_OF_LOG10_2: f64 = LOG10_2 as f32 as f64;
    let Logarithm { n, f, s, lack } = split_logarithm(x);
    let small = (s * lack).mul_add(LOG10_E, n * (LOG10_2 - MOST_OF_LOG10_2));
    within_domain(x, n.mul_add(MOST_OF_LOG10_2, f.mul_add(LOG10_E, small)))
}

/// `n ln 2 + f + s * lack`, the logarithm of `2^n (1 + f)`.
struct Logarithm<R> {
    n: Number<R>,
    f: Number<R>,
    s: Number<R>,
    lack: Number<R>,
}

/// With `s = f / (2 + f)`, `log(1 + f)` is `2s + s^3 P(s^2)`. As `2s = f - sf`, the rounding of `s`
/// touches only a small part of it.
#[inline(always)]
fn split_logarithm<R: Register>(x: Number<R>) -> Logarithm<R> {
    let precision @ &Precision { fraction_bits, exponent_bias, .. } = R::PRECISION;
    let (one, least) = (Number::<R>::from(1.0).bits(), Number::from(FRAC_1_SQRT_2).bits());

    let is_subnormal = x.below(Bits::from(1 << fraction_bits).float());
    let normal = is_subnormal.pick(x * (1u64 << fraction_bits) as f64, x);
    let zero = precision.rounder() + exponent_bias as f64;
    let zero = is_subnormal.pick(zero + fraction_bits as f64, zero);
    // The exponent steps up at the root of 2 instead of at 2.
    let shifted = normal.bits() + (one - least);
    let n = ((shifted >> fraction_bits) | Number::from(precision.rounder()).bits()).float() - zero;
    let f = ((shifted & ((1 << fraction_bits) - 1)) + least).float() - 1.0;

    let s = f / (2.0 + f);
    let square = s * s;
    let lack = square.mul_add(square.polynomial(precision.coefficients.log), -f);
    Logarithm { n, f, s, lack }
}

/// A logarithm of `x`, given its value for the positive finite numbers.
#[inline(always)]
fn within_domain<R: Register>(x: Number<R>, usual: Number<R>) -> Number<R> {
    let outside = x.equals(0.0).pick(f64::NEG_INFINITY, f64::NAN);
    x.equals(f64::INFINITY).pick(x, x.above(0.0).pick(usual, outside))
}

#[inline(always)]
pub fn sinh<R: Register>(x: Number<R>) -> Number<R> {
    let (size, half) = (x.abs(), scaled_exp(x.abs(), -1));
    let near = size.odd_series(R::PRECISION.coefficients.sinh);
    size.below(SINH_POLYNOMIAL_END).pick(near, half - 0.25 / half).flip_by(x)
}

#[inline(always)]
pub fn cosh<R: Register>(x: Number<R>) -> Number<R> {
    let half = scaled_exp(x.abs(), -1);
    (half + 0.25 / half).at_least(1.0)
}

#[inline(always)]
pub fn tanh<R: Register>(x: Number<R>) -> Number<R> {
    let size = x.abs();
    let near = size.odd_series(R::PRECISION.coefficients.tanh);
    let far = 1.0 - 2.0 / (exp(size + size) + 1.0);
    size.below(TANH_POLYNOMIAL_END).pick(near, far).flip_by(x)
}
