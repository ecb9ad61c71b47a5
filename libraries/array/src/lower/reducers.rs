//! The Weld text of each kind of reduction.

use std::fmt::Display;

use weld::Scalar;

use crate::node::Reducer;

/// Positions lie below this power of two, so subtracting it leaves their bits alone.
const BEYOND_POSITIONS: i64 = 1 << 62;
/// Of a long line, this many elements are reduced in any order.
const BLOCK: usize = 1024;

/// Those of `r` from `first` on. Unlike a slice, this lets Weld read the source of `r` in its place.
fn block() -> String {
    format!("map(rangeiter(0L, min(len(r) - first, {BLOCK}L), 1L), |i| lookup(r, first + i))")
}

/// How the elements are put together.
pub struct Merging {
    /// The type that is merged, with its operator. Without one, the elements are collected.
    pub builder: (String, Option<&'static str>),
    pub identity: String,
    pub merged: String,
    /// The result, from the builder's result `r`.
    pub finished: String,
}

pub fn merging(reducer: Reducer, scalar: Scalar, x: impl Display + Copy) -> Merging {
    let identity = |op| match op {
        "+" => format!("{scalar}(0)"),
        "*" => format!("{scalar}(1)"),
        "min" => format!("{scalar}(1e999)"),
        _ => format!("{scalar}(-1e999)"),
    };
    let collected = |finished| Merging {
        builder: (scalar.to_string(), None),
        identity: String::new(),
        merged: x.to_string(),
        finished,
    };
    match reducer {
        Reducer::Merge(op) => Merging {
            builder: (scalar.to_string(), Some(op)),
            identity: identity(op),
            ..collected("r".into())
        },
        Reducer::AccurateSum => merging(Reducer::Merge("+"), scalar, x),
        // Mergers pass over a NaN. A second field is 1 or -1 for it, and 0 for a number.
        Reducer::Extreme { op, keeps_nan } => {
            let mark = if keeps_nan == (op == "max") { 1 } else { -1 };
            Merging {
                builder: (format!("{{{scalar}, {scalar}}}"), Some(op)),
                identity: format!("{{{0}, {0}}}", identity(op)),
                merged: format!("{{{x}, select({x} == {x}, {scalar}(0), {scalar}({mark}))}}"),
                finished: format!("select(r.$1 == {scalar}(0), r.$0, {scalar}(1e999 - 1e999))"),
            }
        }
        Reducer::Position { op, by_blocks: false } => collected(position(op, scalar, "r")),
        // Only the block that has the best element is read twice.
        Reducer::Position { op, by_blocks: true } => {
            let best = match scalar.is_float() {
                true => Reducer::Extreme { op, keeps_nan: true },
                false => Reducer::Merge(op),
            };
            let Merging { builder: (ty, _), merged, finished, .. } = merging(best, scalar, x);
            collected(format!(
                "let bests = map(rangeiter(0L, len(r), {BLOCK}L), |first| \
                 let r = result(for({elements}, merger[{ty}, {op}], |b, i, {x}| merge(b, {merged}))); {finished}); \
                 let first = {BLOCK}L * ({}); first + (let block = {elements}; {})",
                position(op, scalar, "bests"),
                position(op, scalar, "block"),
                elements = block(),
            ))
        }
        Reducer::OrderedProduct { by_blocks: false } => {
            collected(product(&format!("{{{scalar}(1), 0L}}"), "len(r)"))
        }
        // The order within a block matters only if some of its factors could leave the normal range.
        Reducer::OrderedProduct { by_blocks: true } => collected(format!(
            "let blocks = map(rangeiter(0L, len(r), {BLOCK}L), |first| \
             result(for({elements}, merger[{{f64, f64, f64}}, *], \
             |b, i, x| merge(b, {{x, max(abs(x), 1.0), min(abs(x), 1.0)}})))); \
             iterate({{1.0, 0L}}, |t| let block = peek(blocks, t.$1 / {BLOCK}L); let size = abs(t.$0); \
             let end = min(t.$1 + {BLOCK}L, len(r)); \
             let is_safe = (end > 0L) & (block.$1 < 1e300) & (size * block.$1 < 1e300) \
             & ((size == 0.0) | ((block.$2 > 1e-300) & (size * block.$2 > 1e-300))); \
             let next = if(is_safe, t.$0 * block.$0, {}); {{{{next, end}}, (end < len(r)) & (next == next)}}).$0",
            product("t", "end"),
            elements = block(),
        )),
    }
}

/// That of the first NaN in a vector, or else of its first `min` or `max`.
fn position(op: &str, scalar: Scalar, vector: &str) -> String {
    format!(
        "let best = result(for({vector}, merger[{scalar}, {op}], |b, i, x| merge(b, x))); \
         result(for({vector}, merger[i64, min], |b, i, x| \
         merge(b, select(x == best, i, select(x != x, i - {BEYOND_POSITIONS}L, {0}L))))) & {0}L",
        BEYOND_POSITIONS - 1
    )
}

/// From a product and a position in `r`, the product with the elements before `end`, one after the other.
fn product(start: &str, end: &str) -> String {
    format!(
        "iterate({start}, |s| \
         {{{{if(s.$1 < {end}, s.$0 * lookup(r, s.$1), s.$0), s.$1 + 1L}}, s.$1 + 1L < {end}}}).$0"
    )
}
