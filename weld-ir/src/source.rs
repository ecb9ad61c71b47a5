//! A program's text, and places in it.

use std::fmt;
use std::sync::Arc;

/// How many characters of a long line a report shows on each side of the place.
const WINDOW: usize = 60;

/// Character counts are kept for blocks of this many bytes, so a column costs one block at most.
const BLOCK: usize = 1024;

/// A range of bytes in the program's text.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Span {
    pub start: u32,
    pub end: u32,
    /// The range of [`Span::call`], which is empty if there is none.
    call: (u32, u32),
}

impl Span {
    pub fn new(start: u32, end: u32) -> Span {
        Span { start, end, call: (0, 0) }
    }

    /// For text in a macro's definition, the call in the program's expression that led there.
    pub fn call(self) -> Option<Span> {
        let (start, end) = self.call;
        (start < end).then(|| Span::new(start, end))
    }

    /// The call, or else the span itself: its place in the program's expression.
    pub fn outermost(self) -> Span {
        self.call().unwrap_or(self)
    }

    /// This text of a macro, as it is read for `call`.
    pub(crate) fn called_at(self, call: Span) -> Span {
        let Span { start, end, .. } = call.outermost();
        Span { call: (start, end), ..self }
    }

    /// The same place, once the text has moved by some bytes. No place stays no place.
    pub fn moved(self, bytes: i64) -> Span {
        let moved = |range @ (start, end): (u32, u32)| {
            let [start, end] = [start, end].map(|at| (i64::from(at) + bytes) as u32);
            if range == (0, 0) { range } else { (start, end) }
        };
        let (start, end) = moved((self.start, self.end));
        Span { start, end, call: moved(self.call) }
    }

    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }
}

/// A place as a person counts it: lines and characters, from 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: Arc<str>,
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// A named text that turns spans into locations and reports.
#[derive(Clone, Debug)]
pub struct Source {
    name: Arc<str>,
    text: String,
    line_starts: Vec<usize>,
    characters_before_block: Vec<usize>,
}

impl Source {
    pub fn new(name: &str, text: &str) -> Source {
        let first = text.len() - without_byte_order_mark(text).len();
        let later = text.match_indices('\n').map(|(at, _)| at + 1);
        let mut characters_before_block = vec![0];
        let mut total = 0;
        for block in text.as_bytes().chunks(BLOCK) {
            total += characters(block);
            characters_before_block.push(total);
        }
        Source {
            name: name.into(),
            text: text.to_owned(),
            line_starts: std::iter::once(first).chain(later).collect(),
            characters_before_block,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Where `span` starts.
    pub fn locate(&self, span: Span) -> Location {
        let at = self.clamp(span.start);
        let line = self.line_starts.partition_point(|&start| start <= at);
        let column =
            self.characters_before(at) - self.characters_before(self.line_starts[line - 1]) + 1;
        Location { file: self.name.clone(), line, column }
    }

    /// A report of several lines, without a final newline: the message, the location, and the
    /// source line with carets under `span`. A place in a macro is followed by that of the call.
    pub fn render(&self, span: Span, message: impl fmt::Display) -> String {
        let report = format!("error: {message}\n{}", self.snippet(span));
        match span.call() {
            Some(call) => format!("{report}\nnote: reached from this call\n{}", self.snippet(call)),
            None => report,
        }
    }

    fn snippet(&self, span: Span) -> String {
        let location = self.locate(span);
        let at = self.clamp(span.start);
        let line_end = self.line_starts.get(location.line).copied().unwrap_or(self.text.len());
        let before = &self.text[self.line_starts[location.line - 1]..at];
        let after = self.text[at..line_end].trim_end_matches(['\r', '\n']);

        let before = match before.char_indices().nth_back(WINDOW) {
            Some((cut, _)) => format!("...{}", printable(&before[cut..])),
            None => printable(before),
        };
        let (after, more) = match after.char_indices().nth(WINDOW) {
            Some((cut, _)) => (&after[..cut], "..."),
            None => (after, ""),
        };
        let marked = &after[..self.clamp(span.end).saturating_sub(at).min(after.len())];

        let line = location.line;
        let gutter = " ".repeat(line.to_string().len());
        let indent = " ".repeat(before.chars().count());
        let carets = "^".repeat(printable(marked).chars().count().max(1));
        let after = printable(after);
        format!(
            "{gutter}--> {location}\n\
             {gutter} |\n\
             {line} | {before}{after}{more}\n\
             {gutter} | {indent}{carets}"
        )
    }

    fn clamp(&self, offset: u32) -> usize {
        self.text.floor_char_boundary(offset as usize).max(self.line_starts[0])
    }

    fn characters_before(&self, at: usize) -> usize {
        let block = at / BLOCK;
        self.characters_before_block[block] + characters(&self.text.as_bytes()[block * BLOCK..at])
    }
}

pub(crate) fn without_byte_order_mark(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// How many characters start in these bytes of UTF-8.
fn characters(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte & 0xc0 != 0x80).count()
}

/// `text` without the characters that would move a terminal's cursor away from the carets.
fn printable(text: &str) -> String {
    text.replace('\t', "    ").replace(char::is_control, "\u{fffd}")
}
