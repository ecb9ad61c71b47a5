//! NumPy's types and scalars.

use numpy::npyffi::{self, NpyTypes, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods, dtype};
use pyo3::prelude::*;
use weld_array::{Array, DType, Literal, Scalar, TimeUnit};

use crate::from_python;

/// The types that NumPy itself defines come before this number.
const FIRST_USER_TYPE: i32 = 256;

pub fn dtype_of(descr: &Bound<'_, PyArrayDescr>) -> Option<DType> {
    use Scalar::*;
    let is_swapped = descr.is_native_byteorder() == Some(false);
    if is_swapped || descr.num() >= FIRST_USER_TYPE || descr.has_fields() {
        return None;
    }
    let by_size = |scalars: &[Scalar]| {
        scalars.iter().find(|scalar| scalar.size() == descr.itemsize()).map(|&scalar| scalar.into())
    };
    match descr.kind() {
        b'b' => by_size(&[Bool]),
        b'i' => by_size(&[I64, I32, I16, I8]),
        b'u' => by_size(&[U64, U32, U16, U8]),
        b'f' => by_size(&[F64, F32]),
        b'M' => unit_of(descr).map(DType::DateTime),
        b'm' => unit_of(descr).map(DType::TimeDelta),
        _ => None,
    }
}

fn unit_of(descr: &Bound<'_, PyArrayDescr>) -> Option<TimeUnit> {
    let details = from_python!(descr.py(), "numpy", "datetime_data").ok()?.call1((descr,)).ok()?;
    let (name, count): (String, i64) = details.extract().ok()?;
    TimeUnit::ALL.into_iter().find(|unit| unit.1 == name && count == 1).map(|unit| unit.0)
}

pub fn descr_of(py: Python<'_>, of: DType) -> PyResult<Bound<'_, PyArrayDescr>> {
    let DType::Number(scalar) = of else { return PyArrayDescr::new(py, of.to_string()) };
    Ok(match scalar {
        Scalar::Bool => dtype::<bool>(py),
        Scalar::I8 => dtype::<i8>(py),
        Scalar::I16 => dtype::<i16>(py),
        Scalar::I32 => dtype::<i32>(py),
        Scalar::I64 => dtype::<i64>(py),
        Scalar::U8 => dtype::<u8>(py),
        Scalar::U16 => dtype::<u16>(py),
        Scalar::U32 => dtype::<u32>(py),
        Scalar::U64 => dtype::<u64>(py),
        Scalar::F32 => dtype::<f32>(py),
        Scalar::F64 => dtype::<f64>(py),
    })
}

/// The type of one of NumPy's own scalars, but not of a subclass's.
fn scalar_descr<'py>(object: &Bound<'py, PyAny>) -> Option<Bound<'py, PyArrayDescr>> {
    let py = object.py();
    // SAFETY: only a scalar is asked for its type, which is a new reference.
    let descr: Bound<'_, PyArrayDescr> = unsafe {
        let generic = npyffi::get_type_object(py, NpyTypes::PyGenericArrType_Type);
        if pyo3::ffi::PyObject_TypeCheck(object.as_ptr(), generic) == 0 {
            return None;
        }
        let descr = PY_ARRAY_API.PyArray_DescrFromScalar(py, object.as_ptr());
        Bound::from_owned_ptr_or_err(py, descr.cast()).ok()?.cast_into_unchecked()
    };
    // A record is a view of its array.
    (descr.typeobj().is(object.get_type()) && descr.kind() != b'V').then_some(descr)
}

pub fn is_scalar(object: &Bound<'_, PyAny>) -> bool {
    scalar_descr(object).is_some()
}

/// Where a scalar of a compiled type keeps its value: right after the object's header.
pub(super) fn value_in(scalar: &Bound<'_, PyAny>) -> *mut u8 {
    scalar.as_ptr().wrapping_add(1).cast()
}

pub fn read_scalar(object: &Bound<'_, PyAny>) -> Option<Array> {
    let dtype = dtype_of(&scalar_descr(object)?)?;
    let mut bytes = [0; 8];
    // SAFETY: it is a scalar of this size.
    unsafe { value_in(object).copy_to_nonoverlapping(bytes.as_mut_ptr(), dtype.scalar().size()) };
    Array::scalar(Literal::from_bits(dtype.scalar(), u64::from_le_bytes(bytes))).view_as(dtype).ok()
}

pub fn new_scalar(py: Python<'_>, dtype: DType, mut bits: u64) -> PyResult<Bound<'_, PyAny>> {
    let descr = descr_of(py, dtype)?;
    // SAFETY: it copies a value of at most eight bytes, and borrows the type.
    unsafe {
        let scalar = PY_ARRAY_API.PyArray_Scalar(
            py,
            (&raw mut bits).cast(),
            descr.as_dtype_ptr(),
            std::ptr::null_mut(),
        );
        Bound::from_owned_ptr_or_err(py, scalar)
    }
}
