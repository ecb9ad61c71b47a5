//! NumPy's functions, methods and operators as steps: names, and the reading of arguments.

mod arguments;
mod call;
mod catalog;
mod indexing;
mod ordering;
mod request;
mod table;

use std::sync::Arc;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyList;
use weld_array::{Array, DType, Error, Layout, Operand, Scalar};

pub use self::call::{Call, Found, Source, items_of};
pub use self::catalog::{Catalog, Known, Operator, RESHAPES, VIEW_METHODS, VIEWS};
pub use self::indexing::{Key, added_at, assigned_at, bounds_of, indexed};
pub use self::request::{Request, Sink};
pub use self::table::Operation;
use crate::deferred::{Arg, Recipe, Step};
use crate::from_python;
use crate::numpy::descr_of;

/// Why an operation is not deferred.
pub enum Refusal {
    /// Weld cannot do it, for this reason.
    Fallback(String),
    /// It is meant for NumPy: it is small, or a job for BLAS.
    Native,
    /// It can be, once its operands have their values.
    NeedsValues,
    /// It can be, once these steps have theirs.
    NeedsSteps(Vec<Arc<Step>>),
    /// It can be, once this has its answer.
    Asks(weld_frame::Question),
    /// It can be, once all writes are made.
    NeedsWrites,
    /// Looking at it raised this.
    Raised(PyErr),
    /// It was deferred, and then it or earlier work raised this. Or an interrupt or an exit came.
    Failed(PyErr),
}

pub type Deferral<T> = Result<T, Refusal>;

impl From<Error> for Refusal {
    fn from(error: Error) -> Refusal {
        match error {
            Error::OpenLength => Refusal::NeedsValues,
            other => Refusal::Fallback(other.to_string()),
        }
    }
}

impl From<String> for Refusal {
    fn from(reason: String) -> Refusal {
        Refusal::Fallback(reason)
    }
}

impl From<PyErr> for Refusal {
    fn from(error: PyErr) -> Refusal {
        match Python::attach(|py| error.is_instance_of::<PyException>(py)) {
            true => Refusal::Raised(error),
            false => Refusal::Failed(error),
        }
    }
}

pub fn refuse<T>(what: impl std::fmt::Display) -> Deferral<T> {
    Err(Refusal::Fallback(format!("{what} is not compiled")))
}

/// Refuses an operation whose results were different before NumPy 2.4.1, if NumPy is that old.
fn require_latest_rules(py: Python<'_>, what: &str) -> Deferral<()> {
    match from_python!(py, "weld._replay", "HAS_LATEST_RULES")?.is_truthy()? {
        true => Ok(()),
        false => refuse(format_args!("before NumPy 2.4.1, {what}")),
    }
}

/// What an array holds after `target[...] = value`, in the order of the target's memory.
pub fn assignment<'py>(
    source: &mut dyn Source<'py>,
    target: &Array,
    value: &Bound<'py, PyAny>,
) -> Deferral<Step> {
    let mut call = Call::new(value.py(), source, &["_value"], std::slice::from_ref(value), None)?;
    let operand = assigned_value(&mut call, target.dtype())?;
    assigned(call.py, target, operand, call.arg_of(value))
}

/// NumPy checks the range of each number in a list.
fn assigned_value(call: &mut Call<'_, '_>, to: DType) -> Deferral<Operand> {
    let object = call.require("_value")?;
    let value = call.operand_of(&object)?;
    let is_inexact = value.as_array().is_some_and(|value| !value.dtype().casts_exactly(to));
    if object.is_instance_of::<PyList>() && to.scalar().is_integer() && is_inexact {
        return refuse("assigning a list of another type to integers");
    }
    Ok(value)
}

/// The same as `assignment`, for a value that has been read.
pub fn assigned(py: Python<'_>, target: &Array, value: Operand, arg: Arg) -> Deferral<Step> {
    let (dtype, layout) = (target.dtype(), target.layout());
    check_assignable(&value, dtype)?;
    if target.is_open() {
        return Err(Refusal::NeedsValues);
    }
    let array =
        value.to_array(dtype)?.broadcast_to(&layout.shape)?.copy_in_order(&layout.order())?;
    let shape = pyo3::types::PyTuple::new(py, layout.shape.iter())?.into_any();
    let args = vec![
        Arg::Object(shape.unbind()),
        arg,
        Arg::Object(descr_of(py, dtype)?.into_any().unbind()),
    ];
    let function = Some(from_python!(py, "numpy", "full")?.clone().unbind());
    Ok(Step::new("assign", array, Some(Recipe { function, args, keywords: Vec::new() })))
}

/// NumPy checks the range of a scalar that is assigned, though not of an array.
fn check_assignable(value: &Operand, to: DType) -> Deferral<()> {
    let fits = |value: &Array| value.dtype().casts_exactly(to) || to == Scalar::Bool.into();
    let is_checked = |value: &Array| value.rank() == 0 && !to.scalar().is_float() && !fits(value);
    match value.as_array().is_some_and(is_checked) {
        true => refuse("assigning a scalar of another type to integers"),
        false => Ok(()),
    }
}

/// Whether a new result can be the contents of `target` as it is.
pub fn fits(result: &Array, target: &Array) -> bool {
    let wanted = Layout::ordered(target.shape(), &target.layout().order());
    (result.dtype(), result.is_open()) == (target.dtype(), target.is_open())
        && result.layout().is_same(&wanted)
}
