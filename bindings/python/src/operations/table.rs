//! The functions that are compiled, beside the element-wise ones. Each is a row: its name, its
//! parameters in NumPy's order, and how its arguments become an array.

use weld_array::{Array, Operand, Reduction, Scalar, Ufunc};

use super::arguments::*;
use super::ordering::*;
use super::{Call, Deferral, refuse};

type Lower = fn(&mut Call<'_, '_>) -> Deferral<Array>;

#[derive(Clone, Copy)]
pub struct Operation {
    /// Its path in `numpy`.
    pub name: &'static str,
    pub params: &'static [&'static str],
    /// About the nanoseconds that NumPy computes for on an element.
    pub cost: f32,
    pub traits: u8,
    lower: Result<Lower, &'static Ufunc>,
}

impl Operation {
    /// `ndarray` has a method of this name and these parameters.
    pub const METHOD: u8 = 1;
    /// `numpy` has no such function.
    pub const NO_FUNCTION: u8 = 2;
    /// A result of no axes is an array, and not a scalar.
    pub const NO_SCALAR: u8 = 4;
    /// It has loops of its own.
    pub const LOOPS: u8 = 8;
    /// Its result may be large without any large operand.
    pub const CREATES: u8 = 16;
    /// It costs NumPy nothing, since the system hands out memory only as that is touched.
    pub const UNTOUCHED: u8 = 32;

    pub fn all() -> &'static [Operation] {
        TABLE
    }

    pub fn named(name: &str) -> Operation {
        let own = || TABLE.iter().copied().find(|operation| operation.name == name);
        Ufunc::named(name).map(Operation::of).or_else(own).expect("it is compiled")
    }

    pub fn of(ufunc: &'static Ufunc) -> Operation {
        let params: &[_] = match ufunc.arity {
            1 => &["_a", "out", "*", "where"],
            _ => &["_a", "_b", "out", "*", "where"],
        };
        Operation { name: ufunc.name, params, cost: ufunc.cost, traits: 0, lower: Err(ufunc) }
    }

    pub fn has(&self, traits: u8) -> bool {
        self.traits & traits != 0
    }

    pub fn is_ufunc(&self) -> bool {
        self.lower.is_err()
    }

    pub fn lower(&self, call: &mut Call<'_, '_>) -> Deferral<Array> {
        match self.lower {
            Ok(lower) => lower(call),
            Err(ufunc) if ufunc.arity == 1 => Ok(ufunc.apply(&[call.operand("_a")?])?),
            Err(ufunc) => match [call.operand("_a")?, call.operand("_b")?] {
                // `** 2` makes bytes of them, and `power` does not.
                [Operand::Array(a), Operand::Int(2)]
                    if ufunc.name == "power" && a.dtype() == Scalar::Bool.into() =>
                {
                    refuse("the square of booleans")
                }
                operands => Ok(ufunc.apply(&operands)?),
            },
        }
    }
}

const fn row(
    name: &'static str,
    params: &'static [&'static str],
    cost: f32,
    traits: u8,
    lower: Lower,
) -> Operation {
    Operation { name, params, cost, traits, lower: Ok(lower) }
}

const TOTAL: &[&str] = &["a", "axis", "dtype", "out", "keepdims"];
const SPREAD: &[&str] = &["a", "axis", "dtype", "out", "ddof", "keepdims"];
const EXTREME: &[&str] = &["a", "axis", "out", "keepdims"];
const POSITION: &[&str] = &["a", "axis", "out", "*", "keepdims"];
/// These methods take a `dtype` before `out`, which the functions do not.
const TRUTH: &[&str] = &["_a", "axis", "*", "out", "keepdims"];
const RUNNING: &[&str] = &["a", "axis", "dtype", "out"];
const QUANTILE: &[&str] = &["a", "q", "axis"];
const NEW: &[&str] = &["shape", "dtype", "order"];
const LIKE: &[&str] = &["_a", "dtype", "order"];

const METHOD: u8 = Operation::METHOD;
const ONLY_METHOD: u8 = METHOD | Operation::NO_FUNCTION;
const ARRAY: u8 = Operation::NO_SCALAR;
const LOOPS: u8 = Operation::LOOPS;
const UNTOUCHED: u8 = Operation::UNTOUCHED;
const CREATES: u8 = Operation::CREATES | ARRAY;

#[rustfmt::skip]
const TABLE: &[Operation] = &[
    row("where", &["_a", "_b", "_c"], 2.0, ARRAY, choose),
    row("clip", &["a", "a_min", "a_max", "out", "*", "min", "max"], 0.2, 0, clip_function),
    row("clip", &["_a", "min", "max", "out"], 0.2, ONLY_METHOD, |c| clip(c, "min", "max")),
    row("round", &["a", "decimals", "out"], 0.5, METHOD, round),
    row("around", &["a", "decimals", "out"], 0.5, 0, round),
    row("divmod", &["_a", "_b"], 3.0, 0, |c| parts(c, ["floor_divide", "remainder"])),
    row("modf", &["_a"], 1.5, 0, |c| parts(c, ["modf[0]", "modf[1]"])),
    row("frexp", &["_a"], 0.5, 0, |c| parts(c, ["frexp[0]", "frexp[1]"])),
    row("astype", &["_a", "dtype", "order", "*", "copy"], 0.1, ONLY_METHOD | ARRAY, astype),
    row("copy", &["_a", "order"], 0.0, ONLY_METHOD | ARRAY, |c| copy(c, "C")),
    row("copy", &["_a", "order"], 0.0, ARRAY, |c| copy(c, "K")),
    row("array", &["_a", "dtype"], 0.0, ARRAY, |c| copy(c, "K")),
    row("flatten", &["_a"], 0.0, ONLY_METHOD, flatten),

    row("sum", TOTAL, 0.1, METHOD | LOOPS, |c| total(c, Reduction::Sum, false)),
    row("prod", TOTAL, 0.8, METHOD | LOOPS, |c| total(c, Reduction::Prod, false)),
    row("mean", TOTAL, 0.1, METHOD | LOOPS, |c| reduce(c, Reduction::Mean, false)),
    row("var", SPREAD, 1.2, METHOD | LOOPS, |c| spread(c, |ddof| Reduction::Var { ddof }, false)),
    row("std", SPREAD, 1.2, METHOD | LOOPS, |c| spread(c, |ddof| Reduction::Std { ddof }, false)),
    row("min", EXTREME, 0.0, METHOD | LOOPS, |c| reduce(c, Reduction::Min, false)),
    row("max", EXTREME, 0.0, METHOD | LOOPS, |c| reduce(c, Reduction::Max, false)),
    row("amin", EXTREME, 0.0, LOOPS, |c| reduce(c, Reduction::Min, false)),
    row("amax", EXTREME, 0.0, LOOPS, |c| reduce(c, Reduction::Max, false)),
    row("argmin", POSITION, 0.1, METHOD | LOOPS, |c| reduce(c, Reduction::ArgMin, false)),
    row("argmax", POSITION, 0.1, METHOD | LOOPS, |c| reduce(c, Reduction::ArgMax, false)),
    row("any", EXTREME, 0.0, LOOPS, |c| reduce(c, Reduction::Any, false)),
    row("any", TRUTH, 0.0, ONLY_METHOD | LOOPS, |c| reduce(c, Reduction::Any, false)),
    row("all", EXTREME, 0.0, LOOPS, |c| reduce(c, Reduction::All, false)),
    row("all", TRUTH, 0.0, ONLY_METHOD | LOOPS, |c| reduce(c, Reduction::All, false)),
    row("count_nonzero", &["a", "axis", "*", "keepdims"], 0.0, LOOPS, |c| reduce(c, Reduction::CountNonzero, false)),
    row("linalg.norm", &["x", "ord", "axis", "keepdims"], 0.2, LOOPS, norm),
    row("nansum", TOTAL, 2.0, LOOPS, |c| total(c, Reduction::Sum, true)),
    row("nanprod", TOTAL, 2.0, LOOPS, |c| total(c, Reduction::Prod, true)),
    row("nanmean", TOTAL, 2.5, LOOPS, |c| reduce(c, Reduction::Mean, true)),
    row("nanvar", SPREAD, 4.0, LOOPS, |c| spread(c, |ddof| Reduction::Var { ddof }, true)),
    row("nanstd", SPREAD, 4.0, LOOPS, |c| spread(c, |ddof| Reduction::Std { ddof }, true)),
    row("nanmin", EXTREME, 0.0, LOOPS, |c| reduce(c, Reduction::Min, true)),
    row("nanmax", EXTREME, 0.0, LOOPS, |c| reduce(c, Reduction::Max, true)),
    row("nanargmin", POSITION, 2.0, LOOPS, |c| reduce(c, Reduction::ArgMin, true)),
    row("nanargmax", POSITION, 2.0, LOOPS, |c| reduce(c, Reduction::ArgMax, true)),

    row("take", &["a", "indices", "axis"], 1.5, METHOD | LOOPS, take),
    row("flatnonzero", &["a"], 0.5, LOOPS, |c| Ok(c.array("a")?.flatnonzero()?)),
    row("bincount", &["_a", "weights", "minlength"], 1.5, LOOPS, bincount),
    row("concatenate", &["_parts", "axis"], 0.0, LOOPS, concatenate),
    row("stack", &["arrays", "axis"], 0.2, LOOPS, |c| Ok(Array::stack(&c.arrays("arrays")?, c.integer("axis", 0)?)?)),
    row("hstack", &["tup"], 0.0, LOOPS, hstack),
    row("vstack", &["tup"], 0.0, LOOPS, |c| stack_matrices(c, 0)),
    row("column_stack", &["tup"], 0.2, LOOPS, |c| stack_matrices(c, 1)),
    row("cumsum", RUNNING, 1.5, METHOD | LOOPS, |c| running(c, Array::cumsum)),
    row("cumprod", RUNNING, 1.5, METHOD | LOOPS, |c| running(c, Array::cumprod)),
    row("roll", &["a", "shift", "axis"], 0.0, LOOPS, roll),
    row("diff", &["a", "n", "axis"], 0.0, 0, diff),

    row("nonzero", &["a"], 1.0, METHOD | LOOPS, nonzero),

    row("sort", &["a", "axis", "kind", "*", "stable"], 7.0, LOOPS, sort),
    row("argsort", &["a", "axis", "kind", "*", "stable"], 40.0, METHOD | LOOPS, argsort),
    row("unique", &["ar", "return_index", "return_inverse", "return_counts"], 8.0, LOOPS, unique),
    row("median", &["a", "axis"], 10.0, LOOPS, |c| median(c, false)),
    row("nanmedian", &["a", "axis"], 12.0, LOOPS, |c| median(c, true)),
    row("percentile", QUANTILE, 12.0, LOOPS, |c| quantiles(c, 100.0, false)),
    row("nanpercentile", QUANTILE, 14.0, LOOPS, |c| quantiles(c, 100.0, true)),
    row("quantile", QUANTILE, 12.0, LOOPS, |c| quantiles(c, 1.0, false)),
    row("nanquantile", QUANTILE, 14.0, LOOPS, |c| quantiles(c, 1.0, true)),
    row("searchsorted", &["a", "v", "side"], 30.0, METHOD | LOOPS, searchsorted),
    row("histogram", &["a", "bins", "range"], 5.0, LOOPS, histogram),

    row("matmul", &["_a", "_b"], 0.03, LOOPS, |c| product(c, usize::MAX)),
    row("dot", &["_a", "_b"], 0.03, METHOD | LOOPS, |c| product(c, 2)),
    row("outer", &["a", "b"], 0.0, 0, |c| Ok(c.array("a")?.outer(&c.array("b")?)?)),

    row("empty", NEW, 0.0, CREATES | UNTOUCHED, |c| new(c, Some(0.into()))),
    row("zeros", NEW, 0.0, CREATES | UNTOUCHED, |c| new(c, Some(0.into()))),
    row("ones", NEW, 0.0, CREATES, |c| new(c, Some(1.into()))),
    row("full", &["shape", "fill_value", "dtype", "order"], 0.0, CREATES, |c| new(c, None)),
    row("empty_like", LIKE, 0.0, ARRAY | UNTOUCHED, |c| like(c, Some(0.into()))),
    row("zeros_like", LIKE, 0.0, ARRAY, |c| like(c, Some(0.into()))),
    row("ones_like", LIKE, 0.0, ARRAY, |c| like(c, Some(1.into()))),
    row("full_like", &["a", "fill_value", "dtype", "order"], 0.0, ARRAY, |c| like(c, None)),
    row("arange", &["_start", "_stop", "step", "dtype"], 0.2, CREATES, arange),
    row("linspace", &["start", "stop", "num", "endpoint", "*", "dtype"], 1.0, CREATES, linspace),
    row("eye", &["N", "M", "k", "dtype"], 0.0, CREATES, eye),
    row("identity", &["n", "dtype"], 0.0, CREATES, eye),
];
