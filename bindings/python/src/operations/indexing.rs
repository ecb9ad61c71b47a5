//! What stands between square brackets.

use pyo3::prelude::*;
use pyo3::types::{PyEllipsis, PyInt, PyList, PySlice, PyTuple};
use weld_array::{Array, DType, Index};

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

fn is_integer(item: &Bound<'_, PyAny>) -> bool {
    item.is_exact_instance_of::<PyInt>()
        || read_scalar(item).is_some_and(
            |scalar| matches!(scalar.dtype(), DType::Number(scalar) if scalar.is_integer()),
        )
}

fn items_in<'py>(key: &Bound<'py, PyAny>) -> Vec<Bound<'py, PyAny>> {
    key.cast_exact::<PyTuple>().map_or_else(|_| vec![key.clone()], |items| items.iter().collect())
}

pub fn bounds_of<'py>(item: &Bound<'py, PyAny>) -> Option<[Bound<'py, PyAny>; 3]> {
    let (slice, py) = (item.cast_exact::<PySlice>().ok()?, item.py());
    let names = [pyo3::intern!(py, "start"), pyo3::intern!(py, "stop"), pyo3::intern!(py, "step")];
    Some(names.map(|name| slice.getattr(name).expect("a slice has its bounds")))
}

/// The key of an advanced index.
fn read_key<'py>(call: &mut Call<'_, 'py>, key: &Bound<'py, PyAny>) -> Deferral<Vec<Index>> {
    let read = |item: &Bound<'py, PyAny>| {
        Ok(match bounds_of(item) {
            Some(bounds) => {
                let [start, stop, step] = bounds
                    .map(|bound| (!bound.is_none()).then(|| call.integer_of(&bound)).transpose());
                Index::Slice([start?, stop?, step?])
            }
            None if item.is_none() => Index::NewAxis,
            None if item.is_exact_instance_of::<PyEllipsis>() => Index::Rest,
            None if is_integer(item) => Index::At(call.integer_of(item)?),
            None => Index::Array(call.array_of(item)?),
        })
    };
    items_in(key).iter().map(read).collect()
}

/// Applies `work` to the key. If that needs the lengths of its masks, they become indices first.
fn with_key<'py, T>(
    call: &mut Call<'_, 'py>,
    has_open_operand: bool,
    key: &Bound<'py, PyAny>,
    mut work: impl FnMut(&[Index]) -> Deferral<T>,
) -> Deferral<T> {
    let read = read_key(call, key)?;
    let is_open = |item: &Index| matches!(item, Index::Array(array) if array.is_open());
    match work(&read) {
        Err(Refusal::NeedsValues) if !has_open_operand && !read.iter().any(is_open) => {}
        outcome => return outcome,
    }
    let (items, mut unmasked) = (items_in(key), Vec::new());
    let masks = items.iter().zip(&read).filter(|(_, index)| index.as_mask().is_some());
    let mut masks = call.values_of(masks.map(|(item, _)| item))?.into_iter();
    for index in &read {
        let Some(mask) = index.as_mask().and_then(|_| masks.next()) else {
            unmasked.push(index.clone());
            continue;
        };
        for indices in from_python!(call.py, "numpy", "nonzero")?.call1((mask,))?.try_iter()? {
            unmasked.push(Index::Array(call.array_of(&indices?)?));
        }
    }
    work(&unmasked)
}

/// Whether so few elements are written that NumPy is done before compiled code has copied the array.
fn is_sparse(written: usize, whole: usize) -> bool {
    written < whole / 8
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
    let array = with_key(&mut call, whole.is_open(), &args[1], |key| match whole.index(key)? {
        // With `...`, one element is an array and not a scalar.
        array if array.rank() == 0 && key.iter().any(|item| matches!(item, Index::Rest)) => {
            refuse("this index")
        }
        array => Ok(array),
    })?;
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
    super::check_assignable(&value, whole.dtype())?;
    let is_open = value.as_array().is_some_and(Array::is_open);
    let array = with_key(&mut call, whole.is_open() || is_open, &args[1], |key| {
        if key.iter().all(|item| item.as_mask().is_none())
            && is_sparse(whole.index(key)?.known_size(), whole.known_size())
        {
            return Err(Refusal::Native);
        }
        Ok(whole.with_assigned(key, value.clone())?)
    })?;
    let function = from_python!(call.py, "weld._replay", "assigned")?;
    Ok(step(call, "assign at an index", function, array, INDEXING_COST))
}

/// What `args[0]` holds after `np.add.at(*args)`.
pub fn added_at<'py>(
    source: &mut dyn Source<'py>,
    args: &[Bound<'py, PyAny>; 3],
) -> Deferral<(Step, usize)> {
    let mut call = Call::new(args[0].py(), source, &["_a", "_key", "_value"], args, None)?;
    let (whole, value) = (call.array("_a")?, call.operand("_value")?);
    let leading = |item: Index| match item {
        Index::Array(indices) => Ok(indices),
        Index::At(index) => Ok(Array::scalar(index as i64)),
        _ => refuse("adding along a later axis"),
    };
    let mut key = read_key(&mut call, &args[1])?;
    while key.len() <= whole.rank() && matches!(key.last(), Some(Index::Slice([None, None, None])))
    {
        key.pop();
    }
    let indices = key.into_iter().map(leading).collect::<Deferral<Vec<_>>>()?;
    if is_sparse(indices.iter().map(Array::known_size).max().unwrap_or(0), whole.shape()[0]) {
        return Err(Refusal::Native);
    }
    let array = whole.add_at(&indices, value)?;
    if !fits(&array, &whole) {
        return refuse("adding to an array that is not in C order");
    }
    let function = from_python!(call.py, "weld._replay", "added_at")?;
    Ok(step(call, "add.at", function, array, ADD_AT_COST))
}
