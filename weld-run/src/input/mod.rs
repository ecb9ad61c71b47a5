//! Gives each parameter its one value, from the command line or from a file.

mod argument;
mod batches;
mod binding;
mod cells;
mod column;
mod compressed;
mod csv;
mod digits;
mod file;
mod folder;
mod format;
mod guard;
mod guessing;
mod header;
mod ipc;
mod json;
mod json_column;
mod lines;
mod marks;
mod meaning;
mod missing;
mod nested;
mod npy;
mod number;
mod parquet;
mod pattern;
mod records;
mod regular;
mod scalars;
mod source;
mod stamp;
mod survey;
mod table;

use std::collections::HashSet;

use anyhow::{Context, Result, anyhow, bail};
use weld::{Literal, Param, Scalar, Type, TypeKind, Value};

pub use self::argument::{Argument, Loans};
pub use self::batches::Batch;
pub use self::binding::Bindings;
pub use self::guard::is_guarded;
pub use self::source::Source;
use crate::words::{quoted, shortened};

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
    if json.is_err() && std::path::Path::new(text).exists() {
        bail!("`{name}`: a file is given with an @, as in {name}=@{text}");
    }
    let json = json.with_context(|| {
        format!("`{name}`: a {ty} is written in JSON, but {} is not", quoted(text))
    })?;
    json::argument(json, *ty).map_err(|refusal| anyhow!("`{name}`{refusal}"))
}

/// What stands for a missing value, or for a hidden parameter.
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
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join("_").to_lowercase();
    words(header) == words(name)
}
