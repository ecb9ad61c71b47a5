//! Calls of jitted functions, which join the pending work where they can.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyTuple};
use weld_array::{Array, Scalar};

use super::record::Reader;
use super::session::Session;
use crate::deferred::{Arg, Recipe, Step};
use crate::from_python;
use crate::jit::Jit;
use crate::numpy::{NdArray, is_scalar, read_scalar, to_numpy_or_scalar};
use crate::operations::{Deferral, Found, Refusal, Sink, Source};

type Object<'py> = Bound<'py, PyAny>;

/// About the nanoseconds that the function takes for an element when it is called by itself.
const COST: f32 = 1.0;
const WEIGHT: u32 = 8;

impl Session {
    /// If this gives nothing, the call is safe to make.
    pub(super) fn call_jitted<'py>(
        &mut self,
        function: &Object<'py>,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Option<Object<'py>>> {
        let (py, all) = (function.py(), args.iter().collect::<Vec<_>>());
        let is_plain = |arg: &Object<'_>| NdArray::of(arg).is_some() || number(arg).is_some();
        let mut result = None;
        if keywords.is_none_or(|it| it.is_empty()) && all.iter().all(is_plain) {
            let defer = |reader: &mut Reader<'_>| defer(reader, function, args);
            result = self.record(py, ("weld.jit", false), &all, None, defer)?;
        }
        if result.is_none() {
            self.flush(py)?;
        }
        Ok(result)
    }
}

fn number(object: &Object<'_>) -> Option<Array> {
    if is_scalar(object) {
        return read_scalar(object);
    }
    let truth = object.extract::<bool>().ok().map(Array::scalar);
    let int = || object.cast_exact::<PyInt>().ok()?.extract::<i64>().ok().map(Array::scalar);
    truth
        .or_else(int)
        .or_else(|| Some(Array::scalar(object.cast_exact::<pyo3::types::PyFloat>().ok()?.value())))
}

fn defer<'py>(
    reader: &mut Reader<'_>,
    function: &Object<'py>,
    args: &Bound<'py, PyTuple>,
) -> Deferral<Object<'py>> {
    let (py, mut found) = (function.py(), Vec::new());
    for arg in args {
        let plain = || Some(Found { array: number(&arg)?, arg: Arg::Object(arg.clone().unbind()) });
        found.push(reader.find(&arg)?.or_else(plain).ok_or(Refusal::Native)?);
    }
    if found.iter().any(|it| it.array.is_open()) {
        return Err(Refusal::NeedsValues);
    }
    let inputs: Vec<_> = found.iter().map(|it| it.array.clone()).collect();
    let known: Vec<_> =
        args.iter().map(|it| it.cast_exact::<PyInt>().ok()?.extract().ok()).collect();
    let jit = function.cast::<Jit>().map_err(PyErr::from)?.get();
    // Whatever keeps it from compiling is raised by the call itself.
    let joined = jit
        .joined(args, |it| it.apply(&inputs, &known).map(|results| Some((results?, it.is_tuple))));
    let Ok(Some(Ok(Some((results, is_tuple))))) = joined else { return Err(Refusal::Native) };

    let size = inputs.iter().chain(&results).map(Array::known_size).max().unwrap_or(0);
    if results.iter().any(|result| result.layout().size() == 0) {
        return Err(Refusal::Native);
    }
    let as_tuple = || from_python!(py, "weld._replay", "as_tuple")?.call1((function,));
    let whole = if is_tuple { function.clone() } else { as_tuple()? };
    let parts = from_python!(py, "weld._replay", "Parts")?.call1((whole,))?;
    let mut steps = Vec::new();
    for (number, result) in results.into_iter().enumerate() {
        let function = parts.get_item(number)?;
        let args = found.iter().map(|it| it.arg.clone_ref(py)).collect();
        let mut step = Step::new(
            "weld.jit",
            result,
            Some(Recipe { function: Some(function.unbind()), args, keywords: Vec::new() }),
        );
        (step.cost, step.weight) = (COST * size as f32, WEIGHT);
        steps.push(reader.admit(py, step, size)?);
    }
    // A jitted function gives Python's own numbers, and those cannot be pending.
    if steps.iter().any(|step| step.array().rank() == 0) {
        reader.session.force(py, steps.clone()).map_err(Refusal::Failed)?;
    }
    // If it was called after all, a sum of no terms may have stayed an `int`.
    let (called, mut objects) = (parts.getattr("result")?, Vec::new());
    for (number, step) in steps.into_iter().enumerate() {
        let is_plain =
            matches!(step.array().dtype().scalar(), Scalar::Bool | Scalar::I64 | Scalar::F64);
        objects.push(match step.array().rank() {
            0 if !called.is_none() => called.get_item(number)?,
            0 if is_plain => to_numpy_or_scalar(py, step.array())?.call_method0("item")?,
            _ => reader.result(py, step)?,
        });
    }
    Ok(if is_tuple { PyTuple::new(py, objects)?.into_any() } else { objects.remove(0) })
}
