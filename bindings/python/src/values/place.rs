//! Where in an argument a conversion is, for its errors.

use std::fmt;

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use weld::Type;

pub enum Place<'a> {
    Param(&'a str),
    /// An argument whose parameter is not known, from 0.
    Position(usize),
    Item(&'a Place<'a>, usize),
    /// The key of a dictionary's entry.
    Key(&'a Place<'a>, &'a dyn fmt::Debug),
    /// The value under a key.
    Under(&'a Place<'a>, &'a dyn fmt::Debug),
}

impl Place<'_> {
    pub fn mismatch(&self, ty: Type, given: impl fmt::Display) -> PyErr {
        PyTypeError::new_err(format!("{self} has type {ty}, but was given {given}"))
    }

    pub fn wrong_kind(&self, ty: Type, value: &Bound<'_, PyAny>) -> PyErr {
        self.mismatch(ty, described(value))
    }
}

/// What a value is, without its contents, which may be huge.
pub fn described(value: &Bound<'_, PyAny>) -> String {
    match (value.cast::<PyUntypedArray>(), value.get_type().name()) {
        (Ok(array), _) => format!("a {}-D array of {}", array.ndim(), array.dtype()),
        (_, Ok(name)) => format!("a value of type {name}"),
        _ => "something else".into(),
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Param(name) => f.write_str(name),
            Place::Position(index) => write!(f, "args[{index}]"),
            Place::Item(outer, index) => write!(f, "{outer}[{index}]"),
            Place::Key(outer, key) => write!(f, "the key {key:?} of {outer}"),
            Place::Under(outer, key) => write!(f, "{outer}[{key:?}]"),
        }
    }
}
