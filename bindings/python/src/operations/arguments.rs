//! How the arguments of the functions in the table become arrays.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use weld_array::{Array, DType, Dims, Norm, Operand, Reduction, Scalar, Side};

use super::call::items_of;
use super::{Call, Deferral, Refusal, refuse};

/// `f32` holds each difference of two integers up to this size.
const MOST_SINGLE_BOUND: u64 = 1 << 23;

/// The first operand, whose name varies.
fn first(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let given = ["a", "_a", "x"].into_iter().find_map(|param| call.take(param));
    given.map_or_else(|| refuse("a call without an array"), |object| call.array_of(&object))
}

pub fn clip(call: &mut Call<'_, '_>, least: &str, most: &str) -> Deferral<Array> {
    let array = first(call)?;
    let mut bound = |param| match call.take_any(param) {
        None if param.starts_with("a_") => refuse("a call without both bounds"),
        given => {
            given.filter(|bound| !bound.is_none()).map(|bound| call.operand_of(&bound)).transpose()
        }
    };
    Ok(array.clip(bound(least)?, bound(most)?)?)
}

/// `numpy.clip` also takes the method's names for its bounds.
pub fn clip_function(call: &mut Call<'_, '_>) -> Deferral<Array> {
    if call.has("a_min") || call.has("a_max") {
        clip(call, "a_min", "a_max")
    } else {
        clip(call, "min", "max")
    }
}

pub fn round(call: &mut Call<'_, '_>) -> Deferral<Array> {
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

pub fn copy(call: &mut Call<'_, '_>, default: &str) -> Deferral<Array> {
    let array = first(call)?;
    let (dtype, order) = (call.dtype()?.unwrap_or(array.dtype()), order(call, default, &array)?);
    Ok(array.cast(dtype)?.copy_in_order(&order)?)
}

pub fn astype(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let (array, Some(dtype)) = (first(call)?, call.dtype()?) else { return refuse("this `dtype`") };
    if !call.flag("copy", true)? && dtype == array.dtype() {
        return Err(Refusal::Native);
    }
    Ok(array.cast(dtype)?.copy_in_order(&order(call, "K", &array)?)?)
}

pub fn flatten(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let array = first(call)?;
    Ok(array.copy()?.reshape(&[array.layout().size()])?)
}

pub fn reduce(call: &mut Call<'_, '_>, reduction: Reduction, skips_nan: bool) -> Deferral<Array> {
    let mut array = first(call)?;
    // A mean or a variance in doubles, or in the array's own floats.
    match call.dtype()? {
        Some(DType::Number(Scalar::F64)) if !skips_nan => array = array.cast(Scalar::F64.into())?,
        Some(dtype) if dtype == array.dtype() && dtype.scalar().is_float() => {}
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

pub fn total(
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

pub fn spread(
    call: &mut Call<'_, '_>,
    kind: fn(f64) -> Reduction,
    skips_nan: bool,
) -> Deferral<Array> {
    let ddof = call.float("ddof", 0.0)?;
    reduce(call, kind(ddof), skips_nan)
}

pub fn norm(call: &mut Call<'_, '_>) -> Deferral<Array> {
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

pub fn take(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let array = first(call)?;
    call.forget_operands();
    let indices = [call.array("indices")?];
    Ok(match call.optional_integer("axis")? {
        Some(axis) => array.take(axis, &indices)?,
        None => array.reshape(&[array.layout().size()])?.take(0, &indices)?,
    })
}

pub fn bincount(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let weights = call.take("weights").map(|weights| call.array_of(&weights)).transpose()?;
    Ok(first(call)?.bincount(weights.as_ref(), call.integer("minlength", 0)?)?)
}

pub fn hstack(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let parts = call.arrays("tup")?;
    Ok(Array::concatenate(&parts, isize::from(parts.first().is_some_and(|part| part.rank() > 1)))?)
}

/// Vectors become rows, or else columns.
pub fn stack_matrices(call: &mut Call<'_, '_>, axis: isize) -> Deferral<Array> {
    let matrix = |part: Array| if part.rank() == 1 { part.expand_dims(axis) } else { Ok(part) };
    let parts = call.arrays("tup")?.into_iter().map(matrix).collect::<Result<Vec<_>, _>>()?;
    Ok(Array::concatenate(&parts, axis)?)
}

pub fn roll(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let (array, shift) = (first(call)?, call.require("shift")?);
    let shift = call.integer_of(&shift)?;
    Ok(match call.optional_integer("axis")? {
        Some(axis) => array.roll(shift, axis)?,
        None if array.rank() == 1 => array.roll(shift, 0)?,
        None => return refuse("rolling a flattened array"),
    })
}

pub fn running(
    call: &mut Call<'_, '_>,
    totals: fn(&Array, Option<isize>) -> weld_array::Result<Array>,
) -> Deferral<Array> {
    let array = match (first(call)?, call.dtype()?) {
        (array, None) => array,
        // Totals of the other types would be widened.
        (
            array,
            Some(dtype @ DType::Number(Scalar::F32 | Scalar::F64 | Scalar::I64 | Scalar::U64)),
        ) => array.cast(dtype)?,
        _ => return refuse("this `dtype`"),
    };
    Ok(totals(&array, call.optional_integer("axis")?)?)
}

pub fn diff(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let (array, axis) = (first(call)?, call.integer("axis", -1)?);
    match call.integer("n", 1)? {
        times @ 1..=4 => Ok((0..times).try_fold(array, |array, _| array.diff(axis))?),
        _ => refuse("a difference of this order"),
    }
}

pub fn product(call: &mut Call<'_, '_>, most_axes: usize) -> Deferral<Array> {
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

pub fn new(call: &mut Call<'_, '_>, value: Option<Operand>) -> Deferral<Array> {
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

pub fn like(call: &mut Call<'_, '_>, value: Option<Operand>) -> Deferral<Array> {
    let like = first(call)?;
    call.forget_operands();
    let value = value.map_or_else(|| call.operand("fill_value"), Ok)?;
    let dtype = call.dtype()?.unwrap_or(like.dtype());
    filled(call, &like, value, dtype, "K")
}

pub fn arange(call: &mut Call<'_, '_>) -> Deferral<Array> {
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
        // NumPy counts in the type itself, which is the same while that is exact.
        Some(dtype @ DType::Number(Scalar::I32 | Scalar::F32))
            if bounds.iter().all(|bound| {
                call.integer_of(bound).is_ok_and(|n: i64| n.unsigned_abs() <= MOST_SINGLE_BOUND)
            }) =>
        {
            Ok(range.cast(dtype)?)
        }
        Some(_) => refuse("this `dtype`"),
    }
}

pub fn linspace(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let (start, stop) = (call.require("start")?, call.require("stop")?);
    let (start, stop) = (call.float_of(&start)?, call.float_of(&stop)?);
    let (len, has_stop) = (call.integer::<u32>("num", 50)?, call.flag("endpoint", true)?);
    let spaced = Array::linspace(start, stop, len as usize, has_stop)?;
    match call.dtype()?.unwrap_or(spaced.dtype()) {
        dtype if dtype.scalar().is_float() => Ok(spaced.cast(dtype)?),
        _ => refuse("this `dtype`"),
    }
}

pub fn eye(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let rows = call.take("n").map_or_else(|| call.require("N"), Ok)?;
    let rows: u32 = call.integer_of(&rows)?;
    let columns = call.take("M").map_or(Ok(rows), |columns| call.integer_of(&columns))?;
    let (offset, dtype) =
        (call.integer::<i32>("k", 0)?, call.dtype()?.unwrap_or(Scalar::F64.into()));
    Ok(Array::eye(rows as usize, columns as usize, offset.into(), dtype)?)
}

pub fn choose(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let condition = first(call)?;
    match call.take("_b") {
        Some(yes) => Ok(condition.choose(call.operand_of(&yes)?, call.operand("_c")?)?),
        None if call.arity() == 1 => call.tuple(condition.nonzero()?),
        None => refuse("this call"),
    }
}

pub fn nonzero(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let indices = first(call)?.nonzero()?;
    call.tuple(indices)
}

/// Whether a sort must keep the order of ties.
fn is_stable(call: &mut Call<'_, '_>) -> Deferral<bool> {
    match (&*call.text("kind", "")?, call.flag("stable", false)?) {
        ("", is_stable) => Ok(is_stable),
        ("stable" | "mergesort", false) => Ok(true),
        ("quicksort", false) => Ok(false),
        _ => refuse("this `kind`"),
    }
}

pub fn sort(call: &mut Call<'_, '_>) -> Deferral<Array> {
    is_stable(call)?;
    Ok(first(call)?.sort(call.integer("axis", -1)?)?)
}

pub fn argsort(call: &mut Call<'_, '_>) -> Deferral<Array> {
    Ok(first(call)?.argsort(call.integer("axis", -1)?, is_stable(call)?)?)
}

pub fn unique(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let [values, counts] = call.array("ar")?.unique()?;
    if call.flag("return_counts", false)? { call.tuple(vec![values, counts]) } else { Ok(values) }
}

/// `whole` is the number that stands for all of the data.
pub fn quantiles(call: &mut Call<'_, '_>, whole: f64) -> Deferral<Array> {
    let (array, wanted) = (first(call)?, call.require("q")?);
    let several = items_of(&wanted);
    let numbers = several.as_deref().unwrap_or(std::slice::from_ref(&wanted));
    // NumPy gives the array's own type for a whole number of the data.
    if whole == 1.0 && numbers.iter().all(|number| !number.is_instance_of::<PyFloat>()) {
        return refuse("a quantile that is an integer");
    }
    let fractions = numbers.iter().map(|number| Ok(call.float_of(number)? / whole));
    let found = array
        .quantiles(&fractions.collect::<Deferral<Vec<_>>>()?, call.optional_integer("axis")?)?;
    Ok(if several.is_some() { Array::stack(&found, 0)? } else { found[0].clone() })
}

pub fn searchsorted(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let (sorted, values) = (first(call)?, call.require("v")?);
    // Compiled code checks the whole order, where a search reads only a few elements.
    if values.is_exact_instance_of::<PyInt>() || values.is_exact_instance_of::<PyFloat>() {
        return Err(Refusal::Native);
    }
    let values = call.array_of(&values)?;
    match &*call.text("side", "left")? {
        _ if values.known_size() < sorted.known_size() / 16 => Err(Refusal::Native),
        "left" => Ok(sorted.searchsorted(&values, Side::Left)?),
        "right" => Ok(sorted.searchsorted(&values, Side::Right)?),
        _ => refuse("this `side`"),
    }
}

pub fn histogram(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let range = match call.take("range").map(|range| items_of(&range)) {
        None => None,
        Some(Some(ends)) if ends.len() == 2 => {
            Some((call.float_of(&ends[0])?, call.float_of(&ends[1])?))
        }
        Some(_) => return refuse("this `range`"),
    };
    let parts = first(call)?.histogram(call.integer::<u32>("bins", 10)? as usize, range)?;
    call.tuple(parts.into())
}
