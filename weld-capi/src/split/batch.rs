//! Arrow's record batches, as a body gets and gives them.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use weld::{Error, ErrorKind, Object};

use crate::arrow::{export_batch, import};
use crate::error::WeldError;
use crate::object::WeldObject;

/// `weld_batch_t`. Dropping it releases what is still in it.
#[repr(C)]
pub struct WeldBatch {
    array: Box<FFI_ArrowArray>,
    schema: Box<FFI_ArrowSchema>,
}

impl WeldBatch {
    /// For a body to fill in.
    pub fn empty() -> WeldBatch {
        WeldBatch { array: FFI_ArrowArray::empty().into(), schema: FFI_ArrowSchema::empty().into() }
    }

    pub fn of(batch: &RecordBatch) -> Result<WeldBatch, Error> {
        let (array, schema) = export_batch(batch)?;
        Ok(WeldBatch { array: array.into(), schema: schema.into() })
    }

    /// # Safety
    /// The schema describes the array.
    pub unsafe fn take(&mut self) -> Result<Object<'static>, Error> {
        // SAFETY: passed on from the caller.
        unsafe { batch(Some(&mut self.array), Some(&self.schema)) }
    }
}

/// # Safety
/// The schema describes the array.
unsafe fn batch(
    array: Option<&mut FFI_ArrowArray>,
    schema: Option<&FFI_ArrowSchema>,
) -> Result<Object<'static>, Error> {
    // SAFETY: passed on from the caller.
    let (array, _) = unsafe { import(array, schema) }?;
    let rows = array.as_struct_opt().filter(|_| array.null_count() == 0);
    let flaw = || Error::new(ErrorKind::Signature, "a batch is an Arrow struct without null rows");
    Ok(Object::from_host(RecordBatch::from(rows.ok_or_else(flaw)?)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_object_batch(
    array: Option<&mut FFI_ArrowArray>,
    schema: Option<&FFI_ArrowSchema>,
    error: &mut WeldError,
) -> Option<Box<WeldObject>> {
    // SAFETY: the host passes an array that its schema describes.
    WeldObject::record(error, || unsafe { batch(array, schema) })
}
