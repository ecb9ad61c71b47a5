//! `erf`, from a polynomial for each of a few pieces. A permutation picks each lane's coefficients.

use super::number::Number;
use super::precision::PIECES;
use super::register::Register;

/// At `center + t` it is `value + t P(t)`.
#[inline(always)]
pub fn erf<R: Register>(x: Number<R>) -> Number<R> {
    let coefficients = &R::PRECISION.coefficients;
    // Just before the end of the last piece it has rounded to 1.
    let size = x.abs().at_most(coefficients.erf_width * (PIECES as f64 - 0.001));
    let piece = (size.mul_add(1.0 / coefficients.erf_width, -0.5) + R::PRECISION.rounder()).bits();
    let t = size - piece.look_up(&coefficients.erf_centers);
    let slope = t.polynomial_by(
        coefficients.erf_slopes.len(),
        #[inline(always)]
        |power| piece.look_up(&coefficients.erf_slopes[power]),
    );
    // Only in the first piece is `t` the greater. There it is the bulk of the result, and exact.
    t.mul_add(slope, t.at_least(piece.look_up(&coefficients.erf_values))).flip_by(x)
}
