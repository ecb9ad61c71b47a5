//! CSV files in UTF-8. The cells are decoded as text, since the parameter and not the file decides
//! their type.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use arrow_csv::reader::Decoder;
use arrow_schema::{ArrowError, DataType, Field, Schema};

use super::file::Contents;
use super::header::{self, Header};
use super::records::{self, Chunk, line_at};
use super::scalars::Notation;
use super::table::{Deliver, Group, Piece, Table};
use super::{missing, number};

/// About a millisecond of work: far more than a task costs, and little enough to balance cores.
pub const CHUNK_BYTES: usize = 1 << 20;

/// The decoder holds every cell of a batch, which at this count stays in the cache.
const BATCH_CELLS: usize = 16 * 1024;

pub struct Csv {
    contents: Contents,
    header: Header,
    /// Where the line ends at the end of the file begin.
    end: usize,
}

impl Csv {
    pub fn open(contents: Contents, wanted: &[String]) -> Result<Csv> {
        let (data, header) = (contents.as_ref(), header::find(contents.as_ref(), wanted)?);
        let end = data.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1);
        Ok(Csv { end: end.max(header.end), header, contents })
    }

    fn data(&self) -> &[u8] {
        &self.contents.as_ref()[..self.end]
    }

    fn rows(&self, start: usize) -> impl Iterator<Item = Range<usize>> {
        self.header.dialect.rows(self.data(), start)
    }

    fn decode(&self, chunk: Chunk, columns: &[usize], deliver: Deliver<'_>) -> Result<()> {
        let (Chunk { bytes, has_blank, .. }, names) = (chunk, &self.header.names);
        let fields = names.iter().map(|name| Field::new(name, DataType::Utf8, true));
        let mut decoder =
            arrow_csv::ReaderBuilder::new(Arc::new(Schema::new(fields.collect::<Vec<_>>())))
                .with_delimiter(self.header.dialect.separator)
                .with_projection(columns.to_vec())
                .with_batch_size(BATCH_CELLS.div_ceil(names.len()))
                .build_decoder();
        let explain =
            |error: ArrowError| self.first_malformed(bytes.clone()).unwrap_or(error.into());
        let mut flush = |decoder: &mut Decoder| {
            decoder.flush().map_err(explain)?.map_or(Ok(()), |batch| deliver(batch.columns()))
        };
        // A line end first keeps the decoder from taking the start of a row for a byte-order mark,
        // and one last finishes a file that lacks it.
        let mut texts = vec![&b"\n"[..]];
        if has_blank {
            for row in self.rows(bytes.start).take_while(|row| row.start < bytes.end) {
                texts.extend([if row.is_empty() { b"\"\"" } else { &self.data()[row] }, b"\n"]);
            }
        } else {
            texts.extend([&self.data()[bytes.clone()], b"\n"]);
        }
        for mut rest in texts {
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
        let (data, Header { names, dialect, .. }) = (self.data(), &self.header);
        self.rows(bytes.start).take_while(|row| row.start < bytes.end).find_map(|row| {
            let line = || line_at(data, row.start);
            let text = &data[row.clone()];
            let (found, expected) = (dialect.cells(text).len().max(1), names.len());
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
        self.header.names.clone()
    }

    fn groups(&self, columns: &[usize]) -> Result<Vec<Group<'_>>> {
        let (data, Header { dialect, end, .. }) = (self.data(), &self.header);
        let chunks =
            records::split(data, *end, CHUNK_BYTES, *dialect, |it| self.contents.release(it));
        let columns: Arc<[usize]> = columns.into();
        let group = |chunk: Chunk| {
            let columns = columns.clone();
            vec![Piece::new(0..columns.len(), chunk.rows, move |deliver| {
                self.decode(chunk, &columns, deliver)
            })]
        };
        Ok(chunks.or_else(|bad| bad.explain(data))?.into_iter().map(group).collect())
    }

    /// The first value decides, so that a stray date among numbers is an error and not a number.
    fn notation(&self, column: usize) -> Notation {
        let dialect = self.header.dialect;
        let cell = |row: Range<usize>| Some(dialect.cells(&self.data()[row]).get(column)?.to_vec());
        let mut cells = self.rows(self.header.end).take(1000).filter_map(cell);
        match cells.find(|it| !missing::is_mark(it)).and_then(|it| number::days(it.trim_ascii())) {
            Some(_) => Notation::Dates,
            None if dialect.separator == b';' => Notation::Continental,
            None => Notation::Numbers,
        }
    }

    fn encoded_bytes(&self) -> usize {
        self.end
    }

    fn place(&self, row: usize) -> String {
        let start = self.rows(self.header.end).nth(row).map_or(self.header.end, |row| row.start);
        format!("row {} (line {})", row + 1, line_at(self.data(), start))
    }
}
