//! The trigonometric functions and their inverses.

use std::f64::consts::FRAC_2_PI;

use super::number::{Bits, Number};
use super::register::Register;

/// The size of an angle as `n pi/2 + r`.
struct Reduced<R> {
    /// `n`, in the low bits.
    quadrant: Bits<R>,
    sin_r: Number<R>,
    cos_r: Number<R>,
}

impl<R: Register> Reduced<R> {
    /// Right up to the precision's `largest_angle`.
    #[inline(always)]
    fn of(angle: Number<R>) -> Self {
        let (size, precision) = (angle.abs(), R::PRECISION);
        let [high, middle, low] = precision.coefficients.half_pi;
        let rounded = size.mul_add(FRAC_2_PI, precision.rounder());
        let n = rounded - precision.rounder();
        // The first step is exact, and `tail` keeps what the second rounds away.
        let rough = n.mul_add(-high, size);
        let r = rough - n * middle;
        let tail = n.mul_add(-low, n.mul_add(-middle, rough - r));
        let square = r * r;
        let [sin, cos] = [precision.coefficients.sin, precision.coefficients.cos];
        Reduced {
            quadrant: rounded.bits(),
            sin_r: r + (r * square).mul_add(square.polynomial(sin), tail),
            cos_r: 1.0 + square.mul_add(square.polynomial(cos), -(r * tail)),
        }
    }

    /// The sine of `r` plus this many quarter turns.
    #[inline(always)]
    fn sine(&self, quadrant: Bits<R>) -> Number<R> {
        let sign = quadrant << (R::LANE_BITS - 2);
        quadrant.is_odd().pick(self.cos_r, self.sin_r).flip_by(sign.float())
    }
}

/// `usual`, but the C library's value in the lanes whose angle is too large to reduce.
#[inline(always)]
fn unless_huge<R: Register>(
    angle: Number<R>,
    usual: Number<R>,
    library: fn(f64) -> f64,
) -> Number<R> {
    #[cold]
    #[inline(never)]
    fn mend<R: Register>(angles: R, usual: R, library: fn(f64) -> f64) -> R {
        let is_huge = |angle: f64| angle.abs() > R::PRECISION.largest_angle;
        angles.zip_lanes(usual, |angle, usual| if is_huge(angle) { library(angle) } else { usual })
    }
    match angle.abs().above(R::PRECISION.largest_angle).any() {
        true => Number(mend(angle.0, usual.0, library)),
        false => usual,
    }
}

#[inline(always)]
pub fn sin<R: Register>(x: Number<R>) -> Number<R> {
    let reduced = Reduced::of(x);
    unless_huge(x, reduced.sine(reduced.quadrant).flip_by(x), f64::sin)
}

#[inline(always)]
pub fn cos<R: Register>(x: Number<R>) -> Number<R> {
    let reduced = Reduced::of(x);
    unless_huge(x, reduced.sine(reduced.quadrant + 1), f64::cos)
}

#[inline(always)]
pub fn tan<R: Register>(x: Number<R>) -> Number<R> {
    let Reduced { quadrant, sin_r, cos_r } = Reduced::of(x);
    let is_odd = quadrant.is_odd();
    let ratio = is_odd.pick(-cos_r, sin_r) / is_odd.pick(sin_r, cos_r);
    unless_huge(x, ratio.flip_by(x), f64::tan)
}

/// `turns pi/2 + u + u z P(z)`, rounded nearly once. `turns` is 0 or a power of two.
#[inline(always)]
fn turned<R: Register>(
    turns: Number<R>,
    u: Number<R>,
    z: Number<R>,
    coefficients: &[f64],
) -> Number<R> {
    let [high, middle, _] = R::PRECISION.coefficients.half_pi;
    let head = turns.mul_add(high, u);
    let lost = turns.mul_add(high, -head) + u;
    head + (u * z).mul_add(z.polynomial(coefficients), turns.mul_add(middle, lost))
}

/// Beyond 1/2, `acos(x)` is `2 asin(sqrt(z))` for this `z`, which is exact.
#[inline(always)]
fn squared_half_chord<R: Register>(size: Number<R>) -> Number<R> {
    size.mul_add(-0.5, 0.5)
}

#[inline(always)]
pub fn asin<R: Register>(x: Number<R>) -> Number<R> {
    let size = x.abs();
    let (is_far, far) = (size.above(0.5), squared_half_chord(size));
    let (u, z) = (is_far.pick(-2.0 * far.sqrt(), size), is_far.pick(far, x * x));
    turned(is_far.pick(1.0, 0.0), u, z, R::PRECISION.coefficients.asin).flip_by(x)
}

#[inline(always)]
pub fn acos<R: Register>(x: Number<R>) -> Number<R> {
    let size = x.abs();
    let (is_far, far) = (size.above(0.5), squared_half_chord(size));
    let (u, z) = (is_far.pick((2.0 * far.sqrt()).flip_by(x), -x), is_far.pick(far, x * x));
    let turns = is_far.pick(x.below(0.0).pick(2.0, 0.0), 1.0);
    turned(turns, u, z, R::PRECISION.coefficients.asin)
}

/// From 1/2 it is `pi/4 + atan((x - 1) / (x + 1))`, and from 2 it is `pi/2 + atan(-1 / x)`.
#[inline(always)]
pub fn atan<R: Register>(x: Number<R>) -> Number<R> {
    let size = x.abs();
    let (is_past_half, is_far) = (size.above(0.5), size.above(2.0));
    let dividend = is_far.pick(-1.0, is_past_half.pick(size - 1.0, size));
    let u = dividend / is_far.pick(size, is_past_half.pick(size + 1.0, 1.0));
    let turns = is_far.pick(1.0, is_past_half.pick(0.5, 0.0));
    turned(turns, u, u * u, R::PRECISION.coefficients.atan).flip_by(x)
}
