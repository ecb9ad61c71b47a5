//! Error handles.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};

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
                let message = CString::new(error.to_string().replace('\0', "\\0"));
                WeldError { code: error.code(), message: message.unwrap_or_default().into() }
            }
        };
        outcome.ok()
    }
}

/// The host's string, or an error of this kind if it is not UTF-8.
///
/// # Safety
/// `text` is a NUL-terminated string that lives for `'a`.
pub unsafe fn utf8<'a>(text: *const c_char, what: &str, kind: ErrorKind) -> Result<&'a str, Error> {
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
