//! How the arguments of the functions in the table become arrays.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyString};
use weld_array::{Array, DType, Dims, Norm, Operand, Reduction, Scalar, Ufunc};

use super::call::items_of;
use super::{Call, Deferral, Refusal, refuse, require_latest_rules};

/// `f32` holds each difference of two integers up to this size.
const MOST_SINGLE_BOUND: u64 = 1 << 23;

/// The first operand, whose name varies.
pub fn first(call: &mut Call<'_, '_>) -> Deferral<Array> {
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
    let array = first(call)?;
    if array.dtype().scalar().is_integer() {
        require_latest_rules(call.py, "rounding integers")?;
    }
    Ok(array.round(call.integer("decimals", 0)?)?)
}

/// A function whose results are those of these element-wise ones.
pub fn parts(call: &mut Call<'_, '_>, names: [&str; 2]) -> Deferral<Array> {
    let ufuncs = names.map(|name| Ufunc::named(name).expect("it is in the table"));
    let operands = ["_a", "_b"][..ufuncs[0].arity].iter().map(|param| call.operand(param));
    let operands = operands.collect::<Deferral<Vec<_>>>()?;
    call.tuple(vec![ufuncs[0].apply(&operands)?, ufuncs[1].apply(&operands)?])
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
    let (array, ord) = (first(call)?, call.take("ord"));
    let is_frobenius = ord
        .as_ref()
        .is_some_and(|ord| ord.cast_exact::<PyString>().is_ok_and(|name| name == "fro"));
    let ord = ord.filter(|_| !is_frobenius).map(|ord| call.float_of(&ord)).transpose()?;
    let axes: Option<Dims<isize>> =
        call.take("axis").map(|axes| call.integers_of(&axes)).transpose()?;
    let norm = match (ord, axes.as_ref().map_or(array.rank(), |axes| axes.len())) {
        (_, count) if is_frobenius && count != 2 => return refuse("this norm"),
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
    let indices = [match call.operand("indices")? {
        index @ Operand::Int(_) => index.to_array(Scalar::I64.into())?,
        Operand::Array(indices) => indices,
        Operand::Float(_) => return refuse("this index"),
    }];
    Ok(match call.optional_integer("axis")? {
        Some(axis) => array.take(axis, &indices)?,
        None => array.flattened()?.take(0, &indices)?,
    })
}

pub fn bincount(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let weights = call.take("weights").map(|weights| call.array_of(&weights)).transpose()?;
    Ok(first(call)?.bincount(weights.as_ref(), call.integer("minlength", 0)?)?)
}

pub fn concatenate(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let parts = call.arrays("_parts")?;
    Ok(match call.axis(0)? {
        Some(axis) => Array::concatenate(&parts, axis)?,
        None => Array::concatenate(
            &parts.iter().map(Array::flattened).collect::<Result<Vec<_>, _>>()?,
            0,
        )?,
    })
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
    // It also refuses NumPy's narrower integers, whose arithmetic would wrap.
    let [start, stop, step] = bounds.each_ref().map(|bound| call.float_of(bound));
    let (start, stop, step) = (start?, stop?, step?);
    let range = if bounds.iter().any(is_float) {
        Array::arange_floats(start, stop, step)?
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
