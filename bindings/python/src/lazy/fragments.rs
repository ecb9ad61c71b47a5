//! Weld text applied to lazy values.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;
use weld::{Fragment, Object, Type};
use weld_array::{Array, Check};

use super::Lazy;
use super::evaluation::{bounded, compute};
use crate::deferred::{Arg, Batch, Recipe, Step};
use crate::errors::{array_error, to_python};
use crate::values::{Access, Place, field_of, to_object};

/// The native part of `weld.LazyValue`: a result that is no array.
#[pyclass(frozen, module = "weld._native")]
pub struct Term {
    pub(super) object: Object<'static>,
}

#[pymethods]
impl Term {
    #[getter]
    fn r#type(&self) -> String {
        self.object.ty().to_string()
    }

    fn count_fields(&self) -> PyResult<usize> {
        match self.object.ty().fields().len() {
            0 => Err(PyTypeError::new_err(format!("a lazy {} has no fields", self.object.ty()))),
            count => Ok(count),
        }
    }

    /// The index may count from the end.
    fn field<'py>(&self, py: Python<'py>, index: isize) -> PyResult<Bound<'py, PyAny>> {
        let count = self.count_fields()? as isize;
        if !(-count..count).contains(&index) {
            let ty = self.object.ty();
            return Err(PyIndexError::new_err(format!("{ty} has no field {index}")));
        }
        let field = field_of(&self.object, index.rem_euclid(count) as usize);
        lazy_of(py, field.map_err(|error| to_python(py, error))?, Vec::new(), 0)
    }
}

/// The parameters of a fragment.
#[pyclass(frozen, module = "weld._native")]
pub struct Params(Vec<(String, Option<Type>)>);

#[pymethods]
impl Params {
    #[new]
    fn new(py: Python<'_>, code: &str) -> PyResult<Params> {
        Fragment::new(code).params().map(Params).map_err(|error| to_python(py, error))
    }
}

/// Applies Weld text to lazy arrays, terms and plain values. The last get the types that `params`
/// declares.
#[pyfunction]
pub fn fragment<'py>(
    py: Python<'py>,
    code: &str,
    args: Vec<Bound<'py, PyAny>>,
    params: Option<&Params>,
) -> PyResult<Bound<'py, PyAny>> {
    let (mut objects, mut operands, mut depth) = (Vec::new(), Vec::new(), 0);
    for (position, arg) in args.iter().enumerate() {
        objects.push(if let Ok(term) = arg.cast::<Term>() {
            term.get().object.clone()
        } else if let Ok(lazy) = arg.cast::<Lazy>().map(Bound::get) {
            let value = if lazy.value().array.rank() > 1 { lazy.closed(py)? } else { lazy.value() };
            lend(py, value.step.clone())?;
            // Lowering a frame's column may run programs, which must have the settings.
            if Batch::new(vec![value.step.clone()], Vec::new()).has_tables() {
                compute(py, vec![value.step.clone()])?;
            }
            let object = value.array.to_nested_object().map_err(|error| array_error(py, error))?;
            depth = depth.max(lazy.depth());
            operands.push(Arg::Value(value));
            object
        } else {
            let param = params.and_then(|params| params.0.get(position));
            let place = param.map_or(Place::Position(position), |(name, _)| Place::Param(name));
            to_object(arg, param.and_then(|param| param.1), &place, Access::Copy)?
        });
    }
    let result = Fragment::new(code).apply(&objects).map_err(|error| to_python(py, error))?;
    lazy_of(py, result, operands, depth)
}

/// Marks all that an object may read, since that holds memory and not steps. NumPy cannot take over
/// within an object either, so the steps where it may have to are computed first.
pub(super) fn lend(py: Python<'_>, last: Arc<Step>) -> PyResult<()> {
    let (mut pending, mut uncertain) = (vec![last], Vec::new());
    while let Some(step) = pending.pop() {
        // The arrays behind a frame have been marked.
        if step.table().is_none() && !step.is_lent.swap(true, Relaxed) {
            step.each_operand(|operand| pending.push(operand.clone()));
            if matches!(step.array().check(), Some(Check::NoTies | Check::Ascending)) {
                uncertain.push(step);
            }
        }
    }
    compute(py, uncertain)
}

/// If a run fails, NumPy computes the `operands`, and so raises its own errors.
fn lazy_of<'py>(
    py: Python<'py>,
    object: Object<'static>,
    operands: Vec<Arg>,
    depth: u32,
) -> PyResult<Bound<'py, PyAny>> {
    if !Array::can_hold(object.ty()) {
        return Ok(Bound::new(py, Term { object })?.into_any());
    }
    let array = Array::from_object(object).map_err(|error| array_error(py, error))?;
    let recipe = Recipe { function: None, args: operands, keywords: Vec::new() };
    let step = bounded(py, Step::new("fragment", array, Some(recipe)), depth)?;
    Ok(Bound::new(py, Lazy::result(step, depth))?.into_any())
}
