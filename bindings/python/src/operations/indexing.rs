//! What stands between square brackets.

use pyo3::prelude::*;
use pyo3::types::{PyEllipsis, PyInt, PyList, PySlice, PyTuple};
use weld_array::{Array, Scalar};

use super::{Call, Deferral, Refusal, Source, fits, refuse};
use crate::deferred::Step;
use crate::from_python;
use crate::numpy::{NdArray, read_scalar};

/// What NumPy takes to select or to fetch an element, in nanoseconds.
const INDEXING_COST: f32 = 2.5;
const ADD_AT_COST: f32 = 4.0;
/// A loop of its own, with checks.
const WEIGHT: u32 = 8;

/// What an index does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Key {
    /// It has slices, integers, `None` and `...`, and gives a view.
    View,
    /// It has an integer for each axis, and reads the element.
    Element,
    /// It has an array.
    Advanced,
    /// It has a number that is deferred.
    Deferred,
    Other,
}

impl Key {
    pub fn of<'py>(
        key: &Bound<'py, PyAny>,
        rank: usize,
        is_deferred: impl Fn(&Bound<'py, PyAny>) -> bool,
    ) -> Key {
        let (mut kind, mut integers, items) = (Key::View, 0, items_in(key));
        let is_integer = |item: &Bound<'py, PyAny>| {
            item.is_exact_instance_of::<PyInt>()
                || read_scalar(item).is_some_and(|scalar| {
                    scalar.dtype() == scalar.dtype().scalar().into()
                        && scalar.dtype().scalar().is_integer()
                })
        };
        for item in &items {
            let bounds = bounds_of(item);
            for number in bounds.as_ref().map_or(std::slice::from_ref(item), |bounds| &bounds[..]) {
                if bounds.is_none()
                    && (NdArray::of(item).is_some() || item.is_exact_instance_of::<PyList>())
                {
                    kind = Key::Advanced;
                } else if is_deferred(number) {
                    return Key::Deferred;
                } else if is_integer(number) {
                    integers += usize::from(bounds.is_none());
                } else if !number.is_none() && !number.is_exact_instance_of::<PyEllipsis>() {
                    return Key::Other;
                }
            }
        }
        if integers == rank && integers == items.len() { Key::Element } else { kind }
    }
}

fn items_in<'py>(key: &Bound<'py, PyAny>) -> Vec<Bound<'py, PyAny>> {
    key.cast_exact::<PyTuple>().map_or_else(|_| vec![key.clone()], |items| items.iter().collect())
}

pub fn bounds_of<'py>(item: &Bound<'py, PyAny>) -> Option<[Bound<'py, PyAny>; 3]> {
    let (slice, py) = (item.cast_exact::<PySlice>().ok()?, item.py());
    let names = [pyo3::intern!(py, "start"), pyo3::intern!(py, "stop"), pyo3::intern!(py, "step")];
    Some(names.map(|name| slice.getattr(name).expect("a slice has its bounds")))
}

/// The arrays of an index that has them side by side among whole axes, and the axis of the first.
fn arrays_in<'py>(
    call: &mut Call<'_, 'py>,
    key: &Bound<'py, PyAny>,
    rank: usize,
) -> Deferral<(usize, Vec<Array>)> {
    let items = items_in(key);
    let is_whole = |item: &Bound<'py, PyAny>| {
        bounds_of(item).is_some_and(|bounds| bounds.iter().all(|bound| bound.is_none()))
    };
    let is_rest = |item: &Bound<'py, PyAny>| item.is_exact_instance_of::<PyEllipsis>();
    let is_skipped = |item: &&Bound<'py, PyAny>| is_whole(item) || is_rest(item);
    let before = items.iter().take_while(is_skipped).count();
    let after = items[before..].iter().rev().take_while(is_skipped).count();
    let rests = items.iter().filter(|item| is_rest(item)).count();
    if rests > 1 || items.len() - rests > rank {
        return refuse("this index");
    }
    let first =
        if items[..before].iter().any(is_rest) { rank + before - items.len() } else { before };
    let array = |item| {
        Ok(call.operand_of(item)?).and_then(|operand| match operand {
            weld_array::Operand::Array(array) => Ok(array),
            number @ weld_array::Operand::Int(_) => Ok(number.to_array(Scalar::I64.into())?),
            weld_array::Operand::Float(_) => refuse("this index"),
        })
    };
    let arrays: Vec<Array> =
        items[before..items.len() - after].iter().map(array).collect::<Deferral<_>>()?;
    let axes_of =
        |array: &Array| if array.dtype() == Scalar::Bool.into() { array.rank() } else { 1 };
    let axes =
        before + after - rests.min(before + after) + arrays.iter().map(axes_of).sum::<usize>();
    // With `...`, one element is an array and not a scalar.
    let is_element = axes == rank && arrays.iter().all(|array| array.rank() == 0);
    if axes > rank || (rests > 0 && is_element) {
        return refuse("this index");
    }
    Ok((first, arrays))
}

fn as_mask((first, arrays): &(usize, Vec<Array>)) -> Option<&Array> {
    arrays
        .first()
        .filter(|mask| (*first, arrays.len()) == (0, 1) && mask.dtype() == Scalar::Bool.into())
}

fn step<'py>(
    mut call: Call<'_, 'py>,
    name: &'static str,
    function: &Bound<'py, PyAny>,
    array: Array,
    cost: f32,
) -> (Step, usize) {
    let mut step = call.step(name, function, array, cost);
    step.weight = WEIGHT;
    (step, call.size)
}

/// `args[0][args[1]]` for an advanced index, and the number of elements that it involves.
pub fn indexed<'py>(
    source: &mut dyn Source<'py>,
    args: &[Bound<'py, PyAny>; 2],
) -> Deferral<(Step, usize)> {
    let mut call = Call::new(args[0].py(), source, &["_a", "_key"], args, None)?;
    let whole = call.array("_a")?;
    // Reading a few rows of a large table is little work.
    call.forget_operands();
    let index = arrays_in(&mut call, &args[1], whole.rank())?;
    let array = match as_mask(&index) {
        Some(mask) => whole.select(mask)?,
        None => whole.take(index.0 as isize, &index.1)?,
    };
    let function = from_python!(call.py, "operator", "getitem")?;
    Ok(step(call, "index", function, array, INDEXING_COST))
}

/// What `args[0]` holds after `args[0][args[1]] = args[2]`.
pub fn assigned_at<'py>(
    source: &mut dyn Source<'py>,
    args: &[Bound<'py, PyAny>; 3],
) -> Deferral<(Step, usize)> {
    let mut call = Call::new(args[0].py(), source, &["_a", "_key", "_value"], args, None)?;
    let whole = call.array("_a")?;
    let value = super::assigned_value(&mut call, whole.dtype())?;
    let index = arrays_in(&mut call, &args[1], whole.rank())?;
    let Some(mask) = as_mask(&index) else { return refuse("assigning at integer indices") };
    super::check_assignable(&value, whole.dtype())?;
    let array = whole.with_selection(mask, value)?.in_order_of(&whole)?;
    let function = from_python!(call.py, "weld._replay", "assigned")?;
    Ok(step(call, "assign through a mask", function, array, INDEXING_COST))
}

/// What `args[0]` holds after `np.add.at(*args)`.
pub fn added_at<'py>(
    source: &mut dyn Source<'py>,
    args: &[Bound<'py, PyAny>; 3],
) -> Deferral<(Step, usize)> {
    let mut call = Call::new(args[0].py(), source, &["_a", "_key", "_value"], args, None)?;
    let (whole, value) = (call.array("_a")?, call.operand("_value")?);
    let (0, indices) = arrays_in(&mut call, &args[1], whole.rank())? else {
        return refuse("adding along a later axis");
    };
    // Compiled code copies the whole array.
    if indices.iter().map(Array::known_size).max() < Some(whole.shape()[0] / 8) {
        return Err(Refusal::Native);
    }
    let array = whole.add_at(&indices, value)?;
    if !fits(&array, &whole) {
        return refuse("adding to an array that is not in C order");
    }
    let function = from_python!(call.py, "weld._replay", "added_at")?;
    Ok(step(call, "add.at", function, array, ADD_AT_COST))
}
