//! Tells which objects are data, and reads numbers. None of this runs Python code.

use numpy::PyArrayDescrMethods;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyList, PyString};
use weld::{Literal, Scalar};
use weld_loops::{Constant, Factory, Flavor, Kind};

use crate::numpy::{NdArray, descr_of};

pub type Object<'py> = Bound<'py, PyAny>;
pub type Raw = *mut ffi::PyObject;

/// Longer text is an input, since comparing it at each call would take a while.
const LONGEST_CONSTANT: usize = 256;

/// What an object is, as data.
#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    None,
    Number(Kind),
    Str,
    Tuple,
    Range,
    /// Any other list or dictionary.
    Container(Flavor),
    Array,
}

/// The types that the C interface does not name.
pub struct Known {
    pub deque: Py<PyAny>,
    pub counter: Py<PyAny>,
    pub defaultdict: Py<PyAny>,
    pub factories: Vec<(&'static str, Py<PyAny>)>,
    scalars: Vec<(Scalar, Py<PyAny>)>,
}

impl Known {
    pub fn get(py: Python<'_>) -> PyResult<&'static Known> {
        static KNOWN: PyOnceLock<Known> = PyOnceLock::new();
        KNOWN.get_or_try_init(py, || {
            let find = |module: &str, name: &str| -> PyResult<Py<PyAny>> {
                Ok(py.import(module)?.getattr(name)?.unbind())
            };
            let (mut factories, mut scalars) = (Vec::new(), Vec::new());
            for name in Factory::BUILTINS {
                factories.push((name, find("builtins", name)?));
            }
            for scalar in Scalar::ALL.into_iter().rev() {
                scalars.push((scalar, descr_of(py, scalar.into())?.typeobj().into_any().unbind()));
            }
            scalars.push((Scalar::I64, find("numpy", "longlong")?));
            scalars.push((Scalar::U64, find("numpy", "ulonglong")?));
            Ok(Known {
                deque: find("collections", "deque")?,
                counter: find("collections", "Counter")?,
                defaultdict: find("collections", "defaultdict")?,
                factories,
                scalars,
            })
        })
    }

    /// Only the types themselves count, since a subclass may behave in any way.
    pub fn sort_of(&self, object: &Object<'_>) -> Option<Sort> {
        let raw = object.as_ptr();
        // SAFETY: the object is alive.
        Some(unsafe {
            match () {
                () if ffi::PyUnicode_CheckExact(raw) != 0 => Sort::Str,
                () if ffi::PyList_CheckExact(raw) != 0 => Sort::Container(Flavor::List),
                () if ffi::PyTuple_CheckExact(raw) != 0 => Sort::Tuple,
                () if ffi::PyDict_CheckExact(raw) != 0 => Sort::Container(Flavor::Dict),
                () => self.kind_of(raw).map(Sort::Number).or_else(|| self.rarer_sort_of(object))?,
            }
        })
    }

    fn rarer_sort_of(&self, object: &Object<'_>) -> Option<Sort> {
        let raw = object.as_ptr();
        let is = |class: &Py<PyAny>| object.get_type_ptr().cast() == class.as_ptr();
        // SAFETY: the object is alive.
        let flavor = unsafe {
            match () {
                () if object.is_none() => return Some(Sort::None),
                () if ffi::PyRange_Check(raw) != 0 => return Some(Sort::Range),
                () if ffi::PySet_CheckExact(raw) != 0 => Flavor::Set,
                () if ffi::PyFrozenSet_CheckExact(raw) != 0 => Flavor::FrozenSet,
                () if is(&self.counter) => Flavor::Counter,
                () if is(&self.deque) && object.getattr("maxlen").ok()?.is_none() => Flavor::Deque,
                () if is(&self.defaultdict) => {
                    let factory = object.getattr("default_factory").ok()?;
                    let known = self.factories.iter().find(|it| it.1.as_ptr() == factory.as_ptr());
                    Flavor::DefaultDict(Factory::Builtin(known?.0))
                }
                () => return NdArray::of(object).map(|_| Sort::Array),
            }
        };
        Some(Sort::Container(flavor))
    }

    /// # Safety
    /// The object is alive, and the thread is attached.
    #[inline]
    unsafe fn kind_of(&self, object: Raw) -> Option<Kind> {
        // SAFETY: passed on from the caller.
        unsafe {
            match () {
                () if ffi::PyLong_CheckExact(object) != 0 => Some(Kind::Int),
                () if ffi::PyFloat_CheckExact(object) != 0 => Some(Kind::Float),
                () if ffi::PyBool_Check(object) != 0 => Some(Kind::Bool),
                () => {
                    let class: Raw = ffi::Py_TYPE(object).cast();
                    self.scalars
                        .iter()
                        .find(|it| it.1.as_ptr() == class)
                        .map(|it| Kind::Numpy(it.0))
                }
            }
        }
    }

    /// The kind and the bits of a number, unless it is an `int` of more than 64 bits.
    ///
    /// # Safety
    /// The object is alive, and the thread is attached.
    #[inline]
    pub unsafe fn number_at(&self, object: Raw) -> Option<(Kind, u64)> {
        // SAFETY: the object has the type of its kind. NumPy keeps a value right after the header.
        unsafe {
            let kind = self.kind_of(object)?;
            let bits = match kind {
                Kind::Int => int_at(object)? as u64,
                Kind::Float => ffi::PyFloat_AsDouble(object).to_bits(),
                Kind::Bool => u64::from(object == ffi::Py_True()),
                Kind::Numpy(scalar) => {
                    let mut bytes = [0u8; 8];
                    let value = object.add(1).cast::<u8>();
                    value.copy_to_nonoverlapping(bytes.as_mut_ptr(), scalar.size());
                    u64::from_le_bytes(bytes)
                }
            };
            Some((kind, bits))
        }
    }

    pub fn number_of(&self, object: &Object<'_>) -> Option<(Kind, u64)> {
        // SAFETY: the reference keeps it alive.
        unsafe { self.number_at(object.as_ptr()) }
    }

    /// The value, if it can be compiled in.
    pub fn constant_of(&self, object: &Object<'_>) -> Option<Constant> {
        match self.sort_of(object)? {
            Sort::None => Some(Constant::None),
            Sort::Number(kind) => {
                let (_, bits) = self.number_of(object)?;
                Some(Constant::Number(kind, Literal::from_bits(kind.scalar(), bits)))
            }
            Sort::Str => {
                let text = object.cast::<PyString>().ok()?.to_str().ok()?;
                (text.len() <= LONGEST_CONSTANT).then(|| Constant::Text(text.into()))
            }
            _ => None,
        }
    }
}

/// The value of an `int` that 64 bits hold.
///
/// # Safety
/// The object is alive, and the thread is attached.
#[inline]
pub unsafe fn int_at(object: Raw) -> Option<i64> {
    let mut overflow = 0;
    // SAFETY: only an `int` is converted, which cannot fail.
    let value = unsafe {
        if ffi::PyLong_CheckExact(object) == 0 {
            return None;
        }
        ffi::PyLong_AsLongLongAndOverflow(object, &mut overflow)
    };
    (overflow == 0).then_some(value)
}

/// Whether a container of this flavor never changes, so that copies of it are as good as itself.
pub fn is_frozen(flavor: Flavor) -> bool {
    matches!(flavor, Flavor::Tuple | Flavor::FrozenSet)
}

pub fn has_keys(flavor: Flavor) -> bool {
    !matches!(flavor, Flavor::List | Flavor::Tuple | Flavor::Deque | Flavor::Array)
}

/// A new list of what iteration gives.
pub fn listed<'py>(object: &Object<'py>) -> PyResult<Bound<'py, PyList>> {
    // SAFETY: the call gives a new reference to a list, or an error.
    unsafe {
        let list =
            Bound::from_owned_ptr_or_err(object.py(), ffi::PySequence_List(object.as_ptr()))?;
        Ok(list.cast_into_unchecked())
    }
}

/// Starts to load an object's first fields, which may lie in two cache lines.
#[inline(always)]
pub fn prefetch(object: Raw) -> Raw {
    #[cfg(target_arch = "x86_64")]
    for offset in [8, 32] {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        #[allow(unused_unsafe, reason = "whether it is safe depends on the version of Rust")]
        // SAFETY: a prefetch never faults, and every such processor has it.
        unsafe {
            _mm_prefetch::<_MM_HINT_T0>(object.cast::<i8>().wrapping_add(offset));
        }
    }
    object
}

/// Python's collector of cycles rests while this lives. It would go over all new containers again
/// and again, and its finalizers could free what is borrowed.
pub struct PausedCollector<'py> {
    was_enabled: bool,
    _attached: Python<'py>,
}

impl<'py> PausedCollector<'py> {
    pub fn new(py: Python<'py>) -> Self {
        // SAFETY: the thread is attached.
        PausedCollector { was_enabled: unsafe { ffi::PyGC_Disable() } != 0, _attached: py }
    }
}

impl Drop for PausedCollector<'_> {
    fn drop(&mut self) {
        if self.was_enabled {
            // SAFETY: the thread is attached.
            unsafe { ffi::PyGC_Enable() };
        }
    }
}
