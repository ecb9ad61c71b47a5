//! Owned values whose type is known only at run time.

use std::fmt;

use crate::{Literal, Type, TypeKind};

/// Any value that holds no builder. `==` compares floats by their bits, and entries in order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// A scalar, or the one lane of a `simd`.
    Scalar(Literal),
    /// The bytes of a `str`, which need not be UTF-8.
    Str(Vec<u8>),
    Vec(Vec<Value>),
    Struct(Vec<Value>),
    Dict(Vec<(Value, Value)>),
}

impl Value {
    pub fn has_type(&self, ty: Type) -> bool {
        match (self, ty.kind()) {
            (Value::Scalar(literal), _) => ty.as_scalar() == Some(literal.scalar()),
            (Value::Str(_), TypeKind::Str) => true,
            (Value::Vec(items), &TypeKind::Vec(element)) => {
                items.iter().all(|item| item.has_type(element))
            }
            (Value::Struct(fields), TypeKind::Struct(types)) => {
                fields.len() == types.len()
                    && fields.iter().zip(types).all(|(field, &ty)| field.has_type(ty))
            }
            (Value::Dict(entries), &TypeKind::Dict(key, value)) => {
                entries.iter().all(|entry| entry.0.has_type(key) && entry.1.has_type(value))
            }
            _ => false,
        }
    }

    /// The value as text, cut short to fit a message.
    pub fn shortened(&self) -> String {
        const LONGEST: usize = 200;
        let text = self.to_string();
        match text.char_indices().nth(LONGEST) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text,
        }
    }
}

impl<T: Into<Literal>> From<T> for Value {
    fn from(scalar: T) -> Value {
        Value::Scalar(scalar.into())
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (open, items, close) = match self {
            Value::Scalar(literal) => return write!(f, "{literal}"),
            Value::Str(bytes) => return write!(f, "{:?}", String::from_utf8_lossy(bytes)),
            Value::Vec(items) => ("[", items, "]"),
            Value::Struct(fields) => ("{", fields, "}"),
            Value::Dict(entries) => {
                f.write_str("[")?;
                for (index, (key, value)) in entries.iter().enumerate() {
                    write!(f, "{}{key}: {value}", separator(index))?;
                }
                return f.write_str("]");
            }
        };
        f.write_str(open)?;
        for (index, item) in items.iter().enumerate() {
            f.write_str(separator(index))?;
            item.fmt(f)?;
        }
        f.write_str(close)
    }
}

fn separator(index: usize) -> &'static str {
    if index == 0 { "" } else { ", " }
}
