//! What must happen when a signal ends the process.

use std::ffi::{CString, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libc::{SIG_DFL, SIG_IGN, SIGBUS, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ, signal};

use crate::failure::BAD_USAGE_OR_INPUT;

static UNFINISHED: OnceLock<CString> = OnceLock::new();

/// Ends the process, and runs no destructor of any library.
pub fn exit_at_once(status: u8) -> ! {
    // SAFETY: it may be called at any time, in a signal handler too.
    unsafe { libc::_exit(status.into()) }
}

/// Reading a mapped page that its file has lost raises `SIGBUS`.
pub fn report_truncation() {
    extern "C" fn report(_: c_int) {
        const MESSAGE: &str = "error: an input file was cut short or lost while it was read\n";
        static IS_REPORTED: AtomicBool = AtomicBool::new(false);
        // Any other thread faults again, until the first has ended the process.
        if !IS_REPORTED.swap(true, Relaxed) {
            remove_unfinished();
            // SAFETY: these are the bytes of the message.
            unsafe { libc::write(2, MESSAGE.as_ptr().cast(), MESSAGE.len()) };
            exit_at_once(BAD_USAGE_OR_INPUT)
        }
    }
    handle(SIGBUS, report);
}

/// The signal still ends the process, since only that stops a shell's loop. There is one such file.
pub fn remove_at_any_end(path: &Path) {
    extern "C" fn end(number: c_int) {
        remove_unfinished();
        // SAFETY: it installs no handler.
        unsafe {
            signal(number, SIG_DFL);
            libc::raise(number);
        }
    }
    UNFINISHED.get_or_init(|| CString::new(path.as_os_str().as_bytes()).unwrap_or_default());
    [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ].into_iter().for_each(|it| handle(it, end));
}

/// An ignored signal stays so, as `nohup` needs.
fn handle(which: c_int, handler: extern "C" fn(c_int)) {
    // SAFETY: the handlers of this file neither lock nor allocate.
    unsafe {
        if signal(which, SIG_IGN) != SIG_IGN {
            signal(which, handler as libc::sighandler_t);
        }
    }
}

fn remove_unfinished() {
    if let Some(path) = UNFINISHED.get() {
        // SAFETY: it is a C string that is never freed.
        unsafe { libc::unlink(path.as_ptr()) };
    }
}
