//! Objects of the lazy graph.

use std::ffi::{CString, c_char, c_void};
use std::ptr;

use once_cell::race::OnceBox;
use weld::{Error, ErrorKind, Evaluated, Fragment, Object};

use crate::context::{WeldContext, WeldValue};
use crate::error::{WeldError, c_string, null, utf8};
use crate::process;

/// One reference to an object. The host answers for the life of its data.
pub struct WeldObject {
    pub object: Object<'static>,
    /// Made on demand. No thread waits for another, which a `fork` might leave behind.
    ty: OnceBox<CString>,
}

/// An array of handles, as the host passes it.
pub type Handles<'h> = *const Option<&'h WeldObject>;

impl WeldObject {
    /// A new handle, unless the call has failed.
    pub fn record(
        error: &mut WeldError,
        call: impl FnOnce() -> Result<Object<'static>, Error>,
    ) -> Option<Box<WeldObject>> {
        process::weld_init();
        error.record(call()).map(WeldObject::new)
    }

    pub fn new(object: Object<'static>) -> Box<WeldObject> {
        Box::new(WeldObject { object, ty: OnceBox::new() })
    }
}

/// The host's claim to its buffers, which ends when this is dropped.
pub struct Release {
    function: unsafe extern "C" fn(*mut c_void),
    owner: *mut c_void,
}

impl Release {
    pub fn new(
        function: Option<unsafe extern "C" fn(*mut c_void)>,
        owner: *mut c_void,
    ) -> Option<Release> {
        function.map(|function| Release { function, owner })
    }
}

// SAFETY: the ABI lets any thread call the function, and nothing else is done with it.
unsafe impl Send for Release {}
// SAFETY: as for `Send`.
unsafe impl Sync for Release {}

impl Drop for Release {
    fn drop(&mut self) {
        // SAFETY: the host gave the function for this one call.
        unsafe { (self.function)(self.owner) }
    }
}

/// The objects of an array. A `NULL` among them is most likely the result of a failed call.
///
/// # Safety
/// `handles` is null, or points to `count` handles.
pub unsafe fn objects<'h>(
    handles: Handles<'h>,
    count: usize,
    noun: &str,
) -> Result<Vec<&'h Object<'static>>, Error> {
    let object = |index: usize| {
        // SAFETY: passed on from the caller.
        let handle = (!handles.is_null()).then(|| unsafe { *handles.add(index) }).flatten();
        let missing = || null(format_args!("{noun} {} of {count}", index + 1));
        handle.map(|handle| &handle.object).ok_or_else(missing)
    };
    (0..count).map(object).collect()
}

/// # Safety
/// As for [`objects`].
unsafe fn evaluate<'h>(
    handles: Handles<'h>,
    count: usize,
    context: Option<&WeldContext>,
) -> Result<Vec<&'h Evaluated<'static>>, Error> {
    // SAFETY: passed on from the caller.
    let objects = unsafe { objects(handles, count, "object") }?;
    match context {
        Some(context) => Object::evaluate_all_in(objects, context.context()),
        None => Object::evaluate_all(objects),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_object_data(
    ty: *const c_char,
    data: *const u8,
    error: &mut WeldError,
) -> Option<Box<WeldObject>> {
    // SAFETY: the ABI asks the same of both calls.
    unsafe { weld_object_data_owned(ty, data, None, ptr::null_mut(), error) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_object_data_owned(
    ty: *const c_char,
    data: *const u8,
    release: Option<unsafe extern "C" fn(*mut c_void)>,
    owner: *mut c_void,
    error: &mut WeldError,
) -> Option<Box<WeldObject>> {
    let release = Release::new(release, owner);
    // SAFETY: the host passes a string, and the ABI asks of it what `from_raw` asks of its caller.
    WeldObject::record(error, || unsafe {
        let ty = weld::parse_type(utf8(ty, "the type", ErrorKind::Compile)?)?;
        match release {
            Some(release) => Object::from_raw(ty, data, release),
            None => Object::from_raw(ty, data, ()),
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_object_fragment(
    code: *const c_char,
    args: Handles<'_>,
    count: usize,
    error: &mut WeldError,
) -> Option<Box<WeldObject>> {
    // SAFETY: the ABI asks the same of both calls.
    unsafe { weld_object_fragment_named(ptr::null(), code, args, count, error) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_object_fragment_named(
    name: *const c_char,
    code: *const c_char,
    args: Handles<'_>,
    count: usize,
    error: &mut WeldError,
) -> Option<Box<WeldObject>> {
    // SAFETY: the host passes strings and handles, and answers for the C functions that it names.
    WeldObject::record(error, || unsafe {
        let code = utf8(code, "the fragment", ErrorKind::Compile)?;
        let mut fragment = Fragment::new(code).library_functions();
        if !name.is_null() {
            fragment = fragment.named(utf8(name, "the name", ErrorKind::Compile)?);
        }
        fragment.apply(objects(args, count, "argument")?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn weld_object_retain(handle: Option<&WeldObject>) -> Option<Box<WeldObject>> {
    Some(WeldObject::new(handle?.object.clone()))
}

#[unsafe(no_mangle)]
extern "C" fn weld_object_type(handle: Option<&WeldObject>) -> *const c_char {
    handle.map_or(ptr::null(), |handle| {
        handle.ty.get_or_init(|| Box::new(c_string(handle.object.ty()))).as_ptr()
    })
}

#[unsafe(no_mangle)]
extern "C" fn weld_object_evaluate(
    handle: Option<&WeldObject>,
    context: Option<&WeldContext>,
    error: &mut WeldError,
) -> Option<Box<WeldValue>> {
    // SAFETY: this is one handle.
    let values = error.record(unsafe { evaluate(&handle, 1, context) })?;
    Some(WeldValue::evaluated(values[0]))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_object_evaluate_all(
    handles: Handles<'_>,
    count: usize,
    context: Option<&WeldContext>,
    room: *mut Option<Box<WeldValue>>,
    error: &mut WeldError,
) {
    if room.is_null() && count > 0 {
        return error.record(Err(null("the array for the values"))).unwrap_or_default();
    }
    // SAFETY: the host passes `count` handles, and room for as many values.
    unsafe {
        let values = error.record(evaluate(handles, count, context)).unwrap_or_default();
        for index in 0..count {
            room.add(index).write(values.get(index).copied().map(WeldValue::evaluated));
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_object_explain(
    handles: Handles<'_>,
    count: usize,
    error: &mut WeldError,
) -> *mut c_char {
    // SAFETY: the host passes `count` handles.
    let explanation = unsafe { objects(handles, count, "object") }.and_then(Object::explain_all);
    error.record(explanation).map_or(ptr::null_mut(), |report| c_string(report).into_raw())
}

#[unsafe(no_mangle)]
extern "C" fn weld_object_free(_handle: Option<Box<WeldObject>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_string_free(string: *mut c_char) {
    if !string.is_null() {
        // SAFETY: the host gives back a string of `weld_object_explain`, unchanged.
        drop(unsafe { CString::from_raw(string) });
    }
}
