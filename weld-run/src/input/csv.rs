//! CSV files in UTF-8. The cells are decoded as text, since the parameter and not the file decides
//! their type.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};

use super::cells::Cells;
use super::compressed::{Before, Text};
use super::file::Contents;
use super::header::{self, Header};
use super::records::{self, BadQuote, Chunk, line_at, unspaced};
use super::scalars::Notation;
use super::survey::Survey;
use super::table::{Deliver, Group, Piece, Table};
use super::{missing, regular};
use crate::words::counted;

/// About a millisecond of work: far more than a task costs, and little enough to balance cores.
const LEAST_CHUNK_BYTES: usize = 1 << 20;
/// A streamed dictionary merges more of its keys within a longer chunk.
pub const MOST_CHUNK_BYTES: usize = 4 << 20;

/// The size of the chunks of a text of `len` bytes.
pub fn chunk_bytes(len: usize) -> usize {
    (len / 64).clamp(LEAST_CHUNK_BYTES, MOST_CHUNK_BYTES)
}

pub struct Csv {
    contents: Contents,
    header: Header,
    /// Where the line ends at the end of the file begin.
    end: usize,
    before: Before,
}

impl Csv {
    /// `usual` is the separator of a file that has only one column.
    pub fn open(contents: Contents, wanted: &[String], usual: u8) -> Result<Csv> {
        let header = header::find(contents.as_ref(), wanted, usual)?;
        let end = without_line_ends(contents.as_ref()).max(header.end);
        Ok(Csv { end, header, contents, before: Before::default() })
    }

    fn chunks(&self) -> Result<Vec<Chunk>> {
        let (text, Header { dialect, end, .. }) = ((self.before.lines, self.data()), &self.header);
        records::split(text, *end, chunk_bytes(self.end), *dialect, |it| self.contents.scanned(it))
    }

    fn line_at(&self, offset: usize) -> usize {
        self.before.lines + line_at(self.data(), offset)
    }

    fn data(&self) -> &[u8] {
        &self.contents.as_ref()[..self.end]
    }

    fn rows(&self, start: usize) -> impl Iterator<Item = Range<usize>> {
        self.header.dialect.rows(self.data(), start)
    }

    fn decode(&self, chunk: Chunk, columns: &[usize], deliver: Deliver<'_>) -> Result<()> {
        let (bytes, separator) = (chunk.bytes, self.header.dialect.separator);
        let malformed = || self.first_malformed(bytes.clone()).unwrap_or(anyhow!("it is not CSV"));
        let text =
            simdutf8::basic::from_utf8(&self.data()[bytes.clone()]).map_err(|_| malformed())?;
        if chunk.is_regular && !self.header.is_spaced {
            let width = self.header.names.len();
            ensure!(
                regular::read(text.as_bytes(), separator, width, columns, deliver)?,
                malformed()
            );
            self.contents.release(bytes);
            return Ok(());
        }
        let mut cells = vec![Cells::new(); columns.len()];
        let mut end_row = |cells: &mut [Cells], fields: usize| {
            ensure!(fields == self.header.names.len(), malformed());
            Cells::end_row(cells, deliver)
        };
        let append = |to: &mut Cells, cell: &[u8]| to.push(&unspaced(cell, self.header.is_spaced));
        // A line end first keeps a reader from taking the start of a row for a byte-order mark.
        let line_end = &b"\n"[..];
        if chunk.is_plain {
            let mut reader = simd_csv::ZeroCopyReaderBuilder::new();
            let reader = reader.has_headers(false).flexible(true).delimiter(separator);
            let mut reader = reader.from_reader(line_end.chain(text.as_bytes()));
            while let Some(record) = reader.read_byte_record()? {
                for (cells, &column) in cells.iter_mut().zip(columns) {
                    append(cells, &record.unescape(column).unwrap_or_default());
                }
                end_row(&mut cells, record.len())?;
            }
        } else {
            let rows = self.rows(bytes.start).take_while(|row| row.start < bytes.end);
            let lines = rows.flat_map(|row| {
                [line_end, if row.is_empty() { b"\"\"" } else { &self.data()[row] }]
            });
            let (lines, mut record) = (Vec::from_iter(lines).concat(), csv::ByteRecord::new());
            let mut reader = csv::ReaderBuilder::new();
            let mut reader = reader
                .has_headers(false)
                .flexible(true)
                .delimiter(separator)
                .from_reader(&lines[..]);
            while reader.read_byte_record(&mut record)? {
                for (cells, &column) in cells.iter_mut().zip(columns) {
                    append(cells, record.get(column).unwrap_or_default());
                }
                end_row(&mut cells, record.len())?;
            }
        }
        self.contents.release(bytes);
        Cells::flush(&mut cells, deliver)
    }

    /// What is wrong in `bytes`, with its line in the whole file.
    fn first_malformed(&self, bytes: Range<usize>) -> Option<anyhow::Error> {
        let (data, Header { names, dialect, .. }) = (self.data(), &self.header);
        self.rows(bytes.start).take_while(|row| row.start < bytes.end).find_map(|row| {
            let line = || self.line_at(row.start);
            let text = &data[row.clone()];
            let (found, expected) = (dialect.cells(text).len().max(1), names.len());
            if str::from_utf8(text).is_err() {
                Some(anyhow!("line {} is not UTF-8 text; save the file as UTF-8", line()))
            } else if found != expected {
                let fields = counted(found, "field");
                Some(anyhow!("line {} has {fields}, but the header has {expected}", line()))
            } else {
                None
            }
        })
    }
}

impl Table for Csv {
    fn names(&self) -> Vec<String> {
        self.header.names.clone()
    }

    fn groups(&self, columns: &[usize]) -> Result<Vec<Group<'_>>> {
        let columns: Arc<[usize]> = columns.into();
        let group = |chunk: Chunk| {
            let columns = columns.clone();
            vec![Piece::new(0..columns.len(), chunk.rows, move |deliver| {
                self.decode(chunk, &columns, deliver)
            })]
        };
        Ok(self.chunks()?.into_iter().map(group).collect())
    }

    fn notations(&self, columns: &[usize]) -> Result<Vec<Notation>> {
        let mut survey = Survey::of(columns);
        self.survey(&mut survey).map(|()| survey.notations())
    }

    fn encoded_bytes(&self) -> usize {
        self.end
    }

    fn place(&self, row: usize) -> String {
        let found = self.rows(self.header.end).nth(row - self.before.rows);
        let start = found.map_or(self.header.end, |row| row.start);
        format!("row {} (line {})", row + 1, self.line_at(start))
    }
}

impl Text for Csv {
    fn survey(&self, survey: &mut Survey) -> Result<()> {
        let Header { dialect, end, is_spaced, .. } = self.header;
        let mut scanned = end;
        for row in dialect.records(&self.data()[end..]) {
            for column in survey.unsettled() {
                let cell = unspaced(row.get(column.at).unwrap_or_default(), is_spaced);
                if !missing::is_mark(cell.trim_ascii()) {
                    column.add(cell.trim_ascii(), dialect.separator);
                }
            }
            if survey.is_settled() {
                break;
            }
            let at = end + row.position().map_or(0, |it| it.byte() as usize);
            if at > scanned + MOST_CHUNK_BYTES {
                self.contents.scanned(std::mem::replace(&mut scanned, at)..at)?;
            }
        }
        Ok(())
    }

    fn rows_start(&self) -> usize {
        self.header.end
    }

    fn last_cut(&self, data: &[u8]) -> usize {
        let lines = &data[..records::last_cut(data)];
        if memchr::memchr(b'"', lines).is_none() {
            return lines.len();
        }
        let (mut at, mut cut) = (0, 0);
        while at < lines.len() {
            match records::record(lines, at, self.header.dialect.separator) {
                Ok((text, next)) => (at, cut) = (next, if text.is_empty() { cut } else { next }),
                Err(BadQuote::Unclosed(_)) => break,
                // The part will report it.
                Err(BadQuote::TextFollows(_)) => return lines.len(),
            }
        }
        cut
    }

    fn part(&self, contents: Contents, before: Before, is_last: bool) -> Arc<dyn Text> {
        let data = contents.as_ref();
        let end = if is_last { without_line_ends(data) } else { data.len() };
        Arc::new(Csv { header: Header { end: 0, ..self.header.clone() }, contents, end, before })
    }

    fn piece(self: Arc<Self>, columns: Vec<usize>) -> Result<Piece<'static>> {
        let chunks = self.chunks()?;
        Ok(Piece::new(0..columns.len(), chunks.iter().map(|it| it.rows).sum(), move |deliver| {
            chunks.into_iter().try_for_each(|chunk| self.decode(chunk, &columns, deliver))
        }))
    }
}

fn without_line_ends(data: &[u8]) -> usize {
    data.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1)
}
