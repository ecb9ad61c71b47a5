//! What belongs to the whole process: libraries and logging.

use std::ffi::c_char;
use std::sync::Once;

use log::LevelFilter;
use weld::ErrorKind;

use crate::error::{WeldError, utf8};

/// Sends the report of a panic to the log, since the library must not print otherwise. The panic
/// itself becomes an error inside the `weld` crate.
#[unsafe(no_mangle)]
pub extern "C" fn weld_init() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| std::panic::set_hook(Box::new(|report| log::error!("{report}"))));
}

#[unsafe(no_mangle)]
extern "C" fn weld_set_log_level(level: u64) {
    // Only the first logger is installed, and it lets through whatever the global level does.
    let _ = env_logger::Builder::new().filter_level(LevelFilter::Trace).try_init();
    log::set_max_level(LevelFilter::iter().nth(level as usize).unwrap_or(LevelFilter::Trace));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn weld_load_library(filename: *const c_char, error: &mut WeldError) {
    // SAFETY: the host passes a string, and answers for the library that it names.
    error.record(unsafe {
        utf8(filename, "the file name", ErrorKind::LoadLibrary)
            .and_then(|path| weld::load_library(path))
    });
}
