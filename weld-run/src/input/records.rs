//! Finds where the records of a CSV file lie, so that its parts can be decoded in parallel and
//! straight to their rows. It also refuses the broken quoting that the decoder would let swallow
//! rows.

use std::ops::Range;

use anyhow::{Result, bail};
use memchr::{memchr, memchr_iter, memchr2, memchr3};
use rayon::prelude::*;

/// Whole records.
#[derive(Debug, PartialEq)]
pub struct Chunk {
    pub bytes: Range<usize>,
    pub rows: usize,
    /// Where its first blank line starts.
    pub blank: Option<usize>,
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
    pub fn explain<T>(self, data: &[u8]) -> Result<T> {
        let (at, cause) = match self {
            BadQuote::Unclosed(at) => (at, "is never closed"),
            BadQuote::TextFollows(at) => {
                (at, "ends without a comma after it; a quote inside it must be doubled")
            }
        };
        bail!("line {}: the quoted field that starts here {cause}", line_at(data, at))
    }
}

/// The record, perhaps blank, that starts at `start`, and where the next one starts.
#[inline]
pub fn record(data: &[u8], start: usize) -> Result<(Range<usize>, usize), BadQuote> {
    let mut at = start;
    while let Some(found) = memchr3(b'"', b'\n', b'\r', &data[at..]) {
        at += found;
        if data[at] != b'"' {
            return Ok((start..at, after_line_end(data, at)));
        }
        // Anywhere but at the start of a field a quote is plain text, as in `5" disk`.
        at = if at == start || data[at - 1] == b',' { after_quoted(data, at)? } else { at + 1 };
    }
    Ok((start..data.len(), data.len()))
}

fn after_line_end(data: &[u8], at: usize) -> usize {
    at + if data[at..].starts_with(b"\r\n") { 2 } else { 1 }
}

#[inline]
fn after_quoted(data: &[u8], opening: usize) -> Result<usize, BadQuote> {
    let mut at = opening + 1;
    loop {
        at += memchr(b'"', &data[at..]).ok_or(BadQuote::Unclosed(opening))? + 1;
        match data.get(at) {
            Some(b'"') => at += 1,
            Some(b',' | b'\n' | b'\r') | None => return Ok(at),
            Some(_) => return Err(BadQuote::TextFollows(opening)),
        }
    }
}

/// The records that start in `span`, given that one starts at its start.
fn chunk(data: &[u8], span: Range<usize>) -> Result<Chunk, BadQuote> {
    let (mut at, mut rows, mut blank) = (span.start, 0, None);
    while at < span.end {
        let (text, next) = record(data, at)?;
        if text.is_empty() {
            blank.get_or_insert(at);
        } else {
            rows += 1;
        }
        at = next;
    }
    Ok(Chunk { bytes: span.start..at, rows, blank })
}

/// Cuts the records from `start` on into chunks of about `size` bytes. `scanned` hears of each
/// span that has been looked at.
pub fn split(
    data: &[u8],
    start: usize,
    size: usize,
    scanned: impl Fn(Range<usize>) + Sync,
) -> Result<Vec<Chunk>, BadQuote> {
    let line_after = |at: usize| match data.get(at..).and_then(|rest| memchr2(b'\n', b'\r', rest)) {
        Some(found) => after_line_end(data, at + found),
        None => data.len(),
    };
    let mut spans = Vec::new();
    let mut at = start;
    while at < data.len() {
        let end = line_after(at + size);
        spans.push(at..end);
        at = end;
    }

    // Guess that no span starts inside a quoted field. Its predecessor's end tells if one did.
    let guess = |span: &Range<usize>| {
        let guess = chunk(data, span.clone());
        scanned(span.clone());
        guess
    };
    let guesses: Vec<_> = spans.par_iter().map(guess).collect();
    let mut chunks: Vec<Chunk> = Vec::new();
    for (span, guess) in spans.into_iter().zip(guesses) {
        let at = chunks.last().map_or(start, |previous| previous.bytes.end);
        chunks.push(if at == span.start { guess? } else { chunk(data, at..span.end)? });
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

    #[test]
    fn chunks_agree_with_the_decoder_on_every_short_text() {
        const ALPHABET: &[u8] = b"a,\"\n\r";
        const LENGTH: u32 = 5;
        for code in 0..ALPHABET.len().pow(LENGTH) {
            let letter = |place| ALPHABET[code / ALPHABET.len().pow(place) % ALPHABET.len()];
            let data: Vec<u8> = (0..LENGTH).map(letter).collect();
            let whole = split(&data, 0, data.len(), drop);
            let chunks = split(&data, 0, code % 3, drop);
            assert_eq!(chunks.as_ref().err(), whole.as_ref().err(), "{data:?}");
            let Ok(chunks) = chunks else { continue };
            let mut records = Vec::new();
            for chunk in chunks {
                let decoded = decode(&data[chunk.bytes]);
                assert_eq!(decoded.len(), chunk.rows, "{data:?}");
                records.extend(decoded);
            }
            assert_eq!(records, decode(&data), "{data:?}");
        }
    }
}
