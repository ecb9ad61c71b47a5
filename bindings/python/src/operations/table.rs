//! The functions that are compiled, beside the element-wise ones. Each is a row: its name, its
//! parameters in NumPy's order, and how its arguments become an array.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use weld_array::{Array, DType, Dims, Norm, Operand, Reduction, Scalar, Ufunc};

use super::call::items_of;
use super::{Call, Deferral, Refusal, refuse};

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

    pub fn all() -> &'static [Operation] {
        TABLE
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
            Err(ufunc) => Ok(ufunc.apply(&[call.operand("_a")?, call.operand("_b")?])?),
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
const RUNNING: &[&str] = &["a", "axis", "dtype", "out"];
const NEW: &[&str] = &["shape", "dtype", "order"];
const LIKE: &[&str] = &["_a", "dtype", "order"];

const METHOD: u8 = Operation::METHOD;
const ONLY_METHOD: u8 = METHOD | Operation::NO_FUNCTION;
const ARRAY: u8 = Operation::NO_SCALAR;
const LOOPS: u8 = Operation::LOOPS;
const CREATES: u8 = Operation::CREATES | ARRAY;

#[rustfmt::skip]
const TABLE: &[Operation] = &[
    row("where", &["_a", "_b", "_c"], 2.0, ARRAY, |c| Ok(c.array("_a")?.choose(c.operand("_b")?, c.operand("_c")?)?)),
    row("clip", &["a", "a_min", "a_max", "out"], 0.2, 0, |c| clip(c, "a_min", "a_max")),
    row("clip", &["_a", "min", "max", "out"], 0.2, ONLY_METHOD, |c| clip(c, "min", "max")),
    row("round", &["a", "decimals", "out"], 0.5, METHOD, round),
    row("around", &["a", "decimals", "out"], 0.5, 0, round),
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
    row("any", EXTREME, 0.0, METHOD | LOOPS, |c| reduce(c, Reduction::Any, false)),
    row("all", EXTREME, 0.0, METHOD | LOOPS, |c| reduce(c, Reduction::All, false)),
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
    row("concatenate", &["_parts", "axis"], 0.0, LOOPS, |c| Ok(Array::concatenate(&c.arrays("_parts")?, c.integer("axis", 0)?)?)),
    row("stack", &["arrays", "axis"], 0.2, LOOPS, |c| Ok(Array::stack(&c.arrays("arrays")?, c.integer("axis", 0)?)?)),
    row("hstack", &["tup"], 0.0, LOOPS, hstack),
    row("vstack", &["tup"], 0.0, LOOPS, |c| stack_matrices(c, 0)),
    row("column_stack", &["tup"], 0.2, LOOPS, |c| stack_matrices(c, 1)),
    row("cumsum", RUNNING, 1.5, METHOD | LOOPS, |c| Ok(c.array("a")?.cumsum(c.optional_integer("axis")?)?)),
    row("cumprod", RUNNING, 1.5, METHOD | LOOPS, |c| Ok(c.array("a")?.cumprod(c.optional_integer("axis")?)?)),
    row("diff", &["a", "n", "axis"], 0.0, 0, diff),

    row("matmul", &["_a", "_b"], 0.03, LOOPS, |c| product(c, usize::MAX)),
    row("dot", &["_a", "_b"], 0.03, METHOD | LOOPS, |c| product(c, 2)),
    row("outer", &["a", "b"], 0.0, 0, |c| Ok(c.array("a")?.outer(&c.array("b")?)?)),

    row("empty", NEW, 0.0, CREATES, |c| new(c, Some(0.into()))),
    row("zeros", NEW, 0.0, CREATES, |c| new(c, Some(0.into()))),
    row("ones", NEW, 0.0, CREATES, |c| new(c, Some(1.into()))),
    row("full", &["shape", "fill_value", "dtype", "order"], 0.0, CREATES, |c| new(c, None)),
    row("empty_like", LIKE, 0.0, ARRAY, |c| like(c, Some(0.into()))),
    row("zeros_like", LIKE, 0.0, ARRAY, |c| like(c, Some(0.into()))),
    row("ones_like", LIKE, 0.0, ARRAY, |c| like(c, Some(1.into()))),
    row("full_like", &["a", "fill_value", "dtype", "order"], 0.0, ARRAY, |c| like(c, None)),
    row("arange", &["_start", "_stop", "step", "dtype"], 0.2, CREATES, arange),
    row("linspace", &["start", "stop", "num", "endpoint"], 1.0, CREATES, linspace),
    row("eye", &["N", "M", "k", "dtype"], 0.0, CREATES, eye),
    row("identity", &["N", "dtype"], 0.0, CREATES, eye),
];

/// The first operand, whose name varies.
fn first(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let given = ["a", "_a", "x"].into_iter().find_map(|param| call.take(param));
    given.map_or_else(|| refuse("a call without an array"), |object| call.array_of(&object))
}

fn clip(call: &mut Call<'_, '_>, least: &str, most: &str) -> Deferral<Array> {
    let array = first(call)?;
    let mut bound = |param| match call.take_any(param) {
        None if param.starts_with("a_") => refuse("a call without both bounds"),
        given => {
            given.filter(|bound| !bound.is_none()).map(|bound| call.operand_of(&bound)).transpose()
        }
    };
    Ok(array.clip(bound(least)?, bound(most)?)?)
}

fn round(call: &mut Call<'_, '_>) -> Deferral<Array> {
    Ok(first(call)?.round(call.integer("decimals", 0)?)?)
}

/// The order of axes that the argument `order` asks of an array like this.
fn order(call: &mut Call<'_, '_>, default: &str, like: &Array) -> Deferral<Dims<usize>> {
    match &*call.text("order", default)? {
        "C" => Ok((0..like.rank()).collect()),
        "F" => Ok((0..like.rank()).rev().collect()),
        "K" if default == "K" => Ok(like.layout().order()),
        other => refuse(format_args!("the order `{other}`")),
    }
}

fn copy(call: &mut Call<'_, '_>, default: &str) -> Deferral<Array> {
    let array = first(call)?;
    let (dtype, order) = (call.dtype()?.unwrap_or(array.dtype()), order(call, default, &array)?);
    Ok(array.cast(dtype)?.copy_in_order(&order)?)
}

fn astype(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let (array, Some(dtype)) = (first(call)?, call.dtype()?) else { return refuse("this `dtype`") };
    if !call.flag("copy", true)? && dtype == array.dtype() {
        return Err(Refusal::Native);
    }
    Ok(array.cast(dtype)?.copy_in_order(&order(call, "K", &array)?)?)
}

fn flatten(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let array = first(call)?;
    Ok(array.copy()?.reshape(&[array.layout().size()])?)
}

fn reduce(call: &mut Call<'_, '_>, reduction: Reduction, skips_nan: bool) -> Deferral<Array> {
    let mut array = first(call)?;
    // A mean or a variance in doubles.
    match call.dtype()? {
        Some(DType::Number(Scalar::F64)) if !skips_nan => array = array.cast(Scalar::F64.into())?,
        Some(_) => return refuse("this `dtype`"),
        None => {}
    }
    let axes = match call.take("axis") {
        Some(axis) if matches!(reduction, Reduction::ArgMin | Reduction::ArgMax) => {
            Some([call.integer_of(&axis)?].into_iter().collect())
        }
        axes => axes.map(|axes| call.integers_of(&axes)).transpose()?,
    };
    let reduce = if skips_nan { Array::reduce_skipping_nan } else { Array::reduce };
    Ok(reduce(&array, reduction, axes.as_deref(), call.flag("keepdims", false)?)?)
}

fn total(
    call: &mut Call<'_, '_>,
    kind: fn(Option<Scalar>) -> Reduction,
    skips_nan: bool,
) -> Deferral<Array> {
    match call.dtype()? {
        None => reduce(call, kind(None), skips_nan),
        Some(DType::Number(scalar)) => reduce(call, kind(Some(scalar)), skips_nan),
        Some(_) => refuse("this `dtype`"),
    }
}

fn spread(call: &mut Call<'_, '_>, kind: fn(f64) -> Reduction, skips_nan: bool) -> Deferral<Array> {
    let ddof = call.float("ddof", 0.0)?;
    reduce(call, kind(ddof), skips_nan)
}

fn norm(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let (array, ord) = (first(call)?, call.take("ord").map(|ord| call.float_of(&ord)).transpose()?);
    let axes: Option<Dims<isize>> =
        call.take("axis").map(|axes| call.integers_of(&axes)).transpose()?;
    let norm = match (ord, axes.as_ref().map_or(array.rank(), |axes| axes.len())) {
        (None, 1 | 2) | (Some(2.0), 1) => Norm::Two,
        (None, _) if axes.is_none() => Norm::Two,
        (Some(1.0), 1) => Norm::One,
        (Some(f64::INFINITY), 1) => Norm::Infinity,
        _ => return refuse("this norm"),
    };
    Ok(array.reduce(Reduction::Norm(norm), axes.as_deref(), call.flag("keepdims", false)?)?)
}

fn take(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let array = first(call)?;
    call.forget_operands();
    let indices = [call.array("indices")?];
    Ok(match call.optional_integer("axis")? {
        Some(axis) => array.take(axis, &indices)?,
        None => array.reshape(&[array.layout().size()])?.take(0, &indices)?,
    })
}

fn bincount(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let weights = call.take("weights").map(|weights| call.array_of(&weights)).transpose()?;
    Ok(first(call)?.bincount(weights.as_ref(), call.integer("minlength", 0)?)?)
}

fn hstack(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let parts = call.arrays("tup")?;
    Ok(Array::concatenate(&parts, isize::from(parts.first().is_some_and(|part| part.rank() > 1)))?)
}

/// Vectors become rows, or else columns.
fn stack_matrices(call: &mut Call<'_, '_>, axis: isize) -> Deferral<Array> {
    let matrix = |part: Array| if part.rank() == 1 { part.expand_dims(axis) } else { Ok(part) };
    let parts = call.arrays("tup")?.into_iter().map(matrix).collect::<Result<Vec<_>, _>>()?;
    Ok(Array::concatenate(&parts, axis)?)
}

fn diff(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let (array, axis) = (first(call)?, call.integer("axis", -1)?);
    match call.integer("n", 1)? {
        times @ 1..=4 => Ok((0..times).try_fold(array, |array, _| array.diff(axis))?),
        _ => refuse("a difference of this order"),
    }
}

fn product(call: &mut Call<'_, '_>, most_axes: usize) -> Deferral<Array> {
    let (a, b) = (call.array("_a")?, call.array("_b")?);
    if b.rank() > most_axes || a.rank().min(b.rank()) == 0 {
        return refuse("a product of these shapes");
    }
    if a.is_product_for_blas(&b) {
        return Err(Refusal::Native);
    }
    let product = a.matmul(&b)?;
    call.size = product.layout().size().saturating_mul(a.shape()[a.rank() - 1]);
    Ok(product)
}

fn filled(
    call: &mut Call<'_, '_>,
    like: &Array,
    value: Operand,
    dtype: DType,
    default_order: &str,
) -> Deferral<Array> {
    super::check_assignable(&value, dtype)?;
    if like.is_open() {
        return Err(Refusal::NeedsValues);
    }
    Ok(value.to_array(dtype)?.broadcast_to(like.shape())?.copy_in_order(&order(
        call,
        default_order,
        like,
    )?)?)
}

fn new(call: &mut Call<'_, '_>, value: Option<Operand>) -> Deferral<Array> {
    let shape = call.require("shape")?;
    let lengths = items_of(&shape).unwrap_or_else(|| vec![shape]);
    let shape =
        lengths.iter().map(|len| call.integer_of(len)).collect::<Deferral<Dims<usize>>>()?;
    if shape
        .iter()
        .try_fold(8usize, |bytes, &len| bytes.checked_mul(len))
        .is_none_or(|bytes| bytes >> 46 > 0)
    {
        return refuse("an array of this size");
    }
    let (value, own) = match value {
        Some(value) => (value, Scalar::F64.into()),
        None => match call.operand("fill_value")? {
            Operand::Array(value) => (value.clone().into(), value.dtype()),
            value @ Operand::Int(_) => (value, Scalar::I64.into()),
            value @ Operand::Float(_) => (value, Scalar::F64.into()),
        },
    };
    let dtype = call.dtype()?.unwrap_or(own);
    filled(call, &Array::scalar(false).broadcast_to(&shape)?, value, dtype, "C")
}

fn like(call: &mut Call<'_, '_>, value: Option<Operand>) -> Deferral<Array> {
    let like = first(call)?;
    call.forget_operands();
    let value = value.map_or_else(|| call.operand("fill_value"), Ok)?;
    let dtype = call.dtype()?.unwrap_or(like.dtype());
    filled(call, &like, value, dtype, "K")
}

fn arange(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let number = |value: i64| PyInt::new(call.py, value).into_any();
    let (zero, one, first) = (number(0), number(1), call.require("_start")?);
    let bounds = match (call.take("_stop"), call.take("step").unwrap_or(one)) {
        (Some(stop), step) => [first, stop, step],
        (None, step) => [zero, first, step],
    };
    let is_float = |bound: &Bound<'_, PyAny>| bound.is_instance_of::<PyFloat>();
    let range = if bounds.iter().any(is_float) {
        Array::arange_floats(
            call.float_of(&bounds[0])?,
            call.float_of(&bounds[1])?,
            call.float_of(&bounds[2])?,
        )?
    } else {
        Array::arange(
            call.integer_of(&bounds[0])?,
            call.integer_of(&bounds[1])?,
            call.integer_of(&bounds[2])?,
        )?
    };
    match call.dtype()?.filter(|&dtype| dtype != range.dtype()) {
        None => Ok(range),
        Some(DType::Number(Scalar::F64)) => Ok(range.cast(Scalar::F64.into())?),
        Some(_) => refuse("this `dtype`"),
    }
}

fn linspace(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let (start, stop) = (call.require("start")?, call.require("stop")?);
    let (start, stop) = (call.float_of(&start)?, call.float_of(&stop)?);
    Ok(Array::linspace(
        start,
        stop,
        call.integer::<u32>("num", 50)? as usize,
        call.flag("endpoint", true)?,
    )?)
}

fn eye(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let rows = call.require("N")?;
    let rows: u32 = call.integer_of(&rows)?;
    let columns = call.take("M").map_or(Ok(rows), |columns| call.integer_of(&columns))?;
    let (offset, dtype) =
        (call.integer::<i32>("k", 0)?, call.dtype()?.unwrap_or(Scalar::F64.into()));
    Ok(Array::eye(rows as usize, columns as usize, offset.into(), dtype)?)
}
