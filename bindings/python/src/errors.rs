//! Weld's errors as Python's exceptions.

use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use weld_array::Check;

use crate::from_python;
use crate::split::Raised;

pub fn to_python(py: Python<'_>, error: weld::Error) -> PyErr {
    if let Some(raised) = Raised::within(&error) {
        return raised.error.clone_ref(py);
    }
    let report = error.to_string();
    exception(py, &format!("{:?}", error.kind()), report.strip_prefix("error: ").unwrap_or(&report))
}

pub fn unsupported(py: Python<'_>, reason: String) -> PyErr {
    exception(py, "Unsupported", &reason)
}

pub fn annotation_error(py: Python<'_>, name: &str, flaw: &str) -> PyErr {
    exception(py, "Annotation", &format!("the annotation of `{name}` does not hold: {flaw}"))
}

fn exception(py: Python<'_>, kind: &str, report: &str) -> PyErr {
    match from_python!(py, "weld._errors", "exception").and_then(|make| make.call1((kind, report)))
    {
        Ok(exception) => PyErr::from_value(exception),
        Err(other) => other,
    }
}

pub fn array_error(py: Python<'_>, error: weld_array::Error) -> PyErr {
    match error {
        weld_array::Error::Weld(error) => to_python(py, error),
        weld_array::Error::Failed(Check::IndexInRange) => PyIndexError::new_err(error.to_string()),
        other => PyValueError::new_err(other.to_string()),
    }
}
