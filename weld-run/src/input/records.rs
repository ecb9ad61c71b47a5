//! Finds where the records of a CSV file lie, so that its parts can be decoded in parallel and
//! straight to their rows. It also refuses the broken quoting that the decoder would let swallow
//! rows.

use std::borrow::Cow;
use std::ops::Range;

use anyhow::{Result, bail};
use memchr::{memchr, memchr_iter, memchr2, memchr3};
use rayon::prelude::*;

use super::regular;

/// Whole records.
#[derive(Debug, PartialEq)]
pub struct Chunk {
    pub bytes: Range<usize>,
    pub rows: usize,
    /// Whether it has only rows, no quote inside an unquoted field, and no line that ends in a lone return.
    pub is_plain: bool,
    /// Whether it is also [`regular`].
    pub is_regular: bool,
}

/// How a file's records are written.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub separator: u8,
    /// With one column, a blank line is how an empty cell is written.
    pub keeps_blanks: bool,
}

impl Dialect {
    /// A record of nothing but separators and empty cells is none.
    pub fn is_row(self, record: &[u8]) -> bool {
        let is_text = |byte: &u8| *byte != self.separator && !b" \t\"".contains(byte);
        let quoted = || record.split(|&byte| byte == b'"').skip(1).step_by(2);
        self.keeps_blanks
            || record.iter().any(is_text)
            || quoted().any(|inside| !inside.is_empty())
            || memchr::memmem::find(record, b"\"\"\"").is_some()
    }

    /// The rows from `start` on, up to any broken quoting.
    pub fn rows(self, data: &[u8], start: usize) -> impl Iterator<Item = Range<usize>> {
        let mut at = start;
        let all = std::iter::from_fn(move || {
            let (text, next) = (at < data.len()).then(|| record(data, at, self.separator))?.ok()?;
            at = next;
            Some(text)
        });
        all.filter(move |text| self.is_row(&data[text.clone()]))
    }

    pub fn records(self, text: &[u8]) -> impl Iterator<Item = csv::ByteRecord> {
        let mut reader = csv::ReaderBuilder::new();
        let reader = reader.has_headers(false).flexible(true).delimiter(self.separator);
        reader.from_reader(text).into_byte_records().map_while(Result::ok)
    }

    pub fn cells(self, record: &[u8]) -> csv::ByteRecord {
        self.records(record).next().unwrap_or_default()
    }
}

/// The text of a cell. If its file has a space after each separator, the readers miss its quotes.
#[inline]
pub fn unspaced(cell: &[u8], is_spaced: bool) -> Cow<'_, [u8]> {
    if !is_spaced {
        return cell.into();
    }
    match cell.trim_ascii_start() {
        [b'"', inner @ .., b'"'] if cell[0] == b' ' => simd_csv::unescape(inner, b'"'),
        rest => rest.into(),
    }
}

/// The position of a quote that breaks the rules.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BadQuote {
    Unclosed(usize),
    TextFollows(usize),
}

/// The line of `data` that holds the byte at `offset`, counted from 1.
pub fn line_at(data: &[u8], offset: usize) -> usize {
    let lone_returns =
        memchr_iter(b'\r', &data[..offset]).filter(|at| data.get(at + 1) != Some(&b'\n'));
    1 + memchr_iter(b'\n', &data[..offset]).count() + lone_returns.count()
}

impl BadQuote {
    /// This many lines precede `data`.
    pub fn explain<T>(self, data: &[u8], lines: usize) -> Result<T> {
        let (at, cause) = match self {
            BadQuote::Unclosed(at) => (at, "is never closed"),
            BadQuote::TextFollows(at) => {
                (at, "ends without a separator after it; a quote inside it must be doubled")
            }
        };
        bail!("line {}: the quoted field that starts here {cause}", lines + line_at(data, at))
    }
}

/// The record, perhaps blank, that starts at `start`, and where the next one starts.
pub fn record(data: &[u8], start: usize, separator: u8) -> Result<(Range<usize>, usize), BadQuote> {
    scan(data, start, separator, &mut true)
}

#[inline]
fn scan(
    data: &[u8],
    start: usize,
    separator: u8,
    is_plain: &mut bool,
) -> Result<(Range<usize>, usize), BadQuote> {
    let mut at = start;
    while let Some(found) = memchr3(b'"', b'\n', b'\r', &data[at..]) {
        at += found;
        if data[at] != b'"' {
            return Ok((start..at, after_line_end(data, at)));
        }
        // Anywhere but at the start of a field a quote is plain text, as in `5" disk`.
        let is_opening = at == start || data[at - 1] == separator;
        *is_plain &= is_opening;
        at = if is_opening { after_quoted(data, at, separator)? } else { at + 1 };
    }
    Ok((start..data.len(), data.len()))
}

pub fn line_after(data: &[u8], at: usize) -> usize {
    match data.get(at..).and_then(|rest| memchr2(b'\n', b'\r', rest)) {
        Some(found) => after_line_end(data, at + found),
        None => data.len(),
    }
}

/// The end of the last line that is not blank and is known to be whole, or else 0.
pub fn last_cut(data: &[u8]) -> usize {
    // A line feed may yet follow a return in the last byte.
    let known = &data[..data.len().saturating_sub(1)];
    let lines = &known[..memchr::memrchr2(b'\n', b'\r', known).unwrap_or(0)];
    lines.iter().rposition(|it| !b"\r\n".contains(it)).map_or(0, |last| line_after(data, last))
}

fn after_line_end(data: &[u8], at: usize) -> usize {
    at + if data[at..].starts_with(b"\r\n") { 2 } else { 1 }
}

#[inline]
fn after_quoted(data: &[u8], opening: usize, separator: u8) -> Result<usize, BadQuote> {
    let mut at = opening + 1;
    loop {
        at += memchr(b'"', &data[at..]).ok_or(BadQuote::Unclosed(opening))? + 1;
        match data.get(at) {
            Some(b'"') => at += 1,
            Some(b'\n' | b'\r') | None => return Ok(at),
            Some(&next) if next == separator => return Ok(at),
            Some(_) => return Err(BadQuote::TextFollows(opening)),
        }
    }
}

/// The records that start in `span`, given that one starts at its start.
fn chunk(data: &[u8], span: Range<usize>, dialect: Dialect) -> Result<Chunk, BadQuote> {
    if let Some(rows) = data.get(span.clone()).and_then(|it| regular::rows(it, dialect.separator)) {
        return Ok(Chunk { bytes: span, rows, is_plain: true, is_regular: true });
    }
    let (mut at, mut rows, mut is_plain) = (span.start, 0, true);
    while at < span.end {
        let (text, next) = scan(data, at, dialect.separator, &mut is_plain)?;
        let is_row = dialect.is_row(&data[text.clone()]);
        rows += usize::from(is_row);
        is_plain &= is_row && !text.is_empty() && data[next - 1] != b'\r';
        at = next;
    }
    Ok(Chunk { bytes: span.start..at, rows, is_plain, is_regular: false })
}

/// Whole lines of about `size` bytes.
pub fn spans(
    data: &[u8],
    start: usize,
    size: usize,
    scanned: impl Fn(Range<usize>) -> Result<()>,
) -> Result<Vec<Range<usize>>> {
    let mut spans = Vec::new();
    let mut at = start;
    while at < data.len() {
        let end = line_after(data, at + size);
        spans.push(at..end);
        // A glance at one byte maps the pages around it.
        scanned(at..end)?;
        at = end;
    }
    Ok(spans)
}

/// Cuts the records from `start` on into chunks of about `size` bytes. `lines` precede `data`.
/// `scanned` hears of each span that has been looked at, and may stop the work.
pub fn split(
    (lines, data): (usize, &[u8]),
    start: usize,
    size: usize,
    dialect: Dialect,
    scanned: impl Fn(Range<usize>) -> Result<()> + Sync,
) -> Result<Vec<Chunk>> {
    let spans = spans(data, start, size, &scanned)?;
    // Guess that no span starts inside a quoted field. Its predecessor's end tells if one did.
    let guess = |span: &Range<usize>| {
        let guess = chunk(data, span.clone(), dialect);
        scanned(span.clone()).map(|()| guess)
    };
    let guesses: Vec<_> = spans.par_iter().map(guess).collect::<Result<_>>()?;
    let mut chunks: Vec<Chunk> = Vec::new();
    for (span, guess) in spans.into_iter().zip(guesses) {
        let at = chunks.last().map_or(start, |previous| previous.bytes.end);
        let own = if at == span.start { guess } else { chunk(data, at..span.end, dialect) };
        chunks.push(own.or_else(|bad| bad.explain(data, lines))?);
    }
    Ok(chunks)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(data: &[u8]) -> Vec<csv::ByteRecord> {
        let reader = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(data);
        reader.into_byte_records().map(Result::unwrap).collect()
    }

    fn decode_quickly(data: &[u8]) -> Vec<csv::ByteRecord> {
        let mut reader = simd_csv::ZeroCopyReaderBuilder::new();
        let mut reader = reader.has_headers(false).flexible(true).from_reader(data);
        let next = || Some(reader.read_byte_record().unwrap()?.unescaped_iter().collect());
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn chunks_agree_with_the_decoder_on_every_short_text() {
        const ALPHABET: &[u8] = b"a,\"\n\r";
        const LENGTH: u32 = 5;
        for code in 0..ALPHABET.len().pow(LENGTH) {
            let letter = |place| ALPHABET[code / ALPHABET.len().pow(place) % ALPHABET.len()];
            let data: Vec<u8> = (0..LENGTH).map(letter).collect();
            let dialect = Dialect { separator: b',', keeps_blanks: false };
            let split =
                |size| split((0, &data), 0, size, dialect, |_| Ok(())).map_err(|it| it.to_string());
            let (whole, chunks) = (split(data.len()), split(code % 3));
            assert_eq!(chunks.as_ref().err(), whole.as_ref().err(), "{data:?}");
            let Ok(chunks) = chunks else { continue };
            let mut records = Vec::new();
            for chunk in chunks {
                let decoded = decode(&data[chunk.bytes.clone()]);
                if chunk.is_plain {
                    assert_eq!(decode_quickly(&data[chunk.bytes]), decoded, "{data:?}");
                    assert_eq!(decoded.len(), chunk.rows, "{data:?}");
                }
                records.extend(decoded);
            }
            assert_eq!(records, decode(&data), "{data:?}");
        }
    }
}
