//! The values of number and string tokens.

use weld_data::{Literal, Scalar};

use crate::error::quoted;
use crate::{CompileError, Span};

/// The value of a number token, or its negation if it follows a unary minus.
pub(super) fn number(text: &str, negated: bool) -> Result<Literal, String> {
    let (radix, rest) = match text.split_at_checked(2) {
        Some(("0x", rest)) => (16, rest),
        Some(("0b", rest)) => (2, rest),
        _ => (10, text),
    };
    let suffixes = [
        ("c", Scalar::I8),
        ("C", Scalar::I8),
        ("si", Scalar::I16),
        ("l", Scalar::I64),
        ("L", Scalar::I64),
        ("", Scalar::I32),
    ];
    let is_digits = |digits: &&str| !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix));
    let integer = suffixes.into_iter().find_map(|(suffix, scalar)| {
        rest.strip_suffix(suffix).filter(is_digits).map(|digits| (digits, scalar))
    });
    let Some((digits, scalar)) = integer else {
        return float(text, negated).ok_or_else(|| format!("{} is not a number", quoted(text)));
    };

    let greatest = scalar.greatest().bits();
    match u64::from_str_radix(digits, radix) {
        Ok(value) if value <= greatest + u64::from(negated) => {
            Ok(Literal::from_bits(scalar, if negated { value.wrapping_neg() } else { value }))
        }
        _ => Err(format!(
            "{} does not fit in `{scalar}`, which runs from {} to {greatest}{}",
            quoted(text),
            scalar.least(),
            if scalar == Scalar::I32 { "; the suffix `L` makes an `i64`" } else { "" }
        )),
    }
}

fn float(text: &str, negated: bool) -> Option<Literal> {
    let magnitude = match text.strip_suffix(['f', 'F']) {
        Some(digits) => Literal::from(digits.parse::<f32>().ok()?),
        None => Literal::from(text.parse::<f64>().ok()?),
    };
    let value = magnitude.as_float()?;
    Some(Literal::float(magnitude.scalar(), if negated { -value } else { value }))
}

/// The text that the string token at `span` denotes.
pub(super) fn string(token: &str, span: Span) -> Result<String, CompileError> {
    let mut rest = &token[1..token.len() - 1];
    let mut text = String::with_capacity(rest.len());
    while let Some((plain, escaped)) = rest.split_once('\\') {
        text.push_str(plain);
        let (character, after) = escape(escaped).map_err(|message| {
            let start = span.end - escaped.len() as u32 - 2;
            let end = start + 1 + escaped.ceil_char_boundary(1) as u32;
            CompileError::new(Span::new(start, end), message)
        })?;
        text.push(character);
        rest = after;
    }
    Ok(text + rest)
}

/// Reads what follows a backslash, and gives the character and the remaining text.
fn escape(text: &str) -> Result<(char, &str), &'static str> {
    let mut characters = text.chars();
    let letter = characters.next();
    let rest = characters.as_str();
    match letter {
        Some('n') => Ok(('\n', rest)),
        Some('r') => Ok(('\r', rest)),
        Some('t') => Ok(('\t', rest)),
        Some('0') => Ok(('\0', rest)),
        Some(itself @ ('\\' | '"' | '\'')) => Ok((itself, rest)),
        Some('x') => (rest.split_at_checked(2).and_then(code_point))
            .filter(|(character, _)| character.is_ascii())
            .ok_or("`\\x` takes two hexadecimal digits, at most `7f`"),
        Some('u') => (rest.strip_prefix('{').and_then(|rest| rest.split_once('}')))
            .and_then(code_point)
            .ok_or("`\\u` takes a Unicode scalar value of 1 to 6 hexadecimal digits, in braces"),
        _ => Err(r#"unknown escape; there are \n \r \t \0 \\ \" \' \xHH and \u{H...}"#),
    }
}

fn code_point<'a>((digits, rest): (&str, &'a str)) -> Option<(char, &'a str)> {
    if digits.len() > 6 || digits.starts_with('+') {
        return None;
    }
    Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, rest))
}
