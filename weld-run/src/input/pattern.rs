//! Most lines of JSON differ from the one before only in their values. Such a line is matched
//! against the text between those, so that its keys are neither parsed nor looked up.

use std::ops::Range;

use serde::de::IgnoredAny;

use super::{marks, records};

/// The text around the values of a line that is a valid object, with the end of that line.
#[derive(Default)]
pub struct Pattern<'a>(Vec<Literal<'a>>);

struct Literal<'a> {
    text: &'a [u8],
    /// Its first bytes as a number, and ones where they are.
    head: u128,
    mask: u128,
}

impl<'a> Literal<'a> {
    fn new(text: &'a [u8]) -> Literal<'a> {
        let first = || text.iter().take(size_of::<u128>()).rev();
        let head = first().fold(0, |all, &byte| all << 8 | u128::from(byte));
        Literal { text, head, mask: first().fold(0, |all, _| all << 8 | 0xff) }
    }

    #[inline]
    fn skip(&self, data: &[u8], at: usize) -> Option<usize> {
        let is_there = match data[at..].first_chunk() {
            Some(&head) if self.text.len() <= size_of::<u128>() => {
                u128::from_le_bytes(head) & self.mask == self.head
            }
            _ => data[at..].starts_with(self.text),
        };
        is_there.then_some(at + self.text.len())
    }
}

impl<'a> Pattern<'a> {
    /// Takes the form of a line that has these values.
    pub fn learn(&mut self, data: &'a [u8], line: Range<usize>, values: &[Range<usize>]) {
        let starts = [line.start].into_iter().chain(values.iter().map(|it| it.end));
        let ends = values.iter().map(|it| it.start).chain([line.end]);
        self.0.clear();
        self.0.extend(starts.zip(ends).map(|(start, end)| Literal::new(&data[start..end])));
    }

    /// If the line at `at` has this form, finds its values and gives its end. `data` is UTF-8.
    #[inline]
    pub fn matches(&self, data: &[u8], at: usize, values: &mut [Range<usize>]) -> Option<usize> {
        let (first, others) = self.0.split_first()?;
        let mut at = first.skip(data, at)?;
        for (value, literal) in values.iter_mut().zip(others) {
            *value = at..after_value(data, at)?;
            at = literal.skip(data, value.end)?;
        }
        Some(at)
    }
}

#[inline]
fn after_value(data: &[u8], at: usize) -> Option<usize> {
    match data[at..] {
        [b'"', ..] => {
            let end = marks::after_literals(data, at + 1);
            if data.get(end) == Some(&b'"') { Some(end + 1) } else { after_any(data, at) }
        }
        [b'-', ..] => after_number(data, at + 1),
        [b'0'..=b'9', ..] => after_number(data, at),
        [b'n', b'u', b'l', b'l', ..] | [b't', b'r', b'u', b'e', ..] => Some(at + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => Some(at + 5),
        [b'[' | b'{', ..] => after_any(data, at),
        _ => None,
    }
}

#[inline(always)]
fn after_number(data: &[u8], start: usize) -> Option<usize> {
    let digits = |at| Some(marks::after_digits(data, at)).filter(|&end| end > at);
    let mut at = digits(start).filter(|&end| (data[start] != b'0') | (end == start + 1))?;
    if data.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    match data[at..] {
        [b'e' | b'E', b'+' | b'-', ..] => digits(at + 2),
        [b'e' | b'E', ..] => digits(at + 1),
        _ => Some(at),
    }
}

fn after_any(data: &[u8], at: usize) -> Option<usize> {
    let rest = serde_json::Deserializer::from_slice(&data[at..records::line_after(data, at)]);
    let mut values = rest.into_iter::<IgnoredAny>();
    values.next()?.ok().map(|_| at + values.byte_offset())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_matches_just_if_it_is_json() {
        const PARTS: [&str; 14] =
            ["", "0", "1", "-", "+", ".", "e", "\"", "\\", "\t", "\n", "[", "]", "null"];
        let (mut pattern, mut values) = (Pattern::default(), vec![5..6; 1]);
        pattern.learn(b"{\"a\":1}\n", 0..8, &values);
        for code in 0..PARTS.len().pow(4) {
            let part = |place| PARTS[code / PARTS.len().pow(place) % PARTS.len()];
            let value = String::from_iter((0..4).map(part));
            let line = format!("{{\"a\":{value}}}\n");
            let is_json = serde_json::from_str::<IgnoredAny>(&line).is_ok();
            let is_alike = is_json && value.trim() == value && !value.contains('\n');
            for data in [line.clone(), line.repeat(8)] {
                let end = pattern.matches(data.as_bytes(), 0, &mut values);
                assert_eq!(end, is_alike.then_some(line.len()), "{line:?}");
                assert!(end.is_none() || line[values[0].clone()] == value);
            }
        }
    }
}
