//! Results as Python's values.

use numpy::PyArrayDescrMethods;
use numpy::npyffi::PY_ARRAY_API;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyString, PyTuple};
use smallvec::SmallVec;
use weld::{Elements, Literal, Object, Scalar, Type, View, ViewKind};
use weld_array::Array;

use crate::errors::{array_error, to_python};
use crate::numpy::{NdArray, descr_of, to_numpy};

/// A struct with more leaves is evaluated whole, since each part is a fragment to check.
const MOST_PARTS: usize = 256;

/// The objects to evaluate for one result. A struct's vectors are separate ones, so that each can
/// be the sole owner of its memory.
pub struct Wanted {
    ty: Type,
    parts: SmallVec<[Object<'static>; 1]>,
}

impl Wanted {
    /// No one else has the object, since its memory may be given away.
    pub fn new(object: Object<'static>) -> Result<Wanted, weld::Error> {
        let mut wanted = Wanted { ty: object.ty(), parts: SmallVec::new() };
        wanted.add(object)?;
        Ok(wanted)
    }

    fn add(&mut self, object: Object<'static>) -> Result<(), weld::Error> {
        if is_split(object.ty()) {
            let mut fields = 0..object.ty().fields().len();
            return fields.try_for_each(|index| self.add(field_of(&object, index)?));
        }
        self.parts.push(object);
        Ok(())
    }

    pub fn parts(&self) -> &[Object<'static>] {
        &self.parts
    }

    /// Its parts are evaluated.
    pub fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        join(py, self.ty, &mut self.parts.iter())
    }
}

pub fn field_of(object: &Object<'static>, index: usize) -> Result<Object<'static>, weld::Error> {
    Object::fragment(&format!("|s| s.${index}"), [object])
}

fn is_split(ty: Type) -> bool {
    ty.fields().len() > 0 && !ty.is_flat() && ty.leaves().len() <= MOST_PARTS
}

fn join<'py>(
    py: Python<'py>,
    ty: Type,
    parts: &mut std::slice::Iter<'_, Object<'static>>,
) -> PyResult<Bound<'py, PyAny>> {
    if is_split(ty) {
        return tuple_of(py, ty.fields().map(|(ty, _)| join(py, ty, parts)));
    }
    let part = parts.next().expect("there is a part for each field");
    let value = part.value().expect("it is evaluated");
    if Array::can_hold(ty) && ty.element().is_some() && value.is_sole_owner() {
        let array = Array::from_object(part.clone()).map_err(|error| array_error(py, error))?;
        return to_numpy(py, &array);
    }
    if !ty.is_flat() {
        value.view().check_copy().map_err(|error| to_python(py, error))?;
    }
    copy_of(py, value.view(), false)
}

/// In a key, vectors are tuples, which can be hashed.
fn copy_of<'py>(py: Python<'py>, view: View<'_>, is_key: bool) -> PyResult<Bound<'py, PyAny>> {
    let part = |view| copy_of(py, view, is_key);
    match view.kind() {
        ViewKind::Scalar(literal) => number(py, literal),
        ViewKind::Str(bytes) => {
            let text = PyString::from_bytes(py, bytes).or_else(|_| {
                let bytes = PyBytes::new(py, bytes);
                PyString::from_encoded_object(&bytes, Some(c"utf-8"), Some(c"surrogateescape"))
            });
            text.map(Bound::into_any)
        }
        ViewKind::Struct(fields) => tuple_of(py, fields.map(part)),
        ViewKind::Vec(elements) if is_key => tuple_of(py, elements.map(part)),
        ViewKind::Vec(elements) => match elements.ty().as_scalar() {
            Some(scalar) => array_of(py, view, scalar, elements.len()),
            None => list_of(py, elements.map(part)).map(Bound::into_any),
        },
        ViewKind::Dict(entries) => dict_of(py, entries),
    }
}

fn number(py: Python<'_>, literal: Literal) -> PyResult<Bound<'_, PyAny>> {
    match (literal.scalar(), literal.as_float(), literal.as_integer()) {
        (Scalar::Bool, ..) => (literal.bits() != 0).into_bound_py_any(py),
        (_, Some(float), _) => float.into_bound_py_any(py),
        (Scalar::U64, ..) => literal.bits().into_bound_py_any(py),
        (.., integer) => integer.map(|integer| integer as i64).into_bound_py_any(py),
    }
}

fn list_of<'py>(
    py: Python<'py>,
    mut items: impl Iterator<Item = PyResult<Bound<'py, PyAny>>>,
) -> PyResult<Bound<'py, PyList>> {
    let list = PyList::empty(py);
    items.try_for_each(|item| py.check_signals().and_then(|()| list.append(item?)))?;
    Ok(list)
}

fn tuple_of<'py>(
    py: Python<'py>,
    items: impl Iterator<Item = PyResult<Bound<'py, PyAny>>>,
) -> PyResult<Bound<'py, PyAny>> {
    PyTuple::new(py, items.collect::<PyResult<SmallVec<[_; 4]>>>()?).map(Bound::into_any)
}

fn dict_of<'py>(py: Python<'py>, entries: Elements<'_>) -> PyResult<Bound<'py, PyAny>> {
    let dict = PyDict::new(py);
    for entry in entries {
        let ViewKind::Struct(mut fields) = entry.kind() else { unreachable!("it is a struct") };
        let (key, value) = fields.next().zip(fields.next()).expect("an entry has two fields");
        dict.set_item(copy_of(py, key, true)?, copy_of(py, value, false)?)?;
    }
    Ok(dict.into_any())
}

/// A copy of a vector of `len` scalars.
fn array_of<'py>(
    py: Python<'py>,
    vector: View<'_>,
    scalar: Scalar,
    len: usize,
) -> PyResult<Bound<'py, PyAny>> {
    let (vector, descr) = (Object::from(vector), descr_of(py, scalar.into())?);
    let vector = vector.evaluate().map_err(|error| to_python(py, error))?;
    // SAFETY: the call takes over the reference to the type. A vector begins with its address, and
    // the new array has room for its elements.
    unsafe {
        let array = PY_ARRAY_API.PyArray_Empty(py, 1, &mut (len as _), descr.into_dtype_ptr(), 0);
        let array = Bound::from_owned_ptr_or_err(py, array)?;
        let start = vector.as_ptr().cast::<*const u8>().read();
        let copy = NdArray::of(&array).expect("it is an array").origin();
        start.copy_to_nonoverlapping(copy, len * scalar.size());
        Ok(array)
    }
}
