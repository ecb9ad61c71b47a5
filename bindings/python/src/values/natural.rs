//! The type of a value for which none is declared.

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use weld::{Scalar, Type};

use super::place::described;
use super::{DEEPEST, Place, computed};
use crate::errors::unsupported;
use crate::numpy::{dtype_of, read_scalar};

/// Tuples that share their parts can describe a type of any size.
const MOST_PARTS: usize = 10_000;

pub fn type_of(value: &Bound<'_, PyAny>, place: &Place<'_>) -> PyResult<Type> {
    Finder { parts: 0 }.find(value, 0).map_err(|what| {
        unsupported(value.py(), format!("cannot tell the type of {place}, which holds {what}"))
    })
}

struct Finder {
    parts: usize,
}

impl Finder {
    fn find(&mut self, value: &Bound<'_, PyAny>, depth: usize) -> Result<Type, String> {
        self.parts += 1;
        if depth > DEEPEST || self.parts > MOST_PARTS {
            return Err("too many nested parts".into());
        }
        let value =
            &computed(value).map_err(|error| format!("a lazy value that fails: {error}"))?;
        Ok(if value.is_instance_of::<PyBool>() {
            Scalar::Bool.into()
        } else if value.is_instance_of::<PyInt>() {
            Scalar::I64.into()
        } else if value.is_instance_of::<PyFloat>() {
            Scalar::F64.into()
        } else if value.is_instance_of::<PyString>() {
            Type::str()
        } else if value.is_instance_of::<PyBytes>() {
            Type::vec(Scalar::U8.into())
        } else if let Ok(array) = value.cast::<PyUntypedArray>() {
            match dtype_of(&array.dtype()) {
                Some(dtype) => (0..array.ndim()).fold(dtype.scalar().into(), |ty, _| Type::vec(ty)),
                None => {
                    let items = value.call_method0("tolist").map_err(|_| described(value))?;
                    self.find(&items, depth + 1)?
                }
            }
        } else if let Ok(fields) = value.cast::<PyTuple>()
            && !fields.is_empty()
        {
            let types = fields.iter().map(|field| self.find(&field, depth + 1));
            Type::structure(types.collect::<Result<Vec<_>, _>>()?)
        } else if let Ok(items) = value.cast::<PyList>() {
            Type::vec(self.common(items, depth)?)
        } else if let Ok(dict) = value.cast::<PyDict>() {
            Type::dict(self.common(&dict.keys(), depth)?, self.common(&dict.values(), depth)?)
        } else {
            read_scalar(value).ok_or_else(|| described(value))?.dtype().scalar().into()
        })
    }

    /// That of a float among the items, or else of the first that has something in it.
    fn common(&mut self, items: &Bound<'_, PyList>, depth: usize) -> Result<Type, String> {
        let float = items.iter().find(|item| item.is_instance_of::<PyFloat>());
        let filled = || items.iter().find(|item| !item.is_empty().unwrap_or(false));
        let sample = float.or_else(filled).or_else(|| items.iter().next());
        self.find(&sample.ok_or("an empty list or dict")?, depth + 1)
    }
}
