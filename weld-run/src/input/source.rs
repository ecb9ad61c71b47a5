//! The files and folders that named values come from.

use std::path::{Path, PathBuf};
use std::{fmt, io, slice};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rayon::prelude::*;
use serde_json::value::RawValue;
use weld::{Param, Value};

use super::argument::Argument;
use super::batches::{Batch, Batches};
use super::compressed::Compressed;
use super::file::Contents;
use super::folder::{self, Keyed};
use super::format::Format;
use super::guard::{guarded, shown};
use super::json::{self, Key};
use super::stamp::Stamp;
use super::table::Table;
use super::{is_near, meaning, nested};
use crate::words::suggestion;

const ARRAY: &str = "not a JSON object but an array; give it to one parameter as NAME=@FILE, or \
                     save a table with one object on each line";

pub struct File {
    path: PathBuf,
    pub table: Box<dyn Table>,
}

impl File {
    pub fn guarded<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        guarded(&self.path, work)
    }
}

pub struct Source {
    pub path: PathBuf,
    pub stamps: Vec<Stamp>,
    content: Content,
    /// For a folder, those of its first file.
    pub names: Vec<String>,
}

enum Content {
    Object(Vec<Box<RawValue>>),
    Table(Vec<File>),
}

pub fn open(path: &Path) -> Result<Contents> {
    reading(path, Contents::stored(path).and_then(Contents::decompressed))
}

fn reading(path: &Path, contents: io::Result<Contents>) -> Result<Contents> {
    contents.with_context(|| format!("cannot read {}", shown(path)))
}

/// The names that are wanted of a source, and the parameters that take them.
pub type Wanted<'a> = [(String, &'a Param)];

impl Source {
    /// The names help to find a header.
    pub fn open(path: &Path, wanted: &[String]) -> Result<Source> {
        if path == "-" || !path.is_dir() {
            let (stored, stamps) = (reading(path, Contents::stored(path))?, Stamp::of(path));
            let Some(table) = Compressed::open(&stored, path, wanted) else {
                return Source::of(path, reading(path, stored.decompressed())?, wanted);
            };
            let (names, stamps) = (table.names(), Vec::from_iter(stamps));
            let content = Content::Table(vec![File { path: path.into(), table: Box::new(table) }]);
            return Ok(Source { path: path.into(), stamps, content, names });
        }
        let member = |own: PathBuf| {
            let contents = open(&own)?;
            // A writer's task that has no rows may leave one.
            if contents.as_ref().is_empty() {
                return Ok(None);
            }
            let table = guarded(&own, || {
                Format::of(&own, contents.as_ref())?.table(contents, &own, wanted)
            })?;
            Ok(Some(File { table: Keyed::wrap(table, own.strip_prefix(path)?), path: own }))
        };
        let paths = guarded(path, || folder::files(path))?;
        let stamps = paths.iter().filter_map(|it| Stamp::of(it)).collect();
        let files: Vec<Result<_>> = paths.into_par_iter().map(member).collect();
        let files: Vec<_> =
            files.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
        let names = files.first().map_or(Vec::new(), |first| first.table.names());
        Ok(Source { path: path.into(), stamps, content: Content::Table(files), names })
    }

    pub fn of(path: &Path, contents: Contents, wanted: &[String]) -> Result<Source> {
        let stamps = Vec::from_iter(Stamp::of(path));
        let (names, content) = guarded(path, || match Format::of(path, contents.as_ref())? {
            Format::Json => {
                let text = super::without_bom(contents.as_ref());
                ensure!(!text.trim_ascii_start().starts_with(b"["), ARRAY);
                let members = json::members(text).map_err(|it| anyhow!(json::flaw(&it, text)));
                let owned =
                    |(Key(key), value): (Key, &RawValue)| (key.into_owned(), value.to_owned());
                let (names, values) =
                    members.context("not a JSON object")?.into_iter().map(owned).unzip();
                Ok((names, Content::Object(values)))
            }
            format => {
                let table = format.table(contents, path, wanted)?;
                Ok((table.names(), Content::Table(vec![File { path: path.into(), table }])))
            }
        })?;
        Ok(Source { path: path.into(), stamps, content, names })
    }

    /// What it calls the things that have names.
    pub fn noun(&self) -> &'static str {
        if let Content::Object(_) = self.content { "the key" } else { "the column" }
    }

    pub fn files(&self) -> &[File] {
        if let Content::Table(files) = &self.content { files } else { &[] }
    }

    /// The name of its only column, if no header can have been mistaken for that.
    pub fn only_name(&self) -> Option<&String> {
        let [name] = &self.names[..] else { return None };
        self.files().first()?.table.data_type(0).map(|_| name)
    }

    /// The position of a name. One with another case or other spaces serves if none is exact.
    fn position(&self, names: &[String], name: &str, place: &Path) -> Result<usize> {
        let all = |test: &dyn Fn(&str) -> bool| {
            Vec::from_iter((0..names.len()).filter(|&it| test(&names[it])))
        };
        let exact = all(&|it| it == name);
        match if exact.is_empty() { all(&|it| is_near(it, name)) } else { exact }[..] {
            [only] => Ok(only),
            [] => bail!(
                "{} lacks {} `{name}`; {}",
                shown(place),
                self.noun(),
                suggestion(name, names)
            ),
            _ => bail!("{} has {} `{name}` twice", shown(place), self.noun()),
        }
    }

    pub fn encoded_bytes(&self) -> usize {
        self.files().iter().map(|file| file.table.encoded_bytes()).sum()
    }

    /// Its rows in order, if it is a table.
    pub fn batches<'a>(&'a self, wanted: &Wanted<'a>, is_streamed: bool) -> Result<Batches<'a>> {
        let params: Vec<_> = wanted.iter().map(|it| it.1).collect();
        let columns_of = |file: &'a File| {
            let names = file.table.names();
            let columns = wanted.iter().map(|(name, _)| self.position(&names, name, &file.path));
            Ok((file, columns.collect::<Result<Vec<_>>>()?))
        };
        let files: Vec<_> = self.files().iter().map(columns_of).collect::<Result<_>>()?;
        if files.len() > 1 {
            let tables = files.iter().map(|(file, own)| (&*file.path, &*file.table, &own[..]));
            meaning::ensure_same(&params, tables)?;
        }
        let batches = |(file, own)| Batch::all(file, own, params.clone(), is_streamed);
        let all: Vec<_> = files.into_par_iter().map(batches).collect();
        Ok(Box::new(all.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten()))
    }

    /// In a folder, the one value of each file is a row.
    pub fn is_scalar(&self, column: usize) -> bool {
        matches!(self.files(), [only] if only.table.is_scalar(column))
    }

    /// One argument for each parameter.
    pub fn read(&self, wanted: &Wanted) -> Result<Vec<Argument>> {
        let one = |own: &(String, &Param)| {
            let (at, Param { name, ty }) = (self.position(&self.names, &own.0, &self.path)?, own.1);
            match &self.content {
                Content::Object(values) => json::argument(&values[at], *ty)
                    .map_err(|it| anyhow!("{self}: key `{name}`{it}")),
                Content::Table(_) if self.is_scalar(at) => self.scalar(at, own.1),
                Content::Table(_) => Ok(self.columns(slice::from_ref(own))?.remove(0)),
            }
        };
        let has_scalar = (0..self.names.len()).any(|it| self.is_scalar(it));
        if wanted.is_empty() || self.files().is_empty() || has_scalar {
            return wanted.par_iter().map(one).collect::<Vec<_>>().into_iter().collect();
        }
        self.columns(wanted)
    }

    fn columns(&self, wanted: &Wanted) -> Result<Vec<Argument>> {
        let batches = self.batches(wanted, false)?.collect::<Result<_>>()?;
        Batch::joined(batches, wanted.iter().map(|it| it.1).collect()).read()
    }

    fn scalar(&self, column: usize, Param { name, ty }: &Param) -> Result<Argument> {
        let (file, mut value) = (&self.files()[0], None::<Value>);
        file.guarded(|| {
            file.table.groups(&[column])?.remove(0).remove(0).decode(&mut |arrays| {
                value = nested::values(&arrays[0], *ty).ok().and_then(|mut all| all.pop());
                Ok(())
            })?;
            value
                .map(Argument::Value)
                .with_context(|| format!("the one value of `{name}` is no {ty}"))
        })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shown(&self.path))
    }
}
