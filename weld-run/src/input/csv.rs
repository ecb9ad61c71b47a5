//! CSV files: UTF-8, commas, and a header in the first line. The cells are decoded as text, since
//! the parameter and not the file decides their type.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow_csv::reader::Decoder;
use arrow_schema::{ArrowError, DataType, Field, Schema};
use csv::ByteRecord;

use super::file::Contents;
use super::records::{self, line_at};
use super::scalars::Notation;
use super::table::{Deliver, Piece, Table};
use super::{is_near, number};

/// About a millisecond of work: far more than a task costs, and little enough to balance cores.
const CHUNK_BYTES: usize = 1 << 20;

/// The decoder holds every cell of a batch, which at this count stays in the cache.
const BATCH_CELLS: usize = 16 * 1024;

pub struct Csv {
    contents: Contents,
    names: Vec<String>,
    /// Where the line after the header starts.
    body: usize,
}

impl Csv {
    pub fn open(contents: Contents) -> Result<Csv> {
        let data = contents.as_ref();
        let start = data.len() - super::without_bom(data).len();
        let header =
            records_from(data, start).next().context("the file is empty, without a header")?;
        let header = header.or_else(|bad| match other_separator(&data[start..]) {
            Some(cause) => bail!(cause),
            None => bad.explain(data),
        })?;
        let text = str::from_utf8(&data[header.clone()]).ok().filter(|text| !text.contains('\0'));
        let text = text.context("the header is not UTF-8 text; save the file as UTF-8")?;
        let names = cells(text.as_bytes())
            .iter()
            .map(|name| String::from_utf8_lossy(name).into())
            .collect();
        let (_, body) = records::record(data, header.start).or_else(|bad| bad.explain(data))?;
        Ok(Csv { contents, names, body })
    }

    /// The records from `start` on, up to any broken quoting.
    fn rows(&self, start: usize) -> impl Iterator<Item = Range<usize>> {
        records_from(self.contents.as_ref(), start).map_while(Result::ok)
    }

    fn decode(&self, bytes: Range<usize>, columns: &[usize], deliver: Deliver<'_>) -> Result<()> {
        let fields = self.names.iter().map(|name| Field::new(name, DataType::Utf8, true));
        let mut decoder =
            arrow_csv::ReaderBuilder::new(Arc::new(Schema::new(fields.collect::<Vec<_>>())))
                .with_projection(columns.to_vec())
                .with_batch_size(BATCH_CELLS.div_ceil(self.names.len()))
                .build_decoder();
        let explain =
            |error: ArrowError| self.first_malformed(bytes.clone()).unwrap_or(error.into());
        let mut flush = |decoder: &mut Decoder| {
            decoder.flush().map_err(explain)?.map_or(Ok(()), |batch| deliver(batch.columns()))
        };
        // A line end first keeps the decoder from taking the start of a row for a byte-order mark,
        // and one last finishes a file that lacks it.
        for mut rest in [b"\n", &self.contents.as_ref()[bytes.clone()], b"\n"] {
            while !rest.is_empty() {
                rest = &rest[decoder.decode(rest).map_err(explain)?..];
                if decoder.capacity() == 0 {
                    flush(&mut decoder)?;
                }
            }
        }
        flush(&mut decoder)?;
        self.contents.release(bytes);
        Ok(())
    }

    /// What the decoder refused in `bytes`, with its line in the whole file.
    fn first_malformed(&self, bytes: Range<usize>) -> Option<anyhow::Error> {
        let data = self.contents.as_ref();
        self.rows(bytes.start).take_while(|row| row.start < bytes.end).find_map(|row| {
            let line = || line_at(data, row.start);
            let text = &data[row.clone()];
            let (found, expected) = (cells(text).len(), self.names.len());
            if str::from_utf8(text).is_err() {
                Some(anyhow!("line {} is not UTF-8 text; save the file as UTF-8", line()))
            } else if found != expected {
                let fields = super::counted(found, "field");
                Some(anyhow!("line {} has {fields}, but the header has {expected}", line()))
            } else {
                None
            }
        })
    }
}

impl Table for Csv {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn pieces(&self, columns: &[usize]) -> Result<Vec<Piece<'_>>> {
        let data = self.contents.as_ref();
        let chunks =
            records::split(data, self.body, CHUNK_BYTES, |span| self.contents.release(span));
        let chunks = chunks.or_else(|bad| bad.explain(data))?;
        if let [name] = &self.names[..]
            && let Some(blank) = chunks.iter().find_map(|chunk| chunk.blank)
        {
            // With one column, this is how an empty cell is written.
            let line = line_at(data, blank);
            ensure!(
                self.rows(blank).next().is_none(),
                "column `{name}`, line {line}: the cell is empty"
            );
        }
        let columns: Arc<[usize]> = columns.into();
        let piece = |chunk: records::Chunk| {
            let columns = columns.clone();
            Piece::new(0..columns.len(), chunk.rows, move |deliver| {
                self.decode(chunk.bytes, &columns, deliver)
            })
        };
        Ok(chunks.into_iter().map(piece).collect())
    }

    /// The first row decides, so that a stray date among numbers is an error and not a number.
    fn notation(&self, column: usize) -> Notation {
        let first = self.rows(self.body).next().map(|row| cells(&self.contents.as_ref()[row]));
        match first.and_then(|cells| number::days(cells.get(column)?.trim_ascii())) {
            Some(_) => Notation::Dates,
            None => Notation::Numbers,
        }
    }

    fn place(&self, row: usize) -> String {
        let start = self.rows(self.body).nth(row).map_or(self.body, |row| row.start);
        format!("row {} (line {})", row + 1, line_at(self.contents.as_ref(), start))
    }

    fn why_missing(&self, name: &str) -> Option<String> {
        const TITLE_LINES: usize = 50;
        let data = self.contents.as_ref();
        let names_it = |row: &Range<usize>| {
            cells(&data[row.clone()])
                .iter()
                .any(|cell| is_near(&String::from_utf8_lossy(cell), name))
        };
        let header = self.rows(self.body).take(TITLE_LINES).find(names_it);
        let title = header.map(|row| {
            let line = line_at(data, row.start);
            format!("line {line} looks like the header; remove the lines above it")
        });
        title.or_else(|| other_separator(self.names.concat().as_bytes()))
    }
}

/// The records from `start` on that are not blank.
fn records_from(
    data: &[u8],
    start: usize,
) -> impl Iterator<Item = Result<Range<usize>, records::BadQuote>> {
    let mut at = start;
    let all = std::iter::from_fn(move || {
        let found = (at < data.len()).then(|| records::record(data, at))?;
        at = found.as_ref().map_or(data.len(), |&(_, next)| next);
        Some(found.map(|(text, _)| text))
    });
    all.filter(|record| !record.as_ref().is_ok_and(Range::is_empty))
}

fn cells(record: &[u8]) -> ByteRecord {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_reader(record);
    reader.into_byte_records().find_map(Result::ok).unwrap_or_default()
}

fn other_separator(header: &[u8]) -> Option<String> {
    let separator =
        header.iter().take_while(|&&byte| byte != b'\n').find_map(|byte| match byte {
            b';' => Some("semicolons"),
            b'\t' => Some("tabs"),
            b'|' => Some("bars"),
            _ => None,
        })?;
    Some(format!("its fields seem to be separated by {separator}, and only commas are read"))
}
