//! What must happen when a signal ends the process.

use std::ffi::{CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ctrlc::Signal;

use crate::failure::BAD_USAGE_OR_INPUT;

// All of these may be called in a signal handler.
unsafe extern "C" {
    fn signal(number: c_int, handler: usize) -> usize;
    fn unlink(path: *const c_char) -> c_int;
    fn write(file: c_int, bytes: *const c_void, count: usize) -> isize;
    safe fn raise(number: c_int) -> c_int;
    /// Ends the process, and runs no destructor of any library.
    pub safe fn _exit(status: c_int) -> !;
}

const DEFAULT: usize = 0;
const IGNORED: usize = 1;

static UNFINISHED: OnceLock<CString> = OnceLock::new();

/// Reading a mapped page that its file has lost raises `SIGBUS`.
pub fn report_truncation() {
    extern "C" fn report(_: c_int) {
        const MESSAGE: &str = "error: an input file was cut short or lost while it was read\n";
        static IS_REPORTED: AtomicBool = AtomicBool::new(false);
        // Any other thread faults again, until the first has ended the process.
        if !IS_REPORTED.swap(true, Relaxed) {
            remove_unfinished();
            // SAFETY: these are the bytes of the message.
            unsafe { write(2, MESSAGE.as_ptr().cast(), MESSAGE.len()) };
            _exit(BAD_USAGE_OR_INPUT.into())
        }
    }
    handle(Signal::SIGBUS, report);
}

/// The signal still ends the process, since only that stops a shell's loop. There is one such file.
pub fn remove_at_any_end(path: &Path) {
    extern "C" fn end(number: c_int) {
        remove_unfinished();
        // SAFETY: it installs no handler.
        unsafe { signal(number, DEFAULT) };
        raise(number);
    }
    UNFINISHED.get_or_init(|| CString::new(path.as_os_str().as_bytes()).unwrap_or_default());
    [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGXFSZ]
        .into_iter()
        .for_each(|it| handle(it, end));
}

/// An ignored signal stays so, as `nohup` needs.
fn handle(which: Signal, handler: extern "C" fn(c_int)) {
    // SAFETY: the handlers of this file neither lock nor allocate.
    unsafe {
        if signal(which as c_int, IGNORED) != IGNORED {
            signal(which as c_int, handler as usize);
        }
    }
}

fn remove_unfinished() {
    if let Some(path) = UNFINISHED.get() {
        // SAFETY: it is a C string that is never freed.
        unsafe { unlink(path.as_ptr()) };
    }
}
