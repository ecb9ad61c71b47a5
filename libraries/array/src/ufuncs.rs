//! The element-wise functions. Each is one row of the table.

use weld::Scalar;

/// An element-wise function of NumPy or of `scipy.special`.
#[derive(Debug)]
pub struct Ufunc {
    /// Its name there. Of a function with two results, the first is `name[0]`.
    pub name: &'static str,
    /// The number of its operands.
    pub arity: usize,
    /// About the nanoseconds that NumPy computes for on an element, beyond reading and writing it.
    pub cost: f32,
    pub(crate) typing: Typing,
    /// For booleans, signed and unsigned integers and floats. It is empty where there is none.
    formulas: [&'static str; 4],
}

/// To what the operands are converted, and what the result is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Typing {
    /// Their common type.
    Same,
    /// Their common type, with a boolean result.
    Test,
    /// Booleans.
    Logical,
    /// The least float that holds each.
    Float,
    /// The same, with a boolean result.
    FloatTest,
    /// Their common type, or `f64` for integers.
    Quotient,
    /// `f64`.
    Double,
    /// Their own type, with a `u8` result.
    Count,
    /// The least float that holds each, with an `i32` result.
    Exponent,
    /// The least float that holds the first. The second is an integer.
    Scaled,
}

impl Ufunc {
    /// All of them.
    pub fn all() -> &'static [Ufunc] {
        TABLE
    }

    /// The function of this name.
    pub fn named(name: &str) -> Option<&'static Ufunc> {
        TABLE.iter().find(|ufunc| ufunc.name == name)
    }

    pub(crate) fn formula(&self, scalar: Scalar) -> Option<&'static str> {
        let kind = match scalar {
            Scalar::Bool => 0,
            _ if scalar.is_float() => 3,
            _ => 2 - usize::from(scalar.is_signed()),
        };
        Some(self.formulas[kind]).filter(|formula| !formula.is_empty())
    }
}

const fn row(
    name: &'static str,
    arity: usize,
    cost: f32,
    typing: Typing,
    formulas: [&'static str; 4],
) -> Ufunc {
    Ufunc { name, arity, cost, typing, formulas }
}

const fn any(formula: &'static str) -> [&'static str; 4] {
    [formula; 4]
}

const fn numbers(formula: &'static str) -> [&'static str; 4] {
    ["", formula, formula, formula]
}

const fn integers(formula: &'static str) -> [&'static str; 4] {
    ["", formula, formula, ""]
}

const fn bits(formula: &'static str) -> [&'static str; 4] {
    [formula, formula, formula, ""]
}

const fn floats(formula: &'static str) -> [&'static str; 4] {
    ["", "", "", formula]
}

const fn exact_or(exact: &'static str, float: &'static str) -> [&'static str; 4] {
    [exact, exact, exact, float]
}

const fn bool_or(bool: &'static str, number: &'static str) -> [&'static str; 4] {
    [bool, number, number, number]
}

/// Binds `m` to C's `fmod`. While the quotient has at most 26 bits, its products with the two halves
/// of the divisor are exact, and it is at most 1 too great. Other lanes call `fmod`, in a loop of one
/// round, since LLVM would make the call of a plain branch for every lane.
macro_rules! float_remainder {
    ($formula:literal) => {
        concat!(
            "let n = abs(f64($a)); let d = abs(f64($b)); let times = trunc(n / d); \
            let spread = d * 134217729.0; let high = spread - (spread - d); \
            let left = n - times * high - times * (d - high); \
            let m = if((times < 67108864.0) & (n + d < 1e290), \
            copysign($T(select(left < 0.0, left + d, left)), $a), \
            iterate($a, |s| let r = s % $b; {r, abs(r) > abs($b)})); ",
            $formula
        )
    };
}

// An integer that is divided by zero gives 0.
const UNSIGNED_QUOTIENT: &str = "select($b == $T(0), $T(0), $a / max($b, $T(1)))";
const SIGNED_QUOTIENT: &str = "let d = select($b == $T(0), $T(1), $b); let q = $a / d; \
    select($b == $T(0), $T(0), q - $T((q * d != $a) & (($a ^ d) < $T(0))))";
const FLOAT_QUOTIENT: &str = float_remainder!(
    "let q = ($a - m) / $b - $T((m != $T(0)) & (($b < $T(0)) != (m < $T(0)))); let f = floor(q); \
    select($b == $T(0), $a / $b, select(q == $T(0), copysign(q, $a / $b), f + $T(q - f > $T(0.5))))"
);
const TRUNCATED_REMAINDER: &str = "$a % select($b == $T(0), $T(1), $b)";
const SIGNED_REMAINDER: &str = "let m = $a % select($b == $T(0), $T(1), $b); \
    select((m != $T(0)) & ((m ^ $b) < $T(0)), m + $b, m)";
const FLOAT_REMAINDER: &str = float_remainder!(
    "select(m == $T(0), copysign(m, $b), select(($b < $T(0)) != (m < $T(0)), m + $b, m))"
);
const INTEGER_POWER: &str = "iterate({$T(1), $a, u64($b)}, |s| \
    {{select((s.$2 & u64(1)) == u64(1), s.$0 * s.$1, s.$0), s.$1 * s.$1, shr(s.$2, u64(1))}, \
    s.$2 > u64(1)}).$0";
// Of the magnitude. It adds neighbouring bits, then pairs, then nibbles, then all the bytes.
const BIT_COUNT: &str = "let m = select($a < $T(0), -i64($a), i64($a)); \
    let p = m - (shr(m, 1L) & 0x5555555555555555L); \
    let q = (p & 0x3333333333333333L) + (shr(p, 2L) & 0x3333333333333333L); \
    u8(shr(((q + shr(q, 4L)) & 0x0f0f0f0f0f0f0f0fL) * 0x0101010101010101L, 56L))";
const SIGN: &str = "$T($a > $T(0)) - $T($a < $T(0))";
const FLOAT_SIGN: &str = "select($a != $a, $a, $T($a > $T(0)) - $T($a < $T(0)))";
const HEAVISIDE: &str = "select($a == $T(0), $b, select($a != $a, $a, $T($a > $T(0))))";
const LOG_ADD_EXP: &str = "select($a == $b, $a + $T(0.6931471805599453), \
    max($a, $b) + log1p(exp(-abs($a - $b))))";
const LOG_ADD_EXP2: &str = "select($a == $b, $a + $T(1), \
    max($a, $b) + $T(1.4426950408889634) * log1p(exp2(-abs($a - $b))))";
const NAN_OR_MAX: &str = "select($a != $a, $a, max($a, $b))";
const NAN_OR_MIN: &str = "select($a != $a, $a, min($a, $b))";
const MAX: &str = "max($a, $b)";
const MIN: &str = "min($a, $b)";
// That of zero is what x86 makes of infinity: the least `i64`, or else the least `i32` cut to size.
const SIGNED_RECIPROCAL: &str = "let least = $T(-9223372036854775808L); \
    select($a == $T(0), select(least < $T(0), least, $T(-2147483648)), $a * $T(abs($a) == $T(1)))";
const FRACTIONAL_PART: &str = "copysign(select(abs($a) == $T(1e999), $T(0), $a - trunc($a)), $a)";
// In doubles. The first two factors round only what the third makes zero or infinite.
const SCALED: &str = "let n = min(max(f64($b), -2200.0), 2200.0); \
    let half = trunc((n - min(max(n, -1000.0), 1000.0)) * 0.5); let h = exp2(half); \
    $T(f64($a) * h * h * exp2(n - 2.0 * half))";

/// Binds `m` and `n` to the operands' magnitudes, and `g` to their greatest common divisor.
macro_rules! common_divisor {
    () => {
        "let m = u64(select($a < $T(0), -i64($a), i64($a))); \
        let n = u64(select($b < $T(0), -i64($b), i64($b))); \
        let g = iterate({m, n}, |s| if(s.$1 == u64(0), {s, false}, {{s.$1, s.$0 % s.$1}, true})).$0; "
    };
}

/// The language cannot read a float's bits, but rounding finds its neighbours: `c + gap` and `c - gap`
/// round to those of `c`, since `gap` is just over half of the way to either. `c` is `$a * scale`,
/// which keeps `gap` from underflowing, and `unscale` is the reciprocal.
macro_rules! with_neighbours {
    ($($formula:literal),*) => {
        concat!(
            "let is_single = $T(1e300) == $T(1e999); \
            let up = $T(select(is_single, 18446744073709551616.0, 3.402823669209385e38)); \
            let epsilon = $T(select(is_single, 1.1920928955078125e-7, 2.220446049250313e-16)); \
            let least = $T(select(is_single, 1.401298464324817e-45, 5e-324)); \
            let is_small = abs($a) < $T(1); let c = $a * select(is_small, up, $T(1) / up); \
            let unscale = select(is_small, $T(1) / up, up); \
            let over_half = abs(c) * (epsilon * $T(0.5) * ($T(1) + epsilon)); \
            let gap = max(over_half, least * up * $T(is_small)); ",
            $($formula),*
        )
    };
}

const NEXT_AFTER: &str = with_neighbours!(
    "let next = (c + select($b > $a, gap, -gap)) * unscale; \
    let greatest = $T(select(is_single, 3.4028234663852886e38, 1.7976931348623157e308)); \
    let moved = copysign(select(abs($a) > greatest, greatest, next), select($a == $T(0), $b, $a)); \
    select($a == $b, $b, select($b != $b, $b, moved))"
);
const SPACING: &str = with_neighbours!("(c + select($a < $T(0), -gap, gap)) * unscale - $a");

/// Binds `power` to the least power of two above `abs(c)`, if `is_plain`.
macro_rules! with_power {
    ($formula:literal) => {
        with_neighbours!(
            "let power = (abs(c) + over_half - abs(c)) * ($T(2) / epsilon); \
            let is_plain = power > $T(0); ",
            $formula
        )
    };
}

const MANTISSA: &str = with_power!("select(is_plain, c / power, $a)");
const EXPONENT: &str = with_power!(
    "let shift = select(is_single, 64, 128); \
    select(is_plain, i32(log2(power)) + select(is_small, -shift, shift), 0)"
);

use Typing::*;

#[rustfmt::skip]
const TABLE: &[Ufunc] = &[
    row("add", 2, 0.0, Same, bool_or("$a | $b", "$a + $b")),
    row("subtract", 2, 0.0, Same, numbers("$a - $b")),
    row("multiply", 2, 0.0, Same, bool_or("$a & $b", "$a * $b")),
    row("divide", 2, 0.2, Quotient, floats("$a / $b")),
    row("floor_divide", 2, 3.0, Same, ["", SIGNED_QUOTIENT, UNSIGNED_QUOTIENT, FLOAT_QUOTIENT]),
    row("remainder", 2, 3.0, Same, ["", SIGNED_REMAINDER, TRUNCATED_REMAINDER, FLOAT_REMAINDER]),
    row("fmod", 2, 3.0, Same, ["", TRUNCATED_REMAINDER, TRUNCATED_REMAINDER, float_remainder!("m")]),
    row("power", 2, 3.0, Same, ["", INTEGER_POWER, INTEGER_POWER, "pow($a, $b)"]),
    row("float_power", 2, 8.0, Double, floats("pow($a, $b)")),
    row("gcd", 2, 20.0, Same, integers(concat!(common_divisor!(), "$T(g)"))),
    row("lcm", 2, 20.0, Same, integers(concat!(common_divisor!(), "$T(m / max(g, u64(1)) * n)"))),
    row("negative", 1, 0.0, Same, numbers("-$a")),
    row("positive", 1, 0.0, Same, numbers("$a")),
    row("conjugate", 1, 0.0, Same, numbers("$a")),
    row("absolute", 1, 0.0, Same, bool_or("$a", "abs($a)")),
    row("fabs", 1, 0.5, Float, floats("abs($a)")),
    row("sign", 1, 0.5, Same, ["", SIGN, SIGN, FLOAT_SIGN]),
    row("square", 1, 0.0, Same, numbers("$a * $a")),
    row("reciprocal", 1, 0.2, Same, ["", SIGNED_RECIPROCAL, "$T($a == $T(1))", "$T(1) / $a"]),
    row("copysign", 2, 0.3, Float, floats("copysign($a, $b)")),
    row("heaviside", 2, 2.0, Float, floats(HEAVISIDE)),
    row("maximum", 2, 0.0, Same, ["$a | $b", MAX, MAX, NAN_OR_MAX]),
    row("minimum", 2, 0.0, Same, ["$a & $b", MIN, MIN, NAN_OR_MIN]),
    row("fmax", 2, 0.0, Same, ["$a | $b", MAX, MAX, "select($b != $b, $a, max($a, $b))"]),
    row("fmin", 2, 0.0, Same, ["$a & $b", MIN, MIN, "select($b != $b, $a, min($a, $b))"]),
    row("floor", 1, 0.0, Same, exact_or("$a", "floor($a)")),
    row("ceil", 1, 0.0, Same, exact_or("$a", "ceil($a)")),
    row("trunc", 1, 0.0, Same, exact_or("$a", "trunc($a)")),
    row("rint", 1, 0.0, Float, floats("rint($a)")),
    row("modf[0]", 1, 1.5, Float, floats(FRACTIONAL_PART)),
    row("modf[1]", 1, 1.5, Float, floats("trunc($a)")),
    row("frexp[0]", 1, 0.5, Float, floats(MANTISSA)),
    row("frexp[1]", 1, 1.0, Exponent, floats(EXPONENT)),
    row("ldexp", 2, 2.0, Scaled, floats(SCALED)),
    row("nextafter", 2, 3.0, Float, floats(NEXT_AFTER)),
    row("spacing", 1, 3.0, Float, floats(SPACING)),

    row("equal", 2, 0.0, Test, any("$a == $b")),
    row("not_equal", 2, 0.0, Test, any("$a != $b")),
    row("less", 2, 0.0, Test, any("$a < $b")),
    row("less_equal", 2, 0.0, Test, any("$a <= $b")),
    row("greater", 2, 0.0, Test, any("$a > $b")),
    row("greater_equal", 2, 0.0, Test, any("$a >= $b")),
    row("isnan", 1, 0.0, Test, any("$a != $a")),
    row("isinf", 1, 0.0, Test, exact_or("false", "abs($a) == $T(1e999)")),
    row("isfinite", 1, 0.0, Test, exact_or("true", "abs($a) < $T(1e999)")),
    row("signbit", 1, 0.0, FloatTest, floats("copysign($T(1), $a) < $T(0)")),
    row("logical_and", 2, 0.0, Logical, any("$a & $b")),
    row("logical_or", 2, 0.0, Logical, any("$a | $b")),
    row("logical_xor", 2, 0.0, Logical, any("$a ^ $b")),
    row("logical_not", 1, 0.0, Logical, any("!$a")),

    row("bitwise_and", 2, 0.0, Same, bits("$a & $b")),
    row("bitwise_or", 2, 0.0, Same, bits("$a | $b")),
    row("bitwise_xor", 2, 0.0, Same, bits("$a ^ $b")),
    row("invert", 1, 0.0, Same, ["!$a", "$a ^ $T(-1)", "$a ^ $T(-1)", ""]),
    row("bitwise_count", 1, 0.3, Count, integers(BIT_COUNT)),
    row("left_shift", 2, 0.0, Same, integers("shl($a, $b)")),
    row("right_shift", 2, 0.0, Same, integers("shr($a, $b)")),

    row("sqrt", 1, 0.6, Float, floats("sqrt($a)")),
    row("cbrt", 1, 1.0, Float, floats("cbrt($a)")),
    row("hypot", 2, 5.0, Float, floats("hypot($a, $b)")),
    row("exp", 1, 1.0, Float, floats("exp($a)")),
    row("exp2", 1, 1.0, Float, floats("exp2($a)")),
    row("expm1", 1, 1.0, Float, floats("expm1($a)")),
    row("log", 1, 1.0, Float, floats("log($a)")),
    row("log2", 1, 1.0, Float, floats("log2($a)")),
    row("log10", 1, 1.0, Float, floats("log10($a)")),
    row("log1p", 1, 1.0, Float, floats("log1p($a)")),
    row("logaddexp", 2, 12.0, Float, floats(LOG_ADD_EXP)),
    row("logaddexp2", 2, 12.0, Float, floats(LOG_ADD_EXP2)),
    row("sin", 1, 6.0, Float, floats("sin($a)")),
    row("cos", 1, 6.0, Float, floats("cos($a)")),
    row("tan", 1, 1.5, Float, floats("tan($a)")),
    row("arcsin", 1, 1.5, Float, floats("asin($a)")),
    row("arccos", 1, 1.5, Float, floats("acos($a)")),
    row("arctan", 1, 1.5, Float, floats("atan($a)")),
    row("arctan2", 2, 2.0, Float, floats("atan2($a, $b)")),
    row("sinh", 1, 1.5, Float, floats("sinh($a)")),
    row("cosh", 1, 1.5, Float, floats("cosh($a)")),
    row("tanh", 1, 1.5, Float, floats("tanh($a)")),
    row("arcsinh", 1, 1.5, Float, floats("asinh($a)")),
    row("arccosh", 1, 1.5, Float, floats("acosh($a)")),
    row("arctanh", 1, 1.5, Float, floats("atanh($a)")),
    row("radians", 1, 0.8, Float, floats("$a * ($T(3.141592653589793) / $T(180))")),
    row("deg2rad", 1, 0.8, Float, floats("$a * ($T(3.141592653589793) / $T(180))")),
    row("degrees", 1, 0.8, Float, floats("$a * ($T(180) / $T(3.141592653589793))")),
    row("rad2deg", 1, 0.8, Float, floats("$a * ($T(180) / $T(3.141592653589793))")),

    // SciPy's. What they make of integers has changed between its versions.
    row("erf", 1, 10.0, Same, floats("erf($a)")),
    row("erfc", 1, 10.0, Same, floats("erfc($a)")),
    row("expit", 1, 4.0, Same, floats("$T(1) / ($T(1) + exp(-$a))")),
    row("ndtr", 1, 10.0, Same, floats("$T(0.5 * erfc(f64($a) * -0.7071067811865476))")),
];
