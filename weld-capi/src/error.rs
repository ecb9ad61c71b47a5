//! Error handles.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;

use weld::{Error, ErrorKind};

#[derive(Default)]
pub struct WeldError {
    code: u64,
    message: Cow<'static, CStr>,
}

impl WeldError {
    /// Overwrites the handle with the outcome of a call, and gives the call's value if it has one.
    pub fn record<T>(&mut self, outcome: Result<T, Error>) -> Option<T> {
        *self = match &outcome {
            Ok(_) => WeldError { code: 0, message: c"Success".into() },
            Err(error) => {
                log::error!("{error}");
                WeldError { code: error.code(), message: c_string(error).into() }
            }
        };
        outcome.ok()
    }
}

pub fn null(what: impl Display) -> Error {
    Error::new(ErrorKind::Signature, format_args!("{what} is NULL"))
}

/// The text for the host, with any NUL in it spelled out.
pub fn c_string(text: impl Display) -> CString {
    CString::new(text.to_string().replace('\0', "\\0")).unwrap_or_default()
}

/// The host's string, or an error of this kind if it is not UTF-8.
///
/// # Safety
/// `text` is null, or a NUL-terminated string that lives for `'a`.
pub unsafe fn utf8<'a>(text: *const c_char, what: &str, kind: ErrorKind) -> Result<&'a str, Error> {
    if text.is_null() {
        return Err(null(what));
    }
    // SAFETY: passed on from the caller.
    unsafe { CStr::from_ptr(text) }.to_str().map_err(|error| {
        Error::new(kind, format_args!("{what} is not UTF-8 at byte {}", error.valid_up_to()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn weld_error_new() -> Box<WeldError> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn weld_error_code(error: &WeldError) -> u64 {
    error.code
}

#[unsafe(no_mangle)]
extern "C" fn weld_error_message(error: &WeldError) -> *const c_char {
    error.message.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn weld_error_free(_error: Option<Box<WeldError>>) {}
