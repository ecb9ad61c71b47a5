//! The regular expressions that mean the same to Python, to Arrow's RE2 and to the `regex` crate.
//! Which of the first two pandas uses depends on its version and on the data.

use std::iter::Peekable;
use std::str::Chars;

/// RE2 refuses a greater count, and also nested counts whose product is greater.
const MOST_REPEATS: u32 = 1000;

/// A regular expression, and what it takes for the engines to agree on a text.
#[derive(Clone, Debug, Default, Hash)]
pub struct Pattern {
    /// For the `regex` crate.
    pub text: String,
    /// Whether it has a class whose members beyond ASCII are in dispute.
    pub needs_ascii: bool,
    /// Whether it has `\s`, which only Python lets match some control characters.
    pub needs_no_controls: bool,
    /// Whether it has `$`, which only Python lets match before a last line break.
    pub needs_one_line: bool,
    /// Whether it has `^`, `$` or `\b`.
    pub has_anchor: bool,
    pub has_group: bool,
}

/// Whether pandas finds the same matches in a text whatever else its column holds. For some escapes
/// and for `$`, it picks its engine by all the rows.
pub fn is_row_wise(pattern: &str) -> bool {
    match Pattern::read(pattern) {
        Some(own) => !(own.needs_ascii || own.needs_one_line) || own.has_same_matches(),
        None => !pattern.contains(['\\', '$']),
    }
}

type Rest<'a> = Peekable<Chars<'a>>;

impl Pattern {
    /// Nothing if an engine would refuse it, warn of it or read it otherwise.
    pub fn read(source: &str) -> Option<Pattern> {
        let (mut own, mut rest) = (Pattern::default(), source.chars().peekable());
        let (mut can_repeat, mut repeats) = (false, 1u32);
        while let Some(next) = rest.next() {
            let was_repeatable = std::mem::replace(&mut can_repeat, true);
            match next {
                '\\' if rest.next_if_eq(&'b').is_some() => {
                    (own.needs_ascii, own.has_anchor, can_repeat) = (true, true, false);
                    own.text += r"(?-u:\b)";
                }
                '\\' => _ = own.escape(&mut rest)?,
                '[' => own.class(&mut rest)?,
                '*' | '+' | '?' | '{' => {
                    can_repeat = was_repeatable.then_some(false)?;
                    own.text.push(next);
                    if next == '{' {
                        repeats = repeats.saturating_mul(own.counts(&mut rest)?.max(1));
                    }
                    own.text.extend(rest.next_if_eq(&'?'));
                }
                '(' => {
                    let is_plain = rest.next_if_eq(&'?').is_none();
                    (is_plain || rest.next() == Some(':')).then_some(())?;
                    (own.has_group, can_repeat) = (own.has_group || is_plain, false);
                    own.text += "(?:";
                }
                '^' | '$' | '|' => {
                    own.has_anchor |= next != '|';
                    (own.needs_one_line, can_repeat) = (own.needs_one_line || next == '$', false);
                    own.text.push(next);
                }
                '.' | ')' => own.text.push(next),
                _ => own.literal(next),
            }
        }
        let is_whole = regex::Regex::new(&own.text).is_ok();
        (is_whole && repeats <= MOST_REPEATS).then_some(own)
    }

    /// Whether the engines agree beyond the first match. Arrow begins anew after each, and so sees
    /// other anchors and empty matches.
    pub fn has_same_matches(&self) -> bool {
        !self.has_anchor && regex::Regex::new(&self.text).is_ok_and(|it| !it.is_match(""))
    }

    fn literal(&mut self, character: char) {
        self.text += &regex::escape(character.encode_utf8(&mut [0; 4]));
    }

    /// What follows a backslash. Tells whether that is one character.
    fn escape(&mut self, rest: &mut Rest<'_>) -> Option<bool> {
        let next = rest.next()?;
        let members = match next.to_ascii_lowercase() {
            'd' => "0-9",
            'w' => "0-9A-Za-z_",
            's' => r" \t\n\f\r",
            _ => {
                match next {
                    'n' | 'r' | 't' => self.text.extend(['\\', next]),
                    _ if next.is_ascii_punctuation() || next == ' ' => self.literal(next),
                    _ => return None,
                }
                return Some(true);
            }
        };
        self.needs_ascii = true;
        self.needs_no_controls |= next.eq_ignore_ascii_case(&'s');
        self.text += &format!("[{}{members}]", if next.is_ascii_uppercase() { "^" } else { "" });
        Some(false)
    }

    /// What follows `[`.
    fn class(&mut self, rest: &mut Rest<'_>) -> Option<()> {
        self.text.push('[');
        self.text.extend(rest.next_if_eq(&'^'));
        let (mut is_first, mut can_begin_range, mut is_in_range) = (true, false, false);
        loop {
            let (next, after) = (rest.next()?, rest.peek().copied());
            let is_character = match next {
                ']' if !is_first => {
                    return {
                        self.text.push(']');
                        Some(())
                    };
                }
                '[' | ']' => return None,
                '-' | '&' | '~' | '|' if after == Some(next) => return None,
                '-' if !is_first && after != Some(']') => {
                    (is_in_range, can_begin_range) = (can_begin_range.then_some(true)?, false);
                    self.text.push('-');
                    continue;
                }
                '\\' => self.escape(rest)?,
                _ => {
                    self.literal(next);
                    true
                }
            };
            (is_character || !is_in_range).then_some(())?;
            (is_first, can_begin_range, is_in_range) = (false, is_character && !is_in_range, false);
        }
    }

    /// What follows `{`. Gives the greatest count that is written.
    fn counts(&mut self, rest: &mut Rest<'_>) -> Option<u32> {
        let inside: String = std::iter::from_fn(|| rest.next_if(|&next| next != '}')).collect();
        self.text.extend(inside.chars().chain([rest.next()?]));
        let (least, most) = inside.split_once(',').unwrap_or((&inside, ""));
        let number =
            |digits: &str| digits.parse::<u32>().ok().filter(|it| it.to_string() == digits);
        Some(number(least)?.max(if most.is_empty() { 0 } else { number(most)? }))
    }
}
