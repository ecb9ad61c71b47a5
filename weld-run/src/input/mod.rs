//! Gives each parameter its one value, from the command line or from a file.

mod argument;
mod csv;
mod file;
mod ipc;
mod json;
mod nested;
mod number;
mod parquet;
mod records;
mod scalars;
mod source;
mod table;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use rayon::prelude::*;
use weld::{Literal, Param, Scalar, Type, TypeKind, Value};

pub use self::argument::{Argument, Loan};
pub use self::source::is_guarded;
use self::source::{File, Source};

/// One argument for each of `params`. Nothing is decoded until every parameter has one source.
pub fn read(
    params: &[Param],
    typed: &[(String, String)],
    paths: &[PathBuf],
) -> Result<Vec<Argument>> {
    // Of two parameters with one name the later hides the earlier.
    let by_name: HashMap<&str, usize> =
        params.iter().enumerate().map(|(index, param)| (param.name.as_str(), index)).collect();
    if let Some((name, _)) = typed.iter().find(|(name, _)| !by_name.contains_key(name.as_str())) {
        let names: Vec<_> = params.iter().map(|param| param.name.clone()).collect();
        bail!("the program has no parameter `{name}`; it has {}", listed(&names));
    }
    let files: Vec<File> = paths.iter().map(|path| File::open(path)).collect::<Result<_>>()?;
    let mut sources: Vec<Source> = files.par_iter().map(Source::of).collect::<Result<_>>()?;
    sources.insert(0, Source::CommandLine(typed));

    let mut givers: Vec<Option<usize>> = vec![None; params.len()];
    let mut wanted = vec![Vec::new(); sources.len()];
    for (giver, source) in sources.iter().enumerate() {
        for (position, name) in source.names().iter().enumerate() {
            let Some(&index) = by_name.get(name.as_str()) else { continue };
            match givers[index].replace(giver) {
                None => wanted[giver].push((position, &params[index])),
                Some(first) if first == giver => {
                    bail!("{source} has {} `{name}` twice", source.noun())
                }
                Some(first) => {
                    bail!("`{name}` is given twice: by {} and by {source}", sources[first])
                }
            }
        }
    }
    if let Some(param) = params.iter().find(|param| givers[by_name[param.name.as_str()]].is_none())
    {
        bail!(missing(param, &sources[1..]));
    }

    let read: Vec<_> =
        sources.par_iter().zip(&wanted).map(|(source, wanted)| source.read(wanted)).collect();
    let mut arguments: Vec<_> =
        params.iter().map(|param| Argument::Value(zero(param.ty))).collect();
    for (read, wanted) in read.into_iter().zip(wanted) {
        for (argument, (_, param)) in read?.into_iter().zip(wanted) {
            arguments[by_name[param.name.as_str()]] = argument;
        }
    }
    Ok(arguments)
}

fn missing(Param { name, ty }: &Param, files: &[Source]) -> String {
    let mut message = format!(
        "no value for the parameter `{name}` of type {ty}; give it as {name}=VALUE or with --input FILE"
    );
    for file in files {
        let reason =
            file.why_missing(name).unwrap_or_else(|| format!("it has {}", listed(&file.names())));
        message += &format!("\n  {file} lacks {} `{name}`: {reason}", file.noun());
    }
    message
}

/// The value of `NAME=TEXT`: JSON, or else bare text, a date, or a number such as `inf`.
fn typed_argument(Param { name, ty }: &Param, text: &str) -> Result<Argument> {
    let json = serde_json::from_str::<&serde_json::value::RawValue>(text);
    let is_string = json.is_ok() && text.starts_with('"');
    if !is_string && let Some(scalar) = ty.as_scalar() {
        let literal =
            number::parse(text.trim(), scalar).map_err(|cause| anyhow!("`{name}`: {cause}"))?;
        return Ok(Argument::Value(Value::Scalar(literal)));
    }
    let is_array = text.starts_with('[') && *ty != Type::str();
    if takes_text(*ty) && !is_string && !is_array {
        return Ok(Argument::Value(text_value(text.as_bytes(), *ty)));
    }
    let json = json.with_context(|| {
        format!("`{name}`: a {ty} is written in JSON, but {} is not", quoted(text))
    })?;
    json::argument(json, *ty).map_err(|refusal| anyhow!("`{name}`{refusal}"))
}

/// A stand-in for a hidden parameter, which the program cannot read.
fn zero(ty: Type) -> Value {
    match ty.kind() {
        &TypeKind::Scalar(scalar) | &TypeKind::Simd(scalar) => {
            Value::Scalar(Literal::from_bits(scalar, 0))
        }
        TypeKind::Str => Value::Str(Vec::new()),
        TypeKind::Struct(fields) => Value::Struct(fields.iter().copied().map(zero).collect()),
        TypeKind::Dict(..) => Value::Dict(Vec::new()),
        TypeKind::Vec(_) | TypeKind::Builder(_) => Value::Vec(Vec::new()),
    }
}

/// Whether `ty` is `str`, `vec[i8]` or `vec[u8]`.
fn takes_text(ty: Type) -> bool {
    matches!(ty.element().and_then(Type::as_scalar), Some(Scalar::I8 | Scalar::U8))
}

/// `text` as a type that [`takes_text`].
fn text_value(text: &[u8], ty: Type) -> Value {
    match ty.kind() {
        TypeKind::Vec(element) if element.as_scalar() == Some(Scalar::U8) => {
            Value::Vec(text.iter().map(|&byte| byte.into()).collect())
        }
        TypeKind::Vec(_) => Value::Vec(text.iter().map(|&byte| (byte as i8).into()).collect()),
        _ => Value::Str(text.to_vec()),
    }
}

/// The dictionary of `pairs`, which are structs of a key and a value.
fn dictionary(pairs: Vec<Value>) -> Result<Value, String> {
    fn as_key(value: Value) -> Value {
        match value {
            Value::Scalar(literal) => Value::Scalar(literal.as_key()),
            Value::Vec(items) => Value::Vec(items.into_iter().map(as_key).collect()),
            Value::Struct(fields) => Value::Struct(fields.into_iter().map(as_key).collect()),
            other => other,
        }
    }
    let entry = |pair| {
        let Value::Struct(pair) = pair else { return None };
        <[Value; 2]>::try_from(pair).ok().map(|[key, value]| (as_key(key), value))
    };
    let entries: Vec<_> = pairs.into_iter().filter_map(entry).collect();
    let mut seen = HashSet::new();
    match entries.iter().find(|(key, _)| !seen.insert(key)) {
        Some((key, _)) => {
            Err(format!("the dictionary has the key {} twice", shortened(&key.to_string())))
        }
        None => Ok(Value::Dict(entries)),
    }
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Whether a header means `name`, but for its case and spaces.
fn is_near(header: &str, name: &str) -> bool {
    header.trim().replace(' ', "_").eq_ignore_ascii_case(name)
}

/// The start of `text`, fit for one line of a message.
fn shortened(text: &str) -> String {
    const LONGEST: usize = 60;
    let mut characters = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = characters.by_ref().take(LONGEST).collect();
    if characters.next().is_some() { start + "..." } else { start }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", shortened(text))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn listed(names: &[String]) -> String {
    const MOST: usize = 20;
    let shown: Vec<_> =
        names.iter().take(MOST).map(|name| format!("`{}`", shortened(name))).collect();
    match names.len() {
        0 => "none".into(),
        1..=MOST => shown.join(", "),
        count => format!("{} and {} more", shown.join(", "), count - MOST),
    }
}
