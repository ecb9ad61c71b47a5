//! The formats of input files, and how each is told.

use std::path::Path;

use anyhow::{Result, bail};
use serde::de::IgnoredAny;

use super::compressed::Text;
use super::csv::Csv;
use super::file::Contents;
use super::ipc::Ipc;
use super::lines::Lines;
use super::npy::Arrays;
use super::parquet::Parquet;
use super::table::Table;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Csv,
    Tsv,
    Json,
    Lines,
    Parquet,
    Arrow,
    Npy,
    Npz,
}

/// In lower case, and before any that tells of compression.
pub fn extension(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let name =
        [".gz", ".zst", ".zstd"].iter().find_map(|it| name.strip_suffix(it)).unwrap_or(&name);
    Some(name.rsplit_once('.')?.1.into())
}

impl Format {
    /// By the extension. Without one, as for a pipe, by the first bytes.
    pub fn of(path: &Path, data: &[u8]) -> Result<Format> {
        Ok(match extension(path).as_deref() {
            Some("csv" | "txt") => Format::Csv,
            Some("tsv" | "tab") => Format::Tsv,
            Some("json") => Format::of_json(data),
            Some("jsonl" | "ndjson") => Format::Lines,
            Some("parquet" | "pq") => Format::Parquet,
            Some("arrow" | "arrows" | "feather" | "ipc") => Format::Arrow,
            Some("npy") => Format::Npy,
            Some("npz") => Format::Npz,
            Some(_) => bail!(
                "unknown format; the name must end in .csv, .tsv, .json, .jsonl, .parquet, .arrow, \
                 .npy or .npz, and then perhaps in .gz or .zst"
            ),
            None => match super::without_bom(data).trim_ascii_start() {
                [b'P', b'A', b'R', b'1', ..] => Format::Parquet,
                [b'A', b'R', b'R', b'O', b'W', b'1', ..] | [0xff, 0xff, 0xff, 0xff, ..] => {
                    Format::Arrow
                }
                [0x93, b'N', b'U', b'M', ..] => Format::Npy,
                [b'P', b'K', 3, 4, ..] => Format::Npz,
                [b'{' | b'[', ..] => Format::of_json(data),
                _ => Format::Csv,
            },
        })
    }

    /// Spark gives its lines the extension `.json` too.
    fn of_json(data: &[u8]) -> Format {
        let (data, line_end) =
            (super::without_bom(data).trim_ascii(), |it: &[u8]| memchr::memchr(b'\n', it));
        let is_whole = |end| serde_json::from_slice::<IgnoredAny>(&data[..end]).is_ok();
        if line_end(data).is_some_and(is_whole) { Format::Lines } else { Format::Json }
    }

    /// Its table, if its rows are lines of text.
    pub fn text(self, contents: Contents, wanted: &[String]) -> Option<Result<Box<dyn Text>>> {
        Some(match self {
            Format::Csv => Csv::open(contents, wanted, b',').map(|it| Box::new(it) as _),
            Format::Tsv => Csv::open(contents, wanted, b'\t').map(|it| Box::new(it) as _),
            Format::Json | Format::Lines => {
                Lines::open(contents, wanted).map(|it| Box::new(it) as _)
            }
            _ => return None,
        })
    }

    pub fn table(
        self,
        contents: Contents,
        path: &Path,
        wanted: &[String],
    ) -> Result<Box<dyn Table>> {
        let name = path.file_prefix().unwrap_or_default().to_string_lossy();
        Ok(match self {
            Format::Csv | Format::Tsv | Format::Json | Format::Lines => {
                self.text(contents, wanted).expect("it is text")?
            }
            Format::Parquet => Box::new(Parquet::open(contents)?),
            Format::Arrow => Box::new(Ipc::open(contents)?),
            Format::Npy => Box::new(Arrays::one(contents, name.into())?),
            Format::Npz => Box::new(Arrays::archive(contents)?),
        })
    }
}
