//! Has NumPy or pandas compute a step.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use super::{Arg, Failure, Recipe, Step, is_of_data};
use crate::errors::array_error;
use crate::from_python;
use crate::numpy::{NdArray, descr_of, to_numpy, to_numpy_or_scalar};
use crate::run::run;
use crate::settings::context;
use crate::split::value_of;

/// Its operands have their values.
pub fn replay(py: Python<'_>, step: &Step) -> Result<(), Failure> {
    let Some(recipe) = step.recipe().filter(|_| !step.is_evaluated()) else { return Ok(()) };
    if let Err(error) = compute(py, step, &recipe) {
        let is_of_data = is_of_data(py, &error);
        // An annotated function's own frames say more than the line of its call.
        let has_frames = recipe.function.is_none() && error.traceback(py).is_some();
        let at_site = step.site.as_ref().filter(|_| is_of_data && !has_frames).and_then(|site| {
            let raise = from_python!(py, "weld._replay", "raise_at").ok()?;
            raise.call1((error.clone_ref(py).into_value(py), &site.code, site.line)).err()
        });
        return Err(Failure {
            error: at_site.unwrap_or(error),
            step: is_of_data.then_some(step.number),
        });
    }
    step.forget_recipe();
    Ok(())
}

fn compute(py: Python<'_>, step: &Step, recipe: &Recipe) -> PyResult<()> {
    let Some(function) = &recipe.function else {
        let plan =
            weld_array::Plan::new([step.array()], []).map_err(|error| array_error(py, error))?;
        return run(py, &mut context(), |context| plan.run(context))?
            .map_err(|error| array_error(py, error));
    };
    let keywords = to_dict(py, &recipe.keywords)?;
    let result = function
        .bind(py)
        .call(PyTuple::new(py, to_objects(py, &recipe.args)?)?, Some(&keywords))?;
    if let Some(table) = step.table() {
        table.complete(result);
        return Ok(());
    }
    let result = conformed(step, result)?;
    let array = NdArray::of(&result).expect("it is an array");
    // SAFETY: it has the step's type and layout, and no one else has its memory.
    unsafe { step.array().complete(array.origin(), array.size(), result.clone().unbind()) };
    Ok(())
}

/// The result with the layout that the step has promised.
fn conformed<'py>(step: &Step, result: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let (py, promised) = (result.py(), step.array());
    let fits = |(dtype, layout): (_, weld_array::Layout)| {
        dtype == promised.dtype()
            && if promised.is_open() {
                layout.is_contiguous()
            } else {
                layout.is_same(promised.layout())
            }
    };
    // A frame may give a view of its own memory, where the step has promised a new array.
    let is_own = |array: NdArray<'_, '_>| array.is_writable() || promised.rank() < 2;
    if NdArray::of(&result).is_some_and(|array| is_own(array) && array.describe().is_ok_and(fits)) {
        return Ok(result);
    }
    let shape = (!promised.is_open()).then(|| promised.shape().to_vec());
    let details =
        (result, shape, descr_of(py, promised.dtype())?, promised.layout().order().to_vec());
    from_python!(py, "weld._replay", "in_order")?.call1(details)
}

fn to_objects<'py>(py: Python<'py>, args: &[Arg]) -> PyResult<Vec<Bound<'py, PyAny>>> {
    args.iter().map(|arg| to_object(py, arg)).collect()
}

fn to_dict<'py>(py: Python<'py>, items: &[(Py<PyAny>, Arg)]) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    items.iter().try_for_each(|(key, arg)| dict.set_item(key, to_object(py, arg)?))?;
    Ok(dict)
}

fn to_object<'py>(py: Python<'py>, arg: &Arg) -> PyResult<Bound<'py, PyAny>> {
    match arg {
        Arg::Object(object) => Ok(object.bind(py).clone()),
        Arg::Value(value) if let Some(object) = value_of(py, &value.array) => Ok(object),
        Arg::Value(value) if value.is_scalar => to_numpy_or_scalar(py, &value.array),
        Arg::Value(value) => to_numpy(py, &value.array),
        Arg::Table(step) => Ok(step.table().and_then(|it| it.object(py)).expect("it is evaluated")),
        Arg::Dict(items) => Ok(to_dict(py, items)?.into_any()),
        Arg::Tuple(items) => Ok(PyTuple::new(py, to_objects(py, items)?)?.into_any()),
        Arg::List(items) => Ok(PyList::new(py, to_objects(py, items)?)?.into_any()),
    }
}
