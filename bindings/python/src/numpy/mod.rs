//! NumPy's arrays, scalars and types, through its C interface.

mod dtypes;
mod placeholder;

use std::ops::Range;
use std::ptr;

use numpy::npyffi::{
    self, NPY_ARRAY_ALIGNED, NPY_ARRAY_OWNDATA, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API,
};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule};
use weld_array::{Array, DType, Dims, Layout};

pub use self::dtypes::{descr_of, dtype_of, is_scalar, new_scalar, read_scalar};
pub use self::placeholder::{abandon, fill, move_view, placeholder, scalar_placeholder};

/// An `ndarray` itself, and not a subclass.
#[derive(Clone, Copy)]
pub struct NdArray<'a, 'py>(&'a Bound<'py, PyUntypedArray>);

impl<'a, 'py> NdArray<'a, 'py> {
    pub fn of(object: &'a Bound<'py, PyAny>) -> Option<Self> {
        // SAFETY: the cast follows the check of the type.
        unsafe {
            (npyffi::PyArray_CheckExact(object.py(), object.as_ptr()) != 0)
                .then(|| NdArray(object.cast_unchecked()))
        }
    }

    pub fn object(self) -> &'a Bound<'py, PyAny> {
        self.0.as_any()
    }

    fn raw(self) -> *mut npyffi::PyArrayObject_fields {
        // SAFETY: it is an array, and the thread is attached.
        unsafe { npyffi::_PyArray_GET_ITEM_DATA(self.0.as_array_ptr()) }
    }

    fn fields(self) -> &'a npyffi::PyArrayObject_fields {
        // SAFETY: the array is alive, and callers copy a field before any Python code runs.
        unsafe { &*self.raw() }
    }

    pub fn shape(self) -> &'a [usize] {
        self.0.shape()
    }

    pub fn size(self) -> usize {
        self.shape().iter().product()
    }

    pub fn descr(self) -> Bound<'py, PyArrayDescr> {
        self.0.dtype()
    }

    /// The address of its first element.
    pub fn origin(self) -> *mut u8 {
        self.fields().data.cast()
    }

    pub fn is_writable(self) -> bool {
        self.fields().flags & NPY_ARRAY_WRITEABLE != 0
    }

    /// Whether its aligned memory can be reached only through the one reference that the caller has.
    pub fn is_private(self) -> bool {
        let flags = NPY_ARRAY_OWNDATA | NPY_ARRAY_ALIGNED;
        // SAFETY: the array is alive, and the thread is attached.
        self.fields().flags & flags == flags
            && unsafe { pyo3::ffi::Py_REFCNT(self.0.as_ptr()) == 1 }
    }

    pub fn is_contiguous(self) -> bool {
        self.0.is_c_contiguous()
    }

    pub fn is_fortran(self) -> bool {
        self.0.is_fortran_contiguous()
    }

    /// Whether operations on it can run the code of its elements.
    pub fn has_objects(self) -> bool {
        self.descr().has_object()
    }

    /// The addresses from its least byte to its greatest.
    pub fn extent(self) -> Range<usize> {
        let in_bytes =
            Layout { shape: self.shape().into(), strides: self.0.strides().into(), offset: 0 };
        let (span, origin) = (in_bytes.span(), self.origin().addr());
        let last = if span.is_empty() { 0 } else { self.descr().itemsize() as isize - 1 };
        origin.wrapping_add_signed(span.start)..origin.wrapping_add_signed(span.end + last)
    }

    /// Whether it has the type of `whole`, and lies within that.
    pub fn is_view_of(self, whole: NdArray<'_, 'py>) -> bool {
        let (outer, inner) = (whole.extent(), self.extent());
        self.descr().is(whole.descr()) && outer.start <= inner.start && inner.end <= outer.end
    }

    /// Its type, and its layout from its origin. Fails with the reason why Weld cannot read it.
    pub fn describe(self) -> Result<(DType, Layout), String> {
        let descr = self.descr();
        let dtype =
            dtype_of(&descr).ok_or_else(|| format!("an array of type {descr} is not compiled"))?;
        if self.fields().flags & NPY_ARRAY_ALIGNED == 0 {
            return Err("an array that is not aligned is not compiled".into());
        }
        let size = dtype.scalar().size() as isize;
        let strides = self.0.strides().iter().map(|bytes| bytes / size).collect();
        Ok((dtype, Layout { shape: self.shape().into(), strides, offset: 0 }))
    }

    /// The same, but with its layout from the origin of an array that it is a view of.
    pub fn describe_from(self, origin: usize) -> Result<(DType, Layout), String> {
        let (dtype, mut layout) = self.describe()?;
        let bytes = self.origin().addr().wrapping_sub(origin) as isize;
        layout.offset = bytes / dtype.scalar().size() as isize;
        Ok((dtype, layout))
    }

    /// Reads it in place.
    ///
    /// # Safety
    /// Its memory stays valid and unchanged while an evaluation may read it.
    pub unsafe fn lend(self) -> Result<Array, String> {
        let (dtype, layout) = self.describe()?;
        // SAFETY: it is aligned, and the caller answers for the rest.
        Ok(unsafe { Array::from_raw(dtype, self.origin(), layout, self.object().clone().unbind()) })
    }

    /// The object that its memory belongs to, unless references alone keep that memory valid. A
    /// mapped file, for one, can be closed under an array.
    pub fn foreign_owner(self) -> Option<Bound<'py, PyAny>> {
        let (py, mut link) = (self.0.py(), self.object().clone());
        loop {
            link = match link.cast::<PyUntypedArray>().map(|array| NdArray(array).fields()) {
                Ok(fields) if fields.flags & NPY_ARRAY_OWNDATA != 0 => return None,
                // SAFETY: an array holds a reference to its base.
                Ok(fields) if !fields.base.is_null() => unsafe {
                    Bound::from_borrowed_ptr(py, fields.base)
                },
                _ if link.is_instance_of::<PyBytes>() || link.is_instance_of::<PyCapsule>() => {
                    return None;
                }
                // `as_strided` puts this between a view and its array.
                _ if link.get_type().name().is_ok_and(|name| name == "DummyArray") => {
                    link.getattr("base").ok()?
                }
                _ => return Some(link),
            };
        }
    }
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// An array that owns nothing.
///
/// # Safety
/// The span of the layout from `origin` is writable while the array is used.
unsafe fn new_array<'py>(
    py: Python<'py>,
    dtype: DType,
    layout: &Layout,
    origin: *mut u8,
) -> PyResult<Bound<'py, PyAny>> {
    let size = dtype.scalar().size() as isize;
    let mut shape: Dims<isize> = layout.shape.iter().map(|&len| len as isize).collect();
    let mut strides: Dims<isize> = layout.strides.iter().map(|stride| stride * size).collect();
    // SAFETY: the call takes over the reference to the type, and copies the shape and the strides.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            descr_of(py, dtype)?.into_dtype_ptr(),
            shape.len() as _,
            shape.as_mut_ptr(),
            strides.as_mut_ptr(),
            origin.wrapping_offset(layout.offset * size).cast(),
            NPY_ARRAY_WRITEABLE,
            ptr::null_mut(),
        );
        Bound::from_owned_ptr_or_err(py, array)
    }
}

/// An array in the memory of `owner`, which becomes its base.
///
/// # Safety
/// The span of the layout from `origin` is valid while the owner lives, and writable if so marked.
pub unsafe fn view_in<'py>(
    owner: &Bound<'py, PyAny>,
    dtype: DType,
    layout: &Layout,
    origin: *mut u8,
    is_writable: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let py = owner.py();
    // SAFETY: passed on from the caller. Setting the base takes over the reference to it.
    unsafe {
        let object = new_array(py, dtype, layout, origin)?;
        let array = NdArray::of(&object).expect("it is an array");
        if !is_writable {
            (*array.raw()).flags &= !NPY_ARRAY_WRITEABLE;
        }
        let base = owner.clone().into_ptr();
        if PY_ARRAY_API.PyArray_SetBaseObject(py, array.0.as_array_ptr(), base) != 0 {
            return Err(PyErr::fetch(py));
        }
        Ok(object)
    }
}

/// A new array whose elements, if it has any, are not set.
pub fn empty_array<'py>(
    py: Python<'py>,
    dtype: DType,
    shape: &[usize],
) -> PyResult<Bound<'py, PyAny>> {
    let mut shape: Dims<isize> = shape.iter().map(|&len| len as isize).collect();
    let descr = descr_of(py, dtype)?.into_dtype_ptr();
    // SAFETY: the call takes over the reference to the type, and copies the shape.
    unsafe {
        let array = PY_ARRAY_API.PyArray_Empty(py, shape.len() as _, shape.as_mut_ptr(), descr, 0);
        Bound::from_owned_ptr_or_err(py, array)
    }
}

/// An evaluated array as NumPy's, without a copy.
pub fn to_numpy<'py>(py: Python<'py>, array: &Array) -> PyResult<Bound<'py, PyAny>> {
    let array = array.settled();
    let object = placeholder(py, array.dtype(), array.layout())?;
    fill(&object, &array)?;
    Ok(object)
}

/// The same, but a scalar if it has no axes.
pub fn to_numpy_or_scalar<'py>(py: Python<'py>, array: &Array) -> PyResult<Bound<'py, PyAny>> {
    let object = to_numpy(py, array)?;
    if array.rank() == 0 { object.get_item(()) } else { Ok(object) }
}
