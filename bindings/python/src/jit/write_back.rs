//! Makes the caller's lists and dictionaries show what a run has done to them.
//!
//! What leaves a container is held until the export ends, since the run may have put it elsewhere.

use std::ptr;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use weld_loops::{Container, Dict, Flavor, Form, Layout, List, Text};

use super::export::Exporter;
use super::import::Changeable;
use super::objects::{Object, Raw};

/// The unsafe methods require what the other ones of an [`Exporter`] do.
impl<'py> Exporter<'_, 'py> {
    pub unsafe fn write_back(&mut self, changeable: &Changeable<'_>) -> PyResult<()> {
        let Changeable { container: of, header, len } = *changeable;
        // SAFETY: the run has kept the header, whose origin is an object of its flavor.
        unsafe {
            let object = Bound::from_borrowed_ptr(self.py, (*header).origin.cast());
            match of.flavor {
                Flavor::List => self.update_list(object.cast_unchecked(), &of.element, &*header),
                // The import holds the old items of a deque, and of a set.
                Flavor::Deque => {
                    let items = self.list(&of.element, &*header)?;
                    object.call_method0("clear")?;
                    object.call_method1("extend", (items,)).map(drop)
                }
                _ => self.update_dict(&object, of, &*header.cast::<Dict>(), len),
            }
        }
    }

    unsafe fn update_list(
        &mut self,
        object: &Bound<'py, PyList>,
        item: &Layout,
        list: &List,
    ) -> PyResult<()> {
        let (raw, old_len) = (object.as_ptr(), object.len());
        // SAFETY: passed on from the caller. The positions are within both lists.
        unsafe {
            for position in 0..old_len.min(list.len) {
                let old = ffi::PyList_GetItem(raw, position as isize);
                if let Some(new) = self.replacement(old, item, list.at(item, position))? {
                    ffi::PyList_SetItem(raw, position as isize, new.into_ptr());
                }
            }
            for position in old_len..list.len {
                object.append(self.value(item, list.at(item, position))?)?;
            }
        }
        if list.len < old_len {
            self.held.push(object.get_slice(list.len, old_len).into_any());
            object.del_slice(list.len, old_len)?;
        }
        Ok(())
    }

    /// The object had `len` keys at the import.
    unsafe fn update_dict(
        &mut self,
        object: &Object<'py>,
        of: &Container,
        dict: &Dict,
        len: usize,
    ) -> PyResult<()> {
        let (raw, mut entries) = (object.as_ptr(), dict.entries(&of.element));
        // Without a removal the old keys come first, in their order.
        let has_old_keys = !dict.was_thinned && object.len()? == len;
        // SAFETY: passed on from the caller. Setting the item of a key does not disturb iteration.
        unsafe {
            match (of.flavor.is_set(), has_old_keys) {
                (true, true) => entries.by_ref().take(len).for_each(drop),
                (true, false) => drop(object.call_method0("clear")?),
                (false, true) => {
                    let (offset, item) = &of.element.fields()[1];
                    let (mut cursor, mut key, mut old) = (0, ptr::null_mut(), ptr::null_mut());
                    while ffi::PyDict_Next(raw, &mut cursor, &mut key, &mut old) != 0 {
                        let Some(entry) = entries.next() else { break };
                        if let Some(new) = self.replacement(old, item, entry.add(*offset))?
                            && ffi::PyDict_SetItem(raw, key, new.as_ptr()) != 0
                        {
                            return Err(PyErr::fetch(self.py));
                        }
                    }
                }
                (false, false) => {
                    let object = object.cast_unchecked::<PyDict>();
                    self.held.extend([object.keys().into_any(), object.values().into_any()]);
                    object.clear();
                }
            }
            self.insert_all(object, of, entries)
        }
    }

    /// The object to put in place of `old`, unless that has the value already.
    #[inline(always)]
    unsafe fn replacement(
        &mut self,
        old: Raw,
        layout: &Layout,
        at: *const u8,
    ) -> PyResult<Option<Object<'py>>> {
        // SAFETY: passed on from the caller. The container keeps `old` alive.
        unsafe {
            if let Form::Number(_) = layout.form {
                let is_same = self.is_same_number(old, layout, at);
                return if is_same { Ok(None) } else { self.value(layout, at).map(Some) };
            }
            if self.is_same(old, layout, at) {
                return Ok(None);
            }
            self.held.push(Bound::from_borrowed_ptr(self.py, old));
            self.value(layout, at).map(Some)
        }
    }

    #[inline(always)]
    unsafe fn is_same_number(&self, old: Raw, layout: &Layout, at: *const u8) -> bool {
        let Form::Number(kinds) = layout.form else { return false };
        // SAFETY: passed on from the caller.
        unsafe {
            let (kind, value) = layout.read_number(at, kinds);
            self.known.number_at(old) == Some((kind, value.bits()))
        }
    }

    /// It says no where that is not cheap to tell.
    unsafe fn is_same(&self, old: Raw, layout: &Layout, at: *const u8) -> bool {
        // SAFETY: passed on from the caller. Only a tuple of the right length is read.
        unsafe {
            match &layout.form {
                Form::Number(_) => self.is_same_number(old, layout, at),
                Form::Optional(offset, inner) if at.read() != 0 => {
                    self.is_same(old, inner, at.add(*offset))
                }
                Form::Never | Form::None | Form::Optional(..) => old == ffi::Py_None(),
                Form::Str => {
                    let origin = at.cast::<Text>().read().origin();
                    origin.is_some_and(|number| self.loan.object(number) == old)
                }
                Form::List(_) | Form::Dict(_) => {
                    (*at.cast::<*const List>().read()).origin == old.cast()
                }
                Form::Tuple(fields) => {
                    ffi::PyTuple_CheckExact(old) != 0
                        && ffi::Py_SIZE(old) as usize == fields.len()
                        && fields.iter().enumerate().all(|(position, (offset, field))| {
                            let old = ffi::PyTuple_GetItem(old, position as isize);
                            self.is_same(old, field, at.add(*offset))
                        })
                }
                Form::Char | Form::Array(_) => false,
            }
        }
    }
}
