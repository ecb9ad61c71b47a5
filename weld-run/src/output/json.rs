//! Values as JSON. The other formats write their numbers and nested cells this way too.

use std::io::{self, Write};

use weld::{Literal, Scalar, View, ViewKind};

use super::order;

pub fn write_line(out: &mut impl Write, view: View<'_>) -> io::Result<()> {
    write(out, view).and_then(|()| out.write_all(b"\n"))
}

pub fn write<W: Write>(out: &mut W, view: View<'_>) -> io::Result<()> {
    match view.kind() {
        ViewKind::Scalar(literal) => match special(literal) {
            Some(name) => write!(out, "\"{name}\""),
            None => scalar(out, literal),
        },
        ViewKind::Str(bytes) => match str::from_utf8(bytes) {
            Ok(text) => Ok(serde_json::to_writer(out, text)?),
            Err(_) => Ok(serde_json::to_writer(out, bytes)?),
        },
        ViewKind::Vec(elements) => array(out, elements),
        ViewKind::Struct(fields) => array(out, fields),
        ViewKind::Dict(entries) => array(out, order::by_key(entries).into_iter()),
    }
}

fn array<'a, W: Write>(out: &mut W, items: impl Iterator<Item = View<'a>>) -> io::Result<()> {
    out.write_all(b"[")?;
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.write_all(b",")?;
        }
        write(out, item)?;
    }
    out.write_all(b"]")
}

fn special(literal: Literal) -> Option<&'static str> {
    match literal.as_float()? {
        f64::INFINITY => Some("Infinity"),
        f64::NEG_INFINITY => Some("-Infinity"),
        float => float.is_nan().then_some("NaN"),
    }
}

/// The shortest text that reads back as the same value, never in quotes.
pub fn scalar(out: &mut impl Write, literal: Literal) -> io::Result<()> {
    let (bits, mut integer, mut float) = (literal.bits(), itoa::Buffer::new(), zmij::Buffer::new());
    let text = special(literal).unwrap_or_else(|| match literal.scalar() {
        Scalar::Bool => ["false", "true"][bits as usize],
        Scalar::F32 => float.format_finite(f32::from_bits(bits as u32)),
        Scalar::F64 => float.format_finite(f64::from_bits(bits)),
        Scalar::U64 => integer.format(bits),
        _ => integer.format(literal.as_integer().unwrap_or_default() as i64),
    });
    out.write_all(text.as_bytes())
}
