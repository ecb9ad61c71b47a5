//! How the arguments of the functions that sort, search and count become arrays.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use weld_array::{Array, Distinct, Operand, Scalar, Side};

use super::arguments::first;
use super::call::items_of;
use super::{Call, Deferral, Refusal, refuse, require_latest_rules};

/// Whether a sort must keep the order of ties.
fn is_stable(call: &mut Call<'_, '_>) -> Deferral<bool> {
    match (&*call.text("kind", "")?, call.flag("stable", false)?) {
        ("", is_stable) => Ok(is_stable),
        ("stable" | "mergesort", false) => Ok(true),
        ("quicksort", false) => Ok(false),
        _ => refuse("this `kind`"),
    }
}

/// The array and the axis to sort along.
fn lines(call: &mut Call<'_, '_>) -> Deferral<(Array, isize)> {
    let array = first(call)?;
    Ok(match call.axis(-1)? {
        Some(axis) => (array, axis),
        None => (array.flattened()?, 0),
    })
}

pub fn sort(call: &mut Call<'_, '_>) -> Deferral<Array> {
    is_stable(call)?;
    let (array, axis) = lines(call)?;
    Ok(array.sort(axis)?)
}

pub fn argsort(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let (array, axis) = lines(call)?;
    Ok(array.argsort(axis, is_stable(call)?)?)
}

pub fn unique(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let Distinct { values, first_positions, inverse, counts } = call.array("ar")?.distinct()?;
    let mut wanted = vec![values];
    for (param, array) in
        [("return_index", first_positions), ("return_inverse", inverse), ("return_counts", counts)]
    {
        wanted.extend(call.flag(param, false)?.then_some(array));
    }
    match &wanted[..] {
        [values] => Ok(values.clone()),
        // The inverse of a scalar is an array.
        _ if wanted.iter().any(|array| array.rank() == 0) => Err(Refusal::Native),
        _ => call.tuple(wanted),
    }
}

pub fn median(call: &mut Call<'_, '_>, skips_nan: bool) -> Deferral<Array> {
    let median = if skips_nan { Array::median_skipping_nan } else { Array::median };
    Ok(median(&first(call)?, call.optional_integer("axis")?)?)
}

/// `whole` is the number that stands for all of the data.
pub fn quantiles(call: &mut Call<'_, '_>, whole: f64, skips_nan: bool) -> Deferral<Array> {
    let (array, wanted) = (first(call)?, call.require("q")?);
    if array.dtype() == Scalar::F32.into() {
        require_latest_rules(call.py, "a quantile of float32")?;
    }
    let wanted = match items_of(&wanted) {
        Some(items) if items.iter().any(|item| item.is_instance_of::<PyFloat>()) => {
            let numbers = items.iter().map(|item| call.float_of(item));
            Array::from_vec(numbers.collect::<Deferral<Vec<_>>>()?).into()
        }
        Some(items) => {
            let numbers = items.iter().map(|item| call.integer_of::<i64>(item));
            Array::from_vec(numbers.collect::<Deferral<Vec<_>>>()?).into()
        }
        None => call.operand_of(&wanted)?,
    };
    // For a quantile that is an integer, NumPy gives the array's own type.
    let fractions: Operand = match wanted {
        Operand::Float(number) => (number / whole).into(),
        Operand::Int(number) if whole != 1.0 => (number as f64 / whole).into(),
        Operand::Array(numbers) if numbers.rank() <= 1 && numbers.layout().size() > 0 => {
            if whole == 1.0 { numbers } else { (numbers / whole)? }.into()
        }
        Operand::Int(_) => return refuse("a `q` that is an integer"),
        _ => return refuse("this `q`"),
    };
    let quantile = if skips_nan { Array::quantile_skipping_nan } else { Array::quantile };
    Ok(quantile(&array, fractions, call.optional_integer("axis")?)?)
}

fn is_weak(number: &Bound<'_, PyAny>) -> bool {
    number.is_exact_instance_of::<PyInt>() || number.is_exact_instance_of::<PyFloat>()
}

pub fn searchsorted(call: &mut Call<'_, '_>) -> Deferral<Array> {
    let (sorted, values) = (first(call)?, call.require("v")?);
    // Compiled code checks the whole order, where a search reads only a few elements.
    if is_weak(&values) {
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
    let array = first(call)?;
    // NumPy's own numbers would widen the edges of single floats.
    let suits = |end: &Bound<'_, PyAny>| is_weak(end) || array.dtype() != Scalar::F32.into();
    let range = match call.take("range").map(|range| items_of(&range)) {
        None => None,
        Some(Some(ends)) if ends.len() == 2 && ends.iter().all(suits) => {
            Some((call.float_of(&ends[0])?, call.float_of(&ends[1])?))
        }
        Some(_) => return refuse("this `range`"),
    };
    let parts = array.histogram(call.integer::<u32>("bins", 10)? as usize, range)?;
    call.tuple(parts.into())
}
