//! Ends as little pending work as lets NumPy, or one of Python's own types, look at some objects.

use std::sync::Arc;

use numpy::{PyArrayDescr, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyBytes, PyComplex, PyDict, PyEllipsis, PyFloat, PyInt, PyList, PyRange, PySet,
    PyString, PyTuple, PyType,
};

use super::session::Session;
use crate::cluster::is_remote;
use crate::deferred::Step;
use crate::numpy::{NdArray, is_scalar};
use crate::operations::bounds_of;
use crate::pandas::{Class, Pandas};

/// A larger or deeper container is not looked through.
const MOST_ITEMS: usize = 64;
const MOST_DEPTH: usize = 3;

/// What some objects hold.
#[derive(Default)]
pub struct Survey {
    /// Whether using them may run code that is not rewritten.
    pub is_foreign: bool,
    pub has_pending_write: bool,
    pub deferred: Vec<Arc<Step>>,
    /// The addresses of groupings and the like that pandas is yet to make.
    unfinished: Vec<usize>,
    /// The number of arrays, the size of the largest, and the product of their sizes.
    pub arrays: usize,
    pub largest: usize,
    pub combined: usize,
}

impl Survey {
    pub fn is_pending(&self) -> bool {
        self.has_pending_write || !self.deferred.is_empty() || !self.unfinished.is_empty()
    }

    fn count(&mut self, size: usize) {
        self.combined = if self.arrays == 0 { size } else { self.combined.saturating_mul(size) };
        (self.arrays, self.largest) = (self.arrays + 1, self.largest.max(size));
    }
}

pub fn is_number(object: &Bound<'_, PyAny>) -> bool {
    object.is_exact_instance_of::<PyFloat>()
        || object.is_exact_instance_of::<PyInt>()
        || object.is_exact_instance_of::<PyBool>()
}

/// It holds nothing, and has only Python's or NumPy's behaviour.
fn is_inert(object: &Bound<'_, PyAny>) -> bool {
    is_number(object)
        || object.is_none()
        || object.is_exact_instance_of::<PyString>()
        || object.is_exact_instance_of::<PyType>()
        || object.is_exact_instance_of::<PyRange>()
        || object.is_exact_instance_of::<PyEllipsis>()
        || object.is_exact_instance_of::<PyComplex>()
        || object.is_exact_instance_of::<PyBytes>()
}

pub fn is_sequence(object: &Bound<'_, PyAny>) -> bool {
    object.is_exact_instance_of::<PyTuple>() || object.is_exact_instance_of::<PyList>()
}

pub fn is_container(object: &Bound<'_, PyAny>) -> bool {
    is_sequence(object) || object.is_exact_instance_of::<PyDict>()
}

impl Session {
    pub fn survey<'py>(
        &self,
        objects: &[Bound<'py, PyAny>],
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> Survey {
        let mut survey = Survey::default();
        objects.iter().for_each(|object| self.look_at(object, MOST_DEPTH, &mut survey));
        keywords
            .into_iter()
            .flatten()
            .for_each(|(_, value)| self.look_at(&value, MOST_DEPTH, &mut survey));
        survey
    }

    fn look_at(&self, object: &Bound<'_, PyAny>, depth: usize, survey: &mut Survey) {
        if is_inert(object) || is_remote(object) {
        } else if let Some(step) = self.step_of(object) {
            let size = NdArray::of(object).map(|view| {
                if step.array().is_open() { step.array().known_size() } else { view.size() }
            });
            size.into_iter().for_each(|size| survey.count(size));
            survey.is_foreign |= step.array().is_opaque() && Pandas::class_of(object).is_none();
            survey.deferred.push(step.clone());
        } else if let Some(array) = NdArray::of(object) {
            survey.count(array.size());
            survey.is_foreign |= array.has_objects();
            survey.has_pending_write |=
                !self.writes.is_empty() && self.write_over(&array.extent()).is_some();
        } else if let Some(bounds) = bounds_of(object).filter(|_| depth > 0) {
            bounds.iter().for_each(|bound| self.look_at(bound, depth - 1, survey));
        } else if (is_sequence(object) || object.is_exact_instance_of::<PySet>())
            && depth > 0
            && object.len().is_ok_and(|len| len <= MOST_ITEMS)
        {
            object
                .try_iter()
                .into_iter()
                .flatten()
                .flatten()
                .for_each(|item| self.look_at(&item, depth - 1, survey));
        } else if let Some(class) = Pandas::class_of(object) {
            self.look_at_pandas(object, class, survey);
        } else if let Some(dict) =
            object.cast_exact::<PyDict>().ok().filter(|it| depth > 0 && it.len() <= MOST_ITEMS)
        {
            for (key, value) in dict {
                [key, value].iter().for_each(|item| self.look_at(item, depth - 1, survey));
            }
        } else if is_scalar(object) || object.is_instance_of::<PyArrayDescr>() {
        } else if Pandas::is_inert(object) {
            // An index may lie in the memory of any array.
            survey.has_pending_write |= !self.writes.is_empty();
        } else {
            survey.is_foreign = true;
            object
                .cast::<PyUntypedArray>()
                .into_iter()
                .for_each(|subclass| survey.count(subclass.len()));
        }
    }

    fn look_at_pandas(&self, object: &Bound<'_, PyAny>, class: Class, survey: &mut Survey) {
        // Its memory may be that of any array.
        survey.has_pending_write |= !self.writes.is_empty();
        if let Some(step) = self.tables.pending_step_of(object) {
            survey.count(step.table().expect("it is one").shape.frame.estimated_len() as usize);
            survey.deferred.push(step.clone());
        } else if let Some(chain) = self.tables.chain_of(object) {
            chain
                .objects(object.py())
                .iter()
                .for_each(|part| self.look_at(part, MOST_DEPTH, survey));
            survey.unfinished.push(object.as_ptr().addr());
        } else if class.is_table() {
            survey.count(object.len().unwrap_or(0));
        } else {
            survey.has_pending_write |= self.tables.has_writes(object.py());
        }
    }

    /// Makes what has been surveyed safe to read.
    pub fn settle(&mut self, py: Python<'_>, survey: Survey) -> PyResult<()> {
        match survey {
            Survey { is_foreign: true, .. } | Survey { has_pending_write: true, .. } => {
                self.flush(py)
            }
            Survey { deferred, unfinished, .. } => {
                if !deferred.is_empty() {
                    self.force(py, deferred)?;
                }
                unfinished.into_iter().try_for_each(|address| self.tables.finish(py, address))
            }
        }
    }

    pub fn before_reading(&mut self, py: Python<'_>, objects: &[Bound<'_, PyAny>]) -> PyResult<()> {
        if self.is_empty() { Ok(()) } else { self.settle(py, self.survey(objects, None)) }
    }

    /// Before `target`, which is safe to read, is changed in place.
    pub fn before_writing(&mut self, target: &Bound<'_, PyAny>) -> PyResult<()> {
        match NdArray::of(target) {
            _ if self.is_empty() => Ok(()),
            Some(array) if !self.is_read(&array.extent()) => self.before_effect(target.py(), &[]),
            _ => self.flush(target.py()),
        }
    }

    /// Before something that outlasts an exception, such as putting `values` where others can find them.
    pub fn before_effect(&mut self, py: Python<'_>, values: &[Bound<'_, PyAny>]) -> PyResult<()> {
        match self.survey(values, None) {
            _ if self.is_empty() => Ok(()),
            survey if survey.is_foreign || !self.writes.is_empty() => self.flush(py),
            survey if survey.deferred.is_empty() => {
                self.force(py, Vec::new()).and(self.settle(py, survey))
            }
            survey => self.settle(py, survey),
        }
    }

    /// Before its shape is read.
    pub fn before_measuring(&mut self, object: &Bound<'_, PyAny>) -> PyResult<()> {
        match self.step_of(object) {
            Some(step) if step.array().is_open() => self.force(object.py(), vec![step.clone()]),
            Some(_) => Ok(()),
            None if NdArray::of(object).is_some() => Ok(()),
            None => self.before_reading(object.py(), std::slice::from_ref(object)),
        }
    }

    /// Before it is unpacked into targets that nest `depth` deep.
    pub fn before_unpacking(&mut self, object: &Bound<'_, PyAny>, depth: usize) -> PyResult<()> {
        match depth {
            _ if self.is_empty() => Ok(()),
            0 => Ok(()),
            _ if !is_sequence(object) => {
                self.before_reading(object.py(), std::slice::from_ref(object))
            }
            1 => Ok(()),
            _ => object.try_iter()?.try_for_each(|item| self.before_unpacking(&item?, depth - 1)),
        }
    }
}
