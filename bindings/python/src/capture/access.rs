//! Attributes and items, read and written by rewritten code.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFunction, PyList, PyModule, PyString, PyType};

use super::dispatch::Dispatcher;
use super::expose::is_container;
use super::session::Session;
use crate::from_python;
use crate::numpy::NdArray;
use crate::operations::{Key, Sink, assigned_at, assignment, indexed};

type Object<'py> = Bound<'py, PyAny>;

impl Dispatcher {
    pub(super) fn get_attribute<'py>(
        &self,
        object: &Object<'py>,
        name: &Bound<'py, PyString>,
    ) -> PyResult<Object<'py>> {
        if let Some(result) = self.pandas_attribute(object, name)? {
            return Ok(result);
        }
        let view = self.session(|session| {
            match (NdArray::of(object), &*name.to_cow()?) {
                _ if session.is_empty() => {}
                _ if session.opaque_step_of(object).is_some() && !is_method(object, name)? => {
                    session.flush(object.py())?
                }
                (Some(_), "T" | "mT" | "real") => {
                    return session.view(object, || object.getattr(name)).map(Some);
                }
                (Some(_), "shape" | "size" | "nbytes") => session.before_measuring(object)?,
                (_, "dtype" | "ndim" | "itemsize")
                    if !session.survey(std::slice::from_ref(object), None).is_foreign => {}
                _ if is_plain_attribute(object, name, ffi::Py_tp_getattro)? => {}
                _ if object.is_exact_instance(from_python!(object.py(), "numpy", "ufunc")?) => {}
                (Some(_), _) => session.flush(object.py())?,
                (None, _) if object.is_exact_instance_of::<PyType>() => {
                    session.flush(object.py())?
                }
                (None, _) => session.before_reading(object.py(), std::slice::from_ref(object))?,
            }
            Ok(None)
        })?;
        view.map_or_else(|| object.getattr(name), Ok)
    }

    pub(super) fn get_item<'py>(&self, args: [Object<'py>; 2]) -> PyResult<Object<'py>> {
        let (py, [object, key]) = (args[0].py(), &args);
        if let Some(result) = self.operate_remote("getitem", &args)? {
            return Ok(result);
        }
        if let Some(result) = self.pandas_item(object, key)? {
            return Ok(result);
        }
        let result = self.session(|session| {
            let Some(array) = NdArray::of(object) else {
                return session
                    .before_reading(py, if is_container(object) { &args[1..] } else { &args })
                    .map(|()| None);
            };
            match session.kind_of_key(array, key)? {
                Key::View => session.view(object, || object.get_item(key)).map(Some),
                Key::Advanced => session.record(py, ("index", false), &args, None, |reader| {
                    let (step, size) = indexed(reader, &args)?;
                    reader.admit(py, step, size).and_then(|step| reader.result(py, step))
                }),
                _ => session.before_reading(py, &args).map(|()| None),
            }
        })?;
        result.map_or_else(|| object.get_item(key), Ok)
    }

    pub(super) fn store<'py>(
        &self,
        object: &Object<'py>,
        is_attribute: bool,
        key: Object<'py>,
        value: Object<'py>,
    ) -> PyResult<()> {
        let (py, args) = (object.py(), [object.clone(), key, value]);
        let [_, key, value] = &args;
        if self.operate_remote(if is_attribute { "setattr" } else { "setitem" }, &args)?.is_some() {
            return Ok(());
        }
        let of_pandas = self.pandas_store(&args, is_attribute)?;
        let is_deferred = self.session(|session| {
            match NdArray::of(object) {
                _ if let Some(is_deferred) = of_pandas => return Ok(is_deferred),
                Some(array) if !is_attribute => return session.assign(array, &args),
                _ if session.is_empty() => {}
                None if is_attribute
                    && is_plain_attribute(object, key.cast()?, ffi::Py_tp_setattro)? =>
                {
                    session.before_effect(py, &args[2..])?;
                }
                None if !is_attribute && is_container(object) => {
                    session.before_effect(py, &args[1..])?
                }
                _ => session.flush(py)?,
            }
            Ok(false)
        })?;
        match (is_deferred, is_attribute) {
            (true, _) => Ok(()),
            (false, true) => object.setattr(key.cast::<PyString>()?, value),
            (false, false) => object.set_item(key, value),
        }
    }

    /// Whether storing the array that was just fetched from a place, and changed in place, does nothing.
    pub(super) fn holds_already(
        &self,
        object: &Object<'_>,
        is_attribute: bool,
        key: &Object<'_>,
    ) -> bool {
        match NdArray::of(object) {
            Some(array) => {
                !is_attribute
                    && self
                        .session(|session| session.kind_of_key(array, key))
                        .is_ok_and(|kind| kind == Key::View)
            }
            None if is_attribute => {
                [ffi::Py_tp_getattro, ffi::Py_tp_setattro].into_iter().all(|slot| {
                    let name = key.cast().expect("an attribute has a name");
                    is_own_attribute(object, name)
                        && is_plain_attribute(object, name, slot).unwrap_or(false)
                })
            }
            None if object.is_exact_instance_of::<PyList>() => {
                key.is_exact_instance_of::<pyo3::types::PyInt>()
            }
            None => object.is_exact_instance_of::<PyDict>(),
        }
    }
}

impl Session {
    /// Numbers in the key get their values.
    fn kind_of_key<'py>(&mut self, array: NdArray<'_, 'py>, key: &Object<'py>) -> PyResult<Key> {
        let kind = |session: &Session| {
            Key::of(key, array.shape().len(), |object| session.step_of(object).is_some())
        };
        if kind(self) == Key::Deferred {
            self.before_reading(key.py(), std::slice::from_ref(key))?;
        }
        Ok(kind(self))
    }

    /// `args[0][args[1]] = args[2]`. Tells whether that is deferred, and else makes it safe to do.
    fn assign<'py>(&mut self, array: NdArray<'_, 'py>, args: &[Object<'py>; 3]) -> PyResult<bool> {
        let (py, [whole, key, value]) = (args[0].py(), args);
        let (kind, mut target) = (self.kind_of_key(array, key)?, whole.clone());
        let deferred = match kind {
            Key::View => {
                target = self.view(whole, || whole.get_item(key))?;
                let args = [target.clone(), value.clone()];
                self.record(py, ("assign", false), &args, None, |reader| {
                    let form = reader.target(&target)?;
                    let step = assignment(reader, &form, value)?;
                    let step = reader.admit(py, step, form.known_size())?;
                    reader.write(&target, step)
                })?
            }
            Key::Advanced => self.record(py, ("assign", false), args, None, |reader| {
                reader.target(whole)?;
                let (step, size) = assigned_at(reader, args)?;
                reader.admit(py, step, size).and_then(|step| reader.write(whole, step))
            })?,
            _ => self.before_reading(py, args).map(|()| None)?,
        };
        deferred.map_or_else(|| self.before_writing(&target).map(|()| false), |()| Ok(true))
    }
}

/// Whether its class has a plain function of this name.
pub(super) fn is_method(object: &Object<'_>, name: &Bound<'_, PyString>) -> PyResult<bool> {
    Ok(object.get_type().getattr_opt(name)?.is_some_and(|it| it.is_instance_of::<PyFunction>()))
}

fn is_own_attribute(object: &Object<'_>, name: &Bound<'_, PyString>) -> bool {
    let own = object.getattr(pyo3::intern!(object.py(), "__dict__"));
    own.is_ok_and(|own| {
        own.cast_exact::<PyDict>().is_ok_and(|own| own.contains(name).unwrap_or(false))
    })
}

/// Whether getting or setting an attribute, as `slot` says, runs nothing but Python's own lookup.
fn is_plain_attribute(
    object: &Object<'_>,
    name: &Bound<'_, PyString>,
    slot: i32,
) -> PyResult<bool> {
    let (py, is_get) = (object.py(), slot == ffi::Py_tp_getattro);
    if let Ok(module) = object.cast_exact::<PyModule>() {
        return module.dict().contains(name);
    }
    // SAFETY: any type may be asked for a slot.
    let slot_of =
        |ty: &Bound<'_, PyType>, slot| unsafe { ffi::PyType_GetSlot(ty.as_type_ptr(), slot) };
    let ty = match object.cast_exact::<PyType>() {
        Ok(class) if is_get => class.clone(),
        _ if slot_of(&object.get_type(), slot) == slot_of(&py.get_type::<PyAny>(), slot) => {
            object.get_type()
        }
        _ => return Ok(false),
    };
    for base in ty.mro() {
        let members = base.getattr(pyo3::intern!(py, "__dict__"))?;
        if members.contains(name)? {
            let kind = members.get_item(name)?.get_type();
            let is_descriptor = [ffi::Py_tp_descr_get, ffi::Py_tp_descr_set]
                .iter()
                .any(|&slot| !slot_of(&kind, slot).is_null());
            return Ok(!is_descriptor
                || from_python!(py, "weld._source", "PLAIN_DESCRIPTORS")?.contains(kind)?);
        }
    }
    Ok(true)
}
