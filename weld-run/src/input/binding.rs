//! Decides where each parameter's one value comes from. No column is decoded before all have a source.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use arrow_array::LargeBinaryArray;
use rayon::prelude::*;
use weld::{Param, Type};

use super::argument::Argument;
use super::batches::Batches;
use super::file::Contents;
use super::format::{self, Format};
use super::source::{self, Source};
use super::stamp::Stamp;
use super::{is_near, json};
use crate::words::suggestion;

pub struct Bindings<'a> {
    params: &'a [Param],
    sources: Vec<Source>,
    /// For each parameter, unless it is hidden by a later one of the same name.
    origins: Vec<Option<Origin<'a>>>,
    /// Of the files that are taken whole.
    stamps: Vec<Stamp>,
}

enum Origin<'a> {
    Typed(&'a str),
    /// All of a file, as JSON or as text.
    Whole(&'a Path, Contents),
    /// A source, and a name in it.
    Named(usize, String),
}

/// `NAME=@FILE[:COLUMN]`.
struct Reference<'a> {
    param: usize,
    path: &'a Path,
    column: Option<&'a str>,
}

impl<'a> Bindings<'a> {
    pub fn new(
        params: &'a [Param],
        typed: &'a [(String, String)],
        paths: &'a [PathBuf],
    ) -> Result<Bindings<'a>> {
        let by_name: HashMap<&str, usize> =
            params.iter().enumerate().map(|(index, param)| (param.name.as_str(), index)).collect();
        let mut own =
            Bindings { params, sources: Vec::new(), origins: Vec::new(), stamps: Vec::new() };
        own.origins.resize_with(params.len(), || None);
        let mut references = Vec::new();
        for (name, text) in typed {
            let Some(&param) = by_name.get(name.as_str()) else {
                let names: Vec<_> = params.iter().map(|param| param.name.clone()).collect();
                bail!("the program has no parameter `{name}`; {}", suggestion(name, &names));
            };
            if own.origins[param].replace(Origin::Typed(text)).is_some() {
                bail!("the command line has the parameter `{name}` twice");
            }
            references.extend(text.strip_prefix('@').map(|text| Reference::new(param, text)));
        }

        let is_open =
            |at: &usize| by_name[params[*at].name.as_str()] == *at && own.origins[*at].is_none();
        let open: Vec<_> = (0..params.len()).filter(is_open).collect();
        let wanted: Vec<_> = open.iter().map(|&at| params[at].name.clone()).collect();
        let pipes = paths.iter().filter(|it| *it == "-").count();
        if pipes + usize::from(references.iter().any(|it| it.path == "-")) > 1 {
            bail!("standard input can be read only once");
        }
        let sources: Vec<_> = paths.par_iter().map(|path| Source::open(path, &wanted)).collect();
        own.sources = sources.into_iter().collect::<Result<_>>()?;
        for &param in by_name.values().collect::<std::collections::BTreeSet<_>>() {
            own.bind_by_name(param)?;
        }
        references.sort_by_key(|it| it.path);
        references.chunk_by(|a, b| a.path == b.path).try_for_each(|same| own.bind_file(same))?;
        Ok(own)
    }

    fn bind_by_name(&mut self, param: usize) -> Result<()> {
        let (Param { name, ty }, sources) = (&self.params[param], &self.sources);
        let having = |test: &dyn Fn(&String) -> bool| {
            Vec::from_iter((0..sources.len()).filter(|&it| sources[it].names.iter().any(test)))
        };
        let (exact, is_typed) = (having(&|it| it == name), self.origins[param].is_some());
        let is_loose = exact.is_empty() && !is_typed;
        let is_like =
            |it: &String| is_near(it, name) && self.params.iter().all(|own| own.name != *it);
        let twice = |first: &dyn std::fmt::Display, second: usize| {
            anyhow!("`{name}` is given twice: by {first} and by {}", sources[second])
        };
        match if is_loose { having(&is_like) } else { exact }[..] {
            [] if is_typed => {}
            [other, ..] if is_typed => return Err(twice(&"the command line", other)),
            [only] => self.origins[param] = Some(Origin::Named(only, name.clone())),
            [first, second, ..] => return Err(twice(&sources[first], second)),
            [] => {
                let lack = |it: &Source| {
                    format!(
                        "\n  {it} lacks {} `{name}`; {}",
                        it.noun(),
                        suggestion(name, &it.names)
                    )
                };
                bail!(
                    "no value for the parameter `{name}` of type {ty}; give it as {name}=VALUE, \
                     as {name}=@FILE:COLUMN or with --input FILE{}",
                    sources.iter().map(lack).collect::<String>()
                )
            }
        }
        Ok(())
    }

    /// All of them name the same file.
    fn bind_file(&mut self, references: &[Reference<'a>]) -> Result<()> {
        let (path, params) = (references[0].path, self.params);
        let contents = (path == "-" || !path.is_dir()).then(|| source::open(path)).transpose()?;
        let is_whole = |it: &&Reference| {
            it.column.is_none()
                && contents.as_ref().is_some_and(|all| is_whole(path, all, params[it.param].ty))
        };
        let (whole, named): (Vec<_>, Vec<_>) = references.iter().partition(is_whole);
        for it in whole {
            self.stamps.extend(Stamp::of(path));
            self.origins[it.param] = contents.clone().map(|all| Origin::Whole(path, all));
        }
        let name = |it: &&Reference| it.column.unwrap_or(&params[it.param].name).to_owned();
        let names: Vec<_> = named.iter().map(name).collect();
        let source = match contents {
            _ if named.is_empty() => return Ok(()),
            Some(contents) => Source::of(path, contents, &names)?,
            None => Source::open(path, &names)?,
        };
        for (it, name) in named.into_iter().zip(names) {
            let name = source.only_name().filter(|_| it.column.is_none()).cloned().unwrap_or(name);
            self.origins[it.param] = Some(Origin::Named(self.sources.len(), name));
        }
        self.sources.push(source);
        Ok(())
    }

    fn stamps(&self) -> impl Iterator<Item = &Stamp> {
        self.sources.iter().flat_map(|it| &it.stamps).chain(&self.stamps)
    }

    /// The result would replace its own data, or be a part of that in the next run.
    pub fn refuse_as_output(&self, path: &Path) -> Result<()> {
        let shown = path.display();
        if path.metadata().is_ok_and(|file| self.stamps().any(|it| it.is_of(&file))) {
            bail!("cannot write {shown}: it is also an input; give the result another name");
        }
        let folder = std::path::absolute(path)?.parent().and_then(|it| it.canonicalize().ok());
        let is_around = |source: &&Source| {
            let own = source.path.canonicalize().ok();
            folder.as_ref().zip(own).is_some_and(|(folder, own)| folder.starts_with(own))
        };
        match self.sources.iter().find(is_around) {
            Some(source) => bail!("cannot write {shown}: it would be a part of the input {source}"),
            None => Ok(()),
        }
    }

    /// A result may mix the old and the new bytes of a mapped file.
    pub fn refuse_changes(&self) -> Result<()> {
        match self.stamps().find(|it| it.is_changed()) {
            Some(it) => bail!("{} has changed while it was read", it.path.display()),
            None => Ok(()),
        }
    }

    fn wanted(&self, source: usize) -> (Vec<usize>, Vec<(String, &'a Param)>) {
        let own = self.origins.iter().enumerate().filter_map(|(at, origin)| match origin {
            Some(Origin::Named(of, name)) if *of == source => {
                Some((at, (name.clone(), &self.params[at])))
            }
            _ => None,
        });
        own.unzip()
    }

    /// The largest table, if it has this many bytes to decode, and for each parameter whether it is from there.
    pub fn to_stream(&self, least_bytes: usize) -> Option<(usize, Vec<bool>)> {
        let used = (0..self.sources.len()).filter(|&it| !self.wanted(it).0.is_empty());
        let largest = used.max_by_key(|&it| self.sources[it].encoded_bytes())?;
        let own = self.wanted(largest).0;
        let is_large = self.sources[largest].encoded_bytes() >= least_bytes.max(1);
        is_large.then(|| (largest, (0..self.params.len()).map(|at| own.contains(&at)).collect()))
    }

    /// Each has an argument for each parameter from this source.
    pub fn batches(&self, source: usize) -> Result<Batches<'_>> {
        self.sources[source].batches(&self.wanted(source).1, true)
    }

    /// An argument for each parameter, but for those from a source that is streamed.
    pub fn read(&self, streamed: Option<usize>) -> Result<Vec<(Argument, &'a Param)>> {
        let of_source = |source| {
            let (positions, wanted) = self.wanted(source);
            Ok(positions.into_iter().zip(self.sources[source].read(&wanted)?).collect::<Vec<_>>())
        };
        let mut arguments = Vec::new();
        for (at, (origin, param)) in self.origins.iter().zip(self.params).enumerate() {
            let argument = match origin {
                None => Argument::Value(super::zero(param.ty)),
                Some(Origin::Typed(text)) => super::typed_argument(param, text)?,
                Some(Origin::Whole(path, all)) => {
                    whole(path, all, param.ty).with_context(|| path.display().to_string())?
                }
                Some(Origin::Named(..)) => continue,
            };
            arguments.push((at, argument));
        }
        let others = (0..self.sources.len()).into_par_iter().filter(|&it| Some(it) != streamed);
        for own in others.map(of_source).collect::<Vec<Result<_>>>() {
            arguments.extend(own?);
        }
        arguments.sort_unstable_by_key(|it| it.0);
        Ok(arguments.into_iter().map(|(at, argument)| (argument, &self.params[at])).collect())
    }
}

impl<'a> Reference<'a> {
    fn new(param: usize, text: &'a str) -> Reference<'a> {
        let is_file = |path: &str| path == "-" || Path::new(path).exists();
        let mut cuts = text.match_indices(':').map(|(at, _)| (&text[..at], &text[at + 1..]));
        let cut = cuts.rfind(|it| is_file(it.0)).filter(|_| !is_file(text));
        Reference {
            param,
            path: Path::new(cut.map_or(text, |it| it.0)),
            column: cut.map(|it| it.1),
        }
    }
}

fn is_json(path: &Path, contents: &Contents) -> bool {
    Format::of(path, contents.as_ref()).is_ok_and(|it| it == Format::Json)
}

/// Whether a parameter takes a file itself, and not a column or a key of it.
fn is_whole(path: &Path, contents: &Contents, ty: Type) -> bool {
    if is_json(path, contents) {
        return !super::without_bom(contents.as_ref()).trim_ascii_start().starts_with(b"{");
    }
    let is_plain = format::extension(path).is_some_and(|it| it == "txt");
    ty == Type::str() || is_plain && ty == Type::vec(Type::str())
}

fn whole(path: &Path, contents: &Contents, ty: Type) -> Result<Argument> {
    let data = super::without_bom(contents.as_ref());
    if is_json(path, contents) {
        let json = serde_json::from_slice(data).context("not JSON")?;
        return json::argument(json, ty).map_err(|refusal| anyhow!("the value{refusal}"));
    }
    if ty == Type::str() {
        return Ok(Argument::Value(super::text_value(data, ty)));
    }
    let lines = data.split_inclusive(|&byte| byte == b'\n');
    let lines = lines.map(|it| it.strip_suffix(b"\r\n").or(it.strip_suffix(b"\n")).unwrap_or(it));
    Ok(Argument::Texts(vec![Arc::new(LargeBinaryArray::from_iter_values(
        lines.collect::<Vec<_>>(),
    ))]))
}
