//! What rewritten code does with distributed values.
//!
//! Their operations end no pending work. A reduction gives a placeholder like any other, so all that are
//! pending when the first is read share one pass over the data.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyModule, PyTuple};
use weld_array::{Array, Error};

use super::dispatch::Dispatcher;
use super::record::Reader;
use crate::cluster::{has_remote, is_in_use, is_remote};
use crate::deferred::{Recipe, Step};
use crate::errors::unsupported;
use crate::from_python;
use crate::numpy::{NdArray, dtype_of};
use crate::operations::{Refusal, Sink};

type Object<'py> = Bound<'py, PyAny>;

impl Dispatcher {
    /// The same as [`Dispatcher::call_remote`], for a function that has this name in `weld._cluster.capture`.
    pub(super) fn operate_remote<'py>(
        &self,
        name: &str,
        args: &[Object<'py>],
    ) -> PyResult<Option<Object<'py>>> {
        if !has_remote(args, None) {
            return Ok(None);
        }
        let function = args[0].py().import("weld._cluster.capture")?.getattr(name)?;
        self.call_remote(&function, args, None)
    }

    /// Makes the call, if it is an operation on distributed values.
    pub(super) fn call_remote<'py>(
        &self,
        function: &Object<'py>,
        args: impl IntoIterator<Item: std::borrow::Borrow<Object<'py>>> + Copy,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Option<Object<'py>>> {
        let py = function.py();
        if !is_in_use() {
            return Ok(None);
        }
        let owner = owner_of(function);
        let subject = owner.as_ref().unwrap_or(function);
        if !is_remote(subject) && !has_remote(args, keywords) {
            return Ok(None);
        }
        let resolved = from_python!(py, "weld._cluster.capture", "resolve")?.call1((function,))?;
        if resolved.is_none() {
            return Ok(None);
        }
        let args: Vec<_> =
            args.into_iter().map(|it| std::borrow::Borrow::borrow(&it).clone()).collect();
        let may_defer = self.session(|session| {
            let read: Vec<_> = args.iter().chain(&owner).cloned().collect();
            session.settle(py, session.survey(&read, keywords))?;
            Ok::<_, PyErr>(!session.is_guarded)
        })?;
        let call = from_python!(py, "weld._cluster.capture", "call")?;
        let outcome = call.call1((resolved, PyTuple::new(py, args)?, keywords, may_defer))?;
        let (result, is_promise): (Object<'py>, bool) = outcome.extract()?;
        if is_promise { self.await_later(&result) } else { Ok(result) }.map(Some)
    }

    /// The placeholder for a promise. One that has a `target` is folded into that instead.
    fn await_later<'py>(&self, promise: &Object<'py>) -> PyResult<Object<'py>> {
        let (py, step) = (promise.py(), step_for(promise)?);
        let placeholder = self.session(|session| {
            let mut reader = Reader::new(session);
            match reader.admit(py, step, usize::MAX).and_then(|step| reader.result(py, step)) {
                Ok(placeholder) => Ok(Some(placeholder)),
                Err(Refusal::Failed(error) | Refusal::Raised(error)) => Err(error),
                Err(_) => Ok(None),
            }
        })?;
        let value = placeholder.map_or_else(|| promise.call0(), Ok)?;
        let target: Option<[Object<'py>; 2]> = promise.getattr(intern!(py, "target"))?.extract()?;
        let Some([ufunc, array]) = target else { return Ok(value) };
        self.call_any(&ufunc, &PyTuple::new(py, [&array, &value, &array])?, None)?;
        Ok(py.None().into_bound(py))
    }
}

/// The object of a bound method, if that holds any data.
fn owner_of<'py>(function: &Object<'py>) -> Option<Object<'py>> {
    let py = function.py();
    let is_method = function.is_instance_of::<pyo3::types::PyCFunction>()
        || function.get_type().is(from_python!(py, "types", "MethodType").ok()?);
    let owner = is_method.then(|| function.getattr(intern!(py, "__self__")).ok())??;
    let ufunc = from_python!(py, "numpy", "ufunc").ok()?;
    Some(owner).filter(|it| !it.is_instance_of::<PyModule>() && !it.is_exact_instance(ufunc))
}

fn step_for(promise: &Object<'_>) -> PyResult<Step> {
    let py = promise.py();
    let dtype = dtype_of(promise.getattr(intern!(py, "dtype"))?.cast()?);
    let dtype = dtype.ok_or_else(|| unsupported(py, "a promise is of numbers".into()))?;
    let shape: Vec<usize> = promise.getattr(intern!(py, "shape"))?.extract()?;
    let flat = promise.getattr(intern!(py, "flat"))?.unbind();
    // After a failure NumPy replays the step, and the promise raises again what it has raised.
    let make = move || {
        Python::attach(|py| {
            let value = flat.bind(py).call0().map_err(|error| Error::Invalid(error.to_string()))?;
            let array = NdArray::of(&value).expect("it is an array");
            // SAFETY: it is a new array, which no one else has.
            let lent = unsafe { array.lend() };
            lent.map_err(Error::Invalid)?.to_object()
        })
    };
    let (function, args, keywords) = (Some(promise.clone().unbind()), Vec::new(), Vec::new());
    let array = Array::later(dtype, &shape, false, make);
    Ok(Step::new("combine", array, Some(Recipe { function, args, keywords })))
}
