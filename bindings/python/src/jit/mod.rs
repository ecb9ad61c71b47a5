//! `weld.jit`: calls of plain Python functions, as kernels of `weld-loops`.
//!
//! A call tries each variant that was compiled so far. Only if none fits are its values surveyed.
//!
//! | Part | Where |
//! |---|---|
//! | what sort of data an object is | `objects.rs`, `arrays.rs` |
//! | the source of a function | `definitions.rs` |
//! | what its names stand for, and whether they still do | `surroundings.rs`, `guards.rs` |
//! | the types of the inputs | `survey.rs` |
//! | a kernel, and a run of it | `variant.rs` |
//! | objects into a run, and out of it | `import.rs`, `export.rs`, `write_back.rs`, `exceptions.rs` |

mod arrays;
mod definitions;
mod exceptions;
mod export;
mod guards;
mod import;
mod objects;
mod surroundings;
mod survey;
mod variant;
mod write_back;

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{IntoPyObjectExt, PyTraverseError, PyVisit};
use weld::ForkSafeMutex;
use weld_loops::{Holder, Joinable, LoopReport, State, states_over};

use self::exceptions::of_compiler;
use self::guards::Call;
use self::objects::{Known, Object};
use self::surroundings::{History, survey};
use self::variant::Variant;
use crate::cluster::has_remote;
use crate::errors::unsupported;
use crate::from_python;

/// Beyond this many, the oldest is dropped.
const MOST_VARIANTS: usize = 64;
/// Another thread may change what a call reads while that is compiled.
const MOST_TRIES: usize = 4;

/// The file, line and text of a loop, its depth, whether it is parallel, and why.
type Explained = (String, usize, String, usize, bool, String);

#[pyclass(frozen, subclass, module = "weld._native")]
pub struct Jit {
    function: Py<PyAny>,
    /// It is replaced whole, so a call needs no lock while it goes through them.
    variants: ForkSafeMutex<Arc<[Arc<Variant>]>>,
    history: History,
}

/// Whether `weld.jit` gave it.
pub fn is_jitted(object: &Bound<'_, PyAny>) -> bool {
    object.is_instance_of::<Jit>()
}

#[pymethods]
impl Jit {
    #[new]
    fn new(function: Py<PyAny>) -> Jit {
        Jit { function, variants: ForkSafeMutex::new(Arc::default()), history: History::new() }
    }

    #[pyo3(signature = (*args, **keywords))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        if has_remote(args, keywords) {
            let call = from_python!(args.py(), "weld._cluster.jitted", "call")?;
            return call.call1((&self.function, args, keywords));
        }
        let call = self.call_of(args, keywords)?;
        self.with_variant(&call, |variant| variant.call(&call))
    }

    /// If it is one loop over the arguments at the positions `rows`: how the states of several partitions
    /// combine, or else why they do not.
    fn _states<'py>(&self, args: &Bound<'py, PyTuple>, rows: Vec<usize>) -> PyResult<Object<'py>> {
        let (py, program) = (args.py(), survey(&self.call_of(args, None)?, &self.history)?.program);
        let described = |State { holder, combination, fields }| match holder {
            Holder::Results(positions) => ("results", positions, combination, fields),
            Holder::Elements(at) => ("elements", vec![at], combination, fields),
            Holder::Keys(at) => ("keys", vec![at], combination, fields),
            Holder::Rows(at) => ("rows", vec![at], combination, fields),
        };
        match states_over(&program, &rows).map_err(|error| of_compiler(py, error))? {
            Ok(states) => Vec::from_iter(states.into_iter().map(described)).into_bound_py_any(py),
            Err(reason) => reason.into_bound_py_any(py),
        }
    }

    /// Compiles for a call without making it, and gives what became of each loop.
    fn _loops<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<Vec<Explained>> {
        let call = self.call_of(args, Some(keywords))?;
        let explained = |report: &LoopReport| {
            let LoopReport { location, depth, is_parallel, reason } = report.clone();
            (location.file, location.line, location.text, depth, is_parallel, reason)
        };
        self.with_variant(&call, |variant| {
            Ok(variant.fits(&call)?.then(|| variant.loops().iter().map(explained).collect()))
        })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.function)
    }
}

impl Jit {
    /// What `join` makes of the function as a fragment of the lazy graph, if it can be one. Only the
    /// types of the arguments are read.
    pub fn joined<T>(
        &self,
        args: &Bound<'_, PyTuple>,
        join: impl Fn(&Joinable) -> T,
    ) -> PyResult<Option<T>> {
        let call = self.call_of(args, None)?;
        self.with_variant(&call, |variant| match variant.fits(&call)? {
            true => Ok(Some(variant.joinable(&call)?.map(&join))),
            false => Ok(None),
        })
    }

    fn call_of<'a, 'py: 'a>(
        &'a self,
        args: &'a Bound<'py, PyTuple>,
        keywords: Option<&'a Bound<'py, PyDict>>,
    ) -> PyResult<Call<'a, 'py>> {
        let py = args.py();
        Ok(Call { function: self.function.bind(py), args, keywords, known: Known::get(py)? })
    }

    /// What `attempt` gives for the first variant that fits, which may have to be compiled.
    fn with_variant<T>(
        &self,
        call: &Call<'_, '_>,
        attempt: impl Fn(&Variant) -> PyResult<Option<T>>,
    ) -> PyResult<T> {
        let variants = Arc::clone(&*self.variants.lock());
        for variant in variants.iter() {
            if let Some(outcome) = attempt(variant)? {
                return Ok(outcome);
            }
        }
        for _ in 0..MOST_TRIES {
            let Some(variant) = Variant::compile(call, &self.history)? else { continue };
            let variant = Arc::new(variant);
            self.keep(variant.clone());
            if let Some(outcome) = attempt(&variant)? {
                return Ok(outcome);
            }
        }
        let reason = "the values that the function reads keep changing while it is compiled";
        Err(unsupported(call.py(), reason.into()))
    }

    fn keep(&self, variant: Arc<Variant>) {
        let mut variants = self.variants.lock();
        let dropped = usize::from(variants.len() >= MOST_VARIANTS);
        let all: Arc<[_]> = variants[dropped..].iter().cloned().chain([variant]).collect();
        let before = std::mem::replace(&mut *variants, all);
        // Releasing an object can run any code, so the lock goes first.
        drop((variants, before));
    }
}
