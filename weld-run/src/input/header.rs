//! Finds the header and the separator of a CSV file: the first row that names every wanted column.
//! If none does, since other files have some of them, it is the first that names the most.

use std::cmp::Reverse;

use anyhow::{Context, Result};

use super::is_near;
use super::records::{self, Dialect};

const SEPARATORS: &[u8] = b",;\t|";
/// No title is longer.
const MOST_LINES: usize = 100;
const MOST_BYTES: usize = 16 << 20;

pub struct Header {
    pub names: Vec<String>,
    pub dialect: Dialect,
    /// Where the line after it starts.
    pub end: usize,
}

pub fn find(data: &[u8], wanted: &[String]) -> Result<Header> {
    let start = data.len() - super::without_bom(data).len();
    let text = &data[..data.len().min(MOST_BYTES)];
    let (mut best, mut first_error) = (None, None);
    for &separator in SEPARATORS {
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
            if dialect.is_row(&text[record.clone()]) {
                let cells = dialect.cells(&text[record.clone()]);
                let names: Vec<String> =
                    cells.iter().map(|it| String::from_utf8_lossy(it).into()).collect();
                let named =
                    wanted.iter().filter(|it| names.iter().any(|own| is_near(own, it))).count();
                let rank = (named, Reverse(at), names.len());
                let dialect = Dialect { keeps_blanks: names.len() == 1, ..dialect };
                if best.as_ref().is_none_or(|(most, _, _)| rank > *most) {
                    best = Some((rank, record, Header { names, dialect, end }));
                }
            }
            at = end;
            if best.as_ref().is_some_and(|it| it.0.0 == wanted.len() && it.1.start < at) {
                break;
            }
        }
    }
    let (_, record, header) = match (best, first_error) {
        (None, Some(bad)) => bad.explain(data)?,
        (best, _) => best.context("the file is empty, without a header")?,
    };
    let text = str::from_utf8(&data[record]).ok().filter(|text| !text.contains('\0'));
    text.context("the header is not UTF-8 text; save the file as UTF-8")?;
    Ok(header)
}
