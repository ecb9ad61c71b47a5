//! Python's objects and code on the engine's threads.

use std::any::Any;
use std::fmt;
use std::ops::Range;

use pyo3::intern;
use pyo3::prelude::*;
use weld::Object;
use weld::split::{Extent, Outcome, SplitType};
use weld_array::Array;

use super::ports::Form;
use crate::run::forget_interrupt;
use crate::threads::attach;

/// An exception from an annotated function or a split type, on its way through the engine.
#[derive(Debug)]
pub struct Raised {
    pub error: PyErr,
    /// No step of the call has a lower number. None if the library can replay the call.
    pub step: Option<u64>,
    text: String,
}

impl Raised {
    pub fn within(error: &weld::Error) -> Option<&Raised> {
        std::error::Error::source(error)?.downcast_ref()
    }
}

impl fmt::Display for Raised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Raised {}

/// Runs Python's code for a step.
pub fn attached<T>(step: Option<u64>, work: impl FnOnce(Python<'_>) -> PyResult<T>) -> Outcome<T> {
    attach(|py| {
        work(py).map_err(|error| {
            forget_interrupt();
            Raised { text: error.to_string(), error, step }.into()
        })
    })
}

pub fn object_of(value: Bound<'_, PyAny>) -> Object<'static> {
    Object::from_host(value.unbind())
}

/// What an opaque array stands for, once it is evaluated.
pub fn value_of<'py>(py: Python<'py>, array: &Array) -> Option<Bound<'py, PyAny>> {
    Some(array.as_host::<Py<PyAny>>()?.bind(py).clone())
}

/// A `weld.split.SplitType`.
pub struct HostType {
    ty: Py<PyAny>,
    name: String,
    has_rows_in_pieces: bool,
    form: Form,
    step: Option<u64>,
}

impl HostType {
    pub fn new(ty: &Bound<'_, PyAny>, form: Form, step: Option<u64>) -> PyResult<HostType> {
        let has_rows_in_pieces = ty.getattr(intern!(ty.py(), "has_rows_in_pieces"))?.is_truthy()?;
        let (name, ty) = (ty.repr()?.to_string(), ty.clone().unbind());
        Ok(HostType { ty, name, has_rows_in_pieces, form, step })
    }

    /// `work` gets the split type and the values.
    fn with<T>(
        &self,
        values: &[&Object<'_>],
        work: impl for<'py> FnOnce(&Bound<'py, PyAny>, Vec<Bound<'py, PyAny>>) -> PyResult<T>,
    ) -> Outcome<T> {
        attached(self.step, |py| {
            let values = values.iter().map(|value| self.form.to_python(py, value, false));
            work(self.ty.bind(py), values.collect::<PyResult<_>>()?)
        })
    }
}

impl SplitType for HostType {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn matches(&self, other: &dyn SplitType) -> bool {
        (other as &dyn Any).downcast_ref::<HostType>().is_some_and(|other| {
            self.ty.is(&other.ty)
                || attached(None, |py| self.ty.bind(py).eq(&other.ty)).is_ok_and(|it| it)
        })
    }

    fn prepare<'a>(&self, value: &Object<'a>) -> Outcome<Object<'a>> {
        self.with(&[value], |ty, value| ty.call_method1("prepare", (&value[0],)).map(object_of))
    }

    fn measure(&self, value: &Object<'_>) -> Outcome<Extent> {
        self.with(&[value], |ty, value| {
            let rows: usize = ty.call_method1("length", (&value[0],))?.extract()?;
            let row_bytes = ty.call_method1("row_bytes", (&value[0],))?.extract()?;
            Ok(Extent { rows, row_bytes })
        })
    }

    fn count(&self, piece: &Object<'_>) -> Outcome<usize> {
        self.with(&[piece], |ty, piece| ty.call_method1("length", (&piece[0],))?.extract())
    }

    fn split<'a>(&self, value: &Object<'a>, rows: Range<usize>) -> Outcome<Object<'a>> {
        self.with(&[value], |ty, value| {
            ty.call_method1("split", (&value[0], rows.start, rows.end)).map(object_of)
        })
    }

    fn merge<'a>(&self, pieces: Vec<Object<'a>>) -> Outcome<Object<'a>> {
        self.with(&pieces.iter().collect::<Vec<_>>(), |ty, pieces| {
            self.form.to_object(ty.call_method1("merge", (pieces,))?, &self.name)
        })
    }

    fn has_rows_in_pieces(&self) -> bool {
        self.has_rows_in_pieces
    }

    fn difference(&self, whole: &Object<'_>, merged: &Object<'_>) -> Outcome<Option<String>> {
        self.with(&[whole, merged], |ty, both| {
            ty.call_method1("difference", (&both[0], &both[1]))?.extract()
        })
    }
}
