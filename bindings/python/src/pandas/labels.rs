//! The labels of columns, to and from Python.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PyString};
use weld_frame::{Frame, Label};

use crate::operations::{Deferral, refuse};

type Object<'py> = Bound<'py, PyAny>;

/// The dtype of a frame's labels. It stays through most operations, even if the labels that are left
/// would have another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LabelType {
    Text,
    Integer,
    Object,
}

impl LabelType {
    pub const ALL: [LabelType; 3] = [LabelType::Text, LabelType::Integer, LabelType::Object];

    /// What pandas infers for a frame's labels.
    pub fn of(frame: &Frame) -> LabelType {
        match frame.columns().first() {
            Some((Label::Int(_), _)) => LabelType::Integer.widened_for(frame),
            _ => LabelType::Text.widened_for(frame),
        }
    }

    pub fn widened_for(self, frame: &Frame) -> LabelType {
        let is_held = |(label, _): &(Label, _)| {
            matches!(label, Label::Int(_)) == (self == LabelType::Integer)
        };
        if frame.columns().iter().all(is_held) { self } else { LabelType::Object }
    }
}

/// The name of a series or of a level.
pub fn name_of(object: &Object<'_>) -> Deferral<Label> {
    if object.is_none() { Ok(Label::None) } else { label_of(object) }
}

/// That of a column, which is text or an integer.
pub fn label_of(object: &Object<'_>) -> Deferral<Label> {
    let number = object.cast_exact::<PyInt>().ok().and_then(|number| number.extract().ok());
    match (object.cast_exact::<PyString>(), number) {
        (Ok(text), _) => Ok(Label::from(&*text.to_cow()?)),
        (_, Some(number)) => Ok(Label::Int(number)),
        _ => refuse(format_args!("a label of type {}", object.get_type().name()?)),
    }
}

pub fn is_label(object: &Object<'_>) -> bool {
    object.is_exact_instance_of::<PyString>() || object.is_exact_instance_of::<PyInt>()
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
