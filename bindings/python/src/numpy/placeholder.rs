//! Real NumPy objects for results that are not computed yet.
//!
//! A placeholder has its final identity, type and shape, so it can be kept anywhere and viewed by
//! NumPy itself. Until it is filled it points to untouched zeros that all placeholders share, so
//! even a stray access is within memory.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use numpy::PyUntypedArrayMethods;
use numpy::npyffi::{NPY_ARRAY_OWNDATA, NPY_ARRAY_UPDATE_ALL, PY_ARRAY_API};
use pyo3::exceptions::PyMemoryError;
use pyo3::ffi;
use pyo3::prelude::*;
use weld::ForkSafeMutex;
use weld_array::{Array, DType, Layout};

use super::dtypes::{new_scalar, value_in};
use super::{NdArray, new_array};

const HANDLER_NAME: &CStr = c"mem_handler";

/// At least this many bytes of address space. Earlier regions stay, and add up to less.
fn zeros(bytes: usize) -> PyResult<*mut u8> {
    static REGION: ForkSafeMutex<(usize, usize)> = ForkSafeMutex::new((0, 0));
    let mut region = REGION.lock();
    if region.1 <= bytes {
        let size = bytes.saturating_mul(2).max(1 << 20);
        let (access, kind) = (
            libc::PROT_READ | libc::PROT_WRITE,
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE,
        );
        // SAFETY: it maps new memory wherever there is room.
        match unsafe { libc::mmap(ptr::null_mut(), size, access, kind, -1, 0) } {
            libc::MAP_FAILED => {
                return Err(PyMemoryError::new_err(format!("cannot map {size} bytes")));
            }
            start => *region = (start.expose_provenance(), size),
        }
    }
    Ok(ptr::with_exposed_provenance_mut(region.0))
}

/// The layout has no negative position.
pub fn placeholder<'py>(
    py: Python<'py>,
    dtype: DType,
    layout: &Layout,
) -> PyResult<Bound<'py, PyAny>> {
    let bytes = (layout.span().end as usize).saturating_mul(dtype.scalar().size());
    // SAFETY: the region is large enough, and is never unmapped.
    unsafe { new_array(py, dtype, layout, zeros(bytes)?) }
}

/// Not for booleans, of which there are only two objects.
pub fn scalar_placeholder(py: Python<'_>, dtype: DType) -> PyResult<Bound<'_, PyAny>> {
    new_scalar(py, dtype, 0)
}

/// Gives a placeholder the memory of an evaluated array of its type and layout, or its value. If
/// that was open, the first axis gets its length.
pub fn fill(object: &Bound<'_, PyAny>, array: &Array) -> PyResult<()> {
    let (py, array) = (object.py(), array.settled());
    let (size, layout) = (array.dtype().scalar().size(), array.layout().clone());
    let memory = array.memory().expect("the array is evaluated");
    let start = if layout.size() == 0 {
        zeros(0)?
    } else {
        memory.wrapping_offset(layout.offset * size as isize)
    };
    let Some(target) = NdArray::of(object) else {
        // SAFETY: it is a scalar of this type, which no one has read.
        unsafe { start.copy_to_nonoverlapping(value_in(object), size) };
        return Ok(());
    };
    let bytes = layout.size() * size;
    let handler =
        Box::into_raw(Box::new(Adopted { handler: Handler::NEW, start, bytes, _array: array }));
    // SAFETY: the capsule owns the handler, which keeps the memory valid, and the array owns the
    // capsule. It had none, since it owned no memory. Its fields end as `Tail` says in NumPy 2.
    unsafe {
        (*handler).handler.context = handler.cast();
        let capsule = ffi::PyCapsule_New(handler.cast(), HANDLER_NAME.as_ptr(), Some(drop_adopted));
        let (fields, capsule) = (target.raw(), Bound::from_owned_ptr_or_err(py, capsule)?);
        (*fields.add(1).cast::<Tail>()).handler = capsule.into_ptr();
        (*fields).data = start.cast();
        (*fields).flags |= NPY_ARRAY_OWNDATA;
    }
    layout.shape.first().into_iter().for_each(|&len| set_length(target, len));
    Ok(())
}

/// Follows a placeholder that has been filled, and whose memory has thus moved by some bytes.
pub fn move_view(view: NdArray<'_, '_>, bytes: isize) {
    // SAFETY: the view keeps the placeholder alive, and now points to the same elements of it.
    unsafe { (*view.raw()).data = (*view.raw()).data.wrapping_offset(bytes) };
}

/// Empties a placeholder that will never be filled, so that it shows no false numbers.
pub fn abandon(object: &Bound<'_, PyAny>) {
    if let Some(array) = NdArray::of(object).filter(|array| !array.shape().is_empty()) {
        set_length(array, 0);
    }
}

fn set_length(array: NdArray<'_, '_>, len: usize) {
    // SAFETY: the array has an axis, and its memory holds this many rows.
    unsafe {
        *(*array.raw()).dimensions = len as isize;
        PY_ARRAY_API.PyArray_UpdateFlags(
            array.0.py(),
            array.0.as_array_ptr(),
            NPY_ARRAY_UPDATE_ALL,
        );
    }
}

/// The fields of an array that follow those which the `numpy` crate declares.
#[repr(C)]
struct Tail {
    buffer_info: *mut c_void,
    handler: *mut ffi::PyObject,
}

/// NumPy's `PyDataMem_Handler`. With one an array owns its memory, as any other result does.
#[repr(C)]
struct Handler {
    name: [c_char; 127],
    version: u8,
    context: *mut c_void,
    allocate: unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void,
    allocate_zeros: unsafe extern "C" fn(*mut c_void, usize, usize) -> *mut c_void,
    reallocate: unsafe extern "C" fn(*mut c_void, *mut c_void, usize) -> *mut c_void,
    free: unsafe extern "C" fn(*mut c_void, *mut c_void, usize),
}

#[repr(C)]
struct Adopted {
    handler: Handler,
    start: *mut u8,
    bytes: usize,
    _array: Array,
}

impl Handler {
    const NEW: Handler = {
        let mut name = [0; 127];
        (name[0], name[1], name[2], name[3]) = (b'w' as _, b'e' as _, b'l' as _, b'd' as _);
        Handler {
            name,
            version: 1,
            context: ptr::null_mut(),
            allocate,
            allocate_zeros,
            reallocate,
            free,
        }
    };
}

unsafe extern "C" fn allocate(_: *mut c_void, bytes: usize) -> *mut c_void {
    // SAFETY: any size may be asked for.
    unsafe { libc::malloc(bytes) }
}

unsafe extern "C" fn allocate_zeros(_: *mut c_void, count: usize, size: usize) -> *mut c_void {
    // SAFETY: any size may be asked for.
    unsafe { libc::calloc(count, size) }
}

/// `ndarray.resize` moves the elements to the C heap.
unsafe extern "C" fn reallocate(
    context: *mut c_void,
    old: *mut c_void,
    bytes: usize,
) -> *mut c_void {
    // SAFETY: the context is the live `Adopted`, and other memory came from these functions.
    unsafe {
        let adopted = &*context.cast::<Adopted>();
        if old != adopted.start.cast() {
            return libc::realloc(old, bytes);
        }
        let new = libc::malloc(bytes);
        if !new.is_null() {
            old.copy_to_nonoverlapping(new, bytes.min(adopted.bytes));
        }
        new
    }
}

unsafe extern "C" fn free(context: *mut c_void, memory: *mut c_void, _: usize) {
    // SAFETY: as for `reallocate`. The adopted memory goes with the capsule.
    unsafe {
        if memory != (*context.cast::<Adopted>()).start.cast() {
            libc::free(memory);
        }
    }
}

unsafe extern "C" fn drop_adopted(capsule: *mut ffi::PyObject) {
    // SAFETY: the capsule holds the box that `fill` made.
    let adopted = unsafe {
        Box::from_raw(ffi::PyCapsule_GetPointer(capsule, HANDLER_NAME.as_ptr()).cast::<Adopted>())
    };
    // PyO3 would otherwise put off releasing the objects in it.
    Python::try_attach(|_| drop(adopted));
}
