//! Python's values as the lazy graph's objects, and results as Python's values.

mod arrow;
mod natural;
mod pack;
mod place;
mod unpack;

use pyo3::prelude::*;
use weld::{Error, ErrorKind, Object, Type};

pub use self::arrow::chunks_of;
pub use self::pack::proper_booleans;
pub use self::place::Place;
pub use self::unpack::{Wanted, field_of};
use crate::errors::{to_python, unsupported};
use crate::from_python;

/// Conversions recurse on a type, on whatever stack the caller has.
const DEEPEST: usize = 64;

/// Whether an object may read memory that the caller can change afterwards.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    InPlace,
    Copy,
}

/// An argument as an object of type `ty`, or else of the type that it naturally has.
pub fn to_object(
    value: &Bound<'_, PyAny>,
    ty: Option<Type>,
    place: &Place<'_>,
    access: Access,
) -> PyResult<Object<'static>> {
    ty.map_or(Ok(()), |ty| check_passable(value.py(), ty))?;
    let value = &computed(value)?;
    if let Some(rows) = arrow::import(value, ty, place, access)? {
        return Ok(rows);
    }
    let ty = ty.map_or_else(|| natural::type_of(value, place), Ok)?;
    check_depth(value.py(), ty)?;
    pack::pack(value, ty, place, access)
}

/// The value itself, or what it holds if it is lazy.
fn computed<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = value.py();
    let classes = [
        from_python!(py, "weld._lazy", "LazyArray")?,
        from_python!(py, "weld._graph", "LazyValue")?,
    ];
    if classes.iter().any(|class| value.get_type_ptr().cast() == class.as_ptr()) {
        return from_python!(py, "weld._graph", "plain")?.call1((value,));
    }
    Ok(value.clone())
}

/// Whether a value of this type can pass to or from Python.
pub fn check_passable(py: Python<'_>, ty: Type) -> PyResult<()> {
    check_depth(py, ty)?;
    if ty.holds_builder() {
        let message = format_args!("a builder cannot pass to or from Python, as in {ty}");
        return Err(to_python(py, Error::new(ErrorKind::Compile, message)));
    }
    Ok(())
}

pub fn check_depth(py: Python<'_>, ty: Type) -> PyResult<()> {
    if ty.depth() > DEEPEST {
        return Err(unsupported(py, format!("a type is nested more than {DEEPEST} levels deep")));
    }
    Ok(())
}
