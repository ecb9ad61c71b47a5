//! Python's values as the lazy graph's objects, and results as Python's values.

mod arrow;
mod natural;
mod pack;
mod place;
mod unpack;

use pyo3::prelude::*;
use weld::{Object, Type};

pub use self::pack::proper_booleans;
pub use self::place::Place;
pub use self::unpack::{Wanted, field_of};
use crate::errors::unsupported;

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
    if let Some(rows) = arrow::import(value, ty, place, access)? {
        return Ok(rows);
    }
    let ty = ty.map_or_else(|| natural::type_of(value, place), Ok)?;
    check_depth(value.py(), ty)?;
    pack::pack(value, ty, place, access)
}

pub fn check_depth(py: Python<'_>, ty: Type) -> PyResult<()> {
    if ty.depth() > DEEPEST {
        return Err(unsupported(py, format!("a type is nested more than {DEEPEST} levels deep")));
    }
    Ok(())
}
