//! What holds for the whole process.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use weld::{CacheSettings, Context, Settings};

use crate::errors::to_python;

/// Deferring an operation takes about as long as NumPy takes for this many elements.
const DEFAULT_MIN_ELEMENTS: usize = 4096;

static MIN_ELEMENTS: AtomicUsize = AtomicUsize::new(DEFAULT_MIN_ELEMENTS);
/// 0 stands for the engine's default.
static THREADS: AtomicUsize = AtomicUsize::new(0);
static MEMORY_LIMIT: AtomicUsize = AtomicUsize::new(0);
static FALLBACKS: AtomicU64 = AtomicU64::new(0);

thread_local!(static IS_STEADY: Cell<bool> = const { Cell::new(false) });

pub fn min_elements() -> usize {
    MIN_ELEMENTS.load(Relaxed)
}

pub fn settings() -> Settings {
    let [threads, memory_limit] = [&THREADS, &MEMORY_LIMIT]
        .map(|setting| Some(setting.load(Relaxed)).filter(|&value| value > 0));
    Settings {
        threads: if is_steady() { Some(1) } else { threads },
        memory_limit,
        ..Settings::default()
    }
}

pub fn is_steady() -> bool {
    IS_STEADY.get()
}

/// Makes a call whose last bits follow neither from timings nor from the number of threads: it has one
/// thread, and all that it defers is compiled.
#[pyfunction]
pub fn steadily<'py>(
    function: Bound<'py, PyAny>,
    argument: Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let was_steady = IS_STEADY.replace(true);
    let result = function.call1((argument,));
    IS_STEADY.set(was_steady);
    result
}

/// Ctrl-C stops all programs of the work that it is for, and not just the one that is running.
pub fn context() -> Context {
    weld::native::lasting_context(settings())
}

pub fn count_fallback() {
    FALLBACKS.fetch_add(1, Relaxed);
}

/// Sets all of them. `None` is the default.
#[pyfunction]
pub fn configure(threads: Option<usize>, memory_limit: Option<usize>, min_elements: Option<usize>) {
    THREADS.store(threads.unwrap_or(0), Relaxed);
    MEMORY_LIMIT.store(memory_limit.unwrap_or(0), Relaxed);
    MIN_ELEMENTS.store(min_elements.unwrap_or(DEFAULT_MIN_ELEMENTS), Relaxed);
}

/// `None` is the default, and an empty path is no folder.
#[pyfunction]
pub fn configure_cache(py: Python<'_>, dir: Option<PathBuf>) -> PyResult<()> {
    let usual = CacheSettings::default();
    let dir = dir.or(usual.dir.clone()).filter(|dir| !dir.as_os_str().is_empty());
    weld::configure_cache(&CacheSettings { dir, ..usual }).map_err(|error| to_python(py, error))
}

#[pyfunction]
pub fn stats(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let (graph, loops) = (weld::stats(), weld_loops::stats());
    let counts = [
        ("compiles", graph.compiles + loops.compiles),
        ("runs", graph.runs + loops.runs),
        ("fallbacks", FALLBACKS.load(Relaxed)),
        ("parallel_loops", loops.parallel_loops),
    ];
    counts.into_py_dict(py)
}
