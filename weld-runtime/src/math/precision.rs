//! What differs between the math functions of `f32` and of `f64`.

use super::coefficients::{DOUBLE, SINGLE};

pub struct Precision {
    pub fraction_bits: u64,
    pub exponent_bias: u64,
    /// Up to here, three parts of pi/2 leave a remainder that is accurate even where it is tiny.
    pub largest_angle: f64,
    pub coefficients: Coefficients,
}

/// Constants are sums of parts, the greatest first. Polynomials start with the constant term, and
/// their forms are where they are used.
pub struct Coefficients {
    pub ln_2: [f64; 2],
    pub half_pi: [f64; 3],
    pub exp: &'static [f64],
    pub log: &'static [f64],
    pub sin: &'static [f64],
    pub cos: &'static [f64],
    pub asin: &'static [f64],
    pub atan: &'static [f64],
    pub sinh: &'static [f64],
    pub tanh: &'static [f64],
    pub erf_width: f64,
    pub erf_centers: Table,
    pub erf_values: Table,
    /// For each power, its coefficient in each piece.
    pub erf_slopes: &'static [Table],
}

/// As many as one instruction can choose from.
pub const PIECES: usize = 8;
pub type Table = [f64; PIECES];

impl Precision {
    pub const F32: Precision = Precision {
        fraction_bits: 23,
        exponent_bias: 127,
        largest_angle: (1 << 17) as f64,
        coefficients: SINGLE,
    };
    pub const F64: Precision = Precision {
        fraction_bits: 52,
        exponent_bias: 1023,
        largest_angle: (1u64 << 40) as f64,
        coefficients: DOUBLE,
    };

    /// Adding this rounds a small number to an integer, which the low bits of the sum then hold.
    pub const fn rounder(&self) -> f64 {
        (3u64 << (self.fraction_bits - 1)) as f64
    }
}
