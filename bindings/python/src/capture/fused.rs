//! The function that `weld.fuse` gives, and the rewritten forms of functions.

use std::sync::Arc;
use std::time::Instant;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use rustc_hash::{FxBuildHasher, FxHashMap};
use weld::ForkSafeMutex;

use super::profile::{Class, Profile};
use super::session::{Entry, is_session_free, with_session};
use crate::cluster::is_in_use;
use crate::deferred::Repeats;
use crate::from_python;
use crate::numpy::NdArray;
use crate::settings::{is_steady, min_elements};

type Object<'py> = Bound<'py, PyAny>;

const MOST_REWRITTEN: usize = 4096;

/// By the address of a code object, that object and its rewritten form or `None`.
static REWRITTEN: ForkSafeMutex<FxHashMap<usize, [Py<PyAny>; 2]>> =
    ForkSafeMutex::new(FxHashMap::with_hasher(FxBuildHasher));

#[pyclass(frozen, subclass, module = "weld._native")]
pub struct Fused {
    function: Py<PyAny>,
    profile: Arc<ForkSafeMutex<Profile>>,
}

#[pymethods]
impl Fused {
    /// A bound method shares the profile of the function that it is `like`.
    #[new]
    #[pyo3(signature = (function, like = None))]
    fn new(function: Py<PyAny>, like: Option<&Fused>) -> Fused {
        Fused { function, profile: like.map_or_else(Arc::default, |like| like.profile.clone()) }
    }

    #[pyo3(signature = (*args, **keywords))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let class = Class::of(all_of(args, keywords));
        let repeats = if min_elements() == 0 || is_steady() || is_in_use() {
            Some(Repeats::default())
        } else {
            self.profile.lock().captures(class)
        };
        let start = Instant::now();
        let Some(repeats) = repeats else {
            let result = self.function.bind(args.py()).call(args, keywords);
            self.profile.lock().plain_took(class, start.elapsed());
            return result;
        };
        let (result, entry) = self.capture(Entry { repeats, ..Entry::default() }, args, keywords);
        self.profile.lock().captured(class, &entry.tally, start.elapsed());
        result
    }

    /// Makes a call that many like it will follow, so all that it defers is compiled at once.
    #[pyo3(signature = (*args))]
    fn _repeated<'py>(&self, args: &Bound<'py, PyTuple>) -> PyResult<Object<'py>> {
        self.capture(Entry { is_repeated: true, ..Entry::default() }, args, None).0
    }

    /// The same for a program that Weld has written, on memory that only Weld has.
    #[pyo3(signature = (*args))]
    fn _sealed<'py>(&self, args: &Bound<'py, PyTuple>) -> PyResult<Object<'py>> {
        self.capture(Entry { is_repeated: true, is_sealed: true, ..Entry::default() }, args, None).0
    }

    /// Makes a call, and gives what happened in it.
    fn _events<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyList>> {
        let events = PyList::empty(args.py());
        let entry = Entry { report: Some(events.clone().unbind()), ..Entry::default() };
        self.capture(entry, args, Some(keywords)).0.map(|_| events)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.function)
    }
}

fn all_of<'py>(
    args: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> impl Iterator<Item = Object<'py>> {
    args.iter().chain(keywords.into_iter().flatten().map(|(_, value)| value))
}

impl Fused {
    fn capture<'py>(
        &self,
        mut entry: Entry,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> (PyResult<Object<'py>>, Entry) {
        let (py, function) = (args.py(), self.function.bind(args.py()));
        // Only a finalizer or a signal handler can find work pending, which is not its own.
        let is_free = is_session_free() && with_session(|session| session.is_empty());
        let callee = match is_free.then(|| resolve(function, true)) {
            Some(Ok(Some(callee))) => callee,
            Some(Err(error)) => return (Err(error), entry),
            _ => return (function.call(args, keywords), entry),
        };
        let owners = all_of(args, keywords).filter_map(|arg| NdArray::of(&arg)?.foreign_owner());
        entry.has_cells = callee.has_cells;
        entry.lenders = owners.map(Bound::unbind).collect();
        let outer = with_session(|session| std::mem::replace(&mut session.entry, entry));
        let result = callee.call(args, keywords);
        with_session(|session| {
            // An error of pending work would have come before any that the function has raised.
            let flushed = if result.is_err() && session.entry.is_interrupted {
                Ok(())
            } else {
                session.flush(py)
            };
            // The writes from before a failed step are still to be made.
            let flushed = match flushed {
                Err(error) if !session.entry.is_interrupted => session.flush(py).and(Err(error)),
                other => other,
            };
            session.abandon_from(py, 0);
            session.plain_iterator = None;
            (flushed.and(result), std::mem::replace(&mut session.entry, outer))
        })
    }
}

/// A rewritten function, with the arguments that a method or a `partial` has bound to it.
pub struct Callee<'py> {
    function: Object<'py>,
    args: Vec<Object<'py>>,
    keywords: Option<Bound<'py, PyDict>>,
    /// The address of its original code.
    pub code: usize,
    /// Whether it shares variables with the functions within it.
    pub has_cells: bool,
}

impl<'py> Callee<'py> {
    pub fn call(
        &self,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let keywords = self.keywords_with(keywords)?;
        if self.args.is_empty() {
            return self.function.call(args, keywords.as_ref());
        }
        let all: Vec<_> = self.args.iter().cloned().chain(args).collect();
        self.function.call(PyTuple::new(args.py(), all)?, keywords.as_ref())
    }

    fn keywords_with(
        &self,
        more: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Option<Bound<'py, PyDict>>> {
        let Some((own, more)) = self.keywords.as_ref().zip(more) else {
            return Ok(self.keywords.as_ref().or(more).cloned());
        };
        let all = own.copy()?;
        all.update(more.as_mapping()).map(|()| Some(all))
    }
}

/// What a call runs, if that is fused or is the user's own, and can be rewritten.
pub fn callee_of<'py>(callable: &Object<'py>) -> PyResult<Option<Callee<'py>>> {
    resolve(callable, false)
}

fn resolve<'py>(callable: &Object<'py>, is_fused: bool) -> PyResult<Option<Callee<'py>>> {
    let (py, ty) = (callable.py(), callable.get_type());
    if let Ok(fused) = callable.cast::<Fused>() {
        return resolve(fused.get().function.bind(py), true);
    }
    let (function, args, keywords) = if ty.is(from_python!(py, "types", "FunctionType")?) {
        return rewritten(callable, is_fused);
    } else if ty.is(from_python!(py, "types", "MethodType")?) {
        let receiver = callable.getattr(intern!(py, "__self__"))?;
        (callable.getattr(intern!(py, "__func__"))?, vec![receiver], None)
    } else if ty.is(from_python!(py, "functools", "partial")?) {
        let args: Vec<Object<'py>> = callable.getattr(intern!(py, "args"))?.extract()?;
        // From Python 3.14 on, it may leave gaps among its arguments.
        if args.iter().any(|arg| arg.get_type().name().is_ok_and(|name| name == "_PlaceholderType"))
        {
            return Ok(None);
        }
        let keywords = callable.getattr(intern!(py, "keywords"))?.cast_into::<PyDict>()?;
        (callable.getattr(intern!(py, "func"))?, args, Some(keywords))
    } else {
        match from_python!(py, "weld._source", "call_method")?.call1((ty,))? {
            method if method.is_none() => return Ok(None),
            method => (method, vec![callable.clone()], None),
        }
    };
    let Some(mut callee) = resolve(&function, is_fused)? else { return Ok(None) };
    callee.keywords = callee.keywords_with(keywords.as_ref())?;
    callee.args.extend(args);
    Ok(Some(callee))
}

/// It has the function's globals, cells and defaults as they are now.
fn rewritten<'py>(function: &Object<'py>, is_fused: bool) -> PyResult<Option<Callee<'py>>> {
    let (py, original) = (function.py(), function.getattr(intern!(function.py(), "__code__"))?);
    // The lowest bit of an address is free.
    let key = original.as_ptr().addr() | usize::from(is_fused);
    let kept = REWRITTEN.lock().get(&key).map(|[_, code]| code.bind(py).clone());
    let code = match kept {
        Some(code) => code,
        None => {
            let code =
                from_python!(py, "weld._source", "rewritten_code")?.call1((function, is_fused))?;
            let mut all = REWRITTEN.lock();
            let forgotten = (all.len() >= MOST_REWRITTEN).then(|| std::mem::take(&mut *all));
            let replaced = all.insert(key, [original.unbind(), code.clone().unbind()]);
            drop((all, forgotten, replaced));
            code
        }
    };
    if code.is_none() {
        return Ok(None);
    }
    let names = [
        intern!(py, "__globals__"),
        intern!(py, "__defaults__"),
        intern!(py, "__closure__"),
        intern!(py, "__kwdefaults__"),
    ];
    let [globals, defaults, closure, keyword_defaults] = names.map(|name| function.getattr(name));
    let new = function.get_type().call1((code, globals?, py.None(), defaults?, closure?))?;
    new.setattr(names[3], keyword_defaults?)?;
    let has_cells =
        new.getattr(intern!(py, "__code__"))?.getattr(intern!(py, "co_cellvars"))?.is_truthy()?;
    Ok(Some(Callee { function: new, args: Vec::new(), keywords: None, code: key & !1, has_cells }))
}
