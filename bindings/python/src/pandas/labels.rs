//! The labels of columns, to and from Python.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PyString};
use weld_frame::Label;

use crate::operations::{Deferral, refuse};

type Object<'py> = Bound<'py, PyAny>;

/// The name of a series or of a level.
pub fn name_of(object: &Object<'_>) -> Deferral<Label> {
    match object.cast_exact::<PyInt>().ok().and_then(|number| number.extract().ok()) {
        _ if object.is_none() => Ok(Label::None),
        Some(number) => Ok(Label::Int(number)),
        None => label_of(object),
    }
}

/// That of a column, which is text.
pub fn label_of(object: &Object<'_>) -> Deferral<Label> {
    match object.cast_exact::<PyString>() {
        Ok(text) => Ok(Label::from(&*text.to_cow()?)),
        Err(_) => refuse(format_args!("a label of type {}", object.get_type().name()?)),
    }
}

/// One label, or a list of them.
pub fn labels_of(object: &Object<'_>) -> Deferral<Vec<Label>> {
    match object.cast_exact::<PyList>() {
        Ok(list) => list.iter().map(|item| label_of(&item)).collect(),
        Err(_) => Ok(vec![label_of(object)?]),
    }
}

pub fn label_to_python<'py>(py: Python<'py>, label: &Label) -> PyResult<Object<'py>> {
    match label {
        Label::None => py.None().into_bound_py_any(py),
        Label::Text(text) => (**text).into_bound_py_any(py),
        Label::Int(number) => number.into_bound_py_any(py),
        Label::Pair(pair) => {
            (label_to_python(py, &pair.0)?, label_to_python(py, &pair.1)?).into_bound_py_any(py)
        }
    }
}

pub fn labels_to_python<'a, 'py>(
    py: Python<'py>,
    labels: impl IntoIterator<Item = &'a Label>,
) -> PyResult<Vec<Object<'py>>> {
    labels.into_iter().map(|label| label_to_python(py, label)).collect()
}
