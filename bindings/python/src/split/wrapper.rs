//! What `weld.splittable` gives. On plain values it adds as little as it can to its function.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};

use super::Object;
use crate::from_python;
use crate::numpy::NdArray;

#[pyclass(frozen, subclass, module = "weld._native")]
pub struct Splittable {
    function: Py<PyAny>,
}

#[pymethods]
impl Splittable {
    #[new]
    fn new(function: Py<PyAny>, annotation: &Object<'_>) -> Splittable {
        // That is for `__init__`.
        _ = annotation;
        Splittable { function }
    }

    #[pyo3(signature = (*args, **keywords))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let py = this.py();
        let classes = from_python!(py, "weld._split.lazy", "LAZY")?;
        let is_lazy = |value: &Object<'py>| {
            NdArray::of(value).is_none()
                && !value.is_exact_instance_of::<PyFloat>()
                && value.get_type().is_subclass(classes).unwrap_or(false)
        };
        if args.iter_borrowed().any(|arg| is_lazy(&arg))
            || keywords.into_iter().flatten().any(|(_, value)| is_lazy(&value))
        {
            return this.call_method1(intern!(py, "_put_off"), (args, keywords));
        }
        this.get().function.bind(py).call(args, keywords)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.function)
    }
}
