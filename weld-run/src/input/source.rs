//! The places that named values come from. A file's extension gives its format.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, anyhow, bail};
use rayon::prelude::*;
use serde_json::value::RawValue;
use weld::Param;

use super::argument::Argument;
use super::csv::Csv;
use super::file::Contents;
use super::ipc::Ipc;
use super::json;
use super::parquet::Parquet;
use super::table::{self, Table};

pub struct File<'a> {
    path: &'a Path,
    contents: Contents,
}

impl<'a> File<'a> {
    pub fn open(path: &'a Path) -> Result<File<'a>> {
        let contents =
            Contents::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(File { path, contents })
    }
}

pub enum Source<'a> {
    CommandLine(&'a [(String, String)]),
    Object(&'a Path, Vec<(String, &'a RawValue)>),
    Table(&'a Path, Box<dyn Table>),
}

impl<'a> Source<'a> {
    pub fn of(File { path, contents }: &'a File<'a>) -> Result<Source<'a>> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        guarded(path, || {
            let table: Box<dyn Table> = match extension.as_str() {
                "json" => {
                    let members = json::members(super::without_bom(contents.as_ref()));
                    return Ok(Source::Object(path, members.context("not a JSON object")?));
                }
                "csv" => Box::new(Csv::open(contents.clone())?),
                "parquet" | "pq" => Box::new(Parquet::open(contents.clone())?),
                "arrow" | "arrows" | "feather" | "ipc" => Box::new(Ipc::open(contents.clone())?),
                _ => bail!(
                    "unknown format; the name must end in .json, .csv, .parquet, .pq, .arrow, \
                     .arrows, .feather or .ipc"
                ),
            };
            Ok(Source::Table(path, table))
        })
    }

    pub fn names(&self) -> Vec<String> {
        match self {
            Source::CommandLine(values) => values.iter().map(|(name, _)| name.clone()).collect(),
            Source::Object(_, members) => members.iter().map(|(name, _)| name.clone()).collect(),
            Source::Table(_, table) => table.names(),
        }
    }

    /// What it calls the things that have names.
    pub fn noun(&self) -> &'static str {
        match self {
            Source::CommandLine(_) => "the parameter",
            Source::Object(..) => "the key",
            Source::Table(..) => "the column",
        }
    }

    pub fn why_missing(&self, name: &str) -> Option<String> {
        if let Some(near) = self.names().iter().find(|found| super::is_near(found, name)) {
            return Some(format!("it has `{near}`, but case and spaces must match"));
        }
        let Source::Table(_, table) = self else { return None };
        table.why_missing(name)
    }

    /// One argument for each parameter, from the position among the names that goes with it.
    pub fn read(&self, wanted: &[(usize, &Param)]) -> Result<Vec<Argument>> {
        match self {
            _ if wanted.is_empty() => Ok(Vec::new()),
            Source::CommandLine(values) => wanted
                .iter()
                .map(|&(at, param)| super::typed_argument(param, &values[at].1))
                .collect(),
            Source::Object(path, members) => {
                let read = |&(at, Param { name, ty }): &(usize, &Param)| {
                    let argument = json::argument(members[at].1, *ty);
                    argument.map_err(|refusal| anyhow!("{}: key `{name}`{refusal}", path.display()))
                };
                wanted.par_iter().map(read).collect::<Vec<_>>().into_iter().collect()
            }
            Source::Table(path, table) => guarded(path, || table::read(&**table, wanted)),
        }
    }
}

impl fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Source::CommandLine(_) => f.write_str("the command line"),
            Source::Object(path, _) | Source::Table(path, _) => path.display().fmt(f),
        }
    }
}

static GUARDS: AtomicUsize = AtomicUsize::new(0);

/// Whether a file is being decoded, so that a panic now will be reported as its damage.
pub fn is_guarded() -> bool {
    GUARDS.load(Relaxed) > 0
}

/// Names the file in any error. The format libraries panic on some damaged files.
fn guarded<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    GUARDS.fetch_add(1, Relaxed);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or(payload.downcast_ref().copied()).unwrap_or("it cannot be decoded");
        bail!("the file is damaged: {cause}")
    });
    GUARDS.fetch_sub(1, Relaxed);
    outcome.with_context(|| path.display().to_string())
}
