//! Makes Python's objects of the values of a finished run. None of this runs Python code.

use std::ptr;

use pyo3::ffi;
use pyo3::prelude::*;
use weld::Scalar;
use weld_loops::{
    Container, Dict, Factory, Flavor, Form, Kind, Layout, List, Run, Stored, Strided, Text,
};

use super::arrays::{ArrayMaker, Given};
use super::import::Loan;
use super::objects::{Known, Object, Raw};
use crate::errors::unsupported;
use crate::numpy::new_scalar;

pub struct Exporter<'a, 'py> {
    pub py: Python<'py>,
    pub known: &'a Known,
    pub loan: &'a Loan,
    arrays: ArrayMaker<'a, 'py>,
    /// What headers and text may still point to: new containers, and items that were replaced.
    pub held: Vec<Object<'py>>,
}

/// Each unsafe method requires values of the run's that have the layouts given with them, and that
/// all which the run has borrowed is alive.
impl<'a, 'py> Exporter<'a, 'py> {
    pub fn new(
        py: Python<'py>,
        known: &'a Known,
        run: &'a Run<'a>,
        loan: &'a Loan,
        arrays: &'a [Given<'py>],
    ) -> Self {
        Exporter { py, known, loan, arrays: ArrayMaker::new(py, run, arrays), held: Vec::new() }
    }

    pub unsafe fn stored(&mut self, value: Stored<'_>) -> PyResult<Object<'py>> {
        // SAFETY: passed on from the caller.
        unsafe { self.value(value.layout, value.at) }
    }

    /// The commonest items are made here, so that a loop over them calls nothing else.
    #[inline(always)]
    pub unsafe fn value(&mut self, layout: &Layout, at: *const u8) -> PyResult<Object<'py>> {
        // SAFETY: passed on from the caller. Each call gives a new reference, or an error.
        unsafe {
            let new = match layout.form {
                Form::Number(kinds) if kinds == Kind::Int.into() => {
                    ffi::PyLong_FromLongLong(at.cast::<i64>().read())
                }
                Form::Number(kinds) if kinds == Kind::Float.into() => {
                    ffi::PyFloat_FromDouble(at.cast::<f64>().read())
                }
                Form::Str => {
                    let text = at.cast::<Text>().read();
                    if let Some(number) = text.origin() {
                        return Ok(Bound::from_borrowed_ptr(self.py, self.loan.object(number)));
                    }
                    let text = text.as_str();
                    ffi::PyUnicode_FromStringAndSize(text.as_ptr().cast(), text.len() as isize)
                }
                _ => return self.other_value(layout, at),
            };
            Bound::from_owned_ptr_or_err(self.py, new)
        }
    }

    unsafe fn other_value(&mut self, layout: &Layout, at: *const u8) -> PyResult<Object<'py>> {
        let py = self.py;
        // SAFETY: passed on from the caller.
        unsafe {
            match &layout.form {
                Form::Optional(offset, inner) if at.read() != 0 => {
                    self.value(inner, at.add(*offset))
                }
                Form::Never | Form::None | Form::Optional(..) => Ok(py.None().into_bound(py)),
                Form::Str => unreachable!("text is a common item"),
                Form::Char => Bound::from_owned_ptr_or_err(
                    py,
                    ffi::PyUnicode_FromOrdinal(at.cast::<i32>().read()),
                ),
                Form::Number(kinds) => {
                    let (kind, value) = layout.read_number(at, *kinds);
                    let bits = value.bits();
                    let new = match kind.scalar() {
                        Scalar::Bool => ffi::PyBool_FromLong((bits != 0).into()),
                        Scalar::I64 => ffi::PyLong_FromLongLong(bits as i64),
                        Scalar::F64 => ffi::PyFloat_FromDouble(f64::from_bits(bits)),
                        other => return new_scalar(py, other.into(), bits),
                    };
                    Bound::from_owned_ptr_or_err(py, new)
                }
                Form::Tuple(fields) => {
                    let tuple =
                        Bound::from_owned_ptr_or_err(py, ffi::PyTuple_New(fields.len() as isize))?;
                    for (position, (offset, field)) in fields.iter().enumerate() {
                        let item = self.value(field, at.add(*offset))?;
                        ffi::PyTuple_SetItem(tuple.as_ptr(), position as isize, item.into_ptr());
                    }
                    Ok(tuple)
                }
                Form::List(of) | Form::Dict(of) => {
                    self.container(of, at.cast::<*mut List>().read())
                }
                Form::Array(ty) => self.arrays.make(*ty, Strided::read(layout, at)),
            }
        }
    }

    unsafe fn container(&mut self, of: &Container, header: *mut List) -> PyResult<Object<'py>> {
        let py = self.py;
        // SAFETY: passed on from the caller. An origin is borrowed, or among what is held.
        unsafe {
            let list = header.read();
            if !list.origin.is_null() {
                return Ok(Bound::from_borrowed_ptr(py, list.origin.cast()));
            }
            let object = match of.flavor {
                Flavor::List => self.list(&of.element, &list)?,
                Flavor::Tuple => {
                    let items = self.list(&of.element, &list)?;
                    Bound::from_owned_ptr_or_err(py, ffi::PyList_AsTuple(items.as_ptr()))?
                }
                Flavor::Deque => {
                    let items = self.list(&of.element, &list)?;
                    self.known.deque.bind(py).call1((items,))?
                }
                flavor => {
                    let object = self.empty_dict(flavor)?;
                    self.insert_all(&object, of, (*header.cast::<Dict>()).entries(&of.element))?;
                    object
                }
            };
            (*header).origin = object.as_ptr().cast();
            self.held.push(object.clone());
            Ok(object)
        }
    }

    pub unsafe fn list(&mut self, item: &Layout, list: &List) -> PyResult<Object<'py>> {
        // SAFETY: passed on from the caller. Setting an item takes over its reference.
        unsafe {
            let object = Bound::from_owned_ptr_or_err(self.py, ffi::PyList_New(list.len as isize))?;
            for position in 0..list.len {
                let value = self.value(item, list.at(item, position))?;
                ffi::PyList_SetItem(object.as_ptr(), position as isize, value.into_ptr());
            }
            Ok(object)
        }
    }

    fn empty_dict(&self, flavor: Flavor) -> PyResult<Object<'py>> {
        let (py, known) = (self.py, self.known);
        let new: Raw = match flavor {
            Flavor::Counter => {
                // Its `__init__` is Python code, and has nothing to do.
                let class = known.counter.bind(py);
                return class.call_method1("__new__", (class,));
            }
            Flavor::DefaultDict(factory) => {
                let mut factories = known.factories.iter();
                let Some((_, class)) = factories.find(|it| Factory::Builtin(it.0) == factory)
                else {
                    let reason = "a defaultdict of a function cannot be returned: return `dict(d)`";
                    return Err(unsupported(py, reason.into()));
                };
                return known.defaultdict.bind(py).call1((class.bind(py),));
            }
            // SAFETY: the thread is attached.
            Flavor::Set => unsafe { ffi::PySet_New(ptr::null_mut()) },
            // SAFETY: as above.
            Flavor::FrozenSet => unsafe { ffi::PyFrozenSet_New(ptr::null_mut()) },
            // SAFETY: as above.
            _ => unsafe { ffi::PyDict_New() },
        };
        // SAFETY: it is a new reference, or there is an error.
        unsafe { Bound::from_owned_ptr_or_err(py, new) }
    }

    /// Adds entries to a dictionary, a set, or a frozen set that nothing else refers to.
    pub unsafe fn insert_all(
        &mut self,
        object: &Object<'py>,
        of: &Container,
        entries: impl Iterator<Item = *const u8>,
    ) -> PyResult<()> {
        let [(key_offset, key), (item_offset, item)] = of.element.fields() else {
            unreachable!("an entry is a key and its item")
        };
        for entry in entries {
            // SAFETY: passed on from the caller. Both calls take references of their own.
            let status = unsafe {
                let key = self.value(key, entry.add(*key_offset))?;
                if of.flavor.is_set() {
                    ffi::PySet_Add(object.as_ptr(), key.as_ptr())
                } else {
                    let item = self.value(item, entry.add(*item_offset))?;
                    ffi::PyDict_SetItem(object.as_ptr(), key.as_ptr(), item.as_ptr())
                }
            };
            if status != 0 {
                return Err(PyErr::fetch(self.py));
            }
        }
        Ok(())
    }
}
