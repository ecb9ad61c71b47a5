//! Lazy operands of pandas' operations, in the form that they have in a fused function.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use rustc_hash::FxHashMap;
use weld_array::Scalar;

use super::array::{Kind, Lazy};
use super::fragments::lend;
use super::table::LazyTable;
use crate::deferred::{Arg, Step, Value};
use crate::numpy::{NdArray, placeholder, scalar_placeholder, to_numpy, to_numpy_or_scalar};
use crate::operations::{Deferral, Found, Source, items_of};
use crate::pandas::{Class, Pandas};

type Object<'py> = Bound<'py, PyAny>;

enum Operand<'py> {
    Array(Value),
    Table(Bound<'py, LazyTable>),
}

/// An operand that has its value is that value, and any other is a placeholder.
#[derive(Default)]
pub struct StandIns<'py> {
    /// By its address, each with whether it counts as pending.
    operands: FxHashMap<usize, (Object<'py>, Operand<'py>, bool)>,
    pub pending: Vec<Arc<Step>>,
    pub depth: u32,
}

impl<'py> StandIns<'py> {
    /// The same containers, with a stand-in for the native part of each lazy value.
    pub fn of(&mut self, object: &Object<'py>) -> PyResult<Object<'py>> {
        let py = object.py();
        if let Ok(table) = object.cast::<LazyTable>() {
            self.of_table(table, false)
        } else if let Ok(lazy) = object.cast::<Lazy>() {
            self.of_array(py, lazy.get())
        } else if let Ok(dict) = object.cast_exact::<PyDict>() {
            self.of_dict(dict).map(Bound::into_any)
        } else if let Some(items) = items_of(object) {
            let items = self.of_all(&items)?;
            match object.is_instance_of::<PyList>() {
                true => PyList::new(py, items).map(Bound::into_any),
                false => PyTuple::new(py, items).map(Bound::into_any),
            }
        } else {
            Ok(object.clone())
        }
    }

    pub fn of_all(&mut self, objects: &[Object<'py>]) -> PyResult<Vec<Object<'py>>> {
        objects.iter().map(|object| self.of(object)).collect()
    }

    pub fn of_dict(&mut self, dict: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyDict>> {
        let new = PyDict::new(dict.py());
        dict.iter().try_for_each(|(key, value)| new.set_item(key, self.of(&value)?))?;
        Ok(new)
    }

    /// One that `is_written` has no memory that others could see a write to, like a pending one.
    pub fn of_table(
        &mut self,
        table: &Bound<'py, LazyTable>,
        is_written: bool,
    ) -> PyResult<Object<'py>> {
        let (py, own) = (table.py(), table.get());
        let pending = own.pending();
        let object = match pending {
            Some(_) => Pandas::blank(py, if own.is_series { Class::Series } else { Class::Frame })?,
            None => own.value(py)?,
        };
        let is_deferred = is_written || pending.is_some();
        Ok(self.add(object, Operand::Table(table.clone()), is_deferred, pending))
    }

    fn of_array(&mut self, py: Python<'py>, lazy: &Lazy) -> PyResult<Object<'py>> {
        // A frame's formulas hold memory, and not steps.
        lend(py, lazy.step())?;
        let (mut value, is_scalar) = (lazy.value(), lazy.kind == Kind::Scalar);
        // NumPy has only two boolean scalars, so neither can stand for anything.
        if is_scalar && value.array.dtype() == Scalar::Bool.into() {
            value = lazy.computed(py)?;
        }
        let (dtype, mut layout) = (value.array.dtype(), value.array.layout().clone());
        let pending = (!value.step.is_evaluated()).then(|| (value.step.clone(), lazy.depth()));
        let object = match (&pending, is_scalar) {
            (None, true) => return to_numpy_or_scalar(py, &value.array),
            (None, false) => to_numpy(py, &value.array)?,
            (_, true) => scalar_placeholder(py, dtype)?,
            (_, false) => {
                if value.array.is_open() {
                    layout.shape[0] = 0;
                }
                placeholder(py, dtype, &layout)?
            }
        };
        let operand = Operand::Array(Value { is_scalar, ..value });
        Ok(self.add(object, operand, pending.is_some(), pending))
    }

    fn add(
        &mut self,
        object: Object<'py>,
        operand: Operand<'py>,
        is_deferred: bool,
        pending: Option<(Arc<Step>, u32)>,
    ) -> Object<'py> {
        if let Some((step, depth)) = pending {
            self.pending.push(step);
            self.depth = self.depth.max(depth);
        }
        let entry = (object.clone(), operand, is_deferred);
        self.operands.entry(object.as_ptr().addr()).or_insert(entry);
        object
    }

    fn operand(&self, object: &Object<'py>) -> Option<&Operand<'py>> {
        self.operands.get(&object.as_ptr().addr()).map(|entry| &entry.1)
    }
}

impl<'py> Source<'py> for StandIns<'py> {
    fn find(&mut self, object: &Object<'py>) -> Deferral<Option<Found>> {
        if let Some(Operand::Array(value)) = self.operand(object) {
            return Ok(Some(Found { array: value.array.clone(), arg: Arg::Value(value.clone()) }));
        }
        NdArray::of(object).map(super::steps::copied).transpose()
    }

    fn is_deferred(&self, object: &Object<'py>) -> bool {
        self.operands.get(&object.as_ptr().addr()).is_some_and(|entry| entry.2)
    }

    fn table(&mut self, object: &Object<'py>) -> Deferral<Option<Arc<Step>>> {
        let Some(Operand::Table(table)) = self.operand(object) else { return Ok(None) };
        table.get().step(object.py()).map(Some)
    }
}
