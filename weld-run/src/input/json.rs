//! JSON, read as the type of its parameter. Numbers are taken from their text, so that every
//! integer is exact and an `f32` is rounded once.

use std::borrow::Cow;
use std::fmt;

use arrow_buffer::MutableBuffer;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use weld::{Literal, Scalar, Type, TypeKind, Value};

use super::argument::Argument;
use super::{missing, number};
use crate::words::{counted, shortened};

/// Why a value is refused, and the position in each array around it, innermost first.
pub struct Refusal {
    path: Vec<usize>,
    cause: String,
}

impl<T: Into<String>> From<T> for Refusal {
    fn from(cause: T) -> Refusal {
        Refusal { path: Vec::new(), cause: cause.into() }
    }
}

/// The rest of a message that starts with the name of the key.
impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, index) in self.path.iter().rev().enumerate() {
            write!(f, ", {} {}", if depth == 0 { "row" } else { "item" }, index + 1)?;
        }
        write!(f, ": {}", self.cause)
    }
}

impl Refusal {
    /// As the cause for a cell of a table.
    pub fn of_cell(self) -> String {
        let items = self.path.iter().rev().map(|index| format!("item {}: ", index + 1));
        items.chain([self.cause]).collect()
    }
}

#[derive(serde::Deserialize)]
pub struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// The members of an object in order, repeated keys included.
pub fn members(text: &[u8]) -> serde_json::Result<Vec<(Key<'_>, &RawValue)>> {
    struct Members;

    impl<'de> Visitor<'de> for Members {
        type Value = Vec<(Key<'de>, &'de RawValue)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object with a key for each parameter")
        }

        fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }

    let mut deserializer = serde_json::Deserializer::from_slice(text);
    let members = deserializer.deserialize_map(Members)?;
    deserializer.end()?;
    Ok(members)
}

/// Why `text` is not JSON. Python writes three words that are not.
pub fn flaw(error: &serde_json::Error, text: &[u8]) -> String {
    let line = text.split(|&byte| byte == b'\n').nth(error.line().saturating_sub(1));
    let rest = line.and_then(|it| it.get(error.column().saturating_sub(1)..)).unwrap_or_default();
    match ["NaN", "Infinity"].into_iter().find(|word| rest.starts_with(word.as_bytes())) {
        Some(word) => format!("{error}, where `{word}` must be in quotes, or be `null`"),
        None => error.to_string(),
    }
}

pub fn argument(json: &RawValue, ty: Type) -> Result<Argument, Refusal> {
    if let &TypeKind::Vec(element) = ty.kind()
        && let Some(scalar) = element.as_scalar()
        && json.get().starts_with('[')
    {
        let mut buffer = MutableBuffer::new(0);
        each_item(json, ty, &mut |item| {
            let bytes = literal(item, scalar)?.bits().to_le_bytes();
            buffer.extend_from_slice(&bytes[..scalar.size()]);
            Ok(())
        })?;
        return Ok(Argument::Scalars(buffer.into()));
    }
    value(json, ty).map(Argument::Value)
}

pub fn value(json: &RawValue, ty: Type) -> Result<Value, Refusal> {
    let first = json.get().strip_prefix('[').map_or("", str::trim_start);
    let is_pair = first.starts_with("true") || first.starts_with("false");
    match *ty.kind() {
        _ if !is_pair && let Some(inner) = missing::flagged(ty) => {
            let known = (json.get() != "null").then(|| value(json, inner)).transpose()?;
            Ok(missing::value(known, inner))
        }
        _ if super::takes_text(ty) && json.get().starts_with('"') => {
            Ok(super::text_value(string(json)?.as_bytes(), ty))
        }
        TypeKind::Scalar(scalar) | TypeKind::Simd(scalar) => {
            literal(json, scalar).map(Value::Scalar)
        }
        TypeKind::Str => items(json, ty, byte).map(Value::Str),
        TypeKind::Vec(element) => items(json, ty, |item| value(item, element)).map(Value::Vec),
        TypeKind::Struct(ref types) => {
            let count = || format!("{ty} needs an array of {}", counted(types.len(), "item"));
            let mut unread = types.iter();
            let fields = items(json, ty, |item| value(item, *unread.next().ok_or_else(count)?))?;
            if fields.len() == types.len() {
                Ok(Value::Struct(fields))
            } else {
                Err(count().into())
            }
        }
        TypeKind::Dict(key, mapped) => {
            let pair = Type::structure([key, mapped]);
            Ok(super::dictionary(items(json, ty, |item| value(item, pair))?)?)
        }
        TypeKind::Builder(_) => Err(unexpected(json, ty)),
    }
}

fn literal(json: &RawValue, scalar: Scalar) -> Result<Literal, Refusal> {
    let is_bool = scalar == Scalar::Bool;
    match json.get().as_bytes()[0] {
        b't' | b'f' if is_bool => Ok(number::parse(json.get(), scalar)?),
        b'-' | b'0'..=b'9' if !is_bool => Ok(number::parse(json.get(), scalar)?),
        b'"' if !is_bool => {
            let text = string(json)?;
            let is_special = ["NaN", "Infinity", "-Infinity"].contains(&text.as_str());
            if !is_special && number::days(text.as_bytes()).is_none() {
                return Err(unexpected(json, scalar.into()));
            }
            Ok(number::parse(&text, scalar)?)
        }
        _ => Err(unexpected(json, scalar.into())),
    }
}

/// One byte of a `str`, signed or unsigned.
fn byte(json: &RawValue) -> Result<u8, Refusal> {
    let scalar = if json.get().starts_with('-') { Scalar::I8 } else { Scalar::U8 };
    Ok(literal(json, scalar)?.bits() as u8)
}

fn string(json: &RawValue) -> Result<String, Refusal> {
    let unpaired = |_| format!("{} has half of a surrogate pair", shortened(json.get()));
    Ok(serde_json::from_str(json.get()).map_err(unpaired)?)
}

fn unexpected(json: &RawValue, ty: Type) -> Refusal {
    let advice = match ty.kind() {
        TypeKind::Dict(..) => ", as an array of [key, value] pairs",
        TypeKind::Struct(_) => ", as an array of its fields",
        _ => "",
    };
    format!("expected {ty}{advice}, but found {}", shortened(json.get())).into()
}

fn items<T>(
    json: &RawValue,
    ty: Type,
    mut read: impl FnMut(&RawValue) -> Result<T, Refusal>,
) -> Result<Vec<T>, Refusal> {
    let mut items = Vec::new();
    each_item(json, ty, &mut |item| read(item).map(|item| items.push(item)))?;
    Ok(items)
}

type Visit<'a> = &'a mut dyn FnMut(&RawValue) -> Result<(), Refusal>;

/// Visits the items of the array that stands for a `ty`.
fn each_item(json: &RawValue, ty: Type, visit: Visit<'_>) -> Result<(), Refusal> {
    struct Items<'a>(Visit<'a>, &'a mut Option<Refusal>);

    impl<'de> Visitor<'de> for Items<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an array")
        }

        fn visit_seq<S: SeqAccess<'de>>(self, mut items: S) -> Result<(), S::Error> {
            for index in 0.. {
                let Some(item) = items.next_element()? else { break };
                if let Err(refusal) = (self.0)(item) {
                    self.1.insert(refusal).path.push(index);
                    break;
                }
            }
            Ok(())
        }
    }

    let mut refusal = None;
    let outcome = json.deserialize_seq(Items(visit, &mut refusal));
    refusal.map_or_else(|| outcome.map_err(|_| unexpected(json, ty)), Err)
}
