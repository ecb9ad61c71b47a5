//! JSON Lines: an object on each line. A key that a line lacks is null.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use arrow_array::ArrayRef;
use arrow_array::builder::StringBuilder;
use rayon::prelude::*;
use serde_json::value::RawValue;

use super::csv::CHUNK_BYTES;
use super::file::Contents;
use super::json::{self, Key};
use super::records::{self, line_at};
use super::scalars::Notation;
use super::table::{Deliver, Group, Piece, Table};

/// The keys are those of this many lines.
const SURVEYED: usize = 10_000;

pub struct Lines {
    contents: Contents,
    names: Vec<String>,
}

impl Lines {
    pub fn open(contents: Contents, wanted: &[String]) -> Result<Lines> {
        let (mut lines, mut names) = (Lines { contents, names: Vec::new() }, Vec::new());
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
        let data = self.contents.as_ref();
        data.len() - super::without_bom(data).len()..data.len()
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
        json::members(data[line.clone()].trim_ascii_end()).map_err(|error| {
            let cause = error.to_string().replace("line 1 column", "column");
            anyhow!("line {} is not a JSON object: {cause}", line_at(data, line.start))
        })
    }

    fn decode(&self, bytes: Range<usize>, columns: &[usize], deliver: Deliver<'_>) -> Result<()> {
        let mut builders: Vec<_> = columns.iter().map(|_| StringBuilder::new()).collect();
        for line in self.rows(bytes.clone()) {
            let members = self.members(line.clone())?;
            for (builder, &column) in builders.iter_mut().zip(columns) {
                let name = &self.names[column];
                let mut found = members.iter().filter(|(Key(key), _)| key == name);
                builder.append_option(found.next().map(|(_, value)| value.get()));
                let number = || line_at(self.contents.as_ref(), line.start);
                ensure!(found.next().is_none(), "line {} has the key `{name}` twice", number());
            }
        }
        self.contents.release(bytes);
        deliver(&Vec::from_iter(builders.iter_mut().map(|it| Arc::new(it.finish()) as ArrayRef)))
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
            let (rows, columns) = (self.rows(bytes.clone()).count(), columns.clone());
            scanned(bytes.clone())?;
            Ok(vec![Piece::new(0..columns.len(), rows, move |it| self.decode(bytes, &columns, it))])
        };
        let spans = records::spans(self.contents.as_ref(), self.all().start, CHUNK_BYTES, scanned)?;
        spans.into_par_iter().map(group).collect()
    }

    fn notation(&self, _: usize) -> Notation {
        Notation::Json
    }

    fn encoded_bytes(&self) -> usize {
        self.all().end
    }

    fn place(&self, row: usize) -> String {
        let start = self.rows(self.all()).nth(row).map_or(0, |line| line.start);
        format!("line {}", line_at(self.contents.as_ref(), start))
    }
}
