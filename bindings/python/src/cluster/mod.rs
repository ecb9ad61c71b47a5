//! The planner of `weld-cluster`, for `weld._cluster`.

mod costs;
mod graph;
mod rules;

use std::borrow::Borrow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

pub use self::costs::Costs;
pub use self::graph::{History, Node, passes};
pub use self::rules::{Placement, partials_of, place};
use crate::operations::items_of;

/// Longer containers are not looked into.
const MOST_ITEMS: usize = 1024;

static LIVE: AtomicUsize = AtomicUsize::new(0);

/// The base class of distributed values, and of their methods and accessors.
#[pyclass(frozen, subclass, module = "weld._native")]
pub struct Remote;

#[pymethods]
impl Remote {
    #[new]
    #[pyo3(signature = (*_args, **_keywords))]
    fn new(_args: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Remote {
        LIVE.fetch_add(1, Relaxed);
        Remote
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        LIVE.fetch_sub(1, Relaxed);
    }
}

/// Whether there is any distributed value. Only rewritten code can index an array by one.
pub fn is_in_use() -> bool {
    LIVE.load(Relaxed) > 0
}

pub fn is_remote(object: &Bound<'_, PyAny>) -> bool {
    is_in_use() && object.is_instance_of::<Remote>()
}

/// Whether one is among the arguments, or among the items of one.
pub fn has_remote<'py>(
    args: impl IntoIterator<Item: Borrow<Bound<'py, PyAny>>>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> bool {
    let holds = |arg: &Bound<'py, PyAny>| {
        let is_short = || arg.len().is_ok_and(|len| len <= MOST_ITEMS);
        match arg.cast_exact::<PyDict>() {
            Ok(dict) => is_short() && dict.iter().any(|(_, value)| is_remote(&value)),
            _ if arg.is_exact_instance_of::<PyTuple>() || arg.is_exact_instance_of::<PyList>() => {
                is_short() && items_of(arg).is_some_and(|all| all.iter().any(is_remote))
            }
            _ => is_remote(arg),
        }
    };
    is_in_use()
        && (args.into_iter().any(|arg| holds(arg.borrow()))
            || keywords.is_some_and(|all| all.values().iter().any(|arg| holds(&arg))))
}
