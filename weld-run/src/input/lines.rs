//! JSON Lines: an object on each line. A key that a line lacks is null.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use rayon::prelude::*;
use serde_json::value::RawValue;

use super::cells::Cells;
use super::compressed::{Before, Text};
use super::csv::chunk_bytes;
use super::file::Contents;
use super::json::{self, Key};
use super::marks;
use super::pattern::Pattern;
use super::records::{self, line_at};
use super::scalars::Notation;
use super::survey::Survey;
use super::table::{Deliver, Group, Piece, Table};

/// The keys are those of this many lines.
const SURVEYED: usize = 10_000;

pub struct Lines {
    contents: Contents,
    names: Vec<String>,
    /// The size of its byte-order mark.
    start: usize,
    before: Before,
}

impl Lines {
    pub fn open(contents: Contents, wanted: &[String]) -> Result<Lines> {
        let start = contents.as_ref().len() - super::without_bom(contents.as_ref()).len();
        let mut lines = Lines { contents, names: Vec::new(), start, before: Before::default() };
        let mut names = Vec::new();
        let mut seen = std::collections::HashSet::new();
        for line in lines.rows(lines.all()).take(SURVEYED) {
            let keys = lines.members(line)?.into_iter().map(|(Key(key), _)| key.into_owned());
            names.extend(keys.filter(|key| seen.insert(key.clone())));
            if !wanted.is_empty() && wanted.iter().all(|name| seen.contains(name)) {
                break;
            }
        }
        lines.names = names;
        Ok(lines)
    }

    fn all(&self) -> Range<usize> {
        self.start..self.contents.as_ref().len()
    }

    fn line_at(&self, offset: usize) -> usize {
        self.before.lines + line_at(self.contents.as_ref(), offset)
    }

    /// The lines that are not blank.
    fn rows(&self, bytes: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let (data, mut at) = (self.contents.as_ref(), bytes.start);
        let lines = std::iter::from_fn(move || {
            let line = (at < bytes.end).then(|| at..records::line_after(data, at))?;
            at = line.end;
            Some(line)
        });
        lines.filter(|line| !data[line.clone()].trim_ascii_start().is_empty())
    }

    fn members(&self, line: Range<usize>) -> Result<Vec<(Key<'_>, &RawValue)>> {
        let data = self.contents.as_ref();
        let text = data[line.clone()].trim_ascii_end();
        json::members(text).map_err(|error| {
            let cause = json::flaw(&error, text).replace("line 1 column", "column");
            anyhow!("line {} is not a JSON object: {cause}", self.line_at(line.start))
        })
    }

    /// Parses a line. It finds all its values, and for each column the position among them.
    fn parse(
        &self,
        line: Range<usize>,
        columns: &[usize],
        (values, places): (&mut Vec<Range<usize>>, &mut [Option<usize>]),
    ) -> Result<()> {
        let (data, members) = (self.contents.as_ref(), self.members(line.clone())?);
        values.clear();
        values.extend(members.iter().map(|(_, value)| {
            let start = value.get().as_ptr().addr() - data.as_ptr().addr();
            start..start + value.get().len()
        }));
        for (place, &column) in places.iter_mut().zip(columns) {
            let name = &self.names[column];
            let mut found = (0..members.len()).filter(|&at| members[at].0.0 == *name);
            *place = found.next();
            let number = || self.line_at(line.start);
            ensure!(found.next().is_none(), "line {} has the key `{name}` twice", number());
        }
        Ok(())
    }

    fn decode(&self, bytes: Range<usize>, columns: &[usize], deliver: Deliver<'_>) -> Result<()> {
        let (data, mut at) = (&self.contents.as_ref()[..bytes.end], bytes.start);
        let is_text = simdutf8::basic::from_utf8(&data[at..]).is_ok();
        let (mut pattern, mut values) = (Pattern::default(), Vec::new());
        let mut places = vec![None; columns.len()];
        let mut cells = vec![Cells::new(); columns.len()];
        loop {
            if is_text && let Some(end) = pattern.matches(data, at, &mut values) {
                at = end;
            } else if let Some(line) = self.rows(at..bytes.end).next() {
                self.parse(line.clone(), columns, (&mut values, &mut places))?;
                at = line.end;
                pattern.learn(data, line, &values);
            } else {
                break;
            }
            for (cells, place) in cells.iter_mut().zip(&places) {
                cells.push_from(data, place.map_or(0..0, |it| values[it].clone()));
            }
            Cells::end_row(&mut cells, deliver)?;
        }
        self.contents.release(bytes);
        Cells::flush(&mut cells, deliver)
    }

    fn count(&self, bytes: Range<usize>) -> usize {
        let full = marks::full_lines(&self.contents.as_ref()[bytes.clone()], b' ');
        full.unwrap_or_else(|| self.rows(bytes).count())
    }
}

impl Table for Lines {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn groups(&self, columns: &[usize]) -> Result<Vec<Group<'_>>> {
        let scanned = |span| self.contents.scanned(span);
        let columns = Arc::<[_]>::from(columns);
        let group = |bytes: Range<usize>| {
            let (rows, columns) = (self.count(bytes.clone()), columns.clone());
            scanned(bytes.clone())?;
            Ok(vec![Piece::new(0..columns.len(), rows, move |it| self.decode(bytes, &columns, it))])
        };
        let data = self.contents.as_ref();
        let spans = records::spans(data, self.start, chunk_bytes(data.len()), scanned)?;
        spans.into_par_iter().map(group).collect()
    }

    fn notations(&self, columns: &[usize]) -> Result<Vec<Notation>> {
        Ok(vec![Notation::Json; columns.len()])
    }

    fn encoded_bytes(&self) -> usize {
        self.all().end
    }

    fn place(&self, row: usize) -> String {
        let found = self.rows(self.all()).nth(row - self.before.rows);
        format!("line {}", self.line_at(found.map_or(0, |line| line.start)))
    }
}

impl Text for Lines {
    fn survey(&self, survey: &mut Survey) -> Result<()> {
        survey.settle(Notation::Json);
        Ok(())
    }

    fn rows_start(&self) -> usize {
        self.start
    }

    fn last_cut(&self, data: &[u8]) -> usize {
        records::last_cut(data)
    }

    fn part(&self, contents: Contents, before: Before, _: bool) -> Arc<dyn Text> {
        Arc::new(Lines { contents, names: self.names.clone(), start: 0, before })
    }

    fn piece(self: Arc<Self>, columns: Vec<usize>) -> Result<Piece<'static>> {
        let rows = self.count(self.all());
        Ok(Piece::new(0..columns.len(), rows, move |it| self.decode(self.all(), &columns, it)))
    }
}
