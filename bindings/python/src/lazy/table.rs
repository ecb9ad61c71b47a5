//! What a lazy frame or series holds. That never changes: a write gives its owner another.

use std::sync::Arc;

use pyo3::prelude::*;
use weld::ForkSafeMutex;

use super::Lazy;
use super::evaluation::compute;
use crate::deferred::{Product, Step};
use crate::from_python;
use crate::operations::Deferral;
use crate::pandas::{self, Class, Pandas};

type Object<'py> = Bound<'py, PyAny>;

enum Contents {
    /// With the longest chain of pending steps behind it.
    Pending(Arc<Step>, u32),
    /// An annotated function gives it, so it has no columns to compile with.
    Opaque(Py<Lazy>),
    /// pandas' object, and its step once an operation has read it.
    Stored(Py<PyAny>, Option<Arc<Step>>),
}

/// The native part of `weld.LazyFrame` and `weld.LazySeries`.
#[pyclass(frozen, module = "weld._native")]
pub struct LazyTable {
    contents: ForkSafeMutex<Contents>,
    #[pyo3(get)]
    pub(super) is_series: bool,
}

impl LazyTable {
    /// The result of a step whose operands have at most this depth.
    pub(super) fn result(step: Arc<Step>, depth: u32) -> LazyTable {
        let is_series = step.table().expect("it is one").shape.is_series;
        LazyTable { contents: ForkSafeMutex::new(Contents::Pending(step, depth + 1)), is_series }
    }

    /// Its step and its depth, unless it has its value.
    pub(super) fn pending(&self) -> Option<(Arc<Step>, u32)> {
        match &*self.contents.lock() {
            Contents::Pending(step, depth) if !step.is_evaluated() => Some((step.clone(), *depth)),
            _ => None,
        }
    }

    /// Once it has its value, new work starts from that.
    pub(super) fn step(&self, py: Python<'_>) -> Deferral<Arc<Step>> {
        if let Some((step, _)) = self.pending() {
            return Ok(step);
        }
        if let Contents::Stored(_, Some(step)) = &*self.contents.lock() {
            return Ok(step.clone());
        }
        let object = self.value(py)?;
        // SAFETY: it is frozen, so pandas copies its memory before a write, and no one else has that.
        let table = unsafe { pandas::read(&object)? };
        let step = Arc::new(Step::of("read", Product::Table(table.into()), None));
        self.replace(Contents::Stored(object.unbind(), Some(step.clone())));
        Ok(step)
    }

    fn replace(&self, contents: Contents) {
        // The old ones may run finalizers, so they are dropped outside the lock.
        let old = std::mem::replace(&mut *self.contents.lock(), contents);
        drop(old);
    }
}

fn freeze(object: &Object<'_>) -> PyResult<()> {
    from_python!(object.py(), "weld._owning", "freeze")?.call1((object,)).map(drop)
}

#[pymethods]
impl LazyTable {
    /// It takes over a frame or a series, to whose memory only pandas can write.
    #[new]
    fn new(object: Object<'_>) -> PyResult<LazyTable> {
        freeze(&object)?;
        let is_series = Pandas::class_of(&object) == Some(Class::Series);
        let contents = ForkSafeMutex::new(Contents::Stored(object.unbind(), None));
        Ok(LazyTable { contents, is_series })
    }

    #[staticmethod]
    fn of_opaque(lazy: Py<Lazy>, is_series: bool) -> LazyTable {
        LazyTable { contents: ForkSafeMutex::new(Contents::Opaque(lazy)), is_series }
    }

    /// What it was made of, until it has been read.
    pub(super) fn opaque(&self, py: Python<'_>) -> Option<Py<Lazy>> {
        if let Contents::Opaque(lazy) = &*self.contents.lock() {
            Some(lazy.clone_ref(py))
        } else {
            None
        }
    }

    /// Computes it for good, and gives pandas' object, which must not be changed.
    pub(super) fn value<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let maker = match &*self.contents.lock() {
            Contents::Stored(object, _) => return Ok(object.bind(py).clone()),
            Contents::Pending(step, _) => Ok(step.clone()),
            Contents::Opaque(lazy) => Err(lazy.clone_ref(py)),
        };
        let object = match maker {
            Ok(step) => {
                compute(py, vec![step.clone()])?;
                step.table().and_then(|table| table.object(py)).expect("it is evaluated")
            }
            Err(lazy) => lazy.get().host(py)?,
        };
        freeze(&object)?;
        self.replace(Contents::Stored(object.clone().unbind(), None));
        Ok(object)
    }

    #[getter]
    fn is_pending(&self) -> bool {
        self.pending().is_some()
    }

    /// The number of its rows, if it is pending and no work is needed to know that.
    fn known_len(&self) -> Option<usize> {
        self.pending()?.0.table()?.shape.frame.known_len()
    }

    /// In a tuple of one, an attribute that it knows while it is pending. `len` counts its rows.
    fn description<'py>(&self, name: &str, len: Object<'py>) -> PyResult<Option<(Object<'py>,)>> {
        let Some((step, _)) = self.pending() else { return Ok(None) };
        let table = step.table().expect("it is one");
        Ok(table.description(len.py(), name, || len.call0()?.extract())?.map(|found| (found,)))
    }
}
