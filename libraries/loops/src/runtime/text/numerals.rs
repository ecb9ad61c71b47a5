//! Numbers to text and back, and the arithmetic that needs more than 64 bits on its way.

use std::borrow::Cow;
use std::io::Write;
use std::num::IntErrorKind;

use super::classes::{is_decimal, is_space};
use super::{Outcome, Text, new_text};
use crate::Raised;
use crate::error::{DOMAIN, FLOAT_OVERFLOW, OVERFLOW};
use crate::runtime::lists::List;
use crate::runtime::task::Task;

/// No float has more digits after its point, or before it.
const MOST_DECIMALS: i64 = 1074;

/// The text without surrounding space or single underscores between digits, in ASCII digits.
fn plain_numeral<'a>(text: Text, is_digit: fn(&char) -> bool) -> Option<Cow<'a, str>> {
    let numeral = text.as_str().trim_matches(|c| is_space(c) && !matches!(c, '\x1c'..='\x1f'));
    if text.is_ascii() && !numeral.contains('_') {
        return Some(numeral.into());
    }
    // The digits of each script are a run from 0 to 9.
    let ascii = |c: char| {
        let run =
            (0..=u32::from(c)).rev().take_while(|&it| char::from_u32(it).is_some_and(is_decimal));
        run.count().checked_sub(1).map_or(c, |before| char::from(b'0' + (before % 10) as u8))
    };
    let numeral: String = numeral.chars().map(ascii).collect();
    let has_digit = |side: Option<char>| side.as_ref().is_some_and(is_digit);
    let is_between = |at: usize| {
        has_digit(numeral[..at].chars().next_back()) && has_digit(numeral[at + 1..].chars().next())
    };
    numeral
        .match_indices('_')
        .all(|(at, _)| is_between(at))
        .then(|| numeral.replace('_', "").into())
}

pub fn parse_int(_: &mut Task, text: Text, base: i64) -> Outcome<i64> {
    if !(2..=36).contains(&base) {
        return Err(Raised::fixed(
            if base == 0 { Raised::LIMIT } else { "ValueError" },
            "the base must be from 2 to 36",
        ));
    }
    let invalid = || {
        Raised::new(
            "ValueError",
            format_args!("invalid literal for int() with base {base}: '{}'", text.as_str()),
        )
    };
    let mut numeral = plain_numeral(text, char::is_ascii_alphanumeric).ok_or_else(invalid)?;
    if let Some((_, prefix)) = [(2, "0b"), (8, "0o"), (16, "0x")].iter().find(|it| it.0 == base) {
        let sign = usize::from(numeral.starts_with(['+', '-']));
        let has_prefix =
            numeral.get(sign..sign + 2).is_some_and(|it| it.eq_ignore_ascii_case(prefix));
        if has_prefix && !numeral[sign + 2..].starts_with(['+', '-']) {
            numeral.to_mut().drain(sign..sign + 2);
        }
    }
    i64::from_str_radix(&numeral, base as u32).map_err(|error| match error.kind() {
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => OVERFLOW.clone(),
        _ => invalid(),
    })
}

pub fn parse_float(_: &mut Task, text: Text) -> Outcome<f64> {
    plain_numeral(text, char::is_ascii_digit).and_then(|numeral| numeral.parse().ok()).ok_or_else(
        || {
            Raised::new(
                "ValueError",
                format_args!("could not convert string to float: '{}'", text.as_str()),
            )
        },
    )
}

/// The base is 2, 8, 16 or else 10.
pub fn int_text(task: &mut Task, value: i64, base: i64) -> Outcome<Text> {
    let (mut room, sign, size) = ([0; 65], if value < 0 { "-" } else { "" }, value.unsigned_abs());
    let mut rest = &mut room[..];
    let written = match base {
        2 => write!(rest, "{sign}{size:b}"),
        8 => write!(rest, "{sign}{size:o}"),
        16 => write!(rest, "{sign}{size:x}"),
        _ => write!(rest, "{value}"),
    };
    let len = written.map_or(0, |()| 65 - rest.len());
    new_text(task, str::from_utf8(&room[..len]).unwrap_or_default())
}

/// As `repr`. Rust picks the same digits, and changes to an exponent at the same sizes.
pub fn float_text(task: &mut Task, value: f64) -> Outcome<Text> {
    let text = format!("{value:?}").to_lowercase();
    match text
        .split_once('e')
        .and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
    {
        Some((digits, power)) => new_text(task, &format!("{digits}e{power:+03}")),
        None => new_text(task, &text),
    }
}

pub fn fixed_text(task: &mut Task, value: f64, decimals: usize) -> Outcome<Text> {
    let shown = decimals.min(MOST_DECIMALS as usize);
    let zeros = if value.is_finite() { decimals - shown } else { 0 };
    new_text(task, &(format!("{value:.shown$}").to_lowercase() + &"0".repeat(zeros)))
}

/// As `round`, which goes by the exact decimal value.
pub fn round_digits(_: &mut Task, value: f64, digits: i64) -> Outcome<f64> {
    if !value.is_finite() || digits >= MOST_DECIMALS {
        return Ok(value);
    }
    // A product that is clearly not at a tie rounds as the exact one, and its quotient is exact too.
    if (0..=15).contains(&digits) {
        let scale = 10_i64.pow(digits as u32) as f64;
        let whole = (value * scale).round_ties_even();
        if whole.abs() < 1e12 && (value * scale - whole).abs() < 0.499 {
            return Ok(whole / scale);
        }
    }
    let text = match usize::try_from(digits) {
        Ok(decimals) => format!("{value:.decimals$}"),
        Err(_) => {
            let whole = format!("{:.0}", value.abs().trunc());
            match (whole.len() as i64).saturating_add(digits) {
                kept @ 1.. => format!("{value:.*e}", kept as usize - 1),
                0 if value.abs() > format!("5e{}", whole.len() - 1).parse().unwrap_or(0.0) => {
                    format!("1e{}", whole.len())
                }
                _ => "0".into(),
            }
        }
    };
    let rounded = text.parse::<f64>().unwrap_or(value).copysign(value);
    if rounded.is_finite() { Ok(rounded) } else { Err(FLOAT_OVERFLOW.clone()) }
}

/// `a / b`, rounded once. `b` is not 0.
pub fn exact_quotient(_: &mut Task, a: i64, b: i64) -> Outcome<f64> {
    let (top, bottom) = (u128::from(a.unsigned_abs()), u128::from(b.unsigned_abs()));
    let shift = top.leading_zeros().min(127);
    // The quotient has over 60 bits, so its last can stand for all that the division left over.
    let quotient = ((top << shift) / bottom) | u128::from((top << shift) % bottom != 0);
    let size = quotient as f64 / 2_f64.powi(shift as i32);
    Ok(if (a < 0) == (b < 0) { size } else { -size })
}

pub fn modular_power(_: &mut Task, base: i64, exponent: i64, modulus: i64) -> Outcome<i64> {
    if modulus == 0 {
        return Err(Raised::fixed("ValueError", "pow() 3rd argument cannot be 0"));
    }
    let size = i128::from(modulus).abs();
    let mut base = i128::from(base).rem_euclid(size);
    if exponent < 0 {
        // Euclid's algorithm, with the multiple of the base that each remainder is.
        let (mut before, mut now) = ((size, 0), (base, 1));
        while now.0 != 0 {
            let times = before.0 / now.0;
            (before, now) = (now, (before.0 - times * now.0, before.1 - times * now.1));
        }
        if before.0 != 1 {
            return Err(Raised::fixed(
                "ValueError",
                "base is not invertible for the given modulus",
            ));
        }
        base = before.1.rem_euclid(size);
    }
    let (mut power, mut base, size) = (1 % size as u128, base as u128, size as u128);
    let mut bits = exponent.unsigned_abs();
    while bits > 0 {
        if bits & 1 == 1 {
            power = power * base % size;
        }
        (base, bits) = (base * base % size, bits >> 1);
    }
    Ok(if modulus < 0 && power != 0 { (power as i64).wrapping_add(modulus) } else { power as i64 })
}

/// The sum of a list of floats, rounded once.
pub fn exact_sum(_: &mut Task, terms: List) -> Outcome<f64> {
    // SAFETY: the prelude passes a list of floats, whose address is aligned even if it is empty.
    let terms = unsafe { std::slice::from_raw_parts(terms.data.cast::<f64>(), terms.len) };
    if terms.iter().any(|term| !term.is_finite()) {
        let has_both = terms.contains(&f64::INFINITY) && terms.contains(&f64::NEG_INFINITY);
        let others = terms.iter().filter(|term| !term.is_finite());
        return if has_both { Err(DOMAIN.clone()) } else { Ok(others.sum()) };
    }
    // Digits of 32 bits, in units of the least float. They hold 2^64 of the greatest.
    let mut digits = [0_i128; 68];
    for term in terms {
        let place = (term.abs().to_bits() >> 52).saturating_sub(1);
        let size = i128::from(term.abs().to_bits() - (place << 52)) << (place % 32);
        digits[place as usize / 32] += if *term < 0.0 { -size } else { size };
    }
    let carry_through = |digits: &mut [i128]| {
        digits.iter_mut().fold(0, |carry, digit| {
            let whole = *digit + carry;
            *digit = whole & 0xffff_ffff;
            whole >> 32
        })
    };
    let is_negative = carry_through(&mut digits) < 0;
    if is_negative {
        digits = digits.map(|digit| -digit);
        carry_through(&mut digits);
    }
    // Three digits have over 60 bits, so their last can stand for all below them.
    let low = digits.iter().rposition(|&digit| digit != 0).unwrap_or(0).saturating_sub(2);
    let top = digits[low..low + 3].iter().rfold(0, |top, digit| top << 32 | digit);
    let top = top | i128::from(digits[..low].iter().any(|&digit| digit != 0));
    let half_scale = 2_f64.powi(16 * low as i32 - 537);
    let size = top as f64 * half_scale * half_scale;
    match size.is_finite() {
        true => Ok(if is_negative { -size } else { size }),
        false => Err(FLOAT_OVERFLOW.clone()),
    }
}
