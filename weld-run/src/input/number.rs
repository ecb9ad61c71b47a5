//! Exact conversions to Weld's scalars. Each gives the value meant or nothing: none wraps,
//! truncates or overflows to infinity.

use std::fmt::Display;
use std::ops::Range;

use bytemuck::{CheckedBitPattern, NoUninit};
use chrono::NaiveDate;
use weld::{Literal, Scalar};

use super::digits::Decimal;
use crate::native::with_native;
use crate::words::{quoted, shortened};

/// The Rust type of a Weld scalar.
pub trait Native: NoUninit + CheckedBitPattern + Into<Literal> + Send + Sync {
    const SCALAR: Scalar;

    fn from_integer(value: i128) -> Option<Self>;

    /// A float goes to the nearest float, and to an integer only if it is one.
    fn from_float(value: f64) -> Option<Self>;

    /// The number `digits / 10^scale`, converted as if it were written out.
    fn from_decimal(digits: i128, scale: i8) -> Option<Self>;

    fn from_text(text: &[u8]) -> Option<Self>;

    /// A quicker way to the same for a part of `data`. It serves only the usual numbers.
    fn from_usual(_data: &[u8], _cell: Range<usize>) -> Option<Self> {
        None
    }

    /// A part of `data`, which may have spaces around it.
    #[inline(always)]
    fn from_cell(data: &[u8], cell: Range<usize>) -> Option<Self> {
        Self::from_usual(data, cell.clone()).or_else(|| Self::from_text(data[cell].trim_ascii()))
    }
}

impl Native for bool {
    const SCALAR: Scalar = Scalar::Bool;

    fn from_integer(value: i128) -> Option<bool> {
        matches!(value, 0 | 1).then_some(value == 1)
    }

    fn from_float(_: f64) -> Option<bool> {
        None
    }

    fn from_decimal(_: i128, _: i8) -> Option<bool> {
        None
    }

    fn from_text(text: &[u8]) -> Option<bool> {
        let is = |word: &[u8], digit: &[u8]| text.eq_ignore_ascii_case(word) || text == digit;
        if is(b"true", b"1") { Some(true) } else { is(b"false", b"0").then_some(false) }
    }
}

macro_rules! integers {
    ($($native:ty => $scalar:ident),*) => {$(
        impl Native for $native {
            const SCALAR: Scalar = Scalar::$scalar;

            fn from_integer(value: i128) -> Option<Self> {
                value.try_into().ok()
            }

            fn from_float(value: f64) -> Option<Self> {
                (value.fract() == 0.0).then(|| Self::from_integer(value as i128))?
            }

            fn from_decimal(digits: i128, scale: i8) -> Option<Self> {
                Self::from_integer(whole_decimal(digits, scale)?)
            }

            fn from_text(text: &[u8]) -> Option<Self> {
                Self::from_integer(whole_text(text)?)
            }

            #[inline(always)]
            fn from_usual(data: &[u8], cell: Range<usize>) -> Option<Self> {
                let Decimal { is_negative, digits, .. } = Decimal::whole(data, cell)?;
                Self::from_integer(if is_negative { -i128::from(digits) } else { digits.into() })
            }
        }
    )*};
}

integers!(i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32,
    u64 => U64);

/// All the powers of ten that an `f64` holds exactly. An `f32` holds the first 11.
pub const POWERS_OF_TEN: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

macro_rules! floats {
    ($($native:ty => $scalar:ident with $exact_powers:literal),*) => {$(
        impl Native for $native {
            const SCALAR: Scalar = Scalar::$scalar;

            #[inline]
            fn from_integer(value: i128) -> Option<Self> {
                if value.unsigned_abs() <= 1 << Self::MANTISSA_DIGITS {
                    return Some(value as i64 as Self);
                }
                Some(value as Self).filter(|&float| float as i128 == value)
            }

            #[inline]
            fn from_float(value: f64) -> Option<Self> {
                Some(value as Self).filter(|float| float.is_finite() == value.is_finite())
            }

            #[inline]
            fn from_decimal(digits: i128, scale: i8) -> Option<Self> {
                // With both operands exact, the division is the only rounding.
                if (0..$exact_powers).contains(&scale)
                    && digits.unsigned_abs() <= 1 << Self::MANTISSA_DIGITS
                {
                    return Some(digits as i64 as Self / POWERS_OF_TEN[scale as usize] as Self);
                }
                from_long_decimal(digits, scale)
            }

            #[inline]
            fn from_text(text: &[u8]) -> Option<Self> {
                let float: Self = fast_float2::parse(text).ok()?;
                let overflowed = float.is_infinite() && text.iter().any(u8::is_ascii_digit);
                (!overflowed).then_some(float)
            }

            #[inline(always)]
            fn from_usual(data: &[u8], cell: Range<usize>) -> Option<Self> {
                let decimal @ Decimal { is_negative, digits, places } = Decimal::any(data, cell)?;
                // Of longer fractions about half would qualify, so the branch would be missed.
                let magnitude = if places <= 8 && digits <= 1 << Self::MANTISSA_DIGITS {
                    digits as i64 as Self / POWERS_OF_TEN[places] as Self
                } else {
                    let (count, unit) = decimal.binary();
                    count as Self * unit as Self
                };
                Some(if is_negative { -magnitude } else { magnitude })
            }
        }
    )*};
}

floats!(f32 => F32 with 11, f64 => F64 with 23);

/// Converts `digits / 10^scale` by way of its text, which serves any number of digits.
#[cold]
pub fn from_long_decimal<T: Native>(digits: impl Display, scale: i8) -> Option<T> {
    T::from_text(decimal_text(digits, scale).as_bytes())
}

pub fn decimal_text(digits: impl Display, scale: i8) -> String {
    let (text, places) = (digits.to_string(), usize::from(scale.unsigned_abs()));
    if scale <= 0 {
        return text + &"0".repeat(places);
    }
    let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
    let padded = format!("{digits:0>width$}", width = places + 1);
    let (whole, fraction) = padded.split_at(padded.len() - places);
    format!("{sign}{whole}.{fraction}")
}

fn whole_decimal(digits: i128, scale: i8) -> Option<i128> {
    let power = 10i128.checked_pow(scale.unsigned_abs().into())?;
    if scale <= 0 {
        digits.checked_mul(power)
    } else {
        (digits % power == 0).then(|| digits / power)
    }
}

/// An integer, perhaps with a fraction of zeros. An exponent is refused, since a spreadsheet that
/// writes `1.23457E+11` has lost digits.
#[inline]
fn whole_text(text: &[u8]) -> Option<i128> {
    let negative = text.first() == Some(&b'-');
    let unsigned = &text[usize::from(negative || text.first() == Some(&b'+'))..];
    let mut magnitude = 0u64;
    for (at, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => {
                magnitude = magnitude.checked_mul(10)?.checked_add((byte - b'0').into())?
            }
            b'.' if at > 0 && unsigned[at + 1..].iter().all(|&digit| digit == b'0') => break,
            _ => return None,
        }
    }
    let magnitude = i128::from(magnitude);
    (!unsigned.is_empty()).then_some(if negative { -magnitude } else { magnitude })
}

/// Whether it is like `1.234`, which some countries write for 1234.
pub fn may_be_thousands(text: &[u8]) -> bool {
    let unsigned = text.strip_prefix(b"-").or(text.strip_prefix(b"+")).unwrap_or(text);
    let [b'1'..=b'9', ref more @ .., b'.', a, b, c] = *unsigned else { return false };
    more.len() <= 2 && more.iter().chain(&[a, b, c]).all(u8::is_ascii_digit)
}

/// The days since 1970 of a date written `YYYY-MM-DD`.
#[inline]
pub fn days(text: &[u8]) -> Option<i32> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = text else { return None };
    let number = |digits: &[u8]| {
        digits.iter().try_fold(0, |sum, &digit| Some(10 * sum + char::from(digit).to_digit(10)?))
    };
    let year = number(&[y0, y1, y2, y3])? as i32;
    Some(NaiveDate::from_ymd_opt(year, number(&[m0, m1])?, number(&[d0, d1])?)?.to_epoch_days())
}

/// The scalar that `text` spells as a number, a `bool` or a date.
pub fn parse(text: &str, scalar: Scalar) -> Result<Literal, String> {
    let bytes = text.as_bytes();
    let parsed = with_native!(scalar, T => match days(bytes).filter(|_| scalar != Scalar::Bool) {
        Some(days) => T::from_integer(days.into()).map(Into::into),
        None => T::from_text(bytes).map(Into::into),
    });
    parsed.ok_or_else(|| why_not(text, scalar))
}

/// Why `text` is no value of `scalar`.
pub fn why_not(text: &str, scalar: Scalar) -> String {
    let shown = quoted(text);
    let is_number = text.parse::<f64>().is_ok();
    let has = |marks: &[char]| text.contains(marks) && text.contains(|c: char| c.is_ascii_digit());
    if scalar == Scalar::Bool {
        format!("{shown} is not true or false")
    } else if is_number && scalar.is_integer() && has(&['e', 'E']) {
        format!("{shown} has an exponent; write an {scalar} with all its digits")
    } else if is_number || days(text.as_bytes()).is_some() {
        does_not_fit(shortened(text), scalar)
    } else if has(&[',']) {
        format!("{shown} is not a number; write it with a decimal point and no separators")
    } else if has(&['/', '-', '.', ':']) {
        format!("{shown} is neither a number nor a valid date written YYYY-MM-DD")
    } else {
        format!("{shown} is not a number")
    }
}

pub fn does_not_fit(value: impl Display, scalar: Scalar) -> String {
    if scalar.is_integer() {
        let (least, greatest) = (scalar.least(), scalar.greatest());
        format!(
            "{value} does not fit {scalar}, which holds the integers from {least} to {greatest}"
        )
    } else {
        format!("{value} does not fit {scalar}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_round_as_their_text_does() {
        let mut state = 1u128;
        for round in 0..20_000 {
            state = state.wrapping_mul(0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645).wrapping_add(1);
            let (digits, scale) = (state as i128 >> (20 + round % 107), (round % 31) as i8 - 3);
            let text = format!("{digits}e{}", -scale);
            assert_eq!(f64::from_decimal(digits, scale), text.parse().ok(), "{text}");
            assert_eq!(f32::from_decimal(digits, scale), text.parse().ok(), "{text}");
        }
    }

    #[test]
    fn a_cell_is_read_as_its_text_is() {
        fn check<T: Native>(data: &[u8], cell: Range<usize>) -> usize {
            let bits = |value: Option<T>| value.map(|it| it.into().bits());
            let (text, quick) = (&data[cell.clone()], bits(T::from_usual(data, cell)));
            assert!(
                quick.is_none() || quick == bits(T::from_text(text)),
                "{}",
                text.escape_ascii()
            );
            quick.is_some().into()
        }
        let (mut state, mut served) = (1u64, 0);
        let mut below = |limit: usize| {
            state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
            (state >> 33) as usize % limit
        };
        for _ in 0..200_000 {
            let digits = [&b"0123456789"[..], b"0", b"9", b"00000005"][below(4)];
            let mut data: Vec<u8> = (0..64).map(|_| digits[below(digits.len())]).collect();
            let start = below(30);
            data[start + below(12)] = b'.';
            data[start] = [data[start], b'-'][below(2)];
            data[below(64)] = b"-+./: e\xff"[below(8)];
            let cell = start..start + below(26);
            let checks = [check::<f64>, check::<f32>, check::<i64>, check::<u64>, check::<u8>];
            served += checks.iter().map(|check| check(&data, cell.clone())).sum::<usize>();
        }
        assert!(served > 150_000, "{served}");
        // A tie goes to the even neighbour, and anything past it does not.
        for (text, value) in
            [("16777217.0000000000", 16777216f32), ("16777217.0000000001", 16777218.0)]
        {
            let data = format!("{text:>40}");
            assert_eq!(f32::from_usual(data.as_bytes(), 21..40), Some(value));
        }
    }

    #[test]
    fn integers_become_floats_only_when_exact() {
        assert_eq!(f64::from_integer(1 << 63), Some(2f64.powi(63)));
        assert_eq!(f64::from_integer((1 << 53) + 1), None);
        assert_eq!(f64::from_integer(u64::MAX.into()), None);
        assert_eq!(f32::from_integer(-(1 << 24) - 1), None);
    }

    #[test]
    fn floats_become_integers_only_when_exact() {
        assert_eq!(i64::from_float(-2f64.powi(63)), Some(i64::MIN));
        for value in [2f64.powi(63), 0.5, f64::NAN, f64::INFINITY, 1e300] {
            assert_eq!(i64::from_float(value), None, "{value}");
        }
    }

    #[test]
    fn integer_text_is_strict() {
        assert_eq!(i8::from_text(b"-128.00"), Some(-128));
        assert_eq!(u8::from_text(b"+007"), Some(7));
        for text in ["", "-", ".0", "1.01", "1e3", "1 000", "--1", "18446744073709551616"] {
            assert_eq!(u64::from_text(text.as_bytes()), None, "{text}");
        }
    }
}
