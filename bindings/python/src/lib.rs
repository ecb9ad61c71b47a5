//! The native part of the Python package, `weld._native`.
//!
//! | Part | Where |
//! |---|---|
//! | NumPy's objects, read and made through its C interface | `numpy/` |
//! | NumPy's functions, as operations of `weld-array` | `operations/` |
//! | pandas' objects and methods, as operations of `weld-frame` | `pandas/` |
//! | work that is put off, and whether Weld or the library then does it | `deferred/` |
//! | `weld.fuse`: what a rewritten function calls | `capture/` |
//! | `weld.jit`: plain functions, as kernels of `weld-loops` | `jit/` |
//! | `weld.splittable`: functions that run in pieces | `split/` |
//! | `weld.array`, `weld.frame` and `weld.fragment` | `lazy/` |
//! | `weld.bootstrap` | `bootstrap.rs` |
//! | `weld.spark` and `weld.loop`: the planner of `weld-cluster` | `cluster/` |
//! | `weld.compile` | `compile.rs` |
//! | Python's values, to and from Weld's | `values/` |
//! | the names of all that is compiled, for the manual | `supported.rs` |
//! | settings, counts, errors and runs | `settings.rs`, `errors.rs`, `run.rs`, `threads.rs` |

mod bootstrap;
mod capture;
mod cluster;
mod compile;
mod deferred;
mod errors;
mod jit;
mod lazy;
mod numpy;
mod operations;
mod pandas;
mod run;
mod settings;
mod split;
mod supported;
mod threads;
mod values;

use pyo3::prelude::*;

// Deferred work relies on the GIL to keep reference counts and arrays still.
#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::bootstrap::{Resampling, Summary};
    #[pymodule_export]
    use crate::capture::{Dispatcher, Fused};
    #[pymodule_export]
    use crate::cluster::{Costs, History, Node, Placement, Remote, partials_of, passes, place};
    #[pymodule_export]
    use crate::compile::Program;
    #[pymodule_export]
    use crate::jit::Jit;
    #[pymodule_export]
    use crate::lazy::{
        Lazy, LazyTable, Params, Term, apply, assign, compute_all, defer, evaluate, explain,
        follow, fragment, index, is_pure, operate, split,
    };
    #[pymodule_export]
    use crate::settings::{configure, configure_cache, stats, steadily};
    #[pymodule_export]
    use crate::split::{Splittable, check_pieces, is_compiled, is_compiled_ufunc, is_row_wise};
    #[pymodule_export]
    use crate::supported::supported;
}

/// A function or a value from the package's Python modules, imported when it is first needed.
macro_rules! from_python {
    ($py:expr, $module:expr, $name:literal) => {{
        static CELL: pyo3::sync::PyOnceLock<pyo3::Py<pyo3::PyAny>> = pyo3::sync::PyOnceLock::new();
        CELL.import($py, $module, $name)
    }};
}
use from_python;
