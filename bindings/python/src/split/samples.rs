//! A few rows of an array, even if that is pending. Element-wise steps are replayed on such rows of
//! their operands, and a call has left its result for them.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFunction, PyTuple};
use weld_array::Ufunc;

use crate::deferred::{Arg, Step, Value};
use crate::from_python;
use crate::numpy::{NdArray, descr_of, to_numpy, to_numpy_or_scalar};
use crate::operations::{Deferral, Refusal};

type Object<'py> = Bound<'py, PyAny>;

const ELEMENT_WISE: &[&str] = &["astype", "clip", "copy", "round", "where"];
const BLANK: &[&str] = &["empty", "empty_like", "zeros", "zeros_like"];

/// `rows` evenly spread indices of one axis.
pub fn of<'py>(py: Python<'py>, array: &Arg, axis: usize, rows: usize) -> Deferral<Object<'py>> {
    let source = match array {
        Arg::Value(value) if value.step.is_evaluated() => to_numpy(py, &value.array)?,
        Arg::Value(value) => of_pending(py, value, axis, rows)?,
        Arg::Object(object) => object.bind(py).clone(),
        _ => unreachable!("an array is an object or a value"),
    };
    let shape = match array {
        Arg::Value(value) => value.array.shape().to_vec(),
        _ => NdArray::of(&source).expect("it is an array").shape().to_vec(),
    };
    Ok(from_python!(py, "weld._split.samples", "of_array")?.call1((source, shape, axis, rows))?)
}

/// It may have other rows, or lie along another axis.
fn of_pending<'py>(
    py: Python<'py>,
    value: &Value,
    axis: usize,
    rows: usize,
) -> Deferral<Object<'py>> {
    let (step, unknown) = (&value.step, || Refusal::NeedsSteps(vec![value.step.clone()]));
    if !value.array.layout().is_same(step.array().layout()) {
        return Err(unknown());
    }
    if step.sample(py).is_none() {
        step.set_sample(replayed(py, step, axis, rows)?.ok_or_else(unknown)?);
    }
    let has_rows = |sample: &Object<'py>| NdArray::of(sample).is_some_and(|it| it.size() > 0);
    step.sample(py).filter(has_rows).ok_or_else(unknown)
}

fn replayed<'py>(
    py: Python<'py>,
    step: &Step,
    axis: usize,
    rows: usize,
) -> Deferral<Option<Object<'py>>> {
    let (result, Some(recipe)) = (step.array(), step.recipe()) else { return Ok(None) };
    if BLANK.contains(&step.name) {
        let zeros = from_python!(py, "numpy", "zeros")?;
        return Ok(Some(zeros.call1((1, descr_of(py, result.dtype())?))?));
    }
    // Those in Python keep state, such as the other results of one call.
    let function = recipe
        .function
        .as_ref()
        .map(|it| it.bind(py))
        .filter(|it| !it.is_instance_of::<PyFunction>());
    let is_element_wise = Ufunc::named(step.name).is_some() || ELEMENT_WISE.contains(&step.name);
    let Some(function) = function.filter(|_| is_element_wise) else { return Ok(None) };
    let operand = |arg: &Arg| -> Deferral<Option<Object<'py>>> {
        let shape = match arg {
            Arg::Value(value) => value.array.shape().to_vec(),
            Arg::Object(object) => {
                NdArray::of(object.bind(py)).map_or(Vec::new(), |it| it.shape().to_vec())
            }
            _ => return Ok(None),
        };
        let own_axis = (axis + shape.len()).checked_sub(result.rank());
        Ok(Some(match (arg, own_axis.filter(|&own| shape[own] > 1)) {
            (_, Some(own)) => of(py, arg, own, rows)?,
            (Arg::Object(object), _) => object.bind(py).clone(),
            (Arg::Value(value), _) if value.step.is_evaluated() => {
                to_numpy_or_scalar(py, &value.array)?
            }
            (Arg::Value(value), _) => return Err(Refusal::NeedsSteps(vec![value.step.clone()])),
            _ => return Ok(None),
        }))
    };
    let Some(args) = recipe.args.iter().map(operand).collect::<Deferral<Option<Vec<_>>>>()? else {
        return Ok(None);
    };
    let keywords = PyDict::new(py);
    for (name, arg) in &recipe.keywords {
        let Some(value) = operand(arg)? else { return Ok(None) };
        keywords.set_item(name, value)?;
    }
    let quiet = from_python!(py, "weld._replay", "quiet")?.call1((function,))?;
    Ok(quiet.call(PyTuple::new(py, args)?, Some(&keywords)).ok())
}
