//! Finds the header and the separator of a CSV file: the first row that names every wanted column.
//! If none does, since other files have some of them, it is the first that names the most. A lone
//! cell is a title if a row of several does as well.

use std::cmp::Reverse;
use std::ops::Range;

use anyhow::{Context, Result};

use super::is_near;
use super::records::{self, Dialect};

const SEPARATORS: &[u8] = b",;\t|";
/// No title is longer.
const MOST_LINES: usize = 100;
const MOST_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Header {
    pub names: Vec<String>,
    pub dialect: Dialect,
    /// Whether a space follows each separator.
    pub is_spaced: bool,
    /// Where the line after it starts.
    pub end: usize,
}

/// How well a row serves as the header. Earlier fields count more.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Rank {
    named: usize,
    is_no_title: bool,
    start: Reverse<usize>,
    fields: usize,
}

impl Header {
    fn new(line: &[u8], dialect: Dialect, end: usize) -> Header {
        let cells = dialect.cells(line);
        let is_spaced = cells.len() > 1 && cells.iter().skip(1).all(|it| it.starts_with(b" "));
        let name = |cell| String::from_utf8_lossy(&records::unspaced(cell, is_spaced)).into();
        let dialect = Dialect { keeps_blanks: cells.len() == 1, ..dialect };
        Header { names: cells.iter().map(name).collect(), dialect, is_spaced, end }
    }

    fn rank(&self, text: &[u8], start: usize, wanted: &[String]) -> Rank {
        let Header { names, dialect, end, .. } = self;
        let named = wanted.iter().filter(|it| names.iter().any(|own| is_near(own, it))).count();
        let is_first = || dialect.rows(text, 0).next().is_none_or(|it| it.end > start);
        // Below a lone cell, the rows of a single column may hold separators too.
        let heads_columns = || {
            let next = dialect.rows(text, *end).next().map(|it| dialect.cells(&text[it]).len());
            next == Some(names.len()) && names.iter().all(|it| it.trim().parse::<f64>().is_err())
        };
        let is_no_title =
            names.iter().skip(1).any(|it| !it.trim().is_empty()) && (is_first() || heads_columns());
        Rank { named, is_no_title, start: Reverse(start), fields: names.len() }
    }
}

/// `usual` is the separator if no other serves better.
pub fn find(data: &[u8], wanted: &[String], usual: u8) -> Result<Header> {
    let start = data.len() - super::without_bom(data).len();
    let text = &data[..data.len().min(MOST_BYTES)];
    let (mut best, mut first_error) = (None::<(Rank, Range<usize>, Header)>, None);
    for &separator in [&usual].into_iter().chain(SEPARATORS.iter().filter(|it| **it != usual)) {
        let (dialect, mut at) = (Dialect { separator, keeps_blanks: false }, start);
        for _ in 0..MOST_LINES {
            let (record, end) = match records::record(text, at, separator) {
                _ if at >= text.len() => break,
                Ok(found) => found,
                // A title need not keep the rules of quoting.
                Err(bad) => {
                    first_error.get_or_insert(bad);
                    at = records::line_after(text, at);
                    continue;
                }
            };
            let line = &text[record.clone()];
            let complete = best.as_ref().map(|it| it.0).filter(|it| it.named == wanted.len());
            if complete.is_some_and(|it| it.is_no_title && it.start.0 < at) {
                break;
            }
            if dialect.is_row(line) && (complete.is_none() || line.contains(&separator)) {
                let header = Header::new(line, dialect, end);
                let rank = header.rank(text, at, wanted);
                if best.as_ref().is_none_or(|(most, _, _)| rank > *most) {
                    best = Some((rank, record, header));
                }
            }
            at = end;
        }
    }
    let (_, record, header) = match (best, first_error) {
        (None, Some(bad)) => bad.explain(data, 0)?,
        (best, _) => best.context("the file is empty, without a header")?,
    };
    let text = str::from_utf8(&data[record]).ok().filter(|text| !text.contains('\0'));
    text.context("the header is not UTF-8 text; save the file as UTF-8")?;
    Ok(header)
}
