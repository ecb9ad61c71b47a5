//! Calls from rewritten code.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyDict, PyList, PyString, PyTuple, PyType};
use smallvec::SmallVec;

use super::dispatch::Dispatcher;
use super::expose::is_container;
use super::fused::{Callee, callee_of};
use super::loops::arrays_read_by;
use super::session::{Entry, Session, with_session};
use super::splits::Annotation;
use crate::cluster::is_in_use;
use crate::from_python;
use crate::jit::is_jitted;
use crate::numpy::{NdArray, is_scalar};
use crate::operations::{Catalog, Known, Request, Sink, added_at};

type Object<'py> = Bound<'py, PyAny>;

/// Rewritten calls take stack that plain ones do not, so deeper ones run as they are.
const MOST_DEPTH: usize = 48;
/// After this many calls that gain nothing, a recursion goes on in its original code.
const MOST_IDLE_CALLS: u32 = 256;

impl Entry {
    /// Whether a call of this code runs as it is rewritten.
    fn admits(&mut self, code: usize) -> bool {
        let is_idle = self.idle_calls.tick(&self.tally) > MOST_IDLE_CALLS && !is_in_use();
        self.callees.len() < MOST_DEPTH && !(is_idle && self.callees.contains(&code))
    }
}

impl Dispatcher {
    pub(super) fn call_any<'py>(
        &self,
        function: &Object<'py>,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        if let Some(result) = self.call_remote(function, args, keywords)? {
            return Ok(result);
        }
        if let Some(result) = self.pandas_call(function, args, keywords)? {
            return Ok(result);
        }
        if is_jitted(function) {
            let joined = self.session(|session| session.call_jitted(function, args, keywords))?;
            return joined.map_or_else(|| function.call(args, keywords), Ok);
        }
        let (py, catalog) = (function.py(), Catalog::get(function.py())?);
        let mut all: SmallVec<[_; 4]> = args.iter().collect();
        let mut known = catalog.function(function).map(|known| (known, function));
        if known.is_none()
            && let Some((receiver, name)) = bound_builtin(function)?
        {
            let name = name.to_cow()?;
            if NdArray::of(&receiver).is_some() {
                known = catalog.method(&name).map(|(known, unbound)| (known, unbound.bind(py)));
                all.insert(0, receiver);
            } else if receiver.is(&catalog.add) && name == "at" {
                known = Some((Known::AddAt, function));
            } else if self.session(|session| {
                session.before_builtin_method(&receiver, &name, &all, keywords)
            })? {
                return function.call(args, keywords);
            }
        }
        let result = match known {
            Some((known, unbound)) => {
                self.session(|session| session.call_known(known, unbound, &all, keywords))?
            }
            None => match callee_of(function)?
                .filter(|callee| with_session(|session| session.entry.admits(callee.code)))
            {
                Some(callee) => return self.call_rewritten(callee, args, keywords),
                None => return self.call_foreign(function, all, args, keywords),
            },
        };
        // `ndarray.resize` counts the references to its array.
        drop(all);
        result.map_or_else(|| function.call(args, keywords), Ok)
    }

    /// It is neither compiled nor rewritten.
    fn call_foreign<'py>(
        &self,
        function: &Object<'py>,
        all: SmallVec<[Object<'py>; 4]>,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let (annotation, mut plain) = (Annotation::of(function)?, function.clone());
        let deferred = self.session(|session| {
            match annotation {
                Some(Annotation::Pure) => {
                    return session
                        .settle(args.py(), session.survey(&all, keywords))
                        .map(|()| None);
                }
                Some(Annotation::Splittable(it)) => {
                    match session.call_splittable(&it, args, keywords)? {
                        Ok(result) => return Ok(Some(result)),
                        Err(other) => plain = other,
                    }
                }
                None => {}
            }
            session.before_foreign(function, &all, keywords).map(|()| None)
        })?;
        drop(all);
        deferred.map_or_else(|| plain.call(args, keywords), Ok)
    }

    /// The callee joins this graph.
    fn call_rewritten<'py>(
        &self,
        callee: Callee<'py>,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Object<'py>> {
        let was_guarded = self.session(|session| {
            session.entry.callees.push(callee.code);
            session.entry.has_cells |= callee.has_cells;
            std::mem::replace(&mut session.entry.is_guarded, session.is_guarded)
        });
        let result = callee.call(args, keywords);
        with_session(|session| {
            // With greenlets, another call's entry may have taken its place meanwhile.
            session.entry.callees.pop();
            session.entry.is_guarded = was_guarded;
        });
        result
    }
}

/// The object and the name of a method that is written in C.
fn bound_builtin<'py>(
    function: &Object<'py>,
) -> PyResult<Option<(Object<'py>, Bound<'py, PyString>)>> {
    if !function.is_instance_of::<PyCFunction>() {
        return Ok(None);
    }
    // SAFETY: it is a built-in function, which holds a reference to its object if it has one.
    let receiver = unsafe {
        Bound::from_borrowed_ptr_or_opt(function.py(), ffi::PyCFunction_GetSelf(function.as_ptr()))
    };
    let name = function.getattr(pyo3::intern!(function.py(), "__name__"))?.cast_into()?;
    Ok(receiver.map(|receiver| (receiver, name)))
}

/// Whether the call is `array.view` with any argument.
fn is_recast(
    function: &Object<'_>,
    args: &[Object<'_>],
    keywords: Option<&Bound<'_, PyDict>>,
) -> bool {
    let view = Catalog::get(function.py()).ok().and_then(|catalog| catalog.method("view"));
    view.is_some_and(|(_, view)| function.is(view)) && (args.len() > 1 || keywords.is_some())
}

impl Session {
    /// If this gives nothing, the call is safe to make.
    fn call_known<'py>(
        &mut self,
        known: Known,
        function: &Object<'py>,
        args: &[Object<'py>],
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Option<Object<'py>>> {
        let py = function.py();
        let make_call = |args: &[Object<'py>]| function.call(PyTuple::new(py, args)?, keywords);
        match (known, args, keywords) {
            (Known::Operation(operation), ..) => {
                return self.operate(&Request {
                    operation,
                    function,
                    args,
                    keywords,
                    is_in_place: false,
                });
            }
            (Known::View | Known::Reshape, [first, ..], _) if NdArray::of(first).is_some() => {
                let copied = if matches!(known, Known::Reshape) {
                    self.copy_to_reshape(args, keywords)?
                } else {
                    None
                };
                let args: SmallVec<[_; 4]> = [copied.unwrap_or(first.clone())]
                    .into_iter()
                    .chain(args[1..].iter().cloned())
                    .collect();
                let others = self.survey(&args[1..], keywords);
                // A type among them could be a subclass, whose code would see the view.
                if !others.is_foreign && !is_recast(function, &args, keywords) {
                    self.settle(py, others)?;
                    return self.view(&args[0], || make_call(&args)).map(Some);
                }
                self.flush(py)?;
            }
            (Known::AddAt, [target, key, value], None) => {
                let args = [target.clone(), key.clone(), value.clone()];
                let deferred = self.record(py, ("add.at", false), &args, None, |reader| {
                    reader.target(target)?;
                    let (step, size) = added_at(reader, &args)?;
                    reader.admit(py, step, size).and_then(|step| reader.write(target, step))
                })?;
                return deferred.map_or_else(
                    || self.before_writing(target).map(|()| None),
                    |()| Ok(Some(py.None().into_bound(py))),
                );
            }
            (Known::Classify, [object, kinds @ ..], None)
                if !self.survey(kinds, None).is_foreign =>
            {
                if !is_container(object) && self.survey(&args[..1], None).is_foreign {
                    self.flush(py)?;
                }
            }
            (Known::Length, [object], None) if is_container(object) => {}
            (Known::Length | Known::Measure, [object], None) => self.before_measuring(object)?,
            (Known::Iterator, ..) if !self.survey(&[], keywords).is_foreign => {
                let Some(arrays) =
                    args.iter().map(|arg| arrays_read_by(self, arg)).collect::<Option<Vec<_>>>()
                else {
                    return self.flush(py).map(|()| None);
                };
                let arrays: Vec<_> = arrays.into_iter().flatten().collect();
                self.settle(py, self.survey(&arrays, keywords))?;
                let iterator = make_call(args)?;
                self.plain_iterator = Some((
                    iterator.clone().unbind(),
                    arrays.into_iter().map(Bound::unbind).collect(),
                ));
                return Ok(Some(iterator));
            }
            (Known::Pure, ..) | (Known::View | Known::Reshape, _, None) => {
                self.settle(py, self.survey(args, keywords))?
            }
            (Known::Print, ..)
                if !self.is_empty()
                    && !self.survey(&[], keywords).is_foreign
                    && from_python!(py, "weld._replay", "has_plain_output")?
                        .call0()?
                        .is_truthy()? =>
            {
                self.before_effect(py, args)?
            }
            _ => self.flush(py)?,
        }
        Ok(None)
    }

    /// A deferred copy in C order, if `reshape` or `ravel` would have to make one.
    fn copy_to_reshape<'py>(
        &mut self,
        args: &[Object<'py>],
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Option<Object<'py>>> {
        let (py, array) = (args[0].py(), NdArray::of(&args[0]).expect("it is an array"));
        if array.is_contiguous() || keywords.is_some() || self.survey(&args[1..], None).is_pending()
        {
            return Ok(None);
        }
        let must_copy = from_python!(py, "weld._replay", "must_copy")?;
        if !must_copy.call1(PyTuple::new(py, args)?)?.is_truthy()? {
            return Ok(None);
        }
        let Some((Known::Operation(operation), function)) = Catalog::get(py)?.method("copy") else {
            unreachable!("copying is compiled");
        };
        self.operate(&Request {
            operation,
            function: function.bind(py),
            args: &args[..1],
            keywords: None,
            is_in_place: false,
        })
    }

    /// Has NumPy make a view of an array, which needs no elements. If it makes a copy after all,
    /// that is made again from the true elements.
    pub(super) fn view<'py>(
        &mut self,
        of: &Object<'py>,
        make: impl Fn() -> PyResult<Object<'py>>,
    ) -> PyResult<Object<'py>> {
        self.before_measuring(of)?;
        let (survey, view) = (self.survey(std::slice::from_ref(of), None), make()?);
        let is_view = NdArray::of(of)
            .zip(NdArray::of(&view))
            .is_some_and(|(whole, part)| part.is_view_of(whole));
        if is_view || !survey.is_pending() {
            self.add_view(of, &view);
            return Ok(view);
        }
        self.settle(of.py(), survey)?;
        make()
    }

    /// Whether it is a method of Python's own types that is understood, and now safe to call.
    fn before_builtin_method<'py>(
        &mut self,
        receiver: &Object<'_>,
        name: &str,
        args: &[Object<'py>],
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<bool> {
        let py = receiver.py();
        match name {
            "append" if receiver.is_exact_instance_of::<PyList>() => {
                self.before_effect(py, args)?
            }
            "get" | "items" | "keys" | "values" if receiver.is_exact_instance_of::<PyDict>() => {
                self.before_reading(py, &args[..args.len().min(1)])?;
            }
            _ if receiver.is_exact_instance_of::<PyString>() => {
                self.settle(py, self.survey(args, keywords))?
            }
            "astype" | "item"
                if is_scalar(receiver)
                    && args.iter().all(|arg| arg.is_exact_instance_of::<PyType>()) =>
            {
                self.before_reading(py, std::slice::from_ref(receiver))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn before_foreign<'py>(
        &mut self,
        function: &Object<'py>,
        args: &[Object<'py>],
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<()> {
        let (py, survey) = (function.py(), self.survey(args, keywords));
        let is_fallback = survey.largest >= self.min_elements().max(1);
        drop(survey);
        self.flush(py)?;
        if !is_fallback {
            return Ok(());
        }
        let name = match self.entry.report.as_ref().map(|_| function.getattr("__name__")) {
            Some(Ok(name)) => name.to_string(),
            _ => function.get_type().name()?.to_string(),
        };
        self.note_fallback(py, &name, "the function is not compiled")
    }
}
