//! Arrays from the C data interface.
//!
//! arrow-rs reads the one offset of an array without rows. Arrow's C++ and Java libraries may leave
//! that out or unset, at any level, so arrow-rs gets a description that has zeros there.

use std::ffi::c_void;
use std::{mem, ptr};

use arrow_array::ffi::{FFI_ArrowArray, from_ffi_and_data_type};
use arrow_array::{ArrayRef, make_array, new_empty_array};
use arrow_schema::{ArrowError, DataType};

/// Takes over an array of the C data interface, and releases it once nothing needs its memory.
///
/// # Safety
/// The array has not been released, and has this type.
pub unsafe fn from_c(array: FFI_ArrowArray, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    if array.is_empty() {
        return Ok(new_empty_array(data_type));
    }
    let mut owner = Box::new(Owner { array, parts: Vec::new(), tables: Vec::new() });
    // SAFETY: both structs are `ArrowArray`, and the owner keeps all that the new one points to.
    unsafe {
        let own = ptr::from_ref(&owner.array).cast::<Description>().read();
        let mut root = owner.mended(own);
        root.release = Some(release);
        root.private_data = Box::into_raw(owner).cast();
        let root = mem::transmute::<Description, FFI_ArrowArray>(root);
        from_ffi_and_data_type(root, data_type.clone()).map(make_array)
    }
}

/// `ArrowArray`, whose fields arrow-rs keeps to itself.
#[derive(Clone, Copy)]
#[repr(C)]
struct Description {
    length: i64,
    null_count: i64,
    offset: i64,
    n_buffers: i64,
    n_children: i64,
    buffers: *const *const c_void,
    children: *const *const Description,
    dictionary: *const Description,
    release: Option<unsafe extern "C" fn(*mut Description)>,
    private_data: *mut c_void,
}

/// The producer's array, and what its new description points to.
struct Owner {
    array: FFI_ArrowArray,
    parts: Vec<Vec<Description>>,
    tables: Vec<Vec<*const c_void>>,
}

impl Owner {
    /// # Safety
    /// It describes the array, or a part of that. Null pointers are left for arrow-rs to refuse.
    unsafe fn mended(&mut self, mut array: Description) -> Description {
        static ZEROS: u128 = 0;
        if array.length == 0 {
            let buffers = (0..array.n_buffers).map(|_| ptr::from_ref(&ZEROS).cast()).collect();
            (array.offset, array.null_count, array.buffers) = (0, 0, self.table(buffers));
        }
        // SAFETY: passed on from the caller.
        unsafe {
            if !array.children.is_null() {
                let children = (0..array.n_children as isize)
                    .map(|at| self.part(*array.children.offset(at)).cast())
                    .collect();
                array.children = self.table(children).cast();
            }
            Description { dictionary: self.part(array.dictionary), ..array }
        }
    }

    /// # Safety
    /// As for [`Owner::mended`].
    unsafe fn part(&mut self, part: *const Description) -> *const Description {
        if part.is_null() {
            return part;
        }
        // SAFETY: passed on from the caller.
        let part = unsafe { self.mended(*part) };
        self.parts.push_mut(vec![part]).as_ptr()
    }

    fn table(&mut self, table: Vec<*const c_void>) -> *const *const c_void {
        self.tables.push_mut(table).as_ptr()
    }
}

unsafe extern "C" fn release(root: *mut Description) {
    // SAFETY: it is the root that `from_c` has made, and is released once.
    unsafe {
        drop(Box::from_raw((*root).private_data.cast::<Owner>()));
        (*root).release = None;
    }
}
