//! Arrow arrays and streams, through the capsules of the C data interface.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Arc;
use std::{mem, ptr};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{ArrayRef, make_array, new_empty_array};
use arrow_data::ArrayData;
use arrow_data::transform::MutableArrayData;
use numpy::PyUntypedArray;
use pyo3::exceptions::{PyOSError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyFloat, PyInt};
use weld::arrow::schema::{ArrowError, DataType, Field, FieldRef};
use weld::{Object, Scalar, Type};

use super::pack::vector_of;
use super::{Access, DEEPEST, Place};
use crate::errors::to_python;
use crate::run::evaluate;

/// The rows of a value that is Arrow's. They have nulls wherever `ty` has `{bool, T}` for a `T`.
pub fn import(
    value: &Bound<'_, PyAny>,
    ty: Option<Type>,
    place: &Place<'_>,
    access: Access,
) -> PyResult<Option<Object<'static>>> {
    let py = value.py();
    let Some((data_type, mut chunks)) = chunks_of(value)? else { return Ok(None) };
    if chunks.is_empty() {
        chunks.push(new_empty_array(&data_type));
    }
    let field = with_nulls(&Field::new("", data_type, false), ty.and_then(Type::element));
    let rows_of = |chunk: ArrayRef| {
        let chunk =
            if access == Access::Copy { copy_of(&chunk).map_err(malformed)? } else { chunk };
        let rows = weld::arrow::import_as(&chunk, &field)
            .map_err(|error| PyTypeError::new_err(format!("{place}: {}", error.message())))?;
        match ty.filter(|&ty| ty != rows.ty()) {
            Some(ty) => Err(place.mismatch(ty, format_args!("Arrow data of type {}", rows.ty()))),
            None => Ok(rows),
        }
    };
    let mut chunks = chunks.into_iter().map(rows_of).collect::<PyResult<Vec<_>>>()?;
    if chunks.len() == 1 {
        return Ok(chunks.pop());
    }
    // The chunks are data, so that their number is no part of any program.
    chunks.iter().try_for_each(|rows| evaluate(py, [rows]))?;
    let chunks = vector_of(py, &chunks, chunks[0].ty())?;
    let rows = Object::fragment("|chunks| flatten(chunks)", [&chunks]);
    rows.map(Some).map_err(|error| to_python(py, error))
}

/// The same field, nullable wherever a `row` has room for validity.
fn with_nulls(field: &Field, row: Option<Type>) -> Field {
    let parts_of = |ty: Option<Type>| -> Vec<_> {
        ty.into_iter().flat_map(Type::fields).map(|field| field.0).collect()
    };
    let fits = |value: Type| match field.data_type() {
        DataType::Struct(fields) => fields.len() == value.fields().len(),
        _ => true,
    };
    let (is_nullable, value) = match parts_of(row)[..] {
        [valid, value] if valid == Scalar::Bool.into() && fits(value) => (true, Some(value)),
        _ => (false, row),
    };
    let item = |item: &FieldRef| Arc::new(with_nulls(item, value.and_then(Type::element)));
    let data_type = match field.data_type() {
        DataType::List(inner) => DataType::List(item(inner)),
        DataType::LargeList(inner) => DataType::LargeList(item(inner)),
        DataType::FixedSizeList(inner, size) => DataType::FixedSizeList(item(inner), *size),
        DataType::Map(inner, is_sorted) => DataType::Map(item(inner), *is_sorted),
        DataType::Struct(fields) => {
            let mut parts = parts_of(value).into_iter();
            DataType::Struct(fields.iter().map(|inner| with_nulls(inner, parts.next())).collect())
        }
        DataType::Dictionary(key, values) => {
            let values = with_nulls(&Field::new("", (**values).clone(), false), value);
            DataType::Dictionary(key.clone(), Box::new(values.data_type().clone()))
        }
        other => other.clone(),
    };
    Field::new(field.name(), data_type, is_nullable)
}

/// Arrow's arrays never change, but one may be a view of NumPy's memory.
fn copy_of(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let data = array.to_data();
    // arrow-rs also objects to what lies under nulls, which is undefined.
    if data.validate_full().is_err() {
        return Ok(make_array(with_new_buffers(&data)));
    }
    let mut copy = MutableArrayData::new(vec![&data], false, data.len());
    copy.try_extend(0, 0, data.len())?;
    Ok(make_array(copy.freeze()))
}

/// It reads no offset, and so also copies what a slice leaves out.
fn with_new_buffers(data: &ArrayData) -> ArrayData {
    let buffers = data.buffers().iter().map(|buffer| buffer.as_slice().into()).collect();
    let children = data.child_data().iter().map(with_new_buffers).collect();
    // SAFETY: it has the same bytes, and new buffers are aligned.
    unsafe { data.clone().into_builder().buffers(buffers).child_data(children).build_unchecked() }
}

pub fn chunks_of(value: &Bound<'_, PyAny>) -> PyResult<Option<(DataType, Vec<ArrayRef>)>> {
    let py = value.py();
    // Looking for an attribute that is missing would be much of a short call's time.
    if value.is_instance_of::<PyUntypedArray>()
        || value.is_exact_instance_of::<PyFloat>()
        || value.is_exact_instance_of::<PyInt>()
    {
        return Ok(None);
    }
    if let Some(export) = value.getattr_opt(intern!(py, "__arrow_c_array__"))? {
        let (schema, array) = export.call0()?.extract()?;
        // SAFETY: capsules of these names hold these structs, which a consumer may move out.
        let (schema, array) = unsafe {
            let schema = take(&schema, c"arrow_schema", FFI_ArrowSchema::empty())?;
            (schema, take(&array, c"arrow_array", FFI_ArrowArray::empty())?)
        };
        let data_type = data_type_of(&schema)?;
        let array = array_of(array, &data_type)?;
        return Ok(Some((data_type, vec![array])));
    }
    let Some(export) = value.getattr_opt(intern!(py, "__arrow_c_stream__"))? else {
        return Ok(None);
    };
    let capsule = export.call0()?.cast_into()?;
    // SAFETY: as above.
    let stream = unsafe { take(&capsule, c"arrow_array_stream", Stream::RELEASED)? };
    // The producer may wait for threads of its own that run Python.
    py.detach(move || stream.read()).map(Some)
}

/// # Safety
/// A capsule of this name points to a `T`.
unsafe fn take<T>(capsule: &Bound<'_, PyCapsule>, name: &CStr, released: T) -> PyResult<T> {
    let pointer = capsule.pointer_checked(Some(name))?;
    // SAFETY: passed on from the caller.
    Ok(mem::replace(unsafe { pointer.cast().as_mut() }, released))
}

fn malformed(cause: impl std::fmt::Display) -> PyErr {
    PyValueError::new_err(format!("cannot read the Arrow data: {cause}"))
}

fn data_type_of(schema: &FFI_ArrowSchema) -> PyResult<DataType> {
    schema.release().ok_or_else(|| malformed("it has been released"))?;
    // arrow-rs recurses on the levels.
    let mut level = vec![schema];
    for _ in 0..=DEEPEST {
        level = level.into_iter().flat_map(|it| it.children().chain(it.dictionary())).collect();
        if level.is_empty() {
            return DataType::try_from(schema).map_err(malformed);
        }
    }
    Err(malformed(format_args!("it has more than {DEEPEST} levels")))
}

fn array_of(array: FFI_ArrowArray, data_type: &DataType) -> PyResult<ArrayRef> {
    array.release().ok_or_else(|| malformed("it has been released"))?;
    // SAFETY: a producer gives arrays that its schema describes.
    unsafe { weld::arrow::from_c(array, data_type) }.map_err(malformed)
}

/// `ArrowArrayStream`. The reader of arrow-rs takes only streams of structs.
#[repr(C)]
struct Stream {
    get_schema: Option<unsafe extern "C" fn(*mut Stream, *mut FFI_ArrowSchema) -> c_int>,
    get_next: Option<unsafe extern "C" fn(*mut Stream, *mut FFI_ArrowArray) -> c_int>,
    get_last_error: Option<unsafe extern "C" fn(*mut Stream) -> *const c_char>,
    release: Option<unsafe extern "C" fn(*mut Stream)>,
    private_data: *mut c_void,
}

// SAFETY: any thread may call a stream, if only one does at a time.
unsafe impl Send for Stream {}

impl Stream {
    const RELEASED: Stream = Stream {
        get_schema: None,
        get_next: None,
        get_last_error: None,
        release: None,
        private_data: ptr::null_mut(),
    };

    fn read(mut self) -> PyResult<(DataType, Vec<ArrayRef>)> {
        let data_type = data_type_of(&self.get(self.get_schema, FFI_ArrowSchema::empty())?)?;
        let mut chunks = Vec::new();
        loop {
            let array = self.get(self.get_next, FFI_ArrowArray::empty())?;
            if array.is_released() {
                return Ok((data_type, chunks));
            }
            chunks.push(array_of(array, &data_type)?);
        }
    }

    /// Has one of its own callbacks fill in `room`.
    fn get<T>(
        &mut self,
        callback: Option<unsafe extern "C" fn(*mut Stream, *mut T) -> c_int>,
        mut room: T,
    ) -> PyResult<T> {
        let (Some(callback), Some(last_error), Some(_)) =
            (callback, self.get_last_error, self.release)
        else {
            return Err(malformed("it has been released"));
        };
        // SAFETY: the stream is live, and a message stays valid until its next call.
        unsafe {
            let code = callback(self, &mut room);
            if code == 0 {
                return Ok(room);
            }
            let message = last_error(self);
            let message = if message.is_null() { c"" } else { CStr::from_ptr(message) };
            Err(PyOSError::new_err((
                code,
                format!("the Arrow stream failed: {}", message.to_string_lossy()),
            )))
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: the stream is live, and is not used again.
            unsafe { release(self) };
        }
    }
}
