//! Handles of annotated functions.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::Arc;

use weld::split::Function;
use weld::{Context, Error, ErrorKind, Object};

use super::body::{Body, Entry};
use super::host::{HostSplit, WeldSplitType};
use super::parser::parse;
use crate::context::WeldContext;
use crate::error::{WeldError, null, utf8};
use crate::object::{Handles, Release, WeldObject, objects};
use crate::process;

pub struct WeldFunction {
    function: Function,
    body: Arc<Body>,
}

/// The function, and arguments that have its types. The body relies on that.
///
/// # Safety
/// As for [`objects`].
unsafe fn checked<'h>(
    handle: Option<&'h WeldFunction>,
    args: Handles<'h>,
    count: usize,
) -> Result<(&'h WeldFunction, Vec<&'h Object<'static>>), Error> {
    let handle = handle.ok_or_else(|| null("the function"))?;
    let annotation = &handle.body.annotation;
    let wanted = annotation.params.len();
    if count != wanted {
        return Err(annotation.broken(format_args!("it takes {wanted} arguments, not {count}")));
    }
    // SAFETY: passed on from the caller.
    let args = unsafe { objects(args, count, "argument") }?;
    let mut pairs = annotation.params.iter().zip(&args).enumerate();
    let Some((position, (param, arg))) = pairs.find(|(_, it)| it.0.sort.ty() != it.1.ty()) else {
        return Ok((handle, args));
    };
    let (label, found, wanted) = (annotation.label(position), arg.ty(), &param.sort);
    Err(annotation.broken(format_args!("{label} has type {found}, not {wanted}")))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_function_new(
    annotation: *const c_char,
    entry: Option<Entry>,
    error: &mut WeldError,
) -> Option<Box<WeldFunction>> {
    let (user, types) = (ptr::null_mut(), ptr::null());
    // SAFETY: the ABI asks the same of both calls.
    unsafe { weld_function_new_with(annotation, entry, user, None, types, 0, error) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_function_new_with(
    annotation: *const c_char,
    entry: Option<Entry>,
    user: *mut c_void,
    release: Option<unsafe extern "C" fn(*mut c_void)>,
    types: *const WeldSplitType,
    count: usize,
    error: &mut WeldError,
) -> Option<Box<WeldFunction>> {
    process::weld_init();
    let _release = Release::new(release, user);
    let new = || {
        let entry = entry.ok_or_else(|| null("the body"))?;
        // SAFETY: the host passes a string, and `count` split types that keep to the ABI.
        let annotation = unsafe {
            let ty = |index| match types.is_null() {
                true => Err(null("the array of split types")),
                false => HostSplit::new(&*types.add(index), index),
            };
            let types = (0..count).map(ty).collect::<Result<Vec<_>, _>>()?;
            parse(utf8(annotation, "the annotation", ErrorKind::Annotation)?, &types)?
        };
        let body = Arc::new(Body { annotation, entry, user, _release });
        let runner = body.clone();
        let function = Function::new(&body.annotation.name, move |pieces| runner.run(pieces));
        Ok(Box::new(WeldFunction { function: body.annotation.declare(function), body }))
    };
    error.record(new())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_function_call(
    handle: Option<&WeldFunction>,
    args: Handles<'_>,
    count: usize,
    error: &mut WeldError,
) -> Option<Box<WeldObject>> {
    let mut output = None;
    // SAFETY: the ABI asks the same of both calls, and this is room for one handle.
    unsafe { weld_function_call_all(handle, args, count, &mut output, 1, error) };
    output
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_function_call_all(
    handle: Option<&WeldFunction>,
    args: Handles<'_>,
    count: usize,
    room: *mut Option<Box<WeldObject>>,
    wanted: usize,
    error: &mut WeldError,
) {
    if room.is_null() {
        return error.record(Err(null("the array for the outputs"))).unwrap_or_default();
    }
    // SAFETY: the host passes `count` handles.
    let outputs = unsafe { checked(handle, args, count) }.and_then(|(handle, args)| {
        let annotation = &handle.body.annotation;
        match annotation.outputs() {
            given if given == wanted => handle.function.call(args),
            given => Err(annotation.broken(format_args!("it gives {given} outputs, not {wanted}"))),
        }
    });
    let mut outputs = error.record(outputs).into_iter().flatten();
    for index in 0..wanted {
        // SAFETY: the host passes room for this many handles.
        unsafe { room.add(index).write(outputs.next().map(WeldObject::new)) };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_function_check(
    handle: Option<&WeldFunction>,
    args: Handles<'_>,
    count: usize,
    rounds: u64,
    context: Option<&WeldContext>,
    error: &mut WeldError,
) {
    // SAFETY: the host passes `count` handles.
    let outcome = unsafe { checked(handle, args, count) }.and_then(|(handle, args)| {
        let default = Context::new();
        handle.function.check(args, 0..rounds, context.map_or(&default, WeldContext::context))
    });
    error.record(outcome);
}

#[unsafe(no_mangle)]
extern "C" fn weld_function_free(_handle: Option<Box<WeldFunction>>) {}
