//! A large compressed table of text. When it is streamed, one thread decompresses a segment while
//! others decode the earlier ones, and no temporary file is needed.

use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};

use super::csv::MOST_CHUNK_BYTES;
use super::file::Contents;
use super::format::Format;
use super::records::{self, line_at};
use super::scalars::Notation;
use super::survey::Survey;
use super::table::{Group, Groups, Piece, Table};

/// A smaller file is decompressed before it is read.
const LEAST_BYTES: usize = 8 << 20;
/// Text is taken to be this many times the size of its file.
const USUAL_RATIO: usize = 4;
/// Twice as many as tell the keys of JSON Lines, since some may be blank.
const HEAD_LINES: usize = 20_000;
const HEAD_STEP: usize = 256 << 10;
/// If no row ends within so many bytes, the rest goes to a temporary file.
const MOST_IN_MEMORY: usize = 64 << 20;
const DAMAGED: &str = "it cannot be decompressed";

/// What precedes a part of a file.
#[derive(Clone, Copy, Default)]
pub struct Before {
    pub rows: usize,
    pub lines: usize,
}

/// A table that can be cut between any two rows.
pub trait Text: Table {
    /// Goes on with its rows, until the survey is settled.
    fn survey(&self, survey: &mut Survey) -> Result<()>;

    /// Where its first row starts.
    fn rows_start(&self) -> usize;

    /// A place near the end of `data`, which starts with a row, where a row ends. Otherwise 0.
    fn last_cut(&self, data: &[u8]) -> usize;

    /// A table with the same columns, and these rows.
    fn part(&self, rows: Contents, before: Before, is_last: bool) -> Arc<dyn Text>;

    /// All its rows.
    fn piece(self: Arc<Self>, columns: Vec<usize>) -> Result<Piece<'static>>;
}

pub struct Compressed {
    stored: Contents,
    /// Its first lines, which tell its columns.
    head: Arc<dyn Text>,
    before: Before,
    whole: OnceLock<Arc<dyn Text>>,
}

impl Compressed {
    /// If anything is unusual, it leaves the file and its faults to those who read it whole.
    pub fn open(stored: &Contents, path: &Path, wanted: &[String]) -> Option<Compressed> {
        let decoder = (stored.as_ref().len() >= LEAST_BYTES).then(|| stored.decoder())?;
        let (mut decoder, mut text, mut lines) = (decoder.ok()??, Vec::new(), 0);
        while lines < HEAD_LINES {
            let start = text.len();
            let has_more = fill(&mut decoder, &mut text, start + HEAD_STEP).ok()?;
            (has_more && start < MOST_IN_MEMORY).then_some(())?;
            lines += memchr::memchr_iter(b'\n', &text[start..]).count();
        }
        text.truncate(records::last_cut(&text));
        let text = Contents::from(text);
        let head = Format::of(path, text.as_ref()).ok().filter(|&it| it != Format::Json)?;
        let head: Arc<dyn Text> = head.text(text.clone(), wanted)?.ok()?.into();
        let before = Before { rows: 0, lines: line_at(text.as_ref(), head.rows_start()) - 1 };
        Some(Compressed { stored: stored.clone(), head, before, whole: OnceLock::new() })
    }

    fn rows(&self) -> io::Result<Box<dyn Read + Send>> {
        let mut decoder = self.stored.decoder()?.expect("it has had one");
        io::copy(&mut decoder.by_ref().take(self.head.rows_start() as u64), &mut io::sink())?;
        Ok(decoder)
    }

    /// No lock is held meanwhile, since this thread may take up other work on the same file.
    fn whole(&self) -> Result<&Arc<dyn Text>> {
        if let Some(whole) = self.whole.get() {
            return Ok(whole);
        }
        let rows = self.rows().and_then(Contents::read).context(DAMAGED)?;
        self.stored.release(0..usize::MAX);
        Ok(self.whole.get_or_init(|| self.head.part(rows, self.before, true)))
    }

    fn segments(&self, columns: &[usize]) -> Result<Segments<'_>> {
        let (decoder, columns) = (Some(self.rows()?), columns.to_vec());
        Ok(Segments { file: self, decoder, columns, unused: Vec::new(), before: self.before })
    }
}

/// Reads until `text` has `len` bytes, and tells whether it has.
fn fill(reader: &mut dyn Read, text: &mut Vec<u8>, len: usize) -> io::Result<bool> {
    let wanted = len - text.len();
    text.reserve(wanted);
    Ok(reader.take(wanted as u64).read_to_end(text)? == wanted)
}

struct Segments<'a> {
    file: &'a Compressed,
    /// It is gone after the last segment, and after an error.
    decoder: Option<Box<dyn Read + Send>>,
    columns: Vec<usize>,
    /// The bytes after the last cut.
    unused: Vec<u8>,
    before: Before,
}

impl Segments<'_> {
    fn next_rows(&mut self, mut decoder: Box<dyn Read + Send>) -> io::Result<Contents> {
        let mut text = std::mem::take(&mut self.unused);
        while text.len() < MOST_IN_MEMORY {
            let len = MOST_CHUNK_BYTES.max(2 * text.len());
            if !fill(&mut decoder, &mut text, len)? {
                return Ok(text.into());
            }
            if let cut @ 1.. = self.file.head.last_cut(&text) {
                (self.unused, self.decoder) = (text.split_off(cut), Some(decoder));
                return Ok(text.into());
            }
        }
        Contents::read(io::Cursor::new(text).chain(decoder))
    }

    fn next(&mut self) -> Result<Option<(Arc<dyn Text>, Piece<'static>)>> {
        let Some(decoder) = self.decoder.take() else { return Ok(None) };
        let rows = self.next_rows(decoder).context(DAMAGED)?;
        self.file.stored.release(0..usize::MAX);
        let table = self.file.head.part(rows.clone(), self.before, self.decoder.is_none());
        let piece =
            table.clone().piece(self.columns.clone()).inspect_err(|_| self.decoder = None)?;
        self.before.rows += piece.rows;
        self.before.lines += line_at(rows.as_ref(), rows.as_ref().len()) - 1;
        Ok(Some((table, piece)))
    }
}

impl Table for Compressed {
    fn names(&self) -> Vec<String> {
        self.head.names()
    }

    fn groups(&self, columns: &[usize]) -> Result<Vec<Group<'_>>> {
        self.whole()?.groups(columns)
    }

    fn groups_in_turn(&self, columns: &[usize]) -> Result<Groups<'_>> {
        let mut segments = self.segments(columns)?;
        let segments = std::iter::from_fn(move || segments.next().transpose());
        Ok(Box::new(segments.map(|segment| Ok(vec![segment?.1]))))
    }

    fn notations(&self, columns: &[usize]) -> Result<Vec<Notation>> {
        let mut survey = Survey::of(columns);
        self.head.survey(&mut survey)?;
        if !survey.is_settled() {
            // The segments begin with the rows of the head.
            survey = Survey::of(columns);
            let mut segments = self.segments(&[])?;
            while !survey.is_settled()
                && let Some((table, _)) = segments.next()?
            {
                table.survey(&mut survey)?;
            }
        }
        Ok(survey.notations())
    }

    fn encoded_bytes(&self) -> usize {
        USUAL_RATIO * self.stored.as_ref().len()
    }

    fn place(&self, row: usize) -> String {
        let read_again = || {
            let mut segments = self.segments(&[]).ok()?;
            loop {
                let (table, _) = segments.next().ok()??;
                if row < segments.before.rows {
                    return Some(table);
                }
            }
        };
        let table = self.whole.get().cloned().or_else(read_again);
        table.map_or_else(|| format!("row {}", row + 1), |it| it.place(row))
    }
}
