//! The Weld text of each kind of reduction.

use weld::Scalar;

use super::text::Name;
use crate::node::Reducer;

/// Positions lie below this power of two, so subtracting it leaves their bits alone.
const BEYOND_POSITIONS: i64 = 1 << 62;

/// How the elements are put together.
pub struct Merging {
    /// The type that is merged, with its operator. Without one, the elements are collected.
    pub builder: (String, Option<&'static str>),
    pub identity: String,
    pub merged: String,
    /// The result, from the builder's result `r`.
    pub finished: String,
}

pub fn merging(reducer: Reducer, scalar: Scalar, x: Name) -> Merging {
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
        Reducer::Position(op) => collected(format!(
            "let best = result(for(r, merger[{scalar}, {op}], |b, i, x| merge(b, x))); \
             result(for(r, merger[i64, min], |b, i, x| \
             merge(b, select(x == best, i, select(x != x, i - {BEYOND_POSITIONS}L, {0}L))))) & {0}L",
            BEYOND_POSITIONS - 1
        )),
        Reducer::OrderedProduct => collected(format!(
            "iterate({{{scalar}(1), 0L}}, |s| \
             {{{{s.$0 * select(s.$1 < len(r), peek(r, s.$1), {scalar}(1)), s.$1 + 1L}}, s.$1 + 1L < len(r)}}).$0"
        )),
    }
}
