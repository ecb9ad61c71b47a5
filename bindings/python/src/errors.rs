//! Weld's errors as Python's exceptions.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::from_python;

pub fn to_python(py: Python<'_>, error: weld::Error) -> PyErr {
    let report = error.to_string();
    let details =
        (format!("{:?}", error.kind()), report.strip_prefix("error: ").unwrap_or(&report));
    match from_python!(py, "weld._errors", "exception").and_then(|make| make.call1(details)) {
        Ok(exception) => PyErr::from_value(exception),
        Err(other) => other,
    }
}

pub fn array_error(py: Python<'_>, error: weld_array::Error) -> PyErr {
    match error {
        weld_array::Error::Weld(error) => to_python(py, error),
        other => PyValueError::new_err(other.to_string()),
    }
}
