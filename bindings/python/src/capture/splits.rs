//! Calls of annotated functions, which join the pending work.
//!
//! Such a function is not rewritten, and runs later. So all that it can reach has its value when the
//! call is put off, and the call is among the checks, which any effect makes first.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::record::Reader;
use super::session::Session;
use crate::deferred::Step;
use crate::from_python;
use crate::numpy::NdArray;
use crate::operations::{Deferral, Refusal};
use crate::pandas::{Chain, Class};
use crate::split::{Splitter, defer};

type Object<'py> = Bound<'py, PyAny>;

/// From this many elements on, the temporaries of plain calls are too large to try those.
const HUGE: usize = 1 << 20;

impl<'py> Splitter<'py> for Reader<'_> {
    fn opaque(&mut self, object: &Object<'py>) -> Option<Arc<Step>> {
        let step = self.session.opaque_step_of(object).cloned();
        self.has_pending |= step.is_some();
        step
    }

    fn is_worthwhile(&self, py: Python<'py>, size: usize) -> Deferral<()> {
        if size < self.session.min_elements() && !self.has_pending {
            return Err(Refusal::Native);
        }
        self.check_errstate(py)
    }
}

/// What is known of a function that is neither compiled nor the user's own.
pub enum Annotation<'py> {
    Splittable(Object<'py>),
    /// It only makes an object of its arguments.
    Pure,
}

impl<'py> Annotation<'py> {
    pub fn of(function: &Object<'py>) -> PyResult<Option<Annotation<'py>>> {
        let found = from_python!(function.py(), "weld._split.ready", "annotation_of")?
            .call1((function,))?;
        Ok(match found.extract::<bool>() {
            Ok(is_pure) => is_pure.then_some(Annotation::Pure),
            Err(_) => Some(Annotation::Splittable(found)),
        })
    }
}

impl Session {
    /// What a call returns if it is deferred. If not, the function to call in its place.
    pub(super) fn call_splittable<'py>(
        &mut self,
        splittable: &Object<'py>,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Result<Object<'py>, Object<'py>>> {
        let (py, all) = (args.py(), args.iter().collect::<Vec<_>>());
        let survey = self.survey(&all, keywords);
        if survey.arrays > 0 && survey.largest < self.min_elements() && !survey.is_pending() {
            return Ok(Err(splittable.clone()));
        }
        // The pieces of such an array come from a whole copy in C order.
        let is_copied =
            |arg| NdArray::of(arg).is_some_and(|it| it.is_fortran() && !it.is_contiguous());
        let saves_memory = (survey.largest >= HUGE).then(|| !all.iter().any(is_copied));
        drop(survey);
        let call = splittable.call_method1("_call", (args, keywords))?;
        let (reached, others): (Vec<_>, Vec<Object<'py>>) =
            call.call_method0("freeze")?.extract()?;
        let is_unknown = self.reveal(&reached, &others)?;
        let values: Vec<_> = call.getattr("values")?.extract()?;
        let name = call.getattr("name")?.to_string();
        let Some(result) = self.record(py, (&name, true), &values, None, |it| defer(it, &call))?
        else {
            return call.call_method0("plain").map(Err);
        };
        if let Some(saves_memory) = saves_memory {
            *self.entry.tally.saves_memory.get_or_insert(true) &= saves_memory;
        }
        if is_unknown && self.entry.has_cells {
            self.force(py, Vec::new())?;
        }
        Ok(Ok(result))
    }

    /// Makes safe to read what a function reaches by itself, and those of its arguments that are not
    /// split while they are pending. Tells whether any of them may reach yet more.
    fn reveal(&mut self, reached: &[Object<'_>], arguments: &[Object<'_>]) -> PyResult<bool> {
        let mut is_unknown = false;
        let arguments = arguments.iter().filter(|it| self.step_of(it).is_none());
        for object in reached.iter().chain(arguments.collect::<Vec<_>>()) {
            let (py, survey) = (object.py(), self.survey(std::slice::from_ref(object), None));
            is_unknown |= survey.is_foreign;
            // Only a write, or a variable that a closure shares, can put pending work within its reach.
            let is_exposed =
                self.entry.has_cells || !self.writes.is_empty() || self.tables.has_writes(py);
            if !survey.is_foreign || survey.is_pending() || is_exposed {
                self.settle(py, survey)?;
            }
        }
        Ok(is_unknown)
    }

    /// Keeps the text of a pending series in pieces.
    pub(super) fn follow_opaque<'py>(
        &mut self,
        py: Python<'py>,
        chain: &Chain,
    ) -> PyResult<Option<Object<'py>>> {
        let Some(step) = self.opaque_step_of(chain.start.bind(py)) else { return Ok(None) };
        let is_text = from_python!(py, "weld._split.ready", "is_text")?;
        match &chain.links[..] {
            [only] if only.name == "str" && is_text.call1((step.sample(py),))?.is_truthy()? => {
                self.tables.new_unfinished(py, Class::Text, chain.clone_ref(py)).map(Some)
            }
            _ => self.split_text(py, chain),
        }
    }

    /// The result of a text method that goes row by row, if the chain is one.
    pub(super) fn split_text<'py>(
        &mut self,
        py: Python<'py>,
        chain: &Chain,
    ) -> PyResult<Option<Object<'py>>> {
        let [opener, link] = &chain.links[..] else { return Ok(None) };
        let Some(args) = link.args.as_ref().filter(|_| opener.name == "str") else {
            return Ok(None);
        };
        let method = from_python!(py, "weld._split.ready", "text_method")?.call1((&link.name,))?;
        if method.is_none() {
            return Ok(None);
        }
        let args: Vec<_> =
            [chain.start.bind(py).clone()].into_iter().chain(args.bind(py)).collect();
        let keywords = link.keywords.as_ref().map(|it| it.bind(py));
        Ok(self.call_splittable(&method, &PyTuple::new(py, args)?, keywords)?.ok())
    }
}
