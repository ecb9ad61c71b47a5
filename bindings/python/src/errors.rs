//! Weld's errors as Python's exceptions.

use pyo3::exceptions::{PyIndexError, PyMemoryError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use weld::ErrorKind;
use weld_array::Check;

use crate::split::Raised;

pub fn to_python(py: Python<'_>, error: weld::Error) -> PyErr {
    if let Some(raised) = Raised::within(&error) {
        return raised.error.clone_ref(py);
    }
    let report = error.to_string();
    let report = report.strip_prefix("error: ").unwrap_or(&report);
    let class = match error.kind() {
        ErrorKind::Configuration => return PyValueError::new_err(report.to_owned()),
        ErrorKind::OutOfMemory => return PyMemoryError::new_err(report.to_owned()),
        ErrorKind::Signature => return PyTypeError::new_err(report.to_owned()),
        ErrorKind::Annotation => "AnnotationError",
        ErrorKind::Compile => "CompileError",
        ErrorKind::DivisionByZero => "DivisionError",
        ErrorKind::Internal => "Error",
        ErrorKind::MissingKey => "MissingKeyError",
        ErrorKind::OutOfBounds => "OutOfBoundsError",
        _ => "RunError",
    };
    exception(py, class, report)
}

pub fn unsupported(py: Python<'_>, reason: String) -> PyErr {
    exception(py, "UnsupportedError", &reason)
}

fn exception(py: Python<'_>, class: &str, report: &str) -> PyErr {
    let made = py.import("weld._errors").and_then(|errors| errors.call_method1(class, (report,)));
    made.map_or_else(|other| other, PyErr::from_value)
}

pub fn array_error(py: Python<'_>, error: weld_array::Error) -> PyErr {
    match error {
        weld_array::Error::Weld(error) => to_python(py, error),
        weld_array::Error::Failed(Check::IndexInRange) => PyIndexError::new_err(error.to_string()),
        other => PyValueError::new_err(other.to_string()),
    }
}
