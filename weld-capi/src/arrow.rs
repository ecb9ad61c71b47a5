//! Objects from and to the Arrow C data interface.

use std::fmt::Display;
use std::mem::{self, MaybeUninit};
use std::panic::{self, AssertUnwindSafe};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{Array, ArrayRef, RecordBatch, StructArray};
use weld::arrow::schema::Field;
use weld::{Context, Error, ErrorKind, Object, arrow};

use crate::context::WeldContext;
use crate::error::{WeldError, null};
use crate::object::WeldObject;
use crate::validity::with_one_offset;

/// Calls arrow-rs, which asserts some of the interface's rules and reports the others.
fn converting<T, E: Display>(what: &str, call: impl FnOnce() -> Result<T, E>) -> Result<T, Error> {
    let cause = match panic::catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(converted)) => return Ok(converted),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it breaks the rules of the C data interface".into(),
    };
    Err(Error::new(ErrorKind::Signature, format_args!("cannot convert the Arrow {what}: {cause}")))
}

fn field(schema: &FFI_ArrowSchema) -> Result<Field, Error> {
    schema.release().ok_or_else(|| null("the schema's `release`"))?;
    converting("schema", || Field::try_from(schema))
}

/// Takes over the array, even if it fails.
///
/// # Safety
/// The schema describes the array.
pub unsafe fn import(
    array: Option<&mut FFI_ArrowArray>,
    schema: Option<&FFI_ArrowSchema>,
) -> Result<(ArrayRef, Field), Error> {
    let array = mem::replace(array.ok_or_else(|| null("the array"))?, FFI_ArrowArray::empty());
    array.release().ok_or_else(|| null("the array's `release`"))?;
    let field = field(schema.ok_or_else(|| null("the schema"))?)?;
    // SAFETY: passed on from the caller.
    let array = converting("array", || unsafe { arrow::from_c(array, field.data_type()) })?;
    Ok((array, field))
}

fn export(array: &dyn Array, field: &Field) -> Result<(FFI_ArrowArray, FFI_ArrowSchema), Error> {
    let schema = converting("schema", || FFI_ArrowSchema::try_from(field))?;
    Ok((FFI_ArrowArray::new(&with_one_offset(&array.to_data())), schema))
}

pub fn export_batch(batch: &RecordBatch) -> Result<(FFI_ArrowArray, FFI_ArrowSchema), Error> {
    let rows = StructArray::from(batch.clone());
    export(&rows, &Field::new("", rows.data_type().clone(), false))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_object_from_arrow(
    array: Option<&mut FFI_ArrowArray>,
    schema: Option<&FFI_ArrowSchema>,
    reads_nulls: i32,
    error: &mut WeldError,
) -> Option<Box<WeldObject>> {
    WeldObject::record(error, || {
        // SAFETY: the host passes an array that its schema describes.
        let (array, field) = unsafe { import(array, schema) }?;
        if reads_nulls == 0 { arrow::import(&array) } else { arrow::import_as(&array, &field) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn weld_object_to_arrow(
    handle: Option<&WeldObject>,
    context: Option<&WeldContext>,
    layout: Option<&FFI_ArrowSchema>,
    array: Option<&mut MaybeUninit<FFI_ArrowArray>>,
    schema: Option<&mut MaybeUninit<FFI_ArrowSchema>>,
    error: &mut WeldError,
) {
    let array = array.map(|room| room.write(FFI_ArrowArray::empty()));
    let schema = schema.map(|room| room.write(FFI_ArrowSchema::empty()));
    let fill = || {
        let (array, schema) = array.zip(schema).ok_or_else(|| null("the array or the schema"))?;
        let object = &handle.ok_or_else(|| null("the object"))?.object;
        let default = Context::new();
        let context = context.map_or(&default, WeldContext::context);
        if object.ty() == Object::host_type() {
            object.evaluate_in(context)?;
        }
        (*array, *schema) = match object.as_host() {
            Some(batch) => export_batch(batch)?,
            None => {
                let field = layout.map_or_else(|| arrow::field_of(object.ty()), field)?;
                export(&arrow::export_all([(object, &field)], context)?[0], &field)?
            }
        };
        Ok(())
    };
    error.record(fill());
}
