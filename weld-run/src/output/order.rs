//! The order of a dictionary's keys: the language's `<`, with NaN last.

use std::cmp::Ordering;

use rayon::prelude::*;
use weld::{Elements, Literal, Str, View, ViewKind};

/// Sorts entries, which are structs that start with a key unlike any other.
pub fn by_key(entries: Elements<'_>) -> Vec<View<'_>> {
    let mut ranked: Vec<_> = entries.map(|entry| (prefix(entry), entry)).collect();
    ranked.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| compare(a.1, b.1)));
    ranked.into_iter().map(|(_, entry)| entry).collect()
}

/// A number that orders most values without another look at them.
fn prefix(view: View<'_>) -> u64 {
    match view.kind() {
        ViewKind::Scalar(literal) => rank(literal),
        ViewKind::Str(bytes) => {
            u64::from_be_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)))
        }
        ViewKind::Struct(mut fields) => fields.next().map_or(0, prefix),
        ViewKind::Vec(_) | ViewKind::Dict(_) => 0,
    }
}

fn rank(literal: Literal) -> u64 {
    const SIGN: u64 = 1 << 63;
    match (literal.as_key().as_float(), literal.as_integer()) {
        (Some(float), _) if float.is_nan() => u64::MAX,
        (Some(float), _) if float < 0.0 => !float.to_bits(),
        (Some(float), _) => float.to_bits() | SIGN,
        (_, Some(integer)) if literal.scalar().is_signed() => integer as u64 ^ SIGN,
        _ => literal.bits(),
    }
}

fn compare<'a>(a: View<'a>, b: View<'a>) -> Ordering {
    match (a.kind(), b.kind()) {
        (ViewKind::Scalar(a), ViewKind::Scalar(b)) => rank(a).cmp(&rank(b)),
        (ViewKind::Str(a), ViewKind::Str(b)) => a.cmp(b),
        // A `vec[i8]` is ordered as text is.
        (ViewKind::Vec(elements), _) if elements.ty() == weld::Scalar::I8.into() => {
            a.get::<Str>().ok().cmp(&b.get::<Str>().ok())
        }
        (ViewKind::Vec(a), ViewKind::Vec(b)) => in_turn(a, b),
        (ViewKind::Struct(a), ViewKind::Struct(b)) => in_turn(a, b),
        _ => Ordering::Equal,
    }
}

fn in_turn<'a, Parts: ExactSizeIterator<Item = View<'a>>>(a: Parts, b: Parts) -> Ordering {
    let lengths = a.len().cmp(&b.len());
    a.zip(b).map(|(a, b)| compare(a, b)).find(|order| order.is_ne()).unwrap_or(lengths)
}
