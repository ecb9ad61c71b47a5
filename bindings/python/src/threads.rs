//! Python's code on the engine's threads.

use std::cell::Cell;

use pyo3::ffi;
use pyo3::prelude::*;

/// As [`Python::attach`], for work that a thread of Python's waits for.
pub fn attach<T>(work: impl FnOnce(Python<'_>) -> T) -> T {
    thread_local!(static HAS_STATE: Cell<bool> = const { Cell::new(false) });
    // SAFETY: the interpreter runs, since it waits for this work. A thread that has no state gets one
    // that is never released, and so is not made anew each time.
    unsafe {
        if !HAS_STATE.replace(true) && ffi::PyGILState_GetThisThreadState().is_null() {
            ffi::PyGILState_Ensure();
            ffi::PyEval_SaveThread();
        }
    }
    Python::attach(work)
}
