//! The files of a folder, in the order of their names. A folder `NAME=VALUE` on the way to one gives it a
//! column, as in the tables that Spark and Hive write.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::StringArray;
use arrow_schema::DataType;
use percent_encoding::percent_decode_str;
use walkdir::{DirEntry, WalkDir};

use super::number;
use super::scalars::Notation;
use super::table::{Group, Piece, Table};

/// Names that start with `.` or `_` are the writer's notes.
pub fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_note = |entry: &DirEntry| {
        let name = entry.file_name().as_encoded_bytes();
        entry.depth() > 0 && matches!(name, [b'.' | b'_', ..]) && !name.contains(&b'=')
    };
    let walk = WalkDir::new(folder).follow_links(true);
    let mut files = Vec::new();
    for entry in walk
        .sort_by(|a, b| by_numbers(a.file_name(), b.file_name()))
        .into_iter()
        .filter_entry(|it| !is_note(it))
    {
        let entry = entry?;
        ensure!(!entry.file_type().is_dir() || !keeps_versions(entry.path()), OLD_ROWS);
        files.extend(entry.file_type().is_file().then(|| entry.into_path()));
    }
    ensure!(!folder.canonicalize()?.ancestors().any(keeps_versions), OLD_ROWS);
    ensure!(!files.is_empty(), "the folder has no files");
    Ok(files)
}

const OLD_ROWS: &str =
    "it has files of a Hudi, Delta or Iceberg table, which also hold deleted rows";

fn keeps_versions(folder: &Path) -> bool {
    let notes = folder.join("metadata").read_dir().into_iter().flatten().flatten();
    notes.into_iter().any(|it| it.file_name().to_string_lossy().contains(".metadata.json"))
        || ["_delta_log", ".hoodie"].iter().any(|it| folder.join(it).is_dir())
}

/// So `part-2` comes before `part-10`.
fn by_numbers(a: &OsStr, b: &OsStr) -> Ordering {
    fn runs(name: &OsStr) -> impl Iterator<Item = (usize, &[u8])> {
        let runs =
            name.as_encoded_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run))
    }
    runs(a).cmp(runs(b))
}

/// A file's own columns, and then those of its path.
pub struct Keyed {
    table: Box<dyn Table>,
    own: usize,
    keys: Vec<(String, Option<String>)>,
}

impl Keyed {
    /// `path` leads from the table's folder to the file.
    pub fn wrap(table: Box<dyn Table>, path: &Path) -> Box<dyn Table> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let pairs =
            path.parent().into_iter().flatten().filter_map(|it| it.to_str()?.split_once('='));
        let known = |value: &str| (value != "__HIVE_DEFAULT_PARTITION__").then(|| decoded(value));
        let (names, keys) =
            (table.names(), pairs.map(|(name, value)| (decoded(name), known(value))));
        let keys: Vec<_> = keys.filter(|it| !names.contains(&it.0)).collect();
        if keys.is_empty() { table } else { Box::new(Keyed { table, own: names.len(), keys }) }
    }
}

impl Table for Keyed {
    fn names(&self) -> Vec<String> {
        self.table.names().into_iter().chain(self.keys.iter().map(|it| it.0.clone())).collect()
    }

    fn groups(&self, columns: &[usize]) -> Result<Vec<Group<'_>>> {
        let (own, keys) = columns.split_at(columns.partition_point(|&it| it < self.own));
        // Some column must tell the number of rows.
        let mut groups = self.table.groups(if own.is_empty() { &[0] } else { own })?;
        for group in &mut groups {
            let rows = group[0].rows;
            group.truncate(if own.is_empty() { 0 } else { group.len() });
            for (position, &column) in (own.len()..).zip(keys) {
                let (value, mut left) = (self.keys[column - self.own].1.as_deref(), rows);
                group.push(Piece::in_steps(position, rows, false, move |most| {
                    let values = std::iter::repeat_n(value, left.min(most));
                    left -= values.len();
                    Ok((values.len() > 0).then(|| Arc::new(StringArray::from_iter(values)) as _))
                }));
            }
        }
        Ok(groups)
    }

    fn data_type(&self, column: usize) -> Option<DataType> {
        (column < self.own).then(|| self.table.data_type(column))?
    }

    fn notations(&self, columns: &[usize]) -> Result<Vec<Notation>> {
        let own: Vec<_> = columns.iter().copied().filter(|&it| it < self.own).collect();
        let mut own = self.table.notations(&own)?.into_iter();
        let of_key = |key: usize| match self.keys[key].1.as_deref() {
            Some(value) if number::days(value.as_bytes()).is_some() => Notation::Dates,
            Some(_) => Notation::Numbers,
            // It is a null, and no empty cell.
            None => Notation::Typed,
        };
        let of = |column: &usize| column.checked_sub(self.own).map(of_key).or_else(|| own.next());
        Ok(columns.iter().filter_map(of).collect())
    }

    fn encoded_bytes(&self) -> usize {
        self.table.encoded_bytes()
    }

    fn place(&self, row: usize) -> String {
        self.table.place(row)
    }
}
